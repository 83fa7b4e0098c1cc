"""Parses a sheet's rows into validated entries, whether a row holds a visit or a single result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from patients.catalogue.spelling import fold_unit
from patients.exchange import columns
from patients.exchange.cells import NOT_CALCULATED, SPREADSHEET_ERRORS, bare_number
from patients.exchange.column_context import minutes_of
from patients.exchange.dates import iso_time, read_moment, read_time
from patients.exchange.infer_format import InferredFormat
from patients.exchange.layout import AGE_UNITS, Column, Layout
from patients.exchange.messages.message import Status
from patients.exchange.row_encounters import LONGEST_ID, CellError, Occasion, OccasionReader
from patients.exchange.row_results import PARTS, Result, read_result
from patients.models.variable import NO, UNKNOWN, YES
from patients.records import entries as fields
from patients.records.dates import NO_DATE, When
from patients.records.encounters import ARRIVED_AT
from patients.records.entries import Entry
from patients.records.errors import InvalidValue
from patients.records.times import Instant, instant_of, is_time
from patients.records.values import YES_NO_WORDS, read_answer, read_entry, read_number

Read = TypeVar("Read")
NOT_KNOWN = Entry(UNKNOWN)  # Said outright of a birth date or an age.
_ALIVE = Entry(fields.LAST_ALIVE)
_VITAL_WORDS = dict.fromkeys(("dead", "died", "deceased"), YES) | dict.fromkeys(
    ("alive", "living", "survived"), NO
)
_new = tuple.__new__  # Several times faster than `_replace`, once per cell.
Claim = str | tuple[object, ...]
Moment = tuple[When | None, str, str, str]  # Day, time, sender's id and the label of the encounter.
Values = list[tuple[Column, int, bool, Callable[..., Entry | None]]]  # With index, `is_plain` and reader.


@dataclass(slots=True, eq=False)
class ParsedRow:
    layout: Layout
    number: int
    cells: list[str]
    entries: list[Entry]
    faults: list[tuple[str | None, str]]  # Column and message.
    left_out: list[tuple[str, str]]  # Reason and code.
    is_age_unknown: bool = False
    is_malformed: bool = False
    moment: Moment | None = None  # If it could be read.
    result: Entry | None = None
    status: Status = Status.FINAL
    may_echo_attack: bool = False


def distinct_entries(lines: Sequence[ParsedRow]) -> list[Entry]:
    """Rows share the very entries that they repeat, such as the name."""
    if len(lines) == 1:
        return lines[0].entries
    return [*{id(entry): entry for line in lines for entry in line.entries}.values()]


def claim_of(entry: Entry) -> Claim:
    """What two rows must not say different things about. Each encounter of a day has its own values."""
    key = entry.variable
    if key in fields.ONCE_PER_PATIENT:
        return key
    if entry.encounter and is_time(entry):
        return (key, entry.encounter)
    return (key, entry.day, entry.time, entry.source_id, entry.encounter)


class RowParser:
    def __init__(self, inferred: InferredFormat, time_zone: str, *, remembers: bool = True) -> None:
        """It need not remember what it read for a caller who never asks twice."""
        layout = self._layout = inferred.layout
        remembered: Callable[[Any], Any] = lru_cache(maxsize=40_000) if remembers else lambda read: read
        self._inferred, self._time_zone = inferred, time_zone
        self._moment = remembered(self._read_moment)
        self._value = remembered(self._read_value)
        self._values: Values = [
            (column, column.index, is_plain(column), remembered(partial(self._read_cell, column)))
            for column in layout.values
        ]
        occasions = OccasionReader(layout, self._moment, inferred.date_style, time_zone)
        self._occasion_of: Callable[[list[str]], Occasion] = occasions.read
        self._result_of: Callable[[list[str]], Result] = partial(read_result, inferred, self._value)
        if remembers:
            occasion_cells = _cells_of(layout, *columns.OCCASION_PARTS, others=layout.times)
            self._occasion_of = _remembered_by(occasion_cells, self._occasion_of)
            self._result_of = _remembered_by(_cells_of(layout, *PARTS), self._result_of)
        self._width, self._has_results = len(layout.headings), columns.VARIABLE in layout.parts
        self._has_ids = columns.RESULT_ID in layout.parts
        self._has_ends = columns.END_DATE in layout.parts
        self._is_workbook = bool(layout.sheet.title)
        self._has_died = any(column.rule.to == columns.DIED for column in layout.values)
        others = [
            *layout.values,
            *layout.times,
            *(column for part, column in layout.parts.items() if part not in columns.RESULT_PARTS),
        ]
        tested = {index for column in others for index in column.inputs}
        self._rest_of = itemgetter(*sorted(tested) or [0])
        self._last_rest: object = None
        self._last_line: ParsedRow

    def read(self, number: int, cells: list[str]) -> ParsedRow:
        if len(cells) != self._width and (fault := self._malformation(cells)):
            return ParsedRow(self._layout, number, cells, [], [(None, fault)], [], is_malformed=True)
        if (
            self._is_workbook
            and not SPREADSHEET_ERRORS.isdisjoint(cells)
            and (faults := self._errors_in(cells))
        ):
            return ParsedRow(self._layout, number, cells, [], faults, [])
        if not self._has_results:
            return self._read_all_but_result(number, cells)
        # The results of one sample stand together, and share all their other cells.
        rest = self._rest_of(cells)
        if rest != self._last_rest:
            self._last_rest, self._last_line = rest, self._read_all_but_result(number, cells)
        like = self._last_line
        line = ParsedRow(
            self._layout,
            number,
            cells,
            [*like.entries],
            [*like.faults],
            [*like.left_out],
            like.is_age_unknown,
        )
        if like.moment:
            self._read_result(line, like.moment)
        return line

    def odd_rows(self, rows: list[list[str]]) -> list[int]:
        """The places of those that `read` may refuse before it reads any cell."""
        if not self._is_workbook and set(map(len, rows)) == {self._width}:
            return []
        return [
            place
            for place, cells in enumerate(rows)
            if len(cells) != self._width or not SPREADSHEET_ERRORS.isdisjoint(cells)
        ]

    def read_value(self, cells: list[str], place: int | None, moment: Moment) -> ParsedRow:
        """Only the value at this place among the layout's or, for None, only the result."""
        line = ParsedRow(self._layout, 0, cells, [], [], [])
        if place is None:
            self._read_result(line, moment)
        else:
            self._read_values(line, self._values[place : place + 1], *moment)
        return line

    def _errors_in(self, cells: list[str]) -> list[tuple[str | None, str]]:
        layout = self._layout
        used = {
            index
            for column in [*layout.values, *layout.times, *layout.parts.values()]
            for index in column.inputs
        }
        pending = "Its formula was never calculated. Open the file in a spreadsheet, and save it again."
        return [
            (
                layout.headings[index],
                pending if cell == NOT_CALCULATED else f"It shows {cell}. Correct or clear it.",
            )
            for index, cell in enumerate(cells)
            if cell in SPREADSHEET_ERRORS and index in used
        ]

    def read_occasion(self, number: int, cells: list[str]) -> ParsedRow:
        """Only the row's moment and its encounter."""
        line = ParsedRow(self._layout, number, cells, [], [], [])
        try:
            when, time, label, visit = self._occasion_of(cells)
            result_id = self._layout.part(columns.RESULT_ID, cells) if self._has_ids else ""
            if len(result_id) > LONGEST_ID or "\0" in result_id:
                raise self._fault(columns.RESULT_ID, f"An id is at most {LONGEST_ID} characters long.")
            line.entries += visit
            line.moment = when, time, result_id, label
        except CellError as fault:
            line.faults.append(fault.args)
        return line

    def _read_all_but_result(self, number: int, cells: list[str]) -> ParsedRow:
        line = self.read_occasion(number, cells)
        self._read_values(line, self._values, *line.moment or (None, "", "", ""))
        if self._has_died:
            _reconcile_death(line, is_dated=bool(self._layout.date))
        return line

    def _malformation(self, cells: list[str]) -> str:
        width = len(self._layout.headings)
        if len(cells) < width or "".join(cells[width:]).strip():
            return f"It has {len(cells)} cells under {width} headings. Look for a stray or missing separator."
        return ""

    def _fault(self, target: str, message: object) -> CellError:
        column = self._layout.parts.get(target)
        return CellError(column.heading if column else None, str(message))

    def _undated(self) -> CellError:
        return CellError(self._layout.date.heading if self._layout.date else None, "The date is missing.")

    def _read_moment(self, cell: str, is_birth: bool = False) -> tuple[When, str]:
        return read_moment(cell, self._inferred.date_style, self._time_zone, is_birth=is_birth)

    def _read_values(
        self, line: ParsedRow, values: Values, when: When | None, time: str, result_id: str, label: str
    ) -> None:
        cells, entries = line.cells, line.entries
        basis, day = when or NO_DATE
        for column, index, is_alone, read in values:
            if not (is_alone or column.applies(cells)):
                continue
            cell = cells[index]
            try:
                if is_alone or column.unit_from is None:
                    said = read(cell)
                else:
                    said = read(cell, cells[column.unit_from].strip())
                if said is None:
                    if cell.strip() and (column.is_missing(cell) or self._layout.is_number(column.rule.to)):
                        line.left_out.append(("Marked as missing", column.heading))
                    continue
                if said is NOT_KNOWN:
                    line.is_age_unknown = True
                    continue
                key = said.variable
                if key in fields.ONCE_PER_PATIENT:
                    if column.at_most is not None:
                        said = Entry(key, *self._capped(said.when, cells[column.at_most]))
                    entries.append(said)
                    continue
                if not is_alone and column.rule.after not in ("", "0") and when is not None:
                    entries.append(self._later(said, column.rule.after, entries, when, time, label))
                    continue
                if not is_alone and (column.on is not None or column.time_from is not None):
                    entries.append(self._at_own_moment(said, column, cells, when, label))
                    continue
            except InvalidValue as refusal:
                line.faults.append((column.heading, str(refusal)))
                continue
            if when is None:
                if not line.faults:
                    line.faults.append(self._undated().args)
            elif key not in columns.DAY_FIELDS:
                entries.append(_dated(said, basis, day, time, result_id, None, label))
            elif not (label and key == fields.VISIT):
                entries.append(_dated(said, basis, day, "", "", None, label))

    def _later(self, said: Entry, after: str, row: list[Entry], when: When, time: str, label: str) -> Entry:
        """A repeated result. With no time to count from, its sender's id tells it from the first."""
        minutes = minutes_of(after)
        arrived = instant_of(next((entry for entry in row if entry.variable == ARRIVED_AT), None))
        if minutes is not None and when.date and (start := arrived.clock if arrived else time):
            zone = ZoneInfo(self._time_zone)
            began = (
                arrived.at
                if arrived and arrived.at
                else datetime.fromisoformat(f"{when.date} {start}").replace(tzinfo=zone)
            )
            at = Instant.of(began.astimezone(UTC) + timedelta(minutes=minutes), self._time_zone)
            return said._replace(basis=when.basis, day=at.day, time=at.clock, encounter=label)
        day = None if when.day is None else when.day + (minutes or 0) // (24 * 60)
        return said._replace(basis=when.basis, day=day, source_id=after, encounter=label, has_own_date=True)

    def _at_own_moment(
        self, said: Entry, column: Column, cells: list[str], when: When | None, label: str
    ) -> Entry:
        """A value whose date or time is in a column of its own."""
        time = ""
        if column.on is not None:
            if not (cell := cells[column.on].strip()) or column.is_missing(cell):
                raise InvalidValue(f'Its date, in "{column.rule.on}", is missing.')
            (when, time), label = self._moment(cell), ""
            when = when if column.at_most is None else self._capped(when, cells[column.at_most])
        if when is None:
            raise InvalidValue("The date is missing.")
        if column.time_from is not None and (cell := cells[column.time_from].strip()):
            time = read_time(cell)
        time = "" if said.variable in columns.DAY_FIELDS else time
        return said._replace(basis=when.basis, day=when.day, time=time, encounter=label)

    def _capped(self, when: When, cell: str) -> When:
        latest = self._moment(cell)[0] if cell.strip() else NO_DATE
        return latest if None not in (when.day, latest.day) and latest.day < when.day else when  # type: ignore[operator]

    def _read_cell(self, column: Column, cell: str, unit: str = "") -> Entry | None:
        key, typed = column.rule.to, column.meaning(cell)
        if not typed:
            return None
        if key in (fields.BIRTH, fields.AGE) and typed.casefold() == UNKNOWN:
            return NOT_KNOWN
        if key == columns.DIED:
            return Entry(fields.DEATH) if _has_died(typed) else _ALIVE if _has_died(typed) is False else None
        if key in fields.DATE_FIELDS:
            return Entry(key, *self._moment(typed, key == fields.BIRTH)[0])
        if key == fields.VISIT and not _is_visit(typed):
            return None
        return self._value(
            key, typed, unit or column.rule.unit or self._inferred.units.get(column.heading, "")
        )

    def _read_value(self, key: str, typed: str, unit: str) -> Entry:
        mark = self._layout.mapping.decimal_mark
        typed = bare_number(key, typed) if self._layout.is_number(key) else typed
        if key == fields.AGE and (per_year := AGE_UNITS.get(fold_unit(unit), 1)) != 1:
            typed, mark = f"{math.floor(float(read_number(typed, mark)[1]) / per_year * 100) / 100}", "."
        elif self._layout.catalogue.is_time(key):
            typed = spelled.in_full() if (spelled := iso_time(typed, self._inferred.date_style)) else UNKNOWN
        return read_entry(
            self._layout.catalogue, key, typed, unit=unit, decimal_mark=mark, zone=self._time_zone
        )

    def _read_result(self, line: ParsedRow, moment: Moment) -> None:
        try:
            self._add_result(line, moment)
        except CellError as fault:
            line.faults.append(fault.args)

    def _add_result(self, line: ParsedRow, moment: Moment) -> None:
        when, time, result_id, label = moment
        said, line.status, is_timed, line.may_echo_attack, left_out, fault = self._result_of(line.cells)
        if fault:
            raise self._fault(*fault)
        if left_out:
            line.left_out.append(left_out)
        if not said:
            return
        if when is None and not left_out:
            raise self._undated()
        basis, day = when or NO_DATE
        end = self._end_day(line.cells) if self._has_ends and said.variable != fields.HEART_ATTACK else None
        line.result = result = _dated(said, basis, day, time if is_timed else "", result_id, end, label)
        if not left_out:
            line.entries.append(result)

    def _end_day(self, cells: list[str]) -> int | None:
        try:
            return self._moment(cell)[0].day if (cell := self._layout.part(columns.END_DATE, cells)) else None
        except InvalidValue as refusal:
            raise self._fault(columns.END_DATE, refusal) from None


