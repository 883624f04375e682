"""A command's options as a TOML file, whose keys are its flags. study.toml is one."""

import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from .io import read_text
from .messages import InputError, flag, nearest
from .options import options_of
from .paths import user_path


def read_config(path: str | Path, names: Collection[str] | Callable[..., object]) -> dict[str, Any]:
    """The file's settings as keyword arguments. `names` is a function that takes options, or the names allowed.

    A key is a flag without its dashes, such as `merge-short`, or the name that Python has for it. A path is taken as
    typed, so a relative one starts at the working folder.
    """
    allowed = list(names) if isinstance(names, Collection) else ["source", "output", *options_of(names)]
    name_of_key = {}
    for name in allowed:
        if name != "config":
            name_of_key.update(dict.fromkeys([name, name.replace("_", "-"), _key(name)], name))
    name_of_negated_key = {_key(name, on=False): name for name in allowed}

    settings: dict[str, Any] = {}
    for key, value in _read_toml(path).items():
        if key in name_of_key:
            name = name_of_key[key]
        elif key in name_of_negated_key and isinstance(value, bool):
            name = name_of_negated_key[key]
            value = not value
        else:
            raise InputError(f"{path} sets {key}, which is no option here. {nearest(key, map(_key, allowed))}")
        if name in settings:
            raise InputError(f"{path} sets {_key(name)} twice, under two spellings. Keep one.")
        settings[name] = value
    return settings


def _key(name: str, on: bool = True) -> str:
    return flag(name, on).removeprefix("--")


def _read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(user_path(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write a line for each flag, as in per = 'reader-word', "
            "with text in straight single quotes."
        ) from error


def config_text(arguments: Mapping[str, object]) -> str:
    """Keyword arguments as the text of a file that `read_config` reads. None is left out.

    >>> print(config_text({"merge_short": 80, "regions": {"target": "5"}, "clean": None}), end="")
    merge-short = 80
    <BLANKLINE>
    [region]
    target = "5"
    """
    return tomli_w.dumps({_key(name): _for_toml(value) for name, value in arguments.items() if value is not None})


def _for_toml(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _for_toml(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_toml(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    return value
