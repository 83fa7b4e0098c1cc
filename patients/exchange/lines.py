"""A row's cells become entries, through the one validator."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache, partial
from operator import itemgetter

from patients.catalogue.spelling import fold_name, fold_unit
from patients.exchange import targets
from patients.exchange.codes import HISTORY_OF_ATTACK, Concept
from patients.exchange.dates import read_moment, read_time
from patients.exchange.layout import AGE_UNITS, Column, Layout
from patients.exchange.mapping import NO_DATES
from patients.exchange.survey import Survey
from patients.models.variable import UNKNOWN
from patients.records import entries as fields
from patients.records.dates import NO_DATE, When
from patients.records.entries import Entry
from patients.records.values import InvalidValue, read_entry, read_number

LONGEST_RESULT_ID = 190
NOT_KNOWN = Entry(UNKNOWN)  # Said outright of a birth date or an age.
_remembered = lru_cache(maxsize=20_000)
_entry = partial(tuple.__new__, Entry)  # Several times faster than `_replace`, once per cell.


class Status(IntEnum):
    """A later one supersedes an earlier one."""

    PRELIMINARY = 0
    FINAL = 1
    CORRECTED = 2
    CANCELLED = 3


_STATUSES = {
    fold_name(word): status
    for status, words in {
        Status.PRELIMINARY: "preliminary,provisional,partial,registered,pending,p,r,s,i,o",
        Status.FINAL: ",final,complete,completed,verified,authorised,authorized,unknown,f,u",
        Status.CORRECTED: "corrected,amended,appended,c,a",
        Status.CANCELLED: "cancelled,canceled,entered in error,deleted,void,wrong,x,d,w,n",
    }.items()
    for word in words.split(",")
}


@dataclass(slots=True, eq=False)
class Line:
    layout: Layout
    number: int
    cells: list[str]
    entries: list[Entry] = field(default_factory=list)
    faults: list[tuple[str | None, str]] = field(default_factory=list)  # Column and message.
    left_out: list[tuple[str, str]] = field(default_factory=list)  # Reason and code.
    result: Entry | None = None
    status: Status = Status.FINAL
    is_malformed: bool = False
    is_age_unknown: bool = False
    may_echo_attack: bool = False


class CellFault(Exception):
    """Its arguments are the column and the message."""


class LineReader:
    def __init__(self, survey: Survey, time_zone: str) -> None:
        layout = self._layout = survey.layout
        self._survey, self._time_zone = survey, time_zone
        self._moment = _remembered(self._read_moment)
        self._value = _remembered(self._read_value)
        self._values = [(column, _remembered(partial(self._read_cell, column))) for column in layout.values]
        self._part = {target: self._part_reader(target) for target in targets.ROW_PARTS}
        self._moment_cells = _cells_of(layout, targets.DATE, targets.VISIT_DATE, targets.TIME)
        self._moments: dict[object, tuple[When | None, str, list[Entry]]] = {}

    def _part_reader(self, target: str) -> Callable[[list[str]], str]:
        column = self._layout.parts.get(target)
        if not column:
            return lambda cells: ""
        if column.only_if or column.unless:
            return partial(self._layout.part, target)
        meaning, index = _remembered(column.meaning), column.index
        return lambda cells: meaning(cells[index])

    def read(self, number: int, cells: list[str]) -> Line:
        line = Line(self._layout, number, cells)
        if (fault := self._malformation(cells)) and not self._is_cancelled(cells):
            line.is_malformed = True
            line.faults.append((None, fault))
            return line
        when, time, result_id = None, "", self._part[targets.RESULT_ID](cells)
        try:
            when, time, visit = self._moment_of(cells)
            line.entries += visit
            if len(result_id) > LONGEST_RESULT_ID or "\0" in result_id:
                raise self._fault(targets.RESULT_ID, f"An id is at most {LONGEST_RESULT_ID} characters long.")
            if code := self._part[targets.VARIABLE](cells):
                self._read_result(line, code, when, time, result_id)
            elif self._part[targets.VALUE](cells):
                raise self._fault(targets.VARIABLE, "The row has a value, but does not say of what.")
        except CellFault as fault:
            line.faults.append(fault.args)
        self._read_values(line, when, time, result_id)
        return line

    def _malformation(self, cells: list[str]) -> str:
        width = len(self._layout.headings)
        if len(cells) < width or "".join(cells[width:]).strip():
            return f"It has {len(cells)} cells under {width} headings. Look for a stray or missing separator."
        return cells[-1] if self._layout.sheet.mapping else ""  # A message's reader puts its refusal last.

    def _is_cancelled(self, cells: list[str]) -> bool:
        """A message's cancelled result is left out, even where its patient is unknown."""
        is_message = self._layout.sheet.mapping is not None
        return is_message and _STATUSES.get(fold_name(self._part[targets.STATUS](cells))) is Status.CANCELLED

    def _fault(self, target: str, message: object) -> CellFault:
        column = self._layout.parts.get(target)
        return CellFault(column.heading if column else None, str(message))

    def _moment_of(self, cells: list[str]) -> tuple[When | None, str, list[Entry]]:
        """A row's day and time, and its visit if it is one."""
        key = self._moment_cells(cells)
        if key not in self._moments:
            if len(self._moments) > 50_000:
                self._moments.clear()
            self._moments[key] = self._work_out_moment(cells)
        return self._moments[key]

    def _work_out_moment(self, cells: list[str]) -> tuple[When | None, str, list[Entry]]:
        layout = self._layout
        if not layout.date:
            is_undated = layout.mapping.dates == NO_DATES
            return (NO_DATE, "", [Entry(fields.VISIT)]) if is_undated else (None, "", [])
        when, time, visit = None, "", []
        for target in (targets.VISIT_DATE, targets.DATE, targets.TIME):
            try:
                if not (cell := self._part[target](cells)):
                    continue
                if target == targets.TIME:
                    time = read_time(cell)
                    continue
                when, time = self._moment(cell)
            except InvalidValue as refusal:
                raise self._fault(target, refusal) from None
            if target == targets.VISIT_DATE:
                visit = [Entry(fields.VISIT, *when)]
        if when is None and layout.date.rule.to == targets.VISIT_DATE:
            raise self._undated()
        return when, time, visit

    def _undated(self) -> CellFault:
        return CellFault(self._layout.date.heading if self._layout.date else None, "The date is missing.")

    def _read_moment(self, cell: str, is_birth: bool = False) -> tuple[When, str]:
        return read_moment(cell, self._survey.date_style, self._time_zone, is_birth=is_birth)

    def _read_values(self, line: Line, when: When | None, time: str, result_id: str) -> None:
        cells, entries = line.cells, line.entries
        timed, untimed = (time, result_id, None, False), ("", "", None, False)
        for column, read in self._values:
            if (column.only_if or column.unless) and not column.applies(cells):
                continue
            cell = cells[column.index]
            try:
                said = read(cell) if column.unit_from is None else read(cell, cells[column.unit_from].strip())
                if said is None:
                    if cell and column.is_missing(cell):
                        line.left_out.append(("Marked as missing", column.heading))
                    continue
                if said is NOT_KNOWN:
                    line.is_age_unknown = True
                    continue
                key = said[0]
                if key in fields.ONCE_PER_PATIENT:
                    if column.at_most is not None:
                        said = Entry(key, *self._capped(said.when, cells[column.at_most]))
                    entries.append(said)
                    continue
                day = when if column.on is None else self._own_day(column, cells, column.on)
            except InvalidValue as refusal:
                line.faults.append((column.heading, str(refusal)))
                continue
            if day is not None:
                is_of_the_day = key in targets.DAY_FIELDS or column.on is not None
                entries.append(_entry((key, *day, *said[3:7], *(untimed if is_of_the_day else timed))))
            elif not line.faults:
                line.faults.append(self._undated().args)

    def _own_day(self, column: Column, cells: list[str], index: int) -> When:
        when = self._moment(cells[index])[0]
        return when if column.at_most is None else self._capped(when, cells[column.at_most])

    def _capped(self, when: When, cell: str) -> When:
        latest = self._moment(cell)[0] if cell.strip() else NO_DATE
        return latest if None not in (when.day, latest.day) and latest.day < when.day else when  # type: ignore[operator]

    def _read_cell(self, column: Column, cell: str, unit: str = "") -> Entry | None:
        key, typed = column.rule.to, column.meaning(cell)
        if not typed:
            return None
        if key in (fields.BIRTH, fields.AGE) and typed.casefold() == UNKNOWN:
            return NOT_KNOWN
        if key in targets.DATE_FIELDS:
            return Entry(key, *self._moment(typed, key == fields.BIRTH)[0])
        if key == fields.VISIT and typed.casefold() in ("no", "n", "false", "0"):
            return None
        return self._value(key, typed, unit or column.rule.unit or self._survey.units.get(column.heading, ""))

    def _read_value(self, key: str, typed: str, unit: str) -> Entry:
        mark = self._layout.mapping.decimal_mark
        if key == fields.AGE and (per_year := AGE_UNITS.get(fold_unit(unit), 1)) != 1:
            typed, mark = f"{math.floor(float(read_number(typed, mark)[1]) / per_year * 100) / 100}", "."
        return read_entry(self._layout.catalogue, key, typed, unit=unit, decimal_mark=mark)

    def _read_result(self, line: Line, code: str, when: When | None, time: str, result_id: str) -> None:
        cells, part = line.cells, self._part
        description = part[targets.DESCRIPTION](cells)
        concept = self._layout.concept(code, part[targets.CODE_SYSTEM](cells), description)
        if not concept or concept.key == targets.IGNORE:
            reason = "Ignored" if concept else "Not in the catalogue"
            line.left_out.append((reason, f"{code} {description}".strip()))
            return
        if status := part[targets.STATUS](cells):
            if fold_name(status) not in _STATUSES:
                advice = "Use final, preliminary, corrected or cancelled."
                raise self._fault(targets.STATUS, f'"{status[:60]}" is not the status of a result. {advice}')
            line.status = _STATUSES[fold_name(status)]
        if concept.answer:
            time, line.may_echo_attack = "", code == HISTORY_OF_ATTACK
        if line.status is Status.CANCELLED:
            line.result = Entry(concept.key, *(when or NO_DATE), time=time, source_id=result_id)
            line.left_out.append(("Cancelled or entered in error", f"{code} {description}".strip()))
        elif not (said := self._result_value(cells, code, concept)):
            line.left_out.append(("No value", f"{code} {description}".strip()))
        elif when is None:
            raise self._undated()
        else:
            end_day = self._end_day(cells) if concept.key != fields.HEART_ATTACK else None
            line.result = _entry((concept.key, *when, *said[3:7], time, result_id, end_day, False))
            line.entries.append(line.result)

    def _result_value(self, cells: list[str], code: str, concept: Concept) -> Entry | None:
        part, key = self._part, concept.key
        typed = part[targets.VALUE](cells)
        if not typed and (column := self._layout.parts.get(targets.VALUE)) and key in self._layout.catalogue:
            is_text = self._layout.catalogue[key].kind == "text"
            typed = cells[column.index].strip() if is_text else ""
        if not (typed := typed or concept.answer):
            return None
        comparator = part[targets.COMPARATOR](cells).removeprefix("=")
        unit = part[targets.UNIT](cells) or concept.unit or self._survey.units.get(code, "")
        try:
            said = self._value(key, comparator + typed, unit)
        except InvalidValue as refusal:
            raise self._fault(targets.VALUE, refusal) from None
        # An export also has the value as it was first entered, which stands unless the value was edited.
        if said.value is not None and (first := part[targets.ENTERED_VALUE](cells)):
            with suppress(InvalidValue):
                entered = self._value(key, comparator + first, part[targets.ENTERED_UNIT](cells))
                if math.isclose(entered.value or 0, said.value, rel_tol=1e-12):
                    return entered
        return said

    def _end_day(self, cells: list[str]) -> int | None:
        try:
            return self._moment(cell)[0].day if (cell := self._part[targets.END_DATE](cells)) else None
        except InvalidValue as refusal:
            raise self._fault(targets.END_DATE, refusal) from None


def _cells_of(layout: Layout, *wanted: str) -> Callable[[list[str]], object]:
    """Picks the cells on which these parts of a row depend."""
    columns = [layout.parts[target] for target in wanted if target in layout.parts]
    tested = [index for column in columns for index, _ in [*column.only_if, *column.unless]]
    return itemgetter(*(column.index for column in columns), *tested) if columns else lambda cells: None
