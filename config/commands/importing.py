"""`cardiomine import`."""

import json
import tomllib
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Any

import click

from config.commands.base import hospital_named, json_option, open_database, print_json, progress_bar
from core.errors import UserError

if TYPE_CHECKING:
    from hospitals.models import Hospital
    from patients.exchange.mapping import Mapping

LINES_SHOWN = 40


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--hospital", metavar="NAME", required=True, help="Whose records these are.")
@click.option("--create-hospital", is_flag=True, help="Register the hospital if it is new.")
@click.option(
    "--time-zone", metavar="ZONE", help="Of a new hospital, such as Europe/London. The default is UTC."
)
@click.option(
    "--profile",
    metavar="NAME",
    help="framingham, uci-heart, mi-complications, gusto, synthea, a saved mapping, or a TOML or JSON file.",
)
@click.option(
    "--map", "maps", metavar="COLUMN=VARIABLE[:UNIT]", multiple=True, help="What a column or test is."
)
@click.option("--ignore", metavar="COLUMN", multiple=True, help="A column or test to leave out.")
@click.option("--only", metavar="COLUMN=CELL", multiple=True, help="Load only the rows that have this cell.")
@click.option(
    "--answer",
    "answers",
    metavar="COLUMN:CELL=MEANING",
    multiple=True,
    help='A coded answer, as "sex:1=male".',
)
@click.option("--missing", metavar="CELL", multiple=True, help='A code for "not measured", such as 999.')
@click.option(
    "--when",
    "whens",
    metavar="COLUMN=WHEN",
    multiple=True,
    help="For a repeated column: the column with its date, or a delay such as 3h.",
)
@click.option(
    "--sheet", "sheets", metavar="NAME", multiple=True, help="Read only these sheets of a workbook."
)
@click.option("--skip-sheet", "skipped", metavar="NAME", multiple=True, help="A sheet to leave out.")
@click.option(
    "--heading-row",
    "heading_rows",
    metavar="[SHEET=]N",
    multiple=True,
    help="The row with the headings, or 0 for none. The default is to find it.",
)
@click.option(
    "--dates",
    type=click.Choice(["dmy", "mdy", "days", "none"], case_sensitive=False),
    help="Day or month first; days since entry; or no dates at all.",
)
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark.")
@click.option("--encoding", metavar="E", help="Such as cp1250. The default is to detect it.")
@click.option("--number-rows", is_flag=True, help="Make up record numbers, for a file that has none.")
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
    profile: str | None,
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
    from patients.exchange.mapping import Mapping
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
    mapping = _with_options(_profile(known, profile) if profile else Mapping(), **stated)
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


def _profile(hospital: "Hospital | None", name: str) -> "Mapping":
    from patients.exchange.importing import mapping_named
    from patients.exchange.mapping import Mapping

    if Path(name).suffix not in (".toml", ".json"):
        return mapping_named(hospital, name)
    try:
        text = Path(name).read_text("utf-8-sig")
        return Mapping.from_json(tomllib.loads(text) if name.endswith(".toml") else json.loads(text))
    except (ValueError, RecursionError) as fault:
        raise UserError(f"The mapping {name} cannot be read: {fault}") from None


def _with_options(
    base: "Mapping",
    maps: tuple[str, ...],
    ignore: tuple[str, ...],
    only: tuple[str, ...],
    answers: tuple[str, ...],
    missing: tuple[str, ...],
    whens: tuple[str, ...],
    sheets: tuple[str, ...],
    skipped: tuple[str, ...],
    heading_rows: tuple[str, ...],
    dates: str | None,
    decimal: str | None,
    encoding: str | None,
    number_rows: bool,
) -> "Mapping":
    from patients.exchange.column_context import minutes_of
    from patients.exchange.mapping import Mapping

    def rule_of(name: str) -> dict[str, Any]:
        rules = base.rules_for(name)
        return columns.setdefault(name, dict(rules[0].to_json()) if rules else {"to": name})

    columns: dict[str, dict[str, Any]] = {name: {"to": "ignore"} for name in ignore}
    for stated in maps:
        name, _, target = stated.rpartition("=")
        if not (name and target):
            raise UserError(f'Write --map as COLUMN=VARIABLE or COLUMN=VARIABLE:UNIT, not "{stated}".')
        to, _, unit = target.partition(":")
        columns[name.strip()] = {"to": to.strip(), "unit": unit.strip()}
    for stated in answers:
        coded, equals, meaning = stated.rpartition("=")
        name, colon, cell = coded.rpartition(":")
        if not (equals and colon):
            raise UserError(f'Write --answer as COLUMN:CELL=MEANING, not "{stated}".')
        rule = rule_of(name)
        rule["answers"] = rule.get("answers", {}) | {cell: meaning}
    for stated in whens:
        name, _, when = stated.rpartition("=")
        if not (name and when):
            raise UserError(f'Write --when as COLUMN=DATE_COLUMN or COLUMN=3h, not "{stated}".')
        rule_of(name)["on" if minutes_of(when) is None else "after"] = when
    rows = {sheet or "*": row for sheet, _, row in (stated.rpartition("=") for stated in heading_rows)}
    if not all(row.isdecimal() and len(row) < 9 for row in rows.values()):
        raise UserError("Write --heading-row as a row's number, or as SHEET=NUMBER.")
    only_rows: dict[str, list[str]] = {}
    for stated in only:
        name, equals, cell = stated.partition("=")
        if not (name and equals):
            raise UserError(f'Write --only as COLUMN=CELL, not "{stated}".')
        only_rows.setdefault(name, []).append(cell)
    mark = {"point": ".", "comma": ",", None: ""}[decimal]
    options = {
        "dates": dates or "",
        "decimal_mark": mark,
        "encoding": encoding or "",
        "number_rows": number_rows,
        "only_rows": only_rows,
        "missing": [*base.missing, *missing],
        "sheets": ({"*": False} if sheets else {})
        | dict.fromkeys(sheets, True)
        | dict.fromkeys(skipped, False),
        "heading_rows": {sheet: int(row) for sheet, row in rows.items()},
    }
    return base.overlaid(Mapping.from_json(options | {"columns": columns, "must_find": list(columns)}))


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
    from patients.exchange.report import warnings_of

    verb = "Added or changed" if report["saved"] else "Would add or change"
    click.echo(
        f"{verb}: {report['patients']:,} patients, "
        f"{report['visits']:,} visits, {report['observations']:,} observations."
    )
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
