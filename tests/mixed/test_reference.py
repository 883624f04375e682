"""Our numbers beside published ones, and beside lme4 run by hand in a separate R."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools import compare, features, lmer
from eyetools.io import write_table

pytestmark = pytest.mark.needs_r

FORMULAS = [
    "log(y) ~ scale(x) * cond + (1 + x | reader) + (1 | item)",
    "y ~ splines::ns(z, 3) + I(z > 0) + offset(z) + (1 + x || reader)",
    "I(-1000 / y) ~ 0 + cond / z + (1 | reader / cond) - 1",
    "y ~ poly(z, 2) + relevel(factor(cond), ref = 'c') + (1 | reader:cond) + (0 + z | item)",
]
BY_HAND = """
suppressMessages(library(lmerTest))
for (name in c("sleepstudy", "cbpp", "grouseticks")) write.csv(get(name), paste0(name, ".csv"), row.names = FALSE)
d <- read.csv("study.csv")
table <- function(model) list(terms = rownames(coef(summary(model))), numbers = unname(coef(summary(model))))
# By default, lme4 stops before the digits that are compared here are final.
exact_lmer <- function(text) lmer(as.formula(text), d, control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-9)))
exact <- glmerControl("bobyqa", tolPwrss = 1e-12)
out <- list(formulas = lapply(readLines("formulas.txt"), function(text) table(exact_lmer(text))))
out$poisson <- table(glmer(TICKS ~ factor(YEAR) + (1 | BROOD), grouseticks, poisson, control = exact))
out$cbpp <- logLik(glmmTMB::glmmTMB(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial))[1]
gamma <- glmmTMB::glmmTMB(Reaction ~ Days + (1 | Subject), sleepstudy, Gamma("log"))
out$gamma <- list(numbers = unname(coef(summary(gamma))$cond))
out$anova <- as.list(anova(lmer(y ~ z + cond + (1 | reader), d), lmer(y ~ z + (1 | reader), d))[2, ])
out$pairs <- as.data.frame(pairs(emmeans::emmeans(lmer(y ~ z + cond + (1 | reader), d), "cond", lmer.df = "satt")))

