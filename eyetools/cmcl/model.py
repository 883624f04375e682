"""A trained model, and its folder: model.json and weights.safetensors."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import safetensors.numpy

from ..errors import InputError
from ..tables import replacing_folder, write_json
from . import best, paper
from .inputs import Fitted

FORMAT, FORMAT_VERSION = "eyetools-cmcl", 1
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
        about = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe,
            "options": self.options,
            "record": self.record,
            "settings": self.fitted.settings,
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
        }
        with replacing_folder(folder) as scratch:
            (scratch / "weights.safetensors").write_bytes(weights)
            write_json(about, scratch / "model.json")


def load(model: Model | str | Path | None = None) -> Model:
    """Open a model's folder, by default the bundled one. Nothing in it is run as code."""
    if isinstance(model, Model):
        return model
    folder = BUNDLED if model is None else Path(model).expanduser()
    if not (folder / "model.json").is_file():
        raise InputError(f"{folder} has no model.json. Give the folder that `cmcl train` wrote, or none.")
    try:
        about = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        _check_format(about, folder)
        weights = (folder / "weights.safetensors").read_bytes()
        if hashlib.sha256(weights).hexdigest() != about["weights_sha256"]:
            raise ValueError("the weights do not match their checksum")
        fitted = Fitted(about["settings"], safetensors.numpy.load(weights))
        return Model(about["recipe"], about["options"], about["record"], fitted)
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The model in {folder} is damaged ({error}). Copy it whole, or train it again.") from error


def _check_format(about: Any, folder: Path) -> None:
    if not isinstance(about, dict) or about.get("format") != FORMAT:
        raise InputError(f"{folder} holds another kind of model. Give the folder that `cmcl train` wrote.")
    if about["format_version"] > FORMAT_VERSION or about["recipe"] not in RECIPES:
        raise InputError(f"The model in {folder} comes from a later eyetools. Upgrade eyetools.")
