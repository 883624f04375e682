"""What `experiment` and `materials` give: tables, and a write-up in every form that a manuscript needs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..io import check_folder, replacing_folder, write_json, write_table
from ..mixed import render
from ..mixed.document import Document, Picture, Table
from ..style import save_figure


@dataclass(frozen=True)
class WriteUp:
    """The whole document, the part of it to print, and what makes each further file."""

    document: Document
    summary: Document
    files: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)


def check_results_folder(folder: str | Path | None, name: str, files: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse, before the work, a folder in which `Results.save` would harm a file."""
    documents = [f"{name}.docx", f"{name}.tex", f"{name}.json", "report.html", "means.tex", "means.png", "means.pdf"]
    check_folder(folder, name, [*files, *documents], inputs)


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
        write_up: Callable[[], WriteUp],
        inputs: Iterable[Path] = (),
    ) -> None:
        self.tables, self.record = tables, record
        self.name, self._write_up = name, write_up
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
        with replacing_folder(folder, self.name, self._inputs) as scratch:
            for name, table in self.tables.items():
                write_table(table, scratch / f"{name}.csv")
            for name in (f"{self.name}.docx", f"{self.name}.tex", "report.html"):
                render.write(document, scratch / name, standalone=True)
            tables = [block for block in document.blocks if isinstance(block, Table) and block.name]
            for name in {table.name for table in tables}:
                render.write(Document(name, [one for one in tables if one.name == name]), scratch / f"{name}.tex")
            for name, figure in self.figures.items():
                save_figure(figure, scratch / f"{name}.png")
                save_figure(figure, scratch / f"{name}.pdf")
            for name, content in self._written.files.items():
                (scratch / name).write_bytes(content())
            write_json(self.record, scratch / f"{self.name}.json")
