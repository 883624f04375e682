"""Exports that repeat their text for every trial. A text is known by its words, never by a trial's number."""

from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup, constant_within
from ..errors import InputError, listing
from ..notes import note
from ..tables import as_text, find_column, first_row, fold, ids, whole_numbers
from .assemble import finish
from .boxes import locate, put_landing
from .fixations import check_inside, name_trial, number_fixations
from .labels import align
from .loader import Loader
from .source import Table, joined_ids

TRIAL = ["reader_id", "trial_id"]
# Like the other IA_ columns, these are Data Viewer's own measures of one reader's pass, and are not carried over.
_TRIAL_MEASURES = ("TRIAL_DWELL", "TRIAL_FIXATION", "TRIAL_IA_", "TRIAL_TOTAL_", "INTEREST_AREA_")
_BOX = ("ia_left", "ia_right", "ia_top", "ia_bottom")


def sentence_areas(fixations: Table) -> Table:
    """A row for every word of every trial, from the sentence that each fixation carries."""
    trials = _trial_numbers(fixations.frame)
    [source] = fixations.parts("text")
    sentences = ids(fixations.frame[source], fixations.label)
    if not constant_within(sentences, trials):
        raise InputError(
            f"{fixations.label}: {source} changes within a trial, so it is not the whole text. Give the words with "
            "--words, or tell the trials apart with --column trial_id=NAME."
        )
    first = np.unique(trials, return_index=True)[1]
    areas = fixations.frame[TRIAL].iloc[first].assign(word=sentences.iloc[first].map(str.split)).explode("word")
    areas["word_index"] = areas.groupby(level=0).cumcount() + 1
    fixations.frame = fixations.frame.drop(columns=source)
    return Table(areas.astype({"word": "str"}).reset_index(drop=True), f"{fixations.label} ({source})", {}, {})


def assemble_trials(
    areas: Table,
    fixations: Table | None,
    readers: Table | None,
    loader: Loader,
    keep_trial_id: bool = False,
    **record: Any,
) -> Corpus:
    """A corpus from a row for each area of each trial. Both tables have `reader_id` and `trial_id` by now."""
    trials, area_ids = _order_areas(areas)
    first_areas = np.flatnonzero(np.diff(trials, prepend=-1))
    seen = np.array([], dtype="int64") if fixations is None else _trials_of(fixations, areas, first_areas)
    text_ids = _text_ids(areas, fixations, first_areas, seen)
    areas.put("text_id", text_ids.iloc[trials], keep_source=_keeps_source(areas, text_ids.iloc[trials]))
    per_word, per_trial = _sort_columns(areas, trials)
    models = first_areas[~text_ids.duplicated().to_numpy()]
    shown = areas.frame.loc[np.isin(trials, trials[models]), ["text_id", "word_index", "word", *per_word]]
    words = Table(shown.reset_index(drop=True), areas.label, {}, {})
    if fixations is not None:
        fixations.put("text_id", text_ids.iloc[seen], keep_source=_keeps_source(fixations, text_ids.iloc[seen]))
        number_fixations(fixations)
        _find_words(fixations, areas, words, area_ids, first_areas, seen, loader.check_labels)
        _add_trial_columns(fixations, areas.frame[per_trial].iloc[first_areas[seen]].reset_index(drop=True))
        fixations.frame = fixations.frame.drop(columns=per_word, errors="ignore")  # the words have these
        if not keep_trial_id:
            drop_needless_trial_id(fixations)
    else:
        texts = pd.factorize(areas.frame["text_id"])[0]
        own = [name for name in per_trial if constant_within(areas.frame[name], texts)]
        words.frame[own] = areas.frame.loc[shown.index, own].reset_index(drop=True)
    if not areas.has("context") and (name := find_column(words.frame, "context")):
        words.frame = words.frame.rename(columns={name: f"{name}_source"})
    return finish(words, fixations, readers, **record)


def _add_trial_columns(fixations: Table, columns: pd.DataFrame) -> None:
    """Add the variables that were exported with the areas only."""

    def is_new(name: str) -> bool:
        other = find_column(fixations.frame, name)
        return other is None or (other != name and not fixations.frame[other].equals(columns[name]))

    new = columns[list(filter(is_new, columns))].rename(columns={"landing": "landing_source"})
    fixations.frame = pd.concat([fixations.frame, new], axis="columns")


def drop_needless_trial_id(fixations: Table) -> None:
    """`trial_id` is a key only where someone read a text twice. The source's own trial column stays."""
    trials = fixations.frame[["reader_id", "text_id", "trial_id"]].drop_duplicates()
    if not trials.duplicated(["reader_id", "text_id"]).any():
        fixations.frame = fixations.frame.drop(columns="trial_id")


