"""From texts and an eye tracker's export to a mixed-model table.

Each public name is imported on first use, so that `eyetools --help` does not wait for pandas or torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .messages import InputError
from .version import __version__

if TYPE_CHECKING:
    from . import cmcl
    from .corpus import Corpus
    from .examples.export import example_export
    from .experiments.experiment import experiment
    from .experiments.materials import materials
    from .eyelm import EyeLM
    from .eyelm.plots import plot
    from .featurize import features
    from .mixed import compare, lmer
    from .mixed.describe import describe
    from .mixed.power import power
    from .prepare import read_corpus
    from .quality import inspect
    from .studies import next_fixation, predict_readers, proficiency

_HOMES = {
    "Corpus": "corpus",
    "EyeLM": "eyelm",
    "compare": "mixed",
    "describe": "mixed.describe",
    "example_export": "examples.export",
    "experiment": "experiments.experiment",
    "features": "featurize",
    "inspect": "quality",
    "lmer": "mixed",
    "materials": "experiments.materials",
    "next_fixation": "studies",
    "plot": "eyelm.plots",
    "power": "mixed.power",
    "predict_readers": "studies",
    "proficiency": "studies",
    "read_corpus": "prepare",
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
    "experiment",
    "features",
    "inspect",
    "lmer",
    "materials",
    "next_fixation",
    "plot",
    "power",
    "predict_readers",
    "proficiency",
    "read_corpus",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES and name != "cmcl":
        raise AttributeError(f"module 'eyetools' has no attribute {name!r}")
    import_module(".r_bridge", __name__)  # inside R, it sets up reticulate for our tables
    if name == "cmcl":
        return import_module(".cmcl", __name__)
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
