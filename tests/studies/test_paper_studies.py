"""The two studies, on simulated data with and without planted effects."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eyetools
from eyetools import EyeLM, InputError
from eyetools.studies.adjustment import partial_correlation, without_text
from eyetools.studies.fixation_effects import fit_models
from eyetools.studies.proficiency import analyse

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


def learners(on_entropy=0.0, on_speed=0.0, on_texts=0.0):
    """Trials and scores of 120 simulated learners. Proficiency acts on entropy, on speed, or on the choice of texts."""
    random = np.random.default_rng(1)
    skill, pace = random.normal(size=(2, 120))
    rows = []
    for reader in range(120):
        for text in np.argsort(random.normal(size=12) + on_texts * skill[reader] * np.linspace(-1, 1, 12))[:5]:
            count = round(100 * np.exp(on_speed * skill[reader] + 0.1 * pace[reader] + random.normal(0, 0.05)))
            entropy = 2 + 0.04 * text + on_entropy * skill[reader] + random.normal(0, 0.1)
            rows.append((str(reader), str(text), 80, count, 2.5 * count, -entropy, entropy, entropy * count))
    columns = ["reader_id", "text_id", "n_words", "n_fixations", "ms_per_word", "mean_predictability"]
    trials = pd.DataFrame(rows, columns=[*columns, "mean_entropy", "sum_entropy"])
    frames = analyse(trials, pd.DataFrame({"test": skill}, index=map(str, range(120))))
    slopes = frames["models"].query("term == 'proficiency'").set_index(["outcome", "adjusted_for"])
    return (
        frames["correlations"].set_index(["measure", "adjusted_for"]),
        slopes,
        frames["prediction"].set_index("predictors"),
    )


def test_a_planted_link_survives_every_adjustment():
    correlations, slopes, prediction = learners(on_entropy=-0.05)
    assert correlations.loc["mean_entropy", "conf_high"].max() < -0.3
    assert slopes.loc["mean_entropy", "estimate"].tolist() == pytest.approx([-0.05, -0.05], abs=0.01)
    assert prediction.loc["both", "conf_low"] > 0


def test_a_link_through_speed_alone_vanishes_given_speed():
    correlations, slopes, prediction = learners(on_speed=-0.1)
    assert correlations.loc[("mean_sum_entropy", "none"), "r"] < -0.5
    assert correlations.loc[("mean_sum_entropy", "all"), "p_value"] > 0.05
    assert slopes.loc[("mean_entropy", "all"), "p_value"] > 0.05
    assert prediction.loc["both", "conf_low"] < 0


def test_a_link_through_the_choice_of_texts_vanishes_given_text():
    correlations, _, _ = learners(on_texts=1.0)
    assert correlations.loc[("mean_entropy", "none"), "r"] < -0.5
    assert correlations.loc[("mean_entropy", "text"), "p_value"] > 0.05


def test_texts_that_each_have_one_reader_keep_the_readers_differences():
    trials = pd.DataFrame({"reader_id": list("aabb"), "text_id": list("1234"), "n_words": [10, 20, 20, 30]})
    adjusted = without_text(trials.assign(value=2 * trials["n_words"] + [0, 0, 6, 6]), "value")
    assert adjusted.tolist() == pytest.approx([40, 40, 46, 46], abs=0.1)


def test_correlations_equal_scipys_and_the_textbook_partial():
    table = pd.DataFrame(
        np.random.default_rng(0).multivariate_normal([0] * 3, 0.5 + np.eye(3), 40), columns=list("xyz")
    )
    plain, expected = partial_correlation(table["x"], table["y"], table[[]]), stats.pearsonr(table["x"], table["y"])
    assert [plain.r, plain.p_value, plain.conf_low, plain.conf_high] == pytest.approx(
        [*expected, *expected.confidence_interval()]
    )
    r = table.corr()
    textbook = (r.x.y - r.x.z * r.y.z) / np.sqrt((1 - r.x.z**2) * (1 - r.y.z**2))
    assert partial_correlation(table["x"], table["y"], table[["z"]]).r == pytest.approx(textbook)


@pytest.fixture(scope="module")
def school(rule_readers):
    corpus = rule_readers(skips=[0.9] * 3 + list(np.linspace(0.1, 0.8, 11)))
    scores = {
        "l1": ["en"] * 3 + ["xx"] * 11,
        "Grammar Test": np.arange(14.0),
        "words": [None] * 5 + [3, 1, 4, 1, 5, 9, 2, 6, 5],
    }
    return eyetools.read_corpus(
        corpus, reader_table=pd.DataFrame({"reader_id": [f"r{n}" for n in range(14)], **scores})
    )


def test_natives_train_the_model_and_each_score_keeps_its_own_readers(cli, school, tmp_path, monkeypatch):
    shorten_training(monkeypatch, steps=40)
    school.save(tmp_path / "corpus")
    options = ["--score", "grammar test", "--score", "words", "--native", "l1=en", "--lm", "none"]
    assert cli("analyze", "proficiency", tmp_path / "corpus", *options, "-o", tmp_path / "out").exit_code == 0
    correlations, readers = (pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("correlations", "by_reader"))
    assert correlations.groupby("score")["n"].max().to_dict() == {"Grammar Test": 11, "words": 9, "mean_score": 9}
    assert readers["reader_id"].tolist() == [f"r{n}" for n in range(3, 14)]
    assert readers["mean_score"].iloc[-1] == (13 + 5) / 2
    # The better learners skip as the natives do.
    assert correlations.query("score == 'Grammar Test' and measure == 'mean_predictability'")["r"].iloc[0] > 0.8
    assert {"pairs.png", "trend.png", "correlations.png"} <= {file.name for file in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "wrods"}, "Did you mean words"),
        ({"score": "l1"}, "not a number"),
        ({"score": "words", "native": "l1=de"}, "No reader has l1 = de"),
        ({"score": "words", "native": "l1"}, "as in l1=en"),
        ({"score": "words", "native": "l1=xx"}, "at least 8"),
    ],
)
def test_bad_requests_are_refused_before_training(school, options, message):
    with pytest.raises(InputError, match=message):
        eyetools.proficiency(school, **options)
