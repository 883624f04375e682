"""Pinning a model's name to one revision, without loading it."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError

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


@dataclass(frozen=True)
class ModelId:
    """A model at one revision: the hub's commit, or a digest of a folder's files."""

    name: str
    revision: str
    folder: Path = field(repr=False, compare=False)

    def config(self) -> dict[str, Any]:
        """The model's config.json."""
        try:
            return json.loads((self.folder / "config.json").read_text(encoding="utf-8"))
        except ValueError as error:
            raise InputError(f"The config.json of {self.name} is damaged. Fetch or save the model again.") from error

    def record(self) -> dict[str, str]:
        """What an output's record says of it."""
        return {"name": self.name, "revision": self.revision}


def locate(name: str | Path) -> ModelId:
    """Find a model by folder, by hub name, or by `name@revision`.

    A downloaded copy is used as it is: that works offline, and values do not move when the hub's copy does.
    """
    if found := downloaded(name):
        return found
    from huggingface_hub import hf_hub_download

    repository, revision = _split(name)
    try:
        folder = Path(hf_hub_download(repository, "config.json", revision=revision)).parent
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's errors
        raise InputError(
            f"The model {name} cannot be had: it is not a folder with a config.json, and it could not be downloaded "
            f"({type(error).__name__}). Check the name on huggingface.co and your connection, or give a folder."
        ) from error
    return ModelId(repository, folder.name, folder)


def downloaded(name: str | Path) -> ModelId | None:
    """The model if it is on this machine. This never uses the network."""
    from huggingface_hub import try_to_load_from_cache

    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if (folder / "config.json").is_file():
        return ModelId(str(folder.resolve()), _digest(folder), folder.resolve())
    repository, revision = _split(name)
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision)
    except ValueError:
        return None
    return ModelId(repository, Path(config).parent.name, Path(config).parent) if isinstance(config, str) else None


def _split(name: str | Path) -> tuple[str, str | None]:
    repository, _, revision = str(name).partition("@")
    return _ALIASES.get(repository, repository), revision or None


def _digest(folder: Path) -> str:
    """Small files count by content. Weights count by size and time, since hashing them takes seconds."""
    digest = hashlib.sha256()
    for file in sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")):
        facts = file.stat()
        small = facts.st_size <= _READ_WHOLE_BYTES
        digest.update(file.name.encode())
        digest.update(file.read_bytes() if small else f"{facts.st_size} {facts.st_mtime_ns}".encode())
    return f"local-{digest.hexdigest()[:16]}"
