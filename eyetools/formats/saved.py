"""The record that comes with a source which eyetools wrote itself: a saved corpus, or a table of features."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..corpus import FORMAT_VERSION
from ..io import read_text, record_path
from ..messages import InputError
from ..record import Record


def corpus_record(path: Path) -> dict[str, Any]:
    """The record in a saved corpus's folder. Its `source` becomes `converted_from`, as the folder is the source now."""
    try:
        record = dict(json.loads(read_text(path)))
        is_newer = record.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Convert the corpus again, or delete that file.") from error
    if is_newer:
        raise InputError(f"{path.parent} was written by a newer eyetools, in a format unknown here. Upgrade.")
    return {"converted_from" if name == "source" else name: value for name, value in record.items()}


def record_beside(file: Path) -> dict[str, Any] | None:
    """The record beside a table, if eyetools wrote it."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads(record_path(file).read_bytes())
        if "eyetools" in stored["versions"]:
            return stored
    return None


def inherited_record(stored: dict[str, Any] | None) -> dict[str, Any]:
    """From the record of a table of features, what still holds of the corpus that it was made from."""
    record = Record.from_dict(stored)
    if record.options.get("per") not in ("fixation", "reader-word", "reader-region"):
        return {}
    steps = [replace(step, rows=None).to_dict() for step in record.steps]
    inherited: dict[str, Any] = {"simulated": record.simulated, "cleaning": steps}
    if isinstance(record.corpus.get("language"), str):
        inherited["language"] = record.corpus["language"]
    return inherited
