"""EyeLM's figures: scanpaths, the activation field, and activation by eccentricity."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..compute.runtime import Runtime
from ..corpus import Text
from ..io import FIGURE_SUFFIXES, check_output
from ..messages import InputError, nearest, require_choice, spell
from ..options import DEVICE, EYELM, LANGUAGE, SEED, option, takes_options
from ..prepare import read_corpus
from ..prepare.lines import is_right_to_left, wrap
from ..style import BLUE, GREY, ORANGE, drawing, drawn_widths, fonts_for, save_figure
from .config import checked_seed
from .data import Dataset, Scanpath
from .model import EyeLM
from .stimuli import area_widths, has_several_lines, stimuli_of

KINDS = ("scanpath", "field", "eccentricity")
_MOST_WORDS = 500
_LINE_LETTERS = 72  # where a text's lines are unknown
_PANEL_INCHES = 6.5
_POINTS_AN_INCH = 72
_LETTER_WIDTH = 0.602  # of the monospace font, over its size
_LABELLED_WORDS = 40
_SIMULATED_TRIALS = 500  # behind the eccentricity curve of texts without fixations


class _ShownScanpath(NamedTuple):
    title: str
    path: Scanpath
    colour: str


@takes_options()
def plot(
    source: Any,
    kind: str = option(
        "scanpath",
        "scanpath is a reader's beside a simulated one, field the probability of each word at each step, and "
        "eccentricity that probability by distance from the fixated word.",
        choices=KINDS,
    ),
    output: str | Path | None = None,
    *,
    text: str | int | None = option(None, "The text's id. By default the first, or all for eccentricity.", "ID"),
    reader: str | int | None = option(None, "The reader's id. By default the first, or all for eccentricity.", "ID"),
    eyelm: str | Path | EyeLM | None = EYELM,
    language: str | None = LANGUAGE,
    seed: int = SEED,
    device: str = DEVICE,
) -> Figure:
    """Draw one of EyeLM's figures.

    Parameters
    ----------
    source : texts or a corpus
        A source without fixations is read by simulated readers.
    output : path, optional
        A .png, .svg or .pdf file to save the figure as.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from .score import activation_field, by_eccentricity
    from .simulate import generate, plan_trials

    require_choice(spell("kind"), kind, KINDS)
    seed = checked_seed(seed)
    corpus, model, runtime = read_corpus(source), EyeLM.load(eyelm), Runtime(device)
    check_output(output, corpus.files, FIGURE_SUFFIXES)
    data = Dataset.of(corpus, language)
    text_ids = {key: key for key in data.texts}
    if data.paths:
        text_ids |= data.text_ids_in(corpus)
    data = _chosen(data, text_ids, _as_id(text), _as_id(reader))
    if kind != "eccentricity":
        data = _first_trial(data, text_ids)
    model.note_unlike(data)
    network, stimuli = model.network(runtime), stimuli_of(data, model.config, runtime)

    def simulated(n_readers: int) -> list[Scanpath]:
        planned = plan_trials(data.texts, range(n_readers), model.config.typical_readers, seed)
        return [trial.path for trial in generate(network, stimuli, planned, seed)]

    is_recorded = bool(data.paths) and not corpus.record.get("simulated")
    if kind == "eccentricity":
        paths = data.paths or simulated(math.ceil(_SIMULATED_TRIALS / len(data.texts)))
        title = f"{len(paths):,} {'recorded' if is_recorded else 'simulated'} trials"
        figure = _eccentricity_figure(by_eccentricity(network, stimuli, paths), title)
    else:
        who = "Reader" if is_recorded else "Simulated reader"
        shown = [_ShownScanpath(f"{who} {path.reader_id}", path, BLUE) for path in data.paths]
        if kind == "scanpath" or not shown:
            shown.append(_ShownScanpath("Simulated by EyeLM", simulated(1)[0], ORANGE))
        title, path, _ = shown[0]
        if kind == "scanpath":
            figure = _scanpath_figure(data.texts[path.text_id], shown)
        else:
            field = activation_field(network, stimuli, path)
            figure = _field_figure(data.texts[path.text_id], path, field, f"{title}, text {text_ids[path.text_id]}")
    if output is not None:
        save_figure(figure, output)
    return figure


