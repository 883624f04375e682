"""Predicting readers: on simulated readers whose truth is known, and against slow and obvious versions."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import eyetools
from eyetools import EyeLM, InputError
from eyetools.eyelm.trained import TrainedEyeLM
from eyetools.studies.readers.accuracy import SCALES, Cases, interval
from eyetools.studies.readers.classic import classic_measures
from eyetools.studies.readers.splits import read_splits
from eyetools.studies.readers.trials import TrialFixations

N_READERS = 40
PLAIN = {"eyelm": "none", "language": "none"}
NEW_READERS = ["test_new_reader", "test_new_both"]


@pytest.fixture(scope="module")
def school(rule_readers):
    """Simulated readers of eight sentences. Poor readers skip less, but are as fast. One site has slower readers."""
    random = np.random.default_rng(0)
    poor, far = np.arange(N_READERS) % 2, np.arange(N_READERS) >= N_READERS / 2
    corpus = rule_readers(skips=np.where(poor, 0.1, 0.9))
    readers = pd.DataFrame({"reader_id": [f"r{number}" for number in range(N_READERS)]})
    readers["group"] = np.where(poor, "poor", "good")
    readers["score"] = 50 - 20 * poor + random.normal(0, 3, N_READERS)
    readers["site"] = np.where(far, "far", "near")
    # These go with the site, and with nothing else.
    readers["rating"] = 3 * far + random.normal(0, 1, N_READERS)
    readers["rich"] = far ^ (np.arange(N_READERS) % 20 < 4)
    readers["latitude"] = far + random.normal(0, 0.01, N_READERS)
    fixations = corpus.fixations[corpus.fixations["text_id"].astype(int) <= 8]
    slowness = pd.Series(np.exp(0.5 * far - 0.17 * poor + random.normal(0, 0.1, N_READERS)), index=readers["reader_id"])
    fixations = fixations.assign(duration=fixations["duration"] * fixations["reader_id"].map(slowness))
    words = corpus.words[corpus.words["text_id"].astype(int) <= 8]
    words = words.assign(story=(words["text_id"].astype(int) + 1) // 2)
    return replace(corpus, words=words, fixations=fixations.reset_index(drop=True), readers=readers)


@pytest.fixture(scope="module")
def study(school):
    return eyetools.predict_readers(school, "group=poor", **PLAIN)


def score(study, metric, regime="all_new_readers", predictors="full", unit="trial"):
    scores = study.tables["scores"].set_index(["unit", "regime", "metric", "predictors"])
    return scores.loc[unit, regime, metric, predictors]


def test_a_planted_difference_is_found_and_speed_alone_misses_it(study):
    assert score(study, "auroc")["conf_low"] > 0.75
    assert score(study, "auroc", unit="reader")["estimate"] > score(study, "auroc")["estimate"]
    gains = study.tables["gains"].set_index(["unit", "regime", "metric", "predictors", "over"])
    gain = gains.loc["trial", "all_new_readers", "auroc", "full", "speed"]
    difference = score(study, "auroc")["estimate"] - score(study, "auroc", predictors="speed")["estimate"]
    assert gain["gain"] == pytest.approx(difference)
    assert gain["conf_low"] > 0


def test_the_pooled_scores_follow_from_the_predictions_as_eyebench_pools_them(study):
    folds = [rows for _, rows in study.tables["predictions"].groupby("fold")]
    auroc = np.mean([roc_auc_score(rows["observed"], rows["predicted"]) for rows in folds])
    accuracy = np.mean([balanced_accuracy_score(rows["observed"], rows["predicted"] > 0.5) for rows in folds])
    assert score(study, "auroc", "pooled")["estimate"] == pytest.approx(auroc)
    assert score(study, "balanced_accuracy", "pooled")["estimate"] == pytest.approx(accuracy)


def test_dealt_folds_keep_readers_and_passages_apart(school):
    splits = eyetools.predict_readers(school, "group=poor", passage="story", **PLAIN).tables["splits"]
    splits = splits.merge(school.words[["text_id", "story"]].drop_duplicates()).merge(school.readers)
    for _, rows in splits.groupby("fold"):
        train = rows[rows["regime"] == "train"]
        assert (rows["regime"].isin(NEW_READERS) == ~rows["reader_id"].isin(train["reader_id"])).all()
        assert (rows["regime"].isin(["test_new_text", "test_new_both"]) == ~rows["story"].isin(train["story"])).all()
        assert (train["group"] == "poor").mean() == 0.5
    assert (splits[splits["regime"].isin(NEW_READERS)].groupby(["reader_id", "text_id"]).size() == 1).all()


@pytest.mark.parametrize("target", ["group=poor", "score"])
def test_a_new_readers_prediction_uses_neither_a_test_label_nor_another_test_trial(school, study, target):
    splits = study.tables["splits"].query("fold == 0")
    new_readers = splits.loc[splits["regime"].isin(NEW_READERS), "reader_id"]
    readers = school.readers.copy()
    is_new = readers["reader_id"].isin(new_readers)
    readers.loc[is_new, "group"] = readers["group"].map({"poor": "good", "good": "poor"})
    readers.loc[is_new, "score"] += 1000
    # One test trial stays as it is, and all the others become three times as slow.
    kept = splits[splits["regime"] == "test_new_reader"].head(1)
    is_same = school.fixations.merge(pd.concat([splits.query("regime == 'train'"), kept]), how="left")["fold"].notna()
    fixations = school.fixations.assign(duration=school.fixations["duration"] * np.where(is_same, 1, 3))

    before, after = (
        eyetools.predict_readers(corpus, target, splits=splits, hold_constant="site,latitude", **PLAIN)
        .tables["by_trial"]
        .merge(kept)
        for corpus in (school, replace(school, readers=readers, fixations=fixations))
    )
    assert before["observed"].item() != after["observed"].item()
    pd.testing.assert_frame_equal(before.drop(columns="observed"), after.drop(columns="observed"))


def test_validation_trials_teach_unless_the_user_says_otherwise(school, study):
    splits = study.tables["splits"].query("fold == 0")
    is_validation = (splits["regime"] == "train") & (splits["reader_id"] < "r2")
    marked = splits.assign(regime=splits["regime"].mask(is_validation, "val_new_reader"))

    def predicted(splits, **options):
        return eyetools.predict_readers(school, "score", splits=splits, **PLAIN, **options).tables["predictions"]

    pd.testing.assert_frame_equal(predicted(marked), predicted(splits))
    pd.testing.assert_frame_equal(predicted(marked, train_only=True), predicted(splits[~is_validation]))


def test_the_splits_may_have_their_header_in_any_case_and_keep_their_ids(tmp_path):
    (tmp_path / "folds.csv").write_text("FOLD;Reader_ID;Text ID;Regime\n0;01;1.10;train\n0;02;1.10;test_new_reader\n")
    expected = [[0, "01", "1.10", "train"], [0, "02", "1.10", "test_new_reader"]]
    assert read_splits(tmp_path / "folds.csv").to_numpy().tolist() == expected
    with pytest.raises(InputError, match="has no rows"):
        read_splits(pd.DataFrame(columns=["fold", "reader_id", "text_id", "regime"]))


def test_shuffled_labels_give_chance_for_new_readers_but_known_ones_are_recognised(school):
    study = eyetools.predict_readers(school, "group=poor", shuffles=8, folds=2, **PLAIN)
    assert score(study, "auroc")["shuffled"] == pytest.approx(0.5, abs=0.07)
    assert score(study, "auroc")["p_value"] == 1 / 9
    assert score(study, "auroc", "test_new_text")["shuffled"] > 0.6
    assert "can recognise a known reader" in str(study)


@pytest.mark.parametrize(
    ("target", "metric", "chance", "held"),
    [("rating", "r", 0, "site"), ("rating", "r", 0, "latitude"), ("rich", "auroc", 0.5, "site")],
)
def test_what_only_the_site_explains_vanishes_once_it_is_held_constant(school, target, metric, chance, held):
    confounded = eyetools.predict_readers(school, target, **PLAIN)
    adjusted = eyetools.predict_readers(school, target, hold_constant=held, **PLAIN)
    assert score(confounded, metric)["estimate"] > chance + 0.2
    assert score(adjusted, metric)["estimate"] < chance + 0.12
    assert "not shown to be better than chance" in " ".join(str(adjusted).split())


def test_a_real_link_survives_holding_the_site_constant(school):
    study = eyetools.predict_readers(school, "score", hold_constant="site", **PLAIN)
    assert score(study, "r")["conf_low"] > 0.5
    assert score(study, "r_squared", unit="reader")["estimate"] > 0.5


def test_each_folds_eyelm_sees_no_test_trial_and_no_text_that_it_scores(school, study, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("eyetools.eyelm.schedule.Schedule.total_steps", lambda schedule, paths: 2)
    monkeypatch.setattr(TrainedEyeLM, "seen_in", lambda model, data: list(data.texts))
    taught, scored = [], []
    fit, score_trials = EyeLM.fit, EyeLM.score_trials

    def trials_of(data):
        return {(path.reader_id, path.text_id) for path in data.paths}

    def spying_fit(data, *rest):
        taught.append(trials_of(data))
        return fit(data, *rest)

    def spying_score(model, data, *rest, **keywords):
        scored.append(trials_of(data))
        return score_trials(model, data, *rest, **keywords)

    monkeypatch.setattr(EyeLM, "fit", spying_fit)
    monkeypatch.setattr(EyeLM, "score_trials", spying_score)
    splits = study.tables["splits"].query("fold == 0")
    first, second = (eyetools.predict_readers(school, "group=poor", splits=splits, language="none") for _ in range(2))

    assert len(taught) == 2  # the second run took them from the cache
    pd.testing.assert_frame_equal(first.tables["by_trial"], second.tables["by_trial"])
    training = set(splits.query("regime == 'train'")[["reader_id", "text_id"]].itertuples(index=False, name=None))
    assert taught[0] | taught[1] == training
    assert len(scored[0] | scored[1]) == len(splits)
    for lesson, exam in zip(taught, scored, strict=True):
        assert {text for _, text in lesson}.isdisjoint(text for _, text in exam)
    assert score(first, "auroc", predictors="eyelm")["estimate"] > 0.75


def test_the_command_writes_its_folder_and_says_what_a_named_model_has_seen(cli, school, study, tmp_path):
    school.save(tmp_path / "corpus")
    EyeLM.train(school, lm=None, language="none", max_steps=2).save(tmp_path / "model")
    study.tables["splits"].to_csv(tmp_path / "folds.csv", index=False)
    options = ["--splits", tmp_path / "folds.csv", "--eyelm", tmp_path / "model", "--language", "none"]
    result = cli("analyze", "readers", tmp_path / "corpus", "--target", "group=POOR", *options, "-o", tmp_path / "out")
    assert "not new to it" in result.stderr
    assert "no diagnosis" in result.stdout
    predictions = pd.read_csv(tmp_path / "out/predictions.csv")
    assert list(predictions) == ["fold", "regime", "reader_id", "text_id", "observed", "predicted"]
    assert (predictions["observed"] == predictions["reader_id"].str[1:].astype(int) % 2).all()
    assert set(pd.read_csv(tmp_path / "out/scores.csv")["predictors"]) == {"speed", "classic", "eyelm", "full"}
    assert "trained on some of these texts" in " ".join((tmp_path / "out/methods.txt").read_text("utf-8").split())
    assert json.loads((tmp_path / "out/readers.json").read_text("utf-8"))["models"]["eyelm"]["in_sample"]
    assert (tmp_path / "out/scores.png").exists()


def test_with_one_text_only_the_readers_are_new_and_a_group_may_be_among_the_fixations(school, capsys):
    fixations = school.fixations.query("text_id == '1'").merge(school.readers[["reader_id", "group"]])
    study = eyetools.predict_readers(replace(school, fixations=fixations, readers=None), "group=poor", **PLAIN)
    assert "only the readers are new" in capsys.readouterr().err
    assert set(study.tables["predictions"]["regime"]) == {"test_new_reader"}


def test_with_one_text_to_a_reader_nobody_is_called_a_known_reader(school):
    is_own_text = school.fixations["reader_id"].str[1:].astype(int) // 5 + 1 == school.fixations["text_id"].astype(int)
    readers = school.readers.assign(score=school.readers["score"].iloc[2:])
    corpus = replace(school, fixations=school.fixations[is_own_text], readers=readers)
    study = eyetools.predict_readers(corpus, "score", **PLAIN)
    assert set(study.tables["splits"]["regime"]) == {"train", "test_new_reader"}
    assert "left out 2 readers who lacked score" in " ".join(str(study).split())


def test_a_reader_under_two_ids_is_refused(school):
    copy = school.fixations.query("reader_id == 'r0'").assign(reader_id="r1")
    fixations = pd.concat([school.fixations.query("reader_id != 'r1'"), copy], ignore_index=True)
    with pytest.raises(InputError, match="r0"):
        eyetools.predict_readers(replace(school, fixations=fixations), "score", **PLAIN)


def splits_of(*rows):
    return pd.DataFrame([(0, *row.split()) for row in rows], columns=["fold", "reader_id", "text_id", "regime"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "scroe"}, "Did you mean score"),
        ({"target": "group"}, "group=good"),
        ({"target": "group=por"}, "Did you mean poor"),
        ({"target": "group="}, "as in group=dyslexic"),
        ({"target": "reader_id=r1"}, "at least 6 of each"),
        ({"target": "duration"}, "differs between the fixations"),
        ({"target": "site=far", "hold_constant": "site"}, "cannot tell the two apart"),
        ({"hold_constant": "factor(latitude)"}, "leaves few to compare"),
        ({"passage": "word"}, "several values in one text"),
        ({"train_only": True}, "no validation trials"),
        ({"target": "reader_id"}, "holds labels"),
        ({"language": "xx"}, "without word frequency"),
        ({"folds": 1}, "at least 2"),
        ({"splits": splits_of("r0 1 val_new_text", "r0 2 test_new_reader")}, r"readers \(r0\) are tested as new"),
        ({"splits": splits_of("r0 1 train", "r1 1 test_new_both")}, r"texts \(1\) are tested as new"),
        ({"splits": splits_of("r0 1 train", "r0 1 test_new_text")}, "twice in fold 0"),
        ({"splits": splits_of("r0 1 test")}, "Use one of train"),
        ({"splits": splits_of("P0 1 train")}, "Spell the ids alike"),
        ({"splits": splits_of("r0 1 train"), "folds": 3}, "Leave one out"),
    ],
)
def test_bad_requests_are_refused(school, options, message):
    with pytest.raises(InputError, match=message):
        eyetools.predict_readers(school, **{"target": "score", **PLAIN, **options})


def test_the_classic_measures_of_a_trial_worked_out_by_hand():
    words = eyetools.read_corpus(["Owls in forests hunt mice."]).words
    path = {"word_index": [1, 3, 3, None, 2, 4, 3], "duration": [200, 300, 90, 100, 200, 500, 10]}
    fixations = pd.DataFrame(path).assign(reader_id="a", text_id="1", fixation_index=range(1, 8))
    corpus = eyetools.read_corpus({"words": words, "fixations": fixations})
    measures = classic_measures(TrialFixations.of(corpus, "none")).iloc[0]
    expected = {
        "log_ms_per_word": np.log(1400 / 5),
        "short_fixations": 2 / 7,
        "refixations": 1 / 5,
        "skips": 2 / 5,
        "short_regressions": 2 / 5,
        "words_fixated": 4 / 5,
        "words_reread": 1 / 4,
        "first_run_mean": np.log([200, 200, 390, 500]).mean(),
        "total_time_mean": np.log([200, 200, 400, 500]).mean(),
    }
    assert measures[list(expected)].to_dict() == pytest.approx(expected)
    assert measures[["landing_mean", "total_time_on_frequency"]].isna().all()


def random_rows(seed):
    """Trials of twelve readers at two sites, in two folds, with tied predictions."""
    random = np.random.default_rng(seed)
    reader = np.append(np.arange(12), random.integers(12, size=30))
    rows = pd.DataFrame({"reader": reader, "fold": random.integers(2, size=42), "site": reader // 6})
    return rows.assign(group=reader % 2, age=random.normal(size=12)[reader], predicted=random.integers(6, size=42) / 5)


def cases_of(rows, observed, amounts, baseline=None):
    cells = rows.groupby(["fold", "site"]).ngroup().to_numpy()
    columns = (rows[name].to_numpy() for name in ("reader", "fold"))
    return Cases(*columns, cells, rows[amounts].to_numpy(), rows[observed].to_numpy(), baseline)


def check_with_each_reader_left_out(measure, slow, rows):
    assert measure.estimate == pytest.approx(slow(rows))
    assert measure.without_each == pytest.approx([slow(rows[rows["reader"] != reader]) for reader in range(12)])


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_auroc_counts_the_pairs_within_a_fold_and_a_site(seed):
    def slow(rows):
        shares = []
        for _, fold in rows.groupby("fold"):
            pairs = product(fold[fold["group"] == 1].itertuples(), list(fold[fold["group"] == 0].itertuples()))
            signs = [np.sign(one.predicted - other.predicted) for one, other in pairs if one.site == other.site]
            shares += [(1 + np.mean(signs)) / 2] if signs else []
        return np.mean(shares)

    rows = random_rows(seed)
    auroc = cases_of(rows, "group", []).measures(rows["predicted"].to_numpy())["auroc"]
    check_with_each_reader_left_out(auroc, slow, rows)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_measures_of_a_score_equal_their_definitions(seed):
    def partial_r(rows):
        given = pd.get_dummies(2 * rows["fold"] + rows["site"], dtype=float).assign(age=rows["age"]).to_numpy()
        pair = rows[["score", "predicted"]].to_numpy()
        return np.corrcoef((pair - given @ np.linalg.pinv(given) @ pair).T)[0, 1]

    def r_squared(rows):
        return 1 - ((rows["predicted"] - rows["score"]) ** 2).sum() / ((0.4 - rows["score"]) ** 2).sum()

    rows = random_rows(seed).assign(score=lambda rows: np.sin(rows["reader"]))
    measures = cases_of(rows, "score", ["age"], np.full(42, 0.4)).measures(rows["predicted"].to_numpy())
    check_with_each_reader_left_out(measures["r"], partial_r, rows)
    check_with_each_reader_left_out(measures["r_squared"], r_squared, rows)
    check_with_each_reader_left_out(
        measures["mae"], lambda rows: (rows["predicted"] - rows["score"]).abs().mean(), rows
    )


def test_a_number_that_is_held_constant_gives_no_auroc():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"reader": range(600), "fold": 0, "site": 0, "group": np.arange(600) % 2})
    rows["age"] = rows["group"] + random.normal(size=600)
    predicted = (rows["age"] + random.normal(0, 0.3, 600)).to_numpy()
    assert cases_of(rows, "group", []).measures(predicted)["auroc"].estimate > 0.7
    assert cases_of(rows, "group", ["age"]).measures(predicted)["auroc"].estimate == pytest.approx(0.5, abs=0.05)


def test_more_trials_of_the_same_readers_do_not_narrow_an_interval():
    rows = random_rows(1)
    once, often = (
        interval(cases_of(table, "group", []).measures(table["predicted"].to_numpy())["auroc"], SCALES["auroc"])
        for table in (rows, pd.concat([rows] * 20))
    )
    assert 0 < once[0] < once[1] < 1
    assert often == pytest.approx(once)
