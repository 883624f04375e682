"""The task's tables of words and measures, and the arrays that a recipe learns from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text
from ..design import deal
from ..io import as_text, find_column, first_row, ids, numbers, read_table, whole_numbers
from ..lm.sentences import sentences
from ..messages import InputError, nearest, note, spell, tell, whole_number
from ..options import ENCODING, SHEET, option_group
from ..paths import user_path

MEASURES = ("nFix", "FFD", "GPT", "TRT", "fixProp")
KEYS = ("sentence_id", "word_id", "word")
END_MARK = "<EOS>"
MAX_SEED = 2**32 - 1  # scikit-learn's limit

Arrays = dict[str, np.ndarray]


@option_group
class TableOptions:
    """How a table's file is read."""

    encoding: str | None = ENCODING
    sheet: str | None = SHEET


@dataclass(frozen=True)
class Words:
    """A table of words as given, and its sentences. `rows` holds each word's row, sentence after sentence."""

    label: str
    table: pd.DataFrame
    sentences: list[Text]
    rows: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """How many words each sentence has."""
        return np.array([len(sentence.words) for sentence in self.sentences])

    def columns(self, names: Iterable[str], missing: bool = False) -> pd.DataFrame:
        """Columns as numbers, in the order of `rows`. A missing value is an error unless `missing` allows it."""
        found = {}
        for name in names:
            values = numbers(self.table[column(self.table, name, self.label)], self.label).to_numpy()
            if (bad := np.isinf(values) if missing else ~np.isfinite(values)).any():
                state = "infinite" if np.isinf(values[first_row(bad)]) else "missing"
                raise InputError(f"{self.label}, row {first_row(bad) + 1}: {name} is {state}. Give a number there.")
            found[name] = values[self.rows]
        return pd.DataFrame(found, index=range(len(self.rows)))

    def targets(self) -> np.ndarray:
        """Words x the five measures."""
        values = self.columns(MEASURES).to_numpy()
        if (outside := np.argwhere((values < -1e-6) | (values > 100 + 1e-6))).size:
            word, measure = outside[0]
            raise InputError(
                f"{self.label}, row {self.rows[word] + 1}: {MEASURES[measure]} is {values[word, measure]:g}, but the "
                "task's measures run from 0 to 100, and are not in ms. Rescale each measure to that range."
            )
        return values

    def folds(self, count: int) -> np.ndarray:
        """Each sentence's fold: its id modulo `count`, or its position where the ids would leave a fold empty."""
        if len(self.sentences) < 2 * count:
            raise InputError(f"{self.label} has {len(self.sentences)} sentences. Give at least {2 * count}.")
        name = find_column(self.table, "sentence_id")
        labels = self.table[name].iloc[self.rows[np.cumsum(self.sizes) - 1]] if name else [""]
        if all(label.isdecimal() for label in labels):
            by_id = np.array([int(label) % count for label in labels])
            if np.bincount(by_id, minlength=count).min() >= len(by_id) // (2 * count):
                return by_id
        tell(f"The sentences of {self.label} go into folds by their position, since their ids do not divide evenly.")
        return np.array(list(deal(map(str, range(len(self.sentences))), count, "sentences").values()))

    def sample(self, size: int | None) -> "Words":
        """Evenly spaced sentences that hold about `size` words."""
        if size is None or whole_number(spell("sample"), size, 1) >= len(self.rows):
            return self
        count = max(1, round(len(self.sentences) * size / len(self.rows)))
        chosen = np.isin(np.arange(len(self.sentences)), np.arange(count) * len(self.sentences) // count)
        note(f"{self.label}: {count} of {len(chosen)} sentences are sampled, {self.sizes[chosen].sum():,} words.")
        return self.take(chosen)

    def take(self, chosen: np.ndarray) -> "Words":
        """The sentences whose flag is true."""
        kept = [self.sentences[number] for number in np.flatnonzero(chosen)]
        return Words(self.label, self.table, kept, self.rows[chosen.repeat(self.sizes)])

    def in_table_order(self, values: np.ndarray) -> np.ndarray:
        """A value for each of `rows`, put back into the table's order."""
        return values[np.argsort(self.rows)]


def column(table: pd.DataFrame, name: str, label: str) -> str:
    """The table's spelling of a column that it must have."""
    if found := find_column(table, name):
        return found
    raise InputError(f"{label} has no column {name}. {nearest(name, table.columns)}")


def open_table(source: Any, label: str = "The table", **reading: Any) -> tuple[pd.DataFrame, str]:
    """A path or a data frame as a table whose ids and words are text, and what to call it in messages."""
    if isinstance(source, pd.DataFrame):
        table = source.reset_index(drop=True)
    elif isinstance(source, str | Path):
        table, label = read_table(user_path(source), KEYS, **reading), str(source)
    else:
        raise InputError(f"{label} must be a file's path or a data frame, not {type(source).__name__}.")
    if table.empty:
        raise InputError(f"{label} has no rows. Give a row for each word.")
    names = filter(None, (find_column(table, name) for name in (*KEYS, "text_id")))
    return table.assign(**{name: as_text(table[name]) for name in names}), label


def read_keys(table: pd.DataFrame, label: str) -> pd.DataFrame:
    """Each row's `unit` (sentence or text), `position` and `word`, checked, and without the end mark."""
    unit = find_column(table, "sentence_id") or find_column(table, "text_id") or column(table, "sentence_id", label)
    position = find_column(table, "word_id") or find_column(table, "word_index") or column(table, "word_id", label)
    words = table[column(table, "word", label)].fillna("").str.strip()
    if (blank := words == "").any():
        raise InputError(
            f"{label}, row {first_row(blank) + 1}: the word is missing. If it was None, NA or null, the program that "
            "read the table took it for a missing value: give the file's path instead."
        )
    keys = pd.DataFrame({"unit": ids(table[unit], label), "position": whole_numbers(table[position], label)})
    if (repeated := keys.duplicated()).any():
        row = first_row(repeated)
        raise InputError(
            f"{label}, row {row + 1}: {unit} {keys['unit'][row]}, {position} {keys['position'][row]} occurs twice. "
            "Give one row for each word, averaged over readers."
        )
    return keys.assign(word=words.map(_without_end_mark))


def read_words(source: Any, **reading: Any) -> Words:
    """A table of words. A `sentence_id` names one sentence; a `text_id` names a text, which is split."""
    table, label = open_table(source, **reading)
    keys = read_keys(table, label)
    keys = keys.assign(number=pd.factorize(keys["unit"])[0]).sort_values(["number", "position"])
    grouped = keys.groupby("number")
    if (gap := grouped["position"].diff().fillna(keys["position"]) > 1).any():
        row = keys.index[first_row(gap)]
        raise InputError(
            f"{label}, row {row + 1}: words are missing before word {keys['position'][row]} of sentence "
            f"{keys['unit'][row]}. Give every word, numbered from 0 or 1, since a word's values depend on the others."
        )
    texts = [Text(tuple(words)) for _, words in grouped["word"]]
    if not find_column(table, "sentence_id"):
        texts = [part for text in texts for part in sentences(text)]
    return Words(label, table, [_single_sentence(sentence) for sentence in texts], keys.index.to_numpy())


def corpus_words(corpus: Corpus, legacy: bool) -> Words:
    """A corpus's words, split into sentences."""
    table = corpus.words.reset_index(drop=True)
    rows = np.lexsort((table["word_index"].to_numpy(), pd.factorize(table["text_id"])[0]))
    texts = [replace(text, words=tuple(map(_without_end_mark, text.words))) for text in corpus.texts().values()]
    if any(text.context for text in texts):
        note("The context column is not used: each sentence is predicted as if it were read alone.")
    parts = [_single_sentence(sentence) for text in texts for sentence in sentences(text, legacy=legacy)]
    return Words(str(corpus.record.get("source", "The source")), table, parts, rows)


def extra_columns(words: Words, extra: Sequence[str], reserved: Iterable[str]) -> pd.DataFrame:
    """The user's precomputed features. None may have a `reserved` name, such as that of a measure to predict."""
    taken = {name.casefold() for name in reserved}
    if clash := next((name for name in extra if name.casefold() in taken), None):
        raise InputError(f"{clash} cannot be an extra feature: a measure or a feature has that name. Rename it.")
    return words.columns(extra, missing=True)


def checked_seed(seed: int) -> int:
    """The seed as an int that every library accepts."""
    if whole_number(spell("seed"), seed) > MAX_SEED:
        raise InputError(f"{spell('seed')} can be at most {MAX_SEED}.")
    return int(seed)


def _without_end_mark(word: str) -> str:
    return word.removesuffix(END_MARK).rstrip() or word


def _single_sentence(sentence: Text) -> Text:
    return Text(sentence.words, "", (0,) * len(sentence.words))


@dataclass(frozen=True)
class Inputs:
    """A row of features and a vector for each word, sentence after sentence.

    `sizes` counts each sentence's words. `places` are the words' places in their lines, if the user gave lines.
    """

    table: pd.DataFrame
    states: np.ndarray
    sizes: np.ndarray
    places: np.ndarray | None = None

    def take(self, sentences: np.ndarray) -> "Inputs":
        """The sentences whose flag is true."""
        words = sentences.repeat(self.sizes)
        places = None if self.places is None else self.places[words]
        return Inputs(self.table[words].reset_index(drop=True), self.states[words], self.sizes[sentences], places)


class Fitted(NamedTuple):
    """A trained recipe as plain data, so that no library's classes are needed to open it."""

    settings: dict[str, Any]
    arrays: Arrays


def fill_values(table: pd.DataFrame) -> dict[str, float]:
    """Each feature's mean over the training words, which replaces its missing values."""
    means = table.mean()
    if means.isna().any():
        raise InputError(f"{means.isna().idxmax()} has no value for any training word. Leave that feature out.")
    return {str(name): float(mean) for name, mean in means.items()}


def filled(table: pd.DataFrame, fill: dict[str, float]) -> np.ndarray:
    """The features named in `fill`, in that order, with no value missing."""
    return table[list(fill)].fillna(fill).to_numpy(dtype=np.float64)


def sentence_means(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean of each sentence's rows.

    >>> sentence_means(np.array([[1.0], [3.0], [7.0]]), np.array([2, 1])).tolist()
    [[2.0], [7.0]]
    """
    return np.add.reduceat(values, np.cumsum(sizes) - sizes) / sizes[:, None]


def without_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names begin with `prefix` and a dot, by the rest of their names."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays with `prefix` and a dot before their names."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
