"""Predicting the five measures, for the task's file or for any English text."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import layout_column
from ..io import check_output, find_column, find_name, provenance, read_header
from ..lm import lexical, locate
from ..lm.tokens import attachments, straight
from ..messages import InputError, collect_notes, listing, note, require_choice, require_known, spell, whole_number
from ..options import (
    CACHE,
    DEVICE,
    Pairs,
    changed_options,
    option,
    option_group,
    options_of,
    parse_options,
    takes_options,
)
from ..paths import user_path
from ..prepare import CorpusOptions, CorpusSource, prepare_corpus
from ..prepare.lines import wrap
from . import cues, screen
from .data import KEYS, MEASURES, TaskFileOptions, TaskTable, Words, corpus_words, read_words, require_column
from .model import Model, file_digests, load
from .recipes import PACKAGES, RECIPES, prepare_inputs

SCALE = "the CMCL 2021 task's 0-100 scale, not milliseconds"
# Only this many words are predicted at once, so that a novel's word vectors need not all be in memory.
_WORDS_AT_ONCE = 20_000
_CORPUS_OPTIONS: dict[str, Any] = options_of(CorpusOptions)


@option_group
class _TextOptions:
    """The options of `read_corpus` that `predict` shows and has flags for. The others are about fixations."""

    format: str | None = _CORPUS_OPTIONS["format"]
    columns: Pairs = _CORPUS_OPTIONS["columns"]
    words: TaskTable | None = _CORPUS_OPTIONS["words"]
    encoding: str | None = _CORPUS_OPTIONS["encoding"]
    line_width: int | None = _CORPUS_OPTIONS["line_width"]
    sheet: str | None = _CORPUS_OPTIONS["sheet"]
    region_marker: str | None = _CORPUS_OPTIONS["region_marker"]


class _TextsToPredict(NamedTuple):
    """The words, the columns that the result begins with, and the files that were read."""

    words: Words
    table: pd.DataFrame
    files: tuple[Path, ...]


@takes_options(_TextOptions)
def predict(
    source: CorpusSource,
    model: Model | str | Path | None = option(None, "A trained model's folder. By default, the bundled model.", "DIR"),
    intervals: bool = option(False, "Add the ends of 80% intervals, as TRT_low, TRT_high and so on."),
    *,
    heatmap: str | Path | None = option(None, "Draw the text in colours, to a .png, .svg, .pdf or .html file.", "FILE"),
    measure: str = option("TRT", "The measure that colours the heat map.", "NAME"),
    lines: bool = option(True, "Use the source's lines where it has them, in place of those of ZuCo's screen."),
    device: str = DEVICE,
    cache: bool = CACHE,
    **reading: Any,
) -> pd.DataFrame:
    """Predict nFix, FFD, GPT, TRT and fixProp for each word, on the task's 0-100 scale: not in milliseconds.

    Parameters
    ----------
    source : path, list of str, DataFrame or Corpus
        The task's table (sentence_id, word_id, word), or English texts in any form that `read_corpus` takes.

    Returns
    -------
    DataFrame
        For the task's table, the submission format, row for row. Any other source keeps its columns and gains five.
    """
    require_known("option", reading, [*options_of(predict), *options_of(CorpusOptions)])
    corpus_options = parse_options(reading, CorpusOptions)
    model = load(model)
    runtime = Runtime(device, cache=cache)
    if intervals and model.recipe != "best":
        raise InputError(f"The recipe paper gives no intervals. Drop {spell('intervals')}, or use the recipe best.")
    measure = require_choice(spell("measure"), find_name(MEASURES, str(measure)) or measure, MEASURES)

    with collect_notes() as notes:
        words, table, files = _read(source, corpus_options, model.features.legacy)
        new_columns = _new_columns(intervals)
        taken = [name for name in new_columns if name in table]
        if taken:
            raise InputError(
                f"The source already has {listing(taken)}, which the predictions would replace. Rename them."
            )
        if heatmap is not None:
            from .plots import HEATMAP_SUFFIXES, save_heatmap

            check_output(heatmap, files, HEATMAP_SUFFIXES)
        elif measure != "TRT":
            note(f"{spell('measure')} has no effect without {spell('heatmap')}. All five measures are predicted.")
        _check_sources(model)
        _note_limits(words, model)

        places = _places(words, corpus_options.line_width) if lines and model.recipe == "best" else None
        if places is None and corpus_options.line_width:
            note(f"{spell('line_width')} changes no prediction here: only the recipe best uses lines.")
        values = _predictions(words, places, model, runtime)
        if heatmap is not None:
            save_heatmap(words.sentences, values[:, 0, MEASURES.index(measure)], measure, heatmap)
        values = words.in_table_order(values)
        result = table.assign(**{name: values[:, part, number] for name, (part, number) in new_columns.items()})
        note(f"The values are on {SCALE}.")

    result.attrs["eyetools"] = {
        "source": words.label,
        "files": [str(file) for file in files],
        "scale": SCALE,
        "given_lines": places is not None,
        "model": {"recipe": model.recipe, "options": model.options, **model.record},
        "versions": provenance(*PACKAGES),
        "notes": notes,
    }
    return result


def _new_columns(intervals: bool) -> dict[str, tuple[int, int]]:
    """The result's new columns, each with its place in a word's prediction, which is (value, low, high) x measures."""
    columns = {measure: (0, number) for number, measure in enumerate(MEASURES)}
    if intervals:
        for number, measure in enumerate(MEASURES):
            columns[f"{measure}_low"] = (1, number)
            columns[f"{measure}_high"] = (2, number)
    return columns


def _read(source: CorpusSource, options: CorpusOptions, legacy: bool) -> _TextsToPredict:
    file_options = TaskFileOptions(options.reading.encoding, options.reading.sheet)
    may_be_task_table = not options.format and not options.columns
    if may_be_task_table and isinstance(source, str | Path | pd.DataFrame) and _is_task_table(source, file_options):
        for name in changed_options(options):
            if name not in ("line_width", "encoding", "sheet"):
                note(
                    f"{spell(name)} has no effect on a table in the task's format, without {spell('format', 'table')}."
                )
        return _read_task_table(source, file_options)
    corpus = prepare_corpus(source, options)
    words = corpus_words(corpus, legacy)
    return _TextsToPredict(words, words.table, corpus.files)


def _is_task_table(source: TaskTable, options: TaskFileOptions) -> bool:
    """Whether `source` has the task's three columns, and no `text_id`."""
    if isinstance(source, pd.DataFrame):
        names = list(source.columns)
    elif user_path(source).is_file():
        try:
            names = read_header(user_path(source), options.encoding, options.sheet)
        except InputError:  # read_corpus will say what is wrong, or read it as plain text
            return False
    else:
        return False
    return all(find_name(names, key) for key in KEYS) and not find_name(names, "text_id")


