"""The command `audit`."""

from datetime import datetime

import click

from config.commands.base import hospital_named, hospital_option, json_option, open_database, print_json

DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@hospital_option
@click.option("--from", "first", type=DAY, metavar="DATE", help="The first day of arrival, as 2025-10-01.")
@click.option("--until", "last", type=DAY, metavar="DATE", help="The last day of arrival, which is included.")
@json_option
def audit(hospital: str | None, first: datetime | None, last: datetime | None, as_json: bool) -> None:
    """Count the admissions that met each indicator of care, and deaths against those expected."""
    open_database()
    from hospitals.gate import Gate, Use
    from reports.audit.deaths import deaths_of
    from reports.audit.engine import open_audit
    from reports.audit.indicators import INDICATORS
    from reports.audit.selection import Selection
    from reports.audit.summary import summarise

    scope = Gate.operator().scope(hospital_named(hospital).pk if hospital else None, Use.CHARTS)
    selection = Selection(first.date() if first else None, last.date() if last else None)
    with open_audit(scope, selection) as care:
        if as_json:
            print_json(summarise(care))
            return
        unfinished = " The period is not over." if care.is_unfinished else ""
        click.echo(f"{scope}. {selection}: {care.admissions:,} admissions.{unfinished}\n")
        line = "{:<28}{:>9}{:>9}{:>9}{:>10}  {:<24}{:>6}".format
        click.echo(line("Indicator", "Met", "Missed", "Unknown", "Excluded", "% (95% interval)", "Target"))
        for key, counts in care.counts.items():
            numbers = (f"{n:,}" for n in (counts.met, counts.missed, counts.unknown, counts.excluded))
            click.echo(line(key, *numbers, str(counts.rate), INDICATORS[key].target))
        deaths = deaths_of(care)
    click.echo(
        f"\nOf {deaths.scored:,} discharged admissions with every GRACE input, {deaths.deaths:,} died in "
        f"hospital and {deaths.expected:,.1f} were expected to. Observed over expected: {deaths.ratio}."
    )
