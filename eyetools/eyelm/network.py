"""What the networks share: how they are called, the reader vectors, and the loss.

Shapes: B trials, T steps, N words of the longest text. Target N is the end of reading.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from .config import Config
from .data import Scanpath
from .heads import IndependentHeads, LandingFirstHeads
from .stimuli import Stimulus, area_widths

START = -1  # the "fixation" before the first
PADDING = -2
IMPOSSIBLE = -1e9  # a logit; finite, so that entropies and gradients stay numbers
READER_SIZE = 8
_SACCADE_FEATURES = 11  # that the heads see
_SHOW_LANDINGS = 0.5  # the share of training trials


class FixationBatch(NamedTuple):
    """B x T. Durations are in ms and landings in letters; either may be missing."""

    words: Tensor
    durations: Tensor
    landings: Tensor

    def steps(self, start: int, stop: int | None = None) -> "FixationBatch":
        """The fixations of some of the steps."""
        return FixationBatch(*(part[:, start:stop] for part in self))

    def keep(self, rows: Tensor) -> "FixationBatch":
        """The fixations of some of the trials."""
        return FixationBatch(*(part[rows] for part in self))


@dataclass
class ReadingState:
    """The texts being read. Each network adds its memory of the fixations so far."""

    sizes: Tensor  # B
    widths: Tensor  # B x N, in letters
    lefts: Tensor  # B x N, letters before each word's area
    inputs: Tensor  # B x N x inputs, standardised
    readers: Tensor  # B x READER_SIZE; zeros are a reader of whom nothing is known

    def keep(self, rows: Tensor) -> Self:
        """The state of some of the trials."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: value[rows] for name, value in values.items() if isinstance(value, Tensor)})


class NextFixation(NamedTuple):
    """What a network expects after each of T fixations."""

    member_logits: Tensor  # members x B x T x (N + 1)
    query: Tensor  # B x T x size
    keys: Tensor  # B x N x size

    @property
    def logits(self) -> Tensor:
        """B x T x (N + 1), the mean over the members of an ensemble."""
        return self.member_logits.mean(dim=0)


