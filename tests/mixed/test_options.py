"""Simplifying, trimming, labels, curves, choosing rows, and reading the table."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools import InputError, lmer
from eyetools.mixed.where import Conditions

pytestmark = pytest.mark.needs_r


@pytest.fixture
def one_true_slope():
    """Readers differ in their mean and in the effect of x, and in nothing else: they all have the same noise."""
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"x": [-0.5, 0.5] * 8, "z": [-0.5, -0.5, 0.5, 0.5] * 4, "y": rng.normal(size=16)})
    table = pd.concat([cells.assign(reader_id=reader) for reader in range(12)], ignore_index=True)
    intercepts, slopes = rng.normal(0, 2, (2, 12))[:, table["reader_id"]]
    return table.assign(y=table["y"] + intercepts + slopes * table["x"])


def test_simplify_removes_correlations_then_the_highest_slopes_and_keeps_the_true_one(one_true_slope):
    start = "y ~ x * z + (x * z | reader_id)"
    fit = lmer(start, one_true_slope, simplify=True, against="y ~ x + z + (x * z | reader_id)")
    steps = fit.to_dict()["simplification"]["steps"]
    assert [step["removed"] for step in steps] == ["correlations", "x:z", "z"]
    assert (fit.singular, fit.converged, fit.comparison["df"]) == (False, True, 1)
    assert fit.random["term"].dropna().tolist() == ["(Intercept)", "x"]
    assert lmer(fit.formula, one_true_slope, reml=False).log_lik == pytest.approx(fit.log_lik)
    assert f"We had started from {start}" in fit.methods()
    assert lmer(start, one_true_slope, retry=False).formula == start


def test_simplify_leaves_a_sound_model_alone(one_true_slope):
    fit = lmer("y ~ x + (x | reader_id)", one_true_slope, simplify=True)
    assert (fit.formula, fit.to_dict()["simplification"]["steps"]) == ("y ~ x + (x | reader_id)", [])


@pytest.mark.parametrize(("options", "cells"), [({}, ["subj"]), ({"trim_by": "subj,a"}, ["subj", "a"])])
def test_trimming_is_within_readers_on_the_formulas_scale_and_before_scaling(two_by_two, options, cells):
    table = two_by_two.assign(len=two_by_two["len"].mask(two_by_two.index % 9 == 0))
    rows = table.dropna()
    z = np.log(rows["gaze"]).groupby([rows[name] for name in cells]).transform(stats.zscore, ddof=1)
    fit = lmer("log(gaze) ~ len + (1|item) + (1|subj)", table, trim_sd=2, scale="len", **options)
    assert (fit.n_obs, fit.n_excluded) == ((z.abs() <= 2).sum(), (z.abs() > 2).sum())
    assert fit.n_excluded > 0
    assert fit.to_dict()["scaling"][0]["mean"] == pytest.approx(rows["len"][z.abs() <= 2].mean())


def test_a_curve_equals_the_polynomial_fitted_by_numpy(two_by_two):
    curve = lmer("log(gaze) ~ poly(len, 2)", two_by_two, curve="len", scale="len").curves
    expected = np.polyval(np.polyfit(two_by_two["len"], np.log(two_by_two["gaze"]), 2), curve["value"])
    assert curve["value"].iloc[[0, -1]].tolist() == pytest.approx(two_by_two["len"].agg(["min", "max"]).tolist())
    assert curve["estimate"].tolist() == pytest.approx(expected)
    assert curve["response_low"].tolist() == pytest.approx(np.exp(curve["conf_low"]).tolist())


def test_labels_are_shown_and_a_misspelt_one_is_refused(cases, cli):
    command = ["lmer", cases / "two-by-two.csv", "--formula", "gaze ~ a", "--label"]
    assert "Frequency (rare - hi)" in cli(*command, "a=Frequency", "--label", "lo=rare").stdout
    assert "--label names alow" in cli(*command, "alow=Rare").stderr


def test_columns_are_found_in_any_case_on_any_sheet_with_a_decimal_comma(two_by_two, cli, tmp_path):
    table = two_by_two.rename(columns={"gaze": "GAZE", "subj": "Reader Id"})[:96]
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        table[:1].to_excel(book, sheet_name="notes", index=False)
        table.to_excel(book, sheet_name="data", index=False)
    seconds = table[["Reader Id", "a"]].assign(
        GAZE=(table["GAZE"] / 1000 + 1).map("{:.3f}".format).str.replace(".", ",")
    )
    seconds.to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    means = table.groupby("a")["GAZE"].mean()
    for arguments, intercept in (
        ([tmp_path / "t.xlsx", "--sheet", "data"], means["hi"]),
        ([tmp_path / "t.tsv", "--decimal", ","], means["hi"] / 1000 + 1),
    ):
        fit = json.loads(cli("lmer", *arguments, "--formula", "gaze ~ a + (1|reader_id)", "--json").stdout)
        assert (fit["fixed"][0]["estimate"], fit["groups"]) == (pytest.approx(intercept), {"reader_id": 4})
    with pytest.raises(InputError, match="has GAZE and Gaze"):
        lmer("gaze ~ a", table.assign(Gaze=1))


def test_conditions_drop_the_rows_of_which_they_are_unknown():
    table = pd.DataFrame({"Gaze": [100, None, 300, 500, 900], "cond": list("aaaab")}, index=[5, 5, 3, 2, 1])

    def kept(where):
        return list(Conditions.read(where, table.columns).apply(table).kept)

    assert kept(["cond == 'a'", "gaze <= mean(gaze)"]) == [True, False, True, False, False]
    assert all(kept(None))
    with pytest.raises(InputError, match="not allowed"):
        kept("file.create('f')")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("reg ~ a + (1|subj)", {"family": "binomial", "trim_sd": 2}, "is for an outcome such as a reading time"),
        ("gaze ~ a", {"trim_sd": 0}, "at least 1"),
        ("gaze ~ a", {"trim_by": "subj"}, "needs trim_sd=2.5"),
        ("gaze ~ a", {"curve": "a"}, 'Use means="a"'),
        ("gaze ~ a", {"curve": "len"}, "not a fixed effect"),
        ("gaze ~ (a|subj)", {"simplify": True, "against": "gaze ~ (1|subj)"}, "the same random terms"),
        ("gaze ~ a", {"against": "gaze ~ 1", "folds": 2, "fold_by": ["subj", "item"]}, "takes one column"),
    ],
)
def test_a_misused_option_is_named_as_python_spells_it(two_by_two, formula, options, message):
    with pytest.raises(InputError, match=message):
        lmer(formula, two_by_two, **options)
