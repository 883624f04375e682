"""A command's options as a TOML file, whose keys are its flags. study.toml is one."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from .io import read_text
from .messages import InputError, flag, nearest
from .options import options_of
from .paths import user_path


def read_config(path: str | Path, names: Any) -> dict[str, Any]:
    """The file's settings as keyword arguments. `names` is a function that takes options, or the names allowed.

    A key is a flag without its dashes, such as `merge-short`, or the name that Python has for it. A path is taken as
    typed, so a relative one starts at the working folder.
    """
    allowed = list(names) if isinstance(names, Collection) else ["source", "output", *options_of(names)]
    keys = {key: name for name in allowed for key in (name, name.replace("_", "-"), flag(name)[2:]) if key != "config"}
    negated = {flag(name, on=False)[2:]: name for name in allowed}
    try:
        stored = tomllib.loads(read_text(user_path(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write a line for each flag, as in per = 'reader-word', "
            "with text in straight single quotes."
        ) from error
    settings: dict[str, Any] = {}
    for key, value in stored.items():
        name = keys.get(key) or (negated.get(key) if isinstance(value, bool) else None)
        if name is None:
            raise InputError(
                f"{path} sets {key}, which is no option here. {nearest(key, (flag(n)[2:] for n in allowed))}"
            )
        if name in settings:
            raise InputError(f"{path} sets {flag(name)[2:]} twice, under two spellings. Keep one.")
        settings[name] = value if key in keys else not value
    return settings


def config_text(arguments: Mapping[str, Any]) -> str:
    """Keyword arguments as the text of a file that `read_config` reads. None is left out.

    >>> print(config_text({"merge_short": 80, "regions": {"target": "5"}, "clean": None}), end="")
    merge-short = 80
    <BLANKLINE>
    [region]
    target = "5"
    """
    return tomli_w.dumps({flag(name)[2:]: _plain(value) for name, value in arguments.items() if value is not None})


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    return value.item() if isinstance(value, np.generic) else str(value) if isinstance(value, Path) else value
