"""`read_corpus`: from whatever the user has to a checked corpus."""

import inspect
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import FORMAT_VERSION, RECORD_FILE, Corpus
from ..errors import InputError, listing, nearest, require_choice
from ..notes import collect_notes, note
from ..tables import read_text
from .assemble import assemble
from .bsc import read_bsc
from .cleaning import Cleaning, apply_cleaning
from .dataviewer import DIALECTS, read_reports
from .detect import Parts, classify, parts_of_file, parts_of_folder
from .fixations import shape_values
from .meco import read_meco
from .source import Loader, Table, as_path, parse_columns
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
    `reader_table` add those tables to a source that lacks them. No fixation is removed unless `clean` (a preset),
    `merge_short`, `drop_short`, `drop_long` (all in ms) or `drop_blinks` asks for it.

    >>> read_corpus(["Owls hunt.", "Rain fell."]).words["word"].tolist()
    ['Owls', 'hunt.', 'Rain', 'fell.']
    """
    for name in unknown:
        raise InputError(
            f"There is no option {name}. {nearest(name, list(inspect.signature(read_corpus).parameters)[1:-1])}"
        )
    if format is not None:
        require_choice("--format", format, FORMATS)
    cleaning = Cleaning(clean, bool(drop_blinks), merge_short, drop_short, drop_long)
    loader = Loader(parse_columns(columns), encoding, bool(check_labels))
    if isinstance(source, str | os.PathLike):
        source = as_path(source)
    with collect_notes() as notes:
        parts, about = _identify(source, format, loader)
        loader.exact = isinstance(source, Corpus) and words is None and reader_table is None
        if words is not None:
            _add_words(parts, words, loader)
        if reader_table is not None:
            parts.roles["readers"] = [_frame_or_path(reader_table, "reader_table")]
        corpus = _read_again(source, parts, loader) if loader.exact else _read(source, parts, loader)
        loader.refuse_unused_names()
        record = {"source": _describe(source), "format": parts.format, "simulated": False, "cleaning": []}
        record |= corpus.record | ({"columns": loader.chosen} if loader.chosen else {}) | about
        earlier = source.files if isinstance(source, Corpus) else ()
        corpus = apply_cleaning(replace(corpus, record=record, files=(*earlier, *loader.files)), cleaning)
    if notes:
        corpus.record["notes"] = list(dict.fromkeys([*corpus.record.get("notes", []), *notes]))
    return corpus


def _describe(source: Any) -> str:
    if isinstance(source, Path):
        return str(source)
    return "a data frame" if isinstance(source, pd.DataFrame | Mapping | Corpus) else "a list of texts"


def _identify(source: Any, format: str | None, loader: Loader) -> tuple[Parts, dict[str, Any]]:
    """The source's parts, and what its own record says of it."""
    about: dict[str, Any] = {}
    if isinstance(source, Corpus):
        parts, about = Parts(), source.record
        for role in ("words", "fixations", "readers"):
            parts.roles[role] = [frame for frame in [getattr(source, role)] if frame is not None]
    elif isinstance(source, Path) and source.is_dir():
        about = _saved_record(source / RECORD_FILE, loader)
        parts = Parts("ucl") if format == "ucl" else parts_of_folder(source, loader)
    elif isinstance(source, Path):
        plain = format == "text" or (format is None and loader.is_plain_text(source))
        parts = _only_words(source, "text") if plain else parts_of_file(source, loader)
        if plain and format is None:
            _refuse_unknown_table(source, loader)
    elif isinstance(source, Mapping | pd.DataFrame):
        parts = _parts_of_frames(source, loader)
    else:
        if format not in (None, "text"):
            raise InputError(f"--format {format} is for files and tables, and the source is a list of texts.")
        parts = _only_words(_texts(source), "text")
    if format is not None and format != parts.format:
        _impose_format(parts, format)
        parts.format = format
    return parts, about


