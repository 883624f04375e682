"""From bytes to text. charset_normalizer finds the encoding, and Python's codecs decode."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import charset_normalizer

from ..messages import InputError, note, spell

# A file in one of these shows it: by a byte order mark, or by being valid UTF-8.
_CERTAIN = ["utf_8", "utf_16", "utf_32"]
# Nearly any bytes are valid in these.
_GUESSED = ["utf_16_le", "utf_16_be", "cp1252"]
# Limits on the library's measure of how garbled a text looks. Tables are far from prose, so the usual 0.2 is too low.
_ANY_CHAOS = 100
_MOST_CHAOS = 1.5
_MOST_CHAOS_IN_CP1252 = 0.3  # above it, this is more likely a script such as Chinese
_NON_ASCII_WORD = re.compile(r"\w{,9}[^\0-\x7f]+\w{,9}")


def decode(data: bytes, label: str, encoding: str | None = None) -> str:
    """Bytes as text, with every line end as a newline. If the encoding had to be guessed, a note names it."""
    return "".join(decode_blocks([data], find_encoding(data, label, encoding), label))


def find_encoding(data: bytes, label: str, named: str | None) -> str:
    """The encoding of these bytes. A certain one comes before the `named` one, which may be meant for another file."""
    if named:
        match = _first_match(data, [_codec_name(named)], _ANY_CHAOS)
        if match is None:
            raise not_text(label, named)
        return match.encoding
    match = _first_match(data, _GUESSED, _MOST_CHAOS)
    if match is None or (match.encoding == "cp1252" and match.chaos > _MOST_CHAOS_IN_CP1252):
        raise not_text(label, "UTF-8, UTF-16 or cp1252")
    if match.encoding in _GUESSED:
        _note_guess(match, label)
    return match.encoding


def _first_match(data: bytes, others: list[str], most_chaos: float) -> charset_normalizer.CharsetMatch | None:
    matches = charset_normalizer.from_bytes(data, cp_isolation=_CERTAIN + others, threshold=most_chaos)
    # Not `best()`, which ranks by likeness to prose, and so garbles some tables that are valid UTF-8.
    return min(matches, key=lambda match: match.encoding in _GUESSED, default=None)


def _codec_name(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. Usual ones: utf-8, utf-16, cp1252, gb18030.") from error


def _note_guess(match: charset_normalizer.CharsetMatch, label: str) -> None:
    word = _NON_ASCII_WORD.search(str(match))
    if word:
        note(
            f"{label} was read as {match.encoding}, which gives words such as {word[0][:30]!r}. "
            f"If letters look wrong, save it as UTF-8 or use {spell('encoding')}."
        )


def not_text(label: str, encoding: str) -> InputError:
    return InputError(
        f"{label} is not text in {encoding}. Save it as UTF-8, or name its encoding, "
        f"as in {spell('encoding', 'gb18030')} (Chinese) or {spell('encoding', 'cp1251')} (Cyrillic)."
    )


def decode_blocks(blocks: Iterable[bytes], encoding: str, label: str) -> Iterator[str]:
    """Each block as text, with every line end as a newline and without a byte order mark."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    for number, block in enumerate(chain(blocks, [b""])):  # the empty block flushes the decoder
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            raise not_text(f"{label}, from line {line:,} on,", f"{encoding}, as it is before that") from error
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise InputError(f"{label}, line {line}: there is a NUL byte, so this is not plain text. Export it as CSV.")
        line += text.count("\n")
        yield text.removeprefix("\ufeff") if number == 0 else text
