"""Trials as sequences of fixated words, and how they are split into folds."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Self

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text, time_order, with_untimed
from ..design import deal, item_column
from ..families import families
from ..io import as_text, find_column
from ..messages import InputError, note, spell

# Texts that agree in all the columns of one of these are parts of one item. The last are OneStop's.
_PARTS_OF_ITEMS = (("speech",), ("article_batch", "article_id", "paragraph_id"))
_VALIDATION_ONE_IN = 12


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


Split = tuple[list[Scanpath], list[Scanpath]]  # the trials to learn from, and those held out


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
    """A digest by which a model knows a text again, whatever its case, punctuation or id."""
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
        if corpus.fixations is not None:  # a dropped long fixation must not look like a skip
            corpus = replace(corpus, fixations=with_untimed(corpus.fixations))
        texts, keys = corpus.layouts()
        paths = [] if corpus.fixations is None else scanpaths(corpus.fixations.assign(text_id=keys))
        paths = _on_whole_texts(paths, corpus)
        items: list[tuple[str, str]] = []
        for table in [corpus.words] if corpus.fixations is None else [corpus.words, corpus.fixations]:
            item = item_column(table)
            versions = [(item,)] if item and item != "text_id" else []
            for names in (*versions, *_PARTS_OF_ITEMS):
                if all(columns := [find_column(table, name) for name in names]):
                    rows = table[["text_id", *columns]].dropna().drop_duplicates().apply(as_text)
                    if names in versions or rows["text_id"].is_unique:  # or else it is a condition
                        items += [(text_id, repr((names, labels))) for text_id, *labels in rows.to_numpy()]
        name = (corpus.files and PurePath(str(corpus.record.get("source") or "")).name) or "corpus"
        return cls(texts, paths, dict.fromkeys(texts, _language(corpus, language)), items, {name: corpus.record})

    @classmethod
    def of_texts(cls, corpus: Corpus, language: str | None = None) -> Self:
        """A corpus's texts, each in its first layout, without trials."""
        texts, ids = corpus.layouts()[0], corpus.words["text_id"].unique()
        return cls({key: texts[key] for key in ids}, [], dict.fromkeys(ids, _language(corpus, language)), [], {})

    @classmethod
    def each_of(cls, corpora: Sequence[Corpus], language: str | Sequence[str] | None, purpose: str) -> list[Self]:
        """A dataset for each corpus. Of several, the ids begin with the corpus's name, so that none is shared."""
        codes = ",".join([language] if isinstance(language, str) else language).split(",") if language else []
        if len(codes) not in (0, 1, len(corpora)):
            raise InputError(
                f"{spell('language')} has {len(codes)} languages for {len(corpora)} corpora. "
                "Give one for all, or one for each, in their order."
            )
        datasets: dict[str, Self] = {}
        for number, corpus in enumerate(corpora):
            corpus.require_fixations(purpose)
            one = cls.of(corpus, codes[number % len(codes)].strip() if codes else None).with_trials()
            name = next(iter(one.corpora))
            datasets[f"{name} {number + 1}" if name in datasets else name] = one
        return [one.prefixed(name) if len(corpora) > 1 else one for name, one in datasets.items()]

    @classmethod
    def joined(cls, datasets: Sequence[Self]) -> Self:
        """Datasets that share no id, as one."""
        return cls(
            {key: text for one in datasets for key, text in one.texts.items()},
            [path for one in datasets for path in one.paths],
            {key: language for one in datasets for key, language in one.languages.items()},
            [item for one in datasets for item in one.items],
            {name: record for one in datasets for name, record in one.corpora.items()},
        )

    def prefixed(self, name: str) -> Self:
        """One corpus's dataset under this name, which also leads the id of each reader, text and item."""
        return type(self)(
            {f"{name}/{key}": text for key, text in self.texts.items()},
            [replace(one, reader_id=f"{name}/{one.reader_id}", text_id=f"{name}/{one.text_id}") for one in self.paths],
            {f"{name}/{key}": language for key, language in self.languages.items()},
            [(f"{name}/{key}", f"{name}/{label}") for key, label in self.items],
            dict.fromkeys([name], *self.corpora.values()),
        )

    def only(self, paths: Iterable[Scanpath], readers: Collection[str] | None = None) -> Self:
        """Some of the trials, those of `readers` if given, with just the texts that they read."""
        paths = [path for path in paths if readers is None or path.reader_id in readers]
        read = {path.text_id for path in paths}
        return replace(self, texts={key: text for key, text in self.texts.items() if key in read}, paths=paths)

    def with_trials(self) -> Self:
        """The dataset without the texts that nobody read. It must have a trial."""
        if not self.paths:
            raise InputError(
                "No trial has a fixation on the text. Check the word_index column, and the readers chosen."
            )
        return self.only(self.paths)

    def in_language(self, language: str, replace_stated: bool = False) -> Self:
        """The dataset with this language for the texts that have none, or for all."""
        kept = {} if replace_stated else {key: own for key, own in self.languages.items() if own}
        return replace(self, languages={key: kept.get(key, language) for key in self.languages})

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


def _on_whole_texts(paths: list[Scanpath], corpus: Corpus) -> list[Scanpath]:
    """Every step's chances depend on all of a text's words, so a text whose source lacks one cannot be used."""
    incomplete = corpus.record.get("missing_words", {})
    if not (incomplete and paths):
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


def cross_validation(paths: Sequence[Scanpath], families: Mapping[str, str], split: str, folds: int) -> list[Split]:
    """The training and test trials of each fold. `split` is what a test trial has new: reader, sentence or both.

    Texts are dealt in the order of `families`.
    """
    memberships = []
    if split != "sentence":
        readers = deal((path.reader_id for path in paths), folds, "readers")
        memberships.append([readers[path.reader_id] for path in paths])
    if split != "reader":
        read = {path.text_id for path in paths}
        labels = (label for key, label in families.items() if key in read)
        texts = deal(labels, folds, "unrelated texts or items with fixations")
        memberships.append([texts[families[path.text_id]] for path in paths])
    places = [set(place) for place in zip(*memberships, strict=True)]
    return [
        (
            [path for path, place in zip(paths, places, strict=True) if fold not in place],
            [path for path, place in zip(paths, places, strict=True) if place == {fold}],
        )
        for fold in range(folds)
    ]


def hold_out_validation(paths: Sequence[Scanpath], families: Mapping[str, str]) -> Split:
    """Training and validation trials. Every twelfth family is held out, or with under five, every twelfth trial."""
    if len(paths) < 2:
        raise InputError(f"Training needs at least 2 trials with fixations on the text, and there are {len(paths)}.")
    labels = sorted({families[path.text_id] for path in paths})
    held_labels = set(labels[::_VALIDATION_ONE_IN])
    held = [
        families[path.text_id] in held_labels if len(labels) >= 5 else position % _VALIDATION_ONE_IN == 0
        for position, path in enumerate(paths)
    ]
    return (
        [path for path, out in zip(paths, held, strict=True) if not out],
        [path for path, out in zip(paths, held, strict=True) if out],
    )
