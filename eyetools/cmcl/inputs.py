"""What a recipe learns from, and what it has learnt."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError


@dataclass(frozen=True)
class Inputs:
    """A row of features and a vector for each word, sentence after sentence. `sizes` counts each sentence's words."""

    table: pd.DataFrame
    states: np.ndarray
    sizes: np.ndarray

    def take(self, sentences: np.ndarray) -> "Inputs":
        """The sentences whose flag is true."""
        words = sentences.repeat(self.sizes)
        return Inputs(self.table[words].reset_index(drop=True), self.states[words], self.sizes[sentences])


class Fitted(NamedTuple):
    """A trained recipe as plain data, so that no library's classes are needed to open it."""

    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


def fill_values(table: pd.DataFrame) -> dict[str, float]:
    """What stands in for a missing value: the feature's mean in the training part."""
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


def under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays whose names begin with `prefix` and a dot, by the rest of their names."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def prefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The reverse of `under`."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
