"""What a network is told about the words of a text."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from .. import ranks
from ..errors import InputError
from ..lm import ModelId, locate, word_scores
from ..notes import note
from ..runtime import Runtime
from ..text import Text, bare
from ..wordfeatures.lexical import zipf
from .config import Config


@dataclass(frozen=True, eq=False)
class Stimulus:
    """A text, and words x `Config.inputs`."""

    text: Text
    inputs: np.ndarray

    def __len__(self) -> int:
        return len(self.text.words)


def area_widths(text: Text) -> np.ndarray:
    """Each word's width in letters, with the space before it.

    >>> area_widths(Text(("Owls", "hunt."))).tolist()
    [4.0, 6.0]
    """
    letters = np.array([max(len(word), 1) for word in text.words], dtype=np.float32)
    return letters + text.spaced * (np.arange(len(letters)) > 0)


def fingerprint(text: Text) -> str:
    """A digest by which a model knows a text again, whatever its case, punctuation or id."""
    letters = "".join(char for char in "".join(text.words).casefold() if char.isalnum())
    return hashlib.sha256((letters or " ".join(text.words)).encode()).hexdigest()[:12]


def language_model(config: Config) -> ModelId:
    """The language model that the network was trained with, at that revision."""
    assert config.lm is not None
    if not str(config.lm_revision).startswith("local-"):
        return locate(f"{config.lm}@{config.lm_revision}")
    if not Path(config.lm).is_dir():
        raise InputError(f"This EyeLM needs the language model in {config.lm}. Copy that folder beside the EyeLM's.")
    model = locate(config.lm)
    if model.revision != config.lm_revision:
        note(f"The files of {config.lm} were changed or copied after this EyeLM was trained on it.")
    return model


def prepare_once(texts: Mapping[str, Text], config: Config, runtime: Runtime) -> Callable[[], dict[str, Stimulus]]:
    """`prepare`, put off until the stimuli turn out to be needed."""
    stimuli = cache(partial(prepare, texts, config, runtime))
    if ranks.world_size() > 1:  # the processes share this work, so none may skip it
        stimuli()
    return stimuli


def prepare(texts: Mapping[str, Text], config: Config, runtime: Runtime) -> dict[str, Stimulus]:
    """The stimulus of each text. Equal texts share one."""
    distinct = list(dict.fromkeys(texts.values()))
    words = [word for text in distinct for word in text.words]
    widths = np.concatenate([area_widths(text) for text in distinct])
    columns = {
        "width": np.minimum(widths, 20),
        "inverse_width": 1 / widths,
        "punctuation": np.array([not word.endswith(bare(word)) for word in words]),
        "capital": np.array([bare(word)[:1].isupper() for word in words]),
    }
    if "frequency" in config.inputs:
        columns["frequency"] = zipf(words, config.language)
        if (absent := np.mean(columns["frequency"] == 0)) > 0.25:
            note(
                f"EyeLM reads word frequency, and {absent:.0%} of the words are not in the list for {config.language}. "
                "For another language, train a model with --language, and with --lm for it or --lm none."
            )
    if "surprisal" in config.inputs:
        scores = word_scores(language_model(config), distinct, runtime, boundary_correction=False)
        surprisal, entropy, n_tokens = (np.concatenate(column) for column in zip(*scores, strict=True))
        columns |= {"surprisal": np.log1p(surprisal), "lm_entropy": entropy, "n_tokens": np.log1p(n_tokens)}
    inputs = np.stack([columns[name] for name in config.inputs], axis=1).astype(np.float32)
    parts = np.split(inputs, np.cumsum([len(text.words) for text in distinct])[:-1])
    stimuli = {text: Stimulus(text, part) for text, part in zip(distinct, parts, strict=True)}
    return {text_id: stimuli[text] for text_id, text in texts.items()}
