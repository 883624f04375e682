"""What Hugging Face models say about words. The names here load torch only when they have to compute."""

from .loading import ModelId, downloaded, layer_count, locate
from .surprisal import WordScores, word_scores

__all__ = ["ModelId", "WordScores", "downloaded", "layer_count", "locate", "word_scores"]
