"""Readable names for columns, levels and regions, and the user's own names for them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from ..estimates import INTERCEPT
from ..measures import KINDS, our_name
from ..messages import InputError, nearest, spell
from .wording import capital, missing

COLUMN_LABELS = {
    **{name: kind.label for name, kind in KINDS.items()},
    "lm_entropy": "contextual entropy",
    "eyelm_skip_probability": "EyeLM’s chance of a skip",
    "eyelm_p_skipped": "EyeLM’s chance of a first-pass skip",
    "eyelm_p_skip": "EyeLM’s chance of a skipping saccade",
    "eyelm_p_refixation": "EyeLM’s chance of a refixation",
    "eyelm_p_regression": "EyeLM’s chance of a regression",
    "eyelm_duration": "EyeLM’s expected fixation duration",
    "mean_skipped": "skipping rate",
    "mean_reread": "rereading rate",
    "mean_refixated": "refixation rate",
    "mean_regression_in": "rate of regressions in",
    "mean_regression_out": "rate of regressions out",
    "mean_previous_skipped": "skipping rate of the previous word",
    "n_readers": "number of readers",
    "is_sentence_first": "first in its sentence",
    "is_sentence_last": "last in its sentence",
    "sentence_position": "position in the sentence",
    "pos": "part of speech",
    "dependency": "dependency length",
    "reader_id": "reader",
    "text_id": "text",
    INTERCEPT: "intercept",
}
# One variable of a term's name. A colon ends it, unless that is inside backticks or brackets, or is one of a pair.
VARIABLE = r"(?:`[^`]*`|::|\((?:[^()]|\([^()]*\))*\)|[^:])+"
# A column of one of several contexts or layers.
_SWEPT = re.compile(
    r"(?P<feature>surprisal|lm_entropy)(?=_context\d+(?:_|$)|_layer\d+(?:_|$))"
    r"(?:_context(?P<context>\d+))?(?:_layer(?P<layer>\d+))?(?P<model>_\w+)?"
)
_TIME_WORDS = (" time", " duration")
# A number, one letter, or yes or no.
_SAYS_LITTLE = re.compile(r"[-+\d.]+|.|true|false|yes|no", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    """`given` holds the user's texts, by column, by level (`low` or `freq.low`) or by coefficient.

    >>> labels = Labels({"freq": "frequency", "freq.low": "rare"})
    >>> labels.column("freq"), labels.level("freq", "low"), labels.column("go_past"), labels.column("eyelm_logit_lag1")
    ('frequency', 'rare', 'go-past time', 'EyeLM logit, lag 1')
    """

    given: Mapping[str, str] = field(default_factory=dict)
    shared_levels: frozenset[str] = frozenset()

    def among(self, factors: Mapping[str, Iterable[object]]) -> Self:
        """The labels for a design. Where two of its factors have a level of one name, `condition` tells them apart."""
        counts = Counter(self.level(name, level) for name, levels in factors.items() for level in levels)
        return replace(self, shared_levels=frozenset(text for text, count in counts.items() if count > 1))

    def column(self, name: str) -> str:
        """A column's name as it stands in a sentence."""
        if name in self.given:
            return self.given[name]
        if lagged := re.fullmatch(r"(.+)_lag(\d+)", name):
            return f"{self.column(lagged[1])}, lag {lagged[2]}"
        if name in COLUMN_LABELS:
            return COLUMN_LABELS[name]
        if name.startswith("mean_") and name.removeprefix("mean_") in KINDS:
            return f"mean {self.column(name.removeprefix('mean_'))}"
        if name.startswith("n_readers_") and name.removeprefix("n_readers_") in KINDS:
            return f"number of readers with a value of {self.column(name.removeprefix('n_readers_'))}"
        if swept := _SWEPT.fullmatch(name):
            return self._swept_column(**swept.groupdict())
        return name.replace("eyelm_", "EyeLM_").replace("_", " ") if name.isidentifier() else name

    def _swept_column(self, feature: str, context: str | None, layer: str | None, model: str | None) -> str:
        """Such as `surprisal, 2-word context, layer 6`."""
        parts = [self.column(feature + (model or ""))]
        if context:
            parts.append(f"{context}-word context")
        if layer:
            parts.append(f"layer {layer}")
        return ", ".join(parts)

    def measure(self, name: str, means: Iterable[float] = ()) -> str:
        """A measure's name as it heads a row or an axis, with its unit if its `means` are of that size."""
        heading = capital(self.column(name))
        may_have_a_unit = name in self.given and not heading.endswith(_TIME_WORDS)
        return f"{heading} (ms)" if self.unit(name, means) and not may_have_a_unit else heading

    def unit(self, measure: str, means: Iterable[float]) -> str:
        """` ms` for a time, by its name or its label, unless its means show that it was transformed. Else nothing."""
        largest = max((mean for mean in means if not missing(mean)), default=0)
        kind = KINDS.get(our_name(measure) or "")
        is_time = kind.family == "time" if kind else self.column(measure).endswith(_TIME_WORDS)
        return " ms" if is_time and 20 < largest < 60_000 else ""

    def level(self, column: str, level: object) -> str:
        """A level's name, which is left as it is unless the user gave it another."""
        return self.given.get(f"{column}.{level}", self.given.get(str(level), str(level)))

    def condition(self, column: str, level: object) -> str:
        """A level's name, after its factor's if alone it would say little, as in `delay 120`."""
        text = self.level(column, level)
        if _SAYS_LITTLE.fullmatch(text) or text in self.shared_levels:
            return f"{self.column(column)} {text}"
        return text

    def region(self, name: str) -> str:
        """A region as a sentence names it, such as `the target region` or `region 5`."""
        text = self.level("region", name)
        if self.condition("region", name) != text:
            return self.condition("region", name)
        return f"the {text}" if "region" in text.lower() else f"the {text} region"

    def variable(self, text: str) -> str:
        """A variable of a formula, such as `log(gaze)`."""
        if text in self.given:
            return self.given[text]
        if call := re.fullmatch(r"(log|log2|log10|scale)\((\w+|`[^`]+`)\)", text):
            function = "standardised" if call[1] == "scale" else call[1]
            return f"{function} {self.variable(call[2])}"
        return self.column(text.strip("`") if re.fullmatch("`[^`]+`", text) else text)

    def effect(self, term: str) -> str:
        """A term of a formula, such as `freq:plaus`."""
        return self.given.get(term) or " × ".join(map(self.variable, re.findall(VARIABLE, term)))

    def check(self, names: Iterable[str], levels: Mapping[str, Iterable[object]]) -> None:
        """Refuse a label for something that is not among `names`, the factors in `levels`, or their levels."""
        known = dict.fromkeys([*names, *levels])
        for factor, its_levels in levels.items():
            for level in its_levels:
                known |= dict.fromkeys([str(level), f"{factor}.{level}"])
        unknown = [name for name in self.given if name not in known]
        if unknown:
            raise InputError(
                f"{spell('labels')} names {unknown[0]}, which is no column, level or term here. "
                f"{nearest(unknown[0], known)}"
            )
