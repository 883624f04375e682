"""The options that every command with a SOURCE shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

import eyetools


def reads_corpus(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the SOURCE argument and its options. The command receives the result as `corpus`."""

    @click.argument("source")
    @wraps(command)
    def with_corpus(source: str, **options: Any) -> None:
        command(corpus=eyetools.read_corpus(source), **options)

    return with_corpus
