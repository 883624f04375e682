"""The main job as users run it: the demo, the doctor, and the UCL corpus."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import eyetools
from eyetools.examples.demo import FORMULA


def rscript(r_bin, *arguments):
    return subprocess.run([r_bin / "Rscript", *arguments], capture_output=True, text=True, check=True).stdout


@pytest.mark.needs_r
def test_the_demo_runs_the_main_job_and_says_that_it_is_simulated(cli, tmp_path):
    result = cli("demo", "-o", tmp_path)
    assert result.exit_code == 0
    assert "simulated" in result.stdout.splitlines()[0]
    again = json.loads(cli("lmer", tmp_path / "table.csv", "--formula", FORMULA, "--json").stdout)
    assert (again["simulated"], again["singular"], again["converged"]) == (True, False, True)
    spreads = {row["group"]: row["std_dev"] for row in again["random"]}
    assert spreads["reader_id"] == pytest.approx(0.12, abs=0.05)  # planted
    assert f"{again['n_obs']:,}" in result.stdout


@pytest.mark.needs_r
def test_ucl_from_features_to_lmer_equals_lme4_run_directly(cli, corpora, r_bin, tmp_path):
    table = tmp_path / "ucl.csv"
    assert "in-sample" in cli("features", corpora / "ucl", "-o", table).stderr
    rows = pd.read_csv(table, keep_default_na=False, na_values="")
    published = pd.read_csv(corpora / "ucl/eyetracking.fix.txt", sep="\t", keep_default_na=False, quoting=3)
    assert len(rows) == 96_824
    assert rows["word"].fillna("-").tolist() == published["word"].tolist()
    assert rows["nfd"].tolist() == published["fix_duration"].tolist()
    assert rows[["surprisal", "eyelm_predictability"]].isna().sum().tolist() == [2088, 2088]

    fit = json.loads(cli("lmer", table, "--formula", FORMULA, "--json").stdout)
    # The derivatives only serve lme4's check of convergence.
    control = "lme4::lmerControl(calc.derivs = FALSE)"
    script = f"m <- lme4::lmer({FORMULA}, read.csv(commandArgs(TRUE)), control = {control});"
    script += "cat(sprintf('%.12g', c(nobs(m), coef(summary(m))[, 1:2])))"
    direct = rscript(r_bin, "-e", script, table)
    fixed = pd.DataFrame(fit["fixed"])
    found = [fit["n_obs"], *fixed["estimate"], *fixed["std_error"]]
    assert found == pytest.approx([float(value) for value in direct.split()], abs=1e-6)
    assert fit["n_obs"] + fit["n_dropped"] == 96_824


@pytest.mark.needs_r
def test_the_doctor_finds_r(cli, r_bin):
    lines = {line.split()[1]: line.split() for line in cli("doctor").stdout.splitlines()}
    assert [lines[name][0] for name in ("Python", "R", "lme4", "device")] == ["ok"] * 4
    assert lines["R"][2] == rscript(r_bin, "-e", "cat(format(getRversion()))")


@pytest.mark.skipif(os.name == "nt", reason="R would be found in the registry")
def test_on_a_bare_machine_the_doctor_gives_a_remedy_for_each_lack(tmp_path):
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("R_", "HF_"))}
    bare |= {"PATH": str(tmp_path), "HF_HOME": str(tmp_path)}
    result = subprocess.run([sys.executable, "-m", "eyetools", "doctor"], env=bare, capture_output=True, text=True)
    lacks = {line.split()[1]: line for line in result.stdout.splitlines() if line.startswith("MISSING")}
    assert {"R", "lme4", "openai-community/gpt2"} <= set(lacks)
    assert "install.packages" in lacks["lme4"]
    assert "eyetools demo" in lacks["openai-community/gpt2"]


@pytest.mark.needs_r
def test_the_example_export_holds_the_effects_that_it_says(cli, tmp_path):
    assert cli("example", "-o", tmp_path).exit_code == 0
    table = eyetools.features(tmp_path, "reader-word", "none", drop_short=80).query("word_index == target")
    assert table.groupby(["item", "freq", "plaus"]).size().tolist() == [8] * 64
    fit = eyetools.lmer(
        "log(gaze) ~ freq + plaus + (freq|reader_id) + (1|item)", table, reference={"plaus": "plausible"}
    )
    assert fit.fixed["estimate"][1:].tolist() == pytest.approx([0.15, 0.08], abs=0.04)
    assert fit.to_dict()["simulated"]
    assert cli("example", "-o", tmp_path).exit_code == 0
    (tmp_path / "my-report.tsv").touch()
    assert "already holds files" in cli("example", "-o", tmp_path).stderr
