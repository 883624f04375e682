"""`read_corpus`: from whatever the user has to a checked corpus."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..arguments import require_choice, require_known
from ..corpus import Corpus
from ..errors import InputError
from ..notes import collect_notes, note
from ..tables import read_text
from .assemble import assemble
from .bsc import read_bsc
from .cleaning import Cleaning, apply_cleaning
from .dataviewer import DIALECTS, read_reports
from .design import with_items, with_regions, without_trials
from .detect import Parts, classify
from .fixations import shape_values
from .loader import Loader, as_path, parse_columns
from .meco import read_meco
from .parts import add_words, frame_or_path, identify
from .source import Table
from .trials import assemble_trials, sentence_areas
from .ucl import read_ucl
from .words import words_from_texts

FORMATS = ("text", "table", "folder", "dataviewer", "ucl", "celer", "onestop", "bsc", "meco")
_READER_NAMES = {
    "reader_id": ("reader_id", "RECORDING_SESSION_LABEL", "participant_id", "uniform_id", "subj_nr", "List")
}


def read_corpus(
    source: Any,
    format: str | None = None,
    columns: Any = None,
    words: Any = None,
    encoding: str | None = None,
    *,
    reader_table: Any = None,
    item_table: Any = None,
    exclude: Any = None,
    regions: Any = None,
    check_labels: bool = True,
    clean: str | None = None,
    merge_short: float | None = None,
    drop_short: float | None = None,
    drop_long: float | None = None,
    drop_blinks: bool = False,
    **unknown: Any,
) -> Corpus:
    """Read texts, or a corpus with fixations, and check it. docs/formats.md describes each format and option.

    `source` is a file or folder, a list of texts, a data frame, a dict of the frames `words`, `fixations` and
    `readers`, or a `Corpus`. `columns` maps our names to yours, as in `{"reader_id": "subject"}`. `words` and
    `reader_table` add those tables to a source that lacks them. `item_table` has further variables of the texts.
    `exclude` names trials to leave out, as in `{"type": ["practice", "filler"]}`, and `regions` spans of words, as in
    `{"critical": "start:end"}`. No other fixation is removed unless `clean` (a preset), `merge_short`, `drop_short`,
    `drop_long` (all in ms) or `drop_blinks` asks for it.

    >>> read_corpus(["Owls hunt.", "Rain fell."]).words["word"].tolist()
    ['Owls', 'hunt.', 'Rain', 'fell.']
    """
    require_known("option", unknown, list(inspect.signature(read_corpus).parameters)[1:-1])
    if format is not None:
        require_choice("--format", format, FORMATS)
    cleaning = Cleaning(clean, bool(drop_blinks), merge_short, drop_short, drop_long)
    loader = Loader(parse_columns(columns), encoding, bool(check_labels))
    if isinstance(source, str | os.PathLike):
        source = as_path(source)
    with collect_notes() as notes:
        parts, about = identify(source, format, loader)
        loader.exact = isinstance(source, Corpus) and words is None and reader_table is None
        if words is not None:
            add_words(parts, words, loader)
        if reader_table is not None:
            parts.roles["readers"] = [frame_or_path(reader_table, "reader_table")]
        corpus = _read_again(source, parts, loader) if loader.exact else _read(source, parts, loader)
        loader.refuse_unused_names()
        if item_table is not None:
            corpus = with_items(corpus, loader.table(frame_or_path(item_table, "item_table"), "items", {}))
        record = {"source": _describe(source), "format": parts.format, "simulated": False, "cleaning": []}
        record |= corpus.record | ({"columns": loader.chosen} if loader.chosen else {}) | about
        earlier = source.files if isinstance(source, Corpus) else ()
        corpus = without_trials(replace(corpus, record=record, files=(*earlier, *loader.files)), exclude)
        corpus = apply_cleaning(with_regions(corpus, regions), cleaning)
    if notes:
        corpus.record["notes"] = list(dict.fromkeys([*corpus.record.get("notes", []), *notes]))
    return corpus


def _describe(source: Any) -> str:
    if isinstance(source, Path):
        return str(source)
    return "a data frame" if isinstance(source, pd.DataFrame | Mapping | Corpus) else "a list of texts"


def _read(source: Any, parts: Parts, loader: Loader) -> Corpus:
    roles = parts.roles
    if parts.format == "celer" and not roles["readers"] and isinstance(source, Path):
        roles["readers"] = _celer_metadata(source)
    if parts.format == "meco":
        own = [item for item in roles["words"] if isinstance(item, tuple) or classify(item, loader)[1] != "meco"]
        return read_meco(roles, _words(own, loader), None, loader)
    readers = loader.table(roles["readers"], "readers", _READER_NAMES) if roles["readers"] else None
    if parts.format == "ucl":
        if not isinstance(source, Path):
            raise InputError("--format ucl reads the corpus's folder. Give that as the source.")
        return read_ucl(source if source.is_dir() else source.parent, readers, loader)
    if parts.format == "bsc":
        return read_bsc(roles["fixations"], roles["words"], readers, loader)
    words = _words(roles["words"], loader, plain=parts.format == "text")
    if parts.format in DIALECTS:
        return read_reports(roles["fixations"], roles["areas"], words, readers, loader, parts.format)
    fixations = loader.table(roles["fixations"], "fixations") if roles["fixations"] else None
    words = words or _words(roles["areas"], loader)
    if words is not None:
        return assemble(words, fixations, readers, loader)
    return _from_own_sentences(fixations, readers, loader)


def _read_again(corpus: Corpus, parts: Parts, loader: Loader) -> Corpus:
    """Check a corpus, whose tables may have been edited, without repeating what was said when it was read."""
    with collect_notes(quiet=True) as notes:
        checked = _read(corpus, parts, loader)
    for message in notes:
        if not any(said.endswith(message.partition(": ")[2] or message) for said in corpus.record.get("notes", ())):
            note(message)
    return checked


def _celer_metadata(source: Path) -> list[Path]:
    folder = (source if source.is_dir() else source.parent).absolute()
    places = (folder, folder.parent, folder.parent / "participant_metadata")
    return [place / "metadata.tsv" for place in places if (place / "metadata.tsv").exists()][:1]


def _words(items: list[Any], loader: Loader, plain: bool = False) -> Table | None:
    if not items:
        return None
    [item] = items
    if isinstance(item, tuple):
        return words_from_texts(item, "The list of texts")
    if isinstance(item, Path) and (plain or loader.is_plain_text(item)):
        loader.files.append(item)
        return words_from_texts(read_text(item, loader.encoding).split("\n"), str(item))
    return loader.table(item, "words")


def _from_own_sentences(fixations: Table | None, readers: Table | None, loader: Loader) -> Corpus:
    """A table of fixations that has the whole text in each row."""
    if fixations is None or not fixations.has("text"):
        raise InputError(
            f"{fixations.label if fixations else 'The source'} holds fixations, but not the words that were skipped. "
            "Add the words or texts with --words FILE (in a corpus folder, as words.csv), or name a column that "
            "holds the whole text with --column text=NAME."
        )
    shape_values(fixations)
    own_trials = fixations.has("trial_id")
    if own_trials:
        fixations.put_ids("trial_id", keep_source=True)
    else:
        keys = [fixations.column(ours) for ours in ("text_id", "text") if fixations.has(ours)]
        fixations.put("trial_id", (fixations.frame.groupby(keys, sort=False, dropna=False).ngroup() + 1).astype("str"))
    return assemble_trials(sentence_areas(fixations), fixations, readers, loader, keep_trial_id=own_trials)
