"""Tables that have a row for each reader and word: self-paced reading, maze, or an interest-area report alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import EDGES, Corpus, WordLookup, constant_within
from ..io import as_text, find_column, first_row, fold, ids, limits, numbers, whole_numbers, with_added
from ..messages import InputError, listing, note, spell, tell
from ..names import ITEM_NAMES, POSITION_NAMES, READER_NAMES, TEXT_NAMES, TRIAL_NAMES
from . import dataviewer, letters, plain
from .assemble import assemble, finish
from .boxes import boxes_of
from .fixations import drop_needless_trial_id, shape_readers
from .source import Format, Part, Source
from .table import USUAL_NAMES, Table
from .trials import is_measure, one_id_per_wording
from .wordings import (
    Wording,
    among_texts,
    completed,
    least_length,
    number_trials,
    positions_by_order,
    with_gaps,
    wordings_of,
)
from .words import open_words, spelled_words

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


def _is_report(part: Part) -> bool:
    measured = any(map(part.has, (*_FIRST_PASS.values(), *_ANY_PASS.values(), "IA_SKIP")))
    return dataviewer.is_area_report(part) and measured and dataviewer.has_readers(part)


def _is_table(part: Part) -> bool:
    return not part.is_prose and part.head(NAMES).has("reader_id", "word") and not plain.is_fixations(part)


def _matches(source: Source) -> bool:
    if any(
        p.role == "fixations" or dataviewer.is_fixation_report(p) or plain.is_fixations(p)
        for p in source.parts
        if p.role != "measures"
    ):
        return False
    if source.was_checked:
        saved_as_rows = source.saved_record().get("format") in ("measures", "ibex", "popeye")
        return saved_as_rows and bool(source.find("measures", lambda part: False))
    return bool(source.find("measures", lambda part: _is_report(part) or _is_table(part)))


def _read(source: Source) -> Corpus:
    parts = source.find("measures", lambda part: _is_report(part) or _is_table(part)) or source.parts[:1]
    given = [part for part in source.find("words", lambda part: False) if part not in parts]
    if source.was_checked and given:
        return _read_saved(source, parts, given)
    report = dataviewer.is_area_report(parts[0])
    table = dataviewer.open_areas(source) if report else source.open(parts, "measures", NAMES)
    table.require("reader_id", "word")
    if report and letters.are_single(spelled_words(table)):  # measures of letters do not add up to those of words
        return _as_format(dataviewer.FORMAT, source)
    named_like_words = all(parts[0].head().has(name) == table.has(name) for name in ("text_id", "word_index"))
    may_be_words = named_like_words and not (given or report or source.format or source.folder)
    return corpus_of_rows(source, table, given, source.open_readers(), report=report, may_be_words=may_be_words)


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
    rows = _keys(table)
    trials = number_trials(rows, table.frame, table.label)
    texts = assemble(source, open_words(source, given), None, None) if given else None
    text_ids, wordings = _name_texts(table, rows, trials, texts)
    words, missing = _words_of(wordings, table.label)
    one_row_each = len(words) == len(rows) and not rows.duplicated(["item", "position"]).any()
    if may_be_words and one_row_each and not missing:
        return _as_format(plain.TABLE, source)

    table = table.put_ids("reader_id", keep_source=True)
    keys = {"text_id": text_ids.iloc[trials], "word_index": rows["position"], "word": rows["word"]}
    for ours, values in keys.items():
        same = table.is_ours(ours) and as_text(table.column(ours)).tolist() == as_text(values).tolist()
        table = table.put(ours, values, keep_source=not same)
    if (pd.DataFrame({"reader": rows["reader"].groupby(trials).first(), "text": text_ids}).duplicated()).any():
        table = table.put("trial_id", _trial_ids(rows, trials), keep_source=not report)
    elif "trial_id" in table.frame:
        table = drop_needless_trial_id(table) if report else table.put_ids("trial_id")
    read = texts.words[texts.words["text_id"].isin(text_ids)] if texts else _with_word_columns(words, table, report)
    corpus = finish(source, Table(read.reset_index(drop=True), table.label, USUAL_NAMES), None, None, **table.facts)
    if len(corpus.words) != len(read):
        raise InputError(
            f"{table.label} has rows with a region's sign and no word. Remove them, and number the words again."
        )
    measures = _with_our_measures(table) if report else table.frame
    if table.has("left", "top") and "line" not in corpus.words and "line" not in measures:
        measures = with_added(measures, _lines(table, trials, corpus))
    record = corpus.record | ({"missing_words": missing} if missing else {})
    return replace(corpus, measures=measures, readers=readers and shape_readers(readers, table).frame, record=record)


def _as_format(other: Format, source: Source) -> Corpus:
    corpus = other.read(source)
    return replace(corpus, record=corpus.record | {"format": other.name})


def _read_saved(source: Source, parts: list[Part], words: list[Part]) -> Corpus:
    corpus, table = (
        assemble(source, open_words(source, words), None, source.open_readers()),
        source.open(parts, "measures"),
    )
    table = table.put_ids("reader_id").put_ids("text_id")
    table = table.put("word_index", whole_numbers(table.column("word_index"), table.label))
    lookup = WordLookup(corpus.words)
    if (unknown := (lookup.texts(table.frame["text_id"]) < 0) | (lookup.fixated_rows(table.frame) < 0)).any():
        raise InputError(
            f"{table.label}, row {first_row(unknown) + 1} names a word that the words lack. Remove that row."
        )
    return replace(corpus, measures=table.frame)


def _keys(table: Table) -> pd.DataFrame:
    """The rows as wordings.py takes them."""
    rows = pd.DataFrame({"reader": ids(table.column("reader_id"), table.label), "word": spelled_words(table)})
    item = next((name for name in ("text_id", "text") if table.has(name)), None)
    rows["item"] = ids(table.column(item), table.label) if item else ""
    if table.has("trial_id"):
        rows["trial"] = as_text(table.column("trial_id"))
    if name := table.condition_column():
        rows["condition"] = as_text(table.frame[name])
    if not table.has("word_index"):
        table.require(*["text_id"] * (item is None and "trial" not in rows))
        return rows.assign(position=positions_by_order(rows, table.label))
    positions = whole_numbers(table.column("word_index"), table.label)
    if (wrong := (positions < 0) | (positions > limits.WORDS_IN_TEXT)).any():
        raise InputError(
            f"{table.label}, row {first_row(wrong) + 1}: {positions.name} is no position in a text of at most "
            f"{limits.WORDS_IN_TEXT:,} words. Name that column with {spell('columns', {'word_index': 'NAME'})}."
        )
    if positions.min() == 0:
        tell(f"{table.label}: {positions.name} counts from 0; word_index counts from 1.")
    return rows.assign(position=positions + (positions.min() == 0))


def _name_texts(
    table: Table, rows: pd.DataFrame, trials: np.ndarray, texts: Corpus | None
) -> tuple[pd.Series, dict[str, Wording]]:
    """Each trial's `text_id`, and each text's words."""
    wordings, firsts = wordings_of(rows, trials), np.unique(trials, return_index=True)[1]
    if not all(wordings):
        row = firsts[list(map(bool, wordings)).index(False)]
        raise InputError(
            f"{table.label}, row {row + 1}: every word of this trial is blank. Fill them in, or delete the rows."
        )
    items = rows["item"].iloc[firsts].reset_index(drop=True)
    by_trial = "condition" in rows and rows["condition"].notna().all() and constant_within(rows["condition"], trials)
    conditions = rows["condition"].iloc[firsts].reset_index(drop=True) if by_trial else None
    groups = items if conditions is None else items + "_" + conditions
    if texts:
        spelt = {name: text.words for name, text in texts.texts().items()}
        return pd.Series(among_texts(wordings, pd.concat([items, groups], axis=1), spelt, table.label), dtype="str"), {}
    if table.has("text") and constant_within(table.column("text"), trials):  # some programs save the whole sentence
        whole = [dict(enumerate(text.split(), 1)) for text in as_text(table.column("text")).fillna("").iloc[firsts]]
        wordings = [full if own.items() <= full.items() else own for own, full in zip(wordings, whole, strict=True)]
    variables = table.frame[[name for name in table.frame if constant_within(table.frame[name], trials)]]
    wordings = completed(wordings, groups, variables.iloc[firsts].reset_index(drop=True), table.label)
    versions = pd.Series(pd.factorize(pd.Series([tuple(sorted(one.items())) for one in wordings]))[0])
    if table.has("text_id"):
        text_ids = one_id_per_wording(items, versions, conditions, table.label)
    else:
        tell(f"{table.label} names no text, so texts are told apart by their words and numbered from 1.")
        text_ids = as_text(versions + 1)
    return text_ids, dict(zip(text_ids, wordings, strict=True))


def _words_of(wordings: dict[str, Wording], label: str) -> tuple[pd.DataFrame, dict[str, list[int]]]:
    """The words table, and the positions in each text for which no reader has a row."""
    if sum(map(max, wordings.values())) > 20 * sum(map(len, wordings.values())) + 1000:
        raise InputError(
            f"{label}: the words' positions do not count from the start of each text. "
            f"Name the column that does with {spell('columns', {'word_index': 'NAME'})}."
        )
    words, missing = with_gaps(wordings, {name: least_length(one) for name, one in wordings.items()})
    if missing:
        name, places = next(iter(missing.items()))
        note(
            f"{label}: words are missing from {len(missing):,} of {len(wordings):,} texts, such as word {places[0]} of "
            f"text {name}, for which no reader has a row. Surprisal and the other features that depend on a missing "
            f"word are left missing. To get them, give the whole texts with {spell('words')}."
        )
    return words, missing


def _trial_ids(rows: pd.DataFrame, trials: np.ndarray) -> pd.Series:
    """The source's own if they tell a reader's trials apart, or else each reader's trials numbered from 1."""
    if (
        "trial" in rows
        and rows["trial"].notna().all()
        and rows.groupby(["reader", "trial"]).ngroups == trials.max() + 1
    ):
        return rows["trial"]
    return as_text(pd.Series(trials).groupby(rows["reader"]).rank(method="dense"))


