"""Tables with a row for each reader and word. The features must be those of the whole sentences, given as texts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyetools
from eyetools import InputError

CASES = Path(__file__).parents[1] / "cases"
SENTENCES = {
    (1, "a"): "The kettle boiled over.",
    (1, "b"): "The samovar boiled over.",
    (2, "a"): "Rain fell all day long.",
    (2, "b"): "Sleet fell all day long.",
}
COLUMNS = ["subject", "item", "freq", "position", "word", "rt"]


def readings(readers=4, both=False):
    """A Latin square, or with `both` every sentence for every reader. The factor has no name that eyetools knows."""
    rows = [
        (f"s{reader}", item, level, at, word, 300.0 + 7 * reader + 10 * at + item + (level == "b") / 2)
        for reader in range(readers)
        for (item, level), sentence in SENTENCES.items()
        if both or (reader + item) % 2 == (level == "a")
        for at, word in enumerate(sentence.split(), 1)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def lengths_before(table):
    before = [["", *SENTENCES[row.item, row.freq].split()][row.position - 1] for row in table.itertuples()]
    return [len(word) or np.nan for word in before]


def test_self_paced_reading_gets_the_features_of_its_sentences(tiny_lm):
    table = eyetools.features(CASES / "self-paced.csv", add="surprisal", lm=tiny_lm, lags=1)
    alone = eyetools.features(["The kettle boiled."], add="surprisal", lm=tiny_lm, lags=1)
    assert table[["subject", "rt"]].equals(pd.read_csv(CASES / "self-paced.csv")[["subject", "rt"]])
    for name in ("surprisal", "surprisal_lag1"):
        np.testing.assert_allclose(table[name], np.tile(alone[name], 2))


@settings(max_examples=10)
@given(st.booleans(), st.booleans(), st.integers(0, 99), st.sets(st.integers(0, 17), max_size=5))
def test_order_repeats_and_missing_rows_do_no_harm(both, shuffled, seed, dropped):
    table = readings(8, both).drop(index=list(dropped))
    table = pd.concat([table, table.sample(3, random_state=seed)])
    table = (table.sample(frac=1, random_state=seed) if shuffled else table).reset_index(drop=True)
    found = eyetools.features(table, add="length", lags=1)
    pd.testing.assert_frame_equal(found[COLUMNS], table)
    np.testing.assert_array_equal(found["length_lag1"], lengths_before(table))
    assert found["text_id"].nunique() == 4


def test_a_word_that_no_one_has_is_named_and_nothing_is_guessed(tiny_lm):
    table = readings().query("not (item == 2 and position == 3)")
    found = eyetools.features(table, add="length,surprisal", lm=tiny_lm, lags=1)
    assert any("word 3 of text 2" in note for note in found.attrs["eyetools"]["notes"])
    assert found["surprisal"].isna().equals((found["item"] == 2) & (found["position"] > 3))
    assert found.query("item == 2 and position == 4")["length_lag1"].isna().all()
    whole = eyetools.features(table, add="surprisal", lm=tiny_lm, words=list(SENTENCES.values()))
    expected = eyetools.features(readings(), add="surprisal", lm=tiny_lm)["surprisal"][table.index]
    np.testing.assert_allclose(whole["surprisal"], expected, atol=1e-4)
    with pytest.raises(InputError, match="none of the texts"):
        eyetools.read_corpus(table, words=["The kettle boiled over."])


def test_without_positions_a_missing_row_is_refused():
    table = readings().drop(columns="position").rename(columns={"freq": "cond"})
    assert eyetools.features(table, add="none")["word_index"].equals(readings()["position"].rename("word_index"))
    with pytest.raises(InputError, match="no column for a word's position"):
        eyetools.read_corpus(table.drop(index=2))


def test_a_users_column_keeps_its_name_and_is_not_credited():
    found = eyetools.features(readings().rename(columns={"freq": "frequency"}), add="frequency")
    assert set(found["frequency"]) == {"a", "b"}
    assert list(found.attrs["eyetools"]["columns"]) == ["frequency_eyetools"]


def test_regions_exclusions_and_a_saved_corpus(tmp_path):
    options = {"regions": {"target": "2", "spillover": "3:4"}, "exclude": {"subject": "s3"}}
    eyetools.read_corpus(readings().drop(index=3), **options).save(tmp_path / "saved")
    found = eyetools.features(tmp_path / "saved", "reader-region", "length")
    assert set(found["reader_id"]) == {"s0", "s1", "s2"}
    np.testing.assert_array_equal(found["rt"][:4], [321, np.nan, 322.5, 332.5 + 342.5])
    assert found["length"][:4].tolist() == [6, 10, 4, 6]
    assert found["freq"][:4].tolist() == ["a", "a", "b", "b"]
    with pytest.raises(InputError, match="needs fixations"):
        eyetools.read_corpus(readings(), drop_short=80)


def test_an_interest_area_report_alone_has_no_gaze_for_a_skipped_word(tmp_path):
    report = pd.read_csv(CASES / "interest-areas-alone.txt", sep="\t")
    report.loc[3, ["IA_FIRST_RUN_DWELL_TIME", "IA_DWELL_TIME"]] = ["150", 150]  # reached by a regression
    found = eyetools.features(report, add="length")
    np.testing.assert_array_equal(found["gaze"], [180, 260, np.nan, np.nan, 230, 300])
    np.testing.assert_array_equal(found["total_time"], [180, 410, np.nan, 150, 230, 300])
    assert found["skipped"].tolist() == [False, False, True, True, False, False]
    assert "gaze" not in eyetools.features(report.drop(columns="IA_SKIP"), add="none")


@pytest.mark.parametrize(
    ("sample", "differences"),
    [("onestop", {"go_past": 1, "regression_out": 3}), ("onestop_full_columns", {"go_past": 1})],
)
def test_data_viewers_measures_equal_those_from_the_fixations(corpora, sample, differences):
    areas = corpora / "dataviewer" / f"{sample}_ia.csv"
    from_fixations = eyetools.read_corpus(corpora / "dataviewer" / f"{sample}_fixations.csv", words=areas)
    from_report = eyetools.read_corpus(areas)
    for per, key, options in (
        ("reader-word", "word_index", {}),
        ("reader-region", "region", {"regions": {"r": "5:9"}}),
    ):
        keys = ["reader_id", "text_id", key]
        ours = eyetools.features(from_fixations, per, "none", **options).set_index(keys)
        theirs = eyetools.features(from_report, per, "none", **options).set_index(keys).loc[ours.index]
        names = ["first_fixation", "total_time", "n_fixations", "skipped", "go_past"]
        if per == "reader-word":
            names += ["gaze", "regression_in", "regression_out", "previous_skipped", "line", "is_line_last"]
            names += theirs.columns.intersection(["single_fixation", "right_bounded", "refixated"]).tolist()
        unequal = (ours[names].astype("float64").fillna(-1) != theirs[names].astype("float64").fillna(-1)).sum()
        assert unequal[unequal > 0].to_dict() == (differences if per == "reader-word" else {})


def test_a_trial_that_fits_no_version_once_the_gaps_are_filled_has_its_own():
    trials = {
        "a": {1: "The", 2: "owl", 4: "now."},
        "b": {1: "The", 2: "bat", 4: "now."},
        "c": {1: "The", 3: "sleeps"},
        "d": {2: "owl", 3: "hunts"},
        "e": {2: "bat", 3: "flies"},
    }
    rows = [(reader, 1, position, word) for reader, words in trials.items() for position, word in words.items()]
    corpus = eyetools.read_corpus(pd.DataFrame(rows, columns=["subject", "item", "position", "word"]))
    # Readers a and b may have seen either verb, so neither is guessed.
    assert [" ".join(text.words) for text in corpus.texts().values()] == [
        "The owl (missing) now.",
        "The bat (missing) now.",
        "The (missing) sleeps",
        "The owl hunts now.",
        "The bat flies now.",
    ]


@pytest.mark.parametrize(("target", "n_words"), [("slept", 4), ("etc.,", 4), ("slept.”", 3), ("ہے۔", 3)])
def test_rows_that_were_cut_to_a_target_go_on_unless_it_ends_a_sentence(target, n_words):
    rows = pd.DataFrame({"subject": ["a", "b"], "item": 1, "position": 3, "word": target, "rt": [300, 320]})
    assert len(eyetools.read_corpus(rows).words) == n_words


def test_a_folder_without_tables_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no table of measures"):
        eyetools.read_corpus(tmp_path, format="measures")


def test_an_item_whose_versions_have_one_reader_each_is_two_texts():
    rows = {"subject": ["a", "a", "b", "b"], "item": 1, "word_index": [1, 2] * 2, "rt": [310, 420, 290, 500]}
    table = eyetools.features(
        pd.DataFrame(rows).assign(word=["Owls", "hunt.", "Eagles", "hunt."]), add="length", lags=1
    )
    assert table["length_lag1"].tolist()[1::2] == [4, 6]


def test_a_column_that_is_text_in_one_readers_file_keeps_its_spelling_in_all(tmp_path):
    cells = {"a": ["TRUE,1.1", "timeout,1.10"], "b": ["TRUE,1.10", "FALSE,2"]}
    for reader, (first, second) in cells.items():
        rows = f"{reader},1,1,Owls.,300,5,{first}\n{reader},2,1,Rain.,310,6,{second}\n"
        (tmp_path / f"{reader}.csv").write_text(f"subject,item,position,word,rt,Correct,correct,version\n{rows}")
    measures = eyetools.read_corpus(tmp_path).measures
    assert measures["correct"].tolist() == ["TRUE", "timeout", "TRUE", "FALSE"]
    assert measures["version"].tolist() == ["1.1", "1.10", "1.10", "2"]
    assert measures["Correct"].tolist() == [5, 6, 5, 6]
