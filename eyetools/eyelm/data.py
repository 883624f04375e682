"""Trials as sequences of fixated words, and the datasets that hold them with their texts."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Self

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text, time_order, with_untimed
from ..design import item_column
from ..families import families
from ..io import as_text, find_column
from ..messages import InputError, note, spell

# Texts that agree in all the columns of one of these are parts of one item. The last are OneStop's.
_PARTS_OF_ITEMS = (("speech",), ("article_batch", "article_id", "paragraph_id"))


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
        header = repr((self.reader_id, len(self))).encode()
        return header + self.words.tobytes() + self.durations.tobytes() + self.landings.tobytes()


def scanpaths(fixations: pd.DataFrame) -> list[Scanpath]:
    """Every trial that has a fixation on the text. Fixations off the text are left out."""
    words = _numbers(fixations, "word_index")
    durations = _numbers(fixations, "duration")
    landings = _numbers(fixations, "landing")
    order, trials = time_order(fixations)
    on_text = ~np.isnan(words[order]) & (durations[order] != 0)  # some tools write 0 ms for a skipped word
    if not on_text.any():
        return []
    readers, texts = fixations["reader_id"].to_numpy(), fixations["text_id"].to_numpy()
    trial_starts = np.flatnonzero(np.diff(trials[on_text])) + 1
    paths = []
    for rows in np.split(order[on_text], trial_starts):
        fixated = words[rows].astype(np.int64) - 1
        paths.append(Scanpath(readers[rows[0]], texts[rows[0]], fixated, durations[rows], landings[rows], rows))
    return paths


def _numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, all missing if the table lacks it."""
    if column not in table:
        return np.full(len(table), np.nan)
    return table[column].to_numpy(dtype=np.float64, na_value=np.nan)


def fixation_table(paths: Sequence[Scanpath]) -> pd.DataFrame:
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


