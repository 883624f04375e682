"""Sorting whatever the user gave into the parts of a corpus, before any is read."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import require_choice
from ..corpus import FORMAT_VERSION, RECORD_FILE, Corpus
from ..errors import InputError, listing
from ..notes import note
from ..tables import read_text
from .dataviewer import DIALECTS
from .detect import Parts, classify, parts_of_file, parts_of_folder
from .loader import Loader, as_path


def identify(source: Any, format: str | None, loader: Loader) -> tuple[Parts, dict[str, Any]]:
    """The source's parts, and what its own record says of it."""
    about: dict[str, Any] = {}
    if isinstance(source, Corpus):
        parts, about = Parts(), source.record
        for role in ("words", "fixations", "readers"):
            parts.roles[role] = [frame for frame in [getattr(source, role)] if frame is not None]
    elif isinstance(source, Path) and source.is_dir():
        about = _saved_record(source / RECORD_FILE, loader)
        parts = Parts("ucl") if format == "ucl" else parts_of_folder(source, loader)
    elif isinstance(source, Path):
        plain = format == "text" or (format is None and loader.is_plain_text(source))
        parts = _only_words(source, "text") if plain else parts_of_file(source, loader)
        if plain and format is None:
            _refuse_unknown_table(source, loader)
    elif isinstance(source, Mapping | pd.DataFrame):
        parts = _parts_of_frames(source, loader)
    else:
        if format not in (None, "text"):
            raise InputError(f"--format {format} is for files and tables, and the source is a list of texts.")
        parts = _only_words(_texts(source), "text")
    if format is not None and format != parts.format:
        _impose_format(parts, format)
        parts.format = format
    return parts, about


def _impose_format(parts: Parts, format: str) -> None:
    """Fit the parts to a format that the user names, so that its reader can say which columns they lack."""
    if format == "text" and any(isinstance(item, pd.DataFrame) for items in parts.roles.values() for item in items):
        raise InputError("--format text reads a text file or a list of texts, and the source is a table.")
    if format in (*DIALECTS, "bsc", "meco") and parts.format == "table" and not parts.roles["fixations"]:
        parts.roles["fixations"] = parts.roles.pop("words", [])


def _only_words(item: Any, format: str) -> Parts:
    parts = Parts(format)
    parts.roles["words"] = [item]
    return parts


def _refuse_unknown_table(path: Path, loader: Loader) -> None:
    """A table whose columns we do not know must not be scored as if its rows were sentences."""
    rows = [line.split("\t") for line in read_text(path, loader.encoding).split("\n", 50)[:50] if line.strip()]
    alike = len(rows) > 1 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    if alike and any(all(cell.strip().isdigit() for cell in column) for column in zip(*rows[1:], strict=True)):
        raise InputError(
            f"{path} looks like a table, but has no column word or text; its first row is: {listing(rows[0], 8)}. "
            "Name it with --column word=NAME or --column text=NAME, or use --format text if each line is a text."
        )


def _parts_of_frames(source: Any, loader: Loader) -> Parts:
    parts = Parts()
    if isinstance(source, pd.DataFrame):
        role, format = classify(source, loader)
        parts.add(source, role if role in ("fixations", "areas") else "words", format)
        return parts
    for role, table in source.items():
        require_choice("The name of a corpus's table", role, ("words", "fixations", "readers"))
        if table is not None and role == "words":
            add_words(parts, table, loader)
        elif table is not None:
            item = frame_or_path(table, role)
            parts.add(item, role, classify(item, loader)[1] if role == "fixations" else "table")
    if not parts.roles:
        raise InputError("The corpus has no tables. Give at least words.")
    return parts


def frame_or_path(item: Any, name: str) -> Any:
    """A table that the option `name` gives."""
    if isinstance(item, pd.DataFrame):
        return item
    if isinstance(item, str | os.PathLike):
        return as_path(item)
    raise InputError(f"{name} must be a data frame or the name of a file, not {type(item).__name__}.")


def _texts(source: Any) -> tuple[str, ...]:
    if not isinstance(source, list | tuple | pd.Series | np.ndarray | pd.api.extensions.ExtensionArray):
        raise InputError(
            f"The source must be a path, a list of texts, a data frame or a corpus, not {type(source).__name__}."
        )
    for number, text in enumerate(source, 1):
        if not isinstance(text, str):
            raise InputError(f"Text {number} is {text!r:.40}, and no text. Give each text as one string.")
    if blank := [number for number, text in enumerate(source, 1) if not text.strip()]:
        note(f"Skipped blank text(s) at position {listing(blank)}; the others are numbered from 1 without them.")
    return tuple(source)


def add_words(parts: Parts, words: Any, loader: Loader) -> None:
    """Make these the words of the parts, in place of any that were found."""
    item = frame_or_path(words, "words") if isinstance(words, str | os.PathLike | pd.DataFrame) else _texts(words)
    plain = isinstance(item, tuple) or (isinstance(item, Path) and loader.is_plain_text(item))
    role, format = ("words", "table") if plain else classify(item, loader)
    if parts.format == "table" and parts.roles["words"] and not parts.roles["fixations"]:
        parts.roles["fixations"] = parts.roles["words"]  # not known for fixations; the check names what it lacks
    if parts.format == "ucl" or (parts.roles["words"] and not parts.roles["fixations"]):
        raise InputError(
            "--words goes with a table of fixations, and the source is none. Check it, or leave --words out."
        )
    parts.roles["words"], parts.roles["areas"] = [], []
    parts.add(item, "areas" if role == "areas" else "words", format)


def _saved_record(path: Path, loader: Loader) -> dict[str, Any]:
    if not path.exists():
        return {}
    loader.files.append(path)
    try:
        record = dict(json.loads(read_text(path)))
        newer = record.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Convert the corpus again, or delete that file.") from error
    if newer:
        raise InputError(f"{path.parent} was written by a newer eyetools, in a format this one does not know. Upgrade.")
    if "source" in record:
        record["converted_from"] = record.pop("source")
    return record
