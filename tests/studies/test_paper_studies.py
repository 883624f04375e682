"""The study of the next fixation, on simulated data with and without planted effects."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import eyetools
from eyetools import EyeLM, InputError
from eyetools.record import Record
from eyetools.report.render import as_text
from eyetools.studies.fixation_effects import fit_models
from eyetools.studies.fixation_report import Account, summary
from eyetools.studies.next_fixation import _saccades_in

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
    corpus = replace(corpus, words=words, fixations=planted)
    study = eyetools.next_fixation(corpus, tmp_path, eyelm=model, outcomes="nlp,is_regression,nfd", cores=1)
    assert study.tables["effects"]["predictor"].tolist() == ["eyelm_predictability", "eyelm_logit", "eyelm_entropy"] * 2
    # These readers never go back.
    assert any(text.startswith("is_regression is left out") for text in study.record["notes"])
    assert study.tables["features"]["length"].min() == 2
    duration, landing = (effect(study, outcome, "eyelm_predictability") for outcome in ("nfd", "nlp"))
    assert duration["estimate"] == pytest.approx(-0.05, abs=0.01)
    assert duration[["sign", "paper_sign", "verdict"]].tolist() == ["negative", "positive", "opposite"]
    assert landing["verdict"] == effect(study, "nlp", "eyelm_entropy")["verdict"] == "unclear"
    assert duration["formula"].endswith("word_index + length + (1 | reader_id) + (1 | text_id)")
    # No text differs from another, and that has to show.
    assert "singular" in (tmp_path / "next-fixation.txt").read_text()
    written = {file.name for file in tmp_path.iterdir()}
    assert {"effects.csv", "coefficients.csv", "effects.png", "coefficients.png", "report.html"} <= written
    assert "a shorter fixation, against the paper’s sign" in " ".join(study.summary.split())
    methods = " ".join((tmp_path / "methods.txt").read_text(encoding="utf-8").split())
    assert f"Of the {len(planted):,} fixations, {len(planted):,} had all" in methods
    # The methods tell only of the models that were fitted.
    assert "its landing position" in methods
    assert "logistic" not in methods
    assert "signed" not in methods


def test_seen_texts_are_cross_fitted_and_a_lacking_measure_is_left_out(cli, rule_readers, model, tmp_path, monkeypatch):
    shorten_training(monkeypatch, steps=2)
    corpus = rule_readers(skips=[0.5] * 2, seed=9)
    corpus.fixations.loc[1, "duration"] = 0  # of a second fixation, so beyond word 1
    replace(corpus, fixations=corpus.fixations.drop(columns="landing")).save(tmp_path / "corpus")
    model.save(tmp_path / "model")
    options = ["--eyelm", tmp_path / "model", "--predictor", "logit", "--where", "word_index > 1"]
    options += ["--outcomes", "nfd,nlp,saccade_amplitude", "--cores", "2"]
    result = cli("analyze", "next-fixation", tmp_path / "corpus", *options, "-o", tmp_path / "out")
    assert result.exit_code == 0, result.stderr
    assert "nlp is left out" in result.stderr
    assert "3 EyeLM models cross-fitted" in result.stdout
    assert "we selected the" in " ".join((tmp_path / "out/methods.txt").read_text(encoding="utf-8").split())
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
        ({"outcomes": "nfd,ncsd"}, "Did you mean nscd"),
        ({"cores": 0}, "at least 1"),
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
    table = table.assign(within_line=~sweep, saccade_in=1)
    frames = fit_models(table, ["nfd", "nlp", "nscd"], ["eyelm_predictability"], []).tables
    effects = frames["effects"].set_index("outcome")
    assert effects["verdict"].to_dict() == {"nfd": "same", "nscd": "fragile"}
    assert effects.loc["nscd", "estimate"] > 1
    assert effects.loc["nscd", ["within_lines", "without_extremes"]].tolist() == pytest.approx([-0.5, -0.5], abs=0.05)
    rows = frames["checks"].query("outcome == 'nscd'").set_index("check")["n_obs"].to_dict()
    long_enough = (table["nfd"] >= 80).sum()
    assert rows == {
        "within_lines": 928,
        "without_short": long_enough,
        "without_extremes": 800,
        "reader_slopes": 1000,
        "without_regressions": (table["nscd"] >= 0).sum(),
    }


def fixations_table(scores, **columns):
    """Simulated fixations of ten readers on one text, with these scores."""
    readers = np.arange(len(scores)) % 10
    fixed = {"text_id": "1", "nfd": 200, "within_line": True, "saccade_in": 1}
    return pd.DataFrame({"reader_id": readers, "eyelm_predictability": scores, **fixed, **columns})


def findings_and_prose(table, outcomes):
    findings = fit_models(table, outcomes, ["eyelm_predictability"], [])
    record = Record(models={"eyelm": {"folds": 3, "seed": 0}}, unit="bits")
    prose = as_text(summary(Account(findings, [], record, len(table), [], np.nan)))
    return findings.tables, " ".join(prose.split())


def test_regressions_turn_the_signed_saccade_against_its_size(tmp_path):
    """A high score makes a regression of five words rarer, by 1 in log odds. Forward saccades do not depend on it."""
    random = np.random.default_rng(0)
    scores = random.normal(size=2000)
    of_reader = random.normal(0, 0.5, 10)[np.arange(2000) % 10]
    goes_back = random.logistic(size=2000) < -1.5 - scores + of_reader
    nscd = np.where(goes_back, -5, random.integers(0, 3, 2000))
    table = fixations_table(scores, nscd=nscd, saccade_amplitude=abs(nscd), is_regression=goes_back)
    tables, prose = findings_and_prose(table, ["nscd", "saccade_amplitude", "is_regression"])
    effects = tables["effects"].set_index("outcome")
    assert effects["verdict"].tolist() == ["opposite", "same", "negative"]
    assert pd.isna(effects.loc["is_regression", "paper_sign"])
    assert effects.loc["nscd", "without_regressions"] == pytest.approx(0, abs=0.05)
    assert "The signed saccade and its size have opposite slopes on predictability" in prose
    assert "does not show that forward saccades change in length" in prose
    assert "with fewer regressions" in prose

    table.to_csv(tmp_path / "rows.csv")
    from rpy2 import rinterface

    expected = rinterface.evalr(f"""local({{ rows <- read.csv("{(tmp_path / "rows.csv").as_posix()}")
        m <- lme4::glmer(nscd < 0 ~ eyelm_predictability + (1 | reader_id), rows, binomial)
        coef(summary(m))[2, 1:2] }})""")
    assert effects.loc["is_regression", ["estimate", "std_error"]].tolist() == pytest.approx(list(expected), abs=2e-3)
    # The binned residuals are in log odds, so they lie along the planted line.
    bins = tables["partial_residuals"].query("outcome == 'is_regression'")
    assert np.polyfit(bins["value"], bins["residual"], 1)[0] == pytest.approx(-1, abs=0.2)


def test_an_effect_of_the_scored_saccade_itself_is_told_from_one_of_its_score():
    """The score falls with the saccade's length. Only that length moves the landing, and only the score the time."""
    random = np.random.default_rng(0)
    lengths = random.integers(1, 4, 1500)
    scores = -lengths + random.normal(0, 0.5, 1500)
    table = fixations_table(
        scores,
        saccade_in=lengths,
        nlp=lengths**2 / 4 + random.normal(0, 0.5, 1500),
        nfd=np.exp(5.5 + 0.1 * scores + random.normal(0, 0.1, 1500)),
    )
    tables, prose = findings_and_prose(table, ["nfd", "nlp"])
    assert tables["effects"]["verdict"].tolist() == ["same", "same"]
    assert tables["effects"]["given_saccade"].tolist() == pytest.approx([0.1, 0], abs=0.04)
    assert "may only reflect that saccade: landing position on predictability." in prose


@pytest.mark.parametrize("seed", range(5))
def test_the_saccade_in_comes_from_the_last_fixation_on_the_text(rule_readers, seed):
    random = np.random.default_rng(seed)
    corpus = rule_readers(skips=[0.5] * 2)
    fixations = corpus.fixations.sample(frac=1, random_state=seed).reset_index(drop=True)
    words = pd.Series(random.integers(1, 8, len(fixations)), dtype="Int64")
    fixations["word_index"] = words.mask(random.random(len(words)) < 0.2)

    expected, last_word = np.full(len(fixations), np.nan), {}
    for row in fixations.dropna(subset="word_index").sort_values("fixation_index").itertuples():
        expected[row.Index] = row.word_index - last_word.get((row.reader_id, row.text_id), np.nan)
        last_word[row.reader_id, row.text_id] = row.word_index
    np.testing.assert_array_equal(_saccades_in(replace(corpus, fixations=fixations)), expected)
