"""`divergence_points`, and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ...factorial import Correction, Factorial
from ...messages import progress
from ...report.document import Block
from ...report.labels import Labels
from .comparison import INDIVIDUAL, NO_POINT, CurveComparison, compare_curves, with_verdicts
from .pairs import ConditionPair, condition_pairs, time_measures
from .procedures import is_reliable
from .write_up import DivergenceReport

_PAIR = ["region", "measure", "level", "against"]
_POINT = ["point", "conf_low", "conf_high"]
_VERDICT = ["p_value", "p_adjusted", "significant", "n_tests", "exploratory", "apart_by", "reversed_by"]
_COLUMNS = {
    "divergence": [*_PAIR, "method", *_POINT, "n", "factor", "slower", "share_with_point", *_VERDICT, "note"],
    "divergence_readers": [
        *_PAIR,
        "reader_id",
        *_POINT,
        "share_with_point",
        "included",
        "n_level",
        "n_against",
        "factor",
    ],
    "survival": [*_PAIR, "time", "survival_level", "survival_against", "factor"],
}


@dataclass(frozen=True)
class Divergence:
    """The survival analyses of an experiment. docs/divergence.md defines the tables' columns."""

    comparisons: Sequence[CurveComparison]
    report: DivergenceReport

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`divergence`, `divergence_readers` and `survival`."""
        factorial = self.report.factorial
        rows = {
            "divergence": [row for each in self.comparisons for row in _point_rows(each, factorial)],
            "divergence_readers": [row for each in self.comparisons for row in _reader_rows(each)],
            "survival": [row for each in self.comparisons for row in _curve_rows(each)],
        }
        tables = {name: pd.DataFrame(rows[name], columns=columns) for name, columns in _COLUMNS.items()}
        numbers = ["p_value", "p_adjusted", "apart_by", "reversed_by"]
        tables["divergence"] = tables["divergence"].astype(dict.fromkeys(numbers, float))
        return tables

    def methods(self) -> list[str]:
        """The sentences of one paragraph of the methods."""
        return self.report.methods()

    def blocks(self, table_number: str, figure_number: str) -> list[Block]:
        """The findings in prose, their table and their figure, with numbers such as `Table 4` and `Figure 2`."""
        return self.report.blocks(table_number, figure_number)


def divergence_points(
    observations: pd.DataFrame,
    measures: Sequence[str],
    factorial: Factorial,
    labels: Labels,
    correction: Correction,
    seed: int,
    simulated: bool,
) -> Divergence:
    """Where the survival curves of each pair of conditions part, and whether they differ at all.

    `observations` is the table of observations.csv, and `measures` are times in ms among its measures.
    """
    pairs = list(condition_pairs(observations, time_measures(observations, measures, factorial), factorial))
    compared = [compare_curves(pair, seed) for pair in progress("Survival curves", pairs, len(pairs))]
    comparisons = with_verdicts(compared, factorial, correction)
    return Divergence(comparisons, DivergenceReport(comparisons, factorial, labels, correction, simulated))


def _names(pair: ConditionPair) -> dict[str, object]:
    return {name: getattr(pair, name) for name in [*_PAIR, "factor"]}


def _point_rows(comparison: CurveComparison, factorial: Factorial) -> list[dict[str, object]]:
    pair = comparison.pair
    verdict = {
        "slower": pair.slower,
        "p_value": comparison.p_value,
        "p_adjusted": comparison.p_adjusted,
        "significant": comparison.significant,
        "n_tests": comparison.n_tests,
        "exploratory": factorial.is_exploratory(pair.region),
        "apart_by": comparison.apart_by,
        "reversed_by": comparison.reversed_by,
    }
    rows = []
    for method, found in comparison.points.items():
        own = {"method": method, "share_with_point": found.share, "note": _note(comparison, method)}
        rows.append(_names(pair) | found._asdict() | verdict | own)
    return rows


def _note(comparison: CurveComparison, method: str) -> str:
    """Why a row has no point, or why its point is no onset."""
    if comparison.pair.sample is None:
        return "too few values to compare"
    if method == INDIVIDUAL and not comparison.pair.within_readers:
        return "not possible between readers"
    if pd.isna(comparison.points[method].point):
        return "no point found"
    if comparison.test is None:
        return "the curves could not be tested, so the point is no evidence of a difference"
    if not comparison.significant:
        return "the curves do not differ reliably, so the point is no evidence of a difference"
    if not comparison.diverges:
        return "the curves first differ the other way, so the point is no onset"
    return ""


def _reader_rows(comparison: CurveComparison) -> list[dict[str, object]]:
    pair = comparison.pair
    if not pair.within_readers:
        return []
    points = dict(zip(pair.sample.reader_ids, comparison.readers, strict=True)) if pair.sample else {}
    rows = []
    for reader_id, (n_level, n_against) in pair.n_values.items():
        found = points.get(reader_id, NO_POINT)
        own = {"reader_id": reader_id, "share_with_point": found.share, "included": is_reliable(found)}
        rows.append(_names(pair) | found._asdict() | own | {"n_level": n_level, "n_against": n_against})
    return rows


def _curve_rows(comparison: CurveComparison) -> list[dict[str, object]]:
    pair, curves = comparison.pair, comparison.curves
    if curves is None:
        return []
    of_level, of_against = (
        (curves.slower, curves.faster) if pair.slower == pair.level else (curves.faster, curves.slower)
    )
    names = _names(pair)
    return [
        names | {"time": time, "survival_level": level, "survival_against": against}
        for time, level, against in zip(curves.time, of_level, of_against, strict=True)
    ]
