import click


@click.group()
def cmcl() -> None:
    """The CMCL 2021 task."""
