"""`cardiomine mine utility`: high-utility itemsets."""

from pathlib import Path
from typing import Any

import click

from config.commands.mine.options import ITEMS, POSITIVE, max_size, miner
from mining.algorithms.control import Control
from mining.algorithms.utility.query import STRATEGIES, UtilityQuery


@click.command()
@click.option("--min-utility", type=POSITIVE, metavar="N", help="Every itemset with at least this utility.")
@click.option("--top", type=POSITIVE, metavar="K", help="The K best itemsets, and all tied with the last.")
@max_size
@click.option("--require", "required", help="Only itemsets with this item. Repeatable.", **ITEMS)
@click.option("--exclude", "excluded", help="Only itemsets without this item. Repeatable.", **ITEMS)
@click.option(
    "--strategy",
    type=click.Choice(STRATEGIES),
    default="auto",
    show_default=True,
    help="Both give the same result.",
)
@miner
def utility(file: Path, output: Path, control: Control, **options: Any) -> int:
    """Find high-utility itemsets.

    Each line of FILE is `items:transaction utility:item utilities`, such as `1 2 3:8:5 2 1`.
    """
    if (options["min_utility"] is None) == (options["top"] is None):
        raise click.UsageError("Give exactly one of --min-utility and --top.")
    if options["top"] and control.shard.total > 1:
        raise click.UsageError(
            "--shard needs --min-utility: one shard alone cannot tell which itemsets are the top."
        )
    query = UtilityQuery(**options)

    from mining.algorithms.reading import read_item_names
    from mining.algorithms.utility.search import write_utility
    from mining.algorithms.utility.transactions import Transactions

    return write_utility(Transactions.read(file, control), query, output, control, read_item_names(file))
