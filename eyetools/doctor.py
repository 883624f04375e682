"""What is installed, and how to get what is not."""

import platform
from importlib import metadata
from typing import NamedTuple

from .compute.cache import cache_file, cache_size
from .compute.runtime import devices
from .eyelm import EyeLM
from .lm import downloaded
from .lm.parser import default_pipeline, how_to_run, installed_pipelines
from .messages import InputError
from .mixed import r_status
from .options import DEFAULT_BERT, DEFAULT_LM
from .version import __version__

_PACKAGES = ("torch", "transformers", "peft", "pandas", "scikit-learn", "xgboost", "wordfreq")


class Finding(NamedTuple):
    """`found` is a version or a description, or None for something that is lacking."""

    name: str
    found: str | None
    remedy: str = ""
    is_optional: bool = False


def findings() -> list[Finding]:
    """Look at this machine. Nothing is downloaded or changed."""
    return [
        Finding("eyetools", __version__),
        Finding("Python", platform.python_version()),
        *map(_package, _PACKAGES),
        *(Finding(*status) for status in r_status()),
        _device(),
        *map(_model, (DEFAULT_LM, DEFAULT_BERT)),
        _bundled_eyelm(),
        _spacy(),
        Finding("feature cache", f"{cache_size() / 1e6:.1f} MB in {cache_file().parent}"),
    ]


def report() -> str:
    """A line for each finding, with the remedy after each lack."""
    rows = findings()
    width = max(len(row.name) for row in rows)
    lines = []
    for row in rows:
        lack = "optional" if row.is_optional else "MISSING"
        status = "ok" if row.found else lack
        lines.append(f"{status:<9}{row.name:<{width + 2}}{row.found or row.remedy}")
    return "\n".join(lines)


def _package(name: str) -> Finding:
    try:
        return Finding(name, metadata.version(name))
    except metadata.PackageNotFoundError:
        return Finding(name, None, f"Type: python -m pip install {name}")


def _spacy() -> Finding:
    version = _package("spacy").found
    pipelines = installed_pipelines()
    if version and pipelines:
        return Finding("spaCy", f"{version}, with {', '.join(pipelines)}")
    steps = [] if version else ["pip install spacy"]
    remedy = how_to_run(*steps, f"spacy download {default_pipeline('en')}")
    return Finding("spaCy", None, f"Only pos and dependency need it. {remedy}", is_optional=True)


def _device() -> Finding:
    try:
        best = devices()[0]
    except ImportError as error:
        return Finding("device", None, f"torch does not load ({error}). Type: python -m pip install torch")
    if best == "cpu":
        return Finding("device", "cpu (no GPU is needed; docs/install.md says how to use one)")
    return Finding("device", best)


def _model(name: str) -> Finding:
    model = downloaded(name)
    if model and any(file.suffix in (".safetensors", ".bin") for file in model.folder.iterdir()):
        return Finding(name, f"downloaded, revision {model.revision[:12]}")
    return Finding(name, None, "It is downloaded on first use (about 500 MB). While online, type: eyetools demo")


def _bundled_eyelm() -> Finding:
    try:
        return Finding("bundled EyeLM", f"revision {EyeLM.load().revision}")
    except InputError as error:
        return Finding("bundled EyeLM", None, f"Install eyetools again. {error}")
