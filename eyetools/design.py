"""The design of any table: its readers, items and words, what each predictor varies within, its coding, and the folds.

What the data settle is worked out here. What they cannot settle is refused, with the option that settles it.
`et_lmer` must run without Python, so R/design.R puts the same questions to a formula.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .corpus import Text, constant_within
from .families import families
from .io import column_named, find_name, fold, ids, labels_of
from .messages import InputError, listing, name_list, nearest, spell
from .names import FIXATION_NAMES, ITEM_NAMES, POSITION_NAMES, READER_NAMES, REGION_NAMES, SPELLING_NAMES, named_as
from .options import option

DEFAULT_CONTRAST = "half"
# Which of an item's like-spelt words a row is about. It is added where the versions of an item shift their words.
OCCURRENCE = "word_occurrence"
# A few trials may have been shown again. Beyond this share of a reader's items, or of an item's readers, it is design.
MOST_REPEATED = 0.4
_NOT_POSITIONS = re.compile("list|group|session|block|rep|trial|site|lab|exp|version|cond")
_LIKE_POSITIONS = re.compile(r"^w$|^w_?(n|id|pos)|word|pos|token")
# A column with no more values than this may as well hold groups, regions or measures.
_MOST_GROUPS = 8
_ITEM_AND_VERSION = re.compile(r"(\D*\d+)[\W_]*[^\W\d_]\w*|[^\W\d_]+[\W_]*(\d+)")
_MOST_NUMBERED_LEVELS = 8

# A column, or several that interact.
Term = tuple[str, ...]

BETWEEN_READERS = option(
    None, "Readers' ids are reused across the levels of these columns, and are other people.", "LIST", repeat=True
)
BETWEEN_ITEMS = option(
    None, "Items' ids are reused across the levels of these columns, and are other items.", "LIST", repeat=True
)
REPEATED = option(False, "The readers really read the same items more than once.")


@dataclass(frozen=True)
class Ids:
    """What it means when a reader has an item more than once: the three options above."""

    between_readers: Any = None
    between_items: Any = None
    repeated: bool = False


@dataclass(frozen=True)
class Design:
    """Who read what, under the table's own names.

    Attributes
    ----------
    word
        The columns that name a word within its item, where a row is a word or a fixation.
    between_readers, between_items
        The columns across whose levels an id stands for another reader or item.
    item_of
        Each id's item, where the ids in the column `item` are those of an item's versions.
    """

    reader: str
    item: str | None
    word: tuple[str, ...] = ()
    between_readers: tuple[str, ...] = ()
    between_items: tuple[str, ...] = ()
    item_of: Mapping[str, str] = field(default_factory=dict)

    @property
    def groups(self) -> dict[str, str]:
        """The columns of readers and of items, by their role."""
        return {"reader": self.reader, "item": self.item} if self.item else {"reader": self.reader}

    def identified(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with one id for each reader and item, and one reader or item for each id."""
        columns = {self.reader: told_apart(ids(table[self.reader], "The table"), table, self.between_readers)}
        if self.item:
            items = labels_of(table[self.item])
            items = items.map(self.item_of).fillna(items) if self.item_of else items
            columns[self.item] = told_apart(items, table, self.between_items)
        if OCCURRENCE in self.word:
            columns[OCCURRENCE] = _occurrences(table)
        return table.assign(**columns)


def design_of(
    table: pd.DataFrame,
    factors: Sequence[str],
    measures: Sequence[str],
    reuse: Ids,
    reader: str | None = None,
    item: str | None = None,
    position: str | None = None,
    texts: Mapping[str, Text] | None = None,
) -> Design:
    """The design of the rows to analyse. `reader`, `item` and `position` are the user's, and `texts` are by text_id."""
    design = Design(
        find_reader(table, reader),
        find_item(table, item),
        between_readers=tuple(column_named(table, name) for name in name_list(reuse.between_readers)),
        between_items=tuple(column_named(table, name) for name in name_list(reuse.between_items)),
    )
    if design.item and item is None and not design.between_items:
        design = _with_versions_joined(table, design, factors, texts)
    rows = design.identified(table)
    if design.item:
        design = replace(design, word=_word_columns(rows, design, factors, measures, position))
    rows = design.identified(table)
    refuse_copied_readers(rows, design.reader, measures)
    if design.item and not reuse.repeated:
        _refuse_repeats(rows, design, factors, measures)
    return design


