import pandas as pd
import pytest
import torch

from eyetools import EyeLM
from eyetools.compute.precision import full_precision

CPU = torch.device("cpu")
by_backend = pytest.mark.skipif(torch.__version__ < "2.9", reason="this torch has one setting for all backends")


def test_the_overall_setting_and_cudnn_are_set_aside_and_given_back():
    torch.set_float32_matmul_precision("high")
    try:
        with pytest.raises(KeyError), full_precision(CPU):
            assert torch.get_float32_matmul_precision() == "highest"
            assert not torch.backends.cudnn.enabled
            raise KeyError
        assert torch.get_float32_matmul_precision() == "high"
        assert torch.backends.cudnn.enabled
    finally:
        torch.set_float32_matmul_precision("highest")


@by_backend
@pytest.mark.parametrize("owner", [torch.backends, torch.backends.cuda.matmul], ids=["general", "cuda"])
def test_a_backends_setting_is_set_aside_and_given_back(monkeypatch, owner):
    matmul = torch.backends.cuda.matmul
    monkeypatch.setattr(matmul, "fp32_precision", "none")
    monkeypatch.setattr(owner, "fp32_precision", "tf32")
    with full_precision(CPU):
        assert matmul.fp32_precision == "ieee"
    assert matmul.fp32_precision == "tf32"
    owner.fp32_precision = "ieee"
    assert matmul.fp32_precision == "ieee"


@by_backend
def test_eyelm_adapts_when_the_caller_has_set_the_precision_of_cudnn(monkeypatch, study):
    monkeypatch.setattr("eyetools.eyelm.train._ADAPTING_STEPS", 1)
    monkeypatch.setattr(torch.backends.cudnn.rnn, "fp32_precision", "ieee")
    assert EyeLM.load().adapt(study, language="none").config.typical_readers == ("01", "1")


def test_the_callers_autocast_does_not_reach_eyelm(study):
    def results():
        model, options = EyeLM.load(), {"language": "none", "device": "cpu"}
        return model.score(study, cache=False, **options), model.simulate(study, 2, **options).fixations

    with torch.autocast("cpu"):
        found = results()
    for table, expected in zip(found, results(), strict=True):
        pd.testing.assert_frame_equal(table, expected)
