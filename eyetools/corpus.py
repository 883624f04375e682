"""A corpus: words, fixations and readers, and a text as the language models see it."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .io import as_text, check_folder, look_up, replacing_folder, write_json, write_table
from .ledger import Step
from .messages import InputError, spell
from .paths import user_path

# Han, kana, their punctuation and full-width forms, Thai, Lao, Khmer and Burmese put no spaces between words.
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\u0e00-\u0eff\u1780-\u17ff\u1000-\u109f]")
# Where a source has regions but no sentences, each region is spelt with one of these for each character, spaces too.
UNKNOWN_LETTER = "░"
FORMAT_VERSION = 1
RECORD_FILE = "corpus.json"
TABLES = ("fixations", "measures", "readers", "words")
EDGES = ("left", "right", "top", "bottom")
LAYOUT = ("line", *EDGES)
WORD_KEYS = ["text_id", "word_index"]
SHOWN_KEYS = ["text_id", "layout_index", "word_index"]
UNTIMED = "untimed_fixations"
_UNTIMED_PARTS = ["fixation_index", "word_index", "landing"]


@dataclass(frozen=True)
class Text:
    """Words as displayed. Equal texts compare equal, which is how each is computed once.

    `context` precedes the first word and is not scored. `sentences` labels each word's sentence, where the user did.
    `lines` gives each word's line on the screen: 1 for the first word, and one more after each line break.
    """

    words: tuple[str, ...]
    context: str = ""
    sentences: tuple[int, ...] | None = None
    lines: tuple[int, ...] | None = field(default=None, repr=False)

    @property
    def without_lines(self) -> "Text":
        """The text as a language model sees it, the same in every layout."""
        return replace(self, lines=None)

    @property
    def spaced(self) -> bool:
        """Whether the script puts spaces between words.

        >>> Text(("Owls", "hunt.")).spaced, Text(("猫头鹰", "捕食")).spaced
        (True, False)
        """
        n_unspaced = sum(1 for word in self.words if _UNSPACED.search(word))
        return self.has_words and n_unspaced <= len(self.words) / 2

    @property
    def has_words(self) -> bool:
        """Whether the words are known. If not, `words` only stands for the regions."""
        return _are_words(self.words)


def _are_words(spellings: Collection[str]) -> bool:
    return not len(spellings) or any(set(str(word)) != {UNKNOWN_LETTER} for word in spellings)


def lack_of_words(purpose: str) -> InputError:
    """The error for what cannot be done with regions alone."""
    return InputError(
        f"{purpose} needs the words, and the source has only regions. Add the sentences to the DA1 files with "
        f"{spell('words')}, or keep to the measures of regions, with {spell('per', 'reader-region')}."
    )


def bare(word: str) -> str:
    """A word without its outer punctuation, with accents composed so that each letter counts once.

    >>> bare("“don't,”"), bare("--")
    ("don't", '')
    """
    word = unicodedata.normalize("NFC", word)
    punctuation = [char for char in word if char.isspace() or unicodedata.category(char).startswith("P")]
    return word.strip("".join(punctuation))


@dataclass(frozen=True)
class Corpus:
    """The three tables, in the source's row order. Build one with `read_corpus`, which checks them.

    Ids are `str`; `word_index` and `fixation_index` are whole numbers from 1 (`word_index` in `fixations` is
    nullable `Int64`; cleaning leaves gaps in `fixation_index`); `duration` and `landing` are floats, and may be
    missing. `fixations` is None for bare texts. `record` says where the tables came from and what was done to them,
    with `simulated` true for simulated fixations. `files` are the files that were read.

    A word's `line` and box are those of its text's first layout. Where trials of one text had other layouts, the
    fixations have `layout_index`, and the words have `other_layouts`. `shown_words` unpacks them.

    A fixation that was dropped as too long, or for a blink, still happened. Its place in the path stays in the column
    `untimed_fixations` of its trial, which `with_untimed` unpacks.

    A source with a row for each reader and word, such as self-paced reading, has `measures` in place of `fixations`:
    its own rows, with `reader_id`, `text_id` and `word_index`.
    """

    words: pd.DataFrame
    fixations: pd.DataFrame | None = None
    readers: pd.DataFrame | None = None
    record: dict[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    measures: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"<Corpus: {self.summary()}>"

    def summary(self) -> str:
        """The corpus's size in words."""
        parts = [_counted(self.words["text_id"].nunique(), "text")]
        if self.has_words:
            parts.append(_counted(len(self.words), "word"))
        else:
            parts.append(_counted(self.words.groupby(["text_id", "region"]).ngroups, "region"))
        rows = self.readings
        if rows is not None:
            noun = "fixation" if self.measures is None else "measured word"
            if self.record.get("simulated"):
                noun = f"simulated {noun}"
            parts.append(_counted(rows["reader_id"].nunique(), "reader"))
            parts.append(_counted(rows.groupby(trial_keys(rows)).ngroups, "trial"))
            parts.append(_counted(len(rows), noun))
        return ", ".join(parts)

    def record_with_steps(self, steps: Iterable[Step]) -> dict[str, Any]:
        """A copy of the record, with these steps after those that it has."""
        entries = [step.to_dict() for step in steps]
        return {**self.record, "cleaning": [*self.record.get("cleaning", []), *entries]}

    @property
    def readings(self) -> pd.DataFrame | None:
        """The table that has the trials: the fixations, or else the measures."""
        return self.measures if self.fixations is None else self.fixations

    @property
    def has_words(self) -> bool:
        """Whether the words are known. If not, each row of `words` is a region, or its part of one line."""
        return "word" not in self.words or "region" not in self.words or _are_words(self.words["word"])

    def texts(self) -> dict[str, Text]:
        """Each text by its id, in order of first appearance, without its lines and with its accents composed."""
        lookup = WordLookup(self.words)
        ordered = self.words.iloc[lookup.order]
        words = [unicodedata.normalize("NFC", word) for word in ordered["word"].tolist()]
        contexts = as_text(ordered["context"]).fillna("").tolist() if "context" in ordered else []
        sentences = pd.factorize(ordered["sentence_index"])[0] if "sentence_index" in ordered else None
        texts = {}
        for text_id, start, length in zip(lookup.text_ids, lookup.starts, lookup.lengths, strict=True):
            span = slice(start, start + length)
            context = next((cell for cell in contexts[span] if cell.strip()), "")
            context = unicodedata.normalize("NFC", " ".join(context.split()))
            text_sentences = None
            if sentences is not None:
                text_sentences = tuple(pd.factorize(sentences[span])[0].tolist())
            texts[str(text_id)] = Text(tuple(words[span]), context, text_sentences)
        return texts

    def shown_words(self) -> pd.DataFrame:
        """A row for each word of each layout, in reading order.

        The columns are `text_id`, `layout_index`, `word_index`, `word`, and as floats that are missing where they are
        unknown, `line`, `left`, `right`, `top` and `bottom`. `layout_indices` gives each fixation's layout.
        """
        lookup = WordLookup(self.words)
        words = self.words.iloc[lookup.order].reset_index(drop=True)
        first_layout = {name: layout_column(words, name) for name in LAYOUT}
        shown = words[["text_id", "word_index", "word"]].assign(**first_layout)
        shown.insert(1, "layout_index", 1)
        if "other_layouts" not in words:
            return shown
        word_rows, values = _unpacked(words["other_layouts"], len(LAYOUT))
        others = shown.loc[word_rows]
        others["layout_index"] = others.groupby(level=0).cumcount().to_numpy() + 2
        others[list(LAYOUT)] = values
        shown = pd.concat([shown, others])
        order = np.lexsort((shown.index, shown["layout_index"], lookup.texts(shown["text_id"])))
        return shown.iloc[order].reset_index(drop=True)

    def layouts(self) -> tuple[dict[str, Text], pd.Series]:
        """Each text with its lines, once for each way in which it was broken into lines, and each fixation's key.

        The key of a text's first layout is its `text_id`. `Text.lines` is None where the lines are unknown.
        """
        if not self.has_words:
            raise lack_of_words("EyeLM")
        texts = self.texts()
        shown = self.shown_words()
        lines = shown["line"].to_numpy()
        laid_out: dict[str, Text] = {}
        key_of_layout: dict[tuple[str, int], str] = {}
        key_of_lines: dict[tuple[str, tuple[int, ...] | None], str] = {}
        for (text_id, number), rows in shown.groupby(["text_id", "layout_index"], sort=False).indices.items():
            numbered = _numbered_from_one(lines[rows])
            new_key = text_id if number == 1 else f"{text_id} (layout {number})"
            # Layouts that differ only in their boxes share the key of the first.
            key = key_of_lines.setdefault((text_id, numbered), new_key)
            key_of_layout[text_id, number] = key
            laid_out[key] = replace(texts[text_id], lines=numbered)
        if self.fixations is None:
            return laid_out, pd.Series(dtype="str")
        if len(laid_out) == len(texts):
            return laid_out, self.fixations["text_id"]
        seen = pd.MultiIndex.from_arrays([self.fixations["text_id"], layout_indices(self.fixations)])
        keys = pd.Series(key_of_layout, dtype="str").reindex(seen)
        return laid_out, keys.set_axis(self.fixations.index)

    def require_fixations(self, purpose: str) -> pd.DataFrame:
        """The fixations, or an error that says `purpose` needs them."""
        if self.fixations is None:
            held = "only texts" if self.measures is None else "measures of words"
            raise InputError(
                f"{purpose} needs fixations, but {self.record.get('source', 'the source')} holds {held}. "
                "Give a corpus: a folder with words.csv and fixations.csv, or a tracker's export."
            )
        return self.fixations

    def require_regions(self) -> pd.Series:
        """Each word's region, or an error that says how to give some."""
        if "region" not in self.words or self.words["region"].isna().all():
            raise InputError(
                "The words have no region column. Give spans of words, as in "
                f"{spell('regions', {'critical': 'start:end'})}; or the sign that parts them, with "
                f"{spell('region_marker')}; or a column region with the same name for all the words of a region."
            )
        return self.words["region"]

    def save(self, folder: str | Path) -> None:
        """Write the corpus as a folder that `read_corpus` opens. It replaces only a corpus that was saved this way."""
        folder = user_path(folder)
        tables = {
            "fixations.csv": self.fixations,
            "measures.csv": self.measures,
            "readers.csv": self.readers,
            "words.csv": self.words,
        }
        check_corpus_folder(folder, self.files, simulated=bool(self.record.get("simulated")))
        for name, table in tables.items():
            if table is None and (folder / name).exists():
                raise InputError(
                    f"{folder / name} would be lost, since this corpus has no such table. Move it, or choose another "
                    "folder."
                )
        with replacing_folder(folder, "corpus", self.files) as scratch:
            for name, table in tables.items():
                if table is not None:
                    write_table(table, scratch / name)
            write_json({"format_version": FORMAT_VERSION, **self.record}, scratch / RECORD_FILE)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _numbered_from_one(lines: np.ndarray) -> tuple[int, ...] | None:
    """A text's lines as `Text.lines` has them, or None if any is unknown."""
    if np.isnan(lines).any():
        return None
    starts_line = np.diff(lines, prepend=np.nan) != 0
    return tuple(np.cumsum(starts_line).tolist())


