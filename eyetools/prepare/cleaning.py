"""Removing and merging fixations. Nothing here runs unless asked for, and every step is counted."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import UNTIMED, Corpus, WordLookup, marking_untimed, time_order, with_untimed
from ..io import find_column, numbers
from ..measures import letter_areas, near_blink
from ..messages import InputError, require_choice, spell, tell, whole_number
from ..options import option, option_group
from ..record import Step, row_ranges, rows_as_read

PRESETS = ("eyettention", "scandl", "dataviewer")
_PRESET_SHORT_MS, _PRESET_MOST_FIXATIONS, _PRESET_NORMAL_WORDS = 50, 50, 10
_DISTANCE = re.compile(r"(?P<size>\d+\.?\d*|\.\d+)\s*(?:(?P<degrees>°|deg|degrees?)|letters?|char|characters?)?")


@option_group
class Cleaning:
    """The steps of cleaning. Thresholds are in ms."""

    clean: str | None = option(None, f"Clean the fixations by a preset: {', '.join(PRESETS)}.", "PRESET")
    start_within: int | None = option(
        None, "Drop the fixations of a trial that precede its first on one of the first N words.", "N", kind=int
    )
    drop_strays: bool = option(False, "Drop the fixations that the assignment of lines flags as is_stray.")
    drop_blinks: bool = option(False, "Drop fixations next to a blink. The times that they were part of are missing.")
    merge_short: float | None = option(
        None, "Add each fixation shorter than this many ms to a neighbour on the same word.", "MS", kind=float
    )
    merge_within: float | str | None = option(
        None, "Merge short fixations by distance, not by word: in letters (1) or in degrees (0.5deg).", "DISTANCE"
    )
    pixels_per_degree: float | None = option(
        None, "For distances in degrees. By default, the tracker's own, from an ASC file or a report.", "N", kind=float
    )
    drop_short: float | None = option(None, "Drop fixations shorter than this many ms.", "MS", kind=float)
    drop_long: float | None = option(
        None, "Drop fixations longer than this many ms. The times that they were part of are missing.", "MS", kind=float
    )

    def __post_init__(self) -> None:
        if self.clean is not None:
            require_choice(spell("clean"), self.clean, PRESETS)
        if self.start_within is not None:
            whole_number(spell("start_within"), self.start_within, 1)
        for name in ("merge_short", "drop_short", "drop_long", "pixels_per_degree"):
            value, kind = (
                getattr(self, name),
                "a number, such as 40" if "pixels" in name else "a duration in ms, such as 80",
            )
            number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
            if value is not None and not (number and 0 < value < np.inf):
                raise InputError(f"{spell(name)} takes {kind}, not {value!r}.")
        if self.merge_within is not None and not self.merge_short:
            raise InputError(f"{spell('merge_within')} needs to know what is short. Add {spell('merge_short', 80)}.")
        in_degrees = self.merge_within is not None and self.distance()[1] == "degrees"
        if self.pixels_per_degree and not in_degrees and self.clean != "dataviewer":
            raise InputError(f"{spell('pixels_per_degree')} is only for a step in degrees. Leave it out.")

    def distance(self) -> tuple[float, str]:
        """The size and the unit of `merge_within`."""
        if not (parts := _DISTANCE.fullmatch(str(self.merge_within).strip().lower())):
            raise InputError(
                f"{spell('merge_within')} takes letters or degrees, as 1 or 0.5deg, not {self.merge_within}."
            )
        return float(parts["size"]), "degrees" if parts["degrees"] else "letters"


def apply_cleaning(corpus: Corpus, cleaning: Cleaning) -> Corpus:
    """Apply the preset, then drop stray starts and blinks, merge short fixations, and drop short and long ones."""
    if cleaning == Cleaning():
        return corpus
    paths = _Scanpaths(corpus)
    if cleaning.drop_strays:
        if "is_stray" not in paths.frame:
            raise InputError(
                f"{spell('drop_strays')} needs the flags that {spell('assign_lines', True)} gives. Add it."
            )
        flags = paths.frame.get("is_stray_eyetools", paths.frame["is_stray"]).astype("string").str.lower()
        paths.drop(flags.isin(["true", "1"]).to_numpy()[paths.rows], "drop_strays", "flagged as strays")
    if cleaning.clean == "dataviewer":
        _four_stages(paths, cleaning.pixels_per_degree)
    elif cleaning.clean:
        (_beijing_preset if corpus.record.get("format") == "bsc" else _celer_preset)(paths, corpus)
    if count := cleaning.start_within:
        near_start = pd.Series(paths.values("word_index") <= count).groupby(paths.trials)
        early = (near_start.transform("any") & ~near_start.cummax()).to_numpy()
        paths.drop(early, "start_within", f"before the first on words 1 to {count:g}", settings={"words": int(count)})
    if cleaning.drop_blinks:
        paths.drop_times(near_blink(paths.frame)[paths.rows], "drop_blinks", "next to a blink")
    if (limit := cleaning.merge_short) and cleaning.merge_within is not None:
        _merge_nearby(paths, limit, *cleaning.distance(), cleaning.pixels_per_degree)
    elif limit:
        paths.drop(_merge(paths, limit), "merge_short", f"under {limit:g} ms, adding each to a neighbour", ms=limit)
    if limit := cleaning.drop_short:
        paths.drop(paths.durations < limit, "drop_short", f"under {limit:g} ms", ms=limit)
    if limit := cleaning.drop_long:
        paths.drop_times(paths.durations > limit, "drop_long", f"over {limit:g} ms", ms=limit)
    record = {**corpus.record, "cleaning": [*corpus.record.get("cleaning", []), *paths.steps]}
    return replace(corpus, fixations=paths.remaining(), record=record)


class _Scanpaths:
    """The fixations that are left, by trial and in time order."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.frame = corpus, corpus.require_fixations("Cleaning")
        self.as_read = rows_as_read(corpus.record, len(self.frame))
        self.rows, self.trials = time_order(self.frame)
        self.durations = self.values("duration").copy()
        self.steps: list[dict[str, Any]] = []
        self.untimed: list[int] = []

    def values(self, column: str) -> np.ndarray:
        return self.frame[column].to_numpy(dtype="float64", na_value=np.nan)[self.rows]

    def drop_times(self, flags: np.ndarray, step: str, reason: str, **details: Any) -> None:
        """Drop fixations that did happen, but whose duration cannot be trusted. Their words stay fixated."""
        self.untimed += self.rows[flags].tolist()
        self.drop(flags, step, reason, **details)

    def drop(self, flags: np.ndarray, step: str, reason: str, **details: Any) -> None:
        before, trials_before = len(self.rows), len(np.unique(self.trials))
        details["rows"] = row_ranges(self.as_read[self.rows[flags]])
        self.rows, self.trials, self.durations = self.rows[~flags], self.trials[~flags], self.durations[~flags]
        removed, lost = before - len(self.rows), trials_before - len(np.unique(self.trials))
        if not len(self.rows):
            raise InputError(f"Cleaning would remove every fixation: all are {reason}. Thresholds are in ms.")
        details |= {"fixations_removed": removed, "trials_removed": lost, "fixations_left": len(self.rows)}
        self.steps.append(Step(step, **details).to_dict())
        with_trials = f", and with them {lost:,} trial(s)" if lost else ""
        tell(f"Removed {removed:,} of {before:,} fixations {reason}{with_trials}.")

    def remaining(self) -> pd.DataFrame:
        order = np.argsort(self.rows)
        kept = self.frame.iloc[self.rows[order]].assign(duration=self.durations[order]).reset_index(drop=True)
        if not self.untimed and UNTIMED not in kept:
            return kept
        path = with_untimed(self.frame)
        earlier = range(len(self.frame), len(path))
        return marking_untimed(kept, path.iloc[[*self.untimed, *earlier]])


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


