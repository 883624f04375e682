"""Training a recipe, and measuring it on held-out sentences."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..io import provenance
from ..messages import InputError, collect_notes, note, progress, require_known, spell, whole_number
from ..options import CACHE, DEVICE, SEED, option, options_of, pick, takes_options
from . import paper
from .data import MEASURES, Inputs, TableOptions, Words, checked_seed, read_words
from .model import FORMAT, PACKAGES, RECIPES, FeatureOptions, Model, file_digests, prepare

FEWEST_SENTENCES = 15
RECIPE = option("best", "best is the more accurate; paper is the system of Salicchi and Lenci (2021).", choices=RECIPES)


@takes_options(FeatureOptions, TableOptions)
def train(
    table: Any,
    output: str | Path | None = None,
    recipe: str = RECIPE,
    *,
    seed: int = SEED,
    device: str = DEVICE,
    cache: bool = CACHE,
    **options: Any,
) -> Model:
    """Train a model of the five measures.

    Parameters
    ----------
    table : path or DataFrame
        A row for each word, with sentence_id, word_id, word, nFix, FFD, GPT, TRT and fixProp, each from 0 to 100.
    output : path, optional
        A folder to save the model in.

    Returns
    -------
    Model
    """
    require_known("option", options, options_of(train))
    FORMAT.check(output)
    seed, words = checked_seed(seed), read_words(table, **pick(TableOptions, options))
    targets = _targets(words, FEWEST_SENTENCES)
    features, models = FeatureOptions(**pick(FeatureOptions, options)).resolved(recipe)
    inputs = prepare(words, recipe, features, Runtime(device, cache=cache))
    record = {
        "trained_on": Path(words.label).name,
        "sentences": len(words.sentences),
        "words": len(targets),
        "longest_sentence": int(words.sizes.max()),
        "seed": seed,
        "models": models,
        "versions": provenance(*PACKAGES),
    }
    if recipe == "paper":
        record["files"] = file_digests(features)
        errors = record["fixProp_mae_from"] = paper.fix_prop_errors(inputs, targets, words.folds(3) == 0, seed)
        note(
            f"On a held-out third, the forest's error for fixProp is {errors['predicted']:.2f} from the predicted "
            f"nFix, GPT and TRT, and {errors['true']:.2f} from the true ones, which a new text does not have."
        )
    model = Model(recipe, features, record, RECIPES[recipe].fit(inputs, targets, seed))
    if output is not None:
        model.save(output)
    return model


@takes_options(FeatureOptions, TableOptions)
def evaluate(
    table: Any,
    recipe: str = RECIPE,
    *,
    folds: int = option(5, "The number of folds. A sentence's fold is its sentence_id modulo this.", "K"),
    seed: int = SEED,
    device: str = DEVICE,
    cache: bool = CACHE,
    **options: Any,
) -> pd.DataFrame:
    """Cross-validate a recipe. Every weight, scale and calibration is learnt inside the folds.

    Parameters
    ----------
    table : path or DataFrame
        A table as for `train`.

    Returns
    -------
    DataFrame
        A row for each measure and one for their mean: the mean absolute error over all held-out words, the error of
        the training mean, the 80% intervals' coverage and width (for the recipe best), and the error in each fold.
    """
    require_known("option", options, options_of(evaluate))
    folds, seed = whole_number(spell("folds"), folds, 2), checked_seed(seed)
    with collect_notes() as notes:
        words = read_words(table, **pick(TableOptions, options))
        targets, fold = _targets(words, 2 * FEWEST_SENTENCES), words.folds(folds)
        features, models = FeatureOptions(**pick(FeatureOptions, options)).resolved(recipe)
        inputs = prepare(words, recipe, features, Runtime(device, cache=cache))
    method, by_word = RECIPES[recipe], fold.repeat(words.sizes)
    found = out_of_fold(inputs, targets, fold, lambda seen, y, new: method.apply(method.fit(seen, y, seed), new))
    means = out_of_fold(inputs, targets, fold, lambda _, y, new: np.tile(y.mean(axis=0), (len(new.table), 1)))
    scores = {"mae": np.abs(found[:, 0] - targets), "training_mean_mae": np.abs(means - targets)}
    if found.shape[1] > 1:
        low, high = found[:, 1], found[:, 2]
        scores |= {"coverage": (low <= targets) & (targets <= high), "interval_width": high - low}
    scores |= {f"mae_fold{number}": scores["mae"][by_word == number] for number in range(folds)}
    columns = {name: [*values.mean(axis=0), values.mean()] for name, values in scores.items()}
    result = pd.DataFrame({"measure": [*MEASURES, "mean"], **columns})
    about = {"recipe": recipe, "options": features, "folds": folds, "seed": seed, "models": models}
    result.attrs["eyetools"] = {"source": words.label, **about, "versions": provenance(*PACKAGES), "notes": notes}
    return result


def out_of_fold(
    inputs: Inputs, targets: np.ndarray, fold: np.ndarray, learn: Callable[[Inputs, np.ndarray, Inputs], np.ndarray]
) -> np.ndarray:
    """For every word, what `learn(inputs, targets, new inputs)` predicts from the other folds."""
    by_word = fold.repeat(inputs.sizes)
    parts = [
        learn(inputs.take(fold != number), targets[by_word != number], inputs.take(fold == number))
        for number in progress("folds", np.unique(fold), unit="fold")
    ]
    return np.concatenate(parts)[np.argsort(np.argsort(by_word, kind="stable"))]


def _targets(words: Words, fewest: int) -> np.ndarray:
    targets = words.targets()
    if len(words.sentences) < fewest:
        raise InputError(f"{words.label} has {len(words.sentences)} sentences. Give at least {fewest} to learn from.")
    return targets
