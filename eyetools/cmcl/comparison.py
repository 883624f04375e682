"""`compare`: the paper's search for the best regressor and set of features."""

from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..featurize.words import LAYERED
from ..io import provenance
from ..messages import collect_notes, name_list, require_known
from ..options import CACHE, DEVICE, SEED, Names, option, options_of, parse_options, takes_options
from . import paper
from .data import MEASURES, SAMPLE, TaskFileOptions, TaskTable, checked_seed, read_words
from .inputs import fill_values, filled
from .paper import BASELINE
from .recipes import PACKAGES, RecipeOptions, choose_features, prepare_inputs
from .regressors import REGRESSORS, Regression, fit_and_predict

# Salicchi and Lenci (2021), Table 2.
_TABLE_2 = {
    ("gradient_boosting", "baseline+surprisal+cosine"): paper.PUBLISHED_ERRORS,
    ("gradient_boosting", "baseline+surprisal+lm_cosine"): {
        "nFix": 4.37,
        "FFD": 0.69,
        "GPT": 2.978,
        "TRT": 1.67,
        "fixProp": 11.78,
    },
    ("random_forest", "baseline+surprisal+cosine"): {"FFD": 0.74, "TRT": 1.76},
    ("random_forest", "baseline+surprisal+lm_cosine"): {"fixProp": 12.33},
    ("linear", "baseline+surprisal+cosine"): {"nFix": 4.49, "GPT": 3.08},
    ("random_forest", "baseline"): {"FFD": 0.77, "TRT": 1.84, "fixProp": 12.75},
    ("bayesian_ridge", "baseline"): {"GPT": 3.09},
    ("linear", "baseline"): {"nFix": 4.67},
}
_PAPER_FIX_PROP = {("random_forest", "nFix+GPT+TRT"): 3.15}
_REGRESSORS = option(None, f"Any of {', '.join(REGRESSORS)}. By default, all.", "LIST")


class _HoldOut(NamedTuple):
    """The features and measures of the words to learn from, and of those that are held out."""

    training: pd.DataFrame
    held: pd.DataFrame

    def regression(self, inputs: list[str], measure: str, *new_tables: pd.DataFrame) -> Regression:
        """Learning `measure` from the columns `inputs` of the training words, to predict it for `new_tables`."""
        new_features = [table[inputs].to_numpy() for table in new_tables]
        return Regression(self.training[inputs].to_numpy(), self.training[measure].to_numpy(), new_features)

    def error(self, measure: str, predicted: np.ndarray) -> float:
        """The mean absolute error of predictions for the held-out words."""
        return float(np.abs(predicted - self.held[measure].to_numpy()).mean())


@takes_options(RecipeOptions, TaskFileOptions)
def compare(
    table: TaskTable,
    fixprop: bool = option(False, "Search instead for the best way to predict fixProp from the other measures."),
    *,
    regressors: Names = _REGRESSORS,
    add: Names = option(
        None, "The features to try beside length and frequency. By default surprisal, cosine and lm_cosine.", "LIST"
    ),
    sample: int | None = SAMPLE,
    seed: int = SEED,
    device: str = DEVICE,
    cache: bool = CACHE,
    **options: Any,
) -> pd.DataFrame:
    """Compare regressors and sets of features on held-out sentences, as in the paper's Table 2.

    The sets are length and frequency: alone, with each other feature, and with that feature and surprisal.

    Parameters
    ----------
    table : path or DataFrame
        A table as for `train`. Sentences whose id is a multiple of 3 are held out.

    Returns
    -------
    DataFrame
        Mean absolute errors, best first, beside the paper's. With `fixprop`, a row for each regressor and each set of
        the other four measures, length and frequency, scored with the true measures and with predicted ones.
    """
    require_known("option", options, options_of(compare))
    recipe_options, file_options = parse_options(options, RecipeOptions, TaskFileOptions)
    seed = checked_seed(seed)
    regressor_names = name_list(regressors) or list(REGRESSORS)
    require_known("regressor", regressor_names, REGRESSORS)
    default_features = ["surprisal", "cosine"] if fixprop else ["surprisal", "cosine", "lm_cosine"]
    recipe_options = replace(recipe_options, add=[*BASELINE, *(name_list(add) or default_features)])

    with collect_notes() as notes:
        words = read_words(table, file_options).sample(sample)
        measures = pd.DataFrame(words.targets(), columns=MEASURES)
        is_held = (words.folds(3) == 0).repeat(words.sizes)
        features, models = choose_features("paper", recipe_options)
        inputs = prepare_inputs(words, features, Runtime(device, cache=cache)).table
        values = filled(inputs, fill_values(inputs[~is_held]))
        rows = pd.DataFrame(values, columns=inputs.columns).join(measures)
        split = _HoldOut(rows[~is_held], rows[is_held])
        added = [name for name in inputs if name not in BASELINE]
        search = _search_fix_prop if fixprop else _search_measures
        result = search(split, regressor_names, added, seed)

    # A model's record has the layer and the pooling of its first cosine.
    for feature, recipe in features.cosines.items():
        record = models[LAYERED[feature]]
        record.setdefault("layer", recipe.layer)
        record.setdefault("subtokens", recipe.subtokens)
    result.attrs["eyetools"] = {
        "source": words.label,
        "training_words": len(split.training),
        "held_out_words": len(split.held),
        "seed": seed,
        "frequencies": features.files.get("frequencies", "wordfreq"),
        "vectors": features.files.get("vectors"),
        "cosines": features.to_dict()["cosines"],
        "models": models,
        "versions": provenance(*PACKAGES),
        "notes": notes,
    }
    return result


