"""Writes R/vocabulary.R, which gives R's own checks the names and measures that are decided in Python.

Run `python -m eyetools.mixed.vocabulary > R/vocabulary.R` after changing one of them.
"""

import json
import textwrap
from collections.abc import Iterable, Mapping
from itertools import chain

from .. import factors, missing, names, repeats
from ..measures import KINDS, TIME_ENDING
from ..report.labels import COLUMN_LABELS


def _vector(name: str, values: Iterable[str]) -> str:
    """R code that assigns a vector of texts."""
    quoted = ", ".join(map(json.dumps, values))
    lines = textwrap.fill(quoted, 116, break_long_words=False, break_on_hyphens=False)
    return f"{name} <- c(\n{textwrap.indent(lines, '  ')}\n)\n"


def _named_vector(name: str, values: Mapping[str, str]) -> str:
    """R code that assigns a vector of texts with names, one to a line."""
    lines = ",\n".join(f"  {json.dumps(key)} = {json.dumps(value)}" for key, value in values.items())
    return f"{name} <- c(\n{lines}\n)\n"


def vocabulary() -> str:
    """The text of R/vocabulary.R."""
    never_zero = [name for name, kind in KINDS.items() if kind.zero == "skip"]
    vectors: dict[str, Iterable[str]] = {
        "reader_names": names.READER_NAMES,
        "item_names": names.ITEM_NAMES,
        "position_names": names.POSITION_NAMES,
        "region_names": names.REGION_NAMES,
        "spelling_names": names.SPELLING_NAMES,
        "fixation_names": names.FIXATION_NAMES,
        "times_never_zero": never_zero,
        "aliases_never_zero": chain.from_iterable(KINDS[name].aliases for name in never_zero),
        "position_measures": [name for name, kind in KINDS.items() if kind.family == "position"],
        "measures_with_real_zero": [name for name, kind in KINDS.items() if kind.family != "time"],
        "time_measures": [name for name, kind in KINDS.items() if kind.family == "time"],
    }
    constants = {
        "usual_contrast": factors.DEFAULT_CONTRAST,
        "most_repeated": repeats.MOST_REPEATED,
        "time_ending": TIME_ENDING,
        "shortest_typical_ms": missing.SHORTEST_TYPICAL_MS,
    }
    parts = ["# Written by eyetools/mixed/vocabulary.py from the Python modules that define these. Do not edit it.\n"]
    parts += [_vector(name, values) for name, values in vectors.items()]
    parts.append(_named_vector("column_labels", COLUMN_LABELS))
    parts.append("".join(f"{name} <- {json.dumps(value)}\n" for name, value in constants.items()))
    return "\n".join(parts)


if __name__ == "__main__":
    print(vocabulary(), end="")
