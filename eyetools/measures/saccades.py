"""The three "next fixation" measures of the EyeLM paper."""

import numpy as np
import pandas as pd

from ..corpus import time_order


def saccade_measures(fixations: pd.DataFrame) -> pd.DataFrame:
    """For each fixation: its duration `nfd`, its landing position `nlp`, and the saccade that leaves it, `nscd`.

    `nscd` is in words, to the next fixation on the text. It is missing for a trial's last, and off the text.

    >>> trial = {"reader_id": "a", "text_id": "1", "fixation_index": [1, 2, 3, 4], "duration": 200.0}
    >>> saccade_measures(pd.DataFrame(trial | {"word_index": [1, None, 3, 2]}))["nscd"].tolist()
    [2, <NA>, -1, <NA>]
    """
    words = fixations["word_index"].to_numpy(dtype=np.float64, na_value=np.nan)
    order, trials = time_order(fixations)
    on_text = ~np.isnan(words[order])
    rows, followed = order[on_text], np.diff(trials[on_text]) == 0
    lengths = np.full(len(fixations), np.nan)
    lengths[rows[:-1][followed]] = np.diff(words[rows])[followed]
    columns = {
        "nfd": fixations["duration"],
        "nlp": fixations.get("landing", np.nan),
        "nscd": pd.array(lengths, "Int64"),
    }
    return pd.DataFrame(columns, index=fixations.index)