def _merge_nearby(
    paths: _Scanpaths, ms: float, size: float, unit: str, pixels_per_degree: float | None, inclusive: bool = False
) -> None:
    """Add each short fixation to the one before or after it, if that is near and not short: the longer, if both are."""
    short = paths.durations <= ms if inclusive else paths.durations < ms
    gaps = _gaps_in_degrees(paths, pixels_per_degree) if unit == "degrees" else _gaps_in_letters(paths)
    new_line = np.abs(np.diff(_of_areas(paths, "line"))) > 0
    near = (gaps <= size + 1e-9) & (np.diff(paths.trials) == 0) & ~new_line
    offered = np.where(short, 0, np.nan_to_num(paths.durations))
    before, after = np.append(0, offered[:-1] * near), np.append(offered[1:] * near, 0)
    merged = short & (np.maximum(before, after) > 0)
    np.add.at(
        paths.durations, np.flatnonzero(merged) + np.where(before >= after, -1, 1)[merged], paths.durations[merged]
    )
    reason = f"{'up to' if inclusive else 'under'} {ms:g} ms, adding each to a neighbour within {size:g} {unit}"
    paths.drop(merged, "merge_nearby", reason, ms=ms, settings={"distance": size, "unit": unit, "inclusive": inclusive})


def _gaps_in_letters(paths: _Scanpaths) -> np.ndarray:
    """The letters from each fixation to the next. There is no such distance off the text."""
    if "landing" not in paths.frame or paths.frame["landing"].isna().all():
        raise InputError(
            "A distance in letters needs landing positions: a column landing, or x and the words' boxes. "
            f"Without {spell('merge_within')}, short fixations are merged within a word."
        )
    return np.abs(np.diff(_of_areas(paths, "start") + paths.values("landing")))


