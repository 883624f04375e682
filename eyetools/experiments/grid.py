"""The grid of a robustness check: the other defensible choices under which an experiment is analysed again."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from ..factorial import TRANSFORMS
from ..messages import InputError, require_choice, require_known, spell
from ..prepare.cleaning import Cleaning
from .options import Analysis

ChoiceValue = float | str | None

# The value of `scale` that leaves each time on the scale of the main analysis.
AS_PLANNED = "planned"

_USUAL_VALUES: dict[str, list[ChoiceValue]] = {
    "merge_short": [None, 80],
    "drop_short": [None, 80],
    "drop_long": [None, 800],
    "trim_sd": [None, 2.5],
    "scale": ["log", "raw"],
    "random": ["reduced"],
}
_OF_FIXATIONS = ("merge_short", "drop_short", "drop_long")
# The choices whose values are words, and not numbers.
_WORDS = {
    "scale": (AS_PLANNED, "raw", *(name for name, transform in TRANSFORMS.items() if transform.needs_positive)),
    "random": ("reduced", "intercepts", "maximal"),
}
_MOST_SPECIFICATIONS = 1000


class Specification(NamedTuple):
    """One analysis: a value for each choice. A threshold of None means that its step is not taken."""

    merge_short: float | None = None
    drop_short: float | None = None
    drop_long: float | None = None
    trim_sd: float | None = None
    scale: str = "log"
    random: str = "reduced"

    def cleaning(self, main: Cleaning) -> Cleaning:
        """The main analysis's cleaning, with this one's thresholds."""
        if not self.merge_short:
            # The options that say how to merge would now be refused. Data Viewer's preset has a use of its own for one.
            pixels_per_degree = main.pixels_per_degree if main.clean == "dataviewer" else None
            main = replace(main, merge_within=None, pixels_per_degree=pixels_per_degree)
        return replace(main, merge_short=self.merge_short, drop_short=self.drop_short, drop_long=self.drop_long)


@dataclass(frozen=True)
class Grid:
    """The `values` of each choice, of which the first is that of the main analysis; and that analysis's `cleaning`."""

    values: dict[str, list[ChoiceValue]]
    cleaning: Cleaning

    def with_values(self, choice: str, values: list[ChoiceValue]) -> "Grid":
        """The grid with other values for one choice."""
        return replace(self, values={**self.values, choice: values})

    @property
    def size(self) -> int:
        """How many specifications it has."""
        return math.prod(map(len, self.values.values()))

    def specifications(self) -> list[Specification]:
        """Every combination. The main analysis is first, and then come those that depart from it the least."""
        main = [values[0] for values in self.values.values()]

        def n_departures(combination: tuple[ChoiceValue, ...]) -> int:
            return sum(value != main_value for value, main_value in zip(combination, main, strict=True))

        combinations = sorted(product(*self.values.values()), key=n_departures)
        keywords: list[dict[str, Any]] = [dict(zip(self.values, values, strict=True)) for values in combinations]
        return [Specification(**values) for values in keywords]

    def as_typed(self) -> dict[str, list[str]]:
        """The values as a user would type them, and as study.toml has them."""
        return {choice: [value_text(value) for value in values] for choice, values in self.values.items()}


def grid_of(analysis: Analysis, cleaning: Cleaning, has_fixations: bool = True) -> Grid:
    """The usual grid around the main analysis, with the values that the user gave in place of the usual ones."""
    given = {choice.replace("-", "_"): texts for choice, texts in analysis.varied.items()}
    require_known(f"choice for {spell('vary')} called", given, _USUAL_VALUES)
    scales = {name for name in analysis.transforms.values() if TRANSFORMS[name].needs_positive}
    scale = "log" if scales <= {"log"} else AS_PLANNED
    thresholds = (cleaning.merge_short, cleaning.drop_short, cleaning.drop_long, analysis.trim_sd)
    main = Specification(*thresholds, scale)._asdict()
    values = {}
    for choice, usual in _USUAL_VALUES.items():
        if choice in _OF_FIXATIONS and not has_fixations:
            # A plan spells out the usual values, since it cannot know what the source will be.
            if [_read_value(choice, text) for text in given.get(choice, [])] not in ([], usual):
                raise InputError(f"{spell('vary')} of {choice} needs fixations, and the source has only measures.")
            continue
        others = [_read_value(choice, text) for text in given[choice]] if choice in given else usual
        values[choice] = list(dict.fromkeys([main[choice], *others]))
    grid = Grid(values, cleaning)
    if grid.size > _MOST_SPECIFICATIONS:
        raise InputError(f"{spell('vary')} makes {grid.size:,} analyses, and the limit is {_MOST_SPECIFICATIONS:,}.")
    return grid


def _read_value(choice: str, text: str) -> ChoiceValue:
    if choice in _WORDS:
        return require_choice(f"{spell('vary')} of {choice}", text, _WORDS[choice])
    if text.lower() == "none":
        return None
    number = float(pd.to_numeric(text, errors="coerce"))
    if not 1 <= number < math.inf:
        raise InputError(f"{spell('vary')} of {choice} takes none, or numbers from 1 up, not {text!r}.")
    return number


def value_text(value: ChoiceValue) -> str:
    """A choice's value as the user would type it."""
    if value is None:
        return "none"
    return value if isinstance(value, str) else f"{value:g}"
