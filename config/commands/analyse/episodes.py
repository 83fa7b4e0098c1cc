from collections.abc import Mapping
from typing import Any

import click

from config.commands.analyse.frame import analysis_command


def _describe(pattern: Mapping[str, Any]) -> str:
    return f"base rate {pattern['base_rate']:.1%}" + ("" if pattern["is_clear"] else "; may be chance")


episodes = analysis_command(
    "episodes",
    "Find what comes before a heart attack or another event, and how soon.",
    [
        click.option(
            "--consequent",
            metavar="EVENT",
            help="VARIABLE:LEVEL, or one of the defaults: first_heart_attack, second_heart_attack, death.",
        ),
        click.option(
            "--variable", "variables", multiple=True, metavar="KEY", help="Only this variable or group."
        ),
        click.option(
            "--max-gap", metavar="'18 months'", help="The longest step. By default it fits the records."
        ),
        click.option(
            "--min-support", metavar="N|P%", help="The fewest cases. By default it fits the records."
        ),
        click.option("--min-confidence", metavar="PERCENT", help="The default is 0."),
        click.option(
            "--decrease", metavar="PERCENT", help="The fall after the best window. The default is 10."
        ),
        click.option("--max-size", metavar="M", help="The most events in a rule. The default is 3."),
        click.option("--first", metavar="EVENT", help="Also give the curve of the episode that starts so."),
        click.option("--then", metavar="EVENT", help="Its second event."),
        click.option("--then-also", metavar="EVENT", help="Its third."),
    ],
    _describe,
)
