from itertools import chain

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyetools import InputError, features, read_corpus


def cleaned(paths, length=12, columns_added=None, **options):
    """A trial for each path of (word, duration). Word 0 is off the text."""
    rows = []
    for number, path in enumerate(paths):
        for index, (word, duration) in enumerate(path, 1):
            rows.append((f"{number:02}", "1", index, word or None, duration))
    fixations = pd.DataFrame(rows, columns=["reader_id", "text_id", "fixation_index", "word_index", "duration"])
    text = " ".join(f"word{n}" for n in range(length))
    return read_corpus({"words": [text], "fixations": fixations.assign(**columns_added or {})}, **options)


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
    assert [step.pop("rows") for step in corpus.record["cleaning"]] == ["2,4", "6,10", "8"]
    assert corpus.record["cleaning"] == [
        {"step": "merge_short", "ms": 80, "fixations_removed": 2, "trials_removed": 0, "fixations_left": 8},
        {"step": "drop_short", "ms": 80, "fixations_removed": 2, "trials_removed": 1, "fixations_left": 6},
        {"step": "drop_long", "ms": 800, "fixations_removed": 1, "trials_removed": 0, "fixations_left": 5},
    ]


@pytest.mark.parametrize("marks", [["-", "before", "both"], [False, True, True], ["NONE", "AFTER", "BOTH"], [0, 1, 1]])
def test_blinks_are_dropped_however_they_are_marked(marks):
    corpus = cleaned(
        [[(1, 200), (2, 210), (3, 220)]], columns_added={"lid": marks}, columns={"blink": "lid"}, drop_blinks=True
    )
    assert paths_of(corpus) == [[(1, 200)]]


@pytest.mark.parametrize("within", [None, 1])
def test_no_fixation_is_merged_across_one_that_was_dropped_for_a_blink(within):
    # The eyes come back to word 2 from word 4, so its 50 ms are no part of its first pass.
    paths = [[(2, 200), (4, 210), (2, 50), (5, 220), (5, 40)]]
    added = {"blink": [0, 1, 0, 0, 0], "landing": 2}
    merging = {"merge_short": 80, "merge_within": within}
    at_once = cleaned(paths, columns_added=added, drop_blinks=True, **merging)
    in_two_calls = read_corpus(cleaned(paths, columns_added=added, drop_blinks=True), **merging)
    assert paths_of(at_once) == paths_of(in_two_calls) == [[(2, 200), (2, 50), (5, 260)]]


@pytest.mark.parametrize("flags", [[False, True, None], ["FALSE", "TRUE", ""], [0.0, 1.0, None]])
def test_strays_are_dropped_however_they_are_flagged(flags):
    corpus = cleaned([[(1, 200), (2, 210), (3, 220)]], columns_added={"is_stray": flags}, drop_strays=True)
    assert paths_of(corpus) == [[(1, 200), (3, 220)]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop_blinks": True}, "needs marks of blinks"),
        ({"drop_blinks": True, "columns_added": {"blink": "maybe"}}, "holds maybe"),
        ({"drop_long": 1.2}, "remove every fixation"),
        ({"drop_short": -5}, "takes a duration in ms"),
        ({"clean": "all"}, "eyettention, scandl"),
    ],
)
def test_cleaning_that_cannot_be_meant_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        cleaned([[(1, 200)]], **options)


# Reading a corpus takes far longer than cleaning it, so there are few examples with many trials each.
FEW_EXAMPLES = settings(max_examples=6)
PATH = st.lists(st.tuples(st.integers(0, 2), st.sampled_from([20, 40, 50, 200])), max_size=9)
PATHS = st.lists(PATH, min_size=30, max_size=30)
SOUND = [(1, 200), (2, 200)]


@FEW_EXAMPLES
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


@FEW_EXAMPLES
@given(PATHS)
def test_the_preset_follows_the_papers_rule(paths):
    paths = [SOUND * 25, SOUND * 26, *paths]
    expected = [path for path in map(as_the_papers_clean, paths) if 1 < len(path) <= 50]
    assert paths_of(cleaned(paths, clean="eyettention")) == expected


def test_the_preset_keeps_a_lone_fixation_in_a_short_text():
    assert paths_of(cleaned([[(1, 200)]], length=10, clean="scandl")) == [[(1, 200)]]


def test_rows_are_counted_as_first_read_over_two_calls():
    once = cleaned([[(1, 30), (2, 200), (3, 900), (4, 200)]], drop_short=80)
    assert [step["rows"] for step in read_corpus(once, drop_long=800).record["cleaning"]] == ["1", "3"]


