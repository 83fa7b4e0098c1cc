"""`cardiomine mine`: the miners on files. Each command loads its miner only when it runs."""

import click

from config.commands.mine.classes import classes
from config.commands.mine.episodes import episodes
from config.commands.mine.frequent import itemsets, rules, sequences, star
from config.commands.mine.notes import notes
from config.commands.mine.series import series
from config.commands.mine.trees import trees
from config.commands.mine.utility import utility


@click.group(commands=[classes, episodes, itemsets, notes, rules, sequences, series, star, trees, utility])
def mine() -> None:
    """Run a miner on a file, with no database."""
