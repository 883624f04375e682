import click


@click.command()
def demo() -> None:
    raise NotImplementedError


@click.command()
def doctor() -> None:
    raise NotImplementedError
