"""The quality of each reader's data, and the reasons to doubt a trial."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..io import as_text, find_column, look_up
from ..measures import near_blink
from ..messages import InputError, nearest, note, spell
from .scene import Scene

SHORT_MS, LONG_MS, LOW_CONFIDENCE = 80, 800, 0.8
# A trial is doubtful from these shares of its words or fixations on, and from these counts.
DOUBTS = {
    "jump": (0.4, 4, "a jump ahead makes {} of {} words count as skipped"),
    "unfinished": (0.3, 4, "unfinished: the last {} of {} words are never fixated"),
    "gap": (0.4, 6, "{} words in a row, of {}, are never fixated"),
    "off_text": (0.3, 3, "{} of {} fixations are off the text"),
    "uncertain_lines": (0.1, 3, "the line of {} of {} fixations is doubtful"),
    "line_hops": (0.1, 4, "{} of {} saccades hop to another line and back, which suggests drift"),
    "cleaned": (0.3, 3, "cleaning removes {} of {} fixations"),
}
# However alike the other readers are, a figure is unusual only if it is further than this from their median.
_LEAST_UNUSUAL = {
    "n_trials": 2,
    "n_doubtful": 2,
    "n_fixations": 20,
    "median_duration": 20,
    "blinks": 0.05,
    "off_text": 0.05,
    "short": 0.03,
    "long": 0.01,
    "removed": 0.05,
    "drift": 5,
    "calibration_error": 0.2,
    "accuracy": 0.1,
}
_JUMP_WORDS, _HOP_FIXATIONS, _HOP_LETTERS = 4, 3, 20
_ACCURACY_NAMES = ("accuracy", "correct", "is_correct", "comprehension_accuracy", "acc")
_ANSWERS = dict.fromkeys(("true", "yes", "correct", "c"), "1") | dict.fromkeys(("false", "no", "incorrect", "e"), "0")


def trial_table(scene: Scene) -> pd.DataFrame:
    """A row for each trial, with `doubts` in words, and `severity`: the sum of the shares behind them."""
    names = ("word_index", "line", "x", "line_confidence", "removed_by")
    ends = np.flatnonzero(np.diff(scene.fixations["trial"])) + 1
    paths = zip(*(np.split(scene.fixations[name].to_numpy(), ends) for name in names), strict=True)
    letters = scene.trials["page"].map(scene.words.groupby("page")["letter"].first())
    rows = []
    for (words, lines, x, confidence, removed_by), n_words, letter in zip(
        paths, scene.trials["n_words"], letters, strict=True
    ):
        kept = removed_by < 0
        counts = dict(_counts(words[kept], lines[kept], x[kept] / letter, confidence[kept], n_words))
        counts["cleaned"] = (int((~kept).sum()), len(kept))
        found = {kind: (n, of) for kind, (n, of) in counts.items() if n >= max(DOUBTS[kind][0] * of, DOUBTS[kind][1])}
        said = "; ".join(DOUBTS[kind][2].format(*count) for kind, count in found.items())
        rows.append((len(kept), bool(found), ",".join(found), said, sum(n / of for n, of in found.values())))
    found_table = pd.DataFrame(rows, columns=["n_fixations", "doubtful", "kinds", "doubts", "severity"])
    offsets = scene.fixations["offset"].groupby(scene.fixations["trial"]).median()
    return pd.concat([scene.trials.drop(columns="page"), found_table], axis=1).assign(drift=offsets)


def _counts(
    words: np.ndarray, lines: np.ndarray, letters: np.ndarray, confidence: np.ndarray, n_words: int
) -> Iterator[tuple[str, tuple[int, int]]]:
    on_text = ~np.isnan(words)
    yield "off_text", (int((~on_text).sum()), len(words))
    yield "uncertain_lines", (int((confidence < LOW_CONFIDENCE).sum()), len(words))
    path = words[on_text].astype("int64")
    fixated = np.bincount(path, minlength=n_words + 1) > 0
    # A long jump is a stray one if the reader went back and read what it had passed over.
    frontier = np.unique(np.r_[0, np.maximum.accumulate(path)])
    jumps = [(frontier[at] + 1, frontier[at + 1]) for at in np.flatnonzero(np.diff(frontier) > _JUMP_WORDS)]
    yield "jump", (int(sum(end - start for start, end in jumps if fixated[start:end].mean() >= 1 / 3)), n_words)
    unread = np.diff(np.r_[0, np.flatnonzero(fixated), n_words + 1]) - 1
    yield "unfinished", (int(unread[-1]), n_words)
    yield "gap", (int(unread[:-1].max(initial=0)), n_words)
    # Drift sends a few fixations to the next line in mid-line, and then back.
    lines, letters = lines[on_text], letters[on_text]
    changes = np.flatnonzero(np.diff(lines) != 0)
    short = np.abs(np.diff(letters))[changes] < _HOP_LETTERS
    back = (
        (lines[changes[:-1]] == lines[changes[1:] + 1]) & (np.diff(changes) <= _HOP_FIXATIONS) & short[:-1] & short[1:]
    )
    yield "line_hops", (int((np.r_[back, False] | np.r_[False, back]).sum()), max(len(path) - 1, 1))


def reader_table(corpus: Corpus, scene: Scene, trials: pd.DataFrame, accuracy: str | None) -> pd.DataFrame:
    """A row for each reader. Shares run from 0 to 1, and a column that the source cannot fill is left out."""
    every, path = corpus.require_fixations("Inspecting"), scene.fixations.set_index("row").sort_index()
    readers, known = every["reader_id"].to_numpy(), path["duration"].notna()
    shares: dict[str, Any] = {"blinks": np.nan}
    with suppress(InputError):  # without marks of blinks, there is no such column
        shares["blinks"] = near_blink(every)
    shares |= {
        "off_text": path["word_index"].isna(),
        "short": (path["duration"] < SHORT_MS).astype("float64").where(known),
        "long": (path["duration"] > LONG_MS).astype("float64").where(known),
        "removed": path["removed_by"] >= 0 if scene.steps else np.nan,
    }
    by_reader = trials.assign(drift=trials["drift"].abs()).groupby("reader_id", sort=False)
    table = by_reader.agg(
        n_trials=("doubtful", "size"), n_doubtful=("doubtful", "sum"), n_fixations=("n_fixations", "sum")
    )
    table["median_duration"] = path["duration"].groupby(readers).median()
    table = table.join(pd.DataFrame(shares, index=path.index).groupby(readers).mean())
    table["drift"] = by_reader["drift"].median()
    firsts = every.iloc[scene.fixations.drop_duplicates("trial")["row"]]
    if corpus.readers is not None:
        of_readers = corpus.readers.set_index("reader_id")
        firsts = pd.concat([firsts, look_up(firsts, of_readers.drop(columns=list(firsts), errors="ignore"))], axis=1)
    if name := find_column(firsts, "calibration_error"):
        table["calibration_error"] = pd.to_numeric(firsts[name], errors="coerce").groupby(firsts["reader_id"]).mean()
    table["accuracy"] = _accuracy(firsts, accuracy)
    return table.dropna(axis="columns", how="all").reset_index()


def unusual_cells(readers: pd.DataFrame) -> pd.DataFrame:
    """Whether each figure of `reader_table` is over three robust SDs above or below the other readers' median.

    >>> unusual_cells(pd.DataFrame({"median_duration": [120, 200, 205, 210, 215, 300]}))["median_duration"].tolist()
    [True, False, False, False, False, True]
    """
    names = [name for name in _LEAST_UNUSUAL if name in readers]
    unusual = pd.DataFrame(False, index=readers.index, columns=names)
    for name in names:
        known = readers[name].dropna()
        if len(known) < 3:
            continue
        values, flags = known.to_numpy("float64"), []
        for place, value in enumerate(values):
            others = np.delete(values, place)
            middle = np.median(others)
            robust_sd = 1.4826 * np.median(np.abs(others - middle))
            flags.append(bool(abs(value - middle) > max(3 * robust_sd, _LEAST_UNUSUAL[name])))
        unusual.loc[known.index, name] = flags
    return unusual


def _accuracy(trials: pd.DataFrame, chosen: str | None) -> pd.Series | float:
    """Each reader's share of right answers. Anything but a value from 0 to 1 stands for a trial without a question."""
    name = next(filter(None, (find_column(trials, name) for name in ([chosen] if chosen else _ACCURACY_NAMES))), None)
    if name is None and chosen:
        raise InputError(f"The corpus has no column {chosen} for {spell('accuracy')}. {nearest(chosen, trials)}")
    if name is None:
        return np.nan
    values = pd.to_numeric(as_text(trials[name]).str.strip().str.lower().replace(_ANSWERS), errors="coerce")
    if values.max() > 1 or not values.between(0, 1).any():
        note(f"{name} is not shown as accuracy, since it does not hold 1 for a right answer and 0 for a wrong one.")
        return np.nan
    if not chosen:
        note(f"Accuracy is the mean of the column {name}. Name another with {spell('accuracy')}.")
    return values.where(values >= 0).groupby(trials["reader_id"]).mean()
