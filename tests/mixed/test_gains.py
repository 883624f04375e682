"""Several formulas against one baseline, and a curve against a straight line, beside least squares done by hand."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools import InputError, compare, lmer

pytestmark = pytest.mark.needs_r


@pytest.fixture
def table():
    """Simulated: y bends with x, of which `noisy` is a worse measure."""
    random = np.random.default_rng(0)
    x = random.uniform(1, 9, 240)
    columns = {"text_id": np.repeat(range(8), 30), "x": x, "noisy one": x + random.normal(0, 2, 240)}
    return pd.DataFrame(columns).assign(y=x + 0.2 * x**2 + random.normal(0, 2, 240))


def log_densities(design, y, train, test):
    weights = np.linalg.lstsq(design[train], y[train])[0]
    return stats.norm.logpdf(y[test], design[test] @ weights, np.std(y[train] - design[train] @ weights))


def test_gains_and_their_paired_test_are_on_the_same_rows_and_folds(table, cli, tmp_path):
    table.loc[:4, "noisy one"] = np.nan
    found = compare({"exact": "y ~ x", "noisy": "y ~ `noisy one`"}, "y ~ 1", table, folds=8)
    rows = table.dropna()
    y, texts = rows["y"].to_numpy(), rows["text_id"].to_numpy()
    designs = [np.column_stack([np.ones(235), *(rows[name] for name in names)]) for names in ([], ["x"], ["noisy one"])]
    none, exact, noisy = (
        np.array([log_densities(design, y, texts != text, texts == text).sum() for text in range(8)])
        for design in designs
    )
    assert found["held_out_gain"].tolist() == pytest.approx(
        np.sum([exact - none, noisy - none, exact - noisy], 1) / 235
    )
    flipped = np.array(list(itertools.product([-1, 1], repeat=8))) @ (exact - noisy)
    assert found["held_out_p_value"][2] == np.mean(np.abs(flipped) >= abs(sum(exact - noisy)) - 1e-9)
    assert found["held_out_p_adjusted"][:2].min() == 2 * found["held_out_p_value"][:2].min()
    assert found[["model", "against", "n_obs"]].to_numpy().tolist()[2] == ["exact", "noisy", 235]

    table.to_csv(tmp_path / "table.csv", index=False)
    formulas = ["--formula", "exact=y ~ x", "--formula", "noisy = y ~ `noisy one`", "--against", "y ~ 1", "--folds", 8]
    cli("compare", tmp_path / "table.csv", *formulas, "-o", tmp_path / "gains.csv", "--plot", tmp_path / "gains.svg")
    assert pd.read_csv(tmp_path / "gains.csv")["held_out_gain"].tolist() == pytest.approx(found["held_out_gain"])
    assert "exact − noisy" in (tmp_path / "gains.svg").read_text()


def test_models_without_names_are_called_by_their_own_terms(table):
    assert compare(["y ~ x", "y ~ `noisy one`"], "y ~ 1", table, folds=2)["model"][:2].tolist() == ["x", "noisy one"]
    with pytest.raises(InputError, match="different outcomes"):
        compare(["y ~ x", "log(y + 9) ~ x"], "y ~ 1", table)


def test_a_curve_is_tested_against_a_straight_line(table):
    y, every = table["y"].to_numpy(), np.ones(240, bool)
    line, parabola, logarithm = (
        log_densities(np.column_stack([np.ones(240), *columns]), y, every, every).sum()
        for columns in ([table["x"]], [table["x"], table["x"] ** 2], [np.log(table["x"])])
    )
    for formula in ("y ~ poly(x, 2)", "y ~ x + I(x^2)"):
        test = lmer(formula, table, curve="x").curve_tests.iloc[0]
        assert (test["chisq"], test["df"]) == pytest.approx((2 * (parabola - line), 1))
    test = lmer("y ~ log(x)", table, curve="x").curve_tests.iloc[0]
    assert np.isnan(test["p_value"]) and test["delta_aic"] == pytest.approx(2 * (logarithm - line))
    straight, spline = (lmer(formula, table, curve="x") for formula in ("y ~ x", "y ~ ns(x, 4)"))
    assert straight.curve_tests["chisq"].item() == pytest.approx(2 * (spline.log_lik - line))
    assert spline.curve_tests["p_value"].item() == pytest.approx(straight.curve_tests["p_value"].item())
    # With one predictor, the points under either fit are the data's own means.
    for fit in (straight, spline):
        bins = pd.DataFrame(fit.to_dict()["curve_bins"])
        inside = table[table["x"].between(*fit.curves["value"].agg(["min", "max"]))].sort_values("x")
        assert bins["estimate"][0] == pytest.approx(inside["y"][: bins["n"][0]].mean(), abs=0.01)


def test_each_row_gets_its_fold_and_its_gains(table, cli, tmp_path):
    table = table.assign(word=["007", "=1+1", "null"] * 80, fold="mine").sample(frac=1, random_state=1)
    table.iloc[:5, table.columns.get_loc("noisy one")] = np.nan
    table.to_csv(tmp_path / "table.csv", index=False)
    formulas = ["--formula", "exact=y ~ x", "--formula", "noisy=y ~ `noisy one`", "--against", "y ~ 1", "--folds", 8]
    result = cli("compare", tmp_path / "table.csv", *formulas, "--where", "x > 2", "--per-row", tmp_path / "rows.csv")
    assert result.exit_code == 0, result.output

    found = pd.read_csv(tmp_path / "rows.csv", dtype={"word": str}, keep_default_na=False)
    rows = table.dropna().query("x > 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(found[list(table)], rows)
    assert list(found)[-3:] == ["fold_eyetools", "gain_exact", "gain_noisy"]
    assert found.groupby("text_id")["fold_eyetools"].agg(set).explode().sort_values().tolist() == list(range(1, 9))
    y, ones = rows["y"].to_numpy(), np.ones((len(rows), 1))
    for text in range(8):
        test = (rows["text_id"] == text).to_numpy()
        with_x, without = (log_densities(x, y, ~test, test) for x in (np.column_stack([ones, rows["x"]]), ones))
        assert found["gain_exact"][test].tolist() == pytest.approx(with_x - without)

    for clash in (["--per-row", tmp_path / "table.csv"], ["--per-row", tmp_path / "a.csv", "-o", tmp_path / "a.csv"]):
        assert cli("compare", tmp_path / "table.csv", *formulas, *clash).exit_code == 2


def test_rows_of_one_formula_get_ten_folds(table, tmp_path):
    row = compare("y ~ x", "y ~ 1", table.assign(text_id=table.index // 10), per_row=tmp_path / "rows.parquet")
    rows = pd.read_parquet(tmp_path / "rows.parquet")
    assert rows["fold"].nunique() == 10
    assert rows["gain_x"].mean() == pytest.approx(row["held_out_gain"].item())
