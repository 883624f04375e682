"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can mend. The message gives the cause and the remedy, in words that also suit R."""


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
