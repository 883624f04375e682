"""Exports that repeat their areas for every trial. A text is known by its words, never by a trial's number.

An area is most often a word. But it may be a letter, one of a word's two boxes, or no word at all. `pieces` is a frame
of boxes with a row for each area, in which `layout` numbers the trials from 0, `position` is the area's word in its
trial (0 for none), `spelling` is what it adds to that word, and `offset` counts the letters before it in that word.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..corpus import EDGES, LAYOUT, Corpus, constant_within
from ..io import as_text, find_column, first_row, fold, ids, look_up, whole_numbers
from ..messages import InputError, listing, note, spell, tell
from . import letters
from .align import align
from .assemble import add_layout, finish
from .boxes import boxes_of, laid_over, landings, letter_counts, locate, measured, pixels, under
from .fixations import drop_needless_trial_id, name_trial, number_fixations
from .source import Source
from .table import Table, joined_ids, use_column
from .words import split_text

TRIAL = ["reader_id", "trial_id"]
# Like the other IA_ columns, these are Data Viewer's own measures of one reader's pass, and are not carried over.
_TRIAL_MEASURES = ("TRIAL_DWELL", "TRIAL_FIXATION", "TRIAL_IA_", "TRIAL_TOTAL_", "INTEREST_AREA_")


def assemble_trials(
    source: Source,
    areas: Table,
    fixations: Table | None,
    readers: Table | None,
    *,
    texts: Table | None = None,
    keep_trial_id: bool = False,
    counts_from_one: bool = False,
    **record: Any,
) -> Corpus:
    """A corpus from a row for each area of each trial. Both tables have `reader_id` and `trial_id` by now.

    `texts` is a table of words into which areas that are letters are joined. `counts_from_one` says that the
    fixations give their area's place in the trial, and not its id.
    """
    areas, pieces = _pieces(areas, texts)
    if (empty := pieces.groupby("layout")["position"].transform("max") == 0).any():
        areas, pieces, fixations = _without_trials(areas, pieces, fixations, empty.to_numpy())
    if "text_id" in pieces:
        areas = areas.put("text_id", pieces["text_id"], keep_source=not areas.is_ours("text_id"))
    shown, boxes = _joined(areas, pieces)
    seen = np.array([], dtype="int64") if fixations is None else _trials_of(fixations, shown)
    words, shown, variables = name_texts(shown, boxes, fixations, seen, texts if "text_id" in pieces else None)
    if fixations is not None:
        of_trial = variables.iloc[seen].reset_index(drop=True)
        text_ids = of_trial.pop("text_id")
        fixations = fixations.put("text_id", text_ids, keep_source=_keeps_source(fixations, text_ids))
        fixations = number_fixations(fixations, "trial_id" in source.chosen)
        rows, fixations = _fixated_pieces(source, fixations, areas, pieces, seen, counts_from_one)
        fixations = _with_words(source, fixations, pieces, rows, seen)
        own = words.frame.columns.difference(["text_id", "word_index", "word", "other_layouts", *LAYOUT])
        fixations = _with_variables(fixations, of_trial).drop(own.intersection(areas.frame.columns))
        fixations = fixations if keep_trial_id else drop_needless_trial_id(fixations)
    else:
        by_text = variables.drop(columns="layout_index", errors="ignore")
        numbers = pd.factorize(by_text["text_id"])[0]
        by_text = by_text[[name for name in by_text if constant_within(by_text[name], numbers)]]
        own = look_up(words.frame, by_text.drop_duplicates("text_id").set_index("text_id"))
        own = own.rename(columns=lambda name: f"{name}_source" if fold(name) == "context" or name in LAYOUT else name)
        words = words.with_frame(pd.concat([words.frame, own], axis="columns")).drop(["other_layouts"])
    return finish(source, words, fixations, readers, **record)


def sentence_areas(fixations: Table, marker: str | None) -> tuple[Table, Table]:
    """A row for each word of each trial, from the text that its fixations carry; and the fixations without it."""
    trials, sentences = fixations.groups(TRIAL), ids(fixations.column("text"), fixations.label)
    if not constant_within(sentences, trials):
        raise InputError(
            f"{fixations.label}: {sentences.name} changes within a trial, so it is not the whole text. Give the words "
            f"with {spell('words')}, or tell the trials apart with {use_column('trial_id')}."
        )
    first = np.unique(trials, return_index=True)[1]
    split = sentences.iloc[first].map(lambda text: split_text(text, marker))
    areas = fixations.frame[TRIAL].iloc[first].assign(word=split).explode("word").astype({"word": "str"})
    areas["word_index"] = areas.groupby(level=0).cumcount() + 1
    label, sources = f"{fixations.label} ({sentences.name})", fixations.parts("text")
    return Table(areas.reset_index(drop=True), label), fixations.drop(sources * (len(sources) == 1))


def _pieces(areas: Table, texts: Table | None) -> tuple[Table, pd.DataFrame]:
    """The areas by trial and id, with `word_index` their place in the trial, and what each is a piece of."""
    areas.require("word")
    trials = areas.groups(TRIAL)
    if areas.has("word_index"):
        area_ids = whole_numbers(areas.column("word_index"), areas.label).to_numpy()
    else:
        area_ids = pd.Series(trials).groupby(trials).cumcount().to_numpy() + 1
    order = np.lexsort((area_ids, trials))
    areas, trials, area_ids = areas.take(order), trials[order], area_ids[order]
    places = np.arange(len(trials)) - np.searchsorted(trials, trials) + 1
    areas = areas.put("word", as_text(areas.column("word")).fillna("").str.strip()).put("word_index", places)
    pieces = boxes_of(areas, trials).assign(id=area_ids)
    again = (places > 1) & (np.diff(area_ids, prepend=0) == 0)
    apart = (pieces["line"].diff() > 0) | (pieces["start"] >= pieces["end"].shift())
    if (twice := again & ~apart).any():
        row = first_row(twice)
        raise InputError(
            f"{areas.label}, row {order[row] + 1}: {name_trial(areas.frame, row)} has area {area_ids[row]} twice. "
            f"Export one interest period, or tell the trials apart with {use_column('trial_id')}."
        )
    if letters.are_letters(pieces["word"], texts):
        return areas, letters.joined(areas, pieces, texts)
    if letters.are_single(pieces["word"]):
        note(f"{areas.label}: the areas are single characters, so each counts as a word. {spell('words')} joins them.")
    return areas, _of_words(areas, pieces, again)


def _of_words(areas: Table, pieces: pd.DataFrame, again: np.ndarray) -> pd.DataFrame:
    over, labels, trials = laid_over(pieces), pieces["word"], pieces["layout"]
    if over.any():
        note(
            f"{areas.label}: {over.sum():,} area(s), such as {labels[over].iloc[0]!r}, lie over other words' areas, "
            f"and are not words. To measure such a span, use {spell('regions')}."
        )
    if again.any():
        note(f"{areas.label}: {again.sum():,} box(es) have the id of the box before, and are one area with it.")
    if labels[~over].str.contains(r"\S\s+\S").any():
        note(f"{areas.label}: some interest areas hold several words. Each area counts as one word, with one row.")
    steps = pieces["id"][~over].groupby(trials).diff().fillna(pieces["id"][~over])
    if (steps > 1).any():
        note(
            f"{areas.label}: the areas' ids have gaps, first in {name_trial(areas.frame, (steps > 1).idxmax())}. The "
            "areas are taken as the whole text; if rows were deleted, word features will be wrong."
        )
    positions = pd.Series(~again & ~over).groupby(trials).cumsum().mask(over, 0)
    pieces = pieces.assign(position=positions, spelling=labels, offset=0.0)
    if not again.any():
        return pieces
    # Each box may have its part of the label, or all of it.
    repeats = again & (labels == labels.shift())
    spaces = np.where(labels.shift().str.endswith("-", na=False), "", " ")
    sizes = pd.Series(letter_counts(labels) + (spaces == " ")[np.roll(pieces.index, -1)])
    offsets = (sizes.groupby([trials, positions]).cumsum() - sizes).mask(repeats | repeats.shift(-1, fill_value=False))
    return pieces.assign(spelling=labels.mask(again, spaces + labels).mask(repeats, ""), offset=offsets)


def _without_trials(
    areas: Table, pieces: pd.DataFrame, fixations: Table | None, empty: np.ndarray
) -> tuple[Table, pd.DataFrame, Table | None]:
    """Leave out the trials whose letters make no known words."""
    gone = pd.MultiIndex.from_frame(areas.frame[TRIAL][empty])
    if fixations is not None:
        fixations = fixations.take(~pd.MultiIndex.from_frame(fixations.frame[TRIAL]).isin(gone))
    pieces = pieces[~empty].reset_index(drop=True)
    return areas.take(~empty), pieces.assign(layout=pd.factorize(pieces["layout"])[0]), fixations


def _joined(areas: Table, pieces: pd.DataFrame) -> tuple[Table, pd.DataFrame]:
    """A row for each word of each trial, and the words' boxes. A word on two lines has the box of its first."""
    if (pieces["position"] == pieces["word_index"]).all():
        return areas, pieces
    kept = pieces[pieces["position"] > 0]
    begins = (kept["position"].diff() != 0) | (kept["layout"].diff() != 0)
    starts, spellings, word = np.flatnonzero(begins), kept["spelling"].tolist(), begins.cumsum()
    words = pd.array(["".join(spellings[a:b]).strip() for a, b in zip(starts, [*starts[1:], None], strict=True)], "str")
    first_line = kept[~(kept["line"] > kept["line"].groupby(word).transform("first"))].groupby(word)
    boxes = first_line.agg({"layout": "first", "left": "min", "right": "max", "top": "min", "bottom": "max"})
    boxes = measured(boxes.reset_index(drop=True).assign(word_index=kept["position"].to_numpy()[starts], word=words))
    return areas.take(kept.index[starts]).put("word", words).put("word_index", boxes["word_index"]), boxes


