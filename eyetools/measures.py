"""What each reading measure is, and what the fixations say about each word, each region and the next saccade."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .corpus import UNTIMED, Corpus, WordLookup, constant_within, shown_rows, time_order, trial_keys, with_untimed
from .io import as_text, find_column, first_row, fold, make_room, with_added
from .messages import InputError, listing, note, spell


@dataclass(frozen=True)
class Measure:
    """What one measure is.

    Attributes
    ----------
    family
        A `time` is in ms and is logged by default, and `yes-or-no` is binomial. A `position` is in letters or words.
    zero
        What a 0 is: a `skip`, which other tools write in place of a missing value; `real`; or `unclear`.
    definition, missing_when
        For the methods. `{0}` is the word, the region or the trial.
    aliases
        What other tools and labs call it.
    """

    label: str
    family: Literal["time", "yes-or-no", "count", "position"]
    zero: Literal["skip", "real", "unclear"]
    definition: str = ""
    missing_when: str = ""
    aliases: tuple[str, ...] = ()


_SKIPPED = "the {0} was skipped"
KINDS = {
    "first_fixation": Measure(
        "first-fixation duration",
        "time",
        "skip",
        "the duration of the first fixation on the {0} in first-pass reading",
        _SKIPPED,
        ("ffd", "ffdur", "first_fix", "firstfix", "firstfixation", "ia_first_fixation_duration", "rtfirstfix"),
    ),
    "single_fixation": Measure(
        "single-fixation duration",
        "time",
        "skip",
        "the duration of the first-pass fixation on the {0}, if there was only one",
        "the {0} was skipped or refixated",
        ("sfd", "single_fix", "singlefix", "singlefixation"),
    ),
    "gaze": Measure(
        "gaze duration",
        "time",
        "skip",
        "the sum of the first-pass fixations on the {0} before leaving it",
        _SKIPPED,
        ("gd", "gzd", "gdur", "fprt", "first_pass", "firstpass", "ia_first_run_dwell_time", "rtfirstpass"),
    ),
    "right_bounded": Measure(
        "right-bounded time",
        "time",
        "skip",
        "the sum of the fixations on the {0} until moving past it",
        _SKIPPED,
        ("rbrt", "ia_selective_regression_path_duration", "rtrightbound"),
    ),
    "go_past": Measure(
        "go-past time",
        "time",
        "skip",
        "the sum of all fixations from first entering the {0} until moving past it",
        _SKIPPED,
        ("gpt", "rpd", "rpdur", "gopast", "regression_path", "ia_regression_path_duration", "rtgopast"),
    ),
    "total_time": Measure(
        "total time",
        "time",
        "skip",
        "the sum of all fixations on the {0}",
        "the {0} was never fixated",
        ("tvt", "trt", "tft", "totfixdur", "totaltime", "total_fixation", "total_reading_time", "ia_dwell_time"),
    ),
    # Labs differ on whether a word that was not read again has a second pass of 0.
    "second_pass": Measure("second-pass time", "time", "unclear", missing_when="the {0} was not read again"),
    "rereading": Measure("rereading time", "time", "real"),
    "nfd": Measure("fixation duration", "time", "skip"),
    "reading_time": Measure("reading time", "time", "skip", "the sum of all fixations in the {0}"),
    "n_fixations": Measure("number of fixations", "count", "real"),
    "skipped": Measure("skipping", "yes-or-no", "real", "whether the {0} was not fixated in first-pass reading"),
    "regression_in": Measure(
        "regressions in",
        "yes-or-no",
        "real",
        "whether the {0} was entered from later in the text",
        "the {0} was never fixated",
    ),
    "regression_out": Measure(
        "regressions out",
        "yes-or-no",
        "real",
        "whether the eyes went back from the {0} before moving past it",
        _SKIPPED,
    ),
    "refixated": Measure("refixations", "yes-or-no", "real", missing_when=_SKIPPED),
    "previous_skipped": Measure("skipping of the previous word", "yes-or-no", "real"),
    "first_landing": Measure("first landing position", "position", "real", missing_when=_SKIPPED),
    "launch_site": Measure("launch site", "position", "real", missing_when=_SKIPPED),
    "nlp": Measure("landing position", "position", "real"),
    "nscd": Measure("saccade distance", "position", "real"),
}
_OUR_NAMES = {alias: name for name, kind in KINDS.items() for alias in (name, *kind.aliases)}

# What labs add to the name of a time.
TIME_ENDING = "[_.]?(dur|duration|time|ms)$"


def our_name(column: object) -> str | None:
    """The key in `KINDS` of the measure that a column's name stands for.

    >>> our_name("GD"), our_name("Total Time"), our_name("FirstFixDur"), our_name("rt")
    ('gaze', 'total_time', 'first_fixation', None)
    """
    if name := _OUR_NAMES.get(fold(column)):
        return name
    name = _OUR_NAMES.get(re.sub(TIME_ENDING, "", fold(column)))
    return name if name and KINDS[name].zero == "skip" else None


MEASURES = (
    "first_fixation",
    "single_fixation",
    "gaze",
    "right_bounded",
    "go_past",
    "total_time",
    "n_fixations",
    "skipped",
    "regression_in",
    "regression_out",
)
# They close a table of measures, and a user's column of the same name keeps that name.
FURTHER_MEASURES = ("first_landing", "launch_site", "refixated", "second_pass", "previous_skipped")
# Columns that describe one fixation, even in a corpus so small that they never vary within a trial.
_PER_FIXATION = ("fixation_index", "word_index", "duration", "landing", "layout_index", UNTIMED)
_KNOWN_TO_VARY = ("x", "y", "blink", "line", "line_confidence", "is_stray")
_PER_FIXATION_PREFIXES = ("CURRENT_FIX_", "NEXT_FIX_", "NEXT_SAC_", "PREVIOUS_FIX_", "PREVIOUS_SAC_")
_BLINK_COLUMNS = ("blink", "CURRENT_FIX_BLINK_AROUND", "blink_around")
_NO_BLINK = ("", "-", ".", "na", "none", "no", "n", "false", "0")
_BLINK = ("before", "after", "both", "yes", "y", "true", "1")


def measure(trials: np.ndarray, cells: np.ndarray, durations: np.ndarray, size: int) -> pd.DataFrame:
    """The measures of `size` cells, from fixations sorted by trial and time.

    A cell is one word or region of one trial. Cells are numbered in reading order, trial after trial, and a
    fixation off the text has cell -1. A missing duration makes every sum that includes it missing. `entry` is the
    position of the fixation that begins the cell's first pass, or -1.
    """
    on_text = cells >= 0
    # The frontier is the rightmost cell so far. It is in its go-past time for as long as it stays the frontier.
    frontier = np.maximum.accumulate(cells)
    advances = np.diff(frontier, prepend=-1) > 0
    new_trial = np.diff(trials, prepend=-1) != 0
    started = _latest(advances) >= _latest(new_trial)
    new_run = new_trial | (np.diff(cells, prepend=-2) != 0)
    in_first_run = on_text & advances[_latest(new_run)]
    in_second_run = on_text & (pd.Series(new_run).groupby(cells).cumsum().to_numpy() == 2)

    def count(where: np.ndarray, by: np.ndarray = cells) -> np.ndarray:
        return np.bincount(by[where], minlength=size)

    def total(where: np.ndarray, by: np.ndarray = cells) -> np.ndarray:
        return np.where(count(where, by) > 0, np.bincount(by[where], durations[where], minlength=size), np.nan)

    # Regressions are judged between fixations on the text, whatever lies between them. The cells of a later trial
    # are all higher, so no step from one trial to the next looks like one.
    visited = cells[on_text]
    back = np.flatnonzero(np.diff(visited) < 0)
    from_frontier = back[visited[back] == frontier[on_text][back]]

    first, fixation_count, skipped = total(advances), count(on_text), count(advances) == 0
    columns = (
        first,
        np.where(count(in_first_run) == 1, first, np.nan),
        total(in_first_run),
        total(on_text & (cells == frontier)),
        total(started, frontier),
        total(on_text),
        fixation_count,
        skipped,
        pd.arrays.BooleanArray(np.bincount(visited[back + 1], minlength=size) > 0, mask=fixation_count == 0),
        pd.arrays.BooleanArray(np.bincount(visited[from_frontier], minlength=size) > 0, mask=skipped.copy()),
    )
    entry = np.full(size, -1)
    entry[cells[advances]] = np.flatnonzero(advances)
    return pd.DataFrame(dict(zip(MEASURES, columns, strict=True))).assign(
        refixated=pd.arrays.BooleanArray(count(in_first_run) > 1, mask=skipped.copy()),
        second_pass=total(in_second_run),
        entry=entry,
    )


def _latest(flags: np.ndarray) -> np.ndarray:
    """For each position, the last position up to it whose flag is set, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def word_measures(corpus: Corpus) -> pd.DataFrame:
    """A row for every word of every trial, skipped ones too, with trials in order of first appearance.

    The columns are the trial's keys, `word_index`, the fixations' own columns that are constant within each trial,
    and the measures. Durations are in ms, and missing, never 0, where there was no such fixation.

    >>> words = pd.DataFrame({"text_id": "1", "word_index": [1, 2, 3], "word": ["Owls", "hunt", "mice."]})
    >>> fixations = pd.DataFrame({"fixation_index": [1, 2, 3], "word_index": [1, 3, 2], "duration": 200.0})
    >>> measures = word_measures(Corpus(words, fixations.assign(reader_id="a", text_id="1")))
    >>> measures["go_past"].tolist(), measures["skipped"].tolist()
    ([200.0, nan, 400.0], [False, True, False])
    """
    position = corpus.words["word_index"].to_numpy(dtype="int64")
    return _measures_per_unit(corpus, WordLookup(corpus.words), position, "word_index")


