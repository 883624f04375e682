"""One call of `features`: its settings, and the columns that the different tables draw on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import Corpus
from ..eyelm import EyeLM
from ..eyelm.score_tables import ScoreTables
from ..io import with_added
from ..missing import Missing
from ..record import Origin
from .means import note_pooled_conditions, reader_means
from .word_options import WordOptions
from .words import ModelRecords, refuse_misreading, word_features


@dataclass
class Job:
    """The checked settings of one table, and what its record needs.

    Attributes
    ----------
    language
        The language that the caller or the corpus states. Without one, each model goes by its own default.
    no_values
        The numbers that the means over readers leave out.
    models, means
        The record of each model that has been used, and of each measure that has been averaged.
    computed
        The origin of each column that has been computed, by its usual name.
    origins
        The origin of each column that has been put into the table, by its name there.
    """

    corpus: Corpus
    add: list[str]
    word_options: WordOptions
    runtime: Runtime
    eyelm: str | Path | EyeLM | None
    cross_fit: int | None
    use_readers: bool
    use_landings: bool
    lags: int
    seed: int
    language: str | None
    no_values: Missing
    models: ModelRecords = field(default_factory=dict)
    means: dict[str, dict[str, Any]] = field(default_factory=dict)
    computed: dict[str, Origin] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)

    @cached_property
    def model(self) -> EyeLM:
        """The EyeLM that the user chose, or the bundled one."""
        return EyeLM.load(self.eyelm)

    def with_features(self, table: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
        """Add features row for row. A user's column keeps its name, and the feature then gets a suffix."""
        joined = with_added(table, features)
        new_names = joined.columns[table.shape[1] :]
        for name, new_name in zip(features.columns, new_names, strict=True):
            if name in self.computed:
                self.origins[new_name] = self.computed[name]
        return joined

    def word_features(self) -> pd.DataFrame:
        """The features that were asked for, by `text_id` and `word_index`, without lags."""
        if set(self.add) - {"length", "eyelm"}:
            refuse_misreading(self.corpus, self.add, self.word_options, self.language)
        table, models, origins = word_features(self.corpus.texts(), self.add, self.word_options, self.runtime)
        self.models.update(models)
        self.computed.update(origins)
        return self._without_guesses(table)

    def reader_means(self) -> pd.DataFrame:
        """The means over readers and their counts, by `text_id` and `word_index`."""
        table, self.means = reader_means(self.corpus, self.no_values)
        note_pooled_conditions(self.corpus)
        for measure in self.means:
            self.computed[f"mean_{measure}"] = Origin("mean", mean_of=measure)
        return table

    def _without_guesses(self, table: pd.DataFrame) -> pd.DataFrame:
        """Blank each value that depends on a word which the source lacks."""
        missing_words = []
        for text_id, positions in self.corpus.record.get("missing_words", {}).items():
            missing_words += [(text_id, position) for position in positions]
        if not missing_words:
            return table
        is_missing = pd.Series(table.index.isin(missing_words), table.index)
        from_missing_word_on = is_missing.groupby("text_id").cummax()
        in_incomplete_text = is_missing.groupby("text_id").transform("any")
        for name in table:
            origin = self.computed[name]
            if origin.model is None:
                table[name] = table[name].mask(is_missing)
            elif origin.model in ("eyelm", "spacy") or origin.feature == "masked_surprisal":
                table[name] = table[name].mask(in_incomplete_text)
            else:
                table[name] = table[name].mask(from_missing_word_on)
        return table

    def lagged(self, table: pd.DataFrame, runs: np.ndarray | None = None) -> pd.DataFrame:
        """Add the values of the rows before, to words or regions in reading order.

        A lag stays within its text, or within its run if `runs` numbers each row's.
        """
        groups = table.groupby("text_id" if runs is None else runs, sort=False)
        lags = {}
        for name in table:
            for lag in range(1, self.lags + 1):
                lag_name = f"{name}_lag{lag}"
                lags[lag_name] = groups[name].shift(lag)
                self.computed[lag_name] = replace(self.computed[name], lag=lag)
        return table.assign(**lags)

    def from_eyelm(self, table: pd.DataFrame) -> pd.DataFrame:
        """Record that EyeLM gave these columns."""
        for name in table:
            self.computed[name] = Origin(name, "eyelm")
        return table

    def simulated_words(self) -> pd.DataFrame:
        """What EyeLM's simulated readers do on each word."""
        self.models["eyelm"] = self.model.record(self.corpus, self.language)
        table = self.model.word_expectations(
            self.corpus, self.runtime, unit=self.word_options.unit, language=self.language, seed=self.seed
        )
        return self._without_guesses(self.from_eyelm(table))

    def fixation_scores(self) -> pd.DataFrame:
        """EyeLM's scores for each fixation of the corpus."""
        return self.from_eyelm(self._score_tables("word_index").by_fixation())

    def unit_scores(self, key: str) -> pd.DataFrame:
        """EyeLM's scores for each word or region of each trial, by the trial's keys and `word_index` or `region`."""
        return self.from_eyelm(self._score_tables(key).by_unit())

    def _score_tables(self, key: str) -> ScoreTables:
        unit = self.word_options.unit
        if self.cross_fit:
            tables, self.models["eyelm"] = EyeLM.cross_fitted_tables(
                self.corpus,
                self.cross_fit,
                self.runtime,
                unit=unit,
                language=self.language,
                use_readers=self.use_readers,
                use_landings=self.use_landings,
                like=self.model,
                lm=next(iter(self.word_options.lms.values())),
                seed=self.seed,
                key=key,
            )
            return tables
        self.models["eyelm"] = self.model.record(self.corpus, self.language)
        return self.model.score_tables(
            self.corpus,
            self.runtime,
            unit=unit,
            language=self.language,
            use_readers=self.use_readers,
            use_landings=self.use_landings,
            key=key,
        )
