"""Training, scoring, saving and simulating, mostly with the compact network."""

import json
import math
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load

import eyetools
from eyetools import EyeLM, InputError
from eyetools.compute.runtime import Runtime
from eyetools.eyelm import fit
from eyetools.eyelm import score as scoring
from eyetools.eyelm.data import scanpaths
from eyetools.eyelm.registry import build_network
from eyetools.eyelm.score import activation_field
from eyetools.eyelm.simulate import greedy_paths
from eyetools.eyelm.stimuli import stimuli_in_language
from eyetools.eyelm.trained import TrainedEyeLM
from eyetools.eyelm.trainer import Trainer

SAVED = Path(__file__).parents[1] / "saved"
SCORES = ["eyelm_predictability", "eyelm_logit", "eyelm_entropy"]
# Two epochs of three steps each, on the 36 training trials of two readers.
QUICK = {"lm": None, "language": "none", "epochs": 2, "batch_size": 12}


@pytest.fixture(scope="module")
def model(rule_readers):
    """A model that has learnt the readers' rule."""
    return EyeLM.train(rule_readers(), lm=None, epochs=4)


@pytest.fixture(scope="module")
def two_readers(rule_readers):
    return rule_readers(skips=[0.8] * 2)


@pytest.fixture(scope="module")
def attentive(two_readers):
    """A model that also reads earlier durations and landing positions."""
    return EyeLM.train(two_readers, history="full", **QUICK)


@pytest.fixture(scope="module")
def bundled():
    return EyeLM.load()


@pytest.fixture
def one_step_of_training(monkeypatch):
    """Stop every training after a step. Cross-fitting has no option for that."""
    monkeypatch.setattr("eyetools.eyelm.schedule.Schedule.total_steps", lambda schedule, paths: 1)


@cache
def words_of(text):
    return eyetools.read_corpus([text]).words


def trial(words, durations=200.0, landings=1.0, text="Grey owls often hunt very small mice."):
    columns = {
        "fixation_index": range(1, len(words) + 1),
        "word_index": words,
        "duration": durations,
        "landing": landings,
    }
    fixations = pd.DataFrame({"reader_id": "r", "text_id": "1", **columns})
    return eyetools.read_corpus({"words": words_of(text), "fixations": fixations})


def scores(model, corpus, **options):
    return model.score(corpus, cache=False, **options)[SCORES].to_numpy()


@settings(max_examples=8)
@given(data=st.data(), words=st.lists(st.integers(1, 7), min_size=2, max_size=9))
def test_scores_depend_on_nothing_after_the_saccade(attentive, bundled, data, words):
    kept = data.draw(st.integers(1, len(words) - 1))
    changed = words[:kept] + data.draw(st.lists(st.integers(1, 7), max_size=6))
    # Even the scored fixation's own duration and landing position come after the saccade to it.
    later = np.arange(len(changed)) >= kept - 1
    original = trial(words)
    other = trial(changed, np.where(later, 700.0, 200.0), np.where(later, 3.5, 1.0))
    for eyelm in (attentive, bundled):
        expected = scores(eyelm, original, language="none")[:kept]
        assert scores(eyelm, other, language="none")[:kept] == pytest.approx(expected, abs=1e-4)
    elsewhere = trial([*words[: kept - 1], words[kept - 1] % 7 + 1])
    assert scores(attentive, elsewhere)[-1, 2] == pytest.approx(scores(attentive, original)[kept - 1, 2], abs=1e-4)


def test_durations_are_inputs_only_when_asked_for(attentive, bundled):
    quick, slow = trial([1, 2, 3]), trial([1, 2, 3], 800.0, 3.0)
    assert (scores(bundled, quick, language="none") == scores(bundled, slow, language="none")).all()
    assert not np.allclose(scores(attentive, quick), scores(attentive, slow))


def test_a_fixation_off_the_text_is_not_history(model):
    assert scores(model, trial([1, None, 3]))[[0, 2]] == pytest.approx(scores(model, trial([1, 3])))


