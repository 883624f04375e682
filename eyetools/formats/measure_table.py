"""Tables that have a row for each reader and word: self-paced reading, maze, or an interest-area report alone."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup
from ..io import as_text, find_column, first_row, numbers, whole_numbers, with_added
from ..messages import InputError, listing, note
from ..names import ITEM_NAMES, POSITION_NAMES, READER_NAMES, TEXT_NAMES, TRIAL_NAMES
from . import dataviewer, letters, plain
from .assemble import assemble, finish
from .boxes import boxes_of
from .dataviewer_reports import has_readers, is_area_report, is_fixation_report, open_measures
from .fixations import drop_needless_trial_id, shape_readers
from .parts import Part
from .row_texts import name_texts, with_word_columns, words_of
from .row_trials import keys_of, number_trials
from .source import Format, Source
from .table import ID_COLUMNS, USUAL_NAMES, Table
from .words import open_words, words_as_text

NAMES = {
    **USUAL_NAMES,
    "reader_id": READER_NAMES,
    "text_id": (*TEXT_NAMES, *ITEM_NAMES),
    "trial_id": TRIAL_NAMES,
    "word_index": POSITION_NAMES,
}
# Data Viewer's column for each of our measures.
_FIRST_PASS = {
    "first_fixation": "IA_FIRST_FIXATION_DURATION",
    "gaze": "IA_FIRST_RUN_DWELL_TIME",
    "right_bounded": "IA_SELECTIVE_REGRESSION_PATH_DURATION",
    "go_past": "IA_REGRESSION_PATH_DURATION",
    "regression_out": "IA_REGRESSION_OUT",
    "refixated": "IA_FIRST_RUN_FIXATION_COUNT",
}
_ANY_PASS = {
    "total_time": "IA_DWELL_TIME",
    "n_fixations": "IA_FIXATION_COUNT",
    "regression_in": "IA_REGRESSION_IN",
    "second_pass": "IA_SECOND_RUN_DWELL_TIME",
}
# The measures that are reported as counts, and the count above which they are true.
_TRUE_ABOVE = {"refixated": 1, "regression_in": 0, "regression_out": 0}


def _holds_measures(part: Part) -> bool:
    has_measure = part.has_any(*_FIRST_PASS.values(), *_ANY_PASS.values(), "IA_SKIP")
    if is_area_report(part) and has_measure and has_readers(part):
        return True
    return not part.is_prose and part.head(NAMES).has("reader_id", "word") and not plain.is_fixations(part)


def _holds_fixations(part: Part) -> bool:
    if part.role == "measures":
        return False
    return part.role == "fixations" or is_fixation_report(part) or plain.is_fixations(part)


def _matches(source: Source) -> bool:
    if any(map(_holds_fixations, source.parts)):
        return False
    if source.was_checked:
        was_read_as_rows = source.saved_record().get("format") in ("measures", "ibex", "popeye")
        return was_read_as_rows and bool(source.find("measures"))
    return bool(source.find("measures", _holds_measures))


def _read(source: Source) -> Corpus:
    parts = source.find("measures", _holds_measures) or source.parts[:1]
    if not parts:
        raise InputError(f"{source.path} holds no table of measures. Name the file itself.")
    word_parts = [part for part in source.find("words") if part not in parts]
    if source.was_checked and word_parts:
        return _read_saved(source, parts, word_parts)
    is_report = is_area_report(parts[0])
    table = open_measures(source) if is_report else source.open(parts, "measures", NAMES)
    table.require("reader_id", "word")
    if is_report and letters.are_single(words_as_text(table)):  # measures of letters do not add up to those of words
        return _read_as(dataviewer.FORMAT, source)

    # A table of words may have a column such as `subject` too, for the subject of each sentence.
    as_words = parts[0].head()
    has_keys_of_words = all(as_words.has(ours) == table.has(ours) for ours in ("text_id", "word_index"))
    may_be_words = has_keys_of_words and not (word_parts or is_report or source.format or source.folder)
    return corpus_of_rows(source, table, word_parts, source.open_readers(), report=is_report, may_be_words=may_be_words)


def _read_as(other: Format, source: Source) -> Corpus:
    corpus = other.read(source)
    return replace(corpus, record=corpus.record | {"format": other.name})


def _read_saved(source: Source, parts: list[Part], word_parts: list[Part]) -> Corpus:
    corpus = assemble(source, open_words(source, word_parts), None, source.open_readers())
    table = source.open(parts, "measures").put_ids("reader_id").put_ids("text_id")
    table = table.put("word_index", whole_numbers(table.column("word_index"), table.label))
    lookup = WordLookup(corpus.words)
    unknown = (lookup.texts(table.frame["text_id"]) < 0) | (lookup.fixated_rows(table.frame) < 0)
    if unknown.any():
        raise InputError(
            f"{table.label}, row {first_row(unknown) + 1} names a word that the words lack. Remove that row."
        )
    return replace(corpus, measures=table.frame)


def corpus_of_rows(
    source: Source,
    table: Table,
    given: list[Part],
    readers: Table | None,
    *,
    report: bool = False,
    may_be_words: bool = False,
) -> Corpus:
    """A corpus from a row for each reader and word, with the whole texts from the parts `given`, if there are any.

    `report` says that the table is Data Viewer's. With `may_be_words`, one row for each word is a table of words.
    """
    rows = keys_of(table)
    trials = number_trials(rows, table)
    texts = assemble(source, open_words(source, given), None, None) if given else None
    text_ids, wordings = name_texts(table, rows, trials, texts)
    words, missing = words_of(wordings, table.label)
    one_row_each = len(words) == len(rows) and not rows.duplicated(["item", "position"]).any()
    if may_be_words and one_row_each and not missing:
        return _read_as(plain.TABLE, source)

    table = _with_our_keys(table, rows, text_ids.iloc[trials])
    table = _with_trial_id(table, rows, trials, text_ids, report)
    if texts:
        words = texts.words[texts.words["text_id"].isin(text_ids)].reset_index(drop=True)
    else:
        words = with_word_columns(words, table, report)
    corpus = finish(source, Table(words, table.label, USUAL_NAMES), None, None, **table.facts)
    if len(corpus.words) != len(words):
        raise InputError(
            f"{table.label} has rows with a region's sign and no word. Remove them, and number the words again."
        )

    measures = _with_our_measures(table) if report else table.frame
    if table.has("left", "top") and "line" not in corpus.words and "line" not in measures:
        measures = with_added(measures, _lines(table, trials, corpus))
    record = dict(corpus.record)
    if missing:
        record["missing_words"] = missing
    readers_frame = shape_readers(readers, table).frame if readers else None
    return replace(corpus, measures=measures, readers=readers_frame, record=record)


def _with_our_keys(table: Table, rows: pd.DataFrame, text_ids: pd.Series) -> Table:
    """The table with each row's reader, text and word. The source's columns stay, unless they are the very same."""
    table = table.put_ids("reader_id", keep_source=True)
    keys = {"text_id": text_ids, "word_index": rows["position"], "word": rows["word"]}
    for ours, values in keys.items():
        table = table.put(ours, values, keep_source=not table.holds(ours, values))
    return table


def _with_trial_id(table: Table, rows: pd.DataFrame, trials: np.ndarray, text_ids: pd.Series, is_report: bool) -> Table:
    """The table with `trial_id`, if someone read a text twice or the user's own column has that name."""
    readings = pd.DataFrame({"reader": rows["reader"].groupby(trials).first(), "text": text_ids})
    if readings.duplicated().any():
        return table.put("trial_id", _trial_ids(rows, trials), keep_source=not is_report)
    if "trial_id" not in table.frame:
        return table
    return drop_needless_trial_id(table) if is_report else table.put_ids("trial_id")


