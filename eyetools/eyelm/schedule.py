"""The course of a training run: its settings, the learning rate at each step, and the batches of each epoch."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .config import TrainingOptions
from .data import Scanpath

_FEWEST_BATCHES = 16  # in an epoch without a fixed batch size, however small the corpus
_READERS_OF_A_TEXT = 4  # in a batch of the paper's network
_STEPS_IN_A_PART = 1024

# The trials of one optimizer step, in parts that go through the network one after the other.
Batch = list[list[Scanpath]]


@dataclass(frozen=True)
class Schedule:
    """How a network is trained. The learning rate warms up and then falls linearly to zero."""

    learning_rate: float
    epochs: int
    batch_size: int | None  # in trials; None makes batches of about `batch_fixations`
    warmup_steps: int
    weight_decay: float
    batch_fixations: int = 512
    detail_weight: float = 0.3  # of durations and landing positions in the loss
    max_steps: int | None = None
    select: str = "nll"
    seed: int = 0

    def with_options(self, options: TrainingOptions) -> Self:
        """This schedule, with the settings that the user gave."""
        return replace(
            self,
            learning_rate=options.learning_rate or self.learning_rate,
            epochs=options.epochs or self.epochs,
            batch_size=options.batch_size or self.batch_size,
            max_steps=options.max_steps,
            select=options.select,
            seed=options.seed,
        )

    def trials_in_a_batch(self, paths: Sequence[Scanpath]) -> int:
        """The batch size, which is an average where the schedule counts fixations."""
        if self.batch_size:
            return self.batch_size
        by_fixations = round(self.batch_fixations * len(paths) / sum(map(len, paths)))
        return max(1, min(by_fixations, len(paths) // _FEWEST_BATCHES))

    def batches_in_an_epoch(self, paths: Sequence[Scanpath]) -> int:
        """How many steps one pass over these trials takes."""
        return math.ceil(len(paths) / self.trials_in_a_batch(paths))

    def total_steps(self, paths: Sequence[Scanpath]) -> int:
        """How many steps the run takes, unless it stops early."""
        steps = self.batches_in_an_epoch(paths) * self.epochs
        return steps if self.max_steps is None else min(steps, self.max_steps)

    def rate_at(self, step: int, total: int) -> float:
        """A linear rise over the warm-up, which takes at most half of a short run, then a linear fall to zero."""
        warmup = max(1, min(self.warmup_steps, total // 2))
        rising = (step + 1) / warmup
        falling = (total - step) / max(1, total - warmup)
        return self.learning_rate * min(rising, falling)


def batches_by_text(paths: Sequence[Scanpath], schedule: Schedule, epoch: int) -> list[Batch]:
    """An epoch's shuffled batches, in which a few readers share each text, so that the decoder reads it less often."""
    random = np.random.default_rng([schedule.seed, epoch])
    count = schedule.batches_in_an_epoch(paths)
    positions_by_text = defaultdict(list)
    for position in random.permutation(len(paths)):
        positions_by_text[paths[position].text_id].append(position)

    group_size = max(1, min(_READERS_OF_A_TEXT, len(paths) // count // 4))  # a batch still has four texts
    groups = []
    for positions in positions_by_text.values():
        groups += [positions[start : start + group_size] for start in range(0, len(positions), group_size)]
    order = np.concatenate([groups[number] for number in random.permutation(len(groups))])
    return [[_trials_at(paths, positions)] for positions in np.array_split(order, count)]


def batches_by_length(paths: Sequence[Scanpath], schedule: Schedule, epoch: int) -> list[Batch]:
    """An epoch's shuffled batches, each in parts whose trials are alike in length and so need little padding.

    The parts have about as many steps each, or as many trials where the schedule gives a batch size.
    """
    random = np.random.default_rng([schedule.seed, epoch])
    count = schedule.batches_in_an_epoch(paths)
    steps = np.array([len(path) + 1 for path in paths])
    parts_a_batch = 1
    if schedule.batch_size is None:
        parts_a_batch = max(1, min(round(steps.sum() / count / _STEPS_IN_A_PART), len(paths) // count))

    # A batch of one length gives a noisy gradient, so the lengths are blurred more where a batch has a single part.
    blur = 0.5 if parts_a_batch == 1 else 0.05
    by_length = np.argsort(np.log(steps) + random.normal(0, blur, len(paths)))
    if schedule.batch_size is None:
        parts = np.split(by_length, _even_cuts(steps[by_length], count * parts_a_batch))
    else:
        parts = np.array_split(by_length, count)

    # Each batch takes one part from each range of lengths.
    length_ranges = np.arange(len(parts)).reshape(parts_a_batch, -1)
    parts_of_batches = np.column_stack([random.permutation(numbers) for numbers in length_ranges])
    return [[_trials_at(paths, parts[number]) for number in numbers] for numbers in parts_of_batches]


def _even_cuts(sizes: np.ndarray, count: int) -> np.ndarray:
    """Where to cut a sequence into `count` parts of about equal total size, none of them empty."""
    earliest = np.arange(1, count)  # the cuts if every part but the last had one item
    ideal = np.searchsorted(np.cumsum(sizes), earliest * sizes.sum() / count)
    delay = np.maximum.accumulate(np.clip(ideal - earliest, 0, len(sizes) - count))
    return earliest + delay


def _trials_at(paths: Sequence[Scanpath], positions: np.ndarray) -> list[Scanpath]:
    return [paths[position] for position in positions]
