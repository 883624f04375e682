"""The record that travels with a table: what made each computed column, and the steps that cleaned its fixations.

In `attrs["eyetools"]`, in R and in the .json file beside a table, a record is a plain dict. Code that draws
conclusions from one reads it with `Record.from_dict`, and never looks at the wording of a note or a column's name.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .ledger import Step, steps_of

_SKETCH_SIZE = 32
_MOST_LAGS = 20
# The feature of a column that was computed, but whose values have been changed since. R/record.R gives it too.
UNKNOWN = "unknown"
# These features come from the causal model's distribution over the next word, and so take a context and a layer.
OF_NEXT_WORD = ("surprisal", "lm_entropy")
# These features are labels, and not numbers.
LABEL_FEATURES = ("pos", "dependency_relation")


@dataclass(frozen=True)
class Origin:
    """What made a column.

    Attributes
    ----------
    feature
        What the column holds, such as `surprisal` or `eyelm_entropy`, whatever its name and lag.
    model
        The key in `Record.models` of the model that computed it, if one did.
    lag
        How many words or regions earlier the value belongs.
    sketch
        The smallest hashes of its values, by which `describes` knows it again.
    context_words, layer
        For surprisal and entropy: how many words before the model was given, if not all, and the layer that was read,
        if one was named.
    mean_of
        For a mean over readers, the measure. `feature` is then `mean`.
    """

    feature: str
    model: str | None = None
    lag: int = 0
    sketch: str = ""
    context_words: int | None = None
    layer: int | None = None
    mean_of: str | None = None

    def of(self, values: pd.Series) -> Self:
        """This origin, with the sketch of the values that were computed."""
        return replace(self, sketch=_hashes(values)[:_SKETCH_SIZE].astype(">u4").tobytes().hex())

    def describes(self, values: pd.Series) -> bool:
        """Whether these are the computed values, or some of them. It is false for a column that was replaced.

        >>> values = pd.Series(np.sqrt(np.arange(500)))
        >>> origin = Origin("surprisal").of(values)
        >>> origin.describes(values[::3]), origin.describes(values - values.mean())
        (True, False)
        """
        if not self.sketch:
            return True
        known = np.frombuffer(bytes.fromhex(self.sketch), ">u4")
        found = _hashes(values)
        if len(known) == _SKETCH_SIZE:
            # The column had more values than the sketch holds, so it says nothing of the larger hashes.
            found = found[found <= known[-1]]
        return bool(np.isin(found, known).all())

    def checked(self, values: pd.Series) -> "Origin":
        """This origin if it describes the values, and otherwise one that says only that they were changed."""
        return self if self.describes(values) else Origin(UNKNOWN)


def _hashes(values: pd.Series) -> np.ndarray:
    """The distinct hashes in order. Single precision survives any file that the table is saved in."""
    values = values.dropna()
    numbers = pd.to_numeric(values, errors="coerce").to_numpy("float32", na_value=np.nan)
    is_label = np.isnan(numbers)
    numbers = numbers[~is_label] + np.float32(0)  # this turns -0 into 0, whose bits differ
    labels = values[is_label].astype("str").to_numpy(object)
    hashes = [pd.util.hash_array(pd.unique(numbers.view("uint32"))), pd.util.hash_array(labels)]
    return np.unique(np.concatenate(hashes).astype("uint32"))


@dataclass(frozen=True)
class Record:
    """How a table of features was made.

    Attributes
    ----------
    columns
        The origin of each column that a model or a frequency list gave, and of each mean over readers.
    n_rows
        How many rows the table had when it was made.
    models
        By role (`lm`, `bert`, `eyelm`, `vectors`, `spacy`): the model's name and revision, and facts about its use.
        An `lm` has `boundary_correction` (full, partial or off), a `bert` its `layer`, and an `eyelm` `in_sample`.
    means
        For each measure that was averaged over readers: how often each of its `codes` was taken as missing, how many
        values that left (`n_values`), and any `limits`, with the count beyond them (`n_outside`).
    unit, options, versions, notes
        The unit of information, the options of the call, the libraries' versions, and what the user was told.
    corpus
        The corpus's own record: its source, its format, whether it is simulated, and its steps of `cleaning`.
    reshaped
        Set by R when the rows are no longer some of those that were made: they were `repeated`, `summarised`, or
        `mixed` with those of another table. `n_rows` is then None.
    """

    columns: dict[str, Origin] = field(default_factory=dict)
    n_rows: int | None = None
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    unit: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    corpus: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    means: dict[str, dict[str, Any]] = field(default_factory=dict)
    reshaped: str | None = None

    @property
    def simulated(self) -> bool:
        """Whether the fixations were simulated."""
        return self.corpus.get("simulated") is True

    @property
    def steps(self) -> list[Step]:
        """What was done to the fixations, in order."""
        return steps_of(self.corpus)

    def checked(self, table: pd.DataFrame) -> Self:
        """The record with only those columns that `table` has. Those that were changed are `UNKNOWN`."""
        origins = {name: origin.checked(table[name]) for name, origin in self.columns.items() if name in table}
        return replace(self, columns=origins)

    def to_dict(self) -> dict[str, Any]:
        """The record as it is stored."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Read a stored record of any release. Anyone may have edited it, so parts of the wrong type are left out."""
        stored = _mapping(stored)
        origins = {name: _origin(entry) for name, entry in _mapping(stored.get("columns")).items()}
        record = cls(
            columns={name: origin for name, origin in origins.items() if origin},
            n_rows=stored["n_rows"] if isinstance(stored.get("n_rows"), int) else None,
            models={role: _mapping(model) for role, model in _mapping(stored.get("models")).items()},
            unit=stored["unit"] if isinstance(stored.get("unit"), str) else None,
            options=_mapping(stored.get("options")),
            corpus=_mapping(stored.get("corpus")),
            notes=_texts(stored.get("notes")),
            versions=_mapping(stored.get("versions")),
            means={measure: _mapping(facts) for measure, facts in _mapping(stored.get("means")).items()},
            reshaped=stored["reshaped"] if isinstance(stored.get("reshaped"), str) else None,
        )
        if "columns" in stored:
            return record
        return replace(record, columns=_first_release_origins(record), models=_first_release_models(record))


