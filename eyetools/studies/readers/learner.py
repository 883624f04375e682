"""The predictor: a ridge regression on a Gaussian kernel, for scores and groups alike.

All that is learnt comes from the training trials, and each test trial is then predicted by itself.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel

from ...design import deal
from .target import Target

# A group needs only the order of the predictions, which hardly depends on the penalty. A score needs their size too.
_GROUP_PENALTY = 3.0
_PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)
_INNER_FOLDS = 5
_LANDMARKS = 600  # the kernel is approximated through so many trials, which keeps the time linear in their number
_MOST_DEVIATIONS = 4
_WHITENING_RIDGE = 0.5

Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _Training:
    """The training trials' readers, numbered from 0, with the `outcome` to learn and each trial's weight."""

    readers: np.ndarray
    outcome: np.ndarray
    weights: np.ndarray


def predict(
    features: pd.DataFrame, readers: pd.Series, is_training: np.ndarray, target: Target, seed: int
) -> np.ndarray:
    """A prediction for each trial that is not for training. A single feature gets a straight line, and no kernel.

    For a group it is a score from 0 to 1, at which 0.5 parts the two if they are taken as equally common.
    """
    teachers = readers[is_training]
    known = target.values.loc[teachers.unique()]
    covariates = _centred_covariates(target, known.index)
    expected = _expected_from(covariates, known)
    training = _training_of(teachers, known, expected, target.is_group)

    values = features.to_numpy(dtype=np.float64)
    values = _standardiser(values[is_training])(values)
    if covariates.shape[1]:
        of_trials = covariates.loc[readers].to_numpy()
        slopes = _slopes_given(values[is_training], of_trials[is_training], known.loc[teachers].to_numpy())
        values = values - of_trials @ slopes
    if values.shape[1] > 1:
        values = _whitener(values[is_training], training.readers)(values)
        values = _kernel_map(values[is_training], seed)(values)

    values = values - training.weights @ values[is_training] / len(teachers)
    weighted = values[is_training] * np.sqrt(training.weights)[:, None]
    outcome = training.outcome * np.sqrt(training.weights)
    penalty = _GROUP_PENALTY if target.is_group else _best_penalty(weighted, outcome, training.readers, seed)
    learnt = values[~is_training] @ _solve(weighted.T @ weighted, weighted.T @ outcome, penalty)
    if target.is_group:
        return expit(4 * learnt)  # near 0.5 this is 0.5 + learnt, and it keeps the order of the extremes
    return expected.loc[readers[~is_training]].to_numpy() + learnt


def baseline(teachers: pd.Series, target: Target) -> pd.Series:
    """Each reader's score as predicted without any reading: from the training readers' mean, and what is constant."""
    known = target.values.loc[teachers.unique()]
    return _expected_from(_centred_covariates(target, known.index), known)


def _centred_covariates(target: Target, teachers: pd.Index) -> pd.DataFrame:
    columns = target.held.columns
    return columns - columns.loc[teachers].mean()


def _expected_from(covariates: pd.DataFrame, known: pd.Series) -> pd.Series:
    slopes, *_ = np.linalg.lstsq(covariates.loc[known.index].to_numpy(), (known - known.mean()).to_numpy())
    return pd.Series(known.mean() + covariates.to_numpy() @ slopes, index=covariates.index)


def _training_of(teachers: pd.Series, known: pd.Series, expected: pd.Series, is_group: bool) -> _Training:
    readers = pd.factorize(teachers)[0]
    values, expected_values = known.loc[teachers].to_numpy(), expected.loc[teachers].to_numpy()
    # A reader's trials are alike, so twice as many are worth less than twice as much.
    weights = np.bincount(readers)[readers] ** -0.5
    if is_group:
        # These weights make the groups equally common at each site, and give none to a site that has only one.
        weights = weights * np.abs(values - expected_values.clip(0, 1))
        outcome = values - 0.5
        for group in (0, 1):
            weights[values == group] /= weights[values == group].sum() or 1
    else:
        outcome = values - expected_values
    return _Training(readers, outcome, weights / (weights.mean() or 1))


def _standardiser(training: np.ndarray) -> Transform:
    """To z scores, with outliers drawn in. A missing value becomes the mean, and so does a feature that is constant."""
    table = pd.DataFrame(training)
    means, spreads = table.mean().to_numpy(), table.std().to_numpy()
    spreads = np.where(spreads > 1e-9, spreads, np.inf)
    return lambda values: np.nan_to_num((values - means) / spreads).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


def _slopes_given(values: np.ndarray, covariates: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each feature's slopes on the covariates. The target is in the regression, or its effect would go with them."""
    design = np.column_stack([covariates, target])
    slopes, *_ = np.linalg.lstsq(design - design.mean(axis=0), values)
    return slopes[:-1]


def _whitener(training: np.ndarray, readers: np.ndarray) -> Transform:
    """Shrink the directions in which one reader's trials differ from each other, since those tell of no reader.

    The variances then add up to 1, which sets the kernel's width.
    """
    deviations = training - pd.DataFrame(training).groupby(readers).transform("mean").to_numpy()
    within = deviations.T @ deviations / len(training) + _WHITENING_RIDGE * np.eye(training.shape[1])
    matrix = linalg.inv(linalg.cholesky(within))
    scale = np.sqrt((training @ matrix).var(axis=0).sum()) or 1
    return lambda values: values @ matrix / scale


def _kernel_map(training: np.ndarray, seed: int) -> Transform:
    """Nyström's features: a linear model on them approximates one on the kernel."""
    landmarks = training[np.random.default_rng(seed).permutation(len(training))[:_LANDMARKS]]
    eigenvalues, vectors = linalg.eigh(rbf_kernel(landmarks, gamma=1))
    kept = eigenvalues > 1e-8
    matrix = vectors[:, kept] / np.sqrt(eigenvalues[kept])
    return lambda values: rbf_kernel(values, landmarks, gamma=1) @ matrix


def _best_penalty(values: np.ndarray, outcome: np.ndarray, readers: np.ndarray, seed: int) -> float:
    """The penalty that best predicts the training readers when they are held out in turn."""
    names = readers.astype(str)
    n_folds = min(_INNER_FOLDS, readers.max() + 1)
    folds = pd.Series(names).map(deal(names, n_folds, "readers", seed)).to_numpy()
    all_squares, all_products = values.T @ values, values.T @ outcome
    errors = np.zeros(len(_PENALTIES))
    for fold in range(n_folds):
        held_out, truth = values[folds == fold], outcome[folds == fold]
        squares, products = all_squares - held_out.T @ held_out, all_products - held_out.T @ truth
        for position, penalty in enumerate(_PENALTIES):
            errors[position] += ((held_out @ _solve(squares, products, penalty) - truth) ** 2).sum()
    return _PENALTIES[errors.argmin()]


def _solve(squares: np.ndarray, products: np.ndarray, penalty: float) -> np.ndarray:
    factor = linalg.cho_factor(squares + penalty * np.eye(len(squares)), check_finite=False)
    return linalg.cho_solve(factor, products, check_finite=False)
