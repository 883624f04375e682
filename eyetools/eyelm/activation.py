"""The activation field: the probability of every word at every step."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from .network import Network
from .scanpaths import Scanpath, first_pass
from .scoring import batches, step_logits
from .stimuli import Stimulus


@torch.no_grad()
def field(network: Network, stimulus: Stimulus, path: Scanpath) -> np.ndarray:
    """Steps x (words and the end). Row t is the distribution from which fixation t, or the end, is drawn."""
    network.eval()
    network.check_fits({path.text_id: stimulus}, [path])
    stretches = step_logits(network, [stimulus], [path], network.vectors_of([None]))
    return torch.cat([logits[0].softmax(dim=-1) for logits, _ in stretches]).cpu().numpy()


@torch.no_grad()
def by_eccentricity(
    network: Network, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath], reach: int = 6
) -> pd.DataFrame:
    """The mean activation of the word at each distance from the fixated one, in first pass and in rereading.

    The mean is over trials of each trial's mean, and the standard error is over trials.
    """
    network.eval()
    network.check_fits(dict(stimuli), paths)
    offsets = np.arange(-reach, reach + 1)
    rows: list[tuple[str, int, float]] = []
    for batch in batches(network, [(len(stimuli[path.text_id]), len(path) + 1) for path in paths]):
        chosen = [paths[position] for position in batch]
        texts = [stimuli[path.text_id] for path in chosen]
        stretches = step_logits(network, texts, chosen, network.vectors_of([None] * len(chosen)))
        fields = torch.cat([logits.softmax(dim=-1) for logits, _ in stretches], dim=1).cpu().numpy()
        for path, text, probabilities in zip(chosen, texts, fields, strict=True):
            words = path.words[:, None] + offsets
            values = np.take_along_axis(probabilities[1 : len(path) + 1], words.clip(0, len(text) - 1), axis=1)
            values = np.ma.masked_where((words < 0) | (words >= len(text)), values)
            first = first_pass(path.words)
            for name, steps in (("first pass", first), ("rereading", ~first)):
                if steps.any():
                    rows += zip([name] * len(offsets), offsets, values[steps].mean(axis=0).filled(np.nan), strict=True)
    trials = pd.DataFrame(rows, columns=["reading", "eccentricity", "activation"]).groupby(["reading", "eccentricity"])
    return trials["activation"].agg(activation="mean", std_error="sem").reset_index()
