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
