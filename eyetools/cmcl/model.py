"""A trained model, and its folder of model.json and weights.safetensors."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..io.model_folder import ModelFormat, relocated
from ..messages import InputError
from ..paths import user_path
from .inputs import FeatureSet, Fitted
from .recipes import RECIPES

FORMAT = ModelFormat("cmcl train", "model.json", version=2)
_MARK = "eyetools-cmcl"  # model.json is a common name, so ours says whose it is
BUNDLED = Path(__file__).parent.parent / "data" / "cmcl"


@dataclass(frozen=True)
class Model:
    """A trained CMCL model, as `train` and `load` return it.

    Attributes
    ----------
    recipe : {'best', 'paper'}
    options : dict
        How its features are computed. `legacy` marks a model that was trained on texts split and tokenized by simpler
        rules, and keeps to them.
    record : dict
        What it was trained on, with which seed, language models and libraries.
    """

    recipe: str
    options: dict[str, Any]
    record: dict[str, Any] = field(repr=False)
    fitted: Fitted = field(repr=False)

    @property
    def features(self) -> FeatureSet:
        """`options` in the form that eyetools' own code uses."""
        return FeatureSet.from_dict(self.recipe, self.options)

    def save(self, folder: str | Path) -> None:
        """Write the model into `folder`, which `load` and `predict` open."""
        arrays = {name: np.ascontiguousarray(array) for name, array in self.fitted.arrays.items()}
        about = {
            "format": _MARK,
            "recipe": self.recipe,
            "options": self.options,
            "record": self.record,
            "settings": self.fitted.settings,
        }
        FORMAT.write(folder, about, safetensors.numpy.save(arrays))


def load(model: Model | str | Path | None = None) -> Model:
    """Open a trained model. Nothing in its folder is run as code.

    Parameters
    ----------
    model : path, optional
        A folder that `train` wrote. By default, the bundled model.

    Returns
    -------
    Model
    """
    if isinstance(model, Model):
        return model
    folder = BUNDLED if model is None else user_path(model)
    return FORMAT.read(folder, partial(_parse, folder))


def _parse(folder: Path, about: dict[str, Any], weights: bytes) -> Model:
    if about["format"] != _MARK or about["recipe"] not in RECIPES:
        raise InputError(f"{folder} holds a kind of model that this eyetools does not know. Upgrade eyetools.")
    options = {}
    for name, value in about["options"].items():
        options[name] = relocated(value, folder) if isinstance(value, str) else value
    if about["format_version"] == 1:
        options = _from_format_1(about["recipe"], options)
    return Model(about["recipe"], options, about["record"], Fitted(about["settings"], safetensors.numpy.load(weights)))


def _from_format_1(recipe: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Models of format 1 are all `legacy`. They have one layer for the encoder, and take the mean of the subtokens."""
    options = {name: value for name, value in stored.items() if name != "layer"}
    options["legacy"] = True
    if recipe == "paper":
        options["cosines"] = {
            "cosine": {"layer": stored.get("layer"), "subtokens": "mean"},
            "cosine_additive": {"layer": stored.get("layer"), "subtokens": "mean"},
            "lm_cosine": {"layer": None, "subtokens": "mean"},
        }
    return options


def file_digests(features: FeatureSet) -> dict[str, str]:
    """A checksum of each of the user's files that a model's features come from."""
    digests = {}
    for role, path in features.files.items():
        if not Path(path).is_file():
            raise InputError(f"The model needs its {role}, {path}. Put it back, or copy it into the model's folder.")
        with Path(path).open("rb") as file:
            digests[role] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests
