"""Small corpora that can be worked out on paper."""

import pandas as pd
import pytest

import eyetools


@pytest.fixture(scope="session")
def passage():
    """Make a source of one text. Its words are 100 pixels wide, on lines whose middles are at 100, 160 and so on.

    `paths` has each reader's fixations as (word_index, x, y).
    """

    def make(lines, paths, without=()):
        rows = [
            (word, number, 100 * place, 100 * place + 100, 10 + 60 * number, 70 + 60 * number)
            for number, line in enumerate(lines, 1)
            for place, word in enumerate(line.split(), 1)
        ]
        words = pd.DataFrame(rows, columns=["word", "line", "left", "right", "top", "bottom"])
        words = words.assign(text_id="t", word_index=words.index + 1)
        rows = [(reader, n, *one) for reader, path in paths.items() for n, one in enumerate(path, 1)]
        fixations = pd.DataFrame(rows, columns=["reader_id", "fixation_index", "word_index", "x", "y"])
        fixations = fixations.assign(text_id="t", duration=200)
        tables = {"words": words, "fixations": fixations}
        return {name: table.drop(columns=list(without), errors="ignore") for name, table in tables.items()}

    return make


@pytest.fixture(scope="session")
def drifted(passage):
    """Two lines of eight words, read in order. The eyes sink along line 1, so that it ends in the boxes of line 2."""
    first = [(word, 100 * word + 40, y) for word, y in enumerate([100, 105, 110, 115, 120, 125], 1)]
    sunk = [(15, 740, 131), (16, 840, 136)]
    second = [(8 + word, 100 * word + 40, 155 + 4 * word) for word in range(1, 9)]
    return passage(["reading " * 8] * 2, {"a": first + sunk + second})


@pytest.fixture(scope="session")
def three_readers(passage):
    return eyetools.read_corpus(passage(["Owls hunt."], {reader: [(1, 150, 100), (2, 250, 100)] for reader in "abc"}))