def _search_measures(split: _HoldOut, regressors: list[str], added: list[str], seed: int) -> pd.DataFrame:
    """Each regressor's error for each measure, with each set of features."""
    additions: list[list[str]] = [[]]
    additions += [[name] for name in added]
    if "surprisal" in added:
        additions += [["surprisal", name] for name in added if name != "surprisal"]
    regressions = []
    for addition in additions:
        regressions += [split.regression([*BASELINE, *addition], measure, split.held) for measure in MEASURES]

    rows = []
    for regressor in regressors:
        predictions = iter(fit_and_predict(regressor, regressions, seed))  # in the order of `regressions`
        for addition in additions:
            label = "+".join(["baseline", *addition])
            errors = {measure: split.error(measure, next(predictions)[0]) for measure in MEASURES}
            in_paper = _TABLE_2.get((regressor, label), {})
            published = {f"paper_{measure}": in_paper.get(measure, np.nan) for measure in MEASURES}
            mean = np.mean(list(errors.values()))
            rows.append({"regressor": regressor, "features": label, **errors, "mean": mean, **published})
    return pd.DataFrame(rows).sort_values("mean", kind="stable", ignore_index=True)


def _search_fix_prop(split: _HoldOut, regressors: list[str], added: list[str], seed: int) -> pd.DataFrame:
    """Each regressor's error for fixProp, from each set of the other measures, length and frequency."""
    # A new text has no true measures, only those that gradient boosting predicts.
    first_step = [split.regression([*BASELINE, *added], measure, split.held) for measure in paper.BOOSTED]
    predicted_held = split.held.copy()
    for measure, (values,) in zip(paper.BOOSTED, fit_and_predict("gradient_boosting", first_step, seed), strict=True):
        predicted_held[measure] = values.clip(0, 100)

    candidates = [*paper.BOOSTED, *BASELINE]
    subsets: list[list[str]] = []
    for size in range(1, len(candidates) + 1):
        subsets += map(list, combinations(candidates, size))
    regressions = [split.regression(inputs, "fixProp", predicted_held, split.held) for inputs in subsets]

    rows = []
    for regressor in regressors:
        predictions = fit_and_predict(regressor, regressions, seed)
        for inputs, (from_predicted, from_true) in zip(subsets, predictions, strict=True):
            label = "+".join(inputs)
            rows.append(
                {
                    "regressor": regressor,
                    "inputs": label,
                    "mae_from_predicted": split.error("fixProp", from_predicted),
                    "mae_from_true": split.error("fixProp", from_true),
                    "paper": _PAPER_FIX_PROP.get((regressor, label), np.nan),
                }
            )
    return pd.DataFrame(rows).sort_values("mae_from_predicted", kind="stable", ignore_index=True)
