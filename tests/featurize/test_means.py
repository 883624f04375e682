"""The means over readers, and a word's place in its sentence."""

import io
from statistics import mean

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyetools
from eyetools import InputError
from eyetools.measures import FURTHER_MEASURES, MEASURES
from eyetools.record import Record
from eyetools.report.labels import Labels
from eyetools.report.methods import feature_sentences

PLACES = ["is_sentence_first", "is_sentence_last", "sentence_position"]


def per_word(source, **options):
    return eyetools.features(source, per="word", add="none", **options)


def cells(column):
    return [None if pd.isna(value) else value for value in column]


def notes(table):
    return " ".join(table.attrs["eyetools"]["notes"])


def measured(**columns):
    """Three readers of one text of two words."""
    keys = {"subject": np.repeat(["a", "b", "c"], 2), "item": 1, "position": [1, 2] * 3, "word": ["Owls", "hunt."] * 3}
    return pd.DataFrame(keys | columns)


def test_means_worked_out_on_paper(study):
    table = per_word(study)
    assert table["n_readers"].tolist() == [2, 2, 2, 2, 1, 1]
    # Reader 01 skips "owls" and comes back to it, and reader 1 reads nothing else.
    assert cells(table["mean_gaze"]) == [200, 400, 180, 250, None, 300]
    assert table["n_readers_gaze"].tolist() == [1, 1, 1, 1, 0, 1]
    assert cells(table["mean_total_time"]) == [200, 310, 180, 250, None, 300]
    assert table["mean_skipped"].tolist() == [0.5, 0.5, 0.5, 0.5, 1, 0]
    assert table["mean_n_fixations"].tolist() == [0.5, 1.5, 0.5, 0.5, 0, 1]


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.lists(st.tuples(st.integers(1, 4), st.integers(80, 600)), min_size=1)),
        min_size=1,
        max_size=5,
    )
)
def test_means_equal_a_loop_over_readers_who_may_read_twice(trials):
    rows = []
    for trial, (reader, path) in enumerate(trials):
        rows += [(reader, "1", str(trial), index, *fixation) for index, fixation in enumerate(path, 1)]
    columns = ["reader_id", "text_id", "trial_id", "fixation_index", "word_index", "duration"]
    words = eyetools.read_corpus(["Grey owls hunt mice.", "Nobody read this."]).words
    corpus = eyetools.Corpus(words, pd.DataFrame(rows, columns=columns).astype({"word_index": "Int64"}))
    readings = eyetools.features(corpus, per="reader-word", add="none").to_dict("records")
    for word in per_word(corpus).to_dict("records"):
        of_word = [row for row in readings if all(row[key] == word[key] for key in ("text_id", "word_index"))]
        assert word["n_readers"] == len({row["reader_id"] for row in of_word})
        for measure in (*MEASURES, *FURTHER_MEASURES):
            by_reader = {}
            for row in of_word:
                if not pd.isna(row[measure]):
                    by_reader.setdefault(row["reader_id"], []).append(float(row[measure]))
            expected = mean(map(mean, by_reader.values())) if by_reader else np.nan
            assert word[f"mean_{measure}"] == pytest.approx(expected, nan_ok=True)
            assert word[f"n_readers_{measure}"] == len(by_reader)


def test_provo_gives_the_published_word_averages(corpora):
    # Those count a skip as 0, and lack the readings with a gaze duration over 888 ms, which is 3 SD on the log scale.
    ours = per_word(corpora / "provo-scanpaths", limits="gaze=:888")
    published = pd.read_csv(corpora / "provo" / "words.csv", dtype={"text_id": str}).dropna(subset="gaze_ms_skip0")
    both = ours.merge(published.assign(word_index=published["word_id"] + 1), on=["text_id", "word_index"])
    both = both[~both["text_id"].isin(["3", "13", "36", "55"])]  # these are numbered differently
    n_skips = both["mean_skipped"] * both["n_readers"]
    with_zeros = both["mean_gaze"] * both["n_readers_gaze"] / (both["n_readers_gaze"] + n_skips)
    assert len(both) == 2478
    assert np.isclose(with_zeros, both["gaze_ms_skip0"]).mean() > 0.84
    assert with_zeros.corr(both["gaze_ms_skip0"]) > 0.999


def test_lost_and_excluded_trials_are_no_readings(study):
    assert per_word(study, exclude={"reader_id": "1"})["n_readers"].tolist() == [1] * 6
    study["fixations"].loc[study["fixations"]["reader_id"] == "1", "word_index"] = None
    table = per_word(study)
    assert table["n_readers"].tolist() == [1] * 6
    assert table["mean_skipped"].tolist() == [0, 1, 0, 0, 1, 0]


def test_a_users_column_keeps_its_name_and_means_have_no_lags(study):
    study["words"] = study["words"].assign(mean_gaze=1, sentence_position=7)
    table = eyetools.features(study, per="word", add="length", lags=1)
    assert (table[["mean_gaze", "sentence_position"]] == [1, 7]).all(axis=None)
    assert table["mean_gaze_eyetools"][1] == 400
    assert [name for name in table if name.endswith("_lag1")] == ["length_lag1"]
    assert Record.from_dict(table.attrs["eyetools"]).columns["mean_gaze_eyetools"].mean_of == "gaze"


def test_conditions_within_a_text_get_a_note(study):
    assert "pool" not in notes(per_word(study))
    study["fixations"]["noise"] = np.where(study["fixations"]["reader_id"] == "1", "loud", "quiet")
    assert "differ in noise, and the means pool them" in notes(per_word(study))


