"""Every script in analyses/ runs to its end with `--quick`, and leaves the package's files alone.

A script is a click command named `main`. Parameters with the names in `FIXTURES` are filled in; others need defaults.
"""

import runpy
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted(path for path in (ROOT / "analyses").glob("*.py") if not path.name.startswith("_"))
FIXTURES = {
    "corpora": "corpora",
    "output": "empty_folder",
    "lm": "tiny_lm",
    "bert": "tiny_bert",
    "source": "simulated_corpus",
    "sources": "simulated_corpus",
}
# The benchmarks compare with these packages, which eyetools does not depend on.
PEERS = {"minicons", "pymovements"}


@pytest.fixture
def empty_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("output")


@pytest.fixture(scope="module")
def simulated_corpus(rule_readers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated") / "corpus"
    rule_readers().save(folder)
    return folder


def bundled_files():
    return {path: path.stat().st_mtime_ns for path in (ROOT / "eyetools" / "data").rglob("*")}


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_runs(script, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(script.parent)
    main = runpy.run_path(str(script))["main"]
    assert isinstance(main, click.Command)
    arguments = ["--quick"]
    for parameter in main.params:
        if parameter.name in FIXTURES:
            if isinstance(parameter, click.Option):
                arguments.append(parameter.opts[0])
            arguments.append(str(request.getfixturevalue(FIXTURES[parameter.name])))
    before = bundled_files()
    try:
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"{error.name} is not installed")
    assert result.exit_code == 0, result.output
    assert result.stdout.strip()
    assert bundled_files() == before
