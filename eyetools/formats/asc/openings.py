"""Where each trial of a file begins, and the messages that say that a trial is over."""

import math
import re
from typing import NamedTuple

from .events import Log, Message, on_lines

# The first of these that a file has opens its trials.
_OPENINGS = (re.compile(r"TRIALID[\s:=_]*(.*)"), re.compile(r"start_trial\b\s*(.*)"))
_RESULT = re.compile(r"(TRIAL_RESULT|stop_trial|end_trial)\b|TRIAL OK$")
# The verdicts in SR Research's templates. Other results than -1 may be the numbers of buttons.
_ABORT = re.compile(
    r"TRIAL (ABORTED|REPEATED|RECYCLED|ERROR)\b|(?i:trial[ _](aborted|repeated|error))$|TRIAL_RESULT\s+-1$"
    r"|(trial_skipped_by_user|terminated_by_user|tracker_disconnected)$"
)


class Opening(NamedTuple):
    """A trial's first line, the time at which it was named, and the text of its TRIALID."""

    line: int
    time: float
    label: str


def aborts(message: Message) -> bool:
    return bool(_ABORT.match(message.text))


def closes(message: Message) -> bool:
    """Whether a message says that a trial is over, whether it was completed or aborted."""
    return bool(_RESULT.match(message.text)) or aborts(message)


def find_openings(log: Log, messages: list[Message]) -> list[Opening]:
    """One for each TRIALID, or else each start_trial, or else each recording."""
    named = _named_openings(messages)
    if named:
        openings = [
            opening._replace(line=_first_line(log, messages, named, place)) for place, opening in enumerate(named)
        ]
    else:
        openings = [Opening(recording.line, recording.start, "") for recording in log.recordings]
    if not any(map(closes, messages)):
        return openings
    kept = openings[:1]
    for opening in openings[1:]:
        if not _takes_up_again(log, messages, kept[-1], opening):
            kept.append(opening)
    return kept


def _named_openings(messages: list[Message]) -> list[Opening]:
    for pattern in _OPENINGS:
        openings = []
        for message in messages:
            if found := pattern.match(message.text):
                openings.append(Opening(message.line, message.time, found[1]))
        if openings:
            return openings
    return []


def _first_line(log: Log, messages: list[Message], named: list[Opening], place: int) -> int:
    """Some programs start a trial's recording first and name the trial then. It begins with that recording."""
    opening = named[place]
    recording = log.recording_at(opening.line)
    if recording is None or opening.time > (recording.start + recording.end) / 2:
        return opening.line
    with_neighbours = named[max(place - 1, 0) : place + 2]
    if len(on_lines(with_neighbours, recording.line, recording.end_line or math.inf)) > 1:  # it holds several trials
        return opening.line
    if place > 0:
        previous = named[place - 1].line
        previous_was_recorded = log.recording_at(previous) or on_lines(log.recordings, previous, recording.line)
        has_previous_result = any(map(closes, on_lines(messages, recording.line, opening.line)))
        if not previous_was_recorded or has_previous_result:  # this recording is then the previous trial's
            return opening.line
    return recording.line


def _takes_up_again(log: Log, messages: list[Message], previous: Opening, opening: Opening) -> bool:
    """Whether a trial without a result goes on under the same name after a calibration."""
    recordings = on_lines(log.recordings, previous.line, opening.line)
    if opening.label != previous.label or not recordings:
        return False
    checks = on_lines(log.checks, recordings[-1].line, opening.line)
    was_calibrated = any(check.text.startswith("!CAL") for check in checks)
    return was_calibrated and not any(map(closes, on_lines(messages, previous.line, opening.line)))
