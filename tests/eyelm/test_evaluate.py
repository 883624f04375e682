import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import eyetools
from eyetools import EyeLM, InputError
from eyetools.compute.runtime import Runtime
from eyetools.corpus import Text
from eyetools.eyelm.benchmarks import Benchmarked
from eyetools.eyelm.data import Dataset, Scanpath, fingerprint, fixation_table, scanpaths
from eyetools.eyelm.evaluation import TALLY_COLUMNS, Evaluation
from eyetools.eyelm.folds import cross_validation, hold_out_validation
from eyetools.eyelm.metrics import SaccadeTable, medoid, multimatch, nld, rates, scasim, word_means
from eyetools.eyelm.score import mean_nll
from eyetools.eyelm.simulate import PlannedTrial, generate, plan_trials
from eyetools.eyelm.stimuli import stimuli_in_language
from eyetools.eyelm.trained import TrainedEyeLM

TEXT = Text(("Grey", "owls", "hunt", "mice."))
EDGES = [0, 4, 9, 14]
FIXATIONS = st.lists(st.tuples(st.integers(0, 3), st.integers(50, 400), st.integers(0, 4)), min_size=1, max_size=6)


def path(words, durations=200, landings=1, reader="r", text="t"):
    return Scanpath(
        reader, text, np.array(words), *(np.broadcast_to(x, len(words)).astype(float) for x in (durations, landings))
    )


def families_of(source):
    return pd.factorize(pd.Series(Dataset.of(eyetools.read_corpus(source)).families))[0].tolist()


def test_the_saccade_table_on_a_case_worked_on_paper():
    table = SaccadeTable([path([0, 1]), path([0, 0, 1])], {"t": Text(("Go", "on."))})
    # First: 2.5 of 3. Going on with a word left: 1 - 0.5/4. Length +1: 2.5, against 1.5 for 0.
    # Stopping at the end: 2.5/3.
    assert np.exp(table.log_probabilities(path([0, 1]))) == pytest.approx([2.5 / 3, 0.875 * 2.5 / 4, 2.5 / 3])


def test_the_saccade_table_on_ucl(corpora):
    corpus = eyetools.read_corpus(corpora / "ucl")
    texts = corpus.texts()
    folds = cross_validation(
        scanpaths(corpus.fixations), {key: fingerprint(text) for key, text in texts.items()}, "both", 5
    )
    bits = []
    for training, test in folds:
        table = SaccadeTable(training, texts)
        bits.append(-np.concatenate([table.log_probabilities(trial) for trial in test]).mean() / math.log(2))
    # Measured with a separate implementation, on the same folds.
    assert (bits[0], np.mean(bits)) == pytest.approx((2.36, 2.46), abs=0.005)


@pytest.mark.parametrize("split", ["both", "reader", "sentence"])
def test_no_test_reader_or_text_is_trained_on(split):
    prints = {str(number): "abcdefa"[number] for number in range(7)}  # texts 0 and 6 are one text
    paths = [path([0], reader=reader, text=text) for reader in "pqrs" for text in prints]
    for training, test in cross_validation(paths, prints, split, 3):
        shared_readers = {trial.reader_id for trial in training} & {trial.reader_id for trial in test}
        shared_texts = {prints[trial.text_id] for trial in training} & {prints[trial.text_id] for trial in test}
        assert (bool(shared_readers), bool(shared_texts)) == (split == "sentence", split == "reader")
    training, validation = hold_out_validation(paths, prints)
    assert {trial.text_id for trial in validation} == {"0", "6"}
    assert len(training) == 20


def test_versions_of_an_item_are_one_family():
    texts = {"text_id": list("abcde"), "item": [1, 1, 2, 3, None], "text": ["A cat.", "A dog.", "Go.", "go!", "Stay."]}
    assert families_of(pd.DataFrame(texts)) == [0, 0, 1, 1, 2]


def test_texts_that_share_most_phrases_or_a_speech_are_one_family():
    shared = "the old keeper of the lighthouse watched the ships"
    texts = [f"At dawn {shared} leave.", "Rain fell on the hills all day.", f"At dusk {shared} return.", "Go.", "Stay."]
    assert families_of(texts) == [0, 1, 0, 2, 3]
    assert families_of(pd.DataFrame({"text": texts, "speech": [1, 2, 3, 4, 4]})) == [0, 1, 0, 2, 2]


