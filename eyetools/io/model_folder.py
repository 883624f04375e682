"""A trained model as a folder: a JSON file about it, and weights.safetensors. Nothing in it is run as code."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar

from ..messages import InputError
from .outputs import replacing_folder
from .ownership import check_folder
from .write import write_json

Parsed = TypeVar("Parsed")
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class ModelFormat:
    """The folders that the command `made_by` writes. Those up to `version` can be read."""

    made_by: str
    about_file: str
    version: int

    def check(self, folder: str | Path | None) -> None:
        """Refuse a folder in which saving a model would harm a file. Call it before training."""
        check_folder(folder, "model", [WEIGHTS_FILE, self.about_file])

    def write(self, folder: str | Path, about: dict[str, Any], weights: bytes) -> None:
        """Write the folder, or replace the model in it."""
        checks = {"format_version": self.version, "weights_sha256": hashlib.sha256(weights).hexdigest()}
        with replacing_folder(folder, "model") as scratch:
            (scratch / WEIGHTS_FILE).write_bytes(weights)
            write_json(checks | about, scratch / self.about_file)

    def read(self, folder: Path, parse: Callable[[dict[str, Any], bytes], Parsed]) -> Parsed:
        """`parse(about, weights)`, if the folder is whole and not from a later eyetools."""
        if not (folder / self.about_file).is_file():
            raise InputError(f"{folder} has no {self.about_file}. Give a folder that `{self.made_by}` wrote.")
        try:
            about = json.loads((folder / self.about_file).read_bytes())
            if about["format_version"] > self.version:
                raise InputError(f"The model in {folder} comes from a later eyetools. Upgrade eyetools.")
            weights = (folder / WEIGHTS_FILE).read_bytes()
            if hashlib.sha256(weights).hexdigest() != about["weights_sha256"]:
                raise ValueError(f"{WEIGHTS_FILE} does not match its checksum")
            return parse(about, weights)
        except InputError:
            raise
        except (AttributeError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The model in {folder} is damaged ({error}). Copy it whole, or train it again."
            ) from error


def relocated(stored: str, folder: Path) -> str:
    """Where a file or folder that a model names is now. If it has gone, it is looked for in and beside `folder`."""
    # The model may have been saved on another system.
    path = PurePosixPath(stored) if stored.startswith("/") else PureWindowsPath(stored)
    if not path.is_absolute() or Path(stored).exists():
        return stored
    for place in (folder.resolve(), folder.resolve().parent):
        if (place / path.name).exists():
            return str(place / path.name)
    return stored
