"""No run may harm a user's file, a preregistration, an input or another run's results."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import eyetools
from eyetools import InputError

pytestmark = pytest.mark.needs_r
SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture
def run(cli, cases, tmp_path, monkeypatch):
    """`analyze experiment` of a small table, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(cases / "small-experiment.csv", "small.csv")
    quick = ["small.csv", "--factors", "cond", "--measures", "gaze", "--random", "intercepts"]
    return lambda *more: cli("analyze", "experiment", *([] if "--config" in more else quick), *more, "--cores", 1)


def files_in(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_a_users_own_and_edited_files_stay(run):
    Path("own").mkdir()
    for name in ("results.docx", "tests.csv"):
        Path("own", name).write_text("mine")
    assert "results.docx would be lost" in run("-o", "own").stderr
    assert files_in("own") == {"results.docx": b"mine", "tests.csv": b"mine"}
    Path("own", "results.docx").unlink()
    assert [run("-o", "own").exit_code for _ in range(2)] == [0, 0]
    assert Path("own", "tests.csv").read_text() == "mine"
    Path("own", "results.docx").write_text("edited")
    before = files_in("own")
    assert "has been changed since" in run("-o", "own").stderr
    assert files_in("own") == before


def test_a_plan_is_never_written_over_and_departures_are_reported(run):
    assert run("--plan", "-o", "pre").exit_code == run("--plan", "-o", "pre").exit_code == 0
    plan = files_in("pre")
    for more in (
        ["--config", "pre/study.toml", "--trim-sd", 2],
        ["--config", "pre/study.toml"],
        ["--plan", "--alpha", 0.1],
        [],
    ):
        assert run(*more, "-o", "pre").exit_code == 2
    assert files_in("pre") == plan
    done = run("--config", "pre/study.toml", "--alpha", 0.1, "--factors", "cond", "-o", "results")
    assert "--alpha was 0.1. In the plan it was 0.05." in done.stdout
    assert "--factors" not in done.stdout
    assert "Departures from the plan" in Path("results", "report.html").read_text(encoding="utf-8")


def test_a_scripts_data_replace_no_file_of_the_users(cli, cases, tmp_path):
    def fit():
        return cli("lmer", cases / "reader-score.csv", "--formula", "gaze ~ cond", "-o", tmp_path / "model.R")

    (own := tmp_path / "model.data.csv").write_text("mine")
    assert (fit().exit_code, own.read_text()) == (2, "mine")
    own.unlink()
    assert fit().exit_code == fit().exit_code == 0


def test_results_are_not_contradicted_and_inputs_not_overwritten(run, cli, cases):
    assert run("-o", "out").exit_code == 0
    before = files_in("out")
    materials = ["analyze", "materials", cases / "stimuli.csv", "--factors", "freq", "--add", "length"]
    for done, message in (
        (run("--plan", "-o", "out"), "belongs to the results"),
        (cli(*materials, "-o", "out"), "belongs to the results"),
        (run("--exclude-trials", "out/observations.csv", "-o", "out"), "No trial is left"),
        (run("--config", "out/study.toml", "--alpha", 0.1, "-o", "out"), "also an input"),
    ):
        assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert files_in("out") == before
    assert run("--config", "out/study.toml", "-o", "out").exit_code == 0
    assert files_in("out")["study.toml"] == before["study.toml"]


def test_a_list_of_exclusions_is_an_input(run, cli, cases):
    Path("out").mkdir()
    Path("out", "losses.csv").write_text("subject,item\n1,2.0\n")
    assert "losses.csv would be lost" in run("--exclude-trials", "out/losses.csv", "-o", "out").stderr
    assert "Excluded 1 of 64" in run("--exclude-trials", "out/losses.csv").stderr
    shutil.copy(cases / "reader-added" / "excluded-trials.csv", "excluded.csv")
    source = [cases / "reader-added" / "before", "--add", "none", "--exclude-trials", "excluded.csv"]
    assert "also an input" in cli("features", *source, "-o", "excluded.csv").stderr


def first_words_of_s2(folder, listed):
    table = eyetools.features(folder, "reader-word", "none", exclude_trials=listed)
    return sorted(table.query("reader_id == 's2' and word_index == 1")["word"])


def test_a_saved_exclusion_knows_its_trial_by_its_words(cases):
    folder = cases / "reader-added"
    by_words = pd.DataFrame({"reader_id": ["s2"], "text_id": ["1"], "words": ["[Owls hunt small mice.]"]})
    assert (
        first_words_of_s2(folder / "before", by_words)
        == first_words_of_s2(folder / "after", by_words)
        == ["Cats", "Dogs"]
    )
    assert first_words_of_s2(folder / "before", folder / "excluded-trials.csv") == ["Cats", "Dogs"]
    with pytest.raises(InputError, match=r"Text 1 of reader s2 is now \[Dogs bury"):
        first_words_of_s2(folder / "after", folder / "excluded-trials.csv")
    assert eyetools.inspect(folder / "after", exclude_trials=folder / "excluded-trials.csv").trials["marked"].sum() == 1


def test_the_study_files_of_version_0_2_run_and_keep_their_choices(cases, tmp_path):
    tables = eyetools.experiment(
        cases / "null-eight-regions.csv", config=SAVED / "study-0.2-results.toml", cores=1
    ).tables
    stored = pd.read_csv(SAVED / "study-0.2-results-effects.csv")
    for column in ("estimate", "p_adjusted"):
        assert tables["effects"][column].tolist() == pytest.approx(stored[column].tolist(), abs=2e-3, nan_ok=True)
    assert "intercepts" in tables["robustness"]["random"].tolist()
    corpus = eyetools.read_corpus(eyetools.example_export(tmp_path))
    source = {"words": corpus.words, "fixations": corpus.fixations.assign(accuracy=1)}
    quick = {"measures": "gaze", "random": "intercepts", "vary": {"scale": "log"}, "cores": 1}
    study = eyetools.experiment(source, config=SAVED / "study-0.2-plan.toml", **quick).record["study"]
    assert all(line in study for line in ('adjust-over = "measures"', "drop-short = 80", "accuracy < 75%"))


def test_the_exclusions_of_version_0_2_leave_out_the_same_trials(tmp_path):
    table = eyetools.features(
        eyetools.example_export(tmp_path), "trial", "none", exclude_trials=SAVED / "excluded-trials-0.2.csv"
    )
    assert len(table) == 510
    assert table.query("reader_id in ('sim01', 'sim02')")["TRIAL_INDEX"].min() == 2


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
def test_a_killed_run_leaves_no_worker_and_no_data(cases, tmp_path):
    command = [
        sys.executable,
        "-m",
        "eyetools",
        "analyze",
        "experiment",
        cases / "slow-two-by-two.csv",
        "--factors",
        "a,b",
    ]
    process = subprocess.Popen(
        [*command, "--cores", "2"], env=os.environ | {"TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE
    )
    try:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        # Until both processes run R, which makes its own scratch folder inside ours.
        while process.poll() is None and len(list(tmp_path.glob("eyetools-*/Rtmp*"))) < 2:
            time.sleep(0.1)
        workers = children.read_text().split()
    finally:
        process.send_signal(signal.SIGTERM)
    assert b"Aborted" in process.communicate()[1]
    assert len(workers) >= 2
    assert not [pid for pid in workers if Path("/proc", pid).exists()]
    assert not list(tmp_path.glob("eyetools-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
def test_a_full_disk_gets_one_message(cases, tmp_path):
    import resource

    command = [
        sys.executable,
        "-m",
        "eyetools",
        "analyze",
        "experiment",
        cases / "small-experiment.csv",
        "--factors",
        "cond",
    ]
    done = subprocess.run(
        [*command, "--measures", "gaze", "--cores", "1", "-o", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
        capture_output=True,
        text=True,
    )
    assert done.stderr.startswith("Error: ") and done.stderr.count("\n") == 1, done.stderr
    assert "could not be written" in done.stderr
    assert not list(tmp_path.iterdir())
