"""A file's bytes, unpacked and within the limits, and what kind of file its first bytes show it to be."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from ..messages import InputError, listing
from . import limits

BLOCK_BYTES = 2**20
_SIGNATURE_BYTES = 2**13

# Each table goes by the signature with which a kind of file begins.
_COMPRESSIONS: dict[bytes, Callable[..., IO[bytes] | BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_READ_KINDS = {"workbook": rb"PK\x03\x04", "parquet": rb"PAR1[^\n,;\t ]", "r": rb"RD[XAB][23]\n|X\n\0"}
_REFUSED_KINDS = {
    rb"\xd0\xcf\x11\xe0": "in the old Excel format or Word's, or has a password. Save it as .xlsx, .csv or .txt",
    rb"PK\x03\x04.*word/(_rels/)?document": "a Word document. Save it as plain text, with a text on each line",
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument file or an e-book. Save it as .xlsx, .csv or .txt",
    rb"SR_RESEARCH": "an EyeLink recording (.edf). Convert it to .asc with SR Research's edf2asc, and give that",
    rb"%PDF-": "a PDF. Copy its texts into a plain text file, one on each line",
    rb"\$FL[23]@|MATLAB \d|<stata_dta>": "a data file of SPSS, MATLAB or Stata. Export it as .csv",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture. Give the texts as a plain text file, one on each line",
}
_MARKUP = {
    "JSON": r'[\[\s]*\{\s*"[^"\n]*"\s*:|\[[\s\[]*"[^"\n]*"\s*(,|\]\s*\Z)',
    "HTML": r"(?i)(<\?xml[^>]*>\s*)?<(!doctype html|html)",
    "XML": r"<\?xml",
    "RTF": r"\{\\rtf",
}


def kind_of(path: Path) -> str:
    """`text`, `workbook`, `parquet` or `r`. A kind that eyetools does not read is refused with its remedy."""
    start = first_bytes(path, _SIGNATURE_BYTES)
    for signature, description in _REFUSED_KINDS.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"{path} is {description}.")
    for kind, signature in _READ_KINDS.items():
        if re.match(signature, start):
            return kind
    return "text"


def is_text(path: Path) -> bool:
    """Whether a file is plain text, as against a workbook, Parquet or R data."""
    return kind_of(path) == "text"


def markup_of(text: str) -> str | None:
    """The markup language whose signature a text begins with, if any.

    >>> markup_of('{"text": "Owls hunt."}'), markup_of("[Owls] hunt.")
    ('JSON', None)
    """
    text = text.lstrip()
    for language, signature in _MARKUP.items():
        if re.match(signature, text):
            return language
    return None


def plain_suffix(path: Path) -> str:
    """A file's extension in lower case, without that of its compression.

    >>> plain_suffix(Path("report.TSV.gz"))
    '.tsv'
    """
    if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip"):
        path = Path(path.stem)
    return path.suffix.lower()


def blocks(path: Path, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """A file's content after decompression, a block at a time."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is needed here. Name the file in it.")
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the name and the working directory.")
    check_size(path, path.stat().st_size)
    try:
        with _open_unpacked(path) as file:
            while block := file.read(size):
                check_size(path, file.tell())
                yield block
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: permission denied. Close it, or check its permissions.") from error
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise damaged_file(path, error) from error


def all_bytes(path: Path) -> bytes:
    return b"".join(blocks(path))


def first_bytes(path: Path, size: int) -> bytes:
    return next(blocks(path, size), b"")


def damaged_file(path: Path, cause: Exception) -> InputError:
    return InputError(f"{path} is damaged or incomplete ({cause}). Copy or export it again.")


def check_size(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > limits.FILE_BYTES:
        raise InputError(
            f"{path} holds more than the limit of {limits.FILE_BYTES // 2**30} GB. "
            "Export fewer columns, or split it by reader."
        )
    if unpacked_bytes > max(limits.ALWAYS_UNPACKED_BYTES, limits.EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than the limit of {limits.EXPANSION} times its size, which no real table does. "
            "Check that it is the right file, and unpack it yourself if it is."
        )


@contextmanager
def _open_unpacked(path: Path) -> Iterator[IO[bytes] | BufferedIOBase]:
    if path.suffix.lower() == ".zip":  # by its name, since a workbook has the same signature
        with zipfile.ZipFile(path) as archive, archive.open(_only_member(archive, path)) as member:
            yield member
        return
    with path.open("rb") as file:
        for signature, open_compressed in _COMPRESSIONS.items():
            if re.match(signature, file.peek(8)):
                yield open_compressed(file)
                return
        yield file


def _only_member(archive: zipfile.ZipFile, path: Path) -> str:
    """The one file in an archive. Hidden files, such as those that macOS adds, do not count."""
    files = [name for name in archive.namelist() if not name.endswith("/")]
    visible = [name for name in files if not re.search(r"(^|/)(\.|__MACOSX)", name)]
    if len(visible) != 1:
        raise InputError(f"{path} holds {len(visible)} files ({listing(visible)}). Unpack it and give the folder.")
    return visible[0]
