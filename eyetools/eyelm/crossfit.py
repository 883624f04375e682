"""Scores from models that never saw the text they score."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..corpus import Corpus
from ..notes import progress
from ..runtime import Runtime
from .probing import CROSS_FITTED, SCORE_COLUMNS, fixation_scores
from .recipe import Recipe
from .scanpaths import scanpaths
from .splits import cross_validation, text_families
from .trained import Trained


def cross_fitted_scores(
    corpus: Corpus,
    folds: int,
    recipe: Recipe,
    runtime: Runtime,
    use_readers: bool = False,
    teachers: Collection[str] | None = None,
) -> tuple[np.ndarray, dict[str, Any]]:
    """The scores of every fixation, as `fixation_scores` gives them, and the record of the models.

    With `teachers`, the models learn from those readers only.
    """
    fixations, texts = corpus.require_fixations("Cross-fitting"), corpus.texts()
    # In order, the texts 1a, 1b, 2a, 2b would give each condition a model of its own.
    families = list(text_families(corpus).items())
    shuffled = dict(families[n] for n in np.random.default_rng(recipe.schedule().seed).permutation(len(families)))
    parts = cross_validation(scanpaths(fixations), shuffled, "sentence", folds)
    scores = np.full((len(fixations), len(SCORE_COLUMNS)), np.nan)
    revisions = []
    for training, held_out in progress("cross-fitting", parts, unit="fold"):
        taught = [path for path in training if teachers is None or path.reader_id in teachers]
        model = Trained.fit(corpus, taught, recipe, runtime)
        model.name = CROSS_FITTED
        rows = np.concatenate([path.rows for path in held_out])
        scores[rows] = fixation_scores(model, texts, held_out, len(fixations), runtime, use_readers)[rows]
        # A softmax ignores a shift of all its scores, so each model's logits have a level of their own.
        scores[rows, 1] -= scores[rows, 1].mean()
        revisions.append(model.revision)
    return scores, model.record() | {"revision": " ".join(revisions), "folds": folds, "seed": recipe.seed}
