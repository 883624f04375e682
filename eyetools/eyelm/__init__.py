"""EyeLM: a model of which word a reader fixates next."""

from .model import EyeLM

__all__ = ["EyeLM"]
