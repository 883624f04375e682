"""A text as the language models see it."""

import re
import unicodedata
from dataclasses import dataclass

# Han, kana, their punctuation and full-width forms, Thai, Lao, Khmer and Burmese put no spaces between words.
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\u0e00-\u0eff\u1780-\u17ff\u1000-\u109f]")


@dataclass(frozen=True)
class Text:
    """Words as displayed. Equal texts compare equal, which is how each is computed once.

    `context` precedes the first word and is not scored. `sentences` labels each word's sentence, where the user did.
    """

    words: tuple[str, ...]
    context: str = ""
    sentences: tuple[int, ...] | None = None

    @property
    def spaced(self) -> bool:
        """Whether the script puts spaces between words.

        >>> Text(("Owls", "hunt.")).spaced, Text(("猫头鹰", "捕食")).spaced
        (True, False)
        """
        return 2 * sum(bool(_UNSPACED.search(word)) for word in self.words) <= len(self.words)


def bare(word: str) -> str:
    """A word without its outer punctuation, with accents composed so that each letter counts once.

    >>> bare("“don't,”"), bare("--")
    ("don't", '')
    """
    word = unicodedata.normalize("NFC", word)
    return word.strip("".join(char for char in word if char.isspace() or unicodedata.category(char)[0] == "P"))
