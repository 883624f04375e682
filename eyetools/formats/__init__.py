"""Turning whatever the user has into a corpus."""

from .read import read_corpus

__all__ = ["read_corpus"]
