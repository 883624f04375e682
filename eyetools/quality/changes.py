"""The display changes of the boundary paradigm: each trial's verdict, where to draw it, and their summary."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..corpus import Corpus, layout_column
from ..formats.asc.change_columns import BOUNDARY, DELAY, TIME
from ..messages import InputError, note
from ..prepare.display_changes import FAULTS, GOOD, NO_CHANGE, fault_wording, judged_changes, lacking_columns
from ..prepare.exclusions import trial_numbers
from .scene import Scene

USUAL_LIMIT_MS = 10
VERDICT = "change_verdict"


@dataclass(frozen=True)
class Changes:
    """The display changes of a scene. Both tables have a row for each of its trials.

    Attributes
    ----------
    trials
        The three columns of a change, and its verdict under the `limit`.
    marks
        `boundary` is the x of the boundary, and `moment` is how many fixations had passed when the change began: 4 in
        the saccade after the fourth, and 4.5 halfway through the fifth. Either may be missing.
    """

    trials: pd.DataFrame
    marks: pd.DataFrame
    limit: float

    def descriptions(self) -> list[str]:
        """A sentence on each trial's change."""
        sentences = []
        for verdict, delay in zip(self.trials[VERDICT], self.trials[DELAY], strict=True):
            if verdict == NO_CHANGE:
                sentences.append("The display did not change.")
                continue
            finding = "was good" if verdict == GOOD else fault_wording(verdict, self.limit)
            timing = "" if np.isnan(delay) else f" (delay: {delay:g} ms)"
            sentences.append(f"The display change {finding}{timing}.")
        return sentences

    @property
    def is_bad(self) -> pd.Series:
        """Which trials have a fault."""
        return self.trials[VERDICT].isin(FAULTS)

    def by_reader(self, readers: pd.Series) -> pd.DataFrame:
        """Each reader's share of bad changes, and the median delay of their good ones."""
        verdicts = self.trials[VERDICT]
        is_bad = self.is_bad.astype("float64").where(verdicts != NO_CHANGE)
        delays = self.trials[DELAY].where(verdicts == GOOD)
        return pd.DataFrame({"bad_changes": is_bad.groupby(readers).mean(), DELAY: delays.groupby(readers).median()})

    def summary(self) -> str:
        """How many changes were good, and how many had each fault."""
        counts = self.trials[VERDICT].value_counts()
        n_good, n_without = counts.get(GOOD, 0), counts.get(NO_CHANGE, 0)
        text = f"{n_good:,} of {len(self.trials) - n_without:,} display change(s) are good, at a limit of "
        text += f"{self.limit:g} ms"
        if n_good:
            text += f", with a median delay of {self.trials[DELAY][self.trials[VERDICT] == GOOD].median():g} ms"
        faults = [f"{counts[fault]:,} {fault}" for fault in FAULTS if fault in counts]
        if faults:
            text += f". The others: {', '.join(faults)}"
        if n_without:
            text += f". {n_without:,} trial(s) are of texts without a change"
        return f"{text}."


def changes_of(corpus: Corpus, scene: Scene, limit: float | None) -> Changes | None:
    """The changes, if the corpus has their columns. `limit` is the option `drop_bad_changes`."""
    if lacking_columns(corpus):
        return None
    limit = USUAL_LIMIT_MS if limit is None else limit
    try:
        judged = judged_changes(corpus, trial_numbers(corpus), limit)
    except InputError as error:
        note(f"The display changes are not shown. {error}")
        return None
    first_rows = scene.fixations.drop_duplicates("trial")["row"].to_numpy()
    trials = judged.iloc[first_rows].reset_index(drop=True).rename(columns={"verdict": VERDICT})
    fixations = corpus.require_fixations("Inspecting")
    has_x = scene.trials["page"].map(scene.words.groupby("page")["has_x"].first())
    boundaries = pd.Series(layout_column(fixations, BOUNDARY)[first_rows]).where(has_x)
    return Changes(trials, pd.DataFrame({"boundary": boundaries, "moment": _moments(fixations, scene)}), limit)


def _moments(fixations: pd.DataFrame, scene: Scene) -> pd.Series:
    drawn = scene.fixations
    since_start = (layout_column(fixations, TIME) - layout_column(fixations, "start"))[drawn["row"]]
    passed = pd.Series(np.clip(since_start / drawn["duration"].clip(lower=1), 0, 1))
    return passed.groupby(drawn["trial"]).sum(min_count=1)