# Readers, items and words


def find_reader(table: pd.DataFrame, given: str | None = None, option_name: str = "reader") -> str:
    """The column of readers."""
    if given:
        return column_named(table, given)
    found = named_as(table, READER_NAMES)
    if not found:
        raise InputError(
            f"None of {listing(table, 20)} seems to be the column of readers. Name it with {spell(option_name)}."
        )
    rivals = [name for name in found[1:] if not _same_groups(table[name], table[found[0]])]
    if rivals and fold(found[0]) != "reader_id":
        raise InputError(
            f"Both {found[0]} and {rivals[0]} could be the column of readers. Name it with {spell(option_name)}."
        )
    return found[0]


def item_column(table: pd.DataFrame) -> str | None:
    """The column that its name and its values show to hold the items, if there is one."""
    text = find_name(table, "text_id")
    for name in named_as(table, ITEM_NAMES):
        # A column such as sentence_id may count the sentences within each passage.
        of_texts = text is None or constant_within(table[name], _codes(table[text]))
        if table[name].notna().any() and (of_texts or fold(name) in ("item", "item_id")):
            return name
    return None


def find_item(table: pd.DataFrame, given: str | None = None) -> str | None:
    """The column of items. It is None only if the user says that there are none."""
    if given == "none" and "none" not in table:
        return None
    found = column_named(table, given) if given else item_column(table)
    if found is None:
        raise InputError(
            f"None of {listing(table, 20)} seems to be the column of items, and a model without terms for items finds "
            f"effects that are not there. Name it with {spell('item')}, or if there are no items, say "
            f"{spell('item', 'none')}."
        )
    return found


def word_of(table: pd.DataFrame, item: str, position: str | None = None) -> tuple[str, ...]:
    """The columns that name a word within its item. A word that the versions of an item share is one word."""
    position = position or next(iter(named_as(table, POSITION_NAMES)), None)
    spelling = next(iter(named_as(table, SPELLING_NAMES)), None)
    if position is None or spelling is None:
        return tuple(name for name in (position, spelling) if name)
    n_words = _count(table, [item, position, spelling])
    if n_words == _count(table, [item, position]):
        return (position,)
    if "text_id" in table and position in named_as(table, POSITION_NAMES):
        numbered = table[[item, spelling]].assign(**{OCCURRENCE: _occurrences(table)})
        if _count(numbered, list(numbered)) < n_words:
            return (spelling, OCCURRENCE)
    return (position, spelling)


def region_column(table: pd.DataFrame, trial: Sequence[str], predictors: Collection[str]) -> str | None:
    """The column `region`; or else one such as `roi`, if it parts the rows of each `trial` and is no predictor."""
    if name := find_name(table, "region"):
        return name
    if named_as(table, (*POSITION_NAMES, *FIXATION_NAMES)):
        return None
    trials = _codes(table[list(dict.fromkeys(trial))])
    for name in named_as(table, REGION_NAMES):
        if name not in predictors and varies_within(table[name], trials):
            return name
    return None


def told_apart(own: pd.Series, table: pd.DataFrame, between: Iterable[str]) -> pd.Series:
    """Ids with the level of each column added across which they are reused.

    >>> told_apart(pd.Series(["1", "1"]), pd.DataFrame({"group": ["L1", "L2"]}), ["group"]).tolist()
    ['1_L1', '1_L2']
    """
    for name in between:
        levels = labels_of(table[name]).fillna("")
        if not constant_within(levels, _codes(own)):
            own = own + "_" + levels
    return own


def item_stems(own: Iterable[str]) -> dict[str, str]:
    """For ids that are an item's number with a version before or after it, that number. Empty if any is not.

    >>> item_stems(["1a", "1_b", "high2"]), item_stems(["1", "2"])
    ({'1a': '1', '1_b': '1', 'high2': '2'}, {})
    """
    stems = {}
    for name in own:
        if not (parts := _ITEM_AND_VERSION.fullmatch(name)):
            return {}
        stems[name] = parts[1] or parts[2]
    return stems


