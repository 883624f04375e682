"""Where the words and the fixations of every trial were on the screen, and one trial as a figure."""

import unicodedata
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..corpus import EDGES, Corpus, layout_column, layout_indices, shown_rows, time_order, trial_keys
from ..io import as_text, find_column, look_up, numbers
from ..prepare.lines import fixation_lines, wrap
from ..record import rows_as_read, rows_in, steps_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LETTER = 12.0  # pixels, where the source gives none
_LINE_WIDTH = 90  # letters, where it gives no lines either
_LINE_HEIGHT = 4.5  # letter widths
REGION_COLOURS = ("#FCE3A8", "#BFE6D8", "#CFE3F5", "#F1D3E4", "#E2DDF3", "#F8D0BC")


@dataclass(frozen=True)
class Scene:
    """A corpus in pixels. A page is one layout of one text.

    Attributes
    ----------
    words
        A row for each word of each `page`, with its box, `line` and `region`, and `letter`, the page's letter width.
        `has_x` and `has_y` say whether the page's horizontal and vertical positions are the screen's.
    fixations
        In time order: `trial`, `word_index`, `x`, `recorded_y`, `line_y` (the middle of its line), `duration`,
        `cleaned_duration`, `line`, `line_confidence`, `row` in the corpus, and `removed_by`, a place in `steps` or -1.
    trials
        Each trial's keys, `page` and `n_words`.
    steps
        The steps of cleaning, in words.
    """

    words: pd.DataFrame
    fixations: pd.DataFrame
    trials: pd.DataFrame
    steps: list[str]


def scene_of(corpus: Corpus, cleaned: Corpus) -> Scene:
    """The scene of a corpus, with what became of each fixation in `cleaned`."""
    every = corpus.require_fixations("Inspecting")
    shown = corpus.shown_words()
    shown["page"] = shown.groupby(["text_id", "layout_index"], sort=False).ngroup()
    regions = as_text(corpus.words["region"]) if "region" in corpus.words else None
    shown["region"] = look_up(shown, corpus.words.assign(region=regions).set_index(["text_id", "word_index"]))["region"]
    pages = shown.drop_duplicates("page").set_index(["text_id", "layout_index"])[["page"]]
    page = look_up(every.assign(layout_index=layout_indices(every)), pages)["page"].to_numpy()
    rows, x, y = shown_rows(shown, every), _coordinate(every, "x"), _coordinate(every, "y")
    heights = pd.Series(y[rows >= 0]).groupby([page[rows >= 0], shown["line"].to_numpy()[rows[rows >= 0]]]).median()
    words = pd.concat([_laid_out(one, heights.get(number)) for number, one in shown.groupby("page")])
    words["has_y"] &= np.isfinite(y).any()

    fixated = words.reindex(rows).reset_index(drop=True)
    of_page = words.drop_duplicates("page").set_index("page").loc[page]
    assigned = fixation_lines(corpus).get("line", fixated["line"]).astype("float64").to_numpy()
    line = np.where(np.isnan(assigned), fixated["line"], assigned)
    middles = ((words["top"] + words["bottom"]) / 2).groupby([words["page"], words["line"].astype("float64")]).median()
    removed_by, steps = _removals(corpus, cleaned)
    durations = np.full(len(every), np.nan)
    durations[removed_by < 0] = cleaned.require_fixations("Inspecting")["duration"]
    table = {
        "word_index": every["word_index"].to_numpy("float64", na_value=np.nan),
        "x": np.where(of_page["has_x"] & ~np.isnan(x), x, _x_from_landing(fixated, layout_column(every, "landing"))),
        "recorded_y": np.where(of_page["has_y"], y, np.nan),
        "line_y": middles.reindex(pd.MultiIndex.from_arrays([page, line])).to_numpy(),
        "duration": every["duration"].to_numpy("float64", na_value=np.nan),
        "cleaned_duration": durations,
        "line": line,
        "line_confidence": layout_column(every, "line_confidence"),
        "removed_by": removed_by,
    }
    order, trial = time_order(every)
    firsts = order[np.flatnonzero(np.diff(trial, prepend=-1))]
    trials = every[trial_keys(every)].iloc[firsts].reset_index(drop=True).assign(page=page[firsts])
    trials["n_words"] = trials["page"].map(words.groupby("page").size())
    return Scene(words, pd.DataFrame(table).iloc[order].assign(trial=trial).reset_index(names="row"), trials, steps)


