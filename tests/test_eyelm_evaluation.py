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
from eyetools.eyelm.baselines import SaccadeTable
from eyetools.eyelm.distances import medoid, multimatch, nld, scasim
from eyetools.eyelm.evaluation import habits
from eyetools.eyelm.report import Evaluation
from eyetools.eyelm.scanpaths import Scanpath, scanpaths
from eyetools.eyelm.scoring import mean_nll
from eyetools.eyelm.splits import cross_validation, hold_out_validation, text_families
from eyetools.eyelm.stimuli import fingerprint, prepare
from eyetools.runtime import Runtime
from eyetools.text import Text

TEXT = Text(("Grey", "owls", "hunt", "mice."))
EDGES = [0, 4, 9, 14]
FIXATIONS = st.lists(st.tuples(st.integers(0, 3), st.integers(50, 400), st.integers(0, 4)), min_size=1, max_size=6)


def path(words, durations=200, landings=1, reader="r", text="t"):
    return Scanpath(
        reader, text, np.array(words), *(np.broadcast_to(x, len(words)).astype(float) for x in (durations, landings))
    )


def test_the_saccade_table_on_a_case_worked_on_paper():
    table = SaccadeTable([path([0, 1]), path([0, 0, 1])], {"t": 2})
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
        table = SaccadeTable(training, {key: len(text.words) for key, text in texts.items()})
        bits.append(-np.concatenate([table.log_probabilities(one) for one in test]).mean() / math.log(2))
    # Measured with a separate implementation, on the same folds.
    assert (bits[0], np.mean(bits)) == pytest.approx((2.36, 2.46), abs=0.005)


@pytest.mark.parametrize("split", ["both", "reader", "sentence"])
def test_no_test_reader_or_text_is_trained_on(split):
    prints = {str(number): "abcdefa"[number] for number in range(7)}  # texts 0 and 6 are one text
    paths = [path([0], reader=reader, text=text) for reader in "pqrs" for text in prints]
    for training, test in cross_validation(paths, prints, split, 3):
        shared_readers = {one.reader_id for one in training} & {one.reader_id for one in test}
        shared_texts = {prints[one.text_id] for one in training} & {prints[one.text_id] for one in test}
        assert (bool(shared_readers), bool(shared_texts)) == (split == "sentence", split == "reader")
    training, validation = hold_out_validation(paths, prints)
    assert {one.text_id for one in validation} == {"0", "6"}
    assert len(training) == 20


def test_versions_of_an_item_are_one_family():
    texts = {"text_id": list("abcde"), "item": [1, 1, 2, 3, None], "text": ["A cat.", "A dog.", "Go.", "go!", "Stay."]}
    families = text_families(eyetools.read_corpus(pd.DataFrame(texts)))
    assert pd.factorize(pd.Series(families))[0].tolist() == [0, 0, 1, 1, 2]


def test_cross_fitting_does_not_give_each_condition_its_own_model(rule_readers, monkeypatch):
    from eyetools.eyelm import crossfit

    def first_fit(corpus, paths, *rest):
        raise StopIteration({int(one.text_id) % 2 for one in paths})

    monkeypatch.setattr(crossfit.Trained, "fit", first_fit)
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


def test_rates_on_a_case_worked_on_paper():
    found = {
        name: count / among for name, count, among in habits([path([0, 2, 2, 1, 3], [100, 200, 300, 400, 500])], 5)
    }
    assert found == {"skip_rate": 2 / 5, "refixation_rate": 1 / 4, "regression_rate": 1 / 4, "mean_duration": 300}


def test_errors_and_the_paired_test_equal_scipys():
    values = {"compact": [2.0, 2.4, 1.9, 2.2], "full": [2.1, 2.7, 2.0, 2.2]}
    rows = [
        (fold, "t", model, "nll_bits", 10 * value, 10) for model in values for fold, value in enumerate(values[model])
    ]
    tallies = pd.DataFrame(rows, columns=["fold", "text_id", "model", "measure", "numerator", "denominator"])
    result = Evaluation.of(tallies, ["compact"], pd.DataFrame(), {})
    assert result.measures["std_error"].tolist() == pytest.approx([stats.sem(each) for each in values.values()])
    assert result.comparisons["p_value"].item() == pytest.approx(stats.ttest_rel(*values.values()).pvalue)


def test_the_command_sets_two_modes_beside_the_baselines(cli, rule_readers, tiny_lm, tmp_path):
    rule_readers(skips=[0.8] * 4).save(tmp_path)
    options = ["--folds", 2, "--lm", tiny_lm, "--against", "frozen", "--adapt", 2, "--samples", 4, "--epochs", 8]
    result = json.loads(cli("eyelm", "evaluate", tmp_path, *options, "--json").stdout)
    value = pd.DataFrame(result["measures"]).set_index(["measure", "model"])["value"]
    assert set(value["nll_bits"].index) == {"compact", "frozen", "adapted", "saccade table"}
    assert set(value["nld"].index) == {"compact", "frozen", "another human", "every word once"}
    assert value["nll_bits", "compact"] < value["nll_bits", "saccade table"]
    assert value["nll_nats", "compact"] == pytest.approx(value["nll_bits", "compact"] * math.log(2))
    assert value["regression_rate", "human"] == 0
    assert {"nll_bits", "scasim"} <= {row["measure"] for row in result["comparisons"] if row["against"] == "frozen"}


def test_a_trained_model_is_tested_as_it_is(rule_readers, tmp_path):
    model, new = EyeLM.train(rule_readers(), tmp_path / "mine", lm=None, max_steps=5), rule_readers(seed=1)
    result = model.evaluate(new, samples=2)
    paths = scanpaths(new.fixations)
    expected = mean_nll(model.network(Runtime()), prepare(new.texts(), model.config, Runtime()), paths)
    assert result.training.empty
    assert result.measures.set_index(["measure", "model"])["value"]["nll_nats", model.name] == pytest.approx(expected)
    assert "than the saccade table" in str(result)
    with pytest.raises(InputError, match="tested as it is"):
        model.evaluate(new, epochs=3)