def _trial_numbers(frame: pd.DataFrame) -> np.ndarray:
    return frame.groupby(TRIAL, sort=False).ngroup().to_numpy()


def _order_areas(areas: Table) -> tuple[np.ndarray, np.ndarray]:
    """Sort the areas by trial and id, and number them from 1. Returns each one's trial and id."""
    areas.require("word")
    trials = _trial_numbers(areas.frame)
    if areas.has("word_index"):
        area_ids = whole_numbers(areas.column("word_index"), areas.label).to_numpy()
    else:
        area_ids = pd.Series(trials).groupby(trials).cumcount().to_numpy() + 1
    if (twice := pd.DataFrame({"trial": trials, "id": area_ids}).duplicated()).any():
        row = first_row(twice)
        raise InputError(
            f"{areas.label}, row {row + 1}: {name_trial(areas.frame, row)} has area {area_ids[row]} twice. Export one "
            "interest period, or tell the trials apart with --column trial_id=NAME."
        )
    order = np.lexsort((area_ids, trials))
    areas.keep_rows(order)
    trials, area_ids = trials[order], area_ids[order]
    positions = np.arange(len(trials)) - np.searchsorted(trials, trials) + 1
    if (gaps := np.where(positions == 1, area_ids > 1, np.diff(area_ids, prepend=0) > 1)).any():
        note(
            f"{areas.label}: the areas' ids have gaps, first in {name_trial(areas.frame, first_row(gaps))}. The areas "
            "are taken as the whole text; if rows were deleted, word features will be wrong."
        )
    areas.put("word", as_text(areas.column("word")).fillna("").str.strip())
    areas.put("word_index", positions)
    return trials, area_ids


def _trials_of(fixations: Table, areas: Table, first_areas: np.ndarray) -> np.ndarray:
    """The number of each fixation's trial among the areas' trials."""
    known = pd.MultiIndex.from_frame(areas.frame[TRIAL].iloc[first_areas])
    seen = known.get_indexer(pd.MultiIndex.from_frame(fixations.frame[TRIAL]))
    if (seen < 0).any():
        row = first_row(seen < 0)
        raise InputError(
            f"{fixations.label}, row {row + 1}: {name_trial(fixations.frame, row)} has no areas in {areas.label}. "
            "Export both reports from the same readers and trials."
        )
    if len(unread := np.setdiff1d(np.arange(len(known)), seen)):
        note(
            f"{len(unread):,} of {len(known):,} trials in {areas.label} have no fixations, and so no rows for their "
            f"reader; the first is {name_trial(areas.frame, first_areas[unread[0]])}."
        )
    return seen


def _per_trial(table: Table, values: pd.Series, trials: np.ndarray, count: int) -> pd.Series | None:
    """A column's one value in each of `count` trials, or None if it has several or none."""
    if values.isna().any() or not constant_within(values, trials):
        return None
    numbers, first = np.unique(trials, return_index=True)
    return ids(values.iloc[first], table.label).set_axis(numbers).reindex(range(count))


def _text_ids(areas: Table, fixations: Table | None, first_areas: np.ndarray, seen: np.ndarray) -> pd.Series:
    """The id of each trial's text: the source's own, made distinct where one id has several wordings."""
    words = areas.frame["word"].tolist()
    spans = zip(first_areas, [*first_areas[1:], len(words)], strict=True)
    numbering: dict[tuple[str, ...], int] = {}
    wordings = pd.Series([numbering.setdefault(tuple(words[a:b]), len(numbering)) for a, b in spans])
    tables = [(areas, _trial_numbers(areas.frame)), *([(fixations, seen)] if fixations is not None else [])]
    named = condition = None
    for table, trials in tables:
        if named is None and table.has("text_id"):
            named = _per_trial(table, table.column("text_id"), trials, len(wordings))
            if named is None and "text_id" in table.chosen:
                raise InputError(f"{table.label}: {table.chosen['text_id'][0]} must have one value in each trial.")
        if condition is None and (name := find_column(table.frame, "condition") or find_column(table.frame, "cond")):
            condition = _per_trial(table, table.frame[name], trials, len(wordings))
    if named is None:
        note(f"{areas.label} names no text, so texts are told apart by their words and numbered from 1.")
        return as_text(wordings + 1)
    if wordings.nunique() == 1 and named.nunique() > 1:
        note(f"{areas.label}: every text has the same labels. If these are names of areas, word features mean nothing.")
    # Trials without fixations may have no name of their own.
    named = named.fillna(named.groupby(wordings).transform("first")).fillna("unread_" + as_text(wordings + 1))
    return _one_id_per_wording(named, wordings, condition, areas.label)