def _trials_of(fixations: Table, shown: Table) -> np.ndarray:
    """The number of each fixation's trial among the areas' trials."""
    known = shown.frame.drop_duplicates(TRIAL)
    seen = pd.MultiIndex.from_frame(known[TRIAL]).get_indexer(pd.MultiIndex.from_frame(fixations.frame[TRIAL]))
    if (seen < 0).any():
        row = first_row(seen < 0)
        raise InputError(
            f"{fixations.label}, row {row + 1}: {name_trial(fixations.frame, row)} has no areas in {shown.label}. "
            "Export both reports from the same readers and trials."
        )
    if len(unread := np.setdiff1d(np.arange(len(known)), seen)):
        note(
            f"{len(unread):,} of {len(known):,} trials in {shown.label} have no fixations, and so no rows for their "
            f"reader; the first is {name_trial(known, unread[0])}."
        )
    return seen


def name_texts(
    shown: Table, boxes: pd.DataFrame, fixations: Table | None, seen: np.ndarray, texts: Table | None = None
) -> tuple[Table, Table, pd.DataFrame]:
    """From a row for each word of each trial: the words table, the rows with their `text_id`, and a row for each trial.

    The last has the trial's `text_id`, its own variables and, where layouts differ, `layout_index`.
    """
    trials = boxes["layout"].to_numpy()
    firsts = np.flatnonzero(np.diff(trials, prepend=-1))
    text_ids, made_up = _text_ids(shown, trials, fixations, seen)
    shown = shown.put("text_id", text_ids.iloc[trials], keep_source=_keeps_source(shown, text_ids.iloc[trials]))
    if own_lines := shown.has("line") and not constant_within(shown.column("line"), trials):
        boxes = boxes.assign(line=shown.numbers("line"))
    shown, per_word, per_trial = _sort_columns(shown, trials, own_lines)
    model = ~text_ids.duplicated().to_numpy()[trials]
    words = Table(shown.frame[["text_id", "word_index", "word", *per_word]], shown.label).take(model)
    if made_up:
        words = words.with_facts(made_up_text_ids=made_up)
    if texts is not None:
        own = look_up(words.frame, texts.frame.set_index(["text_id", "word_index"]))
        words = words.with_frame(words.frame.join(own[own.columns.difference(words.frame.columns, sort=False)]))
    if not shown.has("context") and (name := find_column(words.frame, "context")) in per_word:
        words = words.with_frame(words.frame.rename(columns={name: f"{name}_source"}))
    variables = shown.frame[per_trial].iloc[firsts].reset_index(drop=True).assign(text_id=text_ids)
    known = {name: boxes[name][model].reset_index(drop=True) for name in LAYOUT if boxes[name].notna().any()}
    words = add_layout(words, fixations, **known)
    numbers, others = _layouts(boxes, text_ids) if known else ([1], None)
    if max(numbers) > 1:
        words = words.add("other_layouts", look_up(words.frame, others)["other_layouts"])
        variables["layout_index"] = numbers
    return words, shown, variables