def test_speech_as_a_condition_joins_no_texts(study):
    study["fixations"]["speech"] = np.where(study["fixations"]["reader_id"] == "01", "heard", "silent")
    assert families_of(study) == [0, 1]


def test_the_levels_of_a_onestop_paragraph_are_one_family(corpora):
    folder = corpora / "dataviewer"
    corpus = eyetools.read_corpus(folder / "onestop_fixations.csv", words=folder / "onestop_ia.csv")
    # Two articles of six paragraphs, at two levels. A text's id begins with its batch, article and paragraph.
    families = pd.Series(Dataset.of(corpus).families)
    assert (families.groupby(families.index.str.extract(r"(\d+_\d+_\d+)", expand=False)).nunique() == 1).all()
    assert families.nunique() == 12 < len(families)


def test_cross_fitting_does_not_give_each_condition_its_own_model(rule_readers, monkeypatch):
    def first_fit(data, *rest):
        raise StopIteration({int(trial.text_id) % 2 for trial in data.paths})

    monkeypatch.setattr(TrainedEyeLM, "fit", first_fit)
    with pytest.raises(StopIteration) as stopped:
        eyetools.features(rule_readers(), add="eyelm", cross_fit=2, lm="none")
    assert stopped.value.value == {0, 1}


def test_nld_and_the_medoid():
    assert nld(np.array([0, 1, 2]), np.array([0, 2, 2, 3])) == 0.5
    assert medoid([path([0, 1]), path([0, 1, 2]), path([0, 1, 2, 3])]).words.tolist() == [0, 1, 2]


@given(FIXATIONS, FIXATIONS)
def test_scasim_equals_its_recursive_definition(first, second):
    def slow(ours, theirs):
        if not ours or not theirs:
            return sum(duration for _, duration, _ in ours + theirs)
        (word, duration, landing), (other_word, other_duration, other_landing) = ours[0], theirs[0]
        near = 0.83 ** (abs(EDGES[word] + landing - EDGES[other_word] - other_landing) / 3)
        swap = abs(duration - other_duration) * near + (duration + other_duration) * (1 - near)
        return min(
            swap + slow(ours[1:], theirs[1:]),
            duration + slow(ours[1:], theirs),
            other_duration + slow(ours, theirs[1:]),
        )

    assert scasim(path(*zip(*first, strict=True)), path(*zip(*second, strict=True)), TEXT) == pytest.approx(
        slow(first, second)
    )


def test_multimatch_is_in_letters():
    # The same saccades two letters further on, in a text of 20 letters, with half the durations.
    assert multimatch(path([0, 1, 3]), path([0, 1, 3], 100, 3), TEXT) == pytest.approx([1, 1, 1, 0.9, 0.5])


def test_multimatch_on_a_passage_is_on_the_screen():
    # Two lines of 10 letters, 4 apart. The same place on the other line is off by 4 of the diagonal of 10 and 4.
    passage = Text(("Grey", "owls", "hunt", "mice."), lines=(1, 1, 2, 2))
    position = multimatch(path([0, 1, 0]), path([2, 3, 2]), passage)[3]
    assert position == pytest.approx(1 - 4 / math.hypot(11, 4), abs=0.01)


def test_rates_on_a_case_worked_on_paper():
    text = Text(("Grey", "owls", "often", "hunt", "mice."), lines=(1, 1, 1, 2, 2))
    found = {
        name: count / among for name, count, among in rates([path([0, 2, 2, 1, 3], [100, 200, 300, 400, 500])], text)
    }
    assert found == {
        "skip_rate": 2 / 5,
        "refixation_rate": 1 / 4,
        "regression_rate": 1 / 4,
        "fixations_per_word": 1,
        "mean_duration": 300,
        "total_time": 1500 / 4,
        "return_sweep_rate": 0,  # line 2 was entered from the middle of line 1
    }
    assert rates([path([0, 2, 3])], text)[-1] == ("return_sweep_rate", 1, 1)