@pytest.mark.parametrize(
    ("within", "expected"),
    [
        (0.5, [(1, 200), (2, 50), (2, 300), (3, 60), (4, 250)]),
        ("1", [(1, 250), (2, 300), (3, 60), (4, 250)]),
        ("3 letters", [(1, 200), (2, 350), (3, 60), (4, 250)]),
        ("0.6deg", [(1, 250), (2, 300), (3, 60), (4, 250)]),
    ],
)
def test_short_fixations_merge_with_the_longer_neighbour_in_reach(within, expected):
    # The words have five letters, so the areas start at 0, 5, 11 and 17. A letter is 10 pixels and half a degree.
    added = {"landing": [4.5, 0.5, 3.5, 2, 3], "x": [45, 55, 85, 130, 200]}
    scale = {"pixels_per_degree": 20} if "deg" in str(within) else {}
    path = [(1, 200), (2, 50), (2, 300), (3, 60), (4, 250)]
    assert paths_of(cleaned([path], columns_added=added, merge_short=80, merge_within=within, **scale)) == [expected]


def test_no_merge_reaches_across_lines_or_trials():
    words = pd.DataFrame({"text_id": "1", "word": ["Owls", "hunt."], "line": [1, 2]})
    fixations = pd.DataFrame(
        {"reader_id": list("aab"), "text_id": "1", "word_index": [1, 2, 2], "duration": [200, 50, 200]}
    ).assign(landing=[3.9, 0.1, 0.1])
    corpus = read_corpus({"words": words, "fixations": fixations}, merge_short=80, merge_within=2)
    assert corpus.fixations["duration"].tolist() == [200, 50, 200]


def test_data_viewers_four_stages_worked_on_paper():
    # Degrees from the left, word and duration. Stage 1 takes the 80, stage 2 the 40, and stage 3 the three on word 4.
    path = [(1, 1, 200), (1.5, 1, 80), (3, 2, 150), (4.2, 2, 40), (6, 3, 140), (8, 4, 100), (9, 4, 90), (11, 5, 800)]
    path += [(8, 4, 110), (13, 6, 799)]
    added = {"x": [40 * degrees for degrees, _, _ in path], "CURRENT_FIX_X_RESOLUTION": 40}
    corpus = cleaned([[step[1:] for step in path]], columns_added=added, clean="dataviewer")
    assert paths_of(corpus) == [[(1, 280), (2, 190), (4, 300), (6, 799)]]
    assert [step["fixations_removed"] for step in corpus.record["cleaning"]] == [1, 1, 2, 1, 1]


PATH_WITH_LANDINGS = st.lists(
    st.tuples(st.integers(1, 4), st.integers(10, 300), st.floats(0, 5)), min_size=1, max_size=12
)


@FEW_EXAMPLES
@given(st.lists(PATH_WITH_LANDINGS, min_size=10, max_size=10))
def test_merging_by_distance_loses_no_time(paths):
    landings = [landing for *_, landing in chain(*paths)]
    before = [[(word, duration) for word, duration, _ in path] for path in paths]
    after = paths_of(cleaned(before, columns_added={"landing": landings}, merge_short=80, merge_within=3))

    def total_and_long(path):
        return sum(duration for _, duration in path), sum(duration >= 80 for _, duration in path)

    assert list(map(total_and_long, after)) == list(map(total_and_long, before))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"merge_within": 1}, "needs to know what is short"),
        ({"merge_short": 80, "merge_within": "1cm"}, "takes letters or degrees"),
        ({"merge_short": 80, "merge_within": 1}, "needs landing positions"),
        ({"clean": "dataviewer"}, "x in pixels"),
        ({"pixels_per_degree": 40}, "only for a step in degrees"),
    ],
)
def test_a_distance_that_cannot_be_measured_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        cleaned([[(1, 200), (1, 50)]], **options)


def test_a_stray_start_is_named_and_can_be_dropped(capsys):
    paths = {"stray": [9, None, 2, 3, 4, 5, 6, 7, 8, 1], "late": [5, 6, 7]}
    rows = [(reader, "1", at, word, 200) for reader, path in paths.items() for at, word in enumerate(path, 1)]
    fixations = pd.DataFrame(rows, columns=["reader_id", "text_id", "fixation_index", "word_index", "duration"])
    source = {"words": ["a b c d e f g h i"], "fixations": fixations}
    assert features(source, "reader-word", "none")["skipped"][:9].sum() == 8
    assert "In 1 of 2 trials a jump ahead" in capsys.readouterr().err
    kept = read_corpus(source, start_within=3).fixations.groupby("reader_id")["word_index"].agg(list)
    assert kept.to_dict() == {"stray": [2, 3, 4, 5, 6, 7, 8, 1], "late": [5, 6, 7]}
