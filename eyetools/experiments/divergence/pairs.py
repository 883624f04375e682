"""Which measures and pairs of conditions are compared, and the times of each pair."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...factorial import Factorial
from ...io import find_name
from ...measures import KINDS, our_name
from ...messages import InputError, listing, name_list, spell
from ...missing import in_ms
from ...options import option

DIVERGENCE = option(
    None, "Draw the survival curves of this time, and estimate where the conditions part.", "MEASURE", repeat=True
)
# A factor with more levels than this has each compared only with the reference.
MOST_LEVELS_IN_PAIRS = 4
# With fewer passages than this, and a row for each word, the words stand for the items.
_LEAST_PASSAGES = 6


@dataclass(frozen=True, eq=False)
class PairedTimes:
    """The times of two conditions, in an order that depends neither on the table's nor on which is the reference.

    Attributes
    ----------
    is_slower
        Whether each time is of the slower condition.
    reader, item, cell
        Each time's reader, item, and cell of the other factors, numbered from 0. There may be no items.
    reader_ids
        The readers' own ids, by those numbers.
    within_readers
        Whether the same readers had both conditions. Then only those with a time in both are here.
    """

    times: np.ndarray
    is_slower: np.ndarray
    reader: np.ndarray
    item: np.ndarray | None
    cell: np.ndarray
    reader_ids: list[str]
    within_readers: bool

    def of_reader(self, reader: int) -> tuple[np.ndarray, np.ndarray]:
        """One reader's times in the faster condition, and in the slower."""
        own = self.reader == reader
        return self.times[own & ~self.is_slower], self.times[own & self.is_slower]

    def counts(self) -> np.ndarray:
        """How many times each reader has: a row for each, with the faster condition first."""
        return np.bincount(2 * self.reader + self.is_slower, minlength=2 * len(self.reader_ids)).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class ConditionPair:
    """Two levels of a factor, on one measure and region.

    Attributes
    ----------
    slower, sample
        The level with the larger mean of readers' means, and the times. Both are None if there is nothing to compare.
    n_values
        For each reader who had either level, their number of values in `level` and in `against`.
    """

    region: str
    measure: str
    factor: str
    level: str
    against: str
    within_readers: bool
    n_values: dict[str, tuple[int, int]]
    slower: str | None = None
    sample: PairedTimes | None = None

    @property
    def faster(self) -> str:
        """The level that is not the slower."""
        return self.against if self.slower == self.level else self.level


def time_measures(observations: pd.DataFrame, measures: Sequence[str], factorial: Factorial) -> list[str]:
    """The measures under the table's own names. Any that is not analysed, or is no time in ms, is refused."""
    found = []
    for name in name_list(measures):
        measure = find_name(factorial.measures, name)
        if measure is None:
            raise InputError(
                f"{spell('divergence')} names {name}, which is not among the measures analysed "
                f"({listing(factorial.measures, 10)}). Name one of those, or add it to {spell('measures')}."
            )
        _require_time(observations[measure].dropna().astype(float), measure)
        found.append(measure)
    return list(dict.fromkeys(found))


def _require_time(values: pd.Series, measure: str) -> None:
    known = our_name(measure)
    if known and KINDS[known].family != "time":
        fault = "is not a time"
    elif (values < 0).any():
        fault = "has values below 0"
    elif values.any() and not in_ms(values):
        fault = f"does not look like a time in ms (its median is {values[values > 0].median():.3g} without zeros)"
    else:
        return
    raise InputError(
        f"{spell('divergence')} needs times in ms, but {measure} {fault}. Name a measure such as first_fixation, "
        "which is not in seconds, logged or residualised."
    )


def level_pairs(factorial: Factorial, factor: str) -> list[tuple[str, str]]:
    """Each level with the earlier one that it is compared against. The reference counts as the first."""
    levels = list(factorial.factors[factor])
    if factorial.contrasts.get(factor) == "sum":  # that coding puts the reference last
        levels.insert(0, levels.pop())
    if len(levels) > MOST_LEVELS_IN_PAIRS:
        return [(level, levels[0]) for level in levels[1:]]
    return [(level, against) for against, level in combinations(levels, 2)]


