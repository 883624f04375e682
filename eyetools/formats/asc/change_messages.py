"""What an experiment logs of the boundary paradigm: when the display changed, and where the boundary was."""

import math
import re
from typing import NamedTuple

from ...messages import InputError, name_list, spell
from ...options import Names
from .events import NUMBER, Message, as_number
from .marks import require_message
from .pages import Page
from .trials import AscTrial

_EYETRACK = "DISPLAY CHANGE"
_BOUNDARY = re.compile(rf"(?i)boundary(?:[ _]?(?:x|loc|location|pos|position))?[\s:=]+(?P<x>{NUMBER})\s*(?:px)?")
_ABOUT_A_BOUNDARY = re.compile(r"(?i)bound|bnd")


class ChangeMessages(NamedTuple):
    """The messages at which a change begins and ends. Some experiments send only one, once the change is visible."""

    start: str | None
    end: str


class Change(NamedTuple):
    """The times of one change. One of them is NaN if its message is lacking."""

    line: int
    start: float
    end: float

    @property
    def time(self) -> float:
        """The first moment at which it is known to have been under way."""
        return self.end if math.isnan(self.start) else self.start


def choose_change_messages(trials: list[AscTrial], named: Names, label: str) -> ChangeMessages | None:
    """The messages that the user named, or else EyeTrack's, if any trial has them."""
    names = name_list(named)
    if len(names) > 2:
        raise InputError(
            f"{spell('change_message')} takes the message at which the display has changed, or those at which the "
            f"change starts and ends, but not {len(names)} messages."
        )
    for name in names:
        require_message(trials, name, label)
    if len(names) == 2:
        return _in_order(trials, ChangeMessages(*names))
    stem = names[0] if names else _EYETRACK
    pair = [f"{stem} STARTED", f"{stem} COMPLETED"]
    if any(trial.saying(name) for trial in trials for name in pair):
        return ChangeMessages(*pair)
    return ChangeMessages(None, stem) if names else None


def _in_order(trials: list[AscTrial], messages: ChangeMessages) -> ChangeMessages:
    changes = [change for trial in trials for change in _changes_in(trial, messages)]
    if all(math.isnan(change.start + change.end) for change in changes):
        raise InputError(
            f"No trial has the message {messages.start} and then {messages.end}. Give {spell('change_message')} the "
            "start of the change first, and then its end."
        )
    return messages


def _changes_in(trial: AscTrial, messages: ChangeMessages) -> list[Change]:
    """Each start with the end that follows it."""
    changes: list[Change] = []
    for message in trial.messages:
        if _ends_change(message, messages):
            if changes and math.isnan(changes[-1].end):
                changes[-1] = changes[-1]._replace(end=message.time)
            else:
                changes.append(Change(message.line, math.nan, message.time))
        elif messages.start and message.says(messages.start):
            changes.append(Change(message.line, message.time, math.nan))
    return changes


def _ends_change(message: Message, messages: ChangeMessages) -> bool:
    """One name may begin with the other, as SWAP DONE does with SWAP. The longer is then meant."""
    if not message.says(messages.end):
        return False
    return not (messages.start and message.says(messages.start) and len(messages.start) > len(messages.end))


def changes_on(page: Page, messages: ChangeMessages) -> list[Change]:
    """The changes up to the end of a page's reading. One that came before the first page appeared is that page's."""
    spans = page.screen.spans
    begin = spans[0].begin if page.number > 1 else -math.inf
    return [change for change in _changes_in(page.trial, messages) if begin <= change.time < spans[-1].end]


def logged_boundaries(trial: AscTrial) -> list[float]:
    """The x in each of a trial's BOUNDARY messages. One that follows the trial's result may be the next trial's."""
    boundaries = []
    for message in trial.messages:
        found = _BOUNDARY.fullmatch(message.text)
        if found and not trial.has_ended_before(message):
            boundaries.append(as_number(found["x"]))
    # A filler may get a boundary of 0 or -1.
    return [x for x in dict.fromkeys(boundaries) if x > 0]


def boundary_variables(trial: AscTrial) -> dict[str, float]:
    """The trial's numbers whose names suggest a boundary. They may also count letters or words."""
    found = {}
    for name, values in trial.variables.items():
        if _ABOUT_A_BOUNDARY.search(name) and re.fullmatch(NUMBER, values[-1]) and as_number(values[-1]) > 0:
            found[name] = as_number(values[-1])
    return found
