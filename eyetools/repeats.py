"""Rows that come twice, and would count as new evidence: copies, and ids that stand for several readers or items.

Each table here is indexed by its rows' places in the user's table, so that a message can name them.
"""

from collections.abc import Sequence

import pandas as pd

from .grouping import group_codes, n_groups
from .messages import InputError, listing, spell
from .names import FIXATION_NAMES, REGION_NAMES, SPELLING_NAMES, named_as

# A few trials may have been shown again. Beyond this share of a reader's items, or of an item's readers, the repeats
# are part of the design.
MOST_REPEATED = 0.4


def refuse_copied_readers(rows: pd.DataFrame, reader: str, measures: Sequence[str]) -> None:
    """Refuse a table in which every row of some reader has a copy, as when a file was added twice."""
    content = _comparable(rows, measures)
    reader_is_copied = content.duplicated(keep=False).groupby(rows[reader]).transform("all")
    # Rows with only a few different values, such as yes-or-no answers, are alike by chance.
    n_values = rows[list(measures)].groupby(rows[reader]).transform("nunique").max(axis=1)
    is_copy = reader_is_copied & (n_values > 3)
    if is_copy.any():
        raise _copies_error(content[is_copy])


def refuse_repeats(
    rows: pd.DataFrame, reader: str, item: str, word: Sequence[str], factors: Sequence[str], measures: Sequence[str]
) -> None:
    """Refuse rows that are copies of others, and readers who have many of their items twice.

    `word` has the columns that name a word within its item.
    """
    rows = rows.dropna(subset=item)
    keys = list(dict.fromkeys([reader, item, *named_as(rows, (*REGION_NAMES, *FIXATION_NAMES)), *word]))
    is_repeated = rows.duplicated(keys, keep=False)
    if not is_repeated.any():
        return
    # A word may come twice in a text, so only a trial that mostly repeats itself was read twice.
    trial_is_repeated = is_repeated.groupby([rows[reader], rows[item]]).mean() > 0.75
    widespread = _are_widespread(trial_is_repeated, reader) or _are_widespread(trial_is_repeated, item)

    content = _comparable(rows, measures)[is_repeated]
    is_copy = content.duplicated(keep=False) & content[list(measures)].notna().any(axis=1)
    # Where only its spelling names a word, two rows for "the" may be alike without being copies.
    by_spelling_alone = len(word) == 1 and word[0] in named_as(rows, SPELLING_NAMES)
    # Among widespread repeats, a few are alike by chance.
    may_be_chance = widespread and is_copy.mean() <= 0.9
    if is_copy.any() and not by_spelling_alone and not may_be_chance:
        raise _copies_error(content[is_copy])
    if widespread:
        raise _repeats_error(trial_is_repeated, _columns_that_differ(rows[is_repeated], keys, factors, measures))


def _are_widespread(trial_is_repeated: pd.Series, unit: str) -> bool:
    """Whether some reader or item has many of its trials twice. The trials are indexed by reader and item."""
    by_unit = trial_is_repeated.groupby(level=unit)
    return bool(((by_unit.sum() >= 2) & (by_unit.mean() > MOST_REPEATED)).any())


def _columns_that_differ(
    repeats: pd.DataFrame, keys: list[str], factors: Sequence[str], measures: Sequence[str]
) -> list[str]:
    """The columns of few values, such as a group or a list, that tell nearly all repeats apart. Factors come first."""
    most_repeats = repeats.groupby(keys, dropna=False).size().max()
    found = []
    for name in dict.fromkeys([*factors, *repeats]):
        if name in keys or name in measures or repeats[name].nunique() > 2 * most_repeats:
            continue
        if n_groups(repeats, [*keys, name]) > 0.9 * len(repeats):
            found.append(name)
    return found


def _repeats_error(trial_is_repeated: pd.Series, differing: list[str]) -> InputError:
    reader, item = trial_is_repeated.index[trial_is_repeated][0]
    finding = (
        f"Reader {reader} has item {item} more than once, and so it is in {trial_is_repeated.sum():,} of "
        f"{len(trial_is_repeated):,} cases"
    )
    if differing:
        finding += f": once for each {' or '.join(differing[:3])}"
    examples = differing or ["COLUMN"]
    return InputError(
        f"{finding}. If readers were numbered anew in each group or list, name that column, as in "
        f"{spell('between_readers', examples[-1])}. If items were, say {spell('between_items', examples[0])}. If the "
        f"same people read the same items again, say {spell('repeated', True)}. If the rows are words or regions, "
        "call their column word_index or region. If they are different measures, give each a column of its own."
    )


def _comparable(rows: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """The measures, and the other columns as codes. One such as a row number would hide a copy, and is left out."""
    columns: dict[object, object] = {}
    for name, values in rows.items():
        if name in measures:
            columns[name] = values
            continue
        labels = values.astype("str")
        if not labels.is_unique:
            columns[name] = group_codes(labels)
    return pd.DataFrame(columns, index=rows.index)


def _copies_error(copies: pd.DataFrame) -> InputError:
    """`copies` has every row that is like another, the originals too."""
    groups = group_codes(copies)
    first, second = copies.index[groups == groups[0]][:2] + 1
    later = copies.index[copies.duplicated()] + 1
    return InputError(
        f"Row {second} repeats row {first}, and would count as new evidence. In all, {len(later):,} row(s) repeat an "
        f"earlier one: {listing(later)}. Delete them. A file may have been added twice, or a join doubled rows."
    )
