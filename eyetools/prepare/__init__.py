"""From a source to a corpus that is ready for analysis: reading it, then its design and its cleaning."""

from ..formats.source import CorpusSource
from .read import CorpusOptions, prepare_corpus, read_corpus

__all__ = ["CorpusOptions", "CorpusSource", "prepare_corpus", "read_corpus"]
