"""The recipe `paper`: the system of Salicchi and Lenci (2021), with scikit-learn's default settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..runtime import Runtime
from ..text import Text
from ..wordfeatures import WordOptions
from . import trees
from .candidates import one_layer
from .inputs import Fitted, Inputs, fill_values, filled, prefixed, under
from .task import MEASURES

DEFAULT_FEATURES = ("length", "frequency", "surprisal", "cosine")
BOOSTED = MEASURES[:-1]
FOREST_INPUTS = [MEASURES.index(name) for name in ("nFix", "GPT", "TRT")]


def prepare(sentences: Sequence[Text], own: pd.DataFrame, options: dict[str, Any], runtime: Runtime) -> Inputs:
    """The inputs for some sentences, with the user's `own` columns."""
    chosen = {name: value for name, value in options.items() if name not in ("add", "extra")}
    table = one_layer(sentences, options["add"], WordOptions(**chosen), runtime).join(own)
    return Inputs(table, np.empty((len(table), 0)), np.array([len(sentence.words) for sentence in sentences]))


def fit(inputs: Inputs, targets: np.ndarray, seed: int) -> Fitted:
    """Gradient boosting for four measures, and a random forest for fixProp from the true nFix, GPT and TRT."""
    from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor

    fill = fill_values(inputs.table)
    features = filled(inputs.table, fill)
    forest = RandomForestRegressor(random_state=seed).fit(targets[:, FOREST_INPUTS], targets[:, -1])
    arrays = prefixed("fixProp", trees.from_forest(forest))
    for number, name in enumerate(BOOSTED):
        boosting = GradientBoostingRegressor(random_state=seed).fit(features, targets[:, number])
        arrays |= prefixed(name, trees.from_boosting(boosting))
    return Fitted({"fill": fill}, arrays)


def apply(fitted: Fitted, inputs: Inputs) -> np.ndarray:
    """Words x 1 x measures. The forest now gets the predicted nFix, GPT and TRT."""
    features = filled(inputs.table, fitted.settings["fill"])
    four = np.column_stack([trees.predict(under(name, fitted.arrays), features) for name in BOOSTED]).clip(0, 100)
    return np.column_stack([four, fix_prop(fitted, four)])[:, None]


def fix_prop(fitted: Fitted, measures: np.ndarray) -> np.ndarray:
    """The forest's step alone, from true or predicted measures."""
    return trees.predict(under("fixProp", fitted.arrays), measures[:, FOREST_INPUTS]).clip(0, 100)


def fix_prop_errors(inputs: Inputs, targets: np.ndarray, held: np.ndarray, seed: int) -> dict[str, float]:
    """The forest's mean absolute error on the `held` sentences, from the true measures and from predicted ones."""
    held_words = held.repeat(inputs.sizes)
    fitted, truth = fit(inputs.take(~held), targets[~held_words], seed), targets[held_words]
    guesses = {"true": fix_prop(fitted, truth), "predicted": apply(fitted, inputs.take(held))[:, 0, -1]}
    return {source: float(np.abs(guess - truth[:, -1]).mean()) for source, guess in guesses.items()}
