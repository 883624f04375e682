"""A corpus from an export that repeats its interest areas for every trial.

1. Each trial's areas become its words (pieces.py). `shown` is the table with a row for each word of each trial.
2. Trials with the same words have the same text. A trial's number never names a text.
3. The words table gets each text from its first trial, with the other layouts in which it was shown.
4. Each fixation gets its text, and its word by its own trial's boxes (fixated_areas.py).

Trials are numbered from 0, in the order of the areas.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..corpus import LAYOUT, Corpus, constant_within
from ..io import as_text, find_column, first_row, ids, look_up
from ..messages import InputError, note, spell, tell
from .area_columns import (
    SortedColumns,
    sort_columns,
    with_text_variables,
    with_trial_variables,
    without_word_variables,
)
from .assemble import finish
from .fixated_areas import on_words
from .fixation_order import number_fixations
from .fixations import drop_needless_trial_id, name_trial
from .markers import split_text
from .pieces import joined_words, pieces_of, without_wordless_trials
from .source import Source
from .table import TRIAL, Table, joined_ids, use_column
from .word_lines import add_layout


class TrialRows(NamedTuple):
    """A table of words or fixations, and the number of each row's trial."""

    table: Table
    trials: np.ndarray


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
    fixations give their area's place in the trial, and not its id. The other keywords go into the corpus's record.
    """
    areas, pieces = pieces_of(areas, texts)
    areas, pieces, fixations = without_wordless_trials(areas, pieces, fixations)
    given_words = None
    if "text_id" in pieces:  # letters were matched to the user's own words, whose ids and columns are kept
        areas = areas.put("text_id", pieces["text_id"], keep_source=not areas.is_ours("text_id"))
        given_words = texts
    shown, boxes = joined_words(areas, pieces)
    if fixations is None:
        words, variables = _words_and_variables(shown, boxes, None, given_words)
        words = with_text_variables(words, variables).drop(["other_layouts"])
        return finish(source, words, None, readers, **record)

    trials = _trials_of(fixations, shown)
    words, variables = _words_and_variables(shown, boxes, TrialRows(fixations, trials), given_words)
    variables = variables.iloc[trials].reset_index(drop=True)
    fixations = _put_text_ids(fixations, variables.pop("text_id"))
    fixations = number_fixations(fixations, one_reading="trial_id" in source.chosen)
    fixations = on_words(source, fixations, areas, pieces, trials, counts_from_one)
    fixations = without_word_variables(with_trial_variables(fixations, variables), words, areas)
    if not keep_trial_id:
        fixations = drop_needless_trial_id(fixations)
    return finish(source, words, fixations, readers, **record)


def sentence_areas(fixations: Table, marker: str | None) -> tuple[Table, Table]:
    """A row for each word of each trial, from the text that its fixations carry; and the fixations without it."""
    trials = fixations.groups(TRIAL)
    sentences = ids(fixations.column("text"), fixations.label)
    if not constant_within(sentences, trials):
        raise InputError(
            f"{fixations.label}: {sentences.name} changes within a trial, so it is not the whole text. Give the words "
            f"with {spell('words')}, or tell the trials apart with {use_column('trial_id')}."
        )
    _, first_rows = np.unique(trials, return_index=True)
    words = sentences.iloc[first_rows].map(lambda text: split_text(text, marker))
    areas = fixations.frame[TRIAL].iloc[first_rows].assign(word=words).explode("word").astype({"word": "str"})
    areas["word_index"] = areas.groupby(level=0).cumcount() + 1
    label = f"{fixations.label} ({sentences.name})"
    return Table(areas.reset_index(drop=True), label), fixations.drop_unless_joined("text")


def _trials_of(fixations: Table, shown: Table) -> np.ndarray:
    """The number of each fixation's trial, which must have areas."""
    with_areas = shown.frame.drop_duplicates(TRIAL)
    keys = pd.MultiIndex.from_frame(fixations.frame[TRIAL])
    trials = pd.MultiIndex.from_frame(with_areas[TRIAL]).get_indexer(keys)
    if (trials < 0).any():
        row = first_row(trials < 0)
        raise InputError(
            f"{fixations.label}, row {row + 1}: {name_trial(fixations.frame, row)} has no areas in {shown.label}. "
            "Export both reports from the same readers and trials."
        )
    unread = np.setdiff1d(np.arange(len(with_areas)), trials)
    if len(unread):
        note(
            f"{len(unread):,} of {len(with_areas):,} trials in {shown.label} have no fixations, and so no rows for "
            f"their reader; the first is {name_trial(with_areas, unread[0])}."
        )
    return trials


