"""The public function `features`, and `feature_table` for callers that have a corpus and have parsed their options."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..compute.runtime import DTYPES, Runtime
from ..corpus import Corpus, lack_of_words
from ..eyelm import EyeLM
from ..io import provenance
from ..messages import InputError, collect_notes, name_list, note, require_choice, require_known, spell, whole_number
from ..missing import Missing
from ..options import (
    CACHE,
    DEVICE,
    EYELM,
    SEED,
    USE_LANDINGS,
    as_keywords,
    changed_options,
    option,
    option_group,
    options_of,
    parse_options,
    takes_options,
)
from ..prepare import CorpusOptions, CorpusSource, prepare_corpus
from ..record import Record
from .job import Job
from .rows import LEVELS
from .word_options import WordOptions
from .words import DEFAULT_FEATURES, FEATURES, note_unused

MOST_LAGS = 20
_LEVELS_WITH_FIXATION_SCORES = ("fixation", "reader-word", "reader-region", "trial", "reader")
_LEVELS_OF_WORDS = ("word", "reader-word")

# These can be given to `features` by position, so its signature names them as well.
_PER = option(
    None,
    "What a row of the table is. By default a word for texts, a fixation for a corpus, and the source's own row "
    "for a table of measures.",
    choices=LEVELS,
)
_ADD = option(
    None,
    f"The features to compute, or none. By default {', '.join(DEFAULT_FEATURES)} and eyelm. There are also "
    f"{', '.join(name for name in FEATURES if name not in DEFAULT_FEATURES)}.",
    "LIST",
)


@option_group
class FeatureOptions:
    """Every option of `features`, but for those that read the source.

    `word_options.language` is `en` by default, which gives way to the corpus's language. `english_is_stated` says
    that the user asked for `en`.
    """

    per: str | None = _PER
    add: str | Iterable[str] | None = _ADD
    lags: int = option(0, "Also give the features of this many earlier words.", "N")
    eyelm: str | Path | EyeLM | None = EYELM
    cross_fit: int | None = option(
        None, "Train this many EyeLMs on the corpus, so that none scores a text it was trained on.", "K", kind=int
    )
    use_readers: bool = option(False, "Score each reader's fixations with EyeLM's vector for that reader.")
    use_landings: bool = USE_LANDINGS
    seed: int = SEED
    device: str = DEVICE
    dtype: str = option("float32", "The models' precision. Half precision is for GPUs, and inexact.", choices=DTYPES)
    cache: bool = CACHE
    word_options: WordOptions = WordOptions()
    no_values: Missing = Missing()
    english_is_stated: bool = False

    @property
    def stated_language(self) -> str | None:
        """The language that the user gave, if any."""
        language = self.word_options.language
        return language if language != "en" or self.english_is_stated else None


@takes_options(FeatureOptions, CorpusOptions)
def features(
    source: CorpusSource, per: str | None = _PER, add: str | Iterable[str] | None = _ADD, **options: Any
) -> pd.DataFrame:
    """Make one table of features, ready for `lmer`.

    Parameters
    ----------
    source : path, list of str, DataFrame, dict or Corpus
        Texts or a corpus, in any form that `read_corpus` takes.

    Returns
    -------
    DataFrame
        The source's columns, and the computed ones that docs/features.md defines. `attrs["eyetools"]` records the
        models, the options, the notes and what made each column.

    Examples
    --------
    >>> features(["Owls hunt mice."], add="length", lags=1).iloc[:, 1:5]
       word_index   word  length  length_lag1
    0           1   Owls       4          NaN
    1           2   hunt       4          4.0
    2           3  mice.       4          4.0
    """
    feature_options, corpus_options = parse_feature_options({"per": per, "add": add, **options})
    return features_of_source(source, corpus_options, feature_options)


def parse_feature_options(keywords: Mapping[str, object]) -> tuple[FeatureOptions, CorpusOptions]:
    """The keywords of `features` as their groups. For an option of the word features, None asks for its default."""
    given = dict(keywords)
    for name in options_of(WordOptions):
        if name in given and given[name] is None:
            del given[name]
    feature_options, corpus_options = parse_options(given, FeatureOptions, CorpusOptions)
    return replace(feature_options, english_is_stated=given.get("language") == "en"), corpus_options


def features_of_source(
    source: CorpusSource, corpus_options: CorpusOptions, feature_options: FeatureOptions
) -> pd.DataFrame:
    """`features`, for a caller that has parsed its options."""
    with collect_notes() as notes:
        table = feature_table(prepare_corpus(source, corpus_options), feature_options)
    table.attrs["eyetools"]["notes"] = notes  # with those from reading the source
    return table


def feature_table(corpus: Corpus, options: FeatureOptions) -> pd.DataFrame:
    """The table that `features` gives, with its record in `attrs["eyetools"]`."""
    per = _default_level(corpus) if options.per is None else require_choice(spell("per"), options.per, LEVELS)
    language = options.stated_language or corpus.record.get("language")
    with collect_notes() as notes:
        job = Job(
            corpus=corpus,
            add=_feature_names(options.add, corpus, per),
            word_options=replace(options.word_options, language=language or "en"),
            runtime=Runtime(options.device, options.dtype, options.cache),
            eyelm=options.eyelm,
            cross_fit=None if options.cross_fit is None else whole_number(spell("cross_fit"), options.cross_fit, 2),
            use_readers=options.use_readers,
            use_landings=options.use_landings,
            lags=whole_number(spell("lags"), options.lags),
            seed=whole_number(spell("seed"), options.seed),
            language=language,
            no_values=options.no_values,
        )
        _check(job, per)
        _give_notes(job, per, features_were_named=options.add is not None)
        table = LEVELS[per](job).reset_index(drop=True)
    table.attrs = {"eyetools": _record(job, per, table, notes).to_dict()}
    return table


def _default_level(corpus: Corpus) -> str:
    if corpus.measures is not None:
        return "reader-word"
    return "word" if corpus.fixations is None else "fixation"


def _feature_names(add: str | Iterable[str] | None, corpus: Corpus, per: str) -> list[str]:
    if add is not None:
        names = [name for name in name_list(add) if name != "none"]
        require_known("feature", names, [*FEATURES, "eyelm"])
        return names
    if not corpus.has_words:
        return []
    if corpus.measures is not None and per == "reader-word":  # there are no fixations for EyeLM to score
        return list(DEFAULT_FEATURES)
    if per == "reader-region":  # scoring every fixation is slow beside the rest, so it is done only on request
        return list(DEFAULT_FEATURES)
    return [*DEFAULT_FEATURES, "eyelm"]


def _check(job: Job, per: str) -> None:
    """Refuse before the long work, rather than after it or by ignoring an option."""
    if not job.corpus.has_words and per in _LEVELS_OF_WORDS:
        raise lack_of_words(spell("per", per))
    if not job.corpus.has_words and job.add:
        raise lack_of_words(f"The feature {job.add[0]}")
    if job.lags > MOST_LAGS:
        raise InputError(f"{spell('lags')} can be at most {MOST_LAGS}, not {job.lags}.")
    if changed_options(job.no_values) and not (per == "word" and job.corpus.readings is not None):
        raise InputError(
            f"{spell('missing')} and {spell('limits')} say what the means over readers leave out, so they need readers "
            f"and {spell('per', 'word')}. For any other table, give them to the analysis."
        )
    scores_fixations = "eyelm" in job.add and per in _LEVELS_WITH_FIXATION_SCORES and job.corpus.measures is None
    if (job.cross_fit or job.use_readers or job.use_landings) and not scores_fixations:
        raise InputError(
            f"{spell('cross_fit')}, {spell('use_readers')} and {spell('use_landings')} are about EyeLM's scores of "
            "real fixations. "
            "They need the feature eyelm, and a table per fixation, reader-word, reader-region, trial or reader."
        )
    uses_eyelm = scores_fixations or ("eyelm" in job.add and per in _LEVELS_OF_WORDS)
    only_trains_models = job.cross_fit and job.eyelm is None
    if uses_eyelm and not only_trains_models:
        job.model.identity()  # this raises if the model, or the folder of its language model, cannot be opened


def _give_notes(job: Job, per: str, features_were_named: bool) -> None:
    # Cross-fitting trains with `lm`, whatever the features.
    note_unused(job.word_options, job.add, used=["lm"] if job.cross_fit else [])
    asks_for_word_features = features_were_named and any(name != "eyelm" for name in job.add)
    if per in ("trial", "reader") and (job.lags or asks_for_word_features):
        note(f"A table per {per} has no features of words and no lags.")
    shows_fixations = job.corpus.fixations is not None and per != "region"
    if shows_fixations and job.corpus.record.get("simulated"):
        note("These fixations are simulated. They are not recordings of readers.")


def _record(job: Job, per: str, table: pd.DataFrame, notes: list[str]) -> Record:
    word_options = {name: _as_json(value) for name, value in as_keywords(job.word_options).items()}
    libraries = ["torch", "transformers", "wordfreq", "pandas", "numpy"]
    if "spacy" in job.models:
        libraries.append("spacy")
    return Record(
        columns={name: origin.of(table[name]) for name, origin in job.origins.items()},
        n_rows=len(table),
        models=job.models,
        unit=job.word_options.unit,
        options={
            "per": per,
            **word_options,
            "add": job.add,
            "lags": job.lags,
            "cross_fit": job.cross_fit,
            "use_readers": job.use_readers,
            "use_landings": job.use_landings,
            "seed": job.seed,
            "device": job.runtime.device,
            "dtype": job.runtime.dtype,
        },
        corpus=job.corpus.record,
        notes=notes,
        versions=provenance(*libraries),
        means=job.means,
    )


def _as_json(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    return list(value) if isinstance(value, tuple) else value
