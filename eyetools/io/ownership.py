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
    _check_writable(path.absolute())
    written = written_in(path)
    affected = [path / name for name in dict.fromkeys([*names, *written.get(kind, ())])]
    in_the_way = [file for file in affected if os.path.lexists(file)]  # a broken link is in the way too
    sources = [user_path(source) for source in inputs]
    for file in in_the_way:
        if is_among(file, sources):
            raise InputError(f"{file} is also an input, and would be overwritten. Choose another folder.")
    for file in in_the_way:
        reason = _reason_to_keep(file, kind, written)
        if reason:
            raise InputError(f"{file} would be lost, and {reason}. Choose another folder, or move that file away.")


def is_among(file: Path, others: Iterable[Path]) -> bool:
    """Whether a file exists and is one of the others, under whatever name or link."""
    return file.exists() and any(other.exists() and file.samefile(other) for other in others)


def _check_writable(folder: Path) -> None:
    """A folder that does not exist yet will be made inside the nearest one that does."""
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, but the output is a folder. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} cannot be written: permission denied. Choose another folder.")


def _reason_to_keep(file: Path, kind: str, written: Written) -> str | None:
    """Why an output of this kind may not replace a file, or None if it may."""
    owners = [owner for owner, checksums in written.items() if file.name in checksums]
    if not owners:
        return "eyetools has no record of writing it"
    if owners[0] != kind:
        return f"it belongs to the {owners[0]} that eyetools saved there"
    if not file.is_file() or _checksum(file) != written[kind][file.name]:
        return "it has been changed since eyetools wrote it"
    return None


def written_in(folder: Path) -> Written:
    """What eyetools wrote in a folder. Without a list that can be read, every file is the user's."""
    written = {}
    try:
        for kind, checksums in json.loads((folder / LIST_FILE).read_bytes()).items():
            # A name with a path in it could reach outside the folder.
            written[kind] = {name: str(checksum) for name, checksum in checksums.items() if Path(name).name == name}
    except (OSError, ValueError, AttributeError):
        return {}
    return written


def write_list(scratch: Path, folder: Path, kind: str) -> None:
    """Put in `scratch` the list that `folder` must have once the files in `scratch` have moved there."""
    new = {file.name: _checksum(file) for file in sorted(scratch.iterdir())}
    written = {}
    for owner, checksums in written_in(folder).items():
        written[owner] = {name: checksum for name, checksum in checksums.items() if name not in new}
    written[kind] = new
    (scratch / LIST_FILE).write_text(json.dumps(written, indent=2) + "\n", encoding="utf-8")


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
