"""Writing outputs whole or not at all, and tables as CSV, TSV, Parquet or a workbook."""

import csv
import io
import json
import math
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..messages import InputError
from ..paths import user_path
from ..version import __version__
from .columns import as_text
from .ownership import LIST_FILE, check_folder, list_files, locked, written_in

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_SCRATCH = re.compile(r"[/\\]\.eyetools-[^/\\]+([/\\]new)?")
_CHUNK_CELLS, _CHUNK_ROWS = 100_000, 500
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767

_Move = tuple[Path, Path]


def check_output(
    path: str | Path | None, inputs: Iterable[str | Path] = (), suffixes: Iterable[str] | None = TABLE_SUFFIXES
) -> None:
    """Refuse an output that cannot be written or would replace an input. Call it before long work.

    With `suffixes=None` any name will do, a folder's too.
    """
    if path is None:
        return
    path = user_path(path)
    if suffixes is not None and path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write, such as {path / 'table.csv'}.")
    if suffixes is not None and path.suffix.lower() not in (allowed := list(suffixes)):
        raise InputError(f"Cannot tell a format from the name {path}. End it in one of: {', '.join(allowed)}.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} into. Create it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: permission denied. Choose another name or folder.")
    sources = [user_path(source) for source in inputs]
    for target in (path, Path(f"{path}.json")):
        if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
            raise InputError(
                f"{target} is also an input, and would be overwritten. Choose another name for the output."
            )


@dataclass(frozen=True)
class _Folder:
    scratch: Path
    target: Path
    kind: str
    inputs: tuple[str | Path, ...]


class Outputs:
    """Outputs that replace their old files together, and only once all of them are whole on the disk.

    Inside a `with` block, `file` and `folder` give scratch paths, to which Python, R or any library may write. If the
    block or a check fails, the old files stay, and the error names the output.
    """

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._files: list[_Move] = []
        self._folders: list[_Folder] = []
        self._current = Path()

    def file(self, path: str | Path) -> Path:
        """The scratch path of an output file."""
        target = user_path(path).resolve()  # a link keeps pointing at the output
        if target.exists() and not target.is_file():
            raise InputError(f"{path} is not an ordinary file, and cannot be replaced. Choose another name.")
        self._files.append((self._scratch(target, target.parent) / Path(path).name, target))
        return self._files[-1][0]

    def folder(self, path: str | Path, kind: str, inputs: Iterable[str | Path] = ()) -> Path:
        """An empty scratch folder, whose files take the place of the last output of this `kind` in an output folder.

        Every other file there stays. If one is in the way, or is among the `inputs`, nothing is written.
        """
        inputs = tuple(inputs)
        check_folder(path, kind, (), inputs)
        target = self._current = user_path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = (
            self._scratch(target, target) if target.exists() else self._scratch(target, target.parent) / target.name
        )
        scratch.mkdir(exist_ok=True)
        self._folders.append(_Folder(scratch, target, kind, inputs))
        return scratch

    def _scratch(self, target: Path, place: Path) -> Path:
        self._current = target
        # Not a TemporaryDirectory: on Windows, the files moved out of one would stay closed to every other user.
        folder = place / f".eyetools-{secrets.token_hex(4)}"
        folder.mkdir()
        self._cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        (folder / "new").mkdir()
        return folder / "new"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            try:
                if error is None:
                    self._replace()
            except OSError as failure:
                raise self._failure(failure) from failure
            if isinstance(error, OSError) and (not error.filename or _SCRATCH.search(str(error.filename))):
                raise self._failure(error) from error

    def _failure(self, error: OSError) -> InputError:
        return InputError(
            f"{_SCRATCH.sub('', str(error.filename or self._current))} could not be written "
            f"({error.strerror or error}). Check the disk and the permissions, and close the file if it is open."
        )

    def _replace(self) -> None:
        in_folders = [file for folder in self._folders for file in sorted(folder.scratch.iterdir())]
        for file in [*(scratch for scratch, _ in self._files), *in_folders]:
            self._current = file
            _check_whole(file)
        moves = list(self._files)
        # Old files go before any new one comes, so that not even a kill can leave a mixture of two outputs.
        removals = [(target, scratch.with_name(".old")) for scratch, target in moves if target.exists()]
        if len(moves) == 1 and not self._folders:
            removals = []
        with ExitStack() as locks:
            for folder in self._folders:
                self._current = folder.target
                if folder.target.exists():
                    locks.enter_context(locked(folder.target))
                    gone, new = _merged(folder)
                    removals, moves = removals + gone, moves + new
                else:
                    list_files(folder.scratch, folder.target, folder.kind)
                    moves.append((folder.scratch, folder.target))
            for scratch, target in moves:
                if target.is_file():
                    shutil.copymode(target, scratch)
            with ExitStack() as undo:  # on Windows, a file that is open in Excel fails only here
                for source, target in [*removals, *moves]:
                    source.replace(target)
                    undo.callback(_move_back, target, source)
                undo.pop_all()


def _merged(folder: _Folder) -> tuple[list[_Move], list[_Move]]:
    """The moves that take an earlier output out of a folder, and those that put the new one in."""
    names = sorted(file.name for file in folder.scratch.iterdir())
    check_folder(folder.target, folder.kind, names, folder.inputs)
    list_files(folder.scratch, folder.target, folder.kind)
    earlier = [folder.target / name for name in (*written_in(folder.target).get(folder.kind, ()), LIST_FILE)]
    removals = [(file, folder.scratch.with_name(f".old-{file.name}")) for file in earlier if file.exists()]
    return removals, [(folder.scratch / name, folder.target / name) for name in (LIST_FILE, *names)]


