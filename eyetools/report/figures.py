"""What the figures of results share."""

from matplotlib.figure import Figure

from ..style import RED


def put_warning(figure: Figure, text: str) -> None:
    """Print a warning, if there is one, on the figure itself, so that it goes wherever the figure is pasted."""
    if text:
        figure.suptitle(text, color=RED, fontsize=9, fontweight="bold")
