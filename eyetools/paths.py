"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """A path with its `~` expanded. A name such as `~old.csv` stays, where `Path.expanduser` would raise an error.

    >>> user_path("~no such user.csv").name
    '~no such user.csv'
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111
