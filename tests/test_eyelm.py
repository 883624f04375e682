"""Training, scoring, saving and simulating, mostly with the compact network."""

import json
import math
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load

import eyetools
from eyetools import EyeLM, InputError
from eyetools.eyelm import scoring, training
from eyetools.eyelm.activation import field
from eyetools.eyelm.building import new_network
from eyetools.eyelm.config import Config
from eyetools.eyelm.generation import Request, generate
from eyetools.eyelm.scanpaths import scanpaths
from eyetools.eyelm.stimuli import fingerprint, prepare
from eyetools.eyelm.storage import BUNDLED
from eyetools.runtime import Runtime

SCORES = ["eyelm_predictability", "eyelm_logit", "eyelm_entropy"]
QUICK = {"lm": None, "max_steps": 40}


@pytest.fixture(scope="module")
def model(rule_readers):
    return EyeLM.train(rule_readers(), lm=None, epochs=8)


@pytest.fixture(scope="module")
def attentive(rule_readers):
    """A model that also reads earlier durations and landing positions."""
    return EyeLM.train(rule_readers(), history="full", **QUICK)


def trial(words, durations=200.0, landings=1.0, text="Grey owls often hunt very small mice."):
    columns = {
        "fixation_index": range(1, len(words) + 1),
        "word_index": words,
        "duration": durations,
        "landing": landings,
    }
    fixations = pd.DataFrame({"reader_id": "r", "text_id": "1", **columns})
    return {"words": eyetools.read_corpus([text]).words, "fixations": fixations}


def scores(model, corpus, **options):
    return model.score(corpus, cache=False, **options)[SCORES].to_numpy()


def test_the_bundled_model_is_small_and_knows_its_texts(corpora, capsys):
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) < 3e6
    sentence = " ".join(eyetools.read_corpus(corpora / "ucl").texts()["1"].words)
    EyeLM.load().score(trial([1, 2], text=sentence.upper()))
    assert "trained on 1 of these 1 texts, so their scores are in-sample" in capsys.readouterr().err
    EyeLM.load().score(trial([1, 2]))
    assert "in-sample" not in capsys.readouterr().err


def test_the_bundled_model_expects_ordinary_reading():
    forward, backward = (
        scores(EyeLM.load(), trial(words))[:, 0].mean() for words in ([1, 2, 3, 4, 6, 7], [7, 6, 4, 3, 2, 1])
    )
    assert forward > -2  # guessing among seven words and the end would give -3
    assert forward > backward + 1


@settings(max_examples=15)
@given(data=st.data(), words=st.lists(st.integers(1, 7), min_size=2, max_size=9))
def test_scores_depend_on_nothing_after_the_saccade(attentive, data, words):
    kept = data.draw(st.integers(1, len(words) - 1))
    changed = words[:kept] + data.draw(st.lists(st.integers(1, 7), max_size=6))
    # Even the scored fixation's own duration and landing position come after the saccade to it.
    later = np.arange(len(changed)) >= kept - 1
    other = trial(changed, np.where(later, 700.0, 200.0), np.where(later, 3.5, 1.0))
    for each in (attentive, EyeLM.load()):
        assert scores(each, other)[:kept] == pytest.approx(scores(each, trial(words))[:kept], abs=1e-4)
    elsewhere = trial([*words[: kept - 1], words[kept - 1] % 7 + 1])
    assert scores(attentive, elsewhere)[-1, 2] == pytest.approx(scores(attentive, trial(words))[kept - 1, 2], abs=1e-4)


