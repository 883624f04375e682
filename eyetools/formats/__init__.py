"""Turning whatever the user has into a corpus."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..corpus import Corpus
from ..tables import read_table
from .ucl import read_ucl


def read_corpus(source: Any, **options: Any) -> Corpus:
    """Read a corpus folder, the UCL corpus, a text file or a list of texts."""
    if isinstance(source, Corpus):
        return source
    if isinstance(source, pd.DataFrame):
        return Corpus(source)
    if isinstance(source, list):
        rows = [(str(n), i, w) for n, text in enumerate(source, 1) for i, w in enumerate(text.split(), 1)]
        return Corpus(pd.DataFrame(rows, columns=["text_id", "word_index", "word"]))
    path = Path(source)
    if (path / "eyetracking.fix.txt").exists():
        return read_ucl(path)
    if not path.is_dir():
        return read_corpus([line for line in path.read_text(encoding="utf-8").split("\n") if line.strip()])
    return Corpus(
        read_table(path / "words.csv").astype({"word_index": "int64"}),
        read_table(path / "fixations.csv").astype({"word_index": "Int64", "fixation_index": "int64"}),
        read_table(path / "readers.csv") if (path / "readers.csv").exists() else None,
    )
