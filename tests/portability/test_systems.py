"""What differs on Windows and macOS, as far as any system can show it."""

import ast
import os
import subprocess
import sys
from contextlib import nullcontext
from functools import cache
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import click
import pandas as pd
import pytest
from eyetools.cli import main

import eyetools
from eyetools.config import config_text, read_config
from eyetools.io import replacing
from eyetools.mixed import installation
from eyetools.mixed.pool import Pool

ROOT = Path(__file__).parents[2]
EXPERIMENT = ROOT / "tests" / "cases" / "analysis" / "small-experiment.csv"
SOURCES = sorted([*(ROOT / "eyetools").rglob("*.py"), *(ROOT / "cli").glob("*.py")])
needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="it is about the repository")


def into_cp1252_pipe(*arguments):
    command = [sys.executable, "-m", "eyetools", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)


def test_tables_notes_and_errors_reach_a_cp1252_pipe_as_utf8(tmp_path):
    (tmp_path / "texts.txt").write_text("Žofie saw 猫头鹰\n", encoding="utf-8")
    done = into_cp1252_pipe("features", tmp_path / "texts.txt", "--add", "frequency")
    assert "猫头鹰" in done.stdout.decode() and b"\r" not in done.stdout
    assert "Žofie" in done.stderr.decode()
    assert "猫" in into_cp1252_pipe("猫").stderr.decode()


@pytest.mark.needs_r
def test_a_model_reaches_a_cp1252_pipe(tmp_path):
    pd.read_csv(EXPERIMENT).rename(columns={"cond": "条件"}).to_csv(tmp_path / "table.csv", index=False)
    done = into_cp1252_pipe("lmer", tmp_path / "table.csv", "--formula", "gaze ~ 条件")
    assert "gaze ~ 条件" in done.stdout.decode(), done.stderr


@pytest.mark.needs_r
def test_python_can_print_results_in_cp1252():
    results = eyetools.experiment(EXPERIMENT, "cond", measures="gaze", cores=1)
    assert "(b - a)" in str(results).encode("cp1252").decode("cp1252")


def test_on_windows_no_argument_is_expanded(monkeypatch):
    given = []
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(main.commands["describe"], "callback", lambda **options: given.append(options["where"]))
    monkeypatch.setenv("cond", "expanded")
    monkeypatch.setattr(sys, "argv", ["eyetools", "describe", "table.csv", "--where", "price == '$cond'"])
    main(standalone_mode=False)
    assert given == [("price == '$cond'",)]


@cache
def calls_and_imports(file):
    nodes = ast.walk(ast.parse(file.read_bytes()))
    return [node for node in nodes if isinstance(node, ast.Call | ast.Import | ast.ImportFrom)]


def nodes_of(file, kind):
    return [node for node in calls_and_imports(file) if isinstance(node, kind)]


def uses_the_locale(call):
    """Whether a call reads or writes text in the encoding of the system's locale."""
    name = ast.unparse(call.func).rpartition(".")[2]
    keywords = {keyword.arg for keyword in call.keywords}
    constants = [argument.value for argument in call.args if isinstance(argument, ast.Constant)]
    if "encoding" in keywords or "utf-8" in constants:
        return False
    if name in ("read_text", "write_text"):
        return isinstance(call.func, ast.Attribute) and len(call.args) == {"read_text": 0, "write_text": 1}[name]
    if name == "open":
        is_file = isinstance(call.func, ast.Name) or len(constants) == len(call.args)
        return is_file and not any("b" in str(mode) for mode in constants)
    return name in ("run", "Popen", "check_output") and "text" in keywords


def test_no_text_is_read_or_written_in_the_locales_encoding():
    for code in ("p.read_text()", "p.write_text(t)", "p.open('w')", "open(p)", "run(c, text=True)"):
        assert uses_the_locale(ast.parse(code).body[0].value)
    calls = [(file, call) for file in SOURCES for call in nodes_of(file, ast.Call)]
    assert [f"{file}:{call.lineno}" for file, call in calls if uses_the_locale(call)] == []


