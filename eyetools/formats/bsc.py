"""The Beijing Sentence Corpus (Pan, Yan, Richter, Shu and Kliegl, 2022)."""

from typing import Any

from ..corpus import Corpus
from ..errors import InputError
from .assemble import assemble
from .loader import Loader
from .source import Table

WORD_COLUMNS = ("SN", "NW", "WORD")
FIXATION_COLUMNS = ("id", "sn", "wn", "fl", "dur")
# NW is a word's position, whereas the fixations' nw is the number of words in the sentence.
_WORDS = {"text_id": ["SN"], "word_index": ["NW"], "word": ["WORD"]}
_FIXATIONS = {"reader_id": ["id"], "text_id": ["sn"], "word_index": ["wn"], "landing": ["fl"], "duration": ["dur"]}


def read_bsc(reports: list[Any], word_tables: list[Any], readers: Table | None, loader: Loader) -> Corpus:
    """Read the table of words and, if they are there, the fixations."""
    if not word_tables:
        raise InputError(
            "The Beijing Sentence Corpus needs BSC.Word.Info.v2.xlsx. Put it in one folder with BSC.EMD.txt and "
            "give that folder, or add it with --words."
        )
    words = loader.table(word_tables[0], "words", _WORDS)
    fixations = loader.table(reports[0], "fixations", _FIXATIONS) if reports else None
    if fixations is not None:  # its rows are in time order
        trials = fixations.frame.groupby([fixations.column("reader_id"), fixations.column("text_id")])
        fixations.put("fixation_index", trials.cumcount() + 1)
    return assemble(words, fixations, readers, loader, language="zh")
