"""The rules by which data were left out, as a methods section words them, and the user's reasons for them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from ..io import fold
from ..measures import KINDS
from ..messages import InputError, listing, spell
from ..options import option
from ..record import Step
from .document import code, series
from .labels import Labels

REASON = option(
    None,
    "Why data were left out, for the methods. RULE is the rule as typed, its column, or its option, as in drop-long.",
    "RULE=TEXT",
    repeat=True,
)
COMPARISONS = {"<": "under ", "<=": "at most ", ">": "over ", ">=": "at least ", "==": "", "!=": "not "}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_ARITHMETIC = {"+": "plus", "-": "minus", "*": "times", "/": "divided by", ":": "to", "%%": "modulo"}
_FUNCTIONS = {
    "log": "the log of",
    "abs": "the absolute value of",
    "sqrt": "the square root of",
    "scale": "the z score of",
    "nchar": "the length of",
    "mean": "the mean of",
    "median": "the median of",
    "sd": "the SD of",
    "min": "the minimum of",
    "max": "the maximum of",
}
_TRANSPARENT = ("(", "I", "as.numeric", "as.integer", "as.character", "as.logical")
# What eyetools' own yes-or-no columns say when they are true, and when they are false.
_FLAGS = {
    "near_blink": ("a fixation was next to a blink", "no fixation was next to a blink"),
    "skipped": ("the word or region was skipped", "the word or region was not skipped"),
    "is_first_word": ("the word was its text’s first", "the word was not its text’s first"),
    "is_last_word": ("the word was its text’s last", "the word was not its text’s last"),
}

# A condition as R parsed it: {"column": NAME}, {"value": VALUE}, or {"call": FUNCTION, "arguments": [...]}.
Code = Mapping[str, Any]


class _NoWords(Exception):
    """Code that has no plain wording."""


def condition_words(loss: Mapping[str, Any], labels: Labels) -> str:
    """The end of a sentence about the rows that met a loss's condition, such as `in which region was late`."""
    try:
        return f"in which {_clause(loss['test'], labels)}" if loss.get("test") else "that met our criteria"
    except _NoWords:
        return f"that met {code(loss['rule'])}"


def _clause(test: Code, labels: Labels, holds: bool = True) -> str:
    if "column" in test:
        usual = (f"{labels.column(test['column'])} was true", f"{labels.column(test['column'])} was false")
        return _FLAGS.get(test["column"], usual)[0 if holds else 1]
    call, parts = test.get("call"), test.get("arguments", [])
    was = "was" if holds else "was not"
    if call in _TRANSPARENT:
        return _clause(parts[0], labels, holds)
    if call == "!":
        return _clause(parts[0], labels, not holds)
    if call in ("&", "|"):
        first, second = (_clause(part, labels, holds) for part in parts)
        return f"both {first} and {second}" if (call == "&") == holds else f"either {first} or {second}"
    if call == "is.na":
        return f"{_phrase(parts[0], labels)} {was} missing"
    if call == "%in%":
        return f"{_phrase(parts[0], labels)} {was} {_phrase(parts[1], labels, parts[0].get('column'))}"
    if call in COMPARISONS:
        column = parts[0].get("column")
        relation = COMPARISONS[call if holds else _OPPOSITES[call]]
        is_time = column in KINDS and KINDS[column].family == "time" and "value" in parts[1]
        unit = " ms" if is_time and isinstance(parts[1]["value"], int | float) and parts[1]["value"] >= 20 else ""
        return f"{_phrase(parts[0], labels)} was {relation}{_phrase(parts[1], labels, column)}{unit}"
    raise _NoWords


def _phrase(value: Code, labels: Labels, column: str | None = None) -> str:
    """A value in words. `column` is the one that it is compared with, whose level it may be."""
    if "column" in value:
        return labels.column(value["column"])
    if "value" in value:
        spelt = str(value["value"]).lower() if isinstance(value["value"], bool) else str(value["value"])
        return labels.level(column, spelt) if column else spelt
    call = value["call"]
    parts = [_phrase(part, labels, column) for part in value["arguments"]]
    if call == "c":
        return series(parts, "or")
    if call == "(" and "call" in value["arguments"][0]:
        return f"({parts[0]})"
    if call in _TRANSPARENT:
        return parts[0]
    if call == "-" and len(parts) == 1:
        return f"−{parts[0]}"
    if call in _ARITHMETIC and len(parts) == 2:
        return f"{parts[0]} {_ARITHMETIC[call]} {parts[1]}"
    if call in _FUNCTIONS and len(parts) == 1:
        return f"{_FUNCTIONS[call]} {parts[0]}"
    raise _NoWords


