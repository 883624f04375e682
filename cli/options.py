"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]

device = click.option(
    "--device", default="auto", metavar="DEVICE", help="cpu, cuda, cuda:N or mps.  [default: the best]"
)
eyelm_folder = click.option("--eyelm", metavar="DIR", help="An EyeLM model.  [default: the bundled one]")
seed = click.option("--seed", type=click.IntRange(0), default=0, help="Seed of the random numbers.  [default: 0]")
unit = click.option(
    "--unit", type=click.Choice(["bits", "nats"]), default="bits", help="Of log quantities.  [default: bits]"
)
language = click.option("--language", metavar="CODE", help="Of the texts, for word frequency.  [default: en]")
frequencies = click.option("--frequencies", metavar="FILE", help="Your own list: word, and zipf, per_million or count.")
vectors = click.option("--vectors", metavar="FILE", help="word2vec, GloVe or fastText vectors, for vector_cosine.")
no_cache = click.option("--no-cache", "cache", flag_value=False, default=True, help="Neither read nor write the cache.")
output_folder = click.option("-o", "--output", required=True, metavar="DIR", help="The folder to write.")


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator, in the order given."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate
