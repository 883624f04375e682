"""What the benchmarks need to know of each word."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...compute.runtime import Runtime
from ...corpus import Corpus, Text, WordLookup
from ...io import find_column, numbers
from ...lm import lexical
from ...lm.sentences import sentences
from ...lm.surprisal import word_scores
from ...messages import InputError, note
from ...options import NATS_IN
from ..config import Config
from ..data import Dataset
from ..stimuli import area_widths, language_for, language_model, uses_lm

_CLAUSE_MARKS = frozenset(",;:，；：،؛")


def word_table(
    data: Dataset, config: Config, runtime: Runtime, cloze: Mapping[str, np.ndarray] | None = None
) -> pd.DataFrame:
    """`layout` of one corpus's texts, with `frequency`, `surprisal` and `cloze` where those can be had.

    The surprisal, in bits, is that of the language model which a network with this `config` reads.
    """
    (stated,) = data.distinct_languages
    language = stated or config.language
    texts = list(data.texts.values())
    table = layout(data.texts, language)
    table["item"] = table["text_id"].map(data.families)
    try:
        zipf = lexical.zipf([word for text in texts for word in text.words], language)
        table["frequency"] = np.where(zipf > 0, zipf, np.nan)  # 0 stands for a word that the list lacks
    except InputError:
        pass  # there is no list for this language, which the benchmarks of frequency give as their reason
    if cloze is not None:
        table["cloze"] = np.concatenate([cloze[key] for key in data.texts])
    reads_this_language = lexical.language_code(language_for(config, language)) == lexical.language_code(language)
    if reads_this_language and uses_lm(config, language):
        plain = [text.without_lines for text in texts]
        scores = word_scores(language_model(config, language), plain, runtime, boundary_correction=False)
        table["surprisal"] = np.concatenate([text.surprisal for text in scores]) / NATS_IN["bits"]
    return table


def cloze_of(corpus: Corpus, data: Dataset) -> dict[str, np.ndarray] | None:
    """The words' column `cloze`, for each text that was read in a corpus's dataset, if it has such values."""
    column = find_column(corpus.words, "cloze")
    if column is None:
        return None
    try:
        values = numbers(corpus.words[column], "The words")
    except InputError:
        values = None
    if values is None or values.isna().all() or not values.dropna().between(0, 1).all():
        note(f"The words' column {column} is not used for predictability. For that, give it proportions from 0 to 1.")
        return None
    lookup = WordLookup(corpus.words)
    text_ids = data.text_ids_in(corpus)
    texts = lookup.texts(pd.Series(list(text_ids.values())))
    return {key: values.to_numpy()[lookup.rows_of(text)] for key, text in zip(text_ids, texts, strict=True)}


def layout(texts: Mapping[str, Text], language: str = "en") -> pd.DataFrame:
    """A row for each word of each text, in their order, with what its spelling and its place tell.

    `start` is where the word's area begins, and `space` whether that is with a space. `is_inner` words neither begin
    nor end a line or the text. `is_plain` ones have no punctuation. Texts with one `item` count as one in the errors.

    >>> words = layout({"a": Text(("Owls,", "they", "say,", "hunt."))})
    >>> words["is_inner"].tolist(), words["ends_clause"].tolist()
    ([False, True, True, False], [True, False, True, True])
    """
    columns = [_layout_of(key, text, language) for key, text in texts.items()]
    return pd.DataFrame({name: np.concatenate([text[name] for text in columns]) for name in columns[0]})


def _has_clause_mark(word: str) -> bool:
    """Whether a comma or the like follows a word, even inside a closing quote."""
    letters = lexical.bare(word)
    return bool(letters) and not _CLAUSE_MARKS.isdisjoint(word.rpartition(letters)[2])


def _layout_of(key: str, text: Text, language: str) -> dict[str, np.ndarray]:
    n_words = len(text.words)
    lines = np.array(text.lines or [1] * n_words)
    widths = area_widths(text).astype(np.int64)
    characters = np.array([len(word) for word in text.words])
    lengths = lexical.length(text.words)
    ends_clause = np.array([_has_clause_mark(word) for word in text.words])
    ends_clause[np.cumsum([len(sentence.words) for sentence in sentences(text, language)]) - 1] = True
    return {
        "text_id": np.full(n_words, key, dtype=object),
        "item": np.full(n_words, key, dtype=object),
        "line": lines,
        "start": np.cumsum(widths) - widths,
        "space": widths - characters,
        "length": lengths,
        "is_inner": (np.diff(lines, prepend=0) == 0) & (np.diff(lines, append=0) == 0),
        "is_plain": (lengths == characters) & (lengths > 0),
        "ends_clause": ends_clause,
    }
