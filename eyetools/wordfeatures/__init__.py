"""Features of words that depend on the text alone."""

from .options import WordOptions
from .table import DEFAULT_FEATURES, FEATURES, WordFeatures, word_features, word_keys

__all__ = ["DEFAULT_FEATURES", "FEATURES", "WordFeatures", "WordOptions", "word_features", "word_keys"]
