"""Models for which lme4 or emmeans, used plainly, give a wrong or misleading number without a word."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools import InputError, compare, features, lmer
from eyetools.io import write_table

pytestmark = pytest.mark.needs_r
RE = "(1|subj) + (1|item)"


def test_separation_is_named_and_only_its_own_figures_are_withheld(cases):
    fit = lmer("quasi ~ cond + (1|reader_id)", cases / "separated.csv", family="binomial", means="cond")
    assert "Separation: quasi never varies where cond = low (30 rows)" in fit.messages[0]
    intercept, slope = (row for _, row in fit.fixed.iterrows())
    assert slope.drop("term").isna().all()
    assert fit.pairs["p_value"].isna().all()
    assert fit.means["estimate"].isna().tolist() == [False, True]
    # 17 of the other cell's 30 are true, so its logit cannot be surer than this. lme4's own SE is 0.02.
    assert 1 < intercept["std_error"] / np.sqrt(1 / 17 + 1 / 13) < 1.3


@pytest.mark.parametrize(
    ("formula", "family", "where", "withheld"),
    [
        ("sepc ~ cond", "binomial", "cond = high, cond = low", ["(Intercept)", "condlow"]),
        ("sep ~ surprisal", "binomial", "predicted perfectly", ["(Intercept)", "surprisal"]),
        ("cbind(2 * quasi, 2 - 2 * quasi) ~ surprisal + cond", "binomial", "cond = low", ["condlow"]),
        ("I(3 * quasi) ~ surprisal + cond", "poisson", "cond = low", ["condlow"]),
    ],
)
def test_separation_of_other_kinds(cases, formula, family, where, withheld):
    fit = lmer(formula, cases / "separated.csv", family=family)
    assert where in fit.messages[0]
    assert fit.fixed.loc[fit.fixed["p_value"].isna(), "term"].tolist() == withheld


def test_one_separated_cell_of_an_interaction_and_none_where_outcomes_only_are_extreme(two_by_two):
    table = two_by_two.assign(y=two_by_two["reg"].mask((two_by_two["a"] == "lo") & (two_by_two["b"] == "y"), 0))
    fit = lmer("y ~ a * b", table, family="binomial")
    assert "where a = lo and b = y (144 rows)" in fit.messages[0]
    assert fit.fixed["p_value"].isna().tolist() == [False, False, False, True]
    steep = pd.DataFrame({"x": [-90, -40, -1, 0, 1, 2, 40, 90], "y": [0, 0, 0, 1, 0, 1, 1, 1]})
    assert lmer("y ~ x", steep, family="binomial").fixed["p_value"].notna().all()


def test_a_gamma_models_standard_error_is_that_of_an_analysis_of_variance(cases):
    # cond varies within readers and items, so its error is the residual SD over sqrt(n / 4). lme4 gives 11.0.
    cells = pd.read_csv(cases / "gamma.csv").pivot_table("total", "subj", "item").to_numpy()
    residuals = cells - cells.mean(axis=0) - cells.mean(axis=1, keepdims=True) + cells.mean()
    expected = np.sqrt((residuals**2).sum() / 39**2 / 400)
    fit = lmer(f"total ~ cond + {RE}", cases / "gamma.csv", family="gamma", link="identity")
    assert fit.fixed["std_error"][1] == pytest.approx(expected, rel=0.06)
    assert "glmmTMB" in fit.methods()


def test_an_inverse_gaussian_mixed_model_has_estimates_but_no_tests(two_by_two):
    options = {"family": "inverse.gaussian", "link": "log", "retry": False}
    fit = lmer("gaze ~ a + (1|subj)", two_by_two[:120], against="gaze ~ (1|subj)", means="a", **options)
    assert fit.fixed["estimate"].notna().all()
    for table in (fit.fixed, fit.pairs):
        assert table[["std_error", "p_value", "conf_low"]].isna().all(axis=None)
    assert fit.random["std_dev"].isna().all()
    assert fit.comparison["p_value"] is None
    assert "withheld" in fit.messages[0]
    assert "is given, because lme4 misjudges" in fit.methods()


def test_overdispersed_counts_get_a_warning(two_by_two):
    assert "overdispersion" in lmer("gaze ~ a", two_by_two, family="poisson").messages[0]
    counts = two_by_two.assign(n=np.random.default_rng(0).poisson(3, len(two_by_two)))
    assert lmer("n ~ a", counts, family="poisson").messages == []


@pytest.mark.parametrize(
    ("outcome", "forward", "back"),
    [
        ("log(gaze, base = 2)", np.log2, np.exp2),
        ("log(gaze + 50, 10)", lambda y: np.log10(y + 50), lambda m: 10**m - 50),
        ("I(-1000 / gaze)", lambda y: -1000 / y, lambda m: -1000 / m),
        ("I(gaze^0.25 * 2)", lambda y: y**0.25, lambda m: m**4),
        ("scale(sqrt(gaze))", np.sqrt, np.square),
        ("log(gaze / len)", None, None),
        ("I((gaze - 250)^2)", None, None),
        ("log(pmin(gaze, 300))", None, None),
    ],
)
def test_means_are_back_transformed_by_the_true_inverse_or_not_at_all(two_by_two, outcome, forward, back):
    response = lmer(f"{outcome} ~ a", two_by_two, means="a").means["response"]
    expected = back(forward(two_by_two["gaze"]).groupby(two_by_two["a"]).mean()).tolist() if back else [np.nan] * 2
    assert response.tolist() == pytest.approx(expected, nan_ok=True)


def test_means_say_where_a_covariate_is_held_and_that_it_interacts(two_by_two):
    fit = lmer("log(gaze) ~ a * log(count) + len", two_by_two, means="a", scale="len")
    count, length = two_by_two[["count", "len"]].mean()
    assert f"count ({count:.4g}), len ({length:.4g}). a is in an interaction with count" in fit.notes[-1]
    slopes = fit.fixed.set_index("term")["estimate"]
    assert fit.pairs["estimate"][0] == pytest.approx(-slopes["alo"] - slopes["alo:log(count)"] * np.log(count))
    with pytest.raises(InputError, match=r"`median\(len\)` would have another value"):
        lmer("gaze ~ a + I(len > median(len))", two_by_two, means="a")


def test_a_main_effect_is_tested_inside_its_interaction(two_by_two):
    larger, smaller = f"log(gaze) ~ a * b + {RE}", f"log(gaze) ~ b + a:b + {RE}"
    test = compare(larger, smaller, two_by_two, contrast={"a": "half", "b": "half"}).iloc[0]
    coded = two_by_two.assign(a=(two_by_two["a"] == "lo") - 0.5, b=(two_by_two["b"] == "y") - 0.5)
    assert (test["chisq"], test["df"]) == (pytest.approx(compare(larger, smaller, coded)["chisq"][0], abs=1e-6), 1)
    assert test["chisq"] == pytest.approx(0.463, abs=5e-4)
    treatment = lmer("gaze ~ a * b", two_by_two, against="gaze ~ b + a:b")
    assert treatment.comparison["p_value"] is None
    assert "half or sum" in treatment.messages[0]


@pytest.mark.parametrize(
    ("larger", "smaller", "nested"),
    [
        ("a + b + diag(1 + x | subj)", "(1 + x | subj)", False),
        ("a + b + (1 + x || subj)", "(1 + x | subj)", False),
        ("a + b + diag(1 + x | subj)", "(0 + I(x + 1) | subj)", False),
        ("(1 + x | subj)", "diag(1 + x | subj)", True),
        ("a + diag(1 + x | subj)", "(1 + x || subj)", True),
    ],
)
def test_nesting_takes_account_of_correlations(two_by_two, larger, smaller, nested):
    table = two_by_two[:144].assign(x=two_by_two["len"] - 6)
    lme4 = lmer("gaze ~ 1", table).to_dict()["versions"]["lme4"]
    if "diag" in larger + smaller and lme4.startswith(("1.", "2.0-1")):
        pytest.skip("diag() needs lme4 2.0-6")
    test = compare(f"log(gaze) ~ x + {larger}", f"log(gaze) ~ x + {smaller}", table, retry=False).iloc[0]
    assert (test["nested"], np.isfinite(test["p_value"])) == (nested, nested)


@pytest.mark.parametrize("code", ["as.numeric(dose)", "log(dose)"])
def test_a_factors_level_codes_are_never_taken_for_its_numbers(code):
    table = pd.DataFrame({"y": [1, 2, 4, 3, 7, 9], "dose": [1, 10, 100] * 2})
    for data, options in ((table, {"factor": "dose"}), (table.astype({"dose": "category"}), {})):
        with pytest.raises(InputError, match="needs numbers, but dose holds labels"):
            lmer(f"y ~ {code}", data, **options)


def test_a_converged_fit_is_reported_before_an_equal_one_that_did_not_converge():
    rng = np.random.default_rng(0)
    group, x = np.repeat(np.arange(12), 10), rng.normal(0, 30, 120)
    y = rng.normal(size=12)[group] + rng.normal(0, 0.03, 12)[group] * x + rng.normal(size=120)
    table = pd.DataFrame({"y": y, "x": x, "g": group})
    # A model without fixed effects is left to lme4's optimizers.
    first, fit = lmer("y ~ 0 + (x | g)", table, retry=False), lmer("y ~ 0 + (x | g)", table)
    if first.converged:
        pytest.skip("this lme4 converges at once")
    assert fit.log_lik == pytest.approx(first.log_lik, abs=0.01)
    assert (fit.converged, fit.messages) == (True, [])
    assert "which converged where nloptwrap did not" in fit.notes[0]


def test_missing_values_are_left_out_of_a_mean_and_an_sd(two_by_two):
    table = two_by_two.assign(gaze=two_by_two["gaze"].mask(two_by_two.index % 7 == 0))
    gaze = table["gaze"]
    fit = lmer("gaze ~ a", table, where="gaze < mean(gaze) + 2.5*sd(gaze)")
    assert fit.n_obs == (gaze < gaze.mean() + 2.5 * gaze.std()).sum() < gaze.count()
    centred = lmer("len ~ I(gaze - mean(gaze))", table).fixed["estimate"]
    assert centred[0] == pytest.approx(table["len"][gaze.notna()].mean())


@pytest.mark.parametrize(
    "where", [["a == 'hi'", "gaze < 400"], ["gaze < 400", "a == 'hi'"], ["gaze < 400 & a == 'hi'"]]
)
def test_selection_skips_and_trimming_are_counted_apart(two_by_two, where):
    table = two_by_two.assign(gaze=two_by_two["gaze"].mask(two_by_two.index % 7 == 0))
    gaze = table.query("a == 'hi'")["gaze"]
    fit = lmer("gaze ~ b", table, where=where)
    losses = [(loss["kind"], loss["n"], loss["of"]) for loss in fit.to_dict()["losses"]]
    long = (gaze >= 400).sum()
    assert losses == [("selection", 288, 576), ("missing", gaze.isna().sum(), 288), ("trim", long, gaze.count())]
    assert f"trimmed {long} of {gaze.count()}" in fit.methods()


@pytest.fixture(scope="module")
def words():
    table = features(["The £30,000 prize went to 33,000 very happy owls in the old grey wood."], add="frequency")
    table["Gaze"] = stats.norm.rvs(250, 30, len(table), random_state=0)
    return table


@pytest.mark.parametrize("options", [[], ["--scale", "frequency"]])
def test_words_without_a_frequency_get_a_warning_whose_remedy_works(words, cli, tmp_path, options):
    write_table(words, tmp_path / "t.csv", words.attrs["eyetools"])
    command = ["lmer", tmp_path / "t.csv", "--formula", "gaze ~ frequency", "--json", *options]
    (warning,) = json.loads(cli(*command).stdout)["messages"]
    assert f"frequency is 0 in {(words['frequency'] == 0).sum()} rows" in warning
    assert "--where 'frequency > 0'" in warning
    assert json.loads(cli(*command, "--where", "frequency > 0").stdout)["messages"] == []


def test_the_methods_claim_only_what_the_record_shows(words):
    assert "wordfreq" in lmer("gaze ~ FREQUENCY", words).methods()
    replaced = words.assign(frequency=np.arange(len(words)))
    fit = lmer("gaze ~ frequency", replaced)
    assert "wordfreq" not in fit.methods()
    assert fit.messages == []
    assert "3 had been removed before the analysis" in lmer("gaze ~ frequency", words[3:]).methods()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (f"gaze ~ ({' + '.join(f'I(len^{n})' for n in range(20))})^20", {}),
        (f"gaze ~ {' * '.join(f'I(len^{n})' for n in range(30))}", {}),
        ("gaze ~ (a + b)^1000000000", {}),
        ("gaze ~ ns(len, 50000)", {}),
        ("gaze ~ poly(len, degree = 500 * 100)", {}),
        ("gaze ~ cut(len, 1e9)", {}),
        ("gaze ~ a", {"where": "len %in% 1:1e11"}),
        ("gaze ~ factor(count) * factor(item) * factor(len)", {}),
        ("gaze ~ (factor(count):a:b | subj)", {}),
        ("gaze ~ a", {"seed": 10**30}),
    ],
)
def test_a_model_too_large_to_fit_is_refused_against_a_stated_limit(two_by_two, formula, options):
    with pytest.raises(InputError, match=r"limit|from \d to \d+"):
        lmer(formula, two_by_two, **options)


@pytest.mark.parametrize(
    "options",
    [{"fold_by": "item"}, {"seed": 2}, {"adjust": "holm"}, {"optimizer": "bobyqa"}, {"simplify": True}, {"sheet": "a"}],
)
def test_an_option_that_can_do_nothing_says_so(two_by_two, options):
    (name,) = options
    notes = lmer("gaze ~ a", two_by_two, **options).notes
    assert any(f"`{name}` has no effect" in text for text in notes)