def exclusion_words(step: Step, labels: Labels) -> str:
    """Which trials or readers a step excluded, such as `whose mean accuracy was under 0.75`."""
    settings = step.settings if isinstance(step.settings, dict) else {}
    if "column" not in settings:  # a corpus saved by version 0.2 has only the rule's text
        return f"with {'mean ' if step.step == 'exclude_readers' else ''}{step.rule}"
    name = settings["column"]
    if "sign" in settings:
        return f"whose mean {labels.column(name)} was {COMPARISONS[settings['sign']]}{settings['limit']:g}"
    return f"whose {labels.column(name)} was {series((labels.level(name, one) for one in settings['values']), 'or')}"


def names_of_step(step: Step) -> list[str]:
    """What a reason may call a step of exclusion or cleaning, the most exact name first."""
    settings = step.settings if isinstance(step.settings, dict) else {}
    names = [settings.get("typed"), step.rule]
    if "values" in settings:
        names += [f"{settings['column']}={value}" for value in (",".join(settings["values"]), *settings["values"])]
    option_name = "merge_short" if step.step == "merge_nearby" else step.step
    with_threshold = f"{option_name}={step.ms:g}" if isinstance(step.ms, int | float) else None
    return [str(name) for name in (*names, settings.get("column"), with_threshold, option_name) if name]


def names_of_loss(loss: Mapping[str, Any]) -> list[str]:
    """The same for a loss of rows, as a fit has them."""
    if loss["kind"] == "missing":
        return ["missing"]
    if loss.get("sd"):
        return ["trim_sd", "trim"]
    return [loss["rule"] or "where", *_columns_in(loss.get("test") or {}), "where", "limits"]


def names_of_limits(measure: str, low: float, high: float) -> list[str]:
    """What a reason may call one measure's limits."""
    typed = ":".join(f"{limit:g}" if math.isfinite(limit) else "" for limit in (low, high))
    return [f"{measure}={typed}", measure, "limits"]


def beyond(low: float, high: float) -> str:
    """The values that limits leave out, in words."""
    sides = [f"{side} {limit:g}" for side, limit in (("under", low), ("over", high)) if math.isfinite(limit)]
    return " or ".join(sides)


def _columns_in(test: Code) -> list[str]:
    if "column" in test:
        return [test["column"]]
    return [name for part in test.get("arguments", ()) for name in _columns_in(part)]


@dataclass(frozen=True)
class Reasons:
    """The user's reasons, by the names of the rules that they are for."""

    given: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any, rules: Iterable[list[str]]) -> Self:
        """Read the option `REASON`. Each of `rules` is the names of a rule that the analysis has.

        >>> reasons = Reasons.of("type=filler=they had no target", [["type = filler", "exclude"]])
        >>> reasons.of_rule(["type = filler", "exclude"])
        'they had no target'
        """
        every = list(rules)
        known = {_key(name) for names in every for name in names}
        if isinstance(given, Mapping):
            given = [f"{rule}={text}" for rule, text in given.items()]
        found: dict[str, str] = {}
        for entry in [given] if isinstance(given, str) else given or ():
            # A rule may hold an equals sign too, so the longest one that fits is meant.
            for sign in reversed(list(re.finditer("=", entry))):
                keys = [_key(part) for part in entry[: sign.start()].split("&")]
                text = entry[sign.end() :].strip()
                # In `subject=4=left`, where no rule is `subject=4`, `4=left` is no reason for the rule of that column.
                is_rest_of_a_rule = re.match(r"[^\s=]*=", text)
                if set(keys) <= known and text and not is_rest_of_a_rule:
                    found |= dict.fromkeys(keys, text.removesuffix("."))
                    break
            else:
                offered = listing(dict.fromkeys(names[0] for names in every), 12) or "none"
                raise InputError(
                    f"{spell('reason')} takes RULE=TEXT, but {entry[:60]!r} begins with no rule of this analysis. "
                    f"Its rules are: {offered}."
                )
        return cls(found)

    def of_rule(self, names: Iterable[str]) -> str:
        """The reason for a rule that has these names, or nothing."""
        return next((self.given[_key(name)] for name in names if _key(name) in self.given), "")

    def aside(self, names: Iterable[str]) -> str:
        """That reason as it follows a rule in a sentence."""
        reason = self.of_rule(names)
        return f" (reason: {reason})" if reason else ""


def _key(name: str) -> str:
    return re.sub(r"[-_]", "", fold(name)).replace("'", '"')
