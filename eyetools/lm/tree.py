"""Many sequences as one tree of tokens: there is no padding, and a shared beginning is computed once."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

Ids = tuple[int, ...]


class Tree(NamedTuple):
    """A token and its position for each node, and the nodes along each sequence."""

    ids: list[int]
    positions: list[int]
    paths: list[list[int]]

    def mask(self) -> np.ndarray:
        """An additive attention mask under which a node sees only those before it on its own path."""
        mask = np.full((len(self.ids),) * 2, -np.inf, dtype=np.float32)
        for path in self.paths:
            mask[np.ix_(path, path)] = np.triu(np.full((len(path), len(path)), -np.inf), k=1)
        return mask


def grow(ordered: Sequence[Ids]) -> Tree:
    """The tree of some sorted sequences.

    >>> grow([(7, 8), (7, 9, 5)])
    Tree(ids=[7, 8, 9, 5], positions=[0, 1, 1, 2], paths=[[0, 1], [0, 2, 3]])
    """
    tree = Tree([], [], [])
    for number, ids in enumerate(ordered):
        trunk = tree.paths[-1][: shared_length(ordered[number - 1], ids)] if number else []
        tree.paths.append([*trunk, *range(len(tree.ids), len(tree.ids) + len(ids) - len(trunk))])
        tree.ids.extend(ids[len(trunk) :])
        tree.positions.extend(range(len(trunk), len(ids)))
    return tree


def stretches(ordered: Sequence[Ids], budget: int) -> Iterator[slice]:
    """Cut sorted sequences into stretches whose trees have about `budget` nodes."""
    start = size = 0
    for number, ids in enumerate(ordered):
        shared = shared_length(ordered[number - 1], ids) if size else 0
        # A tree may run over rather than part two texts that are mostly the same.
        limit = 2 * budget if 2 * shared > len(ids) else budget
        if size and size + len(ids) - shared > limit:
            yield slice(start, number)
            start, size, shared = number, 0, 0
        size += len(ids) - shared
    if size:
        yield slice(start, len(ordered))


def shared_length(first: Ids, second: Ids) -> int:
    """How many tokens two sequences begin with alike."""
    return len(commonprefix([first, second]))
