"""The cosine between a word and the words before it in its sentence (Salicchi and Lenci, 2021).

It comes from an encoder, from a causal model, or from static word vectors. A sentence's first word has no value.
"""

import gzip
import hashlib
import io
import re
import unicodedata
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..compute.cache import Arrays
from ..compute.runtime import Advance, Runtime
from ..corpus import Text, bare
from ..messages import InputError, listing, note, progress
from ..paths import user_path
from .loading import ModelId, load_causal, load_encoder, load_tokenizer
from .sentences import sentences
from .surprisal import note_cut_words, note_unknown_words, prefix_starts, word_count
from .tokens import straight, tokenize

# The ways to make a word's vector from its subtokens' vectors. One pass computes both.
SUBTOKENS = ("first", "mean")
_FORMAT = "Give a text file (.txt, .vec or .gz) with a word and its numbers on each line, between spaces."
_SEPARATOR = re.compile("[ \t]+")


def cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine along the last axis; missing where a vector is missing or zero."""
    with np.errstate(invalid="ignore"):
        norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
        return (first * second).sum(axis=-1, dtype=np.float64) / norms


def additive_cosines(vectors: np.ndarray) -> np.ndarray:
    """Each vector's cosine with the sum of those before it. Missing where either is zero.

    >>> additive_cosines(np.array([[3.0, 0], [0, 4], [0, 0], [1, 0]])).tolist()
    [nan, 0.0, nan, 0.6]
    """
    vectors = vectors.astype(np.float64)
    return cosine(vectors, np.concatenate([np.zeros_like(vectors[:1]), np.cumsum(vectors[:-1], axis=0)]))


def prefix_cosines(
    model: ModelId, texts: Sequence[Text], layers: Sequence[int], runtime: Runtime, additive: bool = False
) -> Arrays:
    """An encoder's cosines, words x layers, under `cls_first` and `cls_mean`, and with `additive` under that too.

    The word's vector comes from the prefix that ends with it. The context's comes from the prefix before:
    its CLS vector, or the sum of its words' vectors.
    """
    every = [sentence for text in texts for sentence in sentences(text, model.language, model.legacy)]
    compute = partial(_prefix_cosines, model, layers, additive, runtime)
    results = runtime.once("cosine", (model, tuple(layers), additive), every, compute, word_count)
    note_unknown_words(model, every, results)
    note_cut_words(model, "cosine", results)
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def _prefix_cosines(
    model: ModelId, layers: Sequence[int], additive: bool, runtime: Runtime, chunk: list[Text], advance: Advance
) -> list[Arrays]:
    from .embeddings import Prefix, prefix_states

    tokenizer = load_tokenizer(model)
    first, last = tokenizer.cls_token_id, tokenizer.sep_token_id
    if first is None or last is None:
        raise InputError(f"{model.name} has no CLS token, so it gives no cosine. Use a model like bert-base-cased.")
    network = load_encoder(model, runtime.torch_device(), runtime.dtype)
    results, chains = [], []
    for sentence in chunk:
        tokens, size = tokenize(tokenizer, _with_context(sentence)), len(sentence.words)
        edges, starts = tokens.edges, prefix_starts(tokens, network, tokenizer)[tokens.edges]
        prefixes = []
        # Each word needs its own prefix and the one before, which a sentence's first word lacks.
        for count in range(max(1, len(edges) - 1 - size), len(edges)):
            inside = edges[max(0, np.searchsorted(edges, starts[count]) - 1) : count + 1]
            widths = tuple(np.diff(np.maximum(inside, starts[count])).tolist())
            prefixes.append(Prefix((first, *tokens.ids[starts[count] : edges[count]], last), widths))
        chains.append(prefixes)
        results.append({"unknown": tokens.unknown(tokenizer)[-size:], "cut": starts[-size:] > 0})
    vectors = prefix_states(network, list(chain(*chains)), layers, additive, advance)
    for sentence, prefixes, result in zip(chunk, chains, results, strict=True):
        found = [vectors[prefix] for prefix in prefixes]
        cls, *pooled = np.stack([found[0] * np.nan] * (not sentence.context) + found, axis=1)
        for number, subtokens in enumerate(SUBTOKENS):
            result[f"cls_{subtokens}"] = cosine(pooled[number][1:], cls[:-1])
            if additive:
                result[f"additive_{subtokens}"] = cosine(pooled[number][1:], pooled[2 + number][:-1])
    return results


def causal_cosines(model: ModelId, texts: Sequence[Text], layers: Sequence[int], runtime: Runtime) -> Arrays:
    """A causal model's cosines with the sum of the earlier words, words x layers, under `first` and `mean`."""

    def compute(chunk: list[Text], advance: Advance) -> list[Arrays]:
        from .embeddings import pooled, token_states

        # The model cannot look ahead, so one pass serves all of a sentence's prefixes.
        network, tokenizer = load_causal(model, runtime.torch_device(), runtime.dtype), load_tokenizer(model)
        found = token_states(network, tokenizer, [_with_context(one) for one in chunk], layers, True, advance)
        return [
            {way: additive_cosines(pooled(tokens, states, way))[-len(sentence.words) :] for way in SUBTOKENS}
            | {"unknown": tokens.unknown(tokenizer)[-len(sentence.words) :]}
            for sentence, (tokens, states) in zip(chunk, found, strict=True)
        ]

    every = [sentence for text in texts for sentence in sentences(text, model.language, model.legacy)]
    results = runtime.once("lm_cosine", (model, tuple(layers)), every, compute, word_count)
    note_unknown_words(model, every, results)
    return {way: np.concatenate([result[way] for result in results]) for way in SUBTOKENS}