def _with_word_columns(words: pd.DataFrame, table: Table, report: bool) -> pd.DataFrame:
    """The words with the source's columns that describe a word or a text, whoever read it."""
    chosen = [name for name in ("region", "sentence_index", "context", "line") if table.is_chosen(name)]
    frame = table.frame.assign(**{name: table.column(name) for name in chosen})
    by_word, by_text = table.groups(["text_id", "word_index"]), table.groups(["text_id"])
    # Where most words have one row, a reading time too is the same for all of a word's rows. A report names its own.
    groups = by_word if report or 2 * by_word.max() + 2 <= len(frame) else by_text
    own = []
    for name in frame.columns.difference([*words, "reader_id", "trial_id"], sort=False):
        layout = name in (*chosen, "region", "sentence_index", "line") or fold(name).removeprefix("ia_") in EDGES
        # In an experiment, `context` is likelier a condition than a text.
        needless = not layout and (is_measure(name) or name == "context" or name in table.parts("reader_id"))
        if not needless and constant_within(frame[name], by_word if layout else groups):
            own.append(name)
        elif name in chosen:
            raise InputError(f"{table.label}: {name} differs between readers of one word. Name another column.")
    keys = ["text_id", "word_index"]
    of_texts = [name for name in own if constant_within(frame[name], by_text)]
    own.sort(key=lambda name: name in of_texts)
    words = words.merge(frame[[*keys, *own]].drop_duplicates(keys), how="left", on=keys)
    return words.assign(**{name: words.groupby("text_id")[name].transform("first") for name in of_texts})


