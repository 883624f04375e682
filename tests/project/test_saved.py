"""What a release stored must open, whole, in every later one. Add to the files in saved/, but never regenerate them.

They are tiny and made up. Some models name a language model under a path that no longer exists, so they also test
that it is found beside them.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import eyetools
from eyetools import InputError, cmcl

SAVED = Path(__file__).parents[1] / "saved"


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


def test_a_corpus_with_a_table_of_measures_opens_whole():
    table = eyetools.features(SAVED / "corpus-1-measures", add="length", lags=1)
    assert table[["subject", "word", "rt"]].to_numpy().tolist()[:2] == [["s1", "The", 310], ["s1", "boiled.", 420]]
    assert (len(table), table["length_lag1"].count()) == (4, 0)


@pytest.mark.parametrize("name", ["eyelm-1", "eyelm-1-full", "eyelm-1-frozen", "eyelm-1-lora"])
def test_an_eyelm_of_format_1_scores_as_it_did(name):
    scores = eyetools.EyeLM.load(SAVED / name).score(SAVED / "corpus-1", use_readers=True, cache=False)
    stored = pd.read_csv(SAVED / f"{name}-scores.csv")
    pd.testing.assert_frame_equal(scores[stored.columns], stored, atol=1e-4)


def test_an_eyelm_of_format_1_keeps_its_revision():
    assert eyetools.EyeLM.load(SAVED / "eyelm-1").revision == "bed1c8f196e10f15"


@pytest.mark.parametrize(("name", "as_typed"), [("eyelm-1-frozen", True), ("eyelm-2-frozen", False)])
def test_only_an_eyelm_of_format_1_gives_its_language_model_the_text_as_typed(name, as_typed):
    model, corpus = eyetools.EyeLM.load(SAVED / name), eyetools.read_corpus(SAVED / "corpus-1")

    def first_logit(word):
        words = corpus.words.replace({"word": {"hunt": word}})
        return model.score({"words": words, "fixations": corpus.fixations})["eyelm_logit"].iloc[0]

    assert (first_logit("ﬁnd") != pytest.approx(first_logit("find"), abs=1e-5)) == as_typed


def test_a_compact_eyelm_of_format_1_can_be_adapted_and_fine_tuned():
    model, corpus = eyetools.EyeLM.load(SAVED / "eyelm-1"), eyetools.read_corpus(SAVED / "corpus-1")
    renamed = {"words": corpus.words, "fixations": corpus.fixations.replace({"reader_id": {"sim1": "new"}})}
    assert model.adapt(renamed).config.readers == ("sim1", "sim2", "new")
    assert "compact-1, fine-tuned" in repr(eyetools.EyeLM.train(corpus, start=model, max_steps=1))


@pytest.mark.parametrize("name", ["eyelm-2", "eyelm-2-frozen", "eyelm-3"])
def test_an_eyelm_of_format_2_or_3_scores_as_it_did(name):
    corpus, model = eyetools.read_corpus(SAVED / "corpus-1", line_width=12), eyetools.EyeLM.load(SAVED / name)
    scores = model.score(corpus, use_readers=bool(model.config.readers), cache=False)
    stored = pd.read_csv(SAVED / f"{name}-scores.csv")
    pd.testing.assert_frame_equal(scores[stored.columns], stored, atol=1e-4)


@pytest.mark.parametrize("name", ["eyelm-2", "eyelm-3"])
def test_a_stored_eyelm_simulates_as_it_did(name):
    """The formats differ in their heads, and in how they take Devanagari and punctuation that stands alone."""
    texts = ["Grey owls hunt mice .", "उल्लू रात में शिकार करते हैं ।"]
    found = eyetools.EyeLM.load(SAVED / name).simulate(texts, 2, language="hi").fixations
    stored = pd.read_csv(SAVED / f"{name}-simulated.csv")
    pd.testing.assert_frame_equal(found[stored.columns], stored, check_dtype=False, atol=0.011, rtol=0.005)


def test_a_compact_eyelm_of_format_2_stays_one_when_it_is_fine_tuned(tmp_path):
    eyetools.EyeLM.train(SAVED / "corpus-1", tmp_path, start=SAVED / "eyelm-2", max_steps=1)
    tuned = eyetools.EyeLM.load(tmp_path)
    assert tuned.config.version == 2
    assert tuned.score(SAVED / "corpus-1", cache=False)["eyelm_predictability"].notna().any()


def test_a_corpus_with_a_layout_for_each_reader_opens_whole():
    table = eyetools.features(SAVED / "corpus-1-layouts", add="none")
    assert table[["line", "left"]].to_numpy().tolist() == [[1, 0], [1, 100], [1, 0], [2, 0]]


@pytest.mark.parametrize("recipe", ["best", "paper"])
def test_a_cmcl_model_of_format_1_predicts_as_it_did(recipe):
    found = cmcl.predict(SAVED / "corpus-1", SAVED / f"cmcl-1-{recipe}", intervals=recipe == "best", cache=False)
    stored = pd.read_csv(SAVED / f"cmcl-1-{recipe}-predictions.csv")
    pd.testing.assert_frame_equal(found[stored.columns], stored, atol=1e-3)


def test_a_model_moved_without_its_language_model_says_what_to_bring(tmp_path):
    shutil.copytree(SAVED / "eyelm-1-full", tmp_path / "model")
    with pytest.raises(InputError, match=r"tiny-lm\. Copy that folder beside"):
        eyetools.EyeLM.load(tmp_path / "model").score(SAVED / "corpus-1")
