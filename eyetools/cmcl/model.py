"""A trained model, and its folder: model.json and weights.safetensors."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import safetensors.numpy

from ..errors import InputError
from ..saved import ModelFormat, relocated
from . import best, paper
from .inputs import Fitted

FORMAT = ModelFormat("cmcl train", "model.json", version=1)
_MARK = "eyetools-cmcl"  # model.json is a common name
RECIPES: dict[str, ModuleType] = {"best": best, "paper": paper}
BUNDLED = Path(__file__).parent.parent / "data" / "cmcl"


@dataclass(frozen=True)
class Model:
    """A recipe's result. `options` say how to compute its features; `record` says what it was trained on."""

    recipe: str
    options: dict[str, Any]
    record: dict[str, Any] = field(repr=False)
    fitted: Fitted = field(repr=False)

    def save(self, folder: str | Path) -> None:
        """Write the model as a folder that `predict` opens."""
        weights = safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in self.fitted.arrays.items()})
        about = {"format": _MARK, "recipe": self.recipe, "options": self.options, "record": self.record}
        FORMAT.write(folder, about | {"settings": self.fitted.settings}, weights)


def load(model: Model | str | Path | None = None) -> Model:
    """Open a model's folder, by default the bundled one. Nothing in it is run as code."""
    if isinstance(model, Model):
        return model
    folder = BUNDLED if model is None else Path(model).expanduser()
    return FORMAT.read(folder, partial(_parse, folder))


def _parse(folder: Path, about: dict[str, Any], weights: bytes) -> Model:
    if about["format"] != _MARK or about["recipe"] not in RECIPES:
        raise InputError(f"{folder} holds a kind of model that this eyetools does not know. Upgrade eyetools.")
    options = {
        name: relocated(value, folder) if isinstance(value, str) else value for name, value in about["options"].items()
    }
    return Model(about["recipe"], options, about["record"], Fitted(about["settings"], safetensors.numpy.load(weights)))
