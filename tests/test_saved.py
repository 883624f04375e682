"""What format 1 stored must open, whole, in every later release. Never regenerate the files in saved/."""

from pathlib import Path

import pandas as pd

import eyetools

SAVED = Path(__file__).parent / "saved"


def test_a_corpus_of_format_1_opens_whole():
    corpus = eyetools.read_corpus(SAVED / "corpus-1")
    assert [" ".join(text.words) for text in corpus.texts().values()] == [
        "Grey owls hunt mice.",
        "None of the 007 agents left.",
    ]
    assert corpus.readers["group"].tolist() == ["01", "1"]
    assert (corpus.record["simulated"], corpus.record["language"]) == (True, "en")
    stored = pd.read_csv(SAVED / "corpus-1/fixations.csv", dtype={"text_id": str})
    pd.testing.assert_frame_equal(corpus.fixations[stored.columns], stored, check_dtype=False)


def test_a_compact_eyelm_of_format_1_scores_as_it_did():
    scores = eyetools.EyeLM.load(SAVED / "eyelm-1").score(SAVED / "corpus-1", use_readers=True, cache=False)
    stored = pd.read_csv(SAVED / "eyelm-1-scores.csv")
    pd.testing.assert_frame_equal(scores[stored.columns], stored, atol=1e-4)