def test_durations_are_inputs_only_when_asked_for(attentive):
    quick, slow = trial([1, 2, 3]), trial([1, 2, 3], 800.0, 3.0)
    assert (scores(EyeLM.load(), quick) == scores(EyeLM.load(), slow)).all()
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
    corpus = rule_readers(seed=1)
    whole = scores(attentive, corpus)
    last = corpus.fixations.groupby(["reader_id", "text_id"], sort=False).ngroup().pipe(lambda n: n == n.max())
    alone = scores(attentive, {"words": corpus.words, "fixations": corpus.fixations[last]})
    assert alone == pytest.approx(whole[last], abs=1e-4)
    monkeypatch.setattr(scoring, "_PAIRS", 1)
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
        cli(
            "eyelm",
            "simulate",
            tmp_path / "texts.txt",
            "--eyelm",
            tmp_path / "model",
            "--seed",
            seed,
            "-o",
            tmp_path / name,
        )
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
    stubborn, stimuli = new_network(Config(), 0, "cpu"), prepare(corpus.texts(), Config(), Runtime())
    for member in stubborn.members:
        member.far.bias.data[-1] = -1000  # it never wants to end
    (simulated,) = generate(stubborn, stimuli, [Request("1", 0)], 0, greedy=True)
    assert np.bincount(simulated.path.words).tolist() == [3] * 7


def test_sampling_follows_the_scored_distribution(model):
    corpus = model.simulate(["Seven of those kittens."], 2000)
    paths = scanpaths(corpus.fixations)
    begun = [path for path in paths if path.words[0] == 0 and len(path) > 1]
    (stimulus,) = prepare(corpus.texts(), model.config, Runtime()).values()
    expected = field(model.network(Runtime()), stimulus, begun[0])[1, :-1]
    assert np.bincount([path.words[1] for path in begun], minlength=4) / len(begun) == pytest.approx(expected, abs=0.03)


def test_the_output_folder_is_checked_first_and_may_start_with_a_tilde(rule_readers, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    EyeLM.train(rule_readers(), "~/model", lm=None, max_steps=1)
    assert (tmp_path / "model/eyelm.json").exists()
    with pytest.raises(InputError, match="is a file"):
        EyeLM.train(rule_readers(), "~/model/eyelm.json/inner", lm="./no such model")


def test_training_is_repeatable_by_seed(rule_readers):
    first, again, other = (EyeLM.train(rule_readers(), seed=seed, **QUICK).revision for seed in (1, 1, 2))
    assert first == again != other


def test_a_killed_run_resumes_to_the_same_weights(rule_readers, tmp_path, monkeypatch, capsys):
    real = training._Stepper.step

    def dying(self, batch, number):
        if number == 25:
            raise KeyboardInterrupt
        real(self, batch, number)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training._Stepper, "step", dying)
        EyeLM.train(rule_readers(), tmp_path, **QUICK)
    with pytest.raises(InputError, match="did not finish"):
        EyeLM.load(tmp_path)
    with pytest.raises(InputError, match="unfinished training on other data"):
        EyeLM.train(rule_readers(), tmp_path, seed=9, **QUICK)
    resumed = EyeLM.train(rule_readers(), tmp_path, **QUICK)
    assert "resumes at step" in capsys.readouterr().err
    assert resumed.revision == EyeLM.train(rule_readers(), **QUICK).revision == EyeLM.load(tmp_path).revision
    assert sorted(file.name for file in tmp_path.iterdir()) == ["eyelm.json", "weights.safetensors"]


def test_two_processes_learn_what_one_does(torchrun, rule_readers, make_tiny, tmp_path):
    # Without dropout, the only difference left is the order of additions.
    lm = make_tiny("LlamaForCausalLM", "openai-community/gpt2", intermediate_size=16)
    rule_readers().save(tmp_path / "corpus")
    options = ["--mode", "frozen", "--lm", lm, "--max-steps", 12, "--batch-size", 5, "--learning-rate", 0.01]
    torchrun("eyelm", "train", tmp_path / "corpus", "-o", tmp_path / "two", *options)
    one = EyeLM.train(tmp_path / "corpus", mode="frozen", lm=lm, max_steps=12, batch_size=5, learning_rate=0.01)
    two = EyeLM.load(tmp_path / "two")
    assert (one.saved.training["processes"], two.saved.training["processes"]) == (1, 2)
    assert scores(two, rule_readers())[:, 0] == pytest.approx(scores(one, rule_readers())[:, 0], abs=1e-3)
    untrained = new_network(one.config, 0, "cpu").query.weight
    assert not torch.allclose(load(two.saved.weights)["query.weight"], untrained, atol=1e-2)