def _layouts(boxes: pd.DataFrame, text_ids: pd.Series) -> tuple[np.ndarray, pd.DataFrame]:
    """Each trial's layout among its text's, and the cells of `other_layouts`, which `Corpus.shown_words` unpacks."""
    trials, values = boxes["layout"].to_numpy(), boxes[list(LAYOUT)].to_numpy("float64")
    shapes = pd.factorize(pd.Series([one.tobytes() for one in np.split(values, np.flatnonzero(np.diff(trials)) + 1)]))[
        0
    ]
    numbers = pd.Series(shapes).groupby(text_ids).transform(lambda group: pd.factorize(group)[0] + 1).to_numpy()
    other = ((numbers > 1) & ~pd.MultiIndex.from_arrays([text_ids, numbers]).duplicated())[trials]
    cells = pd.Series([" ".join(f"{value:.10g}" for value in row) for row in values[other].tolist()], dtype="str")
    keys = [text_ids.to_numpy()[trials[other]], boxes["word_index"].to_numpy()[other]]
    return numbers, cells.groupby(keys).agg(";".join).rename_axis(["text_id", "word_index"]).to_frame("other_layouts")


def _per_trial(table: Table, values: pd.Series, trials: np.ndarray, count: int) -> pd.Series | None:
    """A column's one value in each of `count` trials, or None if it has several or none."""
    if values.isna().any() or not constant_within(values, trials):
        return None
    numbers, first = np.unique(trials, return_index=True)
    return ids(values.iloc[first], table.label).set_axis(numbers).reindex(range(count))


