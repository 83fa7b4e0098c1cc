"""Parses the rows of many new patients at once, a column at a time, where nothing needs to be reconciled.

It knows no rule. `RowParser` reads each distinct cell once, and arrays put the readings together. A patient
with a refused cell, or with two values for one slot, is left to be parsed row by row, which finds the words.
"""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from patients.exchange import columns
from patients.exchange.descriptions import DESCRIBING
from patients.exchange.infer_format import InferredFormat
from patients.exchange.layout import Layout
from patients.exchange.messages.message import Status
from patients.exchange.parse_rows import Moment, ParsedRow, RowParser, is_plain
from patients.exchange.readers.sheets import Row
from patients.records import entries as fields
from patients.records.dates import EXACT, When, today_in
from patients.records.entries import IMPORT, Entry
from patients.records.list_index import Listing, plain_listing
from patients.records.placement import place_alone
from patients.records.screen import Role, exact_day, role_of, screen
from patients.records.times import is_time

Codes = NDArray[np.int64]
MOST_READINGS = 60_000  # Then they are forgotten, so that memory stays flat.
# Shows how much of its row's moment an entry takes.
_ANY_MOMENT: Moment = (When(EXACT, 0), "12:00", "id", "")
_OF_MOMENT = [
    Entry._fields.index(name) for name in ("basis", "day", "time", "source_id", "encounter", "item")
]
_of_moment = itemgetter(*_OF_MOMENT)
_BLANK = Entry("")
# The first readings of every table.
_NOTHING, _DOUBT, _NUMBER, _VISIT = range(4)
# How much of the row's moment an entry takes.
_NO_MOMENT, _DAY, _DAY_AND_ID, _WHOLE_MOMENT = range(4)
# The first variables. They are followed by those of the catalogue, as they come.
_FIELDS = {key: code for code, key in enumerate(["", *fields.FIELD_LABELS])}
_IS_DESCRIBING = np.array([*(key in DESCRIBING for key in _FIELDS), False])
_TEXT = Entry._fields.index("text")


class ParsedPatient(NamedTuple):
    table: NDArray[Any]  # A row of `Entry._fields` for each entry, placed.
    details: list[Entry]  # Those that describe the person.
    listing: Listing | None  # None if the validator must see the record.
    counts: list[int]  # Rows that add something, repeat earlier ones or hold nothing; visits; observations.
    left_out: list[tuple[str, str]]

    def entries(self) -> list[Entry]:
        return _entries_of(self.table)


def can_parse_columns(layout: Layout) -> bool:
    """Whether each row has one date at most, and each value stands by itself in its cell."""
    parts = layout.parts.keys()
    return (
        all(is_plain(column) and column.rule.to != columns.DIED for column in layout.values)
        and not (layout.times or layout.mapping.leave_out_after_death)
        and parts.isdisjoint([*columns.ENCOUNTER_TARGETS, columns.END_DATE])
        and not {columns.DATE, columns.VISIT_DATE} <= parts
    )


class _Table:
    """Rows that are added one by one, and then taken by the thousand."""

    def __init__(self, width: int, kind: type) -> None:
        self.size = 0
        self._array: NDArray[Any] = np.empty((0, width), kind)
        self._added: list[Sequence[Any]] = []

    def add(self, row: Sequence[Any]) -> int:
        self._added.append(row)
        self.size += 1
        return self.size - 1

    @property
    def array(self) -> NDArray[Any]:
        if not self._added:
            return self._array[: self.size]
        held, width, kind = self.size - len(self._added), self._array.shape[1], self._array.dtype
        if self.size > len(self._array):
            self._array = np.concatenate([self._array[:held], np.empty((self.size, width), kind)])
        cells = np.fromiter(chain.from_iterable(self._added), kind, width * len(self._added))
        self._array[held : self.size] = cells.reshape(-1, width)
        self._added = []
        return self._array[: self.size]


class _Encoder(dict[object, int]):
    """Gives a code for some cells of each row. It reads them the first time that they come."""

    def __init__(self, width: int, places: Sequence[int], read: Callable[[list[str]], int]) -> None:
        self._width, self._places, self._read = width, places or [0], read
        self._pick = itemgetter(*self._places) if places else lambda cells: ""

    def __missing__(self, picked: Any) -> int:
        cells = [""] * self._width
        if isinstance(picked, str):
            cells[self._places[0]] = picked
        else:
            for place, cell in zip(self._places, picked, strict=True):
                cells[place] = cell
        code = self[picked] = self._read(cells)
        return code

    def encode(self, rows: list[list[str]]) -> Codes:
        return np.fromiter(map(self.__getitem__, map(self._pick, rows)), np.int64, len(rows))


