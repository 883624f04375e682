"""EyeLM's expectations of the next step: each against the activation field, and none sees its own outcome."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import eyetools
from eyetools import EyeLM
from eyetools.compute.runtime import Runtime
from eyetools.eyelm import score as scoring
from eyetools.eyelm.data import Dataset
from eyetools.eyelm.stimuli import stimuli_of
from eyetools.messages import InputError, collect_notes

SAVED = Path(__file__).parents[1] / "saved"
SACCADES = ["eyelm_p_refixation", "eyelm_p_skip", "eyelm_p_regression"]
OF_FIXATIONS = [*SACCADES, "eyelm_duration"]
WORDS = pd.DataFrame(
    {
        "text_id": "1",
        "word_index": range(1, 8),
        "word": ["Grey", "owls", "often", "hunt", "the", "small", "mice."],
        "region": ["subject", "subject", None, "verb", "object", "object", "object"],
    }
)
SPANS = {"subject": (1, 2), "verb": (4, 4), "object": (5, 7)}
KINDS = ["today's", "today's, full history", "format 2", "format 1, full history", "the paper's"]


@pytest.fixture(scope="module")
def models(rule_readers):
    full = EyeLM.train(rule_readers(skips=[0.8] * 2), history="full", lm=None, language="none", epochs=2, batch_size=12)
    todays, *older = (EyeLM.load(SAVED / name) for name in ("eyelm-3", "eyelm-2", "eyelm-1", "eyelm-2-frozen"))
    return dict(zip(KINDS, [todays, full, *older], strict=True))


@pytest.fixture
def model(models):
    return models["today's"]


@pytest.fixture
def two_halves(rule_readers):
    """A corpus with a factor."""
    corpus = rule_readers(skips=[0.5] * 6)
    half = np.where(corpus.fixations["text_id"].astype(int) > 10, "second", "first")
    return {"words": corpus.words, "fixations": corpus.fixations.assign(half=half)}


def trial(words, durations=200.0, landings=1.0, reader="r"):
    fixations = {"fixation_index": range(1, len(words) + 1), "word_index": words, "duration": durations}
    return pd.DataFrame({"reader_id": reader, "text_id": "1", **fixations, "landing": landings})


def random_path(random, least=1, most=8):
    return random.integers(1, 8, random.integers(least, most + 1)).tolist()


def table(model, per, fixations, **options):
    return eyetools.features({"words": WORDS, "fixations": fixations}, per, "eyelm", eyelm=model, **options)


def network_and_trials(model, fixations):
    runtime, data = Runtime("cpu"), Dataset.of(eyetools.read_corpus({"words": WORDS, "fixations": fixations}))
    return model.network(runtime), stimuli_of(data, model.config, runtime), data.paths


def fields(model, fixations):
    network, stimuli, paths = network_and_trials(model, fixations)
    return [scoring.activation_field(network, stimuli, path) for path in paths]


def slow_saccades(field, step, first, last, last_of_next):
    """The chances of staying within the words from `first` to `last`, of jumping the next unit, and of going back."""
    of_word = dict(enumerate(field[step, :-1].astype(float), 1))
    stays = sum(chance for word, chance in of_word.items() if first <= word <= last)
    jumps = sum(chance for word, chance in of_word.items() if word > last_of_next)
    goes_back = sum(chance for word, chance in of_word.items() if word < first)
    return [chance / sum(of_word.values()) for chance in (stays, jumps, goes_back)]


def slow_skipped(field, words, first, last):
    """The end of reading stands as word 8."""
    step = next(step for step, word in enumerate([*words, 8]) if word >= first)
    of_word = dict(enumerate(field[step].astype(float), 1))
    beyond = sum(chance for word, chance in of_word.items() if word > last)
    return beyond / sum(chance for word, chance in of_word.items() if word >= first)


@pytest.mark.parametrize("kind", KINDS)
def test_the_chances_equal_sums_over_the_activation_field(models, kind):
    model, random = models[kind], np.random.default_rng(0)
    paths = [random_path(random) for _ in range(15)]
    fixations = pd.concat([trial(words, reader=str(reader)) for reader, words in enumerate(paths)])
    of_fixations, of_words, of_regions = [], [], []
    for words, field in zip(paths, fields(model, fixations), strict=True):
        of_fixations += [slow_saccades(field, step, word, word, word + 1) for step, word in enumerate(words, 1)]
        of_words += [slow_skipped(field, words, word, word) for word in range(1, 8)]
        of_regions += [slow_skipped(field, words, *span) for span in SPANS.values()]

    assert table(model, "fixation", fixations)[SACCADES].to_numpy() == pytest.approx(np.array(of_fixations), abs=1e-5)
    assert table(model, "reader-word", fixations)["eyelm_p_skipped"].tolist() == pytest.approx(of_words, abs=2e-4)
    assert table(model, "reader-region", fixations)["eyelm_p_skipped"].tolist() == pytest.approx(of_regions, abs=2e-4)


def test_a_region_is_one_long_word(model):
    fixations = trial([2, 1, 6, 4, 7])
    (field,) = fields(model, fixations)
    regions = table(model, "reader-region", fixations).set_index("region")
    assert regions.loc["subject", SACCADES].tolist() == pytest.approx(slow_saccades(field, 1, 1, 2, 3), abs=1e-5)
    assert regions.loc["object", SACCADES].tolist() == pytest.approx(slow_saccades(field, 3, 5, 7, 7), abs=1e-5)
    durations = table(model, "fixation", fixations)["eyelm_duration"]
    assert regions["eyelm_duration"].tolist() == pytest.approx([durations[0], np.nan, durations[2]], nan_ok=True)


@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_the_expected_duration_is_the_mean_of_the_models_draws(models, kind):
    fixations = trial([1, 3, 3, 2, 7])
    network, stimuli, (path,) = network_and_trials(models[kind], fixations)
    history, nobody = network.history_of([path]), network.vectors_of([None])
    prediction, state = network.eval().read_whole([stimuli["1"]], [path], history, nobody)
    random, expected = np.random.default_rng(0), []
    for step, (launch, word) in enumerate(zip([-1, *path.words], path.words, strict=False)):
        at_step = prediction._replace(query=prediction.query[:, [step]])
        summary = network.heads(network.head_inputs(state, at_step, torch.tensor([[launch]]), torch.tensor([[word]])))
        mixture = network.heads.duration(summary, torch.tensor([[torch.nan]]), state.widths[:, [word]])
        log_weights, means, scales = (part[0, 0].double().numpy() for part in mixture)
        components = random.choice(len(means), 200_000, p=np.exp(log_weights) / np.exp(log_weights).sum())
        expected.append(random.lognormal(means[components], scales[components]).mean())
    assert table(models[kind], "fixation", fixations)["eyelm_duration"].tolist() == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(("kind", "use_landings"), [*((kind, False) for kind in KINDS), ("today's", True)])
def test_no_value_sees_its_outcome_or_anything_later(models, kind, use_landings):
    """Readers r and s share a path. Then they go to other words, for other times, or s stops.

    Reader t is like s, but the duration and the landing of the last shared fixation differ as well.
    """
    random, trials = np.random.default_rng(0), []
    for case in range(20):
        shared, later, other_later = random_path(random, 1, 4), random_path(random), random_path(random, 0, 3)
        # A word is settled if both readers have entered or passed it by the first step at which they differ.
        facts = {"n_shared": len(shared), "settled": max(*shared, min(later[0], [*other_later, 7][0]))}
        trials.append(trial(shared + later, reader=f"r{case}").assign(**facts))
        for reader, n_same in (("s", len(shared)), ("t", len(shared) - 1)):
            is_same = np.arange(len(shared + other_later)) < n_same
            durations, landings = np.where(is_same, 200.0, 700.0), np.where(is_same, 1.0, 3.5)
            trials.append(trial(shared + other_later, durations, landings, f"{reader}{case}").assign(**facts))

    def assert_same(rows, columns, other):
        ours, theirs = (rows.loc[rows["reader_id"].str[0] == reader, columns].to_numpy() for reader in ("r", other))
        assert len(ours) >= 20
        assert theirs == pytest.approx(ours, rel=1e-4, abs=1e-5)

    def rows_per(per):
        return table(models[kind], per, pd.concat(trials), use_landings=use_landings)

    shared_fixations = rows_per("fixation").query("fixation_index <= n_shared")
    assert_same(shared_fixations, SACCADES, "s")
    assert_same(shared_fixations, ["eyelm_duration", "eyelm_predictability"], "t")
    assert_same(rows_per("reader-word").query("word_index <= settled"), "eyelm_p_skipped", "s")
    assert_same(rows_per("reader-region").query("region_start <= settled"), "eyelm_p_skipped", "s")


@pytest.mark.parametrize("kind", KINDS)
def test_a_words_chance_is_the_same_whether_it_is_fixated_jumped_or_never_reached(models, kind):
    fixations = pd.concat(
        [trial(words, reader=str(words)) for words in ([1, 3, 4], [1, 3, 6, 4], [1, 3], [1, 2, 4])], ignore_index=True
    )
    fourth = table(models[kind], "reader-word", fixations).query("word_index == 4")
    assert fourth["skipped"].tolist() == [False, True, True, False]
    fixated, jumped, unreached, from_further_off = fourth["eyelm_p_skipped"]
    assert [jumped, unreached] == pytest.approx([fixated, fixated], abs=1e-5)
    assert from_further_off != pytest.approx(fixated, abs=1e-4)


def test_only_a_model_with_the_full_history_reacts_to_the_fixations_own_duration(models):
    fixations = pd.concat([trial([1, 3]), trial([1, 3], [200.0, 900.0], [1.0, 5.0], "s")])
    for kind, model in models.items():
        chances = table(model, "fixation", fixations)[SACCADES].to_numpy()
        assert np.allclose(chances[1], chances[3], atol=1e-6) == ("full history" not in kind)


def test_the_launch_site_counts_only_on_request_and_durations_never(model):
    fixations = pd.concat(
        [trial([2, 4]), trial([2, 4], 900.0, reader="slow"), trial([2, 4], landings=4.5, reader="late")]
    )
    for use_landings in (False, True):
        words = table(model, "reader-word", fixations, use_landings=use_landings)
        usual, slow, late = words.query("word_index == 3")["eyelm_p_skipped"]
        assert slow == pytest.approx(usual, abs=1e-6)
        assert (late != pytest.approx(usual, abs=1e-6)) == use_landings
    scores = model.score({"words": WORDS, "fixations": fixations}, use_landings=True)
    assert scores["eyelm_p_skip"].iloc[0] == pytest.approx(words["eyelm_p_skip"][1])


def test_landing_positions_that_cannot_be_used_are_refused(models):
    with pytest.raises(InputError, match="these fixations have none"):
        table(models["today's"], "fixation", trial([1, 2]).drop(columns="landing"), use_landings=True)
    with pytest.raises(InputError, match="has not learnt to read landing positions"):
        table(models["format 2"], "fixation", trial([1, 2]), use_landings=True)
    with pytest.raises(InputError, match="scores of real fixations"):
        table(models["today's"], "word", trial([1, 2]), use_landings=True)


def test_the_chance_of_a_skip_is_right_for_readers_who_follow_the_model(models):
    """The truth is known here, and it includes the words that a reading never reaches."""
    model = models["the paper's"]
    simulated = model.simulate({"words": WORDS}, 400, seed=1)
    words = eyetools.features(simulated, "reader-word", "eyelm", eyelm=model)
    errors = (words["skipped"].astype(float) - words["eyelm_p_skipped"]).groupby(words["word_index"])
    assert (errors.mean().abs() < 3.5 * errors.sem() + 0.02).all()
    assert words.query("word_index == 7")["skipped"].mean() > 0.1


def test_every_word_has_finite_log_odds_and_a_lost_trial_has_none(model):
    words = table(model, "reader-word", pd.concat([trial([7]), trial([None], reader="lost")]))
    assert words["eyelm_p_skipped"].isna().equals(words["skipped"].isna())
    assert words["eyelm_p_skipped"][:7].between(0, 1, inclusive="neither").all()
    assert table(model, "reader-region", trial([None]))["eyelm_p_skipped"].isna().tolist() == [True] * 3


def test_a_word_has_the_expectations_of_its_first_pass(model):
    fixations = trial([1, 3, 3, 2, 1])
    expected = table(model, "fixation", fixations)[OF_FIXATIONS].reindex([0, -1, 1, -1, -1, -1, -1])
    words = table(model, "reader-word", fixations)
    assert words[OF_FIXATIONS].to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)
    assert words["eyelm_duration"].isna().equals(words["first_fixation"].isna())


def test_the_path_is_that_of_the_reading_measures(model):
    """A fixation off the text is no part of it, and nor is a row of 0 ms. One that was dropped as too long is."""
    expected = table(model, "reader-word", trial([1, 3, 5, 2]))
    untidy = trial([1, None, 2, 3, 5, 2], [200.0, 200.0, 0.0, 2000.0, 200.0, 200.0])
    words = table(model, "reader-word", untidy, drop_long=1200)
    assert words["skipped"].equals(expected["skipped"])
    expected.loc[2, [*OF_FIXATIONS, "eyelm_entropy"]] = np.nan
    columns = ["eyelm_p_skipped", *OF_FIXATIONS, "eyelm_entropy"]
    pd.testing.assert_frame_equal(words[columns], expected[columns])


@pytest.mark.parametrize("kind", KINDS)
def test_stretches_and_other_trials_change_nothing(models, kind, monkeypatch):
    short = pd.DataFrame({"text_id": "2", "word_index": [1, 2], "word": ["Rain", "fell."], "region": "all"})
    of_texts = [trial([2, 1, 5, 4, 4]), trial([1, 1, 2]).assign(text_id="2")]

    def values(per, fixations):
        source = {"words": pd.concat([WORDS, short]), "fixations": fixations}
        found = eyetools.features(source, per, "eyelm", eyelm=models[kind], cache=False)
        return found.filter(like="eyelm_").to_numpy()

    for per in ("fixation", "reader-region"):
        alone = np.concatenate([values(per, fixations) for fixations in of_texts])
        with monkeypatch.context() as patch:
            patch.setattr(scoring, "_MOST_PAIRS", 30)  # two steps at a time
            assert values(per, pd.concat(of_texts)) == pytest.approx(alone, rel=1e-4, abs=1e-4, nan_ok=True)


def test_each_reading_and_layout_of_a_text_gets_its_own_values(model):
    again = pd.concat([trial([1, 3]).assign(trial_id="first"), trial([2, 6]).assign(trial_id="second")])
    alone = pd.concat([table(model, "reader-region", trial(words)) for words in ([1, 3], [2, 6])])["eyelm_p_skipped"]
    assert table(model, "reader-region", again)["eyelm_p_skipped"].tolist() == pytest.approx(alone.tolist(), abs=1e-5)
    words = eyetools.features(SAVED / "corpus-1-layouts", "reader-word", "eyelm", eyelm=model)
    assert words["eyelm_p_skipped"].notna().all()


def test_the_cache_tells_regions_apart(model):
    fixations = trial([1, 3, 6])
    table(model, "reader-region", fixations)
    moved = {"words": WORDS.assign(region=["a", "b", "b", "b", "c", "d", "d"]), "fixations": fixations}
    cached, anew = (eyetools.features(moved, "reader-region", "eyelm", eyelm=model, cache=use) for use in (True, False))
    pd.testing.assert_frame_equal(cached, anew)


def test_regions_are_scored_only_on_request(tiny_lm, tiny_bert):
    regions = eyetools.features(
        {"words": WORDS, "fixations": trial([1, 4])}, "reader-region", lm=tiny_lm, bert=tiny_bert
    )
    assert "eyelm_p_skipped" not in regions


def test_a_model_that_learnt_no_durations_expects_none(rule_readers):
    corpus = rule_readers(skips=[0.8])
    untimed = {"words": corpus.words, "fixations": corpus.fixations.assign(duration=np.nan)}
    scores = EyeLM.train(untimed, lm=None, language="none", max_steps=1).score(corpus)
    assert scores["eyelm_duration"].isna().all()
    assert scores[SACCADES].notna().all().all()


def test_cross_fitting_gives_each_word_the_chance_of_its_folds_model(models, rule_readers, monkeypatch):
    monkeypatch.setattr("eyetools.eyelm.schedule.Schedule.total_steps", lambda schedule, paths: 1)
    corpus, options = rule_readers(skips=[0.8] * 2), {"cross_fit": 2, "eyelm": models["today's, full history"]}
    fixations = eyetools.features(corpus, "fixation", "eyelm", **options)
    words = eyetools.features(corpus, "reader-word", "eyelm", **options)
    assert words["eyelm_p_skipped"].notna().all()
    # Far from the end of a text, the next word's chance follows from those of the saccade.
    launches = fixations.query("word_index == 1").set_index(["reader_id", "text_id"])
    expected = launches["eyelm_p_skip"] / (1 - launches["eyelm_p_refixation"])
    assert words.query("word_index == 2")["eyelm_p_skipped"].tolist() == pytest.approx(expected.tolist(), abs=0.02)


@pytest.mark.needs_r
def test_an_experiment_computes_the_covariate_and_says_what_it_is(two_halves, tmp_path):
    reading = {"regions": {"middle": "3"}, "language": "fi"}  # which EyeLM reads without its slow language model
    design = {"factors": "half", "measures": "skipped", "item": "none", "random": "(1|reader_id)", "simplify": False}
    with collect_notes() as notes:
        study = eyetools.experiment(
            two_halves, compute={"odds": "qlogis(eyelm_p_skipped)"}, covariates="odds", **design, **reading
        )
    assert any("only the difference from what EyeLM expects" in note for note in notes)
    study.save(tmp_path / "results")
    report = (tmp_path / "results" / "report.html").read_text(encoding="utf-8")
    assert "beyond the region rather than to it" in report
    assert "The model was given the whole text" in report

    chances = eyetools.features(two_halves, "reader-region", "eyelm", **reading)["eyelm_p_skipped"]
    odds = pd.read_csv(tmp_path / "results" / "observations.csv")["odds"]
    assert odds.tolist() == pytest.approx(np.log(chances / (1 - chances)).tolist())


@pytest.mark.needs_r
def test_a_covariate_that_skipped_words_lack_leaves_the_rate_of_skips_alone(two_halves):
    reading = {"regions": {"second": "2"}, "language": "fi"}
    design = {"factors": "half", "measures": "skipped,gaze", "item": "none", "random": "(1|reader_id)"}
    study = eyetools.experiment(two_halves, covariates="eyelm_duration", **design, **reading)
    rows = eyetools.features(two_halves, "reader-region", "none", regions=reading["regions"])
    means = study.tables["means"].query("measure == 'skipped'")["mean"]
    assert means.tolist() == pytest.approx(rows.groupby("half")["skipped"].mean().tolist())
    assert study.tables["effects"].dropna(subset="estimate")["measure"].unique().tolist() == ["gaze"]


def test_an_experiment_refuses_the_covariate_where_there_is_no_path_or_no_word(two_halves):
    with pytest.raises(InputError, match="belongs to a word or a region"):
        eyetools.experiment(two_halves, factors="half", covariates="eyelm_p_skipped", per="trial")
    measures = eyetools.features(two_halves, "reader-word", "none")
    with pytest.raises(InputError, match="the source has no fixations"):
        eyetools.experiment(measures, factors="half", covariates="eyelm_p_skipped", regions={"second": "2"})
