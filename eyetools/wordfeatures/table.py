"""A row of features for every word of some texts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import whole_number
from ..lm import ModelId, WordScores, default_layer, locate, prefix_cosines, word_scores
from ..runtime import Runtime
from ..text import Text
from . import lexical
from .options import NATS_IN, WordOptions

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
    models: dict[str, dict[str, Any]] = field(default_factory=dict)

    def words(self) -> list[str]:
        return [word for text in self.texts for word in text.words]

    def model(self, role: str) -> ModelId:
        name: str | Path = getattr(self.options, role)
        model = locate(name)
        self.models.setdefault(role, model.record())
        return model

    def scores(self, boundary_correction: bool) -> list[WordScores]:
        return word_scores(self.model("lm"), self.texts, self.runtime, self.options.bos, boundary_correction)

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
    model = job.model("bert")
    layer = default_layer(model) if job.options.layer is None else whole_number("layer", job.options.layer)
    job.models["bert"]["layer"] = layer
    found = prefix_cosines(model, job.texts, [layer], job.runtime)
    return {"cosine": np.concatenate([cosines["cls"][:, 0] for cosines in found])}


FEATURES: dict[str, Callable[[_Job], Columns]] = {
    "length": _length,
    "frequency": _frequency,
    "surprisal": _surprisal,
    "lm_entropy": _lm_entropy,
    "cosine": _cosine,
}
DEFAULT_FEATURES = ("length", "frequency", "surprisal", "lm_entropy", "cosine")
_MODEL_ROLES = {"surprisal": "lm", "lm_entropy": "lm", "cosine": "bert"}


def word_features(
    texts: Mapping[str, Text], add: Iterable[str], options: WordOptions, runtime: Runtime
) -> WordFeatures:
    """Compute the features named in `add`, in the order of `FEATURES`."""
    job = _Job(list(texts.values()), options, runtime)
    asked = set(add)
    wanted = [name for name in FEATURES if name in asked]
    # A misspelt model should not come to light only after minutes of work with another.
    for role in dict.fromkeys(_MODEL_ROLES[name] for name in wanted if name in _MODEL_ROLES):
        job.model(role)
    columns = {column: values for name in wanted for column, values in FEATURES[name](job).items()}
    return WordFeatures(pd.DataFrame(columns, index=word_keys(texts)), job.models)


def word_keys(texts: Mapping[str, Text]) -> pd.MultiIndex:
    """`text_id` and `word_index` of every word, text by text."""
    sizes = [len(text.words) for text in texts.values()]
    ids = pd.Index(list(texts), dtype="str").repeat(sizes)
    positions = np.concatenate([np.arange(1, size + 1) for size in sizes])
    return pd.MultiIndex.from_arrays([ids, positions], names=["text_id", "word_index"])
