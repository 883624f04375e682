"""A corpus: words, fixations and readers, checked against each other."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError
from .tables import replacing_folder, write_table
from .text import Text

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Corpus:
    """The three tables, in the source's row order. Build one with `read_corpus`, which checks them.

    Ids are `str`; `word_index` and `fixation_index` are whole numbers from 1 (`word_index` in `fixations` is
    nullable `Int64`); `duration` and `landing` are floats. `fixations` is None for bare texts. `record` says
    where the tables came from and what was done to them, with `simulated` true for simulated fixations.
    `files` are the files that were read.
    """

    words: pd.DataFrame
    fixations: pd.DataFrame | None = None
    readers: pd.DataFrame | None = None
    record: dict[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    def texts(self) -> dict[str, Text]:
        """Each text by its id, in order of first appearance."""
        texts = {}
        for text_id, rows in self.words.groupby("text_id", sort=False):
            rows = rows.sort_values("word_index")
            context = rows["context"].dropna() if "context" in rows else ()
            texts[str(text_id)] = Text(
                tuple(rows["word"]),
                " ".join(next((str(cell) for cell in context if str(cell).strip()), "").split()),
                tuple(pd.factorize(rows["sentence_index"])[0].tolist()) if "sentence_index" in rows else None,
            )
        return texts

    def require_fixations(self, purpose: str) -> pd.DataFrame:
        """The fixations, or an error that says `purpose` needs them."""
        if self.fixations is None:
            raise InputError(
                f"{purpose} needs fixations, but {self.record.get('source', 'the source')} holds only texts. "
                "Give a corpus: a folder with words.csv and fixations.csv, or a tracker's export."
            )
        return self.fixations

    def save(self, folder: str | Path) -> None:
        """Write the corpus as a folder that `read_corpus` opens."""
        with replacing_folder(folder) as scratch:
            for name, table in (("words", self.words), ("fixations", self.fixations), ("readers", self.readers)):
                if table is not None:
                    write_table(table, scratch / f"{name}.csv")
            about = {"format_version": FORMAT_VERSION, **self.record}
            (scratch / "corpus.json").write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")


def trial_keys(fixations: pd.DataFrame) -> list[str]:
    """The columns that name one reading of one text."""
    return ["reader_id", "text_id", *(["trial_id"] if "trial_id" in fixations else [])]


def time_order(fixations: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Row positions that put each trial's fixations together and in time order, and the trial number of each."""
    trials = fixations.groupby(trial_keys(fixations), sort=False, dropna=False).ngroup().to_numpy()
    order = np.lexsort((fixations["fixation_index"].to_numpy(), trials))
    return order, trials[order]