def _impose_format(parts: Parts, format: str) -> None:
    """Fit the parts to a format that the user names, so that its reader can say which columns they lack."""
    if format == "text" and any(isinstance(item, pd.DataFrame) for items in parts.roles.values() for item in items):
        raise InputError("--format text reads a text file or a list of texts, and the source is a table.")
    if format in (*DIALECTS, "bsc", "meco") and parts.format == "table" and not parts.roles["fixations"]:
        parts.roles["fixations"] = parts.roles.pop("words", [])


def _only_words(item: Any, format: str) -> Parts:
    parts = Parts(format)
    parts.roles["words"] = [item]
    return parts


def _refuse_unknown_table(path: Path, loader: Loader) -> None:
    """A table whose columns we do not know must not be scored as if its rows were sentences."""
    rows = [line.split("\t") for line in read_text(path, loader.encoding).split("\n", 50)[:50] if line.strip()]
    alike = len(rows) > 1 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    if alike and any(all(cell.strip().isdigit() for cell in column) for column in zip(*rows[1:], strict=True)):
        raise InputError(
            f"{path} looks like a table, but has no column word or text; its first row is: {listing(rows[0], 8)}. "
            "Name it with --column word=NAME or --column text=NAME, or use --format text if each line is a text."
        )


def _parts_of_frames(source: Any, loader: Loader) -> Parts:
    parts = Parts()
    if isinstance(source, pd.DataFrame):
        role, format = classify(source, loader)
        parts.add(source, role if role in ("fixations", "areas") else "words", format)
        return parts
    for role, table in source.items():
        require_choice("The name of a corpus's table", role, ("words", "fixations", "readers"))
        if table is not None and role == "words":
            _add_words(parts, table, loader)
        elif table is not None:
            item = _frame_or_path(table, role)
            parts.add(item, role, classify(item, loader)[1] if role == "fixations" else "table")
    if not parts.roles:
        raise InputError("The corpus has no tables. Give at least words.")
    return parts


def _frame_or_path(item: Any, name: str) -> Any:
    if isinstance(item, pd.DataFrame):
        return item
    if isinstance(item, str | os.PathLike):
        return as_path(item)
    raise InputError(f"{name} must be a data frame or the name of a file, not {type(item).__name__}.")


def _texts(source: Any) -> tuple[str, ...]:
    if not isinstance(source, list | tuple | pd.Series | np.ndarray | pd.api.extensions.ExtensionArray):
        raise InputError(
            f"The source must be a path, a list of texts, a data frame or a corpus, not {type(source).__name__}."
        )
    for number, text in enumerate(source, 1):
        if not isinstance(text, str):
            raise InputError(f"Text {number} is {text!r:.40}, and no text. Give each text as one string.")
    if blank := [number for number, text in enumerate(source, 1) if not text.strip()]:
        note(f"Skipped blank text(s) at position {listing(blank)}; the others are numbered from 1 without them.")
    return tuple(source)


def _add_words(parts: Parts, words: Any, loader: Loader) -> None:
    item = _frame_or_path(words, "words") if isinstance(words, str | os.PathLike | pd.DataFrame) else _texts(words)
    plain = isinstance(item, tuple) or (isinstance(item, Path) and loader.is_plain_text(item))
    role, format = ("words", "table") if plain else classify(item, loader)
    if parts.format == "table" and parts.roles["words"] and not parts.roles["fixations"]:
        parts.roles["fixations"] = parts.roles["words"]  # not known for fixations; the check names what it lacks
    if parts.format == "ucl" or (parts.roles["words"] and not parts.roles["fixations"]):
        raise InputError(
            "--words goes with a table of fixations, and the source is none. Check it, or leave --words out."
        )
    parts.roles["words"], parts.roles["areas"] = [], []
    parts.add(item, "areas" if role == "areas" else "words", format)


def _saved_record(path: Path, loader: Loader) -> dict[str, Any]:
    if not path.exists():
        return {}
    loader.files.append(path)
    try:
        record = dict(json.loads(read_text(path)))
        newer = record.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Convert the corpus again, or delete that file.") from error
    if newer:
        raise InputError(f"{path.parent} was written by a newer eyetools, in a format this one does not know. Upgrade.")
    if "source" in record:
        record["converted_from"] = record.pop("source")
    return record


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