def _text_ids(shown: Table, trials: np.ndarray, fixations: Table | None, seen: np.ndarray) -> tuple[pd.Series, str]:
    """The id of each trial's text: the source's own, made distinct where one id has several wordings.

    Also what eyetools had to make up: `numbers`, `versions`, or nothing.
    """
    spelt = np.split(pd.factorize(shown.frame["word"])[0], np.flatnonzero(np.diff(trials)) + 1)
    wordings = pd.Series(pd.factorize(pd.Series([words.tobytes() for words in spelt]))[0])
    named = condition = None
    for table, numbers in [(shown, trials), *([(fixations, seen)] if fixations is not None else [])]:
        if named is None and table.has("text_id"):
            named = _per_trial(table, table.column("text_id"), numbers, len(wordings))
            if named is None and "text_id" in table.chosen:
                raise InputError(f"{table.label}: {table.chosen['text_id'][0]} must have one value in each trial.")
        if condition is None and (name := table.condition_column()):
            condition = _per_trial(table, table.frame[name], numbers, len(wordings))
    if named is None:
        tell(f"{shown.label} names no text, so texts are told apart by their words and numbered from 1.")
        return as_text(wordings + 1), "numbers"
    if wordings.nunique() == 1 and named.nunique() > 1:
        note(f"{shown.label}: every text has the same labels. If these are names of areas, word features mean nothing.")
    # Trials without fixations may have no name of their own.
    named = named.fillna(named.groupby(wordings).transform("first")).fillna("unread_" + as_text(wordings + 1))
    text_ids = one_id_per_wording(named, wordings, condition, shown.label)
    return text_ids, "" if text_ids.equals(named) else "versions"