def _without_conditions(versions: pd.Series, conditions: pd.Series) -> dict[str, str]:
    """Each id less the letters and numbers that only name its condition, as in EyeTrack's E2I15D0.

    >>> _without_conditions(pd.Series(["E1I3D0", "E2I3D0", "E1I4D0"]), pd.Series([1, 2, 1]))
    {'E1I3D0': '3', 'E2I3D0': '3', 'E1I4D0': '4'}
    """
    firsts = ~versions.duplicated()
    parts = pd.DataFrame(versions[firsts].str.findall(r"\d+|[^\W\d_]+").tolist()).fillna("")
    of_items = [place for place in parts if not constant_within(parts[place], conditions[firsts].to_numpy())]
    if not of_items:
        return {}
    return dict(zip(versions[firsts], parts[of_items].agg("_".join, axis=1), strict=True))


def _with_versions_joined(
    table: pd.DataFrame, design: Design, factors: Sequence[str], texts: Mapping[str, Text] | None
) -> Design:
    """Where each id has one condition, and the ids fall into sets of which every reader has one, a set is an item."""
    assert design.item
    rows = design.identified(table).dropna(subset=design.item)
    conditions = pd.Series(_codes(rows[list(factors)]), index=rows.index)
    versions, readers = rows[design.item], rows[design.reader]
    if not constant_within(conditions, _codes(versions)) or not varies_within(conditions, readers):
        return design
    trials = ~rows.duplicated([design.reader, design.item])

    def joins_versions(items: pd.Series) -> bool:
        if items.hasnans or 1.5 * items.nunique() > versions.nunique():
            return False
        once_each = not pd.DataFrame({"reader": readers, "item": items})[trials].duplicated().any()
        return once_each and varies_within(conditions, items)

    # Of several ways to join them, the right one leaves the fewest items.
    found: list[tuple[int, Design]] = []
    numbered = _codes(versions)
    for name in rows.columns.drop([*design.groups.values(), *factors], errors="ignore"):
        if constant_within(rows[name], numbered) and joins_versions(items := labels_of(rows[name])):
            found.append((items.nunique(), replace(design, item=name)))
    guesses = [item_stems(versions.unique()), _without_conditions(versions, conditions)]
    if constant_within(versions.str[-1], conditions.to_numpy()):  # as in 31 and 32, for item 3
        guesses.append({name: name[:-1] for name in versions.unique()})
    if texts and design.item == "text_id":
        guesses.append(families(texts).to_dict())
    for item_of in guesses:
        if item_of and joins_versions(items := versions.map(item_of)):
            found.append((items.nunique(), replace(design, item_of=item_of)))
    return min(found, key=lambda one: one[0])[1] if found else design


def _word_columns(
    rows: pd.DataFrame, design: Design, factors: Sequence[str], measures: Sequence[str], position: str | None
) -> tuple[str, ...]:
    """By their names; or else a column that parts the many rows of each trial in the same way for every reader."""
    assert design.item
    if word := word_of(rows, design.item, position and column_named(rows, position)):
        return word
    trial = [design.reader, design.item, *named_as(rows, REGION_NAMES)]
    if len(rows) < 3 * _count(rows, [*trial, *factors]):
        return ()
    others = [name for name in rows if name not in (*trial, *measures) and not _NOT_POSITIONS.search(fold(name))]
    others = [name for name in others if _LIKE_POSITIONS.search(fold(name)) or rows[name].nunique() > _MOST_GROUPS]
    for name in sorted(others, key=lambda name: rows[name].dtype.kind not in "iu"):
        if _count(rows, [*trial, name]) > 0.9 * len(rows) and 2 * _count(rows, [*trial[1:], name]) <= len(rows):
            return (name,)
    return ()


def _occurrences(table: pd.DataFrame) -> pd.Series:
    position, spelling = (named_as(table, names)[0] for names in (POSITION_NAMES, SPELLING_NAMES))
    return pd.to_numeric(table[position], errors="coerce").groupby([table["text_id"], table[spelling]]).rank("dense")


# Rows that come twice


def refuse_copied_readers(rows: pd.DataFrame, reader: str, measures: Sequence[str]) -> None:
    """Refuse a table in which every row of some reader has a copy, as when a file was added twice."""
    content = _without_row_numbers(rows, measures)
    copied = content.duplicated(keep=False).groupby(rows[reader]).transform("all")
    # Yes-or-no answers are alike by chance.
    varied = rows[list(measures)].groupby(rows[reader]).transform("nunique").max(axis=1) > 3
    if (copied & varied).any():
        raise _copies(content[copied & varied])


