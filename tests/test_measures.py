"""The reading measures, against their definitions and against other tools' values."""

from itertools import groupby, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyetools import InputError, read_corpus
from eyetools.measures import FURTHER_MEASURES, MEASURES, region_measures, saccade_measures, word_measures

NAN = np.nan


def corpus_of(paths, length=5, regions=None, seed=None, **columns):
    """One text, and a trial for each path of (word, duration). Word 0 is off the text."""
    words = pd.DataFrame({"text_id": "t", "word_index": range(1, length + 1), "word": "word"})
    if regions is not None:
        words["region"] = regions
    rows = []
    for reader, path in enumerate(paths):
        rows += [(f"r{reader:03}", "t", index, word or None, ms) for index, (word, ms) in enumerate(path, 1)]
    fixations = pd.DataFrame(rows, columns=["reader_id", "text_id", "fixation_index", "word_index", "duration"])
    tables = {"words": words, "fixations": fixations.assign(**columns)}
    if seed is not None:
        tables = {name: table.sample(frac=1, random_state=seed) for name, table in tables.items()}
    return read_corpus(tables)


def as_rows(table, measures=MEASURES):
    return table[list(measures)].to_numpy(dtype=float, na_value=NAN)


def in_order_of_paths(table):
    return table.sort_values("reader_id", kind="stable")


def by_definition(path, word):
    """One word's measures, read off the definitions in docs/reading-measures.md."""
    places = [place for place, _ in path]
    on_word = [duration for place, duration in path if place == word]
    if not any(places):  # the trial was lost
        return [NAN] * 10
    if not on_word:
        return [NAN] * 6 + [0, True, NAN, NAN]
    on_text = [place for place in places if place]
    came_back = any(a > word and b == word for a, b in pairwise(on_text))
    first = places.index(word)
    if any(place > word for place in places[:first]):
        return [NAN] * 5 + [sum(on_word), len(on_word), True, came_back, NAN]
    left = next((i for i in range(first, len(path)) if places[i] != word), len(path))
    passed = next((i for i in range(first, len(path)) if places[i] > word), len(path))
    return [
        path[first][1],
        path[first][1] if left == first + 1 else NAN,
        sum(duration for _, duration in path[first:left]),
        sum(duration for place, duration in path[first:passed] if place == word),
        sum(duration for _, duration in path[first:passed]),
        sum(on_word),
        len(on_word),
        False,
        came_back,
        any(0 < place < word for place in places[first:passed]),
    ]


def test_a_word_first_reached_by_a_regression_is_skipped():
    table = word_measures(corpus_of([[(1, 200), (3, 200), (2, 200)]], length=3)).set_index("word_index")
    assert table.loc[2, "skipped"] and np.isnan(table.loc[2, "gaze"])
    assert (table.loc[2, "total_time"], table.loc[3, "go_past"]) == (200, 400)


def test_a_scanpath_worked_on_paper():
    path = [(1, 100), (2, 110), (2, 120), (0, 50), (2, 130), (1, 140), (2, 150), (4, 160), (3, 170)]
    expected = [
        [100, 100, 100, 100, 100, 240, 2, False, True, False],
        [110, NAN, 230, 510, 700, 510, 4, False, False, True],
        [NAN, NAN, NAN, NAN, NAN, 170, 1, True, True, NAN],
        [160, 160, 160, 160, 330, 160, 1, False, False, True],
        [NAN, NAN, NAN, NAN, NAN, NAN, 0, True, NAN, NAN],
    ]
    np.testing.assert_array_equal(as_rows(word_measures(corpus_of([path]))), expected)


PATHS = st.lists(
    st.lists(st.tuples(st.integers(0, 5), st.integers(20, 900)), min_size=1, max_size=12), min_size=1, max_size=4
)


@given(PATHS, st.integers(0, 9))
def test_measures_follow_their_definitions_in_any_row_order(paths, seed):
    table = in_order_of_paths(word_measures(corpus_of(paths, seed=seed)))
    np.testing.assert_array_equal(as_rows(table), [by_definition(path, w) for path in paths for w in range(1, 6)])
    read = table[~table["skipped"].fillna(True)]
    assert (np.diff(read[["first_fixation", "gaze", "right_bounded", "go_past"]], axis=1) >= 0).all()
    assert table["total_time"].sum() == sum(duration for path in paths for word, duration in path if word)


@given(PATHS, st.integers(0, 9))
def test_a_region_is_measured_like_one_long_word(paths, seed):
    unit = {0: 0, 1: 1, 2: 1, 3: 2, 4: 3, 5: 3}
    table = region_measures(corpus_of(paths, regions=["z", "z", None, "a", "a"], seed=seed))
    table = in_order_of_paths(table)
    expected = [by_definition([(unit[w], d) for w, d in path], region) for path in paths for region in (1, 3)]
    np.testing.assert_array_equal(as_rows(table), expected)
    assert table["region"].tolist() == ["z", "a"] * len(paths)