class _Columns(NamedTuple):
    """Some rows, under names that cannot clash with the user's. Levels and readers are text, and the rest numbers."""

    time: np.ndarray
    level: np.ndarray
    reader: np.ndarray
    item: np.ndarray
    cell: np.ndarray

    def rows(self, chosen: np.ndarray) -> "_Columns":
        return _Columns(*(column[chosen] for column in self))

    def readers_with(self, level: str) -> Counter[str]:
        return Counter(self.reader[self.level == level].tolist())


def condition_pairs(
    observations: pd.DataFrame, measures: Sequence[str], factorial: Factorial
) -> Iterator[ConditionPair]:
    """Every comparison, by region, measure, factor and pair of levels."""
    regions = _texts(observations["region"])
    for region in factorial.regions:
        rows = observations[regions == region]
        for measure, factor in product(measures, factorial.varied):
            columns = _columns(rows, measure, factor, factorial)
            for level, against in level_pairs(factorial, factor):
                of_pair = columns.rows(np.isin(columns.level, [level, against]))
                yield _pair(of_pair, region, measure, factor, level, against)


def _texts(values: pd.Series) -> np.ndarray:
    return values.to_numpy().astype(str)


def _columns(rows: pd.DataFrame, measure: str, factor: str, factorial: Factorial) -> _Columns:
    design = factorial.design
    items = [design.item] if design.item else []
    if design.item and design.word and rows[design.item].nunique() < _LEAST_PASSAGES:
        items += [column for column in design.word if column in rows]
    return _Columns(
        time=rows[measure].to_numpy(dtype=float, na_value=np.nan),
        level=_texts(rows[factor]),
        reader=_texts(rows[design.reader]),
        item=_numbered(rows, items),
        cell=_numbered(rows, sorted(other for other in factorial.varied if other != factor)),
    )


def _numbered(rows: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """A number for each combination of values, by their text, so that no order of rows or levels changes it."""
    numbers = np.zeros(len(rows), dtype=int)
    for column in columns:
        numbers = _ranks(numbers * len(rows) + _ranks(_texts(rows[column])))
    return numbers


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _pair(rows: _Columns, region: str, measure: str, factor: str, level: str, against: str) -> ConditionPair:
    # Rows without a value count here, so that many skips do not turn a factor into one between readers.
    had_level, had_against = rows.readers_with(level), rows.readers_with(against)
    within_readers = len(had_level & had_against) > len(had_level | had_against) / 2
    # Ids are text here, and 2 belongs before 10.
    readers = sorted(had_level | had_against, key=lambda reader: (len(reader) if reader.isdigit() else 0, reader))

    rows = rows.rows(~np.isnan(rows.time))
    n_level, n_against = rows.readers_with(level), rows.readers_with(against)
    n_values = {reader: (n_level[reader], n_against[reader]) for reader in readers}
    pair = ConditionPair(region, measure, factor, level, against, within_readers, n_values)
    if within_readers:
        rows = rows.rows(np.isin(rows.reader, list(n_level & n_against)))
    if not (n_level and n_against and len(rows.time)):
        return pair

    rows = rows.rows(np.lexsort([rows.level, rows.item, rows.cell, rows.time, rows.reader]))
    # The alphabet settles a tie, since the reference must not.
    slower = max(sorted([level, against]), key=lambda name: _mean_of_means(rows.rows(rows.level == name)))
    reader_ids, reader = np.unique(rows.reader, return_inverse=True)
    item = _ranks(rows.item)
    sample = PairedTimes(
        times=rows.time,
        is_slower=rows.level == slower,
        reader=reader,
        item=item if item.any() else None,
        cell=_ranks(rows.cell),
        reader_ids=reader_ids.tolist(),
        within_readers=within_readers,
    )
    return replace(pair, slower=slower, sample=sample)


def _mean_of_means(rows: _Columns) -> float:
    reader = _ranks(rows.reader)
    return float(np.mean(np.bincount(reader, rows.time) / np.bincount(reader)))
