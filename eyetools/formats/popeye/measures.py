"""Our reading measures from popEye's report of words or of interest areas, as far as the definitions agree."""

from collections.abc import Mapping

import pandas as pd

from ...io import find_column, numbers, with_added
from ...messages import listing, note
from ..measure_table import in_our_terms, is_above
from ..table import Table

# popEye's `skip`, `refix` and `reg.out` are about all passes, and so are not our `skipped`, `refixated` and
# `regression_out`.
_FIRST_PASS = {
    "first_fixation": ("firstfix.dur",),
    "gaze": ("firstrun.dur",),
    "right_bounded": ("firstrun.gopast.sel", "gopast.sel"),
    "go_past": ("firstrun.gopast", "gopast"),
    "regression_out": ("firstrun.reg.out",),
    "first_landing": ("firstfix.land",),
    "refixated": ("firstrun.nfix",),
}
_ANY_PASS = {"total_time": ("dur",), "n_fixations": ("nfix",), "regression_in": ("reg.in",)}


def with_our_measures(table: Table) -> pd.DataFrame:
    """The report with our measures beside its own.

    Some versions of popEye give a first run to a word that was skipped and fixated later. For us it has none.
    """
    found = _columns(table, _ANY_PASS)
    first_pass = _columns(table, _FIRST_PASS)
    skips = _columns(table, {"ever": ("skip",), "first": ("firstrun.skip",)})
    never_fixated = skips["ever"] == 1 if "ever" in skips else pd.Series(False, index=table.frame.index)
    if "n_fixations" in found:
        found["n_fixations"] = found["n_fixations"].mask(never_fixated, 0).convert_dtypes()
    if "first" in skips:
        skipped = skips["first"].mask(never_fixated, 1)
        found["skipped"] = is_above(skipped, 0)
        found |= {ours: values.where(skipped == 0) for ours, values in first_pass.items()}
    elif first_pass:
        note(
            f"{table.label} has no firstrun.skip, so a first pass cannot be told from a later one, and there is no "
            f"{listing(first_pass)}. Save the report again with that column."
        )
    return with_added(table.frame, pd.DataFrame(in_our_terms(found), index=table.frame.index))


def _columns(table: Table, names: Mapping[str, tuple[str, ...]]) -> dict[str, pd.Series]:
    """Those of the columns that the report has, as numbers under our names."""
    found = {}
    for ours, alternatives in names.items():
        for name in alternatives:
            column = find_column(table.frame, name)
            if column:
                found[ours] = numbers(table.frame[column], table.label, table.decimal)
                break
    return found
