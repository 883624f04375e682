"""`select`: the paper's search for the features that correlate most with the eye measures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..featurize.word_options import WordOptions
from ..featurize.words import FEATURES, LAYERED, ModelRecords
from ..io import FIGURE_SUFFIXES, check_output, find_column, provenance
from ..lm.cosine import SUBTOKENS
from ..messages import InputError, collect_notes, listing, name_list, note, require_known, spell
from ..options import (
    CACHE,
    DEFAULT_BERT,
    DEFAULT_LM,
    DEVICE,
    FREQUENCIES,
    VECTORS,
    Names,
    option,
    options_of,
    parse_options,
    takes_options,
)
from ..paths import user_path
from .data import MEASURES, SAMPLE, TaskFileOptions, TaskTable, Words, extra_columns, read_words
from .paper import BASELINE, sentence_features
from .recipes import BERT, EXTRA, LM, PACKAGES, feature_names, options_in_use

DEFAULT_CANDIDATES = ("surprisal", "masked_surprisal", "cosine", "cosine_additive", "lm_cosine")
_PROVO_MEASURES = ("gaze_ms_skip0", "skip_rate")
_GECO_MEASURES = ("n_fix", "first_fix_dur", "total_fix_dur")  # the three that the paper took
_EYETOOLS_MEASURES = ("first_fixation", "gaze", "go_past", "total_time", "n_fixations", "skipped")
KNOWN_MEASURES = (*MEASURES, *_PROVO_MEASURES, *_GECO_MEASURES, *_EYETOOLS_MEASURES)
_FEWEST_WORDS = 10
_ADD = option(
    None, f"The features to rank beside length and frequency. By default {', '.join(DEFAULT_CANDIDATES)}.", "LIST"
)

TaskTables: TypeAlias = TaskTable | Sequence[TaskTable] | Mapping[str, TaskTable]


class Candidate(NamedTuple):
    """A feature that `select` ranks. Only a model's cosines have a layer and a pooling."""

    feature: str
    layer: int | None = None
    subtokens: str | None = None


class _Correlations(NamedTuple):
    """Candidates x measures, in one corpus. `partial` holds length and frequency constant."""

    plain: pd.DataFrame
    partial: pd.DataFrame


@takes_options(TaskFileOptions)
def select(
    tables: TaskTables,
    add: Names = _ADD,
    *,
    measures: Names = option(
        None, "The columns of eye measures. By default, those of ZuCo, Provo, GECO and eyetools.", "LIST"
    ),
    extra: Names = EXTRA,
    lm: str | Path | None = LM,
    bert: str | Path | None = BERT,
    subtokens: str | None = option(
        None,
        "A word's vector for the cosines: its first subtoken's, or their mean. By default, both.",
        choices=SUBTOKENS,
    ),
    frequencies: str | Path | None = FREQUENCIES,
    vectors: str | Path | Sequence[str | Path] | None = option(None, VECTORS.help, "FILE", repeat=True),
    sample: int | None = SAMPLE,
    plot: str | Path | None = option(None, "Draw the correlations by layer, to a .png, .svg or .pdf file.", "FILE"),
    device: str = DEVICE,
    cache: bool = CACHE,
    **reading: Any,
) -> pd.DataFrame:
    """Rank features, at every layer and pooling, by Spearman's correlation with the eye measures of some corpora.

    Parameters
    ----------
    tables : path or DataFrame, or a list or dict of them
        Tables with a row for each word, and its measures averaged over readers.

    Returns
    -------
    DataFrame
        A row for each feature, layer and pooling (`subtokens`), strongest first. `mean` averages over each corpus's
        measures and then over the corpora, with a skip rate's sign reversed. `partial` is that mean with length and
        frequency held constant.
    """
    require_known("option", reading, options_of(select))
    file_options = parse_options(reading, TaskFileOptions)
    vector_files = [vectors] if isinstance(vectors, str | Path) else list(vectors or [])
    if plot is not None:
        from ..style import save_figure
        from .plots import plot_layers

        check_output(plot, suffixes=FIGURE_SUFFIXES)
    wanted = feature_names([*BASELINE, *(name_list(add) or DEFAULT_CANDIDATES)], with_vectors=bool(vector_files))
    word_options = WordOptions(
        lm=str(lm or DEFAULT_LM), bert=bert or DEFAULT_BERT, layer="all", subtokens=subtokens, frequencies=frequencies
    )
    runtime = Runtime(device, cache=cache)

    with collect_notes() as notes:
        model_options = {"lm": lm, "bert": bert, "subtokens": subtokens}
        options_in_use([name for name, value in model_options.items() if value], wanted)
        corpora = {name: read_words(source, file_options).sample(sample) for name, source in _by_name(tables).items()}
        eye_measures = _eye_measures(corpora, name_list(measures))
        reserved = list(FEATURES)
        for table in eye_measures.values():
            reserved.extend(table.columns)
        # Every table's extra columns are checked before the long work begins.
        extras = {name: extra_columns(words, name_list(extra), reserved) for name, words in corpora.items()}

        correlations = {}
        for name, words in corpora.items():
            candidates = {Candidate(str(column)): values for column, values in extras[name].items()}
            computed, models = _computed_candidates(words, wanted, vector_files, word_options, runtime)
            candidates.update(computed)
            correlations[name] = _correlate(candidates, eye_measures[name], name)
        result = _ranked(list(candidates), correlations)  # the candidates and models are the same in every corpus

    result.attrs["eyetools"] = {
        "sources": {name: {"source": words.label, "words": len(words.rows)} for name, words in corpora.items()},
        "files": [words.label for words in corpora.values()],
        "models": models,
        "frequencies": str(frequencies or "wordfreq"),
        "versions": provenance(*PACKAGES),
        "notes": notes,
    }
    if plot is not None:
        save_figure(plot_layers(result), plot)
    return result


