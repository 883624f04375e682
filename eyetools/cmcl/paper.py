"""The recipe `paper`: the system of Salicchi and Lenci (2021), with scikit-learn's default settings.

The trees are stored as plain arrays, because scikit-learn's pickles open only under the version that wrote them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import Text
from ..featurize.word_options import WordOptions
from ..featurize.words import WordFeatures, word_features
from ..options import DEFAULT_BERT, DEFAULT_LM
from .data import MEASURES, Words
from .inputs import FeatureSet, Fitted, Inputs, fill_values, filled, with_prefix, without_prefix

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeRegressor

BASELINE = ("length", "frequency")
DEFAULT_FEATURES = (*BASELINE, "surprisal", "cosine")
# Gradient boosting predicts these from the features. A forest then predicts fixProp from three of them.
BOOSTED = ("nFix", "FFD", "GPT", "TRT")
_FOREST_INPUTS = [MEASURES.index(name) for name in ("nFix", "GPT", "TRT")]
_FIX_PROP = MEASURES.index("fixProp")
# The paper's Table 2: gradient boosting's errors on a third of the training set.
PUBLISHED_ERRORS = {"nFix": 4.21, "FFD": 0.69, "GPT": 2.96, "TRT": 1.64, "fixProp": 11.64}


class _PackedTrees(NamedTuple):
    """The nodes of many trees, tree after tree. A prediction is `base` plus one leaf's value from each tree.

    Attributes
    ----------
    roots
        Each tree's first node.
    feature
        The column that a branch tests. It is negative for a leaf.
    children
        A branch's two children, counted from the root of its tree.
    value
        A branch's threshold, or a leaf's weighted output.
    """

    base: np.ndarray
    roots: np.ndarray
    feature: np.ndarray
    children: np.ndarray
    value: np.ndarray


def prepare(words: Words, features: FeatureSet, runtime: Runtime) -> Inputs:
    """The features in `features.add`, each cosine with its own layer and pooling."""
    shared_options = WordOptions(
        lm=features.models.get("lm", DEFAULT_LM),
        bert=features.models.get("bert", DEFAULT_BERT),
        frequencies=features.files.get("frequencies"),
        vectors=features.files.get("vectors"),
    )
    names_by_options: dict[WordOptions, list[str]] = defaultdict(list)
    for name in features.add:
        options = shared_options
        if name in features.cosines:
            options = replace(options, layer=features.cosines[name].layer, subtokens=features.cosines[name].subtokens)
        names_by_options[options].append(name)

    table = pd.DataFrame(index=range(len(words.rows)))
    for options, names in names_by_options.items():
        table = table.join(sentence_features(words.sentences, names, options, runtime, features.legacy).table)
    no_states = np.empty((len(table), 0))
    return Inputs(table[features.add], no_states, words.sizes)


def sentence_features(
    sentences: Sequence[Text], add: Sequence[str], options: WordOptions, runtime: Runtime, legacy: bool = False
) -> WordFeatures:
    """`word_features` of some sentences, with the rows numbered from 0."""
    texts = {str(number): sentence for number, sentence in enumerate(sentences)}
    features = word_features(texts, add, options, runtime, legacy)
    return features._replace(table=features.table.reset_index(drop=True))


def fit(inputs: Inputs, targets: np.ndarray, seed: int) -> Fitted:
    """Gradient boosting for four measures, and a random forest for fixProp from the true nFix, GPT and TRT."""
    from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor

    fill = fill_values(inputs.table)
    values = filled(inputs.table, fill)
    forest = RandomForestRegressor(random_state=seed).fit(targets[:, _FOREST_INPUTS], targets[:, _FIX_PROP])
    trees = _pack(forest.estimators_, weight=1 / len(forest.estimators_), base=0.0)
    arrays = with_prefix("fixProp", trees._asdict())
    for measure in BOOSTED:
        boosting = GradientBoostingRegressor(random_state=seed).fit(values, targets[:, MEASURES.index(measure)])
        trees = _pack(boosting.estimators_[:, 0], weight=boosting.learning_rate, base=boosting.init_.constant_.item())
        arrays.update(with_prefix(measure, trees._asdict()))
    return Fitted({"fill": fill}, arrays)


def apply(fitted: Fitted, inputs: Inputs) -> np.ndarray:
    """Words x 1 x measures. Here the forest gets the predicted nFix, GPT and TRT."""
    values = filled(inputs.table, fitted.settings["fill"])
    boosted = np.column_stack([_predict(fitted, measure, values) for measure in BOOSTED])
    fix_prop = _predict(fitted, "fixProp", boosted[:, _FOREST_INPUTS])
    return np.column_stack([boosted, fix_prop])[:, None]


class FixPropErrors(NamedTuple):
    """The forest's mean absolute error, when it is given the true measures and when it is given predicted ones."""

    true: float
    predicted: float


def fix_prop_errors(inputs: Inputs, targets: np.ndarray, is_held: np.ndarray, seed: int) -> FixPropErrors:
    """The forest's errors on the held-out sentences, after training on the others."""
    is_held_word = is_held.repeat(inputs.sizes)
    fitted = fit(inputs.take(~is_held), targets[~is_held_word], seed)
    held_targets = targets[is_held_word]
    from_true = _predict(fitted, "fixProp", held_targets[:, _FOREST_INPUTS])
    from_predicted = apply(fitted, inputs.take(is_held))[:, 0, _FIX_PROP]
    observed = held_targets[:, _FIX_PROP]
    return FixPropErrors(float(np.abs(from_true - observed).mean()), float(np.abs(from_predicted - observed).mean()))


def _pack(estimators: Iterable["DecisionTreeRegressor"], weight: float, base: float) -> _PackedTrees:
    trees = [estimator.tree_ for estimator in estimators]
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    values = [np.where(tree.feature < 0, weight * tree.value[:, 0, 0], tree.threshold) for tree in trees]
    return _PackedTrees(
        base=np.array([base]),
        roots=np.cumsum([0, *(tree.node_count for tree in trees[:-1])]),
        feature=np.concatenate([tree.feature for tree in trees]).astype(np.int16),
        children=np.concatenate(children).astype(np.int32),
        value=np.concatenate(values),
    )


def _predict(fitted: Fitted, measure: str, values: np.ndarray) -> np.ndarray:
    """What one measure's trees predict for each row."""
    trees = _PackedTrees(**without_prefix(measure, fitted.arrays))
    values = values.astype(np.float32)  # as scikit-learn compares them
    total = np.full(len(values), trees.base[0])
    for root in trees.roots:
        # All rows go down the tree together, a level at a time.
        nodes = np.full(len(values), root)
        descending = np.flatnonzero(trees.feature[nodes] >= 0)
        while len(descending):
            branches = nodes[descending]
            goes_right = values[descending, trees.feature[branches]] > trees.value[branches]
            nodes[descending] = root + trees.children[branches, goes_right.astype(int)]
            descending = np.flatnonzero(trees.feature[nodes] >= 0)
        total += trees.value[nodes]
    return total.clip(0, 100)
