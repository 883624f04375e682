"""The task's tables of words and measures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text, lack_of_words
from ..design import deal
from ..io import as_text, find_column, first_row, ids, numbers, read_table, whole_numbers
from ..lm.sentences import all_sentences
from ..messages import InputError, nearest, note, spell, tell, whole_number
from ..options import ENCODING, SHEET, option, option_group
from ..paths import user_path

MEASURES = ("nFix", "FFD", "GPT", "TRT", "fixProp")
KEYS = ("sentence_id", "word_id", "word")
END_MARK = "<EOS>"
MAX_SEED = 2**32 - 1  # scikit-learn's limit
SAMPLE = option(None, "Use evenly spaced sentences with about this many words, for speed.", "WORDS", kind=int)

TaskTable: TypeAlias = str | Path | pd.DataFrame


@option_group
class TaskFileOptions:
    """How the file of a table of words is read."""

    encoding: str | None = ENCODING
    sheet: str | None = SHEET


@dataclass(frozen=True)
class Words:
    """A table of words as given, and its sentences.

    `label` is what messages call the table. `rows` holds each word's row in it, sentence after sentence.
    """

    label: str
    table: pd.DataFrame
    sentences: list[Text]
    rows: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """How many words each sentence has."""
        return np.array([len(sentence.words) for sentence in self.sentences])

    def columns(self, names: Iterable[str], allow_missing: bool = False) -> pd.DataFrame:
        """Columns as numbers, in the order of `rows`."""
        columns = {}
        for name in names:
            values = numbers(self.table[require_column(self.table, name, self.label)], self.label).to_numpy()
            is_bad = np.isinf(values) if allow_missing else ~np.isfinite(values)
            if is_bad.any():
                row = first_row(is_bad)
                state = "infinite" if np.isinf(values[row]) else "missing"
                raise InputError(f"{self.label}, row {row + 1}: {name} is {state}. Give a number there.")
            columns[name] = values[self.rows]
        return pd.DataFrame(columns, index=range(len(self.rows)))

    def targets(self) -> np.ndarray:
        """Words x the five measures."""
        values = self.columns(MEASURES).to_numpy()
        outside = np.argwhere((values < -1e-6) | (values > 100 + 1e-6))
        if len(outside):
            word, measure = outside[0]
            raise InputError(
                f"{self.label}, row {self.rows[word] + 1}: {MEASURES[measure]} is {values[word, measure]:g}, but the "
                "task's measures run from 0 to 100, and are not in ms. Rescale each measure to that range."
            )
        return values

    def folds(self, count: int) -> np.ndarray:
        """Each sentence's fold: its id modulo `count`. If that gives very uneven folds, they are dealt in turn."""
        n_sentences = len(self.sentences)
        if n_sentences < 2 * count:
            raise InputError(f"{self.label} has {n_sentences} sentences. Give at least {2 * count}.")
        sentence_ids = self._numeric_ids()
        if sentence_ids is not None:
            folds = np.array([sentence_id % count for sentence_id in sentence_ids])
            smallest_fold = np.bincount(folds, minlength=count).min()
            if smallest_fold >= n_sentences // (2 * count):
                return folds
        tell(f"The sentences of {self.label} go into folds by their position, since their ids do not divide evenly.")
        dealt = deal(map(str, range(n_sentences)), count, "sentences")
        return np.array(list(dealt.values()))

    def _numeric_ids(self) -> list[int] | None:
        """Each sentence's `sentence_id`, if the table has that column and all are whole numbers."""
        name = find_column(self.table, "sentence_id")
        if not name:
            return None
        last_rows = self.rows[np.cumsum(self.sizes) - 1]
        labels = self.table[name].iloc[last_rows]
        return [int(label) for label in labels] if all(label.isdecimal() for label in labels) else None

    def sample(self, size: int | None) -> "Words":
        """Evenly spaced sentences that hold about `size` words."""
        if size is None or whole_number(spell("sample"), size, 1) >= len(self.rows):
            return self
        n_sentences = len(self.sentences)
        count = max(1, round(n_sentences * size / len(self.rows)))
        chosen = np.isin(np.arange(n_sentences), np.arange(count) * n_sentences // count)
        note(f"{self.label}: {count} of {n_sentences} sentences are sampled, {self.sizes[chosen].sum():,} words.")
        return self.take(chosen)

    def take(self, chosen: np.ndarray) -> "Words":
        """The sentences whose flag is true."""
        sentences = [self.sentences[number] for number in np.flatnonzero(chosen)]
        return Words(self.label, self.table, sentences, self.rows[chosen.repeat(self.sizes)])

    def in_table_order(self, values: np.ndarray) -> np.ndarray:
        """A value for each of `rows`, put back into the table's order."""
        return values[np.argsort(self.rows)]


def require_column(table: pd.DataFrame, name: str, label: str, alternative: str | None = None) -> str:
    """The table's spelling of a column that it must have, under `name` or else under `alternative`."""
    found = find_column(table, name)
    if not found and alternative:
        found = find_column(table, alternative)
    if not found:
        raise InputError(f"{label} has no column {name}. {nearest(name, table.columns)}")
    return found


def open_table(source: TaskTable, options: TaskFileOptions, label: str = "The table") -> tuple[pd.DataFrame, str]:
    """A path or a data frame as a table whose ids and words are text, and what to call it in messages."""
    if isinstance(source, pd.DataFrame):
        table = source.reset_index(drop=True)
    elif isinstance(source, str | Path):
        table = read_table(user_path(source), KEYS, encoding=options.encoding, sheet=options.sheet)
        label = str(source)
    else:
        raise InputError(f"{label} must be a file's path or a data frame, not {type(source).__name__}.")
    if table.empty:
        raise InputError(f"{label} has no rows. Give a row for each word.")
    text_columns = [find_column(table, name) for name in (*KEYS, "text_id")]
    return table.assign(**{name: as_text(table[name]) for name in text_columns if name}), label


def read_keys(table: pd.DataFrame, label: str) -> pd.DataFrame:
    """Each row's `unit` (sentence or text), `position` and `word`, checked, and without the end mark."""
    unit = require_column(table, "sentence_id", label, alternative="text_id")
    position = require_column(table, "word_id", label, alternative="word_index")
    words = table[require_column(table, "word", label)].fillna("").str.strip()
    is_blank = words == ""
    if is_blank.any():
        raise InputError(
            f"{label}, row {first_row(is_blank) + 1}: the word is missing. If it was None, NA or null, the program "
            "that read the table took it for a missing value: give the file's path instead."
        )
    keys = pd.DataFrame({"unit": ids(table[unit], label), "position": whole_numbers(table[position], label)})
    is_repeated = keys.duplicated()
    if is_repeated.any():
        row = first_row(is_repeated)
        raise InputError(
            f"{label}, row {row + 1}: {unit} {keys['unit'][row]}, {position} {keys['position'][row]} occurs twice. "
            "Give one row for each word, averaged over readers."
        )
    return keys.assign(word=words.map(_without_end_mark))


def read_words(source: TaskTable, options: TaskFileOptions | None = None) -> Words:
    """A table of words. A `sentence_id` names one sentence; a `text_id` names a text, which is split."""
    table, label = open_table(source, options or TaskFileOptions())
    keys = read_keys(table, label)
    keys = keys.assign(unit_number=pd.factorize(keys["unit"])[0]).sort_values(["unit_number", "position"])
    by_unit = keys.groupby("unit_number")
    # A unit's first word counts as a step from 0, so that it may be numbered 0 or 1.
    follows_gap = by_unit["position"].diff().fillna(keys["position"]) > 1
    if follows_gap.any():
        row = keys.index[first_row(follows_gap)]
        raise InputError(
            f"{label}, row {row + 1}: words are missing before word {keys['position'][row]} of sentence "
            f"{keys['unit'][row]}. Give every word, numbered from 0 or 1, since a word's values depend on the others."
        )
    units = [Text(tuple(words)) for _, words in by_unit["word"]]
    sentences = units if find_column(table, "sentence_id") else all_sentences(units)
    return Words(label, table, [_single_sentence(sentence) for sentence in sentences], keys.index.to_numpy())


def corpus_words(corpus: Corpus, legacy: bool) -> Words:
    """A corpus's words, split into sentences."""
    if not corpus.has_words:
        raise lack_of_words("A prediction")
    table = corpus.words.reset_index(drop=True)
    rows = np.lexsort((table["word_index"].to_numpy(), pd.factorize(table["text_id"])[0]))
    texts = [replace(text, words=tuple(map(_without_end_mark, text.words))) for text in corpus.texts().values()]
    if any(text.context for text in texts):
        note("The context column is not used: each sentence is predicted as if it were read alone.")
    sentences = [_single_sentence(sentence) for sentence in all_sentences(texts, legacy=legacy)]
    return Words(str(corpus.record.get("source", "The source")), table, sentences, rows)


def extra_columns(words: Words, extra: Sequence[str], reserved: Iterable[str]) -> pd.DataFrame:
    """The user's precomputed features. None may have a `reserved` name, such as that of a measure to predict."""
    taken = {name.casefold() for name in reserved}
    for name in extra:
        if name.casefold() in taken:
            raise InputError(f"{name} cannot be an extra feature: a measure or a feature has that name. Rename it.")
    return words.columns(extra, allow_missing=True)


def checked_seed(seed: int) -> int:
    """The seed as an int that every library accepts."""
    if whole_number(spell("seed"), seed) > MAX_SEED:
        raise InputError(f"{spell('seed')} can be at most {MAX_SEED}.")
    return int(seed)


def _without_end_mark(word: str) -> str:
    return word.removesuffix(END_MARK).rstrip() or word


def _single_sentence(sentence: Text) -> Text:
    """The words without context, and labelled as one sentence, so that no feature splits them again."""
    return Text(sentence.words, "", (0,) * len(sentence.words))
