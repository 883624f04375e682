"""`inspect`: the tables of data quality, and the page that shows them with every trial."""

import json
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..corpus import EDGES, Corpus, trial_keys
from ..io import as_text, check_output, replacing
from ..messages import InputError, collect_notes, listing, nearest, require_known, spell
from ..options import option, options_of, pick, takes_options
from ..prepare import read_corpus
from ..prepare.cleaning import Cleaning, apply_cleaning
from ..prepare.selection import listed_trials, wordings
from .checks import LONG_MS, LOW_CONFIDENCE, SHORT_MS, reader_table, trial_table
from .scene import REGION_COLOURS, Scene, layout_caption, scene_of, trial_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FIXATIONS = 3_000_000  # on one page, which then has about 100 MB
_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True, repr=False)
class Inspection:
    """The quality of a corpus. Print it for a summary.

    Attributes
    ----------
    readers, trials : DataFrame
        A row for each reader, and one for each trial with the doubtful ones first. docs/inspect.md has the columns.
    """

    readers: pd.DataFrame
    trials: pd.DataFrame
    _corpus: Corpus
    _scene: Scene
    _notes: list[str]
    _numbers: np.ndarray  # for each row of `trials`, its trial in the scene

    def __repr__(self) -> str:
        kinds = self.trials["kinds"].str.split(",").explode().replace("", None).value_counts()
        counts = listing((f"{count:,} {str(kind).replace('_', ' ')}" for kind, count in kinds.items()), len(kinds))
        doubtful = self.trials["doubtful"].sum()
        return f"{self._corpus.summary()}.\n{doubtful:,} doubtful trial(s){f': {counts}' * bool(doubtful)}."

    def plot(self, reader: Any = None, text: Any = None, trial: Any = None) -> "Figure":
        """Draw one trial on its layout.

        Parameters
        ----------
        reader, text, trial : str or int, optional
            The trial's `reader_id`, `text_id` and `trial_id`. Of several trials that fit, the most doubtful is drawn.

        Returns
        -------
        matplotlib.figure.Figure
        """
        rows = self.trials
        for name, value in {"reader_id": reader, "text_id": text, "trial_id": trial}.items():
            if value is None:
                continue
            if name not in rows:
                raise InputError("No reader read a text twice, so there is no trial_id. Name the reader and the text.")
            wanted = as_text(pd.Series([value])).iloc[0]
            if wanted not in set(rows[name]):
                raise InputError(f"No such trial has the {name} {wanted}. {nearest(wanted, rows[name].unique())}")
            rows = rows[rows[name] == wanted]
        row = rows.iloc[0]
        title = (
            "Simulated. " * bool(self._corpus.record.get("simulated"))
            + f"Reader {row['reader_id']}, text {row['text_id']}"
        )
        return trial_figure(
            self._scene, self._numbers[rows.index[0]], title + f": {row['doubts']}" * bool(row["doubts"])
        )

    def save(self, path: str | Path) -> None:
        """Write the page, one HTML file that works offline.

        Parameters
        ----------
        path : path
            A name that ends in .html.
        """
        check_output(path, self._corpus.files, _SUFFIXES)
        if (count := len(self._scene.fixations)) > MOST_FIXATIONS:
            raise InputError(
                f"A page holds at most {MOST_FIXATIONS:,} fixations, and there are {count:,}. "
                f"Make a page for each group of readers, leaving the others out with {spell('exclude')}."
            )
        page, script = ((files(__package__) / name).read_text("utf-8") for name in ("page.html", "page.js"))
        # Without a <, no text of the user's can close the element that holds it.
        content = json.dumps(self._content(), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        with replacing(path) as scratch:
            scratch.write_text(page.replace("{script}", script).replace("{content}", content), "utf-8")

    def _content(self) -> dict[str, Any]:
        scene, path = self._scene, self._scene.fixations
        pages = [
            {name: _plain(page[name], 1) for name in ("word", "region", "cells", *EDGES)}
            | {"letter": page["letter"].iloc[0], "caption": layout_caption(page)}
            for _, page in scene.words.groupby("page")
        ]
        starts = np.flatnonzero(np.diff(path["trial"], prepend=-1))
        trials = self.trials.assign(page=scene.trials["page"].to_numpy()[self._numbers], start=starts[self._numbers])
        merged = path["cleaned_duration"].where(path["cleaned_duration"] != path["duration"])
        drawn = path.drop(columns=["row", "trial", "line"]).assign(cleaned_duration=merged)
        return {
            "title": Path(str(self._corpus.record.get("source", ""))).name,
            "summary": str(self),
            "notes": self._notes,
            "keys": trial_keys(self.trials),
            "wordings": list(wordings(self._corpus).items()),
            "limits": {"short": SHORT_MS, "long": LONG_MS, "confidence": LOW_CONFIDENCE},
            "colours": REGION_COLOURS,
            "steps": scene.steps,
            "readers": {name: _plain(values, 4) for name, values in self.readers.items()},
            "trials": {name: _plain(values, 1) for name, values in trials.items()},
            "pages": pages,
            "fixations": {name: _plain(values, 2) for name, values in drawn.dropna(axis=1, how="all").items()},
        }


def _plain(values: pd.Series, decimals: int) -> list[Any]:
    if values.dtype.kind == "f":
        values = values.where(np.isfinite(values)).round(decimals)
        values = values.astype("Int64") if (values.dropna() % 1 == 0).all() else values
    return values.to_numpy(dtype=object, na_value=None).tolist() if values.hasnans else values.tolist()


@takes_options(read_corpus)
def inspect(
    source: Any,
    output: str | Path | None = None,
    *,
    accuracy: str | None = option(
        None,
        "The column that has 1 for a right answer and 0 for a wrong one. By default, accuracy or correct.",
        "COLUMN",
    ),
    **options: Any,
) -> Inspection:
    """Report the quality of each reader's data, find the doubtful trials, and draw every trial.

    Fixations that the options of cleaning remove are shown as removed. Trials in `exclude_trials` are shown as marked,
    so that the page saves them again.

    Parameters
    ----------
    source : path, DataFrame, dict or Corpus
        Anything with fixations that `read_corpus` takes.
    output : path, optional
        The HTML page to write.

    Returns
    -------
    Inspection
        With the tables `readers` and `trials`, `plot` for one trial's figure, and `save` for the page.
    """
    require_known("option", options, options_of(inspect))
    check_output(output, suffixes=_SUFFIXES)
    cleaning, listed = pick(Cleaning, options), options.pop("exclude_trials", None)
    with collect_notes() as notes:
        corpus = read_corpus(source, **{name: value for name, value in options.items() if name not in cleaning})
        corpus.require_fixations("Inspecting")
        scene = scene_of(corpus, apply_cleaning(corpus, Cleaning(**cleaning)))
        trials = trial_table(scene)
        readers = reader_table(corpus, scene, trials, accuracy)
    first_rows = scene.fixations.drop_duplicates("trial")["row"].to_numpy()
    trials["marked"] = False if listed is None else listed_trials(corpus, listed, as_numbered=True).flags[first_rows]
    trials = trials.sort_values("severity", ascending=False, kind="stable")
    inspection = Inspection(readers, trials.reset_index(drop=True), corpus, scene, notes, trials.index.to_numpy())
    if output is not None:
        inspection.save(output)
    return inspection
