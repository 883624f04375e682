"""Telling which file is which, and in what format, from names and headers."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..corpus import RECORD_FILE
from ..errors import InputError, listing
from ..notes import note
from ..tables import find_name, fold, plain_suffix
from . import bsc, meco
from .dataviewer import dialect_of
from .loader import Loader
from .ucl import FIXATION_FILE

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xls", ".xlsx", ".parquet", ".rda", ".rdata", ".rds", "")
_NAMED_ROLES = {"words": "words", "texts": "words", "fixations": "fixations", "readers": "readers"}
# Where the published corpora keep their files, below the folder that was downloaded.
_SUBFOLDERS = ("BSC.EMD", "data_v2.0", "participant_metadata")


@dataclass
class Parts:
    """Files or data frames by role: words, fixations, readers, and areas (the words again for every trial)."""

    format: str = "table"
    roles: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def add(self, item: Any, role: str, format: str) -> None:
        if format != "table" and (self.format == "table" or role == "fixations"):
            self.format = format
        self.roles[role].append(item)


def classify(item: Any, loader: Loader) -> tuple[str | None, str]:
    """The role and the format of one table."""
    header = loader.header(item)
    file_name = item.name if isinstance(item, Path) else ""
    upper = [fold(name).upper() for name in header]
    if not find_name(header, "word_index"):  # eyetools' own tables keep some of the source's columns
        if any(name.startswith("CURRENT_FIX_") for name in upper):
            return "fixations", dialect_of(header, file_name)
        if "IA_LABEL" in upper or "IA_ID" in upper:
            return "areas", dialect_of(header, file_name)
        if all(find_name(header, name) for name in bsc.FIXATION_COLUMNS):
            return "fixations", "bsc"
        if all(find_name(header, name) for name in bsc.WORD_COLUMNS):
            return "words", "bsc"
        if "reader_id" not in header and (role := meco.role_of(header)):
            return role, "meco"
    table = loader.peek(item)
    if table.has("fixation_index") or (table.has("duration") and (table.has("reader_id") or table.has("x"))):
        return "fixations", "table"
    if table.has("word") or table.has("text"):
        return "words", "table"
    if table.has("reader_id") or {"LIST", "L1"} <= set(upper):
        return "readers", "table"
    return None, "table"


def parts_of_file(path: Path, loader: Loader) -> Parts:
    """A file alone, or with its companions where a published corpus fixes their names."""
    if path.name == FIXATION_FILE:
        return Parts("ucl")
    parts = Parts()
    role, format = classify(path, loader)
    parts.add(path, role if role and (role != "readers" or format == "meco") else "words", format)
    if role == "fixations" and format == "celer":
        parts.roles["areas"] = list(path.parent.glob("sent_ia.tsv*"))[:1]
    if role == "fixations" and format == "bsc":
        folders = (path.parent, path.absolute().parent.parent)
        parts.roles["words"] = [file for folder in folders for file in folder.glob("BSC.Word.Info*.xlsx")][:1]
    return parts


def parts_of_folder(folder: Path, loader: Loader) -> Parts:
    """Files called words, fixations and readers are that. Others are known by their columns."""
    if (folder / FIXATION_FILE).exists():
        return Parts("ucl")
    files = _onestop_paragraphs(_tables_in(folder)) or _meco_files(folder)
    parts = Parts()
    for file in files:
        if role := _NAMED_ROLES.get(file.name.lower().partition(".")[0]):
            found, format = (None, "table") if loader.is_plain_text(file) else classify(file, loader)
            parts.add(file, "areas" if found == "areas" else role, format if found in (role, "areas") else "table")
    named = {role for role, items in parts.roles.items() if items}
    if not ("words" in named and ("fixations" in named or (folder / RECORD_FILE).exists())):
        for file in files:
            if not any(file in items for items in parts.roles.values()):
                _add_by_header(parts, file, named, loader)
    if not any(parts.roles[role] for role in ("words", "areas", "fixations")):
        raise InputError(
            f"{folder} holds no corpus that eyetools knows (it has: {listing(f.name for f in files) or 'no tables'}). "
            "A corpus folder has words.csv and fixations.csv, or Data Viewer's reports. Otherwise name the file itself."
        )
    if parts.format == "table":
        parts.format = "folder"
    _refuse_rivals(parts, folder, loader)
    return parts


def _tables_in(folder: Path) -> list[Path]:
    places = [folder, *(folder / name for name in _SUBFOLDERS if (folder / name).is_dir())]
    return [
        file
        for place in places
        for file in sorted(place.iterdir())
        if file.is_file()
        and not file.name.startswith((".", "~$"))
        and (plain_suffix(file) in _SUFFIXES or file.name == "BSC.EMD.zip")
        and not Path(f"{file}.json").exists()  # an earlier output
    ]


def _onestop_paragraphs(files: list[Path]) -> list[Path]:
    """OneStop has a pair of reports for each kind of screen. The texts are on one of them."""
    reports = [file for file in files if file.name.startswith(("fixations_", "ia_"))]
    others = [file for file in reports if not file.name.startswith(("fixations_Paragraph.", "ia_Paragraph."))]
    if not others or others == reports:
        return files
    note(f"Read OneStop's paragraphs, and not: {listing(file.name for file in others)}. Name a report to read it.")
    return [file for file in files if file not in others]


def _meco_files(folder: Path) -> list[Path]:
    """MECO's download spreads its files over folders such as `wave 1/primary data/eye tracking data`."""
    found = (file for depth in range(1, 4) for file in sorted(folder.glob("*/" * depth + "*.rda")))
    return [file for file in found if re.match(r"joint.*(fix|data|ind\.diff)|texts\.meco", file.name)]


def _add_by_header(parts: Parts, file: Path, named: set[str], loader: Loader) -> None:
    try:
        role, format = classify(file, loader)
    except InputError:
        if plain_suffix(file) in ("", ".txt") and file.suffix.lower() in ("", ".txt"):
            return
        raise
    is_prose = format == "table" and loader.is_plain_text(file)
    if role is not None and role not in named and not is_prose:
        parts.add(file, role, format)


def _refuse_rivals(parts: Parts, folder: Path, loader: Loader) -> None:
    """Several reports with the same columns are one study, a file for each reader. Anything else is a choice."""
    if parts.roles["areas"] and parts.format != "meco":
        parts.roles["words"] = []
    if parts.format not in ("folder", "meco"):  # any table with a column of readers might lie beside the reports
        parts.roles["readers"] = [
            f for f in parts.roles["readers"] if f.name.lower().startswith(("readers.", "metadata."))
        ]
    for role, files in parts.roles.items():
        if len(files) < 2 or parts.format in ("bsc", "meco"):
            continue
        alike = len({frozenset(loader.header(file)) for file in files}) == 1
        if role in ("words", "readers") or not alike or len({file.name.partition(".")[0] for file in files}) == 1:
            raise InputError(
                f"{folder} has several files that could be the {role}: {listing(file.name for file in files)}. "
                "Keep one study in a folder, or name the fixations' file and add its words with --words FILE."
            )
