"""What the tracker wrote: recordings with their fixations and blinks, and messages. Times are in ms."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from ...messages import InputError
from .lines import read_lines

# edf2asc writes decimal commas on some machines.
NUMBER = r"[-+]?\d+(?:[.,]\d*)?"
SAME_MOMENT_MS = 50
EYES = {"L": "left", "R": "right"}

# The second line of a message may begin with any word, so START and END count only in the tracker's own form.
_EVENT = re.compile(
    r'MSG(?=\t|\s+"?\d)|EFIX\b|EBLINK\b|EVENTS(?=\s+(?:GAZE|HREF|PUPIL)\b)|PRESCALER(?=\s+\d+\s*$)'
    rf"|(?:START|END)(?=\t\s*\S|\s+{NUMBER}\s+(?:LEFT|RIGHT|SAMPLES|EVENTS|RES)\b)"
)
_MESSAGE = re.compile(rf"(?P<time>{NUMBER})(?:\s+|$)(?:(?P<offset>{NUMBER})\s+(?=\S))?(?P<text>.*)")
# SR Research's templates put the offset after SYNCTIME. A longer number is a clock's time, and no delay of drawing.
_SYNCTIME = re.compile(r"SYNCTIME\s+(?P<offset>-?\d{1,3}(?:[.,]\d*)?)")
_TAKES_TEXT = re.compile(r"(?:!V\s+)?TRIAL_VAR\s|var\s|VAR\s|REGION CHAR\s")
_CHECK = re.compile(r"!CAL (?:CALIBRATION|VALIDATION) |DRIFTCORRECT [LR]")
_SETTING = re.compile(
    r"!CAL\b|!MODE |VALIDATE [LR]|RECCFG |ELCL|GAZE_COORDS |THRESHOLDS [LR]|PUPIL_DATA_TYPE |CAMERA_LENS|DELAY \d+ MS$"
)


@dataclass(slots=True)
class Message:
    """`time` is when the event happened that it reports: the time at which it was `sent`, less its offset."""

    line: int
    sent: float
    time: float
    text: str

    def says(self, name: str) -> bool:
        """Whether it is `name` in any case, or begins with that and a space."""
        start, after = self.text[: len(name)], self.text[len(name) : len(name) + 1]
        return start.casefold() == name.casefold() and not after.strip()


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


@dataclass(eq=False)
class Recording:
    """All from a START line to its END line. `end_line` is None if that is lacking.

    `fixations` and `blinks` are by eye, in the order of time. A blink is its start and its end.
    """

    line: int
    start: float
    end: float
    end_line: int | None = None
    fixations: dict[str, list[Fixation]] = field(default_factory=dict)
    blinks: dict[str, list[tuple[float, float]]] = field(default_factory=dict)

    def during(self, eye: str, begin: float, end: float) -> list[Fixation]:
        """One eye's fixations that lie between two times, wholly or in part."""
        fixations = self.fixations.get(eye, [])
        first = bisect_left(fixations, True, key=lambda fixation: fixation.end > begin)
        return fixations[first : bisect_left(fixations, end, key=lambda fixation: fixation.start)]

    def count_begun(self, begin: float, end: float) -> int:
        """How many fixations began between two times, in the eye that has more."""
        counts = [sum(one.start > begin for one in self.during(eye, begin, end)) for eye in self.fixations]
        return max(counts, default=0)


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
    start, stop = (bisect_left(items, line, key=lambda item: item.line) for line in (first, limit))
    return list(items[start:stop])


def read_log(path: Path, encoding: str | None) -> Log:
    """A file's events. Its last line may have been cut off, and any other damaged event is an error."""
    parser = _Parser(Log(path))
    error = None
    for number, line in read_lines(path, encoding):
        if error:
            raise error
        parser.log.last_line = number
        try:
            parser.read(number, line.strip())
        except InputError as known:
            error = known
        except ValueError:
            error = InputError(
                f"{path}, line {number:,} is damaged: {' '.join(line.split())[:70]!r}. "
                "Convert the .edf again with edf2asc, or correct that line."
            )
    for recording in parser.log.recordings:
        _mark_blinks(recording)
    return parser.log


def as_number(text: str) -> float:
    """A number as edf2asc writes it. A lone point is a missing value."""
    return math.nan if text in (".", ",") else float(text.replace(",", "."))


def unquoted(cell: str) -> str | None:
    """What a cell holds, if it is quoted as a spreadsheet quotes a cell that has a comma, a semicolon or a quote."""
    if re.fullmatch(r'"(?:[^"]|"")*"', cell) and re.search(r'[,;"]', cell[1:-1]):
        return cell[1:-1].replace('""', '"')
    return None


