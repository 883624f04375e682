"""Putting each fixation of a corpus on a line from its x and y, in spite of the tracker's vertical drift."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..corpus import Corpus, layout_column, layout_indices, time_order
from ..formats.boxes import corpus_landings
from ..io import with_added
from ..ledger import Step, steps_of
from ..messages import InputError, note, progress, spell
from .line_model import DecodedTrial, decode_trial, lacks_heights, most_fixations, rows_from_x
from .lines import LOW_CONFIDENCE
from .screens import LayoutKey, ScreenLines, screens_of

# A logistic regression for whether a human corrector would discard a fixation. `DecodedTrial` defines the terms, and
# analyses/drift_accuracy.py refits the weights.
STRAY_WEIGHTS = {
    "intercept": -8.28,
    "residual": 8.27,
    "kink": 1.33,
    "mid_sweep": 2.53,
    "excursion": 3.55,
    "brief": 0.76,
}
_TRIALS_FOR_HEIGHTS = 50  # at most this many are used to estimate a screen's heights


class _TrialGaze(NamedTuple):
    """The fixations of one trial that have a position, in time order, with their `rows` in the corpus."""

    layout: LayoutKey
    rows: np.ndarray
    x: np.ndarray
    y: np.ndarray


def assign_lines(corpus: Corpus, box_spaces: str | None = None) -> Corpus:
    """The corpus with `word_index` and `landing` taken from each fixation's x and its most probable line.

    The fixations keep their y, and gain `line`, `line_confidence` and `is_stray`.
    """
    decoded = decode(corpus)
    is_assigned = decoded["line"].notna()
    stray_chance = expit(decoded[list(STRAY_WEIGHTS)] @ pd.Series(STRAY_WEIGHTS))
    is_stray = stray_chance > 0.5
    added = pd.DataFrame(
        {
            "line": decoded["line"].astype("Int64"),
            "line_confidence": decoded["probability"] * (1 - stray_chance),
            "is_stray": is_stray.astype("boolean").where(is_assigned),
        }
    )

    fixations = corpus.require_fixations("Assigning lines").drop(columns=_columns_added_before(corpus), errors="ignore")
    source_words = fixations["word_index"]
    fixations = fixations.assign(word_index=decoded["word_index"].astype("Int64").where(is_assigned, source_words))
    landings = corpus_landings(replace(corpus, fixations=fixations), box_spaces)
    fixations["landing"] = np.where(is_assigned, landings, fixations.get("landing", np.nan))
    fixations = with_added(fixations, added)

    n_assigned = int(is_assigned.sum())
    n_changed = int((fixations["word_index"].fillna(0) != source_words.fillna(0)).sum())
    n_doubtful = int((added["line_confidence"] < LOW_CONFIDENCE).sum())
    n_strays = int(is_stray.sum())
    note(
        f"Assigned {n_assigned:,} fixations to lines, which changed the word of {n_changed:,}. {n_doubtful:,} "
        f"have a line_confidence under {LOW_CONFIDENCE}, and {n_strays:,} of those look like strays (is_stray)."
    )
    added_names = list(fixations.columns[-len(added.columns) :])
    settings = {"assigned": n_assigned, "doubtful": n_doubtful, "stray": n_strays, "columns": added_names}
    step = Step("assign_lines", settings=settings, fixations_changed=n_changed)
    return replace(corpus, fixations=fixations, record=corpus.record_with_steps([step]))


def _columns_added_before(corpus: Corpus) -> list[str]:
    """A corpus that was saved with its lines assigned holds the added columns already."""
    columns = []
    for step in steps_of(corpus.record):
        if step.step == "assign_lines":
            columns += step.settings.get("columns", [])
    return columns


def decode(corpus: Corpus) -> pd.DataFrame:
    """For each fixation: its `line`, that line's `probability`, its `word_index`, and the terms of `STRAY_WEIGHTS`."""
    fixations = corpus.require_fixations("Assigning lines")
    screens = screens_of(corpus)
    trials = _trials(fixations, screens)
    _check_trials(screens, trials)
    screens |= _with_estimated_heights(screens, trials)

    durations = fixations["duration"].to_numpy("float64", na_value=np.nan)
    values = np.full((len(fixations), len(DecodedTrial._fields)), np.nan)
    for trial in progress("lines", trials, unit="trial"):
        columns = decode_trial(screens[trial.layout], trial.x, trial.y, durations[trial.rows])
        values[trial.rows] = np.column_stack(columns)
    decoded = pd.DataFrame(values, index=fixations.index, columns=DecodedTrial._fields)
    if decoded["word_index"].count() < sum(len(trial.rows) for trial in trials) / 2:
        raise InputError(
            f"Even after {spell('assign_lines')}, most fixations are far from every word. Check that x, y and the "
            "words' boxes are all in pixels, measured from the same corner of the screen."
        )
    return decoded.assign(intercept=1.0)


