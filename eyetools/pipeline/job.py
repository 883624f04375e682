"""One call of `features`: its settings, and the columns that the different tables draw on."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..eyelm import EyeLM
from ..eyelm.probing import fixation_scores, note_language, score_columns
from ..eyelm.recipe import Recipe
from ..eyelm.scanpaths import scanpaths
from ..eyelm.simulation import word_expectations
from ..runtime import Runtime
from ..text import Text
from ..wordfeatures import WordOptions, word_features
from ..wordfeatures.options import NATS_IN


@dataclass
class Job:
    """`models` fills with the record of each model that is used."""

    corpus: Corpus
    add: list[str]
    options: WordOptions
    runtime: Runtime
    eyelm: str | Path | EyeLM | None
    cross_fit: int | None
    use_readers: bool
    lags: int
    seed: int
    models: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def texts(self) -> dict[str, Text]:
        return self.corpus.texts()

    @cached_property
    def model(self) -> EyeLM:
        return EyeLM.load(self.eyelm)

    def word_features(self) -> pd.DataFrame:
        """The features that were asked for, by `text_id` and `word_index`, without lags."""
        table, models = word_features(self.texts, self.add, self.options, self.runtime)
        self.models |= models
        return table

    def lagged(self, table: pd.DataFrame, runs: np.ndarray | None = None) -> pd.DataFrame:
        """A table of words or regions in reading order, with the values of those before in the same text or run."""
        by_text = table.groupby("text_id" if runs is None else runs, sort=False)
        lags = {f"{name}_lag{lag}": by_text[name].shift(lag) for name in table for lag in range(1, self.lags + 1)}
        return table.assign(**lags)

    def simulated_words(self) -> pd.DataFrame:
        """What EyeLM's simulated readers do on each word."""
        self._use_model()
        return word_expectations(self.model, self.texts, self.seed, self.runtime, NATS_IN[self.options.unit])

    def fixation_scores(self, fixations: pd.DataFrame) -> pd.DataFrame:
        """EyeLM's scores for each fixation of the corpus."""
        if self.cross_fit:
            from ..eyelm.crossfit import cross_fitted_scores  # it loads scipy

            scores, self.models["eyelm"] = cross_fitted_scores(
                self.corpus, self.cross_fit, self._recipe(), self.runtime, self.use_readers
            )
        else:
            self._use_model()
            paths = scanpaths(fixations)
            scores = fixation_scores(self.model, self.texts, paths, len(fixations), self.runtime, self.use_readers)
        return score_columns(scores, NATS_IN[self.options.unit]).set_axis(fixations.index)

    def _use_model(self) -> None:
        self.models["eyelm"] = self.model.record()
        note_language(self.model, self.options.language)

    def _recipe(self) -> Recipe:
        """Cross-fitting trains models like the one named, or else compact ones on the chosen language model."""
        shared: dict[str, Any] = {"reader_vectors": self.use_readers, "seed": self.seed}
        if self.eyelm is None:
            own_list = self.options.frequencies is not None
            return Recipe(lm=self.options.lm, language="none" if own_list else self.options.language, **shared)
        return Recipe.of(self.model.saved, **shared)
