"""Bayes factors: the priors, the arithmetic, published values, what is withheld and claimed, and the brms script."""

import importlib
import math
import subprocess
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import eyetools
from eyetools.experiments.bayes import Prior, bayes_factors, read_priors
from eyetools.experiments.bayes.likelihood import log_bayes_factor
from eyetools.messages import InputError, called_from
from eyetools.report.document import Paragraph, Picture, plain

needs_r = pytest.mark.needs_r


def study(n_readers=24, n_items=16, effect=0.2):
    """A Latin square in which `cond` has an effect on gaze and `other` has none, in every reader and item."""
    random = np.random.default_rng(1)
    reader, item = (index.ravel() for index in np.indices((n_readers, n_items)))
    cond, other = (reader + item) % 2, (reader + item) // 2 % 2
    noise = random.normal(0, 0.1, n_readers)[reader] + random.normal(0, 0.25, len(reader))
    return pd.DataFrame(
        {
            "reader_id": reader,
            "item": item,
            "cond": np.array(["a", "b"])[cond],
            "other": np.array(["x", "y"])[other],
            "score": random.normal(50, 10, n_readers)[reader],
            "size": random.normal(5, 1, len(reader)),
            "gaze": np.round(250 * np.exp(effect * cond + noise)),
            "skipped": random.binomial(1, 0.3, len(reader)),
        }
    )


def paragraphs(factors):
    return " ".join(
        plain(block.text) for block in factors.blocks("Table 3", "Figure 2") if isinstance(block, Paragraph)
    )


@pytest.fixture(scope="module")
def with_figures(analyse):
    """The Bayes factors of one real effect, after its estimate or its model was changed."""
    calls = []
    module = importlib.import_module("eyetools.experiments.experiment")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "bayes_factors", lambda *args: calls.append(args) or bayes_factors(*args))
        analyse(study(), measures="gaze", prior=0.1)
    effects, _, *others = calls[0]
    effect = effects[1]

    def factors(prior, estimate=0.0, std_error=0.02, p_adjusted=None, df=200.0, regions=(), alpha=0.05, **model):
        p_value = None if estimate is None else 2 * stats.t.sf(abs(estimate / std_error), df)
        figures = replace(effect.figures, estimate=estimate, std_error=std_error, p_value=p_value, df=df)
        estimates = replace(effect.estimates, **model)
        changed = [replace(effect, figures=figures, estimates=estimates, p_adjusted=p_adjusted or p_value, n_tests=6)]
        factorial, *rest, _ = others
        if regions:
            factorial = replace(factorial, regions=list(regions))
            changed = [replace(changed[0], fit=replace(effect.fit, region=region)) for region in regions]
        return bayes_factors(changed, read_priors(prior), factorial, *rest, alpha)

    return factors


# Priors


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, []),
        (0.1, [Prior(0, 0.1)]),
        (np.float32(0.5), [Prior(0, 0.5)]),
        (" -0.03, 0.009", [Prior(-0.03, 0.009)]),
        ((-0.03, 0.009), [Prior(-0.03, 0.009)]),
        ([0.1, 1, "0.1"], [Prior(0, 0.1), Prior(0, 1)]),
        (np.array([0.1, 1]), [Prior(0, 0.1), Prior(0, 1)]),
        ([[0.03, 0.01], (0, 2), "1e-2"], [Prior(0.03, 0.01), Prior(0, 2), Prior(0, 0.01)]),
        (("gaze=30", "a=b, c=-1,2"), [Prior(0, 30, "gaze"), Prior(-1, 2, "a=b, c")]),
        ({"gaze": [10, "20,5"], "skipped": 1}, [Prior(0, 10, "gaze"), Prior(20, 5, "gaze"), Prior(0, 1, "skipped")]),
    ],
)
def test_priors_are_read_and_read_back(given, expected):
    assert read_priors(given) == expected
    assert read_priors([prior.as_typed() for prior in expected]) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *((bad, "--prior takes SD, MEAN,SD") for bad in ("wide", "", "1,2,3", "gaze=", "=1", "nan", math.inf, True)),
        ([[]], "--prior takes SD"),
        ([None], "--prior takes SD"),
        (0, "must be above 0"),
        ("0.1,-1", "must be above 0"),
        ([-0.03, 0.009], "write both as one text"),
        ((0.1, 1), "could be two SDs, or a mean and an SD"),
        (1e200, "the size of no effect"),
    ],
)
def test_a_bad_prior_is_refused(given, message):
    with called_from("shell"), pytest.raises(InputError, match=message):
        read_priors(given)