def _refuse_repeats(rows: pd.DataFrame, design: Design, factors: Sequence[str], measures: Sequence[str]) -> None:
    assert design.item
    rows = rows.dropna(subset=design.item)
    trial = [design.reader, design.item]
    keys = list(dict.fromkeys([*trial, *named_as(rows, (*REGION_NAMES, *FIXATION_NAMES)), *design.word]))
    if not (again := rows.duplicated(keys, keep=False)).any():
        return
    # A word may come twice in a text, so only a trial that mostly repeats itself was read twice.
    twice = again.groupby([rows[name] for name in trial]).mean() > 0.75
    widespread = False
    for name in trial:
        counts = twice.groupby(level=name).agg(["sum", "mean"])
        widespread |= bool(((counts["sum"] >= 2) & (counts["mean"] > MOST_REPEATED)).any())
    content = _without_row_numbers(rows, measures)[again]
    copies = content.duplicated(keep=False) & content[list(measures)].notna().any(axis=1)
    by_position = not design.word or design.word[0] not in named_as(rows, SPELLING_NAMES) or len(design.word) > 1
    if copies.any() and by_position and (not widespread or copies.mean() > 0.9):
        raise _copies(content[copies])
    if not widespread:
        return
    repeats = rows[again]
    most = repeats.groupby(keys, dropna=False).size().max()
    others = [name for name in dict.fromkeys([*factors, *rows]) if name not in (*keys, *measures)]
    parting = [
        name
        for name in others
        if repeats[name].nunique() <= 2 * most and _count(repeats, [*keys, name]) > 0.9 * len(repeats)
    ]
    reader, item = twice.index[twice][0]
    found = f"Reader {reader} has item {item} more than once, and so it is in {twice.sum():,} of {len(twice):,} cases"
    column = parting[0] if parting else "COLUMN"
    if parting:
        found += f": once for each {' or '.join(parting[:3])}"
    raise InputError(
        f"{found}. If readers were numbered anew in each group or list, name that column, as in "
        f"{spell('between_readers', parting[-1] if parting else column)}. If items were, say "
        f"{spell('between_items', column)}. If the same people read the same items again, say "
        f"{spell('repeated', True)}. If the rows are words or regions, call their column word_index or region. If "
        "they are different measures, give each a column of its own."
    )


