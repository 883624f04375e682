"""What users are told: errors, notes, progress bars, and the checks of their arguments."""

import json
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Any

_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())
_told: ContextVar[list[str] | None] = ContextVar("told", default=None)
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)
# Who is calling: shell, python or r. reticulate builds the module rpycall into the Python that it starts.
_caller: ContextVar[str] = ContextVar("caller", default="r" if "rpycall" in sys.builtin_module_names else "python")
# Flags that are not simply the option's name.
_FLAGS = {"columns": "column", "regions": "region", "labels": "label", "check_labels": "label-check", "start": "from"}


class InputError(ValueError):
    """Something the user can mend. The message gives the cause and the remedy."""


def caller() -> str:
    """Who is calling: `shell`, `python` or `r`."""
    return _caller.get()


@contextmanager
def called_from(name: str) -> Iterator[None]:
    """Spell options for this caller inside the block."""
    token = _caller.set(name)
    try:
        yield
    finally:
        _caller.reset(token)


def flag(name: str, on: bool = True) -> str:
    """An option's flag in the shell, or the flag that turns it off."""
    return f"--{'' if on else 'no-'}{_FLAGS.get(name, name.replace('_', '-'))}"


def spell(name: str, value: Any = None) -> str:
    """An option, with a value if one is given, as the caller would type it. Messages name options only this way.

    >>> for who in ("shell", "python", "r"):
    ...     with called_from(who):
    ...         print(spell("words"), spell("cross_fit", 3), spell("bos", False), spell("columns", {"text": "a+b"}))
    --words --cross-fit 3 --no-bos --column text=a+b
    `words` cross_fit=3 bos=False columns={"text": "a+b"}
    `words` cross_fit = 3 bos = FALSE columns = c(text = "a+b")
    """
    if caller() == "shell":
        if value is None or isinstance(value, bool):
            return flag(name, value is not False)
        texts = [f"{key}={one}" for key, one in value.items()] if isinstance(value, Mapping) else [value]
        texts = [",".join(map(str, text)) if isinstance(text, list | tuple) else str(text) for text in texts]
        return " ".join(f"{flag(name)} {shlex.quote(text)}" for text in texts)
    if value is None:
        return f"`{name}`"
    if caller() == "r":
        return f"{name} = {_in_r(value)}"
    return f"{name}={value if isinstance(value, bool) else json.dumps(value, ensure_ascii=False, default=str)}"


def _in_r(value: Any) -> str:
    if isinstance(value, Mapping):
        names = (key if key.isidentifier() else _in_r(key) for key in value)
        return f"c({', '.join(f'{name} = {_in_r(one)}' for name, one in zip(names, value.values(), strict=True))})"
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(_in_r, value))})"
    return str(value).upper() if isinstance(value, bool) else json.dumps(value, ensure_ascii=False, default=str)


def nearest(name: str, known: Iterable[object], limit: int = 20) -> str:
    """A sentence that offers the names closest to a misspelt one, or lists what there is.

    >>> nearest("suprisal", ["surprisal", "length"])
    'Did you mean surprisal?'
    >>> nearest("gaze", ["surprisal", "length"])
    'There are: surprisal, length.'
    """
    names = [str(item) for item in known]
    by_folded = {item.casefold(): item for item in names}
    if close := get_close_matches(name.casefold(), by_folded, n=3):
        return f"Did you mean {' or '.join(by_folded[item] for item in close)}?"
    return f"There are: {listing(names, limit)}."


def listing(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, and a count of the rest.

    >>> listing(range(7), limit=3)
    '0, 1, 2 and 4 more'
    """
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def note(message: str) -> None:
    """Tell the user something that they may want to act on. Within one call, a note is said once."""
    collectors = _collectors.get()
    if not _quiet.get() and not any(message in notes for notes in collectors):
        print(f"Note: {message}", file=sys.stderr)
    for notes in collectors:
        if message not in notes:
            notes.append(message)


def tell(message: str) -> None:
    """Say what was done as the user asked, such as how many fixations a threshold removed. That is no note."""
    if not _quiet.get():
        print(message, file=sys.stderr)
    elif (told := _told.get()) is not None:
        told.append(message)


@contextmanager
def collect_notes(quiet: bool = False, told: list[str] | None = None) -> Iterator[list[str]]:
    """Gather the notes given inside the block.

    With `quiet`, they are neither printed nor passed outward, and what `tell` would print goes to `told`.
    """
    notes: list[str] = []
    collectors = _collectors.set((notes,) if quiet else (*_collectors.get(), notes))
    silence = _quiet.set(quiet or _quiet.get())
    listener = _told.set(told if quiet else _told.get())
    try:
        yield notes
    finally:
        _told.reset(listener)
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


def progress(
    label: str, items: Iterable[Any] | None = None, total: int | None = None, unit: str = "it", done: int = 0
) -> Any:
    """A tqdm bar that appears once the work has taken two seconds, and is sparing when written to a log.

    What an earlier run has `done` does not count towards the rate, and so the time left.
    """
    from tqdm import tqdm

    on_screen = sys.stderr is not None and sys.stderr.isatty()
    return tqdm(items, desc=label, total=total, unit=unit, initial=done, delay=2, mininterval=0.2 if on_screen else 10)


def require_choice(what: str, value: str, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`."""
    allowed = list(choices)
    if not isinstance(value, str) or value not in allowed:
        shown = repr(value) if isinstance(value, str | float | int | None) else f"a {type(value).__name__}"
        raise InputError(f"{what} cannot be {shown}. Choose from: {', '.join(allowed)}.")
    return value


def whole_number(what: str, value: float, minimum: int = 0) -> int:
    """`value` as an int. R passes 16 as 16.0, so whole floats are accepted."""
    try:
        if value == int(value) and value >= minimum:
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} must be a whole number of at least {minimum}, not {value!r}.")


def name_list(names: str | Iterable[str] | None) -> list[str]:
    """Names from `"a,b"` or from a list, each once.

    >>> name_list("a, b,a"), name_list(["a,b", "c"]), name_list(None)
    (['a', 'b'], ['a', 'b', 'c'], [])
    """
    items = [names] if isinstance(names, str) else [] if names is None else names
    return list(dict.fromkeys(name.strip() for item in items for name in str(item).split(",") if name.strip()))


def require_known(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a name that is not among `known`, such as a misspelt option, and offer the nearest."""
    allowed = list(dict.fromkeys(known))
    for name in names:
        if name not in allowed:
            raise InputError(f"There is no {what} {name}. {nearest(name, allowed, limit=50)}")


def named_values(flag: str, form: str, given: Any) -> list[tuple[str, str]]:
    """Pairs from a flag's `NAME=VALUE` texts, or from a dict, where a name may have a list of values.

    >>> named_values("--x", "A=B", ["a=1", "a = 2"]) == named_values("--x", "A=B", {"a": [1, 2.0]})
    True
    """
    if isinstance(given, Mapping):
        lists = {name: [v] if isinstance(v, str) or not isinstance(v, Iterable) else v for name, v in given.items()}
        pairs = [(str(name), _spelt(value)) for name, values in lists.items() for value in values]
    else:
        pairs = [str(pair).partition("=")[::2] for pair in ([given] if isinstance(given, str) else given or ())]
    for name, value in pairs:
        if not (name.strip() and value.strip()):
            raise InputError(f"{flag} takes {form}, not {name.strip()!r}.")
    return [(name.strip(), value.strip()) for name, value in pairs]


def _spelt(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
