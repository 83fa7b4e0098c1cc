import click

from config.commands.mine.episodes import episodes
from config.commands.mine.trees import trees


@click.group(commands=[episodes, trees])
def mine() -> None:
    """Run a miner on a file, with no database."""