def _move_back(source: Path, target: Path) -> None:
    with suppress(OSError):
        source.replace(target)


def _check_whole(path: Path) -> None:
    """R only warns on a full disk. Detect it by trying to append a byte."""
    with path.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.write(b"\0")
        file.truncate(size)
        os.fsync(file.fileno())


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """`Outputs` for one file: yield its scratch path."""
    with Outputs() as outputs:
        yield outputs.file(path)


@contextmanager
def replacing_folder(folder: str | Path, kind: str, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """`Outputs` for one folder: yield its scratch folder."""
    with Outputs() as outputs:
        yield outputs.folder(folder, kind, inputs)


def provenance(*packages: str) -> dict[str, str]:
    """The versions of eyetools, Python and some installed packages, for the record of an output."""
    return {"eyetools": __version__, "python": sys.version.split()[0]} | {p: metadata.version(p) for p in packages}


def write_table(table: pd.DataFrame, path: str | Path | None, record: dict[str, Any] | None = None) -> None:
    """Write a table in the format its name asks for, with `record` as JSON beside it. No path means standard output.

    Text is UTF-8, a missing value is an empty cell, and whole numbers have no `.0`.
    """
    if path is None:
        _print(table)
        return
    check_output(path)
    with Outputs() as outputs:
        scratch = outputs.file(path)
        suffix = scratch.suffix.lower()
        if suffix == ".parquet":
            _write_parquet(table, scratch)
        elif suffix == ".xlsx":
            _write_workbook(table, scratch)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                file.writelines(_delimited(table, "\t" if suffix == ".tsv" else ","))
        if record is not None:
            write_json(record, outputs.file(f"{path}.json"))


def write_json(content: dict[str, Any], path: Path) -> None:
    """Write a record, which may hold paths and numpy's numbers."""
    text = json.dumps(content, indent=2, ensure_ascii=False, default=_plain)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _print(table: pd.DataFrame) -> None:
    sys.stdout.flush()
    # Bytes, so that the locale cannot change the encoding. Notebooks and R offer only text.
    binary = getattr(sys.stdout, "buffer", None)
    for chunk in _delimited(table, ","):
        if binary is None:
            sys.stdout.write(chunk)
        else:
            binary.write(chunk.encode())
    sys.stdout.flush()


def _delimited(table: pd.DataFrame, separator: str) -> Iterator[str]:
    size = max(_CHUNK_ROWS, _CHUNK_CELLS // max(1, table.shape[1]))
    for start in range(0, len(table) or 1, size):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        writer.writerows([table.columns] if start == 0 else [])
        writer.writerows(zip(*(_cells(v) for _, v in table.iloc[start : start + size].items()), strict=True))
        yield text.getvalue()


def _cells(values: pd.Series) -> list[str | None]:
    if pd.api.types.is_float_dtype(values) or pd.api.types.is_integer_dtype(values):
        array = pa.array(values, from_pandas=True)
        text = array.cast(pa.string())
        if pa.types.is_floating(array.type):  # Arrow would write 12000000000.0 as 1.2e+10
            whole = pc.and_(pc.equal(array, pc.floor(array)), pc.less(pc.abs(array), 2.0**53))
            text = pc.if_else(whole, array.cast(pa.int64(), safe=False).cast(pa.string()), text)
    elif pd.api.types.infer_dtype(values) == "boolean":  # R would read True as text
        text = pc.if_else(pa.array(values.astype("boolean")), "TRUE", "FALSE")
    else:
        text = pa.array(as_text(values), from_pandas=True)
    return text.to_numpy(zero_copy_only=False).tolist()


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    mixed = [n for n in table if table[n].dtype == object and "mixed" in pd.api.types.infer_dtype(table[n])]
    table = table.copy(deep=False)
    for name in mixed:
        table[name] = as_text(table[name])
    table.attrs = {}
    table.to_parquet(path, index=False)


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    if len(table) > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
        raise InputError(
            f"The table has {len(table):,} rows and {table.shape[1]:,} columns, but a sheet of {path.name} holds "
            f"{_SHEET_ROWS:,} and {_SHEET_COLUMNS:,}. Write .csv or .parquet instead."
        )
    content = io.BytesIO()  # a zip file that meets a full disk complains again when it is collected
    try:
        with xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(table.columns):
                _write_cell(sheet, 0, column, str(name))
            for row, values in enumerate(table.itertuples(index=False, name=None), 1):
                for column, value in enumerate(values):
                    if _write_cell(sheet, row, column, value):
                        raise InputError(
                            f"Row {row} of {table.columns[column]} is longer than the {_CELL_CHARACTERS:,} characters "
                            f"that a cell of {path.name} holds. Write .csv or .parquet instead."
                        )
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error
    path.write_bytes(content.getvalue())


def _write_cell(sheet: Any, row: int, column: int, value: object) -> int:
    """Write text as text, never as a formula or a number. Returns xlsxwriter's status, 0 for success."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value)):
        return 0
    if isinstance(value, bool | np.bool_):
        return sheet.write_boolean(row, column, bool(value))
    if isinstance(value, float | np.floating) and math.isfinite(value):
        return sheet.write_number(row, column, float(value))
    if isinstance(value, int | np.integer) and abs(int(value)) < 10**15:  # Excel keeps 15 digits
        return sheet.write_number(row, column, int(value))
    if (text := str(value)).startswith("<r>"):  # xlsxwriter would take it for its own markup
        return sheet.write_rich_string(row, column, *text[:2], text[2:])
    return sheet.write_string(row, column, text)
