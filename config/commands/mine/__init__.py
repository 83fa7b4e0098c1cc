import click


@click.group()
def mine() -> None:
    """Run a miner on a file, with no database."""
