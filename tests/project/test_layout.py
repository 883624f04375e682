"""The shape of the project: which way imports run, what loads when, and what gets installed."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

from eyetools import __version__

BOUND = re.compile(r"(\w+) \(>= (\S+)\)")
ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
# A module may import from the rows above its own, and from its own subpackage.
LAYERS = [
    {"messages", "version", "stopping", "paths", "hypotheses"},
    {"options"},
    {"io", "compute", "r_bridge"},
    {"ledger"},
    {"record"},
    {"config", "corpus", "style", "names", "estimates", "grouping", "slopes", "cell_means"},
    {"passes", "repeats"},
    {"formats", "measures", "lm", "families"},
    {"design", "missing"},
    {"factors"},
    {"prepare", "factorial"},
    {"report"},
    {"eyelm"},
    {"featurize"},
    {"cmcl", "mixed"},
    {"experiments", "studies", "quality", "examples", "doctor"},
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


def module_name(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def test_no_module_imports_itself_through_others():
    files = {module_name(file): file for file in (ROOT / "eyetools").rglob("*.py")}
    graph = {}
    for module, file in files.items():
        # `from .fit import Fit` imports the module fit, and `from . import frames` the module frames.
        imported = {name if name in files else name.rpartition(".")[0] for name in imports_of(file)}
        graph[module] = imported & files.keys() - {module}
    assert len(list(TopologicalSorter(graph).static_order())) == len(files)


def test_only_mixed_sends_requests_to_r():
    for file in (ROOT / "eyetools").rglob("*.py"):
        if "mixed" not in file.parts:
            assert not re.search(r'\.ask\("|Session\(|rpy2', file.read_text(encoding="utf-8")), file


def test_no_two_classes_and_no_two_r_functions_have_one_name():
    sources = [*(ROOT / "eyetools").rglob("*.py"), *(ROOT / "cli").glob("*.py")]
    classes = [name for file in sources for name in re.findall(r"(?m)^class (\w+)", file.read_text(encoding="utf-8"))]
    r_code = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "R").glob("*.R"))
    for names in (classes, re.findall(r"(?m)^([\w.]+) <- ", r_code)):
        assert [name for name, count in Counter(names).items() if count > 1] == []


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


def test_every_subpackage_is_installed():
    found = {".".join(file.relative_to(ROOT).parts[:-1]) for file in (ROOT / "eyetools").rglob("__init__.py")}
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == found | {"eyetools.cli", "eyetools.R"}


def test_the_environment_holds_what_the_package_asks_for():
    conda_names = {"pytorch-cpu": "torch", "matplotlib-base": "matplotlib", "py-xgboost": "xgboost"}
    listed = re.findall(r"^\s+- ([\w.-]+) ?(>=[\d.]+)?", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    extras = PROJECT["project"]["optional-dependencies"].values()
    wanted = [*PROJECT["project"]["dependencies"], *(name for extra in extras for name in extra)]
    held = {conda_names.get(name, name) + bound for name, bound in listed}
    others = ("r-", "spacy-model", "pip", "libopenblas", "conda-forge", "nodefaults")
    assert {name for name in held if not name.startswith(others)} == {"python", *wanted}
    assert all(">=" in name for name in PROJECT["project"]["dependencies"])


def test_the_r_package_asks_for_the_same_and_has_the_same_version():
    description = (ROOT / "DESCRIPTION").read_text()
    named = BOUND.findall(description.partition("Suggests")[0])
    listed = re.findall(r"- r-(\w+) >=(\S+)", (ROOT / "environment.yml").read_text())
    assert {"base" if name == "R" else name.lower(): bound.replace("-", "_") for name, bound in named} == dict(listed)
    for text in (description, (ROOT / "CITATION.cff").read_text()):
        assert re.search(r"^[Vv]ersion: (.*)", text, re.MULTILINE)[1] == __version__