def _one_id_per_wording(named: pd.Series, wordings: pd.Series, condition: pd.Series | None, label: str) -> pd.Series:
    shared = wordings.groupby(named).transform("nunique") > 1
    if not shared.any():
        return named
    colliding = sorted(set(named[shared]))
    suffix = "v" + as_text(wordings.groupby(named).transform(lambda group: pd.factorize(group)[0] + 1))
    if condition is not None and condition.notna().all() and wordings.groupby([named, condition]).nunique().max() == 1:
        suffix, shared = condition, pd.Series(True, index=named.index)
    distinct = named.mask(shared, joined_ids(pd.DataFrame({"text_id": named, "version": suffix}), label))
    if wordings.groupby(distinct).nunique().max() > 1:
        raise InputError(f"{label}: one text id has several wordings. Tell them apart with --column text_id=A+B.")
    note(
        f"{label}: one id stands for different words in different trials ({listing(colliding, limit=3)}), so each "
        f"version is a text of its own: {listing(sorted(set(distinct[named.isin(colliding)])), limit=4)}."
    )
    return distinct


def _keeps_source(table: Table, text_ids: pd.Series) -> bool:
    return not (table.is_ours("text_id") and as_text(table.column("text_id")).tolist() == text_ids.tolist())


def _sort_columns(areas: Table, trials: np.ndarray) -> tuple[list[str], list[str]]:
    """The areas' own columns that describe a word, and those that describe a trial."""
    if not areas.chosen.get("context"):  # in an experiment, `context` is likelier a condition than a text
        areas.names["context"] = ()
    ours = [name for name in ("region", "sentence_index", "context") if areas.has(name)]
    for name in ours:
        areas.put(name, areas.column(name), keep_source=not areas.is_ours(name))
    frame = areas.frame
    words = frame.groupby(["text_id", "word_index"], sort=False).ngroup().to_numpy()
    per_word, per_trial, neither = [], [], []
    for name in frame.columns.difference([*TRIAL, "text_id", "word_index", "word"], sort=False):
        box = fold(name) in _BOX
        if not box and name not in ours and (fold(name).startswith("ia_") or name.startswith(_TRIAL_MEASURES)):
            continue
        if not box and name not in ours and constant_within(frame[name], trials):
            per_trial.append(name)
        elif constant_within(frame[name], words):
            per_word.append(name)
        elif name in ours:
            raise InputError(
                f"{areas.label}: {name} differs between trials that show the same text. "
                "If these are two conditions, make them two texts with --column text_id=item+condition."
            )
        elif not box:
            neither.append(name)
    if neither:
        note(f"{areas.label}: left out columns that vary both by word and by trial: {listing(neither)}.")
    return per_word, per_trial


def _find_words(
    fixations: Table,
    areas: Table,
    words: Table,
    area_ids: np.ndarray,
    first_areas: np.ndarray,
    seen: np.ndarray,
    check_labels: bool,
) -> None:
    """Turn area ids or pixels into positions in the text, and add landing positions from each trial's own boxes."""
    positions = areas.frame["word_index"].to_numpy()
    from_zero = bool((area_ids == positions - 1).all())
    if not fixations.has("word_index"):
        if not (fixations.has("x") and areas.has("left")):
            fixations.require("word_index")
        rows = locate(fixations, areas, seen, np.split(np.arange(len(positions)), first_areas[1:]))
        fixations.put("word_index", pd.arrays.IntegerArray(positions[rows], mask=rows < 0))
        from_zero = False
    elif fixations.counts_positions:
        from_zero = False
    elif not from_zero and (area_ids != positions).any():
        _ids_to_positions(fixations, areas, area_ids, seen)
    lookup = WordLookup(words.frame)
    texts = lookup.texts(fixations.frame["text_id"])
    align(fixations, words.frame, texts, from_zero, check_labels)
    check_inside(fixations, lookup, texts)
    index = fixations.frame["word_index"].to_numpy("int64", na_value=0)
    put_landing(fixations, areas, np.where(index > 0, first_areas[seen] + index - 1, -1))


def _ids_to_positions(fixations: Table, areas: Table, area_ids: np.ndarray, seen: np.ndarray) -> None:
    index = fixations.frame["word_index"]
    known = pd.MultiIndex.from_arrays([_trial_numbers(areas.frame), area_ids])
    rows = known.get_indexer(pd.MultiIndex.from_arrays([seen, index.to_numpy("int64", na_value=-1)]))
    if (unknown := (rows < 0) & index.notna()).any():
        row = first_row(unknown)
        raise InputError(
            f"{fixations.label}, row {row + 1}: {name_trial(fixations.frame, row)} has no area {index.iloc[row]} in "
            f"{areas.label}. Export both reports with the same interest areas, and delete no rows."
        )
    fixations.put("word_index", pd.arrays.IntegerArray(areas.frame["word_index"].to_numpy()[rows], mask=rows < 0))
