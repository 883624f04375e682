"""From a file, compressed or not and in any usual encoding, to UTF-8 bytes."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..errors import InputError, listing
from ..notes import note
from . import limits

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_BLOCK = 2**22
_OPENERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_ENCODING_REMEDY = "Save it as UTF-8, or name its encoding, as in --encoding gb18030"


def plain_suffix(path: Path) -> str:
    """A file's extension in lower case, without that of its compression.

    >>> plain_suffix(Path("report.TSV.gz"))
    '.tsv'
    """
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in COMPRESSED_SUFFIXES else suffix


def read_bytes(path: Path, first: int | None = None) -> bytes:
    """A file's content after decompression, or only its `first` bytes."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is needed here. Name the file in it.")
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the name and the working directory.")
    check_size(path, path.stat().st_size)
    try:
        with _unpacked(path) as file:
            if first is not None:
                return file.read(first)
            blocks, size = [], 0
            while block := file.read(_BLOCK):
                blocks.append(block)
                size += len(block)
                check_size(path, size)
            return b"".join(blocks)
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: permission denied. Close it, or check its permissions.") from error
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or incomplete ({error}). Copy or export it again.") from error


def check_size(path: Path, unpacked: int) -> None:
    """Refuse a file that holds, or unpacks to, more than any real table."""
    if unpacked > limits.FILE_BYTES:
        raise InputError(
            f"{path} holds more than the limit of {limits.FILE_BYTES // 2**30} GB. "
            "Export fewer columns, or split it by reader."
        )
    if unpacked > max(limits.ALWAYS_UNPACKED_BYTES, limits.EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than the limit of {limits.EXPANSION} times its size, which no real table does. "
            "Check that it is the right file, and unpack it yourself if it is."
        )


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and not re.search(r"(^|/)(\.|__MACOSX)", n)]
            if len(names) != 1:
                raise InputError(f"{path} holds {len(names)} files ({listing(names)}). Unpack it and give the folder.")
            with archive.open(names[0]) as member:
                yield member
        return
    with path.open("rb") as file:
        start = file.peek(8)
        opener = next((opener for magic, opener in _OPENERS.items() if re.match(magic, start)), None)
        yield opener(file) if opener else file


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """A text file's content, with every line end as a newline."""
    return to_utf8(read_bytes(Path(path)), str(path), encoding).decode()


def to_utf8(data: bytes, label: str, encoding: str | None = None, partial: bool = False) -> bytes:
    """Recode text as UTF-8 with plain newlines. `partial` is for a glance at a file's start, and never fails."""
    name = _marked_encoding(data) or _known_encoding(encoding)
    if partial:
        data = data.decode(name or "utf-8", errors="replace").encode()
    elif name:
        data = _recode(data, label, name)
    elif not _is_utf8(data):
        data = _recode_western(data, label)
    if not partial and b"\0" in data:
        raise InputError(
            f"{label}, line {_line(data, data.index(0))}: there is a NUL byte, so this is not plain text. "
            "Export it as CSV or tab-separated text (an .edf recording, as a report from Data Viewer)."
        )
    data = data.removeprefix(codecs.BOM_UTF8)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _marked_encoding(data: bytes) -> str | None:
    for mark, name in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return name
    start = data[:200]
    for name, high, low in (("utf-16-le", start[1::2], start[::2]), ("utf-16-be", start[::2], start[1::2])):
        if 2 * high.count(0) > len(high) and low.count(0) * 10 < len(low):
            return name
    return None


def _known_encoding(encoding: str | None) -> str | None:
    try:
        if encoding:
            "a".encode(encoding)
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. Usual ones: utf-8, utf-16, cp1252, gb18030.") from error
    return encoding


def _is_utf8(data: bytes) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(data), _BLOCK):
            decoder.decode(data[start : start + _BLOCK])
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _recode(data: bytes, label: str, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        line = _line(data, getattr(error, "start", 0))
        raise InputError(f"{label}, line {line}: this is not valid {encoding}. {_ENCODING_REMEDY}.") from error


def _recode_western(data: bytes, label: str) -> bytes:
    """Nearly any bytes pass as cp1252, so first rule out what Western text does not look like."""
    if other_script := re.search(rb"[\xa1-\xff]{4}", data):
        raise InputError(
            f"{label}, line {_line(data, other_script.start())}: the text is neither UTF-8 nor Western European. "
            f"{_ENCODING_REMEDY} (Chinese) or --encoding cp1251 (Cyrillic)."
        )
    if mixed := _UTF8_LETTER.search(data):
        stray = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise InputError(
            f"{label} seems to mix encodings: line {_line(data, mixed.start())} is UTF-8 and line {stray} is not. "
            f"{_ENCODING_REMEDY}."
        )
    # A one-character Chinese word is two high bytes between separators; Western letters sit beside ASCII ones.
    runs = re.findall(rb"([A-Za-z]?)[\xa1-\xff]([\x80-\xff]*)([A-Za-z]?)", data[: 4 * _BLOCK])
    if 2 * sum(bool(rest) and not before and not after for before, rest, after in runs) > len(runs):
        raise InputError(f"{label} is neither UTF-8 nor Western European text. {_ENCODING_REMEDY}.")
    recoded = _recode(data, label, "cp1252")
    note(f"{label} is not UTF-8, and was read as cp1252 (Windows, Western). If letters look wrong, use --encoding.")
    return recoded


def _line(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1