class _Parser:
    """Fills a log line by line. A line that cannot be understood is a `ValueError`."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.open: Recording | None = None
        self.positions: str | None = None  # GAZE, HREF or PUPIL
        self.prescaler = 1.0
        self.last_message: Message | None = None
        self.last_message_line = 0

    def read(self, number: int, line: str) -> None:
        event = _EVENT.match(line)
        if event is None:
            self._continue_message(number, line)
            return
        kind, rest = event[0], line[event.end() :].strip()
        if kind == "MSG":
            self._message(number, unquoted(rest) or rest)
            return
        fields = rest.replace('"', "").split()
        if kind == "START":
            self._start(number, _time(fields[0]))
        elif kind == "END":
            self._end(number, fields)
        elif kind == "EVENTS":
            self.positions = fields[0]
        elif kind == "PRESCALER":
            self.prescaler = float(fields[0]) or 1.0
        else:
            self._eye_event(number, kind, fields)

    def _message(self, number: int, rest: str) -> None:
        parts = _MESSAGE.match(rest)
        if parts is None:
            raise ValueError(rest)
        sent, text = as_number(parts["time"]), parts["text"].strip()
        if self.open:
            self.open.end = max(self.open.end, sent)
        offset = parts["offset"]
        if offset is None and (synctime := _SYNCTIME.fullmatch(text)):
            offset = synctime["offset"]
        message = Message(number, sent, sent - as_number(offset or "0"), text)
        if _CHECK.match(text):
            self.log.checks.append(message)
        elif not _SETTING.match(text):
            self.log.messages.append(message)
            self.last_message, self.last_message_line = message, number

    def _continue_message(self, number: int, line: str) -> None:
        """A variable or a letter with a line break in it goes on in the next line."""
        is_text = bool(line) and not line.startswith(("**", ">>>", "#"))
        if (
            self.last_message
            and is_text
            and number == self.last_message_line + 1
            and _TAKES_TEXT.match(self.last_message.text)
        ):
            self.last_message.text += f"\n{line}"
            self.last_message_line = number

    def _start(self, number: int, time: float) -> Recording:
        self.open = Recording(number, time, time)
        self.log.recordings.append(self.open)
        return self.open

    def _end(self, number: int, fields: list[str]) -> None:
        time = _time(fields[0])
        if self.open is None:
            return
        recording, self.open = self.open, None
        recording.end, recording.end_line = max(recording.end, time), number
        if "RES" not in fields[:-1]:
            return
        # The recording's mean resolution stands in where the fixations were converted without their own.
        resolution = as_number(fields[fields.index("RES") + 1])
        for fixations in recording.fixations.values():
            for fixation in fixations:
                if math.isnan(fixation.pixels_per_degree):
                    fixation.pixels_per_degree = resolution

    def _eye_event(self, number: int, kind: str, fields: list[str]) -> None:
        eye, *cells = fields
        start, end, duration, *values = map(as_number, cells)
        if eye not in EYES or not (start <= end and duration >= 0):
            raise ValueError(kind)
        recording = self._recording_at(number, start)
        recording.end = max(recording.end, end)
        if kind == "EBLINK":
            recording.blinks.setdefault(eye, []).append((start, end))
            return
        x, y, *others = self._gaze(number, values)
        pupil = others[0] if others else math.nan
        resolution = others[1] / self.prescaler if len(others) == 3 else math.nan
        fixations = recording.fixations.setdefault(eye, [])
        if fixations and start < fixations[-1].end:
            raise InputError(
                f"{self.log.path}, line {number:,}: this fixation begins before the eye's last one has ended. "
                "If lines were repeated or sorted, convert the .edf again with edf2asc."
            )
        fixations.append(Fixation(start, end, duration, x / self.prescaler, y / self.prescaler, pupil, resolution))

    def _recording_at(self, number: int, time: float) -> Recording:
        if self.open:
            return self.open
        last = self.log.recordings[-1] if self.log.recordings else None
        if last and last.start <= time <= last.end:  # an event's line may follow its recording's END
            return last
        return self._start(number, min(last.end, time) if last else 0)

    def _gaze(self, number: int, values: list[float]) -> list[float]:
        """A fixation's x, y and pupil size, and its resolution if it has one. HREF values come before them."""
        doubled = len(values) in (6, 8)
        if self.positions == "GAZE" or (self.positions is None and not doubled):
            return values
        if doubled:
            return values[3:]
        raise InputError(
            f"{self.log.path}, line {number:,}: this fixation has only {self.positions} coordinates, which are not "
            "pixels. Convert the .edf again with edf2asc, with gaze positions for the events."
        )


def _time(text: str) -> float:
    if not re.fullmatch(NUMBER, text):
        raise ValueError(text)
    return as_number(text)


def _mark_blinks(recording: Recording) -> None:
    """A blink lies between two fixations: after the one, and before the other."""
    for eye, blinks in recording.blinks.items():
        fixations = recording.fixations.get(eye, [])
        for start, _ in blinks:
            following = bisect_left(fixations, start, key=lambda fixation: fixation.start)
            if following > 0:
                fixations[following - 1].blink_after = True
            if following < len(fixations):
                fixations[following].blink_before = True