def one_id_per_wording(named: pd.Series, wordings: pd.Series, condition: pd.Series | None, label: str) -> pd.Series:
    """The trials' ids of texts, with the condition or a version added where one id has several wordings."""
    shared = wordings.groupby(named).transform("nunique") > 1
    if not shared.any():
        return named
    suffix = "v" + as_text(wordings.groupby(named).transform(lambda group: pd.factorize(group)[0] + 1))
    if condition is not None and condition.notna().all() and wordings.groupby([named, condition]).nunique().max() == 1:
        suffix, shared = condition, pd.Series(True, index=named.index)
    distinct = named.mask(shared, joined_ids(pd.DataFrame({"text_id": named, "version": suffix}), label))
    if wordings.groupby(distinct).nunique().max() > 1:
        raise InputError(
            f"{label}: one text id has several wordings. Tell them apart with {use_column('text_id', 'A+B')}."
        )
    return distinct


def _keeps_source(table: Table, text_ids: pd.Series) -> bool:
    return not (table.is_ours("text_id") and as_text(table.column("text_id")).tolist() == text_ids.tolist())


def _sort_columns(shown: Table, trials: np.ndarray, own_lines: bool) -> tuple[Table, list[str], list[str]]:
    """The table with our optional columns, its own that describe a word, and those that describe a trial."""
    if not shown.chosen.get("context"):  # in an experiment, `context` is likelier a condition than a text
        shown = shown.naming(context=())
    ours = [name for name in ("region", "sentence_index", "context") if shown.has(name)]
    for name in ours:
        shown = shown.put(name, shown.column(name), keep_source=not shown.is_ours(name))
    frame, words = shown.frame, shown.groups(["text_id", "word_index"])
    layout = [name for one in (*EDGES, *["line"] * own_lines) for name in shown.parts(one)]
    per_word, per_trial, neither = [], [], []
    for name in frame.columns.difference([*TRIAL, "text_id", "word_index", "word"], sort=False):
        if name in layout:
            per_word += [name] * (name not in LAYOUT and constant_within(frame[name], words))
        elif name not in ours and is_measure(name):
            continue
        elif name not in ours and constant_within(frame[name], trials):
            per_trial.append(name)
        elif constant_within(frame[name], words):
            per_word.append(name)
        elif name in ours:
            raise InputError(
                f"{shown.label}: {name} differs between trials that show the same text. "
                f"If these are two conditions, make them two texts with {use_column('text_id', 'item+condition')}."
            )
        else:
            neither.append(name)
    if neither:
        note(f"{shown.label}: left out columns that vary both by word and by trial: {listing(neither)}.")
    return shown, per_word, per_trial


def is_measure(name: str) -> bool:
    """Whether a column of an interest-area report is Data Viewer's own."""
    return fold(name).startswith("ia_") or name.startswith(_TRIAL_MEASURES)


def _with_variables(fixations: Table, columns: pd.DataFrame) -> Table:
    """Add the variables that were exported with the areas only."""

    def is_new(name: str) -> bool:
        other = find_column(fixations.frame, name)
        return other is None or (other != name and not fixations.frame[other].equals(columns[name]))

    new = columns[list(filter(is_new, columns))].rename(columns={"landing": "landing_source"})
    return fixations.with_frame(pd.concat([fixations.frame, new], axis="columns"))


