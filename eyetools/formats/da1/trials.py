"""A DA1 file: a line for each trial, with eight fields and then four for each fixation."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...io import is_text, plain_suffix, read_start
from ...messages import InputError, note
from .rows import NumberRow, rows_of

_HEADER_FIELDS = 8
_FIXATION_FIELDS = 4


class ItemVersion(NamedTuple):
    """An item in one condition, which is a text."""

    item: int
    condition: int

    def __str__(self) -> str:
        return f"item {self.item} in condition {self.condition}"

    @property
    def text_id(self) -> str:
        return f"{self.item}_{self.condition}"


class Da1Trial(NamedTuple):
    """One line of a DA1 file.

    Attributes
    ----------
    place
        The file and the line, for a message.
    other_fields
        Fields 4 to 7, whose meaning varies between labs.
    fixations
        A row for each: its character and line, both from 0, and its start and end in ms.
    """

    place: str
    reader: str
    order: int
    design: ItemVersion
    other_fields: list[int]
    fixations: np.ndarray


def is_da1(file: Path) -> bool:
    """Whether a file is named as DA1 is, or is a .txt that begins with a trial whose count of fixations is right."""
    suffix = plain_suffix(file)
    if suffix not in (".txt", ""):
        return suffix == ".da1"
    with suppress(InputError):
        if is_text(file):
            first_line = read_start(file).lstrip().partition("\n")[0]
            numbers = rows_of(first_line, file, "a DA1 file")[0].numbers
            return len(numbers) > _HEADER_FIELDS and _adds_up(numbers)
    return False


def _adds_up(numbers: list[int]) -> bool:
    return len(numbers) == _HEADER_FIELDS + _FIXATION_FIELDS * numbers[_HEADER_FIELDS - 1]


def read_trials(content: str, file: Path, reader: str) -> list[Da1Trial]:
    """One reader's trials, in the order of the file."""
    rows = rows_of(content, file, "a DA1 file")
    trials = [_trial(row, reader) for row in rows]
    first_lines: dict[tuple[int, ItemVersion], int] = {}
    for row, trial in zip(rows, trials, strict=True):
        first_line = first_lines.setdefault((trial.order, trial.design), row.line)
        if first_line != row.line:
            raise InputError(
                f"{row.place} repeats trial {trial.order}, of {trial.design}, which is in line {first_line} too. "
                "Delete one. If the file holds several readers, give each a file."
            )
    unordered = [trial for trial in trials if (np.diff(trial.fixations[:, 2]) < 0).any()]
    if unordered:
        note(
            f"{unordered[0].place}: a fixation starts earlier than the one before it, as in {len(unordered):,} "
            "trial(s) of that file. They keep the order in which they are listed, so check it."
        )
    return trials


def _trial(row: NumberRow, reader: str) -> Da1Trial:
    numbers = row.numbers
    if len(numbers) < _HEADER_FIELDS:
        raise InputError(
            f"{row.place} has {len(numbers)} field(s), but a trial of a DA1 file has {_HEADER_FIELDS} before its "
            "fixations. Put each trial on one line, or delete this one."
        )
    order, condition, item, *other_fields, count = numbers[:_HEADER_FIELDS]
    if not _adds_up(numbers):
        raise InputError(
            f"{row.place}: field 8 counts {count} fixation(s), which need {_FIXATION_FIELDS * count} numbers after it, "
            f"but there are {len(numbers) - _HEADER_FIELDS}. The line may be cut short: make the file again, or "
            "correct the count."
        )
    fixations = np.array(numbers[_HEADER_FIELDS:], dtype="int64").reshape(count, _FIXATION_FIELDS)
    for number, (_, _, start, end) in enumerate(fixations.tolist(), 1):
        if end < start:
            raise InputError(
                f"{row.place}: fixation {number} starts at {start} ms and ends at {end}. Each needs its character, "
                "line, start and end, in that order. Correct it."
            )
    return Da1Trial(row.place, reader, order, ItemVersion(item, condition), other_fields, fixations)