def _lines(table: Table, trials: np.ndarray, corpus: Corpus) -> pd.DataFrame:
    """Each row's line from the boxes of its own trial, if that trial has a row for every word."""
    order = np.lexsort((table.frame["word_index"], trials))
    lines = boxes_of(table.take(order), trials[order])["line"].set_axis(order).groupby(trials[order])
    found = pd.DataFrame(
        {"line": lines.ffill(), "is_line_first": lines.diff() != 0, "is_line_last": lines.diff(-1) != 0}
    )
    whole = np.bincount(trials)[trials] == table.frame["text_id"].map(corpus.words.groupby("text_id").size())
    return found.sort_index().convert_dtypes().where(whole, axis=0)


def _with_our_measures(table: Table) -> pd.DataFrame:
    """Data Viewer gives a first run to a word that was skipped and fixated later. By our definitions it has none."""

    def column(name: str) -> pd.Series | None:
        found = find_column(table.frame, name)
        return None if found is None else numbers(table.frame[found], table.label)

    found: dict[str, Any] = {ours: values for ours, name in _ANY_PASS.items() if (values := column(name)) is not None}
    first_pass = {ours: values for ours, name in _FIRST_PASS.items() if (values := column(name)) is not None}
    skips, progressive = column("IA_SKIP"), column("IA_FIRST_FIX_PROGRESSIVE")
    if skips is not None or progressive is not None:
        # Words beyond the last one reached have no first run, whatever IA_SKIP says of them.
        unread = [
            values.fillna(0) == 0 for name, values in (first_pass | found).items() if name in ("gaze", "total_time")
        ]
        found["skipped"] = skipped = pd.Series(
            np.any([progressive != 1 if skips is None else skips != 0, *unread], axis=0)
        )
        found |= {ours: values.mask(skipped) for ours, values in first_pass.items()}
        keys = [table.frame[name] for name in ("reader_id", "text_id", "trial_id") if name in table.frame]
        before = skipped.groupby([*keys, table.frame["word_index"] + 1]).first().astype("boolean")
        found["previous_skipped"] = before.reindex(pd.MultiIndex.from_arrays([*keys, table.frame["word_index"]])).array
    elif first_pass:
        note(
            f"{table.label} has no IA_SKIP, so a first pass cannot be told from a later one, and there is no "
            f"{listing(first_pass)}. Export the report again with that column."
        )
    return with_added(table.frame, pd.DataFrame(in_our_terms(found)))


def in_our_terms(reported: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """A report's measures with its counts as yes or no, and its times of 0 as missing.

    `refixated` comes as the number of fixations in the first pass.
    """
    found = dict(reported)
    if "refixated" in found and "first_fixation" in found:
        found["single_fixation"] = found["first_fixation"].where(found["refixated"] == 1)
    for name, limit in (("refixated", 1), ("regression_in", 0), ("regression_out", 0)):
        if name in found:
            found[name] = is_above(found[name], limit)
    return found | {name: found[name].mask(found[name] == 0) for name in ("total_time", "second_pass") if name in found}


def is_above(counts: pd.Series, limit: int) -> pd.Series:
    """Yes or no, and missing where the count is."""
    return (counts > limit).astype("boolean").mask(counts.isna())


FORMAT = Format("measures", _matches, _read)
