"""The lines of whole numbers that DA1 files and region files consist of."""

import re
from pathlib import Path
from typing import NamedTuple

from ...messages import InputError

_NUMBER = re.compile(r"[-+]?[0-9]{1,12}")
# Programs for DOS end a file with this character.
_END_OF_FILE = "\x1a"


class NumberRow(NamedTuple):
    """A line that is not blank. `line` is its place in the file, from 1."""

    file: Path
    line: int
    numbers: list[int]

    @property
    def place(self) -> str:
        """For a message."""
        return f"{self.file}, line {self.line}"


def rows_of(content: str, file: Path, kind: str) -> list[NumberRow]:
    """A file's rows. `kind` is what messages call such a file."""
    rows = []
    for line, text in enumerate(content.rstrip().removesuffix(_END_OF_FILE).split("\n"), 1):
        fields = text.split()
        for position, field in enumerate(fields, 1):
            if not _NUMBER.fullmatch(field):
                raise InputError(
                    f"{file}, line {line}: field {position} is {field[:30]!r}, but {kind} has only whole numbers, "
                    "parted by spaces or tabs, and no header. Correct the line, or delete it."
                )
        if fields:
            rows.append(NumberRow(file, line, [int(field) for field in fields]))
    if not rows:
        raise InputError(f"{file} is empty, and so is not {kind}. Make it again, or remove it.")
    return rows
