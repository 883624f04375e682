"""From the lines of an ASC file to its recordings and messages."""

import math
import re
from bisect import bisect_left
from pathlib import Path

from ...messages import InputError
from .events import EYES, NUMBER, Blinks, Fixation, Log, Message, Recording, as_number, unquoted
from .lines import read_lines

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


def read_log(path: Path, encoding: str | None) -> Log:
    """A file's events. Its last line may have been cut off, and any other damaged event is an error."""
    parser = _Parser(Log(path))
    error = None
    for number, line in read_lines(path, encoding):
        if error:  # the line before this one was damaged, and so it was not the last
            raise error
        parser.log.last_line = number
        try:
            parser.read(number, line.strip())
        except InputError as refusal:
            error = refusal
        except ValueError:
            error = InputError(
                f"{path}, line {number:,} is damaged: {' '.join(line.split())[:70]!r}. "
                "Convert the .edf again with edf2asc, or correct that line."
            )
    for recording in parser.log.recordings:
        _mark_blinks(recording)
    return parser.log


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
        if offset is None:
            synctime = _SYNCTIME.fullmatch(text)
            offset = synctime["offset"] if synctime else "0"
        message = Message(number, sent, sent - as_number(offset), text)
        if _CHECK.match(text):
            self.log.checks.append(message)
        elif not _SETTING.match(text):
            self.log.messages.append(message)
            self.last_message, self.last_message_line = message, number

    def _continue_message(self, number: int, line: str) -> None:
        """A variable or a letter with a line break in it goes on in the next line."""
        if self.last_message is None or number != self.last_message_line + 1:
            return
        is_text = bool(line) and not line.startswith(("**", ">>>", "#"))
        if is_text and _TAKES_TEXT.match(self.last_message.text):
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
        recording = self.open
        recording.end = max(recording.end, time)
        recording.end_line = number
        self.open = None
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
            recording.blinks.setdefault(eye, Blinks()).add(start, end)
            return
        x, y, *others = self._gaze(number, values)
        pupil = others[0] if others else math.nan
        has_resolution = len(others) == 3  # after the pupil's size come the pixels per degree, across and down
        resolution = others[1] / self.prescaler if has_resolution else math.nan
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
        has_both_positions = len(values) in (6, 8)
        if self.positions == "GAZE" or (self.positions is None and not has_both_positions):
            return values
        if has_both_positions:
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
        for start in blinks.starts:
            following = bisect_left(fixations, start, key=lambda fixation: fixation.start)
            if following > 0:
                fixations[following - 1].blink_after = True
            if following < len(fixations):
                fixations[following].blink_before = True
