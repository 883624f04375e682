"""The sentences that the option `words` adds, and where their words lie among the regions."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...corpus import layout_column
from ...io import as_text, first_row
from ...messages import InputError, listing, spell
from ...names import ITEM_NAMES, best_named
from ..markers import without_marker
from ..source import Source
from ..table import Table, use_column
from ..words import is_by_word, open_words, shape_words
from .areas import Da1Area
from .regions import BY_LINE, Position, Regions, RegionSpan
from .trials import ItemVersion

# EyeTrack's scripts write a line break as the two characters \n.
_LINE_BREAK = re.compile(r"\\n|\r?\n")


class ShownText(NamedTuple):
    """A text as it was shown, and for each of its words a row in the user's table."""

    lines: list[str]
    rows: np.ndarray


class ShownTexts(NamedTuple):
    """The texts by item, or by item and condition, and the user's other columns."""

    label: str
    texts: dict[str, ShownText]
    columns: pd.DataFrame

    def of(self, design: ItemVersion) -> ShownText:
        sentence = self.texts.get(design.text_id) or self.texts.get(str(design.item))
        if sentence is None:
            raise InputError(
                f"{self.label} has no sentence for {design}: its texts are {listing(self.texts)}. Give each a row, "
                "with the columns item, condition and text, numbered as in the DA1 files."
            )
        return sentence


class _Word(NamedTuple):
    spelling: str
    start: Position
    end: Position


def read_sentences(source: Source) -> ShownTexts:
    """A table of texts or of words. In a text file, line 1 is item 1."""
    assert source.words
    table = open_words(source, [source.words])
    keys = _key_columns(table)
    if keys:
        numbers = [as_text(table.frame[name]).fillna("").str.strip() for name in keys]
        text_ids = numbers[0].str.cat(numbers[1:], sep="_") if len(keys) > 1 else numbers[0]
        text_ids = text_ids.str.replace(r"(?<![\d.])0+(?=\d)|\.0+(?!\d)", "", regex=True)
    else:
        text_ids = as_text(pd.Series(range(1, len(table.frame) + 1)))
    if is_by_word(table):
        table = table.drop(keys).naming(text_id=()).put("text_id", text_ids)
        table, _ = shape_words(table)
        texts = _joined_words(table.frame, source.options.region_marker)
        used = ["text_id", "word_index", "word", *table.parts("line")]
    else:
        table.require("text")
        texts = _whole_texts(table, text_ids, source.options.region_marker)
        used = [*keys, *table.parts("text")]
    return ShownTexts(table.label, texts, table.drop(used).frame)


def _key_columns(table: Table) -> list[str]:
    """The column of items, and that of conditions if there is one. A text file has neither."""
    item = best_named(table.frame, ITEM_NAMES)
    if table.is_chosen("text_id"):
        keys = table.parts("text_id")
    elif item:
        keys = [item]
    elif list(table.frame) == ["text"]:
        return []
    else:
        raise InputError(
            f"{table.label} has no column item. Name the columns that have the numbers of the DA1 files, as in "
            f"{use_column('text_id', 'number+version')}."
        )
    condition = table.condition_column()
    return [*keys, condition] if condition and len(keys) == 1 and keys != ["text_id"] else keys


def _whole_texts(table: Table, text_ids: pd.Series, marker: str | None) -> dict[str, ShownText]:
    is_repeat = text_ids.duplicated() & (text_ids != "")
    if is_repeat.any():
        row = first_row(is_repeat)
        raise InputError(
            f"{table.label}, row {row + 1} is a second sentence for {text_ids.iloc[row]}. Keep one row for each item "
            "and condition, and call those columns item and condition."
        )
    texts = {}
    for row, (text_id, text) in enumerate(zip(text_ids, as_text(table.column("text")).fillna(""), strict=True)):
        lines = _LINE_BREAK.split(without_marker(unicodedata.normalize("NFC", text), marker))
        n_words = sum(len(line.split()) for line in lines)
        if n_words:
            texts[text_id] = ShownText(lines, np.full(n_words, row))
    return texts


def _joined_words(words: pd.DataFrame, marker: str | None) -> dict[str, ShownText]:
    """Texts from a table of words, which are taken to have been shown with one space between them."""
    spellings = words["word"].map(lambda word: without_marker(unicodedata.normalize("NFC", word), marker))
    words = words.assign(word=spellings, line=np.nan_to_num(layout_column(words, "line")))
    texts = {}
    for text_id, text in words.sort_values("word_index", kind="stable").groupby("text_id", sort=False):
        lines = text.groupby("line", sort=False)["word"].agg(" ".join).tolist()
        texts[str(text_id)] = ShownText(lines, text.index.repeat(text["word"].str.split().str.len()).to_numpy())
    return texts


def areas_of_words(sentences: ShownTexts, design: ItemVersion, regions: Regions) -> list[Da1Area]:
    """An area for each word. It starts at the space before the word, unless a boundary says otherwise."""
    spans = regions.spans[design]
    lines = sentences.of(design).lines
    if regions.kind is BY_LINE and len(lines) == 1:
        lines = _wrapped(lines[0], spans)
    words = [
        _Word(found[0], Position(number, found.start()), Position(number, found.end()))
        for number, line in enumerate(lines)
        for found in re.finditer(r"\S+", line)
    ]
    if fault := _misfit(words, spans):
        raise InputError(
            f"{regions.places[design]} does not fit the sentence of {design} in {sentences.label}: {fault}. Give the "
            f"sentence exactly as it was shown, with \\n at each line break. If it has signs between its regions, add "
            f"{spell('region_marker')}. If a region really is part of a word, leave out {spell('words')}."
        )
    areas = []
    previous: RegionSpan | None = None
    for before, word in zip([None, *words], words, strict=False):
        span = next((span for span in spans if span.start <= word.start < span.end), None)
        line = word.start.line
        starts_line = before is None or before.end.line < line
        origin = word.start.character if starts_line else word.start.character - 1
        start = Position(line, 0) if before is None or starts_line else before.end
        if span and span != previous:
            start = min(start, span.start) if starts_line else span.start
        elif previous and not span and not starts_line:
            start = previous.end
        areas.append(Da1Area(word.spelling, span.number if span else None, start, line, origin))
        previous = span
    return areas


def _wrapped(text: str, spans: list[RegionSpan]) -> list[str]:
    """A text's lines, where the region file says how long each is. A line's length may count the space that ends it."""
    lengths = {span.end.line: span.end.character for span in spans}
    lines = []
    for length in list(lengths.values())[:-1]:
        cut = text.rfind(" ", 0, length + 1) if len(text) > length else len(text)
        lines.append(text[: max(cut, 0)])
        text = text[max(cut, 0) :].lstrip()
    return [*lines, text]


def _misfit(words: list[_Word], spans: list[RegionSpan]) -> str | None:
    """Why these cannot be the regions of these words, if so."""
    last_of_line = {word.start.line: word for word in words}
    starts = {span.start for span in spans}
    for span in spans:
        for word in words:
            if word.start < span.start < word.end:
                return f"region {span.number} starts at {span.start}, within {word.spelling!r}"
            # Labs differ on whether a line's end is its last character or the one after.
            ends_line = span.end not in starts and word is last_of_line[word.start.line]
            if word.start < span.end < word.end and not ends_line:
                return f"region {span.number} ends at {span.end}, within {word.spelling!r}"
        if not any(span.start <= word.start < span.end for word in words):
            return f"region {span.number}, from {span.start}, has no word"
    return None
