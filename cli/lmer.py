import click


@click.command()
def lmer() -> None:
    raise NotImplementedError