def test_word_means_agree_with_the_reading_measures_of_many_simulated_readers():
    model, text, runtime = EyeLM.load(), eyetools.read_corpus(["Grey owls often hunt very small mice."]), Runtime()
    stimuli = stimuli_in_language(text.texts(), model.config, runtime, "none")
    trials = generate(model.network(runtime), stimuli, [PlannedTrial("1", number) for number in range(3000)], 0)
    paths = [trial.path for trial in trials]
    found, _ = word_means(paths, [trial.scores for trial in trials], [trial.chances for trial in trials])
    measures = eyetools.features({"words": text.words, "fixations": fixation_table(paths)}, "reader-word", "none")
    expected = measures.groupby("word_index")[["skipped", "n_fixations", "gaze", "total_time"]].mean().astype(float)
    assert found[:, :2] == pytest.approx(expected.iloc[:, :2].to_numpy())
    assert found[:, 4:] == pytest.approx(expected.iloc[:, 2:].to_numpy(), rel=0.03)


def test_the_errors_of_word_means_are_their_spread_over_repeated_simulations():
    model, text, runtime = EyeLM.load(), eyetools.read_corpus(["Grey owls often hunt very small mice."]), Runtime()
    stimuli = stimuli_in_language(text.texts(), model.config, runtime, "none")
    planned = plan_trials(["1"], range(60 * 100), model.config.typical_readers, 0)
    trials = generate(model.network(runtime), stimuli, planned, 0)
    means, errors = [], []
    for start in range(0, len(trials), 100):
        paths, _, scores, chances = zip(*trials[start : start + 100], strict=True)
        mean, error = word_means(paths, scores, chances)
        means.append(mean)
        errors.append(error)
    ratios = np.sqrt(np.mean(np.square(errors), axis=0) / np.var(means, axis=0, ddof=1))
    assert np.median(ratios, axis=0) == pytest.approx(np.ones(6), abs=0.15)


def test_a_mean_of_one_reader_has_no_error():
    paths = [path([0, 1, 2]), path([0, 2, 2]), path([0, 2])]
    _, errors = word_means(paths, [np.ones((len(trial), 3)) for trial in paths], [np.ones((3, 4))] * 3)
    assert errors[1, 0] == pytest.approx(stats.sem([0, 1, 1]))
    assert errors[2, 1] == pytest.approx(stats.sem([1, 2, 1]))
    assert np.isnan(errors[1, 2:]).all()


def evaluation_of(tallies):
    nothing = pd.DataFrame()
    benchmarks = {"c": Benchmarked(nothing, nothing)}
    return Evaluation.of(pd.DataFrame(tallies, columns=TALLY_COLUMNS), ["compact"], benchmarks, nothing, {})


def test_simulated_readers_who_differ_alike_in_every_fold_add_their_own_error():
    of_readers, of_folds = [0.2, 0.3, 0.55], [0, 0.01, 0.03, 0.04]
    rows = [("c", fold, "t", "human", None, "skip_rate", 0.3 + shift, 1) for fold, shift in enumerate(of_folds)]
    for fold, shift in enumerate(of_folds):
        rows += [("c", fold, "t", "compact", n, "skip_rate", rate + shift, 1) for n, rate in enumerate(of_readers)]
    result = evaluation_of(rows)
    measures = result.measures.set_index("model")
    assert measures["monte_carlo_error"].dropna().to_dict() == pytest.approx({"compact": stats.sem(of_readers)})
    assert measures["std_error"]["compact"] == pytest.approx(math.hypot(stats.sem(of_readers), stats.sem(of_folds)))
    assert result.comparisons["p_value"].item() == pytest.approx(stats.ttest_1samp(of_readers, 0.3).pvalue)


def test_errors_and_the_paired_test_equal_scipys():
    values = {"compact": [2.0, 2.4, 1.9, 2.2], "full": [2.1, 2.7, 2.0, 2.2]}
    rows = [
        ("c", fold, "t", model, None, "nll_bits", 10 * value, 10)
        for model in values
        for fold, value in enumerate(values[model])
    ]
    result = evaluation_of(rows)
    assert result.measures["std_error"].tolist() == pytest.approx([stats.sem(each) for each in values.values()])
    assert result.comparisons["p_value"].item() == pytest.approx(stats.ttest_rel(*values.values()).pvalue)


