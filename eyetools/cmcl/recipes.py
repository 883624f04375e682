"""The table of recipes, and the options that choose their features."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..compute.runtime import Runtime
from ..featurize.word_options import POOLING, CosineRecipe, cosine_recipe
from ..featurize.words import CHANGED_BY, FEATURES, LAYERED, ModelRecords
from ..lm import locate
from ..messages import InputError, listing, name_list, note, require_choice, require_known, spell, whole_number
from ..options import DEFAULT_BERT, DEFAULT_LM, FREQUENCIES, VECTORS, Names, changed_options, option, option_group
from ..paths import user_path
from . import best, cues, paper
from .data import MEASURES, Words, extra_columns
from .inputs import FeatureSet, Fitted, Inputs


class Recipe(NamedTuple):
    """How a kind of model gets its inputs, learns from them with a seed, and predicts.

    A prediction is words x 1 x measures, or words x 3 x measures with the two ends of an interval.
    """

    prepare: Callable[[Words, FeatureSet, Runtime], Inputs]
    fit: Callable[[Inputs, np.ndarray, int], Fitted]
    apply: Callable[[Fitted, Inputs], np.ndarray]


RECIPES = {"best": Recipe(best.prepare, best.fit, best.apply), "paper": Recipe(paper.prepare, paper.fit, paper.apply)}
# The libraries whose versions go into a record.
PACKAGES = ("numpy", "scikit-learn", "torch", "transformers", "wordfreq")

LM = option(None, "The causal language model, such as gpt2-xl. By default gpt2.", "NAME")
BERT = option(None, "The encoder. By default bert-base-cased, and roberta-base for the recipe best.", "NAME")
EXTRA = option(None, "Columns of the table to use as further features, such as an ELMo cosine.", "LIST")

# The features that each option changes. Here `layer` is the encoder's alone.
_CHANGED_BY = {**CHANGED_BY, "layer": ("cosine", "cosine_additive")}


@option_group
class RecipeOptions:
    """The options that choose a recipe's features. The recipe `best` takes only `lm`, `bert` and `extra`."""

    add: Names = option(
        None, f"The features of the recipe paper, or none. By default {', '.join(paper.DEFAULT_FEATURES)}.", "LIST"
    )
    lm: str | Path | None = LM
    bert: str | Path | None = BERT
    extra: Names = EXTRA
    layer: int | None = option(
        None, "The encoder's layer. By default 1 of 12 for cosine, and 11 of 12 for cosine_additive.", "N", kind=int
    )
    subtokens: str | None = POOLING
    frequencies: str | Path | None = FREQUENCIES
    vectors: str | Path | None = VECTORS


def choose_features(recipe: str, options: RecipeOptions) -> tuple[FeatureSet, ModelRecords]:
    """The features that the options ask for, with hub models pinned to their revisions, and those models' records."""
    require_choice(spell("recipe"), recipe, RECIPES)
    features = _features_of_best(options) if recipe == "best" else _features_of_paper(options)
    pinned, records = {}, {}
    for role, name in features.models.items():
        model = locate(name)
        pinned[role] = model.name if model.is_local else f"{model.name}@{model.revision}"
        records[role] = model.record()
    return replace(features, models=pinned), records


def _features_of_best(options: RecipeOptions) -> FeatureSet:
    refused = [spell(name) for name in changed_options(options) if name not in ("lm", "bert", "extra")]
    if refused:
        raise InputError(f"Only {spell('recipe', 'paper')} takes {listing(refused)}. Add the one, or drop the other.")
    models = {"lm": str(options.lm or DEFAULT_LM), "bert": str(options.bert or best.DEFAULT_ENCODER)}
    return FeatureSet("best", name_list(options.extra), models=models)


def _features_of_paper(options: RecipeOptions) -> FeatureSet:
    named = paper.DEFAULT_FEATURES if options.add is None else options.add
    add = feature_names(named, with_vectors=options.vectors is not None)
    extra = name_list(options.extra)
    if not add and not extra:
        raise InputError(f"There is no feature to learn from. Give some in {spell('add')} or {spell('extra')}.")
    used = options_in_use(changed_options(options), add)

    all_models = {"lm": str(options.lm or DEFAULT_LM), "bert": str(options.bert or DEFAULT_BERT)}
    models = {role: name for role, name in all_models.items() if role in used}
    encoder_layer = None if options.layer is None else whole_number(spell("layer"), options.layer)
    cosines: dict[str, CosineRecipe] = {}
    for feature, role in LAYERED.items():
        if feature in add:
            layer = encoder_layer if role == "bert" else None
            cosines[feature] = cosine_recipe(feature, locate(models[role]), layer, options.subtokens)

    files = {}
    if options.frequencies is not None and "frequencies" in used:
        files["frequencies"] = str(user_path(options.frequencies).resolve())
    if options.vectors is not None:
        files["vectors"] = str(user_path(options.vectors).resolve())
    return FeatureSet("paper", extra, add, cosines, files, models)


def feature_names(add: Names, with_vectors: bool) -> list[str]:
    """The features that `add` names, checked. A file of vectors adds `vector_cosine`."""
    names = [name for name in name_list(add) if name != "none"]
    if with_vectors and "vector_cosine" not in names:
        names.append("vector_cosine")
    require_known("feature", names, FEATURES)
    return names


def options_in_use(given: Collection[str], add: Sequence[str]) -> list[str]:
    """The options that bear on some feature in `add`. The user is told of any other that was `given`."""
    used = [name for name, features in _CHANGED_BY.items() if set(features) & set(add)]
    for name in given:
        if name in _CHANGED_BY and name not in used:
            note(f"{spell(name)} has no effect here, as {spell('add')} has none of {listing(_CHANGED_BY[name])}.")
    return used


def prepare_inputs(words: Words, features: FeatureSet, runtime: Runtime) -> Inputs:
    """A recipe's inputs for a table's words, with the user's extra columns."""
    computed_names = cues.NAMES if features.recipe == "best" else features.add
    extra = extra_columns(words, features.extra, reserved=[*MEASURES, *computed_names])
    inputs = RECIPES[features.recipe].prepare(words, features, runtime)
    return replace(inputs, table=inputs.table.join(extra))
