"""What each reading measure is, and what the fixations say about each word, each region and the next saccade."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from .corpus import UNTIMED, Corpus, WordLookup, constant_within, shown_rows, time_order, trial_keys, with_untimed
from .io import as_text, first_row, fold, make_room, with_added
from .messages import InputError, listing, note, spell
from .names import best_named
from .passes import measure_cells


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
    "rereading": Measure(
        "rereading time",
        "time",
        "real",
        "the total time on the {0} less any first-pass time",
        "the {0} was never fixated",
    ),
    "reread": Measure(
        "rereading",
        "yes-or-no",
        "real",
        "whether the {0} was fixated outside its first pass",
        "the {0} was never fixated",
    ),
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
    "saccade_amplitude": Measure("saccade amplitude", "position", "real"),
    "is_regression": Measure("regressive saccades", "yes-or-no", "real"),
}


def _names_by_alias() -> dict[str, str]:
    names = {name: name for name in KINDS}
    for name, kind in KINDS.items():
        names |= dict.fromkeys(kind.aliases, name)
    return names


_OUR_NAMES = _names_by_alias()

# What labs add to the name of a time.
TIME_ENDING = "[_.]?(dur|duration|time|ms)$"


def our_name(column: object) -> str | None:
    """The key in `KINDS` of the measure that a column's name stands for.

    >>> our_name("GD"), our_name("Total Time"), our_name("FirstFixDur"), our_name("rt")
    ('gaze', 'total_time', 'first_fixation', None)
    """
    folded = fold(column)
    if folded in _OUR_NAMES:
        return _OUR_NAMES[folded]
    name = _OUR_NAMES.get(re.sub(TIME_ENDING, "", folded))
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
# These come last in a table of measures. A user's column of the same name keeps that name.
FURTHER_MEASURES = (
    "first_landing",
    "launch_site",
    "refixated",
    "second_pass",
    "previous_skipped",
    "rereading",
    "reread",
)
# Columns that describe one fixation, even in a corpus so small that they never vary within a trial.
PER_FIXATION = ("fixation_index", "word_index", "duration", "landing", "layout_index", UNTIMED)
_PER_FIXATION_PREFIXES = ("CURRENT_FIX_", "NEXT_FIX_", "NEXT_SAC_", "PREVIOUS_FIX_", "PREVIOUS_SAC_")
# Columns that are left out without a note when they vary within a trial.
_KNOWN_TO_VARY = ("x", "y", "blink", "line", "line_confidence", "is_stray", "start", "fixation_start", "character")
_BLINK_COLUMNS = ("blink", "CURRENT_FIX_BLINK_AROUND", "blink_around")
_NO_BLINK = ("", "-", ".", "na", "none", "no", "n", "false", "0")
_BLINK = ("before", "after", "both", "yes", "y", "true", "1")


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
    table, _ = _measures_per_unit(corpus, "word_index")
    return table


def region_measures(corpus: Corpus) -> pd.DataFrame:
    """As `word_measures`, with a row for every `region` of every trial. The measures come from the fixations anew.

    Words without a region get no row, but still count as lying to the left or right of one.
    """
    corpus.require_fixations("Measuring regions")
    table, first_words = _measures_per_unit(corpus, "region")
    return table[_has_region(corpus)[first_words]].reset_index(drop=True)


def unit_numbers(corpus: Corpus, lookup: WordLookup, key: str) -> np.ndarray:
    """For each word, the number of its unit within its text, from 1. `key` is `word_index` or `region`."""
    if key == "region":
        return _region_numbers(corpus.words, lookup, _has_region(corpus))
    return corpus.words[key].to_numpy(dtype="int64")


def _has_region(corpus: Corpus) -> np.ndarray:
    return as_text(corpus.require_regions()).fillna("").str.strip().ne("").to_numpy()


def _region_numbers(words: pd.DataFrame, lookup: WordLookup, has_region: np.ndarray) -> np.ndarray:
    """For each word, the number of its region within its text, from 1. A stretch without a region counts as one."""
    labels = np.where(has_region, pd.factorize(words["region"])[0], -1)[lookup.order]
    texts = lookup.text_of_row[lookup.order]
    starts_region = (np.diff(labels, prepend=-2) != 0) | (np.diff(texts, prepend=-1) != 0)
    starts_again = pd.DataFrame({"text": texts, "label": labels})[starts_region & (labels >= 0)].duplicated()
    if starts_again.any():
        word = words.iloc[lookup.order[starts_again.index[first_row(starts_again)]]]
        raise InputError(
            f"In text {word['text_id']}, region {word['region']} starts again at word {word['word_index']}. "
            "A region's words must be adjacent: give the two parts different names."
        )
    running_number = np.cumsum(starts_region)
    numbers = np.empty(len(words), dtype="int64")
    numbers[lookup.order] = running_number - running_number[lookup.starts][texts] + 1
    return numbers


@dataclass(frozen=True)
class _Cells:
    """The rows of a table of measures: each word or region of each trial, in reading order.

    Attributes
    ----------
    n_in_trial, first_in_trial
        For each trial, its number of cells and the first of them.
    trial, first_word
        For each cell, its trial and the row of its first word in the table of words.
    """

    n_in_trial: np.ndarray
    first_in_trial: np.ndarray
    trial: np.ndarray
    first_word: np.ndarray


def _cells_of(text_of_trial: np.ndarray, lookup: WordLookup, unit_of_word: np.ndarray) -> _Cells:
    units = unit_of_word[lookup.order]
    starts_unit = np.diff(units, prepend=0) != 0
    starts_unit[lookup.starts] = True
    first_word_of_unit = lookup.order[starts_unit]
    n_in_text = units[lookup.starts + lookup.lengths - 1]  # the number of each text's last unit
    first_in_text = np.cumsum(n_in_text) - n_in_text

    n_in_trial = n_in_text[text_of_trial]
    first_in_trial = np.cumsum(n_in_trial) - n_in_trial
    trial = np.repeat(np.arange(len(n_in_trial)), n_in_trial)
    unit = np.arange(len(trial)) + (first_in_text[text_of_trial] - first_in_trial)[trial]
    return _Cells(n_in_trial, first_in_trial, trial, first_word_of_unit[unit])


def _measures_per_unit(corpus: Corpus, key: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The table of measures, and for each of its rows the row of its first word in the table of words.

    A unit is a word or a region, and the column `key` names it.
    """
    lookup = WordLookup(corpus.words)
    unit_of_word = unit_numbers(corpus, lookup, key)
    given = corpus.require_fixations("Computing reading measures")
    n_untimed = given["duration"].isna().sum()
    if n_untimed:
        note(f"{n_untimed:,} fixation(s) have no duration, so the reading times that include them are missing.")
    fixations = with_untimed(given)
    order, trials = time_order(fixations)
    first_fixations = order[np.flatnonzero(np.diff(trials, prepend=-1))]
    text_of_trial = lookup.texts(fixations["text_id"].iloc[first_fixations])
    cells = _cells_of(text_of_trial, lookup, unit_of_word)

    durations = fixations["duration"].to_numpy(dtype="float64", na_value=np.nan)[order]
    # Some tools give a skipped word a row of 0 ms, which is no fixation.
    is_fixation = durations != 0
    order, trials, durations = order[is_fixation], trials[is_fixation], durations[is_fixation]
    words = lookup.rows(text_of_trial[trials], fixations["word_index"].to_numpy(dtype="int64", na_value=0)[order])
    fixated_cells = np.where(words >= 0, cells.first_in_trial[trials] + unit_of_word[words] - 1, -1)
    on_text = fixated_cells >= 0

    measures = measure_cells(trials, fixated_cells, durations, len(cells.trial))
    entry = measures.pop("entry").to_numpy()
    further = pd.DataFrame({name: measures.pop(name) for name in ("refixated", "second_pass", "rereading", "reread")})
    with suppress(InputError):  # without marks of blinks, there is no such column
        blinked = np.pad(near_blink(given), (0, len(fixations) - len(given)))[order]
        measures["near_blink"] = np.bincount(fixated_cells[blinked & on_text], minlength=len(measures)) > 0
    if key == "word_index":
        _note_jumps_ahead(measures, cells)
    _blank_lost_trials(measures, cells, trials[on_text])

    of_trials = make_room(fixations[trial_columns(given).columns], (*measures, key))
    table = of_trials.iloc[first_fixations[cells.trial]].reset_index(drop=True)
    table.insert(len(trial_keys(fixations)), key, corpus.words[key].array.take(cells.first_word))
    first_positions = corpus.words["word_index"].to_numpy("int64")[cells.first_word]
    further["previous_skipped"] = measures["skipped"].astype("boolean").shift().mask(first_positions == 1)
    further["first_landing"], further["launch_site"] = _landing_and_launch(
        replace(corpus, fixations=fixations), order, trials, entry, first_positions
    )
    table = with_added(pd.concat([table, measures], axis="columns"), further[list(FURTHER_MEASURES)])
    return table, cells.first_word