def test_a_plan_holds_the_priors():
    plan = eyetools.experiment(factors="cond", prior=[0.1, (-0.03, 0.009), "skipped=1"], plan=True)
    assert tomllib.loads(plan)["prior"] == ["0.1", "-0.03,0.009", "skipped=1"]


# The arithmetic


@pytest.mark.parametrize("df", [None, 2, 3.5, 23, 2000])
@pytest.mark.parametrize(("estimate", "mean", "sd"), [(0, 0, 5), (2.5, 0, 0.1), (-6, 0, 10), (4, -2, 0.5), (9, 8, 2)])
def test_it_is_the_likelihood_averaged_over_the_prior(estimate, mean, sd, df):
    def likelihood(error):
        return np.exp(-(error**2) / 2) if df is None else (1 + error**2 / df) ** (-df / 2)

    effects = np.linspace(mean - 12 * sd, mean + 12 * sd, 20_001)
    averaged = integrate.simpson(likelihood(estimate - effects) * stats.norm.pdf(effects, mean, sd), x=effects)
    in_other_units = log_bayes_factor(0.02 * estimate, 0.02, df, 0.02 * mean, 0.02 * sd)
    assert in_other_units == pytest.approx(math.log(averaged / likelihood(estimate)), abs=1e-5)


@pytest.mark.parametrize("df", [9, 500, 1e5])
def test_a_huge_statistic_does_not_overflow(df):
    # Under so wide a prior, the average of the likelihood is the prior's density at the estimate.
    expected = stats.norm.logpdf(1e4, 0, 1e5) - stats.t.logpdf(1e4, df - 1, scale=math.sqrt(df / (df - 1)))
    assert log_bayes_factor(1e4, 1, df, 0, 1e5) == pytest.approx(expected, rel=1e-6)


def test_it_is_the_bayes_factor_of_readers_effects_with_a_flat_prior_on_their_sd():
    effects = np.array([0.31, 0.02, 0.18, 0.25, -0.07, 0.12, 0.4, 0.09, 0.22, 0.15])
    means, sds = np.linspace(-1.5, 1.5, 1501)[:, None], np.linspace(0.01, 3, 1500)
    by_mean = np.prod([stats.norm.pdf(effect, means, sds) for effect in effects], axis=0).sum(axis=1)
    expected = np.average(by_mean, weights=stats.norm.pdf(means[:, 0], 0, 0.2)) / by_mean[750]
    ours = log_bayes_factor(effects.mean(), stats.sem(effects), len(effects) - 1, 0, 0.2)
    assert math.exp(ours) == pytest.approx(expected, rel=1e-3)


# Published values


def pooled_experiments(folder):
    """Experiments 2 and 4 of "Semantic accessibility and interference in pronoun resolution", as the authors pooled."""
    fourth = pd.read_csv(folder / "allACTFiles.txt", sep=r"\s+").query("1 <= item <= 39 and item != 7")
    matches = fourth["cond"].str.split("_", expand=True)
    fourth = fourth.assign(
        subj=fourth["subjectnr"],
        region=fourth["code"],
        tgdur=fourth["tgdur"] - fourth["tgsacc"],
        subj_cond=matches[0].map({"M": "MATCH", "MM": "MIS"}),
        interf=matches[1].map({"M": 1, "MM": -1}),
    )
    second = pd.concat(
        pd.read_csv(folder / f"exp1-region{theirs}.csv").assign(region=ours) for theirs, ours in ((6, 6), (8, 7))
    ).query("quan_cond == 'GEEN'")
    rows = pd.concat([fourth, second.assign(subj=second["subj"] + 1000, item=second["item"] + 1000)], ignore_index=True)
    rows = rows[rows["region"].isin([6, 7])]
    times = rows[["tgdur", "totfixdur"]]
    ob = rows["interf"].map({1: "match", -1: "mismatch"})
    return rows[["subj", "item", "region", "subj_cond"]].assign(ob=ob).join(times.where(times > 0))


@needs_r
@pytest.mark.parametrize("subject", ["MATCH", "MIS"])
def test_published_bayes_factors_are_met_within_a_quarter(analyse, corpora, subject):
    folder = corpora / "papers" / "accessibility"
    runs = pd.read_csv(folder / "bayes_factor.csv").query("subj_cond == @subject")
    published = runs.groupby(["region", "dv_name", "mu", "sigma"])["bf_10"].mean()
    rows = pooled_experiments(folder).query("subj_cond == @subject").drop(columns="subj_cond")
    priors = list(runs[["mu", "sigma"]].drop_duplicates().itertuples(index=False, name=None))
    results = analyse(
        rows, "ob", measures="tgdur,totfixdur", levels="ob=match,mismatch", contrast="ob=sum", prior=priors
    )
    table = results.tables["bayes_factors"].astype({"region": int})
    ours = table.set_index(["region", "measure", "prior_mean", "prior_sd"])["bf10"]
    assert len(published) == 20
    assert ours.to_dict() == pytest.approx(published.to_dict(), rel=0.25)


