"""The study of the next fixation, on simulated data with and without planted effects."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import eyetools
from eyetools import EyeLM, InputError
from eyetools.studies.fixation_effects import fit_models

pytestmark = pytest.mark.needs_r


@pytest.fixture(scope="module")
def model(rule_readers):
    return EyeLM.train(rule_readers(seed=9), lm=None, max_steps=30)


def shorten_training(monkeypatch, steps):
    """The studies have no option for the length of training."""
    monkeypatch.setattr("eyetools.eyelm.schedule.Schedule.total_steps", lambda schedule, paths: steps)


def effect(study, outcome, predictor):
    return study.tables["effects"].set_index(["outcome", "predictor"]).loc[(outcome, predictor)]


def test_a_planted_effect_is_recovered_and_an_absent_one_is_not_found(rule_readers, model, tmp_path):
    corpus, random = rule_readers(skips=[0.5] * 12), np.random.default_rng(0)
    scored = model.score(corpus)
    noise = random.normal(0, 0.1, len(scored)) + scored["reader_id"].str[1:].astype(int) / 30
    planted = corpus.fixations.assign(
        duration=np.exp(5.3 - 0.05 * scored["eyelm_predictability"] + noise), landing=random.normal(2, 1, len(scored))
    )
    # The user's own columns must not stand in for the study's.
    words = corpus.words.assign(length=1, eyelm_predictability=0.0)
    study = eyetools.next_fixation(replace(corpus, words=words, fixations=planted), tmp_path, eyelm=model)
    assert study.tables["features"]["length"].min() == 2
    duration, landing = (effect(study, outcome, "eyelm_predictability") for outcome in ("nfd", "nlp"))
    assert duration["estimate"] == pytest.approx(-0.05, abs=0.01)
    assert duration[["sign", "paper_sign", "verdict"]].tolist() == ["negative", "positive", "opposite"]
    assert landing["verdict"] == effect(study, "nlp", "eyelm_entropy")["verdict"] == "unclear"
    assert duration["formula"].endswith("word_index + length + (1 | reader_id) + (1 | text_id)")
    # No text differs from another, and that has to show.
    assert "singular" in (tmp_path / "next-fixation.txt").read_text()
    written = {file.name for file in tmp_path.iterdir()}
    assert {"effects.csv", "coefficients.csv", "effects.png", "coefficients.png"} <= written


def test_seen_texts_are_cross_fitted_and_a_lacking_measure_is_left_out(cli, rule_readers, model, tmp_path, monkeypatch):
    shorten_training(monkeypatch, steps=2)
    corpus = rule_readers(skips=[0.5] * 2, seed=9)
    corpus.fixations.loc[1, "duration"] = 0  # of a second fixation, so beyond word 1
    replace(corpus, fixations=corpus.fixations.drop(columns="landing")).save(tmp_path / "corpus")
    model.save(tmp_path / "model")
    options = ["--eyelm", tmp_path / "model", "--predictor", "logit", "--where", "word_index > 1"]
    result = cli("analyze", "next-fixation", tmp_path / "corpus", *options, "-o", tmp_path / "out")
    assert "nlp is left out" in result.stderr
    assert "3 EyeLM models cross-fitted" in result.stdout
    assert "1 fixation(s) of 0 ms" in result.stderr
    assert pd.read_csv(tmp_path / "out/effects.csv")["n_obs"][0] == (corpus.fixations["word_index"] > 1).sum() - 1
    assert "in-sample" not in result.stderr
    assert json.loads((tmp_path / "out/next-fixation.json").read_text())["models"]["eyelm"]["folds"] == 3
    assert pd.read_csv(tmp_path / "out/effects.csv")["predictor"].tolist() == ["eyelm_logit", "eyelm_entropy"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": "word"}, "no option per"),
        ({"drop_shrot": 80}, "Did you mean drop_short"),
        ({"predictor": "entropy"}, "predictability, logit"),
        ({"in_sample": True, "cross_fit": 2}, "contradict"),
    ],
)
def test_bad_options_are_refused_before_the_corpus_is_read(options, message):
    with pytest.raises(InputError, match=message):
        eyetools.next_fixation("no-such-folder", **options)


def test_an_effect_that_rests_on_a_few_rows_is_fragile():
    """Within lines the saccade shortens with predictability. Return sweeps, 7% of the rows, turn the sign."""
    random = np.random.default_rng(0)
    sweep, x = np.arange(1000) % 14 == 0, random.normal(-2, 0.5, 1000)
    x[sweep] -= 6
    table = pd.DataFrame({"reader_id": np.arange(1000) % 9, "text_id": "1", "eyelm_predictability": x, "nlp": np.nan})
    table["nscd"] = np.where(sweep, -8, -0.5 * x) + random.normal(0, 0.3, 1000) + table["reader_id"] / 9
    table["nfd"] = np.exp(5.5 + 0.1 * x + random.normal(0, 0.1, 1000) + table["reader_id"] / 90)
    frames = fit_models(table.assign(within_line=~sweep), ["eyelm_predictability"], [])
    effects = frames["effects"].set_index("outcome")
    assert effects["verdict"].to_dict() == {"nfd": "same", "nscd": "fragile"}
    assert effects.loc["nscd", "estimate"] > 1
    assert effects.loc["nscd", ["within_lines", "without_extremes"]].tolist() == pytest.approx([-0.5, -0.5], abs=0.05)
    rows = frames["checks"].query("outcome == 'nscd'").set_index("check")["n_obs"].to_dict()
    long_enough = (table["nfd"] >= 80).sum()
    assert rows == {"within_lines": 928, "without_short": long_enough, "without_extremes": 800, "reader_slopes": 1000}
