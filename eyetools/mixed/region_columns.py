"""A table with a column for each region, as a table with a row for each."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..io import find_name, plain_suffix, values_of
from ..messages import InputError, nearest, spell


def stem_of(path: Path) -> str:
    """A file's name without its extension, and without that of its compression. It names the file's measure.

    >>> stem_of(Path("first.pass.CSV.gz"))
    'first.pass'
    """
    suffix = "" if path.is_dir() else plain_suffix(path)
    name = path.resolve().name if path.is_dir() else path.name
    return name[: name.lower().rindex(suffix)] if suffix else name


def by_region(wide: pd.DataFrame, regions: Sequence[str], measure: str, label: str) -> pd.DataFrame:
    """The table's rows once for each region, with its name in `region`, and its column's values in `measure`.

    >>> by_region(pd.DataFrame({"item": [1], "verb": [250], "end": [400]}), ["verb", "end"], "gaze", "The table")
       item region   gaze
    0     1   verb  250.0
    1     1    end  400.0
    """
    columns = {}
    for region in regions:
        column = find_name(wide, region)
        if column is None:
            raise InputError(f"{spell('region_columns')} names {region}, which {label} lacks. {nearest(region, wide)}")
        columns[region] = column
    trials = wide.drop(columns=list(columns.values()))
    for name in ("region", measure):
        if find_name(trials, name):
            raise InputError(f"{label} has a column {name}, and {spell('region_columns')} needs that name. Rename it.")
    parts = [
        trials.assign(**{"region": region, measure: values_of(wide[column], label)})
        for region, column in columns.items()
    ]
    return pd.concat(parts, ignore_index=True)
