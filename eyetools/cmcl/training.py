"""Training a recipe, and measuring it on held-out sentences."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..io import provenance
from ..messages import InputError, collect_notes, note, progress, require_known, spell, whole_number
from ..options import CACHE, DEVICE, SEED, option, options_of, parse_options, takes_options
from . import paper
from .data import MEASURES, TaskFileOptions, TaskTable, Words, checked_seed, read_words
from .inputs import Inputs
from .model import FORMAT, Model, file_digests
from .recipes import PACKAGES, RECIPES, RecipeOptions, choose_features, prepare_inputs

FEWEST_SENTENCES = 15
RECIPE = option("best", "best is the more accurate; paper is the system of Salicchi and Lenci (2021).", choices=RECIPES)

# From training inputs, their targets and new inputs, to the predictions for the new ones.
Learner = Callable[[Inputs, np.ndarray, Inputs], np.ndarray]


@takes_options(RecipeOptions, TaskFileOptions)
def train(
    table: TaskTable,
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
    recipe_options, file_options = parse_options(options, RecipeOptions, TaskFileOptions)
    FORMAT.check(output)
    seed = checked_seed(seed)
    words = read_words(table, file_options)
    targets = _targets(words, FEWEST_SENTENCES)
    features, models = choose_features(recipe, recipe_options)
    inputs = prepare_inputs(words, features, Runtime(device, cache=cache))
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
        errors = paper.fix_prop_errors(inputs, targets, words.folds(3) == 0, seed)
        record["fixProp_mae_from"] = errors._asdict()
        note(
            f"On a held-out third, the forest's error for fixProp is {errors.predicted:.2f} from the predicted "
            f"nFix, GPT and TRT, and {errors.true:.2f} from the true ones, which a new text does not have."
        )
    model = Model(recipe, features.to_dict(), record, RECIPES[recipe].fit(inputs, targets, seed))
    if output is not None:
        model.save(output)
    return model


@takes_options(RecipeOptions, TaskFileOptions)
def evaluate(
    table: TaskTable,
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
    recipe_options, file_options = parse_options(options, RecipeOptions, TaskFileOptions)
    folds = whole_number(spell("folds"), folds, 2)
    seed = checked_seed(seed)
    with collect_notes() as notes:
        words = read_words(table, file_options)
        targets = _targets(words, 2 * FEWEST_SENTENCES)
        fold_of_sentence = words.folds(folds)
        features, models = choose_features(recipe, recipe_options)
        inputs = prepare_inputs(words, features, Runtime(device, cache=cache))

    def fit_and_apply(training: Inputs, training_targets: np.ndarray, new: Inputs) -> np.ndarray:
        return RECIPES[recipe].apply(RECIPES[recipe].fit(training, training_targets, seed), new)

    predicted = out_of_fold(inputs, targets, fold_of_sentence, fit_and_apply)
    training_means = out_of_fold(inputs, targets, fold_of_sentence, _training_mean)

    # Each of these is words x measures.
    scores = {"mae": np.abs(predicted[:, 0] - targets), "training_mean_mae": np.abs(training_means - targets)}
    if predicted.shape[1] > 1:
        low, high = predicted[:, 1], predicted[:, 2]
        scores["coverage"] = (low <= targets) & (targets <= high)
        scores["interval_width"] = high - low
    fold_of_word = fold_of_sentence.repeat(words.sizes)
    for fold in range(folds):
        scores[f"mae_fold{fold}"] = scores["mae"][fold_of_word == fold]

    result = pd.DataFrame({"measure": [*MEASURES, "mean"]})
    for name, values in scores.items():
        result[name] = [*values.mean(axis=0), values.mean()]
    result.attrs["eyetools"] = {
        "source": words.label,
        "recipe": recipe,
        "options": features.to_dict(),
        "folds": folds,
        "seed": seed,
        "models": models,
        "versions": provenance(*PACKAGES),
        "notes": notes,
    }
    return result


def out_of_fold(inputs: Inputs, targets: np.ndarray, fold_of_sentence: np.ndarray, learn: Learner) -> np.ndarray:
    """For every word, what `learn` predicts from the other folds."""
    predictions, rows = [], []
    for fold in progress("folds", np.unique(fold_of_sentence), unit="fold"):
        is_held = fold_of_sentence == fold
        is_held_word = is_held.repeat(inputs.sizes)
        predictions.append(learn(inputs.take(~is_held), targets[~is_held_word], inputs.take(is_held)))
        rows.append(np.flatnonzero(is_held_word))
    return np.concatenate(predictions)[np.argsort(np.concatenate(rows))]


def _training_mean(_: Inputs, targets: np.ndarray, new: Inputs) -> np.ndarray:
    return np.tile(targets.mean(axis=0), (len(new.table), 1))


def _targets(words: Words, fewest: int) -> np.ndarray:
    targets = words.targets()
    if len(words.sentences) < fewest:
        raise InputError(f"{words.label} has {len(words.sentences)} sentences. Give at least {fewest} to learn from.")
    return targets
