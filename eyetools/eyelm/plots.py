"""EyeLM's figures: scanpaths, the activation field, and activation by eccentricity."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..compute.runtime import Runtime
from ..corpus import Text
from ..io import check_output
from ..messages import InputError, nearest, require_choice, spell
from ..options import DEVICE, EYELM, LANGUAGE, SEED, option, takes_options
from ..prepare import read_corpus
from ..prepare.lines import is_right_to_left, wrap
from ..style import BLUE, FIGURE_SUFFIXES, GREY, ORANGE, drawing, drawn_widths, fonts_for, save_figure
from .config import MOST_SEED, bounded
from .data import Dataset, Scanpath
from .model import EyeLM
from .stimuli import area_widths, stimuli_of

KINDS = ("scanpath", "field", "eccentricity")
MOST_WORDS = 500
_LINE_LETTERS = 72  # where a text's lines are unknown
_PANEL_INCHES = 6.5
_LETTER = 0.602  # the width of a letter of the monospace font, over its size
_LABELLED_WORDS = 40
_SIMULATED_TRIALS = 500  # behind the eccentricity curve of texts without fixations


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
    from .score import by_eccentricity, field
    from .simulate import generate, requests_for

    kind, seed = require_choice(spell("kind"), kind, KINDS), bounded("seed", seed, 0, MOST_SEED)
    corpus, model, runtime = read_corpus(source), EyeLM.load(eyelm), Runtime(device)
    check_output(output, corpus.files, FIGURE_SUFFIXES)
    data = Dataset.of(corpus, language)
    ids = {key: key for key in data.texts}  # the id of the text of each layout
    if corpus.fixations is not None:
        ids |= {path.text_id: corpus.fixations["text_id"].iloc[path.rows[0]] for path in data.paths}
    data = _chosen(data, ids, _as_id(text), _as_id(reader), one=kind != "eccentricity")
    model.note_unlike(data)
    texts, paths = data.texts, data.paths
    network, stimuli = model.network(runtime), stimuli_of(data, model.config, runtime)
    who = "Simulated reader" if corpus.record.get("simulated") else "Reader"
    shown = {f"{who} {path.reader_id}": path for path in paths[:1]}
    if kind == "scanpath" or not paths:
        count = -(-_SIMULATED_TRIALS // len(texts)) if kind == "eccentricity" else 1
        requests = requests_for(texts, range(count), model.config.typical_readers, seed)
        simulated = [one.path for one in generate(network, stimuli, requests, seed)]
        shown["Simulated by EyeLM"] = simulated[0]
    label, path = next(iter(shown.items()))
    if kind == "scanpath":
        figure = _scanpaths(texts[path.text_id], shown)
    elif kind == "field":
        activation = field(network, stimuli[path.text_id], path)
        figure = _field(texts[path.text_id], path, activation, f"{label}, text {ids[path.text_id]}")
    else:
        real = paths and not corpus.record.get("simulated")
        title = f"{len(paths or simulated):,} {'recorded' if real else 'simulated'} trials"
        figure = _eccentricity(by_eccentricity(network, stimuli, paths or simulated), title)
    if output is not None:
        save_figure(figure, output)
    return figure


def _as_id(value: str | float | None) -> str | None:
    return None if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _chosen(data: Dataset, ids: dict[str, str], text: str | None, reader: str | None, one: bool) -> Dataset:
    """The trials of that text and reader, or only the first. Where there are none, the texts without trials."""
    if text is not None and text not in ids.values():
        raise InputError(f"There is no text {text}. {nearest(text, dict.fromkeys(ids.values()))}")
    keys = [key for key in ids if text in (None, ids[key])][: 1 if one else None]
    data = replace(data, paths=[path for path in data.paths if text in (None, ids[path.text_id])])
    if reader is not None and reader not in data.readers:
        known = nearest(reader, data.readers) if data.paths else f"Leave {spell('reader')} out."
        raise InputError(f"No reader {reader} has fixations on {'text ' + text if text else 'these texts'}. {known}")
    paths = [path for path in data.paths if reader in (None, path.reader_id)][: 1 if one else None]
    data = data.only(paths) if paths else replace(data, texts={key: data.texts[key] for key in keys})
    key, first = next(iter(data.texts.items()))
    if one and (size := len(first.words)) > MOST_WORDS:
        raise InputError(f"Text {ids[key]} has {size} words, and a figure holds {MOST_WORDS}. Choose a shorter text.")
    return data


def _scanpaths(text: Text, paths: dict[str, Scanpath]) -> Figure:
    """Each scanpath under the text's lines. The unit of x is a letter of the monospace font."""
    fonts = fonts_for(" ".join(text.words), "DejaVu Sans Mono")
    lines = np.array(text.lines or wrap(text.words, _LINE_LETTERS if text.spaced else _LINE_LETTERS // 2)) - 1
    widths = _drawn_widths(text, fonts)
    rights = pd.Series(widths).groupby(lines).cumsum().to_numpy()
    leftwards = is_right_to_left(text.words)
    count, span = lines[-1] + 1, max(30, rights.max()) + 2
    inches = _PANEL_INCHES * min(2, max(1, span / (_LINE_LETTERS + 2)))
    rows, columns = (len(paths), 1) if count <= 2 or inches > 1.3 * _PANEL_INCHES else (1, len(paths))
    size = 72 * (inches - 0.2) / span / _LETTER
    placing: dict[str, Any] = {"ha": "left" if leftwards else "right", "va": "baseline", "in_layout": False}
    with drawing(inches * columns, rows * min(24, max(2.4, 0.55 * count)) + 0.3) as figure:
        panels = figure.subplots(rows, columns, squeeze=False).ravel()
        for axes, (title, path) in zip(panels, paths.items(), strict=True):
            for word, line, right in zip(text.words, lines, rights, strict=True):
                axes.text(right, line, word, family=fonts, size=size, **placing)
            shares = np.nan_to_num(path.landings / area_widths(text)[path.words], nan=0.5)
            x = rights[path.words] - (1 - shares) * widths[path.words]
            _draw_fixations(axes, x, lines[path.words], path.durations, count, title.endswith("EyeLM"))
            axes.set(xlim=(span - 1, -1) if leftwards else (-1, span - 1), ylim=(count - 0.05, -0.22))
            axes.set_title(title, loc="left")
            axes.axis("off")
        wrapped = " The lines on the screen are unknown, so the text is wrapped." * bool(count > 1 and not text.lines)
        figure.supxlabel(f"Time runs down under each line. A circle's area is the duration.{wrapped}", size=8)
    return figure


def _drawn_widths(text: Text, fonts: list[str]) -> np.ndarray:
    """Each word's width in these fonts, with the space before it."""
    if len(fonts) == 1:
        return area_widths(text).astype(np.float64)
    return np.array(drawn_widths(text.words, fonts)) / _LETTER + (1 if text.spaced else 0.2)


def _draw_fixations(
    axes: Axes, x: np.ndarray, line: np.ndarray, durations: np.ndarray, count: int, simulated: bool
) -> None:
    colour, on_line = ORANGE if simulated else BLUE, pd.Series(line).groupby(line)
    y = line + 0.1 + (0.78 if count == 1 else 0.6) * (on_line.cumcount() / on_line.transform("size")).to_numpy()
    for n in range(len(x) - 1):
        alpha = 0.9 if line[n] == line[n + 1] else 0.15
        axes.plot(x[n : n + 2], y[n : n + 2], color=colour, linewidth=0.9, alpha=alpha)
    area = np.nan_to_num(durations, nan=200) / (2.5 if count <= 2 else 10)
    axes.scatter(x, y, s=area, color=colour, alpha=0.6, linewidths=0, clip_on=False)


def _field(text: Text, path: Scanpath, probabilities: np.ndarray, title: str) -> Figure:
    size, targets = len(text.words), np.append(path.words, len(text.words))
    steps, labelled = np.arange(len(targets)), size <= _LABELLED_WORDS
    with drawing(min(10, 3 + 0.3 * size), min(8, 2.2 + 0.16 * len(steps))) as figure:
        axes = figure.subplots()
        extent = (0.5, size + 1.5, len(steps) + 0.5, 0.5)
        image = axes.imshow(
            probabilities, cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="none"
        )
        area = (8 + 90 * probabilities[steps, targets]) * (1 if labelled else 0.08)
        axes.scatter(targets + 1, steps + 1, s=area, color=ORANGE, linewidths=0, label="fixated; larger if predicted")
        if labelled:
            slanted: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
            axes.set_xticks(range(1, size + 2), [*text.words, "(end)"], **slanted)
        for last in np.flatnonzero(np.diff(text.lines or ())):
            axes.axvline(last + 1.5, color=GREY, linewidth=0.5, linestyle=":")
        axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.set(xlabel="" if labelled else "Word", ylabel="Step")
        if max(text.lines or [1]) > 1:
            title += "; dotted lines are line breaks"
        axes.set_title(title)
        figure.legend(loc="outside lower center")
        figure.colorbar(image, label="Activation (probability)")
    return figure


def _eccentricity(table: pd.DataFrame, title: str) -> Figure:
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
