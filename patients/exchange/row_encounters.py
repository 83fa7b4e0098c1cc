"""Works out when a row happened and which encounter it belongs to, with the times of an admission."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from patients.catalogue.spelling import fold_name
from patients.exchange import columns
from patients.exchange.dates import iso_time, read_time
from patients.exchange.layout import Column, Layout
from patients.exchange.mapping import NO_DATES
from patients.records import encounters
from patients.records import entries as fields
from patients.records.dates import ESTIMATED, EXACT, NO_DATE, When
from patients.records.entries import Entry
from patients.records.errors import InvalidValue
from patients.records.times import Instant, instant_of, read_instant, time_entry

LONGEST_ID = 190
_KINDS = {
    fold_name(word): kind
    for kind, words in {
        fields.CLINIC_VISIT: "visit,clinic visit,clinic,outpatient",
        fields.ADMISSION: "admission,inpatient",
        fields.FOLLOW_UP_CONTACT: "follow_up,follow-up contact",
    }.items()
    for word in words.split(",")
}
_BEFORE_ARRIVAL = (
    encounters.ONSET_AT,
    encounters.CALL_AT,
    encounters.FIRST_CONTACT_AT,
    encounters.FIRST_HOSPITAL_AT,
    encounters.LEFT_FIRST_HOSPITAL_AT,
)
_AFTER_ARRIVAL = (encounters.ANGIOGRAPHY_AT, encounters.WIRE_AT)


class CellError(Exception):
    """Its arguments are the column and the message."""


class Occasion(NamedTuple):
    when: When | None  # None if the row has no date.
    time: str
    label: str  # Ties its values to its encounter. Blank for the one visit of a day.
    entries: list[Entry]  # The encounter itself, and its times.


class OccasionReader:
    def __init__(
        self, layout: Layout, read_moment: Callable[[str], tuple[When, str]], date_style: str, zone: str
    ) -> None:
        self._layout, self._read_moment, self._style, self._zone = layout, read_moment, date_style, zone
        self._has_encounters = bool(layout.times) or not layout.parts.keys().isdisjoint(
            columns.ENCOUNTER_TARGETS
        )

    def read(self, cells: list[str]) -> Occasion:
        layout = self._layout
        when, time, visit_on = None, "", None
        if not layout.date and layout.mapping.dates == NO_DATES:
            when = visit_on = NO_DATE
        for target in (columns.VISIT_DATE, columns.DATE, columns.TIME) if layout.date else ():
            if cell := layout.part(target, cells):
                try:
                    when, time = (
                        (when, read_time(cell)) if target == columns.TIME else self._read_moment(cell)
                    )
                except InvalidValue as refusal:
                    raise CellError(layout.parts[target].heading, str(refusal)) from None
                visit_on = when if target == columns.VISIT_DATE else visit_on
        if self._has_encounters and (occasion := self._encounter(cells, when, time, visit_on)):
            return occasion
        # REDCap gives a row of its own, without a date, to what a patient has once.
        if when is None and layout.date and not layout.is_redcap and layout.date.rule.to != columns.DATE:
            raise CellError(layout.date.heading, "The date is missing.")
        return Occasion(when, time, "", [Entry(fields.VISIT, *visit_on)] if visit_on else [])

    def _encounter(
        self, cells: list[str], when: When | None, time: str, start: When | None
    ) -> Occasion | None:
        """None for a row that is no more than the visit or the results of a day."""
        number, ordinal = (
            self._id(target, cells) for target in (columns.ADMISSION_NUMBER, columns.ENCOUNTER)
        )
        stated_kind = self._kind(cells)
        if cell := self._layout.part(columns.ENCOUNTER_START, cells):
            try:
                start = self._read_moment(cell)[0]
            except InvalidValue as refusal:
                raise CellError(self._layout.parts[columns.ENCOUNTER_START].heading, str(refusal)) from None
        times = self._times(cells, start or when, time)
        arrived = instant_of(times.get(encounters.ARRIVED_AT))
        start = arrived.when if arrived else start or _near_arrival(times)
        if start is None or not (number or ordinal or times or stated_kind):
            return None
        kind = fields.ADMISSION if stated_kind is None and (number or times) else stated_kind or ""
        label = f"#{number}" if number else f"@{ordinal or (arrived.iso if arrived else start.day)}{kind}"
        if when is None or (arrived and columns.DATE not in self._layout.parts):
            when, time = start, ""
        header = Entry(fields.VISIT, *start, kind, source_id=number, encounter=label)
        dated = (
            entry._replace(basis=start.basis, day=start.day, encounter=label) for entry in times.values()
        )
        return Occasion(when, time, label, [header, *dated])

    def _id(self, target: str, cells: list[str]) -> str:
        written = self._layout.part(target, cells)
        if len(written) > LONGEST_ID or not written.isprintable():
            advice = f"Write it on one line, in at most {LONGEST_ID} characters."
            raise CellError(self._layout.parts[target].heading, advice)
        return written

    def _kind(self, cells: list[str]) -> str | None:
        written = self._layout.part(columns.ENCOUNTER_KIND, cells)
        if written and fold_name(written) not in _KINDS:
            raise CellError(
                self._layout.parts[columns.ENCOUNTER_KIND].heading,
                f'"{written[:60]}" is not a kind of encounter. Use visit, admission or follow_up.',
            )
        return _KINDS.get(fold_name(written))

    def _times(self, cells: list[str], day: When | None, clock: str) -> dict[str, Entry]:
        """The arrival is read first, because a bare time of day takes its date from that."""
        times: dict[str, Entry] = {}
        for column in self._layout.times:
            if typed := column.applies(cells) and column.meaning(cells[column.index]):
                key, arrived = column.rule.to, instant_of(times.get(encounters.ARRIVED_AT))
                try:
                    if not arrived and day and day.basis == EXACT and clock and key != encounters.ARRIVED_AT:
                        arrived = read_instant(f"{day.date} {clock}", self._zone)
                    times[key] = time_entry(key, self._instant(column, typed, cells, day, arrived))
                except InvalidValue as refusal:
                    raise CellError(column.heading, str(refusal)) from None
        return times

    def _instant(
        self, column: Column, typed: str, cells: list[str], day: When | None, arrived: Instant | None
    ) -> Instant | None:
        if column.time_from is not None and not column.is_missing(clock := cells[column.time_from]):
            typed = f"{typed} {clock}"
        spelled = iso_time(typed, self._style)
        if spelled is None:
            return None
        if not spelled.day:
            if column.on is not None and cells[column.on].strip():
                on = self._read_moment(cells[column.on])[0].date
            elif column.rule.to == encounters.ARRIVED_AT:
                on = day.date if day and day.basis == EXACT else None
            elif arrived and arrived.at and column.rule.to != encounters.DISCHARGED_AT:
                on = _nearest(column.rule.to, spelled.clock, arrived.at).date()
            else:
                on = None
            spelled = spelled._replace(day=str(on or ""))
        return read_instant(spelled.in_full(), self._zone)


def _nearest(key: str, clock: str, arrived: datetime) -> datetime:
    """With an arrival at 23:10, a wire at 01:35 is on the next day and a call at 22:40 on the same."""
    ahead = (60 * (int(clock[:2]) - arrived.hour) + int(clock[3:5]) - arrived.minute) % (24 * 60)
    is_before = ahead > 0 if key in _BEFORE_ARRIVAL else key not in _AFTER_ARRIVAL and ahead > 12 * 60
    return arrived + timedelta(days=-is_before, minutes=ahead)


def _near_arrival(times: dict[str, Entry]) -> When | None:
    """An estimate of the day of an admission whose arrival was not recorded."""
    days = {key: instant.day for key, entry in times.items() if (instant := instant_of(entry))}
    before = [day for key, day in days.items() if key in _BEFORE_ARRIVAL]
    return When(ESTIMATED, max(before) if before else min(days.values())) if days else None
