"""The features of words that depend on the text alone."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import Corpus, Text, lack_of_words, word_keys
from ..lm import ModelId, layer_count, lexical, locate
from ..lm.cosine import causal_cosines, prefix_cosines
from ..lm.masked import masked_surprisals
from ..lm.parser import load_pipeline, pipeline_record
from ..lm.sentences import all_sentences
from ..lm.surprisal import WordScores, correction_extent, swept_scores
from ..lm.syntax import parse, require_annotation
from ..lm.tokens import straight
from ..lm.vectors import vector_cosines
from ..messages import InputError, listing, note, spell
from ..options import DEFAULT_BERT, DEFAULT_LM, NATS_IN, changed_options
from ..record import OF_NEXT_WORD, Origin
from . import text_checks
from .word_options import CosineRecipe, WordOptions, cosine_recipe

Columns = dict[str, np.ndarray]
# By role (`lm`, `bert`, `vectors` or `spacy`), what the output's record says of a model. See `Record.models`.
ModelRecords = dict[str, dict[str, Any]]

DEFAULT_FEATURES = ("length", "frequency", "surprisal", "lm_entropy", "cosine")
_OF_SYNTAX = ("pos", "dependency")
# The role of the model that computes a feature. The `LAYERED` features take a layer and a pooling.
LAYERED = {"cosine": "bert", "cosine_additive": "bert", "lm_cosine": "lm"}
MODEL_ROLES = {"surprisal": "lm", "lm_entropy": "lm", "masked_surprisal": "bert", **LAYERED}


class WordFeatures(NamedTuple):
    """The features, indexed by `text_id` and `word_index`, the models behind them by role, and their origins."""

    table: pd.DataFrame
    models: ModelRecords
    origins: dict[str, Origin]


class _WordJob:
    """The `wanted` features of some texts, with one causal model.

    The models and layers are checked at once, so that a mistake does not come to light after minutes of other work.
    """

    def __init__(
        self, texts: list[Text], wanted: list[str], options: WordOptions, runtime: Runtime, legacy: bool
    ) -> None:
        self.texts = texts
        self.wanted = wanted
        self.options = options
        self.runtime = runtime
        self.legacy = legacy
        self.words = [word for text in texts for word in text.words]
        self.language = lexical.language_code(options.language)
        self.as_typed = bool(options.keep_typography or legacy)

        self.models: dict[str, ModelId] = {}
        for role in dict.fromkeys(MODEL_ROLES[feature] for feature in wanted if feature in MODEL_ROLES):
            if role == "lm":
                self.models[role] = self._locate(role, str(options.lm), DEFAULT_LM)
            else:
                self.models[role] = self._locate(role, options.bert, DEFAULT_BERT)
        self.records: ModelRecords = {role: model.record() for role, model in self.models.items()}

        if set(wanted) & set(_OF_SYNTAX):
            self.pipeline = load_pipeline(options.spacy, self.language)
            self.records["spacy"] = pipeline_record(self.pipeline)

        # Where its feature does not say all about a column, its origin is here, without the model.
        self.origins: dict[str, Origin] = {}
        if set(wanted) & set(OF_NEXT_WORD):
            self.sweep = options.sweep(self.models["lm"])
            if self.sweep.layers:
                self.records["lm"]["n_layers"] = layer_count(self.models["lm"])

        self.recipes: dict[str, CosineRecipe] = {}
        for feature in wanted:
            if feature in LAYERED:
                self._add_recipe(feature)

    def _locate(self, role: str, name: str | Path, default: str) -> ModelId:
        """Find a model. One of English may read another language only if the user named it."""
        model = locate(name, self.legacy)
        if text_checks.is_english_model(model.name) and self.language != "en":
            cause = f"{model.name} is a model of English, not of {self.language}. Choose another with {spell(role)}"
            if name == default:
                short_name = default.split("/")[-1]
                raise InputError(f"{cause}, or if you do mean this one, say {spell(role, short_name)}.")
            note(f"{cause}.")
        return model.reading(self.language, self.as_typed)

    def _add_recipe(self, feature: str) -> None:
        role = LAYERED[feature]
        recipe = cosine_recipe(feature, self.models[role], self.options.layer, self.options.subtokens)
        self.recipes[feature] = recipe
        if feature == "cosine_additive" and "cosine" in self.wanted:  # the encoder's `layer` is then that of cosine
            self.records[role][feature] = recipe._asdict()
        else:
            self.records[role].update(recipe._asdict())

    def layers(self, feature: str) -> list[int]:
        """The layers that one of the cosines is wanted at."""
        layer = self.recipes[feature].layer
        if isinstance(layer, int):
            return [layer]
        return list(range(layer_count(self.models[LAYERED[feature]]) + 1))

    def by_layer(self, feature: str, values: np.ndarray) -> Columns:
        """The columns of one of the cosines, from words x layers."""
        if self.options.layer == "all":
            return {f"{feature}_layer{layer}": column for layer, column in enumerate(values.T)}
        return {feature: values[:, 0]}

    def by_setting(self, feature: str, nats: Callable[[WordScores], np.ndarray], is_corrected: bool) -> Columns:
        """The columns of surprisal or entropy. A name has the context or the layer only where there are several."""
        sweep = self.sweep
        scores = swept_scores(self.models["lm"], self.texts, self.runtime, sweep, bool(self.options.bos), is_corrected)
        columns = {}
        for (context, layer), of_texts in zip(sweep.settings(), scores, strict=True):
            name = feature
            if len(sweep.contexts) > 1 and context is not None:
                name += f"_context{context}"
            if sweep.layers and len(sweep.layers) > 1:
                name += f"_layer{layer}"
            columns[name] = self.in_unit(map(nats, of_texts))
            self.origins[name] = Origin(feature, context_words=context, layer=layer)
        return columns

    @cached_property
    def parsed(self) -> pd.DataFrame:
        """Each word's part of speech, its relation to its head, and the way to that."""
        return parse(self.pipeline, self.texts, self.language, self.as_typed)

    def in_unit(self, nats: Iterable[np.ndarray]) -> np.ndarray:
        """One column in the user's unit, from each text's values in nats."""
        return np.concatenate(list(nats)) / NATS_IN[self.options.unit]