# Leave one item out, with predict(). The held-out item is new, and the readers are not.
held_out <- function(formula) unlist(lapply(split(d, d$item), function(test) {
  model <- lme4::lmer(formula, d[d$item != test$item[1] & !is.na(d$y), ], REML = FALSE)
  spread <- sqrt(sigma(model)^2 + VarCorr(model)$item[1, 1])
  dnorm(test$y, predict(model, test, allow.new.levels = TRUE), spread, log = TRUE)
}))
out$gain <- mean(held_out(y ~ z + (z | reader) + (1 | item)) - held_out(y ~ (1 | reader) + (1 | item)), na.rm = TRUE)
herd_out <- function(formula) unlist(lapply(split(cbpp, cbpp$herd), function(test) {
  model <- glmer(formula, cbpp[cbpp$herd != test$herd[1], ], binomial)
  mapply(function(eta, k, n) {
    density <- function(b) dbinom(k, n, plogis(eta + b)) * dnorm(b, 0, sqrt(VarCorr(model)$herd[1, 1]))
    log(integrate(density, -8, 8, rel.tol = 1e-10)$value)
  }, predict(model, test, re.form = NA), test$incidence, test$size)
}))
sick <- cbind(incidence, size - incidence) ~ period + (1 | herd)
out$herd_gain <- mean(herd_out(sick) - herd_out(update(sick, . ~ . - period)))
jsonlite::write_json(out, "by_hand.json", digits = NA, auto_unbox = TRUE)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    rng = np.random.default_rng(1)
    reader, item = np.repeat(np.arange(20), 24), np.tile(np.arange(8), 60)
    x, z = rng.normal(size=(2, 480))
    cond = rng.integers(3, size=480)
    by_reader, by_item = rng.normal(size=(6, 20))[:, reader], rng.normal(size=(2, 8))[:, item]
    y = 400 + 30 * by_reader[0] + (9 + 12 * by_reader[1]) * x + (8 + 9 * by_reader[2] + 9 * by_item[0]) * z
    y += 20 * by_item[1] + 10 * cond + 15 * by_reader[3 + cond, np.arange(480)] + rng.normal(0, 20, 480)
    y[::37], x[::29] = np.nan, np.nan
    study = pd.DataFrame({"y": y, "x": x, "z": z, "cond": np.array(list("abc"))[cond], "reader": reader, "item": item})
    study.to_csv(folder / "study.csv", index=False)
    (folder / "formulas.txt").write_text("\n".join(FORMULAS) + "\n")
    (folder / "by_hand.R").write_text(BY_HAND)
    subprocess.run(["Rscript", "by_hand.R"], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def by_hand(folder):
    return json.loads((folder / "by_hand.json").read_text())


def test_sleepstudy_matches_the_published_fit(folder, cli):
    # Bates, Mächler, Bolker and Walker (2015), J. Stat. Softw. 67(1).
    done = cli("lmer", folder / "sleepstudy.csv", "--formula", "Reaction ~ Days + (Days | Subject)", "--json")
    fit = json.loads(done.stdout)
    assert [row["term"] for row in fit["fixed"]] == ["(Intercept)", "Days"]
    assert [row["estimate"] for row in fit["fixed"]] == pytest.approx([251.405105, 10.467286], abs=1e-6)
    # The design is balanced, so these are the standard errors of the mean of the subjects' own lines.
    subjects = pd.read_csv(folder / "sleepstudy.csv").groupby("Subject")
    lines = [np.polyfit(rows["Days"], rows["Reaction"], 1)[::-1] for _, rows in subjects]
    assert [row["std_error"] for row in fit["fixed"]] == pytest.approx(stats.sem(lines), abs=1e-5)
    assert fit["reml_criterion"] == pytest.approx(1743.628272, abs=1e-6)
    assert [row["std_dev"] or row["correlation"] for row in fit["random"]] == pytest.approx(
        [24.74, 5.92, 0.07, 25.59], abs=0.005
    )
    days = fit["fixed"][1]  # balanced, so there are 18 - 1 degrees of freedom
    assert days["df"] == pytest.approx(17, abs=0.001)
    assert days["conf_high"] == pytest.approx(10.467286 + stats.t.ppf(0.975, 17) * 1.545790, abs=1e-4)
    summary = {key: fit[key] for key in ("n_obs", "n_dropped", "reml", "singular", "converged", "messages")}
    assert summary == {"n_obs": 180, "n_dropped": 0, "reml": True, "singular": False, "converged": True, "messages": []}
    assert done.stderr == ""


def test_r_squared_equals_the_formula_worked_from_the_published_fit(folder):
    days = np.tile(np.arange(10), 18)
    fixed = 10.467286**2 * days.var(ddof=1)
    random = np.mean(612.10 + 2 * 9.604 * days + 35.07 * days**2)
    total = fixed + random + 654.94
    fit = lmer("Reaction ~ Days + (Days | Subject)", folder / "sleepstudy.csv")
    assert fit.r_squared == pytest.approx(
        {"marginal": fixed / total, "conditional": (fixed + random) / total}, abs=1e-4
    )


# From performance 0.18.2 (r2_nakagawa) and car 3.1-5 (vif), on lme4 2.0-6's fits: marginal, conditional, the factors.
BINARY = "I(gaze > 230) ~ a * b + len + (1|subj) + (1|item)"
STORED = [
    (
        ("log(gaze) ~ a * log(count) + factor(len %% 3) + (1|subj) + (1|item)", "two-by-two", "gaussian", None),
        [0.0486668, 0.2704346, 4.670366, 1.397817, 1.045218, 5.022965],
    ),
    (
        ("Reaction ~ Days + I(Days^2) + (Days|Subject)", "sleepstudy", "gaussian", None),
        [0.2801862, 0.8003536, 3.325445, 3.325445],
    ),
    ((BINARY, "two-by-two", "binomial", "logit"), [0.0141969, 0.2373214, 1.992376, 1.999310, 1.000031, 2.968055]),
    ((BINARY, "two-by-two", "binomial", "probit"), [0.0163941, 0.2767631, 2.002635, 1.995016, 1.000027, 2.960778]),
    ((BINARY, "two-by-two", "binomial", "cloglog"), [0.0127162, 0.2192668, 2.094262, 2.098153, 1.000093, 3.140248]),
    (
        ("TICKS ~ factor(YEAR) + cHEIGHT + (1|BROOD)", "grouseticks", "poisson", None),
        [0.6218479, 0.9435979, 1.004102, 1.004102],
    ),
]


@pytest.mark.parametrize(("model", "expected"), STORED)
def test_r_squared_and_variance_inflation_equal_performance_and_car(folder, cases, model, expected):
    formula, name, family, link = model
    fit = lmer(formula, (cases if name == "two-by-two" else folder) / f"{name}.csv", family=family, link=link)
    # glmer stops a little short of the optimum. And performance takes the mean count from a second model.
    tolerance = 2e-4 if family == "gaussian" else 5e-3
    assert list(fit.r_squared.values()) == pytest.approx(expected[:2], rel=tolerance)
    assert fit.vif["vif"].tolist() == pytest.approx(expected[2:], rel=tolerance)
    source = "Nakagawa et al., 2017" if family == "poisson" or link == "cloglog" else "Nakagawa & Schielzeth, 2013"
    assert f"(Johnson, 2014; {source})" in fit.methods()


def test_cbpp_matches_the_published_likelihood(folder, by_hand):
    formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
    fit = lmer(formula, folder / "cbpp.csv", family="binomial", factor="period")
    assert fit.log_lik == pytest.approx(by_hand["cbpp"], abs=1e-5)
    # The published figure is glmer's, whose modes are not quite final.
    by_glmer = lmer(formula, folder / "cbpp.csv", family="binomial", factor="period", optimizer="bobyqa")
    assert by_glmer.log_lik == pytest.approx(-92.026566, abs=1e-5)
    assert fit.fixed["df"].isna().all()
    assert not fit.reml


@pytest.mark.parametrize("index", range(len(FORMULAS)))
def test_formulas_equal_lmertest(folder, by_hand, index):
    fixed, expected = lmer(FORMULAS[index], folder / "study.csv").fixed, by_hand["formulas"][index]
    assert fixed["term"].tolist() == expected["terms"]
    numbers = np.array(expected["numbers"])
    assert fixed[["estimate", "std_error"]].to_numpy() == pytest.approx(numbers[:, :2], rel=1e-5)
    assert fixed[["df", "statistic", "p_value"]].to_numpy() == pytest.approx(numbers[:, 2:], rel=1e-4)


@pytest.mark.parametrize(
    ("family", "link", "formula", "table"),
    [
        ("poisson", None, "TICKS ~ factor(YEAR) + (1 | BROOD)", "grouseticks.csv"),
        ("gamma", "log", "Reaction ~ Days + (1 | Subject)", "sleepstudy.csv"),
    ],
)
def test_other_families_equal_glmer_and_glmmtmb(folder, by_hand, family, link, formula, table):
    fixed = lmer(formula, folder / table, family=family, link=link).fixed
    expected = np.array(by_hand[family]["numbers"])
    assert fixed[["estimate", "std_error", "statistic"]].to_numpy() == pytest.approx(expected[:, :3], rel=1e-4)
    assert fixed["p_value"].to_numpy() == pytest.approx(expected[:, 3], rel=1e-3)


def test_likelihood_ratio_equals_anova(folder, by_hand):
    test = compare("y ~ z + cond + (1 | reader)", "y ~ z + (1 | reader)", folder / "study.csv").iloc[0]
    expected = by_hand["anova"]
    assert test[["chisq", "df", "p_value"]].tolist() == pytest.approx(
        [expected["Chisq"], expected["Df"], expected["Pr(>Chisq)"]], rel=1e-5
    )


def test_pairwise_contrasts_equal_emmeans(folder, by_hand):
    pairs = lmer("y ~ z + cond + (1 | reader)", folder / "study.csv", means="cond").pairs
    expected = pd.DataFrame(by_hand["pairs"])
    assert pairs["contrast"].tolist() == expected["contrast"].tolist()
    assert pairs[["estimate", "std_error", "df", "p_value"]].to_numpy() == pytest.approx(
        expected[["estimate", "SE", "df", "p.value"]].to_numpy(), rel=1e-5
    )


def test_held_out_gain_equals_a_loop_over_predict(folder, by_hand):
    larger, smaller = "y ~ z + (z | reader) + (1 | item)", "y ~ (1 | reader) + (1 | item)"
    fit = lmer(larger, folder / "study.csv", against=smaller, folds=8, fold_by="item")
    assert fit.held_out["gain"] == pytest.approx(by_hand["gain"], abs=1e-6)


def test_held_out_binomial_gain_equals_numerical_integration(folder, by_hand):
    larger, smaller = (f"cbind(incidence, size - incidence) ~ {x} + (1 | herd)" for x in ("period", 1))
    fit = lmer(
        larger, folder / "cbpp.csv", family="binomial", factor="period", against=smaller, folds=15, fold_by="herd"
    )
    assert fit.held_out["gain"] == pytest.approx(by_hand["herd_gain"], abs=1e-4)


def test_ucl_equals_lme4(corpora, tmp_path):
    write_table(features(corpora / "ucl", add="length,frequency"), tmp_path / "ucl.csv")
    formula = "log(nfd) ~ frequency + word_index + length + (1 | reader_id) + (1 | text_id)"
    code = f"m <- lme4::lmer({formula}, read.csv('ucl.csv')); cat(format(coef(summary(m))[, 1:2], digits = 17))"
    by_hand = subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    fixed = lmer(formula, tmp_path / "ucl.csv").fixed
    assert [*fixed["estimate"], *fixed["std_error"]] == pytest.approx(list(map(float, by_hand.split())), abs=1e-6)


def test_surprisal_gains_the_published_amount_on_provo(corpora):
    # Pimentel and Meister (2024), with this surprisal: 0.036 nats a word (SE 0.007), over other frequencies.
    from wordfreq import zipf_frequency

    from eyetools.corpus import bare

    words = pd.read_csv(corpora / "provo" / "words.csv", keep_default_na=False, na_values={"gaze_ms_skip0": ""})
    theirs = pd.read_csv(corpora / "provo" / "reference-surprisal.tsv", sep="\t", quoting=3)
    words = words.merge(theirs.assign(text_id=theirs["text_id"] + 1)[["text_id", "word_id", "surprisal"]])
    words["length"] = [len(bare(word)) for word in words["word"]]
    words["frequency"] = [zipf_frequency(word, "en") for word in words["word"]]
    lags = ["", "_lag1", "_lag2", "_lag3"]
    for lag in (1, 2, 3):
        words = words.join(words.groupby("text_id")[["length", "frequency", "surprisal"]].shift(lag), rsuffix=lags[lag])
    baseline = "gaze_ms_skip0 ~ " + " + ".join(f"length{lag} * frequency{lag}" for lag in lags)
    gain = lmer(baseline + "".join(f" + surprisal{lag}" for lag in lags), words, against=baseline, folds=10).held_out
    assert gain["gain"] == pytest.approx(0.036, abs=2 * 0.007)
    assert gain["std_error"] == pytest.approx(0.007, abs=0.003)
    assert gain["p_value"] < 0.001