def fingerprint(text: Text) -> str:
    """A digest by which a model recognises a text, whatever its case, punctuation or id."""
    letters = "".join(filter(str.isalnum, "".join(text.words).casefold()))
    return hashlib.sha256((letters or " ".join(text.words)).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Dataset:
    """The trials of one corpus or of several, with their texts.

    Attributes
    ----------
    texts
        Each text with its lines, once for each layout. A scanpath's `text_id` is a key of it.
    languages
        Each text's language, or None if nobody stated it.
    items
        Pairs of a text's key and the label of an item that it belongs to.
    corpora
        The record of each corpus, by its name.
    """

    texts: dict[str, Text]
    paths: list[Scanpath]
    languages: dict[str, str | None]
    items: list[tuple[str, str]]
    corpora: dict[str, dict[str, object]]

    @classmethod
    def of(cls, corpus: Corpus, language: str | None = None) -> Self:
        """A corpus's trials, under the name of its file or folder."""
        if corpus.fixations is not None:
            # Fixations that cleaning dropped are put back without their times, or their words would look skipped.
            corpus = replace(corpus, fixations=with_untimed(corpus.fixations))
        texts, layout_keys = corpus.layouts()
        paths: list[Scanpath] = []
        items = _items_in(corpus.words)
        if corpus.fixations is not None:
            paths = _on_whole_texts(scanpaths(corpus.fixations.assign(text_id=layout_keys)), corpus)
            items += _items_in(corpus.fixations)
        languages: dict[str, str | None] = dict.fromkeys(texts, _language(corpus, language))
        return cls(texts, paths, languages, items, {_name_of(corpus): corpus.record})

    @classmethod
    def of_texts(cls, corpus: Corpus, language: str | None = None) -> Self:
        """A corpus's texts, each in its first layout, without trials."""
        layouts, _ = corpus.layouts()
        texts = {key: layouts[key] for key in corpus.words["text_id"].unique()}
        return cls(texts, paths=[], languages=dict.fromkeys(texts, _language(corpus, language)), items=[], corpora={})

    @classmethod
    def each_of(cls, corpora: Sequence[Corpus], language: str | Sequence[str] | None, purpose: str) -> list[Self]:
        """A dataset for each corpus. Of several, the ids begin with the corpus's name, so that none is shared."""
        codes = _language_of_each(language, len(corpora))
        datasets: dict[str, Self] = {}
        for number, (corpus, code) in enumerate(zip(corpora, codes, strict=True), 1):
            corpus.require_fixations(purpose)
            name = _name_of(corpus)
            if name in datasets:
                name = f"{name} {number}"
            datasets[name] = cls.of(corpus, code).with_trials()
        if len(corpora) == 1:
            return list(datasets.values())
        return [data.prefixed(name) for name, data in datasets.items()]

    @classmethod
    def joined(cls, datasets: Sequence[Self]) -> Self:
        """Datasets that share no id, as one."""
        whole = cls(texts={}, paths=[], languages={}, items=[], corpora={})
        for data in datasets:
            whole.texts.update(data.texts)
            whole.paths.extend(data.paths)
            whole.languages.update(data.languages)
            whole.items.extend(data.items)
            whole.corpora.update(data.corpora)
        return whole

    def prefixed(self, name: str) -> Self:
        """One corpus's dataset under this name, which also leads the id of each reader, text and item."""
        prefix = f"{name}/"
        (record,) = self.corpora.values()
        paths = [
            replace(path, reader_id=f"{prefix}{path.reader_id}", text_id=f"{prefix}{path.text_id}")
            for path in self.paths
        ]
        return type(self)(
            texts={f"{prefix}{key}": text for key, text in self.texts.items()},
            paths=paths,
            languages={f"{prefix}{key}": language for key, language in self.languages.items()},
            items=[(f"{prefix}{key}", f"{prefix}{label}") for key, label in self.items],
            corpora={name: record},
        )

    def only(self, paths: Iterable[Scanpath], readers: Collection[str] | None = None) -> Self:
        """Some of the trials, those of `readers` if given, with just the texts that they read."""
        paths = [path for path in paths if readers is None or path.reader_id in readers]
        read = {path.text_id for path in paths}
        return replace(self, texts={key: text for key, text in self.texts.items() if key in read}, paths=paths)

    def text_ids_in(self, corpus: Corpus) -> dict[str, str]:
        """For each text that was read, its id in the corpus that this dataset is of.

        A text's key here may also name its corpus and its layout, so the id is taken from one of its fixations.
        """
        text_ids = with_untimed(corpus.require_fixations("EyeLM"))["text_id"].to_numpy()
        return {key: text_ids[paths[0].rows[0]] for key, paths in self.by_text.items()}

    def with_trials(self) -> Self:
        """The dataset without the texts that nobody read. It must have a trial."""
        if not self.paths:
            raise InputError(
                "No trial has a fixation on the text. Check the word_index column, and the readers chosen."
            )
        return self.only(self.paths)

    def with_default_language(self, language: str) -> Self:
        """The dataset with this language for the texts that have none."""
        return replace(self, languages={key: stated or language for key, stated in self.languages.items()})

    def all_in_language(self, language: str) -> Self:
        """The dataset with this language for every text."""
        return replace(self, languages=dict.fromkeys(self.languages, language))

    @property
    def distinct_languages(self) -> list[str | None]:
        """The texts' languages, in order of first appearance."""
        return list(dict.fromkeys(self.languages[key] for key in self.texts))

    @property
    def readers(self) -> list[str]:
        """The readers' ids, in order of first appearance."""
        return list(dict.fromkeys(path.reader_id for path in self.paths))

    @cached_property
    def by_text(self) -> dict[str, list[Scanpath]]:
        """The trials of each text that was read."""
        trials: dict[str, list[Scanpath]] = {}
        for path in self.paths:
            trials.setdefault(path.text_id, []).append(path)
        return trials

    @cached_property
    def families(self) -> dict[str, str]:
        """A label for each text, shared by all that must stay in one fold.

        Those are equal texts, the texts of one item, and texts that share half of the shorter one's three-word phrases.
        """
        digests = {key: fingerprint(text) for key, text in self.texts.items()}
        distinct = {digests[key]: text for key, text in self.texts.items()}
        stated = [(digests[key], label) for key, label in self.items if key in digests]
        labels = families(distinct, stated)
        return dict(zip(digests, labels[list(digests.values())], strict=True))


def _name_of(corpus: Corpus) -> str:
    """The name of the file or folder that a corpus was read from."""
    source = corpus.record.get("source") if corpus.files else None
    return PurePath(str(source or "")).name or "corpus"


def _items_in(table: pd.DataFrame) -> list[tuple[str, str]]:
    """Each text's id with the label of an item, where the table says that texts are versions or parts of one."""
    items = []
    item = item_column(table)
    if item and item != "text_id":
        items += _text_labels(table, (item,))
    for names in _PARTS_OF_ITEMS:
        labels = _text_labels(table, names)
        # If a text has several values, the column is a condition of the trials and says nothing about the text.
        if len(dict(labels)) == len(labels):
            items += labels
    return items


def _text_labels(table: pd.DataFrame, names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each distinct pair of a text's id and its values in these columns. There are none if a column is absent."""
    columns = [find_column(table, name) for name in names]
    if not all(columns):
        return []
    rows = table[["text_id", *columns]].dropna().drop_duplicates().apply(as_text)
    return [(text_id, repr((names, values))) for text_id, *values in rows.to_numpy()]


def _on_whole_texts(paths: list[Scanpath], corpus: Corpus) -> list[Scanpath]:
    """Leave out the trials of texts that lack a word, since every step's probabilities depend on all the words."""
    incomplete = corpus.record.get("missing_words", {})
    if not incomplete or not paths:
        return paths
    text_ids = corpus.require_fixations("EyeLM")["text_id"].to_numpy()
    kept = [path for path in paths if text_ids[path.rows[0]] not in incomplete]
    if len(kept) < len(paths):
        note(
            f"EyeLM passes over {len(paths) - len(kept):,} of {len(paths):,} trials, whose texts lack a word. "
            f"Give the whole texts with {spell('words')}."
        )
    return kept


def _language(corpus: Corpus, language: str | None) -> str | None:
    if not isinstance(language, str | None):
        raise InputError(f"{spell('language')} must be one code, such as de, not {language!r}.")
    return language or corpus.record.get("language")


def _language_of_each(language: str | Sequence[str] | None, n_corpora: int) -> Sequence[str | None]:
    """The language of each corpus, from an option that gives none, one for all, or one for each."""
    if not language:
        return [None] * n_corpora
    listed = language if isinstance(language, str) else ",".join(language)
    codes = [code.strip() for code in listed.split(",")]
    if len(codes) == 1:
        return codes * n_corpora
    if len(codes) != n_corpora:
        raise InputError(
            f"{spell('language')} has {len(codes)} languages for {n_corpora} corpora. "
            "Give one for all, or one for each, in their order."
        )
    return codes
