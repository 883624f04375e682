"""From bytes to text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import charset_normalizer

from ..messages import InputError, note, spell

_MARKED_ENCODINGS = ["utf_8", "utf_16", "utf_32"]
_OTHER_ENCODINGS = ["utf_16_le", "utf_16_be", "cp1252"]
_FOREIGN_WORD = re.compile(r"\w{,9}[^\0-\x7f]+\w{,9}")


def decode(data: bytes, label: str, encoding: str | None = None) -> str:
    """Bytes as text, with every line end as a newline. Unless it is UTF-8 or marked, a note names the encoding."""
    return "".join(decoded([data], encoding_of(data, label, encoding), label))


def encoding_of(data: bytes, label: str, encoding: str | None) -> str:
    try:
        candidates = _MARKED_ENCODINGS + ([codecs.lookup(encoding).name] if encoding else _OTHER_ENCODINGS)
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. Usual ones: utf-8, utf-16, cp1252, gb18030.") from error
    matches = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=100 if encoding else 1.5)
    # Not `best()`, which ranks by likeness to prose, and so can put cp1252 before a table's valid UTF-8.
    match = min(matches, key=lambda one: one.encoding in _OTHER_ENCODINGS, default=None)
    if match is None or (not encoding and match.encoding == "cp1252" and match.chaos > 0.3):
        raise not_text(label, encoding or "UTF-8, UTF-16 or cp1252")
    if not encoding and match.encoding in _OTHER_ENCODINGS and (word := _FOREIGN_WORD.search(str(match))):
        note(
            f"{label} was read as {match.encoding}, which gives words such as {word[0][:30]!r}. "
            f"If letters look wrong, save it as UTF-8 or use {spell('encoding')}."
        )
    return match.encoding


def not_text(label: str, encoding: str) -> InputError:
    return InputError(
        f"{label} is not text in {encoding}. Save it as UTF-8, or name its encoding, "
        f"as in {spell('encoding', 'gb18030')} (Chinese) or {spell('encoding', 'cp1251')} (Cyrillic)."
    )


def decoded(pieces: Iterable[bytes], encoding: str, label: str) -> Iterator[str]:
    decoder, lines = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True), 1
    for number, piece in enumerate(chain(pieces, [b""])):
        try:
            text = decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            raise not_text(f"{label}, from line {lines:,} on,", f"{encoding}, as it is before that") from error
        if "\0" in text:
            line = lines + text.count("\n", 0, text.index("\0"))
            raise InputError(f"{label}, line {line}: there is a NUL byte, so this is not plain text. Export it as CSV.")
        lines += text.count("\n")
        yield text if number else text.removeprefix("\ufeff")
