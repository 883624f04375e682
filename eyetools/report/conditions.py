"""A condition in R code, such as `gaze < 800 & !skipped`, as a methods section words it."""

from ..ledger import Expression, Loss
from ..measures import KINDS
from .document import code
from .labels import Labels
from .wording import series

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
# These change nothing that a reader needs to know.
_TRANSPARENT = ("(", "I", "as.numeric", "as.integer", "as.character", "as.logical")
# What eyetools' own yes-or-no columns say when they are true, and when they are false.
_FLAGS = {
    "near_blink": ("a fixation was next to a blink", "no fixation was next to a blink"),
    "skipped": ("the word or region was skipped", "the word or region was not skipped"),
    "is_first_word": ("the word was its text’s first", "the word was not its text’s first"),
    "is_last_word": ("the word was its text’s last", "the word was not its text’s last"),
    "is_sentence_first": ("the word began a sentence", "the word did not begin a sentence"),
    "is_sentence_last": ("the word ended a sentence", "the word did not end a sentence"),
    "is_line_first": ("the word began a line", "the word did not begin a line"),
    "is_line_last": ("the word ended a line", "the word did not end a line"),
    "has_punctuation": ("the word had punctuation", "the word had no punctuation"),
}
# A smaller limit on a time is on a transformed one, and so has no unit.
_LEAST_MS = 20


class _NoWords(Exception):
    """Code that has no plain wording."""


def condition_words(loss: Loss, labels: Labels) -> str:
    """The end of a sentence about the rows that met a loss's condition, such as `in which region was late`."""
    if loss.test is None:
        return "that met our criteria"
    try:
        return f"in which {_clause(loss.test, labels)}"
    except _NoWords:
        return f"that met {code(loss.rule)}"


def _clause(test: Expression, labels: Labels, holds: bool = True) -> str:
    """That a test is true, or without `holds` that it is false."""
    if test.column is not None:
        name = labels.column(test.column)
        if_true, if_false = _FLAGS.get(test.column, (f"{name} was true", f"{name} was false"))
        return if_true if holds else if_false
    if test.call in _TRANSPARENT:
        return _clause(test.arguments[0], labels, holds)
    if test.call == "!":
        return _clause(test.arguments[0], labels, not holds)
    if test.call in ("&", "|"):
        first, second = (_clause(argument, labels, holds) for argument in test.arguments)
        # Negation turns "and" into "or", and "or" into "and".
        needs_both = holds if test.call == "&" else not holds
        return f"both {first} and {second}" if needs_both else f"either {first} or {second}"
    was = "was" if holds else "was not"
    if test.call == "is.na":
        return f"{_phrase(test.arguments[0], labels)} {was} missing"
    if test.call == "%in%":
        left, right = test.arguments
        return f"{_phrase(left, labels)} {was} {_phrase(right, labels, left.column)}"
    if test.call in COMPARISONS:
        left, right = test.arguments
        relation = COMPARISONS[test.call if holds else _OPPOSITES[test.call]]
        return f"{_phrase(left, labels)} was {relation}{_phrase(right, labels, left.column)}{_unit(left, right)}"
    raise _NoWords


def _unit(left: Expression, right: Expression) -> str:
    is_time = left.column in KINDS and KINDS[left.column].family == "time"
    return " ms" if is_time and isinstance(right.value, int | float) and right.value >= _LEAST_MS else ""


def _phrase(expression: Expression, labels: Labels, column: str | None = None) -> str:
    """A value in words. `column` is the one that it is compared with, whose level it may be."""
    if expression.column is not None:
        return labels.column(expression.column)
    call = expression.call
    if call is None:
        text = str(expression.value).lower() if isinstance(expression.value, bool) else str(expression.value)
        return labels.level(column, text) if column else text
    arguments = [_phrase(argument, labels, column) for argument in expression.arguments]
    if call == "c":
        return series(arguments, "or")
    if call == "(" and expression.arguments[0].call is not None:
        return f"({arguments[0]})"
    if call in _TRANSPARENT:
        return arguments[0]
    if call == "-" and len(arguments) == 1:
        return f"−{arguments[0]}"
    if call in _ARITHMETIC and len(arguments) == 2:
        return f"{arguments[0]} {_ARITHMETIC[call]} {arguments[1]}"
    if call in _FUNCTIONS and len(arguments) == 1:
        return f"{_FUNCTIONS[call]} {arguments[0]}"
    raise _NoWords
