"""The heads that give a fixation's landing position and duration, once its word is chosen.

Landing positions are shares of the word's area. Shapes: B trials, T steps.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

TYPICAL_LOG_DURATION = 5.3
_TYPICAL_LANDING = 0.5
_COMPONENTS = 3
_MIXTURE_SIZE = 3 * _COMPONENTS  # weights, means and scales
_LONGEST_LOG_DURATION = 8  # of a component's mean in ms, so that one wide component cannot rule the expected duration
N_LANDING_FEATURES = 6


class Mixture(NamedTuple):
    """A mixture of normal distributions; the last axis is the component."""

    log_weights: Tensor
    means: Tensor
    scales: Tensor

    @classmethod
    def around(cls, centre: float, outputs: Tensor) -> "Mixture":
        """The mixture that a head's outputs stand for."""
        weights, means, scales = outputs.float().split(_COMPONENTS, dim=-1)
        return cls(weights.log_softmax(-1), centre + 0.3 * means, 0.02 + 0.4 * softplus(scales))

    def log_likelihood(self, values: Tensor) -> Tensor:
        """The summed log density of the values that are not missing."""
        z = (values.nan_to_num(0, 0, 0)[..., None] - self.means) / self.scales
        log_densities = self.log_weights - z**2 / 2 - self.scales.log() - math.log(2 * math.pi) / 2
        return (log_densities.logsumexp(dim=-1) * values.isfinite()).sum()

    def mean(self) -> Tensor:
        """The expected value."""
        return (self.log_weights.exp() * self.means).sum(dim=-1)

    def mean_in_ms(self) -> Tensor:
        """The expected duration, if this is the distribution of its log."""
        # The mean of a log-normal component is exp(mean + variance / 2).
        log_means = (self.means + self.scales**2 / 2).clamp(max=_LONGEST_LOG_DURATION)
        return (self.log_weights + log_means).logsumexp(dim=-1).exp().clamp(1, 10_000)

    def draw(self, uniform: Tensor, normal: Tensor) -> Tensor:
        """A random value: `uniform` chooses the component, and `normal` the place within it."""
        component = draw_category(self.log_weights.exp(), uniform)[..., None]
        mean = self.means.gather(-1, component)[..., 0]
        scale = self.scales.gather(-1, component)[..., 0]
        return mean + scale * normal


class IndependentHeads(nn.Sequential):
    """Duration and landing position side by side. Calling it gives the `summary` that its methods take."""

    def __init__(self, n_inputs: int) -> None:
        super().__init__(nn.Linear(n_inputs, 64), nn.ReLU(), nn.Linear(64, 2 * _MIXTURE_SIZE))

    def landing(self, summary: Tensor) -> Mixture:
        """The distribution of the landing position."""
        return Mixture.around(_TYPICAL_LANDING, summary[..., _MIXTURE_SIZE:])

    def duration(self, summary: Tensor, landings: Tensor, widths: Tensor) -> Mixture:
        """The distribution of the log duration, wherever the eyes land."""
        return Mixture.around(TYPICAL_LOG_DURATION, summary[..., :_MIXTURE_SIZE])


class LandingFirstHeads(nn.Module):
    """The landing position, and then the duration given it: fixations are longest in the middle of a word."""

    def __init__(self, n_inputs: int) -> None:
        super().__init__()
        self.shared = nn.Linear(n_inputs, 96)
        self.of_landing = nn.Linear(96, _MIXTURE_SIZE)
        self.of_duration = nn.Sequential(
            nn.Linear(96 + N_LANDING_FEATURES, 48), nn.SiLU(), nn.Linear(48, _MIXTURE_SIZE)
        )

    def forward(self, inputs: Tensor) -> Tensor:
        """The `summary` that the other methods take."""
        return silu(self.shared(inputs))

    def landing(self, summary: Tensor) -> Mixture:
        """The distribution of the landing position."""
        return Mixture.around(_TYPICAL_LANDING, self.of_landing(summary))

    def duration(self, summary: Tensor, landings: Tensor, widths: Tensor) -> Mixture:
        """The distribution of the log duration. Where the landing position is missing, it is over all of those."""
        inputs = torch.cat([summary, landing_features(landings, widths)], dim=-1)
        return Mixture.around(TYPICAL_LOG_DURATION, self.of_duration(inputs))


def landing_features(landings: Tensor, widths: Tensor) -> Tensor:
    """How far from its word's centre each fixation lies, along a new last axis. All are 0 where that is not known.

    The squares are there because durations and refixations follow U-shaped curves over the word.
    """
    from_centre = 2 * (landings.nan_to_num(_TYPICAL_LANDING).clamp(0, 1) - _TYPICAL_LANDING)
    in_letters = (from_centre * widths / 8).clamp(-2, 2)
    is_known = torch.full_like(from_centre, 0.25)
    features = [is_known, from_centre, from_centre**2, from_centre**3, in_letters, in_letters**2]
    return 2 * torch.stack(features, dim=-1) * landings.isfinite()[..., None]


def draw_category(probabilities: Tensor, uniform: Tensor) -> Tensor:
    """The outcome on the last axis that a uniform number in [0, 1) falls on. It is never one of probability 0."""
    cumulative = probabilities.cumsum(dim=-1)
    # Rounding must not carry the number up to the total, past the last possible outcome.
    threshold = (uniform * (1 - 1e-6))[..., None] * cumulative[..., -1:]
    return (cumulative <= threshold).sum(dim=-1)