def _length(job: _WordJob) -> Columns:
    words = job.words if job.as_typed else [straight(word) for word in job.words]
    return {"length": lexical.length(words)}


def _frequency(job: _WordJob) -> Columns:
    return {"frequency": lexical.frequency(job.words, job.options.language, job.options.frequencies, job.as_typed)}


def _surprisal(job: _WordJob) -> Columns:
    model, bos, is_corrected = job.models["lm"], bool(job.options.bos), job.options.boundary_correction
    columns = job.by_setting("surprisal", lambda text: text.surprisal, is_corrected)
    extent = correction_extent(model, job.texts, job.runtime, job.sweep, bos) if is_corrected else "off"
    job.records["lm"]["boundary_correction"] = extent
    return columns


def _lm_entropy(job: _WordJob) -> Columns:
    return job.by_setting("lm_entropy", lambda text: text.entropy, is_corrected=False)


def _cosine(job: _WordJob) -> Columns:
    return _encoder_cosine(job, "cosine", context="cls")


def _cosine_additive(job: _WordJob) -> Columns:
    return _encoder_cosine(job, "cosine_additive", context="additive")


def _encoder_cosine(job: _WordJob, feature: str, context: str) -> Columns:
    # Both of the encoder's cosines ask for the layers of both, so that one pass serves the two.
    layers: set[int] = set()
    for name in ("cosine", "cosine_additive"):
        if name in job.wanted:
            layers.update(job.layers(name))
    all_layers = sorted(layers)
    cosines = prefix_cosines(job.models["bert"], job.texts, all_layers, job.runtime, "cosine_additive" in job.wanted)
    values = cosines[f"{context}_{job.recipes[feature].subtokens}"]
    return job.by_layer(feature, values[:, np.searchsorted(all_layers, job.layers(feature))])


