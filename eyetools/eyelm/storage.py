"""A model as a folder: eyelm.json and weights.safetensors."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..tables import replacing_folder
from .config import Config

FORMAT_VERSION = 1
ABOUT_FILE, WEIGHTS_FILE, CHECKPOINT_FILE = "eyelm.json", "weights.safetensors", "checkpoint.safetensors"
BUNDLED = Path(__file__).parents[1] / "data" / "eyelm"


@dataclass(frozen=True)
class Saved:
    """A model at rest. `weights` are safetensors bytes; `texts` are the fingerprints of the texts it has seen."""

    config: Config
    weights: bytes = field(repr=False)
    texts: frozenset[str]
    training: dict[str, Any]


def write_model(saved: Saved, folder: str | Path) -> None:
    """Write the folder, or replace the model in it."""
    about = {
        "format_version": FORMAT_VERSION,
        "config": asdict(saved.config),
        "weights_sha256": hashlib.sha256(saved.weights).hexdigest(),
        "training": saved.training,
        "texts": sorted(saved.texts),
    }
    with replacing_folder(folder) as scratch:
        (scratch / WEIGHTS_FILE).write_bytes(saved.weights)
        (scratch / ABOUT_FILE).write_text(json.dumps(about, indent=1) + "\n", encoding="utf-8")


def read_model(folder: str | Path) -> Saved:
    """Read the folder, and check that it is whole and not from a later eyetools."""
    folder = Path(folder).expanduser()
    if not (folder / ABOUT_FILE).is_file():
        if (folder / CHECKPOINT_FILE).is_file():
            raise InputError(f"The training in {folder} did not finish. Run the same `eyelm train` again to resume it.")
        raise InputError(f"{folder} is not an EyeLM model: it has no {ABOUT_FILE}. Give a folder from `eyelm train`.")
    try:
        about = json.loads((folder / ABOUT_FILE).read_text(encoding="utf-8"))
        newer = about["format_version"] > FORMAT_VERSION
        saved = None if newer else _parse(about, (folder / WEIGHTS_FILE).read_bytes())
    except (ValueError, KeyError, TypeError, AttributeError, OSError) as error:
        raise InputError(f"The EyeLM model in {folder} is damaged ({error}). Copy or train it again.") from error
    if saved is None:
        raise InputError(
            f"The EyeLM model in {folder} has format {about['format_version']}, and this eyetools reads up to "
            f"{FORMAT_VERSION}. Upgrade eyetools."
        )
    return saved


def _parse(about: dict[str, Any], weights: bytes) -> Saved:
    if hashlib.sha256(weights).hexdigest() != about["weights_sha256"]:
        raise ValueError(f"{WEIGHTS_FILE} does not match its checksum")
    settings: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in about["config"].items()}
    return Saved(Config(**settings), weights, frozenset(about["texts"]), about["training"])