class ColumnParser:
    def __init__(self, inferred: InferredFormat, time_zone: str) -> None:
        self._layout, self._width, self._time_zone = inferred.layout, len(inferred.layout.headings), time_zone
        self._parser = RowParser(inferred, time_zone, remembers=False)
        self._forget()

    def _forget(self) -> None:
        layout = self._layout
        # A reading of a cell has an entry; its variable, moment, role and note; and its day and value.
        self._entries = _Table(len(Entry._fields), object)
        self._traits, self._amounts = _Table(4, np.int64), _Table(2, float)
        self._variables = dict(_FIELDS)
        self._notes: list[tuple[str, str]] = [("", "")]
        for entry in (_BLANK, _BLANK, Entry(fields.RECORD_NUMBER), Entry(fields.VISIT)):
            self._add_reading(entry)
        # An occasion has its visit, and its moment as each kind of entry takes it.
        self._occasions, self._moments = _Table(4, np.int64), _Table(len(_OF_MOMENT), object)
        self._moment_codes: dict[tuple[int | None, str, str], tuple[str, int]] = {}
        self._days = _Table(1, float)
        self._add_moment(_BLANK)
        self._occasion_of = _Encoder(
            self._width, layout.inputs_of(*columns.OCCASION_PARTS, columns.RESULT_ID), self._read_occasion
        )
        self._value_of = [
            _Encoder(self._width, column.inputs, lambda cells, place=place: self._read_value(cells, place))  # type: ignore[misc]
            for place, column in enumerate(layout.values)
        ]
        if columns.VARIABLE in layout.parts:
            places = layout.inputs_of(*sorted(columns.RESULT_PARTS))
            self._value_of.append(_Encoder(self._width, places, self._read_value))

    def _add_reading(self, entry: Entry, note: int = 0) -> int:
        key = entry.variable
        taken = _WHOLE_MOMENT if entry.time else _DAY_AND_ID if entry.source_id else _DAY
        taken = _NO_MOMENT if key in fields.ONCE_PER_PATIENT else taken
        self._traits.add((self._variables.setdefault(key, len(self._variables)), taken, role_of(entry), note))
        self._amounts.add((exact_day(entry), entry.value or 0))
        return self._entries.add(place_alone(entry, IMPORT))

    def _read_value(self, cells: list[str], place: int | None = None) -> int:
        line = self._parser.read_value(cells, place, _ANY_MOMENT)
        entry = line.entries[0] if line.entries else None
        if line.faults or line.is_age_unknown or line.status is not Status.FINAL or line.may_echo_attack:
            return _DOUBT
        if entry and (entry.variable == fields.VISIT or is_time(entry) or _is_dated_field(line)):
            return _DOUBT
        self._notes += line.left_out
        return self._add_reading(entry or _BLANK, len(self._notes) - 1 if line.left_out else 0)

    def _read_occasion(self, cells: list[str]) -> int:
        line = self._parser.read_occasion(0, cells)
        when, time, sent_id, _ = line.moment or (None, "", "", "")
        day = with_id = whole = 0
        if when:
            day = self._moment_code(when, "", "")
            with_id = self._moment_code(when, "", sent_id) if sent_id else day
            whole = self._moment_code(when, time, sent_id) if time else with_id
        visit = _DOUBT if line.faults else _VISIT if line.entries else _NOTHING
        return self._occasions.add((visit, day, with_id, whole))

    def _moment_code(self, when: When, time: str, sent_id: str) -> int:
        """One for each slot that a variable can have. 0 for a day that came before with another basis."""
        basis, day = when
        if not (known := self._moment_codes.get((day, time, sent_id))):
            known = self._moment_codes[day, time, sent_id] = (
                basis,
                self._add_moment(Entry("", basis, day, time=time, source_id=sent_id)),
            )
        return known[1] if known[0] == basis else 0

    def _add_moment(self, dated: Entry) -> int:
        self._days.add((exact_day(dated),))
        return self._moments.add(_of_moment(place_alone(dated, IMPORT)))

    def parse(self, numbers: Sequence[str], patients: Sequence[list[Row]]) -> list[ParsedPatient | None]:
        """None for each patient who must be parsed row by row."""
        if self._entries.size + self._occasions.size > MOST_READINGS:
            self._forget()
        count, sizes = len(patients), np.fromiter(map(len, patients), np.int64)
        owner_of_row = np.repeat(np.arange(count), sizes)
        grid, occasions = self._read(list(map(itemgetter(1), chain.from_iterable(patients))))
        grid[np.cumsum(sizes) - sizes, 0] = _NUMBER
        variable_of, taken_of, _, note_of = self._traits.array.T

        # From here on, an element for each entry.
        row, column = np.nonzero(variable_of[grid])
        owner, reading = owner_of_row[row], grid[row, column]
        is_dated = taken_of[reading] != _NO_MOMENT
        moment = occasions[row, taken_of[reading]] * is_dated
        slot = (owner * self._moments.size + moment) * len(self._variables) + variable_of[reading]
        _, firsts, same_slot = np.unique(slot, return_index=True, return_inverse=True)
        kept = np.sort(firsts)

        is_doubtful = np.zeros(count, bool)
        is_doubtful[owner_of_row[np.nonzero(grid == _DOUBT)[0]]] = True
        is_doubtful[owner[(is_dated & (moment == 0)) | (reading != reading[firsts][same_slot])]] = True

        is_cell = reading != _NUMBER
        row_kind = np.full(len(grid), 2)
        row_kind[row[is_cell]] = 1
        row_kind[row[kept[is_cell[kept]]]] = 0
        row_counts = np.bincount(owner_of_row * 3 + row_kind, minlength=count * 3).reshape(count, 3)
        noted_row, noted_column = np.nonzero(note_of[grid])
        notes = list(map(self._notes.__getitem__, note_of[grid[noted_row, noted_column]].tolist()))

        owner, reading, moment = owner[kept], reading[kept], moment[kept]
        table, variable = self._table(reading, moment, numbers), variable_of[reading]
        is_detail = _IS_DESCRIBING.take(variable, mode="clip")
        counted = [owner[reading == _VISIT], owner[variable >= len(_FIELDS)]]
        parsed = map(
            ParsedPatient,
            _split(table, owner, count),
            _split(_entries_of(table[is_detail]), owner[is_detail], count),
            self._listings(numbers, owner, reading, moment),
            np.column_stack([row_counts, *(np.bincount(each, minlength=count) for each in counted)]).tolist(),
            _split(notes, owner_of_row[noted_row], count),
        )
        return [None if doubt else each for each, doubt in zip(parsed, is_doubtful.tolist(), strict=True)]

    def _read(self, rows: list[list[str]]) -> tuple[Codes, Codes]:
        """Each row's readings in the order of its entries, after room for the number. And its occasion."""
        odd = self._parser.odd_rows(rows)
        for place in odd:
            rows[place] = [""] * self._width
        codes = self._occasion_of.encode(rows)
        occasions = self._occasions.array[codes]
        values = (each.encode(rows) for each in self._value_of)
        grid = np.column_stack([np.full(len(rows), _NOTHING), occasions[:, 0], *values])
        grid[odd, 1] = _DOUBT
        return grid, occasions

    def _table(self, reading: Codes, moment: Codes, numbers: Sequence[str]) -> NDArray[Any]:
        table, dated = self._entries.array.take(reading, axis=0), np.flatnonzero(moment)
        table[dated[:, None], _OF_MOMENT] = self._moments.array.take(moment[dated], axis=0)
        table[reading == _NUMBER, _TEXT] = np.array(numbers, object)
        return table

    def _listings(
        self, numbers: Sequence[str], owner: Codes, reading: Codes, moment: Codes
    ) -> list[Listing | None]:
        variable, _, role, _ = self._traits.array[reading].T
        own_day, value = self._amounts.array[reading].T
        day = np.where(role == Role.BIRTH, own_day, self._days.array[moment, 0])
        is_plain, *days = screen(
            np.flatnonzero(reading == _NUMBER), role, day, value, today_in(self._time_zone)
        )

        def texts(key: str) -> list[str]:
            readings, is_there = np.full(len(numbers), _NOTHING), variable == _FIELDS[key]
            readings[owner[is_there]] = reading[is_there]
            return self._entries.array[readings, _TEXT].tolist()

        names = map(texts, (fields.FAMILY_NAME, fields.GIVEN_NAME, fields.SEX))
        facts = zip(numbers, *names, *map(_whole_days, days), strict=True)
        return [
            plain_listing(*each) if plain else None
            for each, plain in zip(facts, is_plain.tolist(), strict=True)
        ]


def _entries_of(table: NDArray[Any]) -> list[Entry]:
    return list(map(tuple.__new__, repeat(Entry), table.tolist()))


def _whole_days(days: NDArray[np.float64]) -> list[int | None]:
    is_known = np.isfinite(days)
    whole = np.where(is_known, days, 0).astype(np.int64).astype(object)
    whole[~is_known] = None
    return whole.tolist()


def _is_dated_field(line: ParsedRow) -> bool:
    """A row per result may name a field, such as the date of death, which then takes the row's date."""
    return line.result is not None and line.result.variable in fields.ONCE_PER_PATIENT


def _split(items: Any, owners: Codes, count: int) -> list[Any]:
    """The items of each owner. `owners` is sorted."""
    return [items[start:end] for start, end in pairwise(np.searchsorted(owners, range(count + 1)).tolist())]
