"""Whose are the variables and areas that come between two trials: the previous trial's, or the next one's?

A file's two ends tell. What is sent ahead of each trial also comes before the first, and what is sent after each trial
also comes after the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...messages import InputError, spell
from .events import Message
from .variables import Variable


@dataclass
class Gap:
    """What was sent outside the trials: before the first, between two, or after the last."""

    variables: list[Variable]
    areas: list[Message]


def lines_sent_ahead(path: Path, gaps: Sequence[Gap], inside: set[str], side: str | None) -> set[int]:
    """The lines after a trial that belong to the next one.

    `inside` are the names of variables that some trial sends within itself. `side` is the user's answer, `next` or
    `previous`, for what the file leaves open.
    """
    first, *middle, last = gaps
    ahead = _variables_sent_ahead(path, first, middle, last, inside, side)
    areas = [message for gap in middle for message in gap.areas]
    if not (areas and first.areas):
        return ahead
    # Words with their right boundaries are worked out before the text is shown.
    if not last.areas or "RIGHT_BOUNDARY" in areas[0].text or _is_next(side, path, areas[0].line, "this area comes"):
        ahead.update(message.line for message in areas)
    return ahead


def _variables_sent_ahead(
    path: Path, first: Gap, middle: list[Gap], last: Gap, inside: set[str], side: str | None
) -> set[int]:
    opening = {variable.name for variable in first.variables}
    closing = {variable.name for variable in last.variables}
    values: dict[str, set[str]] = {}
    for gap in (first, *middle, last):
        for variable in gap.variables:
            values.setdefault(variable.name, set()).add(variable.value)
    ahead: set[int] = set()
    for gap in middle:
        names = [variable.name for variable in gap.variables]
        next_has_begun = False
        for place, variable in enumerate(gap.variables):
            name, what = variable.name, f"the variable {variable.name} comes"
            if name in opening and name in closing:
                if len(values[name]) == 1:  # it makes no difference
                    continue
                if names.count(name) > 1:  # once after the previous trial, and once ahead of the next
                    is_next = name not in names[place + 1 :]
                else:
                    is_next = _is_next(side, path, variable.line, what)
                    if is_next:  # then the file's last value is that of a trial that never began
                        ahead.update(one.line for one in last.variables if one.name == name)
            elif name in opening or name in closing:
                is_next = name in opening
            elif name in inside or not (opening - closing).intersection(names):
                is_next = False
            else:  # only some trials have it, and it comes just before or among the next trial's variables
                is_next = next_has_begun or _is_next(side, path, variable.line, what)
            if is_next:
                ahead.add(variable.line)
                next_has_begun = True
    return ahead


def _is_next(side: str | None, path: Path, line: int, what: str) -> bool:
    if side is None:
        raise InputError(
            f"{path}, line {line:,}: {what} between two trials, and the file does not show whose "
            f"it is. Use {spell('between_trials', 'next')} if the experiment sends it ahead of its trial, or else "
            f"{spell('between_trials', 'previous')}."
        )
    return side == "next"
