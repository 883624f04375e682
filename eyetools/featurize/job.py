"""One call of `features`: its settings, and the columns that the different tables draw on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import Corpus, Text
from ..eyelm import EyeLM
from ..io import with_added
from ..record import Origin
from .words import WordOptions, refuse_misreading, word_features


@dataclass
class Job:
    """`models` fills with the record of each model that is used, and `origins` with that of each column."""

    corpus: Corpus
    add: list[str]
    options: WordOptions
    runtime: Runtime
    eyelm: str | Path | EyeLM | None
    cross_fit: int | None
    use_readers: bool
    lags: int
    seed: int
    language: str | None  # as the caller or the corpus states it; a model has its own default
    models: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)

    @cached_property
    def texts(self) -> dict[str, Text]:
        return self.corpus.texts()

    @cached_property
    def model(self) -> EyeLM:
        return EyeLM.load(self.eyelm)

    def word_features(self) -> pd.DataFrame:
        """The features that were asked for, by `text_id` and `word_index`, without lags."""
        if set(self.add) - {"length", "eyelm"}:
            refuse_misreading(self.corpus, self.add, self.options, self.language)
        table, models, origins = word_features(self.texts, self.add, self.options, self.runtime)
        self.models |= models
        self.origins |= origins
        return self._without_guesses(table)

    def _without_guesses(self, table: pd.DataFrame) -> pd.DataFrame:
        """Blank each value that depends on a word which the source lacks."""
        lacking = [(text, at) for text, places in self.corpus.record.get("missing_words", {}).items() for at in places]
        if not lacking:
            return table
        missing = pd.Series(table.index.isin(lacking), table.index)
        after, beside = missing.groupby("text_id").cummax(), missing.groupby("text_id").transform("any")
        for name in table:
            origin = self.origins[name]
            whole_text = origin.model == "eyelm" or origin.feature == "masked_surprisal"
            table[name] = table[name].mask(missing if origin.model is None else beside if whole_text else after)
        return table

    def added(self, table: pd.DataFrame, computed: pd.DataFrame) -> pd.DataFrame:
        """`with_added`, where a computed column takes its origin along if it has to change its name."""
        joined = with_added(table, computed)
        names = dict(zip(computed.columns, joined.columns[table.shape[1] :], strict=True))
        self.origins = {names.get(name, name): origin for name, origin in self.origins.items()}
        return joined

    def lagged(self, table: pd.DataFrame, runs: np.ndarray | None = None) -> pd.DataFrame:
        """A table of words or regions in reading order, with the values of those before in the same text or run."""
        by_text = table.groupby("text_id" if runs is None else runs, sort=False)
        lags = {f"{name}_lag{lag}": (name, lag) for name in table for lag in range(1, self.lags + 1)}
        self.origins |= {new: replace(self.origins[name], lag=lag) for new, (name, lag) in lags.items()}
        return table.assign(**{new: by_text[name].shift(lag) for new, (name, lag) in lags.items()})

    def from_eyelm(self, table: pd.DataFrame) -> pd.DataFrame:
        """Record that EyeLM gave these columns."""
        self.origins |= {name: Origin(name, "eyelm") for name in table}
        return table

    def simulated_words(self) -> pd.DataFrame:
        """What EyeLM's simulated readers do on each word."""
        self.models["eyelm"] = self.model.record(self.corpus, self.language)
        settings: dict[str, Any] = {"unit": self.options.unit, "language": self.language, "seed": self.seed}
        table = self.from_eyelm(self.model.word_expectations(self.corpus, self.runtime, **settings))
        return self._without_guesses(table)

    def fixation_scores(self) -> pd.DataFrame:
        """EyeLM's scores for each fixation of the corpus."""
        settings: dict[str, Any] = {
            "unit": self.options.unit,
            "language": self.language,
            "use_readers": self.use_readers,
        }
        if not self.cross_fit:
            self.models["eyelm"] = self.model.record(self.corpus, self.language)
            return self.from_eyelm(self.model.fixation_scores(self.corpus, self.runtime, **settings))
        settings |= {"like": self.model, "lm": next(iter(self.options.lms.values())), "seed": self.seed}
        scores, self.models["eyelm"] = EyeLM.cross_fit(self.corpus, self.cross_fit, self.runtime, **settings)
        return self.from_eyelm(scores)
