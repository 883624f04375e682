"""Finding a model by its name, and loading it. Finding one imports no torch. Loaded ones stay between calls."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..messages import InputError, listing
from ..paths import user_path

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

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
_MOST_BYTES_TO_HASH = 16 * 2**20
# The keys under which a config.json may give the number of layers.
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
        Whether to split and tokenize texts by the simpler rules that some stored EyeLM and CMCL models were trained
        with, and need in order to give their values.
    """

    name: str
    revision: str
    folder: Path = field(repr=False, compare=False)
    language: str = "en"
    keep_typography: bool = False
    legacy: bool = False

    @property
    def is_local(self) -> bool:
        """Whether the model is a folder of the user's, and not from the hub."""
        return self.revision.startswith("local-")

    def config(self) -> dict[str, Any]:
        """The model's config.json. For a model of text and images, the settings for text are at the top level."""
        try:
            config = json.loads((self.folder / "config.json").read_text(encoding="utf-8"))
            return config | (config.get("text_config") or {})
        except (ValueError, AttributeError) as error:
            raise InputError(f"The config.json of {self.name} is damaged. Fetch or save the model again.") from error

    def reading(self, language: str, keep_typography: bool = False) -> ModelId:
        """The same model for texts in a language, such as `de`."""
        return replace(self, language=language, keep_typography=keep_typography or self.legacy)

    def record(self) -> dict[str, Any]:
        """What an output's record says of the model."""
        return {"name": self.name, "revision": self.revision}


def locate(name: str | Path, legacy: bool = False) -> ModelId:
    """Find a model by folder, by hub name, or by `name@revision`.

    A downloaded copy is used as it is: that works offline, and values do not move when the hub's copy does.
    """
    model = downloaded(name) or _on_hub(name)
    return replace(model, legacy=legacy, keep_typography=legacy)


def downloaded(name: str | Path) -> ModelId | None:
    """The model if it is on this machine. This never uses the network."""
    from huggingface_hub import try_to_load_from_cache

    folder = user_path(name)
    if (folder / "config.json").is_file():
        return ModelId(str(folder.resolve()), _digest(folder), folder.resolve())
    repository, revision = _split(name)
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision)
    except ValueError:  # the name is not one that the hub allows
        return None
    if not isinstance(config, str):
        return None
    snapshot = Path(config).parent
    return ModelId(repository, snapshot.name, snapshot)


def _on_hub(name: str | Path) -> ModelId:
    from huggingface_hub import hf_hub_download

    repository, revision = _split(name)
    try:
        with _quietly():
            snapshot = Path(hf_hub_download(repository, "config.json", revision=revision)).parent
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's errors
        raise InputError(
            f"The model {name} was not found: it is not a folder with a config.json, and it could not be downloaded "
            f"({type(error).__name__}). Check the name on huggingface.co and your connection, or give a folder."
        ) from error
    return ModelId(repository, snapshot.name, snapshot)


def _split(name: str | Path) -> tuple[str, str | None]:
    """The repository and the revision in `name@revision`."""
    repository, _, revision = str(name).partition("@")
    return _ALIASES.get(repository, repository), revision or None


def _digest(folder: Path) -> str:
    """A folder's revision. Weights count only by their size and time, since hashing them takes seconds."""
    digest = hashlib.sha256()
    files = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    for file in sorted(files, key=lambda path: path.name):  # on Windows, paths would sort without regard to case
        digest.update(file.name.encode())
        status = file.stat()
        if status.st_size <= _MOST_BYTES_TO_HASH:
            digest.update(file.read_bytes())
        else:
            digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
    return f"local-{digest.hexdigest()[:16]}"


def layer_count(model: ModelId) -> int:
    """How many layers the model has above its embeddings, which are layer 0."""
    config = model.config()
    for key in _LAYER_COUNTS:
        if config.get(key):
            return config[key]
    raise InputError(f"The config.json of {model.name} does not say how many layers it has. Use another model.")


@lru_cache(maxsize=8)
def load_tokenizer(model: ModelId) -> PreTrainedTokenizerBase:
    """The model's tokenizer. Its attribute `model_id` tells lm.tokens how to give it texts."""
    tokenizer = _from_pretrained("AutoTokenizer", model)
    if not getattr(tokenizer, "is_fast", False):
        raise InputError(f"The tokenizer of {model.name} gives no character offsets. Use one with a tokenizer.json.")
    tokenizer.model_id = model
    return tokenizer


def load_causal(model: ModelId, device: str, dtype: str) -> PreTrainedModel:
    """A left-to-right language model, shared and never to be trained."""
    return load_shared("AutoModelForCausalLM", model, device, dtype)


def load_encoder(model: ModelId, device: str, dtype: str) -> PreTrainedModel:
    """A model without its head, shared and never to be trained."""
    return load_shared("AutoModel", model, device, dtype)


