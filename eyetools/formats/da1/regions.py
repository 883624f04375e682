"""A region file, in any of its three kinds. Each row counts its own numbers, and that tells the kinds apart."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ...messages import InputError
from .rows import NumberRow, rows_of
from .trials import ItemVersion


class Position(NamedTuple):
    """A place in a text. Both count from 0, and positions sort in reading order."""

    line: int
    character: int

    def __str__(self) -> str:
        return f"character {self.character}" + (f" of line {self.line}" if self.line else "")


class RegionSpan(NamedTuple):
    """A region, numbered from 1 in its text. It includes its start, and not its end."""

    number: int
    start: Position
    end: Position


class Boundaries(NamedTuple):
    """What one row says. `line` is the line of the text that it is for, if it is for only one."""

    design: ItemVersion
    positions: list[Position]
    line: int | None = None


class Kind(NamedTuple):
    """A kind of region file. `parse` gives None for a row whose count does not fit its length."""

    name: str
    fields: str
    parse: Callable[[list[int]], Boundaries | None]


class Regions(NamedTuple):
    """A region file: each text's regions that are not empty, and the place of its first row, for messages."""

    file: Path
    kind: Kind
    spans: dict[ItemVersion, list[RegionSpan]]
    places: dict[ItemVersion, str]


def _parse_cnt(numbers: list[int]) -> Boundaries | None:
    if len(numbers) < 5 or len(numbers) != 3 + numbers[2] + 1:
        return None
    item, condition, _, *characters = numbers
    return Boundaries(ItemVersion(item, condition), [Position(0, character) for character in characters])


def _parse_reg(numbers: list[int]) -> Boundaries | None:
    if len(numbers) < 7 or len(numbers) != 3 + 2 * numbers[2]:
        return None
    condition, item, _, *pairs = numbers
    return Boundaries(ItemVersion(item, condition), list(map(Position, pairs[1::2], pairs[::2])))


def _parse_line(numbers: list[int]) -> Boundaries | None:
    if len(numbers) < 6 or len(numbers) != 4 + numbers[3] + 1:
        return None
    item, condition, line, _, *characters = numbers
    return Boundaries(ItemVersion(item, condition), [Position(line, character) for character in characters], line)


# No row fits both of the first two. Only the third has a 0 in its third field, as it does for each text's first line.
CNT = Kind("cnt", "item, condition, the number of regions n, and n + 1 boundaries", _parse_cnt)
REG = Kind("reg", "condition, item, the number of boundaries, and a character and a line for each", _parse_reg)
BY_LINE = Kind("lines", "item, condition, line, the number of regions n, and n + 1 boundaries", _parse_line)
_KINDS = (CNT, REG, BY_LINE)


def read_regions(content: str, file: Path) -> Regions:
    """The regions of every text in the file, checked."""
    rows = rows_of(content, file, "a region file")
    kind = _kind_of(rows)
    texts: dict[ItemVersion, dict[int, tuple[NumberRow, Boundaries]]] = {}
    for row in rows:
        boundaries = _boundaries(row, kind)
        lines = texts.setdefault(boundaries.design, {})
        earlier, _ = lines.setdefault(boundaries.line or 0, (row, boundaries))
        if earlier is not row:
            part = "" if boundaries.line is None else f"line {boundaries.line} of "
            raise InputError(
                f"{row.place} is a second row for {part}{boundaries.design}, after line {earlier.line}. Delete one, "
                "or correct its numbers."
            )
    spans = {design: _spans(lines) for design, lines in texts.items()}
    return Regions(file, kind, spans, {design: lines[0][0].place for design, lines in texts.items()})


def _kind_of(rows: list[NumberRow]) -> Kind:
    """The kind that the most rows fit. Any row that does not is refused later, so this never settles a doubt."""
    counts = [sum(kind.parse(row.numbers) is not None for row in rows) for kind in _KINDS]
    if 2 * max(counts) < len(rows):
        misfit = next((row for row in rows if not any(kind.parse(row.numbers) for kind in _KINDS)), rows[0])
        raise InputError(
            f"{misfit.place}: the count of regions does not fit the row's {len(misfit.numbers)} numbers. All rows of a "
            f"region file have either {'; or '.join(kind.fields for kind in _KINDS)}. The last boundary is the end of "
            "the last region. Correct the counts, or add the boundaries that are missing."
        )
    return _KINDS[counts.index(max(counts))]


def _boundaries(row: NumberRow, kind: Kind) -> Boundaries:
    boundaries = kind.parse(row.numbers)
    if boundaries is None:
        raise InputError(
            f"{row.place}: the count does not fit the row's {len(row.numbers)} numbers. The other rows have "
            f"{kind.fields}. Correct the count, or add or delete a boundary."
        )
    positions = boundaries.positions
    if min(map(min, positions)) < 0:
        raise InputError(f"{row.place} has a negative position. Count characters and lines from 0.")
    for before, after in pairwise(positions):
        if after < before:
            raise InputError(
                f"{row.place}: the boundaries of {boundaries.design} are out of order, since {after} comes after "
                f"{before}. Give where each region starts, in reading order, and then where the last one ends."
            )
    if positions[0] == positions[-1]:
        raise InputError(f"{row.place}: every region of {boundaries.design} is empty. Correct its boundaries.")
    return boundaries


def _spans(lines: dict[int, tuple[NumberRow, Boundaries]]) -> list[RegionSpan]:
    """A text's regions. An empty one keeps its number, so that the regions match between conditions."""
    ends: list[tuple[Position, Position]] = []
    for expected, line in enumerate(sorted(lines)):
        row, boundaries = lines[line]
        if line != expected:
            raise InputError(
                f"{row.place} is for line {line} of {boundaries.design}, which has no row for line {expected}. Give "
                "each line a row, counting from 0."
            )
        ends += pairwise(boundaries.positions)
    return [RegionSpan(number, start, end) for number, (start, end) in enumerate(ends, 1) if start < end]
