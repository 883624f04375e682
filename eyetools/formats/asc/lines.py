"""The numbered lines of an ASC file that can matter. The file is read in blocks, and its samples are passed over."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ...io import blocks, decode, in_utf8, plain_suffix
from ...io.files import first_bytes
from ...messages import InputError

_CR, _LF = ord("\r"), ord("\n")
_LONGEST_LINE = 2**20
_START_BYTES = 40
# Events and settings that are not needed, empty lines, and the samples that follow a message.
_UNUSED = re.compile(
    rb"(SFIX|SSACC|ESACC|SBLINK)\s+[LR]\s|(INPUT|BUTTON|VPRESCALER)\s+\d|SAMPLES\s+(GAZE|HREF|PUPIL)"
    rb"|PUPIL\s+(AREA|DIAMETER)|[\r\n\0]|[\d.,]+[ \t]+[-\d.]"
)
# The first bytes of a character of UTF-8, at the end of a line.
_CUT_CHARACTER = re.compile(
    rb'(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})(?=[ \t"]*$)', re.MULTILINE
)


def is_asc(path: Path) -> bool:
    """Whether a file is named as an ASC file is, or begins as one."""
    suffix = plain_suffix(path)
    if suffix not in ("", ".txt"):
        return suffix == ".asc"
    return b"** CONVERTED FROM" in first_bytes(path, _START_BYTES).replace(b"\0", b"")


def read_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Each line's number from 1, and its text. The last is blank if the file ends with a line break."""
    content = blocks(path)
    if b"\0" in first_bytes(path, _START_BYTES):  # in UTF-16, lines cannot be found byte by byte
        content = in_utf8(path, encoding)()
        encoding = None
    numbers, lines = [], []
    for number, line in _lines_without_samples(content, path):
        numbers.append(number)
        lines.append(line)
    text = decode(_without_cut_characters(b"\n".join(lines)), str(path), encoding)
    return zip(numbers, text.split("\n"), strict=True)


def _lines_without_samples(content: Iterable[bytes], path: Path) -> Iterator[tuple[int, bytes]]:
    """Nearly all lines are samples, which begin with a digit. NumPy finds the others far sooner than a loop would."""
    n_passed = 0
    rest = b""
    for block in content:
        data = rest + block
        codes = np.frombuffer(data, dtype="uint8")
        # A line ends at LF, or at a CR without LF. The last byte waits for the next block, which may begin with LF.
        is_end = codes[:-1] == _LF
        if b"\r" in data:
            is_end |= (codes[:-1] == _CR) & (codes[1:] != _LF)
        ends = np.flatnonzero(is_end)
        starts = np.append(0, ends + 1)
        kept = _without_samples(codes[starts[:-1]])
        for index, start, end in zip(kept.tolist(), starts[kept].tolist(), ends[kept].tolist(), strict=True):
            if not _UNUSED.match(data, start):
                yield n_passed + index + 1, data[start:end].rstrip(b"\r\0")
        n_passed += len(ends)
        rest = data[starts[-1] :]
        if len(rest) > _LONGEST_LINE:
            raise InputError(
                f"{path}, line {n_passed + 1:,} is over 1 MB long, so this is no ASC file. "
                "Convert the .edf with edf2asc."
            )
    for number, line in enumerate(re.split(rb"[\r\n]", rest), n_passed + 1):
        yield number, line.rstrip(b"\0")


def _without_samples(line_starts: np.ndarray) -> np.ndarray:
    """The positions of the lines that may be something else than a sample, from each line's first byte."""
    may_matter = (line_starts < ord("0")) | (line_starts > ord("9"))
    may_matter[1:] |= line_starts[:-1] == ord("M")  # a message's second line may begin with a digit too
    return np.flatnonzero(may_matter)


def _without_cut_characters(data: bytes) -> bytes:
    """The tracker cuts a long message after a fixed number of bytes, which may be within a character of UTF-8.

    In other encodings the same bytes are whole letters, so they go only if the rest is UTF-8 beyond doubt.
    """
    if data.isascii():
        return data
    whole = _CUT_CHARACTER.sub(b"", data)
    is_utf8 = not whole.isascii() and whole.decode(errors="ignore").encode() == whole
    return whole if is_utf8 else data
