"""Telling entropy apart from what else differs between readers: their texts, their number of trials and their speed."""

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.sparse.linalg import lsqr
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..design import deal
from ..featurize.rows import reader_summary

PAPER_MEASURES = ("mean_entropy", "min_entropy", "mean_sum_entropy", "min_sum_entropy")
MEASURES = (*PAPER_MEASURES, "mean_predictability")
# For each adjustment: whether trials are corrected for their text, and what is partialled out.
ADJUSTMENTS = {
    "none": (False, []),
    "text": (True, []),
    "trials": (False, ["log_trials"]),
    "speed": (False, ["log_speed"]),
    "all": (True, ["log_trials", "log_speed"]),
}
_BASELINE = ["log_trials", "log_speed", "fixation_rate"]
_FOLDS = 10


def by_reader(trials: pd.DataFrame, for_text: bool) -> pd.DataFrame:
    """Each reader's measures and covariates, from trials as they are or corrected for their text."""
    trials = trials.assign(
        log_speed=np.log(trials["ms_per_word"].where(trials["ms_per_word"] > 0)),
        fixation_rate=np.log(trials["n_fixations"] / trials["n_words"]),
    )
    if for_text:
        names = ("mean_entropy", "sum_entropy", "mean_predictability", "log_speed", "fixation_rate")
        trials = trials.assign(**{name: without_text(trials, name) for name in names})
    readers = reader_summary(trials).join(trials.groupby("reader_id")[["log_speed", "fixation_rate"]].mean())
    return readers.assign(log_trials=np.log(readers["n_trials"]))


def without_text(trials: pd.DataFrame, column: str) -> pd.Series:
    """A trial measure less the effect of its text. A text that only one reader saw is corrected for its length.

    Readers are in the regression too, or a text that the best readers happened to get would look easy. Their effects
    are shrunk a little, so that where groups share no text, the difference goes to the texts.
    """
    rows = trials.dropna(subset=column)
    if rows.empty:
        return trials[column]
    shared = rows["text_id"].where(rows.groupby("text_id")["reader_id"].transform("nunique") > 1, "")
    length = (rows["n_words"] - rows["n_words"].mean()) / (rows["n_words"].std(ddof=0) or 1)
    texts = sparse.hstack([_indicators(shared), sparse.csr_array(length.to_numpy(dtype=np.float64)[:, None])])
    readers = _indicators(rows["reader_id"])
    design = sparse.block_array([[texts, readers], [None, 0.1 * sparse.eye_array(readers.shape[1])]], format="csr")
    centred = (rows[column] - rows[column].mean()).to_numpy()
    solution = lsqr(design, np.pad(centred, (0, readers.shape[1])), atol=1e-12, btol=1e-12, iter_lim=100_000)[0]
    effect = texts @ solution[: texts.shape[1]]
    return (rows[column] - (effect - effect.mean())).reindex(trials.index)


def correlations(trials: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Each score's correlation with each measure under each adjustment. `scores` is indexed by reader."""
    readers = {for_text: by_reader(trials, for_text) for for_text in (False, True)}
    rows = []
    for score in scores:
        for measure in (*MEASURES, "ms_per_word"):
            for adjustment, (for_text, covariates) in ADJUSTMENTS.items():
                if measure in MEASURES or adjustment == "none":
                    table = readers[for_text]
                    found = partial_correlation(table[measure], scores[score].reindex(table.index), table[covariates])
                    rows.append({"score": score, "measure": measure, "adjusted_for": adjustment, **found})
    return pd.DataFrame(rows)


def partial_correlation(first: pd.Series, second: pd.Series, covariates: pd.DataFrame) -> dict[str, float]:
    """Pearson's r given the covariates, with Fisher's 95% interval, over the readers who have every value."""
    values = pd.concat([first, second, covariates], axis=1).dropna().to_numpy(dtype=np.float64)
    design = np.column_stack([np.ones(len(values)), values[:, 2:]])
    df = len(values) - 1 - (np.linalg.matrix_rank(design) if len(values) else 0)
    result = dict.fromkeys(("r", "conf_low", "conf_high", "p_value"), np.nan) | {"n": len(values)}
    if df < 2:
        return result
    residuals = values[:, :2] - design @ np.linalg.lstsq(design, values[:, :2])[0]
    if (residuals.std(axis=0) <= 1e-9 * np.abs(values[:, :2]).max(axis=0)).any():
        return result
    r = float(np.clip(np.corrcoef(residuals.T)[0, 1], -1 + 1e-15, 1 - 1e-15))
    low, high = np.tanh(np.arctanh(r) + stats.norm.ppf([0.025, 0.975]) / np.sqrt(df - 1))
    p_value = 2 * stats.t.sf(abs(r) * np.sqrt(df / (1 - r**2)), df)
    return result | {"r": r, "conf_low": low, "conf_high": high, "p_value": p_value}


def held_out_prediction(trials: pd.DataFrame, scores: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How well a ridge regression predicts the scores of readers it has not seen, with and without EyeLM.

    `gain` is the rise in R² over speed and counts, with a 95% interval from the readers' paired squared errors.
    """
    readers = by_reader(trials, for_text=True).dropna(axis=1, how="all")
    baseline = [name for name in _BASELINE if name in readers]
    sets = {"mean": [], "speed and counts": baseline, "EyeLM": list(MEASURES), "both": [*baseline, *MEASURES]}
    rows = []
    for score in scores:
        table = readers[sets["both"]].assign(_score=scores[score]).dropna()
        truth = table["_score"].to_numpy()
        errors = {name: _predict(table[columns], truth, seed) - truth for name, columns in sets.items()}
        for name, error in errors.items():
            gains = (errors["speed and counts"] ** 2 - error**2) / truth.var()
            margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
            fit = {"n": len(truth), "mae": np.abs(error).mean(), "r_squared": 1 - (error**2).mean() / truth.var()}
            gain = {"gain": gains.mean(), "conf_low": gains.mean() - margin, "conf_high": gains.mean() + margin}
            rows.append({"score": score, "predictors": name, **fit, **gain})
    return pd.DataFrame(rows)


def _predict(predictors: pd.DataFrame, truth: np.ndarray, seed: int) -> np.ndarray:
    dealt = deal(predictors.index, min(_FOLDS, len(truth)), "readers", seed)
    folds = PredefinedSplit([dealt[reader] for reader in predictors.index])
    if predictors.empty:
        return cross_val_predict(DummyRegressor(), truth[:, None] * 0, truth, cv=folds)
    ridge = make_pipeline(StandardScaler(), RidgeCV(alphas=np.logspace(-2, 4, 13)))
    return cross_val_predict(ridge, predictors.to_numpy(dtype=np.float64), truth, cv=folds)


def _indicators(labels: pd.Series) -> sparse.csr_array:
    codes = pd.factorize(labels)[0]
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
