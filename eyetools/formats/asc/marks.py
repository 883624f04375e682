"""The messages at which the reading of a text starts and ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ...messages import InputError, nearest, note, spell
from .trials import AscTrial

# What programs usually send when the text appears, and when it goes. The first that most trials have counts.
_STARTS = ("SYNCTIME", "DISPLAY ON", "DISPLAY_ON", "DISPLAY_SENTENCE", "DISPLAY_SCREEN", "!V IAREA FILE")
_ENDS = ("DISPLAY OFF", "DISPLAY_OFF", "ENDBUTTON", "ENDSENTENCE", "END_SENTENCE", "BLANK_SCREEN")
_EXAMPLE_TRIALS = 40  # enough to get past the practice trials, which may lack the message


@dataclass(frozen=True)
class Marks:
    """The messages at which reading starts and ends. START and END are the tracker's own lines, and never messages."""

    start: str
    end: str
    end_was_named: bool


def choose_marks(trials: list[AscTrial], start: str | None, end: str | None, label: str) -> Marks:
    """The messages that the user named, or else the usual ones."""
    trials = [trial for trial in trials if not trial.aborted] or trials
    if start is None:
        start = _first_that_most_have(trials, _STARTS, _has_before_the_end) or "START"
    else:
        start = _checked(trials, str(start), "START", label)
    if end is None:
        marks = Marks(start, _first_that_most_have(trials, _ENDS, _has) or "END", end_was_named=False)
    else:
        marks = Marks(start, _checked(trials, str(end), "END", label), end_was_named=True)
    note(
        f"{label}: reading is taken to last from the message {marks.start} to {marks.end}, and fixations are cut at "
        f"those times. For others, use {spell('start_message')} and {spell('end_message')}."
    )
    return marks


def _first_that_most_have(
    trials: list[AscTrial], names: tuple[str, ...], has: Callable[[AscTrial, str], bool]
) -> str | None:
    for name in names:
        if sum(has(trial, name) for trial in trials) > len(trials) / 2:
            return name
    return None


def _has(trial: AscTrial, name: str) -> bool:
    return bool(trial.saying(name))


def _has_before_the_end(trial: AscTrial, name: str) -> bool:
    """A message after the recording, as areas may be, cannot be the start of reading."""
    latest = trial.recordings[-1].end if trial.recordings else math.inf
    return any(message.time < latest for message in trial.saying(name))


def _checked(trials: list[AscTrial], name: str, tracker_line: str, label: str) -> str:
    """A message that the user named. `tracker_line` is START or END, which needs no message."""
    is_sent = any(_has(trial, name) for trial in trials)
    if name == tracker_line or (name.upper() == tracker_line and not is_sent):
        return tracker_line
    require_message(trials, name, label)
    return name


def require_message(trials: list[AscTrial], name: str, label: str) -> None:
    """Refuse a message that no trial has, and offer the nearest."""
    if any(_has(trial, name) for trial in trials):
        return
    examples = []
    for trial in trials[:_EXAMPLE_TRIALS]:
        examples += [message.text[:40] for message in trial.messages if message.text[:1].isalpha()]
    raise InputError(f"No trial of {label} has the message {name}. {nearest(name, dict.fromkeys(examples))}")
