"""Which fixations lie next to a blink."""

import numpy as np
import pandas as pd

from .errors import InputError, listing
from .tables import as_text, find_column

_NO_BLINK = ("", "-", ".", "na", "none", "no", "n", "false", "0")
_BLINK = ("before", "after", "both", "yes", "y", "true", "1")


def near_blink(fixations: pd.DataFrame) -> np.ndarray:
    """A flag for each fixation, from a column `blink` or from Data Viewer's."""
    name = find_column(fixations, "blink") or find_column(fixations, "CURRENT_FIX_BLINK_AROUND")
    if name is None:
        raise InputError(
            "--drop-blinks needs a column that marks blinks. In Data Viewer, export CURRENT_FIX_BLINK_AROUND; "
            "otherwise name yours with --column blink=NAME."
        )
    marks = as_text(fixations[name]).fillna("").str.strip().str.lower()
    if unknown := sorted(set(marks.unique()) - {*_NO_BLINK, *_BLINK}):
        raise InputError(
            f"{name} holds {listing(unknown)}, which --drop-blinks does not know. Use 1 for a blink, else 0."
        )
    return marks.isin(_BLINK).to_numpy()
