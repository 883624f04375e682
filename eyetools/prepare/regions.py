"""Naming spans of words as regions."""

import re
from dataclasses import replace

import pandas as pd

from ..corpus import Corpus
from ..io import first_row, make_room, whole_numbers
from ..messages import InputError, listing, named_values, note, spell, tell
from ..options import Pairs
from .variables import text_variable

# A number, a column, or a column plus or minus a number.
_POSITION = re.compile(r"(?P<column>.*?[^\s+-])??\s*(?P<number>(?:^|[+-])\s*\d+)?")


def with_regions(corpus: Corpus, regions: Pairs) -> Corpus:
    """Fill the column `region` from spans such as `target`, `5:7` or `end+1:end+2`, both ends included."""
    form = f"a name and a span of words, as in {spell('regions', {'critical': 'start:end'})}"
    spans = named_values(spell("regions"), form, regions)
    if not spans:
        return corpus
    words = make_room(corpus.words, ["region"])
    word_index = words["word_index"] if corpus.has_words else _numbers_of_regions(corpus)
    names = pd.Series(None, index=words.index, dtype="str")
    for name, span in spans:
        argument = spell("regions", {name: span})
        first, last = _ends_of_span(corpus, span, argument)
        inside = (first <= word_index) & (word_index <= last)
        overlaps = inside & names.notna()
        if overlaps.any():
            row = first_row(overlaps)
            raise InputError(
                f"Word {word_index.iloc[row]} of text {words['text_id'].iloc[row]} is in both {names.iloc[row]} and "
                f"{name}. Regions cannot overlap: make a table for each."
            )
        if not inside.any():
            raise InputError(f"{argument} holds no word of any text. Check the positions.")
        _note_incomplete_texts(words.assign(word_index=word_index), name, first, last)
        names[inside] = name
    return replace(corpus, words=words.assign(region=names), record=corpus.record | {"regions": dict(spans)})


def _numbers_of_regions(corpus: Corpus) -> pd.Series:
    """Where a source has only regions, a position is a region's number."""
    numbers = pd.to_numeric(corpus.words["region"], errors="coerce").astype("float64")
    if numbers.isna().all():
        raise InputError(f"The regions have names already, and no words. Give {spell('regions')} with the DA1 files.")
    tell(f"The source has no words, so the positions in {spell('regions')} are the numbers of its regions.")
    return numbers


def _ends_of_span(corpus: Corpus, span: str, argument: str) -> tuple[pd.Series, pd.Series]:
    """For each word, the first and the last position of the span in its text."""
    start, _, end = span.partition(":")
    first = _positions(corpus, start, argument)
    last = _positions(corpus, end or start, argument)
    impossible = (first > last) | (first < 1)
    if impossible.any():
        row = first_row(impossible)
        raise InputError(
            f"{argument} is words {first.iloc[row]:g} to {last.iloc[row]:g} of text "
            f"{corpus.words['text_id'].iloc[row]}. Count words from 1, and give the first before the last."
        )
    return first, last


def _positions(corpus: Corpus, position: str, argument: str) -> pd.Series:
    """For each word, the place in its text that `position` names."""
    parts = _POSITION.fullmatch(position.strip())
    if parts is None or not any(parts.groups()):
        raise InputError(f"{argument}: {position!r} is no position. Write a number, a column, or one such as target+1.")
    number = int((parts["number"] or "0").replace(" ", ""))
    if not parts["column"]:
        return pd.Series(float(number), index=corpus.words.index)
    by_text = whole_numbers(text_variable(corpus, parts["column"]), f"{argument}, among the texts", missing=True)
    return corpus.words["text_id"].map(by_text.astype("float64")) + number


def _note_incomplete_texts(words: pd.DataFrame, region: str, first: pd.Series, last: pd.Series) -> None:
    text_lengths = words.groupby("text_id")["word_index"].transform("max")
    too_short = words["text_id"][last > text_lengths].unique()
    if len(too_short):
        note(f"{len(too_short)} text(s) ({listing(too_short, 3)}) end within or before the region {region}.")
    unplaced = words["text_id"][first.isna() | last.isna()].unique()
    if len(unplaced):
        note(f"{len(unplaced)} text(s) ({listing(unplaced, 3)}) have no position for the region {region}.")
