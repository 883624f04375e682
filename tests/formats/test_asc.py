"""EyeLink ASC files. The small ones are made up, in the syntax of the real ones."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from eyetools import InputError, read_corpus
from eyetools.messages import collect_notes

HEAD = (
    "** CONVERTED FROM s1.edf\n**\nMSG\t5 !CAL VALIDATION HV9 R RIGHT GOOD ERROR 0.31 avg. 0.80 max  OFFSET 0.4 deg.\n"
)
IAS = "# made up\n0 RECTANGLE\t1\t0\t90\t50\t110\tOwls\n0 RECTANGLE\t2\t50\t90\t100\t110\thunt\n"


def trial(number, areas="!V IAREA FILE ..\\..\\runtime\\dataviewer\\s1\\aoi\\IA_1.ias"):
    """The text appears 100 ms in, during the first fixation, and goes 900 ms in, during the last."""
    events = f"""MSG\t0 DRIFTCORRECT R RIGHT at 10,383  OFFSET 0.{number} deg.  -0.1,8.1 pix.
MSG\t1 TRIALID {number}
START\t10 \tRIGHT\tSAMPLES\tEVENTS
10\t  15.0\t  100.0\t 900.0\t...
MSG\t84 -16 SENTENCE
MSG\t85 -15 {areas}
EFIX R   20\t299\t280\t   15.0\t  100.0\t   900
EBLINK R 310\t390\t81
EFIX R   400\t599\t200\t   75.0\t  100.0\t   900
EFIX R   800\t949\t150\t   25.0\t  100.0\t   900
MSG\t902 2 blank_screen
EFIX R   960\t979\t20\t   75.0\t  100.0\t   900
END\t990 \tSAMPLES\tEVENTS
MSG\t991 !V TRIAL_VAR item 0{number}
MSG\t992 !V TRIAL_VAR cond very^high
MSG\t993 TRIAL_RESULT 0
"""
    times = r"(?m)^((?:MSG|START|END)\t|E(?:FIX|BLINK) R +)(\d+)(?:\t(\d+)(?=\t))?"
    return re.sub(times, lambda m: m[1] + "\t".join(str(1000 * number + int(t)) for t in m.groups()[1:] if t), events)


@pytest.fixture
def session(tmp_path):
    def session(content, name="s1.asc"):
        (aoi := tmp_path / "runtime" / "dataviewer" / "s1" / "aoi").mkdir(parents=True, exist_ok=True)
        (aoi / "IA_1.ias").write_text(IAS)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return session


def rows(corpus, *names):
    return corpus.fixations[list(names)].to_numpy().tolist()


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (str.encode, "s1.asc"),
        (lambda text: text.replace("\n", "\r\n").encode(), "s1.txt"),
        (lambda text: gzip.compress(text.rstrip().encode()), "s1.asc.gz"),
    ],
)
def test_fixations_are_cut_at_the_texts_appearing_and_going(session, save, name):
    corpus = read_corpus(session(save(HEAD + trial(1) + trial(2)), name))
    assert rows(corpus, "word_index", "start", "duration", "landing", "blink")[:3] == [
        [1, 0, 200, 1.5, "AFTER"],
        [2, 300, 200, 2.5, "BEFORE"],
        [1, 700, 101, 2.5, "NONE"],
    ]
    names = ("reader_id", "text_id", "trial_order", "cond", "n_blinks", "calibration_error", "drift_error")
    assert rows(corpus, *names)[2:4] == [["s1", f"0{n}", n, "very high", 1, 0.31, n / 10] for n in (1, 2)]


def test_each_trial_of_one_long_recording_counts_only_its_own_blinks(session):
    joined = re.sub(r"(?m)^(END\t1990|START\t2010).*\n", "", trial(1) + trial(2))
    two_blinks = joined.replace("EFIX R   2800", "EBLINK R 2610\t2690\t81\nEFIX R   2800")
    assert rows(read_corpus(session(HEAD + two_blinks)), "trial_order", "n_blinks") == [[1, 1]] * 3 + [[2, 2]] * 3


def test_other_messages_can_be_named(session):
    file = session(HEAD + trial(1))
    whole = read_corpus(file, start_message="START", end_message="END")
    assert whole.fixations["duration"].tolist() == [280, 200, 150, 20]
    assert read_corpus(file, start_message="SENTENCE").fixations["duration"].tolist() == [200, 200, 101]
    with pytest.raises(InputError, match="Did you mean SENTENCE"):
        read_corpus(file, start_message="SENTENSE")
    with pytest.raises(InputError, match="does not apply to a source of the format text"):
        read_corpus(["Owls hunt."], start_message="SENTENCE")


@pytest.mark.parametrize("last", ["START\t20", "!V IAREA RECT", "EFIX R   2400\t25", "END\t2990 \t", "TRIAL_RES"])
def test_a_file_cut_anywhere_gives_its_whole_trials(session, last):
    inline = "!V IAREA RECTANGLE 1 0 90 100 110 Owls"
    second = trial(2, inline)
    file = session(HEAD + trial(1, inline) + second[: second.index(last) + len(last)])
    with collect_notes() as notes:
        assert set(read_corpus(file).fixations["trial_order"]) == {1}
    assert any("cut off in trial 2" in note for note in notes)


def test_words_with_boxes_can_be_given_and_are_matched_by_a_variable(session):
    words = pd.DataFrame({"text_id": "02", "word": ["Rain", "fell"], "left": [0, 20], "right": [20, 100]})
    file = session((HEAD + trial(1) + trial(2)).replace("TRIAL_VAR item", "TRIAL_VAR number"))
    with collect_notes() as notes:
        corpus = read_corpus(file, words=pd.concat([words, words.assign(text_id="01")]))
    assert rows(corpus, "text_id", "word_index")[3:] == [["02", 1], ["02", 2], ["02", 2]]
    assert any("its variable number" in note for note in notes)
    with pytest.raises(InputError, match="has no boxes"):
        read_corpus(file, words=["Rain fell"])


def test_a_reader_never_gets_the_areas_of_another(session, tmp_path):
    session(HEAD + trial(1))
    session(HEAD + trial(1).replace("\\s1\\", "\\s2\\"), "s2.asc")
    with pytest.raises(InputError, match=r"s2.asc, line 9: the areas are in .*which is not there"):
        read_corpus(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s1.edf", "SR_RESEARCH_1000FILE\n", "edf2asc"),
        ("s1.da1", "1 2 3 4000 6 0 0 2 1 0 0 200 9 0 230 450\n", "DA1"),
        ("s1.txt", "1 2 3 4000 6 0 0 2 1 0 0 200 9 0 230 450\n", "DA1"),
        ("s1.tsv", "Recording timestamp\tParticipant name\tGaze point X\n1\ta\t2\n", "Tobii"),
        ("s1.tsv", "RECORDING_SESSION_LABEL\tRIGHT_GAZE_X\na\t2\n", "sample report"),
        ("s1.asc", "Owls hunt.\n", "holds no EyeLink recording"),
        ("s1.asc", HEAD + trial(1).replace("\t280", "\tx"), "line 10 is damaged"),
    ],
)
def test_a_file_that_is_not_read_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    for source in (tmp_path / name, tmp_path)[: 1 if name == "s1.txt" else 2]:
        with pytest.raises(InputError, match=message):
            read_corpus(source)


def recorded(file, eye):
    lines = [line.split() for line in file.read_text().splitlines() if line.startswith(f"EFIX {eye}")]
    return np.array([line[4:7] for line in lines], dtype=float)


def test_experiment_builders_file_has_every_fixation_and_its_sentences(corpora):
    folder = corpora / "asc" / "experiment-builder"
    corpus = read_corpus(folder, start_message="START", end_message="END")
    np.testing.assert_array_equal(corpus.fixations[["duration", "x", "y"]], recorded(folder / "002.asc", "R"))
    shown = corpus.fixations.drop_duplicates("text_id")["item"].tolist()
    assert [" ".join(text.words) for text in corpus.texts().values()] == shown
    # The first fixation lasts from 208549 to 208812, and the sentence appears 16 ms after its message at 208606.
    assert read_corpus(folder).fixations["duration"][0] == 191


def test_eyetracks_letters_are_words_and_its_question_gives_the_accuracy(corpora):
    corpus = read_corpus(corpora / "asc" / "eyetrack" / "test.asc")
    assert list(corpus.texts()) == ["P1I1D0", "P1I1D1", "P1I1D2"]
    sentence = corpus.fixations.query("text_id == 'P1I1D1'")
    # `Very f...` starts at x = 24 with 9 pixels a letter, and the first two fixations are at 31.6 and 83.8.
    np.testing.assert_allclose(sentence[["word_index", "landing"]][:2].astype(float), [[1, 7.6 / 9], [2, 23.8 / 9]])
    assert sentence[["item", "condition", "accuracy"]].iloc[0].tolist() == ["1", 1, 1]


@pytest.mark.parametrize(("eye", "x"), [("left", [142.1, 398.5]), ("right", [137.1, 378.6])])
def test_opensesames_file_gives_one_eye_and_its_own_words(corpora, eye, x):
    corpus = read_corpus(corpora / "asc" / "opensesame", eye=eye)
    assert rows(corpus, "x", "word_index")[:2] == [[x[0], 1], [x[1], 3]]
    shown = corpus.fixations.drop_duplicates("text_id")["post_boundary_sentence"].tolist()
    assert [" ".join(text.words) for text in corpus.texts().values()] == shown
    assert corpus.fixations["calibration_error"][0] == {"left": 0.51, "right": 0.39}[eye]