def _unpacked(column: pd.Series, n_numbers: int) -> tuple[pd.Index, np.ndarray]:
    """The entries in a column whose cells are like `1 2 3;4 5 6`: the row of each, and its numbers."""
    entries = as_text(column).replace("", None).dropna().str.split(";").explode()
    numbers = np.array(" ".join(entries).split(), dtype="float64")
    return entries.index, numbers.reshape(-1, n_numbers)


def check_corpus_folder(folder: str | Path, inputs: Iterable[Path] = (), simulated: bool = False) -> None:
    """Refuse a folder in which saving a corpus would harm a file. Call it before long work."""
    check_folder(folder, "corpus", [*(f"{name}.csv" for name in TABLES), RECORD_FILE], inputs)
    record = user_path(folder) / RECORD_FILE
    if simulated and record.exists() and not is_simulated(record):
        raise InputError(f"{folder} holds recorded fixations or texts, not simulated ones. Choose another folder.")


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
        places = np.where(inside, self.starts[texts] + word_index - 1, 0)
        return np.where(inside, self.order[places], -1)

    def fixated_rows(self, fixations: pd.DataFrame) -> np.ndarray:
        """The row of each fixation's word, or -1 off the text."""
        return self.rows(self.texts(fixations["text_id"]), fixations["word_index"].to_numpy("int64", na_value=0))

    def positions(self) -> np.ndarray:
        """Each row's place in its text, from 1."""
        return np.argsort(self.order) - self.starts[self.text_of_row] + 1

    def rows_of(self, text: int) -> np.ndarray:
        """One text's rows in reading order."""
        return self.order[self.starts[text] : self.starts[text] + self.lengths[text]]


