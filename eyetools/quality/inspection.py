"""`inspect`: the tables of data quality, and the page that shows them with every trial."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, trial_keys
from ..io import as_text, check_output, replacing
from ..messages import InputError, collect_notes, listing, nearest, require_known, spell
from ..options import option, options_of, pick, takes_options
from ..prepare import read_corpus
from ..prepare.cleaning import Cleaning, apply_cleaning
from ..prepare.read import read_as_recorded, with_assigned_lines
from ..prepare.selection import Selection, apply_selection, listed_trials, wordings
from .checks import reader_table, trial_table
from .html_page import page_html, scene_content
from .scene import Scene, scene_of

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
    _listed: pd.DataFrame  # the keys and `words` of the trials in `exclude_trials`, even those that were left out
    _study: str  # the name under which a browser keeps the page's marks

    def __repr__(self) -> str:
        kinds = self.trials["kinds"].str.split(",").explode().replace("", None).value_counts()
        counts = listing((f"{count:,} {str(kind).replace('_', ' ')}" for kind, count in kinds.items()), len(kinds))
        doubtful = f"{self.trials['doubtful'].sum():,} doubtful trial(s)"
        if counts:
            doubtful += f": {counts}"
        return f"{self._corpus.summary()}.\n{doubtful}."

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
        from .figure import trial_figure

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
        title = f"Reader {row['reader_id']}, text {row['text_id']}"
        if self._corpus.record.get("simulated"):
            title = f"Simulated. {title}"
        if row["doubts"]:
            title += f": {row['doubts']}"
        return trial_figure(self._scene, self._numbers[rows.index[0]], title)

    def save(self, path: str | Path) -> None:
        """Write the page, one HTML file that works offline.

        Parameters
        ----------
        path : path
            A name that ends in .html.
        """
        check_output(path, self._corpus.files, _SUFFIXES)
        _refuse_too_many(self._corpus)
        content = scene_content(self._scene, self.readers, self.trials, self._numbers) | {
            "title": _source_name(self._corpus),
            "summary": str(self),
            "notes": self._notes,
            "wordings": list(wordings(self._corpus).items()),
            "listed": self._listed.to_dict("records"),
            "study": self._study,
        }
        with replacing(path) as scratch:
            scratch.write_text(page_html(content), "utf-8")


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
    listed = options.pop("exclude_trials", None)
    selection, cleaning = Selection(**pick(Selection, options)), Cleaning(**pick(Cleaning, options))
    with collect_notes() as notes:
        # The steps of `read_corpus`, with the quick ones first, so that a refusal comes before the long ones.
        whole = read_as_recorded(source, options)
        whole.require_fixations("Inspecting")
        check_output(output, whole.files, _SUFFIXES)
        marks = _listed_marks(whole, listed)
        corpus = apply_selection(whole, selection)
        if output is not None:
            _refuse_too_many(corpus)
        source_words = corpus.require_fixations("Inspecting")["word_index"]
        if options.get("assign_lines"):
            # Lines are found from all the trials, as every other command finds them.
            corpus = with_assigned_lines(whole, options)
            with collect_notes(quiet=True):
                corpus = apply_selection(corpus, selection)
        study = _study_name(whole, marks)
        del whole
        scene = scene_of(corpus, apply_cleaning(corpus, cleaning), source_words)
        trials = trial_table(scene)
        readers = reader_table(corpus, scene, trials, accuracy)
    keys = trial_keys(trials)
    trials["marked"] = pd.MultiIndex.from_frame(trials[keys]).isin(pd.MultiIndex.from_frame(marks[keys]))
    trials = trials.sort_values("severity", ascending=False, kind="stable")
    numbers = trials.index.to_numpy()
    inspection = Inspection(readers, trials.reset_index(drop=True), corpus, scene, notes, numbers, marks, study)
    if output is not None:
        inspection.save(output)
    return inspection


def _refuse_too_many(corpus: Corpus) -> None:
    count = len(corpus.require_fixations("Inspecting"))
    if count > MOST_FIXATIONS:
        raise InputError(
            f"A page holds at most {MOST_FIXATIONS:,} fixations, and there are {count:,}. "
            f"Make a page for each group of readers, leaving the others out with {spell('exclude')}."
        )


def _listed_marks(whole: Corpus, listed: Any) -> pd.DataFrame:
    """The keys and `words` of the trials that a table lists, found before any reader or trial is left out."""
    every = whole.require_fixations("Inspecting")
    if listed is None:
        return every[trial_keys(every)].iloc[:0].assign(words="")
    flags = listed_trials(whole, listed, as_numbered=True).flags
    marks = every.loc[flags, trial_keys(every)].drop_duplicates()
    return marks.assign(words=marks["text_id"].map(wordings(whole)))


def _source_name(corpus: Corpus) -> str:
    return Path(str(corpus.record.get("source", ""))).name


def _study_name(whole: Corpus, marks: pd.DataFrame) -> str:
    """A digest of the data and of the marks that were given. It is the same under any cleaning or selection."""
    every = whole.require_fixations("Inspecting")
    digest = hashlib.sha256(_source_name(whole).encode("utf-8", "replace"))
    for table in (every[[*trial_keys(every), "duration"]], whole.words[["text_id", "word"]], marks):
        digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:32]
