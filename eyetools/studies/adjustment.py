"""Telling entropy apart from what else differs between readers: their texts, their number of trials and their speed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.sparse.linalg import lsqr

from ..featurize.rows import reader_summary


class ReaderAdjustment(NamedTuple):
    """Whether trials are corrected for their text, and which of the readers' covariates are partialled out.

    With `holds_constant`, so are the variables that the user named.
    """

    for_text: bool
    covariates: list[str]
    holds_constant: bool = False


class Correlation(NamedTuple):
    """Pearson's r with its 95% interval. Only `n` is known if there are too few readers, or a value does not vary."""

    r: float = np.nan
    conf_low: float = np.nan
    conf_high: float = np.nan
    p_value: float = np.nan
    n: int = 0


PAPER_MEASURES = ("mean_entropy", "min_entropy", "mean_sum_entropy", "min_sum_entropy")
MEASURES = (*PAPER_MEASURES, "mean_predictability")
ADJUSTMENTS = {
    "none": ReaderAdjustment(for_text=False, covariates=[]),
    "text": ReaderAdjustment(for_text=True, covariates=[]),
    "trials": ReaderAdjustment(for_text=False, covariates=["log_trials"]),
    "speed": ReaderAdjustment(for_text=False, covariates=["log_speed"]),
    "held_constant": ReaderAdjustment(for_text=False, covariates=[], holds_constant=True),
    "all": ReaderAdjustment(for_text=True, covariates=["log_trials", "log_speed"], holds_constant=True),
}
_READER_SHRINKAGE = 0.1


def by_reader(trials: pd.DataFrame, for_text: bool) -> pd.DataFrame:
    """Each reader's measures and covariates, from trials as they are or corrected for their text."""
    trials = trials.assign(log_speed=np.log(trials["ms_per_word"].where(trials["ms_per_word"] > 0)))
    if for_text:
        for name in ("mean_entropy", "sum_entropy", "mean_predictability", "log_speed"):
            trials[name] = without_text(trials, name)
    readers = reader_summary(trials).join(trials.groupby("reader_id")["log_speed"].mean())
    return readers.assign(log_trials=np.log(readers["n_trials"]))


def without_text(trials: pd.DataFrame, column: str) -> pd.Series:
    """A trial measure less the effect of its text. A text that only one reader saw is corrected for its length.

    Readers are in the regression too, or a text that the best readers happened to get would look easy. Their effects
    are shrunk a little, so that where groups share no text, the difference goes to the texts.
    """
    rows = trials.dropna(subset=column)
    if rows.empty:
        return trials[column]
    has_several_readers = rows.groupby("text_id")["reader_id"].transform("nunique") > 1
    length = (rows["n_words"] - rows["n_words"].mean()) / (rows["n_words"].std(ddof=0) or 1)
    length_column = sparse.csr_array(length.to_numpy(dtype=np.float64)[:, None])
    text_columns = sparse.hstack([_indicators(rows["text_id"].where(has_several_readers, "")), length_column])
    reader_columns = _indicators(rows["reader_id"])

    # The shrinkage is a further row for each reader, whose outcome is 0.
    n_readers = reader_columns.shape[1]
    shrinkage = _READER_SHRINKAGE * sparse.eye_array(n_readers)
    design = sparse.block_array([[text_columns, reader_columns], [None, shrinkage]], format="csr")
    outcome = np.pad((rows[column] - rows[column].mean()).to_numpy(), (0, n_readers))
    weights, *_ = lsqr(design, outcome, atol=1e-12, btol=1e-12, iter_lim=100_000)

    text_effect = text_columns @ weights[: text_columns.shape[1]]
    corrected = rows[column] - (text_effect - text_effect.mean())
    return corrected.reindex(trials.index)


def _indicators(labels: pd.Series) -> sparse.csr_array:
    """A column for each label, with a 1 in the rows that have it."""
    codes, _ = pd.factorize(labels)
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def correlations(trials: pd.DataFrame, scores: pd.DataFrame, constant: pd.DataFrame) -> pd.DataFrame:
    """Each score's correlation with each measure under each adjustment.

    `scores` and the columns to hold `constant` are indexed by reader.
    """
    adjustments = [name for name in ADJUSTMENTS if name != "held_constant" or not constant.columns.empty]
    as_read = by_reader(trials, for_text=False)
    corrected = by_reader(trials, for_text=True)

    def row(score: str, measure: str, adjusted_for: str) -> dict[str, object]:
        adjustment = ADJUSTMENTS[adjusted_for]
        readers = corrected if adjustment.for_text else as_read
        values = scores[score].reindex(readers.index)
        covariates = readers[adjustment.covariates]
        if adjustment.holds_constant:
            covariates = covariates.join(constant)
        correlation = partial_correlation(readers[measure], values, covariates)
        return {"score": score, "measure": measure, "adjusted_for": adjusted_for, **correlation._asdict()}

    rows = []
    for score in scores.columns:
        for measure in MEASURES:
            rows += [row(score, measure, adjusted_for) for adjusted_for in adjustments]
        rows += [row(score, "ms_per_word", name) for name in ("none", "held_constant") if name in adjustments]
    return pd.DataFrame(rows)


def partial_correlation(first: pd.Series, second: pd.Series, covariates: pd.DataFrame) -> Correlation:
    """Pearson's r given the covariates, with Fisher's 95% interval, over the readers who have every value."""
    values = pd.concat([first, second, covariates], axis=1).dropna().to_numpy(dtype=np.float64)
    n = len(values)
    if n == 0:
        return Correlation()
    pair = values[:, :2]
    design = np.column_stack([np.ones(n), values[:, 2:]])
    df = n - 1 - np.linalg.matrix_rank(design)
    if df < 2:
        return Correlation(n=n)
    weights, *_ = np.linalg.lstsq(design, pair)
    residuals = pair - design @ weights
    is_constant = residuals.std(axis=0) <= 1e-9 * np.abs(pair).max(axis=0)
    if is_constant.any():
        return Correlation(n=n)
    # An r of exactly 1 would have no interval.
    r = float(np.clip(np.corrcoef(residuals.T)[0, 1], -1 + 1e-15, 1 - 1e-15))
    low, high = np.tanh(np.arctanh(r) + stats.norm.ppf([0.025, 0.975]) / np.sqrt(df - 1))
    p_value = 2 * stats.t.sf(abs(r) * np.sqrt(df / (1 - r**2)), df)
    return Correlation(r, low, high, p_value, n)