def layout_column(words: pd.DataFrame, name: str) -> np.ndarray:
    """A `line`, an edge of the words' boxes, or the fixations' `x` or `y`, as floats that are missing where unknown."""
    column = words.get(f"{name}_eyetools", words.get(name))
    if column is None or column.dtype.kind not in "iuf":
        return np.full(len(words), np.nan)
    return column.to_numpy("float64", na_value=np.nan)


def layout_indices(fixations: pd.DataFrame) -> np.ndarray:
    """Which of its text's layouts each fixation was made on, from 1."""
    if "layout_index" not in fixations:
        return np.ones(len(fixations), dtype="int64")
    return fixations["layout_index"].to_numpy("int64")


def shown_rows(shown: pd.DataFrame, fixations: pd.DataFrame) -> np.ndarray:
    """The row of each fixation's word in `Corpus.shown_words`, or -1 off the text."""
    words = [fixations["text_id"], layout_indices(fixations), fixations["word_index"].to_numpy("int64", na_value=0)]
    return pd.MultiIndex.from_frame(shown[SHOWN_KEYS]).get_indexer(pd.MultiIndex.from_arrays(words))


def trial_keys(fixations: pd.DataFrame) -> list[str]:
    """The columns that name one reading of one text."""
    if "trial_id" in fixations:
        return ["reader_id", "text_id", "trial_id"]
    return ["reader_id", "text_id"]


