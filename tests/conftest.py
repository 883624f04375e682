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

    if sys.platform == "win32":
        pytest.skip("torch's build for Windows lacks libuv, which torchrun needs")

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


@pytest.fixture(scope="session")
def rule_readers():
    """Make a corpus of simulated readers who follow a known rule, one for each probability in `skips`.

    They read from left to right and skip a two-letter word with that probability. A fixation lasts about
    120 ms plus 15 a letter, and lands about 40% into the word's area.
    """
    import numpy as np
    import pandas as pd

    import eyetools

    long, short = ["apple", "garden", "whisper", "tables", "north", "village", "clever", "stone"], ["of", "at", "in"]

    def make(skips=(0.8,) * 8, seed=0, prefix="r"):
        random = np.random.default_rng(seed)
        shapes = [random.permutation([0, 0, 0, 1, 1]) for _ in range(20)]
        sentences = [
            [random.choice(pool) for kind in shape for pool in ([long, short] if kind else [long])] for shape in shapes
        ]
        sentences = [[*words, f"{random.choice(long)}."] for words in sentences]
        rows = [
            (f"{prefix}{reader}", str(text), index, len(word.strip(".")), len(word) + (index > 1))
            for reader, skip in enumerate(skips)
            for text, words in enumerate(sentences, 1)
            for index, word in enumerate(words, 1)
            if len(word) > 2 or random.random() > skip
        ]
        table = pd.DataFrame(rows, columns=["reader_id", "text_id", "word_index", "letters", "width"])
        table["fixation_index"] = table.groupby(["reader_id", "text_id"]).cumcount() + 1
        table["duration"] = ((120 + 15 * table.pop("letters")) * random.lognormal(0, 0.1, len(table))).round()
        table["landing"] = (table.pop("width") * random.normal(0.4, 0.1, len(table))).round(2)
        words = eyetools.read_corpus([" ".join(words) for words in sentences]).words
        return eyetools.read_corpus({"words": words, "fixations": table})

    return make
