"""The design of any table: its readers, items and words, its random terms, and the folds.

What the data settle is worked out here. What they cannot settle is refused, with the option that settles it.
`et_lmer` must run without Python, so R/design.R asks the same of a formula.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from .corpus import Text, constant_within
from .families import families, ids_without_conditions, ids_without_last_digit, item_stems
from .grouping import group_codes, groups_by, n_groups, same_groups, varies_within
from .io import column_named, find_name, fold, ids, labels_of
from .messages import InputError, listing, name_list, spell
from .names import (
    FIXATION_NAMES,
    ITEM_NAMES,
    POSITION_NAMES,
    READER_NAMES,
    REGION_NAMES,
    SPELLING_NAMES,
    best_named,
    named_as,
)
from .options import Names, option, option_group
from .repeats import refuse_copied_readers, refuse_repeats
from .slopes import Term, estimable_slopes

# A column that says which "the" of an item a row is about: the first, the second and so on. It is added where the
# versions of an item have their words in different places.
OCCURRENCE = "word_occurrence"
_UNLIKE_POSITION = re.compile("list|group|session|block|rep|trial|site|lab|exp|version|cond")
_LIKE_POSITION = re.compile(r"^w$|^w_?(n|id|pos)|word|pos|token")
# A column with no more values than this may as well hold groups, regions or measures.
_MOST_GROUPS = 8
# These two are averages below 2, so that an item may lack a version, and a trial a row.
_LEAST_VERSIONS_PER_ITEM = 1.5
_LEAST_ROWS_PER_TRIAL = 1.5
# With fewer rows than this for each trial, they are more likely repetitions than words.
_LEAST_WORDS_PER_TRIAL = 3

BETWEEN_READERS = option(
    None, "Readers' ids are reused across the levels of these columns, and are other people.", "LIST", repeat=True
)
BETWEEN_ITEMS = option(
    None, "Items' ids are reused across the levels of these columns, and are other items.", "LIST", repeat=True
)
REPEATED = option(False, "The readers really read the same items more than once.")


@option_group
class Ids:
    """What it means when a reader has an item more than once."""

    between_readers: Names = BETWEEN_READERS
    between_items: Names = BETWEEN_ITEMS
    repeated: bool = REPEATED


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

    def with_distinct_ids(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with one id for each reader and item, and one reader or item for each id."""
        readers = ids(table[self.reader], "The table")
        columns = {self.reader: told_apart(readers, table, self.between_readers)}
        if self.item:
            items = labels_of(table[self.item])
            if self.item_of:
                items = items.map(self.item_of).fillna(items)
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
    user_settled_items = item is not None or design.between_items
    if design.item and not user_settled_items:
        design = _with_versions_joined(table, design, factors, texts)
    if design.item:
        design = replace(
            design, word=_word_columns(design.with_distinct_ids(table), design, factors, measures, position)
        )
    rows = design.with_distinct_ids(table)
    refuse_copied_readers(rows, design.reader, measures)
    if design.item and not reuse.repeated:
        refuse_repeats(rows, design.reader, design.item, design.word, factors, measures)
    return design


# Readers and items


def find_reader(table: pd.DataFrame, given: str | None = None, option_name: str = "reader") -> str:
    """The column of readers."""
    if given:
        return column_named(table, given)
    candidates = named_as(table, READER_NAMES)
    if not candidates:
        raise InputError(
            f"None of {listing(table, 20)} seems to be the column of readers. Name it with {spell(option_name)}."
        )
    best, *others = candidates
    rivals = [name for name in others if not same_groups(table[name], table[best])]
    if rivals and fold(best) != "reader_id":
        raise InputError(
            f"Both {best} and {rivals[0]} could be the column of readers. Name it with {spell(option_name)}."
        )
    return best


def item_column(table: pd.DataFrame) -> str | None:
    """The column that its name and its values show to hold the items, if there is one."""
    text = find_name(table, "text_id")
    for name in named_as(table, ITEM_NAMES):
        if table[name].isna().all():
            continue
        if text is None or fold(name) in ("item", "item_id"):
            return name
        # A column such as sentence_id may count the sentences within each passage.
        if constant_within(table[name], group_codes(table[text])):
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