# Which effects get one


@needs_r
def test_factors_and_moderators_get_their_measure_s_priors(analyse, tmp_path):
    options = {"measures": "gaze,skipped", "moderators": "score", "covariates": "size", "random": "intercepts"}
    results = analyse(study(), prior=[0.1, "0.05,0.02", "SKIPPED=0.5"], **options)
    table = results.tables["bayes_factors"]
    assert list(table)[:6] == ["region", "measure", "term", "prior_mean", "prior_sd", "bf10"]
    assert set(table["term"]) == {"cond", "score", "cond:score"}
    assert table.groupby("measure")["prior_sd"].agg(set).to_dict() == {"gaze": {0.1, 0.02}, "skipped": {0.5}}
    text = " ".join(results.text().split())
    assert "N(0, 0.1) and N(0.05, 0.02) on the log scale for gaze duration; and N(0, 0.5) in log odds" in text
    assert "for cond, the difference between two levels; for score, the change over one SD" in text
    assert "no Bayesian model was sampled" in text
    assert "not corrected for the number of tests" in text
    results.save(tmp_path)
    saved = {path.name for path in tmp_path.iterdir()}
    assert {f"bayes_factors.{kind}" for kind in ("csv", "tex", "png", "pdf")} | {"brms.R"} <= saved
    assert "cannot set" not in (tmp_path / "results.tex").read_text(encoding="utf-8")


@needs_r
def test_sum_coding_halves_what_a_prior_means(analyse):
    half = analyse(study(effect=0.05), measures="gaze", prior=0.1)
    summed = analyse(study(effect=0.05), measures="gaze", prior=0.05, contrast="cond=sum")
    assert summed.tables["bayes_factors"]["bf10"][0] == pytest.approx(half.tables["bayes_factors"]["bf10"][0], rel=0.01)
    assert "half the difference between the levels" in " ".join(summed.text().split())


@needs_r
def test_a_prior_for_no_measure_is_refused(analyse):
    with pytest.raises(InputError, match=r"names gase, which is no measure of this analysis\. Did you mean gaze"):
        analyse(study(), measures="gaze", prior="gase=0.1")


# What is withheld


@needs_r
@pytest.mark.parametrize(("sizes", "role"), [((6, 16), "readers"), ((24, 4), "items")])
def test_few_readers_or_items_get_no_bayes_factor(analyse, tmp_path, sizes, role):
    results = analyse(study(*sizes), measures="gaze", prior=0.1)
    row = results.tables["bayes_factors"].iloc[0]
    assert np.isnan(row["bf10"]) and np.isnan(row["log10_bf10"])
    assert row["note"] == f"Withheld, because the approximation is unreliable with fewer than 10 {role}."
    assert "No Bayes factor is given, because the approximation" in " ".join(results.text().split())
    results.save(tmp_path)
    assert 'term = "cond"' in (tmp_path / "brms.R").read_text(encoding="utf-8")


@needs_r
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"converged": False}, "did not converge"),
        ({"estimate": None}, "no finite estimate"),
        ({"df": 4.0}, "degrees of freedom"),
        ({"family": "Gamma", "link": "log", "estimate": 0.06}, "runs high in gamma and Poisson models"),
    ],
)
def test_a_troubled_fit_gets_none(with_figures, change, reason):
    factors = with_figures(0.1, **change)
    assert factors.table["bf10"].isna().all()
    assert reason in factors.table["note"][0] and reason in paragraphs(factors)
    assert not factors.has_values


@needs_r
def test_strong_evidence_from_a_poisson_model_has_a_caveat(with_figures):
    factors = with_figures(0.1, estimate=0.12, family="poisson", link="log")
    assert factors.table["bf10"][0] > 10
    assert "twice too high" in factors.table["note"][0] and "twice too high" in paragraphs(factors)


@needs_r
def test_the_items_limit_the_degrees_of_freedom(with_figures):
    # However many rows there are, 16 items leave t = 6 far likelier under no effect than a normal likelihood does.
    table = with_figures(0.1, estimate=0.12, df=350.0).table
    assert table["df"][0] == 15
    assert 100 < table["bf10"][0] < stats.norm.pdf(6, 0, math.hypot(5, 1)) / stats.norm.pdf(6) / 1000


