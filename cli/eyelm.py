import click


@click.command()
def eyelm() -> None:
    raise NotImplementedError