def test_the_sources_column_of_readers_is_no_condition():
    assert "pool" not in notes(per_word(pd.concat([measured(rt=300), measured(rt=350).assign(item=2)])))


def test_another_tools_zero_is_a_skip_and_a_trials_number_is_no_measure():
    table = per_word(measured(GD=[200, 0, 300, 0, 0, 240], age=[20, 20, 30, 30, 40, 40]))
    assert [name for name in table if name.startswith("mean_")] == ["mean_GD"]
    assert table[["n_readers", "mean_GD", "n_readers_GD"]].to_numpy().tolist() == [[3, 250, 2], [3, 240, 1]]


@pytest.mark.parametrize(
    ("odd", "doubt", "remedy", "expected"),
    [
        (0, "rt is 0 in 1 row", {"missing": {"rt": 0}}, 300),
        (0, "If 0 is a real time", {"limits": "rt=0:"}, 200),
        (-999, "rt holds -999", {"missing": -999}, 300),
        (-12.5, "rt is below 0", {"limits": "rt=0:"}, 300),
    ],
)
def test_a_doubtful_number_gives_no_mean_until_it_is_settled(odd, doubt, remedy, expected):
    rows = measured(rt=[odd, 410, 280, 420, 320, 430])
    table = per_word(rows)
    assert "mean_rt" not in table
    assert doubt in notes(table)
    assert per_word(rows, **remedy)["mean_rt"].tolist() == [expected, 420]


def test_data_viewers_report_gives_the_means_of_its_fixations(corpora):
    fixations, areas = (corpora / "dataviewer" / f"onestop_{name}.csv" for name in ("fixations", "ia"))
    of_fixations = per_word(fixations, words=areas).query("n_readers > 0")
    of_areas = per_word(areas, exclude={"reader_id": "l25_1042"})  # the sample lacks this reader's fixations
    assert not [name for name in of_areas if name.startswith("mean_") and ("IA_" in name or "line" in name)]
    for name in ("n_readers", "mean_gaze", "n_readers_gaze", "mean_skipped"):
        assert of_areas[name].tolist() == pytest.approx(of_fixations[name].tolist(), nan_ok=True)


def test_limits_in_the_shell_and_in_the_methods(cli, tmp_path):
    rows = measured(rt=[9000, 410, 280, 420, 320, "?"])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    result = cli("features", tmp_path / "rows.csv", "--per", "word", "--add", "none", "--limits", "rt=100:3000")
    assert pd.read_csv(io.StringIO(result.stdout))["mean_rt"].tolist() == [300, 415]
    assert "rt is no number in 1 row(s) (?)" in result.stderr
    record = Record.from_dict(per_word(rows, limits="rt=100:3000").attrs["eyetools"])
    assert feature_sentences(record, ["mean_rt"]) == [
        "For each word, we averaged rt over its readers.",
        "Before averaging, we left out values under 100 or over 3000 (1 of 5, 20.0%).",
    ]


def test_the_methods_say_what_a_skip_does(study):
    (sentence,) = feature_sentences(Record.from_dict(per_word(study).attrs["eyetools"]), ["mean_gaze"])
    assert "gaze duration over its readers, leaving out the readings in which the word was skipped" in sentence
    assert Labels().measure("mean_gaze", [240]) == "Mean gaze duration (ms)"


def test_limits_are_refused_where_they_would_do_nothing(study):
    with pytest.raises(InputError, match="what the means over readers leave out"):
        eyetools.features(study, per="reader-word", add="none", limits="gaze=80:")
    with pytest.raises(InputError, match="names rt, which is not among the measures"):
        per_word(study, limits="rt=80:")


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([".", "?", '!"'])), min_size=1, max_size=4))
def test_places_in_sentences_that_are_known(shapes):
    sentences = [["Dr.", "Owl", *["said,"] * size, f"little{stop}"] for size, stop in shapes]
    expected = [[place == 1, place == len(words), place] for words in sentences for place in range(1, len(words) + 1)]
    table = per_word([" ".join(word for words in sentences for word in words)])
    assert table[PLACES].to_numpy().tolist() == expected


def test_places_follow_the_users_sentences_the_context_and_the_language(study):
    words = pd.DataFrame({"text_id": "1", "word_index": [1, 2, 3], "word": ["hunt", "mice.", "Why?"]})
    assert per_word(words.assign(sentence_index=[4, 5, 5]))["sentence_position"].tolist() == [1, 1, 2]
    continued = per_word(words.assign(context="Look. Grey owls"))
    assert continued[PLACES].to_numpy().tolist() == [[False, False, 3], [False, True, 4], [True, True, 1]]
    assert per_word(["Der 3. Versuch gelang."], language="de")["sentence_position"].tolist() == [1, 2, 3, 4]
    assert eyetools.features(study, per="reader-word", add="none")["is_sentence_last"].sum() == 3


def test_a_word_that_the_source_lacks_may_hide_a_sentences_end():
    # The table lacks "Grey" and "mice." of: Grey owls hunt mice. Rain fell. It froze.
    words = ["owls", "hunt", "Rain", "fell.", "It", "froze."]
    rows = pd.DataFrame({"subject": "a", "item": 1, "position": [2, 3, 5, 6, 7, 8], "word": words, "rt": range(6)})
    table = eyetools.features(rows, add="none")
    assert cells(table["sentence_position"]) == [2, 3, None, None, 1, 2]
    assert cells(table["is_sentence_first"]) == [False, False, None, False, True, False]