def time_order(fixations: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Row positions that put each trial's fixations together and in time order, and the trial number of each."""
    trials = fixations.groupby(trial_keys(fixations), sort=False, dropna=False).ngroup().to_numpy()
    order = np.lexsort((fixations["fixation_index"].to_numpy(), trials))
    return order, trials[order]


def marking_untimed(kept: pd.DataFrame, untimed: pd.DataFrame) -> pd.DataFrame:
    """The fixations `kept`, of which the first in each trial lists where the trial's `untimed` ones were."""
    keys = trial_keys(kept)
    parts = untimed.reindex(columns=_UNTIMED_PARTS).astype("float64").to_numpy().tolist()
    entries = []
    for numbers in parts:
        entries.append(" ".join(f"{number:.10g}" for number in numbers))
    by_trial = pd.Series(entries, index=untimed.index, dtype="str").groupby([untimed[key] for key in keys])
    cells = look_up(kept, by_trial.agg(";".join).to_frame(UNTIMED))[UNTIMED]
    return kept.assign(**{UNTIMED: cells.mask(kept.duplicated(keys))})


def with_untimed(fixations: pd.DataFrame) -> pd.DataFrame:
    """The whole path of the eyes: the fixations, and after them the untimed ones, whose duration is missing."""
    if UNTIMED not in fixations:
        return fixations
    fixations = fixations.reset_index(drop=True)
    listing_rows, parts = _unpacked(fixations[UNTIMED], len(_UNTIMED_PARTS))
    untimed = pd.DataFrame(parts, columns=_UNTIMED_PARTS).astype({"fixation_index": "int64", "word_index": "Int64"})
    untimed["duration"] = np.nan
    # Each takes its trial's variables from the row that lists it.
    path = fixations.loc[[*fixations.index, *listing_rows]].drop(columns=UNTIMED).reset_index(drop=True)
    for name in untimed.columns.intersection(fixations.columns):
        path[name] = pd.concat([fixations[name], untimed[name]], ignore_index=True)
    return path


def constant_within(values: pd.Series, groups: np.ndarray) -> bool:
    """Whether a column has one value in each group, a missing one counting as a value. Groups count from 0."""
    try:
        codes = pd.factorize(values)[0]
    except TypeError:  # lists in cells
        codes = pd.factorize(values.map(repr))[0]
    code_of_group = np.zeros(groups.max(initial=0) + 1, dtype=codes.dtype)
    code_of_group[groups] = codes
    return bool((code_of_group[groups] == codes).all())


def word_keys(texts: Mapping[str, Text]) -> pd.MultiIndex:
    """`text_id` and `word_index` of every word, text by text."""
    sizes = [len(text.words) for text in texts.values()]
    ids = pd.Index(list(texts), dtype="str").repeat(sizes)
    positions = np.concatenate([np.arange(1, size + 1) for size in sizes])
    return pd.MultiIndex.from_arrays([ids, positions], names=WORD_KEYS)
