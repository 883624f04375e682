"""The fixations during cleaning: those that are left, and the steps that removed the others."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..corpus import UNTIMED, Corpus, marking_untimed, time_order, with_untimed
from ..ledger import Step, row_ranges, rows_as_read
from ..messages import InputError, tell


class RemainingFixations:
    """The fixations that are left, by trial and in time order.

    Attributes
    ----------
    table
        All of the corpus's fixations, the removed ones too.
    rows, trials, durations
        For each fixation that is left: its row in `table`, its trial's number, and its duration after any merging.
    steps
        What was done so far.
    """

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.table = corpus.require_fixations("Cleaning")
        self.rows, self.trials = time_order(self.table)
        self.durations = self.values("duration").copy()
        self.steps: list[Step] = []
        self._original_rows = rows_as_read(corpus.record, len(self.table))
        self._untimed_rows: list[int] = []

    def values(self, column: str) -> np.ndarray:
        """A column of numbers, for the fixations that are left."""
        return self.table[column].to_numpy(dtype="float64", na_value=np.nan)[self.rows]

    def stretches(self) -> np.ndarray:
        """A number for each fixation that is left, which changes at each trial and at each untimed fixation.

        An untimed fixation did happen, so those on either side of it are not neighbours.
        """
        order, trials = time_order(with_untimed(self.table))
        is_untimed = np.isin(order, self._untimed_rows) | (order >= len(self.table))
        by_row = np.empty(len(order), dtype=int)
        by_row[order] = trials + np.cumsum(is_untimed)
        return by_row[self.rows]

    def drop(self, flags: np.ndarray, step: Step, description: str) -> None:
        """Remove the flagged fixations, and count them. The description follows the word "fixations" in messages."""
        if flags.all():
            raise InputError(f"Cleaning would remove every fixation: all are {description}. Thresholds are in ms.")
        removed_rows = self.rows[flags]
        trials_before = len(np.unique(self.trials))
        self.rows = self.rows[~flags]
        self.trials = self.trials[~flags]
        self.durations = self.durations[~flags]
        trials_removed = trials_before - len(np.unique(self.trials))
        counted = replace(
            step,
            fixations_removed=len(removed_rows),
            fixations_left=len(self.rows),
            trials_removed=trials_removed,
            rows=row_ranges(self._original_rows[removed_rows]),
        )
        self.steps.append(counted)
        report = f"Removed {len(removed_rows):,} of {len(flags):,} fixations {description}"
        if trials_removed:
            report += f", and with them {trials_removed:,} trial(s)"
        tell(f"{report}.")

    def drop_as_untimed(self, flags: np.ndarray, step: Step, description: str) -> None:
        """Drop fixations that did happen, but whose duration cannot be trusted. Their words stay fixated."""
        self._untimed_rows += self.rows[flags].tolist()
        self.drop(flags, step, description)

    def as_corpus(self) -> Corpus:
        """The cleaned corpus, with its fixations in the source's order."""
        return replace(self.corpus, fixations=self._as_table(), record=self.corpus.record_with_steps(self.steps))

    def _as_table(self) -> pd.DataFrame:
        order = np.argsort(self.rows)
        kept = self.table.iloc[self.rows[order]].assign(duration=self.durations[order]).reset_index(drop=True)
        if not self._untimed_rows and UNTIMED not in kept:
            return kept
        whole_path = with_untimed(self.table)
        untimed_before = range(len(self.table), len(whole_path))
        return marking_untimed(kept, whole_path.iloc[[*self._untimed_rows, *untimed_before]])