def _by_name(tables: TaskTables) -> dict[str, TaskTable]:
    """The tables, by the names that begin their columns in the result."""
    if isinstance(tables, Mapping) and tables:
        return {str(name): _table_in(source) for name, source in tables.items()}
    sources = [_table_in(source) for source in (tables if isinstance(tables, list | tuple) else [tables])]
    if not sources:
        raise InputError("There is no table to correlate with. Give a table of words with their eye measures.")
    names = [_corpus_name(source) for source in sources]
    by_name = {}
    for number, (name, source) in enumerate(zip(names, sources, strict=True), 1):
        distinct_name = f"{name}{number}" if names.count(name) > 1 else name
        by_name[distinct_name] = source
    return by_name


def _table_in(source: TaskTable) -> TaskTable:
    """The source itself, or the table of words in it if it is a folder."""
    if not isinstance(source, str | Path) or not user_path(source).is_dir():
        return source
    training_data = user_path(source) / "training_data.csv"
    return training_data if training_data.exists() else user_path(source) / "words.csv"


def _corpus_name(source: TaskTable) -> str:
    if not isinstance(source, str | Path):
        return "table"
    path = user_path(source).resolve()
    return path.parent.name if path.stem in ("words", "training_data") else path.stem


def _eye_measures(corpora: dict[str, Words], asked: list[str]) -> dict[str, pd.DataFrame]:
    """For each corpus, those of the measures that it has."""
    sought = asked or KNOWN_MEASURES
    by_corpus = {}
    for name, words in corpora.items():
        present = [measure for measure in sought if find_column(words.table, measure)]
        if not present:
            raise InputError(
                f"{words.label} has none of the eye measures {listing(sought)}. "
                f"Name its measures in {spell('measures')}, from: {listing(words.table.columns, 15)}."
            )
        by_corpus[name] = words.columns(present, allow_missing=True)
    nowhere = [measure for measure in asked if not any(measure in table for table in by_corpus.values())]
    if nowhere:
        raise InputError(f"No table has the measure {listing(nowhere)}. Check its spelling.")
    return by_corpus


