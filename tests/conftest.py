import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from eyetools.cli import main
from hypothesis import settings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora."""
    folder = os.environ.get("EYETOOLS_CORPORA")
    if not folder:
        pytest.skip("EYETOOLS_CORPORA is not set, so the real corpora are not at hand")
    return Path(folder).resolve()


@pytest.fixture
def cli():
    """Run `eyetools ARGS` in this process. The result has exit_code, stdout and stderr."""
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's feature cache, but let them find the models already downloaded."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def make_tiny(tmp_path_factory):
    """Save a tiny random model of some class with a real tokenizer, and give its folder."""
    import torch
    import transformers

    def make(architecture, tokenizer, **settings):
        kind, folder = getattr(transformers, architecture), tmp_path_factory.mktemp(architecture)
        if isinstance(tokenizer, str):
            tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
        torch.manual_seed(0)
        kind(kind.config_class(vocab_size=len(tokenizer), **sizes | settings)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def tiny_lm(make_tiny):
    """A random GPT-2 of two layers and a context of 128 tokens."""
    return make_tiny("GPT2LMHeadModel", "openai-community/gpt2", n_positions=128)


@pytest.fixture(scope="session")
def tiny_bert(make_tiny):
    """A random BERT of three layers and a context of 64 tokens."""
    settings = {"num_hidden_layers": 3, "intermediate_size": 32, "max_position_embeddings": 64}
    return make_tiny("BertForMaskedLM", "google-bert/bert-base-cased", **settings)


@pytest.fixture(scope="session")
def chinese_lm(make_tiny):
    """A random GPT-2 with a BERT tokenizer that knows Chinese, as the Chinese GPT-2 has."""
    return make_tiny("GPT2LMHeadModel", "google-bert/bert-base-multilingual-cased", n_positions=256)


@pytest.fixture
def study():
    """Two readers and two texts, small enough to work out on paper. Reader 01 once looks off the text."""
    import pandas as pd

    words = pd.DataFrame(
        {
            "text_id": ["a"] * 4 + ["b"] * 2,
            "word_index": [1, 2, 3, 4, 1, 2],
            "word": ["Grey", "owls", "hunt", "mice.", "Rain", "fell."],
            "region": ["subject", "subject", "verb", "object", "subject", "verb"],
        }
    )
    fixations = pd.DataFrame(
        [
            ("01", "a", 1, 1, 200, 1.5),
            ("01", "a", 2, 3, 180, 2.0),
            ("01", "a", 3, None, 90, None),
            ("01", "a", 4, 2, 220, 3.0),
            ("01", "a", 5, 4, 250, 2.5),
            ("01", "b", 1, 2, 300, 0.5),
            ("1", "a", 1, 2, 210, 1.0),
            ("1", "a", 2, 2, 190, 4.0),
        ],
        columns=["reader_id", "text_id", "fixation_index", "word_index", "duration", "landing"],
    )
    return {
        "words": words,
        "fixations": fixations,
        "readers": pd.DataFrame({"reader_id": ["01", "1"], "age": [20, 31]}),
    }


@pytest.fixture
def torchrun():
    """Run `eyetools ARGS` as two processes on loopback."""
    import socket
    import subprocess
    import sys

    def run(*args):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port, "-m", "eyetools"]
        command = [sys.executable, "-m", "torch.distributed.run", *map(str, [*launch, *args, "--device", "cpu"])]
        loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        result = subprocess.run(command, env=os.environ | loopback, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stderr
        return result

    return run
