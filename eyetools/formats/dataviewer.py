"""EyeLink Data Viewer's fixation and interest-area reports, and the corpora published as such: CELER and OneStop."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, constant_within
from ..errors import InputError
from ..notes import note
from ..tables import as_text, find_column, find_name, ids, numbers
from ..text import Text
from .assemble import assemble
from .boxes import landing, letter_counts
from .fixations import shape_values
from .loader import Loader
from .source import TEXT_IDS, Names, Table, joined_ids
from .trials import assemble_trials, drop_needless_trial_id, sentence_areas

_AREA = "CURRENT_FIX_INTEREST_AREA_"
_SESSION = "RECORDING_SESSION_LABEL"
_SHARED: Names = {
    "reader_id": (_SESSION, "participant_id", "DATA_FILE", "reader_id"),
    "trial_id": ("TRIAL_INDEX", "TRIAL_LABEL", "Trial_Index_", "trial_id", "trial"),
    "text_id": TEXT_IDS,
}
_FIXATIONS: Names = {
    "fixation_index": ("CURRENT_FIX_INDEX", "CURRENT_FIX_START"),
    "duration": ("CURRENT_FIX_DURATION",),
    "word_index": (f"{_AREA}ID", f"{_AREA}INDEX"),
    "word": (f"{_AREA}LABEL",),
    "text": ("sentence", "text", "paragraph"),
    "x": ("CURRENT_FIX_X",),
    "y": ("CURRENT_FIX_Y",),
    "landing": (),
}
_AREAS: Names = {
    "word_index": ("IA_ID",),
    "word": ("IA_LABEL",),
    **{edge: (f"IA_{edge.upper()}",) for edge in ("left", "right", "top", "bottom")},
}
_USED = ("ID", "INDEX", "LABEL", "LEFT", "RIGHT", "DATA")
_FEWEST_LETTERS = 6


@dataclass(frozen=True)
class Dialect:
    """What a published corpus adds to a plain report."""

    names: Names = field(default_factory=dict)
    text_parts: tuple[str, ...] = ()
    record: dict[str, Any] = field(default_factory=dict)
    keep: Callable[[str], bool] | None = None


def _needed_in_onestop(name: str) -> bool:
    """Its files run to gigabytes, most of them Data Viewer's columns on neighbouring fixations and saccades."""
    if not name.startswith(("CURRENT_FIX_", "NEXT_", "PREVIOUS_", "LAST_BUTTON", "VIDEO_", "IA_", "INTEREST_AREA_")):
        return True
    fixation = ("INDEX", "DURATION", "START", "END", "X", "Y", "PUPIL", "BLINK_AROUND", "INTEREST_AREAS")
    wanted = [*(f"CURRENT_FIX_{n}" for n in fixation), *(_AREA + n for n in _USED)]
    return name in wanted or any(name in names for names in _AREAS.values())


DIALECTS = {
    "dataviewer": Dialect(),
    "celer": Dialect(
        {"reader_id": ("list",), "trial_id": ("trial", "TRIAL_INDEX"), "text_id": ("sentenceid",)},
        record={"language": "en"},
    ),
    "onestop": Dialect(
        {"reader_id": ("participant_id",)},
        ("article_batch", "article_id", "paragraph_id", "difficulty_level"),
        {"language": "en"},
        _needed_in_onestop,
    ),
}


def dialect_of(header: list[str], file_name: str) -> str:
    """Which corpus a report with these columns belongs to, if any."""

    def has(*names: str) -> bool:
        return all(find_name(header, name) for name in names)

    if has("participant_id", *DIALECTS["onestop"].text_parts):
        return "onestop"
    # A lab's own report may well have a counterbalancing `list`, which must not pass for the reader.
    published = has("shared_text") or file_name.startswith(("sent_fix.", "sent_ia."))
    no_other_reader = not any(has(name) for name in _SHARED["reader_id"])
    return "celer" if has("list", "sentenceid") and (published or no_other_reader) else "dataviewer"