def test_the_three_scores_describe_one_distribution(model):
    predictability, logit, entropy = np.array([scores(model, trial([1, 3, word]))[-1] for word in range(1, 8)]).T
    assert (2**predictability).sum() < 1 + 1e-6
    probabilities = np.append(2**predictability, max(1e-12, 1 - (2**predictability).sum()))
    assert entropy == pytest.approx([-(probabilities * np.log2(probabilities)).sum()] * 7, abs=1e-3)
    assert np.diff(logit) == pytest.approx(np.diff(predictability) * math.log(2), abs=1e-4)
    in_nats = scores(model, trial([1, 3, 1]), unit="nats")[-1]
    assert in_nats == pytest.approx([predictability[0] * math.log(2), logit[0], entropy[0] * math.log(2)])


def test_scoring_in_stretches_or_among_other_trials_changes_nothing(attentive, rule_readers, monkeypatch):
    corpus = rule_readers(skips=[0.8], seed=1)
    whole = scores(attentive, corpus)
    last = corpus.fixations.groupby(["reader_id", "text_id"], sort=False).ngroup().pipe(lambda n: n == n.max())
    alone = scores(attentive, {"words": corpus.words, "fixations": corpus.fixations[last]})
    assert alone == pytest.approx(whole[last], abs=1e-4)
    monkeypatch.setattr(scoring, "_MOST_PAIRS", 1)
    assert scores(attentive, corpus) == pytest.approx(whole, abs=1e-4)


def test_it_learns_the_planted_rule(model):
    table = eyetools.features(["Seven of those kittens at market yawned."], add="eyelm", eyelm=model)
    assert table["eyelm_skip_probability"][[1, 4]].mean() == pytest.approx(0.8, abs=0.1)
    assert table["eyelm_skip_probability"][[2, 3, 5]].max() < 0.15
    assert table["eyelm_n_fixations"][[2, 3, 5]].tolist() == pytest.approx([1, 1, 1], abs=0.2)


def test_simulated_durations_and_landings_follow_the_training_data(model):
    simulated = model.simulate(["Seven of those kittens at market yawned."], 200)
    table = eyetools.features(simulated, add="length")
    # Planted: 120 + 15 ms a letter, and landing at 40% of the area.
    assert table.groupby("length")["nfd"].median()[[2, 7]].tolist() == pytest.approx([150, 225], rel=0.12)
    assert table.query("length == 7")["nlp"].mean() == pytest.approx(3.2, abs=0.4)


def test_simulation_is_seeded_and_readable_by_every_command(cli, model, tmp_path):
    model.save(tmp_path / "model")
    (tmp_path / "texts.txt").write_text("Owls hunt at night.\nGo\n")
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        options = ["--eyelm", tmp_path / "model", "--seed", seed]
        cli("eyelm", "simulate", tmp_path / "texts.txt", *options, "-o", tmp_path / name)
    first, again, other = ((tmp_path / name / "fixations.csv").read_text() for name in "abc")
    assert first == again != other
    result = cli("features", tmp_path / "a", "--per", "trial", "--add", "none")
    assert len(result.stdout.splitlines()) == 1 + 2 * 10
    assert "simulated" in result.stderr


def test_simulation_never_replaces_recordings(cli, study, tmp_path):
    eyetools.read_corpus(study).save(tmp_path / "real")
    (tmp_path / "texts.txt").write_text("Owls hunt.\n")
    result = cli("eyelm", "simulate", tmp_path / "texts.txt", "-o", tmp_path / "real")
    assert (result.exit_code, "recorded fixations" in result.stderr) == (2, True)


def test_greedy_takes_the_likeliest_word_and_is_sure_to_end(model):
    corpus = model.simulate(["Seven of those kittens at market yawned."], 1, greedy=True)
    assert corpus.fixations["word_index"].tolist() == [1, 3, 4, 6, 7]
    stubborn = EyeLM(model.saved).network(Runtime())
    (member,) = stubborn.members
    *_, end, _, _ = member.out.bias.data.split(member.output_sizes)
    end.fill_(-1000)  # it never wants to end
    stimuli = stimuli_in_language(corpus.texts(), model.config, Runtime())
    assert np.bincount(greedy_paths(stubborn, stimuli, ["1"])["1"].words).tolist() == [3] * 7


def test_sampling_follows_the_scored_distribution(model):
    corpus = model.simulate(["Seven of those kittens."], 2000)
    paths = scanpaths(corpus.fixations)
    begun = [path for path in paths if path.words[0] == 0 and len(path) > 1]
    stimuli = stimuli_in_language(corpus.texts(), model.config, Runtime())
    expected = activation_field(model.network(Runtime()), stimuli, begun[0])[1, :-1]
    assert np.bincount([path.words[1] for path in begun], minlength=4) / len(begun) == pytest.approx(expected, abs=0.03)


