"""Writes R/vocabulary.R, through which R's own checks go by the names and measures that are decided in Python.

Run `python -m eyetools.mixed.vocabulary > R/vocabulary.R` after changing one of them.
"""

import json
import textwrap
from collections.abc import Iterable

from .. import design, missing, names
from ..measures import KINDS, TIME_ENDING


def _vector(name: str, values: Iterable[str]) -> str:
    lines = textwrap.wrap(", ".join(map(json.dumps, values)), 116, break_long_words=False, break_on_hyphens=False)
    return f"{name} <- c(\n" + "".join(f"  {line}\n" for line in lines) + ")\n"


def vocabulary() -> str:
    """The text of R/vocabulary.R."""
    never_zero = {name: kind for name, kind in KINDS.items() if kind.zero == "skip"}
    vectors = {
        "reader_names": names.READER_NAMES,
        "item_names": names.ITEM_NAMES,
        "position_names": names.POSITION_NAMES,
        "region_names": names.REGION_NAMES,
        "spelling_names": names.SPELLING_NAMES,
        "fixation_names": names.FIXATION_NAMES,
        "times_never_zero": list(never_zero),
        "aliases_never_zero": [alias for kind in never_zero.values() for alias in kind.aliases],
        "position_measures": [name for name, kind in KINDS.items() if kind.family == "position"],
        "measures_with_real_zero": [name for name, kind in KINDS.items() if kind.family != "time"],
    }
    constants = {
        "usual_contrast": design.DEFAULT_CONTRAST,
        "most_repeated": design.MOST_REPEATED,
        "time_ending": TIME_ENDING,
        "shortest_typical_ms": missing.SHORTEST_TYPICAL_MS,
    }
    parts = ["# Written by eyetools/mixed/vocabulary.py from names.py, measures.py and design.py. Do not edit it.\n"]
    parts += [_vector(name, values) for name, values in vectors.items()]
    parts.append("".join(f"{name} <- {json.dumps(value)}\n" for name, value in constants.items()))
    return "\n".join(parts)


if __name__ == "__main__":
    print(vocabulary(), end="")
