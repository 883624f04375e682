"""A model at rest, and its folder."""

from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..saved import ModelFormat, relocated
from .config import Config

FORMAT = ModelFormat("eyelm train", "eyelm.json", version=1)
CHECKPOINT_FILE = "checkpoint.safetensors"
BUNDLED = Path(__file__).parents[1] / "data" / "eyelm"


@dataclass(frozen=True)
class Saved:
    """`weights` are safetensors bytes; `texts` are the fingerprints of the texts that the model has seen."""

    config: Config
    weights: bytes = field(repr=False)
    texts: frozenset[str]
    training: dict[str, Any]


def write_model(saved: Saved, folder: str | Path) -> None:
    """Write the folder, or replace the model in it."""
    about = {"config": asdict(saved.config), "training": saved.training, "texts": sorted(saved.texts)}
    FORMAT.write(folder, about, saved.weights)


def read_model(folder: str | Path) -> Saved:
    """The model in a folder."""
    folder = Path(folder).expanduser()
    if (folder / CHECKPOINT_FILE).is_file() and not (folder / FORMAT.about_file).is_file():
        raise InputError(f"The training in {folder} did not finish. Run the same `eyelm train` again to resume it.")
    return FORMAT.read(folder, partial(_parse, folder))


def _parse(folder: Path, about: dict[str, Any], weights: bytes) -> Saved:
    settings: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in about["config"].items()}
    settings["lm"] = settings["lm"] and relocated(settings["lm"], folder)
    return Saved(Config(**settings), weights, frozenset(about["texts"]), about["training"])
