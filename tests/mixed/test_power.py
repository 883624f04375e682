"""Simulated power beside closed forms, and the designs that are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools import InputError, lmer, power

pytestmark = pytest.mark.needs_r
LEVELS = {"cond": ["easy", "hard"]}


def t_test_power(shift, df):
    return sum(stats.nct.sf(stats.t.ppf(0.975, df), df, sign * shift) for sign in (1, -1))


def test_two_groups_have_the_power_of_a_t_test():
    design = pd.DataFrame({"group": ["a"] * 10 + ["b"] * 10})
    options = {"effect": {"group": 8}, "sd": {"residual": 10}, "readers": [10, 40], "simulations": 200, "cores": 1}
    for row in power("score ~ group", design, **options).table.itertuples():
        assert row.conf_low < t_test_power(0.8 * np.sqrt(row.readers / 4), row.readers - 2) < row.conf_high


def test_a_slope_that_varies_between_readers_has_the_power_of_a_paired_t_test():
    sds = {"reader_id": 60, "reader_id:cond": 40, "residual": 20}
    options = {"levels": LEVELS, "effect": {"cond": 25}, "sd": sds, "readers": 10, "items": 4, "cores": 1}
    row = power("gaze ~ cond + (cond | reader_id)", **options, simulations=40).table.iloc[0]
    # Without the slope's variance, it would be 0.94.
    assert row["conf_low"] < t_test_power(25 / np.sqrt(40**2 + 20**2) * np.sqrt(10), 9) < row["conf_high"] < 0.9


def test_a_pilot_gives_its_estimates_and_its_share_of_missing_rows_whatever_the_cores(two_by_two, cli, tmp_path):
    pilot = two_by_two.assign(gaze=two_by_two["gaze"].mask(two_by_two["item"] < 6)).rename(columns={"subj": "Subject"})
    pilot.loc[::5, "gaze"] = np.nan
    pilot.to_csv(tmp_path / "pilot.csv", index=False)
    formula = "log(gaze) ~ b + (1|item) + (1|subject)"
    result = power(formula, pilot, readers=48, items=36, simulations=4, alpha=0.01, cores=1)
    fit = lmer(formula, pilot, contrast={"b": "half"})
    assert result.parameters["value"].tolist() == pytest.approx([*fit.fixed["estimate"], *fit.random["std_dev"]])
    assert result.table["n_obs"].tolist() == [4 * fit.n_obs]
    assert "24 readers (Subject), 18 items (item)" in str(result)
    flags = ["--readers", 48, "--items", 36, "--simulations", 4, "--alpha", 0.01, "--cores", 2, "-o", tmp_path / "out"]
    assert (
        "smallest effect that would matter" in cli("power", tmp_path / "pilot.csv", "--formula", formula, *flags).stderr
    )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out" / "power.csv"), result.table, check_dtype=False)
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"power.csv", "power.png", "report.html"}


@pytest.mark.parametrize(
    ("between", "found"), [({}, 1), ({"between_readers": "cond"}, 0), ({"between_items": "cond"}, 0)]
)
def test_a_factor_between_units_is_lost_in_their_variance(between, found):
    options = {
        "levels": LEVELS,
        "effect": {"cond": 5},
        "sd": {"reader_id": 100, "item": 100, "residual": 1},
        "cores": 1,
    }
    result = power(
        "y ~ cond + (1|reader_id) + (1|item)", readers=8, items=8, simulations=3, alpha=1e-4, **options, **between
    )
    assert result.table["power"].tolist() == [found]


def test_a_fit_without_a_test_counts_as_not_significant():
    options = {"levels": LEVELS, "effect": {"intercept": 0, "cond": -40}, "readers": 6, "simulations": 3, "cores": 1}
    result = power("skipped ~ cond", family="binomial", **options)
    assert result.table["power"].tolist() == [0]
    assert "3 of 3 fits gave no test" in result.notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sd": {"residual": 1}}, "missing: reader_id"),
        ({"effect": None}, "state the size of an effect"),
        ({"effect": {"cnod": 1}}, "It has: intercept, cond"),
        ({"effect": {"cond": "big"}}, "must be a number"),
        ({"sd": {"reader_id": -1}}, "at least 0"),
        ({"levels": None}, "must give those of cond"),
        ({"family": "binomial", "sd": {"reader_id": 1}}, "state the intercept"),
        ({"family": "gamma"}, "take its log"),
        ({"readers": 10**9}, "from 2 to 10,000"),
        ({"readers": 10_000, "items": 10_000}, "at most 2,000,000 rows"),
        ({"simulations": 10**9}, "limit is 100,000"),
        ({"against": "y ~ 1"}, "no option against"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    sound = {"levels": LEVELS, "effect": {"cond": 1}, "sd": {"reader_id": 1, "residual": 1}, "cores": 1}
    with pytest.raises(InputError, match=message):
        power("y ~ cond + (1|reader_id)", **sound | options)


def test_a_formula_without_fixed_effects_is_refused():
    with pytest.raises(InputError, match="has no fixed effect"):
        power("y ~ 0 + (1 | reader_id)", sd={"reader_id": 1, "residual": 1}, cores=1)