def further_by_definition(path, word, landings):
    """Every word has four letters, so areas start at 0, 4, 9, 14 and 19."""
    places, start = [place for place, _ in path], {1: 0, 2: 4, 3: 9, 4: 14, 5: 19}
    runs = [sum(ms for _, ms in run) for place, run in groupby(path, key=lambda step: step[0]) if place == word]
    second = runs[1] if len(runs) > 1 else NAN
    previous = by_definition(path, word - 1)[7] if word > 1 else NAN
    was_skipped = by_definition(path, word)[7]
    later_runs = runs if was_skipped else runs[1:]
    rereading = [sum(later_runs), bool(later_runs)] if runs else [NAN, NAN]
    if was_skipped:
        return [NAN, NAN, NAN, second, previous, *rereading]
    first = places.index(word)
    launch = start[word] - start[places[first - 1]] - landings[first - 1] if first and places[first - 1] else NAN
    return [landings[first], launch, places[first + 1 : first + 2] == [word], second, previous, *rereading]


@given(PATHS, st.integers(0, 9))
def test_further_measures_follow_their_definitions(paths, seed):
    landings = [[duration % 16 / 4 for _, duration in path] for path in paths]
    table = word_measures(corpus_of(paths, seed=seed, landing=np.concatenate(landings)))
    found = as_rows(in_order_of_paths(table), FURTHER_MEASURES)
    expected = [
        further_by_definition(path, w, at) for path, at in zip(paths, landings, strict=True) for w in range(1, 6)
    ]
    np.testing.assert_array_equal(found, expected)


def test_a_regions_landing_and_launch_count_from_its_first_word():
    corpus = corpus_of([[(1, 200), (3, 200)]], regions=list("abbcc"), landing=[1.5, 2.0])
    assert region_measures(corpus).loc[1, ["first_landing", "launch_site"]].tolist() == [7, 2.5]


def test_data_viewers_further_measures_are_reproduced(corpora):
    report = corpora / "dataviewer" / "onestop_full_columns_ia.csv"
    ours = word_measures(read_corpus(report.with_name("onestop_full_columns_fixations.csv"), words=report))
    theirs = pd.read_csv(report, na_values=".").copy().set_index(["participant_id", "TRIAL_INDEX", "IA_ID"])
    theirs = theirs.loc[pd.MultiIndex.from_frame(ours[["reader_id", "TRIAL_INDEX", "word_index"]])].reset_index()
    np.testing.assert_array_equal(ours["second_pass"], theirs["IA_SECOND_RUN_DWELL_TIME"])
    ours, theirs = ours[~ours["skipped"]], theirs[~ours["skipped"]]
    np.testing.assert_array_equal(ours["refixated"], theirs["IA_FIRST_RUN_FIXATION_COUNT"] > 1)
    # Data Viewer measures in pixels, of which a letter has 19 here, and also gives a launch site on another line.
    np.testing.assert_allclose(ours["first_landing"], theirs["IA_FIRST_RUN_LANDING_POSITION"] / 19, atol=0.1)
    launched = ours["launch_site"].notna()
    np.testing.assert_allclose(
        ours["launch_site"][launched], theirs["IA_FIRST_RUN_LAUNCH_SITE"][launched] / 19, atol=0.1
    )
    tops = pd.read_csv(report, index_col=["participant_id", "TRIAL_INDEX", "IA_ID"])["IA_TOP"]
    before = pd.MultiIndex.from_frame(
        ours[["reader_id", "TRIAL_INDEX"]].join(theirs["IA_FIRST_FIXATION_PREVIOUS_FIX_IA"])
    )
    assert launched.tolist() == (tops.reindex(before).to_numpy() == theirs["IA_TOP"]).tolist()


@pytest.mark.parametrize(
    ("regions", "message"), [(None, "no region column"), (list("aabaa"), "starts again at word 4")]
)
def test_regions_must_be_named_and_adjacent(regions, message):
    with pytest.raises(InputError, match=message):
        region_measures(corpus_of([[(1, 200)]], regions=regions))


def test_a_missing_duration_makes_sums_missing_and_never_smaller():
    table = word_measures(corpus_of([[(1, 210), (1, NAN), (2, 180)]], length=2))
    np.testing.assert_array_equal(table[["first_fixation", "gaze", "n_fixations"]], [[210, NAN, 2], [180, 180, 1]])


def test_trial_columns_reach_skipped_words_and_a_second_reading_is_its_own_trial():
    level = pd.Categorical(["b", "b", "a"], categories=["b", "a"])
    columns = {"trial_id": ["1", "1", "2"], "level": level, "pupil": [1, 2, 3]}
    table = word_measures(corpus_of([[(1, 200), (1, 100), (2, 150)]], length=2, **columns))
    assert list(table)[:6] == ["reader_id", "text_id", "trial_id", "word_index", "level", "first_fixation"]
    assert (table["level"].tolist(), table["level"].dtype) == (["b", "b", "a", "a"], level.dtype)
    np.testing.assert_array_equal(table["gaze"], [300, NAN, NAN, 150])


