"""What the tracker wrote: recordings with their fixations and blinks, and messages. Times are in ms."""

import math
import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

# edf2asc writes decimal commas on some machines.
NUMBER = r"[-+]?\d+(?:[.,]\d*)?"
SAME_MOMENT_MS = 50
EYES = {"L": "left", "R": "right"}


@dataclass(slots=True)
class Message:
    """A message, which was `sent` at one time and reports an event at `time`. The two differ by its offset."""

    line: int
    sent: float
    time: float
    text: str

    def says(self, name: str) -> bool:
        """Whether it is `name` in any case, or begins with that and a space."""
        start = self.text[: len(name)]
        next_character = self.text[len(name) : len(name) + 1]
        return start.casefold() == name.casefold() and not next_character.strip()


@dataclass(slots=True)
class Fixation:
    """`x` and `y` are the gaze in pixels."""

    start: float
    end: float
    duration: float
    x: float
    y: float
    pupil: float
    pixels_per_degree: float
    blink_before: bool = False
    blink_after: bool = False


@dataclass
class Blinks:
    """When one eye's blinks began and ended. Both lists are sorted, so that a long recording is quick to search."""

    starts: list[float] = field(default_factory=list)
    ends: list[float] = field(default_factory=list)

    def add(self, start: float, end: float) -> None:
        insort(self.starts, start)
        insort(self.ends, end)

    def count(self, begin: float, end: float) -> int:
        """How many lie between two times, wholly or in part."""
        n_begun = bisect_left(self.starts, end)
        n_over_before = bisect_right(self.ends, begin)
        return n_begun - n_over_before


@dataclass(eq=False)
class Recording:
    """All from a START line to its END line. `end_line` is None if that is lacking.

    `fixations` and `blinks` are by eye, in the order of time.
    """

    line: int
    start: float
    end: float
    end_line: int | None = None
    fixations: dict[str, list[Fixation]] = field(default_factory=dict)
    blinks: dict[str, Blinks] = field(default_factory=dict)

    def during(self, eye: str, begin: float, end: float) -> list[Fixation]:
        """One eye's fixations that lie between two times, wholly or in part."""
        fixations = self.fixations.get(eye, [])
        first = bisect_right(fixations, begin, key=lambda fixation: fixation.end)
        stop = bisect_left(fixations, end, key=lambda fixation: fixation.start)
        return fixations[first:stop]

    def count_begun(self, begin: float, end: float) -> int:
        """How many fixations began between two times, in the eye that has more."""
        most = 0
        for fixations in self.fixations.values():
            first = bisect_right(fixations, begin, key=lambda fixation: fixation.start)
            stop = bisect_left(fixations, end, key=lambda fixation: fixation.start)
            most = max(most, stop - first)
        return most


@dataclass
class Log:
    """One file. `checks` are the tracker's reports of calibrations and drift, and `messages` the experiment's own.

    `last_line` is the number of the line that has no line break, and so may have been cut off.
    """

    path: Path
    last_line: int = 0
    recordings: list[Recording] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    checks: list[Message] = field(default_factory=list)

    def recording_at(self, line: int) -> Recording | None:
        """The recording that was running when a line was written."""
        place = bisect_right(self.recordings, line, key=lambda recording: recording.line)
        if place == 0:
            return None
        recording = self.recordings[place - 1]
        return recording if recording.end_line is None or recording.end_line > line else None


class _HasLine(Protocol):
    @property
    def line(self) -> int: ...


_Item = TypeVar("_Item", bound=_HasLine)


def on_lines(items: Sequence[_Item], first: float, limit: float) -> list[_Item]:
    """The items from the line `first` on, and before the line `limit`."""
    start = bisect_left(items, first, key=lambda item: item.line)
    stop = bisect_left(items, limit, key=lambda item: item.line)
    return list(items[start:stop])


def as_number(text: str) -> float:
    """A number as edf2asc writes it. A lone point is a missing value."""
    return math.nan if text in (".", ",") else float(text.replace(",", "."))


def unquoted(cell: str) -> str | None:
    """What a cell holds, if it is quoted as a spreadsheet quotes a cell that has a comma, a semicolon or a quote."""
    if re.fullmatch(r'"(?:[^"]|"")*"', cell) and re.search(r'[,;"]', cell[1:-1]):
        return cell[1:-1].replace('""', '"')
    return None
