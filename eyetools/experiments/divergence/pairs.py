"""Which measures and pairs of conditions are compared, and the times of each pair."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from ...factorial import Factorial
from ...grouping import varies_within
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


def condition_pairs(
    observations: pd.DataFrame, measures: Sequence[str], factorial: Factorial
) -> Iterator[ConditionPair]:
    """Every comparison, by region, measure, factor and pair of levels."""
    for region, measure, factor in product(factorial.regions, measures, factorial.varied):
        rows = _plain_rows(observations[observations["region"].astype(str) == region], measure, factor, factorial)
        for level, against in level_pairs(factorial, factor):
            of_pair = rows[rows["level"].isin([level, against])]
            # Rows without a value count here, so that many skips do not turn a factor into one between readers.
            within_readers = varies_within(of_pair["level"], of_pair["reader"])
            slower, sample = _paired_times(of_pair.dropna(subset="time"), within_readers)
            n_values = _n_values(of_pair, level, against)
            yield ConditionPair(region, measure, factor, level, against, within_readers, n_values, slower, sample)


def _n_values(rows: pd.DataFrame, level: str, against: str) -> dict[str, tuple[int, int]]:
    counts = Counter(rows.dropna(subset="time")[["reader", "level"]].itertuples(index=False, name=None))
    # Ids are text here, and 2 belongs before 10.
    readers = sorted(set(rows["reader"]), key=lambda reader: (len(reader) if reader.isdigit() else 0, reader))
    return {reader: (counts[reader, level], counts[reader, against]) for reader in readers}


def _plain_rows(rows: pd.DataFrame, measure: str, factor: str, factorial: Factorial) -> pd.DataFrame:
    """The rows under fixed names, which cannot clash with the user's."""
    design = factorial.design
    table = pd.DataFrame(
        {
            "time": rows[measure].astype(float),
            "level": rows[factor].astype(str),
            "reader": rows[design.reader].astype(str),
            "cell": _numbered(rows, sorted(other for other in factorial.varied if other != factor)),
        }
    )
    if design.item:
        has_few_passages = rows[design.item].nunique() < _LEAST_PASSAGES
        words = [column for column in design.word if has_few_passages and column in rows]
        table["item"] = _numbered(rows, [design.item, *words])
    return table


def _numbered(rows: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """A number for each combination of values, by their text, so that no order of rows or levels changes it."""
    if not columns:
        return np.zeros(len(rows), dtype=int)
    return rows[columns].astype(str).groupby(columns, dropna=False).ngroup().to_numpy()


def _paired_times(rows: pd.DataFrame, within_readers: bool) -> tuple[str | None, PairedTimes | None]:
    if within_readers:
        rows = rows[rows.groupby("reader")["level"].transform("nunique") == 2]
    if rows["level"].nunique() < 2:
        return None, None
    rows = rows.sort_values([column for column in ("reader", "time", "cell", "item", "level") if column in rows])
    # The levels are in the alphabet's order here, which settles a tie.
    slower = str(rows.groupby(["level", "reader"])["time"].mean().groupby("level").mean().idxmax())
    reader, reader_ids = pd.factorize(rows["reader"])
    item = pd.factorize(rows["item"])[0] if "item" in rows else None
    sample = PairedTimes(
        times=rows["time"].to_numpy(),
        is_slower=(rows["level"] == slower).to_numpy(),
        reader=reader,
        item=item if item is not None and item.any() else None,
        cell=pd.factorize(rows["cell"])[0],
        reader_ids=list(reader_ids),
        within_readers=within_readers,
    )
    return slower, sample
