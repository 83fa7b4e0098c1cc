"""The command `audit`."""

from datetime import datetime
from pathlib import Path

import click

from config.commands.base import hospital_named, hospital_option, json_option, open_database, print_json

DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@hospital_option
@click.option("--from", "first", type=DAY, metavar="DATE", help="The first day of arrival, as 2025-10-01.")
@click.option("--until", "last", type=DAY, metavar="DATE", help="The last day of arrival, which is included.")
@click.option(
    "--pdf",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the quarterly report to this file. Without dates, it is of the last quarter that is over.",
)
@json_option
def audit(
    hospital: str | None, first: datetime | None, last: datetime | None, pdf: Path | None, as_json: bool
) -> None:
    """Count the admissions that met each indicator of care, and deaths against those expected."""
    if pdf and not pdf.parent.is_dir():
        raise click.BadParameter(f"There is no folder {pdf.parent}.", param_hint="--pdf")
    open_database()
    from hospitals.gate import Gate, Use
    from reports.audit.deaths import deaths_of
    from reports.audit.engine import open_audit
    from reports.audit.indicators import INDICATORS
    from reports.audit.query import for_report
    from reports.audit.selection import Selection
    from reports.audit.summary import summarise

    scope = Gate.operator().scope(hospital_named(hospital).pk if hospital else None, Use.CHARTS)
    selection = Selection(first.date() if first else None, last.date() if last else None)
    selection = for_report(selection, scope) if pdf else selection
    with open_audit(scope, selection) as care:
        if pdf:
            from core.charts.pdf import pdf_of
            from reports.audit.peers import Peers
            from reports.export.audit_report import compile_audit_report

            pdf.write_bytes(pdf_of(compile_audit_report(care, Peers(care))))
            click.echo(f"Wrote the report for {selection.period_text} to {pdf}.", err=as_json)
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
