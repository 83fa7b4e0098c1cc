"""`cardiomine mine series`: trend, season, the effect of a change and a forecast, from dated counts."""

from datetime import date
from pathlib import Path

import click

from config.commands.mine import options
from core.typed_dates import read_day_or_month


@click.command()
@click.argument("file", type=options.INPUT_FILE)
@click.option("--date", "dates", required=True, metavar="COLUMN", help="Each row's day or month.")
@click.option("--count", "counts", required=True, metavar="COLUMN", help="What is summed by month.")
@click.option("--population", default="", metavar="COLUMN", help="Those at risk. It is summed by month too.")
@click.option(
    "--change",
    type=options.Parsed("date", read_day_or_month),
    help="Estimate the effect of a change that began then.",
)
@click.option("--forecast", "ahead", type=click.IntRange(0), metavar="MONTHS", help="How far to forecast.")
@click.option("--month", "months", default="", metavar="COLUMN", help="The month, where --date is the year.")
@click.option("--dates", "order", type=click.Choice(["dmy", "mdy"]), help="How 03/04/2021 is read.")
@click.option("--without-season", is_flag=True, help="Leave the season out of the trend and the change.")
@options.output("Where to write the JSON.")
def series(
    file: Path, output: Path, change: date | None, ahead: int | None, without_season: bool, **columns: str
) -> None:
    """Trend, season, the effect of a change and a forecast, from a CSV file of dated counts."""
    options.refuse_to_overwrite(output, file)
    from mining.algorithms.series.files import findings_data, read_series
    from mining.algorithms.series.forecast import forecast
    from mining.algorithms.series.regression import fit_series
    from mining.algorithms.writing import write_json

    monthly, notes = read_series(file, **columns)
    for note in notes:
        click.echo(note, err=True)
    fit = fit_series(monthly, change, has_season=not without_season)
    made = forecast(monthly, ahead) if ahead else None
    write_json(findings_data(monthly, fit, made) | {"notes": notes}, output, indent=2)
    click.echo(f"Wrote the analysis of {len(monthly):,} months to {output}.", err=True)
