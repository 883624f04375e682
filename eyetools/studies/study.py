"""What a study leaves: tables, figures, a summary and a record."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..io import check_folder
from ..paths import user_path
from ..report.document import Document
from ..report.saving import Content, Folder, save


@dataclass(frozen=True, repr=False)
class Study:
    """Print it for the summary. `tables` and `figures` go by the names of their files."""

    name: str
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure]
    summary: str
    record: dict[str, Any]
    inputs: tuple[Path, ...] = ()
    documents: dict[str, Document] = field(default_factory=dict)  # by the names of their files

    def save(self, folder: str | Path) -> None:
        """Write the tables as CSV and the figures as PNG, with the summary and the record as NAME.txt and NAME.json.

        Parameters
        ----------
        folder : path
            The folder to write. Other files in it stay.
        """
        files: dict[str, Content] = dict(self.documents)
        for name, table in self.tables.items():
            files[f"{name}.csv"] = table
            if "eyetools" in table.attrs:
                files[f"{name}.csv.json"] = table.attrs["eyetools"]
        for name, figure in self.figures.items():
            files[f"{name}.png"] = figure
        files[f"{self.name}.txt"] = f"{self}\n"
        files[f"{self.name}.json"] = self.record
        save({user_path(folder): Folder(f"{self.name} study", files)}, self.inputs)

    def __repr__(self) -> str:
        simulated = "The fixations are simulated.\n" if self.record["corpus"].get("simulated") else ""
        return simulated + self.summary


def check_study_folder(
    folder: str | Path | None, name: str, tables: Iterable[str], inputs: Iterable[Path], documents: Iterable[str] = ()
) -> None:
    """Refuse, before the work, a folder in which `Study.save` would harm a file."""
    files = [*(f"{table}.csv" for table in tables), *documents, f"{name}.txt", f"{name}.json"]
    check_folder(folder, f"{name} study", files, inputs)
