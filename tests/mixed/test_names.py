"""A column's name or a level is never code, and never changes a number."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eyetools import InputError, lmer

pytestmark = pytest.mark.needs_r

# If one of these ran as R code, it would leave the file `ran` in the test's own folder.
CODE = ["file.create('ran')", "a`=file.create('ran'),`b", '");file.create("ran");("', "x\nfile.create('ran')"]
ODD = [
    "Reader Id",
    "a\\q",
    "Größe",
    "词",
    "1",
    "if",
    "a:b",
    "a|b",
    "#",
    "'",
    "%s",
    "..1",
    ".used",
    "NULL",
    "X1_",
    "a, b",
]
RESERVED = ["model_data", "contrast", "df", "T", "response", "outlying", "log", "model"]
ROLES = ("y", "x", "f", "g", "item", "w")
FORMULA = "log({y}) ~ {x} * {f} + (1 + {x} || {g}) + (1 | {g}:{f}) + (1 | {item})"
# Runs each script, and compares each saved model with the script's.
IN_R = """
for (folder in commandArgs(TRUE)) {
  script <- new.env()
  capture.output(suppressMessages(source(file.path(folder, "model.R"), script)))
  saved <- readRDS(file.path(folder, "model.rds"))
  stopifnot(isTRUE(all.equal(coef(summary(saved)), coef(summary(script$model)), 1e-4, check.attributes = FALSE)))
  cat(format(lme4::fixef(script$model), digits = 12), "\\n")
}
"""


def quoted(name):
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`").replace("\n", "\\n") + "`"


def fit_with(names, levels):
    """The same data and every option that takes a name, under these names and levels."""
    rng = np.random.default_rng(1)
    g, item, x = np.repeat(np.arange(8), 18), np.tile(np.arange(6), 24), rng.normal(size=144)
    f = rng.permutation(np.arange(144) % 3)
    effects = rng.normal(size=(5, 24))
    y = np.exp(
        5 + (effects[0, g] + effects[1, g] * x + effects[2, 3 * g + f] + effects[3, item] + rng.normal(size=144)) / 9
    )
    columns = {"y": y, "x": x, "f": np.array(levels)[f], "g": g, "item": item, "w": rng.random(144)}
    code = {role: quoted(name) for role, name in names.items()}
    formula = FORMULA.format(**code)
    return lmer(
        formula,
        pd.DataFrame(columns).rename(columns=names),
        **{"where": f"{code['w']} > 0.05", "trim_sd": 2.2, "trim_by": [names["g"]], "factor": [names["f"]]},
        **{"levels": {names["f"]: levels}, "contrast": {names["f"]: "sum"}, "reference": {names["f"]: levels[0]}},
        **{"scale": [names["x"]], "means": code["f"], "curve": [names["x"]], "labels": {names["x"]: levels[1]}},
        **{"against": formula.replace(f"{code['x']} * ", f"{code['x']} + ", 1), "folds": 2, "fold_by": names["item"]},
        simplify=True,
    )


def numbers_of(fit):
    tables = (fit.fixed, fit.random, fit.vif, fit.means, fit.pairs, fit.curves, fit.residuals())
    parts = [table.select_dtypes("number").to_numpy().ravel() for table in tables]
    return np.concatenate([*parts, [fit.n_obs, fit.comparison["chisq"], fit.held_out["gain"]]])


def test_hostile_names_and_levels_change_nothing_in_any_option_or_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = fit_with(dict(zip(ROLES, ROLES, strict=True)), ["p", "q", "r"])
    rng = np.random.default_rng(0)
    folders = []
    for round_, hostile_group in enumerate(CODE):
        others = rng.permutation([name for name in CODE + ODD + RESERVED if name != hostile_group]).tolist()
        names = dict(zip(ROLES, others, strict=False)) | {"g": hostile_group}
        levels = rng.permutation(CODE + ODD)[:3].tolist()
        fit = fit_with(names, levels)
        assert numbers_of(fit) == pytest.approx(numbers_of(plain), rel=1e-4, abs=1e-7, nan_ok=True), (names, levels)
        result = fit.to_dict()
        assert set(result["variables"]) == {names[role] for role in ROLES[:5]}
        assert (result["coding"][0]["factor"], result["coding"][0]["levels"]) == (names["f"], [*levels[1:], levels[0]])
        assert names["g"] in result["groups"]
        folders.append(folder := Path(f"out{round_}"))
        folder.mkdir()
        # The figures and reports take seconds, so only one round has them.
        fit.save(*[folder / f"model.{end}" for end in ("R", "rds", "csv", "json", "tex", "md")] if round_ else [folder])
    done = subprocess.run(
        ["Rscript", "-", *folders], input=IN_R, env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    estimates = np.array([line.split() for line in done.stdout.splitlines()], dtype=float)
    assert estimates == pytest.approx(np.tile(plain.fixed["estimate"], (len(CODE), 1)), abs=1e-6)
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize("name", ["name-like-code", "backtick-in-name", "backslash-in-name"])
def test_an_odd_name_in_a_file_is_fitted_and_reported_under_that_name(cases, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    table = pd.read_csv(cases / f"{name}.csv")
    group, _, _, predictor, _ = table.columns
    formula = f"gaze ~ {quoted(predictor)} + ({quoted(predictor)} || {quoted(group)})"
    fit = lmer(formula, cases / f"{name}.csv", retry=False)
    assert fit.fixed["term"][1] in (predictor, quoted(predictor))
    assert fit.random["group"][0] == group
    assert not list(tmp_path.iterdir())


def test_a_message_gives_the_real_name_and_a_remedy_that_is_safe_to_paste(cli, tmp_path):
    pd.DataFrame({"y": [1, 3, 2, 5], "my dose": [1, 2, 3, 3], "Gaze (ms)": [0, 1, 2, 3]}).to_csv(tmp_path / "t.csv")
    assert "--factor 'my dose'." in cli("lmer", tmp_path / "t.csv", "--formula", "y ~ `my dose`").stderr
    with pytest.raises(InputError, match=r"^log\(`Gaze \(ms\)`\) is not a finite .* where=\"`Gaze \(ms\)` > 0\""):
        lmer("log(`Gaze (ms)`) ~ y", tmp_path / "t.csv")