def _as_id(value: str | float | None) -> str | None:
    """An id as text. R passes 12 as 12.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value)


def _chosen(data: Dataset, text_ids: dict[str, str], text: str | None, reader: str | None) -> Dataset:
    """The trials of that text and reader. Where there are none, the texts without trials."""
    if text is not None:
        if text not in text_ids.values():
            raise InputError(f"There is no text {text}. {nearest(text, dict.fromkeys(text_ids.values()))}")
        texts = {key: layout for key, layout in data.texts.items() if text_ids[key] == text}
        data = replace(data, texts=texts, paths=[path for path in data.paths if path.text_id in texts])
    if reader is not None:
        if reader not in data.readers:
            where = f"text {text}" if text else "these texts"
            remedy = nearest(reader, data.readers) if data.paths else f"Leave {spell('reader')} out."
            raise InputError(f"No reader {reader} has fixations on {where}. {remedy}")
        return data.only(data.paths, [reader])
    return data.only(data.paths) if data.paths else data


def _first_trial(data: Dataset, text_ids: dict[str, str]) -> Dataset:
    """The first trial, or without trials the first text. It must be short enough to draw."""
    key = data.paths[0].text_id if data.paths else next(iter(data.texts))
    text = data.texts[key]
    if len(text.words) > _MOST_WORDS:
        raise InputError(
            f"Text {text_ids[key]} has {len(text.words)} words, and a figure holds {_MOST_WORDS}. "
            "Choose a shorter text."
        )
    return replace(data, texts={key: text}, paths=data.paths[:1])


def _scanpath_figure(text: Text, shown: list[_ShownScanpath]) -> Figure:
    """Each scanpath under the text's lines. The unit of x is a letter of the monospace font."""
    fonts = fonts_for(" ".join(text.words), "DejaVu Sans Mono")
    line_letters = _LINE_LETTERS if text.spaced else _LINE_LETTERS // 2
    lines = np.array(text.lines or wrap(text.words, line_letters)) - 1
    n_lines = lines[-1] + 1
    widths = _drawn_widths(text, fonts)
    word_ends = pd.Series(widths).groupby(lines).cumsum().to_numpy()
    right_to_left = is_right_to_left(text.words)

    # A panel widens with its longest line, up to twice its usual width. Only narrow, tall panels stand side by side.
    panel_letters = max(30, word_ends.max()) + 2
    panel_width = _PANEL_INCHES * min(2, max(1, panel_letters / (_LINE_LETTERS + 2)))
    panel_height = min(24, max(2.4, 0.55 * n_lines))
    side_by_side = n_lines > 2 and panel_width <= 1.3 * _PANEL_INCHES
    rows, columns = (1, len(shown)) if side_by_side else (len(shown), 1)
    x_limits = (panel_letters - 1, -1) if right_to_left else (-1, panel_letters - 1)
    word_style: dict[str, Any] = {
        "family": fonts,
        "size": _POINTS_AN_INCH * (panel_width - 0.2) / panel_letters / _LETTER_WIDTH,
        "ha": "left" if right_to_left else "right",
        "va": "baseline",
        "in_layout": False,
    }
    caption = "Time runs down under each line. A circle's area is the duration."
    if n_lines > 1 and not text.lines:
        caption += " The lines on the screen are unknown, so the text is wrapped."

    with drawing(panel_width * columns, rows * panel_height + 0.3) as figure:
        panels = figure.subplots(rows, columns, squeeze=False).ravel()
        for axes, (title, path, colour) in zip(panels, shown, strict=True):
            for word, line, word_end in zip(text.words, lines, word_ends, strict=True):
                axes.text(word_end, line, word, **word_style)
            shares = np.nan_to_num(path.landings / area_widths(text)[path.words], nan=0.5)
            x = word_ends[path.words] - (1 - shares) * widths[path.words]
            _draw_fixations(axes, x, lines[path.words], path.durations, n_lines, colour)
            axes.set(xlim=x_limits, ylim=(n_lines - 0.05, -0.22))
            axes.set_title(title, loc="left")
            axes.axis("off")
        figure.supxlabel(caption, size=8)
    return figure