class ScanpathNetwork(nn.Module):
    """A model of where the eyes go next. `begin` takes in the texts, and `read` any number of further fixations."""

    input_mean: Tensor
    input_scale: Tensor

    def __init__(self, config: Config, query_size: int, key_size: int) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("input_mean", torch.zeros(len(config.inputs)))
        self.register_buffer("input_scale", torch.ones(len(config.inputs)))
        self.reader_vectors = nn.Parameter(0.1 * torch.randn(len(config.readers), READER_SIZE))
        self.heads = self.new_heads(query_size + key_size + len(config.inputs) + READER_SIZE + _SACCADE_FEATURES)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.input_mean.device

    def begin(self, stimuli: Sequence[Stimulus], readers: Tensor) -> ReadingState:
        """The state before the first fixation, given each trial's text and reader vector."""
        widths = self.padded([area_widths(stimulus.text) for stimulus in stimuli], 1)
        inputs = self.padded([stimulus.inputs for stimulus in stimuli], 0)
        standardised = (inputs - self.input_mean) / self.input_scale
        return ReadingState(
            sizes=torch.tensor([len(stimulus) for stimulus in stimuli], device=self.device),
            widths=widths,
            lefts=widths.cumsum(dim=1) - widths,
            inputs=standardised.nan_to_num().clamp(-4, 4),
            readers=readers,
        )

    def read(self, state: Any, fixations: FixationBatch) -> tuple[NextFixation, ReadingState]:
        """The prediction after each of these fixations, and the state after the last.

        `state` is of the network's own subclass of `ReadingState`.
        """
        raise NotImplementedError

    def read_whole(
        self, stimuli: Sequence[Stimulus], paths: Sequence[Scanpath], history: FixationBatch, readers: Tensor
    ) -> tuple[NextFixation, ReadingState]:
        """The prediction at every step of whole trials, and the state of their texts."""
        state = self.begin(stimuli, readers)
        prediction, _ = self.read(state, history)
        return prediction, state

    def check_fits(self, stimuli: Mapping[str, Stimulus], paths: Iterable[Scanpath]) -> None:
        """Refuse trials that are too long for the network."""

    def has_room(self, state: Any) -> Tensor:
        """Which trials can take one more fixation."""
        return torch.ones_like(state.sizes, dtype=torch.bool)

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that the optimizer Muon trains. AdamW trains the rest."""
        return []

    def standardise_on(self, stimuli: Iterable[Stimulus]) -> None:
        """Take the inputs' scale from the training texts."""
        inputs = np.ma.masked_invalid(np.concatenate([stimulus.inputs for stimulus in stimuli]))
        spread = inputs.std(axis=0).filled(0)
        # An input that never varies in training gets a huge scale, so that the network ignores it later.
        scale = np.where(spread > 1e-4, np.maximum(spread, 0.05), 1e6)
        self.input_mean.copy_(torch.from_numpy(inputs.mean(axis=0).filled(0)))
        self.input_scale.copy_(torch.from_numpy(scale))

    def vectors_of(self, reader_ids: Sequence[str | None]) -> Tensor:
        """B x READER_SIZE; zeros for None and for readers without a vector."""
        row_of: dict[str | None, int] = {reader: row for row, reader in enumerate(self.config.readers, 1)}
        zeros_then_vectors = nn.functional.pad(self.reader_vectors, (0, 0, 1, 0))
        return zeros_then_vectors[[row_of.get(reader, 0) for reader in reader_ids]]

    def new_heads(self, n_inputs: int) -> IndependentHeads | LandingFirstHeads:
        """Untrained heads, given the number of inputs that every network gives them."""
        return IndependentHeads(n_inputs)

    def head_inputs(self, state: Any, prediction: NextFixation, launches: Tensor, targets: Tensor) -> Tensor:
        """B x T x inputs: what the heads know of each saccade from the word `launches` to the word `targets`."""
        centres = state.lefts + state.widths / 2
        distance = centres.gather(1, targets) - centres.gather(1, launches.clamp(min=0))
        is_first_fixation = launches < 0
        is_last_word = targets == state.sizes[:, None] - 1
        parts = [
            prediction.query,
            take(prediction.keys, targets),
            take(state.inputs, targets),
            state.readers[:, None].expand(-1, targets.shape[1], -1),
            one_hot_between(targets - launches, -3, 3),
            torch.stack([(distance / 8).tanh(), (distance / 24).tanh(), is_first_fixation, is_last_word], -1),
        ]
        return torch.cat([part.float() for part in parts], dim=-1)

    def expected_durations(
        self, state: ReadingState, prediction: NextFixation, launches: Tensor, targets: Tensor
    ) -> Tensor:
        """B x T: the mean duration in ms of a fixation on the words `targets`, wherever in them it lands."""
        unknown = torch.full_like(targets, torch.nan, dtype=torch.float32)
        if not self.config.has_duration:
            return unknown
        summary = self.heads(self.head_inputs(state, prediction, launches, targets))
        return self.heads.duration(summary, unknown, state.widths.gather(1, targets)).mean_in_ms()

    def forward(
        self, stimuli: Sequence[Stimulus], paths: Sequence[Scanpath], readers: Tensor | list[str | None]
    ) -> tuple[Tensor, Tensor]:
        """The summed negative log-likelihood, in nats, of the targets and of the durations and landings."""
        vectors = readers if isinstance(readers, Tensor) else self.vectors_of(readers)
        recorded = self._recorded(paths)
        # One network learns to read both with the landing positions, for simulating, and without them, for scoring.
        shows_landings = torch.zeros(len(paths), 1, dtype=torch.bool, device=self.device)
        if self.training and self.config.reacts_to_landings:
            shows_landings = torch.rand(len(paths), 1, device=self.device) < _SHOW_LANDINGS
        history = self.as_seen(recorded, shows_landings)
        prediction, state = self.read_whole(stimuli, paths, history, vectors)
        targets = self.targets_of(paths, state)

        # Each member of an ensemble is trained on its own probabilities.
        log_probabilities = prediction.member_logits.float().log_softmax(dim=-1)
        member_targets = targets.clamp(min=0)[None, ..., None].expand(len(log_probabilities), -1, -1, 1)
        of_targets = log_probabilities.gather(-1, member_targets)[..., 0]

        # The last step predicts the end of reading, which has no duration or landing.
        made = recorded.steps(1)
        words = made.words.clamp(min=0)
        widths = state.widths.gather(1, words)
        before_each = prediction._replace(query=prediction.query[:, :-1])
        summary = self.heads(self.head_inputs(state, before_each, history.words[:, :-1], words))
        of_landings = self.heads.landing(summary).log_likelihood(made.landings / widths)
        shown = made.landings.where(shows_landings, torch.nan) / widths
        of_durations = self.heads.duration(summary, shown, widths).log_likelihood(made.durations.log())
        return -(of_targets.mean(dim=0) * (targets >= 0)).sum(), -(of_durations + of_landings)

    def history_of(self, paths: Sequence[Scanpath], shows_landings: bool = False) -> FixationBatch:
        """What scores may know of the fixation just made, at every step from the start to the one before the end."""
        return self.as_seen(self._recorded(paths), shows_landings)

    def as_seen(self, fixations: FixationBatch, shows_landings: Tensor | bool) -> FixationBatch:
        """The fixations without what the network's history leaves out. `shows_landings` may be B x 1."""
        if self.config.history == "full":
            return fixations
        unknown = torch.full_like(fixations.durations, torch.nan)
        is_shown = torch.as_tensor(shows_landings, device=self.device) & self.config.reacts_to_landings
        return FixationBatch(fixations.words, unknown, fixations.landings.where(is_shown, torch.nan))

    def _recorded(self, paths: Sequence[Scanpath]) -> FixationBatch:
        return FixationBatch(
            self.padded([np.concatenate([[START], path.words]) for path in paths], PADDING),
            self.padded([np.concatenate([[np.nan], path.durations]) for path in paths], np.nan),
            self.padded([np.concatenate([[np.nan], path.landings]) for path in paths], np.nan),
        )

    def targets_of(self, paths: Sequence[Scanpath], state: ReadingState) -> Tensor:
        """The target that followed at every step: each fixated word, and then the end."""
        end = state.widths.shape[1]
        return self.padded([np.append(path.words, end) for path in paths], PADDING)

    def learnt_weights(self) -> dict[str, Tensor]:
        """A copy of what training changes. A frozen language model is named by the config instead."""
        tensors: dict[str, Tensor] = {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
        tensors.update(self.named_buffers(recurse=False))
        return {name: value.detach().to("cpu", copy=True).contiguous() for name, value in tensors.items()}

    def padded(self, arrays: Sequence[np.ndarray], filler: float) -> Tensor:
        """Arrays of different lengths as one tensor on the device."""
        dtype = np.int64 if arrays[0].dtype.kind == "i" else np.float32
        shape = (len(arrays), max(map(len, arrays)), *arrays[0].shape[1:])
        block = np.full(shape, filler, dtype=dtype)
        for row, array in zip(block, arrays, strict=True):
            row[: len(array)] = array
        return torch.from_numpy(block).to(self.device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's random numbers inside the block, and give the caller's generators back as they were."""
    if device.type == "cpu":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    else:
        n_devices = getattr(torch, device.type).device_count()
        with torch.random.fork_rng(range(n_devices), device_type=device.type):
            torch.manual_seed(seed)
            yield


def take(values: Tensor, words: Tensor) -> Tensor:
    """From B x N x size, the rows of `words`, which is B x anything."""
    trials = torch.arange(len(values), device=values.device).view(-1, *[1] * (words.dim() - 1))
    return nn.functional.embedding(trials * values.shape[1] + words, values.flatten(0, 1))


def one_hot_between(values: Tensor, least: int, most: int) -> Tensor:
    """Whole numbers as indicators along a new last axis. Those beyond a limit count as that limit."""
    return one_hot(values.clamp(least, most) - least, most - least + 1)


def possible_only(logits: Tensor, sizes: Tensor, launches: Tensor) -> Tensor:
    """Rule out the words that pad a text, and ending before the first fixation."""
    is_padding = torch.arange(logits.shape[-1] - 1, device=logits.device) >= sizes[:, None, None]
    ends_too_soon = (launches == START)[..., None]
    ruled_out = torch.cat([is_padding.expand(-1, launches.shape[1], -1), ends_too_soon], dim=-1)
    return logits.float().masked_fill(ruled_out, IMPOSSIBLE)