def _coordinate(fixations: pd.DataFrame, axis: str) -> np.ndarray:
    name = find_column(fixations, axis) or find_column(fixations, f"CURRENT_FIX_{axis.upper()}")
    return numbers(fixations[name], "The fixations").to_numpy() if name else np.full(len(fixations), np.nan)


def _cells(word: str) -> int:
    """A word's width in a fixed-width font, where an accent takes no room and a Chinese character twice as much."""
    return sum((unicodedata.category(c) != "Mn") + (unicodedata.east_asian_width(c) in "WF") for c in word)


def _laid_out(page: pd.DataFrame, heights: pd.Series | None) -> pd.DataFrame:
    """One page with every box filled in. `heights` is the median y of the fixations on each line."""
    left, right, top, bottom, lines = (page[name].to_numpy() for name in (*EDGES, "line"))
    cells = np.array([_cells(word) + 1 for word in page["word"]])
    backwards = sum(unicodedata.bidirectional(word[0]) in ("R", "AL") for word in page["word"]) * 2 > len(page)
    has_x, has_y = np.isfinite(left + right).all(), np.isfinite(top + bottom).all()
    if np.isnan(lines).any():
        turns = np.diff(left, prepend=left[0]) * (-1 if backwards else 1) < 0
        lines = np.cumsum(turns) + 1 if has_x else np.array(wrap(list(page["word"]), _LINE_WIDTH))
    if not has_x:
        ends = pd.Series(cells).groupby(lines).cumsum().to_numpy() * _LETTER
        left, right = (-ends, cells * _LETTER - ends) if backwards else (ends - cells * _LETTER, ends)
    letter = max(float(np.median((right - left) / cells)), 1e-6)
    if not (has_x and has_y):
        middles, spacing = (lines - lines.min()) * _LINE_HEIGHT * letter, _LINE_HEIGHT * letter
        found = heights.reindex(np.unique(lines)) if has_x and heights is not None else pd.Series([np.nan])
        if has_y := bool(found.notna().all() and (np.diff(found) > letter).all()):
            middles, spacing = found[lines].to_numpy(), np.diff(found).min(initial=spacing)
        top, bottom = middles - spacing / 2, middles + spacing / 2
    boxes = dict(zip(EDGES, (left, right, top, bottom), strict=True))
    return page.assign(**boxes, line=lines, cells=cells, letter=letter, backwards=backwards, has_x=has_x, has_y=has_y)


def _x_from_landing(words: pd.DataFrame, landing: np.ndarray) -> np.ndarray:
    share = np.clip(np.nan_to_num(landing / (words["word"].str.len() + 1), nan=0.5), 0, 1)
    share = np.where(words["backwards"].eq(True), 1 - share, share)
    return (words["left"] + share * (words["right"] - words["left"])).to_numpy()


def _removals(corpus: Corpus, cleaned: Corpus) -> tuple[np.ndarray, list[str]]:
    as_read = rows_as_read(corpus.record, len(corpus.require_fixations("Inspecting")))
    steps = [step for step in steps_of(cleaned.record)[len(steps_of(corpus.record)) :] if step.rows]
    removed_by = np.full(len(as_read), -1)
    for number, step in enumerate(steps):
        removed_by[np.isin(as_read, rows_in(step.rows))] = number
    return removed_by, [step.step.replace("_", " ") + (f", {step.ms:g} ms" if step.ms else "") for step in steps]


def layout_caption(page: pd.DataFrame) -> str:
    """How far a drawing of this page can be taken for the screen."""
    if not page["has_x"].iloc[0]:
        return "The source has no boxes, so the layout is a sketch."
    return "" if page["has_y"].iloc[0] else "The source has no y for these lines, so each fixation is on its word's."


