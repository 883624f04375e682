"""Sheets of items, excluded trials, regions and observed means, on a study small enough to work out on paper."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyetools import InputError, describe, features, read_corpus
from eyetools.messages import collect_notes

TEXTS = pd.DataFrame(
    {
        "text_id": ["1a", "1b", "f"],
        "text": ["The old piano fell down.", "The flute fell.", "Rain fell."],
        "item": [1, 1, 90],
        "cond": ["a", "b", "filler"],
    }
)
ITEMS = pd.DataFrame({"Item": ["1", "1"], "cond": ["b", "a"], "start": [2, 2], "end": [2, 3], "cloze": [0.2, 0.7]})
TRIALS = [("s1", "1a", 1, [1, 2, 3, 2, 4]), ("s1", "f", 0, [1, 2]), ("s2", "1b", None, [1, 3]), ("s3", "1a", 0, [5])]
FIXATIONS = pd.DataFrame(
    [(*trial, n, word, 100 * n, int(n == 2)) for *trial, words in TRIALS for n, word in enumerate(words, 1)],
    columns=["reader_id", "text_id", "accuracy", "fixation_index", "word_index", "duration", "blink"],
)
STUDY = {"words": TEXTS, "fixations": FIXATIONS}
REGIONS = {"critical": "start:end", "spillover": "end + 1:end+2"}


def test_regions_come_from_a_sheet_of_items():
    with collect_notes() as notes:
        table = features(STUDY, "reader-region", "length", item_table=ITEMS, regions=REGIONS)
    columns = ["reader_id", "words", "cloze", "gaze", "near_blink"]
    assert table[columns].fillna(-1).to_numpy().tolist() == [
        ["s1", "old piano", 0.7, 900, True],
        ["s1", "fell down.", 0.7, 500, False],
        ["s2", "flute", 0.2, -1, False],
        ["s2", "fell.", 0.2, 200, True],
        ["s3", "old piano", 0.7, -1, False],
        ["s3", "fell down.", 0.7, 100, False],
    ]
    assert any("(1b) end within or before the region spillover" in text for text in notes)
    assert any("(f) have no row" in text for text in notes)


def test_exclusions_count_trials_and_spare_a_missing_value():
    corpus = read_corpus(STUDY, exclude=["cond=filler", "ACCURACY=0"])
    assert corpus.fixations.groupby("reader_id")["text_id"].first().to_dict() == {"s1": "1a", "s2": "1b"}
    assert corpus.words["text_id"].unique().tolist() == ["1a", "1b"]
    counts = [(step["trials_removed"], step["readers_removed"]) for step in corpus.record["cleaning"]]
    assert counts == [(1, 0), (1, 1)]
    with pytest.raises(InputError, match="cond = practice, which no trial has"):
        read_corpus(STUDY, exclude="cond=filler,practice")
    same = read_corpus(STUDY, exclude={"cond": ["filler"], "accuracy": 0.0})
    pd.testing.assert_frame_equal(same.fixations, corpus.fixations)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regions": {"a": "1:2", "b": "2"}}, "Word 2 of text 1a is in both a and b"),
        ({"regions": {"a": "3:2"}}, "words 3 to 2 of text 1a"),
        ({"regions": {"a": "itme"}}, "Did you mean item"),
        ({"regions": {"a": "40"}}, "holds no word"),
        ({"regions": {"a": "duration"}}, "several values in one text"),
        ({"regions": ["critical"]}, "takes a name and a span"),
        ({"exclude": ["duration=100"]}, "changes within a trial"),
        ({"exclude": ["cond=a,b,filler"]}, "No trial is left"),
        ({"item_table": ITEMS.drop(columns="cond")}, "row 2 has the same Item"),
        ({"item_table": ITEMS.assign(Item="01")}, "Spell their values alike"),
        ({"item_table": ITEMS[["cloze"]]}, "no column that the corpus has too"),
    ],
)
def test_a_design_that_does_not_fit_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read_corpus(STUDY, **options)


def test_landings_counted_along_the_line_are_noticed():
    def notes(landing):
        return " ".join(read_corpus(STUDY | {"fixations": FIXATIONS.assign(landing=landing)}).record.get("notes", []))

    assert "outside their word" in notes(5 * FIXATIONS["word_index"])
    assert "outside their word" not in notes(2.5)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("rst"), st.sampled_from("ab"), st.none() | st.integers(80, 900)), min_size=1))
def test_means_are_of_the_readers_means(rows):
    table = pd.DataFrame(rows, columns=["reader_id", "cond", "gaze"]).astype({"gaze": float})
    found = describe(table, "cond")
    assert found["cond"].tolist() == sorted(set(table["cond"]))
    for row in found.itertuples():
        own = [[gaze for r, cond, gaze in rows if (r, cond) == (reader, row.cond) and gaze] for reader in "rst"]
        means = [np.mean(values) for values in own if values]
        assert (row.n, row.n_obs) == (len(means), sum(map(len, own)))
        if len(means) > 1:
            spread = np.std(means, ddof=1)
            assert (row.mean, row.std_dev, row.std_error) == pytest.approx(
                (np.mean(means), spread, spread / row.n**0.5)
            )


def test_truth_values_are_written_as_r_reads_them_and_average_to_shares(cli, tmp_path):
    read_corpus(STUDY).save(tmp_path / "study")
    cli("features", tmp_path / "study", "--per", "reader-word", "--add", "none", "-o", tmp_path / "words.csv")
    written = pd.read_csv(tmp_path / "words.csv", dtype=str)
    assert set(written["regression_out"].dropna()) == {"TRUE", "FALSE"}
    printed = cli("describe", tmp_path / "words.csv", "--by", "Cond", "--measures", "SKIPPED").stdout
    assert printed.splitlines()[1].startswith("skipped,a,0.5,")  # s1 skips one word of five, and s3 four


@pytest.mark.parametrize("rule", ["accuracy < 0.5", "ACCURACY<50%", "accuracy <= .25"])
def test_readers_are_excluded_by_their_mean_over_all_trials(rule):
    # s1 has 1 and 0, the second on a filler; s2 has no question; s3 has 0.
    corpus = read_corpus(STUDY, exclude="cond=filler", exclude_readers=rule)
    assert corpus.fixations["reader_id"].unique().tolist() == ["s1", "s2"]
    step = corpus.record["cleaning"][-1]
    assert (step["settings"]["readers"], step["readers_removed"], step["rows"]) == (["s3"], 1, "10")
    assert any("s2 have no accuracy, and stay" in text.lower() for text in corpus.record["notes"])


@pytest.mark.parametrize("rule", ["accuracy < 0.75", "accuracy < 75%"])
def test_a_code_for_no_question_is_not_averaged(rule):
    study = STUDY | {"fixations": FIXATIONS.fillna({"accuracy": -1})}
    with pytest.raises(InputError, match="-1 marks a trial without a question"):
        read_corpus(study, exclude_readers=rule)


def test_listed_trials_are_excluded_and_an_unknown_one_is_refused(tmp_path):
    (tmp_path / "out.csv").write_text("Reader_ID,text_id,reason\ns1,f,track loss\ns3,1a,\n")
    corpus = read_corpus(STUDY, exclude_trials=tmp_path / "out.csv")
    assert corpus.fixations[["reader_id", "text_id"]].drop_duplicates().sum(axis=1).tolist() == ["s11a", "s21b"]
    with pytest.raises(InputError, match="reader_id s2, text_id 1a"):
        read_corpus(STUDY, exclude_trials=pd.DataFrame({"reader_id": ["s2"], "text_id": ["1a"]}))


def test_a_corpus_that_is_read_again_gets_notes_only_for_what_was_edited(tmp_path):
    (tmp_path / "texts.csv").write_text("text_id,text\n1,Owls hunt field_mice.\n")
    corpus = read_corpus(tmp_path / "texts.csv")
    assert "has an underscore" in corpus.record["notes"][0]
    assert read_corpus(corpus).record["notes"] == corpus.record["notes"]
    corpus.words.loc[0, "word"] = "Barn_owls"
    assert "Barn_owls" in read_corpus(corpus).record["notes"][-1]
