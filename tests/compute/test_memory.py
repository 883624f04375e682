import pandas as pd
import pytest
import torch

import eyetools
from eyetools import EyeLM, InputError
from eyetools.compute.memory import halving
from eyetools.eyelm.compact import CompactNetwork
from eyetools.lm import loading


def run_out(*_):
    raise torch.OutOfMemoryError("CUDA out of memory")


def test_one_text_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="memory ran out on one text"):
        halving(run_out, [1, 2, 3])


@pytest.mark.parametrize("batch", [[1], [1, 2]])
def test_other_errors_pass(batch):
    with pytest.raises(RuntimeError, match="size"):
        halving(lambda _: torch.ones(2) + torch.ones(3), batch)


def test_eyelm_scores_and_simulates_in_smaller_batches(monkeypatch, study):
    def results():
        model = EyeLM.load()
        return model.score(study, language="none", cache=False), model.simulate(study, 2, language="none").fixations

    expected, begin = results(), CompactNetwork.begin

    def begin_one_trial(network, stimuli, readers):
        return begin(network, stimuli, readers) if len(stimuli) == 1 else run_out()

    monkeypatch.setattr(CompactNetwork, "begin", begin_one_trial)
    for table, whole in zip(results(), expected, strict=True):
        pd.testing.assert_frame_equal(table, whole, atol=1e-3)


def test_a_model_that_does_not_fit_is_refused(monkeypatch, study, tiny_lm):
    loading._shared.cache_clear()
    monkeypatch.setattr(torch.nn.Module, "to", run_out)
    with pytest.raises(InputError, match=r"memory ran out in loading .* smaller model"):
        eyetools.features(["Owls hunt."], add="surprisal", lm=tiny_lm, cache=False)
    with pytest.raises(InputError, match="memory ran out in loading EyeLM"):
        EyeLM.load().score(study, language="none", cache=False)


def test_a_training_batch_that_does_not_fit_is_refused(monkeypatch, study):
    monkeypatch.setattr(CompactNetwork, "begin", run_out)
    with pytest.raises(InputError, match=r"memory ran out in training\. Lower .*batch.size"):
        EyeLM.train(study, lm="none", max_steps=1)
