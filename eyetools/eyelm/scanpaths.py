"""Trials as sequences of fixated words."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..corpus import time_order


@dataclass(frozen=True, eq=False)
class Scanpath:
    """A trial's fixations on the text, in time order. `words` count from 0; `rows` point into the fixations table."""

    reader_id: str
    text_id: str
    words: np.ndarray
    durations: np.ndarray
    landings: np.ndarray
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.words)

    def as_bytes(self) -> bytes:
        """The trial's content, for a digest."""
        parts = (self.words, self.durations, self.landings)
        return repr((self.reader_id, len(self))).encode() + b"".join(part.tobytes() for part in parts)


def scanpaths(fixations: pd.DataFrame) -> list[Scanpath]:
    """Every trial that has a fixation on the text. Fixations off the text are left out."""
    words, durations, landings = (
        fixations[name].to_numpy(dtype=np.float64, na_value=np.nan)
        if name in fixations
        else np.full(len(fixations), np.nan)
        for name in ("word_index", "duration", "landing")
    )
    order, trials = time_order(fixations)
    on_text = ~np.isnan(words[order])
    if not on_text.any():
        return []
    readers, texts = fixations["reader_id"].to_numpy(), fixations["text_id"].to_numpy()
    return [
        Scanpath(
            readers[rows[0]], texts[rows[0]], words[rows].astype(np.int64) - 1, durations[rows], landings[rows], rows
        )
        for rows in np.split(order[on_text], np.flatnonzero(np.diff(trials[on_text])) + 1)
    ]


def fixation_table(paths: list[Scanpath]) -> pd.DataFrame:
    """Scanpaths as a fixations table. Without landing positions there is no such column."""
    sizes = [len(path) for path in paths]
    table = pd.DataFrame(
        {
            "reader_id": pd.Index([path.reader_id for path in paths], dtype="str").repeat(sizes),
            "text_id": pd.Index([path.text_id for path in paths], dtype="str").repeat(sizes),
            "fixation_index": np.concatenate([np.arange(1, size + 1) for size in sizes]),
            "word_index": pd.array(np.concatenate([path.words + 1 for path in paths]), dtype="Int64"),
            "duration": np.concatenate([path.durations for path in paths]).astype(np.float64).round(),
            "landing": np.concatenate([path.landings for path in paths]).astype(np.float64).round(2),
        }
    )
    return table.drop(columns="landing") if table["landing"].isna().all() else table


def first_pass(words: np.ndarray) -> np.ndarray:
    """Which fixations belong to a word's first visit, made before any word to its right was fixated.

    >>> first_pass(np.array([0, 2, 2, 1, 2, 3])).tolist()
    [True, True, True, False, False, True]
    """
    reached = np.concatenate([[-1], np.maximum.accumulate(words)[:-1]])
    moved = np.diff(words, prepend=-1) != 0
    return (words > reached)[moved][np.cumsum(moved) - 1]
