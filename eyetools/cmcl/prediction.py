"""Predicting the five measures for the task's file or for any English text, and scoring predictions."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import layout_column
from ..io import check_output, find_column, find_name, first_row, provenance, read_header
from ..lm import lexical, locate
from ..lm.tokens import attachments, straight
from ..messages import InputError, collect_notes, listing, note, require_choice, require_known, spell, whole_number
from ..options import CACHE, DEVICE, option, options_of, pick, takes_options
from ..paths import user_path
from ..prepare import read_corpus
from ..prepare.lines import wrap
from . import cues
from .data import KEYS, MEASURES, TableOptions, Words, column, corpus_words, open_table, read_keys, read_words
from .model import PACKAGES, RECIPES, Model, file_digests, load, prepare
from .paper import PUBLISHED_ERRORS

SCALE = "the CMCL 2021 task's 0-100 scale, not milliseconds"
# Hollenstein et al. (2021): means over the measures, on the test set.
PUBLISHED_TEST = {"paper_test": 4.3877, "winner_test": 3.8134, "training_mean_test": 7.3574}
_TEST_WORDS = 3554
_WORDS_AT_ONCE = 20_000
# Those options of `read_corpus` that bear on the words. The others are about fixations, and get no flag here.
_OF_WORDS = ("format", "columns", "words", "region_marker", "line_width", *options_of(TableOptions))
_TEXT_OPTIONS = {name: one for name, one in options_of(read_corpus).items() if name in _OF_WORDS}


@takes_options(SimpleNamespace(declared_options=_TEXT_OPTIONS))
def predict(
    source: Any,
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
    require_known("option", reading, [*options_of(predict), *options_of(read_corpus)])
    model, runtime = load(model), Runtime(device, cache=cache)
    if intervals and model.recipe != "best":
        raise InputError(f"The recipe paper gives no intervals. Drop {spell('intervals')}, or use the recipe best.")
    shown = require_choice(spell("measure"), find_name(MEASURES, str(measure)) or measure, MEASURES)
    with collect_notes() as notes:
        words, table, files = _read(source, reading, "legacy" in model.options)
        ends = [f"{name}_{end}" for name in MEASURES for end in ("low", "high") if intervals]
        if clash := [name for name in (*MEASURES, *ends) if name in table]:
            raise InputError(
                f"The source already has {listing(clash)}, which the predictions would replace. Rename them."
            )
        if heatmap is not None:
            from .plots import HEATMAP_SUFFIXES, save_heatmap

            check_output(heatmap, files, HEATMAP_SUFFIXES)
        elif shown != "TRT":
            note(f"{spell('measure')} has no effect without {spell('heatmap')}. All five measures are predicted.")
        _check_sources(model)
        _note_limits(words, model)
        places = _places(words, reading.get("line_width")) if lines and model.recipe == "best" else None
        if places is None and reading.get("line_width"):
            note(f"{spell('line_width')} changes no prediction here: only the recipe best uses lines.")
        values = _values(words, places, model, runtime)
        if heatmap is not None:
            save_heatmap(words.sentences, values[:, 0, MEASURES.index(shown)], shown, heatmap)
        values = words.in_table_order(values)
        bounds = values[:, 1:].transpose(2, 1, 0).reshape(-1, len(values))
        result = table.assign(**dict(zip((*MEASURES, *ends), (*values[:, 0].T, *bounds), strict=False)))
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


def _is_task_table(source: Any, reading: dict[str, Any]) -> bool:
    """Whether `source` is a data frame or a file with the task's three columns, and no `text_id`."""
    if isinstance(source, str | Path) and user_path(source).is_file():
        try:
            names = read_header(user_path(source), reading.get("encoding"), reading.get("sheet"))
        except InputError:  # read_corpus says what is wrong, or reads it as plain text
            return False
    else:
        names = list(source.columns) if isinstance(source, pd.DataFrame) else []
    return all(find_name(names, key) for key in KEYS) and not find_name(names, "text_id")


