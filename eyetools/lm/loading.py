"""Finding a model by its name, and loading it. Finding one imports no torch; loaded ones stay between calls."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..messages import InputError, listing
from ..paths import user_path

# The hub keeps these short names as aliases. Spelling them out saves a second download.
_ALIASES = {
    "gpt2": "openai-community/gpt2",
    "distilgpt2": "distilbert/distilgpt2",
    "bert-base-cased": "google-bert/bert-base-cased",
    "bert-large-cased": "google-bert/bert-large-cased",
    "bert-base-multilingual-cased": "google-bert/bert-base-multilingual-cased",
    "roberta-base": "FacebookAI/roberta-base",
    "xlm-roberta-base": "FacebookAI/xlm-roberta-base",
}
_READ_WHOLE_BYTES = 16 * 2**20
_LAYER_COUNTS = ("num_hidden_layers", "n_layers", "n_layer", "num_layers", "decoder_layers")


@dataclass(frozen=True)
class ModelId:
    """A model at one revision, and how texts are given to it. Its repr goes into the cache's keys.

    Attributes
    ----------
    name, revision, folder
        The revision is the hub's commit, or a digest of a folder's files.
    language, keep_typography
        The code of the texts' language, and whether their quotes and spaces reach the model as typed.
    legacy
        Whether to split and tokenize texts as version 0.1 did, for the models that were trained with it.
    """

    name: str
    revision: str
    folder: Path = field(repr=False, compare=False)
    language: str = "en"
    keep_typography: bool = False
    legacy: bool = False

    def config(self) -> dict[str, Any]:
        """The model's config.json. For a model of text and images, the settings for text are at the top level."""
        try:
            config = json.loads((self.folder / "config.json").read_text(encoding="utf-8"))
            return config | (config.get("text_config") or {})
        except (ValueError, AttributeError) as error:
            raise InputError(f"The config.json of {self.name} is damaged. Fetch or save the model again.") from error

    def reading(self, language: str, keep_typography: bool = False) -> "ModelId":
        """The same model for texts in a language, such as `de`."""
        return replace(self, language=language, keep_typography=keep_typography or self.legacy)

    def record(self) -> dict[str, Any]:
        """What an output's record says of the model."""
        return {"name": self.name, "revision": self.revision}


def locate(name: str | Path, legacy: bool = False) -> ModelId:
    """Find a model by folder, by hub name, or by `name@revision`.

    A downloaded copy is used as it is: that works offline, and values do not move when the hub's copy does.
    """
    return replace(downloaded(name) or _on_hub(name), legacy=legacy, keep_typography=legacy)


def downloaded(name: str | Path) -> ModelId | None:
    """The model if it is on this machine. This never uses the network."""
    from huggingface_hub import try_to_load_from_cache

    folder = user_path(name)
    if (folder / "config.json").is_file():
        return ModelId(str(folder.resolve()), _digest(folder), folder.resolve())
    repository, revision = _split(name)
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision)
    except ValueError:
        return None
    return ModelId(repository, Path(config).parent.name, Path(config).parent) if isinstance(config, str) else None


def _on_hub(name: str | Path) -> ModelId:
    from huggingface_hub import hf_hub_download

    repository, revision = _split(name)
    try:
        with _hushed():
            folder = Path(hf_hub_download(repository, "config.json", revision=revision)).parent
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's errors
        raise InputError(
            f"The model {name} was not found: it is not a folder with a config.json, and it could not be downloaded "
            f"({type(error).__name__}). Check the name on huggingface.co and your connection, or give a folder."
        ) from error
    return ModelId(repository, folder.name, folder)


def _split(name: str | Path) -> tuple[str, str | None]:
    repository, _, revision = str(name).partition("@")
    return _ALIASES.get(repository, repository), revision or None


def _digest(folder: Path) -> str:
    """Small files count by content. Weights count by size and time, since hashing them takes seconds."""
    digest = hashlib.sha256()
    files = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    for file in sorted(files, key=lambda path: path.name):  # on Windows, paths would sort without regard to case
        facts = file.stat()
        small = facts.st_size <= _READ_WHOLE_BYTES
        digest.update(file.name.encode())
        digest.update(file.read_bytes() if small else f"{facts.st_size} {facts.st_mtime_ns}".encode())
    return f"local-{digest.hexdigest()[:16]}"


def layer_count(model: ModelId) -> int:
    """How many layers the model has above its embeddings, which are layer 0."""
    config = model.config()
    if count := next((config[key] for key in _LAYER_COUNTS if config.get(key)), None):
        return count
    raise InputError(f"The config.json of {model.name} does not say how many layers it has. Use another model.")


@lru_cache(maxsize=8)
def load_tokenizer(model: ModelId) -> Any:
    """The model's tokenizer. Its attribute `model_id` tells lm.tokens how to give it texts."""
    tokenizer = _from_pretrained("AutoTokenizer", model)
    if not getattr(tokenizer, "is_fast", False):
        raise InputError(f"The tokenizer of {model.name} gives no character offsets. Use one with a tokenizer.json.")
    tokenizer.model_id = model
    return tokenizer


