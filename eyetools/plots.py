"""EyeLM's figures: scanpaths, the activation field, and activation by eccentricity."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .arguments import require_choice, whole_number
from .errors import InputError, nearest
from .eyelm import EyeLM
from .eyelm.activation import by_eccentricity, field
from .eyelm.generation import Request, generate
from .eyelm.scanpaths import Scanpath, scanpaths
from .eyelm.stimuli import area_widths, prepare
from .figures import BLUE, FIGURE_SUFFIXES, ORANGE, drawing, save_figure
from .formats import read_corpus
from .runtime import Runtime
from .tables import check_output
from .text import Text

KINDS = ("scanpath", "field", "eccentricity")
MOST_WORDS = 500
_LINE_LETTERS = 72
_PANEL_INCHES = 6.5
_MONOSPACE_ASPECT = 0.602  # a letter's width over the font's size
_LABELLED_WORDS = 40
_SIMULATED_TRIALS = 500  # behind the eccentricity curve of texts without fixations


def plot(
    source: Any,
    kind: str = "scanpath",
    output: str | Path | None = None,
    *,
    text: str | int | None = None,
    reader: str | int | None = None,
    eyelm: str | Path | EyeLM | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Figure:
    """Draw one of EyeLM's figures, and with `output` save it as png, svg or pdf.

    `scanpath` is a reader's beside a simulated one, `field` the probability of each word at each step, and
    `eccentricity` that probability by distance from the fixated word. `text` and `reader` are ids. A source without
    fixations is read by simulated readers.
    """
    require_choice("kind", kind, KINDS)
    corpus, model, runtime = read_corpus(source), EyeLM.load(eyelm), Runtime(device)
    check_output(output, corpus.files, FIGURE_SUFFIXES)
    recorded = [] if corpus.fixations is None else scanpaths(corpus.fixations)
    texts, paths = _chosen(corpus.texts(), recorded, _as_id(text), _as_id(reader), one=kind != "eccentricity")
    network, stimuli = model.network(runtime), prepare(texts, model.config, runtime)
    who = "Simulated reader" if corpus.record.get("simulated") else "Reader"
    shown = {f"{who} {path.reader_id}": path for path in paths[:1]}
    if kind == "scanpath" or not paths:
        count = -(-_SIMULATED_TRIALS // len(texts)) if kind == "eccentricity" else 1
        requests = [Request(text_id, number) for text_id in texts for number in range(count)]
        simulated = [one.path for one in generate(network, stimuli, requests, whole_number("seed", seed))]
        shown["Simulated by EyeLM"] = simulated[0]
    label, path = next(iter(shown.items()))
    if kind == "scanpath":
        figure = _scanpaths(texts[path.text_id], shown)
    elif kind == "field":
        figure = _field(texts[path.text_id], path, field(network, stimuli[path.text_id], path), label)
    else:
        real = paths and not corpus.record.get("simulated")
        title = f"{len(paths or simulated):,} {'recorded' if real else 'simulated'} trials"
        figure = _eccentricity(by_eccentricity(network, stimuli, paths or simulated), title)
    if output is not None:
        save_figure(figure, output)
    return figure


def _as_id(value: str | float | None) -> str | None:
    return None if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _chosen(
    texts: dict[str, Text], paths: list[Scanpath], text: str | None, reader: str | None, one: bool
) -> tuple[dict[str, Text], list[Scanpath]]:
    if text is not None:
        if text not in texts:
            raise InputError(f"There is no text {text}. {nearest(text, texts)}")
        texts, paths = {text: texts[text]}, [path for path in paths if path.text_id == text]
    if reader is not None:
        if reader not in (readers := dict.fromkeys(path.reader_id for path in paths)):
            known = nearest(reader, readers) if readers else "Leave the reader out."
            raise InputError(
                f"No reader {reader} has fixations on {'text ' + text if text else 'these texts'}. {known}"
            )
        paths = [path for path in paths if path.reader_id == reader]
    if not one:
        read = {path.text_id for path in paths} or texts.keys()
        return {text_id: texts[text_id] for text_id in texts if text_id in read}, paths
    text = paths[0].text_id if paths else next(iter(texts))
    if (size := len(texts[text].words)) > MOST_WORDS:
        raise InputError(f"Text {text} has {size} words, and a figure holds {MOST_WORDS}. Choose a shorter text.")
    return {text: texts[text]}, paths[:1]


def _scanpaths(text: Text, paths: dict[str, Scanpath]) -> Figure:
    limit = _LINE_LETTERS if text.spaced else _LINE_LETTERS // 2
    lines, lefts = _wrap(area_widths(text), limit)
    count = lines[-1] + 1
    rows, columns = (len(paths), 1) if count <= 2 else (1, len(paths))
    with drawing(_PANEL_INCHES * columns, rows * max(2.4, 0.55 * count) + 0.3) as figure:
        panels = figure.subplots(rows, columns, squeeze=False).ravel()
        span = min(limit, max(30, (lefts + area_widths(text)).max())) + 2
        size = 72 * (_PANEL_INCHES - 0.2) / span / (_MONOSPACE_ASPECT if text.spaced else 1.05)
        for axes, (title, path) in zip(panels, paths.items(), strict=True):
            for word, line, right in zip(text.words, lines, lefts + area_widths(text), strict=True):
                axes.text(right, line, word, family="monospace", size=size, ha="right", va="baseline", in_layout=False)
            _draw_fixations(axes, text, path, lines, lefts, ORANGE if title.endswith("EyeLM") else BLUE)
            axes.set(xlim=(-1, span - 1), ylim=(count - 0.05, -0.22))
            axes.set_title(title, loc="left")
            axes.axis("off")
        figure.supxlabel("Time runs down under each line. A circle's area is the fixation's duration.", size=8)
    return figure


def _wrap(widths: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Each word's line, and its left edge on that line."""
    lines, lefts, line, left = [], [], 0, 0.0
    for width in widths:
        if left and left + width > limit:
            line, left = line + 1, 0.0
        lines.append(line)
        lefts.append(left)
        left += width
    return np.array(lines), np.array(lefts)


def _draw_fixations(axes: Axes, text: Text, path: Scanpath, lines: np.ndarray, lefts: np.ndarray, colour: str) -> None:
    line = lines[path.words]
    x = lefts[path.words] + np.where(np.isnan(path.landings), area_widths(text)[path.words] / 2, path.landings)
    on_line = pd.Series(line).groupby(line)
    y = line + 0.1 + 0.6 * (on_line.cumcount() / on_line.transform("size")).to_numpy() * (1.3 if not lines[-1] else 1)
    for n in range(len(path) - 1):
        axes.plot(
            x[n : n + 2], y[n : n + 2], color=colour, linewidth=0.9, alpha=0.9 if line[n] == line[n + 1] else 0.15
        )
    area = np.nan_to_num(path.durations, nan=200) / (2.5 if lines[-1] < 2 else 10)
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
            axes.set_xticks(range(1, size + 2), [*text.words, "(end)"], rotation=50, ha="right", rotation_mode="anchor")
        axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.set(xlabel="" if labelled else "Word", ylabel="Step", title=f"{title}, text {path.text_id}")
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
