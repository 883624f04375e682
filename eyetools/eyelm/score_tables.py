"""The tables of what a model expects of recorded readings: one by fixation, and one by trial and word or region."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup, trial_keys, with_untimed
from ..measures import unit_numbers
from ..messages import require_choice, spell
from ..options import NATS_IN
from .data import Dataset

_SCORES = ["eyelm_predictability", "eyelm_logit", "eyelm_entropy"]
_EXPECTATIONS = ["eyelm_p_refixation", "eyelm_p_skip", "eyelm_p_regression", "eyelm_duration"]
FIXATION_COLUMNS = [*_SCORES, *_EXPECTATIONS]
P_SKIPPED = "eyelm_p_skipped"
UNIT_COLUMNS = [*FIXATION_COLUMNS, P_SKIPPED]
_COLUMNS_IN_NATS = [
    "eyelm_predictability",
    "eyelm_entropy",
    "eyelm_predictability_std_error",
    "eyelm_entropy_std_error",
]


class ScoredTrial(NamedTuple):
    """A trial's rows of the fixations table by position, their `FIXATION_COLUMNS` in nats, and each unit's chance."""

    rows: np.ndarray
    scores: np.ndarray
    p_skipped: np.ndarray


@dataclass(frozen=True)
class Units:
    """What counts as one place in a corpus's texts: each word, or each region.

    Attributes
    ----------
    key
        The column of the words that names the units: `word_index` or `region`.
    of_words
        For each text, the unit of each word, from 0.
    first_words
        For each text, the row in the table of words at which each unit begins.
    """

    corpus: Corpus
    key: str
    of_words: dict[str, np.ndarray]
    first_words: dict[str, np.ndarray]

    @classmethod
    def of(cls, corpus: Corpus, key: str) -> "Units":
        """The units that the reading measures have."""
        lookup = WordLookup(corpus.words)
        numbers = unit_numbers(corpus, lookup, key)
        of_words, first_words = {}, {}
        for text_id, rows in zip(lookup.text_ids, np.split(lookup.order, lookup.starts[1:]), strict=True):
            of_words[text_id] = numbers[rows] - 1
            first_words[text_id] = rows[np.diff(numbers[rows], prepend=0) > 0]
        return cls(corpus, key, of_words, first_words)

    def of_dataset(self, data: Dataset) -> dict[str, np.ndarray]:
        """`of_words` by the keys of the corpus's dataset, which has a text once for each of its layouts."""
        return {key: self.of_words[text_id] for key, text_id in data.text_ids_in(self.corpus).items()}

    def visits(self) -> pd.DataFrame:
        """The table into which a scanpath's rows point. The fixations that cleaning dropped come last in it."""
        return with_untimed(self.corpus.require_fixations("Scoring with EyeLM"))


@dataclass(frozen=True)
class ScoreTables:
    """The scored trials of a corpus, with log quantities in `unit`."""

    units: Units
    trials: Sequence[ScoredTrial]
    unit: str

    def by_fixation(self) -> pd.DataFrame:
        """`FIXATION_COLUMNS` with the index of the fixations, missing in the rows that were not scored."""
        fixations = self.units.corpus.require_fixations("Scoring with EyeLM")
        values = np.full((len(self.units.visits()), len(FIXATION_COLUMNS)), np.nan)
        for trial in self.trials:
            values[trial.rows] = trial.scores
        return in_unit(pd.DataFrame(values[: len(fixations)], fixations.index, FIXATION_COLUMNS), self.unit)

    def by_unit(self) -> pd.DataFrame:
        """`UNIT_COLUMNS` by trial and unit. But for `P_SKIPPED`, they are those of the unit's earliest fixation.

        If cleaning dropped that fixation they are missing, since a later one must not stand for it. The expectations
        are of the first pass, like the measures that they go with, so a skipped unit has none.
        """
        words, visits = self.units.corpus.words, self.units.visits()
        keys, unit_key = trial_keys(visits), self.units.key
        if not self.trials:
            no_rows = visits[keys].iloc[:0].assign(**{unit_key: words[unit_key].iloc[:0]})
            return pd.DataFrame(np.nan, pd.MultiIndex.from_frame(no_rows), UNIT_COLUMNS)

        text_ids = visits["text_id"].to_numpy()
        positions = visits["word_index"].to_numpy(dtype="int64", na_value=0) - 1
        word_rows, earliest_rows = [], []
        is_furthest_so_far = np.zeros(len(visits), dtype=bool)
        for trial in self.trials:
            text_id = text_ids[trial.rows[0]]
            fixated = self.units.of_words[text_id][positions[trial.rows]]
            is_furthest_so_far[trial.rows] = fixated == np.maximum.accumulate(fixated)
            visited, first_visits = np.unique(fixated, return_index=True)
            earliest = np.full(len(trial.p_skipped), -1)
            earliest[visited] = trial.rows[first_visits]
            earliest_rows.append(earliest)
            word_rows.append(self.units.first_words[text_id])

        table = self.by_fixation().reset_index(drop=True)
        table.loc[~is_furthest_so_far[: len(table)], _EXPECTATIONS] = np.nan
        table = table.reindex(np.concatenate(earliest_rows))
        table[P_SKIPPED] = np.concatenate([trial.p_skipped for trial in self.trials])

        trial_rows = np.repeat([trial.rows[0] for trial in self.trials], [len(rows) for rows in word_rows])
        index = visits[keys].iloc[trial_rows]
        index[unit_key] = words[unit_key].array.take(np.concatenate(word_rows))
        # The stretches of words outside any region all have the same empty name.
        is_unique = ~index.duplicated(keep=False).to_numpy()
        return table.set_axis(pd.MultiIndex.from_frame(index))[is_unique]


def check_unit(unit: str) -> None:
    """Refuse an unknown unit, before any slow work."""
    require_choice(spell("unit"), unit, NATS_IN)


def in_unit(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    """The table with its log quantities, which are in nats, in this unit."""
    return table.assign(**{name: table[name] / NATS_IN[unit] for name in _COLUMNS_IN_NATS if name in table})
