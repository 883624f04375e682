"""The observed means that a paper gives before its models."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .arguments import name_list
from .errors import InputError, listing
from .measures import MEASURES
from .mixed.methods import part as part_of
from .mixed.transfer import Source
from .notes import note
from .rhost import for_caller
from .tables import find_name, numbers, provenance, require_columns


def describe(
    data: pd.DataFrame | str | Path,
    by: str | Sequence[str] | None = None,
    measures: str | Sequence[str] | None = None,
    *,
    over: str = "reader_id",
    encoding: str | None = None,
) -> pd.DataFrame:
    """Each measure's mean in each cell of the columns `by`: first for each reader (`over`), and then over readers.

    `std_dev` and `std_error` are of the readers' means, and `n` counts the readers who have a value. `n_obs` counts the
    rows that do; a missing value is left out, never taken as 0. A yes-or-no measure gives a proportion. By default
    the measures are the table's reading measures.

    >>> table = pd.DataFrame({"reader_id": ["a", "a", "b", "b"], "gaze": [200, 300, 150, None]})
    >>> describe(table).round(1)
      measure   mean  std_dev  std_error  n  n_obs
    0    gaze  200.0     70.7       50.0  2      3
    """
    source = Source.of(data, encoding)
    known = source.names()
    cells, names = ([find_name(known, name) or name for name in name_list(some)] for some in (by, measures))
    over = find_name(known, over) or over
    names = names or [found for name in (*MEASURES, "nfd", "nlp", "nscd") if (found := find_name(known, name))]
    if not names:
        raise InputError(f"{source.label} has no reading measures. Name its measures from: {listing(known, 20)}.")
    require_columns(pd.DataFrame(columns=known), source.label, [*cells, over, *names])
    if clash := {*cells, over} & {*names, "measure", "mean", "std_dev", "std_error", "n", "n_obs"} or {over} & {*cells}:
        raise InputError(f"{listing(clash)} cannot be used twice. Take it out of by, or name another column as over.")
    table = source.read([*cells, over, *names], [over])
    if table.empty:
        raise InputError(f"{source.label} has no rows. Check the step that made it.")
    parts = []
    for name in names:
        values = numbers(table[name], source.label)
        own = values.groupby([table[key] for key in (*cells, over)], dropna=False).agg(["mean", "count"])
        groups = own.groupby(level=cells, dropna=False) if cells else own.groupby(lambda _: 0)
        part = groups["mean"].agg(mean="mean", std_dev="std", std_error="sem", n="count")
        part = part.assign(n_obs=groups["count"].sum()).reset_index(drop=not cells)
        parts.append(part.assign(measure=name)[["measure", *part]])
    record = source.record()
    if part_of(record, "corpus").get("simulated"):
        note("These means are of simulated fixations.")
    result = pd.concat(parts, ignore_index=True)
    result.attrs = {"eyetools": {"by": cells, "over": over, "features": record, "versions": provenance()}}
    return for_caller(result)
