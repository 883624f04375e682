"""What Hugging Face models say about words. The names here load torch only when they have to compute."""

from .cosine import DEFAULT_BERT, default_layer, prefix_cosines
from .hub import ModelId, downloaded, locate
from .surprisal import DEFAULT_LM, WordScores, word_scores

__all__ = [
    "DEFAULT_BERT",
    "DEFAULT_LM",
    "ModelId",
    "WordScores",
    "default_layer",
    "downloaded",
    "locate",
    "prefix_cosines",
    "word_scores",
]
