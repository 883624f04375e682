"""Length, frequency, and whether texts look like their language."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..corpus import Text, bare
from ..io import find_column, numbers, read_table
from ..messages import InputError, listing, note, spell
from ..paths import user_path
from .tokens import straight

# wordfreq would segment these again, with tools of its own. Our words are already segmented.
_LOOKED_UP_WHOLE = ("zh", "ja", "ko")
_WORDFREQ_CODES = {"no": "nb", "hr": "sh", "sr": "sh", "bs": "sh", "tl": "fil"}
_CLEARLY = 0.8  # in mean Zipf frequency: by this much a text must fit another language better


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


def _wordfreq_code(language: str) -> str:
    code = language_code(language)
    return _WORDFREQ_CODES.get(code, code)


def zipf(words: Sequence[str], language: str, legacy: bool = False) -> np.ndarray:
    """Zipf frequency, log10 per billion words, from wordfreq. A word that it lacks gets 0.

    With `legacy`, words are looked up as typed, as version 0.1 did.
    """
    import wordfreq

    code = _wordfreq_code(language)
    if code not in (known := sorted(wordfreq.available_languages())):
        raise InputError(
            f"wordfreq has no list for the language {language!r}. Choose from: {', '.join(known)}; "
            f"or give a list of your own with {spell('frequencies')}."
        )
    forms = {word: bare(word if legacy else straight(word)) for word in set(words)}
    if code in _LOOKED_UP_WHOLE:
        shares = wordfreq.get_frequency_dict(code)
        values = {word: round(math.log10(shares.get(form.casefold(), 1e-9)) + 9, 2) for word, form in forms.items()}
    else:
        values = {word: wordfreq.zipf_frequency(form, code) for word, form in forms.items()}
    return np.array([values[word] for word in words], dtype=np.float64)


def frequency(
    words: Sequence[str], language: str, own_list: str | Path | None = None, keep_typography: bool = False
) -> np.ndarray:
    """Zipf frequency from wordfreq or from the user's list, with a note on the words that are not in it."""
    if own_list is None:
        values = zipf(words, language, legacy=keep_typography)
        absent, fate = values == 0, f"wordfreq's list for the language {language}, and have frequency 0"
    else:
        table = _read_list(own_list, keep_typography)
        forms = [bare(word if keep_typography else straight(word)) for word in words]
        values = np.array([table.get(form, table.get(form.lower(), np.nan)) for form in forms])
        absent, fate = np.isnan(values), f"{own_list}, and have no frequency"
    if absent.any():
        examples = listing(dict.fromkeys(words[n] for n in np.flatnonzero(absent).tolist()))
        note(f"{absent.sum()} of {len(words)} words ({examples}) are not in {fate}.")
    return values


def _read_list(path: str | Path, keep_typography: bool) -> dict[str, float]:
    """Zipf values by spelling. A spelling is tried as it is first, then in lower case."""
    table = read_table(user_path(path), text=["word"])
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
    spellings = table[word] if keep_typography else table[word].map(straight, na_action="ignore").str.normalize("NFC")
    per_billion = rates[scale]().groupby(spellings.to_numpy()).sum()
    per_billion = per_billion[per_billion > 0]
    folded = per_billion.groupby(per_billion.index.str.lower()).sum()
    return dict(np.log10(pd.concat([folded, per_billion])).items())


def other_language(texts: Sequence[Text], language: str) -> tuple[str, int] | None:
    """Another language, and how many texts look much more like it, if those hold over a tenth of the words."""
    import wordfreq

    def commonness(words: Sequence[str], code: str) -> float:
        shares = wordfreq.get_frequency_dict(code, "small")  # down to Zipf 3, so that rare words count alike
        return float(np.mean([math.log10(shares.get(word, 1e-6)) + 9 for word in words]))

    own = _wordfreq_code(language)
    if own not in (codes := list(wordfreq.available_languages("small"))):
        return None
    forms = [[form for word in text.words if (form := bare(word).casefold()).isalpha()] for text in texts]
    # Prose has a mean near 5 in its own language. Only for texts well below that are the other lists loaded.
    # Every list holds much English, so English is looked for in any case.
    means = ((words, commonness(words, own)) for words in forms if len(words) >= 3)
    doubtful = [(words, mean) for words, mean in means if mean < max(4.5, commonness(words, "en") - _CLEARLY)]
    enough = sum(map(len, forms)) / 10
    if sum(len(words) for words, _ in doubtful) <= enough:
        return None
    sample = [word for words, _ in doubtful for word in words][:2000]
    other = max(codes, key=lambda code: commonness(sample, code))
    foreign = [words for words, mean in doubtful if commonness(words, other) > mean + _CLEARLY]
    return (other, len(foreign)) if sum(map(len, foreign)) > enough else None
