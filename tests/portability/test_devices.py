"""Every network on a pretended GPU: the work is done by the CPU, under the rules that MPS and CUDA would enforce.

Each operator that touches the GPU is looked up in torch's own table of kernels. That shows that a kernel exists, and
not that it is right.
"""

from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from torch import Tensor
from torch._C import DispatchKey
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import eyetools
from eyetools import EyeLM
from eyetools.cmcl.cues import encoder_states
from eyetools.cmcl.network import run_network, train_network
from eyetools.compute import runtime
from eyetools.corpus import Text
from eyetools.lm import loading

GPU = torch.device("mps")
TEXTS = ["Grey owls hunt mice.", "Grey owls sleep. Rain fell."]
COMPOSITES = {"CompositeImplicitAutograd", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"}
# torch chooses these for a CPU, and others on a GPU.
COUNTERPARTS = {
    "mkldnn_rnn_layer": {"MPS": "_lstm_mps", "CUDA": "_cudnn_rnn"},
    "mkldnn_rnn_layer_backward": {"MPS": "lstm_mps_backward", "CUDA": "_cudnn_rnn_backward"},
    "_scaled_dot_product_flash_attention_for_cpu": {
        "MPS": "_scaled_dot_product_attention_math_for_mps",
        "CUDA": "_scaled_dot_product_efficient_attention",
    },
    "_scaled_dot_product_flash_attention_for_cpu_backward": {
        "MPS": "_scaled_dot_product_attention_math",
        "CUDA": "_scaled_dot_product_efficient_attention_backward",
    },
}
# These may be given tensors of two devices.
CROSSING = {"to", "copy_", "__set__", "_has_compatible_shallow_copy_type"}


@cache
def kernel_table():
    """For each operator of torch, the backends that have a kernel for it."""
    text = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text(encoding="utf-8")
    entries = {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}

    def backends(entry):
        found = {key.strip() for keys in entry.get("dispatch", {}) for key in keys.split(",")}
        if "ufunc_inner_loop" in entry:
            found |= {"CPU", "CUDA"}
        if "structured_delegate" in entry:
            found |= backends(entries[entry["structured_delegate"]])
        return found or {"CompositeImplicitAutograd"}

    return {name: backends(entry) for name, entry in entries.items()}


def has_kernel(operator, backend):
    operator = COUNTERPARTS.get(operator, {}).get(backend, operator)
    return bool(kernel_table()[operator] & {backend, *COMPOSITES})


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def names_gpu(value):
    return isinstance(value, str | torch.device) and str(value) == str(GPU)


class Operators(TorchDispatchMode):
    """Records the operators that run, and those that an operator without a kernel of its own is made of."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.name().removeprefix("aten::")
        if operator.namespace == "aten" and name in kernel_table():
            self.names.add(name)
            backends = kernel_table()[name]
            # A Scalar overload passes its number on in a form that Python cannot give back.
            if backends <= COMPOSITES and not operator.is_view and ".Scalar" not in name:
                with self:
                    return operator._op_dk(getattr(DispatchKey, min(backends)), *args, **(kwargs or {}))
        return operator(*args, **(kwargs or {}))


class PretendedGpu(TorchFunctionMode):
    """A tensor is on the GPU if its storage is marked so. `faults` gathers what a real one would refuse."""

    def __init__(self):
        super().__init__()
        self.operators, self.faults = Operators(), set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        inputs = tensors_in((args, kwargs))
        involved = any(map(on_gpu, inputs))
        asked = any(map(names_gpu, tree_leaves((args, kwargs))))
        if name == "_parse_to" or function is torch.device or not (involved or asked):
            return function(*args, **kwargs)
        if name == "__get__" and function.__self__ in (Tensor.device, Tensor.is_cpu):
            return GPU if function.__self__ is Tensor.device else False

        self.check_inputs(name, args, kwargs, inputs)
        if name == "cpu" or (name == "to" and "cpu" in map(str, filter(is_device, [*args, *kwargs.values()]))):
            return function(*args, **kwargs).clone()
        args, kwargs = tree_map(lambda value: "cpu" if names_gpu(value) else value, (args, kwargs))
        with self.operators:
            result = function(*args, **kwargs)
        if name == "to" and not on_gpu(args[0]):
            result = result.clone()
        if name != "copy_":
            for tensor in tensors_in(result):
                tensor.untyped_storage().on_gpu = True
                if tensor.dtype == torch.float64:
                    self.faults.add(f"{name} makes float64, which MPS lacks")
        return result

    def check_inputs(self, name, args, kwargs, inputs):
        if name in ("numpy", "__array__"):
            self.faults.add("numpy is given a tensor on the GPU")
        if kwargs.get("generator") is not None:
            self.faults.add(f"{name} draws from a generator on the CPU")
        if name in ("__getitem__", "__setitem__") and on_gpu(args[0]):
            inputs = tensors_in(args[2:])  # an index may be on the CPU
        if name not in CROSSING and any(tensor.dim() and not on_gpu(tensor) for tensor in inputs):
            self.faults.add(f"{name} is given a tensor that was left on the CPU")

    def problems(self):
        lacking = [
            f"{name} has no kernel for {backend}"
            for name in self.operators.names
            for backend in ("MPS", "CUDA")
            if not has_kernel(name, backend)
        ]
        return sorted([*self.faults, *lacking])


def is_device(value):
    return isinstance(value, str | torch.device)


@pytest.fixture
def gpu(monkeypatch):
    """`with gpu() as run:` makes the pretended GPU the fastest device, and checks at the end what ran on it."""
    monkeypatch.setattr(runtime, "devices", lambda: [GPU.type, "cpu"])

    @contextmanager
    def running():
        with PretendedGpu() as pretended:
            yield pretended.operators.names
        assert pretended.problems() == []

    yield running
    loading._shared.cache_clear()


@pytest.mark.parametrize(
    ("work", "problem"),
    [
        (lambda x: x.take(x.long()), "take has no kernel for MPS"),
        (lambda x: x.histogram(), "histogram.bin_ct has no kernel for CUDA"),
        (lambda x: x.double(), "double makes float64, which MPS lacks"),
        (lambda x: x + torch.ones(2), "add is given a tensor that was left on the CPU"),
        (lambda x: torch.ones(2)[x.long()], "__getitem__ is given a tensor that was left on the CPU"),
        (lambda x: x.numpy(), "numpy is given a tensor on the GPU"),
        (lambda x: x.normal_(generator=torch.Generator()), "normal_ draws from a generator on the CPU"),
    ],
)
def test_the_pretended_gpu_refuses_what_a_real_one_would(work, problem):
    with PretendedGpu() as pretended:
        work(torch.ones(2).to(GPU))
    assert pretended.problems() == [problem]


@pytest.mark.parametrize(
    "model", ["bundled", Path(__file__).parents[1] / "saved" / "eyelm-1"], ids=["bundled", "format 1"]
)
def test_stored_models_score_and_simulate(gpu, study, model):
    expected = EyeLM.load(model).score(study, language="none", device="cpu", cache=False)
    with gpu() as operators:
        eyelm = EyeLM.load(model)
        pd.testing.assert_frame_equal(eyelm.score(study, language="none", cache=False), expected, atol=1e-4)
        eyelm.simulate(TEXTS, 2, language="none")
        eyelm.simulate(TEXTS, 1, language="none", greedy=True)
    assert {"_cummax_helper", "erfinv"} <= operators


@pytest.mark.parametrize("mode", ["compact", "full", "frozen", "lora"])
def test_eyelm_trains_adapts_and_simulates(gpu, study, tiny_lm, tmp_path, monkeypatch, mode):
    monkeypatch.setattr("eyetools.eyelm.train._ADAPTING_STEPS", 1)
    monkeypatch.setattr("eyetools.eyelm.simulate.MOST_FIXATIONS_A_WORD", -12)  # ends a simulation after two steps
    with gpu() as operators:
        eyelm = EyeLM.train(study, tmp_path, mode=mode, lm=tiny_lm, reader_vectors=True, max_steps=1, cache=False)
        eyelm.adapt(study).simulate(TEXTS, 2)
    assert {"_fused_adamw_", "_log_softmax_backward_data"} <= operators


def test_the_features_of_language_models(gpu, tiny_lm, tiny_bert):
    add = ["surprisal", "lm_entropy", "masked_surprisal", "cosine", "cosine_additive", "lm_cosine"]
    options = {"add": add, "lm": tiny_lm, "bert": tiny_bert, "cache": False}
    expected = eyetools.features(TEXTS, device="cpu", **options)
    with gpu() as operators:
        pd.testing.assert_frame_equal(eyetools.features(TEXTS, **options), expected, atol=1e-4)
    assert {"exp2", "nll_loss_forward"} <= operators


@pytest.mark.parametrize("architecture", ["LlamaForCausalLM", "OPTForCausalLM"])
def test_surprisal_of_other_architectures(gpu, make_tiny, architecture):
    lm = make_tiny(architecture, "openai-community/gpt2", intermediate_size=16, num_hidden_layers=1)
    with gpu() as operators:
        eyetools.features(TEXTS, add="surprisal", lm=lm, cache=False)
    assert "exp2" in operators


def test_a_gpu_can_be_hidden(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setenv("EYETOOLS_NO_GPU", "")
    assert "mps" in runtime.devices()
    monkeypatch.setenv("EYETOOLS_NO_GPU", "1")
    assert runtime.Runtime().torch_device() == "cpu"


def test_cmcl_keeps_its_own_network_on_the_cpu(gpu):
    cues, states, sizes = np.ones((4, 2)), np.ones((4, 3)), np.array([2, 2])
    with gpu() as operators:
        run_network(train_network(cues, states, sizes, np.ones((4, 5)), np.ones(5), 2, 0), cues, states, sizes)
    assert not operators


def test_cmcl_takes_its_states_from_the_gpu(gpu, tiny_bert):
    sentences, encoder = [Text(tuple(text.split())) for text in TEXTS], loading.locate(tiny_bert)
    expected = encoder_states(sentences, encoder, runtime.Runtime("cpu"))
    with gpu() as operators:
        np.testing.assert_allclose(encoder_states(sentences, encoder, runtime.Runtime()), expected, atol=1e-4)
    assert "native_layer_norm" in operators
