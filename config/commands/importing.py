"""`cardiomine import`."""

from pathlib import Path
from shlex import quote
from typing import Any

import click

from config.commands.base import hospital_named, json_option, open_database, print_json, progress_bar
from config.commands.mapping_options import mapping_of, mapping_options
from core.errors import UserError

LINES_SHOWN = 40


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--hospital", metavar="NAME", required=True, help="Whose records these are.")
@click.option("--create-hospital", is_flag=True, help="Register the hospital if it is new.")
@click.option(
    "--time-zone", metavar="ZONE", help="Of a new hospital, such as Europe/London. The default is UTC."
)
@mapping_options
@click.option(
    "--same-person",
    multiple=True,
    metavar="NUMBER[=RECORD]",
    help="This doubtful number is that stored record.",
)
@click.option(
    "--new-patient",
    multiple=True,
    metavar="NUMBER",
    help='This doubtful number is somebody new. "*" is every one.',
)
@click.option("--save-mapping", metavar="NAME", help="Keep this mapping, for --profile and the import page.")
@click.option("--replace-mapping", is_flag=True, help="Let --save-mapping replace another of that name.")
@click.option("--skip-invalid", is_flag=True, help="Load the good rows even if others are refused.")
@click.option(
    "--refused",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write refused rows there.",
)
@click.option("--dry-run", is_flag=True, help="Check and count, and save nothing.")
@json_option
def import_files(as_json: bool, **options: Any) -> None:
    """Load spreadsheets, SPSS, Stata, FHIR or HL7 v2 files. All or nothing, unless --skip-invalid."""
    try:
        open_database()
        report = _import(**options)
    except (UserError, OSError) as refusal:
        if as_json:
            fault = {"file": "", "row": None, "column": None, "message": str(refusal)}
            print_json({"patients": 0, "visits": 0, "observations": 0, "errors": [fault], "saved": False})
        raise
    has_failed = report["stopped"] or (report["error_count"] and not options["skip_invalid"])
    _print_faults(report)
    if as_json:
        print_json(report)
    elif not has_failed:
        _print_summary(report)
    if has_failed:
        advice = "" if report["stopped"] else " Correct these rows, or load the others with --skip-invalid."
        raise UserError(f"Nothing was imported.{advice}")


def _import(
    files: tuple[Path, ...],
    hospital: str,
    create_hospital: bool,
    time_zone: str | None,
    save_mapping: str | None,
    replace_mapping: bool,
    skip_invalid: bool,
    refused: Path | None,
    dry_run: bool,
    same_person: tuple[str, ...],
    new_patient: tuple[str, ...],
    **stated: Any,
) -> dict[str, Any]:
    from hospitals.gate import Gate
    from patients.exchange import importing, storage
    from patients.exchange.new_hospital import provisional_hospital

    for file in files:
        if not file.is_file():
            raise UserError(f"There is no file {file}.")
    try:
        known = hospital_named(hospital)
    except UserError as refusal:
        if not create_hospital:
            raise UserError(f"{refusal} Add --create-hospital to register it.") from None
        known = None
    mapping = mapping_of(known, **stated)
    if save_mapping:
        importing.check_mapping_name(known, save_mapping, mapping, replace_mapping)
    pairs = (said.partition("=") for said in same_person)
    answers = {sent: stored or sent for sent, _, stored in pairs} | dict.fromkeys(new_patient, "")
    with provisional_hospital(known, hospital, time_zone or "") as owner, progress_bar() as watch:
        transfer = importing.import_here(
            owner, files, mapping, dry_run=dry_run, skip_invalid=skip_invalid, watch=watch, answers=answers
        )
        report = importing.read_report(Gate.operator(), transfer)
        if save_mapping and not report["stopped"]:
            importing.save_mapping(Gate.operator(), owner, save_mapping, mapping, replace_mapping)
        for stored in transfer.files.all() if refused else ():
            assert refused
            refused.mkdir(parents=True, exist_ok=True)
            with (refused / stored.name).open("wb") as copy:
                copy.writelines(storage.blocks_of(stored))
    return report


def _print_faults(report: dict[str, Any]) -> None:
    from patients.exchange.report import Fault

    for fault in report["errors"][:LINES_SHOWN]:
        click.echo("".join(c if c.isprintable() else " " for c in str(Fault(**fault))), err=True)
    for question in report["questions"][:LINES_SHOWN]:
        other = f", or --new-patient {quote(question['number'])}" if question["may_be_new"] else ""
        same = quote(f"{question['number']}={question['stored_number']}")
        what = f"row {question['row']}" if question["row"] else quote(question["number"])
        click.echo(f"To settle {what}, add --same-person {same}{other}.", err=True)
    if report["error_count"] > LINES_SHOWN:
        more = report["error_count"] - LINES_SHOWN
        click.echo(f"... and {more:,} more. --refused FOLDER writes every refused row.", err=True)


def _print_summary(report: dict[str, Any]) -> None:
    from django.template.defaultfilters import pluralize

    from patients.exchange.report import warnings_of

    verb = "Added or changed" if report["saved"] else "Would add or change"
    totals = {kind: report[f"{kind}s"] for kind in ("patient", "visit", "observation")}
    click.echo(f"{verb}: {', '.join(f'{n:,} {kind}{pluralize(n)}' for kind, n in totals.items())}.")
    rows = [f"{count:,} {kind.replace('_', ' ')}" for kind, count in report["rows"].items() if count]
    click.echo(f"Rows: {', '.join(rows) or 'none'}.")
    for line in warnings_of(report)[:LINES_SHOWN]:
        click.echo("".join(filter(str.isprintable, line)))
    for item in report["left_out"][:LINES_SHOWN]:
        click.echo(f"{item['count']:>9,}  {item['reason']}: {''.join(filter(str.isprintable, item['code']))}")
    if len(report["left_out"]) > LINES_SHOWN:
        click.echo(
            f"... and {len(report['left_out']) - LINES_SHOWN:,} more kinds left out. --json lists them."
        )
