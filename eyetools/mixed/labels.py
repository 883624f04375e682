"""Readable names for columns, levels and a model's coefficients, and the user's own names for them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..measures import KINDS
from ..messages import InputError, nearest, spell
from .document import capital, missing, series

_NAMES = {
    **{name: kind.label for name, kind in KINDS.items()},
    "lm_entropy": "contextual entropy",
    "eyelm_skip_probability": "EyeLM’s chance of a skip",
    "reader_id": "reader",
    "text_id": "text",
    "(Intercept)": "intercept",
}
_POLYNOMIALS = {".L": "linear", ".Q": "quadratic", ".C": "cubic"}
# One variable of a coefficient's name: colons inside backticks or brackets, or in pairs, do not end it.
_VARIABLE = r"(?:`[^`]*`|::|\((?:[^()]|\([^()]*\))*\)|[^:])+"


@dataclass(frozen=True)
class Labels:
    """`given` holds the user's texts, by column, by level (`low` or `freq.low`) or by coefficient.

    >>> labels = Labels({"freq": "frequency", "freq.low": "rare"})
    >>> labels.column("freq"), labels.level("freq", "low"), labels.column("go_past"), labels.column("eyelm_logit_lag1")
    ('frequency', 'rare', 'go-past time', 'EyeLM logit, lag 1')
    """

    given: Mapping[str, str] = field(default_factory=dict)
    shared: frozenset[str] = frozenset()

    def among(self, factors: Mapping[str, Iterable[object]]) -> Self:
        """The labels for a design, in which a level whose name is `shared` by two factors is named with its own."""
        counts = Counter(self.level(name, level) for name, levels in factors.items() for level in levels)
        return replace(self, shared=frozenset(text for text, count in counts.items() if count > 1))

    def column(self, name: str) -> str:
        """A column's name as it stands in a sentence."""
        if name in self.given:
            return self.given[name]
        if lagged := re.fullmatch(r"(.+)_lag(\d+)", name):
            return f"{self.column(lagged[1])}, lag {lagged[2]}"
        spaced = name.replace("eyelm_", "EyeLM_").replace("_", " ") if name.isidentifier() else name
        return _NAMES.get(name, spaced)

    def measure(self, name: str, means: Iterable[float] = ()) -> str:
        """A measure's name as it heads a row or an axis, with its unit if its `means` bear that out."""
        unit = " (ms)" * (name not in self.given and bool(unit_of(name, means)))
        return capital(self.column(name)) + unit

    def level(self, column: str, level: object) -> str:
        """A level's name, which is left as it is unless the user gave it another."""
        return self.given.get(f"{column}.{level}", self.given.get(str(level), str(level)))

    def condition(self, column: str, level: object) -> str:
        """A level's name, after its factor's if alone it would say little, as in `delay 120`."""
        text = self.level(column, level)
        says_little = re.fullmatch(r"[-+\d.]+|.|true|false|yes|no", text, re.IGNORECASE) or text in self.shared
        return f"{self.column(column)} {text}" if says_little else text

    def region(self, name: str) -> str:
        """A region as a sentence names it, such as `the target region`."""
        text = self.level("region", name)
        return (
            self.condition("region", name)
            if text != self.condition("region", name)
            else f"the {text}" + " region" * ("region" not in text.lower())
        )

    def variable(self, text: str) -> str:
        """A variable of a formula, such as `log(gaze)`."""
        if text not in self.given and (call := re.fullmatch(r"(log|log2|log10|scale)\((\w+|`[^`]+`)\)", text)):
            return f"{call[1].replace('scale', 'standardised')} {self.variable(call[2])}"
        return self.column(text[1:-1] if text not in self.given and re.fullmatch("`[^`]+`", text) else text)

    def contrast(self, coding: Mapping[str, Any], column: int) -> str:
        """What the coefficient of one column of a factor's coding estimates, such as `low − high`."""
        levels, matrix = [self.level(coding["factor"], one) for one in coding["levels"]], np.array(coding["matrix"])
        if matrix.shape[1] == len(levels):
            return levels[column]
        # A coding's generalised inverse holds the weights that each coefficient gives to the levels' means.
        weights = np.linalg.pinv(np.column_stack([np.ones(len(levels)), matrix]))[column + 1]
        high, low, unit = weights.argmax(), weights.argmin(), np.eye(len(levels))
        if np.allclose(weights, unit[high] - unit[low]):
            return f"{levels[high]} − {levels[low]}"
        if np.allclose(weights, unit[high] - 1 / len(levels)):
            return f"{levels[high]} − mean"
        return _POLYNOMIALS.get(coding["terms"][column][-2:], f"contrast {column + 1}")

    def coefficients(self, terms: Iterable[str], codings: Iterable[Mapping[str, Any]]) -> dict[str, str]:
        """A label for each of R's names in one set of fixed or random effects.

        >>> coding = {"factor": "a", "levels": ["x", "y"], "terms": ["ay"], "matrix": [[-0.5], [0.5]]}
        >>> list(Labels().coefficients(["(Intercept)", "ay", "log(n)", "ay:log(n)"], [coding]).values())
        ['intercept', 'a (y − x)', 'log n', 'a × log n']
        >>> list(Labels().coefficients(["ay", "ax:n", "ay:n"], [coding]).values())
        ['a (y − x)', 'a (x) × n', 'a (y) × n']
        """
        by_factor = {coding["factor"]: coding for coding in codings}
        suffixes = {
            name + suffix: (coding["factor"], suffix)
            for coding in by_factor.values()
            for name in (coding["factor"], f"`{coding['factor']}`")
            for suffix in (*map(str, coding["levels"]), *_suffixes(coding))
        }
        known = "".join(f"{re.escape(name)}|" for name in sorted(suffixes, key=len, reverse=True))
        parts = {
            term: [suffixes.get(part, (part, None)) for part in re.findall(f"({known}{_VARIABLE})(?::|$)", term)]
            for term in terms
        }
        labels = {}
        for term, own in parts.items():
            siblings = [other for other in parts.values() if [one for one, _ in other] == [one for one, _ in own]]
            pieces = []
            for place, (name, suffix) in enumerate(own):
                if suffix is None:
                    pieces.append(self.variable(name))
                    continue
                coding, columns = by_factor[name], _suffixes(by_factor[name])
                # Where a term lacks its main effect, R gives each level a coefficient, under the contrasts' names.
                if any(other[place][1] not in columns for other in siblings):
                    pieces.append(f"{self.variable(name)} ({self.level(name, suffix)})")
                elif len(own) > 1 and len(columns) == 1:
                    pieces.append(self.variable(name))
                else:
                    pieces.append(f"{self.variable(name)} ({self.contrast(coding, columns.index(suffix))})")
            held = self._held_levels([name for name, _ in own], parts.values(), by_factor)
            labels[term] = self.given.get(term) or " × ".join(pieces) + held
        return labels if len(set(labels.values())) == len(labels) else {one: self.given.get(one, one) for one in labels}

    def _held_levels(
        self, names: list[str], terms: Iterable[list[tuple[str, Any]]], codings: Mapping[str, Mapping[str, Any]]
    ) -> str:
        """Where a term interacts with a factor in treatment coding, its coefficient holds only at that one's baseline.

        >>> codings = [{"factor": f, "levels": ["x", "y"], "terms": [f + "y"], "matrix": [[0], [1]]} for f in "ab"]
        >>> Labels().coefficients(["ay", "by", "ay:by"], codings)["ay"]
        'a (y − x) where b is x'
        """
        larger = [[name for name, _ in term] for term in terms if set(names) < {name for name, _ in term}]
        held = []
        for name in dict.fromkeys(name for term in larger for name in term if name not in names and name in codings):
            coding = codings[name]
            for level, weights in zip(coding["levels"], coding["matrix"], strict=True):
                if not any(weights):
                    held.append(f"{self.variable(name)} is {self.level(name, level)}")
        return f" where {series(held)}" if held else ""

    def effect(self, term: str) -> str:
        """A term of a formula, such as `freq:plaus`."""
        return self.given.get(term) or " × ".join(map(self.variable, re.findall(_VARIABLE, term)))

    def check(self, names: Iterable[str], levels: Mapping[str, Iterable[object]]) -> None:
        """Refuse a label for something that is not among `names`, the factors in `levels`, or their levels."""
        scoped = (f"{scope}{level}" for name, some in levels.items() for level in some for scope in ("", f"{name}."))
        known = list(dict.fromkeys([*names, *levels, *scoped]))
        for name in self.given:
            if name not in known:
                raise InputError(
                    f"{spell('labels')} names {name}, which is no column, level or term here. {nearest(name, known)}"
                )


def unit_of(measure: str, means: Iterable[float]) -> str:
    """` ms` for one of the durations, unless its means show that it was transformed. Otherwise nothing."""
    known = [mean for mean in means if not missing(mean)]
    is_time = measure in KINDS and KINDS[measure].family == "time"
    return " ms" if is_time and 20 < max(known, default=0) < 60_000 else ""


def _suffixes(coding: Mapping[str, Any]) -> list[str]:
    """What R puts after a factor's name for each column of its coding."""
    name = coding["factor"]
    return [term.removeprefix(f"`{name}`" if term.startswith(f"`{name}`") else name) for term in coding["terms"]]
