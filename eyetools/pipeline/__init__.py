"""`features`: from a source to one table, ready for `lmer`."""

from .main import features

__all__ = ["features"]
