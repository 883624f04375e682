"""The paper's two searches over regressors: for each measure (its Table 2), and for fixProp from the others."""

import warnings
from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import name_list, require_choice, whole_number
from ..lm import DEFAULT_BERT, DEFAULT_LM, chosen_layer, locate
from ..notes import collect_notes, note, progress
from ..rhost import for_caller
from ..runtime import Runtime
from ..tables import provenance
from ..wordfeatures import FEATURES, MODEL_ROLES, WordOptions
from . import paper
from .candidates import one_layer
from .inputs import fill_values, filled
from .scoring import PAPER_BOOSTING
from .task import MEASURES, own_columns, read_words
from .training import PACKAGES

REGRESSORS = (
    *("pls", "mlp", "random_forest", "linear", "ridge", "bayesian_ridge", "svr", "elastic_net"),
    *("gradient_boosting", "xgboost"),
)
BASELINE = ("length", "frequency")
# Salicchi and Lenci (2021), Table 2.
_TABLE_2 = {
    ("gradient_boosting", "baseline+surprisal+cosine"): PAPER_BOOSTING,
    ("gradient_boosting", "baseline+surprisal+lm_cosine"): dict(
        zip(MEASURES, (4.37, 0.69, 2.978, 1.67, 11.78), strict=True)
    ),
    ("random_forest", "baseline+surprisal+cosine"): {"FFD": 0.74, "TRT": 1.76},
    ("random_forest", "baseline+surprisal+lm_cosine"): {"fixProp": 12.33},
    ("linear", "baseline+surprisal+cosine"): {"nFix": 4.49, "GPT": 3.08},
    ("random_forest", "baseline"): {"FFD": 0.77, "TRT": 1.84, "fixProp": 12.75},
    ("bayesian_ridge", "baseline"): {"GPT": 3.09},
    ("linear", "baseline"): {"nFix": 4.67},
}
_PAPER_FIX_PROP = {("random_forest", "nFix+GPT+TRT"): 3.15}

Split = tuple[pd.DataFrame, pd.DataFrame]


def compare(
    table: Any,
    fixprop: bool = False,
    *,
    regressors: str | Sequence[str] | None = None,
    add: str | Sequence[str] | None = None,
    extra: str | Sequence[str] | None = None,
    lm: str | Path | None = None,
    bert: str | Path | None = None,
    layer: int | None = None,
    frequencies: str | Path | None = None,
    vectors: str | Path | None = None,
    sample: int | None = None,
    seed: int = 0,
    device: str = "auto",
    cache: bool = True,
) -> pd.DataFrame:
    """Mean absolute errors of regressors on sets of features, best first, beside the paper's figures.

    The sets are length and frequency: alone, with each feature of `add` and `extra`, and with that and surprisal.
    Sentences whose id is a multiple of 3 are held out. With `fixprop`, the search is the paper's second: fixProp
    from every set of the other four measures, length and frequency, scored with true and with predicted measures.
    """
    names = [require_choice("A regressor", name, REGRESSORS) for name in name_list(regressors) or REGRESSORS]
    seed, words = whole_number("seed", seed), read_words(table).sample(sample)
    measures, held = pd.DataFrame(words.targets(), columns=MEASURES), (words.folds(3) == 0).repeat(words.sizes)
    own = own_columns(words, name_list(extra), [*MEASURES, *FEATURES])
    options = WordOptions(lm or DEFAULT_LM, bert or DEFAULT_BERT, layer, frequencies=frequencies, vectors=vectors)
    usual = ("surprisal", "cosine") if fixprop else ("surprisal", "cosine", "lm_cosine")
    added = [name for name in name_list(add) or usual if name not in (*BASELINE, "none")]
    added += ["vector_cosine"] if vectors and "vector_cosine" not in added else []
    features = one_layer(words.sentences, [*BASELINE, *added], options, Runtime(device, cache=cache)).join(own)
    features = pd.DataFrame(filled(features, fill_values(features[~held])), columns=features.columns).join(measures)
    search = _search_fix_prop if fixprop else _search_measures
    with collect_notes() as notes:
        result = search((features[~held], features[held]), names, [*added, *own], seed)
    result.attrs["eyetools"] = {
        "source": words.label,
        "training_words": int((~held).sum()),
        "held_out_words": int(held.sum()),
        "seed": seed,
        "frequencies": str(frequencies or "wordfreq"),
        "vectors": vectors and str(vectors),
        "models": _models(added, options),
        "versions": provenance(*PACKAGES),
        "notes": notes,
    }
    return for_caller(result)


