from collections.abc import Mapping
from typing import Any

import click

from config.commands.analyse.frame import OUTCOME_OPTIONS, analysis_command


def _describe(pattern: Mapping[str, Any]) -> str:
    figures = f"{pattern['patients']:,} patients, {pattern['events']:,} events"
    if pattern["rate"] is not None and pattern["rest_rate"] is not None:
        figures += f"; {pattern['rate']:.1%} against {pattern['rest_rate']:.1%} of the rest"
    return figures


utility = analysis_command(
    "utility",
    "Find the combinations of findings that go with an event.",
    [
        *OUTCOME_OPTIONS,
        click.option("--top", metavar="K", help="Look at the K weightiest patterns. The default is 2000."),
        click.option("--min-utility", metavar="N", help="Or at every pattern with at least this utility."),
        click.option("--max-size", metavar="M", help="The most findings in a pattern. The default is 4."),
        click.option(
            "--require", "required", multiple=True, metavar="VARIABLE:LEVEL", help="In every pattern."
        ),
        click.option("--exclude", "excluded", multiple=True, metavar="VARIABLE:LEVEL", help="In no pattern."),
        click.option("--weights", type=click.Choice(["catalogue", "learned"])),
        click.option("--among", type=click.Choice(["events", "all"]), help="Whose findings are searched."),
        click.option("--strategy", type=click.Choice(["auto", "hui-miner"])),
    ],
    _describe,
)
