"""The page of `inspect` as one HTML file: its scripts, and the scene as JSON."""

import json
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import EDGES, trial_keys
from ..io.columns import LARGEST_EXACT_INTEGER
from ..prepare.lines import LOW_CONFIDENCE
from .changes import Changes
from .layout import layout_caption
from .readers import LONG_MS, SHORT_MS, unusual_cells
from .scene import COLOURS, REACH, TIER, Scene

_SCRIPTS = (
    "page.data.js",
    "page.readers.js",
    "page.marks.js",
    "page.layout.js",
    "page.trial.js",
    "page.change.js",
    "page.js",
)


def page_html(content: dict[str, Any]) -> str:
    """The whole page."""
    folder = files(__package__)
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    # Without a <, no text of the user's can close the element that holds it.
    data = json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return (folder / "page.html").read_text("utf-8").replace("{script}", script).replace("{content}", data)


def scene_content(scene: Scene, readers: pd.DataFrame, trials: pd.DataFrame, numbers: np.ndarray) -> dict[str, Any]:
    """What the scripts draw, with each table as a list for each column. `numbers` places `trials` in the scene."""
    fixations = scene.fixations
    starts = np.flatnonzero(np.diff(fixations["trial"], prepend=-1))
    trials = trials.assign(page=scene.trials["page"].to_numpy()[numbers], start=starts[numbers])
    was_changed = fixations["cleaned_duration"] != fixations["duration"]
    drawn = fixations.drop(columns=["row", "trial", "offset"])
    drawn["cleaned_duration"] = drawn["cleaned_duration"].where(was_changed)
    return {
        "keys": trial_keys(trials),
        "limits": {"short": SHORT_MS, "long": LONG_MS, "confidence": LOW_CONFIDENCE, "tier": TIER, "reach": REACH},
        "colours": COLOURS,
        "regions": list(scene.region_colours().items()),
        "steps": scene.steps,
        "readers": _columns(readers, 4),
        "unusual": _columns(unusual_cells(readers), 0),
        "trials": _columns(trials, 1),
        "pages": [_page(words, scene.lines[number]) for number, words in scene.words.groupby("page")],
        "fixations": _columns(drawn.dropna(axis="columns", how="all"), 2),
    }


def change_content(changes: Changes, numbers: np.ndarray) -> dict[str, Any]:
    """The display changes, in the order of the page's trials."""
    table = changes.marks.assign(bad=changes.is_bad, description=changes.descriptions())
    return {"changes": _columns(table.iloc[numbers], 3)}


def _page(words: pd.DataFrame, lines: pd.Series) -> dict[str, Any]:
    return _columns(words[["word", "region", "line", *EDGES]], 2) | {
        "lines": list(lines.items()),
        "letter": float(words["letter"].iloc[0]),
        "lift": float(words["lift"].iloc[0]),
        "backwards": bool(words["backwards"].iloc[0]),
        "caption": layout_caption(words),
    }


def _columns(table: pd.DataFrame, decimals: int) -> dict[str, list[Any]]:
    return {str(name): _json_values(values, decimals) for name, values in table.items()}


def _json_values(values: pd.Series, decimals: int) -> list[Any]:
    """A column in as few characters as JSON allows: rounded, and whole numbers without their .0."""
    if values.dtype.kind == "f":
        values = values.where(np.isfinite(values)).round(decimals)
        are_whole = (values.dropna() % 1 == 0).all() and not (values.abs() > LARGEST_EXACT_INTEGER).any()
        if are_whole:
            values = values.astype("Int64")
    if values.hasnans:
        return values.to_numpy(dtype=object, na_value=None).tolist()
    return values.tolist()
