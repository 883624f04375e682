"""What the figures of results share."""

from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.typing import LineStyleType

from ..style import BLUE, GREEN, GREY, ORANGE, RED

_COLOURS = [BLUE, ORANGE, GREEN, RED, "#CC79A7", "#56B4E9", "#000000", GREY]
_MARKERS = "os^Dv<>"
_DASHES: list[LineStyleType] = ["-", "--", ":", "-."]


class Look(NamedTuple):
    """How one condition is drawn. Marker and dashes change with the colour, so that it survives printing in grey."""

    colour: str
    marker: str
    dashes: LineStyleType


def line_look(index: int) -> Look:
    """The look of a figure's line, counted from 0."""
    return Look(_COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)], _DASHES[index % len(_DASHES)])


def put_warning(figure: Figure, text: str) -> None:
    """Print a warning, if there is one, on the figure itself, so that it goes wherever the figure is pasted."""
    if text:
        figure.suptitle(text, color=RED, fontsize=9, fontweight="bold")
