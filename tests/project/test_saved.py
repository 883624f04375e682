"""What a release stored must open, whole, in every later one. Add to the files in saved/, but never regenerate them.

They are tiny and made up. Some models name a language model under a path that no longer exists, so they also test
that it is found beside them.
"""

import shutil
import tomllib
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


def test_a_corpus_with_display_changes_and_a_dropped_blink_opens_whole():
    """Each word had one fixation of 181 ms. The second trial's change was late, and the third ended in a blink."""
    table = eyetools.features(SAVED / "corpus-1-changes", "reader-word", "none")
    assert table.groupby("text_id")["change_delay"].first().to_dict() == {"E1I1D0": -4, "E1I3D0": 6}
    assert table["gaze"].iloc[:9].tolist() == [181] * 9
    last = table.iloc[9]
    assert pd.isna(last["gaze"])
    assert (last["skipped"], last["n_fixations"]) == (False, 1)


@pytest.mark.needs_r
def test_the_cleaning_of_a_stored_corpus_reaches_the_methods():
    table = eyetools.features(SAVED / "corpus-1-changes", "reader-word", "length")
    methods = eyetools.lmer("first_landing ~ length", table).methods()
    assert "1 of 3 trials" in methods
    assert "from 4 ms before to 6 ms after" in methods
    assert "next to a blink (1 fixation" in methods


def test_a_corpus_of_regions_without_words_opens_whole():
    """Its fixations last 200, 210, 180 and 250 ms, on regions 1, 2, 1 and 3."""
    table = eyetools.features(SAVED / "corpus-1-regions", "reader-region")
    assert table[["n_characters", "gaze", "go_past"]].to_numpy().tolist() == [
        [9, 200, 200],
        [11, 210, 390],
        [10, 250, 250],
    ]
    with pytest.raises(InputError, match="words"):
        eyetools.features(SAVED / "corpus-1-regions", "word", "length")


def test_a_stored_list_of_files_tells_an_unchanged_folder_from_an_edited_one(tmp_path):
    corpus = eyetools.read_corpus(SAVED / "corpus-1-changes")
    unchanged, edited = (shutil.copytree(SAVED / "corpus-1-regions", tmp_path / name) for name in ("a", "b"))
    corpus.save(unchanged)
    assert len(eyetools.read_corpus(unchanged).fixations) == 9
    with (edited / "words.csv").open("a", encoding="utf-8") as words:
        words.write("\n")
    with pytest.raises(InputError, match="has been changed"):
        corpus.save(edited)


def test_exclusions_with_the_words_of_each_trial_leave_out_that_trial():
    corpus = eyetools.read_corpus(SAVED / "corpus-1", exclude_trials=SAVED / "excluded-trials-0.3.csv")
    trials = corpus.fixations[["reader_id", "text_id"]].drop_duplicates()
    assert trials.to_numpy().tolist() == [["sim1", "1"], ["sim2", "1"], ["sim2", "2"]]


def test_a_plan_of_version_0_3_keeps_every_choice():
    stored = tomllib.loads((SAVED / "study-0.3-plan.toml").read_text(encoding="utf-8"))
    planned = tomllib.loads(eyetools.experiment(config=SAVED / "study-0.3-plan.toml", plan=True))
    assert {key: planned.get(key) for key in stored} == stored


@pytest.mark.needs_r
def test_a_study_file_of_version_0_3_gives_its_results_again():
    source, config = SAVED / "study-0.3-simulated.csv", SAVED / "study-0.3-results.toml"
    tables = eyetools.experiment(source, config=config, cores=1).tables
    for name in ("effects", "bayes_factors", "divergence"):
        stored = pd.read_csv(SAVED / f"study-0.3-results-{name}.csv")
        pd.testing.assert_frame_equal(tables[name][stored.columns], stored, check_dtype=False, rtol=1e-3)


@pytest.mark.needs_r
def test_a_table_of_version_0_2_credits_its_model_and_its_cleaning():
    methods = eyetools.lmer("gaze ~ surprisal_lag1", SAVED / "table-0.2.csv").methods()
    for fact in ("distilgpt2 (revision 2290a62682d0)", "in bits", "text_id = 1 (2 trials", "under 60 ms (1 fixation"):
        assert fact in methods


@pytest.mark.needs_r
def test_a_table_of_version_0_3_tells_its_means_its_context_and_its_layer():
    limited, whole = (
        eyetools.lmer(f"mean_gaze ~ {name}", SAVED / "table-0.3.csv").methods()
        for name in ("surprisal_context2", "surprisal")
    )
    for fact in ("distilgpt2 (revision 2290a62682d0)", "layer 1 of 6", "averaged gaze duration", "1 of 12"):
        assert fact in limited
        assert fact in whole
    assert "2 words before" in limited
    assert "words before" not in whole