def region_measures(corpus: Corpus) -> pd.DataFrame:
    """As `word_measures`, with a row for every `region` of every trial. The measures come from the fixations anew.

    Words without a region get no row, but still count as lying to the left or right of one.
    """
    corpus.require_fixations("Measuring regions")
    corpus.require_regions()
    lookup = WordLookup(corpus.words)
    named = as_text(corpus.words["region"]).fillna("").str.strip().ne("").to_numpy()
    return _measures_per_unit(corpus, lookup, _region_numbers(corpus.words, lookup, named), "region", named)


def _region_numbers(words: pd.DataFrame, lookup: WordLookup, named: np.ndarray) -> np.ndarray:
    """Number each word's run of like-named words from 1 within its text."""
    labels = np.where(named, pd.factorize(words["region"])[0], -1)[lookup.order]
    texts = lookup.text_of_row[lookup.order]
    begins = (np.diff(labels, prepend=-2) != 0) | (np.diff(texts, prepend=-1) != 0)
    again = pd.DataFrame({"text": texts, "label": labels})[begins & (labels >= 0)].duplicated()
    if again.any():
        word = words.iloc[lookup.order[again.index[first_row(again)]]]
        raise InputError(
            f"In text {word['text_id']}, region {word['region']} starts again at word {word['word_index']}. "
            "A region's words must be adjacent: give the two parts different names."
        )
    runs = np.cumsum(begins)
    numbers = np.empty(len(words), dtype="int64")
    numbers[lookup.order] = runs - runs[lookup.starts][texts] + 1
    return numbers


