"""Which texts are versions of one item: by their ids, or by their words."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from .corpus import Text, bare, constant_within

_ITEM_AND_VERSION = re.compile(r"(?P<before>\D*\d+)[\W_]*[^\W\d_]\w*|[^\W\d_]+[\W_]*(?P<after>\d+)")
_NUMBER_OR_LETTERS = r"\d+|[^\W\d_]+"
# A phrase that stands in more texts than this is part of a frame that many items share.
_MOST_VERSIONS = 16


def item_stems(versions: Iterable[str]) -> dict[str, str]:
    """For ids that are an item's number with a version before or after it, that number. Empty if any is not.

    >>> item_stems(["1a", "1_b", "high2"]), item_stems(["1", "2"])
    ({'1a': '1', '1_b': '1', 'high2': '2'}, {})
    """
    stems = {}
    for version in versions:
        match = _ITEM_AND_VERSION.fullmatch(version)
        if not match:
            return {}
        stems[version] = match["before"] or match["after"]
    return stems


def ids_without_conditions(versions: pd.Series, conditions: pd.Series) -> dict[str, str]:
    """Each id less the letters and numbers that only name its condition, as in EyeTrack's E2I15D0.

    >>> ids_without_conditions(pd.Series(["E1I3D0", "E2I3D0", "E1I4D0"]), pd.Series([1, 2, 1]))
    {'E1I3D0': '3', 'E2I3D0': '3', 'E1I4D0': '4'}
    """
    is_first = ~versions.duplicated()
    versions, conditions = versions[is_first], conditions[is_first]
    parts = pd.DataFrame(versions.str.findall(_NUMBER_OR_LETTERS).tolist()).fillna("")
    item_parts = [place for place in parts if not constant_within(parts[place], conditions.to_numpy())]
    if not item_parts:
        return {}
    return dict(zip(versions, parts[item_parts].agg("_".join, axis=1), strict=True))


def ids_without_last_digit(versions: pd.Series, conditions: pd.Series) -> dict[str, str]:
    """Each id less its last digit or letter, if that names its condition.

    >>> ids_without_last_digit(pd.Series(["31", "32", "41"]), pd.Series([1, 2, 1]))
    {'31': '3', '32': '3', '41': '4'}
    """
    if not constant_within(versions.str[-1], conditions.to_numpy()):
        return {}
    return {version: version[:-1] for version in versions.unique()}


def families(texts: Mapping[str, Text], stated: Iterable[tuple[str, str]] = ()) -> pd.Series:
    """A label for each text, shared by those that are nearly alike or that are `stated` to have one item.

    `stated` pairs the name of a text with that of its item.
    """
    links = list(stated)
    labels = _linked_labels(list(texts), links + _similar_pairs(texts))
    largest_family = labels.value_counts().max()
    # Where most texts are alike, being alike says nothing about their items.
    if largest_family > len(labels) / 2:
        return _linked_labels(list(texts), links)
    return labels


def _linked_labels(names: list[str], links: list[tuple[str, str]]) -> pd.Series:
    """For each name, the least of the names that are linked to it, directly or through others."""
    # scipy is slow to import, and most commands never come here.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    codes, nodes = pd.factorize(pd.Series([*names, *chain.from_iterable(links)]))
    starts, ends = codes[len(names) :].reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (starts, ends)), shape=(len(nodes), len(nodes)))
    _, components = connected_components(graph)
    return pd.Series(names, index=names).groupby(components[: len(names)]).transform("min")


def _similar_pairs(texts: Mapping[str, Text]) -> list[tuple[str, str]]:
    """The pairs of texts that share at least half of the shorter one's three-word phrases, and three or more."""
    from scipy.sparse import coo_array

    names = list(texts)
    phrases_by_text = [_phrases(text) for text in texts.values()]
    n_phrases = np.array([len(phrases) for phrases in phrases_by_text])
    if not n_phrases.any():
        return []

    # A matrix with a row for each text and a column for each phrase.
    rows = np.repeat(np.arange(len(names)), n_phrases)
    columns, _ = pd.factorize(pd.Series(list(chain.from_iterable(phrases_by_text)), dtype=object))
    is_rare = np.bincount(columns)[columns] <= _MOST_VERSIONS
    has_phrase = coo_array((is_rare.astype(np.int32), (rows, columns))).tocsr()
    has_phrase.eliminate_zeros()

    shared = (has_phrase @ has_phrase.T).tocoo()
    in_shorter = np.minimum(n_phrases[shared.row], n_phrases[shared.col])
    alike = shared.data >= np.maximum(3, in_shorter / 2)
    return [(names[first], names[second]) for first, second in zip(shared.row[alike], shared.col[alike], strict=True)]


def _phrases(text: Text) -> set[str]:
    words = [bare(word).casefold() for word in text.words]
    return {" ".join(words[start : start + 3]) for start in range(len(words) - 2)}
