"""A trial's screens: when each was read, and which areas it had.

A start message or a new set of areas begins a showing. A screen is one or more showings of the same text, as when the
display changes at a boundary or the tracker is calibrated again.
"""

import math
import re
from dataclasses import dataclass, field

from ...messages import InputError, spell
from .area_sets import AreaSet
from .areas import SAME_MOMENT_MS
from .events import Message, Recording
from .trials import Trial

_SAME_TEXT_SHARE = 0.75
_WAITING_FIXATIONS = 2
_ABOUT_THE_TRACKER = re.compile(r"(?i)calib|valid|drift|record|resum|setup")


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
    spans
        The times of reading, each as its recording, its beginning and its end.
    unexplained
        The line of a recording that is taken to go on with this screen only because nothing says otherwise.
    interrupted
        Whether the screen never ended, and a later recording is taken to be of something else.
    """

    area_set: AreaSet | None
    spans: list[tuple[Recording, float, float]] = field(default_factory=list)
    unexplained: int | None = None
    interrupted: bool = False

    def has_fixations(self) -> bool:
        return any(recording.during(eye, *times) for recording, *times in self.spans for eye in recording.fixations)


@dataclass
class _Showing:
    line: int
    time: float
    area_set: AreaSet | None = None


def screens_of(trial: Trial, marks: Marks, sets: list[AreaSet]) -> list[Screen]:
    """The screens in their order. There are none if the trial lacks a message that is needed."""
    showings = _with_areas(trial, _onsets(trial, marks.start), sets)
    ends = _end_times(trial, marks)
    if not showings or (marks.end_was_named and not any(end > showings[0].time for end in ends)):
        return []
    if not marks.end_was_named:
        ends += [message.time for message in trial.closings()]
    ends = sorted([*ends, trial.ends])
    screens: list[Screen] = []
    previous_has_ended = True
    for place, showing in enumerate(showings):
        following = showings[place + 1].time if place + 1 < len(showings) else math.inf
        end = next((time for time in ends if time > showing.time), showing.time)
        if not (screens and _goes_on(trial, marks, screens[-1], showing, previous_has_ended)):
            screens.append(Screen(showing.area_set))
        elif showing.area_set:
            screens[-1].area_set = showing.area_set  # after a boundary, the target has replaced its preview
        _add_spans(trial, marks, screens[-1], showing.time, end, following)
        previous_has_ended = end <= following
    return screens


def _onsets(trial: Trial, start: str) -> list[_Showing]:
    if start == "START":
        return [_Showing(trial.line, trial.begins)]
    onsets: list[_Showing] = []
    for message in sorted(trial.saying(start), key=lambda message: message.time):
        time = max(message.time, trial.begins)
        if not onsets or time > onsets[-1].time + SAME_MOMENT_MS:
            onsets.append(_Showing(message.line, time))
    return onsets


def _end_times(trial: Trial, marks: Marks) -> list[float]:
    if marks.end != "END":
        return [message.time for message in trial.saying(marks.end)]
    return [recording.end for recording in trial.recordings] if marks.end_was_named else []


def _with_areas(trial: Trial, onsets: list[_Showing], sets: list[AreaSet]) -> list[_Showing]:
    """The onsets with their areas, and a showing for each later set. Areas may be sent ahead, on time or afterwards."""
    if not onsets:
        return []
    punctual = [_onset_at(onsets, area_set) for area_set in sets]
    if _pair_up(onsets, sets, punctual):
        return [_Showing(onset.line, onset.time, area_set) for onset, area_set in zip(onsets, sets, strict=True)]
    showings = list(onsets)
    for place, (area_set, onset) in enumerate(zip(sets, punctual, strict=True)):
        before = [one for one in onsets if one.time <= area_set.time]
        after = [one for one in onsets if one.time > area_set.time]
        if place and area_set.line == sets[place - 1].line:
            # It was sent together with another screen's areas, and nothing says when it was shown.
            showings.append(_Showing(area_set.line, math.inf, area_set))
        elif onset:
            onset.area_set = area_set
        elif before and not before[-1].area_set and (not after or _was_read(trial, before[-1], area_set)):
            before[-1].area_set = area_set
        elif after and (not before or after[0] not in punctual):
            after[0].area_set = area_set
        else:
            showings.append(_Showing(area_set.line, area_set.time, area_set))
    return sorted(showings, key=lambda showing: showing.time)


def _onset_at(onsets: list[_Showing], area_set: AreaSet) -> _Showing | None:
    """The onset together with which a set was sent."""
    return next((onset for onset in onsets if abs(area_set.time - onset.time) <= SAME_MOMENT_MS), None)


def _pair_up(onsets: list[_Showing], sets: list[AreaSet], punctual: list[_Showing | None]) -> bool:
    """Whether each onset has one set: all were sent in one go, or each after its own onset."""
    if len(sets) != len(onsets):
        return False
    if len({area_set.line for area_set in sets}) == 1:
        return True
    triples = zip(onsets, sets, punctual, strict=True)
    return all(at is onset or (at is None and area_set.time > onset.time) for onset, area_set, at in triples)


def _was_read(trial: Trial, onset: _Showing, area_set: AreaSet) -> bool:
    """Whether a text was shown before these areas were sent, and not a fixation point."""
    return trial.count_fixations(onset.time, area_set.time) > _WAITING_FIXATIONS


def _goes_on(trial: Trial, marks: Marks, screen: Screen, showing: _Showing, has_ended: bool) -> bool:
    """Whether a showing is more of the screen before it."""
    if showing.area_set and showing.area_set.areas:
        return bool(screen.area_set) and _same_text(screen.area_set, showing.area_set, has_ended)
    if has_ended or not screen.spans:
        return False
    if marks.end_was_named:
        return True
    recording = screen.spans[-1][0]
    if showing.time > recording.end:
        return _calibration_between(trial, recording, showing.line) is not None
    if showing.area_set or not trial.count_fixations(showing.time, min(recording.end, trial.ends)):
        return False
    if any(time > showing.time for time in _end_times(trial, marks)):
        return True
    raise InputError(
        f"{trial.file}, line {showing.line:,}: {marks.start} comes again in trial {trial.number}, and no message has "
        f"ended the reading. If this is another screen, such as a question, use {spell('end_message', marks.start)}. "
        f"If the text stays, name the message that ends it, or use {spell('end_message', 'END')}."
    )


def _same_text(earlier: AreaSet | None, later: AreaSet, has_ended: bool) -> bool:
    if earlier is None or len(earlier.areas) != len(later.areas):
        return False
    same = [one.label == other.label for one, other in zip(earlier.areas, later.areas, strict=True)]
    return all(same) or (not has_ended and earlier.ids == later.ids and sum(same) >= _SAME_TEXT_SHARE * len(same))


def _add_spans(trial: Trial, marks: Marks, screen: Screen, begin: float, end: float, following: float) -> None:
    """Add a showing's part of each recording, for as long as the recordings go on with it."""
    last: Recording | None = None
    for recording in trial.recordings:
        first, final = max(begin, recording.start), min(end, following, recording.end)
        if first >= final:
            continue
        # A fixation or two before the next showing are spent waiting for it.
        only_waits = following < min(end, recording.end) and recording.count_begun(first, final) <= _WAITING_FIXATIONS
        if last and (only_waits or not _resumes(trial, marks, screen, last, recording)):
            return
        if screen.spans and screen.spans[-1][0] is recording and screen.spans[-1][2] == first:
            first = screen.spans.pop()[1]  # a fixation across a change of the display stays whole
        screen.spans.append((recording, first, final))
        last = recording


def _resumes(trial: Trial, marks: Marks, screen: Screen, last: Recording, recording: Recording) -> bool:
    """Whether a later recording goes on with a text that no message has ended. It might be a question's instead."""
    if marks.end_was_named:
        return True
    calibration = _calibration_between(trial, last, recording.line)
    since = calibration.line if calibration else last.end_line or recording.line
    first_ends = [fixations[0].end for fixations in recording.fixations.values()]
    until = min(first_ends, default=recording.start)
    meanwhile = [message.text for message in trial.messages if message.line > since and message.sent < until]
    if not all(map(_ABOUT_THE_TRACKER.search, meanwhile)):
        screen.interrupted = bool(first_ends)
        return False
    if calibration is None and first_ends:
        screen.unexplained = recording.line
    return True


def _calibration_between(trial: Trial, recording: Recording, line: int) -> Message | None:
    """The last report of a calibration or validation after a recording, and before a line."""
    after = recording.end_line or recording.line
    found = [check for check in trial.checks if after < check.line < line and check.text.startswith("!CAL")]
    return found[-1] if found else None