def _measures_per_unit(
    corpus: Corpus, lookup: WordLookup, unit_of_word: np.ndarray, key: str, wanted: np.ndarray | None = None
) -> pd.DataFrame:
    given = corpus.require_fixations("Computing reading measures")
    if unknown := int(given["duration"].isna().sum()):
        note(f"{unknown:,} fixation(s) have no duration, so the reading times that include them are missing.")
    fixations = with_untimed(given)
    order, trials = time_order(fixations)
    first_fixations = order[np.flatnonzero(np.diff(trials, prepend=-1))]
    texts = lookup.texts(fixations["text_id"].iloc[first_fixations])

    # Each unit is represented by its first word.
    in_order = unit_of_word[lookup.order]
    begins = np.diff(in_order, prepend=0) != 0
    begins[lookup.starts] = True
    unit_words, units_in_text = lookup.order[begins], in_order[lookup.starts + lookup.lengths - 1]
    units = units_in_text[texts]
    first_cell = np.cumsum(units) - units

    word_rows = lookup.rows(texts[trials], fixations["word_index"].to_numpy(dtype="int64", na_value=0)[order])
    cells = np.where(word_rows >= 0, first_cell[trials] + unit_of_word[word_rows] - 1, -1)
    durations = fixations["duration"].to_numpy(dtype="float64", na_value=np.nan)[order]
    # Some tools give a skipped word a row of 0 ms, which is no fixation.
    real = durations != 0
    order, trials, cells, durations = order[real], trials[real], cells[real], durations[real]
    measures = measure(trials, cells, durations, int(units.sum()))
    further = pd.DataFrame({name: measures.pop(name) for name in ("refixated", "second_pass", "entry")})
    with suppress(InputError):  # without marks of blinks, there is no such column
        blinked = np.pad(near_blink(given), (0, len(fixations) - len(given)))[order]
        measures["near_blink"] = np.bincount(cells[blinked & (cells >= 0)], minlength=len(measures)) > 0

    trial_of_cell = np.repeat(np.arange(len(units)), units)
    read_late = np.bincount(trial_of_cell, measures["skipped"] & (measures["n_fixations"] > 0))
    if key == "word_index" and (jumped := int((read_late >= np.maximum(units / 3, 4)).sum())):
        note(
            f"In {jumped:,} of {len(units):,} trials a jump ahead makes a third of the words or more count as skipped, "
            "though they were read afterwards. eyetools inspect shows them. If those trials begin with a stray "
            f"fixation, {spell('start_within', 3)} drops it."
        )
    # A trial with no fixation on its text was lost, and says nothing about skipping.
    if (lost := ~np.isin(trial_of_cell, trials[cells >= 0])).any():
        note(f"{len(np.unique(trial_of_cell[lost])):,} trial(s) have no fixation on the text, and so no measures.")
        measures["skipped"] = measures["skipped"].astype("boolean").mask(lost)
        measures["n_fixations"] = measures["n_fixations"].astype("Int64").mask(lost)
    first_unit = (np.cumsum(units_in_text) - units_in_text)[texts]
    word_of_cell = unit_words[np.arange(len(trial_of_cell)) + (first_unit - first_cell)[trial_of_cell]]
    own = make_room(fixations[trial_columns(given).columns], (*measures, key))
    table = own.iloc[first_fixations[trial_of_cell]].reset_index(drop=True)
    table.insert(len(trial_keys(fixations)), key, corpus.words[key].array.take(word_of_cell))
    first_words = corpus.words["word_index"].to_numpy("int64")[word_of_cell]
    further["previous_skipped"] = measures["skipped"].astype("boolean").shift().mask(first_words == 1)
    further = further.assign(
        **_entries(replace(corpus, fixations=fixations), order, trials, further["entry"].to_numpy(), first_words)
    )
    table = with_added(pd.concat([table, measures], axis="columns"), further[list(FURTHER_MEASURES)])
    return table if wanted is None else table[wanted[word_of_cell]].reset_index(drop=True)