def _read(source: Any, reading: dict[str, Any], legacy: bool) -> tuple[Words, pd.DataFrame, tuple[Path, ...]]:
    """The words, the columns that the result begins with, and the files read."""
    if not (reading.get("format") or reading.get("columns")) and _is_task_table(source, reading):
        for name, value in reading.items():
            usual = (None, (), options_of(read_corpus)[name].default)
            if name not in ("line_width", *options_of(TableOptions)) and not any(value is one for one in usual):
                note(
                    f"{spell(name)} has no effect on a table in the task's format, without {spell('format', 'table')}."
                )
        words = read_words(source, **pick(TableOptions, reading))
        # A frame's ids keep their type, so that the result joins back onto it.
        given, files = (source, ()) if isinstance(source, pd.DataFrame) else (words.table, (user_path(source),))
        return words, pd.DataFrame({key: given[column(given, key, words.label)] for key in KEYS}), files
    corpus = read_corpus(source, **reading)
    words = corpus_words(corpus, legacy)
    return words, words.table, corpus.files


def _places(words: Words, line_width: int | None) -> np.ndarray | None:
    """The words' places in their lines, if the source has lines or `line_width` makes some."""
    table = words.table.rename(columns={find_column(words.table, "line"): "line"})
    lines = layout_column(table, "line")[words.rows]
    if np.isnan(lines).all() and line_width:  # read_corpus has wrapped any source but the task's table
        width = whole_number(spell("line_width"), line_width, 1)
        lines = np.concatenate([wrap(sentence.words, width) for sentence in words.sentences])
    texts = pd.factorize(table[find_column(table, "text_id") or column(table, "sentence_id", words.label)])[0]
    characters = np.array([len(word) for one in cues.with_straight_quotes(words.sentences) for word in one.words])
    places = cues.given_places(characters, texts[words.rows], lines)
    if not (known := np.isfinite(places[:, 0]).sum()):
        return None
    note(
        f"The predictions of {known:,} of {len(places):,} words use the source's own lines. With "
        f"{spell('lines', False)}, every sentence is wrapped as on ZuCo's screen."
    )
    return places


def _values(words: Words, places: np.ndarray | None, model: Model, runtime: Runtime) -> np.ndarray:
    """The model's output. It runs on a part at a time, so that a novel's word vectors need not all be in memory."""
    if absent := [name for name in model.options["extra"] if not find_column(words.table, name)]:
        raise InputError(
            f"The model was trained with your column {listing(absent)}, which {words.label} lacks. Add it."
        )
    parts, values = np.cumsum(words.sizes) // _WORDS_AT_ONCE, []
    for chosen in (parts == number for number in np.unique(parts)):
        inputs = prepare(words.take(chosen), model.recipe, model.options, runtime)
        inputs = inputs if places is None else replace(inputs, places=places[chosen.repeat(words.sizes)])
        values.append(RECIPES[model.recipe].apply(model.fitted, inputs))
    return np.concatenate(values)


def _note_limits(words: Words, model: Model) -> None:
    longest = model.record["longest_sentence"]
    if count := (words.sizes > longest).sum():
        note(
            f"{count} of the sentences are longer than any that the model learnt from ({longest} words), so trust "
            "their values less. Check the punctuation, or say where sentences begin in a sentence_index column."
        )
    every = [word for sentence in words.sentences[:500] for word in sentence.words]
    # Half of the words of ordinary English have a Zipf frequency above 5.
    rare = len(every) >= 10 and np.median(lexical.zipf(every, "en")) < 3.5
    if rare or lexical.other_language(words.sentences, "en"):
        note("The text does not look like ordinary English. The predictions hold for English sentences only.")
    if "legacy" in model.options and model.recipe == "paper" and any(straight(word) != word for word in every):
        note("This model is from version 0.1, and finds curly quotes very surprising. Make them straight, or retrain.")
    if "legacy" in model.options and any(any(attachments(sentence.words)) for sentence in words.sentences):
        note(
            "This model scores punctuation that stands apart as a word. If it was shown attached, join it to its word."
        )


