import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyetools import InputError, read_corpus


def cleaned(paths, length=12, own=None, **options):
    """A trial for each path of (word, duration). Word 0 is off the text."""
    rows = [(n, "1", i, w or None, d) for n, path in enumerate(paths) for i, (w, d) in enumerate(path, 1)]
    fixations = pd.DataFrame(rows, columns=["reader_id", "text_id", "fixation_index", "word_index", "duration"])
    text = " ".join(f"word{n}" for n in range(length))
    return read_corpus({"words": [text], "fixations": fixations.assign(**own or {})}, **options)


def paths_of(corpus):
    trials = corpus.fixations.fillna({"word_index": 0}).groupby("reader_id")
    return [list(zip(trial["word_index"], trial["duration"], strict=True)) for _, trial in trials]


def test_nothing_is_cleaned_unless_asked_for():
    corpus = cleaned([[(1, 12), (0, 9000)]])
    assert (paths_of(corpus), corpus.record["cleaning"]) == ([[(1, 12), (0, 9000)]], [])


def test_merging_comes_before_dropping_and_every_step_is_counted():
    paths = [[(1, 200), (1, 40), (1, 100), (2, 30), (2, 60), (3, 79), (4, 80), (5, 801), (6, 800)], [(6, 50)]]
    corpus = cleaned(paths, merge_short=80, drop_short=80, drop_long=800)
    assert paths_of(corpus) == [[(1, 240), (1, 100), (2, 90), (4, 80), (6, 800)]]
    assert corpus.fixations["fixation_index"].tolist() == [1, 3, 5, 7, 9]
    assert corpus.record["cleaning"] == [
        {"step": "merge_short", "ms": 80, "fixations_removed": 2, "trials_removed": 0, "fixations_left": 8},
        {"step": "drop_short", "ms": 80, "fixations_removed": 2, "trials_removed": 1, "fixations_left": 6},
        {"step": "drop_long", "ms": 800, "fixations_removed": 1, "trials_removed": 0, "fixations_left": 5},
    ]


@pytest.mark.parametrize("marks", [["-", "before", "both"], [False, True, True], ["NONE", "AFTER", "BOTH"], [0, 1, 1]])
def test_blinks_are_dropped_however_they_are_marked(marks):
    corpus = cleaned([[(1, 200), (2, 210), (3, 220)]], own={"lid": marks}, columns={"blink": "lid"}, drop_blinks=True)
    assert paths_of(corpus) == [[(1, 200)]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop_blinks": True}, "needs a column that marks blinks"),
        ({"drop_blinks": True, "own": {"blink": "maybe"}}, "holds maybe"),
        ({"drop_long": 1.2}, "remove every fixation"),
        ({"drop_short": -5}, "takes a duration in ms"),
        ({"clean": "all"}, "eyettention, scandl"),
    ],
)
def test_cleaning_that_cannot_be_meant_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        cleaned([[(1, 200)]], **options)


PATHS = st.lists(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([20, 40, 50, 200])), max_size=9), max_size=3)
SOUND = [(1, 200), (2, 200)]


@given(PATHS)
def test_merging_keeps_each_words_total_time(paths):
    totals = [
        cleaned([SOUND, *paths], **options)
        .fixations.groupby(["reader_id", "word_index"], dropna=False)["duration"]
        .sum()
        for options in ({}, {"merge_short": 80})
    ]
    pd.testing.assert_series_equal(*totals)


def as_the_papers_clean(path):
    kept = [[word, duration, duration < 50] for word, duration in path if word]
    while short := [n for n, fixation in enumerate(kept) if fixation[2]]:
        n = short[0]
        word, duration, _ = kept.pop(n)
        if 0 < n < len(kept) and (same := [other for other in kept[n - 1 : n + 1] if other[0] == word]):
            same[0][1] += duration
    return [(word, duration) for word, duration, _ in kept]


@given(PATHS)
def test_the_preset_follows_the_papers_rule(paths):
    paths = [SOUND * 25, SOUND * 26, *paths]
    expected = [path for path in map(as_the_papers_clean, paths) if 1 < len(path) <= 50]
    assert paths_of(cleaned(paths, clean="eyettention")) == expected


def test_the_preset_keeps_a_lone_fixation_in_a_short_text():
    assert paths_of(cleaned([[(1, 200)]], length=10, clean="scandl")) == [[(1, 200)]]
