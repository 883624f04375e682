"""What the fixations say about each word."""

from .passes import MEASURES
from .reading import region_measures, word_measures

__all__ = ["MEASURES", "region_measures", "word_measures"]
