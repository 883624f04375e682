"""Replacing an output whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


def check_output(
    path: str | Path | None, inputs: Iterable[str | Path] = (), suffixes: Iterable[str] | None = TABLE_SUFFIXES
) -> None:
    """Refuse an output that cannot be written or would replace an input. Call it before long work.

    With `suffixes=None` any name will do, a folder's too.
    """
    if path is None:
        return
    path = Path(path).expanduser()
    if suffixes is not None and path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write, such as {path / 'table.csv'}.")
    if suffixes is not None and path.suffix.lower() not in (allowed := list(suffixes)):
        raise InputError(f"Cannot tell a format from the name {path}. End it in one of: {', '.join(allowed)}.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} into. Create it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: permission denied. Choose another name or folder.")
    sources = [Path(source) for source in inputs if Path(source).exists()]
    for target in (path, Path(f"{path}.json")):
        if target.exists() and any(target.samefile(source) for source in sources):
            raise InputError(
                f"{target} is also an input, and would be overwritten. Choose another name for the output."
            )


def check_output_folder(folder: str | Path) -> None:
    """Refuse a folder that cannot be made or written. Call it before long work."""
    path = Path(folder).expanduser().absolute()
    there = next(place for place in (path, *path.parents) if place.exists())
    if not there.is_dir():
        raise InputError(f"{there} is a file, but the output is a folder. Choose another name.")
    if not os.access(there, os.W_OK):
        raise InputError(f"{there} cannot be written: permission denied. Choose another folder.")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    name, path = Path(path).name, Path(path).expanduser().resolve()  # a link keeps pointing at the output
    with _naming_failure(path), tempfile.TemporaryDirectory(prefix=".eyetools-", dir=path.parent) as folder:
        scratch = Path(folder) / name
        yield scratch
        if path.is_file():
            shutil.copymode(path, scratch)
        scratch.replace(path)


@contextmanager
def replacing_folder(folder: str | Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` only if the block succeeds. Other files there stay."""
    check_output_folder(folder)
    folder = Path(folder).expanduser().resolve()
    existed = folder.exists()
    with _naming_failure(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".eyetools-", dir=folder if existed else folder.parent) as place:
            scratch = Path(place) / "new"
            scratch.mkdir()
            yield scratch
            if not existed:
                scratch.replace(folder)
                return
            for item in sorted(scratch.iterdir()):
                if (folder / item.name).is_dir():
                    (folder / item.name).replace(Path(place) / f"old-{item.name}")
                item.replace(folder / item.name)


@contextmanager
def _naming_failure(path: Path) -> Iterator[None]:
    """Name the output in a failure, since the scratch file means nothing to the user."""
    try:
        yield
    except OSError as error:
        if error.filename and ".eyetools-" not in str(error.filename):
            raise
        raise InputError(
            f"{path} could not be written ({error.strerror or error}). "
            "Check the disk and the permissions, and close the file if it is open."
        ) from error
