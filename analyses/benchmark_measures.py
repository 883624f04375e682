"""Time the reading measures on a million made-up fixations, beside a plain loop, and check that the two agree."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click
import numpy as np
import pandas as pd

from eyetools import read_corpus
from eyetools.io import write_table
from eyetools.measures import word_measures

Result = TypeVar("Result")

TEXTS, WORDS_IN_TEXT, FIXATIONS_IN_TRIAL = 200, 20, 20
COMPARED = ["first_fixation", "gaze", "right_bounded", "go_past", "total_time"]


def write_corpus(folder: Path, size: int) -> None:
    """Random walks that drift to the right, with 2% of the fixations off the text."""
    random = np.random.default_rng(0)
    trials = np.arange(size // FIXATIONS_IN_TRIAL)
    steps = random.choice([-3, -1, 0, 1, 2], (len(trials), FIXATIONS_IN_TRIAL), p=[0.03, 0.08, 0.14, 0.45, 0.3])
    places = steps.cumsum(axis=1).clip(1, WORDS_IN_TEXT).ravel()
    fixations = {
        "reader_id": (trials // TEXTS + 1).repeat(FIXATIONS_IN_TRIAL),
        "text_id": (trials % TEXTS + 1).repeat(FIXATIONS_IN_TRIAL),
        "fixation_index": np.tile(np.arange(1, FIXATIONS_IN_TRIAL + 1), len(trials)),
        "word_index": np.where(random.random(len(places)) < 0.02, np.nan, places),
        "duration": random.integers(60, 500, len(places)),
    }
    write_table(pd.DataFrame(fixations), folder / "fixations.csv")
    write_table(read_corpus(["word " * WORDS_IN_TEXT] * TEXTS).words, folder / "words.csv")


def plain_loop(fixations: pd.DataFrame) -> np.ndarray:
    """The `COMPARED` measures, a word at a time, straight from their definitions."""
    rows = []
    for _, trial in fixations.groupby(["reader_id", "text_id"], sort=False):
        path = list(zip(trial["word_index"].fillna(0).tolist(), trial["duration"].tolist(), strict=True))
        rows += [measures_of_word(word, path) for word in range(1, WORDS_IN_TEXT + 1)]
    return np.array(rows)


def measures_of_word(word: int, path: list[tuple[int, float]]) -> list[float]:
    """`path` holds each fixation's word and duration."""
    total_time = sum(duration for place, duration in path if place == word) or np.nan
    first = next((n for n, (place, _) in enumerate(path) if place >= word), None)
    if first is None or path[first][0] != word:  # it has no first pass
        return [np.nan, np.nan, np.nan, np.nan, total_time]
    left = next((n for n in range(first, len(path)) if path[n][0] != word), len(path))
    passed = next((n for n in range(first, len(path)) if path[n][0] > word), len(path))
    first_fixation = path[first][1]
    gaze = sum(duration for _, duration in path[first:left])
    right_bounded = sum(duration for place, duration in path[first:passed] if place == word)
    go_past = sum(duration for _, duration in path[first:passed])
    return [first_fixation, gaze, right_bounded, go_past, total_time]


def timed(label: str, work: Callable[[], Result]) -> Result:
    wall, processor = time.perf_counter(), time.process_time()
    result = work()
    print(f"{label:<28}{time.perf_counter() - wall:6.1f} s{time.process_time() - processor:8.1f} s of processor time")
    return result


@click.command(help=__doc__)
@click.option("--fixations", default=1_000_000, help="How many to make up.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on 1,000 fixations.")
def main(fixations: int, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_corpus(folder, 1000 if quick else fixations)
        corpus = timed("read and check the CSV", lambda: read_corpus(folder))
        table = timed("all the measures", lambda: word_measures(corpus))
        timed("write them as CSV", lambda: write_table(table, folder / "measures.csv"))
    expected = timed("five measures, plain loop", lambda: plain_loop(corpus.fixations))
    np.testing.assert_array_equal(table[COMPARED], expected)
    print(f"{corpus.summary()}: both agree on all {len(table):,} rows")


if __name__ == "__main__":
    main()
