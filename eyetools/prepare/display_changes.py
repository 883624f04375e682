"""The boundary paradigm: which trials' display changes went wrong, and the steps that leave those trials out."""

import math
from numbers import Real

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..formats.asc.change_columns import BLINK, BOUNDARY, DELAY, EARLY, HOOK, LATE, TIME, TRIGGER, TRIGGERS
from ..io import find_column, labels_of, numbers
from ..ledger import Step
from ..messages import InputError, listing, note, spell
from .exclusions import TrialExclusion
from .variables import comparable_labels, table_with, trial_rows, trial_variable

STEP = "drop_bad_changes"
GOOD = "good"
NO_CHANGE = "no_change"  # and none was expected, as in a filler
MISSING = "missing"
BLINKED = "blink"
UNKNOWN = "unknown"
SLOW = "slow"
# The verdicts that drop a trial, with words that follow "trials whose display change". The first that fits counts.
FAULTS = {
    MISSING: "never happened or was not recorded",
    BLINKED: "coincided with a blink",
    EARLY: "was triggered by a fixation before the boundary",
    LATE: "began only after the eyes had landed beyond the boundary",
    HOOK: "was triggered by a saccade that hooked back to land before the boundary",
    UNKNOWN: "had no known trigger or delay",
    SLOW: "ended {late}",
}
_YES = ("1", "true", "t", "yes")
_NO = ("0", "false", "f", "no")


def lacking_columns(corpus: Corpus) -> list[str]:
    """Those of the three columns of a display change that the corpus does not have."""
    return [name for name in (DELAY, TRIGGER, BLINK) if table_with(corpus, name) is None]


def checked_limit(limit: object) -> float:
    """The longest delay that the user allows, in ms."""
    if isinstance(limit, bool) or not isinstance(limit, Real) or not math.isfinite(limit):
        raise InputError(
            f"{spell(STEP)} takes the longest delay of a display change in ms, as in {spell(STEP, 10)}, not {limit!r}."
        )
    return float(limit)


def judged_changes(corpus: Corpus, trials: pd.Series, limit: float) -> pd.DataFrame:
    """For each of the `trial_rows`: its trial's three columns in their own types, and its `verdict`."""
    lacking = lacking_columns(corpus)
    if lacking:
        raise InputError(
            f"{spell(STEP)} needs each trial's {DELAY}, {TRIGGER} and {BLINK}, and the data lack {listing(lacking)}. "
            f"For ASC files, name the message of the change with {spell('change_message')}. For other data, add the "
            f"columns with {spell('trial_table')} or {spell('compute')}."
        )
    delays = numbers(trial_variable(corpus, trials, DELAY).rename(DELAY), spell(STEP))
    triggers = _triggers(trial_variable(corpus, trials, TRIGGER))
    blinks = _blinks(trial_variable(corpus, trials, BLINK))
    has_none = delays.isna() & triggers.isna() & ~_has_value(corpus, TIME)
    tests = {
        NO_CHANGE: has_none & ~_expects_change(corpus, ~has_none),
        MISSING: has_none,
        BLINKED: blinks.fillna(False),
        EARLY: triggers == EARLY,
        LATE: triggers == LATE,
        HOOK: triggers == HOOK,
        UNKNOWN: delays.isna() | triggers.isna(),
        SLOW: delays > limit,
    }
    verdicts = np.select([flags.to_numpy("bool") for flags in tests.values()], list(tests), GOOD)
    return pd.DataFrame({DELAY: delays, TRIGGER: triggers, BLINK: blinks, "verdict": verdicts})


def _triggers(values: pd.Series) -> pd.Series:
    labels = labels_of(values).str.lower().replace("na", None)
    unknown = labels[labels.notna() & ~labels.isin(TRIGGERS)]
    if len(unknown):
        raise InputError(
            f"{TRIGGER} holds {listing(values[unknown.index].unique())}, but can only be {', '.join(TRIGGERS)} or "
            f"empty. Recode it, for example with {spell('compute')}."
        )
    return labels


