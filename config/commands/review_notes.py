"""`cardiomine review-notes`."""

import click

from config.commands.base import (
    cohort_named,
    hospital_named,
    json_option,
    open_database,
    print_json,
    progress_bar,
)


@click.command("review-notes")
@click.option("--hospital", "name", metavar="NAME", required=True, help="The hospital whose notes are read.")
@click.option("--cohort", metavar="NAME", help="A saved cohort. The default is all patients.")
@json_option
def review_notes(name: str, cohort: str | None, as_json: bool) -> None:
    """Read stored notes, and list what the records lack. It records nothing."""
    open_database()
    from hospitals.gate import Gate
    from patients.notes.review import lines_of, read_here

    hospital = hospital_named(name)
    chosen = cohort_named(cohort, hospital)
    with progress_bar() as watch:
        read = read_here(hospital, chosen, watch).result
    lines = lines_of(Gate.operator(), hospital)
    if as_json:
        rows = [line._asdict() | {"variable": line.variable.key, "text": line.text} for line in lines]
        print_json({"notes": read["notes"], "patients": read["patients"], "lines": rows})
        return
    click.echo(f"Notes read: {read['notes']:,}. Patients: {read['patients']:,}.")
    for line in lines:
        click.echo(f"{line.text}.")
    click.echo(f"Review them at {read['url']}" if lines else "The review list is empty.")
