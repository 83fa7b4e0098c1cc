from fractions import Fraction
from pathlib import Path

import click

from config.commands.mine import options
from mining.algorithms.control import Control
from mining.algorithms.thresholds import Support


@click.command()
@click.option(
    "--min-support",
    type=options.Parsed("support", Support.parse),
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
    "--consequent", multiple=True, metavar="EVENT", help="Only rules that end in this event. Repeatable."
)
@click.option(
    "--curve", metavar="'A > B'", help="Write this episode's confidence at every window, in place of rules."
)
@options.miner
def episodes(
    file: Path,
    output: Path,
    control: Control,
    min_support: Support | None,
    min_confidence: Fraction | None,
    max_gap: int,
    decrease: Fraction | None,
    max_size: int | None,
    consequent: tuple[str, ...],
    curve: str | None,
) -> int:
    """Episode rules with their best time window, from a CSV file of patient,time,event."""
    from mining.algorithms.episodes.files import THEN, read_histories, write_curve, write_episode_rules
    from mining.algorithms.episodes.miner import Criteria

    if curve is not None:
        return write_curve(
            read_histories(file), [event.strip() for event in curve.split(THEN)], max_gap, output
        )
    if min_support is None or min_confidence is None or decrease is None:
        raise click.UsageError("Give --min-support, --min-confidence and --decrease, or else --curve.")
    criteria = Criteria(min_support, min_confidence, max_gap, decrease, max_size, consequent)
    return write_episode_rules(read_histories(file), criteria, output, control)
