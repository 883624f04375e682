"""The inputs of the recipe `best` that come from the words: spelling, predictability, position, and encoder states.

Saved models depend on these definitions, so add cues, but never change one.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import Text, bare
from ..lm import ModelId, layer_count, lexical, word_scores
from ..messages import progress

GROUPS = {
    "length": ("length", "characters", "log_characters", "short", "three_letters", "no_letters", "syllables"),
    "frequency": ("frequency", "unlisted", "top_part_frequency", "last_part_frequency"),
    "surprisal": ("root_surprisal", "lm_entropy", "subtokens"),
    "spelling": (
        "capitalised",
        "all_capitals",
        "capitals",
        "has_digit",
        "digits",
        "hyphens",
        "apostrophe",
        "comma",
        "stop",
        "opens",
        "closes",
    ),
    "width": ("width", "log_width", "letter_width", "narrow_letters", "wide_letters"),
    "position": (
        "log_position",
        "log_words_left",
        "relative_position",
        "first",
        "second",
        "last_but_one",
        "last",
        "log_sentence_words",
        "log_sentence_characters",
        "repeated",
    ),
}
NAMES = tuple(chain(*GROUPS.values()))
# The encoder's states of only this many sentences are in memory at once.
_SENTENCES_AT_ONCE = 200

# In thousandths of an em, for Arial and Helvetica, which share their widths. Most other characters take 556.
_CHARACTERS_BY_WIDTH = {
    191: "'",
    222: "ijl‘’`",
    278: " !,./:;I[]ft",
    333: "()-r“”",
    355: '"',
    500: "Jcksvxyz",
    611: "FTZ",
    667: "&ABEKPSVXY",
    722: "CDHNRUw",
    778: "GOQ",
    833: "Mm",
    889: "%",
    944: "W",
}
_CHARACTER_WIDTHS = {character: width for width, characters in _CHARACTERS_BY_WIDTH.items() for character in characters}
# The cues that count the matches of a pattern in the word as displayed.
_COUNTED = {
    "capitals": "[A-Z]",
    "has_digit": r"^.*\d",
    "digits": r"\d",
    "comma": "[,;:]$",
    "stop": r"[.!?]['\"’”)]*$",
    "opens": "^[(\"'`‘“]",
    "closes": "[)\"'’”][,.]?$",
    "narrow_letters": "[iljtfrI.,'’;:!()-]",
    "wide_letters": "[mwMW]",
}
# The task's sentences have straight quotes only, so curly ones would count as rare and surprising.
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")


def with_straight_quotes(sentences: Sequence[Text]) -> list[Text]:
    """The sentences with straight quotes and composed accents."""
    return [Text(tuple(map(_straight_quotes, sentence.words))) for sentence in sentences]


def _straight_quotes(word: str) -> str:
    return unicodedata.normalize("NFC", word).translate(_STRAIGHT)


def word_cues(sentences: Sequence[Text], lm: ModelId, runtime: Runtime) -> pd.DataFrame:
    """A row for each word, with the columns of `NAMES`."""
    words = pd.Series([word for sentence in sentences for word in sentence.words], dtype=object)
    codes, distinct = pd.factorize(words)
    table = _spelling_cues(pd.Series(distinct, dtype=object), lm.legacy).iloc[codes].reset_index(drop=True)

    scores = word_scores(lm, sentences, runtime)
    table["root_surprisal"] = np.sqrt(np.concatenate([score.surprisal for score in scores]).clip(0))
    table["lm_entropy"] = np.concatenate([score.entropy for score in scores])
    table["subtokens"] = np.concatenate([score.n_tokens for score in scores])

    sizes = np.array([len(sentence.words) for sentence in sentences])
    return table.join(_position_cues(words, sizes))[list(NAMES)].astype(np.float64)


def encoder_states(sentences: Sequence[Text], encoder: ModelId, runtime: Runtime) -> np.ndarray:
    """Words x width: the mean over the lower three quarters of the layers, which did better than any one layer."""
    from ..lm.embeddings import word_states
    from ..lm.loading import load_encoder, load_tokenizer

    network = load_encoder(encoder, runtime.torch_device(), runtime.dtype)
    tokenizer = load_tokenizer(encoder)
    layers = range(1, max(1, layer_count(encoder) * 3 // 4) + 1)
    # Sorted by length, more of the sentences can share batches.
    ordered = sorted(dict.fromkeys(sentences), key=lambda sentence: len(sentence.words))
    mean_states: dict[Text, np.ndarray] = {}
    with progress("word vectors", total=len(ordered), unit="sentence") as bar:
        for start in range(0, len(ordered), _SENTENCES_AT_ONCE):
            part = ordered[start : start + _SENTENCES_AT_ONCE]
            states = word_states(network, tokenizer, part, layers, causal=False, advance=lambda _: None)
            for sentence, by_layer in zip(part, states, strict=True):
                mean_states[sentence] = by_layer.mean(axis=1)
            bar.update(len(part))
    return np.concatenate([mean_states[sentence] for sentence in sentences])


def printed_width(word: str) -> float:
    """A word's width in ems of Arial. It predicts skipping better than the number of letters does.

    >>> printed_width("ill"), printed_width("mow")
    (0.666, 2.111)
    """
    letters = (char for char in unicodedata.normalize("NFD", word) if not unicodedata.combining(char))
    return sum(_CHARACTER_WIDTHS.get(char, 556) for char in letters) / 1000


def _spelling_cues(words: pd.Series, legacy: bool) -> pd.DataFrame:
    bare_words = words.map(bare).astype(object)
    length = bare_words.str.len()
    characters = words.str.len()
    width = words.map(printed_width)
    frequency = lexical.zipf(list(words), "en", legacy)
    part_frequencies = [lexical.zipf(_compound_parts(word), "en", legacy) for word in bare_words]
    cues = {
        "length": length,
        "characters": characters,
        "log_characters": np.log(characters),
        "short": length <= 2,
        "three_letters": length == 3,
        "no_letters": length == 0,
        "syllables": bare_words.str.lower().str.count("[aeiouy]+"),
        "frequency": frequency,
        "unlisted": frequency == 0,
        "top_part_frequency": [parts.max() for parts in part_frequencies],
        "last_part_frequency": [parts[-1] for parts in part_frequencies],
        "capitalised": bare_words.str[:1].str.isupper(),
        "all_capitals": bare_words.str.isupper(),
        "hyphens": bare_words.str.count("-"),
        "apostrophe": bare_words.str.contains("'"),
        "width": width,
        "log_width": np.log(width + 0.5),
        "letter_width": width / characters,
    }
    for name, pattern in _COUNTED.items():
        cues[name] = words.str.count(pattern)
    return pd.DataFrame(cues)


def _compound_parts(word: str) -> list[str]:
    """The parts between hyphens and slashes. There is always at least one."""
    parts = [part for part in re.split("[-/]", word) if part]
    return parts or [""]


def _position_cues(words: pd.Series, sizes: np.ndarray) -> pd.DataFrame:
    sentence = np.arange(len(sizes)).repeat(sizes)
    size = sizes.repeat(sizes)
    position = words.groupby(sentence).cumcount().to_numpy()
    return pd.DataFrame(
        {
            "log_position": np.log1p(position),
            "log_words_left": np.log(size - position),
            "relative_position": position / size,
            "first": position == 0,
            "second": position == 1,
            "last_but_one": position == size - 2,
            "last": position == size - 1,
            "log_sentence_words": np.log(size),
            "log_sentence_characters": np.log(words.str.len().groupby(sentence).transform("sum")),
            "repeated": words.groupby([sentence, words.map(bare).str.lower()]).cumcount() > 0,
        }
    )
