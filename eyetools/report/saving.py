"""The one way to save results. Either every file asked for is written, or none is changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

import pandas as pd

from ..io import (
    FIGURE_SUFFIXES,
    TABLE_SUFFIXES,
    Outputs,
    check_folder,
    check_output,
    fits_a_sheet,
    write_json,
    write_sheets,
    write_table,
)
from ..messages import InputError
from ..paths import user_path
from . import render
from .document import Document

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The forms of a report that hold their figures.
ILLUSTRATED_SUFFIXES = (".html", ".docx")
# A folder's tables, for those who open them in a spreadsheet.
WORKBOOK = "tables.xlsx"
USUAL_SUFFIXES = (*TABLE_SUFFIXES, *render.SUFFIXES, *FIGURE_SUFFIXES)


@dataclass(frozen=True)
class Manuscript:
    """A document whose LaTeX form compiles by itself. That of a plain `Document` is a part to `\\input`."""

    document: Document


# What a file can hold. Its name picks the form, such as csv or xlsx for a table. A dict is written as JSON.
Content = Union[pd.DataFrame, Document, Manuscript, "Figure", dict[str, Any], str, bytes]


@dataclass(frozen=True)
class Folder:
    """The files of a folder, by name. They replace those of an earlier result of that `kind`, and other files stay.

    With `has_workbook`, its tables are also the sheets of `WORKBOOK`.
    """

    kind: str
    files: Mapping[str, Content]
    has_workbook: bool = False

    @property
    def sheets(self) -> dict[str, pd.DataFrame]:
        """Its tables, for the workbook. One that is too long for a sheet is only in its own file."""
        tables = {Path(name).stem: table for name, table in self.files.items() if isinstance(table, pd.DataFrame)}
        return {name: table for name, table in tables.items() if fits_a_sheet(table)}


def save(targets: Mapping[Path, Content | Folder], inputs: Sequence[str | Path] = ()) -> None:
    """Write each content to its path. No file among the `inputs` is replaced."""
    with Outputs() as outputs:
        for path, content in targets.items():
            if isinstance(content, Folder):
                scratch = outputs.folder(path, content.kind, inputs)
                for name, file_content in content.files.items():
                    _write(file_content, scratch / name)
                if content.has_workbook:
                    write_sheets(content.sheets, scratch / WORKBOOK)
            else:
                _write(content, outputs.file(path))


def _write(content: Content, path: Path) -> None:
    if isinstance(content, pd.DataFrame):
        write_table(content, path)
    elif isinstance(content, Document):
        render.write(content, path)
    elif isinstance(content, Manuscript):
        render.write(content.document, path, standalone=True)
    elif isinstance(content, dict):
        write_json(content, path)
    elif isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        from ..style import save_figure  # it loads matplotlib

        save_figure(content, path)


def is_folder(path: Path) -> bool:
    """Whether an output is meant as a folder: it has no extension, or it is one already."""
    return not path.suffix or path.is_dir()


@dataclass(frozen=True)
class Forms:
    """The forms in which a `kind` of result is saved: files with these `suffixes`, or a folder with these `names`."""

    kind: str
    suffixes: Sequence[str]
    names: Sequence[str]

    def check(self, paths: Iterable[str | Path], inputs: Sequence[str | Path]) -> list[Path]:
        """Refuse, before the work, outputs that cannot be written or would replace an input. Gives every file."""
        files = []
        for path in map(user_path, paths):
            if is_folder(path):
                self._check_folder(path, inputs)
                files += [path / name for name in self.names]
            else:
                check_output(path, inputs, self.suffixes)
                files.append(path)
        for file in filter(Path.exists, files):
            check_output(file, inputs, self.suffixes)
        check_distinct(files)
        return files

    def _check_folder(self, path: Path, inputs: Sequence[str | Path]) -> None:
        check_output(path, inputs, None)
        if path.is_file():
            raise InputError(f"{path} is a file. Name a folder, or a file with an extension such as .csv or .html.")
        check_folder(path, self.kind, self.names, inputs)


def check_distinct(files: Sequence[Path]) -> None:
    """Refuse two outputs that are one file."""
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("Two outputs would be written to the same file. Give each its own name.")
