"""Smooths, beside mgcv run by hand in a separate R."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools import InputError, compare, lmer

pytestmark = pytest.mark.needs_r

SMALL = "log(gaze) ~ cond + s(x) + te(z, u, k = 3) + (1 + x || reader_id)"
WORDS = "(1 | text_id:word_index)"


@pytest.fixture(scope="module")
def table():
    """Simulated: 4 texts of 51 words, each read by 3 of 6 readers. Gaze bends with x, which belongs to the word."""
    random = np.random.default_rng(0)
    word = np.repeat(range(204), 3)
    reader = (word + np.tile([0, 2, 4], 204) + word // 51) % 6
    x = random.uniform(0, 10, 204)[word]
    rows = pd.DataFrame(
        {
            "reader_id": [f"r{number}" for number in reader],
            "text_id": [f"t{number}" for number in word // 51],
            "word_index": word % 51 + 1,
            "cond": random.choice(["a", "b"], 612),
            "x": x,
            "z": random.normal(size=612),
            "u": random.uniform(size=612),
            "n": random.integers(1, 30, 612),
        }
    )
    of_groups = random.normal(0, 20, 6)[reader] + random.normal(0, 12, 204)[word] + random.normal(0, 9, 4)[word // 51]
    effects = 14 * np.sin(x / 2) + random.normal(0, 3, 6)[reader] * x + 9 * rows["z"] * rows["u"]
    share = random.binomial(rows["n"], stats.logistic.cdf(np.sin(x / 2) + reader / 5)) / rows["n"]
    return rows.assign(gaze=250 + of_groups + effects + random.normal(0, 20, 612), share=share)


@pytest.fixture(scope="module")
def by_hand(table, r_bin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mgcv")
    table.to_csv(folder / "study.csv", index=False)
    script = Path(__file__).with_name("smooths_by_hand.R")
    return json.loads(subprocess.check_output([r_bin / "Rscript", script], cwd=folder))


@pytest.fixture(scope="module")
def small(table):
    return lmer(SMALL, table, means="cond", labels={"x": "Strangeness"})


@pytest.fixture(scope="module")
def large(table):
    return lmer(f"gaze ~ s(x) + {WORDS}", table, curve="x", against=f"gaze ~ x + {WORDS}")


def assert_same(fit, expected, tests=("edf", "ref_df", "statistic", "p_value")):
    smooths = fit.smooths.dropna()[list(tests)].to_numpy()
    assert smooths == pytest.approx(np.array(expected["smooths"])[: len(smooths), : len(tests)], rel=1e-6, abs=1e-9)
    fixed = fit.fixed[["estimate", "std_error", "statistic", "p_value"]].to_numpy()
    assert fixed == pytest.approx(np.array(expected["fixed"]), rel=1e-6, abs=1e-9)
    assert (fit.log_lik, fit.aic) == pytest.approx((expected["log_lik"], expected["aic"]))


def test_a_model_equals_gam(small, by_hand):
    assert_same(small, by_hand["small"])
    assert small.smooths["term"].tolist() == ["s(x)", "te(z,u)"]
    assert small.random["std_dev"].tolist() == pytest.approx(by_hand["std_devs"], rel=1e-6)
    assert small.random[["group", "term"]].iloc[1].tolist() == ["reader_id", "x"]
    assert (small.to_dict()["engine"], small.reml, small.converged) == ("gam", True, True)


def test_curves_surfaces_and_means_equal_its_predictions(small, by_hand):
    for column in ("estimate", "std_error"):
        assert small.curves[column].tolist() == pytest.approx(by_hand["curve"][column])
    assert small.curves["response"].tolist() == pytest.approx(np.exp(by_hand["curve"]["estimate"]))
    surface = small.surfaces
    places = [surface[name].rank(method="dense").astype(int) - 1 for name in ("value", "other_value")]
    expected = np.array(by_hand["surface"]["estimate"])[places[0] + 25 * places[1]]
    assert surface["estimate"].tolist() == pytest.approx(expected)
    assert small.pairs["estimate"].item() == pytest.approx(-by_hand["small"]["fixed"][1][0])
    assert small.pairs["p_value"].item() == pytest.approx(by_hand["small"]["fixed"][1][3])


def test_a_surface_is_left_out_where_there_are_no_data(table):
    along_a_line = table.assign(u=table["z"] + table["u"] / 2)
    surface = lmer("gaze ~ te(z, u, k = 3)", along_a_line).surfaces
    assert (surface["other_value"] - surface["value"]).between(-1, 1.5).all()


def test_means_hold_and_withhold_what_emmeans_does(table):
    rows = table.assign(half=table["word_index"] % 2, size=np.where(table["u"] > 0.5, "large", "small"))
    rows = rows.query("cond == 'a' or size == 'large'")
    formula = "gaze ~ cond * size + half + I(n > 5) + x"
    by_lm = lmer(formula, rows, means="cond * size").means
    # Any smooth in hand makes mgcv fit this formula too.
    by_gam = lmer(formula, rows, means="cond * size", against="gaze ~ s(z, k = 3)").means
    assert by_lm["estimate"].isna().sum() == 1
    assert by_gam["estimate"].tolist() == pytest.approx(by_lm["estimate"].tolist(), nan_ok=True)


def test_curves_by_a_factor_weights_shares_and_random_curves(table, by_hand):
    by_level = lmer("gaze ~ cond + s(x, by = cond)", table, weights="n")
    assert_same(by_level, by_hand["by_level"])
    assert by_level.curves.query("level == 'b'")["estimate"].iloc[[0, -1]].tolist() == pytest.approx(by_hand["level_b"])
    assert [text.get_text() for text in by_level.plot("curves").axes[0].get_legend().texts] == ["cond a", "cond b"]
    assert_same(
        lmer("share ~ s(x) + s(reader_id, bs = 're')", table, family="binomial", weights="n"), by_hand["shares"]
    )
    curves = lmer("gaze ~ s(x) + s(x, reader_id, bs = 'fs', k = 4, m = 1)", table)
    assert_same(curves, by_hand["random_curves"])
    assert curves.smooths["edf"][1] == pytest.approx(by_hand["random_curves"]["smooths"][1][0])


def test_a_large_model_equals_bam_and_has_the_tests_of_gam(large, by_hand):
    assert large.to_dict()["engine"] == "bam"
    assert_same(large, by_hand["large"], tests=["edf"])
    # bam's own summary is off where the words' intercepts span a smooth.
    assert large.smooths["statistic"].item() == pytest.approx(by_hand["large_by_gam"]["smooths"][0][2], rel=0.01)
    edf, _, _, p_value = by_hand["bend"]
    assert p_value < 0.01
    assert large.curve_tests[["df", "p_value"]].iloc[0].tolist() == pytest.approx([edf, p_value], rel=0.02)


def test_models_are_compared_by_their_marginal_likelihoods(table, large, by_hand):
    row = compare("gaze ~ s(x) + (1 | text_id)", "gaze ~ x + (1 | text_id)", table).iloc[0]
    assert (row["delta_log_lik"], row["df"]) == pytest.approx((by_hand["gain"], 1), rel=1e-5)
    assert row["p_value"] == pytest.approx(stats.chi2.sf(2 * by_hand["gain"], 1), rel=1e-4)
    # bam's smoothing parameters are those of REML, where the likelihood is a little lower.
    assert large.comparison["delta_log_lik"] == pytest.approx(by_hand["large_gain"], abs=0.15)
    assert compare("gaze ~ s(x) + s(z)", "gaze ~ s(x)", table)["df"].item() == 2
    assert np.isnan(compare("gaze ~ s(x) + u + z", "gaze ~ s(z)", table)["p_value"].item())
    assert not compare("gaze ~ s(x) + z + offset(n)", "gaze ~ s(x)", table)["nested"].item()
    with pytest.raises(InputError, match="Swap"):
        compare("gaze ~ x", "gaze ~ s(x)", table)


def test_the_held_out_gain_of_each_row(table, by_hand, tmp_path):
    groups = "(1 | reader_id) + (1 | text_id)"
    path = tmp_path / "rows.csv"
    row = compare(
        {"bend": f"gaze ~ s(x) + {groups}"}, f"gaze ~ x + {groups}", table, folds=4, weights="n", per_row=path
    )
    assert pd.read_csv(path)["gain_bend"].tolist() == pytest.approx(by_hand["per_row"], abs=1e-5)
    assert row["held_out_gain"].item() == pytest.approx(np.mean(by_hand["per_row"]), abs=1e-6)


def test_a_held_out_group_raises_no_warning(table):
    """The largest text is left out in one fold."""
    fit = lmer("gaze ~ s(z, k = 3) + (1 | text_id)", table[:500], against="gaze ~ (1 | text_id)", folds=4)
    assert fit.to_dict()["messages"] == []


def test_the_script_repeats_the_fit_and_its_test(large, r_bin, tmp_path):
    large.save(tmp_path / "model.R")
    printed = subprocess.check_output([r_bin / "Rscript", tmp_path / "model.R"], text=True)
    figures = re.search(r"^s\(x\) +(\S+) +(\S+) +(\S+)", printed, re.MULTILINE).groups()
    assert list(map(float, figures)) == pytest.approx(large.smooths.iloc[0, 1:4].tolist(), rel=1e-4)
    assert float(printed.split()[-2]) == pytest.approx(large.comparison["chisq"], rel=1e-5)


def test_the_report_has_the_smooths_their_figures_and_their_methods(small, large, tmp_path):
    small.save(tmp_path / "results")
    assert {"curves.png", "surfaces.png", "smooths.csv"} <= {path.name for path in (tmp_path / "results").iterdir()}
    tidy = pd.read_csv(tmp_path / "results" / "model.csv").query("effect == 'smooth'")
    assert tidy["df"].tolist() == pytest.approx(small.smooths["edf"].tolist())
    report = (tmp_path / "results" / "report.html").read_text(encoding="utf-8")
    assert "Fast stable restricted maximum likelihood" in report and "lmerTest" not in report
    assert small.plot("curves").axes[0].get_xlabel() == "Strangeness"
    assert "the function gam of mgcv" in small.methods()
    assert "discretised covariates (Wood et al., 2017)" in large.methods()
    assert "marginal likelihoods at the REML estimates" in large.methods()


def test_names_scales_and_missing_rows_change_nothing(table):
    plain = lmer("gaze ~ s(x) + ns(z, 2) + (1 | reader_id)", table[1:])
    odd = table.rename(columns={"x": "my x", "reader_id": "Reader Id"}).assign(
        gaze=table["gaze"].mask(table.index == 0)
    )
    fit = lmer("gaze ~ s(`my x`) + ns(z, 2) + (1 | `Reader Id`)", odd, scale="my x", where="!is.na(gaze)")
    assert fit.smooths["term"].item() == "s(`my x`)"
    for column in ("value", "estimate"):
        assert fit.curves[column].tolist() == pytest.approx(plain.curves[column].tolist(), rel=1e-5)


@pytest.mark.parametrize(
    ("terms", "remedy"),
    [
        ("s(x) + (x | reader_id)", r"Write \(x \|\| reader_id\)"),
        ("s(x) + cond + (cond || reader_id)", r"\(1 \| reader_id:cond\)"),
        ("s(x) + (0 + log(n) | reader_id)", "must be a column"),
        ("s(x) * cond", "by = cond"),
        ("(s(x) | reader_id)", 'bs = "fs"'),
        ("s(x, by = cond)", "Add cond to the formula"),
        ("s(cond)", "needs a column of numbers"),
        ("x + s(x)", "holds the straight line"),
        ("s(x) + I(x < 99)", "is TRUE in every row"),
        ("s(x + z)", r"inside I\(\)"),
        ("s(scale(x))", "Make it a column"),
        ("s(x) + I(z - mean(z))", "another value"),
        ("s(x, 5)", "k = 5"),
        ("s(x, k = 5000)", "at most 100"),
        ("te(x, z, u, k = 50)", "Lower its k"),
        ("s(x, k = n)", "plain values"),
        ("s(x, xt = 1)", "takes only"),
        ("s(x, bs = 'mrf')", "must be one of"),
        ("s(x, k = system('ls'))", "not allowed"),
        ("s(x, reader_id, bs = 're')", "lme4's way"),
        ("s(round(u * 3))", "a k of no more than"),
        ("s(word_index) + (1 | word_index)", "both a number and a group"),
    ],
)
def test_a_formula_that_mgcv_would_change_or_fail_on_is_refused(table, terms, remedy):
    with pytest.raises(InputError, match=remedy):
        lmer(f"gaze ~ {terms}", table)


def test_what_smooths_cannot_do_is_refused(table):
    with pytest.raises(InputError, match="is for lme4's models"):
        lmer("gaze ~ s(x) + (1 | reader_id)", table, simplify=True)
    many = pd.concat([table.assign(text_id=table["text_id"] + str(k), x=table["x"] + k / 99) for k in range(40)])
    with pytest.raises(InputError, match="8,160 random effects"):
        lmer(f"gaze ~ s(x) + {WORDS}", many)
    curves = "s(x, reader_id, bs = 'fs', k = 3)"
    with pytest.raises(InputError, match="no curve of its own"):
        compare(f"gaze ~ s(x) + {curves}", f"gaze ~ x + {curves}", table, folds=2, fold_by="reader_id")
