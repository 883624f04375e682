"""Static word vectors: reading a text file of them, and each word's cosine with the words before it."""

import gzip
import hashlib
import io
import re
import unicodedata
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..corpus import Text, bare
from ..messages import InputError, listing, note, progress
from ..paths import user_path
from .cosine import additive_cosines
from .sentences import with_context
from .tokens import straight

_FORMAT = "Give a text file (.txt, .vec or .gz) with a word and its numbers on each line, between spaces."
_SEPARATOR = re.compile("[ \t]+")
_GZIP_MAGIC = b"\x1f\x8b"


class VectorFile(NamedTuple):
    """What an output's record says of a file of vectors. The revision is a digest of its lines."""

    name: str
    revision: str
    dimensions: int


def vector_cosines(
    path: str | Path, sentences: Sequence[Text], keep_typography: bool = False
) -> tuple[np.ndarray, VectorFile]:
    """The cosine of each word of some sentences with the sum of the earlier words.

    A word is looked up without its outer punctuation, as written and then in lower case. A word that the file lacks
    has no value and adds nothing to the context.
    """
    forms = {}
    for sentence in sentences:
        for word in with_context(sentence).words:
            form = bare(word) or word
            forms[word] = form if keep_typography else straight(form)
    listed, file = read_vectors(path, {*forms.values(), *map(str.lower, forms.values())})
    if not listed:
        raise InputError(f"{path} has none of the texts' words. Check that the vectors are for this language.")

    vectors = {}
    for word, form in forms.items():
        spelling = form if form in listed else form.lower()
        if spelling in listed:
            vectors[word] = listed[spelling]

    zeros = np.zeros(file.dimensions)
    cosines, absent = [], []
    for sentence in sentences:
        matrix = np.array([vectors.get(word, zeros) for word in with_context(sentence).words])
        cosines.append(additive_cosines(matrix)[-len(sentence.words) :])
        absent += [word for word in sentence.words if word not in vectors]
    if absent:
        note(f"{len(absent)} words ({listing(dict.fromkeys(absent))}) are not in {path}, and have no vector_cosine.")
    return np.concatenate(cosines), file


def read_vectors(path: str | Path, wanted: Collection[str]) -> tuple[dict[str, np.ndarray], VectorFile]:
    """The vectors of the `wanted` words. The file is streamed, since such files run to gigabytes."""
    lines = _lines(user_path(path))
    first_number, first_line = next(lines, (1, ""))
    announced, dimensions = _shape(first_line, path)
    entries: Iterable[tuple[int, str]] = lines
    if announced is None:  # there is no header, so the first line is a word's
        entries = chain([(first_number, first_line)], lines)

    vectors: dict[str, np.ndarray] = {}
    digest = hashlib.sha256()
    count = 0
    for number, line in progress(Path(path).name, entries, unit="word"):
        count += 1
        digest.update(line.encode() + b"\n")
        word, *rest = _SEPARATOR.split(line, maxsplit=1)
        word = unicodedata.normalize("NFC", word)
        if word not in wanted or word in vectors:
            continue
        fields = _SEPARATOR.split("".join(rest))
        if len(fields) > dimensions and _numbers(fields[:1]) is None:
            continue  # GloVe has a few entries with spaces in them, such as ". . ."
        vector = _numbers(fields)
        if vector is None or len(vector) != dimensions:
            raise InputError(f"{path}, line {number}: {word} is not followed by {dimensions} numbers. {_FORMAT}")
        vectors[word] = vector
    if announced is not None and count != announced:
        note(f"{path} announces {announced:,} words but holds {count:,}. If you did not cut it, download it again.")
    return vectors, VectorFile(str(path), f"sha256-{digest.hexdigest()[:16]}", dimensions)


def _shape(first_line: str, path: str | Path) -> tuple[int | None, int]:
    """The number of words, if the file begins with word2vec's header, and the number of dimensions."""
    fields = _SEPARATOR.split(first_line)
    has_header = len(fields) == 2 and all(field.isdecimal() for field in fields)
    if has_header and int(fields[1]) >= 2:
        return int(fields[0]), int(fields[1])
    if len(fields) > 2 and _numbers(fields[1:]) is not None:
        return None, len(fields) - 1
    raise InputError(f"{path} does not begin like a file of word vectors. {_FORMAT}")


def _numbers(fields: list[str]) -> np.ndarray | None:
    """The fields as a vector, or None unless all are finite numbers."""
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
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
        try:
            start = stream.peek(4096)[:4096]
            is_utf16 = start[:2] in (BOM_UTF16_LE, BOM_UTF16_BE)
            if not is_utf16 and b"\0" in start:
                raise InputError(f"{path} is binary or an archive. Unpack it, or save the vectors as text. {_FORMAT}")
            # word2vec cuts long words in mid-character, so a stray byte is no reason to stop.
            text = io.TextIOWrapper(stream, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")
            for number, line in enumerate(text, 1):
                stripped = line.strip(" \t\n")
                if stripped:
                    yield number, stripped
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is damaged or incomplete. Download it again.") from error
