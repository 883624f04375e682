"""A trained model: the options that define its features, and its folder of model.json and weights.safetensors."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import safetensors.numpy

from ..compute.runtime import Runtime
from ..featurize.words import CHANGED_BY, FEATURES, LAYERED, WordOptions, cosine_recipe
from ..io.model_folder import ModelFormat, relocated
from ..lm import locate
from ..messages import InputError, listing, name_list, note, require_choice, require_known, spell, whole_number
from ..options import DEFAULT_BERT, DEFAULT_LM, FREQUENCIES, VECTORS, option, option_group, options_of
from ..paths import user_path
from . import best, cues, paper
from .data import MEASURES, Fitted, Inputs, Words, extra_columns

FORMAT = ModelFormat("cmcl train", "model.json", version=2)
_MARK = "eyetools-cmcl"  # model.json is a common name
RECIPES: dict[str, ModuleType] = {"best": best, "paper": paper}
BUNDLED = Path(__file__).parent.parent / "data" / "cmcl"
PACKAGES = ("numpy", "scikit-learn", "torch", "transformers", "wordfreq")

LM = option(None, "The causal language model, such as gpt2-xl. By default gpt2.", "NAME")
BERT = option(None, "The encoder. By default bert-base-cased, and roberta-base for the recipe best.", "NAME")
EXTRA = option(None, "Columns of the table to use as further features, such as an ELMo cosine.", "LIST")

# The features that each option changes. Here `layer` is the encoder's alone.
_CHANGED_BY = CHANGED_BY | {"layer": ("cosine", "cosine_additive")}


@option_group
class FeatureOptions:
    """The options that choose a recipe's features. The recipe `best` takes only `lm`, `bert` and `extra`."""

    add: str | Sequence[str] | None = option(
        None, f"The features of the recipe paper, or none. By default {', '.join(paper.DEFAULT_FEATURES)}.", "LIST"
    )
    lm: str | Path | None = LM
    bert: str | Path | None = BERT
    extra: str | Sequence[str] | None = EXTRA
    layer: int | None = option(
        None, "The encoder's layer. By default 1 of 12 for cosine, and 11 of 12 for cosine_additive.", "N", kind=int
    )
    subtokens: str | None = options_of(WordOptions)["subtokens"]  # type: ignore[assignment]
    frequencies: str | Path | None = FREQUENCIES
    vectors: str | Path | None = VECTORS

    def resolved(self, recipe: str) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
        """The options as a saved model holds them, with hub models pinned to their revisions; and those models."""
        require_choice(spell("recipe"), recipe, RECIPES)
        given = {name: value for name, value in asdict(self).items() if value is not None}
        options: dict[str, Any] = {"extra": name_list(self.extra)}
        names = {"lm": self.lm or DEFAULT_LM, "bert": self.bert or DEFAULT_BERT}
        if recipe == "best":
            names["bert"] = self.bert or best.DEFAULT_ENCODER
            if others := [spell(name) for name in given if name not in (*names, "extra")]:
                raise InputError(
                    f"Only {spell('recipe', 'paper')} takes {listing(others)}. Add the one, or drop the other."
                )
        else:
            add = options["add"] = feature_names(given.get("add", paper.DEFAULT_FEATURES), "vectors" in given)
            if not add and not options["extra"]:
                raise InputError(f"There is no feature to learn from. Give some in {spell('add')} or {spell('extra')}.")
            used = options_in_use(given, add)
            layers = {"bert": None if self.layer is None else whole_number(spell("layer"), self.layer), "lm": None}
            options["cosines"] = {
                name: cosine_recipe(name, locate(names[role]), layers[role], self.subtokens)
                for name, role in LAYERED.items()
                if name in add
            }
            for name in ("frequencies", "vectors"):
                if name in given and name in used:
                    options[name] = str(user_path(given[name]).resolve())
            names = {role: name for role, name in names.items() if role in used}
        models = {role: locate(name) for role, name in names.items()}
        for role, model in models.items():
            options[role] = model.name if model.revision.startswith("local-") else f"{model.name}@{model.revision}"
        return options, {role: model.record() for role, model in models.items()}


def feature_names(add: str | Sequence[str], with_vectors: bool) -> list[str]:
    """The features that `add` names, checked. A file of vectors adds `vector_cosine`."""
    names = [name for name in name_list([*name_list(add), *["vector_cosine"] * with_vectors]) if name != "none"]
    require_known("feature", names, FEATURES)
    return names


def options_in_use(given: Collection[str], add: Sequence[str]) -> list[str]:
    """The options that bear on some feature in `add`. The user is told of any other that was `given`."""
    used = [name for name, features in _CHANGED_BY.items() if set(features) & set(add)]
    for name in given:
        if name in _CHANGED_BY and name not in used:
            note(f"{spell(name)} has no effect here, as {spell('add')} has none of {listing(_CHANGED_BY[name])}.")
    return used


def prepare(words: Words, recipe: str, options: dict[str, Any], runtime: Runtime) -> Inputs:
    """A recipe's inputs for a table's words, with the user's extra columns."""
    extra = extra_columns(words, options["extra"], [*MEASURES, *(cues.NAMES if recipe == "best" else options["add"])])
    inputs = RECIPES[recipe].prepare(words, options, runtime)
    return replace(inputs, table=inputs.table.join(extra))


def file_digests(options: dict[str, Any]) -> dict[str, str]:
    """A checksum of each of the user's files that a model's features come from."""
    digests = {}
    for role in filter(options.get, ("frequencies", "vectors")):
        if not Path(options[role]).is_file():
            raise InputError(
                f"The model needs its {role}, {options[role]}. Put it back, or copy it into the model's folder."
            )
        with Path(options[role]).open("rb") as file:
            digests[role] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


@dataclass(frozen=True)
class Model:
    """A trained CMCL model, as `train` and `load` return it.

    Attributes
    ----------
    recipe : {'best', 'paper'}
    options : dict
        How its features are computed. `legacy` marks a model of version 0.1, which reads texts as that version did.
    record : dict
        What it was trained on, with which seed, language models and libraries.
    """

    recipe: str
    options: dict[str, Any]
    record: dict[str, Any] = field(repr=False)
    fitted: Fitted = field(repr=False)

    def save(self, folder: str | Path) -> None:
        """Write the model into `folder`, which `load` and `predict` open."""
        weights = safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in self.fitted.arrays.items()})
        about = {"format": _MARK, "recipe": self.recipe, "options": self.options, "record": self.record}
        FORMAT.write(folder, about | {"settings": self.fitted.settings}, weights)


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
    options = {
        name: relocated(value, folder) if isinstance(value, str) else value for name, value in about["options"].items()
    }
    if about["format_version"] == 1:
        layers = {"bert": options.pop("layer", None), "lm": None}
        cosines = {name: {"layer": layers[role], "subtokens": "mean"} for name, role in LAYERED.items()}
        options |= {"legacy": True} | ({"cosines": cosines} if about["recipe"] == "paper" else {})
    return Model(about["recipe"], options, about["record"], Fitted(about["settings"], safetensors.numpy.load(weights)))
