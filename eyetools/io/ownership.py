"""Which files of a folder eyetools may replace or delete: those that it wrote there, and that nobody has edited since.

A hidden file in the folder lists each file's checksum, under the kind of output that it belongs to.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..messages import InputError
from ..paths import user_path

LIST_FILE = ".written-by-eyetools.json"
_LOCK_FILE = ".written-by-eyetools.lock"

# By kind of output, each file's name and checksum.
Written = dict[str, dict[str, str]]


def check_folder(
    folder: str | Path | None, kind: str, names: Iterable[str] = (), inputs: Iterable[str | Path] = ()
) -> None:
    """Refuse a folder in which an output of this `kind` would harm a file. Call it before long work.

    The output writes the files `names`, and takes the place of all the files of an earlier output of its kind.
    """
    if folder is None:
        return
    path = user_path(folder)
    there = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    if not there.is_dir():
        raise InputError(f"{there} is a file, but the output is a folder. Choose another name.")
    if not os.access(there, os.W_OK):
        raise InputError(f"{there} cannot be written: permission denied. Choose another folder.")
    written = written_in(path)
    sources = [user_path(source) for source in inputs]
    files = [path / name for name in dict.fromkeys([*names, *written.get(kind, ())]) if os.path.lexists(path / name)]
    for file in files:
        if file.exists() and any(source.exists() and file.samefile(source) for source in sources):
            raise InputError(f"{file} is also an input, and would be overwritten. Choose another folder.")
    for file in files:
        owner = next((other for other, listed in written.items() if file.name in listed), None)
        if owner is None:
            cause = "eyetools has no record of writing it"
        elif owner != kind:
            cause = f"it belongs to the {owner} that eyetools saved there"
        elif not file.is_file() or _checksum(file) != written[kind][file.name]:
            cause = "it has been changed since eyetools wrote it"
        else:
            continue
        raise InputError(f"{file} would be lost, and {cause}. Choose another folder, or move that file away.")


def written_in(folder: Path) -> Written:
    """What eyetools wrote in a folder. Without a list that can be read, every file is the user's."""
    try:
        stored = json.loads((folder / LIST_FILE).read_bytes())
        return {
            kind: {name: str(checksum) for name, checksum in files.items() if Path(name).name == name}
            for kind, files in stored.items()
        }
    except (OSError, ValueError, AttributeError):
        return {}


def list_files(scratch: Path, folder: Path, kind: str) -> None:
    """Put in `scratch` the list that `folder` must have once the files in `scratch` have moved there."""
    new = {file.name: _checksum(file) for file in sorted(scratch.iterdir())}
    others = {
        other: {name: checksum for name, checksum in files.items() if name not in new}
        for other, files in written_in(folder).items()
    }
    (scratch / LIST_FILE).write_text(json.dumps(others | {kind: new}, indent=2) + "\n", encoding="utf-8")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs from saving into a folder."""
    lock = folder / _LOCK_FILE
    try:
        lock.touch(exist_ok=False)
    except FileExistsError as error:
        raise InputError(
            f"Another run is saving into {folder}. Choose another folder. If none is running, delete {lock}."
        ) from error
    try:
        yield
    finally:
        lock.unlink()


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