def _note_jumps_ahead(measures: pd.DataFrame, cells: _Cells) -> None:
    n_read_late = np.bincount(cells.trial, measures["skipped"] & (measures["n_fixations"] > 0))
    n_trials = (n_read_late >= np.maximum(cells.n_in_trial / 3, 4)).sum()
    if n_trials:
        note(
            f"In {n_trials:,} of {len(cells.n_in_trial):,} trials a jump ahead makes a third of the words or more "
            "count as skipped, though they were read afterwards. eyetools inspect shows them. If those trials begin "
            f"with a stray fixation, {spell('start_within', 3)} drops it."
        )


def _blank_lost_trials(measures: pd.DataFrame, cells: _Cells, trials_read: np.ndarray) -> None:
    """A trial with no fixation on its text was lost, and says nothing about skipping."""
    is_lost = ~np.isin(cells.trial, trials_read)
    if is_lost.any():
        note(f"{len(np.unique(cells.trial[is_lost])):,} trial(s) have no fixation on the text, and so no measures.")
        measures["skipped"] = measures["skipped"].astype("boolean").mask(is_lost)
        measures["n_fixations"] = measures["n_fixations"].astype("Int64").mask(is_lost)


def _landing_and_launch(
    corpus: Corpus, order: np.ndarray, trials: np.ndarray, entry: np.ndarray, first_positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the first pass of each cell landed, and where it was launched, in letters from the start of the cell.

    `order` and `trials` are the fixations' rows and trials in time. For each cell, `entry` is the place in that order
    where its first pass begins, and `first_positions` has the word_index of its first word.
    """
    fixations = corpus.require_fixations("Computing reading measures")
    if "landing" not in fixations or not len(order):
        return np.full(len(entry), np.nan), np.full(len(entry), np.nan)
    areas, fixated_areas = letter_areas(corpus)
    fixated_areas = fixated_areas[order]
    landings = fixations["landing"].to_numpy("float64", na_value=np.nan)[order]
    starts, lines = areas["start"].to_numpy(), areas["line"].to_numpy()

    was_entered = entry >= 0
    entry_area = fixated_areas[entry]
    words_into_cell = areas["word_index"].to_numpy()[entry_area] - first_positions
    first_area = np.where(was_entered, entry_area - words_into_cell, 0)
    first_landing = landings[entry] + (starts[entry_area] - starts[first_area])

    launch = np.maximum(entry - 1, 0)
    launch_area = fixated_areas[launch]
    from_this_text = (entry > 0) & (trials[launch] == trials[entry]) & (launch_area >= 0)
    from_this_line = from_this_text & (lines[launch_area] == lines[first_area])
    launch_site = starts[first_area] - starts[launch_area] - landings[launch]
    return np.where(was_entered, first_landing, np.nan), np.where(from_this_line, launch_site, np.nan)


def letter_areas(corpus: Corpus) -> tuple[pd.DataFrame, np.ndarray]:
    """`Corpus.shown_words` with the `start` of each area in letters, and each fixation's row there, or -1.

    `line` is 0 where it is unknown. An area holds a word and one space. At the start of a line it holds none, unless
    its box shows one.
    """
    shown = corpus.shown_words().fillna({"line": 0})
    fixations = corpus.require_fixations("Measuring in letters")
    spaces = shown["text_id"].map({name: int(text.spaced) for name, text in corpus.texts().items()})
    letters = shown["word"].str.normalize("NFC").str.len()
    starts_line = (shown["word_index"] == 1) | (shown["line"].diff() != 0)

    pixels = shown["right"] - shown["left"]
    pixels_per_letter = (pixels / (letters + spaces))[~starts_line].median()
    spare_letters = pixels[starts_line] / pixels_per_letter - letters[starts_line]
    if spare_letters.notna().any():
        lines_start_with_space = spare_letters.median() > 0.5
    else:
        # UCL has no boxes, and its first areas begin at a space like the rest.
        lines_start_with_space = corpus.record.get("format") == "ucl"
    widths = letters + (spaces if lines_start_with_space else spaces.mask(starts_line, 0))
    starts = widths.cumsum() - widths
    return shown.assign(start=starts.astype("float64")), shown_rows(shown, fixations)


def trial_columns(fixations: pd.DataFrame) -> pd.DataFrame:
    """The keys and the user's columns that describe whole trials."""
    keys = trial_keys(fixations)
    trial_of_row = fixations.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    constant, varying = [], []
    for name in fixations.columns:
        if name in (*keys, *PER_FIXATION) or str(name).startswith(_PER_FIXATION_PREFIXES):
            continue
        if constant_within(fixations[name], trial_of_row):
            constant.append(name)
        elif name not in _KNOWN_TO_VARY:
            varying.append(name)
    if varying:
        note(f"Columns that vary within a trial are left out: {listing(varying)}.")
    return fixations[[*keys, *constant]]


def saccade_measures(fixations: pd.DataFrame) -> pd.DataFrame:
    """For each fixation: its duration `nfd`, its landing position `nlp`, and the saccade that leaves it, `nscd`.

    `nscd` is in words, to the next fixation on the text. It is missing for a trial's last, and off the text.

    >>> trial = {"reader_id": "a", "text_id": "1", "fixation_index": [1, 2, 3, 4], "duration": 200.0}
    >>> saccade_measures(pd.DataFrame(trial | {"word_index": [1, None, 3, 2]}))["nscd"].tolist()
    [2, <NA>, -1, <NA>]
    """
    # A fixation whose duration was dropped is still a place that the eyes went to. Those come last in `visits`.
    visits = with_untimed(fixations)
    words = visits["word_index"].to_numpy(dtype=np.float64, na_value=np.nan)
    order, trials = time_order(visits)
    on_text = ~np.isnan(words[order]) & (visits["duration"].to_numpy()[order] != 0)
    rows = order[on_text]
    has_next = np.diff(trials[on_text]) == 0
    lengths = np.full(len(visits), np.nan)
    lengths[rows[:-1][has_next]] = np.diff(words[rows])[has_next]
    columns = {
        "nfd": fixations["duration"],
        "nlp": fixations.get("landing", np.nan),
        "nscd": pd.array(lengths[: len(fixations)], "Int64"),
    }
    return pd.DataFrame(columns, index=fixations.index)


def saccade_size_and_direction(nscd: pd.Series) -> pd.DataFrame:
    """`nscd` without its sign, in words, and whether it leads to an earlier word. A refixation is no regression.

    >>> saccade_size_and_direction(pd.Series([2, -3, 0, None], dtype="Int64")).to_dict("list")
    {'saccade_amplitude': [2, 3, 0, None], 'is_regression': [False, True, False, None]}
    """
    return pd.DataFrame({"saccade_amplitude": nscd.abs(), "is_regression": nscd < 0})


def near_blink(fixations: pd.DataFrame) -> np.ndarray:
    """A flag for each fixation, from a column `blink` or from Data Viewer's."""
    name = best_named(fixations, _BLINK_COLUMNS)
    if name is None:
        raise InputError(
            f"{spell('drop_blinks')} needs marks of blinks. In Data Viewer, export CURRENT_FIX_BLINK_AROUND; "
            f"otherwise name yours with {spell('columns', {'blink': 'NAME'})}."
        )
    marks = as_text(fixations[name]).fillna("").str.strip().str.lower()
    unknown = sorted(set(marks.unique()) - {*_NO_BLINK, *_BLINK})
    if unknown:
        raise InputError(
            f"{name} holds {listing(unknown)}, which is no known mark of a blink. Use 1 for a blink, else 0."
        )
    return marks.isin(_BLINK).to_numpy()
