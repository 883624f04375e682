"""The effects by which models of eye movements in reading are judged, measured alike in humans and in simulations.

`words` and `steps` make the tables, `definitions` and `curves` measure them with `estimate`, and `results` and `figure`
show them. Only `figure` loads matplotlib.
"""

from .definitions import BENCHMARKS, compare
from .results import Benchmarked, benchmarked, is_clear, table_lines, with_error
from .steps import steps_of
from .words import cloze_of, layout, word_table

__all__ = [
    "BENCHMARKS",
    "Benchmarked",
    "benchmarked",
    "cloze_of",
    "compare",
    "is_clear",
    "layout",
    "steps_of",
    "table_lines",
    "with_error",
    "word_table",
]
