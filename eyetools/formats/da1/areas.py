"""The areas of a text that a fixation can land on. Without the sentences, each is a region's part of one line."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from ...corpus import UNKNOWN_LETTER
from ...io import limits
from .regions import Position, RegionSpan

# Robodoc does not say where a line ends. These two only set how wide an area is drawn.
_USUAL_LINE_WIDTH = 80
_LEAST_OPEN_WIDTH = 10


class Da1Area(NamedTuple):
    """A row of the table of words. It reaches from its `start` to that of the next area.

    Attributes
    ----------
    line, origin
        The line that it is on, and the character from which landing positions count.
    width
        Its number of characters, if it is part of a region without words and its end is known.
    """

    word: str
    region: int | None
    start: Position
    line: int
    origin: int
    width: int | None = None


def areas_without_words(spans: list[RegionSpan]) -> list[Da1Area]:
    """An area for each region on each of its lines, and for any text that precedes a line's first region."""
    areas = []
    previous_end = Position(-1, 0)
    for span in spans:
        if span.start != previous_end:
            areas += _pieces(None, Position(previous_end.line + 1, 0), span.start)
        areas += _pieces(span.number, span.start, span.end)
        previous_end = span.end
    return areas


def _pieces(region: int | None, start: Position, end: Position) -> list[Da1Area]:
    pieces = []
    for line in range(start.line, end.line + 1):
        first = start.character if line == start.line else 0
        width = end.character - first if line == end.line else None
        if width == 0:
            continue
        letters = width or max(_USUAL_LINE_WIDTH - first, _LEAST_OPEN_WIDTH)
        blank = UNKNOWN_LETTER * min(letters, limits.CHARACTERS_IN_WORD)
        pieces.append(Da1Area(blank, region, Position(line, first), line, first, width))
    return pieces


def locate(areas: list[Da1Area], lines: np.ndarray, characters: np.ndarray) -> np.ndarray:
    """Each fixation's place among the areas, or -1 off the text. A line's last area has whatever lies beyond it."""
    starts = [area.start for area in areas]
    fixated = zip(lines.tolist(), characters.tolist(), strict=True)
    places = np.array([bisect_right(starts, position) - 1 for position in fixated], dtype="int64")
    is_on_text = (characters >= 0) & (lines >= 0) & (lines <= areas[-1].line)
    return np.where(is_on_text, places, -1)
