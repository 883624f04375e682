"""The paper's feature selection: Spearman's correlation of every candidate with the eye measures of some corpora."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import name_list
from ..errors import InputError, listing
from ..lm import DEFAULT_BERT, DEFAULT_LM
from ..notes import collect_notes, note
from ..rhost import for_caller
from ..runtime import Runtime
from ..tables import check_output, find_column, provenance
from ..wordfeatures import FEATURES, WordOptions
from .candidates import every_layer
from .task import MEASURES, Words, own_columns, read_words
from .training import PACKAGES

DEFAULT_CANDIDATES = ("surprisal", "masked_surprisal", "cosine", "cosine_additive", "lm_cosine")
CONTROLS = ("length", "frequency")
KNOWN_MEASURES = (
    *MEASURES,
    *("gaze_ms_skip0", "skip_rate"),  # Provo
    *("n_fix", "first_fix_dur", "total_fix_dur"),  # GECO: the three that the paper took
    *("first_fixation", "gaze", "go_past", "total_time", "n_fixations", "skipped"),
)
_FEWEST_WORDS = 10


def select(
    tables: Any,
    add: str | Sequence[str] | None = None,
    *,
    measures: str | Sequence[str] | None = None,
    extra: str | Sequence[str] | None = None,
    lm: str | Path | None = None,
    bert: str | Path | None = None,
    frequencies: str | Path | None = None,
    vectors: str | Path | Sequence[str | Path] | None = None,
    sample: int | None = None,
    plot: str | Path | None = None,
    device: str = "auto",
    cache: bool = True,
) -> pd.DataFrame:
    """Correlate each feature, at each layer, with the eye measures of one or more tables of word averages.

    A row for each feature and layer, strongest first. `mean` averages over each corpus's measures and then over the
    corpora, with the sign of a skip rate reversed. `partial` is that mean with length and frequency held constant.
    `tables` is a path or a data frame, a list of them, or a dict of them by name.
    """
    corpora = {name: read_words(source).sample(sample) for name, source in _named(tables).items()}
    files = [vectors] if isinstance(vectors, str | Path) else list(vectors or [])
    if plot is not None:
        from ..figures import FIGURE_SUFFIXES, save_figure
        from .layers import plot_layers

        check_output(plot, suffixes=FIGURE_SUFFIXES)
    wanted = [*CONTROLS, *(name for name in name_list(add) or DEFAULT_CANDIDATES if name != "none")]
    wanted = [name for name in wanted if not (files and name == "vector_cosine")]
    options = WordOptions(lm or DEFAULT_LM, bert or DEFAULT_BERT, frequencies=frequencies)
    runtime, own = Runtime(device, cache=cache), name_list(extra)
    eyes = _eye_measures(corpora, name_list(measures))
    reserved = [*FEATURES, *(name for table in eyes.values() for name in table)]
    features = {name: own_columns(words, own, reserved) for name, words in corpora.items()}
    models: dict[str, Any] = {}
    with collect_notes() as notes:
        for name, words in corpora.items():
            features[name] = features[name].join(_candidates(words, wanted, files, options, runtime, models))
        result = _rank({name: _correlate(features[name], eyes[name], name) for name in corpora})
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
    return for_caller(result)


def _named(tables: Any) -> dict[str, Any]:
    if isinstance(tables, Mapping) and tables:
        return {str(name): _file(source) for name, source in tables.items()}
    sources = [_file(source) for source in (tables if isinstance(tables, list | tuple) else [tables])]
    if not sources:
        raise InputError("There is no table to correlate with. Give a table of words with their eye measures.")
    names = [_name(source) for source in sources]
    return {
        f"{name}{number}" if names.count(name) > 1 else name: source
        for number, (name, source) in enumerate(zip(names, sources, strict=True), 1)
    }


def _file(source: Any) -> Any:
    if isinstance(source, str | Path) and (folder := Path(source).expanduser()).is_dir():
        return folder / ("training_data.csv" if (folder / "training_data.csv").exists() else "words.csv")
    return source


def _name(source: Any) -> str:
    if not isinstance(source, str | Path):
        return "table"
    path = Path(source).resolve()
    return path.parent.name if path.stem in ("words", "training_data") else path.stem


def _eye_measures(corpora: dict[str, Words], asked: list[str]) -> dict[str, pd.DataFrame]:
    eyes = {}
    for name, words in corpora.items():
        present = [measure for measure in asked or KNOWN_MEASURES if find_column(words.table, measure)]
        if not present:
            raise InputError(
                f"{words.label} has none of the eye measures {listing(asked or KNOWN_MEASURES)}. "
                f"Name its measures from: {listing(words.table.columns, 15)}."
            )
        eyes[name] = words.columns(present, missing=True)
    if nowhere := [measure for measure in asked if not any(measure in table for table in eyes.values())]:
        raise InputError(f"No table has the measure {listing(nowhere)}. Check its spelling.")
    return eyes


def _candidates(
    words: Words, add: list[str], files: list[Any], options: WordOptions, runtime: Runtime, models: dict[str, Any]
) -> pd.DataFrame:
    """The computed features. The record of each model that gave some goes into `models`."""
    static = {}
    for file in files:
        found = every_layer(words.sentences, ["vector_cosine"], WordOptions(vectors=file), runtime)
        name = f"vector_cosine:{file}" if len(files) > 1 else "vector_cosine"
        static[name], models[name] = found.table["vector_cosine"], found.models["vectors"]
    table, used = every_layer(words.sentences, add, options, runtime)
    models |= used
    return table.assign(**static)


def _correlate(features: pd.DataFrame, eyes: pd.DataFrame, corpus: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Features x measures, plain and partial. All features are judged on the same words."""
    complete = features.notna().all(axis=1)
    if not complete.all():
        note(f"{corpus}: {(~complete).sum():,} of {len(complete):,} words lack some feature, and are left out.")
    plain, partial = {}, {}
    for measure, values in eyes.items():
        rows = complete & values.notna()
        if rows.sum() < _FEWEST_WORDS or values[rows].nunique() < 2:
            raise InputError(
                f"{corpus}: {measure} does not vary, or too few words ({rows.sum()}) have it and every feature. "
                "Leave out that measure, or the feature that is mostly missing."
            )
        if lacking := (complete & ~rows).sum():
            note(f"{corpus}: {lacking:,} more words lack {measure}, and are left out for that measure.")
        ranks = np.column_stack([features[rows].rank(), values[rows].rank()])
        ranks -= ranks.mean(axis=0)
        controls = ranks[:, [features.columns.get_loc(name) for name in CONTROLS]]
        plain[measure] = _with_last(ranks)
        partial[measure] = _with_last(ranks - controls @ np.linalg.lstsq(controls, ranks, rcond=None)[0])
    return pd.DataFrame(plain, index=features.columns), pd.DataFrame(partial, index=features.columns)


