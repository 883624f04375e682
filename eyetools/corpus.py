"""A corpus: words, fixations and readers, checked against each other."""

import json
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError
from .tables import as_text, check_output, replacing_folder, write_json, write_table
from .text import Text

FORMAT_VERSION = 1
RECORD_FILE = "corpus.json"


@dataclass(frozen=True)
class Corpus:
    """The three tables, in the source's row order. Build one with `read_corpus`, which checks them.

    Ids are `str`; `word_index` and `fixation_index` are whole numbers from 1 (`word_index` in `fixations` is
    nullable `Int64`; cleaning leaves gaps in `fixation_index`); `duration` and `landing` are floats, and may be
    missing. `fixations` is None for bare texts. `record` says where the tables came from and what was done to them,
    with `simulated` true for simulated fixations. `files` are the files that were read.
    """

    words: pd.DataFrame
    fixations: pd.DataFrame | None = None
    readers: pd.DataFrame | None = None
    record: dict[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"<Corpus: {self.summary()}>"

    def summary(self) -> str:
        """The corpus's size in words."""
        counts = {"text": self.words["text_id"].nunique(), "word": len(self.words)}
        if self.fixations is not None:
            counts["reader"] = self.fixations["reader_id"].nunique()
            counts["trial"] = self.fixations.groupby(trial_keys(self.fixations)).ngroups
            counts["simulated fixation" if self.record.get("simulated") else "fixation"] = len(self.fixations)
        return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())

    def texts(self) -> dict[str, Text]:
        """Each text by its id, in order of first appearance. Accents are composed, as language models expect them."""
        lookup = WordLookup(self.words)
        ordered = self.words.iloc[lookup.order]
        words = [unicodedata.normalize("NFC", word) for word in ordered["word"].tolist()]
        contexts = as_text(ordered["context"]).fillna("").tolist() if "context" in ordered else []
        sentences = pd.factorize(ordered["sentence_index"])[0] if "sentence_index" in ordered else None
        texts = {}
        for text_id, start, length in zip(lookup.text_ids, lookup.starts, lookup.lengths, strict=True):
            span = slice(start, start + length)
            context = next((cell for cell in contexts[span] if cell.strip()), "")
            texts[str(text_id)] = Text(
                tuple(words[span]),
                unicodedata.normalize("NFC", " ".join(context.split())),
                None if sentences is None else tuple(pd.factorize(sentences[span])[0].tolist()),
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

    def require_regions(self) -> pd.Series:
        """Each word's region, or an error that says how to give some."""
        if "region" not in self.words or self.words["region"].isna().all():
            raise InputError(
                "The words have no region column. Give spans of words, as in --region critical=start:end, or a "
                "column region with the same name for all the words of a region."
            )
        return self.words["region"]

    def save(self, folder: str | Path) -> None:
        """Write the corpus as a folder that `read_corpus` opens. It replaces only a corpus that was saved this way."""
        folder = Path(folder).expanduser()
        tables = {"words.csv": self.words, "fixations.csv": self.fixations, "readers.csv": self.readers}
        for file in (folder / name for name in tables if (folder / name).exists()):
            check_output(file, self.files)
            if not (folder / RECORD_FILE).exists():
                raise InputError(f"{file} exists, and eyetools did not write it. Choose another folder for the output.")
            if tables[file.name] is None:
                raise InputError(
                    f"{file} would be lost, since this corpus has no such table. Move it, or choose another folder."
                )
            if self.record.get("simulated") and not is_simulated(folder / RECORD_FILE):
                raise InputError(
                    f"{folder} holds recorded fixations or texts, not simulated ones. Choose another folder."
                )
        with replacing_folder(folder) as scratch:
            for name, table in tables.items():
                if table is not None:
                    write_table(table, scratch / name)
            write_json({"format_version": FORMAT_VERSION, **self.record}, scratch / RECORD_FILE)
            # Without its words the old corpus cannot be opened, so a kill from here on leaves no mixture of the two.
            for name in tables:
                (folder / name).unlink(missing_ok=True)


def is_simulated(record_file: Path) -> bool:
    """Whether the record of a corpus or of a table says that the fixations are simulated."""
    try:
        record = json.loads(record_file.read_text(encoding="utf-8"))
        return record.get("corpus", record).get("simulated") is True
    except (OSError, ValueError, AttributeError):
        return False


class WordLookup:
    """Finds rows of a words table by text and position. Texts are numbered in order of first appearance."""

    def __init__(self, words: pd.DataFrame) -> None:
        self.text_of_row, self.text_ids = pd.factorize(words["text_id"])
        self.order = np.lexsort((words["word_index"].to_numpy(), self.text_of_row))
        self.lengths = np.bincount(self.text_of_row, minlength=len(self.text_ids))
        self.starts = np.cumsum(self.lengths) - self.lengths

    def texts(self, text_ids: pd.Series) -> np.ndarray:
        """The number of each text, or -1 for an unknown one."""
        codes, distinct = pd.factorize(text_ids)
        return pd.Index(self.text_ids).get_indexer(distinct)[codes]

    def rows(self, texts: np.ndarray, word_index: np.ndarray) -> np.ndarray:
        """The row of each word, or -1 for a position outside its text."""
        inside = (word_index >= 1) & (word_index <= self.lengths[texts])
        return np.where(inside, self.order[np.where(inside, self.starts[texts] + word_index - 1, 0)], -1)

    def fixated_rows(self, fixations: pd.DataFrame) -> np.ndarray:
        """The row of each fixation's word, or -1 off the text."""
        return self.rows(self.texts(fixations["text_id"]), fixations["word_index"].to_numpy("int64", na_value=0))

    def rows_of(self, text: int) -> np.ndarray:
        """One text's rows in reading order."""
        return self.order[self.starts[text] : self.starts[text] + self.lengths[text]]


def trial_keys(fixations: pd.DataFrame) -> list[str]:
    """The columns that name one reading of one text."""
    return ["reader_id", "text_id", *(["trial_id"] if "trial_id" in fixations else [])]


def time_order(fixations: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Row positions that put each trial's fixations together and in time order, and the trial number of each."""
    trials = fixations.groupby(trial_keys(fixations), sort=False, dropna=False).ngroup().to_numpy()
    order = np.lexsort((fixations["fixation_index"].to_numpy(), trials))
    return order, trials[order]


def constant_within(values: pd.Series, groups: np.ndarray) -> bool:
    """Whether a column has one value in each group, a missing one counting as a value. Groups count from 0."""
    try:
        codes = pd.factorize(values)[0]
    except TypeError:  # lists in cells
        codes = pd.factorize(values.map(repr))[0]
    one_of_each = np.zeros(groups.max(initial=0) + 1, dtype=codes.dtype)
    one_of_each[groups] = codes
    return bool((one_of_each[groups] == codes).all())
