"""Which texts are versions of one another, by their words."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from .corpus import Text, bare

_MOST_VERSIONS = 16  # a phrase that stands in more texts than this belongs to a frame, and marks no item


def families(texts: Mapping[str, Text], stated: Iterable[tuple[str, str]] = ()) -> pd.Series:
    """A label for each text, shared by those that are nearly alike or that are `stated` to have one item.

    `stated` pairs the name of a text with that of its item.
    """
    links = list(stated)
    labels = _components(list(texts), links + _similar(texts))
    if labels.value_counts().max() > len(labels) / 2:  # most texts are alike, so likeness marks no item
        return _components(list(texts), links)
    return labels


def _components(names: list[str], links: list[tuple[str, str]]) -> pd.Series:
    """For each name, the least of the names that are linked to it, directly or through others."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes, every = pd.factorize(pd.Series([*names, *chain.from_iterable(links)]))
    ends = tuple(nodes[len(names) :].reshape(-1, 2).T)
    _, components = connected_components(coo_array((np.ones(len(links)), ends), shape=(len(every), len(every))))
    return pd.Series(names, index=names).groupby(components[: len(names)]).transform("min")


def _similar(texts: Mapping[str, Text]) -> list[tuple[str, str]]:
    """The pairs of texts that share at least half of the shorter one's three-word phrases, and three or more."""
    from scipy.sparse import coo_array

    words = ([bare(word).casefold() for word in text.words] for text in texts.values())
    phrases = [set(map(" ".join, zip(one, one[1:], one[2:], strict=False))) for one in words]
    names, sizes = list(texts), np.array([len(one) for one in phrases])
    columns = pd.factorize(pd.Series(list(chain.from_iterable(phrases)), dtype=object))[0]
    if not len(columns):
        return []
    rare = np.bincount(columns)[columns] <= _MOST_VERSIONS
    holds = coo_array((rare.astype(np.int32), (np.repeat(np.arange(len(names)), sizes), columns))).tocsr()
    holds.eliminate_zeros()
    shared = (holds @ holds.T).tocoo()
    alike = shared.data >= np.maximum(3, np.minimum(sizes[shared.row], sizes[shared.col]) / 2)
    return [(names[first], names[second]) for first, second in zip(shared.row[alike], shared.col[alike], strict=True)]
