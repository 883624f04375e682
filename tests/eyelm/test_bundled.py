"""The model that comes with eyetools."""

import numpy as np
import pandas as pd
import pytest

import eyetools
from eyetools import EyeLM
from eyetools.eyelm.saved import BUNDLED_FOLDER

SENTENCE = "Grey owls often hunt very small mice."
PASSAGE = (
    "The ferry left the harbour shortly after dawn, and the passengers who had slept on deck began to look for coffee. "
    "An old man in a woollen coat explained to anyone who would listen that the crossing had once taken three days. "
    "Nobody believed him, but the photographs in the corridor downstairs showed that he was right."
)


def trial(words, text=SENTENCE):
    fixations = pd.DataFrame({"reader_id": "r", "text_id": "1", "word_index": words, "duration": 200})
    return {
        "words": eyetools.read_corpus([text]).words,
        "fixations": fixations.assign(fixation_index=fixations.index + 1),
    }


def bits(corpus, **options):
    return EyeLM.load().score(corpus, **options)["eyelm_predictability"].to_numpy()


def test_it_is_small_and_knows_its_texts(corpora, capsys):
    assert sum(file.stat().st_size for file in BUNDLED_FOLDER.iterdir()) < 8e6
    bits(trial([1, 2], " ".join(eyetools.read_corpus(corpora / "devs2" / "words.csv").texts()["1"].words).upper()))
    assert "trained on 1 of these 1 texts, so their scores are in-sample" in capsys.readouterr().err
    bits(trial([1, 2]))
    assert "in-sample" not in capsys.readouterr().err


def test_it_expects_ordinary_reading():
    forward, backward = (bits(trial(words)).mean() for words in ([1, 2, 3, 4, 6, 7], [7, 6, 4, 3, 2, 1]))
    assert forward > -2  # guessing among seven words and the end would give -3
    assert forward > backward + 1


def test_typography_changes_no_score():
    curly, plain = (bits(trial([1, 3, 2, 4], f"The baker didn{mark}t know.")) for mark in "’'")
    assert curly == pytest.approx(plain, abs=1e-5)


def test_it_fits_real_passages_in_a_language_that_it_has_not_seen(corpora):
    corpus = eyetools.read_corpus(corpora / "drift-italian")
    first = corpus.fixations["text_id"] == "1A"
    corpus = {"words": corpus.words[corpus.words["text_id"] == "1A"], "fixations": corpus.fixations[first]}
    unknown_lines = corpus | {"words": corpus["words"][["text_id", "word_index", "word"]]}
    with_lines, without = (np.nanmean(bits(layout, language="it")) for layout in (corpus, unknown_lines))
    assert with_lines > without + 0.03
    assert without > -2.141 + 0.2  # -2.141 is the score of a model of English sentences alone
    assert EyeLM.load().record(eyetools.read_corpus(corpus), "it")["used_lm"] is False


def test_its_simulated_readers_read_a_passage_as_people_do():
    words = eyetools.read_corpus([PASSAGE]).words
    words["line"] = 1 + (words["word"].str.len() + 1).cumsum() // 70
    corpus = EyeLM.load().simulate(words, 60)
    fixations, measures = eyetools.features(corpus, add="none"), eyetools.features(corpus, "reader-word", "length")
    assert fixations.query("fixation_index == 1")["word_index"].max() <= 3
    # In English, about a third of words are skipped, and 10 to 15% of saccades go back (Rayner, 1998).
    assert 0.25 < measures["skipped"].mean() < 0.5
    assert 0.1 < (fixations["nscd"] < 0).mean() < 0.22
    assert 0.75 < len(fixations) / len(measures) < 1.25
    by_length = measures.groupby(measures["length"] > 5)[["skipped", "gaze"]].mean()
    assert by_length["skipped"].diff().iloc[1] < -0.2 and by_length["gaze"].diff().iloc[1] > 20


def test_it_adapts_to_a_reader_who_never_skips():
    careful = trial(range(1, 57), PASSAGE)
    adapted, test = EyeLM.load().adapt(careful), trial(range(1, 8))
    assert adapted.score(test, use_readers=True)["eyelm_predictability"].mean() > bits(test).mean() + 0.1