def told_apart(labels: pd.Series, table: pd.DataFrame, between: Iterable[str]) -> pd.Series:
    """Ids with the level of each column added across which they are reused.

    >>> told_apart(pd.Series(["1", "1"]), pd.DataFrame({"group": ["L1", "L2"]}), ["group"]).tolist()
    ['1_L1', '1_L2']
    """
    for name in between:
        levels = labels_of(table[name]).fillna("")
        if not constant_within(levels, group_codes(labels)):
            labels = labels + "_" + levels
    return labels


def refuse_reused_ids(
    table: pd.DataFrame, keys: Sequence[str], id_column: str | None, between: Iterable[str], label: str
) -> None:
    """Refuse another table that was matched on `keys`, if those hold an id that stands for several readers or items."""
    if id_column not in keys:
        return
    for name in between:
        column = column_named(table, name)
        if not constant_within(table[column], groups_by(table, keys)):
            raise InputError(
                f"One {id_column} stands for another in each {column}, but {label} has no column {column}, so they "
                f"would share its row. Give each an id of its own, or in a table of measures, add {column} there."
            )


def _with_versions_joined(
    table: pd.DataFrame, design: Design, factors: Sequence[str], texts: Mapping[str, Text] | None
) -> Design:
    """The design with true items, if its ids are those of items' versions: one for each item and condition."""
    assert design.item
    rows = design.with_distinct_ids(table).dropna(subset=design.item)
    versions, readers = rows[design.item], rows[design.reader]
    version_codes = group_codes(versions)
    conditions = pd.Series(groups_by(rows, factors), index=rows.index)
    # Ids can be those of versions only if each has one condition, and readers see several conditions.
    if not constant_within(conditions, version_codes) or not varies_within(conditions, readers):
        return design
    starts_trial = ~rows.duplicated([design.reader, design.item])

    def are_items(items: pd.Series) -> bool:
        """Whether these join the versions into sets with several conditions, of which no reader has two."""
        if items.hasnans or versions.nunique() < _LEAST_VERSIONS_PER_ITEM * items.nunique():
            return False
        trials = pd.DataFrame({"reader": readers, "item": items})[starts_trial]
        return not trials.duplicated().any() and varies_within(conditions, items)

    # The items may be in another column, or follow from the ids or the texts.
    candidates = []
    for name in rows.columns.drop([*design.groups.values(), *factors], errors="ignore"):
        if constant_within(rows[name], version_codes):
            candidates.append((labels_of(rows[name]), replace(design, item=name)))
    guesses = [
        item_stems(versions.unique()),
        ids_without_conditions(versions, conditions),
        ids_without_last_digit(versions, conditions),
    ]
    if texts and design.item == "text_id":
        guesses.append(families(texts).to_dict())
    for item_of in guesses:
        if item_of:
            candidates.append((versions.map(item_of), replace(design, item_of=item_of)))

    # Of several ways to join the versions, the right one leaves the fewest items.
    best, fewest_items = design, versions.nunique()
    for items, candidate in candidates:
        if items.nunique() < fewest_items and are_items(items):
            best, fewest_items = candidate, items.nunique()
    return best


# Words and regions


def word_of(table: pd.DataFrame, item: str, position: str | None = None) -> tuple[str, ...]:
    """The columns that name a word within its item. A word that the versions of an item share is one word."""
    position = position or best_named(table, POSITION_NAMES)
    spelling = best_named(table, SPELLING_NAMES)
    if position is None or spelling is None:
        return tuple(name for name in (position, spelling) if name)
    n_words = n_groups(table, [item, position, spelling])
    if n_words == n_groups(table, [item, position]):
        return (position,)
    if "text_id" in table and position in named_as(table, POSITION_NAMES):
        by_occurrence = table[[item, spelling]].assign(**{OCCURRENCE: _occurrences(table)})
        if n_groups(by_occurrence, by_occurrence.columns) < n_words:
            return (spelling, OCCURRENCE)
    return (position, spelling)


def _occurrences(table: pd.DataFrame) -> pd.Series:
    positions = pd.to_numeric(table[named_as(table, POSITION_NAMES)[0]], errors="coerce")
    spellings = table[named_as(table, SPELLING_NAMES)[0]]
    return positions.groupby([table["text_id"], spellings]).rank("dense")