def _words_and_variables(
    shown: Table, boxes: pd.DataFrame, fixations: TrialRows | None, given_words: Table | None
) -> tuple[Table, pd.DataFrame]:
    """The words table, and a row for each trial with its variables, `text_id` and, if needed, `layout_index`."""
    trials = boxes["layout"].to_numpy()
    text_ids, made_up = _text_ids(TrialRows(shown, trials), fixations)
    shown = _put_text_ids(shown, text_ids.iloc[trials])
    # A `line` that is the same throughout each trial is a variable of the experiment.
    has_lines = shown.has("line") and not constant_within(shown.column("line"), trials)
    if has_lines:
        boxes = boxes.assign(line=shown.numbers("line"))
    columns = sort_columns(shown, trials, has_lines)

    in_first_trial_of_text = ~text_ids.duplicated().to_numpy()[trials]
    words = _words_table(columns, in_first_trial_of_text, given_words)
    if made_up:
        words = words.with_facts(made_up_text_ids=made_up)
    _, first_rows = np.unique(trials, return_index=True)
    variables = columns.shown.frame[columns.of_trials].iloc[first_rows].reset_index(drop=True)
    variables["text_id"] = text_ids

    known = [name for name in LAYOUT if boxes[name].notna().any()]
    if not known:
        return words, variables
    first_layouts = boxes[in_first_trial_of_text].reset_index(drop=True)
    words = add_layout(words, fixations.table if fixations else None, **{name: first_layouts[name] for name in known})
    layout_indices = _layout_indices(boxes, text_ids)
    if layout_indices.max() > 1:
        other_layouts = _other_layouts(boxes, text_ids, layout_indices)
        words = words.add("other_layouts", look_up(words.frame, other_layouts)["other_layouts"])
        variables["layout_index"] = layout_indices
    return words, variables


def _words_table(columns: SortedColumns, rows: np.ndarray, given_words: Table | None) -> Table:
    """These rows of the words shown, with the columns that describe a word here or in `given_words`."""
    shown = columns.shown
    words = Table(shown.frame[["text_id", "word_index", "word", *columns.of_words]], shown.label).take(rows)
    frame = words.frame
    if given_words is not None:
        given = look_up(frame, given_words.frame.set_index(["text_id", "word_index"]))
        frame = frame.join(given[given.columns.difference(frame.columns, sort=False)])
    # A variable that is only called `context` must not be read to the language models.
    context = find_column(frame, "context")
    if context in columns.of_words and not shown.has("context"):
        frame = frame.rename(columns={context: f"{context}_source"})
    return words.with_frame(frame)


def _put_text_ids(table: Table, text_ids: pd.Series) -> Table:
    """The table with our ids of its texts. The source's column stays beside them, unless it is the very same."""
    return table.put("text_id", text_ids, keep_source=not table.holds("text_id", text_ids))


def _number_alike(values: np.ndarray, trials: np.ndarray) -> pd.Series:
    """A number from 0 for each trial, which is the same for trials whose rows have the same values."""
    by_trial = np.split(values, np.flatnonzero(np.diff(trials)) + 1)
    as_bytes = pd.Series([rows.tobytes() for rows in by_trial])
    return pd.Series(pd.factorize(as_bytes)[0])


def _number_within(kinds: pd.Series, groups: pd.Series) -> pd.Series:
    """Each kind's number within its group, from 1 in order of first appearance."""
    return kinds.groupby(groups).transform(lambda group: pd.factorize(group)[0] + 1)


def _layout_indices(boxes: pd.DataFrame, text_ids: pd.Series) -> np.ndarray:
    """Which of its text's layouts each trial had, from 1."""
    layouts = _number_alike(boxes[list(LAYOUT)].to_numpy("float64"), boxes["layout"].to_numpy())
    return _number_within(layouts, text_ids).to_numpy()