def _trial_ids(rows: pd.DataFrame, trials: np.ndarray) -> pd.Series:
    """The source's own if they tell a reader's trials apart, or else each reader's trials numbered from 1."""
    has_ids = "trial" in rows and rows["trial"].notna().all()
    if has_ids and rows.groupby(["reader", "trial"]).ngroups == trials.max() + 1:
        return rows["trial"]
    return as_text(pd.Series(trials).groupby(rows["reader"]).rank(method="dense"))


def _lines(table: Table, trials: np.ndarray, corpus: Corpus) -> pd.DataFrame:
    """Each row's line from the boxes of its own trial, if that trial has a row for every word."""
    order = np.lexsort((table.frame["word_index"], trials))
    boxes = boxes_of(table.take(order), trials[order])
    by_trial = boxes["line"].set_axis(order).groupby(trials[order])
    lines = pd.DataFrame(
        {"line": by_trial.ffill(), "is_line_first": by_trial.diff() != 0, "is_line_last": by_trial.diff(-1) != 0}
    )
    rows_in_trial = np.bincount(trials)[trials]
    words_in_text = table.frame["text_id"].map(corpus.words.groupby("text_id").size())
    return lines.sort_index().convert_dtypes().where(rows_in_trial == words_in_text, axis=0)


def _with_our_measures(table: Table) -> pd.DataFrame:
    """An interest-area report with the measures by our definitions.

    Data Viewer gives a first run to a word that was skipped and fixated later. By our definitions it has none.
    """
    measures = _reported(table, _ANY_PASS)
    first_pass = _reported(table, _FIRST_PASS)
    skipped = _skipped(table, first_pass.get("gaze"), measures.get("total_time"))
    if skipped is not None:
        measures["skipped"] = skipped
        for ours, values in first_pass.items():
            measures[ours] = values.mask(skipped)
        measures["previous_skipped"] = _previous_skipped(table.frame, skipped)
    elif first_pass:
        note(
            f"{table.label} has no IA_SKIP, so a first pass cannot be told from a later one, and there is no "
            f"{listing(first_pass)}. Export the report again with that column."
        )
    return with_added(table.frame, pd.DataFrame(in_our_terms(measures)))