def _trials(fixations: pd.DataFrame, screens: dict[LayoutKey, ScreenLines]) -> list[_TrialGaze]:
    """The trials whose texts have boxes."""
    x = _coordinate(fixations, "x")
    y = _coordinate(fixations, "y")
    layouts = list(zip(fixations["text_id"], layout_indices(fixations), strict=True))
    has_boxes = np.array([layout in screens for layout in layouts], dtype=bool)
    order, trial_numbers = time_order(fixations)
    usable = (np.isfinite(x + y) & has_boxes)[order]
    if not usable.any():
        raise InputError(
            f"{spell('assign_lines')} needs the words' boxes in pixels: left and right, with top and bottom or with "
            "line. Add those columns to the words, or give an interest-area report that has them."
        )
    if not usable.all():
        note(
            f"{(~usable).sum():,} fixation(s) lack x or y, or their text lacks boxes. They keep their words, and get "
            "no line."
        )
    trial_starts = np.flatnonzero(np.diff(trial_numbers[usable])) + 1
    return [_TrialGaze(layouts[rows[0]], rows, x[rows], y[rows]) for rows in np.split(order[usable], trial_starts)]


def _coordinate(fixations: pd.DataFrame, axis: str) -> np.ndarray:
    pixels = layout_column(fixations, axis)
    if np.isnan(pixels).all():
        raise InputError(
            f"{spell('assign_lines')} needs each fixation's {axis} in pixels, and the fixations have none. Export it, "
            f"or name its column with {spell('columns', {axis: 'NAME'})}."
        )
    return pixels


def _check_trials(screens: dict[LayoutKey, ScreenLines], trials: list[_TrialGaze]) -> None:
    """Refuse a trial that is too long, and a y that runs the other way than the boxes'. Say where y is constant."""
    n_forward = n_backward = n_level = 0
    for trial in trials:
        screen = screens[trial.layout]
        if len(trial.x) > most_fixations(screen):
            raise InputError(
                f"A trial of text {trial.layout[0]} has {len(trial.x):,} fixations, and {spell('assign_lines')} takes "
                f"at most {most_fixations(screen):,} on {screen.n_lines:,} lines. Make each screen a text of its own, "
                "and tell readings apart by trial_id."
            )
        if lacks_heights(screen, trial.y):
            n_level += 1
        # Over a trial of some length, the eyes mostly move from the first line towards the last.
        if screen.n_lines > 2 and len(trial.x) > 20:
            agreement = (trial.y[-1] - trial.y[0]) * (screen.heights[-1] - screen.heights[0])
            if agreement > 0:
                n_forward += 1
            elif agreement < 0:
                n_backward += 1
    if n_backward > 4 * n_forward + 2:
        raise InputError(
            "The fixations move up the text as it is read, so y seems to count from the other edge of the screen than "
            "the words' boxes do. Replace y with the screen's height minus y."
        )
    if n_level:
        note(
            f"In {n_level:,} trial(s) y never changes, as after a horizontal calibration. Their lines rest on x alone."
        )


def _with_estimated_heights(
    screens: dict[LayoutKey, ScreenLines], trials: list[_TrialGaze]
) -> dict[LayoutKey, ScreenLines]:
    """The screens whose boxes have no top and bottom, with evenly spaced lines where their readers looked.

    Screens with the same number of lines and the same width of a letter are pooled.
    """
    pools = defaultdict(list)
    for trial in trials:
        screen = screens[trial.layout]
        if np.isnan(screen.heights).any():
            letter_width = screen.word_width / (screen.words.letters.mean() + 1)
            pools[screen.n_lines, round(letter_width)].append(trial)
    estimated = {}
    for pool in pools.values():
        heights = _line_heights(screens, pool[:: 1 + len(pool) // _TRIALS_FOR_HEIGHTS])
        for trial in pool:
            estimated[trial.layout] = replace(screens[trial.layout], heights=heights)
    if estimated:
        note("The words' boxes have no top and bottom, so the lines' heights were estimated from the fixations.")
    return estimated


def _line_heights(screens: dict[LayoutKey, ScreenLines], trials: list[_TrialGaze]) -> np.ndarray:
    """Evenly spaced heights that fit these trials' y, once their lines are found from x alone."""
    n_lines = screens[trials[0].layout].n_lines
    medians = []
    for trial in trials:
        rows = rows_from_x(screens[trial.layout], trial.x)
        medians.append(pd.Series(trial.y).groupby(rows).median().reindex(range(n_lines)))
    observed = pd.DataFrame(medians)  # trial x line
    spacing = np.nan_to_num(observed.diff(axis=1).stack().median())
    first_height = (observed - spacing * observed.columns).stack().median()
    return first_height + spacing * np.arange(n_lines)