def _without_row_numbers(rows: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """The columns as codes, less any that differs in every row and so would hide a copy."""
    kept = [name for name in rows if name in measures or not rows[name].astype("str").is_unique]
    codes = {name: rows[name] if name in measures else _codes(rows[name].astype("str")) for name in kept}
    return pd.DataFrame(codes, index=rows.index)


def _copies(content: pd.DataFrame) -> InputError:
    """`content` has the rows that are alike, indexed by their place in the table."""
    groups = _codes(content)
    first, second = content.index[groups == groups[0]][:2] + 1
    later = content.index[content.duplicated()] + 1
    return InputError(
        f"Row {second} repeats row {first}, and would count as new evidence. In all, {len(later):,} row(s) repeat an "
        f"earlier one: {listing(later)}. Delete them. A file may have been added twice, or a join doubled rows."
    )


# What a predictor varies within


@dataclass(frozen=True)
class RandomTerm:
    """An intercept for each unit that the columns `group` name, and the slopes that the rows allow for it."""

    role: str
    group: tuple[str, ...]
    slopes: tuple[Term, ...]


def varies_within(values: pd.Series, units: pd.Series | np.ndarray) -> bool:
    """Whether most units have several of the values."""
    return bool((values.groupby(units, observed=True).nunique() > 1).mean() > 0.5)


def within(rows: pd.DataFrame, design: Design, name: str) -> list[str]:
    """Those of `reader` and `item` within which a column varies."""
    return [role for role, column in design.groups.items() if varies_within(rows[name], rows[column])]


def random_terms(rows: pd.DataFrame, design: Design, terms: Sequence[Term], factors: Sequence[str]) -> list[RandomTerm]:
    """The maximal random structure (Barr et al., 2013): a slope for each of `terms` wherever it varies within a unit.

    `terms` come with the lower orders first. Factors are categories, and any other predictor is floats or categories.
    """
    found = [RandomTerm(role, (column,), tuple(terms)) for role, column in design.groups.items()]
    if design.item and design.word:
        word = (design.item, *design.word)
        # With one word for each item and condition, the item's slopes are the word's intercepts.
        if not _same_groups(_codes(rows[list(word)]), _codes(rows[[design.item, *factors]])):
            found.append(RandomTerm("word", word, tuple(term for term in terms if set(term) <= set(factors))))
    if design.item and len(rows) >= 1.5 * _count(rows, [design.reader, design.item]):
        found.append(RandomTerm("trial", (design.reader, design.item), ()))
    usable: list[RandomTerm] = []
    for one in found:
        units = _codes(rows[list(one.group)])
        n_units = units.max(initial=-1) + 1
        known = any(_same_groups(units, _codes(rows[list(other.group)])) for other in usable)
        if 1 < n_units < len(rows) and not known:
            usable.append(replace(one, slopes=_slopes(rows, units, one.slopes)))
    return usable


def _slopes(rows: pd.DataFrame, units: np.ndarray, terms: Sequence[Term]) -> tuple[Term, ...]:
    columns = {term: _columns_of(rows, term) for term in terms}
    members = list(pd.Series(units).groupby(units).indices.values())
    slopes: list[Term] = []
    n_columns = 1
    for order in sorted({len(term) for term in terms}):
        for term in (term for term in terms if len(term) == order):
            margins = [other for other in terms if set(other) < set(term)]
            smaller = np.column_stack([np.ones(len(rows)), *(columns[other] for other in margins)])
            larger = np.column_stack([smaller, columns[term]])
            # With one row for each reader and cell, the highest slope is the residual.
            has_room = len(members) * (n_columns + columns[term].shape[1]) < len(rows)
            if has_room and set(margins) <= set(slopes) and _adds_within(smaller, larger, members):
                slopes.append(term)
                n_columns += columns[term].shape[1]
    return tuple(term for term in terms if term in slopes)


def _columns_of(rows: pd.DataFrame, term: Term) -> np.ndarray:
    product = np.ones((len(rows), 1))
    for name in term:
        if isinstance(rows[name].dtype, pd.CategoricalDtype):
            own = pd.get_dummies(rows[name].cat.remove_unused_categories(), drop_first=True).to_numpy(float)
        else:
            own = ((rows[name] - rows[name].mean()) / (rows[name].std() or 1)).to_numpy(float)[:, None]
        product = (product[:, :, None] * own[:, None, :]).reshape(len(rows), -1)
    return np.nan_to_num(product)


def _adds_within(smaller: np.ndarray, larger: np.ndarray, members: list[np.ndarray]) -> bool:
    """Whether the larger set of columns tells more rows apart than the smaller one, within most units."""
    rank = np.linalg.matrix_rank
    return bool(np.mean([rank(larger[rows]) > rank(smaller[rows]) for rows in members]) > 0.5)


# Coding


def holds_labels(values: pd.Series) -> bool:
    """Whether a column is a factor. Text that is mostly numbers is numbers with a stray cell."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(values):
        return False
    return bool(pd.to_numeric(labels_of(values).dropna().str.replace(",", "."), errors="coerce").isna().mean() > 0.5)


def sorted_labels(labels: Iterable[str]) -> list[str]:
    """Numbers by size and words by the alphabet, as `lmer` has them.

    >>> sorted_labels(["120", "80"]), sorted_labels(["b", "C", "a"])
    (['80', '120'], ['a', 'b', 'C'])
    """
    try:
        return sorted(labels, key=float)
    except ValueError:
        return sorted(labels, key=lambda label: (label.lower(), label))


def in_order(labels: pd.Series, order: list[str] | None = None) -> pd.Series:
    """Labels as categories, sorted unless an order is given."""
    order = sorted_labels(labels.dropna().unique()) if order is None else order
    return labels.astype("category").cat.set_categories(order)


def levels_of(values: pd.Series, order: list[str] | None, reference: str | None, contrast: str) -> list[str]:
    """A factor's levels, in the order that its coding takes them."""
    name, present = values.name, sorted_labels(labels_of(values).dropna().unique())
    if order is None:
        _refuse_doubtful_levels(str(name), present)
        if isinstance(values.dtype, pd.CategoricalDtype):
            order = labels_of(values.cat.categories.to_series()).tolist()
    elif unlisted := [level for level in present if level not in order]:
        raise InputError(
            f"{spell('levels')} of {name} lacks {listing(unlisted)}. List every level, or leave rows out with "
            f"{spell('where')}."
        )
    levels = [level for level in dict.fromkeys(order or present) if level in present]
    if reference is None:
        return levels
    if reference not in levels:
        raise InputError(f"{name} has no level {reference} to be its reference. {nearest(reference, levels)}")
    rest = [level for level in levels if level != reference]
    return [*rest, reference] if contrast == "sum" else [reference, *rest]


def _refuse_doubtful_levels(name: str, levels: list[str]) -> None:
    listed = f"If the levels are right, list them with {spell('levels', {name: ','.join(levels[:8])})}."
    for level in levels:
        if level.casefold() in ("na", "nan", "n/a", "#n/a", "null"):
            rule = f"{name} != '{level}'"
            raise InputError(
                f"{name} holds {level}, which may be a condition or the lack of one. To leave those rows out, use "
                f"{spell('where', rule)}. {listed}"
            )
        twins = [other for other in levels if other != level and other.casefold() == level.casefold()]
        if twins and len(level) > 1:
            raise InputError(f"{name} holds both {level} and {twins[0]}. If they are one, spell them alike. {listed}")


def refuse_number_as_factor(rows: pd.DataFrame, design: Design, name: str) -> None:
    """Refuse a factor that is a score or a rating, whose every value would get a coefficient."""
    if holds_labels(rows[name]):
        return
    values = pd.to_numeric(labels_of(rows[name]).str.replace(",", "."), errors="coerce").dropna()
    n_levels = values.nunique()
    are_codes = bool((values % 1 == 0).all()) and values.min() in (0, 1) and values.max() - values.min() < n_levels
    thin = any(
        constant_within(rows[name], _codes(rows[column])) and rows[column].nunique() < 3 * n_levels
        for column in design.groups.values()
    )
    if (n_levels > _MOST_NUMBERED_LEVELS and not are_codes) or (n_levels > 4 and thin):
        raise InputError(
            f"{name} is a number with {n_levels:,} values, and as a factor each would be a condition. To test whether "
            f"it changes the factors' effects, use {spell('moderators', name)}. To control for it, use "
            f"{spell('covariates', name)}. If they are conditions, list them with {spell('levels')}."
        )


def standardised(rows: pd.DataFrame, design: Design, name: str) -> tuple[float, float, str]:
    """A number's mean and SD over the readers or the items in which it is constant, or else over the observations."""
    known = rows.dropna(subset=name)
    for role, column in design.groups.items():
        if constant_within(known[name], _codes(known[column])):
            values = known.drop_duplicates(column)[name]
            return values.mean(), values.std(), role
    return known[name].mean(), known[name].std(), "observation"


# Folds


def deal(names: Iterable[str], folds: int, what: str, seed: int | None = None) -> dict[str, int]:
    """Deal readers or items into folds: at random with a `seed`, and otherwise in turn, as cards are dealt.

    >>> deal("abacd", 2, "letters")
    {'a': 0, 'b': 1, 'c': 0, 'd': 1}
    """
    distinct = list(dict.fromkeys(names))
    if len(distinct) < folds:
        remedy = "Use fewer folds" if len(distinct) > 1 else f"That takes more data, or another {spell('split')}"
        raise InputError(f"{folds} folds need at least {folds} {what}, and there are {len(distinct)}. {remedy}.")
    if seed is None:
        return {name: position % folds for position, name in enumerate(distinct)}
    hands = np.array_split(np.random.RandomState(seed).permutation(len(distinct)), folds)
    return {distinct[position]: number for number, hand in enumerate(hands) for position in hand}


def _codes(values: pd.Series | pd.DataFrame | np.ndarray) -> np.ndarray:
    """Each row's group from 0. A missing value is a group too."""
    table = pd.DataFrame(values)
    if not table.shape[1]:
        return np.zeros(len(table), dtype=int)
    return table.groupby(list(table), sort=False, dropna=False, observed=True).ngroup().to_numpy()


def _count(table: pd.DataFrame, columns: Collection[str]) -> int:
    return int(_codes(table[list(dict.fromkeys(columns))]).max(initial=-1)) + 1


def _same_groups(first: pd.Series | np.ndarray, second: pd.Series | np.ndarray) -> bool:
    return bool((_codes(first) == _codes(second)).all())
