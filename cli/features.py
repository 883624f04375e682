import click


@click.command()
def features() -> None:
    raise NotImplementedError
