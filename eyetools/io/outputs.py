"""Writing files and folders whole or not at all. Each is written in a scratch folder, and then moved into place."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from ..messages import InputError
from ..paths import user_path
from .ownership import LIST_FILE, check_folder, locked, write_list, written_in

# The part of a path that `Outputs._new_scratch_folder` adds. Messages leave it out.
_SCRATCH_PART = re.compile(r"[/\\]\.eyetools-[^/\\]+([/\\]new)?")


class _Move(NamedTuple):
    source: Path
    target: Path


@dataclass(frozen=True)
class _OutputFolder:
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
        self._folders: list[_OutputFolder] = []
        self._at_work_on = Path()  # for an error that names no file

    def file(self, path: str | Path) -> Path:
        """The scratch path of an output file."""
        target = user_path(path).resolve()  # so that a link keeps pointing at the output
        if target.exists() and not target.is_file():
            raise InputError(f"{path} is not an ordinary file, and cannot be replaced. Choose another name.")
        self._at_work_on = target
        scratch = self._new_scratch_folder(target.parent) / Path(path).name
        self._files.append(_Move(scratch, target))
        return scratch

    def folder(self, path: str | Path, kind: str, inputs: Iterable[str | Path] = ()) -> Path:
        """An empty scratch folder, whose files take the place of the last output of this `kind` in an output folder.

        Every other file there stays. If one is in the way, or is among the `inputs`, nothing is written.
        """
        inputs = tuple(inputs)
        check_folder(path, kind, (), inputs)
        target = user_path(path).resolve()
        self._at_work_on = target
        if target.exists():
            scratch = self._new_scratch_folder(target)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch = self._new_scratch_folder(target.parent) / target.name
            scratch.mkdir()
        self._folders.append(_OutputFolder(scratch, target, kind, inputs))
        return scratch

    def _new_scratch_folder(self, parent: Path) -> Path:
        """A folder for new files, inside a hidden one where the old files wait until all is done."""
        # Not a TemporaryDirectory: on Windows, the files moved out of one would stay closed to every other user.
        hidden = parent / f".eyetools-{secrets.token_hex(4)}"
        hidden.mkdir()
        self._cleanup.callback(shutil.rmtree, hidden, ignore_errors=True)
        (hidden / "new").mkdir()
        return hidden / "new"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            if error is None:
                try:
                    self._check_whole()
                    self._move_into_place()
                except OSError as failure:
                    raise self._not_written(failure) from failure
            elif isinstance(error, OSError) and _may_concern_an_output(error):
                raise self._not_written(error) from error

    def _not_written(self, error: OSError) -> InputError:
        name = _SCRATCH_PART.sub("", str(error.filename or self._at_work_on))
        return InputError(
            f"{name} could not be written ({error.strerror or error}). "
            "Check the disk and the permissions, and close the file if it is open."
        )

    def _check_whole(self) -> None:
        files = [move.source for move in self._files]
        for folder in self._folders:
            files += sorted(folder.scratch.iterdir())
        for file in files:
            self._at_work_on = file
            _check_disk_had_room(file)

    def _move_into_place(self) -> None:
        """Old files go before any new one comes, so that not even a kill can leave a mixture of two outputs."""
        arrivals = list(self._files)
        removals = []
        is_lone_file = len(self._files) == 1 and not self._folders
        if not is_lone_file:  # a lone file replaces its old one in a single step
            removals = [_Move(target, scratch.with_name(".old")) for scratch, target in self._files if target.exists()]
        with ExitStack() as locks:
            for folder in self._folders:
                self._at_work_on = folder.target
                if folder.target.exists():
                    locks.enter_context(locked(folder.target))
                    arrivals += _moves_into(folder)
                    removals += _moves_out_of(folder)
                else:
                    write_list(folder.scratch, folder.target, folder.kind)
                    arrivals.append(_Move(folder.scratch, folder.target))
            for scratch, target in arrivals:
                if target.is_file():
                    shutil.copymode(target, scratch)
            _move_all_or_none(removals + arrivals)


def _may_concern_an_output(error: OSError) -> bool:
    """A full disk names no file. An error about some other file, such as an input, is not ours to explain."""
    return not error.filename or bool(_SCRATCH_PART.search(str(error.filename)))


def _check_disk_had_room(path: Path) -> None:
    """R only warns on a full disk. Detect it by trying to append a byte."""
    with path.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.write(b"\0")
        file.truncate(size)
        os.fsync(file.fileno())


def _moves_into(folder: _OutputFolder) -> list[_Move]:
    """The moves that put the new files and their list into a folder that exists. A file in the way is an error."""
    names = sorted(file.name for file in folder.scratch.iterdir())
    check_folder(folder.target, folder.kind, names, folder.inputs)
    write_list(folder.scratch, folder.target, folder.kind)
    return [_Move(folder.scratch / name, folder.target / name) for name in (LIST_FILE, *names)]


def _moves_out_of(folder: _OutputFolder) -> list[_Move]:
    """The moves that take the earlier output of the same kind out of a folder."""
    names = [*written_in(folder.target).get(folder.kind, ()), LIST_FILE]
    files = [folder.target / name for name in names]
    return [_Move(file, folder.scratch.with_name(f".old-{file.name}")) for file in files if file.exists()]


def _move_all_or_none(moves: list[_Move]) -> None:
    """A move can fail after all checks have passed, as on Windows when Excel has the file open."""
    with ExitStack() as undo:
        for move in moves:
            move.source.replace(move.target)
            undo.callback(_move_back, move)
        undo.pop_all()


def _move_back(move: _Move) -> None:
    with suppress(OSError):
        move.target.replace(move.source)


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
