"""What the recipe `best` knows of a word. Saved models depend on these definitions: add cues, never change one."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..lm import ModelId, layer_count, word_scores
from ..notes import progress
from ..runtime import Runtime
from ..text import Text, bare
from ..wordfeatures import lexical

GROUPS = {
    "length": ("length", "characters", "log_characters", "short", "three_letters", "no_letters", "syllables"),
    "frequency": ("frequency", "unlisted", "top_part_frequency", "last_part_frequency"),
    "surprisal": ("root_surprisal", "lm_entropy", "subtokens"),
    "spelling": (
        *("capitalised", "all_capitals", "capitals", "has_digit", "digits", "hyphens", "apostrophe"),
        *("comma", "stop", "opens", "closes"),
    ),
    "width": ("width", "log_width", "letter_width", "narrow_letters", "wide_letters"),
    "position": (
        *("log_position", "log_words_left", "relative_position", "first", "second", "last_but_one", "last"),
        *("log_sentence_words", "log_sentence_characters", "repeated"),
    ),
}
NAMES = tuple(name for names in GROUPS.values() for name in names)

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
_WIDTHS = {character: width for width, characters in _CHARACTERS_BY_WIDTH.items() for character in characters}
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


def plain(sentences: Sequence[Text]) -> list[Text]:
    """The sentences with straight quotes and composed accents."""
    return [
        Text(tuple(unicodedata.normalize("NFC", word).translate(_STRAIGHT) for word in sentence.words))
        for sentence in sentences
    ]


def word_cues(sentences: Sequence[Text], lm: ModelId, runtime: Runtime) -> pd.DataFrame:
    """A row for each word, with the columns of `NAMES`."""
    words = pd.Series([word for sentence in sentences for word in sentence.words], dtype=object)
    codes, distinct = pd.factorize(words)
    by_spelling = _spelling(pd.Series(distinct, dtype=object)).iloc[codes].reset_index(drop=True)
    surprisal, entropy, subtokens = map(np.concatenate, zip(*word_scores(lm, sentences, runtime), strict=True))
    table = by_spelling.assign(root_surprisal=np.sqrt(surprisal.clip(0)), lm_entropy=entropy, subtokens=subtokens)
    sizes = np.array([len(sentence.words) for sentence in sentences])
    return table.join(_position(words, sizes))[list(NAMES)].astype(np.float64)


def encoder_states(sentences: Sequence[Text], encoder: ModelId, runtime: Runtime) -> np.ndarray:
    """Words x width: the mean over the lower three quarters of the layers, which did better than any one layer."""
    from ..lm.loading import load_encoder, load_tokenizer
    from ..lm.states import word_states

    network, tokenizer = load_encoder(encoder, runtime.torch_device(), runtime.dtype), load_tokenizer(encoder)
    layers = range(1, max(1, layer_count(encoder) * 3 // 4) + 1)
    # Sentences of like length share batches, and a part at a time keeps the layers from filling the memory.
    ordered = sorted(dict.fromkeys(sentences), key=lambda sentence: len(sentence.words))
    found: dict[Text, np.ndarray] = {}
    with progress("word vectors", total=len(ordered), unit="sentence") as bar:
        for start in range(0, len(ordered), 200):
            part = ordered[start : start + 200]
            states = word_states(network, tokenizer, part, layers, causal=False, advance=lambda _: None)
            found.update(zip(part, (vectors.mean(axis=1) for vectors in states), strict=True))
            bar.update(len(part))
    return np.concatenate([found[sentence] for sentence in sentences])


def printed_width(word: str) -> float:
    """A word's width in ems of Arial. It predicts skipping better than the number of letters does.

    >>> printed_width("ill"), printed_width("mow")
    (0.666, 2.111)
    """
    letters = (char for char in unicodedata.normalize("NFD", word) if not unicodedata.combining(char))
    return sum(_WIDTHS.get(char, 556) for char in letters) / 1000


def _spelling(words: pd.Series) -> pd.DataFrame:
    inner, characters, width = words.map(bare).astype(object), words.str.len(), words.map(printed_width)
    length, frequency = inner.str.len(), lexical.zipf(list(words), "en")
    parts = [lexical.zipf([part for part in re.split("[-/]", word) if part] or [""], "en") for word in inner]
    return pd.DataFrame(
        {
            "length": length,
            "characters": characters,
            "log_characters": np.log(characters),
            "short": length <= 2,
            "three_letters": length == 3,
            "no_letters": length == 0,
            "syllables": inner.str.lower().str.count("[aeiouy]+"),
            "frequency": frequency,
            "unlisted": frequency == 0,
            "top_part_frequency": [values.max() for values in parts],
            "last_part_frequency": [values[-1] for values in parts],
            "capitalised": inner.str[:1].str.isupper(),
            "all_capitals": inner.str.isupper(),
            "hyphens": inner.str.count("-"),
            "apostrophe": inner.str.contains("'"),
            "width": width,
            "log_width": np.log(width + 0.5),
            "letter_width": width / characters,
        }
        | {name: words.str.count(pattern) for name, pattern in _COUNTED.items()}
    )


def _position(words: pd.Series, sizes: np.ndarray) -> pd.DataFrame:
    sentence, size = np.arange(len(sizes)).repeat(sizes), sizes.repeat(sizes)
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
