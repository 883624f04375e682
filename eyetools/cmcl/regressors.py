"""The regressors that `compare` ranks."""

import pickle
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..messages import InputError, note, progress, spell

REGRESSORS = (
    *("pls", "mlp", "random_forest", "linear", "ridge", "bayesian_ridge", "svr", "elastic_net"),
    *("gradient_boosting", "xgboost"),
)
# The features and the measure to learn from, and some tables of features to predict for.
Task = tuple[np.ndarray, np.ndarray, list[np.ndarray]]


def fit_and_predict(name: str, tasks: list[Task], seed: int) -> list[list[np.ndarray]]:
    """For each task, a regressor's predictions for each of its new tables."""
    if name == "xgboost":
        return _xgboost(tasks, seed)
    from sklearn.exceptions import ConvergenceWarning

    predictions = []
    for features, measure, new in progress(name, tasks, unit="model"):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            model = _regressor(name, features.shape[1], seed).fit(features, measure)
        if any(warning.category is ConvergenceWarning for warning in caught):
            note(f"Some fits of {name} stopped at scikit-learn's default limit of iterations.")
        predictions.append([model.predict(table).ravel() for table in new])
    return predictions


def _xgboost(tasks: list[Task], seed: int) -> list[list[np.ndarray]]:
    # -P keeps the script's own folder, with its modules such as data.py, off the path of imports.
    command = [sys.executable, "-P", str(Path(__file__).with_name("xgboost_script.py"))]
    done = subprocess.run(command, input=pickle.dumps((tasks, seed)), capture_output=True, check=False)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:]) or "it crashed"
        raise InputError(
            f"xgboost failed ({said}). Leave it out of {spell('regressors')}, or mend it: on macOS, pip's xgboost "
            "needs `brew install libomp`."
        )
    return pickle.loads(done.stdout)


def _regressor(name: str, features: int, seed: int) -> Any:
    """A regressor with its library's defaults. Those that depend on the features' scales get standardised ones."""
    from sklearn import cross_decomposition, ensemble, linear_model, neural_network, svm
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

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