def _check_sources(model: Model) -> None:
    """Refuse a frequency list or vectors that changed since training, and tell of a changed language model."""
    for role, digest in file_digests(model.options).items():
        if digest != model.record["files"][role]:
            raise InputError(
                f"{model.options[role]} has changed since the model was trained on it. Restore it, or train again."
            )
    for role, used in model.record["models"].items():
        if locate(model.options[role]).revision != used["revision"]:
            note(f"The files of {used['name']} were changed or copied since training. If they differ, train again.")


@takes_options(TableOptions)
def score(predicted: Any, gold: Any, **reading: Any) -> pd.DataFrame:
    """Score predictions as the task did: by each measure's mean absolute error, and the mean of the five.

    Parameters
    ----------
    predicted, gold : path or DataFrame
        Tables with the same rows and words, in any order. Rows are paired by sentence_id and word_id.

    Returns
    -------
    DataFrame
        A row for each measure and one for their mean, with `mae` beside the published figures.
    """
    require_known("option", reading, options_of(score))
    guesses, guess_label = open_table(predicted, "predicted", **reading)
    truth, gold_label = open_table(gold, "gold", **reading)
    rows = _pair(read_keys(guesses, guess_label), guess_label, read_keys(truth, gold_label), gold_label)
    guessed = Words(guess_label, guesses, [], rows).columns(MEASURES).to_numpy()
    errors = np.abs(guessed - Words(gold_label, truth, [], np.arange(len(truth))).targets()).mean(axis=0)
    if len(truth) != _TEST_WORDS:
        note(
            f"These {len(truth):,} words are not the task's test set, so the published figures are only a guide. "
            "A score on sentences that the model learnt from is too good: cmcl's evaluate holds them out."
        )
    validation = [PUBLISHED_ERRORS[name] for name in MEASURES]
    columns = {
        "measure": [*MEASURES, "mean"],
        "mae": [*errors, errors.mean()],
        "paper_validation": [*validation, round(float(np.mean(validation)), 3)],
    }
    result = pd.DataFrame(columns | {name: [np.nan] * len(MEASURES) + [v] for name, v in PUBLISHED_TEST.items()})
    result.attrs["eyetools"] = {"predicted": guess_label, "gold": gold_label, "words": len(truth)}
    return result


def _pair(guesses: pd.DataFrame, guess_label: str, truth: pd.DataFrame, gold_label: str) -> np.ndarray:
    """The row of `guesses` for each row of `truth`."""
    _rows_in(truth, gold_label, guesses, guess_label)
    rows = _rows_in(guesses, guess_label, truth, gold_label)
    theirs = guesses["word"].to_numpy()[rows]
    if (differs := theirs != truth["word"].to_numpy()).any():
        row = first_row(differs)
        raise InputError(
            f"{guess_label}, row {rows[row] + 1} has the word {theirs[row]!r}, where {gold_label}, row {row + 1} has "
            f"{truth['word'][row]!r} ({differs.sum()} words differ). Predict from the same file that is scored."
        )
    return rows


def _rows_in(table: pd.DataFrame, label: str, wanted: pd.DataFrame, wanted_label: str) -> np.ndarray:
    have, need = (pd.MultiIndex.from_frame(keys[["unit", "position"]]) for keys in (table, wanted))
    rows = have.get_indexer(need)
    if (absent := rows < 0).any():
        row = first_row(absent)
        raise InputError(
            f"{label} lacks {absent.sum()} of the {len(wanted)} rows of {wanted_label}, first row {row + 1} (sentence "
            f"{wanted['unit'][row]}, word {wanted['position'][row]}). Predict from the same file that is scored."
        )
    return rows
