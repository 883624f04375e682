"""The options of cleaning, and the order of its steps. Nothing runs unless asked for, and every step is counted."""

import re

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..ledger import Step
from ..measures import near_blink
from ..messages import InputError, require_choice, spell, whole_number
from ..options import option, option_group
from .merging import MergeDistance, merge_nearby, merge_on_same_word
from .presets import PRESETS, apply_preset
from .remaining import RemainingFixations
from .variables import comparable_labels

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
        _check_positive("merge_short", self.merge_short)
        _check_positive("drop_short", self.drop_short)
        _check_positive("drop_long", self.drop_long)
        _check_positive("pixels_per_degree", self.pixels_per_degree, "a number, such as 40")
        if self.merge_within is not None and not self.merge_short:
            raise InputError(f"{spell('merge_within')} needs to know what is short. Add {spell('merge_short', 80)}.")
        in_degrees = self.merge_within is not None and self.distance().unit == "degrees"
        if self.pixels_per_degree and not in_degrees and self.clean != "dataviewer":
            raise InputError(f"{spell('pixels_per_degree')} is only for a step in degrees. Leave it out.")

    def distance(self) -> MergeDistance:
        """The size and the unit of `merge_within`."""
        parts = _DISTANCE.fullmatch(str(self.merge_within).strip().lower())
        if not parts:
            raise InputError(
                f"{spell('merge_within')} takes letters or degrees, as 1 or 0.5deg, not {self.merge_within}."
            )
        return MergeDistance(float(parts["size"]), "degrees" if parts["degrees"] else "letters")


def _check_positive(name: str, value: float | None, expected: str = "a duration in ms, such as 80") -> None:
    if value is None:
        return
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not (is_number and 0 < value < np.inf):
        raise InputError(f"{spell(name)} takes {expected}, not {value!r}.")


def apply_cleaning(corpus: Corpus, cleaning: Cleaning) -> Corpus:
    """Clean the fixations. The order of the steps is fixed, whatever the order of the options."""
    if cleaning == Cleaning():
        return corpus
    fixations = RemainingFixations(corpus)
    if cleaning.drop_strays:
        _drop_strays(fixations)
    if cleaning.clean:
        apply_preset(fixations, cleaning.clean, cleaning.pixels_per_degree)
    if cleaning.start_within:
        _drop_before_start(fixations, int(cleaning.start_within))
    if cleaning.drop_blinks:
        by_blink = near_blink(fixations.table)[fixations.rows]
        fixations.drop_as_untimed(by_blink, Step("drop_blinks"), "next to a blink")
    if cleaning.merge_short and cleaning.merge_within is not None:
        merge_nearby(fixations, cleaning.merge_short, cleaning.distance(), cleaning.pixels_per_degree)
    elif cleaning.merge_short and not corpus.has_words:
        # Only regions are known, and one may be a whole clause. DA1 files are usually merged within one letter.
        merge_nearby(fixations, cleaning.merge_short, MergeDistance(1, "letters"), None)
    elif cleaning.merge_short:
        merge_on_same_word(fixations, cleaning.merge_short)
    if cleaning.drop_short:
        ms = cleaning.drop_short
        fixations.drop(fixations.durations < ms, Step("drop_short", ms=ms), f"under {ms:g} ms")
    if cleaning.drop_long:
        ms = cleaning.drop_long
        fixations.drop_as_untimed(fixations.durations > ms, Step("drop_long", ms=ms), f"over {ms:g} ms")
    return fixations.as_corpus()


def _drop_strays(fixations: RemainingFixations) -> None:
    table = fixations.table
    if "is_stray" not in table:
        raise InputError(f"{spell('drop_strays')} needs the flags that {spell('assign_lines', True)} gives. Add it.")
    # Flags that were read from a file may be text or numbers.
    flags = comparable_labels(table.get("is_stray_eyetools", table["is_stray"])).str.lower()
    is_stray = flags.isin(["true", "1"]).to_numpy()[fixations.rows]
    fixations.drop(is_stray, Step("drop_strays"), "flagged as strays")


def _drop_before_start(fixations: RemainingFixations, n_words: int) -> None:
    """A trial that never comes to one of the first words keeps all its fixations."""
    near_start = pd.Series(fixations.values("word_index") <= n_words).groupby(fixations.trials)
    is_early = (near_start.transform("any") & ~near_start.cummax()).to_numpy()
    step = Step("start_within", settings={"words": n_words})
    fixations.drop(is_early, step, f"before the first on words 1 to {n_words:g}")
