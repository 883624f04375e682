"""Which terms a table's rows allow: as fixed effects, and as random slopes for readers, items or words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

# A column, or several that interact.
Term = tuple[str, ...]


def estimable_terms(rows: pd.DataFrame, terms: Sequence[Term]) -> tuple[list[Term], int]:
    """The fixed effects that the rows can tell from those before them, and how many coefficients they have.

    A term is kept or left out whole. lme4 would drop single columns, and the terms that it kept would then change their
    meaning unseen. An interaction needs its lower terms too.
    """
    kept: list[Term] = []
    design = np.ones((len(rows), 1))
    for term in terms:
        lower_terms = [other for other in terms if set(other) < set(term)]
        with_term = np.column_stack([design, _model_columns(rows, term, standardise=False)])
        if _has_full_rank(with_term) and set(lower_terms) <= set(kept):
            kept.append(term)
            design = with_term
    return kept, design.shape[1]


def estimable_slopes(rows: pd.DataFrame, units: np.ndarray, terms: Sequence[Term]) -> tuple[Term, ...]:
    """The terms that vary within most units. An interaction needs the slopes of its lower terms too.

    `units` has each row's reader, item or word.
    """
    columns = {term: _model_columns(rows, term, standardise=True) for term in terms}
    rows_by_unit = list(pd.Series(units).groupby(units).indices.values())
    slopes: list[Term] = []
    n_effects = 1  # of each unit, starting with its intercept
    for term in sorted(terms, key=len):
        lower_terms = [other for other in terms if set(other) < set(term)]
        if not set(lower_terms) <= set(slopes):
            continue
        width = columns[term].shape[1]
        # With one row for each reader and cell, the highest slope is the residual.
        if len(rows_by_unit) * (n_effects + width) >= len(rows):
            continue
        without_term = np.column_stack([np.ones(len(rows)), *(columns[other] for other in lower_terms)])
        with_term = np.column_stack([without_term, columns[term]])
        if _has_higher_rank(with_term, without_term, rows_by_unit):
            slopes.append(term)
            n_effects += width
    return tuple(term for term in terms if term in slopes)


def _has_full_rank(design: np.ndarray) -> bool:
    """Whether lme4 would keep every column. It drops one if the earlier ones leave under 1e-7 of its length."""
    n_rows, n_columns = design.shape
    if n_rows < n_columns:
        return False
    lengths_left = np.abs(np.diag(np.linalg.qr(design, mode="r")))
    return bool((lengths_left > 1e-7 * np.linalg.norm(design, axis=0)).all())


def _model_columns(rows: pd.DataFrame, term: Term, standardise: bool) -> np.ndarray:
    """A term's columns in a model: the products of its factors' dummies and its numbers."""
    product = np.ones((len(rows), 1))
    for name in term:
        values = rows[name]
        if isinstance(values.dtype, pd.CategoricalDtype):
            coded = pd.get_dummies(values.cat.remove_unused_categories(), drop_first=True).to_numpy(float)
        else:
            if standardise:
                values = (values - values.mean()) / (values.std() or 1)
            coded = values.to_numpy(float)[:, None]
        product = (product[:, :, None] * coded[:, None, :]).reshape(len(rows), -1)
    return np.nan_to_num(product)


def _has_higher_rank(larger: np.ndarray, smaller: np.ndarray, rows_by_unit: list[np.ndarray]) -> bool:
    """Whether, within most units, the larger set of columns tells more rows apart than the smaller."""
    rank = np.linalg.matrix_rank
    is_higher = [rank(larger[rows]) > rank(smaller[rows]) for rows in rows_by_unit]
    return bool(np.mean(is_higher) > 0.5)
