"""Features of words that depend on the text alone."""

from .options import WordOptions
from .table import DEFAULT_FEATURES, FEATURES, MODEL_ROLES, WordFeatures, word_features, word_keys

__all__ = ["DEFAULT_FEATURES", "FEATURES", "MODEL_ROLES", "WordFeatures", "WordOptions", "word_features", "word_keys"]