def read_reports(
    reports: list[Any], area_reports: list[Any], words: Table | None, readers: Table | None, loader: Loader, name: str
) -> Corpus:
    """A corpus from fixation reports with their interest-area reports, a table of words, or their own sentences."""
    dialect = DIALECTS[name]
    fixations = _open(reports, "fixations", _FIXATIONS, dialect, loader)
    areas = _open(area_reports, "words", _AREAS, dialect, loader)
    if areas is not None and not areas.has("reader_id"):  # cut down to one copy of each text
        words, areas = areas, None
    if fixations is None and words is not None:
        return assemble(words, None, readers, loader, **dialect.record)
    _name_trials([table for table in (fixations, areas) if table is not None])
    if fixations is not None:
        _shape_fixations(fixations, with_boxes=areas is not None and areas.has("left") and areas.has("right"))
        if words is not None:
            assemble(words, fixations, readers, loader)
            drop_needless_trial_id(fixations)
            return Corpus(words.frame, fixations.frame, readers and readers.frame, dict(dialect.record))
        areas = areas or _areas_from_sentences(fixations)
    assert areas is not None
    if fixations is None:
        note(f"{areas.label} is an interest-area report, which gives the texts only. Fixations need the other report.")
    return assemble_trials(areas, fixations, readers, loader, **dialect.record)


def _open(items: list[Any], role: str, names: Names, dialect: Dialect, loader: Loader) -> Table | None:
    if not items:
        return None
    chosen = {part.casefold() for theirs in loader.chosen.values() for name in theirs for part in name.split("+")}

    def keep(name: str) -> bool:
        return dialect.keep is None or dialect.keep(name) or name.casefold() in chosen

    table = loader.table(items, role, {**_SHARED, **names, **dialect.names}, keep)
    if dialect.text_parts and "text_id" not in table.chosen:
        table.chosen = {**table.chosen, "text_id": ["+".join(dialect.text_parts)]}
    if table.has("word"):
        on_text = table.column("word_index").notna() if table.has("word_index") else table.column("word") != "."
        _check_labels_are_words(as_text(table.column("word"))[on_text].dropna(), table.label)
    return table


def _check_labels_are_words(labels: pd.Series, label: str) -> None:
    labels = labels[labels != ""]
    single = labels.str.len() == 1
    if len(labels) >= _FEWEST_LETTERS and labels.nunique() > 3 and single.mean() > 0.95:
        if Text(tuple(labels.unique())).spaced:
            raise InputError(
                f"{label}: the interest areas are single letters ({' '.join(labels[:8])} ...), and words cannot be "
                "recovered from them. In Data Viewer, load interest areas for words and export both reports again."
            )
        note(f"{label}: the interest areas are single characters, so each character counts as a word.")
    elif labels.str.contains(r"\S\s+\S").any():
        note(f"{label}: some interest areas hold several words. Each area counts as one word, with one row.")


def _name_trials(tables: list[Table]) -> None:
    """Key the reports by reader and trial, through columns that all of them have."""
    for ours in ("reader_id", "trial_id"):
        # Without a trial number, a reader's rows on one text are one trial.
        tried = [*tables[0].names[ours], *((*tables[0].names["text_id"], *_FIXATIONS["text"]) * (ours == "trial_id"))]
        common = [name for name in tried if all(find_column(table.frame, name) for table in tables)]
        for table in tables:
            table.names[ours] = common or table.names[ours]
    # One reader's sessions each count their trials from 1.
    sessions = all(find_column(t.frame, _SESSION) not in (None, *t.parts("reader_id")) for t in tables)
    for table in tables:
        table.put_ids("reader_id")
        trial = ids(table.column("trial_id"), table.label)
        source = table.parts("trial_id")
        if (
            source[0] not in table.parts("text_id")
            and len(source) == 1
            and trial.str.fullmatch("0|[1-9][0-9]{0,8}").all()
        ):
            table.frame[source[0]] = trial.astype("int64")  # so that a formula can use it as the order of trials
        if sessions:
            session = table.frame[find_column(table.frame, _SESSION)]
            trial = joined_ids(pd.DataFrame({_SESSION: session, "trial": trial}), table.label)
        table.put("trial_id", trial, keep_source=True)


def _shape_fixations(fixations: Table, with_boxes: bool) -> None:
    frame = fixations.frame
    if not fixations.has("duration") and all(find_column(frame, f"CURRENT_FIX_{n}") for n in ("START", "END")):
        raise InputError(
            f"{fixations.label} has no CURRENT_FIX_DURATION, and start and end times leave out the last sample. "
            "Export the report again with that column."
        )
    fixations.counts_positions = fixations.parts("word_index") == [find_column(frame, f"{_AREA}INDEX")]
    if fixations.parts("fixation_index") == [find_column(frame, "CURRENT_FIX_START")]:
        starts = numbers(fixations.column("fixation_index"), fixations.label)
        ranks = starts.groupby([frame["reader_id"], frame["trial_id"]]).rank(method="min")
        fixations.put("fixation_index", ranks, keep_source=True)
    if name := find_column(frame, "CURRENT_FIX_INTEREST_AREAS"):
        _read_area_lists(fixations, as_text(frame[name]).fillna(""))
    _blank_shifted_cells(fixations)
    shape_values(fixations)
    if not with_boxes and not fixations.has("landing"):
        _put_own_landing(fixations)


