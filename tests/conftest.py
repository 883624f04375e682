"""How the tests are run, and the fixtures that all of them may use."""

import os
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner
from eyetools.cli import main
from hypothesis import settings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
# The folders with long files, longest first. The short files then fill the end, and the workers finish together.
SLOW_FOLDERS = [
    "project",
    "analyses",
    "experiments",
    "pinned",
    "mixed",
    "eyelm",
    "cmcl",
    "lm",
    "studies",
    "portability",
]


def is_worker(config):
    return hasattr(config, "workerinput")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Run the whole suite on every core. Tests that are named run in this process, which starts sooner."""
    is_whole_suite = not config.option.file_or_dir
    if is_whole_suite and config.option.numprocesses is None and not is_worker(config):
        config.option.numprocesses = "auto"
    return (yield)


def pytest_configure(config):
    """Set the variables that the workers, and every process that a test starts, inherit."""
    if is_worker(config):
        return
    from huggingface_hub.constants import HF_HOME

    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)

    # Keep the tests out of the user's feature cache, but let them find the models already downloaded.
    # A test that counts, damages or clears the cache's entries must set an XDG_CACHE_HOME of its own.
    cache_folder = tempfile.TemporaryDirectory(prefix="eyetools-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(cache_folder.cleanup)
    patch.setenv("HF_HOME", HF_HOME)
    patch.setenv("XDG_CACHE_HOME", cache_folder.name)

    # In short runs, R loses a sixth of its time to compiling functions and to growing its heap in small steps.
    patch.setenv("R_ENABLE_JIT", "0")
    patch.setenv("R_NSIZE", "6M")
    patch.setenv("R_VSIZE", "128M")

    if config.option.numprocesses:
        # Each worker has one core. torch and xgboost follow OpenMP's variable, and the tokenizers Rayon's.
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"):
            patch.setenv(name, "1")


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of a test's name. A gzip file holds the time, and all workers must collect the same names."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(config, items):
    def rank(item):
        folder = item.path.parent
        if folder.parent.name == "tests" and folder.name in SLOW_FOLDERS:
            return SLOW_FOLDERS.index(folder.name)
        return len(SLOW_FOLDERS)

    if is_worker(config):
        items.sort(key=rank)


@cache
def find_r():
    """The folder of R's programs, or None."""
    from eyetools.mixed.installation import r_home

    home = r_home()
    return home / "bin" if home else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_r") and find_r() is None:
        pytest.skip("R is not installed")


@pytest.fixture(scope="session")
def r_bin():
    """The folder of R and Rscript, which on Windows is not on the PATH."""
    if find_r() is None:
        pytest.skip("R is not installed")
    return find_r()


@pytest.fixture(scope="session")
def r_library(r_bin, tmp_path_factory):
    """A folder for R_LIBS, in which the checkout is installed as an R package."""
    folder = tmp_path_factory.mktemp("library")
    quickly = ["--no-docs", "--no-byte-compile", "--no-test-load"]
    subprocess.run([r_bin / "R", "CMD", "INSTALL", *quickly, "-l", folder, ROOT], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora."""
    folder = os.environ.get("EYETOOLS_CORPORA")
    if not folder:
        pytest.skip("EYETOOLS_CORPORA is not set, so the real corpora are not at hand")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run `eyetools ARGS` in this process. The result has exit_code, stdout and stderr."""
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


@pytest.fixture(scope="session")
def make_tiny(tmp_path_factory):
    """Save a tiny random model of some class with a real tokenizer, and give its folder."""
    import torch
    import transformers

    def make(architecture, tokenizer, **settings):
        model_class = getattr(transformers, architecture)
        folder = tmp_path_factory.mktemp(architecture)
        if isinstance(tokenizer, str):
            tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
        config = model_class.config_class(vocab_size=len(tokenizer), **sizes | settings)
        torch.manual_seed(0)
        model_class(config).save_pretrained(folder)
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

    def make_sentences(random):
        """Twenty sentences of six long words. Two of the first five are followed by a short word."""
        shapes = [random.permutation([0, 0, 0, 1, 1]) for _ in range(20)]
        sentences = []
        for shape in shapes:
            words = []
            for has_short_word in shape:
                words.append(random.choice(long))
                if has_short_word:
                    words.append(random.choice(short))
            sentences.append(words)
        return [[*words, f"{random.choice(long)}."] for words in sentences]

    def fixated_words(words, skip, random):
        """Each fixated word's index, its letters, and the width of its area, which has the space before it."""
        for index, word in enumerate(words, 1):
            if len(word) > 2 or random.random() > skip:
                width = len(word) if index == 1 else len(word) + 1
                yield index, len(word.strip(".")), width

    def make(skips=(0.8,) * 8, seed=0, prefix="r"):
        random = np.random.default_rng(seed)
        sentences = make_sentences(random)
        rows = []
        for reader, skip in enumerate(skips):
            for text, words in enumerate(sentences, 1):
                rows += [(f"{prefix}{reader}", str(text), *word) for word in fixated_words(words, skip, random)]
        table = pd.DataFrame(rows, columns=["reader_id", "text_id", "word_index", "letters", "width"])
        table["fixation_index"] = table.groupby(["reader_id", "text_id"]).cumcount() + 1
        table["duration"] = ((120 + 15 * table.pop("letters")) * random.lognormal(0, 0.1, len(table))).round()
        table["landing"] = (table.pop("width") * random.normal(0.4, 0.1, len(table))).round(2)
        words = eyetools.read_corpus([" ".join(words) for words in sentences]).words
        return eyetools.read_corpus({"words": words, "fixations": table})

    return make