def _lm_cosine(job: _WordJob) -> Columns:
    cosines = causal_cosines(job.models["lm"], job.texts, job.layers("lm_cosine"), job.runtime)
    return job.by_layer("lm_cosine", cosines[job.recipes["lm_cosine"].subtokens])


def _vector_cosine(job: _WordJob) -> Columns:
    if job.options.vectors is None:
        raise InputError(f"vector_cosine needs vectors: give a text file of them with {spell('vectors')}.")
    sentences = all_sentences(job.texts, job.language, job.legacy)
    cosines, file = vector_cosines(job.options.vectors, sentences, job.as_typed)
    job.records["vectors"] = file._asdict()
    return {"vector_cosine": cosines}


def _masked_surprisal(job: _WordJob) -> Columns:
    nats = masked_surprisals(job.models["bert"], job.texts, job.runtime)
    return {"masked_surprisal": job.in_unit([nats])}


def _pos(job: _WordJob) -> Columns:
    require_annotation(job.pipeline, "parts of speech", job.parsed["pos"])
    return {"pos": job.parsed["pos"].to_numpy()}


def _dependency(job: _WordJob) -> Columns:
    require_annotation(job.pipeline, "dependencies", job.parsed["relation"])
    to_head = job.parsed["to_head"].to_numpy()
    head = np.concatenate([np.arange(1, len(text.words) + 1) for text in job.texts]) + to_head
    for name in ("dependency_head", "dependency_relation"):
        job.origins[name] = Origin(name)
    return {
        "dependency": np.abs(to_head),
        "dependency_head": np.where((to_head != 0) & (head >= 1), head, np.nan),  # a head in the context has no index
        "dependency_relation": job.parsed["relation"].to_numpy(),
    }


FEATURES: dict[str, Callable[[_WordJob], Columns]] = {
    "length": _length,
    "frequency": _frequency,
    "surprisal": _surprisal,
    "lm_entropy": _lm_entropy,
    "cosine": _cosine,
    "cosine_additive": _cosine_additive,
    "lm_cosine": _lm_cosine,
    "vector_cosine": _vector_cosine,
    "masked_surprisal": _masked_surprisal,
    "pos": _pos,
    "dependency": _dependency,
}
# The features that each option changes.
CHANGED_BY = {
    "lm": ("surprisal", "lm_entropy", "lm_cosine"),
    "context_words": OF_NEXT_WORD,
    "lm_layer": OF_NEXT_WORD,
    "bert": ("cosine", "cosine_additive", "masked_surprisal"),
    "layer": tuple(LAYERED),
    "subtokens": tuple(LAYERED),
    "unit": ("surprisal", "lm_entropy", "masked_surprisal", "eyelm"),
    "boundary_correction": ("surprisal",),
    "bos": OF_NEXT_WORD,
    "keep_typography": tuple(FEATURES),
    "frequencies": ("frequency",),
    "vectors": ("vector_cosine",),
    "spacy": _OF_SYNTAX,
}


