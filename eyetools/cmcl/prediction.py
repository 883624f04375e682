"""The five measures for every word of the task's file, or of any English text."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..formats import read_corpus
from ..lm import locate
from ..notes import collect_notes, note
from ..rhost import for_caller
from ..runtime import Runtime
from ..tables import check_output, find_column, find_name, provenance, read_header
from ..wordfeatures import lexical
from .model import RECIPES, Model, load
from .task import KEYS, MEASURES, Words, column, corpus_words, read_words
from .training import PACKAGES, file_digests, prepare

SCALE = "the CMCL 2021 task's 0-100 scale, not milliseconds"
_WORDS_AT_ONCE = 20_000


def predict(
    source: Any,
    model: Model | str | Path | None = None,
    intervals: bool = False,
    *,
    heatmap: str | Path | None = None,
    measure: str = "TRT",
    device: str = "auto",
    cache: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """Predict nFix, FFD, GPT, TRT and fixProp for each word, on the task's 0-100 scale: not in milliseconds.

    A table with `sentence_id`, `word_id` and `word` comes back in the task's submission format, row for row. Any
    other source is read by `read_corpus`, with the options `reading`, and keeps its columns. `intervals` adds the
    ends of 80% intervals, as `TRT_low` and `TRT_high`. `heatmap` names a figure of the text, coloured by `measure`.
    """
    model, runtime = load(model), Runtime(device, cache=cache)
    if intervals and model.recipe != "best":
        raise InputError("The recipe paper gives no intervals. Leave them out, or use a model of the recipe best.")
    if (shown := find_name(MEASURES, measure)) is None:
        raise InputError(f"measure cannot be {measure!r}. Choose from: {', '.join(MEASURES)}.")
    with collect_notes() as notes:
        words, table, files = _read(source, reading)
        if heatmap is not None:
            from .heatmap import HEATMAP_SUFFIXES, save_heatmap

            check_output(heatmap, files, HEATMAP_SUFFIXES)
        _check_sources(model)
        _note_limits(words, model)
        values = _values(words, model, runtime)
        if heatmap is not None:
            save_heatmap(words.sentences, values[:, 0, MEASURES.index(shown)], shown, heatmap)
        result = _attach(table, words.in_table_order(values), intervals)
        note(f"The values are on {SCALE}.")
    result.attrs["eyetools"] = {
        "source": words.label,
        "files": [str(file) for file in files],
        "scale": SCALE,
        "model": {"recipe": model.recipe, "options": model.options, **model.record},
        "versions": provenance(*PACKAGES),
        "notes": notes,
    }
    return for_caller(result)


def is_task_table(source: Any) -> bool:
    """Whether `source` is a data frame or a file with the task's three columns, and no `text_id`."""
    if isinstance(source, str | Path) and Path(source).expanduser().is_file():
        try:
            names = read_header(Path(source).expanduser())
        except InputError:  # read_corpus says what is wrong, or reads it as plain text
            return False
    else:
        names = list(source.columns) if isinstance(source, pd.DataFrame) else []
    return all(find_name(names, key) for key in KEYS) and not find_name(names, "text_id")


def _read(source: Any, reading: dict[str, Any]) -> tuple[Words, pd.DataFrame, tuple[Path, ...]]:
    """The words, the columns that the result begins with, and the files read."""
    if not (reading.get("format") or reading.get("columns")) and is_task_table(source):
        words = read_words(source, reading.get("encoding"))
        # A frame's ids keep their type, so that the result joins back onto it.
        given, files = (source, ()) if isinstance(source, pd.DataFrame) else (words.table, (Path(source),))
        return words, pd.DataFrame({key: given[column(given, key, words.label)] for key in KEYS}), files
    corpus = read_corpus(source, **reading)
    words = corpus_words(corpus)
    return words, words.table, corpus.files


def _values(words: Words, model: Model, runtime: Runtime) -> np.ndarray:
    """A part at a time, so that a novel's word vectors need not all be in memory."""
    if absent := [name for name in model.options["extra"] if not find_column(words.table, name)]:
        raise InputError(
            f"The model was trained with your column {listing(absent)}, which {words.label} lacks. Add it."
        )
    part = np.cumsum(words.sizes) // _WORDS_AT_ONCE
    inputs = (prepare(words.take(part == number), model.recipe, model.options, runtime) for number in np.unique(part))
    return np.concatenate([RECIPES[model.recipe].apply(model.fitted, chunk) for chunk in inputs])


def _attach(table: pd.DataFrame, values: np.ndarray, intervals: bool) -> pd.DataFrame:
    columns = dict(zip(MEASURES, values[:, 0].T, strict=True))
    if intervals:
        for number, name in enumerate(MEASURES):
            columns |= {f"{name}_low": values[:, 1, number], f"{name}_high": values[:, 2, number]}
    if clash := [name for name in columns if name in table]:
        raise InputError(f"The source already has {listing(clash)}, which the predictions would replace. Rename them.")
    return table.assign(**columns)


def _note_limits(words: Words, model: Model) -> None:
    longest = model.record["longest_sentence"]
    if count := (words.sizes > longest).sum():
        note(
            f"{count} of the sentences are longer than any that the model learnt from ({longest} words), so trust "
            "their values less. Check the punctuation, or say where sentences begin in a sentence_index column."
        )
    every = [word for sentence in words.sentences[:500] for word in sentence.words]
    # Half of the words of ordinary English have a Zipf frequency above 5.
    if len(every) >= 10 and np.median(lexical.zipf(every, "en")) < 3.5:
        note("Most of these words are rare or unknown in English. The predictions hold for English sentences only.")


def _check_sources(model: Model) -> None:
    """Other files than those it was trained with would give a model features that mean something else."""
    for role, digest in file_digests(model.options).items():
        if digest != model.record["files"][role]:
            raise InputError(
                f"{model.options[role]} has changed since the model was trained on it. Restore it, or train again."
            )
    for role, used in model.record["models"].items():
        if locate(model.options[role]).revision != used["revision"]:
            note(f"The files of {used['name']} were changed or copied since training. If they differ, train again.")
