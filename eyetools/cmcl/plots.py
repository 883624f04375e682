"""The figures: a heat map of a text's predictions, and the correlations of `select` by layer."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ..corpus import Text
from ..io import FIGURE_SUFFIXES, replacing
from ..messages import note
from ..prepare.lines import fixed_width
from ..style import GREY, drawing, save_figure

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
_PANELS = {"mean": "Mean over the eye measures", "partial": "With length and frequency held constant"}


class _PlacedWord(NamedTuple):
    word: str
    line: int
    column: int


def save_heatmap(sentences: Sequence[Text], values: np.ndarray, measure: str, path: str | Path) -> None:
    """Write a figure of the first page, or a web page of the whole text. Each sentence starts a line."""
    highest = max(values.max(), values.min() + 1e-6)  # the scale needs a range, even if all values are equal
    colours = ScalarMappable(Normalize(values.min(), highest), colormaps["YlOrRd"])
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
    lines = places[-1].line + 1
    width = _COLUMNS * _LETTER_INCHES + 0.4
    height = lines * _LINE_INCHES + 0.95
    with drawing(width, height) as figure:
        # Placed in inches, so that a character is exactly one unit wide.
        figure.set_layout_engine("none")
        axes = figure.add_axes((0.2 / width, 0.85 / height, 1 - 0.4 / width, lines * _LINE_INCHES / height))
        axes.set(xlim=(0, _COLUMNS), ylim=(lines, 0))
        axes.set_axis_off()
        for (word, line, column), value in zip(places, values, strict=False):
            fill, ink = _word_colours(colours, value)
            box_width = fixed_width(word) + 0.7
            axes.add_patch(Rectangle((column, line + 0.08), box_width, 0.84, facecolor=fill))
            middle = column + box_width / 2
            axes.text(middle, line + 0.68, word, color=ink, family="monospace", size=_POINTS, ha="center")
        bar = figure.add_axes((0.25, 0.52 / height, 0.5, 0.12 / height))
        figure.colorbar(colours, cax=bar, orientation="horizontal", label=caption)
    return figure


def _places(sentences: Sequence[Text]) -> list[_PlacedWord]:
    """The words that fit on the page."""
    places: list[_PlacedWord] = []
    line = -1
    for sentence in sentences:
        column = _COLUMNS  # the line counts as full, so the sentence starts a new one
        for word in sentence.words:
            if len(word) >= _COLUMNS:
                word = f"{word[: _COLUMNS - 2]}…"
            if column + fixed_width(word) >= _COLUMNS:
                line, column = line + 1, 0
            if line == _MOST_LINES:
                return places
            places.append(_PlacedWord(word, line, column))
            column += fixed_width(word) + 1
    return places


def _page(sentences: Sequence[Text], values: np.ndarray, colours: ScalarMappable, caption: str) -> str:
    def span(word: str, value: float) -> str:
        fill, ink = _word_colours(colours, value)
        return f'<span style="background:{fill};color:{ink}" title="{value:.2f}">{escape(word)}</span>'

    remaining = iter(values)
    paragraphs = []
    for sentence in sentences:
        spans = [span(word, next(remaining)) for word in sentence.words]
        paragraphs.append(f"<p>{' '.join(spans)}</p>\n")
    key = " ".join(span(f"{value:.1f}", value) for value in np.linspace(values.min(), values.max(), 6))
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{caption}</title>\n'
        "<style>body{font:16px/1.9 sans-serif;max-width:50em;margin:2em auto}span{padding:.15em .2em}</style>\n"
        f"<h3>{caption}</h3><p>{key}</p><hr>\n{''.join(paragraphs)}</html>\n"
    )


def _word_colours(colours: ScalarMappable, value: float) -> tuple[str, str]:
    """A word's background, and a colour of text that can be read on it."""
    share = np.asarray(colours.norm(np.array([value]))).item()
    ink = "white" if share > 0.65 else "black"
    return to_hex(colours.cmap(share)), ink


def plot_layers(table: pd.DataFrame) -> Figure:
    """The result of `select`, in a panel for the plain correlations and one for the partial ones."""
    with drawing(8.5, 4) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, (column, title) in zip(panels, _PANELS.items(), strict=True):
            axes.axhline(0, color=GREY, linewidth=0.5)
            lines = _draw_features(axes, table, column)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.set(title=title, xlabel="Layer (0 is the embeddings)")
        panels[0].set_ylabel("Spearman's correlation")
        figure.legend(list(lines.values()), list(lines), loc="outside right center")
    return figure


def _draw_features(axes: Axes, table: pd.DataFrame, column: str) -> dict[str, Line2D]:
    """A line over the layers for each cosine and pooling, and a level for each other feature, by their labels."""
    lines = {}
    for number, (feature, rows) in enumerate(table.sort_values("layer").groupby("feature", sort=False)):
        colour = f"C{number}"
        if rows["layer"].isna().any():
            dashes = "--" if number < 6 else ":"  # the colours begin again after six
            lines[feature] = axes.axhline(rows[column].item(), color=colour, linestyle=dashes)
            continue
        for pooling, by_layer in rows.groupby("subtokens"):
            if pooling == "first":
                (line,) = axes.plot(by_layer["layer"], by_layer[column], colour, alpha=1, marker=".")
            else:
                (line,) = axes.plot(by_layer["layer"], by_layer[column], colour, alpha=0.45)
            lines[f"{feature}, {pooling}"] = line
    return lines
