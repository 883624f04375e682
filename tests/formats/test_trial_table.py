"""A table with a row for each trial, and tables of fixations that have a row for each word that was never fixated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyetools import features, read_corpus
from eyetools.messages import InputError, collect_notes
from eyetools.prepare.trial_table import join_trial_table

TEXTS = pd.DataFrame({"item": [1, 2], "text": ["Owls hunt mice.", "Rain fell today."], "kind": ["a", "b"]})
FIXATIONS = pd.DataFrame(
    {
        "sub": np.repeat(["001", "002"], 4),
        "item": [1, 1, 2, 2] * 2,
        "cond": [1, 1, 2, 2, 2, 2, 1, 1],
        "fixation_index": [1, 2] * 4,
        "word_index": [1, 3] * 4,
        "duration": 200,
        "blink": 0,
    }
)
TRIALS = pd.DataFrame({"sub": [2, 2, 1, 1], "item": [2.0, 1.0, 2.0, 1.0], "cond": [1, 2, 2, 1], "delay": [4, 3, 2, 1]})


def read(trials, fixations=FIXATIONS, **options):
    return read_corpus(fixations, columns={"reader_id": "sub"}, words=TEXTS, trial_table=trials, **options)


def test_trials_are_matched_by_reader_and_item_however_numbers_are_written(tmp_path):
    TRIALS.to_csv(tmp_path / "trials.csv", index=False)
    for trials in (TRIALS, tmp_path / "trials.csv", TRIALS.rename(columns={"sub": "Participant", "item": "Item"})):
        corpus = read(trials)
        assert corpus.fixations["delay"].tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
        assert corpus.fixations.columns[-2:].tolist() == ["blink", "delay"]
        assert "notes" not in corpus.record


def test_ids_that_differ_only_in_leading_zeros_stay_apart():
    fixations = FIXATIONS.assign(sub=np.repeat(["01", "1"], 4))
    corpus = read(TRIALS.assign(sub=["1", "1", "01", "01"]), fixations)
    assert corpus.fixations["delay"].tolist() == [1, 1, 2, 2, 3, 3, 4, 4]


def test_its_columns_exclude_trials_and_place_regions():
    trials = TRIALS.assign(target=[3, 1, 3, 1], hook=[0, 0, 1, 0]).drop(index=1)
    options = {"columns": {"reader_id": "sub"}, "words": TEXTS, "trial_table": trials}
    table = features(FIXATIONS, "reader-region", "none", exclude="hook=1", regions="target=target", **options)
    assert table[["reader_id", "words"]].to_numpy().tolist() == [["001", "Owls"], ["002", "Owls"], ["002", "today."]]


@pytest.mark.parametrize("fixations", [FIXATIONS, FIXATIONS.drop(columns="blink")])
def test_a_trials_blink_is_never_a_key_nor_a_fixations(fixations, tmp_path):
    trials = TRIALS.assign(blink=[1, 0, 0, 0])
    corpus = read(trials, fixations)
    assert corpus.fixations["trial_blink"].tolist() == [0] * 6 + [1] * 2
    assert not corpus.fixations.get("blink", pd.Series(0)).any()
    assert "its column blink is called trial_blink" in corpus.record["notes"][0]
    corpus.save(tmp_path / "saved")
    assert list(read_corpus(tmp_path / "saved", trial_table=trials).fixations) == list(corpus.fixations)


def test_a_column_that_varies_within_a_trial_keeps_its_name():
    corpus = read(TRIALS.assign(pupil=5), FIXATIONS.assign(pupil=range(8)))
    assert corpus.fixations["pupil"].tolist() == list(range(8)) and set(corpus.fixations["trial_pupil"]) == {5}


def test_a_trial_without_a_row_gets_missing_values_and_a_note():
    corpus = read(TRIALS.assign(sub=[2, 3, 1, 1]))
    assert corpus.fixations["delay"].isna().tolist() == [False] * 4 + [True] * 2 + [False] * 2
    [note] = corpus.record["notes"]
    assert "1 of 4 trials have no row" in note and "reader_id 2, item 1" in note and "reader_id 3, item 1" in note


def test_two_readings_of_an_item_are_told_apart_by_a_shared_column():
    fixations = pd.concat([FIXATIONS.assign(session=1), FIXATIONS.assign(session=2)])
    trials = pd.concat([TRIALS.assign(session=2, delay=9), TRIALS.assign(session=1)])
    options = {"columns": {"reader_id": "sub", "trial_id": "session"}, "words": TEXTS}
    corpus = read_corpus(fixations, trial_table=trials, **options)
    assert corpus.fixations["delay"].tolist() == [1, 1, 2, 2, 3, 3, 4, 4] + [9] * 8
    assert "one row for several trials" in read_corpus(fixations, trial_table=TRIALS, **options).record["notes"][0]


def test_a_corpus_of_measures_takes_one_too():
    rows = features(read(None), "reader-word", "none")[["reader_id", "item", "word_index", "word", "gaze"]]
    assert read_corpus(rows, trial_table=TRIALS).measures["delay"].tolist() == np.repeat([1, 2, 3, 4], 3).tolist()


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        (TRIALS.assign(cond=[1, 2, 1, 1]), r"row 3 \(reader_id 1, item 2\): cond is 1, but 2 in the data"),
        (TRIALS.assign(kind="a"), r"row 3 \(reader_id 1, item 2\): kind is a, but b in the data"),
        (pd.concat([TRIALS, TRIALS[1:2]]), "rows 2 and 5 are both of reader_id 2, item 1"),
        (TRIALS.assign(sub=["s2", "s2", "s1", "s1"]), "the data have reader_id 1, item 1, and the table reader_id s2"),
        (TRIALS.drop(columns="sub"), "has no column of readers.*item_table"),
        (TRIALS.drop(columns="item"), "has no column that names a trial.*item or text_id.*reader_table"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(trials, message):
    with pytest.raises(InputError, match=message):
        read(trials)


def test_texts_alone_have_no_trials():
    with pytest.raises(InputError, match="the source has only texts"):
        read_corpus(TEXTS, trial_table=TRIALS)


PAIRS = st.tuples(st.integers(0, 11), st.integers(0, 3))


@given(st.lists(PAIRS, min_size=1), st.lists(PAIRS, unique=True), st.sampled_from(["{}", "{:03}", "{:.1f}"]))
def test_the_join_is_a_lookup_in_a_dictionary(pairs, others, spelling):
    delays = {pair: number for number, pair in enumerate(dict.fromkeys([*others, pairs[-1]]))}
    rows = pd.DataFrame(pairs, columns=["subject", "item"], index=range(len(pairs), 0, -1))
    table = pd.DataFrame(
        [(spelling.format(reader), spelling.format(item), delay) for (reader, item), delay in delays.items()],
        columns=["sub", "item", "delay"],
    )
    with collect_notes(quiet=True):
        joined = join_trial_table(rows, table, "trials.csv", "subject", ["subject", "item"])
    pd.testing.assert_frame_equal(joined.drop(columns="delay"), rows)
    assert joined["delay"].fillna(-1).tolist() == [delays.get(pair, -1) for pair in pairs]


def with_unfixated_words(n_readers):
    """Each reader fixates words 1 and 3, and word 2 gets a row without a duration."""
    trial = pd.DataFrame({"item": 1, "number": [1, 2, None], "word": [1, 3, 2], "duration": [200, 210, None]})
    return pd.concat([trial.assign(reader_id=reader) for reader in range(n_readers)])


@pytest.mark.parametrize(("n_readers", "columns"), [(1, {"fixation_index": "number"}), (20, {})])
def test_a_row_for_a_word_that_was_never_fixated_is_no_fixation(n_readers, columns):
    columns = {"word_index": "word", **columns}
    table = features(with_unfixated_words(n_readers), "reader-word", "none", words=TEXTS, columns=columns)
    assert table["n_fixations"].tolist() == [1, 0, 1] * n_readers


def test_fixations_without_a_duration_stay_where_nothing_shows_that_they_are_skips():
    fixations = with_unfixated_words(20).assign(word=[1, 3, 3] * 20)
    assert len(read_corpus(fixations, words=TEXTS, columns={"word_index": "word"}).fixations) == 60


def test_the_files_of_a_published_boundary_experiment(corpora):
    # The counts are those of the folder's SOURCE.md.
    folder = corpora / "papers/preview-2b"
    columns = {"reader_id": "sub", "duration": "fix_dur", "word_index": "word", "fixation_index": "fix_num"}
    corpus = read_corpus(
        folder / "preproc/raw_fix.Rda",
        columns={**columns, "text": "Sentence"},
        words=folder / "Corpus/Corpus2.txt",
        trial_table=folder / "preproc/DC.Rda",
    )
    fixations = corpus.fixations
    assert (len(fixations), fixations["word_index"].isna().sum()) == (116_836, 1_978)
    trials = fixations.drop_duplicates(["reader_id", "text_id"])
    assert len(trials) == 8_279 and trials["nextFlag"].value_counts().to_dict() == {"SFIX": 6_975, "EFIX": 1_303}
    assert {"blink", "trial_blink"} <= set(fixations)
