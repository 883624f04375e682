"""Checking what a caller gives as a source: a path, a data frame or a list of texts."""

import os
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from ..messages import InputError, caller, listing, note
from ..paths import user_path

# By default, reticulate hands over R's missing integer as the smallest 32-bit integer.
_R_MISSING_INTEGER = -(2**31)
_LIST_ADVICE = {
    "python": ', or give it in a list: ["Owls hunt."]',
    "r": ', or give it in a list: list("Owls hunt.")',
}


def existing_path(given: str | os.PathLike[str]) -> Path:
    """The file or folder of that name, which must exist."""
    name = os.fspath(given)
    path = Path(name)
    is_pipe_or_device = False
    with suppress(OSError, ValueError):  # a text that was given by mistake can be too long for a path
        path = user_path(path)
        if name.strip() and (path.is_file() or path.is_dir()):
            return path
        is_pipe_or_device = path.exists()
    if is_pipe_or_device or not name.strip():
        raise InputError(f"The source {name!r} is no file or folder. Save it as a file, and give its name.")

    has_extension = path.suffix.removeprefix(".").isalnum()
    if " " in name.strip() and not has_extension and os.sep not in name:
        advice = _LIST_ADVICE.get(caller(), "")
        raise InputError(f"There is no file or folder {name[:60]!r}. If that is a text, put it in a file{advice}.")
    raise InputError(f"There is no file or folder {name[:200]}. {_advice_on_name(path)}")


def _advice_on_name(missing: Path) -> str:
    with suppress(OSError, ValueError):
        neighbours = [file.name for file in missing.parent.iterdir()]
        if close := get_close_matches(missing.name, neighbours, n=1, cutoff=0.8):
            return f"Did you mean {missing.with_name(close[0])}?"
    return f"Check the name; the working directory is {Path.cwd()}."


def visible(folder: Path) -> list[Path]:
    """A folder's files and folders, without hidden ones and Excel's lock files."""
    return [file for file in sorted(folder.iterdir()) if not file.name.startswith((".", "~$"))]


def checked_texts(given: object) -> tuple[str, ...]:
    """A caller's texts, each of which must be a string."""
    if not isinstance(given, list | tuple | pd.Series | np.ndarray | pd.api.extensions.ExtensionArray):
        raise InputError(
            f"The source must be a path, a list of texts, a data frame or a corpus, not {type(given).__name__}."
        )
    blank = []
    for number, text in enumerate(given, 1):
        if not isinstance(text, str):
            raise InputError(f"Text {number} is {text!r:.40}, and no text. Give each text as one string.")
        if not text.strip():
            blank.append(number)
    if blank:
        note(f"Skipped blank text(s) at position {listing(blank)}; the others are numbered from 1 without them.")
    return tuple(given)


def checked_frame(given: pd.DataFrame, role: str) -> pd.DataFrame:
    """A copy of a caller's frame with its rows numbered from 0. An index that has a name becomes a column."""
    has_named_index = any(given.index.names)
    index_is_a_column = bool(set(given.index.names) & set(given.columns))
    frame = given.reset_index(drop=not has_named_index or index_is_a_column)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The {role} table has two columns called {repeated}. Rename or delete one of them.")
    frame = frame.rename(columns=str)
    for name in frame.select_dtypes("int32"):
        missing = frame[name].isin([_R_MISSING_INTEGER])
        if missing.any():
            frame[name] = frame[name].astype("Int32").mask(missing)
    return frame
