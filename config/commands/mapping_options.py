"""The options that say how a file's columns are read, which `import` and `score` share."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from core.errors import UserError

if TYPE_CHECKING:
    from hospitals.models import Hospital
    from patients.exchange.mapping import Mapping

_OPTIONS = [
    click.option(
        "--profile",
        metavar="NAME",
        help="framingham, uci-heart, mi-complications, gusto, synthea, a saved mapping, "
        "or a TOML or JSON file.",
    ),
    click.option(
        "--map", "maps", metavar="COLUMN=VARIABLE[:UNIT]", multiple=True, help="What a column or test is."
    ),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="A column or test to leave out."),
    click.option(
        "--only", metavar="COLUMN=CELL", multiple=True, help="Load only the rows that have this cell."
    ),
    click.option(
        "--answer",
        "answers",
        metavar="COLUMN:CELL=MEANING",
        multiple=True,
        help='A coded answer, as "sex:1=male".',
    ),
    click.option("--missing", metavar="CELL", multiple=True, help='A code for "not measured", such as 999.'),
    click.option(
        "--when",
        "whens",
        metavar="COLUMN=WHEN",
        multiple=True,
        help="For a repeated column: the column with its date, or a delay such as 3h.",
    ),
    click.option(
        "--sheet", "sheets", metavar="NAME", multiple=True, help="Read only these sheets of a workbook."
    ),
    click.option("--skip-sheet", "skipped", metavar="NAME", multiple=True, help="A sheet to leave out."),
    click.option(
        "--heading-row",
        "heading_rows",
        metavar="[SHEET=]N",
        multiple=True,
        help="The row with the headings, or 0 for none. The default is to find it.",
    ),
    click.option(
        "--dates",
        type=click.Choice(["dmy", "mdy", "days", "none"], case_sensitive=False),
        help="Day or month first; days since entry; or no dates at all.",
    ),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark."),
    click.option("--encoding", metavar="E", help="Such as cp1250. The default is to detect it."),
    click.option("--number-rows", is_flag=True, help="Make up record numbers, for a file that has none."),
]


def mapping_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def mapping_of(hospital: "Hospital | None", profile: str | None, **stated: Any) -> "Mapping":
    from patients.exchange.mapping import Mapping

    return _with_options(_profile(hospital, profile) if profile else Mapping(), **stated)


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
