"""The features of words that depend on the text alone, and the options that change their values."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import Corpus, Text, word_keys
from ..lm import ModelId, layer_count, lexical, locate
from ..lm.cosine import SUBTOKENS, causal_cosines, prefix_cosines, vector_cosines
from ..lm.sentences import sentences
from ..lm.surprisal import correction_extent, masked_surprisals, word_scores
from ..lm.tokens import attachments, straight
from ..messages import InputError, listing, note, require_choice, spell, whole_number
from ..options import BERT, FREQUENCIES, LANGUAGE, LM, NATS_IN, UNIT, VECTORS, option, option_group, options_of
from ..record import Origin

Columns = dict[str, np.ndarray]

_ENGLISH_MODEL = re.compile(
    r"([\w-]+/)?((distil)?gpt2(-medium|-large|-xl)?|(distil)?(bert|roberta)-(base|large)(-(un)?cased)?"
    r"|pythia-[\w.-]+|gpt-neo[\w.-]+|opt-[\d.]+[mb]|SmolLM2?-[\w.-]+)"
)

# The sign for a lost character, and UTF-8 that was read as cp1252: "didnâ€™t", "fÃ¼r".
_GARBLED = re.compile("\ufffd|â€|[ÃÂ][\x80-\xbfŸœ–„]")


@option_group
class WordOptions:
    """The options that change a word feature's value."""

    lm: str | Path | Sequence[str | Path] = replace(
        LM,
        help=f"{LM.help} Each of several gets its own columns, such as surprisal_gpt2.",
        repeat=True,
    )
    bert: str | Path = BERT
    layer: int | str | None = option(
        None,
        "The layer that the cosines use, or all; 0 is the embeddings. By default, for cosine the CMCL paper's (1 of "
        "12, or 3 of 24), for cosine_additive 11 of 12, and for lm_cosine the last.",
        "N",
        kind=lambda text: int(text) if text.isdecimal() else text,
    )
    subtokens: str | None = option(
        None,
        "A word's vector for the cosines: its first subtoken's, or their mean. By default the mean, except that "
        "cosine takes the first when no layer is named.",
        choices=SUBTOKENS,
    )
    unit: str = UNIT
    boundary_correction: bool = option(True, "Count the end of a word in its surprisal (Pimentel and Meister, 2024).")
    bos: bool = option(True, "Begin each text with the model's start token, so that its first word has a surprisal.")
    keep_typography: bool = option(
        False, "Give curly quotes, ligatures and loose punctuation to the models and frequency lists as typed."
    )
    language: str = replace(LANGUAGE, default="en")
    frequencies: str | Path | None = FREQUENCIES
    vectors: str | Path | None = VECTORS

    def __post_init__(self) -> None:
        given = self.lm if isinstance(self.lm, list | tuple) else [self.lm]
        if not given or not all(isinstance(one, str | Path) for one in given):
            raise InputError(f"{spell('lm')} takes the name or the folder of a model, or several, not {self.lm!r}.")
        names = tuple(dict.fromkeys(map(str, given)))
        object.__setattr__(self, "lm", names if names[1:] else names[0])
        require_choice(spell("unit"), self.unit, NATS_IN)
        if not (isinstance(self.language, str) and re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*", self.language)):
            raise InputError(f"{spell('language')} takes a code such as en or de, not {self.language!r}.")
        for name in ("boundary_correction", "bos", "keep_typography"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{spell(name)} is either true or false, not {getattr(self, name)!r}.")

    @property
    def lms(self) -> dict[str, str]:
        """The causal models, by the ending of their columns' names. A single model's columns have none.

        >>> WordOptions(lm=["gpt2", "EleutherAI/pythia-70m"]).lms
        {'_gpt2': 'gpt2', '_pythia_70m': 'EleutherAI/pythia-70m'}
        """
        if not isinstance(self.lm, tuple):
            return {"": str(self.lm)}
        for spelt in ([Path(name).name for name in self.lm], self.lm):
            endings = ["_" + "_".join(re.findall(r"[^\W_]+", name.lower())) for name in spelt]
            if len(set(endings)) == len(endings):
                return dict(zip(endings, self.lm, strict=True))
        raise InputError(f"The models {listing(self.lm)} would give their columns the same name. Rename a folder.")


class WordFeatures(NamedTuple):
    """The features, indexed by `text_id` and `word_index`, the models behind them by role, and their origins."""

    table: pd.DataFrame
    models: dict[str, dict[str, Any]]
    origins: dict[str, Origin]


@dataclass
class _Request:
    """One call of `word_features`. `models` fills with the record of each model that is used."""

    texts: list[Text]
    options: WordOptions
    runtime: Runtime
    wanted: list[str]
    legacy: bool
    ending: str = ""  # of the names of its columns and of its model's role, where there are several causal models
    models: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.words = [word for text in self.texts for word in text.words]
        self.language = lexical.language_code(self.options.language)
        self.as_typed = bool(self.options.keep_typography or self.legacy)

    def model(self, role: str) -> ModelId:
        model = locate(getattr(self.options, role), self.legacy)
        if _ENGLISH_MODEL.fullmatch(model.name) and self.language != "en":
            cause = f"{model.name} is a model of English, not of {self.language}. Choose another with {spell(role)}"
            if (usual := options_of(WordOptions)[role].default) == getattr(self.options, role):
                raise InputError(f"{cause}, or if you do mean this one, say {spell(role, usual.split('/')[-1])}.")
            note(f"{cause}.")
        self.models.setdefault(role, model.record())
        return model.reading(self.language, self.as_typed)

    def recipe(self, name: str) -> tuple[list[int], str]:
        """The layers and the pooling of one of the cosines, which go into its model's record."""
        role = MODEL_ROLES[name]
        model = self.model(role)
        facts = cosine_recipe(name, model, self.options.layer, self.options.subtokens)
        self.models[role] |= {name: facts} if name == "cosine_additive" and "cosine" in self.wanted else facts
        return list(range(layer_count(model) + 1)) if facts["layer"] == "all" else [facts["layer"]], facts["subtokens"]

    def by_layer(self, name: str, values: np.ndarray) -> Columns:
        if self.options.layer == "all":
            return {f"{name}_layer{layer}": column for layer, column in enumerate(values.T)}
        return {name: values[:, 0]}

    def in_unit(self, nats: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(nats)) / NATS_IN[self.options.unit]


def cosine_recipe(name: str, model: ModelId, layer: int | str | None, subtokens: str | None) -> dict[str, Any]:
    """The `layer` and `subtokens` of one of the cosines, with that cosine's defaults for what was not asked."""
    count, papers = layer_count(model), name == "cosine" and layer is None
    if layer is None:
        # The CMCL paper's layer is the 22nd of 24. Only counted from the top does it give the paper's correlation.
        layer = {"cosine": max(1, count // 8), "cosine_additive": max(1, count * 11 // 12), "lm_cosine": count}[name]
    if layer != "all" and (layer := whole_number(spell("layer"), layer)) > count:  # type: ignore[arg-type]
        raise InputError(f"{model.name} has no layer {layer}. Choose one from 0 to {count}.")
    pooling = require_choice(spell("subtokens"), subtokens or ("first" if papers else "mean"), SUBTOKENS)
    return {"layer": layer, "subtokens": pooling}


def _length(request: _Request) -> Columns:
    return {"length": lexical.length(request.words if request.as_typed else list(map(straight, request.words)))}


def _frequency(request: _Request) -> Columns:
    options = request.options
    return {"frequency": lexical.frequency(request.words, options.language, options.frequencies, request.as_typed)}


def _surprisal(request: _Request) -> Columns:
    arguments = (request.model("lm"), request.texts, request.runtime, bool(request.options.bos))
    corrected = request.options.boundary_correction
    request.models["lm"]["boundary_correction"] = correction_extent(*arguments) if corrected else "off"
    return {"surprisal": request.in_unit(scores.surprisal for scores in word_scores(*arguments, corrected))}


def _lm_entropy(request: _Request) -> Columns:
    found = word_scores(request.model("lm"), request.texts, request.runtime, bool(request.options.bos), False)
    return {"lm_entropy": request.in_unit(scores.entropy for scores in found)}


def _encoder_cosine(request: _Request, name: str, context: str) -> Columns:
    # With the same arguments, one pass serves both contexts.
    both = [one for one in ("cosine", "cosine_additive") if one in request.wanted]
    every = sorted({layer for one in both for layer in request.recipe(one)[0]})
    found = prefix_cosines(request.model("bert"), request.texts, every, request.runtime, "cosine_additive" in both)
    layers, subtokens = request.recipe(name)
    return request.by_layer(name, found[f"{context}_{subtokens}"][:, np.searchsorted(every, layers)])


def _lm_cosine(request: _Request) -> Columns:
    layers, subtokens = request.recipe("lm_cosine")
    found = causal_cosines(request.model("lm"), request.texts, layers, request.runtime)
    return request.by_layer("lm_cosine", found[subtokens])


def _vector_cosine(request: _Request) -> Columns:
    if request.options.vectors is None:
        raise InputError(f"vector_cosine needs vectors: give a text file of them with {spell('vectors')}.")
    every = [sentence for text in request.texts for sentence in sentences(text, request.language, request.legacy)]
    cosines, request.models["vectors"] = vector_cosines(request.options.vectors, every, request.as_typed)
    return {"vector_cosine": cosines}


def _masked_surprisal(request: _Request) -> Columns:
    nats = masked_surprisals(request.model("bert"), request.texts, request.runtime)
    return {"masked_surprisal": request.in_unit([nats])}


FEATURES: dict[str, Callable[[_Request], Columns]] = {
    "length": _length,
    "frequency": _frequency,
    "surprisal": _surprisal,
    "lm_entropy": _lm_entropy,
    "cosine": lambda request: _encoder_cosine(request, "cosine", "cls"),
    "cosine_additive": lambda request: _encoder_cosine(request, "cosine_additive", "additive"),
    "lm_cosine": _lm_cosine,
    "vector_cosine": _vector_cosine,
    "masked_surprisal": _masked_surprisal,
}
DEFAULT_FEATURES = ("length", "frequency", "surprisal", "lm_entropy", "cosine")
LAYERED = {"cosine": "bert", "cosine_additive": "bert", "lm_cosine": "lm"}
MODEL_ROLES = {"surprisal": "lm", "lm_entropy": "lm", "masked_surprisal": "bert", **LAYERED}
# The features that each option changes.
CHANGED_BY = {
    "lm": ("surprisal", "lm_entropy", "lm_cosine"),
    "bert": ("cosine", "cosine_additive", "masked_surprisal"),
    "layer": tuple(LAYERED),
    "subtokens": tuple(LAYERED),
    "unit": ("surprisal", "lm_entropy", "masked_surprisal", "eyelm"),
    "boundary_correction": ("surprisal",),
    "bos": ("surprisal", "lm_entropy"),
    "keep_typography": tuple(FEATURES),
    "frequencies": ("frequency",),
    "vectors": ("vector_cosine",),
}


def word_features(
    texts: Mapping[str, Text], add: Iterable[str], options: WordOptions, runtime: Runtime, legacy: bool = False
) -> WordFeatures:
    """Compute the features named in `add`, in the order of `FEATURES`. `legacy` reads texts as version 0.1 did."""
    asked = set(add)
    wanted = [name for name in FEATURES if name in asked]
    causal = [name for name in wanted if MODEL_ROLES.get(name) == "lm"]
    # The first request has the features that need no causal model too.
    requests = [
        _Request(list(texts.values()), replace(options, lm=lm), runtime, causal if n else wanted, legacy, ending)
        for n, (ending, lm) in enumerate(options.lms.items())
    ]
    # A misspelt model, a wrong layer or a bad file should not come to light only after minutes of other work.
    for request in requests:
        for role in dict.fromkeys(MODEL_ROLES[name] for name in request.wanted if name in MODEL_ROLES):
            request.model(role)
        for name in [name for name in request.wanted if name in LAYERED]:
            request.recipe(name)
    _note_spelling(requests[0])
    found: dict[str, list[tuple[str, Columns]]] = {name: [] for name in wanted}
    for request in requests:
        for name in sorted(request.wanted, key=lambda name: name in MODEL_ROLES):
            found[name].append((request.ending * (name in causal), FEATURES[name](request)))
    roles = MODEL_ROLES | {"vector_cosine": "vectors"}
    columns: Columns = {}
    origins: dict[str, Origin] = {}
    for name, parts in found.items():
        for ending, part in parts:
            columns |= {column + ending: values for column, values in part.items()}
            origins |= {
                column + ending: Origin(name, roles[name] + ending if name in roles else None) for column in part
            }
    models = {role + one.ending * (role == "lm"): model for one in requests for role, model in one.models.items()}
    return WordFeatures(pd.DataFrame(columns, index=word_keys(texts)), models, origins)


def note_unused(options: WordOptions, add: Iterable[str], used: Iterable[str] = ()) -> None:
    """Say which options were set although no feature in `add` depends on them. `used` have some other use."""
    for name, features in CHANGED_BY.items():
        if getattr(options, name) != options_of(WordOptions)[name].default and not {name, *features} & {*add, *used}:
            typed = spell(name, False if getattr(options, name) is False else None)
            note(f"{typed} has no effect here: it changes only {listing(features)}. See {spell('add')}.")


def refuse_misreading(corpus: Corpus, add: Iterable[str], options: WordOptions, language: str | None) -> None:
    """Refuse texts whose every value would be wrong: in another `language` than stated, or after a condition's name."""
    asked, texts = set(add), list(corpus.texts().values())
    used = [role for role in ("lm", "bert") if asked & {*CHANGED_BY[role]}]
    models = [str(name) for role in used for name in np.atleast_1d(getattr(options, role))]
    for_english = any(map(_ENGLISH_MODEL.fullmatch, models)) or ("frequency" in asked and options.frequencies is None)
    found = lexical.other_language(texts, "en") if for_english and language is None else None
    if found and 2 * found[1] > len(texts):
        raise InputError(
            f"The text does not look English ({found[1]} of {len(texts)} texts), so its frequencies and the models' "
            f"values would be wrong. If the language is {found[0]}, give {spell('language', found[0])}, and models for "
            f"it with {spell('lm')} and {spell('bert')}. If it is English, say {spell('language', 'en')}."
        )
    contexts = sorted({text.context for text in texts} - {""})
    are_labels = contexts and all(re.fullmatch(r"[\w-]+", context, re.ASCII) for context in contexts)
    stated = "context" in corpus.record.get("columns", ())
    if are_labels and 2 * len(contexts) <= len(texts) and asked & {*CHANGED_BY["lm"]} and not stated:
        raise InputError(
            f"The column context holds {listing(contexts, 3)}. If it names a condition, rename it. If the language "
            f"model is to read it as the text before the first word, say {spell('columns', {'context': 'context'})}."
        )


def _note_spelling(request: _Request) -> None:
    """Say where the models and lists will not meet the words as typed, or in the language that they expect."""
    english_model = any(_ENGLISH_MODEL.fullmatch(model["name"]) for model in request.models.values())
    listed = "frequency" in request.wanted and request.options.frequencies is None
    if (english_model or listed) and (found := lexical.other_language(request.texts, request.language)):
        expected = "English" if request.language == "en" else f"like the language {request.language}"
        note(
            f"The text does not look {expected} ({found[1]} of {len(request.texts)} texts), so its frequencies and the "
            f"models' values are likely to be wrong. If the language is {found[0]}, give "
            f"{spell('language', found[0])}, and models for it with {spell('lm')} and {spell('bert')}."
        )
    every = [*request.words, *(word for text in request.texts for word in text.context.split())]
    if request.wanted and (garbled := list(filter(_GARBLED.search, every))):
        note(
            f"{len(garbled)} words ({listing(dict.fromkeys(garbled))}) look garbled by a wrong encoding, so their "
            "features are likely to be wrong. Correct them in the source."
        )
    if request.as_typed or not request.wanted:
        return
    typed = f"The table has them as typed; {spell('keep_typography', True)} scores them that way too."
    changed = [word for word in every if straight(word) != word]
    if changed and (request.wanted != ["length"] or any(len(straight(word)) != len(word) for word in changed)):
        note(
            f"{len(changed)} words ({listing(dict.fromkeys(changed))}) have curly quotes, apostrophes or other "
            f"typography, and were made straight for the models and frequency lists. {typed}"
        )
    loose = sum(sum(attachments(text.words, request.language)) for text in request.texts if text.spaced)
    if loose and request.models:
        note(f"In {loose} places punctuation stands apart from its word, and was scored as attached to it. {typed}")
