"""What users are told: errors, notes, progress bars, and the checks of their arguments."""

import json
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Any, TypeVar

Value = TypeVar("Value")

_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())
_reports: ContextVar[list[str] | None] = ContextVar("reports", default=None)
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)
# reticulate builds the module rpycall into the Python that it starts.
HOSTED_BY_R = "rpycall" in sys.builtin_module_names
_caller: ContextVar[str] = ContextVar("caller", default="r" if HOSTED_BY_R else "python")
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
    with _setting(_caller, name):
        yield


@contextmanager
def _setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def flag(name: str, on: bool = True) -> str:
    """An option's flag in the shell, or the flag that turns it off."""
    word = _FLAGS.get(name, name.replace("_", "-"))
    return f"--{word}" if on else f"--no-{word}"


def spell(name: str, value: object = None) -> str:
    """An option, with a value if one is given, as the caller would type it. Messages name options only this way.

    >>> for who in ("shell", "python", "r"):
    ...     with called_from(who):
    ...         print(spell("words"), spell("cross_fit", 3), spell("bos", False), spell("columns", {"text": "a+b"}))
    --words --cross-fit 3 --no-bos --column text=a+b
    `words` cross_fit=3 bos=False columns={"text": "a+b"}
    `words` cross_fit = 3 bos = FALSE columns = c(text = "a+b")
    """
    if caller() == "shell":
        return _in_shell(name, value)
    if value is None:
        return f"`{name}`"
    if caller() == "r":
        return f"{name} = {_in_r(value)}"
    return f"{name}={_in_python(value)}"


def _in_shell(name: str, value: object) -> str:
    if value is None or value is True:
        return flag(name)
    if value is False:
        return flag(name, on=False)
    if isinstance(value, Mapping):
        arguments = [f"{key}={item}" for key, item in value.items()]
    elif isinstance(value, list | tuple):
        arguments = [",".join(map(str, value))]
    else:
        arguments = [str(value)]
    return " ".join(f"{flag(name)} {shlex.quote(argument)}" for argument in arguments)


def _in_python(value: object) -> str:
    if isinstance(value, bool):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def _in_r(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = []
        for key, item in value.items():
            name = key if key.isidentifier() else _in_r(key)
            pairs.append(f"{name} = {_in_r(item)}")
        return f"c({', '.join(pairs)})"
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(_in_r, value))})"
    if isinstance(value, bool):
        return str(value).upper()
    return _in_python(value)


def nearest(name: str, known: Iterable[object], limit: int = 20) -> str:
    """A sentence that offers the names closest to a misspelt one, or lists what there is.

    >>> nearest("suprisal", ["surprisal", "length"])
    'Did you mean surprisal?'
    >>> nearest("gaze", ["surprisal", "length"])
    'There are: surprisal, length.'
    """
    names = [str(item) for item in known]
    by_folded = {item.casefold(): item for item in names}
    close = get_close_matches(name.casefold(), by_folded, n=3)
    if close:
        return f"Did you mean {' or '.join(by_folded[item] for item in close)}?"
    return f"There are: {listing(names, limit)}."


def listing(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, and a count of the rest.

    >>> listing(range(7), limit=3)
    '0, 1, 2 and 4 more'
    """
    names = [str(item) for item in items]
    shown = ", ".join(names[:limit])
    if len(names) > limit:
        return f"{shown} and {len(names) - limit} more"
    return shown


def note(message: str) -> None:
    """Tell the user something that they may want to act on. Within one call, a note is said once."""
    collectors = _collectors.get()
    if not _quiet.get() and not any(message in notes for notes in collectors):
        print(f"Note: {message}", file=sys.stderr)
    for notes in collectors:
        if message not in notes:
            notes.append(message)


def note_unless_known(notes: Iterable[str], earlier_notes: Iterable[str]) -> None:
    """Give those notes whose finding is not among a record's earlier notes.

    A note on a table reads `table: finding`. The same table is named after its file at first, and after its role
    once it is part of a corpus, so only the findings are compared.
    """
    earlier_notes = list(earlier_notes)
    for message in notes:
        finding = message.partition(": ")[2] or message
        if not any(earlier.endswith(finding) for earlier in earlier_notes):
            note(message)


def tell(message: str) -> None:
    """Report what was done as the user asked, such as how many fixations a threshold removed. That is no note."""
    reports = _reports.get()
    if not _quiet.get():
        print(message, file=sys.stderr)
    elif reports is not None:
        reports.append(message)


@contextmanager
def collect_notes(quiet: bool = False, reports: list[str] | None = None) -> Iterator[list[str]]:
    """Gather the notes given inside the block.

    With `quiet`, they are neither printed nor passed outward, and what `tell` would print goes to `reports`.
    """
    notes: list[str] = []
    with ExitStack() as stack:
        if quiet:
            stack.enter_context(_setting(_collectors, (notes,)))
            stack.enter_context(_setting(_quiet, True))
            stack.enter_context(_setting(_reports, reports))
        else:
            stack.enter_context(_setting(_collectors, (*_collectors.get(), notes)))
        yield notes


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
    interval = 0.2 if on_screen else 10
    # With miniters=0, the clock runs on while one long item takes its time.
    return tqdm(items, desc=label, total=total, unit=unit, initial=done, delay=2, mininterval=interval, miniters=0)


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
    if names is None:
        return []
    if isinstance(names, str):
        names = [names]
    parts = ",".join(map(str, names)).split(",")
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def require_known(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a name that is not among `known`, such as a misspelt option, and offer the nearest."""
    allowed = list(dict.fromkeys(known))
    for name in names:
        if name not in allowed:
            raise InputError(f"There is no {what} {name}. {nearest(name, allowed, limit=50)}")


def named_values(what: str, form: str, given: Mapping[str, object] | Iterable[str] | None) -> list[tuple[str, str]]:
    """Pairs from a flag's `NAME=VALUE` texts, or from a dict, where a name may have a list of values.

    >>> named_values("--x", "A=B", ["a=1", "a = 2"]) == named_values("--x", "A=B", {"a": [1, 2.0]})
    True
    """
    if isinstance(given, str):
        given = [given]
    pairs: list[tuple[str, str]] = []
    if isinstance(given, Mapping):
        for name, values in given.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                values = [values]
            pairs += [(str(name).strip(), _as_typed(value).strip()) for value in values]
    else:
        for pair in given or ():
            name, _, value = str(pair).partition("=")
            pairs.append((name.strip(), value.strip()))
    for name, value in pairs:
        if not name or not value:
            raise InputError(f"{what} takes {form}, not {name!r}.")
    return pairs


def _as_typed(value: object) -> str:
    """A value as it would be typed in the shell. R passes 2 as 2.0."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)
