"""The design of a set of stimuli: which texts are versions of one item, and in which condition each is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text, constant_within
from ..design import item_column, told_apart
from ..factors import in_order, sorted_labels
from ..families import families, item_stems
from ..grouping import varies_within
from ..io import column_named, find_name, labels_of
from ..messages import InputError, listing, spell, tell
from ..report.wording import counted


@dataclass(frozen=True)
class StimulusDesign:
    """The item and the condition of each text but the fillers.

    Attributes
    ----------
    texts
        Indexed by `text_id`, with a column of categories for the items and one for each factor.
    item, factors
        The names of those columns, as the source spells them.
    """

    texts: pd.DataFrame
    item: str
    factors: list[str]

    @property
    def levels(self) -> dict[str, list[str]]:
        """Each factor's levels, in order."""
        return {factor: self.texts[factor].cat.categories.tolist() for factor in self.factors}


def stimulus_design(corpus: Corpus, factors: list[str], item: str | None, between_items: list[str]) -> StimulusDesign:
    """Find the design in the columns of the words or of the fixations, and check that the items pair."""
    tables = [table for table in (corpus.words, corpus.readings) if table is not None]
    item = item or _find_item(tables)
    if not item or not find_name(_column_names(tables), item):
        raise InputError(
            f"The stimuli have no column {item or 'item'}, which pairs an item's versions. "
            f"Name it with {spell('item')}."
        )
    placed = _values_by_text(tables, [item, *factors]).reindex(corpus.words["text_id"].unique())
    placed = _without_fillers(placed)
    item, *factors = map(str, placed.columns)

    between = [column_named(factors, name) for name in between_items]
    placed[item] = told_apart(placed[item], placed, between)
    texts = {text_id: text for text_id, text in corpus.texts().items() if text_id in placed.index}
    for factor in factors:
        if factor not in between:
            _check_pairing(placed[item], placed[factor], texts)
    return StimulusDesign(placed.apply(in_order), item, factors)


def _find_item(tables: list[pd.DataFrame]) -> str | None:
    for table in tables:
        name = item_column(table)
        # A text is only one version of an item, so its id pairs nothing.
        if name is not None and name != "text_id":
            return name
    return None


def _column_names(tables: list[pd.DataFrame]) -> list[str]:
    names: list[str] = []
    for table in tables:
        names += [str(name) for name in table if name not in names]
    return names


def _values_by_text(tables: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    """Each text's value in each of the named columns, from the first table that has the column."""
    known = _column_names(tables)
    columns = {}
    for given_name in names:
        name = column_named(known, given_name)
        table = next(table for table in tables if name in table)
        text_codes, _ = pd.factorize(table["text_id"])
        if name in columns or not constant_within(table[name], text_codes):
            raise InputError(
                f"{name} must be named once, and have one value in each text. Give each version its own row."
            )
        columns[name] = labels_of(table[name]).groupby(table["text_id"], sort=False).first()
    # The index has no name, since text_id may be a column too: that of the items, if no item has versions.
    return pd.DataFrame(columns).rename_axis(None)


def _without_fillers(texts: pd.DataFrame) -> pd.DataFrame:
    placed = texts.dropna().copy()
    if placed.empty:
        raise InputError(f"No text has a value in each of {listing(texts.columns)}. Check those columns.")
    n_fillers = len(texts) - len(placed)
    if n_fillers:
        tell(f"{counted(n_fillers, 'text')} without an item or a condition (fillers) were left out.")
    return placed


def _check_pairing(items: pd.Series, levels: pd.Series, texts: dict[str, Text]) -> None:
    """Refuse items that should pair across a factor's levels and do not: an unpaired test would miss a confound."""
    levels_of_items = levels.groupby(items).agg(frozenset)
    if (levels_of_items.map(len) > 1).any():
        _refuse_missing_versions(levels_of_items, str(levels.name))
        return
    # No item has two levels. The factor is between items, unless each version was given an id of its own.
    by_number = items.map(item_stems(items.unique()))
    _refuse_versions_as_items(items, levels, by_number, texts)
    by_wording = families(texts).reindex(items.index)
    _refuse_versions_as_items(items, levels, by_wording, texts)


def _refuse_missing_versions(levels_of_items: pd.Series, factor: str) -> None:
    """Two sets of items may have different levels. But no item may have only a part of another's levels."""
    level_sets = levels_of_items.unique()
    incomplete = [item for item, levels in levels_of_items.items() if any(levels < other for other in level_sets)]
    if incomplete:
        raise InputError(
            f"Item(s) {listing(sorted_labels(incomplete), 12)} lack a level of {factor} that the others have, so "
            "they do not pair. Correct their numbers, or leave them out."
        )


def _refuse_versions_as_items(items: pd.Series, levels: pd.Series, groups: pd.Series, texts: dict[str, Text]) -> None:
    """Refuse the items if `groups`, a guess at the true items, joins similar texts that differ in the factor."""
    if groups.hasnans or not varies_within(levels, groups) or not _share_most_words(texts, groups):
        return
    has_several_levels = levels.groupby(groups).transform("nunique") > 1
    example_group = groups[has_several_levels].iloc[0]
    examples = items[groups == example_group].unique()
    raise InputError(
        f"No item has two levels of {levels.name}, so none pairs, but items such as {listing(examples)} look like "
        f"versions of one. If they are, give them one number, and name its column with {spell('item')}. If "
        f"they are different items, say {spell('between_items', levels.name)}."
    )


def _share_most_words(texts: dict[str, Text], groups: pd.Series) -> bool:
    """Whether the texts of most groups have over half of their words in common."""
    shares = []
    for text_ids in groups.groupby(groups).groups.values():
        vocabularies = [set(texts[text_id].words) for text_id in text_ids]
        common = set.intersection(*vocabularies)
        shares.append(len(common) / min(map(len, vocabularies)))
    return bool(np.median(shares) > 0.5)