def word_features(
    texts: Mapping[str, Text], add: Collection[str], options: WordOptions, runtime: Runtime, legacy: bool = False
) -> WordFeatures:
    """Compute the features named in `add`, in the order of `FEATURES`. For `legacy`, see `ModelId`."""
    wanted = [feature for feature in FEATURES if feature in add]
    if wanted and not all(text.has_words for text in texts.values()):
        raise lack_of_words(f"The feature {wanted[0]}")
    causal = [feature for feature in wanted if MODEL_ROLES.get(feature) == "lm"]

    # There is a job for each causal model, by its suffix. The first job also has the features that need none.
    jobs: dict[str, _WordJob] = {}
    for suffix, lm in options.lms.items():
        features = causal if jobs else wanted
        jobs[suffix] = _WordJob(list(texts.values()), features, replace(options, lm=lm), runtime, legacy)
    first_job = next(iter(jobs.values()))
    _note_misreadings(first_job)

    columns_by_feature: dict[str, Columns] = {feature: {} for feature in wanted}
    origins = {}
    models = {}
    for suffix, job in jobs.items():
        # Features without a model come first, so that a bad file of frequencies or vectors is found early.
        for feature in sorted(job.wanted, key=lambda feature: feature in MODEL_ROLES):
            column_suffix = suffix if feature in causal else ""
            for name, values in FEATURES[feature](job).items():
                columns_by_feature[feature][name + column_suffix] = values
                origin = job.origins.get(name, Origin(feature))
                origins[name + column_suffix] = replace(origin, model=_role(feature, column_suffix))
        for role, record in job.records.items():
            models[role + suffix if role == "lm" else role] = record

    columns: Columns = {}
    for feature_columns in columns_by_feature.values():
        columns.update(feature_columns)
    table = pd.DataFrame(columns, index=word_keys(texts))
    return WordFeatures(table, models, {name: origins[name] for name in columns})


def _role(feature: str, suffix: str) -> str | None:
    """The key in the record of the model behind a feature."""
    if feature in MODEL_ROLES:
        return MODEL_ROLES[feature] + suffix
    if feature in _OF_SYNTAX:
        return "spacy"
    return "vectors" if feature == "vector_cosine" else None


def _note_misreadings(job: _WordJob) -> None:
    """Say where the models and lists will not meet the words as typed, or in the language that they expect."""
    if not job.wanted:
        return
    has_english_model = any(text_checks.is_english_model(model.name) for model in job.models.values())
    if has_english_model or _follows_language(job.wanted, job.options):
        text_checks.note_other_language(job.texts, job.language)
    text_checks.note_garbled_words(job.texts)
    if job.as_typed:
        return
    text_checks.note_straightened_words(job.texts, length_only=job.wanted == ["length"])
    if job.models:
        text_checks.note_loose_punctuation(job.texts, job.language)


def _follows_language(add: Collection[str], options: WordOptions) -> bool:
    """Whether the language picks a frequency list or a pipeline."""
    uses_wordfreq = "frequency" in add and options.frequencies is None
    return uses_wordfreq or (_has_effect("spacy", add) and options.spacy is None)


def _has_effect(option_name: str, add: Collection[str]) -> bool:
    return any(feature in add for feature in CHANGED_BY[option_name])


def note_unused(options: WordOptions, add: Collection[str], used: Collection[str] = ()) -> None:
    """Say which options were set although no feature in `add` depends on them. Those in `used` have another use."""
    changed = changed_options(options)
    for name, features in CHANGED_BY.items():
        if name in changed and name not in used and not _has_effect(name, add):
            typed = spell(name, False) if changed[name] is False else spell(name)
            note(f"{typed} has no effect here: it changes only {listing(features)}. See {spell('add')}.")


def refuse_misreading(corpus: Corpus, add: Collection[str], options: WordOptions, language: str | None) -> None:
    """Refuse texts whose every value would be wrong. `language` is the one that the user or the corpus states."""
    texts = list(corpus.texts().values())
    model_names: list[str] = []
    if _has_effect("lm", add):
        model_names.extend(options.lms.values())
    if _has_effect("bert", add):
        model_names.append(str(options.bert))
    expects_english = any(map(text_checks.is_english_model, model_names)) or _follows_language(add, options)
    if expects_english and language is None:
        text_checks.refuse_if_not_english(texts)

    context_is_confirmed = "context" in corpus.record.get("columns", ())
    if (_has_effect("lm", add) or _has_effect("spacy", add)) and not context_is_confirmed:
        text_checks.refuse_conditions_as_context(texts)
