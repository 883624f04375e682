"""The regressors that `compare` ranks."""

import pickle
import subprocess
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..messages import InputError, note, progress, spell

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

REGRESSORS = (
    "pls",
    "mlp",
    "random_forest",
    "linear",
    "ridge",
    "bayesian_ridge",
    "svr",
    "elastic_net",
    "gradient_boosting",
    "xgboost",
)


class Regression(NamedTuple):
    """The features and the targets to learn from, and some tables of features to predict for."""

    features: np.ndarray
    targets: np.ndarray
    new_tables: list[np.ndarray]


def fit_and_predict(name: str, regressions: Sequence[Regression], seed: int) -> list[list[np.ndarray]]:
    """For each regression, the named regressor's predictions for each of its new tables."""
    if name == "xgboost":
        return run_xgboost(regressions, random_state=seed)
    from sklearn.exceptions import ConvergenceWarning

    predictions = []
    for features, targets, new_tables in progress(name, regressions, unit="model"):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            model = _regressor(name, features.shape[1], seed).fit(features, targets)
        if any(warning.category is ConvergenceWarning for warning in caught):
            note(f"Some fits of {name} stopped at scikit-learn's default limit of iterations.")
        predictions.append([model.predict(table).ravel() for table in new_tables])
    return predictions


def run_xgboost(regressions: Sequence[Regression], **parameters: float | str) -> list[list[np.ndarray]]:
    """`fit_and_predict` by an `XGBRegressor` with these parameters. xgboost_script.py says why it is a process."""
    # -P keeps the script's own folder, with its modules such as data.py, off the path of imports.
    command = [sys.executable, "-P", str(Path(__file__).with_name("xgboost_script.py"))]
    tasks = [tuple(regression) for regression in regressions]  # unpickling a Regression would import eyetools
    process = subprocess.run(command, input=pickle.dumps((tasks, parameters)), capture_output=True, check=False)
    if process.returncode:
        error_lines = process.stderr.decode(errors="replace").strip().splitlines()
        reason = error_lines[-1] if error_lines else "it crashed"
        raise InputError(
            f"xgboost failed ({reason}). Leave it out of {spell('regressors')}, or mend it: on macOS, pip's xgboost "
            "needs `brew install libomp`."
        )
    return pickle.loads(process.stdout)


def _regressor(name: str, n_features: int, seed: int) -> "BaseEstimator":
    """A regressor with its library's defaults. Those that depend on the features' scales get standardised ones."""
    from sklearn import cross_decomposition, ensemble, linear_model, neural_network, svm
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if name == "random_forest":
        return ensemble.RandomForestRegressor(random_state=seed)
    if name == "gradient_boosting":
        return ensemble.GradientBoostingRegressor(random_state=seed)
    scale_dependent = {
        "pls": cross_decomposition.PLSRegression(min(2, n_features)),
        "mlp": neural_network.MLPRegressor(random_state=seed),
        "linear": linear_model.LinearRegression(),
        "ridge": linear_model.Ridge(),
        "bayesian_ridge": linear_model.BayesianRidge(),
        "svr": svm.SVR(),
        "elastic_net": linear_model.ElasticNet(),
    }
    return make_pipeline(StandardScaler(), scale_dependent[name])
