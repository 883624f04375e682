"""Joining a table with a row for each reader and item to the rows of those trials."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..corpus import UNTIMED, Corpus, constant_within, trial_keys
from ..formats.fixation_order import is_occasion
from ..formats.table import OUR_COLUMNS, Names, find_parts, joined_ids
from ..grouping import groups_by
from ..io import find_column, first_row, fold, look_up
from ..measures import MEASURES
from ..messages import InputError, listing, note, spell
from ..names import CONDITION_NAMES, ITEM_NAMES, READER_NAMES, TRIAL_NAMES, named_as
from .variables import comparable_labels, matching_labels, shared_by_rows

_PREFIX = "trial_"
# In a corpus these describe a fixation or a word. Under its own name, a trial's `blink` would pass for a fixation's.
_RESERVED = (*(name for name in OUR_COLUMNS if name != "trial_order"), *MEASURES, "layout_index", UNTIMED)


def with_trials(corpus: Corpus, table: pd.DataFrame, label: str, aliases: Names) -> Corpus:
    """Give each fixation, or row of measures, its trial's row of `table`. `aliases` is the option `columns`."""
    rows = corpus.readings
    if rows is None:
        raise InputError(
            f"{spell('trial_table')} describes trials, and the source has only texts. For a table with a row for each "
            f"text, use {spell('item_table')}."
        )
    known, of_words = _with_shared_variables(corpus, rows, table)
    joined = join_trial_table(known, table, label, "reader_id", trial_keys(rows), aliases, [*_RESERVED, *of_words])
    rows = pd.concat([rows, joined.iloc[:, known.shape[1] :]], axis="columns")
    return replace(corpus, measures=rows) if corpus.fixations is None else replace(corpus, fixations=rows)


