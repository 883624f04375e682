"""Loading models and tokenizers. They stay loaded between calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch
import transformers
from transformers.utils import logging

from ..errors import InputError, listing
from .hub import ModelId


@lru_cache(maxsize=8)
def load_tokenizer(model: ModelId) -> Any:
    """The model's tokenizer."""
    tokenizer = _from_pretrained(transformers.AutoTokenizer, model)
    if not getattr(tokenizer, "is_fast", False):
        raise InputError(f"The tokenizer of {model.name} gives no character offsets. Use one with a tokenizer.json.")
    return tokenizer


@lru_cache(maxsize=2)
def load_causal(model: ModelId, device: str, dtype: str) -> Any:
    """A left-to-right language model, shared and never to be trained."""
    return fresh_causal(model, dtype).requires_grad_(False).to(device)


def fresh_causal(model: ModelId, dtype: str = "float32") -> Any:
    """A copy of a left-to-right language model that the caller may change."""
    # The same function, in one kernel instead of eight.
    slow_gelu = model.config().get("activation_function") == "gelu_new"
    options = {"activation_function": "gelu_pytorch_tanh"} if slow_gelu else {}
    network = load_network(transformers.AutoModelForCausalLM, model, dtype, **options)
    # transformers also loads BERT as a "causal" model, which then sees the word it should predict.
    with torch.no_grad():
        first, second = network(input_ids=torch.tensor([[5, 6], [5, 7]])).logits[:, 0].float()
    if not torch.allclose(first, second, atol=1e-5, rtol=1e-4 if dtype == "float32" else 1e-2):
        raise InputError(f"{model.name} sees the words that follow, so it gives no surprisal. Use a model like gpt2.")
    return network


@lru_cache(maxsize=2)
def load_encoder(model: ModelId, device: str, dtype: str) -> Any:
    """A model without its head, shared and never to be trained."""
    return load_network(transformers.AutoModel, model, dtype).requires_grad_(False).to(device)


def context_size(network: Any, tokenizer: Any) -> int:
    """How many tokens the model can take at once."""
    config = network.config.get_text_config()
    stated = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    if not stated:  # recurrent and ALiBi models state no limit
        return min(tokenizer.model_max_length, 2048)
    # RoBERTa's positions start after its padding index.
    padding = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", None)
    return stated - (padding + 1 if padding is not None else 0)


def load_network(kind: Any, model: ModelId, dtype: str, **options: Any) -> Any:
    """A network of some transformers class, refused if it lacks weights."""
    network, report = _from_pretrained(kind, model, dtype=getattr(torch, dtype), output_loading_info=True, **options)
    # transformers fills absent weights with random ones. Only the pooler is never used.
    if absent := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"{model.name} lacks weights that this use needs ({listing(absent, 2)}). Use another model.")
    return network.eval()


def _from_pretrained(kind: Any, model: ModelId, **options: Any) -> Any:
    def load(offline: bool) -> Any:
        revision = None if model.revision.startswith("local-") else model.revision
        # Given a name, the hub's client may go online even for files that it has.
        where = {"local_files_only": True} if offline else {"revision": revision}
        with _hushed(show_downloads=not offline):
            loaded = kind.from_pretrained(
                model.folder if offline else model.name, trust_remote_code=False, **where, **options
            )
        # Without its vocabulary files, a tokenizer loads all the same, knowing only its special tokens.
        if kind is transformers.AutoTokenizer and len(loaded) <= len(loaded.all_special_ids) + 1:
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
def _hushed(show_downloads: bool) -> Iterator[None]:
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars and not show_downloads:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
