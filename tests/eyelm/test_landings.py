"""What the compact network makes of landing positions, and of the ways in which texts are cut into words."""

import numpy as np
import pandas as pd
import pytest

import eyetools
from eyetools import EyeLM
from eyetools.compute.runtime import Runtime
from eyetools.corpus import Text
from eyetools.eyelm.config import FORMAT_VERSION, LEXICAL_INPUTS, Config
from eyetools.eyelm.stimuli import stimuli_in_language

WORDS = ["garden", "tables", "clever", "window", "bottle", "forest"]
CONFIG = Config(inputs=(*LEXICAL_INPUTS, "sentence_end"), version=FORMAT_VERSION)


def first_fixations(fixations):
    """The first fixation on each inner word, with whether it lay in the word's start, and whether another followed."""
    following = fixations.groupby(["reader_id", "text_id"])["word_index"].shift(-1)
    table = fixations.assign(refixated=following == fixations["word_index"], at_start=fixations["landing"] < 2)
    table = table.drop_duplicates(["reader_id", "text_id", "word_index"])
    return table[table["word_index"].between(2, 5)]


@pytest.fixture(scope="module")
def planted():
    """Simulated readers who land on any letter. After the first two they refixate, and stay 150 ms and not 250."""
    random = np.random.default_rng(0)
    texts = [" ".join(random.permutation(WORDS)) for _ in range(24)]
    rows = []
    for reader in range(12):
        for text in range(1, 25):
            for word in range(1, 7):
                letter = int(random.integers(6))
                rows.append((f"r{reader}", str(text), word, letter, 150 if letter < 2 else 250))
                if letter < 2:
                    rows.append((f"r{reader}", str(text), word, 4, 250))
    table = pd.DataFrame(rows, columns=["reader_id", "text_id", "word_index", "landing", "duration"])
    table["duration"] *= random.lognormal(0, 0.1, len(table))
    table["fixation_index"] = table.groupby(["reader_id", "text_id"]).cumcount() + 1
    return eyetools.read_corpus({"words": eyetools.read_corpus(texts).words, "fixations": table})


@pytest.fixture(scope="module")
def model(planted):
    return EyeLM.train(planted, lm=None, language="none", epochs=4)


@pytest.fixture(scope="module")
def simulated(model, planted):
    return first_fixations(model.simulate(planted, 12).fixations)


def test_simulated_readers_react_to_where_they_land(simulated):
    means = simulated.groupby("at_start")[["refixated", "duration"]].mean()
    assert means["refixated"].tolist() == pytest.approx([0, 1], abs=0.25)
    assert means["duration"].tolist() == pytest.approx([250, 150], abs=30)


def test_whole_letters_are_learnt_as_whole_letters_and_not_as_their_left_edges(simulated):
    assert simulated["landing"].mean() == pytest.approx(3, abs=0.25)


def test_scores_are_over_all_landing_positions(model, planted):
    """A third of first fixations are short and followed by another. The scores must not know which."""
    scores = first_fixations(model.score(planted, cache=False))
    means = scores.groupby("at_start")[["eyelm_p_refixation", "eyelm_duration"]].mean()
    assert means["eyelm_p_refixation"].tolist() == pytest.approx([1 / 3] * 2, abs=0.08)
    assert means["eyelm_duration"].tolist() == pytest.approx([150 / 3 + 250 * 2 / 3] * 2, abs=25)


def test_a_word_s_simulated_entropy_is_that_of_the_scores(model, planted):
    """A reader who knew the landing position would be nearly sure of the next word."""
    scores = first_fixations(model.score(planted, cache=False))
    words = eyetools.features(planted, "word", "eyelm", eyelm=model, cache=False)
    assert words.query("2 <= word_index <= 5")["eyelm_entropy"].mean() == pytest.approx(
        scores["eyelm_entropy"].mean(), abs=0.15
    )


def test_a_row_of_no_duration_is_no_fixation(model):
    def scores(words, durations):
        fixations = pd.DataFrame({"reader_id": "r", "text_id": "1", "word_index": words, "duration": durations})
        corpus = {
            "words": eyetools.read_corpus([" ".join(WORDS)]).words,
            "fixations": fixations.assign(fixation_index=fixations.index + 1),
        }
        return model.score(corpus, cache=False)["eyelm_predictability"].dropna().tolist()

    assert scores([1, 2, 3], [200, 0, 200]) == pytest.approx(scores([1, 3], [200, 200]))


def test_punctuation_that_stands_alone_belongs_to_the_word_before_it():
    texts = {"apart": Text(("Owls", ",", "too", ".", "”")), "next": Text(("—", "Yes")), "only": Text(("…",))}
    stimuli = stimuli_in_language(texts, CONFIG, Runtime("cpu"))
    inputs = pd.DataFrame(stimuli["apart"].inputs, columns=list(CONFIG.inputs))
    assert inputs["punctuation"][[0, 2]].tolist() == [1, 1]
    assert inputs["sentence_end"][[0, 2]].tolist() == [0, 1]
    assert inputs["punctuation"][4] == 0  # the next text's dash is none of its business
    assert inputs["frequency"][1] > inputs["frequency"][2] > inputs["frequency"][0]
    assert [stimulus.last_word for stimulus in stimuli.values()] == [2, 1, 0]