def regressor(name: str, features: int, seed: int) -> Any:
    """A regressor with its library's defaults. Those that depend on the features' scales get standardised ones."""
    from sklearn import cross_decomposition, ensemble, linear_model, neural_network, svm
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if name == "xgboost":
        from xgboost import XGBRegressor

        return XGBRegressor(random_state=seed)
    trees = {"random_forest": ensemble.RandomForestRegressor, "gradient_boosting": ensemble.GradientBoostingRegressor}
    if name in trees:
        return trees[name](random_state=seed)
    others = {
        "pls": cross_decomposition.PLSRegression(min(2, features)),
        "mlp": neural_network.MLPRegressor(random_state=seed),
        "linear": linear_model.LinearRegression(),
        "ridge": linear_model.Ridge(),
        "bayesian_ridge": linear_model.BayesianRidge(),
        "svr": svm.SVR(),
        "elastic_net": linear_model.ElasticNet(),
    }
    return make_pipeline(StandardScaler(), others[name])


def _models(added: list[str], options: WordOptions) -> dict[str, dict[str, Any]]:
    roles = sorted({MODEL_ROLES[name] for name in added if name in MODEL_ROLES})
    models: dict[str, dict[str, Any]] = {role: dict(locate(getattr(options, role)).record()) for role in roles}
    if "bert" in models:
        models["bert"]["layer"] = chosen_layer(locate(options.bert), options.layer)
    return models


def _search_measures(split: Split, names: list[str], added: list[str], seed: int) -> pd.DataFrame:
    seen, held = split
    with_surprisal = [("surprisal", name) for name in added if "surprisal" in added and name != "surprisal"]
    additions = [(), *((name,) for name in added), *with_surprisal]
    rows = []
    for name, addition in progress("regressors", list(product(names, additions)), unit="model"):
        columns, label = [*BASELINE, *addition], "+".join(("baseline", *addition))
        errors = {}
        for measure in MEASURES:
            errors[measure] = _error(_fit(name, seen, columns, measure, seed), held, columns, measure)
        published = {f"paper_{measure}": _TABLE_2.get((name, label), {}).get(measure, np.nan) for measure in MEASURES}
        rows.append({"regressor": name, "features": label, **errors, "mean": np.mean([*errors.values()]), **published})
    return pd.DataFrame(rows).sort_values("mean", kind="stable", ignore_index=True)


def _search_fix_prop(split: Split, names: list[str], added: list[str], seed: int) -> pd.DataFrame:
    seen, held = split
    features = [*BASELINE, *added]
    boosted = {name: _fit("gradient_boosting", seen, features, name, seed) for name in paper.BOOSTED}
    guessed = held.assign(**{name: m.predict(held[features].to_numpy()).clip(0, 100) for name, m in boosted.items()})
    candidates = [*paper.BOOSTED, *BASELINE]
    subsets = [list(subset) for size in range(1, len(candidates) + 1) for subset in combinations(candidates, size)]
    rows = []
    for name, columns in progress("regressors", list(product(names, subsets)), unit="model"):
        model, label = _fit(name, seen, columns, "fixProp", seed), "+".join(columns)
        errors = [_error(model, part, columns, "fixProp") for part in (guessed, held)]
        rows.append([name, label, *errors, _PAPER_FIX_PROP.get((name, label), np.nan)])
    result = pd.DataFrame(rows, columns=["regressor", "inputs", "mae_from_predicted", "mae_from_true", "paper"])
    return result.sort_values("mae_from_predicted", kind="stable", ignore_index=True)


def _fit(name: str, seen: pd.DataFrame, columns: list[str], measure: str, seed: int) -> Any:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = regressor(name, len(columns), seed).fit(seen[columns].to_numpy(), seen[measure].to_numpy())
    if any(warning.category is ConvergenceWarning for warning in caught):
        note(f"Some fits of {name} stopped at scikit-learn's default limit of iterations.")
    return model


def _error(model: Any, held: pd.DataFrame, columns: list[str], measure: str) -> float:
    return float(np.abs(model.predict(held[columns].to_numpy()).ravel() - held[measure].to_numpy()).mean())
