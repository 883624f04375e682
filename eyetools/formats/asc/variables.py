"""The variables in messages: Data Viewer's two forms, and OpenSesame's."""

import re
from pathlib import Path
from typing import NamedTuple

from ...messages import InputError, note
from .events import Log, Message

_NAMED = re.compile(r"(?P<form>(?:!V\s+)?TRIAL_VAR|var|VAR)\s+(?P<name>\S+)\s*(?P<value>.*)", re.DOTALL)
_LABELS = re.compile(r"(?:!V\s+)?TRIAL_VAR_LABELS\b(.*)", re.DOTALL)
_DATA = re.compile(r"(?:!V\s+)?TRIAL_VAR_DATA\b(.*)", re.DOTALL)


class Variable(NamedTuple):
    """One value that the experiment sent."""

    line: int
    time: float
    name: str
    value: str


def split_variables(log: Log) -> tuple[list[Variable], list[Message]]:
    """A file's variables, and its other messages."""
    variables, others = [], []
    labels = _first_labels(log.messages)
    for message in log.messages:
        if found := _NAMED.match(message.text):
            value = found["value"].replace("\n", " ").strip()
            if found["form"].endswith("TRIAL_VAR"):
                variables.append(Variable(message.line, message.sent, found["name"], _with_spaces(value)))
            elif not _is_opensesames_own(found["name"], value):
                variables.append(Variable(message.line, message.sent, found["name"], value))
        elif found := _LABELS.match(message.text):
            labels = found[1].split()
        elif found := _DATA.match(message.text):
            variables += _labelled(log.path, message, labels, found[1].strip())
        else:
            others.append(message)
    if variables and variables[-1].line == log.last_line:
        cut_off = variables.pop()
        note(
            f"{log.path} may be cut off in its last line, so the value of {cut_off.name} there is left out. "
            "If it is whole, add a line break after it."
        )
    return variables, others


def _first_labels(messages: list[Message]) -> list[str]:
    """The labels hold for the whole file, even if they are sent after the first values."""
    for message in messages:
        if found := _LABELS.match(message.text):
            return found[1].split()
    return []


def _with_spaces(value: str) -> str:
    """Experiment Builder writes ^ for a space."""
    return value.replace("^", " ")


def _is_opensesames_own(name: str, value: str) -> bool:
    """OpenSesame also logs its own objects, timers and counters."""
    return value.startswith("<") or name.startswith(("time_", "count_"))


def _labelled(path: Path, message: Message, labels: list[str], data: str) -> list[Variable]:
    values = [data] if len(labels) == 1 else data.split()
    if len(values) != len(labels) and data.count("\t") + 1 == len(labels):
        values = data.split("\t")
    names = labels or [f"variable_{number}" for number in range(1, len(values) + 1)]
    if len(values) != len(names):
        raise InputError(
            f"{path}, line {message.line:,}: TRIAL_VAR_DATA has {len(values)} values for the {len(names)} labels "
            f"{' '.join(names)}. In that line, write ^ for a space within a value, and . for an empty value."
        )
    pairs = zip(names, values, strict=True)
    return [Variable(message.line, message.sent, name, _with_spaces(value.strip())) for name, value in pairs]