def test_all_of_ucls_published_measures_are_reproduced(corpora):
    published = pd.read_csv(corpora / "ucl" / "eyetracking.RT.txt", sep="\t", dtype={"subj_nr": str, "sent_nr": str})
    table = word_measures(read_corpus(corpora / "ucl"))
    both = published.merge(table, left_on=["subj_nr", "sent_nr", "word_pos"], right_on=list(table)[:3], validate="1:1")
    assert len(both) == len(table) == len(published) == 81_109
    np.testing.assert_array_equal(
        both[["first_fixation", "gaze", "right_bounded", "go_past"]],
        both[["RTfirstfix", "RTfirstpass", "RTrightbound", "RTgopast"]].replace(0, NAN),
    )


@pytest.mark.parametrize(
    ("name", "first_id", "rows", "off_text_ms", "unpassed"),
    [("onestop", 0, 2614, 129, 3), ("onestop_full_columns", 1, 424, 183, 0)],
)
def test_data_viewers_own_measures_are_reproduced(corpora, name, first_id, rows, off_text_ms, unpassed):
    report = corpora / "dataviewer" / f"{name}_ia.csv"
    table = word_measures(read_corpus(report.with_name(f"{name}_fixations.csv"), words=report))
    theirs = pd.read_csv(report, na_values=".", usecols=lambda n: n.startswith(("IA_", "TRIAL_INDEX", "participant")))
    keys = [theirs["participant_id"], theirs["TRIAL_INDEX"], theirs["IA_ID"] + 1 - first_id]
    theirs = theirs.set_index(keys).loc[pd.MultiIndex.from_frame(table[["reader_id", "TRIAL_INDEX", "word_index"]])]
    theirs = theirs.reset_index(drop=True)
    ours = table[list(MEASURES)].astype(float)
    assert len(ours) == rows

    np.testing.assert_array_equal(ours["total_time"].fillna(0), theirs["IA_DWELL_TIME"])
    for measure, column in {
        "n_fixations": "FIXATION_COUNT",
        "skipped": "SKIP",
        "regression_in": "REGRESSION_IN",
    }.items():
        np.testing.assert_array_equal(ours[measure], theirs[f"IA_{column}"])

    theirs = theirs.mask(theirs["IA_SKIP"] == 1)  # Data Viewer fills these in for skipped words too
    np.testing.assert_array_equal(ours["first_fixation"], theirs["IA_FIRST_FIXATION_DURATION"])
    np.testing.assert_array_equal(ours["gaze"], theirs["IA_FIRST_RUN_DWELL_TIME"])
    if "IA_SELECTIVE_REGRESSION_PATH_DURATION" in theirs:
        np.testing.assert_array_equal(ours["right_bounded"], theirs["IA_SELECTIVE_REGRESSION_PATH_DURATION"])
    # Each sample has one fixation off the text, which Data Viewer leaves out of the regression path.
    excess = (ours["go_past"] - theirs["IA_REGRESSION_PATH_DURATION"]).dropna()
    assert excess[excess != 0].tolist() == [off_text_ms]
    # It also misses a few regressions from a trial's rightmost fixated word, although its own path shows them.
    differs = ours["regression_out"].notna() & (ours["regression_out"] != theirs["IA_REGRESSION_OUT"])
    rightmost = table[~table["skipped"]].groupby(["reader_id", "TRIAL_INDEX"]).tail(1).index
    assert differs.sum() == differs[rightmost].sum() == unpassed
    assert (theirs["IA_REGRESSION_PATH_DURATION"] > theirs["IA_DWELL_TIME"])[differs].all()


def test_a_dropped_long_fixation_is_one_whose_duration_is_unknown(tmp_path):
    random = np.random.default_rng(0)
    paths = []
    for length in random.integers(1, 13, 200):
        steps = zip(random.integers(0, 6, length), random.integers(20, 901, length), strict=True)
        paths.append([*steps, (5, 100)])
    landing = np.arange(sum(map(len, paths))) % 4.0
    cleaned = read_corpus(read_corpus(corpus_of(paths, seed=1, landing=landing), drop_long=800), drop_long=600)
    cleaned.save(tmp_path)
    unknown = [[(place, NAN if duration > 600 else duration) for place, duration in path] for path in paths]
    expected = corpus_of(unknown, seed=1, landing=landing)

    found = in_order_of_paths(word_measures(read_corpus(tmp_path)))
    np.testing.assert_array_equal(as_rows(found), [by_definition(path, w) for path in unknown for w in range(1, 6)])
    wanted = in_order_of_paths(word_measures(expected))
    np.testing.assert_array_equal(as_rows(found, FURTHER_MEASURES), as_rows(wanted, FURTHER_MEASURES))
    assert cleaned.fixations["duration"].max() <= 600
    saccades = saccade_measures(expected.fixations).dropna(subset="nfd")
    assert saccade_measures(cleaned.fixations)["nscd"].tolist() == saccades["nscd"].tolist()
