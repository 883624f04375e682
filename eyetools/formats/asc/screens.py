"""A trial's screens: when each was read, and which areas it had.

A screen is one or more showings of the same text, as when the display changes at a boundary or the tracker is
calibrated again.
"""

import math
import re
from dataclasses import dataclass, field

from ...messages import InputError, spell
from .area_sets import AreaSet, changed
from .events import Message, Recording
from .showings import WAITING_FIXATIONS, Showing, showings_of
from .trials import Trial

_ABOUT_THE_TRACKER = re.compile(r"(?i)calib|valid|drift|record|resum|setup|prepare")
_ABOUT_A_QUESTION = re.compile(r"(?i)\S*(question|probe|answer)")


@dataclass(frozen=True)
class Marks:
    """The messages at which reading starts and ends. START and END are the tracker's own lines, and never messages."""

    start: str
    end: str
    end_was_named: bool


@dataclass(eq=False)
class Screen:
    """What was shown, and when.

    Attributes
    ----------
    is_question
        Whether a message announced it as a question.
    spans
        The times of reading, each as its recording, its beginning and its end.
    unexplained
        The line of a recording that is taken to go on with this screen only because nothing says otherwise.
    interrupted
        Whether the screen never ended, and a later recording is taken to be of something else.
    """

    area_set: AreaSet | None
    is_question: bool = False
    spans: list[tuple[Recording, float, float]] = field(default_factory=list)
    unexplained: int | None = None
    interrupted: bool = False

    def has_fixations(self) -> bool:
        return any(recording.during(eye, *times) for recording, *times in self.spans for eye in recording.fixations)


def screens_of(trial: Trial, marks: Marks, sets: list[AreaSet]) -> list[Screen]:
    """The screens in their order. There are none if the trial lacks a message that is needed."""
    showings = showings_of(trial, marks.start, sets)
    ends = _end_times(trial, marks)
    if not showings or (marks.end_was_named and not any(end > showings[0].time for end in ends)):
        return []
    if not marks.end_was_named:
        ends += [message.time for message in trial.closings()]
    ends = sorted([*ends, trial.ends])
    screens: list[Screen] = []
    has_ended = True
    for place, showing in enumerate(showings):
        following = showings[place + 1] if place + 1 < len(showings) else Showing(0, math.inf)
        end = next((time for time in ends if time > showing.time), showing.time)
        if screens and _goes_on(trial, marks, screens[-1], showing, has_ended):
            screens[-1].area_set = _areas_after(screens[-1], showing)
        else:
            is_question = place > 0 and _asks(trial, showings[place - 1].time, showing.time)
            screens.append(Screen(showing.area_set, is_question))
        _add_spans(trial, marks, screens[-1], showing.time, end, following)
        has_ended = end <= following.time
    return screens


def _end_times(trial: Trial, marks: Marks) -> list[float]:
    if marks.end != "END":
        return [message.time for message in trial.saying(marks.end)]
    return [recording.end for recording in trial.recordings] if marks.end_was_named else []


def _asks(trial: Trial, begin: float, end: float) -> bool:
    """Whether a message between two times announces a question."""
    return any(begin < one.sent <= end and _ABOUT_A_QUESTION.match(one.text) for one in trial.messages)


def _areas_after(screen: Screen, showing: Showing) -> AreaSet | None:
    """A screen's areas after a showing, or None if that shows another text. A target replaces its preview."""
    if showing.area_set is None or not showing.area_set.areas:
        return screen.area_set
    return screen.area_set and changed(screen.area_set, showing.area_set)


def _goes_on(trial: Trial, marks: Marks, screen: Screen, showing: Showing, has_ended: bool) -> bool:
    """Whether a showing is more of the screen before it."""
    brings_words = bool(showing.area_set and showing.area_set.areas)
    if not screen.spans or (brings_words and _areas_after(screen, showing) is None):
        return False
    if marks.end_was_named:
        return not has_ended
    recording, begin, _ = screen.spans[-1]
    if showing.time > recording.end:
        was_calibrated = _calibration_between(trial, recording, showing.line) is not None
        return was_calibrated and not _asks(trial, begin, showing.time) and not _has_result(trial, showing)
    if has_ended:
        return False
    if showing.area_set:  # a set without words clears the screen's areas, or is one that cannot be read
        return brings_words
    return _stays_after_second_start(trial, marks, recording, showing)


def _has_result(trial: Trial, showing: Showing) -> bool:
    return any(message.line < showing.line for message in trial.closings())


def _stays_after_second_start(trial: Trial, marks: Marks, recording: Recording, showing: Showing) -> bool:
    """A start message without areas, while the text is on, may mark a change in the text or another screen."""
    if not trial.count_fixations(showing.time, min(recording.end, trial.ends)):
        return False
    if any(time > showing.time for time in _end_times(trial, marks)):
        return True
    raise InputError(
        f"{trial.file}, line {showing.line:,}: {marks.start} comes again in trial {trial.number}, and no message has "
        f"ended the reading. If this is another screen, such as a question, use {spell('end_message', marks.start)}. "
        f"If the text stays, name the message that ends it, or use {spell('end_message', 'END')}."
    )


def _add_spans(trial: Trial, marks: Marks, screen: Screen, begin: float, end: float, following: Showing) -> None:
    """Add a showing's part of each recording, for as long as the recordings go on with it."""
    last: Recording | None = None
    for recording in trial.recordings:
        first, final = max(begin, recording.start), min(end, following.time, recording.end)
        if first >= final:
            continue
        n_fixations = recording.count_begun(first, final)
        is_waiting = following.area_set is None or n_fixations <= WAITING_FIXATIONS
        if last and following.time < min(end, recording.end) and is_waiting:
            return  # the recording's first fixations were spent waiting for the next showing
        if last and not marks.end_was_named:
            calibration = _calibration_between(trial, last, recording.line)
            if _begins_something_else(trial, last, calibration, recording):
                screen.interrupted = n_fixations > 0
                return
            if calibration is None and n_fixations:
                screen.unexplained = recording.line
        if screen.spans and screen.spans[-1][0] is recording and screen.spans[-1][2] == first:
            first = screen.spans.pop()[1]  # a fixation across a change of the display stays whole
        screen.spans.append((recording, first, final))
        last = recording


def _begins_something_else(trial: Trial, last: Recording, calibration: Message | None, recording: Recording) -> bool:
    """Whether the experiment sent a message of its own between two recordings, or at the start of the second."""
    until = min((fixations[0].end for fixations in recording.fixations.values()), default=recording.start)
    since = calibration.sent if calibration else last.end
    meanwhile = [message.text for message in trial.messages if since < message.sent < until]
    return _asks(trial, last.start, until) or not all(map(_ABOUT_THE_TRACKER.search, meanwhile))


def _calibration_between(trial: Trial, recording: Recording, line: int) -> Message | None:
    """The last report of a calibration or validation after a recording, and before a line."""
    after = recording.end_line or recording.line
    found = [check for check in trial.checks if after < check.line < line and check.text.startswith("!CAL")]
    return found[-1] if found else None