def _with_context(sentence: Text) -> Text:
    return Text((*sentence.context.split(), *sentence.words))


def vector_cosines(
    path: str | Path, every: Sequence[Text], keep_typography: bool = False
) -> tuple[np.ndarray, dict[str, Any]]:
    """The cosine of each word of some sentences with the sum of the earlier words, and a record of the vectors' file.

    A word is looked up without its outer punctuation, as spelt and then in lower case. A word that the file lacks
    has no value and adds nothing to the context.
    """
    whole = [_with_context(sentence).words for sentence in every]
    forms = {word: bare(word) or word for words in whole for word in words}
    forms = forms if keep_typography else {word: straight(form) for word, form in forms.items()}
    known, record = read_vectors(path, {spelling for form in forms.values() for spelling in (form, form.lower())})
    if not known:
        raise InputError(f"{path} has none of the texts' words. Check that the vectors are for this language.")
    nothing = np.zeros(record["dimensions"])
    vectors = {word: known.get(form, known.get(form.lower(), nothing)) for word, form in forms.items()}
    if absent := [word for sentence in every for word in sentence.words if vectors[word] is nothing]:
        note(f"{len(absent)} words ({listing(dict.fromkeys(absent))}) are not in {path}, and have no vector_cosine.")
    cosines = [additive_cosines(np.array([vectors[word] for word in words])) for words in whole]
    return np.concatenate([own[-len(one.words) :] for own, one in zip(cosines, every, strict=True)]), record


def read_vectors(path: str | Path, wanted: Collection[str]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The vectors of the `wanted` words. The file is streamed, since such files run to gigabytes."""
    digest = hashlib.sha256()
    lines = _lines(user_path(path))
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
            wide = start[:2] in (BOM_UTF16_LE, BOM_UTF16_BE)
            if not wide and b"\0" in start:
                raise InputError(f"{path} is binary or an archive. Unpack it, or save the vectors as text. {_FORMAT}")
            # word2vec cuts long words in mid-character, so a stray byte is no reason to stop.
            text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", errors="replace")
            yield from ((n, stripped) for n, line in enumerate(text, 1) if (stripped := line.strip(" \t\n")))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is damaged or incomplete. Download it again.") from error
