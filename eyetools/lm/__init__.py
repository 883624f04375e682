"""What Hugging Face models say about words. The names here load torch only when they have to compute."""

from .additive import causal_cosines
from .cosine import DEFAULT_BERT, prefix_cosines
from .hub import ModelId, downloaded, locate
from .layers import chosen_layer, layer_count
from .masked import masked_surprisals
from .surprisal import DEFAULT_LM, WordScores, word_scores

__all__ = [
    "DEFAULT_BERT",
    "DEFAULT_LM",
    "ModelId",
    "WordScores",
    "causal_cosines",
    "chosen_layer",
    "downloaded",
    "layer_count",
    "locate",
    "masked_surprisals",
    "prefix_cosines",
    "word_scores",
]
