"""The columns that an experiment adds to its data: those of the option `compute`, and rereading."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from ..corpus import Corpus
from ..io import find_name, first_row, fold, values_of
from ..ledger import MissingCode
from ..measures import FURTHER_MEASURES, MEASURES, our_name
from ..messages import InputError, listing, note, spell
from ..missing import Missing, refuse_codes
from ..mixed.compute import Computation, ComputedTable, with_computed
from ..prepare.variables import shared_by_rows

REREADING = ("rereading", "reread")
# A corpus was checked with these as they are.
_KEYS = ("reader_id", "text_id", "trial_id", "word_index", "fixation_index", "word")


def compute_columns(
    table: pd.DataFrame, computations: Iterable[Computation], absent: Missing, label: str
) -> ComputedTable:
    """Make each column in turn. One may use rereading, which may use another."""
    codes = []
    for computation in computations:
        table = with_rereading(table, computation.inputs, absent, label)
        table, found, absent = with_computed(table, [computation], absent, label)
        codes += found
    return ComputedTable(table, codes, absent)


def computed_from(columns: Iterable[str], computations: Iterable[Computation]) -> list[str]:
    """The columns, and all that can be computed from them."""
    names = list(columns)
    for computation in computations:
        if all(find_name([*names, *_derivable(names)], name) for name in computation.inputs):
            names.append(computation.name)
    return [*names, *_derivable(names)]


def can_come_early(computation: Computation, waiting: Iterable[Computation]) -> bool:
    """Whether a column can be made before trials are excluded, so that exclusions can use it and be counted by it.

    `waiting` are those that were typed before it, and cannot.
    """
    # A mean is that of the observations, and so not of fixations or of excluded trials.
    if computation.is_pooled:
        return False
    for other in waiting:
        if find_name(computation.inputs, other.name) or find_name([other.name, *other.inputs], computation.name):
            return False
    return True


class ComputedCorpus(NamedTuple):
    """A `corpus` with some computed columns, the computations that are `left`, and the rest as in `ComputedTable`."""

    corpus: Corpus
    left: list[Computation]
    codes: list[MissingCode]
    absent: Missing


def compute_in_corpus(corpus: Corpus, computations: Sequence[Computation], absent: Missing) -> ComputedCorpus:
    """Make each column whose inputs the corpus has for every reader, word or fixation. The others wait."""
    codes = []
    left: list[Computation] = []
    for computation in computations:
        home = _home_of(computation, corpus) if can_come_early(computation, left) else None
        if home is None:
            left.append(computation)
            continue
        part, inputs = home
        computed, found, absent = with_computed(inputs, [computation], absent, "The corpus")
        tables: dict[str, Any] = {part: getattr(corpus, part).assign(**{computation.name: computed[computation.name]})}
        corpus = replace(corpus, **tables)
        codes += found
    return ComputedCorpus(corpus, left, codes, absent)


def _home_of(computation: Computation, corpus: Corpus) -> tuple[str, pd.DataFrame] | None:
    """The name of the corpus's table in which a column can be computed, and that table with the inputs."""
    if fold(computation.name) in _KEYS:
        raise InputError(
            f"{spell('compute')} cannot replace {computation.name} in a corpus. Choose another name, or name the "
            f"source's column with {spell('columns')}."
        )
    names = map(fold, (computation.name, *computation.inputs))
    if corpus.fixations is not None and any(name in (*MEASURES, *FURTHER_MEASURES, "near_blink") for name in names):
        return None
    of_readings = "measures" if corpus.fixations is None else "fixations"
    parts = [part for part in ("readers", "words", of_readings) if getattr(corpus, part) is not None]
    # A column is replaced only in the table that has it.
    for part in [part for part in parts if computation.name in getattr(corpus, part)] or parts:
        table = getattr(corpus, part)
        if part == of_readings:
            table = _with_variables(table, corpus, computation.inputs)
        if all(find_name(table, name) for name in computation.inputs):
            return part, table
    return None


def _with_variables(readings: pd.DataFrame, corpus: Corpus, names: Iterable[str]) -> pd.DataFrame:
    """The fixations or measures, with those of the named columns that describe their readers or their whole texts."""
    for name in names:
        for other, key in ((corpus.readers, "reader_id"), (corpus.words, "text_id")):
            column = None if other is None or find_name(readings, name) else find_name(other, name)
            if other is None or column is None:
                continue
            values = shared_by_rows(readings, other, key, column)
            if values is not None:
                readings = readings.join(values)
    return readings


# Rereading, for a table that has only the times that it follows from


def _derivable(columns: Sequence[str]) -> Sequence[str]:
    return REREADING if {"total_time", "gaze"} <= set(map(our_name, columns)) else ()


def with_rereading(table: pd.DataFrame, wanted: Iterable[str], absent: Missing, label: str) -> pd.DataFrame:
    """The table with those of `rereading` and `reread` that are `wanted`, unless it has them."""
    lacking = [name for name in REREADING if find_name(wanted, name) and not find_name(table, name)]
    if not lacking:
        return table
    total, gaze = (_time(table, name, absent, label) for name in ("total_time", "gaze"))
    # All the time on a skipped word is rereading. A gaze that is missing for another reason leaves it unknown.
    is_skip = gaze.isna() & _known_skips(table, label)
    n_unknown = (total.notna() & gaze.isna() & ~is_skip).sum()
    if n_unknown and not find_name(table, "skipped"):
        note(
            f"{n_unknown:,} row(s) have {total.name} but no {gaze.name}, and so no rereading. If those words were "
            f"skipped at first, say {spell('compute', {'skipped': f'is.na({gaze.name})'})}."
        )
    # Rounded, since two sums of the same fractions may differ in their last digit.
    rereading = (total - gaze.mask(is_skip, 0)).round(6)
    is_negative = rereading < 0
    if is_negative.any():
        row = first_row(is_negative)
        raise InputError(
            f"{gaze.name} is longer than {total.name} in {is_negative.sum():,} row(s), such as row "
            f"{table.index[row] + 1}, so rereading would be below 0. If {gaze.name} includes saccades, take them off, "
            f"as in {spell('compute', {'gaze': 'gdur - gsacc'})}."
        )
    derived = {"rereading": rereading, "reread": (rereading > 0).astype("boolean").mask(rereading.isna())}
    return table.assign(**{name: derived[name] for name in lacking})


def _known_skips(table: pd.DataFrame, label: str) -> pd.Series:
    """The rows that a column `skipped` marks, or else a 0 in a time of the first pass."""
    skipped = find_name(table, "skipped")
    if skipped:
        return values_of(table[skipped], label) == 1
    first_pass = [name for name in table if our_name(name) in ("first_fixation", "gaze")]
    return table[first_pass].apply(pd.to_numeric, errors="coerce").eq(0).any(axis="columns")


def _time(table: pd.DataFrame, measure: str, absent: Missing, label: str) -> pd.Series:
    """One of the two times, under our name or another tool's, with its codes read."""
    exact = find_name(table, measure)
    names = [exact] if exact else [str(name) for name in table if our_name(name) == measure]
    if len(names) != 1:
        found = f"it could be {listing(names)}" if names else "the data have none"
        raise InputError(
            f"Rereading is total_time less gaze, and as for {measure}, {found}. Say which column it is, as in "
            f"{spell('compute', {measure: 'COLUMN'})}."
        )
    values = values_of(table[names[0]], label)
    values = values.mask(absent.flags(values))
    refuse_codes(values)
    return values