def _first_release_origins(record: Record) -> dict[str, Origin]:
    """Version 0.1 did not record origins. Its columns had fixed names, so its options give them."""
    roles = {"surprisal": "lm", "lm_entropy": "lm", "cosine": "bert", "frequency": None}
    features = {name: role for name, role in roles.items() if name in _texts(record.options.get("add"))}
    if "eyelm" in record.models:
        for score in ("predictability", "logit", "entropy", "skip_probability", "n_fixations"):
            features[f"eyelm_{score}"] = "eyelm"
    lags = record.options.get("lags")
    n_lags = min(lags, _MOST_LAGS) if isinstance(lags, int) else 0
    origins = {}
    for name, role in features.items():
        origins[name] = Origin(name, role)
        for lag in range(1, n_lags + 1):
            origins[f"{name}_lag{lag}"] = Origin(name, role, lag)
    return origins


def _first_release_models(record: Record) -> dict[str, dict[str, Any]]:
    """Version 0.1 recorded two facts about its models only in its notes, whose wording was fixed."""
    notes = " ".join(record.notes)
    facts: dict[str, dict[str, Any]] = {"eyelm": {"in_sample": "are in-sample" in notes}}
    was_corrected = record.options.get("boundary_correction")
    if was_corrected:
        facts["lm"] = {"boundary_correction": "partial" if "word-boundary correction is off" in notes else "full"}
    elif was_corrected is not None:
        facts["lm"] = {"boundary_correction": "off"}
    return {role: facts.get(role, {}) | model for role, model in record.models.items()}


def _texts(value: Any) -> list[str]:
    """A list of texts. R gives one that has a single entry as that entry."""
    if isinstance(value, str):
        return [value]
    return [str(entry) for entry in value] if isinstance(value, list) else []


def _mapping(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {}


def _origin(entry: Any) -> Origin | None:
    """A stored origin, or None if it was edited into something else."""
    entry = _mapping(entry)
    feature, model, lag, sketch = (entry.get(name) for name in ("feature", "model", "lag", "sketch"))
    if not (isinstance(feature, str) and isinstance(model, str | None) and isinstance(lag, int)):
        return None
    context_words, layer, mean_of = (entry.get(name) for name in ("context_words", "layer", "mean_of"))
    if not (isinstance(context_words, int | None) and isinstance(layer, int | None)):
        return None
    if not isinstance(mean_of, str | None) or not re.fullmatch(r"([0-9a-f]{8})*", str(sketch)):
        return None
    return Origin(feature, model, lag, str(sketch), context_words, layer, mean_of)
