import click

from config.commands.analyse.episodes import episodes
from config.commands.analyse.prediction import prediction
from config.commands.analyse.rules import retest, rules, sequences, star
from config.commands.analyse.trees import documents, trees
from config.commands.analyse.utility import utility


@click.group(commands=[documents, episodes, prediction, retest, rules, sequences, star, trees, utility])
def analyse() -> None:
    """Run an analysis on the records and store its result."""
