"""The cosine from static word vectors, in the text formats of word2vec, GloVe and fastText."""

import codecs
import gzip
import hashlib
import io
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, listing
from ..lm.additive import additive_cosines, whole_sentences
from ..notes import note, progress
from ..text import Text, bare

_FORMAT = "Give a text file (.txt, .vec or .gz) with a word and its numbers on each line, between spaces."
_SEPARATOR = re.compile("[ \t]+")


def vector_cosines(path: str | Path, texts: Sequence[Text]) -> tuple[np.ndarray, dict[str, Any]]:
    """Each word's cosine with the sum of the words before it in its sentence, and a record of the file.

    A word is looked up without its outer punctuation, as spelt and then in lower case. A word that the file lacks
    has no value and adds nothing to the context.
    """
    parts = whole_sentences(texts)
    forms = {word: bare(word) or word for sentence, _ in parts for word in sentence.words}
    known, record = read_vectors(path, {spelling for form in forms.values() for spelling in (form, form.lower())})
    if not known:
        raise InputError(f"{path} has none of the texts' words. Check that the vectors are for this language.")
    nothing = np.zeros(record["dimensions"])
    vectors = {word: known.get(form, known.get(form.lower(), nothing)) for word, form in forms.items()}
    if absent := [word for text in texts for word in text.words if vectors[word] is nothing]:
        note(f"{len(absent)} words ({listing(dict.fromkeys(absent))}) are not in {path}, and have no vector_cosine.")
    cosines = [additive_cosines(np.array([vectors[word] for word in part.words]))[lead:] for part, lead in parts]
    return np.concatenate(cosines), record


def read_vectors(path: str | Path, wanted: Collection[str]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The vectors of the `wanted` words. The file is streamed, since such files run to gigabytes."""
    digest = hashlib.sha256()
    lines = _lines(Path(path).expanduser())
    first = next(lines, (1, ""))
    fields = _SEPARATOR.split(first[1])
    has_header = len(fields) == 2 and all(field.isdecimal() for field in fields)
    dimensions = int(fields[1]) if has_header else len(fields) - 1
    if dimensions < 2 or not (has_header or _numbers(fields[1:]) is not None):
        raise InputError(f"{path} does not begin like a file of word vectors. {_FORMAT}")
    found: dict[str, np.ndarray] = {}
    count = 0
    rest: Iterable[tuple[int, str]] = lines if has_header else chain([first], lines)
    for number, line in progress(Path(path).name, rest, unit="word"):
        count += 1
        digest.update(line.encode() + b"\n")
        word, *values = _SEPARATOR.split(line, maxsplit=1)
        word = unicodedata.normalize("NFC", word)
        if word in wanted and word not in found:
            fields = _SEPARATOR.split("".join(values))
            # GloVe has a few entries with spaces in them, such as ". . ."
            if len(fields) > dimensions and _numbers(fields[:1]) is None:
                continue
            if len(fields) != dimensions or (vector := _numbers(fields)) is None:
                raise InputError(f"{path}, line {number}: {word} is not followed by {dimensions} numbers. {_FORMAT}")
            found[word] = vector
    if has_header and count != (announced := int(first[1].split()[0])):
        note(f"{path} announces {announced:,} words but holds {count:,}. If you did not cut it, download it again.")
    return found, {"name": str(path), "revision": f"sha256-{digest.hexdigest()[:16]}", "dimensions": dimensions}


def _numbers(fields: list[str]) -> np.ndarray | None:
    try:
        vector = np.array(fields, dtype=np.float64)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. {_FORMAT}")
    with path.open("rb") as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            start = stream.peek(4096)[:4096]
            wide = start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            if not wide and b"\0" in start:
                raise InputError(f"{path} is binary or an archive. Unpack it, or save the vectors as text. {_FORMAT}")
            # word2vec cuts long words in mid-character, so a stray byte is no reason to stop.
            text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", errors="replace")
            yield from ((n, stripped) for n, line in enumerate(text, 1) if (stripped := line.strip(" \t\n")))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is damaged or incomplete. Download it again.") from error