def _gaps_in_degrees(paths: _Scanpaths, pixels_per_degree: float | None) -> np.ndarray:
    """The horizontal angle from each fixation to the next."""
    x = find_column(paths.frame, "x") or find_column(paths.frame, "CURRENT_FIX_X")
    if x is None:
        raise InputError("A distance in degrees needs each fixation's x in pixels. Export it, or merge by letters.")
    scale = pixels_per_degree or _recorded_scale(paths.frame)[paths.rows][:-1]
    pixels = np.abs(np.diff(numbers(paths.frame[x], "The fixations").to_numpy()[paths.rows]))
    return pixels / scale


def _recorded_scale(fixations: pd.DataFrame) -> np.ndarray:
    """The pixels in a degree at each fixation. Where the tracker left that out, the reader's median stands in."""
    remedy = f"Give it as in {spell('pixels_per_degree', 40)}"
    name = find_column(fixations, "pixels_per_degree") or find_column(fixations, "CURRENT_FIX_X_RESOLUTION")
    if name is None:
        raise InputError(
            f"A distance in degrees needs the screen's scale. {remedy}, or export CURRENT_FIX_X_RESOLUTION from Data "
            "Viewer."
        )
    scale = numbers(fixations[name], "The fixations")
    scale = scale.where(scale > 0)
    scale = scale.fillna(scale.groupby(fixations["reader_id"]).transform("median"))
    if scale.isna().any():
        reader = fixations["reader_id"][scale.isna()].iloc[0]
        raise InputError(
            f"A distance in degrees needs the screen's scale, and reader {reader} has no {name}. {remedy}."
        )
    return scale.to_numpy()


def _of_areas(paths: _Scanpaths, column: str) -> np.ndarray:
    areas, rows = letter_areas(paths.corpus)
    return np.where(rows >= 0, areas[column].to_numpy()[rows], np.nan)[paths.rows]


def _four_stages(paths: _Scanpaths, pixels_per_degree: float | None) -> None:
    """Data Viewer's four-stage cleaning with its default thresholds, each of which includes its own value."""
    for ms, degrees in ((80, 0.5), (40, 1.25)):
        _merge_nearby(paths, ms, degrees, "degrees", pixels_per_degree, inclusive=True)
    visits = pd.DataFrame({"trial": paths.trials, "word": paths.values("word_index"), "ms": paths.durations})
    on_word = visits.groupby(["trial", "word"])["ms"]
    brief = (
        (on_word.transform("max") <= 140) & (visits["ms"].lt(140).groupby(on_word.ngroup()).transform("sum") >= 3)
    ).to_numpy()
    paths.durations = np.where(brief, on_word.transform("sum"), paths.durations)
    later = brief & visits.duplicated(["trial", "word"]).to_numpy()
    paths.drop(
        later, "merge_within_word", "on words with only fixations under 140 ms, making three or more one", ms=140
    )
    inclusive = {"inclusive": True}
    paths.drop(paths.durations <= 140, "drop_short", "of 140 ms or less", ms=140, settings=inclusive)
    paths.drop_times(paths.durations >= 800, "drop_long", "of 800 ms or more", ms=800, settings=inclusive)


def _celer_preset(paths: _Scanpaths, corpus: Corpus) -> None:
    """The cleaning of CELER in Deng et al. (2023, Eyettention) and Bolliger et al. (2023, ScanDL)."""
    if corpus.record.get("format") == "celer":
        if corpus.readers is None or "L1" not in corpus.readers:
            raise InputError(
                f"The preset keeps native readers, and needs CELER's metadata.tsv. Give it as {spell('reader_table')}."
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
    paths.steps.append(Step("raise_negative_landing", fixations_changed=raised).to_dict())
    tell(f"Raised {raised:,} negative landing position(s) to 0.")
