"""The command `report`."""

import click

from config.commands.base import (
    cohort_named,
    hospital_named,
    hospital_option,
    json_option,
    open_database,
    print_json,
)


@click.command()
@click.argument("name", type=click.Choice(["year", "age", "gender", "biochemistry"], case_sensitive=False))
@hospital_option
@click.option("--variable", default="", metavar="KEY", help="The measurement that biochemistry grades.")
@click.option("--cohort", metavar="NAME", help="A saved cohort. The default is every patient.")
@json_option
def report(name: str, hospital: str | None, variable: str, cohort: str | None, as_json: bool) -> None:
    """Count patients, heart attacks and deaths by year, age, sex ("gender") or a measurement's grade."""
    if variable and name != "biochemistry":
        raise click.UsageError("--variable goes with the biochemistry report only.")
    open_database()
    from hospitals.gate import Gate, Use
    from reports.figures import live_figures
    from reports.summary import summarise
    from reports.topics import TOPICS

    scope = Gate.operator().scope(hospital_named(hospital).pk if hospital else None, Use.CHARTS)
    chosen = cohort_named(cohort, scope.hospital)
    with live_figures(scope, chosen) as figures:
        summary = summarise(figures, name, variable)
    if as_json:
        print_json(summary)
        return
    click.echo(f"{scope}: {summary['patients']:,} patients\n")
    line = "{:<20}{:>12}{:>16}{:>12}".format
    click.echo(line(summary.get("variable", TOPICS[name]), "Patients", "Heart attacks", "Deaths"))
    for row in summary["rows"]:
        click.echo(line(row["label"], *(f"{row[key]:,}" for key in ("patients", "heart_attacks", "deaths"))))
    click.echo("\nA patient with several heart attacks in one row counts once there.")
    if summary.get("not_measured"):
        click.echo(f"{summary['not_measured']:,} patients have no result.")
    if "note" in summary:
        click.echo(f"\n{summary['note']}")
