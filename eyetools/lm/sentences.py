"""Where the sentences of a passage begin."""

import re
from collections.abc import Sequence

from ..text import Text, bare

_CLOSERS = "\"'”’»«“)]}」』）"
_ENDINGS = tuple(".!?…。！？؟।")
_ABBREVIATIONS = re.compile(
    r"(Mr|Mrs|Ms|Messrs|Mme|Mlle|Dr|Prof|St|Mt|Ft|Jr|Sr|Rev|Gen|Col|Capt|Lt|Sgt|Sen|Rep|Gov|Fig|vs|cf|ca|approx"
    r"|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|[A-HJ-Z]|([^\W\d]\.)+[^\W\d])\.$"
)


def sentence_starts(words: Sequence[str]) -> list[int]:
    """The positions, from 0, of the words that begin a sentence.

    >>> sentence_starts('Dr. Owl said "Go!" and left. "Why?" Nobody knew.'.split())
    [0, 6, 7]
    """
    has_capitals = any(word != word.lower() for word in words)
    return [0] + [
        position
        for position in range(1, len(words))
        if _may_end(words[position - 1]) and not (has_capitals and bare(words[position])[:1].islower())
    ]


def sentences(text: Text) -> list[Text]:
    """A text's sentences, in order. The first keeps the part of the context that belongs to it."""
    lead = text.context.split()
    if text.sentences is None:
        starts = [start - len(lead) for start in sentence_starts([*lead, *text.words])]
    else:
        labels = text.sentences
        starts = [start - len(lead) for start in sentence_starts([*lead, text.words[0]])]
        starts += [position for position in range(1, len(labels)) if labels[position] != labels[position - 1]]
    context = " ".join(lead[len(lead) + max(start for start in starts if start <= 0) :])
    edges = [0, *(start for start in starts if start > 0), len(text.words)]
    return [Text(text.words[edges[n] : edges[n + 1]], "" if n else context) for n in range(len(edges) - 1)]


def _may_end(word: str) -> bool:
    word = word.rstrip(_CLOSERS)
    return word.endswith(_ENDINGS) and not _ABBREVIATIONS.match(word.lstrip("\"'“‘([{"))
