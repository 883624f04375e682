"""`inspect`: the tables of data quality, and the page that shows them with every trial."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, trial_keys
from ..formats.source import TableSource
from ..io import as_text, check_output, replacing
from ..ledger import rows_as_read
from ..messages import InputError, collect_notes, listing, nearest, spell
from ..options import option, option_group, parse_options, takes_options
from ..prepare import CorpusOptions, CorpusSource, read_corpus
from ..prepare.cleaning import apply_cleaning
from ..prepare.read import read_as_recorded, with_assigned_lines
from ..prepare.selection import apply_selection
from ..prepare.trial_list import listed_rows, wordings
from .changes import Changes, changes_of
from .doubts import trial_table
from .html_page import change_content, page_html, scene_content
from .readers import reader_table
from .scene import Scene, scene_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FIXATIONS = 3_000_000  # on one page, which then has about 100 MB
_SUFFIXES = (".html", ".htm")


@option_group
class InspectionOptions:
    """The options that `inspect` has beside those of `read_corpus`."""

    accuracy: str | None = option(
        None,
        "The column that has 1 for a right answer and 0 for a wrong one. By default, accuracy or correct.",
        "COLUMN",
    )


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
    _changes: Changes | None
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
        lines = [f"{self._corpus.summary()}.", f"{doubtful}."]
        if self._changes:
            lines.append(self._changes.summary())
        return "\n".join(lines)

    def plot(
        self, reader: str | int | None = None, text: str | int | None = None, trial: str | int | None = None
    ) -> "Figure":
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
        number = self._numbers[rows.index[0]]
        if self._changes is None:
            return trial_figure(self._scene, number, title)
        title += f". {self._changes.descriptions()[number]}"
        return trial_figure(self._scene, number, title, *self._changes.marks.iloc[number])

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
        if self._changes:
            content |= change_content(self._changes, self._numbers)
        with replacing(path) as scratch:
            scratch.write_text(page_html(content), "utf-8")


@takes_options(InspectionOptions, read_corpus)
def inspect(source: CorpusSource, output: str | Path | None = None, **options: Any) -> Inspection:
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
    inspection_options, corpus_options = parse_options(options, InspectionOptions, CorpusOptions)
    check_output(output, suffixes=_SUFFIXES)
    selection = corpus_options.selection
    with collect_notes() as notes:
        # The steps of `read_corpus`, with the quick ones first, so that a refusal comes before the long ones.
        whole = read_as_recorded(source, corpus_options)
        whole.require_fixations("Inspecting")
        check_output(output, whole.files, _SUFFIXES)
        marks = _listed_marks(whole, selection.exclude_trials)
        corpus = apply_selection(whole, replace(selection, exclude_trials=None))
        if output is not None:
            _refuse_too_many(corpus)
        source_words = corpus.require_fixations("Inspecting")["word_index"]
        if corpus_options.assign_lines:
            # Lines are found from all the trials, as every other command finds them.
            corpus = _with_fixations_from(corpus, with_assigned_lines(whole, corpus_options))
        study = _study_name(whole, marks)
        del whole  # it may be large
        scene = scene_of(corpus, apply_cleaning(corpus, corpus_options.cleaning), source_words)
        trials = trial_table(scene)
        readers = reader_table(corpus, scene, trials, inspection_options.accuracy)
        changes = changes_of(corpus, scene, selection.drop_bad_changes)
    if changes:
        readers = readers.join(changes.by_reader(trials["reader_id"]), on="reader_id")
        trials = trials.join(changes.trials)
    keys = trial_keys(trials)
    trials["marked"] = pd.MultiIndex.from_frame(trials[keys]).isin(pd.MultiIndex.from_frame(marks[keys]))
    trials = trials.sort_values("severity", ascending=False, kind="stable")
    inspection = Inspection(
        readers,
        trials.reset_index(drop=True),
        _corpus=corpus,
        _scene=scene,
        _changes=changes,
        _notes=notes,
        _numbers=trials.index.to_numpy(),
        _listed=marks,
        _study=study,
    )
    if output is not None:
        inspection.save(output)
    return inspection


def _with_fixations_from(selected: Corpus, whole: Corpus) -> Corpus:
    """The selected corpus, with its fixations as they now are in the corpus from which it was selected."""
    fixations = whole.require_fixations("Inspecting")
    selected_rows = rows_as_read(selected.record, len(selected.require_fixations("Inspecting")))
    is_selected = np.isin(rows_as_read(whole.record, len(fixations)), selected_rows)
    return replace(selected, fixations=fixations[is_selected].reset_index(drop=True))


def _refuse_too_many(corpus: Corpus) -> None:
    count = len(corpus.require_fixations("Inspecting"))
    if count > MOST_FIXATIONS:
        raise InputError(
            f"A page holds at most {MOST_FIXATIONS:,} fixations, and there are {count:,}. "
            f"Make a page for each group of readers, leaving the others out with {spell('exclude')}."
        )


def _listed_marks(whole: Corpus, trial_list: TableSource | None) -> pd.DataFrame:
    """The keys and `words` of the trials that a table lists, found before any reader or trial is left out."""
    fixations = whole.require_fixations("Inspecting")
    ids = fixations[trial_keys(fixations)]
    if trial_list is None:
        return ids.iloc[:0].assign(words="")
    marks = ids[listed_rows(whole, trial_list, trust_numbers=True)].drop_duplicates()
    return marks.assign(words=marks["text_id"].map(wordings(whole)))


def _source_name(corpus: Corpus) -> str:
    return Path(str(corpus.record.get("source", ""))).name


def _study_name(whole: Corpus, marks: pd.DataFrame) -> str:
    """A digest of the data and of the marks that were given. It is the same under any cleaning or selection."""
    fixations = whole.require_fixations("Inspecting")
    digest = hashlib.sha256(_source_name(whole).encode("utf-8", "replace"))
    for table in (fixations[[*trial_keys(fixations), "duration"]], whole.words[["text_id", "word"]], marks):
        digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:32]
