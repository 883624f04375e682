"""A line of results from Ibex Farm or PCIbex, with a name for each cell.

Every line starts with the time when the results were received, a hash of the IP address, and five cells that name the
item. The rest depends on what wrote the line, and comments above it say what. A `Line` has a number in the place of
the hash, and no message quotes a whole line.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

SHARED_CELLS = 7  # that every line starts with

# The names of the further cells, as this package spells them.
NUMBER = "Word number"
WORD = "Word"
TIME = "Reading time"
NEWLINE = "Newline?"
SENTENCE = "Sentence"
ALTERNATIVE = "Alternative"
SIDE = "Word on"
CHOSE_RIGHT = "Correct"
QUESTION = "Question"
ANSWER = "Answer"
CORRECT = "Whether or not answer was correct"
ANSWER_TIME = "Time taken to answer"
FIELD = "Field name"
FIELD_VALUE = "Field value"

# What JavaScript, R and pandas write for a missing value.
NO_VALUE = ("", "NULL", "null", "NA", "NaN", "None", "undefined")


class Sending(NamedTuple):
    """One arrival of results at the server. `address` numbers the hashes, and `heading` the comments that open one."""

    file: str
    heading: int
    received: str
    address: int
    design_number: str


class PennElement(NamedTuple):
    """An element of PCIbex, such as a key or a controller."""

    kind: str
    name: str


@dataclass(slots=True)
class Line:
    """One result.

    Attributes
    ----------
    where
        Its file and line, for messages.
    item, element, label, group
        Ibex's own: the item's place in the script, the element's in the item, its type or label, and its group.
    penn
        The element of PCIbex that wrote the line. None for a controller of Ibex itself.
    values
        What the controller or element wrote. An element such as a key has `FIELD` and `FIELD_VALUE`.
    logged
        The columns that the experimenter added.
    """

    where: str
    sending: Sending
    controller: str
    item: str
    element: str
    label: str
    group: str
    penn: PennElement | None = None
    values: dict[str, str] = field(default_factory=dict)
    logged: dict[str, str] = field(default_factory=dict)


def without_zero_decimal(cell: str) -> str:
    """A whole number without the `.0` that pandas gives it in a column with missing values."""
    digits = cell.removesuffix(".0")
    return digits if digits.isdecimal() else cell
