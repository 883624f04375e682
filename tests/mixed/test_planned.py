"""The option `hypothesis`: each coefficient estimates its weighted sum, and a faulty one is refused."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from eyetools import InputError, compare, lmer, power
from eyetools.hypotheses import Hypothesis
from eyetools.mixed.hypotheses import check_hypotheses, read_hypotheses
from eyetools.report.hypotheses import hypothesis_in_words
from eyetools.report.labels import Labels

pytestmark = pytest.mark.needs_r

LEVELS = {"cond": ["a", "b", "c"], "deg": ["0", "20"], "my f": ["x y", "0.5", "-1", "é"], "cond.x": ["1", "2"]}


@pytest.fixture
def four_cells(two_by_two):
    """The experiment with its four cells as one factor, and with another factor of the items."""
    table = two_by_two.assign(cell=two_by_two["a"] + two_by_two["b"], half=np.where(two_by_two["item"] < 12, "p", "q"))
    return table.drop(index=range(0, 200, 7))


@pytest.mark.parametrize(
    ("text", "factor", "weights"),
    [
        ("cond.b - cond.a", "cond", [-1, 1, 0]),
        ("(cond.a + Cond.b)/2 − cond.c", "cond", [0.5, 0.5, -1]),
        ("-(cond.a - cond.b) * 2 + cond.b/2 - 1/2 * cond.c", "cond", [-2, 2.5, -0.5]),
        ("0.5*deg.0 - .5e0*deg.20", "deg", [0.5, -0.5]),
        ("`my f.x y` - `my f`.0.5", "my f", [1, -1, 0, 0]),
        ("my_f.`-1` - my_f.é", "my f", [0, 0, 1, -1]),
        ("cond.x.2 - cond.x.1", "cond.x", [-1, 1]),
    ],
)
def test_a_weighted_sum_is_read(text, factor, weights):
    (hypothesis,) = read_hypotheses({"my test": text}, LEVELS)
    assert hypothesis == Hypothesis("my test", factor, dict(zip(LEVELS[factor], weights, strict=True)))
    assert list(hypothesis.weights) == LEVELS[factor]


@pytest.mark.parametrize(
    ("given", "message", "needs_levels"),
    [
        ("cond.b - cond.a", "takes a name", False),
        ("h=cond.a", "sum to 1 and not to 0", False),
        ("h=0.33*cond.a + 0.66*cond.b - cond.c", "sum to -0.01", False),
        ("h=cond.a - cond.a", "cancel out", False),
        ("h=cond.a - cond.b - 10", "has a constant", False),
        ("h=3", "names no level", False),
        ("h=cond.a * cond.b", "multiplies or divides by a level", False),
        ("h=1/cond.a - 1/cond.b", "multiplies or divides by a level", False),
        ("h=(cond.a - cond.b)/0", "not a finite number", False),
        ("h=file.create('ran')", "can only add and subtract", False),
        ("h=cond.a > cond.b", "can only add and subtract", False),
        ("h=cond.very low - cond.a", "backticks", False),
        ("h=b - a", "not a factor, a dot and a level", False),
        ("a:b=cond.a - cond.b", "cannot be called", False),
        (["h=cond.a - cond.b", "h=cond.a - cond.c"], "Two hypotheses are called h", False),
        ("h=cnod.a - cnod.b", "no factor of the model. Did you mean cond", True),
        ("h=deg.0 - deg.200", "'200', which is no level of deg. Did you mean 20", True),
        ("h=cond.a - deg.0", "levels of cond and deg", True),
        ("deg=deg.0 - deg.20", "the name of a column", True),
        (["h=cond.a - cond.b", "g=2*cond.b - 2*cond.a"], "g follows from h", True),
        (["h=deg.0 - deg.20", "g=deg.20 - deg.0"], "at most 1 of the 2", True),
    ],
)
def test_a_faulty_hypothesis_is_refused_with_its_fault(given, message, needs_levels):
    with pytest.raises(InputError, match=message):
        read_hypotheses(given, LEVELS)
    if needs_levels:
        check_hypotheses(given)
    else:
        with pytest.raises(InputError, match=message):
            check_hypotheses(given)


def test_each_coefficient_is_its_sum_of_the_cells_means():
    rng = np.random.default_rng(3)
    for _ in range(8):
        levels = list("abcdef"[: rng.integers(2, 7)])
        cells = [(level, other) for level in levels for other in "xy" for _ in range(rng.integers(2, 6))]
        table = pd.DataFrame(cells, columns=["f", "g"]).assign(y=rng.normal(size=len(cells)))
        means = table.groupby(["f", "g"])["y"].mean().unstack()
        weights = rng.normal(size=(rng.integers(1, len(levels)), len(levels))) * 10.0 ** rng.integers(-2, 3)
        weights -= weights.mean(axis=1, keepdims=True)
        sums = [
            " + ".join(f"{weight} * f.{level}" for weight, level in zip(row, levels, strict=True)) for row in weights
        ]
        fit = lmer(
            "y ~ f * g", table, hypothesis={f"h{k}": text for k, text in enumerate(sums)}, contrast={"g": "half"}
        )
        estimates = fit.fixed.set_index("term")["estimate"]
        assert len(estimates) == 2 * len(levels)
        assert estimates["gy"] == pytest.approx((means["y"] - means["x"]).mean())
        for k, row in enumerate(weights):
            assert estimates[f"h{k}"] == pytest.approx(row @ means.mean(axis=1))
            assert estimates[f"h{k}:gy"] == pytest.approx(row @ (means["y"] - means["x"]))


IN_LME4 = """
d <- read.csv("table.csv", stringsAsFactors = TRUE)
contrasts(d$cell) <- MASS::ginv(rbind(c(-1, 1, 0, 0), c(-1, -1, 1, 1) / 2, c(0, 0, -1, 1)))
contrasts(d$half) <- c(-0.5, 0.5)
model <- lmerTest::lmer(log(gaze) ~ cell * half + (1 | subj) + (1 | item), d)
cat(format(coef(summary(model))[, 1:3], digits = 17), file = "lme4")
source("fit.R")
cat(format(fixef(model), digits = 17), file = "script")
"""


def test_the_fit_and_its_script_agree_with_lme4_under_any_names(four_cells, tmp_path):
    four_cells.to_csv(tmp_path / "table.csv", index=False)
    hypotheses = {
        "hiy": "`the cell`.hiy - `the cell`.hix",
        "low vs. high": "(the_cell.lox + the_cell.loy)/2 - (the_cell.hix + the_cell.hiy)/2",
        "b_&_lo": "the_cell.loy - the_cell.lox",
        "late": "half.q - half.p",
    }
    table = four_cells.rename(columns={"cell": "the cell"})
    formula = "log(gaze) ~ `the cell` * half + (1 | subj) + (1 | item)"
    fit = lmer(formula, table, hypothesis=hypotheses, labels={"late": "lateness"}, means="half")
    names = list(hypotheses)
    assert list(fit.fixed["term"]) == ["(Intercept)", *names, *(f"{name}:late" for name in names[:3])]
    fit.save(tmp_path / "fit.R", tmp_path / "fit.md", tmp_path / "fit.tex")
    subprocess.run(["Rscript", "-e", IN_LME4], cwd=tmp_path, check=True, capture_output=True)
    figures = fit.fixed[["estimate", "std_error", "df"]].to_numpy().T.ravel()
    assert figures == pytest.approx(np.loadtxt(tmp_path / "lme4"), rel=1e-3)
    assert np.loadtxt(tmp_path / "script") == pytest.approx(fit.fixed["estimate"], abs=1e-6)

    report = (tmp_path / "fit.md").read_text(encoding="utf-8")
    assert "Low vs. high ((lox + loy) / 2 − (hix + hiy) / 2)" in report
    assert "Hiy × lateness" in report
    assert r"b\_\&\_lo" in (tmp_path / "fit.tex").read_text(encoding="utf-8").lower()
    assert "hypothesis matrix (Schad et al., 2020), so as to estimate lateness (q − p)." in fit.methods()


def test_slopes_are_named_and_simplified_and_the_coding_is_completed(four_cells):
    formula = "log(gaze) ~ cell * half + (cell | subj) + (1 | item)"
    fit = lmer(formula, four_cells, hypothesis="my gap=cell.loy - cell.hix")
    assert list(fit.fixed["term"][:4]) == ["(Intercept)", "my gap", "cell.rest1", "cell.rest2"]
    assert "my gap" in set(fit.random["term"]) & set(fit.random["with_term"])
    assert "two orthogonal contrasts completed the coding" in fit.methods()
    assert any("tested where half is p" in text for text in fit.notes)
    planned = lmer(formula, four_cells, hypothesis="my gap=cell.loy - cell.hix", simplify=True)
    assert planned.converged
    assert planned.fixed["estimate"][1] == pytest.approx(fit.fixed["estimate"][1], abs=0.005)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("gaze ~ cell", {"contrast": {"Cell": "sum"}}, "cannot have a `contrast` too"),
        ("gaze ~ cell", {"reference": {"cell": "lox"}}, "cannot have a `reference` too"),
        ("gaze ~ cell", {"where": "cell != 'hix'"}, "needs rows in which cell is hix"),
        ("gaze ~ cell", {"compute": "gaze=ifelse(cell == 'hix', NA, gaze)"}, "needs rows in which cell is hix"),
        ("gaze ~ cell", {"compute": "h=1"}, "the name of a column"),
        ("gaze ~ a", {}, "no factor of the model"),
        ("gaze ~ 0 + cell", {}, "would not be tested"),
        ("gaze ~ cell:len", {}, "would not be tested"),
        ("gaze ~ factor(cell)", {}, "stands by itself"),
        ("gaze ~ cell + half", {"hypothesis": "halfq=cell.hiy - cell.hix"}, "another of the model's terms"),
    ],
)
def test_a_hypothesis_that_the_model_would_not_test_is_refused(four_cells, formula, options, message):
    with pytest.raises(InputError, match=message):
        lmer(formula, four_cells, **{"hypothesis": "h=cell.hiy - cell.hix"} | options)


def test_a_level_that_no_hypothesis_names_may_be_left_out(four_cells):
    fit = lmer("gaze ~ cell", four_cells, hypothesis="h=cell.hiy - cell.hix", where="cell != 'loy'")
    means = four_cells.groupby("cell")["gaze"].mean()
    assert fit.fixed["estimate"][1] == pytest.approx(means["hiy"] - means["hix"])
    assert len(fit.fixed) == 3


def test_compare_tests_a_main_effect_as_the_mean_over_the_planned_factor(four_cells):
    formulas = "gaze ~ cell * half", "gaze ~ cell + cell:half"
    planned = compare(*formulas, four_cells, hypothesis="h=cell.hiy - cell.hix")
    assert planned["chisq"][0] == pytest.approx(compare(*formulas, four_cells, contrast={"cell": "sum"})["chisq"][0])


def test_power_is_that_of_the_planned_comparison():
    result = power(
        "y ~ prev + (1 | reader_id) + (1 | item)",
        levels={"cond": ["1", "2", "3"]},
        compute="prev=c('valid', 'orth', 'mask')[cond]",
        hypothesis=["PB=prev.mask - prev.valid", "half=0.5*prev.mask - 0.5*prev.orth"],
        effect={"PB": 100, "half": 0},
        sd={"reader_id": 10, "item": 10, "residual": 30},
        readers=12,
        items=12,
        simulations=10,
        cores=1,
    )
    found = result.table.set_index("term")["power"]
    assert found["PB"] == 1
    assert found["half"] <= 0.2
    assert "PB (mask" in str(result)


def test_numbers_as_levels_are_worded_with_their_factor():
    hypothesis = Hypothesis("h", "deg", {"0": -1, "20": 1})
    assert hypothesis_in_words(hypothesis, Labels()) == "deg 20 − deg 0"
    assert hypothesis_in_words(hypothesis, Labels({"deg.0": "clear", "deg.20": "blurred"})) == "blurred − clear"


def test_a_published_study(cli, corpora, tmp_path):
    hypotheses = ["PB=prev.mask - prev.valid", "Orth=prev.mask - prev.orth", "clear=0.5*deg.0 - 0.5*deg.20"]
    flags = [part for text in hypotheses for part in ("--hypothesis", text)]
    formula = "log(GD) ~ prev * deg + (deg | sub) + (1 | item)"
    table = corpora / "papers/preview-2b/data/target.csv"
    assert cli("lmer", table, "--formula", formula, *flags, "-o", tmp_path / "fit.csv").exit_code == 0
    fixed = pd.read_csv(tmp_path / "fit.csv").query("effect == 'fixed'").set_index("term")["statistic"]
    # The authors' own t values.
    published = {"PB": 10.73, "Orth": 6.48, "clear": -8.14, "PB:clear": 4.36, "Orth:clear": 2.10}
    assert fixed[1:].to_dict() == pytest.approx(published, abs=0.01)