def is_plain(column: Column) -> bool:
    """Whether it reads only its own cell, and takes the row's date."""
    return len(column.inputs) == 1 and column.rule.after in ("", "0")


def _dated(
    said: Entry, basis: str, day: int | None, time: str, sent_id: str, end: int | None, label: str
) -> Entry:
    key, _, _, text, value, sign, unit, _, _, _, _, is_correction, _, _, _, _ = said
    return _new(Entry, (key, basis, day, text, value, sign, unit, time, sent_id, end,
                        False, is_correction, label, None, False, ""))  # fmt: skip


def _is_visit(typed: str) -> bool:
    try:
        return read_answer("Visit", typed, {YES: YES, NO: NO}, YES_NO_WORDS) == YES
    except InvalidValue:
        return True  # Many sheets number or name their visits under this heading.


def _has_died(typed: str) -> bool | None:
    return {YES: True, NO: False}.get(
        read_answer("Died", typed, {YES: YES, NO: NO}, YES_NO_WORDS | _VITAL_WORDS)
    )


def _reconcile_death(line: ParsedRow, is_dated: bool) -> None:
    """A yes or no adds nothing to a date, and "no" in a dated row says only what the row itself shows."""
    dated = {entry.variable for entry in line.entries if entry.day is not None}
    says_alive = any(entry is _ALIVE for entry in line.entries)
    if says_alive and fields.DEATH in dated:
        line.faults.append(
            (line.layout.heading_of(fields.DEATH), "The row has a date of death, but says alive.")
        )
    line.entries = [
        entry
        for entry in line.entries
        if not (entry is _ALIVE and is_dated) and not (entry == Entry(fields.DEATH) and fields.DEATH in dated)
    ]


def _cells_of(layout: Layout, *parts: str, others: Sequence[Column] = ()) -> Callable[[list[str]], object]:
    """Picks the cells on which these parts of a row depend."""
    places = layout.inputs_of(*parts) + [index for column in others for index in column.inputs]
    return itemgetter(*places) if places else lambda cells: None


def _remembered_by(
    key_of: Callable[[list[str]], object], read: Callable[[list[str]], Read]
) -> Callable[[list[str]], Read]:
    known: dict[object, Read] = {}

    def remembered(cells: list[str]) -> Read:
        if (found := known.get(key := key_of(cells))) is None:
            if len(known) > 50_000:
                known.clear()
            found = known[key] = read(cells)
        return found

    return remembered