def importers_of(*modules):
    found = set()
    for file in SOURCES:
        names = [alias.name for node in nodes_of(file, ast.Import) for alias in node.names]
        names += [node.module for node in nodes_of(file, ast.ImportFrom) if not node.level]
        if any(name.partition(".")[0] in modules for name in names):
            found.add(file.name)
    return found


def test_no_module_that_windows_lacks_is_imported():
    assert importers_of("fcntl", "grp", "pty", "pwd", "resource", "termios") == set()


def test_xgboost_never_shares_a_process_with_torch():
    assert importers_of("xgboost") == {"xgboost_script.py"}
    assert "xgboost_script.py" not in importers_of("eyetools", "torch")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes; there, a private mode makes a private ACL")
def test_an_output_is_made_in_a_folder_with_the_usual_rights(tmp_path):
    (tmp_path / "usual").mkdir()
    with replacing(tmp_path / "out.txt") as scratch:
        scratch.write_bytes(b"")
        assert {folder.stat().st_mode for folder in scratch.parents[:2]} == {(tmp_path / "usual").stat().st_mode}


def test_a_windows_path_survives_a_config_file(tmp_path):
    path = r"C:\Users\Zoë\new data\table.csv"
    (tmp_path / "study.toml").write_text(config_text({"source": path}), encoding="utf-8")
    assert read_config(tmp_path / "study.toml", ["source"]) == {"source": path}


@pytest.mark.parametrize(
    ("registered", "expected"),
    [
        ({"user": "R-new", "machine": "R-old"}, "R-new"),
        ({"machine": "R-old"}, "R-old"),
        ({"user": "R-removed", "machine": "R-old"}, "R-old"),
        ({}, None),
    ],
)
def test_on_windows_r_is_found_in_the_registry(tmp_path, monkeypatch, registered, expected):
    for name in ("R-new", "R-old"):
        (tmp_path / name / "library" / "base").mkdir(parents=True)
        (tmp_path / name / "bin").mkdir()

    def open_key(hive, name):
        if hive not in registered or name != r"Software\R-core\R":
            raise FileNotFoundError(name)
        return nullcontext({"InstallPath": (str(tmp_path / registered[hive]), 1)})

    hives = {"HKEY_CURRENT_USER": "user", "HKEY_LOCAL_MACHINE": "machine"}
    monkeypatch.setitem(sys.modules, "winreg", SimpleNamespace(OpenKey=open_key, QueryValueEx=dict.get, **hives))
    monkeypatch.setattr(installation, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("R_HOME", raising=False)
    assert installation.r_home() == (expected and tmp_path / expected)


@pytest.mark.needs_r
def test_workers_run_with_a_space_in_the_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "Zoë Smith").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "Zoë Smith"))
    with Pool(2) as pool:
        reply = pool.ask("where", pd.DataFrame({"x": [1, 5]}), where=["x > 2"], label="The table")
    assert reply["failed"] == [1, 0]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8", check=True).stdout


@needs_git
def test_git_gives_scripts_lf_and_leaves_data_alone():
    assert git("check-attr", "eol", "run", ".ci/run").count("eol: lf") == 2
    data = ["tests/cases/a/b.asc", "tests/saved/tiny-lm/config.json", "eyetools/data/eyelm/eyelm.json"]
    assert git("check-attr", "text", *data).count("text: unset") == 3


@needs_git
def test_every_file_can_be_checked_out_on_windows_and_macos():
    names = git("ls-files", "-z").split("\0")[:-1]
    assert len({name.casefold() for name in names}) == len(names)
    devices = {"CON", "PRN", "AUX", "NUL"}
    assert [
        name for name in names if set(name) & set('<>:"|?*\\') or PureWindowsPath(name).stem.upper() in devices
    ] == []
