"""A trial's screens: when each was read, and which areas it had.

A screen is one or more showings of the same text, as when the display changes at a boundary or the tracker is
calibrated again.
"""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ...messages import InputError, spell
from .area_sets import AreaSet, changed
from .events import Message, Recording
from .marks import Marks
from .showings import WAITING_FIXATIONS, Showing, showings_of
from .trials import AscTrial

_ABOUT_THE_TRACKER = re.compile(r"(?i)calib|valid|drift|record|resum|setup|prepare")
_ABOUT_A_QUESTION = re.compile(r"(?i)\S*(question|probe|answer)")


class ReadingSpan(NamedTuple):
    """The part of a recording in which a screen was read."""

    recording: Recording
    begin: float
    end: float

    def has_fixations(self) -> bool:
        return any(self.recording.during(eye, self.begin, self.end) for eye in self.recording.fixations)


@dataclass(eq=False)
class Screen:
    """What was shown, and when.

    Attributes
    ----------
    is_question
        Whether a message announced it as a question.
    spans
        The times of reading.
    resumed_at
        The line of the file at which a later recording begins, if it is only assumed to continue this screen.
    interrupted
        Whether the screen never ended, and a later recording is taken to be of something else.
    """

    area_set: AreaSet | None
    is_question: bool = False
    spans: list[ReadingSpan] = field(default_factory=list)
    resumed_at: int | None = None
    interrupted: bool = False

    def has_fixations(self) -> bool:
        return any(span.has_fixations() for span in self.spans)


def screens_of(trial: AscTrial, marks: Marks, sets: list[AreaSet]) -> list[Screen]:
    """The screens in their order. There are none if the trial lacks a message that is needed."""
    showings = showings_of(trial, marks.start, sets)
    ends = _end_times(trial, marks)
    if not showings:
        return []
    if marks.end_was_named and not any(end > showings[0].time for end in ends):
        return []
    if not marks.end_was_named:
        ends += [message.time for message in trial.closings]
    ends = sorted([*ends, trial.ends])
    screens: list[Screen] = []
    has_ended = True
    after_the_last = Showing(0, math.inf)
    for place, (showing, following) in enumerate(pairwise([*showings, after_the_last])):
        end = next((time for time in ends if time > showing.time), showing.time)
        if screens and _continues_screen(trial, marks, screens[-1], showing, has_ended):
            screens[-1].area_set = _areas_after(screens[-1], showing)
        else:
            is_question = place > 0 and _announces_question(trial, showings[place - 1].time, showing.time)
            screens.append(Screen(showing.area_set, is_question))
        _add_spans(trial, marks, screens[-1], showing.time, end, following)
        has_ended = end <= following.time
    return screens


def _end_times(trial: AscTrial, marks: Marks) -> list[float]:
    if marks.end != "END":
        return [message.time for message in trial.saying(marks.end)]
    return [recording.end for recording in trial.recordings] if marks.end_was_named else []


def _announces_question(trial: AscTrial, begin: float, end: float) -> bool:
    """Whether a message between two times announces a question."""
    return any(begin < message.sent <= end and _ABOUT_A_QUESTION.match(message.text) for message in trial.messages)


def _areas_after(screen: Screen, showing: Showing) -> AreaSet | None:
    """A screen's areas after a showing, or None if that shows another text. A target replaces its preview."""
    if showing.area_set is None or not showing.area_set.areas:
        return screen.area_set
    if screen.area_set is None:
        return None
    return changed(screen.area_set, showing.area_set)


def _continues_screen(trial: AscTrial, marks: Marks, screen: Screen, showing: Showing, has_ended: bool) -> bool:
    """Whether a showing continues the screen before it, rather than beginning a new one."""
    brings_words = bool(showing.area_set and showing.area_set.areas)
    if not screen.spans or (brings_words and _areas_after(screen, showing) is None):
        return False
    if marks.end_was_named:
        return not has_ended
    recording, begin, _ = screen.spans[-1]
    if showing.time > recording.end:
        # In a new recording, a screen continues only if it was interrupted to calibrate the tracker.
        if _calibration_between(trial, recording, showing.line) is None:
            return False
        return not _announces_question(trial, begin, showing.time) and not _comes_after_result(trial, showing)
    if has_ended:
        return False
    if showing.area_set:  # a set without words clears the screen's areas, or is one that cannot be read
        return brings_words
    return _stays_after_second_start(trial, marks, recording, showing)


def _comes_after_result(trial: AscTrial, showing: Showing) -> bool:
    return any(message.line < showing.line for message in trial.closings)


def _stays_after_second_start(trial: AscTrial, marks: Marks, recording: Recording, showing: Showing) -> bool:
    """Whether the text stays on when the start message comes again without areas. It may also begin another screen."""
    if not trial.count_fixations(showing.time, min(recording.end, trial.ends)):
        return False
    if any(time > showing.time for time in _end_times(trial, marks)):
        return True
    raise InputError(
        f"{trial.file}, line {showing.line:,}: {marks.start} comes again in trial {trial.number}, and no message has "
        f"ended the reading. If this is another screen, such as a question, use {spell('end_message', marks.start)}. "
        f"If the text stays, name the message that ends it, or use {spell('end_message', 'END')}."
    )


def _add_spans(trial: AscTrial, marks: Marks, screen: Screen, begin: float, end: float, following: Showing) -> None:
    """Add to the screen the part of each recording from `begin` to `end`. Stop at a recording of something else."""
    previous: Recording | None = None
    for recording in trial.recordings:
        span = ReadingSpan(recording, max(begin, recording.start), min(end, following.time, recording.end))
        if span.begin >= span.end:
            continue
        if previous:
            n_fixations = recording.count_begun(span.begin, span.end)
            holds_next_showing = following.time < min(end, recording.end)
            if holds_next_showing and (following.area_set is None or n_fixations <= WAITING_FIXATIONS):
                return  # the recording's first fixations were spent waiting for that showing
            if not marks.end_was_named:
                calibration = _calibration_between(trial, previous, recording.line)
                if _begins_something_else(trial, previous, calibration, recording):
                    screen.interrupted = n_fixations > 0
                    return
                if calibration is None and n_fixations:
                    screen.resumed_at = recording.line
        _add_span(screen, span)
        previous = recording


def _add_span(screen: Screen, span: ReadingSpan) -> None:
    """Spans that touch are joined, so that a fixation across a change of the display stays whole."""
    last = screen.spans[-1] if screen.spans else None
    if last and last.recording is span.recording and last.end == span.begin:
        screen.spans[-1] = last._replace(end=span.end)
    else:
        screen.spans.append(span)


def _begins_something_else(trial: AscTrial, last: Recording, calibration: Message | None, recording: Recording) -> bool:
    """Whether the experiment sent a message of its own between two recordings, or at the start of the second."""
    until = min((fixations[0].end for fixations in recording.fixations.values()), default=recording.start)
    since = calibration.sent if calibration else last.end
    meanwhile = [message.text for message in trial.messages if since < message.sent < until]
    return _announces_question(trial, last.start, until) or not all(map(_ABOUT_THE_TRACKER.search, meanwhile))


def _calibration_between(trial: AscTrial, recording: Recording, line: int) -> Message | None:
    """The last report of a calibration or validation after a recording, and before a line."""
    after = recording.end_line or recording.line
    found = [check for check in trial.checks if after < check.line < line and check.text.startswith("!CAL")]
    return found[-1] if found else None
