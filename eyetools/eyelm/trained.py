"""A trained model: its saved form, and its network once that is needed."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..corpus import Corpus
from ..errors import InputError, listing
from ..notes import note
from ..runtime import Runtime
from ..tables import provenance
from ..text import Text
from .config import Config
from .recipe import Recipe
from .scanpaths import Scanpath
from .stimuli import fingerprint, language_model, prepare
from .storage import Saved

if TYPE_CHECKING:
    from .network import Network


class Trained:
    """What `EyeLM` is built on. It works on scanpaths, and imports torch only when something has to be computed."""

    def __init__(self, saved: Saved, name: str = "unsaved") -> None:
        self.saved, self.name = saved, name
        self._networks: dict[str, Network] = {}

    @classmethod
    def fit(
        cls, corpus: Corpus, paths: Sequence[Scanpath], recipe: Recipe, runtime: Runtime, checkpoint: Path | None = None
    ) -> Self:
        """Train on some of a corpus's trials."""
        from .building import new_network, weights_of
        from .training import fit

        schedule, config = recipe.schedule(), recipe.config(corpus, paths)
        texts = texts_read(corpus, paths)
        stimuli = prepare(texts, config, runtime)
        network = new_network(config, schedule.seed, runtime.torch_device())
        report = fit(network, stimuli, paths, schedule, checkpoint)
        about = {
            "corpus": {"format": corpus.record.get("format"), "simulated": bool(corpus.record.get("simulated"))},
            "readers": len({path.reader_id for path in paths}),
            "fixations": sum(map(len, paths)),
            "longest_text": max(len(text.words) for text in texts.values()),
            "versions": provenance("torch", "transformers"),
        }
        model = cls(Saved(config, weights_of(network), frozenset(map(fingerprint, texts.values())), about | report))
        model._networks[runtime.torch_device()] = network
        return model

    def adapted(self, corpus: Corpus, paths: Sequence[Scanpath], runtime: Runtime) -> Self:
        """A copy that also has a vector for each reader of these trials."""
        import torch
        from safetensors.torch import load, save

        from .adaptation import fit_reader_vectors

        self.require_reader_vectors()
        texts, weights = texts_read(corpus, paths), load(self.saved.weights)
        found = fit_reader_vectors(self.network(runtime), prepare(texts, self.config, runtime), paths)
        if known := [reader for reader in found if reader in self.config.readers]:
            note(f"The model had vectors under {len(known)} of these reader ids ({listing(known)}). They are replaced.")
        vectors = dict(zip(self.config.readers, weights["reader_vectors"], strict=True)) | found
        saved = replace(
            self.saved,
            config=replace(self.config, readers=tuple(vectors)),
            weights=save(weights | {"reader_vectors": torch.stack(list(vectors.values()))}),
            texts=self.saved.texts | set(map(fingerprint, texts.values())),
        )
        return type(self)(saved)

    def require_reader_vectors(self) -> None:
        """Refuse a model that was trained without them."""
        if not self.config.readers:
            raise InputError(f"The EyeLM model ({self.name}) has no reader vectors. Train one with --reader-vectors.")

    @property
    def config(self) -> Config:
        """The network's settings."""
        return self.saved.config

    @cached_property
    def revision(self) -> str:
        """A digest of the settings and the weights."""
        return hashlib.sha256(repr(self.config).encode() + self.saved.weights).hexdigest()[:16]

    def identity(self) -> tuple[Any, ...]:
        """All that its scores depend on besides the trials."""
        return self.revision, self.config.lm and language_model(self.config), provenance("wordfreq")["wordfreq"]

    def record(self) -> dict[str, Any]:
        """What an output's record says of the model."""
        settings = {name: getattr(self.config, name) for name in ("mode", "history", "lm", "lm_revision")}
        return {"name": self.name, "revision": self.revision, **settings}

    def network(self, runtime: Runtime) -> "Network":
        """The network, on the runtime's device."""
        from .building import restored_network

        if (device := runtime.torch_device()) not in self._networks:
            self._networks[device] = restored_network(self.config, self.saved.weights, device)
        return self._networks[device]


def texts_read(corpus: Corpus, paths: Sequence[Scanpath]) -> dict[str, Text]:
    """The texts that these trials read."""
    if not paths:
        raise InputError("There are no trials with fixations on the text to learn from. Check the word_index column.")
    read = {path.text_id for path in paths}
    return {text_id: text for text_id, text in corpus.texts().items() if text_id in read}