def _drawn_widths(text: Text, fonts: list[str]) -> np.ndarray:
    """Each word's width in these fonts, with the space before it."""
    if len(fonts) == 1:  # the monospace font has every character
        return area_widths(text).astype(np.float64)
    gap = 1 if text.spaced else 0.2
    return np.array(drawn_widths(text.words, fonts)) / _LETTER_WIDTH + gap


def _draw_fixations(
    axes: Axes, x: np.ndarray, lines: np.ndarray, durations: np.ndarray, n_lines: int, colour: str
) -> None:
    """Circles joined by saccades. The fixations on a line fill the space under it from top to bottom."""
    by_line = pd.Series(lines).groupby(lines)
    share_of_time = (by_line.cumcount() / by_line.transform("size")).to_numpy()
    depth = 0.78 if n_lines == 1 else 0.6
    y = lines + 0.1 + depth * share_of_time
    for launch in range(len(x) - 1):
        alpha = 0.9 if lines[launch] == lines[launch + 1] else 0.15
        axes.plot(x[launch : launch + 2], y[launch : launch + 2], color=colour, linewidth=0.9, alpha=alpha)
    areas = np.nan_to_num(durations, nan=200) / (2.5 if n_lines <= 2 else 10)
    axes.scatter(x, y, s=areas, color=colour, alpha=0.6, linewidths=0, clip_on=False)


def _field_figure(text: Text, path: Scanpath, probabilities: np.ndarray, title: str) -> Figure:
    n_words = len(text.words)
    targets = np.append(path.words, n_words)
    steps = np.arange(len(targets))
    is_labelled = n_words <= _LABELLED_WORDS
    areas = (8 + 90 * probabilities[steps, targets]) * (1 if is_labelled else 0.08)
    if has_several_lines(text):
        title += "; dotted lines are line breaks"
    with drawing(min(10, 3 + 0.3 * n_words), min(8, 2.2 + 0.16 * len(steps))) as figure:
        axes = figure.subplots()
        extent = (0.5, n_words + 1.5, len(steps) + 0.5, 0.5)
        image = axes.imshow(
            probabilities, cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="none"
        )
        axes.scatter(targets + 1, steps + 1, s=areas, color=ORANGE, linewidths=0, label="fixated; larger if predicted")
        if is_labelled:
            labels = [*text.words, "(end)"]
            axes.set_xticks(range(1, n_words + 2), labels, rotation=50, ha="right", rotation_mode="anchor")
        for last_of_line in np.flatnonzero(np.diff(text.lines or ())):
            axes.axvline(last_of_line + 1.5, color=GREY, linewidth=0.5, linestyle=":")
        axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.set(xlabel="" if is_labelled else "Word", ylabel="Step", title=title)
        figure.legend(loc="outside lower center")
        figure.colorbar(image, label="Activation (probability)")
    return figure


def _eccentricity_figure(table: pd.DataFrame, title: str) -> Figure:
    with drawing(5.5, 3.5) as figure:
        axes = figure.subplots()
        for name, rows in table.groupby("reading"):
            margin = 1.96 * rows["std_error"]
            axes.plot(rows["eccentricity"], rows["activation"], marker="o", markersize=4, label=name)
            axes.fill_between(rows["eccentricity"], rows["activation"] - margin, rows["activation"] + margin, alpha=0.2)
        axes.set(xlabel="Words from the fixated word", ylabel="Activation (probability), 95% interval", title=title)
        axes.set_xticks(table["eccentricity"].unique())
        axes.legend()
    return figure