def test_the_output_folder_is_checked_first_and_may_start_with_a_tilde(study, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    EyeLM.train(study, "~/model", lm=None, max_steps=1)
    assert (tmp_path / "model/eyelm.json").exists()
    with pytest.raises(InputError, match="is a file"):
        EyeLM.train(study, "~/model/eyelm.json/inner", lm="./no such model")


def test_training_is_repeatable_by_seed(study):
    first, again, other = (EyeLM.train(study, seed=seed, lm=None, max_steps=2).revision for seed in (1, 1, 2))
    assert first == again != other


def test_a_killed_run_resumes_to_the_same_weights(two_readers, tmp_path, monkeypatch, capsys):
    real_step, real_progress, bars = Trainer.step, fit.progress, []

    def dying_step(self, batch, number):
        if number == 4:
            raise KeyboardInterrupt
        real_step(self, batch, number)

    def watched_progress(*args, **settings):
        bars.append(real_progress(*args, **settings))
        return bars[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", dying_step)
        patch.setattr(fit, "_CHECKPOINT_SECONDS", -1)  # so that the run resumes in the midst of an epoch
        EyeLM.train(two_readers, tmp_path, **QUICK)
    with pytest.raises(InputError, match="did not finish"):
        EyeLM.load(tmp_path)
    with pytest.raises(InputError, match="unfinished training on other data"):
        EyeLM.train(two_readers, tmp_path, seed=9, **QUICK)
    monkeypatch.setattr(fit, "progress", watched_progress)
    resumed = EyeLM.train(two_readers, tmp_path, **QUICK)
    assert "resumes at step 4," in capsys.readouterr().err
    # The steps of the first run are no part of the rate, from which the time left is worked out.
    assert bars[0].initial == 4
    assert resumed.revision == EyeLM.train(two_readers, **QUICK).revision == EyeLM.load(tmp_path).revision
    files = {file.name for file in tmp_path.iterdir()}
    assert files == {".written-by-eyetools.json", "eyelm.json", "weights.safetensors"}


def test_two_processes_learn_what_one_does(torchrun, two_readers, make_tiny, tmp_path, monkeypatch):
    # Without dropout or bfloat16, the only difference left is the order of additions.
    monkeypatch.setenv("EYETOOLS_KERNEL", "default")
    monkeypatch.setattr("eyetools.eyelm.trainer.has_fast_bfloat16", lambda: False)
    lm = make_tiny("LlamaForCausalLM", "openai-community/gpt2", intermediate_size=16)
    two_readers.save(tmp_path / "corpus")
    options = ["--mode", "frozen", "--lm", lm, "--max-steps", 12, "--batch-size", 5, "--learning-rate", 0.01]
    torchrun("eyelm", "train", tmp_path / "corpus", "-o", tmp_path / "two", *options)
    one = EyeLM.train(tmp_path / "corpus", mode="frozen", lm=lm, max_steps=12, batch_size=5, learning_rate=0.01)
    two = EyeLM.load(tmp_path / "two")
    assert (one.saved.training["processes"], two.saved.training["processes"]) == (1, 2)
    assert scores(two, two_readers)[:, 0] == pytest.approx(scores(one, two_readers)[:, 0], abs=1e-3)
    untrained = build_network(one.config, "cpu").query.weight
    assert not torch.allclose(load(two.saved.weights)["query.weight"], untrained, atol=1e-2)


def test_reader_vectors_are_used_only_when_asked_and_adapt_to_new_readers(rule_readers):
    model = EyeLM.train(rule_readers(skips=[0.05, 0.95] * 6), lm=None, epochs=5, reader_vectors=True)
    new = rule_readers(skips=[0.05, 0.95], seed=5, prefix="new")
    few = new.fixations["text_id"].astype(int) <= 4
    adapted = model.adapt({"words": new.words, "fixations": new.fixations[few]})
    rest = {"words": new.words, "fixations": new.fixations[~few]}
    assert (scores(adapted, rest) == scores(model, rest)).all()
    assert scores(adapted, rest, use_readers=True)[:, 0].mean() > scores(model, rest)[:, 0].mean() + 0.05
    for reader, (least, most) in {"new0": (0, 0.3), "new1": (0.7, 1)}.items():
        imitator = model.adapt({"words": new.words, "fixations": new.fixations[new.fixations["reader_id"] == reader]})
        words = eyetools.features(imitator.simulate(new, 10), "reader-word", "length")
        assert least < words["skipped"][words["length"] == 2].mean() < most


def test_adapting_needs_reader_vectors(attentive, study):
    with pytest.raises(InputError, match="no reader vectors"):
        attentive.adapt(study)


def test_cross_fitted_scores_come_from_models_that_never_saw_the_text(
    rule_readers, one_step_of_training, monkeypatch, capsys
):
    corpus, seen, real = rule_readers(skips=[0.8] * 2), [], TrainedEyeLM.score_trials
    corpus.words.loc[corpus.words["text_id"] == "2", "word"] = corpus.words.query("text_id == '1'")["word"].to_numpy()

    def watched(model, data, *args, **settings):
        seen.append(model.seen_in(data))
        return real(model, data, *args, **settings)

    monkeypatch.setattr(TrainedEyeLM, "score_trials", watched)
    table = eyetools.features(corpus, add="eyelm", cross_fit=2, lm="none")
    assert seen == [[], []]
    assert table[SCORES].notna().all().all()
    assert table["eyelm_logit"].mean() == pytest.approx(0, abs=1e-9)
    assert table.attrs["eyetools"]["models"]["eyelm"]["start"] == "bundled"
    assert "fixations are few to learn from" in capsys.readouterr().err


def test_cross_fitting_does_not_start_from_a_model_that_saw_the_texts(attentive, two_readers, one_step_of_training):
    _, about = EyeLM.cross_fit(two_readers, 2, Runtime(), like=attentive)
    assert (about["start"], about["history"]) == (None, "full")


def test_cross_fitting_like_a_compact_model_of_format_1_trains_todays_network(
    two_readers, one_step_of_training, capsys
):
    table, about = EyeLM.cross_fit(two_readers, 2, Runtime(), like=SAVED / "eyelm-1")
    assert table.notna().all().all()
    assert (about["start"], about["history"], about["language"]) == (None, "full", "none")
    assert "cross-fitting trains the compact network with its settings" in capsys.readouterr().err


def test_fine_tuning_goes_on_from_the_model_and_remembers_its_texts(cli, model, rule_readers, tmp_path):
    model.save(tmp_path / "start")
    never_skip = rule_readers(skips=[0.0] * 6, seed=3)
    never_skip.save(tmp_path / "new")
    cli("eyelm", "train", tmp_path / "new", "--from", tmp_path / "start", "-o", tmp_path / "tuned")
    tuned, test = EyeLM.load(tmp_path / "tuned"), rule_readers(skips=[0.0], seed=4)
    assert scores(tuned, test)[:, 0].mean() > scores(model, test)[:, 0].mean() + 0.1
    assert len(tuned.seen_texts(rule_readers())) == len(tuned.seen_texts(never_skip)) == 20
    assert tuned.record()["corpora"] == ["corpus", "new"]
    with pytest.raises(InputError, match="keeps its members, which is 1"):
        EyeLM.train(never_skip, start=model, members=2)


def test_a_model_learns_what_lines_do(rule_readers):
    # These readers fixate every word, and a line's last word twice.
    words = rule_readers().words
    words = words.assign(line=1 + (words["word_index"] > words["text_id"].astype(int) % 4 + 2))
    twice = words.loc[words.index.repeat(1 + (words["line"].diff(-1) == -1)), ["text_id", "word_index"]]
    fixations = pd.concat(twice.assign(reader_id=reader, duration=200) for reader in "abcdef")
    fixations["fixation_index"] = fixations.groupby(["reader_id", "text_id"]).cumcount() + 1
    model = EyeLM.train({"words": words, "fixations": fixations}, lm=None, epochs=3)
    text = eyetools.read_corpus(["Seven of those kittens at market all yawned."]).words
    for last in (3, 4):
        table = eyetools.features(text.assign(line=1 + (text["word_index"] > last)), add="eyelm", eyelm=model)
        assert table["eyelm_n_fixations"].round().tolist() == [1 + (word == last) for word in range(1, 9)]


def test_each_corpus_keeps_its_language_and_its_readers(two_readers):
    model = EyeLM.train([two_readers, two_readers], language=["da", "de"], reader_vectors=True, max_steps=1)
    assert (model.config.languages, model.config.lm, len(model.config.readers)) == (("da", "de"), None, 4)
    text = trial([1, 2, 3], text="Ugler jager små mus.")
    assert (scores(model, text) == scores(model, text, language="da")).all()
    assert not np.allclose(scores(model, text), scores(model, text, language="de"))
    with pytest.raises(InputError, match="3 languages for 2 corpora"):
        EyeLM.train([two_readers, two_readers], language="da,de,en")


def test_the_callers_random_numbers_are_untouched(study, tmp_path):
    before = torch.get_rng_state()
    EyeLM.train(study, tmp_path, lm=None, max_steps=2)
    EyeLM.load(tmp_path).simulate(["Owls hunt."])
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("simulate", ["--readers", 10**9], "--readers can be at most 10,000"),
        ("simulate", ["--seed", 10**30], "--seed can be at most"),
        ("train", ["--seed", 10**30], "--seed can be at most"),
        ("train", ["--members", 10**8], "--members can be at most 32"),
        ("train", ["--learning-rate", "inf"], "--learning-rate must be a number above 0"),
        ("train", ["--temperature", 2], "--temperature is for the modes full"),
        ("train", ["--from", "bundled", "--mode", "lora"], "keeps its mode"),
        ("train", ["--mode", "compact-1"], "'compact-1' is not one of"),
        ("simulate", ["--eyelm", "bundled-1"], "bundled-1 has no eyelm.json"),
        ("evaluate", ["--samples", 10**9], "--samples can be at most"),
        ("evaluate", ["--split", "corpus"], "Give at least two"),
    ],
)
def test_an_option_out_of_range_or_without_effect_is_refused(cli, study, tmp_path, command, options, message):
    eyetools.read_corpus(study).save(tmp_path / "corpus")
    output = [] if command == "evaluate" else ["-o", tmp_path / "out"]
    result = cli("eyelm", command, tmp_path / "corpus", *options, *output)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder, about: (folder / "weights.safetensors").write_bytes(b"junk"), "damaged"),
        (lambda folder, about: (folder / "weights.safetensors").unlink(), "damaged"),
        (lambda folder, about: about.pop("config"), "damaged"),
        (lambda folder, about: about["config"].update(state_size=7), "damaged"),
        (lambda folder, about: about["config"].update(members="two"), "damaged.*members is of the wrong type"),
        (lambda folder, about: about["config"].update(members=10**8), "damaged.*members cannot be"),
        (lambda folder, about: about["config"].update(readers=[1]), "damaged"),
        (lambda folder, about: about["training"].update(longest_text="long"), "damaged"),
        (lambda folder, about: about["training"].update(fixations="many"), "damaged"),
        (lambda folder, about: about.update(texts="abc"), "damaged"),
        (lambda folder, about: about.update(training=[]), "damaged"),
        (lambda folder, about: about.update(format_version=99), "Upgrade eyetools"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_clear_error(tmp_path, damage, message):
    folder = shutil.copytree(SAVED / "eyelm-1", tmp_path / "model")
    about = json.loads((folder / "eyelm.json").read_text())
    damage(folder, about)
    (folder / "eyelm.json").write_text(json.dumps(about))
    with pytest.raises(InputError, match=message):
        EyeLM.load(folder).score(trial([1]))


def test_passages_train_and_score(corpora):
    corpus = eyetools.read_corpus(corpora / "meco-l2")
    first_readers = corpus.fixations["reader_id"].isin(corpus.fixations["reader_id"].unique()[:2])
    part = {"words": corpus.words, "fixations": corpus.fixations[first_readers]}
    model = EyeLM.train(part, lm=None, max_steps=2)
    assert np.isfinite(scores(model, part)[part["fixations"]["word_index"].notna()]).all()
    assert "landing" not in model.simulate(["Owls hunt."]).fixations


def test_the_word_means_come_with_their_errors_in_their_unit():
    bits, nats = (
        eyetools.features(["Owls hunt mice."], add="eyelm", language="da", unit=unit) for unit in ("bits", "nats")
    )
    skips = bits["eyelm_skip_probability"].to_numpy()
    assert bits["eyelm_skip_probability_std_error"].to_numpy() == pytest.approx(np.sqrt(skips * (1 - skips) / 99))
    in_bits = bits["eyelm_entropy_std_error"].to_numpy()
    assert nats["eyelm_entropy_std_error"].to_numpy() == pytest.approx(in_bits * math.log(2))
