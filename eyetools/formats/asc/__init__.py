"""EyeLink ASC files. Each step builds on those before it.

- `lines`, `events`, `parser`: the file's lines, and the recordings and messages in them.
- `variables`, `areas`, `order`: what the experiment's messages define, and the order of a screen's areas.
- `openings`, `between`, `trials`: where trials begin, and what belongs to each.
- `area_sets`, `showings`, `screens`: which areas were on the screen together, from when, and for how long.
- `marks`, `pages`, `notes`: which screens count as reading, and what the user is told of the others.
- `change_columns`, `change_messages`, `crossing`, `changes`: the display changes of the boundary paradigm.
- `eyetrack`, `tables`: the corpus.
"""

import re
from pathlib import Path

from ...corpus import Corpus
from ...io import plain_suffix
from ...messages import InputError, progress, require_choice, spell
from ...options import Names, option, option_group, parse_options
from ..given import visible
from ..source import Format, Source
from .between import NEXT, PREVIOUS
from .change_messages import choose_change_messages
from .lines import is_asc
from .marks import choose_marks
from .pages import pages_of
from .parser import read_log
from .tables import corpus_of
from .trials import AscTrial, trials_of

_SCREENS = ("first", "all")
_SIDES = (NEXT, PREVIOUS)


@option_group
class Messages:
    """What an ASC file's messages mean."""

    start_message: str | None = option(
        None, "In ASC files, the message at which reading starts. START is the start of the recording.", "TEXT"
    )
    end_message: str | None = option(
        None, "In ASC files, the message at which reading ends. END is the end of the recording.", "TEXT"
    )
    screens: str | None = option(
        None, "In ASC files, which of a trial's screens are read. By default, the pages of its text.", choices=_SCREENS
    )
    between_trials: str | None = option(
        None, "In ASC files, whose the variables between two trials are, if the file does not show it.", choices=_SIDES
    )
    change_message: Names = option(
        None,
        "In ASC files, the message sent once the display has changed at a boundary; or two, for the change's start and "
        "end. By default, EyeTrack's.",
        "TEXT",
        repeat=True,
    )


def _files(source: Source) -> list[Path]:
    """The file, or a folder's ASC files. Experiment Builder gives each session a folder of its own."""
    if not source.folder:
        return [source.path] if source.path else []
    found = [file for file in visible(source.folder) if file.is_file() and is_asc(file)]
    if found:
        return found
    deeper = [*sorted(source.folder.glob("*/*")), *sorted(source.folder.glob("*/*/*"))]
    return [file for file in deeper if plain_suffix(file) == ".asc" and not file.name.startswith(".")]


def _matches(source: Source) -> bool:
    """A folder's table of fixations comes before the recordings from which it was made."""
    if not source.folder:
        return bool(source.path and is_asc(source.path))
    if not _files(source):
        return False
    return not any(part.role == "fixations" or part.has_prefix("CURRENT_FIX_") for part in source.parts)


def _read(source: Source, **options: object) -> Corpus:
    messages = parse_options(options, Messages)
    if messages.screens is not None:
        require_choice(spell("screens"), messages.screens, _SCREENS)
    if messages.between_trials is not None:
        require_choice(spell("between_trials"), messages.between_trials, _SIDES)
    files = _files_by_reader(source)
    trials: list[AscTrial] = []
    for reader, file in progress("Reading ASC files", files.items(), len(files), "file"):
        trials += trials_of(read_log(file, source.options.encoding), reader, messages.between_trials)
    marks = choose_marks(trials, messages.start_message, messages.end_message, str(source.path))
    change_messages = choose_change_messages(trials, messages.change_message, str(source.path))
    pages = pages_of(source, trials, marks, messages.screens)
    return corpus_of(source, trials, pages, marks, change_messages)


def _files_by_reader(source: Source) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in _files(source):
        reader = re.sub(r"(?i)(\.asc)?(\.(gz|bz2|xz|zip|txt))?$", "", file.name)
        if reader in files:
            raise InputError(f"{source.path} has two files for {reader}. Rename or move one.")
        files[reader] = file
    if not files:
        raise InputError(f"{spell('format', 'asc')} reads an ASC file or a folder of them, and the source has none.")
    return files


FORMAT = Format("asc", _matches, _read, Messages)