def _entries(
    corpus: Corpus, order: np.ndarray, trials: np.ndarray, entry: np.ndarray, first_words: np.ndarray
) -> dict[str, Any]:
    """Where the first pass of each cell landed, and whence it came, in letters from the start of the cell."""
    fixations = corpus.require_fixations("Computing reading measures")
    if "landing" not in fixations or not len(order):
        return {"first_landing": np.nan, "launch_site": np.nan}
    areas, rows = letter_areas(corpus)
    rows, landing = rows[order], fixations["landing"].to_numpy("float64", na_value=np.nan)[order]
    starts, lines, words = (areas[name].to_numpy() for name in ("start", "line", "word_index"))
    last = np.maximum(entry - 1, 0)
    here, before = rows[entry], np.where((entry > 0) & (trials[last] == trials[entry]), rows[last], -1)
    first = np.where(entry >= 0, here - (words[here] - first_words), 0)
    return {
        "first_landing": np.where(entry >= 0, landing[entry] + (starts[here] - starts[first]), np.nan),
        "launch_site": np.where(
            (before >= 0) & (lines[before] == lines[first]), starts[first] - starts[before] - landing[last], np.nan
        ),
    }


def letter_areas(corpus: Corpus) -> tuple[pd.DataFrame, np.ndarray]:
    """`Corpus.shown_words` with the `start` of each area in letters, and each fixation's row there, or -1.

    `line` is 0 where it is unknown. An area holds a word and one space. At the start of a line it holds none, unless
    its box shows one.
    """
    shown, fixations = corpus.shown_words().fillna({"line": 0}), corpus.require_fixations("Measuring in letters")
    spaces = shown["text_id"].map({name: int(text.spaced) for name, text in corpus.texts().items()})
    letters, pixels = shown["word"].str.normalize("NFC").str.len(), shown["right"] - shown["left"]
    opens = (shown["word_index"] == 1) | (shown["line"].diff() != 0)
    spare = pixels[opens] / (pixels / (letters + spaces))[~opens].median() - letters[opens]
    # UCL has no boxes, and its first areas begin at a space like the rest.
    padded = spare.median() > 0.5 if spare.notna().any() else corpus.record.get("format") == "ucl"
    widths = letters + spaces * (padded | ~opens)
    return shown.assign(start=(widths.cumsum() - widths).astype("float64")), shown_rows(shown, fixations)


