"""A real CUDA device against the CPU. Without one, these are skipped."""

import gc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

import eyetools
from eyetools import EyeLM, InputError
from eyetools.compute.runtime import Runtime, devices

pytestmark = pytest.mark.skipif("cuda" not in devices(), reason="there is no CUDA device")

TEXTS = ["Grey owls hunt mice.", "Grey owls sleep. Rain fell.", "She unbuckled it at 12 o'clock."]
ADD = ["surprisal", "lm_entropy", "masked_surprisal", "cosine", "cosine_additive", "lm_cosine"]
assert_close = partial(pd.testing.assert_frame_equal, atol=1e-4, rtol=1e-5)


@pytest.fixture
def features(tiny_lm, tiny_bert):
    return partial(eyetools.features, add=ADD, lm=tiny_lm, bert=tiny_bert, unit="nats", cache=False)


def test_cuda_is_chosen_and_an_absent_card_is_refused():
    assert Runtime().torch_device() == "cuda"
    with pytest.raises(InputError, match="has no device"):
        Runtime(f"cuda:{torch.cuda.device_count()}")


@pytest.mark.parametrize("tf32", [False, True])
def test_features_are_those_of_the_cpu(monkeypatch, features, tf32):
    expected = features(TEXTS, device="cpu")
    if tf32:
        setting = ("allow_tf32", True) if torch.__version__ < "2.9" else ("fp32_precision", "tf32")
        monkeypatch.setattr(torch.backends.cuda.matmul, *setting)
    assert_close(features(TEXTS), expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.05), ("bfloat16", 0.4)])
def test_half_precision_is_close(features, dtype, tolerance):
    pd.testing.assert_frame_equal(features(TEXTS, dtype=dtype), features(TEXTS, device="cpu"), atol=tolerance)


def test_the_bundled_eyelm_scores_and_simulates_as_on_the_cpu(rule_readers):
    model, corpus = EyeLM.load(), rule_readers()
    score = partial(model.score, corpus, language="none", cache=False)
    assert_close(score(), score(device="cpu"))
    simulate = partial(model.simulate, TEXTS, 5, language="none")
    assert_close(simulate().fixations, simulate(device="cpu").fixations, rtol=1e-4)


@pytest.mark.parametrize(
    ("mode", "has_bfloat16"), [("compact", True), ("full", True), ("full", False), ("frozen", True), ("lora", True)]
)
def test_a_model_trained_on_cuda_scores_alike_on_the_cpu(
    monkeypatch, rule_readers, tiny_lm, tmp_path, mode, has_bfloat16
):
    if not has_bfloat16:
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: False)
    corpus = rule_readers()
    model = EyeLM.train(corpus, tmp_path, mode=mode, lm=tiny_lm, reader_vectors=True, max_steps=10)
    assert np.isfinite(model.saved.validation_nll)
    assert_close(model.score(corpus, cache=False), EyeLM.load(tmp_path).score(corpus, device="cpu", cache=False))


def test_batches_are_halved_when_the_memory_really_runs_out():
    simulate = partial(EyeLM.load().simulate, TEXTS, 600, language="none", greedy=True)
    expected = simulate().fixations
    gc.collect()
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    allowed = torch.cuda.memory_reserved() + 4 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        found = simulate().fixations
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert_close(found, expected, rtol=1e-4)
