"""Length and frequency."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..notes import note
from ..tables import find_column, numbers, read_table
from ..text import bare

# wordfreq would segment these again, with tools of its own. Our words are already segmented.
_LOOKED_UP_WHOLE = ("zh", "ja", "ko")


def length(words: Sequence[str]) -> np.ndarray:
    """Characters without outer punctuation.

    >>> length(["“Don't", "go.”", "--"]).tolist()
    [5, 2, 0]
    """
    return np.array([len(bare(word)) for word in words], dtype=np.int64)


def language_code(language: str) -> str:
    """The language without its region.

    >>> language_code("en_GB")
    'en'
    """
    return language.lower().replace("_", "-").split("-")[0]


def zipf(words: Sequence[str], language: str) -> np.ndarray:
    """Zipf frequency, log10 per billion words, from wordfreq. A word that it lacks gets 0."""
    import wordfreq

    code = language_code(language)
    code = {"no": "nb", "hr": "sh", "sr": "sh", "bs": "sh", "tl": "fil"}.get(code, code)
    if code not in (known := sorted(wordfreq.available_languages())):
        raise InputError(
            f"wordfreq has no list for the language {language!r}. Choose from: {', '.join(known)}; "
            "or give a list of your own as frequencies."
        )
    forms = {word: bare(word) for word in words}
    if code in _LOOKED_UP_WHOLE:
        shares = wordfreq.get_frequency_dict(code)
        values = {word: round(math.log10(shares.get(form.casefold(), 1e-9)) + 9, 2) for word, form in forms.items()}
    else:
        values = {word: wordfreq.zipf_frequency(form, code) for word, form in forms.items()}
    return np.array([values[word] for word in words], dtype=np.float64)


def frequency(words: Sequence[str], language: str, own_list: str | Path | None = None) -> np.ndarray:
    """Zipf frequency from wordfreq or from the user's list, with a note on the words that are not in it."""
    if own_list is None:
        values = zipf(words, language)
        absent, fate = values == 0, f"wordfreq's list for the language {language}, and have frequency 0"
    else:
        table = _read_list(own_list)
        values = np.array([table.get(bare(word), table.get(bare(word).lower(), np.nan)) for word in words])
        absent, fate = np.isnan(values), f"{own_list}, and have no frequency"
    if absent.any():
        examples = listing(dict.fromkeys(words[n] for n in np.flatnonzero(absent).tolist()))
        note(f"{absent.sum()} of {len(words)} words ({examples}) are not in {fate}.")
    return values


def _read_list(path: str | Path) -> dict[str, float]:
    """Zipf values by spelling. A spelling is tried as it is first, then in lower case."""
    table = read_table(path, text=["word"])
    word = find_column(table, "word")
    scale = next((name for name in ("zipf", "per_million", "count") if find_column(table, name)), None)
    if word is None or scale is None:
        raise InputError(
            f"{path} needs a column word, and one called zipf, per_million or count, so that its scale is known. "
            f"It has: {listing(table.columns, 10)}. Rename the columns."
        )
    values = numbers(table[find_column(table, scale)], str(path))
    if scale != "zipf" and (values < 0).any():
        raise InputError(f"{path} has a negative {scale}. If the values are on the Zipf scale, call the column zipf.")
    rates = {
        "zipf": lambda: 10**values,
        "per_million": lambda: values * 1e3,
        "count": lambda: values / values.sum() * 1e9,
    }
    per_billion = rates[scale]().groupby(table[word].to_numpy()).sum()
    per_billion = per_billion[per_billion > 0]
    folded = per_billion.groupby(per_billion.index.str.lower()).sum()
    return dict(np.log10(pd.concat([folded, per_billion])).items())