def load_causal(model: ModelId, device: str, dtype: str) -> Any:
    """A left-to-right language model, shared and never to be trained."""
    return load_shared("AutoModelForCausalLM", model, device, dtype)


def load_encoder(model: ModelId, device: str, dtype: str) -> Any:
    """A model without its head, shared and never to be trained."""
    return load_shared("AutoModel", model, device, dtype)


def load_shared(kind: str, model: ModelId, device: str, dtype: str) -> Any:
    """A network of one of transformers' Auto classes, on the fastest kernel. One copy serves all settings of text."""
    return _shared(kind, ModelId(model.name, model.revision, model.folder), device, dtype)


@lru_cache(maxsize=3)
def _shared(kind: str, model: ModelId, device: str, dtype: str) -> Any:
    from ..compute.kernels import speed_up

    network = fresh_causal(model, dtype) if kind == "AutoModelForCausalLM" else _load_network(kind, model, dtype)
    return speed_up(network.requires_grad_(False).to(device))


def fresh_causal(model: ModelId, dtype: str = "float32") -> Any:
    """A copy of a left-to-right language model that the caller may change."""
    import torch

    # The same function, in one kernel instead of eight.
    slow_gelu = model.config().get("activation_function") == "gelu_new"
    options = {"activation_function": "gelu_pytorch_tanh"} if slow_gelu else {}
    network = _load_network("AutoModelForCausalLM", model, dtype, **options)
    # transformers also loads BERT as a "causal" model, which then sees the word it should predict.
    with torch.no_grad(), _hushed():
        first, second = (network(input_ids=torch.tensor([[5, last]])).logits[0, 0].float() for last in (6, 7))
    if not torch.allclose(first, second, atol=1e-4, rtol=1e-4 if dtype == "float32" else 1e-2):
        raise InputError(f"{model.name} sees the words that follow, so it gives no surprisal. Use a model like gpt2.")
    return network


def context_size(network: Any, tokenizer: Any) -> int:
    """How many tokens the model can take at once."""
    config = network.config.get_text_config()
    stated = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    if not stated:  # recurrent and ALiBi models state no limit
        return min(tokenizer.model_max_length, 2048)
    # RoBERTa's positions start after its padding index.
    padding = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", None)
    return stated - (padding + 1 if padding is not None else 0)


def _load_network(kind: str, model: ModelId, dtype: str, **options: Any) -> Any:
    import torch

    with torch.random.fork_rng(devices=[]):  # an absent pooler is drawn at random, from the caller's generator
        network, report = _from_pretrained(kind, model, dtype=dtype, output_loading_info=True, **options)
    # transformers fills absent weights with random ones. Only the pooler is never used.
    if absent := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"{model.name} lacks weights that this use needs ({listing(absent, 2)}). Use another model.")
    if network.config.is_encoder_decoder or model.config().get("is_encoder_decoder"):
        raise InputError(f"{model.name} is an encoder with a decoder. Use a model like gpt2 or bert-base-cased.")
    return network.eval()


def _from_pretrained(kind: str, model: ModelId, **options: Any) -> Any:
    import transformers

    def load(offline: bool) -> Any:
        revision = None if model.revision.startswith("local-") else model.revision
        # Given a name, the hub's client may go online even for files that it has.
        where = {"local_files_only": True} if offline else {"revision": revision}
        if not offline and kind != "AutoTokenizer":
            print(f"Downloading {model.name}. This happens once, and may take some minutes.", file=sys.stderr)
        with _hushed():
            loaded = getattr(transformers, kind).from_pretrained(
                model.folder if offline else model.name, trust_remote_code=False, **where, **options
            )
        # Without its vocabulary files, a tokenizer loads all the same, knowing only its special tokens.
        if kind == "AutoTokenizer" and len(loaded) <= len(loaded.all_special_ids) + 1:
            raise FileNotFoundError("its tokenizer's files are missing")
        return loaded

    try:
        try:
            return load(offline=True)
        except Exception:
            return load(offline=False)
    except Exception as error:  # a damaged or foreign model fails in any of a dozen libraries
        reason = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"The model {model.name} cannot be loaded: {reason}. "
            "Check that it is of the right kind and complete, and your connection if it is not yet downloaded."
        ) from error


@contextmanager
def _hushed() -> Iterator[None]:
    """Without the warnings and the progress bars of transformers and of the hub's client."""
    from huggingface_hub import logging as hub
    from transformers.utils import logging

    verbosities, bars = (logging.get_verbosity(), hub.get_verbosity()), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    hub.set_verbosity_error()
    if bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosities[0])
        hub.set_verbosity(verbosities[1])
        if bars:
            logging.enable_progress_bar()
