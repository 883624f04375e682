"""Results of self-paced reading and of the maze task from Ibex Farm and PCIbex.

They hold a hash of each reader's IP address, from which the address can be worked out. So this format claims every
source that has such hashes, and keeps the other formats from reading one.
"""

from dataclasses import replace
from pathlib import Path

from ...corpus import Corpus
from ...io import is_text
from ...messages import InputError, listing
from .. import measure_table
from ..source import Format, Part, Source
from ..table import Table
from .lines import Line, lines_in, rows_of_text
from .own_table import open_own_table
from .recognition import (
    candidate_parts,
    guarded,
    has_hashes,
    has_results,
    head_of,
    is_own_table,
    is_results,
    matches,
    refuse_added_hashes,
)
from .sheets import rows_of_table
from .table import table_of
from .trials import readers_in

__all__ = ["FORMAT", "guarded", "is_results"]


def _read(source: Source) -> Corpus:
    refuse_added_hashes(source)
    candidates = candidate_parts(source)
    parts = [part for part in candidates if has_hashes(part)] or ([] if source.folder else candidates)
    if not parts:
        raise InputError(f"{source.path} holds no results of Ibex or PCIbex. Give the results file itself.")
    if all(map(is_own_table, parts)):
        return _corpus(source, open_own_table(source, parts))
    label = listing([part.content for part in parts if part.name], limit=2) or "the table"
    addresses: dict[str, int] = {}
    lines = {part: _lines_of(source, part, addresses) for part in parts}
    for part in parts:
        if not lines[part] and not has_results(head_of(part)):
            raise InputError(
                f"{part.content if part.name else 'The table'} has no results as Ibex writes them, each of which "
                "starts with a time, a hash and a controller. Give only the files as they were downloaded."
            )
    every = [line for own in lines.values() for line in own]
    readers = readers_in(every, label)
    if not readers:
        kinds = dict.fromkeys(line.penn[0] if line.penn else line.controller for line in every)
        raise InputError(
            f"{label} has results of Ibex, but no reading times of words (it has: {listing(kinds, 10) or 'nothing'}). "
            "They come from DashedSentence in self-paced mode, or from Maze. In PCIbex, the controller needs .log()."
        )
    frame = table_of(readers, label, source.chosen)
    names = {"text": ("sentence",)}
    table = source.table([frame], parts, "measures", names)
    applied = {ours: theirs for ours, theirs in source.chosen.items() if ours not in ("reader_id", "text_id")}
    table = replace(table, chosen=applied)
    corpus = _corpus(source, table)
    assert corpus.measures is not None
    if not corpus.measures.duplicated(["reader_id", "text_id", "word_index"]).any():
        corpus = replace(corpus, measures=corpus.measures.drop(columns="trial_id"))
    return corpus


def _corpus(source: Source, table: Table) -> Corpus:
    readers = source.open_readers() if source.readers else None
    return measure_table.corpus_of_rows(source, table, [source.words] if source.words else [], readers)


def _lines_of(source: Source, part: Part, addresses: dict[str, int]) -> list[Line]:
    if isinstance(part.content, tuple):
        raise InputError("These texts are lines of Ibex's results. Give the name of the file instead.")
    if isinstance(part.content, Path) and is_text(part.content):
        return lines_in(rows_of_text(source.text(part.content)), str(part.content), addresses)
    return lines_in(rows_of_table(part), str(part.content) if part.name else "The table", addresses, "row")


FORMAT = Format("ibex", matches, _read)
