"""Results of self-paced reading and of the maze task from Ibex Farm and PCIbex.

They hold a hash of each reader's IP address, from which the address can be worked out. So this format claims every
source that has such hashes, and keeps the other formats from reading one. Each step builds on those before it.

- `recognition`: which sources have the hashes.
- `rows`, `comments`, `cell_names`, `parser`: from a file to its `lines`.
- `trials`: the readers and their trials.
- `logged`, `answers`, `ids`, `words`, `table`: the table of measures.
- `own_table`: a table that a lab has made from the results.
"""

from dataclasses import replace
from itertools import chain
from pathlib import Path

from ...corpus import Corpus
from ...io import is_text
from ...messages import InputError, listing
from .. import measure_table
from ..parts import Part
from ..source import Format, Source
from ..table import Table
from .lines import Line
from .own_table import open_own_table
from .parser import lines_in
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
from .rows import rows_of_table, rows_of_text
from .table import table_of
from .trials import readers_in

__all__ = ["FORMAT", "guarded", "is_results"]


def _read(source: Source) -> Corpus:
    refuse_added_hashes(source)
    candidates = candidate_parts(source)
    parts = [part for part in candidates if has_hashes(part)]
    if not parts and not source.folder:  # the user has named the format, and the hashes may have been removed
        parts = candidates
    if not parts:
        raise InputError(f"{source.path} holds no results of Ibex or PCIbex. Give the results file itself.")
    if all(map(is_own_table, parts)):
        return _corpus(source, open_own_table(source, parts))
    label = listing([part.content for part in parts if part.name], limit=2) or "the table"
    lines = _all_lines(source, parts)
    readers = readers_in(lines, label)
    if not readers:
        kinds = dict.fromkeys(line.penn.kind if line.penn else line.controller for line in lines)
        raise InputError(
            f"{label} has results of Ibex, but no reading times of words (it has: {listing(kinds, 10) or 'nothing'}). "
            "They come from DashedSentence in self-paced mode, or from Maze. In PCIbex, the controller needs .log()."
        )
    frame = table_of(readers, label, source.chosen)
    table = source.table([frame], parts, "measures", {"text": ("sentence",)})
    # `table_of` has already applied the user's choice of these two columns.
    still_chosen = {ours: theirs for ours, theirs in source.chosen.items() if ours not in ("reader_id", "text_id")}
    return _without_needless_trial_ids(_corpus(source, replace(table, chosen=still_chosen)))


def _without_needless_trial_ids(corpus: Corpus) -> Corpus:
    """Trials need ids only if somebody read a text twice."""
    assert corpus.measures is not None
    if corpus.measures.duplicated(["reader_id", "text_id", "word_index"]).any():
        return corpus
    return replace(corpus, measures=corpus.measures.drop(columns="trial_id"))


def _corpus(source: Source, table: Table) -> Corpus:
    readers = source.open_readers() if source.readers else None
    texts = [source.words] if source.words else []
    return measure_table.corpus_of_rows(source, table, texts, readers)


def _all_lines(source: Source, parts: list[Part]) -> list[Line]:
    addresses: dict[str, int] = {}
    lines_by_part = [_lines_of(source, part, addresses) for part in parts]
    for part, lines in zip(parts, lines_by_part, strict=True):
        if not lines and not has_results(head_of(part)):
            raise InputError(
                f"{_label_of(part)} has no results as Ibex writes them, each of which starts with a time, a hash and a "
                "controller. Give only the files as they were downloaded."
            )
    return list(chain.from_iterable(lines_by_part))


def _label_of(part: Part) -> str:
    return str(part.content) if part.name else "The table"


def _lines_of(source: Source, part: Part, addresses: dict[str, int]) -> list[Line]:
    if isinstance(part.content, tuple):
        raise InputError("These texts are lines of Ibex's results. Give the name of the file instead.")
    if isinstance(part.content, Path) and is_text(part.content):
        return lines_in(rows_of_text(source.text(part.content)), str(part.content), addresses)
    return lines_in(rows_of_table(part), _label_of(part), addresses, unit="row")


FORMAT = Format("ibex", matches, _read)
