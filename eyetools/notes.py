"""Notes and progress bars. Both go to standard error, and notes also go into the record of an output."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)


def note(message: str) -> None:
    """Tell the user something that bears on the result. Within one call, a note is said once."""
    collectors = _collectors.get()
    if not _quiet.get() and not any(message in notes for notes in collectors):
        print(f"Note: {message}", file=sys.stderr)
    for notes in collectors:
        if message not in notes:
            notes.append(message)


@contextmanager
def collect_notes(quiet: bool = False) -> Iterator[list[str]]:
    """Gather the notes given inside the block. With `quiet`, they are neither printed nor passed outward."""
    notes: list[str] = []
    collectors = _collectors.set((notes,) if quiet else (*_collectors.get(), notes))
    silence = _quiet.set(quiet or _quiet.get())
    try:
        yield notes
    finally:
        _quiet.reset(silence)
        _collectors.reset(collectors)


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep what compiled code prints out of the results."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def progress(label: str, items: Iterable[Any] | None = None, total: int | None = None, unit: str = "it") -> Any:
    """A tqdm bar that appears once the work has taken two seconds, and is sparing when written to a log."""
    from tqdm import tqdm

    on_screen = sys.stderr is not None and sys.stderr.isatty()
    return tqdm(items, desc=label, total=total, unit=unit, delay=2, mininterval=0.2 if on_screen else 10)
