"""The reasons to doubt a trial."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..prepare.lines import LOW_CONFIDENCE
from .scene import Scene

_JUMP_WORDS = 4  # a jump passes over at least this many words
_HOP_FIXATIONS = 3  # a hop to another line is back within this many fixations
_HOP_LETTERS = 20  # and each of its two saccades is shorter than this


class _Share(NamedTuple):
    """How many of a trial's words, fixations or saccades show a problem."""

    affected: int
    total: int


class _DoubtRule(NamedTuple):
    """A trial is doubtful once both the share and the count are reached. The wording takes a `_Share`."""

    share: float
    least_count: int
    wording: str

    def is_met_by(self, share: _Share) -> bool:
        return share.affected >= max(self.share * share.total, self.least_count)


_RULES = {
    "jump": _DoubtRule(0.4, 4, "a jump ahead makes {} of {} words count as skipped"),
    "unfinished": _DoubtRule(0.3, 4, "unfinished: the last {} of {} words are never fixated"),
    "gap": _DoubtRule(0.4, 6, "{} words in a row, of {}, are never fixated"),
    "off_text": _DoubtRule(0.3, 3, "{} of {} fixations are off the text"),
    "uncertain_lines": _DoubtRule(0.1, 3, "the line of {} of {} fixations is doubtful"),
    "line_hops": _DoubtRule(0.1, 4, "{} of {} saccades hop to another line and back, which suggests drift"),
    "cleaned": _DoubtRule(0.3, 3, "cleaning removes {} of {} fixations"),
}


class _TrialVerdict(NamedTuple):
    """The columns that `trial_table` adds."""

    n_fixations: int
    doubtful: bool
    kinds: str
    doubts: str
    severity: float


def trial_table(scene: Scene) -> pd.DataFrame:
    """A row for each trial, with `doubts` in words, and `severity`: the sum of the shares behind them."""
    fixations = scene.fixations
    words = fixations["word_index"].to_numpy()
    lines = fixations["line"].to_numpy()
    x = fixations["x"].to_numpy()
    confidence = fixations["line_confidence"].to_numpy()
    is_kept = fixations["removed_by"].to_numpy() < 0
    rows_by_trial = np.split(np.arange(len(fixations)), np.flatnonzero(np.diff(fixations["trial"])) + 1)
    letter_widths = scene.trials["page"].map(scene.words.groupby("page")["letter"].first())

    verdicts = []
    for rows, n_words, letter_width in zip(rows_by_trial, scene.trials["n_words"], letter_widths, strict=True):
        kept = rows[is_kept[rows]]
        on_text = kept[~np.isnan(words[kept])]
        path = words[on_text].astype("int64")
        is_fixated = np.bincount(path, minlength=n_words + 1) > 0  # by word_index
        # The lengths of the runs of words that were never fixated, the last being at the text's end.
        unread_runs = np.diff(np.r_[0, np.flatnonzero(is_fixated), n_words + 1]) - 1
        shares = {
            "off_text": _Share(len(kept) - len(on_text), len(kept)),
            "uncertain_lines": _Share(int((confidence[kept] < LOW_CONFIDENCE).sum()), len(kept)),
            "jump": _Share(_words_jumped(path, is_fixated), n_words),
            "unfinished": _Share(int(unread_runs[-1]), n_words),
            "gap": _Share(int(unread_runs[:-1].max(initial=0)), n_words),
            "line_hops": _Share(_line_hops(lines[on_text], x[on_text] / letter_width), max(len(path) - 1, 1)),
            "cleaned": _Share(len(rows) - len(kept), len(rows)),
        }
        verdicts.append(_verdict(len(rows), shares))
    table = pd.concat([scene.trials.drop(columns="page"), pd.DataFrame(verdicts)], axis=1)
    return table.assign(drift=fixations["offset"].groupby(fixations["trial"]).median())


def _verdict(n_fixations: int, shares: dict[str, _Share]) -> _TrialVerdict:
    doubts = {kind: share for kind, share in shares.items() if _RULES[kind].is_met_by(share)}
    return _TrialVerdict(
        n_fixations,
        doubtful=bool(doubts),
        kinds=",".join(doubts),
        doubts="; ".join(_RULES[kind].wording.format(*share) for kind, share in doubts.items()),
        severity=sum(share.affected / share.total for share in doubts.values()),
    )


def _words_jumped(path: np.ndarray, is_fixated: np.ndarray) -> int:
    """The words that stray jumps passed over. A long jump is stray if the reader went back and read those words."""
    furthest_words = np.unique(np.r_[0, np.maximum.accumulate(path)])
    count = 0
    for place in np.flatnonzero(np.diff(furthest_words) > _JUMP_WORDS):
        passed = is_fixated[furthest_words[place] + 1 : furthest_words[place + 1]]
        if passed.mean() >= 1 / 3:
            count += len(passed)
    return count


def _line_hops(lines: np.ndarray, letters: np.ndarray) -> int:
    """The saccades that go to another line in mid-line and soon back, as drift makes them. `letters` is x."""
    changes = np.flatnonzero(np.diff(lines) != 0)
    is_short = np.abs(np.diff(letters))[changes] < _HOP_LETTERS
    # Of each change of line and the next:
    returns = lines[changes[:-1]] == lines[changes[1:] + 1]
    is_soon = np.diff(changes) <= _HOP_FIXATIONS
    is_hop = returns & is_soon & is_short[:-1] & is_short[1:]
    return int((np.r_[is_hop, False] | np.r_[False, is_hop]).sum())
