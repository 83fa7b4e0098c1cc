"""A mapping says how a file's columns become records. Built-in profiles and saved mappings use it."""

import re
import tomllib
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_args, get_origin

from core.errors import UserError
from patients.catalogue.spelling import fold_name

DAY_FIRST, MONTH_FIRST, DAYS_SINCE_ENTRY, NO_DATES = "dmy", "mdy", "days", "none"
DATE_STYLES = {
    DAY_FIRST: "Day first, as 25/04/2022",
    MONTH_FIRST: "Month first, as 04/25/2022",
    DAYS_SINCE_ENTRY: "Days since entry",
    NO_DATES: "The file has no dates",
}
DECIMAL_MARKS = {".": "Point, as 1,250.5", ",": "Comma, as 1.250,5"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0*")


def fold_answer(cell: str) -> str:
    """So that "Y" meets "y", and "1.0" meets "1"."""
    cell = cell.strip().casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else cell


@dataclass(frozen=True)
class Rule:
    """What to make of a column, or of a test in a file with a row per result."""

    to: str
    unit: str = ""
    unit_from: str = ""  # The column that holds each row's unit.
    answers: dict[str, str] = field(default_factory=dict)  # What a cell means. "" is not recorded.
    otherwise: str = ""  # What any other cell that is not blank means.
    part: int = 0  # The first or second number of "120/80".
    on: str = ""  # The column that dates it, in place of the row's date.
    time_from: str = ""  # The column that holds its time of day.
    after: str = ""  # Makes it a later result of the row: a delay such as "3h", or any label. "0" is none.
    at_most: str = ""  # A column with a date that its date cannot pass.
    only_if: dict[str, list[str]] = field(default_factory=dict)  # Columns, each with the cells that count.
    unless: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def _answers(self) -> dict[str, str]:
        return {fold_answer(cell): meaning for cell, meaning in self.answers.items()}

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}

    def meaning(self, cell: str) -> str:
        cell = cell.strip()
        if self.part and "/" in cell and cell[:1].isdigit():
            cell = cell.split("/", 1)[self.part - 1].strip()
        elif self.part == 2:  # A lone number is the systolic pressure.
            return ""
        unlisted = self.otherwise if cell and self.otherwise else cell
        return self._answers.get(fold_answer(cell), unlisted) if self.answers else unlisted


@dataclass(frozen=True)
class Mapping:
    """Columns that it leaves out are matched by their headings."""

    title: str = ""
    columns: dict[str, list[Rule]] = field(default_factory=dict)
    dates: str = ""  # One of DATE_STYLES. Blank leaves the order of day and month to the file.
    decimal_mark: str = ""
    encoding: str = ""
    missing: list[str] = field(default_factory=list)  # More ways to say "not recorded".
    headings: list[str] = field(default_factory=list)  # For a file that has none.
    sheets: dict[str, bool] = field(default_factory=dict)  # Whether each tab is read. "*" is any other.
    heading_rows: dict[str, int] = field(default_factory=dict)  # By tab, file or "*". 0 is no headings.
    number_rows: bool = False  # Make record numbers from what each row says.
    only_rows: dict[str, list[str]] = field(default_factory=dict)  # Columns, each with the cells to load.
    code_system: str = ""
    list_other_codes: bool = False  # Count tests outside the catalogue, where they would stop the import.
    keep_repeats: bool = False  # Two results of one test and moment are both true, not a clash.
    leave_out_after_death: bool = False
    files: list["Mapping"] = field(default_factory=list)  # Of a set of tables, each takes the closest.
    must_find: list[str] = field(default_factory=list)  # Names whose absence means a typing slip.

    def __post_init__(self) -> None:
        for name, allowed in (("dates", DATE_STYLES), ("decimal_mark", DECIMAL_MARKS)):
            if getattr(self, name) not in ("", *allowed):
                raise UserError(f'In the mapping, "{name}" must be one of: {" ".join(allowed)}')

    @cached_property
    def _by_name(self) -> dict[str, list[Rule]]:
        return {fold_name(name) or name: rules for name, rules in self.columns.items()}

    def rules_for(self, name: str) -> list[Rule] | None:
        return self.columns.get(name) or self._by_name.get(fold_name(name) or name)

    def names(self, heading: str) -> bool:
        return any(mapping.rules_for(heading) for mapping in [self, *self.files])

    def for_headings(self, headings: list[str]) -> "Mapping":
        if not self.files:
            return self
        present = {fold_name(heading) for heading in headings}
        closest = min(self.files, key=lambda file: len(present ^ set(file._by_name)))
        return closest.overlaid(replace(self, files=[]))

    def overlaid(self, other: "Mapping") -> "Mapping":
        """This mapping, with whatever the other states in its place."""
        stated = {f.name: getattr(other, f.name) for f in fields(other) if getattr(other, f.name)}
        kept = {name: rules for name, rules in self.columns.items() if not other.rules_for(name)}
        stated |= {
            "sheets": self.sheets | other.sheets,
            "heading_rows": self.heading_rows | other.heading_rows,
        }
        return replace(replace(self, **stated), columns=kept | other.columns)

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda pairs: {name: value for name, value in pairs if value})

    @classmethod
    def from_json(cls, data: Any) -> "Mapping":
        return _checked(cls, data, "mapping")


def _checked(kind: Any, data: Any, place: str) -> Any:
    """`data` as the annotated `kind`. A column may give its one rule alone, and a rule its target alone."""
    if kind == "Mapping":
        return _checked(Mapping, data | {"files": []} if isinstance(data, dict) else data, place)
    if kind == list[Rule] and not isinstance(data, list):
        data = [data]
    if kind is Rule and isinstance(data, str):
        data = {"to": data}
    shape = dict if kind in (Rule, Mapping) else get_origin(kind) or kind
    if not isinstance(data, shape) or (isinstance(data, str) and not _is_storable(data)):
        words = {dict: "a table", list: "a list", str: "text", bool: "true or false", int: "a number"}
        raise UserError(f'In the mapping, "{place}" must be {words[shape]}.')
    if kind in (Rule, Mapping):
        kinds = {f.name: f.type for f in fields(kind)}
        if strangers := [name for name in data if name not in kinds]:
            raise UserError(f'"{strangers[0]}" is not a setting of a mapping. Use: {", ".join(kinds)}.')
        if kind is Rule and ("to" not in data or data.get("part", 0) not in (0, 1, 2)):
            raise UserError(f'In the mapping, "{place}" needs a "to", and its "part" can only be 1 or 2.')
        if kind is Rule and len(str(data.get("after", ""))) > 60:
            raise UserError(f'In the mapping, "after" of "{place}" is longer than 60 characters.')
        return kind(**{name: _checked(kinds[name], value, name) for name, value in data.items()})
    if shape is dict:
        inner = get_args(kind)[1]
        return {_checked(str, name, place): _checked(inner, value, name) for name, value in data.items()}
    return [_checked(get_args(kind)[0], item, place) for item in data] if shape is list else data


def _is_storable(text: str) -> bool:
    return not re.search("[\0\ud800-\udfff]", text)


@cache
def profiles() -> dict[str, Mapping]:
    files = sorted(Path(__file__).with_name("profiles").glob("*.toml"))
    return {file.stem: Mapping.from_json(tomllib.loads(file.read_text("utf-8"))) for file in files}
