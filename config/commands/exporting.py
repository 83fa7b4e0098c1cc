"""`cardiomine export`."""

import shutil
from pathlib import Path

import click

from config.commands.base import (
    cohort_named,
    hospital_named,
    json_option,
    open_database,
    print_json,
    progress_bar,
)
from core.errors import UserError


@click.command("export")
@click.option("--hospital", metavar="NAME", required=True, help="Whose records to write.")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "xlsx", "fhir", "ndjson", "research"], case_sensitive=False),
    default="csv",
    help="fhir is one Bundle. research is a de-identified table and its dictionary, as a ZIP.",
)
@click.option("--cohort", metavar="NAME", help="A saved cohort. The default is every patient.")
@click.option(
    "-o", "--output", metavar="FILE", required=True, type=click.Path(dir_okay=False, path_type=Path)
)
@json_option
def export_records(hospital: str, file_format: str, cohort: str | None, output: Path, as_json: bool) -> None:
    """Write a hospital's records to a file that `import` reads back."""
    open_database()
    from jobs.scratch import scratch_folder
    from operations.backups.durable import replacing
    from patients.exchange.exporting import export_here

    owner = hospital_named(hospital)
    chosen = cohort_named(cohort, owner)
    if not output.parent.is_dir() or (output.exists() and not output.is_file()):
        raise UserError(f"{output} cannot be written. Name a file in a folder that exists.")
    # The file appears once it is whole, and only its owner can read it.
    with scratch_folder() as folder, progress_bar() as watch:
        unfinished = Path(folder, "export")
        unfinished.touch(0o600)
        counts = export_here(owner, file_format, unfinished, chosen, watch).counts
        with replacing(output) as beside:  # On another disk the move is a copy, which may fail halfway.
            shutil.move(unfinished, beside.name)
    if as_json:
        print_json(counts | {"file": str(output)})
    else:
        click.echo(f"Wrote {counts['patients']:,} patients to {output}.")
