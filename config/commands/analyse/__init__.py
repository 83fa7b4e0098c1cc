import click

from config.commands.analyse.episodes import episodes
from config.commands.analyse.prediction import prediction
from config.commands.analyse.trees import documents, trees
from config.commands.analyse.utility import utility


@click.group()
def analyse() -> None:
    """Run an analysis on the records and store its result."""


analyse.add_command(utility)
analyse.add_command(prediction)
analyse.add_command(episodes)
analyse.add_command(trees)
analyse.add_command(documents)