def load_shared(auto_class: str, model: ModelId, device: str, dtype: str) -> PreTrainedModel:
    """A network of one of transformers' Auto classes, on the fastest kernel. One copy serves all settings of text."""
    return _shared(auto_class, ModelId(model.name, model.revision, model.folder), device, dtype)


@lru_cache(maxsize=3)
def _shared(auto_class: str, model: ModelId, device: str, dtype: str) -> PreTrainedModel:
    from ..compute.kernels import speed_up
    from ..compute.memory import needing_memory

    if auto_class == "AutoModelForCausalLM":
        network = fresh_causal(model, dtype)
    else:
        network = _load_network(auto_class, model, dtype)
    with needing_memory(f"in loading {model.name}", "Use a smaller model"):
        return speed_up(network.requires_grad_(False).to(device))


def fresh_causal(model: ModelId, dtype: str = "float32") -> PreTrainedModel:
    """A copy of a left-to-right language model that the caller may change."""
    overrides = {}
    if model.config().get("activation_function") == "gelu_new":
        overrides["activation_function"] = "gelu_pytorch_tanh"  # the same function, in one kernel instead of eight
    network = _load_network("AutoModelForCausalLM", model, dtype, **overrides)
    # transformers also loads BERT as a "causal" model, which then sees the word that it should predict.
    if _looks_ahead(network, dtype):
        raise InputError(f"{model.name} sees the words that follow, so it gives no surprisal. Use a model like gpt2.")
    return network


def _looks_ahead(network: PreTrainedModel, dtype: str) -> bool:
    """Whether the output at the first token depends on the second."""
    import torch

    with torch.no_grad(), _quietly():
        before_6 = network(input_ids=torch.tensor([[5, 6]])).logits[0, 0].float()
        before_7 = network(input_ids=torch.tensor([[5, 7]])).logits[0, 0].float()
    return not torch.allclose(before_6, before_7, atol=1e-4, rtol=1e-4 if dtype == "float32" else 1e-2)


def context_size(network: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> int:
    """How many tokens the model can take at once."""
    config = network.config.get_text_config()
    stated = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    if not stated:  # recurrent and ALiBi models state no limit
        return min(tokenizer.model_max_length, 2048)
    embeddings = getattr(network.base_model, "embeddings", None)
    padding_index = getattr(embeddings, "padding_idx", None)
    if padding_index is None:
        return stated
    return stated - padding_index - 1  # RoBERTa's positions start after its padding index


def _load_network(auto_class: str, model: ModelId, dtype: str, **overrides: str) -> PreTrainedModel:
    import torch

    # An absent pooler is drawn at random, which must not move the caller's generator.
    with torch.random.fork_rng(devices=[]):
        network, report = _from_pretrained(auto_class, model, dtype=dtype, output_loading_info=True, **overrides)
    # transformers fills absent weights with random ones. That is harmless only for the pooler, which is never used.
    absent = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if absent:
        raise InputError(f"{model.name} lacks weights that this use needs ({listing(absent, 2)}). Use another model.")
    if network.config.is_encoder_decoder or model.config().get("is_encoder_decoder"):
        raise InputError(f"{model.name} is an encoder with a decoder. Use a model like gpt2 or bert-base-cased.")
    return network.eval()


def _from_pretrained(auto_class: str, model: ModelId, **arguments: object) -> Any:
    """Load from the files at hand, and download only if that fails."""
    # Give the folder first: given a name, the hub's client may go online even for files that it has.
    with suppress(Exception):
        return _load(auto_class, model.folder, local_files_only=True, **arguments)
    if auto_class != "AutoTokenizer":
        print(f"Downloading {model.name}. This happens once, and may take some minutes.", file=sys.stderr)
    try:
        return _load(auto_class, model.name, revision=None if model.is_local else model.revision, **arguments)
    except Exception as error:  # a damaged or foreign model fails in any of a dozen libraries
        reason = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"The model {model.name} cannot be loaded: {reason}. "
            "Check that it is of the right kind and complete, and your connection if it is not yet downloaded."
        ) from error


def _load(auto_class: str, source: str | Path, **arguments: object) -> Any:
    import transformers

    with _quietly():
        loaded = getattr(transformers, auto_class).from_pretrained(source, trust_remote_code=False, **arguments)
    # Without its vocabulary files, a tokenizer loads all the same, knowing only its special tokens.
    if auto_class == "AutoTokenizer" and len(loaded) <= len(loaded.all_special_ids) + 1:
        raise FileNotFoundError("its tokenizer's files are missing")
    return loaded


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the warnings and the progress bars of transformers and of the hub's client."""
    from huggingface_hub import logging as hub_logging
    from transformers.utils import logging

    verbosity, hub_verbosity = logging.get_verbosity(), hub_logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    hub_logging.set_verbosity_error()
    if had_bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        hub_logging.set_verbosity(hub_verbosity)
        if had_bars:
            logging.enable_progress_bar()
