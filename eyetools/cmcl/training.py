"""Training a recipe, and measuring it on held-out sentences."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import name_list, require_choice, require_known, whole_number
from ..errors import InputError, listing
from ..lm import DEFAULT_BERT, DEFAULT_LM, chosen_layer, locate
from ..notes import note, progress
from ..rhost import for_caller
from ..runtime import Runtime
from ..tables import check_output_folder, provenance
from ..wordfeatures import FEATURES, MODEL_ROLES
from . import best, cues, paper
from .inputs import Inputs
from .model import RECIPES, Model
from .task import MEASURES, Words, own_columns, read_words

PACKAGES = ("numpy", "scikit-learn", "torch", "transformers", "wordfreq")
FEWEST_SENTENCES = 15
_FILES = ("frequencies", "vectors")


def train(
    table: Any,
    output: str | Path | None = None,
    recipe: str = "best",
    *,
    seed: int = 0,
    device: str = "auto",
    cache: bool = True,
    **features: Any,
) -> Model:
    """Train on a table in the task's format, and save the model in the folder `output`, if one is given.

    `features` are `lm`, `bert` and `extra` (your own columns), and for the recipe `paper` also `add`, `layer`,
    `frequencies` and `vectors`.
    """
    if output is not None:
        check_output_folder(output)
    seed = whole_number("seed", seed)
    words = read_words(table)
    targets = _targets(words, FEWEST_SENTENCES)
    options, models = feature_options(recipe, **features)
    inputs = prepare(words, recipe, options, Runtime(device, cache=cache))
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
        record["files"] = file_digests(options)
        errors = record["fixProp_mae_from"] = paper.fix_prop_errors(inputs, targets, words.folds(3) == 0, seed)
        note(
            f"On a held-out third, the forest's error for fixProp is {errors['predicted']:.2f} from the predicted "
            f"nFix, GPT and TRT, and {errors['true']:.2f} from the true ones, which a new text does not have."
        )
    model = Model(recipe, options, record, RECIPES[recipe].fit(inputs, targets, seed))
    if output is not None:
        model.save(output)
    return model


def evaluate(
    table: Any,
    recipe: str = "best",
    *,
    folds: int = 5,
    seed: int = 0,
    device: str = "auto",
    cache: bool = True,
    **features: Any,
) -> pd.DataFrame:
    """Cross-validate a recipe, with fold = `sentence_id` mod `folds`. All that is learnt is learnt inside the folds.

    A row for each measure and one for their mean: the error over all held-out words, the error of the training
    mean, the 80% intervals' coverage and width (for `best`), and the error in each fold.
    """
    folds, seed = whole_number("folds", folds, 2), whole_number("seed", seed)
    words = read_words(table)
    targets, fold = _targets(words, 2 * FEWEST_SENTENCES), words.folds(folds)
    options, models = feature_options(recipe, **features)
    inputs = prepare(words, recipe, options, Runtime(device, cache=cache))
    method, by_word = RECIPES[recipe], fold.repeat(words.sizes)
    found = out_of_fold(inputs, targets, fold, lambda seen, y, new: method.apply(method.fit(seen, y, seed), new))
    means = out_of_fold(inputs, targets, fold, lambda _, y, new: np.tile(y.mean(axis=0), (len(new.table), 1)))
    by_words = {"mae": np.abs(found[:, 0] - targets), "training_mean_mae": np.abs(means - targets)}
    if found.shape[1] > 1:
        low, high = found[:, 1], found[:, 2]
        by_words |= {"coverage": (low <= targets) & (targets <= high), "interval_width": high - low}
    by_words |= {f"mae_fold{number}": by_words["mae"][by_word == number] for number in range(folds)}
    columns = {name: [*values.mean(axis=0), values.mean()] for name, values in by_words.items()}
    result = pd.DataFrame({"measure": [*MEASURES, "mean"], **columns})
    about = {"recipe": recipe, "options": options, "folds": folds, "seed": seed, "models": models}
    result.attrs["eyetools"] = {"source": words.label, **about, "versions": provenance(*PACKAGES)}
    return for_caller(result)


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


def prepare(words: Words, recipe: str, options: dict[str, Any], runtime: Runtime) -> Inputs:
    """A recipe's inputs for a table's words."""
    computed = cues.NAMES if recipe == "best" else options["add"]
    own = own_columns(words, options["extra"], [*MEASURES, *computed])
    return RECIPES[recipe].prepare(words.sentences, own, options, runtime)


def feature_options(
    recipe: str,
    lm: str | Path | None = None,
    bert: str | Path | None = None,
    extra: str | Sequence[str] | None = None,
    **for_paper: Any,
) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    """The options as a saved model holds them, with hub models pinned to their revisions; and those models."""
    require_choice("recipe", recipe, RECIPES)
    given = {name: value for name, value in for_paper.items() if value is not None}
    require_known("option", given, ("add", "layer", "frequencies", "vectors", "lm", "bert", "extra"))
    if recipe == "best" and given:
        raise InputError(f"Only the recipe paper takes {listing(given)}. Choose that recipe, or leave that out.")
    names = {"lm": lm or DEFAULT_LM, "bert": bert or (best.DEFAULT_ENCODER if recipe == "best" else DEFAULT_BERT)}
    options: dict[str, Any] = {"extra": name_list(extra)}
    if recipe == "paper":
        options |= _paper_options(given, names["bert"], options["extra"])
        names = {role: name for role, name in names.items() if _needs(role, options["add"])}
    models = {role: locate(name) for role, name in names.items()}
    for role, model in models.items():
        options[role] = model.name if model.revision.startswith("local-") else f"{model.name}@{model.revision}"
    return options, {role: model.record() for role, model in models.items()}


def file_digests(options: dict[str, Any]) -> dict[str, str]:
    """A checksum of each of the user's files that a model's features come from."""
    digests = {}
    for role in filter(options.get, _FILES):
        if not Path(options[role]).is_file():
            raise InputError(
                f"The model needs its {role}, {options[role]}. Put it back, or copy it into the model's folder."
            )
        with Path(options[role]).open("rb") as file:
            digests[role] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _paper_options(given: dict[str, Any], bert: str | Path, extra: list[str]) -> dict[str, Any]:
    add = [name for name in name_list(given.get("add", paper.DEFAULT_FEATURES)) if name != "none"]
    add += ["vector_cosine"] if "vectors" in given and "vector_cosine" not in add else []
    require_known("feature", add, FEATURES)
    if not add and not extra:
        raise InputError(f"There is no feature to learn from. Add some of {listing(FEATURES, 20)}, or extra columns.")
    options: dict[str, Any] = {"add": add}
    if _needs("bert", add):
        options["layer"] = chosen_layer(locate(bert), given.get("layer"))
    files = (name for name in _FILES if name in given)
    return options | {name: str(Path(given[name]).expanduser().resolve()) for name in files}


def _needs(role: str, add: Sequence[str]) -> bool:
    return any(MODEL_ROLES.get(name) == role for name in add)


def _targets(words: Words, fewest: int) -> np.ndarray:
    targets = words.targets()
    if len(words.sentences) < fewest:
        raise InputError(f"{words.label} has {len(words.sentences)} sentences. Give at least {fewest} to learn from.")
    return targets