def _with_last(centred: np.ndarray) -> np.ndarray:
    """Pearson's correlation of each column with the last; missing for a column that does not vary."""
    norms = np.linalg.norm(centred, axis=0)
    units = centred / np.where(norms > 1e-3, norms, np.nan)
    return units[:, :-1].T @ units[:, -1]


def _rank(found: dict[str, tuple[pd.DataFrame, pd.DataFrame]]) -> pd.DataFrame:
    def mean(tables: list[pd.DataFrame]) -> pd.Series:
        # A harder word is skipped less, so unreversed, a skip rate would cancel the durations.
        signed = [table * [-1 if name.lower().startswith("skip") else 1 for name in table] for table in tables]
        return pd.concat([table.mean(axis=1, skipna=False) for table in signed], axis=1).mean(axis=1, skipna=False)

    plain, partial = (list(tables) for tables in zip(*found.values(), strict=True))
    means = pd.DataFrame({"mean": mean(plain), "partial": mean(partial)})
    details = [table.add_prefix(f"{corpus}_") for corpus, table in zip(found, plain, strict=True)]
    names = means.index.to_series().str.extract(r"^(cosine|cosine_additive|lm_cosine)_layer(\d+)$")
    keys = pd.DataFrame({"feature": names[0].fillna(means.index.to_series()), "layer": names[1].astype("Int64")})
    table = pd.concat([keys, means, *details], axis=1)
    return table.sort_values("mean", key=abs, ascending=False, kind="stable", ignore_index=True)
