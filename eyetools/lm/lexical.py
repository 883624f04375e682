"""Length, frequency, and whether texts look like their language."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Text, bare
from ..io import find_column, numbers, read_table
from ..messages import InputError, listing, note, spell
from ..paths import user_path
from .tokens import straight

# wordfreq would segment these languages again, with tools of its own. Our words are already segmented.
_LOOKED_UP_WHOLE = ("zh", "ja", "ko")
_WORDFREQ_CODES = {"no": "nb", "hr": "sh", "sr": "sh", "bs": "sh", "tl": "fil"}
# The columns of a user's list that can hold the frequencies, in order of preference.
_SCALES = ("zipf", "per_million", "count")
# Prose has a mean Zipf frequency near 5 in its own language. A text below this mean may be in another.
_LOWEST_USUAL_ZIPF = 4.5
# A text counts as being in another language if its mean Zipf frequency there is higher by this much.
_ZIPF_MARGIN = 0.8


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

    With `legacy`, words are looked up with their typography as typed.
    """
    import wordfreq

    code = _wordfreq_code(language)
    known = sorted(wordfreq.available_languages())
    if code not in known:
        raise InputError(
            f"wordfreq has no list for the language {language!r}. Choose from: {', '.join(known)}; "
            f"or give a list of your own with {spell('frequencies')}."
        )
    forms = {word: _listed_form(word, keep_typography=legacy) for word in set(words)}
    if code in _LOOKED_UP_WHOLE:
        shares = wordfreq.get_frequency_dict(code)
        values = {word: round(_as_zipf(shares.get(form.casefold(), 1e-9)), 2) for word, form in forms.items()}
    else:
        values = {word: wordfreq.zipf_frequency(form, code) for word, form in forms.items()}
    return np.array([values[word] for word in words], dtype=np.float64)


def _listed_form(word: str, keep_typography: bool) -> str:
    return bare(word if keep_typography else straight(word))


def _as_zipf(share: float) -> float:
    return math.log10(share) + 9


def frequency(
    words: Sequence[str], language: str, user_list: str | Path | None = None, keep_typography: bool = False
) -> np.ndarray:
    """Zipf frequency from wordfreq or from the user's list, with a note on the words that are not in it."""
    if user_list is None:
        values = zipf(words, language, legacy=keep_typography)
        _note_unlisted(words, values == 0, f"wordfreq's list for the language {language}", "have frequency 0")
        return values
    listed = _read_list(user_list, keep_typography)
    forms = [_listed_form(word, keep_typography) for word in words]
    values = np.array([listed.get(form, listed.get(form.lower(), np.nan)) for form in forms])
    _note_unlisted(words, np.isnan(values), str(user_list), "have no frequency")
    return values


def _note_unlisted(words: Sequence[str], absent: np.ndarray, list_name: str, consequence: str) -> None:
    if absent.any():
        examples = listing(dict.fromkeys(words[position] for position in np.flatnonzero(absent).tolist()))
        note(f"{absent.sum()} of {len(words)} words ({examples}) are not in {list_name}, and {consequence}.")


def _read_list(path: str | Path, keep_typography: bool) -> dict[str, float]:
    """Zipf values by spelling. A lower-case spelling that the list lacks has the sum of its other cases."""
    table = read_table(user_path(path), text=["word"])
    word_column = find_column(table, "word")
    scales = [scale for scale in _SCALES if find_column(table, scale)]
    if word_column is None or not scales:
        raise InputError(
            f"{path} needs a column word, and one called zipf, per_million or count, so that its scale is known. "
            f"It has: {listing(table.columns, 10)}. Rename the columns."
        )
    scale = scales[0]
    values = numbers(table[find_column(table, scale)], str(path))
    if scale != "zipf" and (values < 0).any():
        raise InputError(f"{path} has a negative {scale}. If the values are on the Zipf scale, call the column zipf.")
    spellings = table[word_column]
    if not keep_typography:
        spellings = spellings.map(straight, na_action="ignore").str.normalize("NFC")
    by_spelling = _per_billion(values, scale).groupby(spellings.to_numpy()).sum()
    by_spelling = by_spelling[by_spelling > 0]
    by_lower_case = by_spelling.groupby(by_spelling.index.str.lower()).sum()
    # Where both have a spelling, the later one wins.
    return dict(np.log10(pd.concat([by_lower_case, by_spelling])).items())


def _per_billion(values: pd.Series, scale: str) -> pd.Series:
    if scale == "zipf":
        return 10**values
    if scale == "per_million":
        return values * 1e3
    return values / values.sum() * 1e9


class OtherLanguage(NamedTuple):
    """A language, and how many texts look much more like it than like their own."""

    code: str
    n_texts: int


def other_language(texts: Sequence[Text], language: str) -> OtherLanguage | None:
    """The language that some texts seem to be in instead, if those texts hold over a tenth of the words."""
    import wordfreq

    expected = _wordfreq_code(language)
    codes = list(wordfreq.available_languages("small"))
    if expected not in codes:
        return None
    words_by_text = [_alphabetic_words(text) for text in texts]
    enough_words = sum(map(len, words_by_text)) / 10

    # Loading every list is slow, so first find the texts that fit their own language badly.
    doubtful = []
    for words in words_by_text:
        if len(words) < 3:
            continue
        mean = _mean_zipf(words, expected)
        # Every list holds much English, so an English text can have a usual mean in any language.
        if mean < _LOWEST_USUAL_ZIPF or mean < _mean_zipf(words, "en") - _ZIPF_MARGIN:
            doubtful.append((words, mean))
    doubtful_words = [word for words, _ in doubtful for word in words]
    if len(doubtful_words) <= enough_words:
        return None

    other = max(codes, key=lambda code: _mean_zipf(doubtful_words[:2000], code))
    foreign = [words for words, mean in doubtful if _mean_zipf(words, other) > mean + _ZIPF_MARGIN]
    if sum(map(len, foreign)) <= enough_words:
        return None
    return OtherLanguage(other, len(foreign))


def _alphabetic_words(text: Text) -> list[str]:
    forms = [bare(word).casefold() for word in text.words]
    return [form for form in forms if form.isalpha()]


def _mean_zipf(words: Sequence[str], code: str) -> float:
    import wordfreq

    shares = wordfreq.get_frequency_dict(code, "small")  # down to Zipf 3, so that rare words count alike
    return float(np.mean([_as_zipf(shares.get(word, 1e-6)) for word in words]))
