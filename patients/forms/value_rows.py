"""The rows in which a form asks for values: one for each variable of its occasion, and any added by search.

`patients/row.html` shows a row, and `patients/add_value.html` the search. A row's input is named "v.KEY",
or "v.KEY~2" for a further result. Its other inputs add ".unit", ".time", ".until", ".source", ".confirm".
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.forms.dates import counts_days, format_instant
from patients.forms.values import CheckedValue, TypedValue
from patients.models import Variable
from patients.models.variable import UNKNOWN
from patients.records import entries as fields
from patients.records.display import ATTACK_ANSWERS, Grade, grade_of, usual_unit, value_of
from patients.records.entries import Entry, in_time_order
from patients.records.record import Record
from patients.records.times import is_time

_ROW_NAME = re.compile(r"v\.([\w-]+)(~[0-9]{1,3})?")
_BOTH_PRESSURES = re.compile(r"([0-9.,]+)\s*/\s*([0-9.,]+)\s*(.*)")
DIASTOLIC_OF = {"sbp": "dbp", "ambulance_sbp": "ambulance_dbp"}
# The fields of a record that are asked for as if they were variables.
FIELD_VARIABLES = {
    fields.AGE: Variable(key=fields.AGE, name="Age at this visit", kind=Variable.Kind.NUMBER),
    fields.HEART_ATTACK: Variable(
        key=fields.HEART_ATTACK,
        name="Heart attack on this date",
        kind=Variable.Kind.CHOICE,
        choices=[{"code": code, "label": label} for code, label in ATTACK_ANSWERS.items()],
    ),
}


@dataclass
class Row:
    name: str
    variable: Variable
    reading: CheckedValue
    counts_days: bool = False
    grade: Grade = field(default_factory=Grade)
    derived: str = ""
    before: str = ""  # The last value before this encounter.

    @property
    def typed(self) -> TypedValue:
        return self.reading.typed

    @property
    def has_note(self) -> bool:
        return bool(self.reading.error or self.reading.doubt or self.grade.label or self.derived)

    @property
    def answers(self) -> list[tuple[str, str]]:
        return list((self.variable.levels | {UNKNOWN: self.variable.levels.get(UNKNOWN, UNKNOWN)}).items())

    @property
    def units(self) -> list[tuple[str, str]]:
        return [(unit, unit_label(unit)) for unit in self.variable.distinct_units(self.typed.unit)]

    @property
    def diastolic(self) -> str:
        """The variable that takes what is typed after a slash."""
        return DIASTOLIC_OF.get(self.variable.key, "")

    @property
    def confirmation(self) -> str:
        """A tick holds for one amount, so that a changed value is queried again."""
        return f"{self.typed.text} {self.typed.unit}".strip()


class ValueRows:
    """The rows for `keys`, in that order, and after them whatever else is stored, posted or added.

    They show `data` if the form was posted, and otherwise the `stored` entries. Pass `readings` to
    `values.read_values` and `values.corrections` for the entries to save, and then call `add_notes`.
    """

    def __init__(
        self,
        hospital: Hospital,
        record: Record,
        catalogue: Catalogue,
        keys: Sequence[str],
        stored: Sequence[Entry] = (),
        data: Mapping[str, Any] | None = None,
    ) -> None:
        self._hospital, self._record, self._catalogue = hospital, record, catalogue
        self._variables = {variable.key: variable for variable in catalogue.recordable} | FIELD_VARIABLES
        self._counts_days = counts_days(record)
        self._earlier: dict[str, Entry] = {}
        rows = list(self._stored_rows(stored) if data is None else self._posted_rows(data))
        added = catalogue.named(data.get("add", "")) if data and "adding" in data else None
        self.focus = f"v.{added.key}" if added else ""
        filled = [row.variable.key for row in rows]
        wanted = [*keys, *(entry.variable for entry in stored), *filled, *([added.key] if added else [])]
        order = {key: position for position, key in enumerate(dict.fromkeys(wanted))}
        rows += [self._blank_row(self._variables[key]) for key in order if key not in filled]
        self._rows = sorted(rows, key=lambda row: order[row.variable.key])

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    def of(self, *keys: str) -> list[Row]:
        return [row for key in keys for row in self._rows if row.variable.key == key]

    @property
    def readings(self) -> list[CheckedValue]:
        return [row.reading for row in self._rows if row.typed.text]

    @property
    def refused(self) -> list[Row]:
        return [row for row in self._rows if row.reading.refusal]

    @property
    def searchable(self) -> list[dict[str, Any]]:
        """Every variable, with what the browser needs to make its row without a request."""
        return [
            {
                "key": row.variable.key,
                "name": row.variable.name,
                "names": row.variable.names,
                "kind": row.variable.kind,
                "options": row.units if row.variable.kind == Variable.Kind.NUMBER else row.answers,
                "isLasting": row.variable.is_lasting,
                "diastolic": row.diastolic,
                "before": self._before(row.variable),
            }
            for row in map(self._blank_row, self._catalogue.recordable)
        ]

    @property
    def patterns(self) -> list[Row]:
        """A blank row of each kind, which the browser copies and fills in from `searchable`."""
        kinds = [kind for kind in Variable.Kind if kind != Variable.Kind.GROUP]
        return [
            self._blank_row(Variable(key="KEY", name="NAME", kind=kind, unit="1", units={"2": [2, 0]}))
            for kind in kinds
        ]

    def add_notes(self, after: Record, day: int | None) -> None:
        """Grades, worked-out values and earlier ones. `after` is the record as saving would leave it."""
        derived = {e.variable: e for e in after.derived if e.day == day}
        self._earlier = {
            entry.variable: entry
            for entry in sorted(self._record.observations, key=in_time_order)
            if entry.day is not None and (day is None or entry.day < day)
        }
        for row in self._rows:
            if entry := row.reading.entry or (None if row.typed.text else derived.get(row.variable.key)):
                row.grade = grade_of(entry, after, self._catalogue)
                row.derived = "" if row.reading.entry else entry.text
            row.before = self._before(row.variable)

    def _before(self, variable: Variable) -> str:
        entry = self._earlier.get(variable.key)
        if entry and (variable.is_lasting or variable.kind == Variable.Kind.NUMBER):
            return f"{value_of(entry, self._catalogue)} · {entry.when}"
        return ""

    def _row(self, name: str, typed: TypedValue) -> Row:
        return Row(name, self._variables[typed.variable], CheckedValue(typed), self._counts_days)

    def _blank_row(self, variable: Variable) -> Row:
        typed = TypedValue(variable.key, unit=usual_unit(variable, self._hospital.usual_units))
        return Row(f"v.{variable.key}", variable, CheckedValue(typed), self._counts_days)

    def _stored_rows(self, entries: Sequence[Entry]) -> Iterator[Row]:
        for name, entry in by_row_name(entries).items():
            typed = TypedValue.of(entry)
            if is_time(entry):
                typed = typed._replace(text=format_instant(entry, self._hospital.time_zone))
            yield self._row(name, typed)

    def _posted_rows(self, data: Mapping[str, Any]) -> Iterator[Row]:
        posted = {}
        for name in data:
            found = _ROW_NAME.fullmatch(name)
            text = data[name].replace("\r\n", "\n").strip() if found else ""
            if found and text and found[1] in self._variables:
                rest = (data.get(f"{name}.{part}", "") for part in ("unit", "time", "until", "source"))
                posted[name] = TypedValue(found[1], text, *rest)
        for name, typed in _with_pressures_split(posted).items():
            row = self._row(name, typed)
            row.reading.is_confirmed = data.get(f"{name}.confirm") == row.confirmation
            yield row


def numbered(keys: Iterable[str]) -> Iterator[str]:
    """Tells repeated keys apart: "ldl", "sbp", "ldl~2"."""
    seen: Counter[str] = Counter()
    for key in keys:
        seen[key] += 1
        yield key if seen[key] == 1 else f"{key}~{seen[key]}"


def by_row_name(entries: Sequence[Entry]) -> dict[str, Entry]:
    return dict(zip(numbered(f"v.{entry.variable}" for entry in entries), entries, strict=True))


def _with_pressures_split(posted: dict[str, TypedValue]) -> dict[str, TypedValue]:
    """Makes two values of a systolic "150/95", unless the diastolic row says something else."""
    split = dict(posted)
    for name, typed in posted.items():
        if typed.variable in DIASTOLIC_OF and (both := _BOTH_PRESSURES.fullmatch(typed.text)):
            upper, lower, unit = both.groups()
            diastolic = DIASTOLIC_OF[typed.variable]
            other = name.replace(typed.variable, diastolic)
            if other not in posted or posted[other].text == lower:
                split[name] = typed._replace(text=f"{upper} {unit}".strip())
                split.setdefault(other, typed._replace(variable=diastolic, text=f"{lower} {unit}".strip()))
    return split