def _blinks(values: pd.Series) -> pd.Series:
    labels = comparable_labels(values).str.lower()
    unknown = ~labels.isin([*_YES, *_NO, "", ".", "na"])
    if unknown.any():
        raise InputError(
            f"{BLINK} holds {listing(values[unknown].unique())}, but can only be TRUE or 1, FALSE or 0, or empty. "
            f"Recode it, for example with {spell('compute')}."
        )
    return labels.isin(_YES).astype("boolean").where(labels.isin([*_YES, *_NO]))


def _expects_change(corpus: Corpus, has_change: pd.Series) -> pd.Series:
    """A change was meant to happen in a trial that had a boundary, or whose text changed in another trial."""
    return has_change.groupby(trial_rows(corpus)["text_id"]).transform("any") | _has_value(corpus, BOUNDARY)


def _has_value(corpus: Corpus, name: str) -> pd.Series:
    """Which rows have a value in one of the optional columns."""
    rows = trial_rows(corpus)
    column = find_column(rows, name)
    return rows[column].notna() if column else pd.Series(False, index=rows.index)


def by_changes(corpus: Corpus, trials: pd.Series, limit: float, is_left: np.ndarray) -> list[TrialExclusion]:
    """An exclusion for each fault. `is_left` flags the rows that earlier exclusions have spared."""
    changes = judged_changes(corpus, trials, limit)
    if (changes["verdict"] == NO_CHANGE).all():
        raise InputError(f"{DELAY} and {TRIGGER} are empty in every trial. Fill them, or leave out {spell(STEP)}.")
    changes["text_id"] = trial_rows(corpus)["text_id"]
    changes["lacks_boundary"] = _has_value(corpus, TIME) & ~_has_value(corpus, BOUNDARY)
    by_trial = changes[is_left & ~trials.duplicated()]
    _note_unjudged(by_trial)
    exclusions = []
    for fault in FAULTS:
        settings: dict[str, object] = {"fault": fault}
        if fault == SLOW:
            settings |= _outcome(by_trial)
        rule = fault_wording(fault, limit)
        flags = (changes["verdict"] == fault).to_numpy()
        exclusions.append(TrialExclusion(Step(STEP, limit, rule, settings), f"whose display change {rule}", flags))
    return exclusions


def fault_wording(fault: str, limit: float) -> str:
    """Words that follow "the display change"."""
    return FAULTS[fault].format(late=too_late(limit))


def too_late(limit: float) -> str:
    """When a change ended that is over the limit.

    >>> too_late(0), too_late(7)
    ('after the next fixation had begun', 'more than 7 ms after the next fixation had begun')
    """
    if limit < 0:
        return f"later than {-limit:g} ms before the next fixation began"
    margin = f"more than {limit:g} ms " if limit else ""
    return f"{margin}after the next fixation had begun"


def _outcome(by_trial: pd.DataFrame) -> dict[str, object]:
    """For the methods: how many trials had no change or no known boundary, and the delays of the good changes."""
    outcome: dict[str, object] = {
        "trials_without_change": int((by_trial["verdict"] == NO_CHANGE).sum()),
        "trials_without_boundary": int(by_trial["lacks_boundary"].sum()),
    }
    delays = by_trial[DELAY][by_trial["verdict"] == GOOD]
    if len(delays):
        outcome["delays"] = {
            "median": float(delays.median()),
            "lowest": float(delays.min()),
            "highest": float(delays.max()),
            "n": len(delays),
            "n_in_fixation": int((delays > 0).sum()),
        }
    return outcome


def _note_unjudged(by_trial: pd.DataFrame) -> None:
    """What was done with the trials that lack some of the evidence."""
    verdicts = by_trial["verdict"]
    fillers = by_trial["text_id"][verdicts == NO_CHANGE]
    if len(fillers):
        note(
            f"{len(fillers):,} trial(s) stay unjudged, since no trial of their texts has a display change: "
            f"{listing(fillers.unique())}. If they are not fillers or controls, leave them out with {spell('exclude')}."
        )
    missing = by_trial["text_id"][verdicts == MISSING]
    if len(missing):
        note(
            f"{len(missing):,} trial(s) have no display change, though they have a boundary or their text changed in "
            f"other trials, and so are dropped. Their texts: {listing(missing.unique())}."
        )
    n_unchecked = by_trial[BLINK][verdicts == GOOD].isna().sum()
    if n_unchecked:
        note(f"{n_unchecked:,} trial(s) have no {BLINK}, and stay as if there had been no blink.")