def _other_layouts(boxes: pd.DataFrame, text_ids: pd.Series, layout_indices: np.ndarray) -> pd.DataFrame:
    """Each word's line and box in the layouts after its text's first, packed as `Corpus.shown_words` unpacks them."""
    trials = boxes["layout"].to_numpy()
    is_first_with_layout = ~pd.MultiIndex.from_arrays([text_ids, layout_indices]).duplicated()
    rows = ((layout_indices > 1) & is_first_with_layout)[trials]
    cells = []
    for values in boxes[list(LAYOUT)].to_numpy("float64")[rows].tolist():
        cells.append(" ".join(f"{value:.10g}" for value in values))
    keys = [text_ids.to_numpy()[trials[rows]], boxes["word_index"].to_numpy()[rows]]
    packed = pd.Series(cells, dtype="str").groupby(keys).agg(";".join)
    return packed.rename_axis(["text_id", "word_index"]).to_frame("other_layouts")


def _text_ids(shown: TrialRows, fixations: TrialRows | None) -> tuple[pd.Series, str | None]:
    """The id of each trial's text: the source's own, made distinct where one id has several wordings.

    Also what eyetools had to make up, for the record: `numbers`, `versions` or nothing.
    """
    label = shown.table.label
    wordings = _number_alike(pd.factorize(shown.table.frame["word"])[0], shown.trials)
    items, conditions = _items_and_conditions([shown, fixations] if fixations else [shown], len(wordings))
    if items is None:
        return numbered_texts(wordings, label), "numbers"
    if wordings.nunique() == 1 and items.nunique() > 1:
        note(f"{label}: every text has the same labels. If these are names of areas, word features mean nothing.")
    # Where only the fixations name the texts, a trial without any has no id. It goes by its words.
    items = items.fillna(items.groupby(wordings).transform("first"))
    items = items.fillna("unread_" + as_text(wordings + 1))
    text_ids = one_id_per_wording(items, wordings, conditions, label)
    return text_ids, None if text_ids.equals(items) else "versions"


def _items_and_conditions(tables: list[TrialRows], n_trials: int) -> tuple[pd.Series | None, pd.Series | None]:
    """Each trial's item and its condition, from the first of the tables that has them."""
    items = conditions = None
    for rows in tables:
        table = rows.table
        if items is None and table.has("text_id"):
            items = _value_of_each_trial(rows, table.column("text_id"), n_trials)
            if items is None and "text_id" in table.chosen:
                raise InputError(f"{table.label}: {table.chosen['text_id'][0]} must have one value in each trial.")
        condition_column = table.condition_column()
        if conditions is None and condition_column:
            conditions = _value_of_each_trial(rows, table.frame[condition_column], n_trials)
    return items, conditions


def _value_of_each_trial(rows: TrialRows, values: pd.Series, n_trials: int) -> pd.Series | None:
    """A column's value in each trial, or None if it varies within one or has an empty cell."""
    if values.isna().any() or not constant_within(values, rows.trials):
        return None
    trials, first_rows = np.unique(rows.trials, return_index=True)
    return ids(values.iloc[first_rows], rows.table.label).set_axis(trials).reindex(range(n_trials))


def numbered_texts(wordings: pd.Series, label: str) -> pd.Series:
    """The trials' ids of texts in a source that has none. `wordings` numbers the trials' wordings from 0."""
    tell(f"{label} names no text, so texts are told apart by their words and numbered from 1.")
    return as_text(wordings + 1)


def one_id_per_wording(named: pd.Series, wordings: pd.Series, condition: pd.Series | None, label: str) -> pd.Series:
    """The trials' ids of texts, where one of the source's ids may have several wordings.

    If the condition tells the wordings apart, it is added to every id, as in `7_high`. Otherwise only the ids that
    have several get a version, as in `7_v1`.
    """
    has_several = wordings.groupby(named).transform("nunique") > 1
    if not has_several.any():
        return named
    if condition is not None and condition.notna().all() and _one_wording_each(wordings, named, condition):
        text_ids = joined_ids(pd.DataFrame({"text_id": named, "version": condition}), label).rename(named.name)
    else:
        versions = "v" + as_text(_number_within(wordings, named))
        text_ids = named.mask(has_several, joined_ids(pd.DataFrame({"text_id": named, "version": versions}), label))
    if not _one_wording_each(wordings, text_ids):
        raise InputError(
            f"{label}: one text id has several wordings. Tell them apart with {use_column('text_id', 'A+B')}."
        )
    return text_ids


def _one_wording_each(wordings: pd.Series, *keys: pd.Series) -> bool:
    return bool(wordings.groupby(list(keys)).nunique().max() == 1)
