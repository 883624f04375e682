"""A text with each word coloured by its predicted measure."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..figures import FIGURE_SUFFIXES, drawing, save_figure
from ..notes import note
from ..tables import replacing
from ..text import Text

HEATMAP_SUFFIXES = (*FIGURE_SUFFIXES, ".html")
_MEANINGS = {
    "nFix": "number of fixations",
    "FFD": "first fixation duration",
    "GPT": "go-past time",
    "TRT": "total reading time",
    "fixProp": "share of readers who fixate the word",
}
_COLUMNS, _MOST_LINES = 90, 60
_POINTS = 9
_LETTER_INCHES, _LINE_INCHES = 0.602 * _POINTS / 72, 0.23  # DejaVu Sans Mono is 0.602 em wide


def save_heatmap(sentences: Sequence[Text], values: np.ndarray, measure: str, path: str | Path) -> None:
    """Write a figure of the first page, or a web page of the whole text. Each sentence starts a line."""
    colours = ScalarMappable(Normalize(values.min(), max(values.max(), values.min() + 1e-6)), colormaps["YlOrRd"])
    caption = f"Predicted {measure}: {_MEANINGS[measure]} (0-100 scale, not ms)"
    if Path(path).suffix.lower() != ".html":
        save_figure(_figure(sentences, values, colours, caption), path)
        return
    with replacing(path) as scratch:
        scratch.write_text(_page(sentences, values, colours, caption), encoding="utf-8")


def _figure(sentences: Sequence[Text], values: np.ndarray, colours: ScalarMappable, caption: str) -> Figure:
    places = _places(sentences)
    if len(places) < len(values):
        note(f"The heat map shows the first {len(places)} of {len(values):,} words. An .html file shows them all.")
    lines = places[-1][1] + 1
    width, height = _COLUMNS * _LETTER_INCHES + 0.4, lines * _LINE_INCHES + 0.95
    with drawing(width, height) as figure:
        # Placed in inches, so that a character is exactly one unit wide.
        figure.set_layout_engine("none")
        axes = figure.add_axes((0.2 / width, 0.85 / height, 1 - 0.4 / width, lines * _LINE_INCHES / height))
        axes.set(xlim=(0, _COLUMNS), ylim=(lines, 0))
        axes.set_axis_off()
        for (word, line, start), value in zip(places, values, strict=False):
            fill, ink = _inks(colours, value)
            axes.add_patch(Rectangle((start, line + 0.08), len(word) + 0.7, 0.84, facecolor=fill))
            middle = start + (len(word) + 0.7) / 2
            axes.text(middle, line + 0.68, word, color=ink, family="monospace", size=_POINTS, ha="center")
        bar = figure.add_axes((0.25, 0.52 / height, 0.5, 0.12 / height))
        figure.colorbar(colours, cax=bar, orientation="horizontal", label=caption)
    return figure


def _places(sentences: Sequence[Text]) -> list[tuple[str, int, int]]:
    """Each word that fits on the page, with its line and column."""
    places: list[tuple[str, int, int]] = []
    line = -1
    for sentence in sentences:
        start = _COLUMNS
        for word in sentence.words:
            word = word if len(word) < _COLUMNS else f"{word[: _COLUMNS - 2]}…"
            if start + len(word) >= _COLUMNS:
                line, start = line + 1, 0
            if line == _MOST_LINES:
                return places
            places.append((word, line, start))
            start += len(word) + 1
    return places


def _page(sentences: Sequence[Text], values: np.ndarray, colours: ScalarMappable, caption: str) -> str:
    def span(word: str, value: float) -> str:
        fill, ink = _inks(colours, value)
        return f'<span style="background:{fill};color:{ink}" title="{value:.2f}">{escape(word)}</span>'

    remaining = iter(values)
    paragraphs = [" ".join(span(word, next(remaining)) for word in sentence.words) for sentence in sentences]
    key = " ".join(span(f"{value:.1f}", value) for value in np.linspace(values.min(), values.max(), 6))
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{caption}</title>\n'
        "<style>body{font:16px/1.9 sans-serif;max-width:50em;margin:2em auto}span{padding:.15em .2em}</style>\n"
        f"<h3>{caption}</h3><p>{key}</p><hr>\n" + "".join(f"<p>{line}</p>\n" for line in paragraphs) + "</html>\n"
    )


def _inks(colours: ScalarMappable, value: float) -> tuple[str, str]:
    """A word's background, and a colour of text that can be read on it."""
    share = np.asarray(colours.norm(np.array([value]))).item()
    return to_hex(colours.cmap(share)), "white" if share > 0.65 else "black"