def trial_columns(fixations: pd.DataFrame) -> pd.DataFrame:
    """The keys and the user's columns that describe whole trials."""
    keys = trial_keys(fixations)
    trial_of_row = fixations.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    own = [n for n in fixations if n not in (*keys, *_PER_FIXATION) and not str(n).startswith(_PER_FIXATION_PREFIXES)]
    constant = [name for name in own if constant_within(fixations[name], trial_of_row)]
    if varying := [name for name in own if name not in (*constant, *_KNOWN_TO_VARY)]:
        note(f"Columns that vary within a trial are left out: {listing(varying)}.")
    return fixations[[*keys, *constant]]


def saccade_measures(fixations: pd.DataFrame) -> pd.DataFrame:
    """For each fixation: its duration `nfd`, its landing position `nlp`, and the saccade that leaves it, `nscd`.

    `nscd` is in words, to the next fixation on the text. It is missing for a trial's last, and off the text.

    >>> trial = {"reader_id": "a", "text_id": "1", "fixation_index": [1, 2, 3, 4], "duration": 200.0}
    >>> saccade_measures(pd.DataFrame(trial | {"word_index": [1, None, 3, 2]}))["nscd"].tolist()
    [2, <NA>, -1, <NA>]
    """
    path = with_untimed(fixations)
    words = path["word_index"].to_numpy(dtype=np.float64, na_value=np.nan)
    order, trials = time_order(path)
    on_text = ~np.isnan(words[order]) & (path["duration"].to_numpy()[order] != 0)
    rows, followed = order[on_text], np.diff(trials[on_text]) == 0
    lengths = np.full(len(path), np.nan)
    lengths[rows[:-1][followed]] = np.diff(words[rows])[followed]
    columns = {
        "nfd": fixations["duration"],
        "nlp": fixations.get("landing", np.nan),
        "nscd": pd.array(lengths[: len(fixations)], "Int64"),
    }
    return pd.DataFrame(columns, index=fixations.index)


def near_blink(fixations: pd.DataFrame) -> np.ndarray:
    """A flag for each fixation, from a column `blink` or from Data Viewer's."""
    name = next(filter(None, (find_column(fixations, name) for name in _BLINK_COLUMNS)), None)
    if name is None:
        raise InputError(
            f"{spell('drop_blinks')} needs marks of blinks. In Data Viewer, export CURRENT_FIX_BLINK_AROUND; "
            f"otherwise name yours with {spell('columns', {'blink': 'NAME'})}."
        )
    marks = as_text(fixations[name]).fillna("").str.strip().str.lower()
    if unknown := sorted(set(marks.unique()) - {*_NO_BLINK, *_BLINK}):
        raise InputError(
            f"{name} holds {listing(unknown)}, which is no known mark of a blink. Use 1 for a blink, else 0."
        )
    return marks.isin(_BLINK).to_numpy()