def _reported(table: Table, names: Mapping[str, str]) -> dict[str, pd.Series]:
    """Those of these columns that the report has, as numbers under our names."""
    measures = {}
    for ours, theirs in names.items():
        if column := find_column(table.frame, theirs):
            measures[ours] = numbers(table.frame[column], table.label)
    return measures


def _skipped(table: Table, gaze: pd.Series | None, total_time: pd.Series | None) -> pd.Series | None:
    """Which words had no first pass, or None if the report does not say."""
    flags = _reported(table, {"skip": "IA_SKIP", "progressive": "IA_FIRST_FIX_PROGRESSIVE"})
    if "skip" in flags:
        skipped = flags["skip"] != 0
    elif "progressive" in flags:
        skipped = flags["progressive"] != 1
    else:
        return None
    # Words beyond the last one reached have no first run, whatever IA_SKIP says of them.
    for times in (gaze, total_time):
        if times is not None:
            skipped = skipped | (times.fillna(0) == 0)
    return skipped


def _previous_skipped(frame: pd.DataFrame, skipped: pd.Series) -> pd.Series:
    trial_keys = [frame[name] for name in ID_COLUMNS if name in frame]
    by_next_word = skipped.groupby([*trial_keys, frame["word_index"] + 1]).first().astype("boolean")
    words = pd.MultiIndex.from_arrays([*trial_keys, frame["word_index"]])
    return by_next_word.reindex(words).set_axis(frame.index)


def in_our_terms(reported: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """A report's measures with its counts as yes or no, and its times of 0 as missing.

    `refixated` comes as the number of fixations in the first pass.
    """
    measures = dict(reported)
    if "refixated" in measures and "first_fixation" in measures:
        measures["single_fixation"] = measures["first_fixation"].where(measures["refixated"] == 1)
    for name, limit in _TRUE_ABOVE.items():
        if name in measures:
            measures[name] = is_above(measures[name], limit)
    for name in ("total_time", "second_pass"):
        if name in measures:
            measures[name] = measures[name].mask(measures[name] == 0)
    return measures


def is_above(counts: pd.Series, limit: int) -> pd.Series:
    """Yes or no, and missing where the count is."""
    return (counts > limit).astype("boolean").mask(counts.isna())


FORMAT = Format("measures", _matches, _read)
