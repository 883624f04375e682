"""The figures: a heat map of a text's predictions, and the correlations of `select` by layer."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ..corpus import Text
from ..io import replacing
from ..messages import note
from ..prepare.lines import fixed_width
from ..style import FIGURE_SUFFIXES, GREY, drawing, save_figure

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
            fill, ink = _word_colours(colours, value)
            axes.add_patch(Rectangle((start, line + 0.08), fixed_width(word) + 0.7, 0.84, facecolor=fill))
            middle = start + (fixed_width(word) + 0.7) / 2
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
            if start + fixed_width(word) >= _COLUMNS:
                line, start = line + 1, 0
            if line == _MOST_LINES:
                return places
            places.append((word, line, start))
            start += fixed_width(word) + 1
    return places


def _page(sentences: Sequence[Text], values: np.ndarray, colours: ScalarMappable, caption: str) -> str:
    def span(word: str, value: float) -> str:
        fill, ink = _word_colours(colours, value)
        return f'<span style="background:{fill};color:{ink}" title="{value:.2f}">{escape(word)}</span>'

    remaining = iter(values)
    paragraphs = [" ".join(span(word, next(remaining)) for word in sentence.words) for sentence in sentences]
    key = " ".join(span(f"{value:.1f}", value) for value in np.linspace(values.min(), values.max(), 6))
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{caption}</title>\n'
        "<style>body{font:16px/1.9 sans-serif;max-width:50em;margin:2em auto}span{padding:.15em .2em}</style>\n"
        f"<h3>{caption}</h3><p>{key}</p><hr>\n" + "".join(f"<p>{line}</p>\n" for line in paragraphs) + "</html>\n"
    )


def _word_colours(colours: ScalarMappable, value: float) -> tuple[str, str]:
    """A word's background, and a colour of text that can be read on it."""
    share = np.asarray(colours.norm(np.array([value]))).item()
    return to_hex(colours.cmap(share)), "white" if share > 0.65 else "black"


def plot_layers(table: pd.DataFrame) -> Figure:
    """A line over the layers for each cosine and pooling, and a level for each feature that has no layers."""
    with drawing(8.5, 4) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, (column, title) in zip(panels, _PANELS.items(), strict=True):
            axes.axhline(0, color=GREY, linewidth=0.5)
            lines = {}
            for number, (feature, rows) in enumerate(table.sort_values("layer").groupby("feature", sort=False)):
                if rows["layer"].notna().all():
                    for pooling, own in rows.groupby("subtokens"):
                        style: dict[str, Any] = {"alpha": 1, "marker": "."} if pooling == "first" else {"alpha": 0.45}
                        (lines[f"{feature}, {pooling}"],) = axes.plot(own["layer"], own[column], f"C{number}", **style)
                else:
                    dashes = "--" if number < 6 else ":"  # the colours begin again after six
                    lines[feature] = axes.axhline(rows[column].item(), color=f"C{number}", linestyle=dashes)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.set(title=title, xlabel="Layer (0 is the embeddings)")
        panels[0].set_ylabel("Spearman's correlation")
        figure.legend(list(lines.values()), list(lines), loc="outside right center")
    return figure
