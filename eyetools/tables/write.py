"""Writing outputs whole or not at all."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..version import __version__

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


def provenance(*packages: str) -> dict[str, str]:
    """The versions of eyetools, Python and some installed packages, for the record of an output."""
    return {"eyetools": __version__, "python": sys.version.split()[0]} | {p: metadata.version(p) for p in packages}


def check_output(
    path: str | Path | None, inputs: Iterable[str | Path] = (), suffixes: Iterable[str] | None = TABLE_SUFFIXES
) -> None:
    """Refuse an output that cannot be written or would replace an input. Call it before long work."""
    if path is None:
        return
    path = Path(path)
    if suffixes is not None and path.suffix.lower() not in (allowed := list(suffixes)):
        raise InputError(f"Cannot tell a format from the name {path}. End it in one of: {', '.join(allowed)}.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} into. Create it first.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Choose another name for the output.")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    path = Path(path)
    with tempfile.TemporaryDirectory(prefix=".eyetools-", dir=path.parent) as scratch:
        yield Path(scratch) / path.name
        (Path(scratch) / path.name).replace(path)


@contextmanager
def replacing_folder(folder: str | Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` only if the block succeeds. Other files there stay."""
    folder = Path(folder).absolute()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".eyetools-", dir=folder.parent) as scratch:
        yield Path(scratch)
        folder.mkdir(exist_ok=True)
        for file in Path(scratch).iterdir():
            shutil.move(file, folder / file.name)


def write_table(table: pd.DataFrame, path: str | Path | None, record: dict[str, Any] | None = None) -> None:
    """Write a table in the format its name asks for, with `record` as JSON beside it. No path means standard output."""
    if path is None:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    check_output(path)
    with replacing(path) as scratch:
        if scratch.suffix == ".parquet":
            table.to_parquet(scratch, index=False)
        else:
            table.to_csv(scratch, index=False, sep="\t" if scratch.suffix == ".tsv" else ",", lineterminator="\n")
    if record is not None:
        with replacing(f"{path}.json") as scratch:
            scratch.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
