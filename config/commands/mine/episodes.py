"""`cardiomine mine episodes`: episode rules, or one episode's confidence curve."""

from pathlib import Path
from typing import Any

import click

from config.commands.mine import options
from mining.algorithms.control import Control


@click.command()
@click.option(
    "--min-support",
    type=options.SUPPORT,
    metavar="N|P%",
    help="The fewest minimal occurrences: a count, or a percentage of the patients.",
)
@click.option(
    "--min-confidence", type=options.PROPORTION, metavar="C", help="The least confidence, from 0 to 1."
)
@click.option(
    "--max-gap",
    type=options.POSITIVE,
    required=True,
    metavar="G",
    help="The longest step between two events.",
)
@click.option(
    "--decrease", type=options.PROPORTION, metavar="D", help="The fall that makes a maximum: 0.2 is a fifth."
)
@options.max_size
@click.option(
    "--consequent",
    "consequents",
    multiple=True,
    metavar="EVENT",
    help="Only rules that end in this event. Repeatable.",
)
@click.option(
    "--curve", metavar="'A > B'", help="Write this episode's confidence at every window, in place of rules."
)
@options.miner
def episodes(file: Path, output: Path, control: Control, curve: str | None, **criteria: Any) -> int:
    """Episode rules with their best time window, from a CSV file of patient,time,event."""
    from mining.algorithms.episodes.files import THEN, read_histories, write_curve, write_episode_rules
    from mining.algorithms.episodes.miner import Criteria

    if curve is not None:
        episode = [event.strip() for event in curve.split(THEN)]
        return write_curve(read_histories(file), episode, criteria["max_gap"], output)
    if any(criteria[name] is None for name in ("min_support", "min_confidence", "decrease")):
        raise click.UsageError("Give --min-support, --min-confidence and --decrease, or else --curve.")
    checked = Criteria(**criteria)
    return write_episode_rules(read_histories(file), checked, output, control)
