"""A corpus's fixations by trial, and the summaries from which a trial's features are made.

Every summary uses one trial's rows alone, so no trial's features depend on another trial.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ...corpus import Corpus, time_order, trial_keys, with_untimed
from ...lm import lexical
from ...measures import letter_areas
from ...messages import InputError, spell

_LONGEST_WORD = 14  # in letters; a longer one counts as this long, so that one word cannot set a slope
_SHORTEST_DURATION = 20  # in ms; likewise, on the log scale
_PRIOR_ROWS = 5


@dataclass(frozen=True)
class TrialFixations:
    """The trials of a corpus that have a timed fixation on the text.

    Attributes
    ----------
    trials
        The keys of each trial and its `n_words`, indexed by its number.
    fixations
        In time order: `trial`, `duration`, `log_duration`, `word_index`, `landing`, and `area`, which is the word's
        row in `areas`, or -1 off the text. The index is the fixation's position in the corpus's table.
    areas
        The words as they were shown, with `line`, `start` and `length` in letters, and `frequency`.
    """

    trials: pd.DataFrame
    fixations: pd.DataFrame
    areas: pd.DataFrame

    @classmethod
    def of(cls, corpus: Corpus, language: str) -> Self:
        """With the language `none`, frequencies are missing."""
        # A fixation that cleaning dropped is still a place that the eyes went to.
        path = with_untimed(corpus.require_fixations("Predicting from reading")).reset_index(drop=True)
        areas, fixated_areas = letter_areas(Corpus(corpus.words, path, record=corpus.record))
        words = areas["word"].tolist()
        areas["length"] = np.minimum(lexical.length(words), _LONGEST_WORD)
        areas["frequency"] = _frequencies(words, language)

        order, numbers = time_order(path)
        fixations = path.reindex(columns=["duration", "word_index", "landing"]).astype("float64")
        fixations = fixations.assign(area=fixated_areas).iloc[order].assign(trial=numbers)
        fixations = fixations[fixations["duration"] != 0]
        fixations["log_duration"] = np.log(fixations["duration"].clip(lower=_SHORTEST_DURATION))
        is_usable = (fixations["area"] >= 0) & fixations["duration"].notna()
        if not is_usable.any():
            raise InputError("No fixation has both a word and a duration. Check the columns word_index and duration.")
        fixations = fixations[is_usable.groupby(fixations["trial"]).transform("any")]

        first = fixations.drop_duplicates("trial")
        trials = path.loc[first.index, trial_keys(path)].set_axis(pd.Index(first["trial"]))
        trials["n_words"] = trials["text_id"].map(corpus.words.groupby("text_id").size())
        return cls(trials, fixations, areas)

    def on_text(self) -> pd.DataFrame:
        """The fixations on words, each with the `line`, `start`, `length` and `frequency` of its word."""
        fixations = self.fixations[self.fixations["area"] >= 0]
        return fixations.join(self.areas[["line", "start", "length", "frequency"]], on="area")


def _frequencies(words: list[str], language: str) -> np.ndarray:
    if language == "none":
        return np.full(len(words), np.nan)
    try:
        return lexical.zipf(words, language)
    except InputError as error:
        raise InputError(
            f"wordfreq has no list for the language {language!r}. Give a code such as de, or do without word "
            f"frequency, with {spell('language', 'none')}."
        ) from error


@dataclass(frozen=True)
class ByTrial:
    """Summaries by trial of the columns of some rows. `trial` has each row's trial. Missing values are passed over."""

    trial: pd.Series

    def mean(self, values: pd.Series, where: pd.Series | None = None) -> pd.Series:
        """The mean, or the rate of a truth value, in all rows or in those that are `where`."""
        values = values.astype("float64")
        return (values if where is None else values.where(where)).groupby(self.trial).mean()

    def spread(self, values: pd.Series) -> pd.Series:
        """The standard deviation."""
        return values.groupby(self.trial).std()

    def quantile(self, values: pd.Series, share: float) -> pd.Series:
        """The value below which this share lies."""
        return values.groupby(self.trial).quantile(share)

    def slope(self, outcome: pd.Series, predictor: pd.Series, usual_spread: float) -> pd.Series:
        """The slope of a ridge regression. It is near 0 where the predictor hardly varies, as in a short trial.

        >>> rows = pd.Series([1.0, 2.0, 3.0])
        >>> ByTrial(pd.Series([0, 0, 0])).slope(10 * rows, rows, usual_spread=0).tolist()
        [10.0]
        """
        predictor = predictor.where(outcome.notna())
        centred = predictor - predictor.groupby(self.trial).transform("mean")
        products = (centred * outcome).groupby(self.trial).sum(min_count=1)
        return products / ((centred**2).groupby(self.trial).sum() + _PRIOR_ROWS * usual_spread**2)

    def previous(self, values: pd.Series) -> pd.Series:
        """Each row's value in the row before, within its trial."""
        return values.groupby(self.trial).shift()

    def following(self, values: pd.Series) -> pd.Series:
        """Each row's value in the row after, within its trial."""
        return values.groupby(self.trial).shift(-1)
