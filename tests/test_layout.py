"""The shape of the project: which way imports run, what loads when, and what gets installed."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest
from eyetools.cli import main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
# A module may import from the rows above its own, and from its own subpackage.
LAYERS = [
    {"errors", "notes", "text", "version"},
    {"arguments"},
    {"tables", "cache", "ranks", "rhost"},
    {"corpus", "figures", "runtime", "saved"},
    {"formats", "measures", "lm", "mixed"},
    {"wordfeatures"},
    {"eyelm", "cmcl"},
    {"pipeline", "plots", "health"},
    {"studies", "demo", "example"},
    {"__init__", "__main__", "cli"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports_of(file):
    package = ".".join(file.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    wrong = []
    for file in (ROOT / "eyetools").rglob("*.py"):
        part = file.relative_to(ROOT / "eyetools").parts[0].removesuffix(".py")
        for name in imports_of(file):
            top, target = [*name.split("."), ""][:2]
            upward = top == "eyetools" and target != part and DEPTH[target] >= DEPTH[part] and part != "__main__"
            if upward or (top == "rpy2" and part != "mixed"):
                wrong.append(f"{file.relative_to(ROOT)} imports {name}")
    assert wrong == []


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_help_loads_nothing_heavy():
    assert not loaded_by("from eyetools.cli import main; main(['--help'], standalone_mode=False)") & {"numpy", "pandas"}


def test_length_and_frequency_load_no_model_and_no_r():
    loaded = loaded_by("import eyetools; eyetools.features(['Owls hunt.'], add='length,frequency')")
    assert not loaded & {"torch", "transformers", "rpy2", "xgboost", "matplotlib"}


def commands(group):
    for command in group.commands.values():
        yield command
        yield from commands(command) if hasattr(command, "commands") else ()


@pytest.mark.parametrize("command", [main, *commands(main)], ids=lambda command: command.name)
def test_every_help_has_an_example(command):
    assert re.search(r"Examples?:\n\s*eyetools ", command.help)


def test_every_subpackage_is_installed():
    found = {".".join(file.relative_to(ROOT).parts[:-1]) for file in (ROOT / "eyetools").rglob("__init__.py")}
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == found | {"eyetools.cli", "eyetools.R"}


def test_the_environment_holds_what_the_package_asks_for():
    conda_names = {"pytorch-cpu": "torch", "matplotlib-base": "matplotlib", "py-xgboost": "xgboost"}
    listed = re.findall(r"^\s+- ([\w.-]+) ?(>=[\d.]+)?", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    extras = PROJECT["project"]["optional-dependencies"].values()
    wanted = [*PROJECT["project"]["dependencies"], *(name for extra in extras for name in extra)]
    assert set(wanted) - {conda_names.get(name, name) + bound for name, bound in listed} == set()
