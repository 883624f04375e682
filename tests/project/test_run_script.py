"""./run, with stand-ins for the package managers. CI runs it for real."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(os.name == "nt", reason="./run needs a POSIX system")
TOOLS = [
    "bash",
    "basename",
    "cat",
    "chmod",
    "cksum",
    "cut",
    "dirname",
    "env",
    "ln",
    "ls",
    "mkdir",
    "readlink",
    "rm",
    "sleep",
    "touch",
]
# Each stand-in logs its call, and makes an environment whose python only logs.
MAKE_PYTHON = """mkdir -p "$prefix/bin"
printf '#!/bin/sh\\necho "env-python $*" >> "$LOG"\\n' > "$prefix/bin/python"; chmod +x "$prefix/bin/python"
"""
CONDA = f"""echo "$(basename "$0") $*" >> "$LOG"
while [ "$1" != --prefix ]; do shift; done; prefix=$2
mkdir -p "$prefix/conda-meta"
{MAKE_PYTHON}"""
PYTHON = f'[ "$1" = -m ] || exit 0\necho "python3 $*" >> "$LOG"; prefix=$3\n{MAKE_PYTHON}'


class Machine:
    def __init__(self, folder, checkout="checkout"):
        self.root, self.bin, self.log = folder / checkout, folder / "bin", folder / "log"
        self.root.mkdir()
        self.bin.mkdir()
        for name in ("run", "environment.yml", "pyproject.toml"):
            shutil.copy(ROOT / name, self.root)
        for tool in TOOLS:
            (self.bin / tool).symlink_to(shutil.which(tool))

    def install(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}")
        (self.bin / name).chmod(0o755)

    def run(self, *command, **variables):
        """The result, and the calls that the stand-ins got."""
        self.log.write_text("")
        variables |= {"PATH": str(self.bin), "LOG": str(self.log), "HOME": str(self.root.parent)}
        result = subprocess.run(
            [self.root / "run", *command], env=variables, capture_output=True, text=True, timeout=60
        )
        return result, self.log.read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("manager", ["micromamba", "mamba", "conda"])
def test_it_builds_once_and_again_when_out_of_date(machine, manager):
    machine.install(manager, CONDA)
    result, calls = machine.run("bash", "-c", 'echo "$1"; exit 7', "-", "two words")
    assert (result.returncode, result.stdout) == (7, "two words\n")
    assert [call.split()[0] for call in calls] == [manager, "env-python"]
    assert machine.run("env")[1] == []
    (machine.root / "pyproject.toml").write_text("changed")
    assert [call.split()[0] for call in machine.run("env")[1]] == ["env-python"]
    (machine.root / "environment.yml").write_text("changed")
    assert [call.split()[0] for call in machine.run("env")[1]] == [manager, "env-python"]


def test_another_rs_settings_are_not_inherited(machine):
    machine.install("micromamba", CONDA)
    result, _ = machine.run("env", R_HOME="/other", R_LIBS_USER="/other", R_LIBS="/other")
    assert "/other" not in result.stdout
    assert f"RETICULATE_PYTHON={machine.root.resolve()}/.eyetools-env/env/bin/python" in result.stdout


def test_it_never_deletes_a_folder_that_it_did_not_make(machine, tmp_path):
    machine.install("micromamba", CONDA)
    (tmp_path / "mine/env").mkdir(parents=True)
    (tmp_path / "mine/env/thesis.tex").write_text("precious")
    result, calls = machine.run("env", EYETOOLS_ENV=str(tmp_path / "mine"))
    assert (result.returncode, calls, "left alone" in result.stderr) == (2, [], True)
    assert (tmp_path / "mine/env/thesis.tex").read_text() == "precious"


def test_a_failed_build_is_tried_again(machine):
    machine.install("micromamba", CONDA + "exit 1")
    assert machine.run("env")[0].returncode == 2
    machine.install("micromamba", CONDA)
    result, calls = machine.run("env")
    assert (result.returncode, len(calls)) == (0, 2)


def test_a_checkout_with_a_space_gets_an_environment_without_one(tmp_path):
    machine = Machine(tmp_path, "my studies")
    machine.install("micromamba", CONDA)
    prefix = next(line for line in machine.run("env")[0].stdout.splitlines() if line.startswith("CONDA_PREFIX="))
    assert " " not in prefix


def test_without_conda_it_uses_a_venv_and_says_how_to_get_r(machine):
    machine.install("python3", PYTHON)
    result, calls = machine.run("env")
    assert (result.returncode, calls[0].split()[:3]) == (0, ["python3", "-m", "venv"])
    assert "apt install r-base" in result.stderr
    machine.install("Rscript", "exit 1")
    assert "install.packages" in machine.run("env")[0].stderr
    machine.install("Rscript", "exit 0")
    result, calls = machine.run("env")
    assert (result.stderr, calls[0].endswith("[r]")) == ("", True)
    assert machine.run("env")[1] == []