def test_the_command_sets_two_modes_beside_the_baselines(cli, rule_readers, tiny_lm, tmp_path):
    rule_readers(skips=[0.8] * 12).save(tmp_path)
    options = ["--folds", 2, "--fold", 1, "--lm", tiny_lm, "--against", "frozen", "--adapt", 2, "--samples", 2]
    options += ["--epochs", 5]
    result = json.loads(cli("eyelm", "evaluate", tmp_path, *options, "--json").stdout)
    value = pd.DataFrame(result["measures"]).set_index(["measure", "model"])["value"]
    assert set(value["nll_bits"].index) == {"compact", "frozen", "adapted", "saccade table"}
    assert set(value["nld"].index) == {"compact", "frozen", "another human", "every word once"}
    assert value["nll_bits", "compact"] < value["nll_bits", "saccade table"]
    assert value["nll_nats", "compact"] == pytest.approx(value["nll_bits", "compact"] * math.log(2))
    assert value["regression_rate", "human"] == 0
    assert {"nll_bits", "scasim"} <= {row["measure"] for row in result["comparisons"] if row["against"] == "frozen"}


def test_a_trained_model_is_tested_as_it_is(rule_readers, tmp_path):
    model = EyeLM.train(rule_readers(skips=[0.8] * 2), tmp_path / "mine", lm=None, max_steps=2)
    new = rule_readers(skips=[0.8] * 2, seed=1)
    result = model.evaluate(new, samples=2)
    paths = scanpaths(new.fixations)
    expected = mean_nll(model.network(Runtime()), stimuli_in_language(new.texts(), model.config, Runtime()), paths)
    assert result.training.empty
    assert result.measures.set_index(["measure", "model"])["value"]["nll_nats", model.name] == pytest.approx(expected)
    assert "than the saccade table" in str(result)
    with pytest.raises(InputError, match="tested as it is"):
        model.evaluate(new, epochs=3)


def test_each_corpus_is_left_out_in_turn(cli, rule_readers, tmp_path, monkeypatch):
    languages, real = [], TrainedEyeLM.fit

    def watched(data, *rest):
        languages.append(data.distinct_languages)
        return real(data, *rest)

    monkeypatch.setattr(TrainedEyeLM, "fit", watched)
    for name, seed in (("first", 0), ("second", 1)):
        rule_readers(skips=[0.8], seed=seed).save(tmp_path / name)
    options = ["--split", "corpus", "--language", "en,da", "--lm", "none"]
    options += ["--max-steps", 1, "--folds", 2, "--samples", 1]
    result = json.loads(cli("eyelm", "evaluate", tmp_path / "first", tmp_path / "second", *options, "--json").stdout)
    assert languages == [["da"], ["en"]]
    assert {row["corpus"] for row in result["measures"]} == {"first", "second"}


def test_a_text_in_two_corpora_is_not_trained_on_in_either(rule_readers, monkeypatch):
    def first_fit(data, *rest):
        raise StopIteration({fingerprint(text) for text in data.texts.values()})

    monkeypatch.setattr(TrainedEyeLM, "fit", first_fit)
    corpus = rule_readers()
    backwards = eyetools.Corpus(corpus.words[::-1], corpus.fixations)
    with pytest.raises(StopIteration) as stopped:
        EyeLM.evaluate([corpus, backwards], split="sentence", fold=1)
    # Of 20 texts, fold 1 has 1, 6, 11 and 16 in the first order, and 20, 15, 10 and 5 in the second.
    assert len(stopped.value.value) == 12


def test_passages_print_nothing_that_has_no_meaning(capsys):
    passages = [" ".join([word] * 50) for word in ("apple", "garden")]
    corpus = EyeLM.load().simulate(passages, 2, language="none")
    printed = str(EyeLM.load().evaluate(corpus, folds=2, fold=1, samples=2))
    assert "nan" not in printed and "MultiMatch" not in printed
    assert "passages whose lines are unknown" in capsys.readouterr().err
    on_lines = eyetools.Corpus(corpus.words.assign(line=1 + corpus.words["word_index"] // 11), corpus.fixations)
    result = EyeLM.load().evaluate(on_lines, folds=2, fold=1, samples=2)
    assert "MultiMatch position" in str(result) and "direction" not in str(result)
    assert "multimatch_direction" in set(result.measures["measure"])