def trial_figure(scene: Scene, trial: int, title: str) -> "Figure":
    """One trial on its layout. A circle's area is its duration, and a cross is a fixation that cleaning removed."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch, Rectangle

    from ..style import BLUE, GREY, RED, drawing, fonts_for

    words = scene.words[scene.words["page"] == scene.trials["page"].iloc[trial]]
    path = scene.fixations[scene.fixations["trial"] == trial]
    moved = path["line_confidence"].notna()
    path = path.assign(y=path["recorded_y"].mask(moved).fillna(path["line_y"] - 1.4 * words["letter"].iloc[0]))
    drawn, letter = path.dropna(subset=["x", "y"]), float(words["letter"].iloc[0])
    xs, ys = np.r_[words["left"], words["right"]], np.r_[words["top"], words["bottom"]]
    # A fixation far off the screen must not shrink the text to nothing.
    (x0, x1), (y0, y1) = (
        (
            max(min(v.min(), seen.min()), v.min() - 8 * letter) - letter,
            min(max(v.max(), seen.max()), v.max() + 8 * letter) + letter,
        )
        for v, seen in ((xs, np.r_[xs, drawn["x"]]), (ys, np.r_[ys, drawn["y"]]))
    )
    inches = min(10 / (x1 - x0), 12 / (y1 - y0), 0.16 / letter)
    width, height = max((x1 - x0) * inches, 6), (y1 - y0) * inches + 1.2
    colours = dict(zip(words["region"].dropna().unique(), REGION_COLOURS * len(words), strict=False))
    with drawing(width, height) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0.55 / height, (x1 - x0) * inches / width, 1 - 1.2 / height))
        font = {
            "color": "#555",
            "size": letter * inches * 72 / 0.62,
            "family": fonts_for("".join(words["word"]), "DejaVu Sans Mono"),
        }
        for word in words.to_dict("records"):
            size = (word["right"] - word["left"], word["bottom"] - word["top"])
            fill = colours.get(word["region"], "none")
            axes.add_patch(Rectangle((word["left"], word["top"]), *size, facecolor=fill, edgecolor="#DDD", lw=0.4))
            fitted = font | {"size": font["size"] * min(1, size[0] / (max(word["cells"] - 1, 1) * letter))}
            axes.text(
                word["left"] + size[0] / 2, word["top"] + size[1] / 2, word["word"], fitted, ha="center", va="center"
            )
        kept, removed = drawn[drawn["removed_by"] < 0], drawn[drawn["removed_by"] >= 0]
        axes.vlines(drawn["x"], drawn["recorded_y"].where(moved), drawn["y"], color=GREY, linewidth=0.5, linestyle=":")
        axes.plot(kept["x"], kept["y"], color=BLUE, linewidth=0.6, alpha=0.6)
        area = kept["cleaned_duration"].fillna(200).clip(upper=1500) / 200 * (1.1 * font["size"]) ** 2
        axes.scatter(kept["x"], kept["y"], s=area, color=BLUE, alpha=0.3, linewidths=0)
        axes.scatter(removed["x"], removed["y"], marker="x", color=RED, s=18, linewidths=1)
        label = {"size": 0.5 * font["size"], "color": "#003A5C", "weight": "bold"}
        for number, point in kept.assign(number=kept.index - path.index[0] + 1).set_index("number").iterrows():
            axes.text(point["x"], point["y"], str(number), label, ha="center", va="center", clip_on=True)
        axes.set(xlim=(x0, x1), ylim=(y1, y0))
        axes.axis("off")
        key: list[Patch | Line2D] = [Patch(color=colour, label=name) for name, colour in list(colours.items())[:6]]
        key += [Line2D([], [], color=RED, marker="x", linestyle="", label="removed by cleaning")] * bool(len(removed))
        key += [Line2D([], [], color=GREY, linestyle=":", label="from the recorded y")] * bool(moved.any())
        figure.legend(handles=key, loc="lower left", ncols=max(len(key), 1))
        unplaced = f" {len(path) - len(drawn)} fixation(s) off the text have no position." * (len(drawn) < len(path))
        figure.suptitle(f"{title}\n{layout_caption(words)}{unplaced}".strip(), x=0.01, ha="left", size=9, wrap=True)
    return figure
