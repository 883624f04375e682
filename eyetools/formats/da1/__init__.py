"""The DA1 files of UMass's EyeDoctor and Robodoc, with their region file. Each step builds on those before it.

- `rows`, `trials`, `regions`: the numbers in the files, as trials and as regions.
- `matching`: which regions each trial has.
- `areas`, `sentences`: what a fixation can land on, without the words or with them.
- `tables`: the corpus.
"""

import re
from pathlib import Path

from ...corpus import Corpus
from ...io import plain_suffix
from ...messages import InputError, listing, spell, tell
from ...options import option, option_group
from ..given import existing_path, visible
from ..plain import is_fixations
from ..source import Format, Source
from .matching import with_regions
from .regions import read_regions
from .tables import corpus_of
from .trials import is_da1, read_trials

_REGION_SUFFIXES = (".cnt", ".reg")


@option_group
class RegionFile:
    """Where the regions of DA1 files are."""

    region_file: str | Path | None = option(
        None, "The CNT or REG file for DA1 files. By default, the only one beside them.", "FILE"
    )


def _files(source: Source) -> list[Path]:
    if source.folder:
        return [file for file in visible(source.folder) if file.is_file() and is_da1(file)]
    is_named = source.format == "da1"
    return [source.path] if source.path and (is_named or is_da1(source.path)) else []


def _matches(source: Source) -> bool:
    """A folder's table of fixations comes before its DA1 files."""
    if not _files(source):
        return False
    return not (source.folder and any(is_fixations(part) or part.has_prefix("CURRENT_FIX_") for part in source.parts))


def _read(source: Source, region_file: str | Path | None = None) -> Corpus:
    trials = []
    for reader, file in _files_by_reader(source).items():
        trials += read_trials(source.text(file), file, reader)
    path = _region_file(source, region_file)
    regions = read_regions(source.text(path), path)
    kept = with_regions(trials, regions)
    return corpus_of(source, kept, regions, n_unlisted=len(trials) - len(kept))


def _files_by_reader(source: Source) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in _files(source):
        reader = re.sub(r"(?i)(\.da1)?(\.txt)?(\.(gz|bz2|xz|zip))?$", "", file.name)
        if reader in files:
            raise InputError(f"{source.path} has two files for {reader}. Rename or move one.")
        files[reader] = file
    if not files:
        raise InputError(f"{spell('format', 'da1')} reads a DA1 file or a folder of them, and the source has none.")
    return files


def _region_file(source: Source, given: str | Path | None) -> Path:
    if given is not None:
        if not isinstance(given, str | Path) or existing_path(given).is_dir():
            raise InputError(f"{spell('region_file')} takes the name of one CNT or REG file.")
        return existing_path(given)
    assert source.path
    beside = visible(source.folder or source.path.parent)
    found = [file for file in beside if file.is_file() and plain_suffix(file) in _REGION_SUFFIXES]
    if len(found) != 1:
        there = f"several beside it: {listing(file.name for file in found)}" if found else "none beside it"
        raise InputError(
            f"{source.path} is in the DA1 format, which needs a CNT or REG file of regions, and there are {there}. "
            f"Name it with {spell('region_file')}."
        )
    tell(f"The regions are from {found[0]}.")
    return found[0]


FORMAT = Format("da1", _matches, _read, RegionFile)
