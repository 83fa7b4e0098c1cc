import click

from config.commands.analyse.episodes import episodes
from config.commands.analyse.prediction import prediction
from config.commands.analyse.rules import retest, rules, sequences, star
from config.commands.analyse.trees import documents, trees
from config.commands.analyse.utility import utility


@click.group()
def analyse() -> None:
    """Run an analysis on the records and store its result."""


analyse.add_command(utility)
analyse.add_command(prediction)
analyse.add_command(rules)
analyse.add_command(sequences)
analyse.add_command(star)
analyse.add_command(retest)
analyse.add_command(episodes)
analyse.add_command(trees)
analyse.add_command(documents)
