"""From texts and an eye tracker's export to a mixed-model table.

Each public name is imported on first use, so that `eyetools --help` does not wait for pandas or torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .version import __version__

if TYPE_CHECKING:
    from . import cmcl
    from .corpus import Corpus
    from .descriptives import describe
    from .example import example_export
    from .eyelm import EyeLM
    from .formats import read_corpus
    from .mixed import compare, lmer
    from .pipeline import features
    from .plots import plot
    from .studies import next_fixation, proficiency

_HOMES = {
    "Corpus": "corpus",
    "EyeLM": "eyelm",
    "compare": "mixed",
    "describe": "descriptives",
    "example_export": "example",
    "features": "pipeline",
    "lmer": "mixed",
    "next_fixation": "studies",
    "plot": "plots",
    "proficiency": "studies",
    "read_corpus": "formats",
}

__all__ = [
    "Corpus",
    "EyeLM",
    "InputError",
    "__version__",
    "cmcl",
    "compare",
    "describe",
    "example_export",
    "features",
    "lmer",
    "next_fixation",
    "plot",
    "proficiency",
    "read_corpus",
]


def __getattr__(name: str) -> Any:
    if name == "cmcl":
        return import_module(".cmcl", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'eyetools' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
