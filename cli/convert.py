import click


@click.command()
def convert() -> None:
    raise NotImplementedError
