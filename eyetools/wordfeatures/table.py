"""A row of features for every word of some texts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..lm import (
    DEFAULT_BERT,
    DEFAULT_LM,
    ModelId,
    WordScores,
    causal_cosines,
    chosen_layer,
    layer_count,
    locate,
    masked_surprisals,
    prefix_cosines,
    word_scores,
)
from ..notes import note
from ..runtime import Runtime
from ..text import Text
from . import lexical
from .options import NATS_IN, WordOptions
from .vectors import vector_cosines

Columns = dict[str, np.ndarray]


class WordFeatures(NamedTuple):
    """The features, indexed by `text_id` and `word_index`, and the record of the models behind them by role."""

    table: pd.DataFrame
    models: dict[str, dict[str, Any]]


@dataclass
class _Job:
    texts: list[Text]
    options: WordOptions
    runtime: Runtime
    wanted: list[str]
    models: dict[str, dict[str, Any]] = field(default_factory=dict)

    def words(self) -> list[str]:
        return [word for text in self.texts for word in text.words]

    def model(self, role: str) -> ModelId:
        name: str | Path = getattr(self.options, role)
        model = locate(name)
        if model.name in (DEFAULT_LM, DEFAULT_BERT) and lexical.language_code(self.options.language) != "en":
            note(f"{model.name} is a model of English, not of {self.options.language}. Choose another with --{role}.")
        self.models.setdefault(role, model.record())
        return model

    def scores(self, boundary_correction: bool) -> list[WordScores]:
        return word_scores(self.model("lm"), self.texts, self.runtime, self.options.bos, boundary_correction)

    def layers(self, role: str) -> list[int]:
        """The layers asked for. By default, the paper's depth in an encoder and the last layer of a causal model."""
        model, asked = self.model(role), self.options.layer
        if asked == "all":
            self.models[role]["layer"] = asked
            return list(range(layer_count(model) + 1))
        layer = layer_count(model) if asked is None and role == "lm" else chosen_layer(model, asked)
        self.models[role]["layer"] = layer
        return [layer]

    def by_layer(self, name: str, values: np.ndarray) -> Columns:
        if self.options.layer == "all":
            return {f"{name}_layer{layer}": column for layer, column in enumerate(values.T)}
        return {name: values[:, 0]}

    def prefix_cosines(self, context: str) -> np.ndarray:
        # With the same arguments, one pass serves both contexts.
        additive = "cosine_additive" in self.wanted
        found = prefix_cosines(self.model("bert"), self.texts, self.layers("bert"), self.runtime, additive)
        return np.concatenate([cosines[context] for cosines in found])

    def in_unit(self, nats: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(nats)) / NATS_IN[self.options.unit]


def _length(job: _Job) -> Columns:
    return {"length": lexical.length(job.words())}


def _frequency(job: _Job) -> Columns:
    return {"frequency": lexical.frequency(job.words(), job.options.language, job.options.frequencies)}


def _surprisal(job: _Job) -> Columns:
    return {"surprisal": job.in_unit(scores.surprisal for scores in job.scores(job.options.boundary_correction))}


def _lm_entropy(job: _Job) -> Columns:
    return {"lm_entropy": job.in_unit(scores.entropy for scores in job.scores(boundary_correction=False))}


def _cosine(job: _Job) -> Columns:
    return job.by_layer("cosine", job.prefix_cosines("cls"))


def _cosine_additive(job: _Job) -> Columns:
    return job.by_layer("cosine_additive", job.prefix_cosines("additive"))


def _lm_cosine(job: _Job) -> Columns:
    return job.by_layer("lm_cosine", causal_cosines(job.model("lm"), job.texts, job.layers("lm"), job.runtime))


def _vector_cosine(job: _Job) -> Columns:
    if job.options.vectors is None:
        raise InputError("vector_cosine needs vectors: give a text file of word2vec, GloVe or fastText vectors.")
    cosines, job.models["vectors"] = vector_cosines(job.options.vectors, job.texts)
    return {"vector_cosine": cosines}


def _masked_surprisal(job: _Job) -> Columns:
    return {"masked_surprisal": job.in_unit([masked_surprisals(job.model("bert"), job.texts, job.runtime)])}


FEATURES: dict[str, Callable[[_Job], Columns]] = {
    "length": _length,
    "frequency": _frequency,
    "surprisal": _surprisal,
    "lm_entropy": _lm_entropy,
    "cosine": _cosine,
    "cosine_additive": _cosine_additive,
    "lm_cosine": _lm_cosine,
    "vector_cosine": _vector_cosine,
    "masked_surprisal": _masked_surprisal,
}
DEFAULT_FEATURES = ("length", "frequency", "surprisal", "lm_entropy", "cosine")
_LAYERED = {"cosine": "bert", "cosine_additive": "bert", "lm_cosine": "lm"}
MODEL_ROLES = {"surprisal": "lm", "lm_entropy": "lm", "masked_surprisal": "bert", **_LAYERED}


def word_features(
    texts: Mapping[str, Text], add: Iterable[str], options: WordOptions, runtime: Runtime
) -> WordFeatures:
    """Compute the features named in `add`, in the order of `FEATURES`."""
    asked = set(add)
    wanted = [name for name in FEATURES if name in asked]
    job = _Job(list(texts.values()), options, runtime, wanted)
    # A misspelt model, a wrong layer or a bad file should not come to light only after minutes of other work.
    for role in dict.fromkeys(MODEL_ROLES[name] for name in wanted if name in MODEL_ROLES):
        job.model(role)
    for role in {_LAYERED[name] for name in wanted if name in _LAYERED}:
        job.layers(role)
    found = {name: FEATURES[name](job) for name in sorted(wanted, key=lambda name: name in MODEL_ROLES)}
    columns = {column: values for name in wanted for column, values in found[name].items()}
    return WordFeatures(pd.DataFrame(columns, index=word_keys(texts)), job.models)


def word_keys(texts: Mapping[str, Text]) -> pd.MultiIndex:
    """`text_id` and `word_index` of every word, text by text."""
    sizes = [len(text.words) for text in texts.values()]
    ids = pd.Index(list(texts), dtype="str").repeat(sizes)
    positions = np.concatenate([np.arange(1, size + 1) for size in sizes])
    return pd.MultiIndex.from_arrays([ids, positions], names=["text_id", "word_index"])
