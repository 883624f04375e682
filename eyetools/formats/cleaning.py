"""Removing and merging fixations. Nothing here runs unless asked for, and every step is counted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import require_choice
from ..blinks import near_blink
from ..corpus import Corpus, WordLookup, time_order
from ..errors import InputError
from ..notes import note

PRESETS = ("eyettention", "scandl")
_PRESET_SHORT_MS, _PRESET_MOST_FIXATIONS, _PRESET_NORMAL_WORDS = 50, 50, 10


@dataclass(frozen=True)
class Cleaning:
    """What the user asked for. Thresholds are in ms."""

    preset: str | None = None
    drop_blinks: bool = False
    merge_short: float | None = None
    drop_short: float | None = None
    drop_long: float | None = None

    def __post_init__(self) -> None:
        if self.preset is not None:
            require_choice("--clean", self.preset, PRESETS)
        for name in ("merge_short", "drop_short", "drop_long"):
            value = getattr(self, name)
            number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
            if value is not None and not (number and 0 < value < np.inf):
                raise InputError(f"--{name.replace('_', '-')} takes a duration in ms, such as 80, not {value!r}.")


def apply_cleaning(corpus: Corpus, cleaning: Cleaning) -> Corpus:
    """Apply the preset, then drop blinks, merge short fixations, and drop short and long ones."""
    if cleaning == Cleaning():
        return corpus
    paths = _Scanpaths(corpus)
    fixated = paths.fixated_words()
    if cleaning.preset:
        (_beijing_preset if corpus.record.get("format") == "bsc" else _celer_preset)(paths, corpus)
    if cleaning.drop_blinks:
        paths.drop(near_blink(paths.frame)[paths.rows], "drop_blinks", "next to a blink")
    if limit := cleaning.merge_short:
        paths.drop(_merge(paths, limit), "merge_short", f"under {limit:g} ms, adding each to a neighbour", ms=limit)
    if limit := cleaning.drop_short:
        paths.drop(paths.durations < limit, "drop_short", f"under {limit:g} ms", ms=limit)
    if limit := cleaning.drop_long:
        paths.drop(paths.durations > limit, "drop_long", f"over {limit:g} ms", ms=limit)
    if lost := fixated[fixated["trial"].isin(paths.trials)].shape[0] - len(paths.fixated_words()):
        note(f"In {lost:,} case(s) a reader's every fixation on a word was removed, so the word now counts as skipped.")
    record = {**corpus.record, "cleaning": [*corpus.record.get("cleaning", []), *paths.steps]}
    return replace(corpus, fixations=paths.remaining(), record=record)


class _Scanpaths:
    """The fixations that are left, by trial and in time order."""

    def __init__(self, corpus: Corpus) -> None:
        self.frame = corpus.require_fixations("Cleaning")
        self.rows, self.trials = time_order(self.frame)
        self.durations = self.values("duration").copy()
        self.steps: list[dict[str, Any]] = []

    def values(self, column: str) -> np.ndarray:
        return self.frame[column].to_numpy(dtype="float64", na_value=np.nan)[self.rows]

    def fixated_words(self) -> pd.DataFrame:
        return pd.DataFrame({"trial": self.trials, "word": self.values("word_index")}).dropna().drop_duplicates()

    def drop(self, flags: np.ndarray, step: str, reason: str, **details: Any) -> None:
        before, trials_before = len(self.rows), len(np.unique(self.trials))
        self.rows, self.trials, self.durations = self.rows[~flags], self.trials[~flags], self.durations[~flags]
        removed, lost = before - len(self.rows), trials_before - len(np.unique(self.trials))
        if not len(self.rows):
            raise InputError(f"Cleaning would remove every fixation: all are {reason}. Thresholds are in ms.")
        counts = {"fixations_removed": removed, "trials_removed": lost, "fixations_left": len(self.rows)}
        self.steps.append({"step": step, **details, **counts})
        note(
            f"Removed {removed:,} of {before:,} fixations {reason}{f', and with them {lost:,} trial(s)' * bool(lost)}."
        )

    def remaining(self) -> pd.DataFrame:
        order = np.argsort(self.rows)
        return self.frame.iloc[self.rows[order]].assign(duration=self.durations[order]).reset_index(drop=True)


def _merge(paths: _Scanpaths, limit: float) -> np.ndarray:
    """Add each short fixation to the one before it if that is on the same word, or else to the one after."""
    words, durations, trials = paths.values("word_index"), paths.durations, paths.trials
    merged, previous = np.zeros(len(words), dtype=bool), -1
    for place in np.flatnonzero(durations < limit).tolist():
        previous = previous if place and merged[place - 1] else place - 1
        for other in (previous, place + 1):
            same = 0 <= other < len(words) and trials[other] == trials[place] and words[other] == words[place]
            if same and durations[place] < limit:
                durations[other] += durations[place]
                merged[place] = True
                break
    return merged


def _celer_preset(paths: _Scanpaths, corpus: Corpus) -> None:
    """The cleaning of CELER in Deng et al. (2023, Eyettention) and Bolliger et al. (2023, ScanDL)."""
    if corpus.record.get("format") == "celer":
        if corpus.readers is None or "L1" not in corpus.readers:
            raise InputError(
                "The preset keeps native readers, and needs CELER's metadata.tsv. Give it as --reader-table."
            )
        native = corpus.readers["reader_id"][corpus.readers["L1"] == "English"]
        others = ~paths.frame["reader_id"].isin(native).to_numpy()
        paths.drop(others[paths.rows], "native_readers", "of readers whose first language is not English")
    paths.drop(np.isnan(paths.values("word_index")), "off_text", "off the text")

    lookup = WordLookup(corpus.words)
    texts = lookup.texts(paths.frame["text_id"])
    rows = lookup.rows(texts[paths.rows], paths.values("word_index").astype("int64"))
    short = _merge_or_delete(paths, pd.factorize(corpus.words["word"])[0][rows])
    paths.drop(short, "merge_or_drop_short", "under 50 ms, merging where possible", ms=_PRESET_SHORT_MS)

    counts = np.bincount(paths.trials)[paths.trials]
    paths.drop(counts > _PRESET_MOST_FIXATIONS, "long_trials", f"in trials of over {_PRESET_MOST_FIXATIONS} fixations")
    lone = np.bincount(paths.trials)[paths.trials] == 1
    lone &= lookup.lengths[texts[paths.rows]] > _PRESET_NORMAL_WORDS
    paths.drop(lone, "short_trials", f"that were alone in a text of over {_PRESET_NORMAL_WORDS} words")


def _merge_or_delete(paths: _Scanpaths, spellings: np.ndarray) -> np.ndarray:
    """Every short fixation goes. Unless first or last, it is added to a neighbour on a word of the same spelling."""
    trials, short, previous = paths.trials, paths.durations < _PRESET_SHORT_MS, -1
    for place in np.flatnonzero(short).tolist():
        previous = previous if place and short[place - 1] else place - 1
        if previous >= 0 and place + 1 < len(trials) and trials[previous] == trials[place + 1]:
            other = previous if spellings[previous] == spellings[place] else place + 1
            if spellings[other] == spellings[place]:
                paths.durations[other] += paths.durations[place]
    return short


def _beijing_preset(paths: _Scanpaths, corpus: Corpus) -> None:
    """Eyettention's cleaning of the Beijing Sentence Corpus."""
    last = np.diff(paths.trials, append=-1) != 0
    at_start = (paths.values("word_index") == 1) & (paths.values("landing") == 0)
    paths.drop(last & at_start, "final_return", "that end a trial at the very start of the sentence")
    raised = int((paths.values("landing") < 0).sum())
    paths.frame = paths.frame.assign(landing=paths.frame["landing"].clip(lower=0))
    paths.steps.append({"step": "raise_negative_landing", "fixations_changed": raised})
    note(f"Raised {raised:,} negative landing position(s) to 0.")