def test_reader_vectors_are_used_only_when_asked_and_adapt_to_new_readers(rule_readers):
    model = EyeLM.train(rule_readers(skips=[0.05, 0.95] * 6), lm=None, epochs=10, reader_vectors=True)
    new = rule_readers(skips=[0.05, 0.95], seed=5, prefix="new")
    few = new.fixations["text_id"].astype(int) <= 4
    adapted = model.adapt({"words": new.words, "fixations": new.fixations[few]})
    rest = {"words": new.words, "fixations": new.fixations[~few]}
    assert (scores(adapted, rest) == scores(model, rest)).all()
    assert scores(adapted, rest, use_readers=True)[:, 0].mean() > scores(model, rest)[:, 0].mean() + 0.05
    with pytest.raises(InputError, match="no reader vectors"):
        EyeLM.load().adapt(new)


def test_cross_fitted_scores_come_from_models_that_never_saw_the_text(rule_readers, monkeypatch):
    from eyetools.eyelm import crossfit

    corpus, seen, real = rule_readers(skips=[0.8] * 2), [], crossfit.fixation_scores
    corpus.words.loc[corpus.words["text_id"] == "2", "word"] = corpus.words.query("text_id == '1'")["word"].to_numpy()

    def spy(model, texts, paths, *rest):
        seen.append((model.saved.texts, {fingerprint(texts[path.text_id]) for path in paths}))
        return real(model, texts, paths, *rest)

    monkeypatch.setattr(crossfit, "fixation_scores", spy)
    table = eyetools.features(corpus, add="eyelm", cross_fit=2, lm="none")
    assert [bool(trained & scored) for trained, scored in seen] == [False, False]
    assert table[SCORES].notna().all().all()
    assert table["eyelm_logit"].mean() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder, about: (folder / "weights.safetensors").write_bytes(b"junk"), "damaged"),
        (lambda folder, about: (folder / "weights.safetensors").unlink(), "damaged"),
        (lambda folder, about: about.pop("config"), "damaged"),
        (lambda folder, about: about["config"].update(state_size=7), "damaged"),
        (lambda folder, about: about.update(format_version=99), "Upgrade eyetools"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_clear_error(tmp_path, damage, message):
    folder = shutil.copytree(BUNDLED, tmp_path / "model")
    about = json.loads((folder / "eyelm.json").read_text())
    damage(folder, about)
    (folder / "eyelm.json").write_text(json.dumps(about))
    with pytest.raises(InputError, match=message):
        EyeLM.load(folder).score(trial([1]))


def test_passages_train_and_score(corpora):
    corpus = eyetools.read_corpus(corpora / "meco-l2")
    part = {"words": corpus.words, "fixations": corpus.fixations[corpus.fixations["reader_id"].str.startswith("du_1")]}
    model = EyeLM.train(part, lm=None, max_steps=10)
    assert np.isfinite(scores(model, part)[part["fixations"]["word_index"].notna()]).all()
    assert "landing" not in model.simulate(["Owls hunt."]).fixations


@pytest.mark.parametrize(("kind", "suffix"), [("scanpath", "png"), ("field", "svg"), ("eccentricity", "pdf")])
def test_figures_are_written_in_the_format_asked(cli, study, tmp_path, kind, suffix):
    eyetools.read_corpus(study).save(tmp_path / "corpus")
    assert cli("eyelm", "plot", tmp_path / "corpus", "--kind", kind, "-o", tmp_path / f"f.{suffix}").exit_code == 0
    assert {"png": b"PNG", "svg": b"<?xml", "pdf": b"%PDF"}[suffix] in (tmp_path / f"f.{suffix}").read_bytes()[:8]


def test_a_scanpath_is_drawn_where_it_landed(study):
    figure = eyetools.plot(study, reader="01", text="a")
    assert [axes.get_title(loc="left") for axes in figure.axes] == ["Reader 01", "Simulated by EyeLM"]
    # The areas of "Grey owls hunt mice." begin at letters 0, 4, 9 and 14.
    assert figure.axes[0].collections[0].get_offsets()[:, 0].tolist() == [1.5, 11, 7, 16.5]
    with pytest.raises(InputError, match="No reader 1 has fixations on text b"):
        eyetools.plot(study, reader="1", text="b")
