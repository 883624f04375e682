"""Reading the data frame in an .rda, .RData or .rds file. No R code runs."""

import codecs
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..messages import InputError, listing, note
from .encoding import find_encoding, not_text

if TYPE_CHECKING:
    from rdata.parser import RData, RObject

_SLOW_BYTES = 200 * 2**20


def read_r_data(data: bytes, path: Path, encoding: str | None) -> pd.DataFrame:
    """The one data frame in a file's content. `encoding` replaces the one that the file states."""
    import rdata

    if len(data) > _SLOW_BYTES:
        note(f"{path} is a large R file, which takes minutes to read. `eyetools convert` saves a copy that is quick.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about classes such as tibble, which read as data frames
            parsed = rdata.parser.parse_data(data, extension=".rda" if data.startswith(b"RD") else ".rds")
            _recode_as_utf8(_non_ascii_strings(parsed.object), encoding or _stated_encoding(parsed), str(path))
            content = rdata.conversion.convert(parsed, default_encoding="utf-8")
    except InputError:
        raise
    except Exception as error:  # rdata has no error class of its own
        raise InputError(f"{path} cannot be read as R data ({error}). In R, save it with write.csv().") from error
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = [item for item in objects.values() if isinstance(item, pd.DataFrame)]
    if len(frames) != 1:
        raise InputError(
            f"{path} must hold one data frame, but holds {len(frames)} among: {listing(objects)}. "
            "In R, save the one you want with saveRDS()."
        )
    table = frames[0].reset_index(drop=True).rename(columns=str)
    for name in table.select_dtypes("float64"):  # R's NA is a signalling NaN, which makes numpy warn
        table[name] = table[name].mask(table[name].isna())
    return table


def _stated_encoding(parsed: "RData") -> str:
    """The encoding of the session that saved the file. Before version 3.6, R did not state it."""
    try:
        return codecs.lookup(parsed.extra.encoding or "utf-8").name
    except LookupError:  # R writes `unknown` in some locales
        return "utf-8"


def _non_ascii_strings(root: "RObject") -> list["RObject"]:
    """The strings of a parsed file that are not ASCII: cells, factors' levels and names alike."""
    from rdata.parser import RObject

    strings: dict[int, RObject] = {}  # by identity, since one object can occur in several places
    waiting: list[object] = [root]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list | tuple):
            waiting.extend(item)
        elif isinstance(item, RObject):
            if not isinstance(item.value, bytes):
                waiting.extend([item.value, item.attributes, item.tag])
            elif not item.value.isascii():
                strings[id(item)] = item
    return list(strings.values())


def _recode_as_utf8(strings: list["RObject"], native: str, label: str) -> None:
    """Change the strings in place. R marks each as UTF-8 or latin1, or leaves it in its session's encoding."""
    from rdata.parser import CharFlags

    unmarked = {string.value for string in strings if not string.info.gp & (CharFlags.UTF8 | CharFlags.LATIN1)}
    native = find_encoding(b"\n".join(sorted(unmarked)), label, native)
    for string in strings:
        if string.info.gp & CharFlags.UTF8:
            encoding = "utf-8"
        elif string.info.gp & CharFlags.LATIN1:
            encoding = "cp1252"  # as R reads latin1, so that curly quotes survive
        else:
            encoding = native
        try:
            string.value = string.value.decode(encoding).encode()
        except UnicodeError as error:
            raise not_text(label, encoding) from error
        string.info.gp = CharFlags.UTF8
