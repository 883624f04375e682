"""Whether the models and frequency lists will read the texts as the user means them."""

import re
from collections.abc import Sequence

from ..corpus import Text
from ..lm.lexical import other_language
from ..lm.tokens import attachments, straight
from ..messages import InputError, listing, note, spell

_ENGLISH_MODEL = re.compile(
    r"([\w-]+/)?((distil)?gpt2(-medium|-large|-xl)?|(distil)?(bert|roberta)-(base|large)(-(un)?cased)?"
    r"|pythia-[\w.-]+|gpt-neo[\w.-]+|opt-[\d.]+[mb]|SmolLM2?-[\w.-]+)"
)
# The sign for a lost character, and UTF-8 that was read as cp1252: "didnâ€™t", "fÃ¼r".
_GARBLED = re.compile("\ufffd|â€|[ÃÂ][\x80-\xbfŸœ–„]")


def is_english_model(name: str) -> bool:
    """Whether this is the name of a well-known model of English alone."""
    return bool(_ENGLISH_MODEL.fullmatch(name))


def refuse_if_not_english(texts: Sequence[Text]) -> None:
    """Stop if most texts look like another language."""
    other = other_language(texts, "en")
    if other and 2 * other.n_texts > len(texts):
        raise InputError(
            f"The text does not look English ({other.n_texts} of {len(texts)} texts), so its frequencies and the "
            f"models' values would be wrong. {_language_remedy(other.code)} "
            f"If it is English, say {spell('language', 'en')}."
        )


def note_other_language(texts: Sequence[Text], language: str) -> None:
    """Say if many texts look like another language."""
    other = other_language(texts, language)
    if other:
        expected = "English" if language == "en" else f"like the language {language}"
        note(
            f"The text does not look {expected} ({other.n_texts} of {len(texts)} texts), so its frequencies and the "
            f"models' values are likely to be wrong. {_language_remedy(other.code)}"
        )


def _language_remedy(code: str) -> str:
    return (
        f"If the language is {code}, give {spell('language', code)}, "
        f"and models for it with {spell('lm')} and {spell('bert')}."
    )


def refuse_conditions_as_context(texts: Sequence[Text]) -> None:
    """Stop if the column `context` holds a few single words, which are more likely the names of conditions."""
    contexts = sorted({text.context for text in texts if text.context})
    are_single_words = all(re.fullmatch(r"[\w-]+", context, re.ASCII) for context in contexts)
    if contexts and are_single_words and 2 * len(contexts) <= len(texts):
        raise InputError(
            f"The column context holds {listing(contexts, 3)}. If it names a condition, rename it. If the language "
            f"model is to read it as the text before the first word, say {spell('columns', {'context': 'context'})}."
        )


def note_garbled_words(texts: Sequence[Text]) -> None:
    """Say which words seem to have been read in the wrong encoding."""
    garbled = [word for word in _words_and_contexts(texts) if _GARBLED.search(word)]
    if garbled:
        note(
            f"{len(garbled)} words ({listing(dict.fromkeys(garbled))}) look garbled by a wrong encoding, so their "
            "features are likely to be wrong. Correct them in the source."
        )


def note_straightened_words(texts: Sequence[Text], length_only: bool) -> None:
    """Say which words lose their typography. If only length is computed, that matters only where a length changes."""
    changed = [word for word in _words_and_contexts(texts) if straight(word) != word]
    if length_only and all(len(straight(word)) == len(word) for word in changed):
        return
    if changed:
        note(
            f"{len(changed)} words ({listing(dict.fromkeys(changed))}) have curly quotes, apostrophes or other "
            f"typography, and were made straight for the models and frequency lists. {_typography_remedy()}"
        )


def note_loose_punctuation(texts: Sequence[Text], language: str) -> None:
    """Say how often punctuation that stands alone is attached to its word for the models."""
    count = sum(sum(attachments(text.words, language)) for text in texts if text.spaced)
    if count:
        note(
            f"In {count} places punctuation stands apart from its word, and was scored as attached to it. "
            f"{_typography_remedy()}"
        )


def _typography_remedy() -> str:
    return f"The table has them as typed; {spell('keep_typography', True)} scores them that way too."


def _words_and_contexts(texts: Sequence[Text]) -> list[str]:
    words = [word for text in texts for word in text.words]
    context_words = [word for text in texts for word in text.context.split()]
    return words + context_words