# What is claimed


@needs_r
@pytest.mark.parametrize(
    ("prior", "estimate", "claim"),
    [
        (0.1, 0.2, "strong evidence for an effect on gaze duration (BF10 > 1,000)"),
        (0.1, 0.04, "no evidence either way for gaze duration"),
        (0.1, 0.0, "moderate evidence against an effect on gaze duration (BF10 = 0.2"),
        ([0.01, 0.1], 0.0, "only some of the priors gave evidence against an effect"),
        (["0.04,0.005", 1], 0.038, "the priors led to opposite conclusions"),
    ],
)
def test_the_prose_claims_what_holds_under_every_prior(with_figures, prior, estimate, claim):
    assert claim in paragraphs(with_figures(prior, estimate))


@needs_r
def test_evidence_that_the_corrected_test_does_not_share_says_so(with_figures):
    assert "but corrected p = .080)" in paragraphs(with_figures(0.05, 0.06, p_adjusted=0.08))
    assert "but corrected p = .020)" in paragraphs(with_figures(0.05, 0.06, p_adjusted=0.02, alpha=0.005))
    assert "but corrected" not in paragraphs(with_figures(0.05, 0.06, p_adjusted=0.08, alpha=0.1))


@needs_r
@pytest.mark.parametrize(("prior", "estimate", "why"), [(30, 0.0, "far too wide"), ("-0.1,0.01", 0.08, "excludes 0")])
def test_a_misfitting_prior_is_no_evidence_for_the_null(with_figures, prior, estimate, why):
    factors = with_figures(prior, estimate)
    row = factors.table.iloc[0]
    assert row["bf10"] < 1 / 3 and row["evidence"] == ""
    assert why in row["note"] and why in paragraphs(factors)
    assert "evidence against" not in paragraphs(factors).lower()


@needs_r
def test_a_prior_for_logs_on_raw_times_is_noted(analyse):
    results = analyse(study(), measures="gaze", transform="gaze=raw", prior=0.1)
    assert any("far too narrow" in note and "gaze=SD" in note for note in results.record["notes"])


@needs_r
@pytest.mark.parametrize(("n_regions", "n_panels"), [(1, 1), (3, 3), (30, 20)])
def test_the_figure_fits_on_a_page(with_figures, n_regions, n_panels):
    blocks = with_figures([0.1, "0.02,0.01"], regions=[f"r{k}" for k in range(n_regions)]).blocks("Table 3", "Figure 2")
    (picture,) = (block for block in blocks if isinstance(block, Picture))
    assert len(picture.figure.axes) == n_panels and picture.figure.get_figheight() <= 7.6
    assert ("The first 20 of the 30 effects" in picture.footnote) == (n_regions == 30)


# The script

# brms is no dependency. lme4 fits the table and the formula that the script would give it.
REFIT = """
options(eyetools.define_only = TRUE)
source("brms.R")
settings$random_terms <- "fitted"
design <- brms_design(models[[1]], read_observations("."))
cat(sprintf("%.8f", lme4::fixef(lme4::lmer(design$formula, design$data))[-1] * design$unit))
"""


@needs_r
@pytest.mark.parametrize(
    "options",
    [
        {"contrast": {"log": "helmert"}, "moderators": "größe"},
        {"hypothesis": "first=log.NA - log.007", "transform": {"x`y": "inverse"}},
    ],
)
def test_the_script_has_the_same_model_whatever_things_are_called(analyse, tmp_path, options):
    attack = '"); file.create("ran"); ("\\'
    rows = study(24, 18)
    levels = np.array(["007", "NA", attack])[(rows["reader_id"] + rows["item"]) % 3]
    rows = rows.assign(cond=levels, other=np.where(rows["item"] % 2, "é\nb", "'"), region=attack)
    rows.loc[::17, "gaze"] = np.nan
    rows = rows.rename(columns={"cond": "log", "other": attack, "gaze": "x`y", "score": "größe", "size": "b1"})
    options = {**options, "levels": {"log": ["007", "NA", attack]}}
    results = analyse(rows, ["log", attack], measures=["x`y"], covariates="b1", prior=0.1, **options)
    results.save(tmp_path)
    run = subprocess.run(["Rscript", "-e", REFIT], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert not (tmp_path / "ran").exists()
    refitted = np.array(run.stdout.split(), dtype=float)
    for estimate in results.tables["effects"]["estimate"][1:]:
        assert np.abs(refitted - estimate).min() < 1e-3