def _fixated_pieces(
    source: Source, fixations: Table, areas: Table, pieces: pd.DataFrame, seen: np.ndarray, counts_from_one: bool
) -> tuple[np.ndarray, Table]:
    """Each fixation's row of `pieces`, or -1, and the fixations without their labels."""
    places = pieces["word_index"].to_numpy()
    from_zero, rows = bool((pieces["id"] == places - 1).all()) and not counts_from_one, None
    if not fixations.has("word_index"):
        fixations.require(*["word_index"] * (not areas.has("left")))
        rows = locate(fixations, areas, pieces, seen, source.places_later)
    elif not (from_zero or counts_from_one or (pieces["id"] == places).all()):
        rows = _by_id(fixations, areas, pieces, seen)
    if rows is not None:
        fixations, from_zero = fixations.put("word_index", pd.arrays.IntegerArray(places[rows], mask=rows < 0)), False
    fixations = align(fixations, pieces.assign(text_id=pieces["layout"]), seen, from_zero, source.options)
    index = fixations.frame["word_index"].to_numpy("int64", na_value=0)
    return np.where(index > 0, np.searchsorted(pieces["layout"], seen) + index - 1, -1), fixations


def _by_id(fixations: Table, areas: Table, pieces: pd.DataFrame, seen: np.ndarray) -> np.ndarray:
    """The row with each fixation's id. Of an area's several boxes, the one that has its label and its place."""
    index, (x, y) = fixations.frame["word_index"], pixels(fixations)
    labels = as_text(fixations.column("word")).str.strip() if fixations.has("word") else None
    asked = pd.DataFrame({"layout": seen, "id": index.to_numpy("int64", na_value=-1), "x": x, "y": y, "label": labels})
    pairs = asked.reset_index(names="fixation").merge(pieces.reset_index(names="row"), on=["layout", "id"])
    inside = pairs["x"].between(pairs["left"], pairs["right"]), pairs["y"].between(pairs["top"], pairs["bottom"])
    fit = 4 * (pairs["label"] == pairs["word"]) + 2 * inside[1] + inside[0]
    best = pairs.loc[fit.groupby(pairs["fixation"]).idxmax()].set_index("fixation")["row"]
    rows = best.reindex(range(len(index)), fill_value=-1).to_numpy()
    if (unknown := (rows < 0) & index.notna()).any():
        row = first_row(unknown)
        raise InputError(
            f"{fixations.label}, row {row + 1}: {name_trial(fixations.frame, row)} has no area {index.iloc[row]} in "
            f"{areas.label}. Export both reports with the same interest areas, and delete no rows."
        )
    return rows


def _with_words(source: Source, fixations: Table, pieces: pd.DataFrame, rows: np.ndarray, seen: np.ndarray) -> Table:
    """Give each fixation its word and its landing position, from its trial's own boxes."""
    (x, y), kept, of_letters = pixels(fixations), pieces[pieces["position"] > 0], "pitch" in pieces
    # A fixation in an area that is no word, or in the gap between two words' letters, may yet be on a word.
    lost = np.where(rows >= 0, pieces["position"].to_numpy()[rows] == 0, of_letters)
    if lost.any():
        found = under(kept, seen[lost], x[lost], y[lost])[0]
        was_on = int((rows[lost] >= 0)[found < 0].sum())
        rows = rows.copy()
        rows[lost] = np.where(found >= 0, kept.index[found], -1)
        if was_on:
            note(f"{fixations.label}: {was_on:,} fixation(s) in areas that belong to no word are off the text.")
    fixations = fixations.put("word_index", pd.arrays.IntegerArray(pieces["position"].to_numpy()[rows], mask=rows < 0))
    if fixations.has("landing"):
        within = fixations.frame["landing"].to_numpy()
    elif of_letters:
        within = np.maximum(letters.within(pieces, rows, x), -pieces["offset"].to_numpy()[rows])
    elif fixations.has("x") and pieces["start"].notna().any():
        in_order = kept.assign(word_index=kept.groupby("layout").cumcount() + 1)
        within, facts = landings(in_order, kept.index.get_indexer(rows), x, source.options.box_spaces)
        fixations = fixations.with_facts(**facts)
    else:
        return fixations
    return fixations.put("landing", within + np.where(rows >= 0, pieces["offset"].to_numpy()[rows], np.nan))
