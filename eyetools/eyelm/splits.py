"""Which trials a model may learn from. A text that stands under several ids is always on one side."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arguments import require_choice
from ..corpus import Corpus
from ..errors import InputError
from ..tables import as_text, find_column
from .scanpaths import Scanpath
from .stimuli import fingerprint

SPLITS = ("both", "reader", "sentence")
_VALIDATION_ONE_IN = 12

Parts = tuple[list[Scanpath], list[Scanpath]]


def text_families(corpus: Corpus) -> dict[str, str]:
    """A label for each text id, shared by equal texts and by the versions of one value of a column `item`."""
    links = [(text_id, f"text {fingerprint(text)}") for text_id, text in corpus.texts().items()]
    for table in (corpus.words, corpus.fixations):
        if table is not None and (item := find_column(table, "item") or find_column(table, "item_id")):
            pairs = table[["text_id", item]].dropna().drop_duplicates()
            links += zip(pairs["text_id"], "item " + as_text(pairs[item]), strict=True)
    (texts, ids), (marks, _) = (pd.factorize(pd.Series(side)) for side in zip(*links, strict=True))
    size = len(ids) + marks.max() + 1
    _, families = connected_components(coo_array((np.ones(len(links)), (texts, len(ids) + marks)), shape=(size, size)))
    return dict(zip(ids, map(str, families), strict=False))


def deal(names: Iterable[str], folds: int, what: str) -> dict[str, int]:
    """Deal names into folds in order of first appearance, as cards are dealt.

    >>> deal("abacd", 2, "letters")
    {'a': 0, 'b': 1, 'c': 0, 'd': 1}
    """
    distinct = list(dict.fromkeys(names))
    if len(distinct) < folds:
        remedy = "Use fewer folds" if len(distinct) > 1 else "Split by the other of reader and sentence"
        raise InputError(f"{folds} folds need at least {folds} {what}, and there are {len(distinct)}. {remedy}.")
    return {name: position % folds for position, name in enumerate(distinct)}


def cross_validation(paths: Sequence[Scanpath], prints: Mapping[str, str], split: str, folds: int) -> list[Parts]:
    """Training and test trials of each fold. With `both`, a test trial's reader and text are both new.

    `prints` gives each text id's family, in the order of dealing.
    """
    require_choice("split", split, SPLITS)
    if not paths:
        raise InputError("No fixation is on the text. Check the word_index column.")
    memberships = []
    if split != "sentence":
        readers = deal((path.reader_id for path in paths), folds, "readers")
        memberships.append([readers[path.reader_id] for path in paths])
    if split != "reader":
        read = {path.text_id for path in paths}
        texts = deal(
            (mark for text_id, mark in prints.items() if text_id in read), folds, "texts or items with fixations"
        )
        memberships.append([texts[prints[path.text_id]] for path in paths])
    places = [set(place) for place in zip(*memberships, strict=True)]
    return [
        (
            [path for path, place in zip(paths, places, strict=True) if fold not in place],
            [path for path, place in zip(paths, places, strict=True) if place == {fold}],
        )
        for fold in range(folds)
    ]


def hold_out_validation(paths: Sequence[Scanpath], prints: Mapping[str, str]) -> Parts:
    """Training and validation trials: every twelfth text is held out, or with under five texts every twelfth trial."""
    if len(paths) < 2:
        raise InputError(f"Training needs at least 2 trials with fixations on the text, and there are {len(paths)}.")
    texts = sorted({prints[path.text_id] for path in paths})
    held_texts = set(texts[::_VALIDATION_ONE_IN])
    held = [
        prints[path.text_id] in held_texts if len(texts) >= 5 else position % _VALIDATION_ONE_IN == 0
        for position, path in enumerate(paths)
    ]
    return (
        [path for path, out in zip(paths, held, strict=True) if not out],
        [path for path, out in zip(paths, held, strict=True) if out],
    )