def _read_task_table(source: TaskTable, options: TaskFileOptions) -> _TextsToPredict:
    words = read_words(source, options)
    files: tuple[Path, ...] = ()
    if isinstance(source, pd.DataFrame):
        given = source  # its ids keep their type, so that the result joins back onto it
    else:
        given = words.table
        files = (user_path(source),)
    keys = pd.DataFrame({key: given[require_column(given, key, words.label)] for key in KEYS})
    return _TextsToPredict(words, keys, files)


def _places(words: Words, line_width: int | None) -> np.ndarray | None:
    """The words' places in their lines, if the source has lines or `line_width` makes some."""
    table = words.table.rename(columns={find_column(words.table, "line"): "line"})
    lines = layout_column(table, "line")[words.rows]
    if np.isnan(lines).all() and line_width:  # read_corpus has wrapped any source but the task's table
        width = whole_number(spell("line_width"), line_width, 1)
        lines = np.concatenate([wrap(sentence.words, width) for sentence in words.sentences])
    text_column = find_column(table, "text_id") or require_column(table, "sentence_id", words.label)
    texts = pd.factorize(table[text_column])[0][words.rows]
    sentences = cues.with_straight_quotes(words.sentences)
    characters = np.array([len(word) for sentence in sentences for word in sentence.words])
    places = screen.given_places(characters, texts, lines)
    n_placed = np.isfinite(places[:, 0]).sum()
    if n_placed == 0:
        return None
    note(
        f"The predictions of {n_placed:,} of {len(places):,} words use the source's own lines. With "
        f"{spell('lines', False)}, every sentence is wrapped as on ZuCo's screen."
    )
    return places


def _predictions(words: Words, places: np.ndarray | None, model: Model, runtime: Runtime) -> np.ndarray:
    """The model's output for each word, sentence after sentence."""
    features = model.features
    absent = [name for name in features.extra if not find_column(words.table, name)]
    if absent:
        raise InputError(
            f"The model was trained with your column {listing(absent)}, which {words.label} lacks. Add it."
        )
    part_of_sentence = np.cumsum(words.sizes) // _WORDS_AT_ONCE
    predictions = []
    for part in np.unique(part_of_sentence):
        chosen = part_of_sentence == part
        inputs = prepare_inputs(words.take(chosen), features, runtime)
        if places is not None:
            inputs = replace(inputs, places=places[chosen.repeat(words.sizes)])
        predictions.append(RECIPES[model.recipe].apply(model.fitted, inputs))
    return np.concatenate(predictions)


def _note_limits(words: Words, model: Model) -> None:
    """Say where the texts are unlike those that the model learnt from."""
    longest = model.record["longest_sentence"]
    n_longer = (words.sizes > longest).sum()
    if n_longer:
        note(
            f"{n_longer} of the sentences are longer than any that the model learnt from ({longest} words), so trust "
            "their values less. Check the punctuation, or say where sentences begin in a sentence_index column."
        )
    sample = [word for sentence in words.sentences[:500] for word in sentence.words]
    # Half of the words of ordinary English have a Zipf frequency above 5.
    has_rare_words = len(sample) >= 10 and np.median(lexical.zipf(sample, "en")) < 3.5
    if has_rare_words or lexical.other_language(words.sentences, "en"):
        note("The text does not look like ordinary English. The predictions hold for English sentences only.")
    if not model.features.legacy:
        return
    if model.recipe == "paper" and any(straight(word) != word for word in sample):
        note("This model is from version 0.1, and finds curly quotes very surprising. Make them straight, or retrain.")
    if any(any(attachments(sentence.words)) for sentence in words.sentences):
        note(
            "This model scores punctuation that stands apart as a word. If it was shown attached, join it to its word."
        )


def _check_sources(model: Model) -> None:
    """Refuse a frequency list or vectors that changed since training, and tell of a changed language model."""
    features = model.features
    for role, digest in file_digests(features).items():
        if digest != model.record["files"][role]:
            raise InputError(
                f"{features.files[role]} has changed since the model was trained on it. Restore it, or train again."
            )
    for role, trained_with in model.record["models"].items():
        if locate(features.models[role]).revision != trained_with["revision"]:
            name = trained_with["name"]
            note(f"The files of {name} were changed or copied since training. If they differ, train again.")
