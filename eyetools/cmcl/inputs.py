"""What both recipes work with: the choice of features, the arrays that they learn from, and what they have learnt."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.cache import Arrays
from ..featurize.word_options import CosineRecipe
from ..messages import InputError


@dataclass(frozen=True)
class FeatureSet:
    """How a model's features are computed.

    Attributes
    ----------
    extra
        The user's own columns.
    add, cosines
        The features of the recipe `paper`, and the layer and pooling of each cosine among them.
    files
        The paths of the user's `frequencies` and `vectors`, where a feature uses them.
    models
        The `lm` and the `bert`, where a feature uses them: each a folder, or `name@revision`.
    legacy
        See `ModelId`.
    """

    recipe: str
    extra: list[str]
    add: list[str] = field(default_factory=list)
    cosines: dict[str, CosineRecipe] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    legacy: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The `options` of a saved model."""
        options: dict[str, Any] = {"extra": self.extra}
        if self.recipe == "paper":
            options["add"] = self.add
            options["cosines"] = {name: recipe._asdict() for name, recipe in self.cosines.items()}
        options.update(self.files)
        options.update(self.models)
        if self.legacy:
            options["legacy"] = True
        return options

    @classmethod
    def from_dict(cls, recipe: str, options: Mapping[str, Any]) -> "FeatureSet":
        """The reverse of `to_dict`."""
        return cls(
            recipe,
            extra=options["extra"],
            add=options.get("add", []),
            cosines={name: CosineRecipe(**stored) for name, stored in options.get("cosines", {}).items()},
            files={role: options[role] for role in ("frequencies", "vectors") if options.get(role)},
            models={role: options[role] for role in ("lm", "bert") if role in options},
            legacy="legacy" in options,
        )


@dataclass(frozen=True)
class Inputs:
    """A row of features and a vector for each word, sentence after sentence.

    `sizes` counts each sentence's words. `places` are the words' places in their lines, if the user gave lines.
    """

    table: pd.DataFrame
    states: np.ndarray
    sizes: np.ndarray
    places: np.ndarray | None = None

    def take(self, sentences: np.ndarray) -> "Inputs":
        """The sentences whose flag is true."""
        words = sentences.repeat(self.sizes)
        places = None if self.places is None else self.places[words]
        return Inputs(self.table[words].reset_index(drop=True), self.states[words], self.sizes[sentences], places)


class Fitted(NamedTuple):
    """A trained recipe as it is stored: JSON and arrays, so that no library's classes are needed to open it."""

    settings: dict[str, Any]
    arrays: Arrays


def fill_values(table: pd.DataFrame) -> dict[str, float]:
    """Each feature's mean over the training words, which replaces its missing values."""
    means = table.mean()
    if means.isna().any():
        raise InputError(f"{means.isna().idxmax()} has no value for any training word. Leave that feature out.")
    return {str(name): float(mean) for name, mean in means.items()}


def filled(table: pd.DataFrame, fill: dict[str, float]) -> np.ndarray:
    """The features named in `fill`, in that order, with no value missing."""
    return table[list(fill)].fillna(fill).to_numpy(dtype=np.float64)


def sentence_means(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean of each sentence's rows.

    >>> sentence_means(np.array([[1.0], [3.0], [7.0]]), np.array([2, 1])).tolist()
    [[2.0], [7.0]]
    """
    return np.add.reduceat(values, np.cumsum(sizes) - sizes) / sizes[:, None]


def without_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names begin with `prefix` and a dot, by the rest of their names."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays with `prefix` and a dot before their names."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