def _with_shared_variables(corpus: Corpus, rows: pd.DataFrame, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows with their item and each variable of texts or readers that the table shares; and the words' own."""
    of_words = []
    for other, key in ((corpus.words, "text_id"), (corpus.readers, "reader_id")):
        if other is None:
            continue
        for name in other:
            is_wanted = find_column(table, name) or fold(name) in ITEM_NAMES
            if not is_wanted or find_column(rows, name):
                continue
            values = shared_by_rows(rows, other, key, name)
            if values is None:
                of_words.append(name)
            else:
                rows = rows.join(values)
    return rows, of_words


def join_trial_table(
    rows: pd.DataFrame,
    table: pd.DataFrame,
    label: str,
    reader: str,
    trial: Sequence[str],
    aliases: Names | None = None,
    reserved: Collection[str] = (),
) -> pd.DataFrame:
    """The `rows`, in their order, followed by the new columns of `table`, which has a row for each trial.

    They are matched on the reader and the item, and on further shared columns only where those tell trials apart. Any
    other shared column must agree. One that changes within a trial of `rows` means something else there, so the
    table's gets the prefix `trial_`. A trial without a row gets missing values, with a note.

    Parameters
    ----------
    label
        What messages call `table`.
    reader, trial
        The column of readers in `rows`, and the columns that together name a trial there, the reader among them.
    aliases
        For a column of `rows`, what else `table` may call it.
    reserved
        Names that get the prefix in any case.

    >>> rows = pd.DataFrame({"subject": ["01", "01"], "item": 7, "blink": [0, 1]})
    >>> table = pd.DataFrame({"sub": [1], "item": [7.0], "correct": [True]})
    >>> list(join_trial_table(rows, table, "answers.csv", "subject", ["subject", "item"]))
    ['subject', 'item', 'blink', 'correct']
    """
    table = table.reset_index(drop=True)
    trials = groups_by(rows, trial)
    shared = _shared_columns(rows, table, label, reader, trial, aliases or {})
    steady = [name for name in shared if name in trial or name not in reserved]
    steady = [name for name in steady if constant_within(rows[name], trials)]
    ours, theirs = pd.DataFrame(index=rows.index), pd.DataFrame(index=table.index)
    for name in steady:
        ours[name], theirs[name] = matching_labels(rows[name], shared[name])

    keys = _keys(ours, theirs, label, reader, trial, rows)
    positions = _matching_rows(ours[keys], theirs[keys], label, trials)
    for name in steady:
        _require_agreement(rows[name], shared[name], positions, label, ours[keys])

    # A column that agrees adds nothing, unless the rows lack some of its values.
    repeated = [shared[name].name for name in steady if not _fills_gaps(rows[name], shared[name], positions)]
    added = table.drop(columns=repeated, errors="ignore").rename_axis("_position")
    added = look_up(pd.DataFrame({"_position": positions}, index=rows.index), added)
    return pd.concat([rows, _under_free_names(added, rows, reserved, label)], axis="columns")


def _shared_columns(
    rows: pd.DataFrame, table: pd.DataFrame, label: str, reader: str, trial: Sequence[str], aliases: Names
) -> dict[str, pd.Series]:
    """For each column of the rows that the table has too, the table's values."""
    shared: dict[str, pd.Series] = {}
    for name in [reader, *rows.columns.drop(reader)]:
        is_id = name in trial or name == "trial_order"
        candidates = [*aliases.get(name, ()), name] if is_id else [name]
        if name == reader:
            candidates += named_as(table, READER_NAMES)
        for theirs in candidates:
            parts = find_parts(table.columns, theirs)
            # `Cond` in the table is the rows' `Cond`, if they have that beside `cond`.
            if not parts or (theirs == name and parts != [name] and parts[0] in rows):
                continue
            values = table[parts[0]] if len(parts) == 1 else joined_ids(table[parts], label).rename(theirs)
            shared[name] = values
            break
    if reader not in shared:
        raise InputError(
            f"{label} has no column of readers: it has {listing(table, 10)}. Call that column {reader}. For a table "
            f"with a row for each item, use {spell('item_table')}."
        )
    return shared


def _keys(
    ours: pd.DataFrame, theirs: pd.DataFrame, label: str, reader: str, trial: Sequence[str], rows: pd.DataFrame
) -> list[str]:
    """The columns to match on: the reader, the item, and as few others as tell the trials apart."""
    occasions = [name for name in ours if is_occasion(name) or fold(name) in TRIAL_NAMES]
    ids = [name for name in [*named_as(ours, ITEM_NAMES), *trial] if name in ours and name != reader]
    ids += named_as(ours, [*TRIAL_NAMES, "trial_order"])
    if not ids:
        wanted = [name for name in [*named_as(rows, ITEM_NAMES), *trial] if name != reader]
        raise InputError(
            f"{label} has no column that names a trial as the data do. Call its column of items "
            f"{' or '.join(dict.fromkeys(wanted))}. For a table with a row for each reader, use "
            f"{spell('reader_table')}."
        )
    keys = [reader, ids[0]]
    for name in dict.fromkeys([*ids, *occasions, *named_as(ours, CONDITION_NAMES), *ours]):
        if name not in keys and (_tells_apart(theirs, keys, name) or _tells_apart(ours, keys, name)):
            keys.append(name)
    return keys


def _tells_apart(labels: pd.DataFrame, keys: list[str], name: str) -> bool:
    return not constant_within(labels[name], groups_by(labels, keys))


def _matching_rows(ours: pd.DataFrame, theirs: pd.DataFrame, label: str, trials: np.ndarray) -> np.ndarray:
    """For each row, the position of its trial in the table, or -1."""
    keys = list(ours)
    theirs = theirs[(theirs.iloc[:, :2] != "").all(axis="columns")]  # a row without a reader or an item names no trial
    is_repeat = theirs.duplicated()
    if is_repeat.any():
        row = first_row(is_repeat)
        earlier = first_row((theirs == theirs.iloc[row]).all(axis="columns"))
        raise InputError(
            f"{label}, rows {theirs.index[earlier] + 1} and {theirs.index[row] + 1} are both of {_named(theirs, row)}. "
            "Keep one row for each trial. If an item was read twice, both tables need a column that tells the "
            "readings apart, such as trial."
        )
    found = pd.MultiIndex.from_frame(theirs).get_indexer(pd.MultiIndex.from_frame(ours))
    if (found < 0).all():
        example = f", and the table {_named(theirs, 0)}" if len(theirs) else ""
        raise InputError(
            f"No row of {label} has the {listing(keys)} of any trial: the data have {_named(ours, 0)}{example}. "
            "Spell their values alike."
        )
    _note_uneven_match(found, ours, theirs, label, trials)
    return np.where(found < 0, -1, theirs.index.to_numpy()[found])


def _note_uneven_match(
    found: np.ndarray, ours: pd.DataFrame, theirs: pd.DataFrame, label: str, trials: np.ndarray
) -> None:
    """Point out trials that have no row, and rows that serve several trials."""
    lacking = found < 0
    if lacking.any():
        message = (
            f"{len(np.unique(trials[lacking])):,} of {len(np.unique(trials)):,} trials have no row in {label}, and get "
            f"missing values. The first is of {_named(ours, first_row(lacking))}."
        )
        unused = ~np.isin(np.arange(len(theirs)), found)
        if unused.any():
            message += (
                f" {unused.sum():,} of its rows match no trial, such as that of {_named(theirs, first_row(unused))}: "
                "check that the ids are spelt alike."
            )
        note(message)
    pairs = pd.DataFrame({"row": found, "trial": trials})[~lacking].drop_duplicates()
    serves_again = pairs["row"].duplicated()
    if serves_again.any():
        note(
            f"{label} has one row for several trials of {_named(ours, pairs.index[first_row(serves_again)])}, and each "
            "of them gets it. To tell them apart, give both tables a column such as trial."
        )


def _named(labels: pd.DataFrame, row: int) -> str:
    return ", ".join(f"{name} {value}" for name, value in labels.iloc[row].items())


def _at(values: pd.Series, positions: np.ndarray, index: pd.Index) -> pd.Series:
    """The table's values for each row. They are missing at a position of -1."""
    return values.astype(object).reindex(positions).set_axis(index)


def _differing(ours: pd.Series, theirs: pd.Series) -> np.ndarray:
    """Where both have a value, and it is not the same."""
    first, second = (labels.replace({"TRUE": "1", "FALSE": "0"}) for labels in matching_labels(ours, theirs))
    differs = ((first != second) & (first != "") & (second != "")).to_numpy()
    # Two programs may save one number to different precisions.
    numbers = [pd.to_numeric(labels[differs], errors="coerce").to_numpy("float64") for labels in (first, second)]
    are_fractions = (numbers[0] % 1 > 0) & (numbers[1] % 1 > 0)
    is_rounded = np.zeros(len(differs), dtype=bool)
    is_rounded[differs] = are_fractions & np.isclose(numbers[0], numbers[1], rtol=1e-6, atol=0)
    return differs & ~is_rounded


def _require_agreement(
    ours: pd.Series, theirs: pd.Series, positions: np.ndarray, label: str, keys: pd.DataFrame
) -> None:
    differs = _differing(ours, _at(theirs, positions, ours.index))
    if not differs.any():
        return
    row = first_row(differs)
    raise InputError(
        f"{label}, row {positions[row] + 1} ({_named(keys, row)}): {theirs.name} is "
        f"{comparable_labels(theirs).iloc[positions[row]]}, but {comparable_labels(ours).iloc[row]} in the data. "
        f"{len(np.unique(positions[differs])):,} row(s) disagree so. Check that the table is of these trials. If its "
        f"{theirs.name} means something else, rename that column."
    )


def _fills_gaps(ours: pd.Series, theirs: pd.Series, positions: np.ndarray) -> bool:
    given = comparable_labels(_at(theirs, positions, ours.index)) != ""
    return bool((given & (comparable_labels(ours) == "")).any())


def _under_free_names(added: pd.DataFrame, rows: pd.DataFrame, reserved: Collection[str], label: str) -> pd.DataFrame:
    """The new columns, with the prefix on each whose name is taken."""
    taken = {fold(name) for name in [*rows, *reserved]}
    renamed = {}
    for name in [name for name in added if fold(name) in taken]:
        free = _PREFIX + name
        # A saved corpus has the column already, if this table was joined before.
        if free in rows and comparable_labels(rows[free]).equals(comparable_labels(added[name])):
            added = added.drop(columns=name)
            continue
        while fold(free) in taken or free in added:
            free = _PREFIX + free
        renamed[name] = free
        note(f"{label}: its column {name} is called {free}, since {name} means something else in the data.")
    return added.rename(columns=renamed)
