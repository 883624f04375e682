"""Where the sentences of a passage begin."""

import re
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from ..corpus import Text, bare

_OPENERS = "\"'“‘([{"
_CLOSERS = "\"'”’»«“)]}」』）"
_ENDINGS = tuple(".!?…。！？؟।")
# These write "3." for "third", as German does.
_ORDINALS_WITH_STOP = {"cs", "da", "de", "et", "fi", "hr", "hu", "is", "lv", "nb", "no", "sk", "sl", "sr", "tr"}
# A stop with the word after it that ends no sentence in any language, whether or not pysbd lists it.
_NO_END = re.compile(
    r"([^\W\d]{1,2}\.){2,} "  # bl.a. Peter
    r"|[A-Z][a-z]{1,3}\. \d"  # Vol. 2
    r"|\d\d?\. (Januar|Februar|März|Mai|Ju[nl]i|Oktober|Dezember)\b"  # 3. Mai
)
# With `legacy`, these are the only abbreviations. Stored models depend on the list, so do not change it.
_ABBREVIATION = re.compile(
    r"(Mr|Mrs|Ms|Messrs|Mme|Mlle|Dr|Prof|St|Mt|Ft|Jr|Sr|Rev|Gen|Col|Capt|Lt|Sgt|Sen|Rep|Gov|Fig|vs|cf|ca|approx"
    r"|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|[A-HJ-Z]|([^\W\d]\.)+[^\W\d])\.$"
)


def sentence_starts(words: Sequence[str], language: str = "en", legacy: bool = False) -> list[int]:
    """The positions, from 0, of the words that begin a sentence. For `legacy`, see `ModelId`.

    >>> sentence_starts('Dr. Owl said "Go!" and left. "Why?" See No. 5.'.split())
    [0, 6, 7]
    """
    has_capitals = any(word != word.lower() for word in words)
    unquoted = [word.rstrip(_CLOSERS).lstrip(_OPENERS) for word in words]
    starts = {0}
    for position in range(1, len(words)):
        previous = unquoted[position - 1]
        if not previous.endswith(_ENDINGS) or _ABBREVIATION.match(previous):
            continue
        if has_capitals and bare(words[position])[:1].islower():
            continue
        if legacy:
            starts.add(position)
            continue
        following = " ".join(unquoted[position : position + 2])
        if previous.endswith(".") and not _stop_ends_sentence(previous, following, language):
            continue
        # A closing quote or bracket that stands alone still belongs to the sentence before.
        starts.add(position + 1 if _is_closing_mark(words, position) else position)
    return sorted(starts - {len(words)})


def _is_closing_mark(words: Sequence[str], position: int) -> bool:
    if words[position] == '"':
        quotes_before = "".join(words[:position]).count('"')
        return quotes_before % 2 == 1
    return words[position] in ("”", ")", "]", "」")


@lru_cache(maxsize=2**14)
def _stop_ends_sentence(word: str, following: str, language: str) -> bool:
    """Ask pysbd, which knows each language's abbreviations.

    It is given one stop and not the whole text, since it never splits inside quotes.
    """
    with warnings.catch_warnings(action="ignore"):  # its source has escapes that newer Pythons warn of
        from pysbd import Segmenter
        from pysbd.languages import LANGUAGE_CODES

    if _NO_END.match(f"{word} {following}"):
        return False
    if language in _ORDINALS_WITH_STOP and re.fullmatch(r"\d\d?\.", word):
        return False
    if word == "I." and language == "en":  # pysbd takes the pronoun for an initial
        return True
    segmenter = Segmenter(language if language in LANGUAGE_CODES else "en")
    lead_in = f"so {word}"
    segments = segmenter.segment(f"{lead_in} {following}")
    return len(segments) > 1 and len(segments[0].split()) <= len(lead_in.split())


def sentences(text: Text, language: str = "en", legacy: bool = False) -> list[Text]:
    """A text's sentences, in order. The first keeps the part of the context that belongs to it."""
    context = text.context.split()
    if text.sentences is None:
        starts = sentence_starts([*context, *text.words], language, legacy)
    else:
        # The user's labels divide the words. Only the context, up to the first word, is left to split.
        starts = sentence_starts([*context, *text.words[:1]], language, legacy)
        for position, (before, label) in enumerate(pairwise(text.sentences), len(context) + 1):
            if label != before:
                starts.append(position)

    first_start = max(start for start in starts if start <= len(context))
    later_starts = [start - len(context) for start in starts if start > len(context)]
    first, *later = [text.words[start:stop] for start, stop in pairwise([0, *later_starts, len(text.words)])]
    return [Text(first, " ".join(context[first_start:])), *map(Text, later)]


def all_sentences(texts: Iterable[Text], language: str = "en", legacy: bool = False) -> list[Text]:
    """The sentences of some texts, text after text."""
    return [sentence for text in texts for sentence in sentences(text, language, legacy)]


def with_context(sentence: Text) -> Text:
    """The sentence with its context turned into words."""
    return Text((*sentence.context.split(), *sentence.words))
