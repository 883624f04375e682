"""What `experiment` and `materials` give: tables, and a write-up in every form that a manuscript needs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..io import check_folder
from ..paths import user_path
from ..report import render
from ..report.document import Document, Picture, TextTable
from ..report.means import Means
from ..report.saving import WORKBOOK, Content, Folder, Manuscript, save


@dataclass(frozen=True)
class WriteUp:
    """The whole document, the part of it to print, and what makes each further file."""

    document: Document
    summary: Document
    files: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)


def check_results_folder(folder: str | Path | None, name: str, files: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse, before the work, a folder in which `Results.save` would harm a file."""
    documents = [f"{name}.docx", f"{name}.tex", f"{name}.json", "report.html", "means.tex", "means.png", "means.pdf"]
    check_folder(folder, name, [*files, *documents, WORKBOOK], inputs)


class Results:
    """The results of an analysis. Print them for a summary, or save them.

    Attributes
    ----------
    name
        The name of the documents.
    tables
        Data frames, by the names of their files.
    record
        The choices, the versions and the notes, as they are saved in a .json file.
    """

    def __init__(
        self,
        name: str,
        tables: dict[str, pd.DataFrame],
        record: dict[str, Any],
        means: Means,
        write_up: Callable[[], WriteUp],
        inputs: Iterable[Path] = (),
    ) -> None:
        self.name = name
        self.tables = tables
        self.record = record
        self._means = means  # for R, which draws them itself
        self._write_up = write_up
        self._inputs = [path.absolute() for path in inputs]

    @cached_property
    def _written(self) -> WriteUp:
        return self._write_up()

    @property
    def figures(self) -> dict[str, Figure]:
        """Matplotlib figures, by the names of their files."""
        return {block.name: block.figure for block in self._written.document.blocks if isinstance(block, Picture)}

    def text(self) -> str:
        """The whole write-up as plain text."""
        return render.as_text(self._written.document)

    def __repr__(self) -> str:
        return render.as_text(self._written.summary)

    def save(self, folder: str | Path) -> None:
        """Write the tables, the figures and the documents into a folder, all of them or none.

        Parameters
        ----------
        folder : path
            It is made if need be. An earlier analysis there is replaced, unless it was edited. Other files stay.
        """
        document = self._written.document
        files: dict[str, Content] = {f"{name}.csv": table for name, table in self.tables.items()}
        for name in (f"{self.name}.docx", f"{self.name}.tex", "report.html"):
            files[name] = Manuscript(document)
        # Each table also gets a LaTeX file of its own. A long one comes in parts that have one name.
        tables = [block for block in document.blocks if isinstance(block, TextTable) and block.name]
        for name in dict.fromkeys(table.name for table in tables):
            files[f"{name}.tex"] = Document(name, [table for table in tables if table.name == name])
        for name, figure in self.figures.items():
            files[f"{name}.png"] = files[f"{name}.pdf"] = figure
        for name, make in self._written.files.items():
            files[name] = make()
        files[f"{self.name}.json"] = self.record
        save({user_path(folder): Folder(self.name, files, has_workbook=True)}, self._inputs)
