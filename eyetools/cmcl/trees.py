"""scikit-learn's tree ensembles as plain arrays. Its own saved objects open only under the version that saved them."""

from typing import Any

import numpy as np


def from_boosting(model: Any) -> dict[str, np.ndarray]:
    """A fitted GradientBoostingRegressor."""
    return _pack(model.estimators_[:, 0], model.learning_rate, model.init_.constant_.item())


def from_forest(model: Any) -> dict[str, np.ndarray]:
    """A fitted RandomForestRegressor."""
    return _pack(model.estimators_, 1 / len(model.estimators_), 0.0)


def predict(ensemble: dict[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """The ensemble's prediction for each row."""
    features = features.astype(np.float32)  # as scikit-learn compares them
    feature, value, children = ensemble["feature"], ensemble["value"], ensemble["children"]
    total = np.full(len(features), ensemble["base"][0])
    for root in ensemble["roots"]:
        nodes = np.full(len(features), root)
        while (rows := np.flatnonzero(feature[nodes] >= 0)).size:
            here = nodes[rows]
            nodes[rows] = root + children[here, (features[rows, feature[here]] > value[here]).astype(int)]
        total += value[nodes]
    return total


def _pack(estimators: Any, weight: float, base: float) -> dict[str, np.ndarray]:
    """`value` is a leaf's weighted output, or a branch's threshold. A leaf's `feature` is negative."""
    trees = [estimator.tree_ for estimator in estimators]
    return {
        "base": np.array([base]),
        "roots": np.cumsum([0, *(tree.node_count for tree in trees[:-1])]),
        "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int16),
        "children": np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees]).astype(np.int32),
        "value": np.concatenate([np.where(t.feature < 0, weight * t.value[:, 0, 0], t.threshold) for t in trees]),
    }
