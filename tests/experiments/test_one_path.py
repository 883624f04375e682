"""An experiment fits through `mixed`, and what it works out for itself is what R would."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eyetools
from eyetools.experiments.correction import adjusted
from eyetools.experiments.formulas import name_code
from eyetools.experiments.robustness import _summary
from eyetools.experiments.samples import Trimming
from eyetools.ledger import Tally
from eyetools.mixed.model import read_random_terms
from eyetools.mixed.session import Session
from eyetools.report.labels import Labels

pytestmark = pytest.mark.needs_r


@pytest.fixture
def table(cases):
    return pd.read_csv(cases.parent / "two-by-two.csv")


def test_each_model_takes_one_request(table, monkeypatch):
    actions, ask = [], Session.ask
    monkeypatch.setattr(Session, "ask", lambda r, action, *a, **k: actions.append(action) or ask(r, action, *a, **k))
    table = table.assign(total_time=table["gaze"] + table["len"], region=np.where(table["item"] < 12, "early", "late"))
    options = {"measures": "gaze,total_time", "random": "intercepts", "trim_sd": 2, "trim_by": "subj", "cores": 1}
    assert eyetools.experiment(table, "a,b", **options).tables["models"]["fitted"].tolist() == [True] * 4
    assert actions == ["fit"] * 4


def test_an_experiment_and_lmer_trim_the_same_rows_and_give_the_same_estimates(table):
    table = table.assign(three=np.array(["x", "y", "z"])[(table["item"] + table["subj"].str[1:].astype(int)) % 3])
    terms, trimming = "(1 | subj) + (1 | item)", {"trim_sd": 1.5, "trim_by": "subj"}
    results = eyetools.experiment(table, "three", measures="gaze", random=terms, simplify=False, cores=1, **trimming)
    fit = eyetools.lmer(f"log(gaze) ~ three + {terms}", table, contrast={"three": "half"}, **trimming)
    effects = results.tables["effects"]
    assert effects["n_obs"][0] == fit.n_obs < len(table)
    for column in ("estimate", "std_error", "df"):
        assert effects[column].tolist() == pytest.approx(fit.fixed[column].tolist(), rel=1e-4)


@pytest.mark.parametrize("method", ["holm", "bonferroni", "fdr", "none"])
@given(p_values=st.lists(st.none() | st.floats(1e-12, 1) | st.just(0.02), min_size=1, max_size=8))
def test_p_values_are_corrected_as_by_r(in_r, method, p_values):
    vector = ", ".join("NA_real_" if p is None else repr(p) for p in p_values)
    expected = in_r(f"p <- p.adjust(c({vector}), '{method}'); replace(p, is.na(p), -1)")
    found = [-1 if test.p_value is None else test.p_value for test in adjusted(p_values, method)]
    assert found == pytest.approx(expected, rel=1e-12)


def test_uneven_losses_are_tested_as_by_r(in_r):
    lost = np.concatenate([np.arange(50) < n_lost for n_lost in (3, 11, 6)])
    tally = Tally("missing", "", "observations", pd.DataFrame({"cond": pd.Categorical(np.repeat([*"abc"], 50))}), lost)
    [expected] = in_r("chisq.test(cbind(c(3, 11, 6), c(47, 39, 44)), correct = FALSE)$p.value")
    assert tally.p_value == pytest.approx(expected, rel=1e-12)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=12))
def test_r_reads_any_name_in_a_formula_as_that_name(name):
    name = f"{name} x"  # a lone dot has a meaning of its own in a formula
    assert read_random_terms(Session(), f"(1 | {name_code(name)})").columns == [name]


@pytest.fixture
def analyse_gaze(analyse):
    return lambda table, factors="a", **options: analyse(table, factors, measures="gaze", **options)


def test_a_robustness_check_of_no_model_is_left_out(analyse, table):
    results = analyse(table.assign(reg=0), "a", measures="reg", robustness=True)
    assert "robustness" not in results.tables and "reg is 0 in every row" in " ".join(results.text().split())
    assert results.tables["effects"].dtypes[["n_tests", "exploratory"]].tolist() == [int, bool]


def test_a_factor_with_only_a_random_slope_keeps_its_coding_in_a_robustness_check(analyse_gaze, table):
    table = table.assign(copy=table["a"])
    options = {"random": "(1 + copy || subj)", "simplify": False}
    checked = analyse_gaze(table, "a,copy", robustness=True, vary="trim_sd=none", **options).tables["robustness"]
    raw = analyse_gaze(table, "a,copy", transform="gaze=raw", **options).tables["effects"]
    assert checked.set_index("scale")["std_error"]["raw"] == pytest.approx(raw["std_error"][1], rel=1e-5)


def test_a_covariate_that_lme4_would_drop_is_left_out_with_a_note(analyse_gaze, table):
    results = analyse_gaze(table.assign(clock=1.7e9 + table["len"]), covariates="clock", random="intercepts")
    model = results.tables["models"].iloc[0]
    assert "The model leaves out clock" in model["note"] and "clock" not in model["formula"]


@pytest.mark.parametrize("name", [".", "my factor"])
def test_a_factor_can_have_any_name(analyse_gaze, table, name):
    # Each reader has the same effect, so its slope has no variance.
    table = table.assign(gaze=table["gaze"] / table.groupby(["subj", "a"])["gaze"].transform("mean"))
    table["gaze"] *= 200 + 20 * table["subj"].str[1:].astype(int)
    results = analyse_gaze(table.rename(columns={"a": name}), [name])
    assert results.tables["effects"]["term"].tolist() == ["(Intercept)", name]
    assert name in results.tables["simplification"]["removed"].tolist()


def test_trimming_can_be_by_region_alone(analyse_gaze, table):
    results = analyse_gaze(table.assign(region="target"), trim_sd=2, trim_by="region", random="intercepts")
    logs = np.log(table["gaze"].dropna())
    assert results.tables["models"]["n_obs"][0] == ((logs - logs.mean()).abs() <= 2 * logs.std()).sum()


def test_a_value_just_at_the_limit_is_not_trimmed():
    # In a cell of three equal values and another, that one lies exactly 1.5 SDs from their mean.
    rows = pd.DataFrame({"subj": np.repeat(np.arange(100), 4), "gaze": 200.0})
    rows.loc[::4, "gaze"] += np.arange(1, 101)
    assert not Trimming(1.5, ("subj",)).outliers(np.log(rows["gaze"]), rows).any()
    rows = pd.concat([rows, pd.DataFrame({"subj": 100, "gaze": [190.0, 210.0] * 5})])
    assert eyetools.lmer("log(gaze) ~ 1", rows, trim_sd=1.5, trim_by="subj").n_excluded == 0


def test_a_plan_takes_numpy_numbers():
    assert "trim-sd = 2.5" in eyetools.experiment(factors="a", plan=True, trim_sd=np.float64(2.5))


def test_robustness_does_not_call_an_unconverged_main_analysis_not_significant():
    effect = {"region": "all", "measure": "gaze", "term": "a", "label": "a", "estimate": 0.2, "p_adjusted": 0.001}
    rows = pd.DataFrame([effect] * 2).assign(converged=[False, True], significant=[False, True])
    assert "was positive in the main analysis, whose fit did not converge;" in _summary(rows, 2, Labels())["sentence"]
