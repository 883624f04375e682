"""Weights, beside the single observations that they stand for and beside least squares done by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools import InputError, compare, lmer

pytestmark = pytest.mark.needs_r


@pytest.fixture(scope="module")
def means():
    """Simulated: each row is the mean of n times, and the share of n skips."""
    random = np.random.default_rng(1)
    text, x, n = np.repeat(range(8), 25), random.normal(size=200), random.integers(1, 40, 200)
    of_text = random.normal(0, 0.1, 8)[text]
    time = random.gamma(6 * n, np.exp(5.4 + 0.05 * x + of_text) / (6 * n))
    skips = random.binomial(n, stats.logistic.cdf(0.4 * x + 4 * of_text))
    return pd.DataFrame({"text_id": text, "x": x, "n": n, "time": time, "skips": skips, "share": skips / n})


def weighted_fit(rows, columns):
    design = np.column_stack([np.ones(len(rows)), *(rows[name] for name in columns)])
    root = np.sqrt(rows["n"].to_numpy())
    estimates = np.linalg.lstsq(design * root[:, None], rows["time"] * root)[0]
    return estimates, np.mean((root * (rows["time"] - design @ estimates)) ** 2)


def test_a_linear_model_and_its_held_out_gain_are_weighted_least_squares(means):
    fit = lmer("time ~ x", means, weights="N", against="time ~ 1", folds=8)
    assert fit.fixed["estimate"].tolist() == pytest.approx(weighted_fit(means, ["x"])[0])

    def held_out(columns):
        for text, test in means.groupby("text_id"):
            estimates, variance = weighted_fit(means[means["text_id"] != text], columns)
            expected = estimates[0] + test[columns].to_numpy() @ estimates[1:]
            yield stats.norm.logpdf(test["time"], expected, np.sqrt(variance / test["n"])).sum()

    assert fit.held_out["gain"] == pytest.approx((sum(held_out(["x"])) - sum(held_out([]))) / 200)
    assert "weighted by N" in fit.methods() and "Weights:" in str(fit)


def test_a_mixed_model_is_generalised_least_squares_at_its_variances(means):
    fit = lmer("time ~ x + (1 | text_id)", means, weights="n")
    of_text, residual = fit.random["variance"]
    same_text = means["text_id"].to_numpy()[:, None] == means["text_id"].to_numpy()
    precision = np.linalg.inv(of_text * same_text + np.diag(residual / means["n"]))
    design = np.column_stack([np.ones(200), means["x"]])
    covariance = np.linalg.inv(design.T @ precision @ design)
    assert fit.fixed["estimate"].tolist() == pytest.approx(covariance @ design.T @ precision @ means["time"])
    assert fit.fixed["std_error"].tolist() == pytest.approx(np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize("family", ["gamma", "gaussian"])
def test_only_the_ratios_of_the_weights_matter(means, family):
    """glmmTMB's own weights would count each row that many times, and shrink the standard errors."""
    options = {"formula": "time ~ x + (1 | text_id)", "family": family, "link": "log"}
    fit, tenfold = (lmer(data=means.assign(n=means["n"] * size), weights="n", **options) for size in (1, 10))
    assert tenfold.fixed["std_error"].tolist() == pytest.approx(fit.fixed["std_error"].tolist(), rel=1e-3)
    # One observation has a shape of 6, so that of the slope is known.
    assert fit.fixed["std_error"][1] == pytest.approx((6 * (means["n"] * means["x"] ** 2).sum()) ** -0.5, rel=0.2)


@pytest.mark.parametrize(
    ("family", "terms"), [("gamma", "x"), ("gamma", "s(x, k = 3, fx = TRUE)"), ("inverse.gaussian", "x")]
)
def test_the_likelihood_is_that_of_means(means, family, terms):
    """R's own counts a row n times, and here a chi-square would be 20 times too large."""
    time, n = means["time"], means["n"]

    def log_lik(fitted):
        if family == "gamma":
            shape = n / np.mean(2 * n * (time / fitted - 1 - np.log(time / fitted)))
            return stats.gamma.logpdf(time, shape, scale=fitted / shape).sum()
        shape = n / np.mean(n * (time - fitted) ** 2 / (time * fitted**2))
        return stats.invgauss.logpdf(time, fitted / shape, scale=shape).sum()

    fit = lmer(f"time ~ {terms}", means, family=family, link="log", weights="n", against="time ~ 1")
    expected = log_lik(fit.residuals()["fitted"])
    assert (fit.log_lik, fit.aic) == pytest.approx((expected, 2 * (fit.comparison["df"] + 2 - expected)))
    assert fit.comparison["chisq"] == pytest.approx(2 * (expected - log_lik(np.average(time, weights=n))), rel=1e-4)


def test_a_share_with_weights_is_its_counts(means):
    options = {"family": "binomial", "folds": 4}
    shares = compare("share ~ x + (1 | text_id)", "share ~ (1 | text_id)", means, weights="n", **options)
    counts = compare(*(f"cbind(skips, n - skips) ~ {x}(1 | text_id)" for x in ("x + ", "")), means, **options)
    columns = ["chisq", "held_out_gain"]
    assert shares[columns].iloc[0].tolist() == pytest.approx(counts[columns].iloc[0].tolist())


def test_a_row_without_a_weight_is_dropped_and_counted(means):
    fit = lmer("time ~ x", means.assign(n=means["n"].mask(means.index < 3)), weights="n")
    assert fit.to_dict()["dropped"] == [{"reason": "missing n", "n": 3}]


@pytest.mark.parametrize(
    ("formula", "options", "remedy"),
    [
        ("time ~ x", {"weights": "skips"}, "skips > 0"),
        ("time ~ x", {"weights": "nn"}, "Did you mean n"),
        ("time ~ x", {"weights": ["n", "x"]}, "one column"),
        ("time ~ x + n", {"weights": "n", "scale": "n"}, "cannot be scaled"),
        ("skips ~ x", {"weights": "n", "family": "poisson"}, r"offset\(log\(n\)\)"),
        ("time ~ x + (1 | text_id)", {"weights": "n", "family": "inverse.gaussian"}, "gamma"),
        ("share ~ x", {"weights": "time", "family": "binomial"}, "not a count of successes"),
        ("share ~ x", {"family": "binomial"}, "number of trials as `weights`"),
    ],
)
def test_weights_that_would_mislead_are_refused(means, formula, options, remedy):
    with pytest.raises(InputError, match=remedy):
        lmer(formula, means, **options)