def _blank_shifted_cells(fixations: Table) -> None:
    """CELER has rows whose later columns are shifted, which shows as a blink mark in the place of an edge."""
    frame = fixations.frame
    left = find_column(frame, f"{_AREA}LEFT")
    if left and (shifted := as_text(frame[left]).isin(["NONE", "BEFORE", "AFTER", "BOTH"])).any():
        note(f"{fixations.label}: {shifted.sum():,} row(s) have a blink mark as {left}, so their pixels are left out.")
        for name in filter(None, [left, find_column(frame, f"{_AREA}RIGHT"), *fixations.parts("x")]):
            frame[name] = numbers(frame[name].mask(shifted), fixations.label)


def _read_area_lists(fixations: Table, lists: pd.Series) -> None:
    """Lists such as `[ ]`, `[ 10]` and `[ 108, 293]`."""
    if not fixations.has("word_index"):
        fixations.put("word_index", lists.str.extract(r"(\d+)", expand=False))
    if shared := int(lists.str.contains(",", regex=False).sum()):
        note(
            f"{fixations.label}: interest areas overlap, and {shared:,} fixation(s) lie in more than one. Each counts "
            "for one word only, whereas Data Viewer's own measures credit it to all."
        )


def _put_own_landing(fixations: Table) -> None:
    """Landing positions from the edges that a fixation report gives for the fixated area."""
    frame = fixations.frame
    if not (fixations.has("x") and fixations.has("word")):
        return
    if (left := find_column(frame, f"{_AREA}LEFT")) and (right := find_column(frame, f"{_AREA}RIGHT")):
        edges = [frame[left], frame[right]]
    elif shape := find_column(frame, f"{_AREA}DATA"):
        corners = as_text(frame[shape]).str.extract(r"RECTANGLE, ([-\d.]+), [-\d.]+, ([-\d.]+),")
        edges = [corners[0], corners[1]]
    else:
        return
    start, end = (numbers(edge, fixations.label).to_numpy() for edge in edges)
    letters = letter_counts(as_text(fixations.column("word")))
    fixations.put("landing", landing(fixations.numbers("x"), start, end, letters))


def _areas_from_sentences(fixations: Table) -> Table:
    if "text" not in fixations.chosen and (name := _sentence_column(fixations)):
        fixations.names["text"] = (name,)
        note(f"{fixations.label}: the texts come from the column {name}, split at white space.")
    if not fixations.has("text"):
        raise InputError(
            f"{fixations.label} is a fixation report, which lacks the words that were skipped. Add the interest-area "
            "report or a file of the texts with --words FILE, put both reports in one folder and give that, or name "
            "a column that holds the whole text with --column text=NAME."
        )
    return sentence_areas(fixations)


def _sentence_column(fixations: Table) -> str | None:
    """The experiment's variable that has the fixated words among its own."""
    frame = fixations.frame
    if not (fixations.has("word") and "word_index" in frame):
        return next(iter(fixations.parts("text")), None)
    trials = frame.groupby(["reader_id", "trial_id"], sort=False).ngroup().to_numpy()
    on_text = np.flatnonzero(frame["word_index"].notna())
    rows = on_text[:: 1 + len(on_text) // 500]
    labels = as_text(fixations.column("word")).fillna("").iloc[rows].tolist()
    shares = {}
    for name in frame.columns.difference(["reader_id", "trial_id", *fixations.parts("word")], sort=False):
        if len(rows) and not pd.api.types.is_numeric_dtype(frame[name]) and constant_within(frame[name], trials):
            texts = as_text(frame[name]).fillna("").iloc[rows]
            shares[name] = np.mean([label in text.split() for label, text in zip(labels, texts, strict=True)])
    best = max(shares, key=lambda name: (shares[name], name in fixations.parts("text")), default=None)
    return best if best is not None and shares[best] >= 0.8 else next(iter(fixations.parts("text")), None)
