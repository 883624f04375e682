"""The options that every command with a SOURCE shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

import eyetools

# Each option's flags, ending in its name in `read_corpus`.
_OPTIONS: dict[tuple[str, ...], dict[str, Any]] = {
    ("--format", "format"): {
        "metavar": "NAME",
        "help": "The source's format, if it is not detected: text, table, folder, dataviewer, ucl, celer, onestop, "
        "bsc or meco.",
    },
    ("--column", "columns"): {
        "metavar": "OURS=THEIRS",
        "multiple": True,
        "help": "Name one of your columns, as in reader_id=subject or text_id=item+condition. Can be repeated.",
    },
    ("--words", "words"): {
        "metavar": "FILE",
        "help": "The words for a file of fixations: an interest-area report, a table, or a text file.",
    },
    ("--reader-table", "reader_table"): {"metavar": "FILE", "help": "A table with a row for each reader."},
    ("--item-table", "item_table"): {"metavar": "FILE", "help": "A table with a row for each text or item."},
    ("--exclude", "exclude"): {
        "metavar": "COLUMN=VALUES",
        "multiple": True,
        "help": "Leave out trials, as in type=practice,filler or reader_id=s07. Can be repeated.",
    },
    ("--region", "regions"): {
        "metavar": "NAME=FIRST:LAST",
        "multiple": True,
        "help": "Name a span of words, as in critical=start:end or spillover=end+1. Can be repeated.",
    },
    ("--encoding", "encoding"): {
        "metavar": "NAME",
        "help": "The files' encoding, such as gb18030. UTF-8, UTF-16 and cp1252 are detected.",
    },
    ("--no-label-check", "check_labels"): {
        "flag_value": False,
        "default": True,
        "help": "Trust the fixations' word indices, whatever their labels say.",
    },
    ("--clean", "clean"): {"metavar": "PRESET", "help": "Clean as a paper did: eyettention or scandl."},
    ("--drop-blinks", "drop_blinks"): {"is_flag": True, "help": "Drop fixations next to a blink."},
    ("--merge-short", "merge_short"): {
        "metavar": "MS",
        "type": float,
        "help": "Add each shorter fixation to a neighbour on the same word.",
    },
    ("--drop-short", "drop_short"): {"metavar": "MS", "type": float, "help": "Drop shorter fixations."},
    ("--drop-long", "drop_long"): {"metavar": "MS", "type": float, "help": "Drop longer fixations."},
}


def reads_corpus(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the SOURCE argument and its options. The command receives the result as `corpus`."""

    @wraps(command)
    def with_corpus(source: str, **options: Any) -> None:
        reading = {flags[-1]: options.pop(flags[-1]) for flags in _OPTIONS}
        command(corpus=eyetools.read_corpus(source, **reading), **options)

    # click lists options in the reverse of this order, so the command's own come first in its help.
    shared = [click.Option(flags, **settings) for flags, settings in reversed(_OPTIONS.items())]
    own = getattr(command, "__click_params__", [])
    with_corpus.__dict__["__click_params__"] = [*shared, *own, click.Argument(["source"])]
    return with_corpus