def _computed_candidates(
    words: Words, add: list[str], vector_files: Sequence[str | Path], options: WordOptions, runtime: Runtime
) -> tuple[dict[Candidate, pd.Series], ModelRecords]:
    """The features at every layer and pooling, with a `vector_cosine` for each file, and their models' records."""
    candidates, records = {}, {}
    for file in vector_files:
        features = sentence_features(words.sentences, ["vector_cosine"], WordOptions(vectors=file), runtime)
        name = f"vector_cosine:{file}" if len(vector_files) > 1 else "vector_cosine"
        candidates[Candidate(name)] = features.table["vector_cosine"]
        records[name] = features.models["vectors"]
    if vector_files:
        add = [name for name in add if name != "vector_cosine"]

    # The second pooling costs nothing: the first pass computes both, and the runtime remembers it.
    poolings = [options.subtokens] if options.subtokens else SUBTOKENS
    for pooling in poolings:
        features = sentence_features(words.sentences, add, replace(options, subtokens=pooling), runtime)
        for name in add:
            if name in LAYERED:
                columns = [column for column, origin in features.origins.items() if origin.feature == name]
                for layer, column in enumerate(columns):
                    candidates[Candidate(name, layer, pooling)] = features.table[column]
            else:
                candidates[Candidate(name)] = features.table[name]
    for role, model in features.models.items():
        records[role] = {"name": model["name"], "revision": model["revision"]}
    return candidates, records


def _correlate(candidates: dict[Candidate, pd.Series], measures: pd.DataFrame, corpus: str) -> _Correlations:
    """Spearman's correlations. All candidates are judged on the same words."""
    features = pd.concat(list(candidates.values()), axis=1, ignore_index=True)
    baseline_columns = [list(candidates).index(Candidate(name)) for name in BASELINE]
    is_complete = features.notna().all(axis=1)
    if not is_complete.all():
        note(f"{corpus}: {(~is_complete).sum():,} of {len(features):,} words lack some feature, and are left out.")
    plain, partial = {}, {}
    for measure, values in measures.items():
        rows = is_complete & values.notna()
        if rows.sum() < _FEWEST_WORDS or values[rows].nunique() < 2:
            raise InputError(
                f"{corpus}: {measure} does not vary, or too few words ({rows.sum()}) have it and every feature. "
                "Leave out that measure, or the feature that is mostly missing."
            )
        n_lacking = (is_complete & ~rows).sum()
        if n_lacking:
            note(f"{corpus}: {n_lacking:,} more words lack {measure}, and are left out for that measure.")
        ranks = np.column_stack([features[rows].rank(), values[rows].rank()])
        ranks -= ranks.mean(axis=0)
        baseline = ranks[:, baseline_columns]
        residuals = ranks - baseline @ np.linalg.lstsq(baseline, ranks, rcond=None)[0]
        plain[measure] = _correlations_with_last(ranks)
        partial[measure] = _correlations_with_last(residuals)
    return _Correlations(pd.DataFrame(plain), pd.DataFrame(partial))


def _correlations_with_last(centred: np.ndarray) -> np.ndarray:
    """Pearson's correlation of each column with the last; missing for a column that does not vary."""
    norms = np.linalg.norm(centred, axis=0)
    units = centred / np.where(norms > 1e-3, norms, np.nan)
    return units[:, :-1].T @ units[:, -1]


def _ranked(candidates: list[Candidate], by_corpus: dict[str, _Correlations]) -> pd.DataFrame:
    table = pd.DataFrame(candidates).astype({"layer": "Int64"})
    table["mean"] = _mean_of_corpora([correlations.plain for correlations in by_corpus.values()])
    table["partial"] = _mean_of_corpora([correlations.partial for correlations in by_corpus.values()])
    details = [correlations.plain.add_prefix(f"{corpus}_") for corpus, correlations in by_corpus.items()]
    table = pd.concat([table, *details], axis=1)
    return table.sort_values("mean", key=abs, ascending=False, kind="stable", ignore_index=True)


def _mean_of_corpora(tables: list[pd.DataFrame]) -> pd.Series:
    """The mean over the measures of each corpus, and then over the corpora."""
    means = []
    for table in tables:
        # A harder word is skipped less, so a skip rate would cancel the durations unless its sign is reversed.
        signs = [-1 if measure.lower().startswith("skip") else 1 for measure in table]
        means.append((table * signs).mean(axis=1, skipna=False))
    return pd.concat(means, axis=1).mean(axis=1, skipna=False)