def _word_columns(
    rows: pd.DataFrame, design: Design, factors: Sequence[str], measures: Sequence[str], position: str | None
) -> tuple[str, ...]:
    """By their names; or else a column that tells a trial's many rows apart in the same way for every reader."""
    assert design.item
    named = word_of(rows, design.item, column_named(rows, position) if position else None)
    if named:
        return named
    stimulus = [design.item, *named_as(rows, REGION_NAMES)]
    trial = [design.reader, *stimulus]
    if len(rows) < _LEAST_WORDS_PER_TRIAL * n_groups(rows, [*trial, *factors]):
        return ()
    candidates = [name for name in rows.columns if name not in (*trial, *measures) and _may_be_position(rows[name])]
    candidates.sort(key=lambda name: rows[name].dtype.kind not in "iu")  # whole numbers first
    for name in candidates:
        # A position differs between nearly all the rows of a trial, and each is read by two readers or more.
        tells_rows_apart = n_groups(rows, [*trial, name]) > 0.9 * len(rows)
        is_shared_by_readers = len(rows) >= 2 * n_groups(rows, [*stimulus, name])
        if tells_rows_apart and is_shared_by_readers:
            return (name,)
    return ()


def _may_be_position(values: pd.Series) -> bool:
    name = fold(values.name)
    if _UNLIKE_POSITION.search(name):
        return False
    return bool(_LIKE_POSITION.search(name)) or values.nunique() > _MOST_GROUPS


def region_column(table: pd.DataFrame, trial: Sequence[str], predictors: Collection[str]) -> str | None:
    """The column `region`; or else one such as `roi`, if it varies within each `trial` and is no predictor."""
    region = find_name(table, "region")
    if region:
        return region
    if named_as(table, (*POSITION_NAMES, *FIXATION_NAMES)):
        return None
    trials = groups_by(table, trial)
    for name in named_as(table, REGION_NAMES):
        if name not in predictors and varies_within(table[name], trials):
            return name
    return None


# Random terms


@dataclass(frozen=True)
class RandomTerm:
    """An intercept for each unit that the columns `group` name, and the slopes that the rows allow for it."""

    role: str
    group: tuple[str, ...]
    slopes: tuple[Term, ...]


def within(rows: pd.DataFrame, design: Design, name: str) -> list[str]:
    """Those of `reader` and `item` within which a column varies."""
    return [role for role, column in design.groups.items() if varies_within(rows[name], rows[column])]


def random_terms(rows: pd.DataFrame, design: Design, terms: Sequence[Term], factors: Sequence[str]) -> list[RandomTerm]:
    """The maximal random structure (Barr et al., 2013): a slope for each of `terms` wherever it varies within a unit.

    `terms` come with the lower orders first. Factors are categories, and any other predictor is floats or categories.
    """
    usable = []
    groupings: list[np.ndarray] = []
    for candidate in _candidate_terms(rows, design, terms, factors):
        units = groups_by(rows, candidate.group)
        n_units = units.max(initial=-1) + 1
        # A single unit is the mean, and a unit for each row is the residual.
        if not 1 < n_units < len(rows) or any(same_groups(units, earlier) for earlier in groupings):
            continue
        groupings.append(units)
        usable.append(replace(candidate, slopes=estimable_slopes(rows, units, candidate.slopes)))
    return usable


def _candidate_terms(
    rows: pd.DataFrame, design: Design, terms: Sequence[Term], factors: Sequence[str]
) -> list[RandomTerm]:
    """A term for readers, items, words and trials, each with every slope that it might have."""
    candidates = [RandomTerm(role, (column,), tuple(terms)) for role, column in design.groups.items()]
    if not design.item:
        return candidates
    word = (design.item, *design.word)
    # With one word for each item and condition, the item's slopes are the word's intercepts.
    if design.word and not same_groups(groups_by(rows, word), groups_by(rows, [design.item, *factors])):
        terms_of_factors = tuple(term for term in terms if set(term) <= set(factors))
        candidates.append(RandomTerm("word", word, terms_of_factors))
    trial = (design.reader, design.item)
    if len(rows) >= _LEAST_ROWS_PER_TRIAL * n_groups(rows, trial):
        candidates.append(RandomTerm("trial", trial, ()))
    return candidates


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
    # These are the folds of scikit-learn's KFold with the same seed.
    shuffled = np.random.RandomState(seed).permutation(len(distinct))
    fold_of = {}
    for number, positions in enumerate(np.array_split(shuffled, folds)):
        for position in positions:
            fold_of[distinct[position]] = number
    return fold_of
