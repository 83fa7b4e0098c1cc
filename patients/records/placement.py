"""Finds the slot of each new entry: the encounter that it belongs to, and the stored value that it replaces.

A new entry names its encounter in one of three ways:

- `encounter` is the id of a stored encounter;
- `encounter` is any other label, shared with a new VISIT entry among the same entries;
- `encounter` is blank, and it joins the unlabelled VISIT entry of its day or, with none, stands alone.

A new VISIT entry is the stored encounter that has its number, or else its day and kind. An import's is
also the one that an import once recorded on that day, so a file sent again undoes no corrected date.
"""

from collections.abc import Iterable
from itertools import count
from typing import TYPE_CHECKING

from django.utils.functional import cached_property

from patients.records.dates import ESTIMATED, EXACT
from patients.records.encounters import ARRIVED_AT, DISCHARGED_AT, makes_admission
from patients.records.entries import (
    ADMISSION,
    FORM,
    HEART_ATTACK,
    IMPORT,
    MESSAGE,
    ONCE_PER_PATIENT,
    VISIT,
    Entry,
    Slot,
    picker,
)
from patients.records.times import Instant, instant_of, is_time

if TYPE_CHECKING:
    from patients.records.record import Record

_SENT = (IMPORT, MESSAGE)
_new = tuple.__new__  # Several times faster than `_replace`, once for each cell of an import.
_item_of, _source_of = picker("item"), picker("source")


def place(record: "Record", entries: Iterable[Entry], source: str = FORM) -> list[Entry]:
    """The entries in their order, each with its slot and its source."""
    entries = list(entries)
    if None not in map(_item_of, entries) and all(map(_source_of, entries)):
        return entries
    return _Placement(record, entries, source).placed()


def place_alone(entry: Entry, source: str) -> Entry:
    """As `place` would for a file's new record, if no entry has a label and each day has one basis."""
    is_once = entry.variable in ONCE_PER_PATIENT
    slot = ("", "") if is_once else (_id_of(entry.day), _natural_item(entry))
    return _new(Entry, (*entry[:12], *slot, False, source))


def _label(entry: Entry) -> object:
    return entry.encounter or (entry.day,)


class _Placement:
    def __init__(self, record: "Record", entries: list[Entry], source: str) -> None:
        self._record, self._source = record, source
        self._stored = {
            entry.encounter: entry for entry in record.entries.values() if entry.variable == VISIT
        }
        self._entries = entries
        self._taken: dict[Slot, object] = {}
        self._alone: dict[tuple[int | None, bool], str] = {}
        self._headers: dict[object, tuple[Entry, Entry]] = {}  # By label: as it was sent, and placed.
        for entry in [each for each in entries if each.variable == VISIT and each.item is None]:
            if _label(entry) not in self._headers:
                self._headers[_label(entry)] = entry, self._header(entry)

    @cached_property
    def _days(self) -> dict[str, set[int | None]]:
        """Of each id in use."""
        days: dict[str, set[int | None]] = {}
        for entry in [
            *self._record.entries.values(),
            *[each for each in self._entries if each.item is not None],
        ]:
            days.setdefault(entry.encounter, set()).add(entry.day)
        return days

    @cached_property
    def _signs_of_admission(self) -> list[Entry]:
        candidates = [entry for entry in self._entries if entry.variable in (HEART_ATTACK, ARRIVED_AT)]
        return list(filter(makes_admission, candidates))

    @cached_property
    def _arrivals(self) -> dict[object, Instant | None]:
        return {
            _label(entry): instant_of(entry)
            for entry in self._signs_of_admission
            if entry.variable == ARRIVED_AT
        }

    def placed(self) -> list[Entry]:
        """The plain cases are written out, because they are nearly every cell of a file."""
        placed, held, headers = [], self._record.entries, self._headers
        for entry in self._entries:
            (key, basis, day, text, value, sign, unit, time, sent_id, end,
             is_removal, is_correction, label, item, is_own, source) = entry  # fmt: skip
            source = source or self._source
            if item is not None or key in ONCE_PER_PATIENT:
                item = item or ""
            else:
                sent, header = headers.get(label or (day,)) or (None, self._stored.get(label))
                if key == VISIT:
                    assert header is not None
                    placed.append(header.removal() if is_removal else header)
                    continue
                on = None
                if sent and header and day == sent.day and not (time or sent_id or is_own):
                    # The plain value of a visit has a slot without an item.
                    on = held.get((key, header.encounter, "")) if held else header
                if on and header and (on is header or not (on.time or on.source_id or on.has_own_date)):
                    basis, day, label, item = on.basis, on.day, header.encounter, ""
                elif header or held:
                    placed.append(self._among_others(entry, sent, header, source))
                    continue
                else:
                    label = self._id_of_day(day, source)
                    item = self._item(entry, label, False) if time or sent_id else ""
            cells = (key, basis, day, text, value, sign, unit, time, sent_id, end,
                     is_removal, is_correction, label, item, is_own, source)  # fmt: skip
            placed.append(_new(Entry, cells))
        return placed

    def _among_others(self, entry: Entry, sent: Entry | None, header: Entry | None, source: str) -> Entry:
        is_own = entry.has_own_date
        if header and not is_own and not is_time(entry):
            is_other_day = sent is not None and entry.day is not None and entry.day != sent.day
            is_own = is_other_day or bool(entry.time and header.text == ADMISSION)
        if self._record.entries and (stored := self._match(entry, header, is_own)):
            is_on_stored_day = header is not None and not is_own
            when = stored.when if is_on_stored_day or stored.day != entry.day else entry.when
            is_own = stored.has_own_date or when != stored.when
            return _new(Entry, (entry.variable, *when, *entry[3:12], *stored.slot[1:], is_own, source))
        if header is None:
            encounter, when_of = self._id_of_day(entry.day, source), entry
        else:
            encounter, when_of = header.encounter, entry if is_own else header
        item = self._item(entry, encounter, is_own and header is not None)
        return _new(Entry, (entry.variable, *when_of[1:3], *entry[3:12], encounter, item, is_own, source))

    def _header(self, sent: Entry) -> Entry:
        source = sent.source or self._source
        if not self._stored:
            return self._new_header(sent, source)
        stored = self._stored.get(sent.encounter) or next(
            (each for each in self._stored.values() if sent.source_id and each.source_id == sent.source_id),
            None,
        )
        is_vaguer = stored and (sent.day is None or (sent.basis, stored.basis) == (ESTIMATED, EXACT))
        when = stored.when if stored and is_vaguer else sent.when
        if not stored and (stored := self._same_day(sent) or self._moved_since(sent, source)):
            when = sent.when if sent.day == stored.day and sent.basis == EXACT else stored.when
        if stored:
            text, number = sent.text or stored.text, sent.source_id or stored.source_id
            return stored._replace(basis=when.basis, day=when.day, text=text, source_id=number)
        return self._new_header(sent, source)

    def _new_header(self, sent: Entry, source: str) -> Entry:
        return _new(
            Entry, (*sent[:12], self._free_id(_natural_id(sent), sent.day, source), "", False, source)
        )

    def _may_be(self, sent: Entry, stored: Entry) -> bool:
        is_claimed = any(placed.encounter == stored.encounter for _, placed in self._headers.values())
        if is_claimed or (sent.source_id and stored.source_id):
            return False
        arrived = self._arrivals.get(_label(sent))
        if not (arrived and (stay := self._record.encounter(stored.encounter))):
            return True
        # A second admission of the day is no correction of the first.
        came, left = stay.instant(ARRIVED_AT), stay.instant(DISCHARGED_AT)
        return came == arrived or not (
            (left and arrived.is_after(left)) or (came and came in self._arrivals.values())
        )

    def _same_day(self, sent: Entry) -> Entry | None:
        found = [each for each in self._stored.values() if each.day == sent.day and self._may_be(sent, each)]
        if len(found) > 1:
            order = [encounter.id for encounter in self._record.encounters]
            found.sort(key=lambda each: order.index(each.encounter))
        is_admitted = found and _label(sent) in map(_label, self._signs_of_admission)
        if found and (is_admitted or sent.text == ADMISSION):
            admissions = {encounter.id for encounter in self._record.admissions}
            if admission := next((each for each in found if each.encounter in admissions), None):
                return admission
        return next((each for each in found if each.text == sent.text), None)

    def _moved_since(self, sent: Entry, source: str) -> Entry | None:
        stored = self._stored.get(_natural_id(sent))
        is_sent_again = stored and source in _SENT and stored.source in _SENT and self._may_be(sent, stored)
        return stored if is_sent_again else None

    def _match(self, entry: Entry, header: Entry | None, is_own: bool) -> Entry | None:
        """The stored value that a new one replaces."""
        if header and (encounter := self._record.encounter(header.encounter)):
            day = entry.day if is_own else encounter.when.day
            for stored in encounter.results(entry.variable):
                if (stored.day, stored.time, stored.source_id) == (day, entry.time, entry.source_id):
                    return stored
        stored_there = self._record.by_reference.get(entry.reference)
        if stored_there is None and header is None and (entry.source or self._source) in _SENT:
            return self._moved_result(entry)
        if stored_there and header and not (entry.time or entry.source_id):
            # Two encounters of one day each have their own blood pressure.
            home = self._record.encounter_of(stored_there)
            return None if home and home.header else stored_there
        return stored_there

    def _moved_result(self, entry: Entry) -> Entry | None:
        """A result that was imported for this day, and whose date has been corrected since."""
        stored = self._record.entries.get((entry.variable, _id_of(entry.day), _natural_item(entry)))
        is_same = stored and stored.source in _SENT and not entry.changes(stored._replace(day=entry.day))
        return stored if is_same else None

    def _id_of_day(self, day: int | None, source: str) -> str:
        """Results that came alone share an id with the others of their day, and have no VISIT entry."""
        key = (day, source in _SENT)
        if key not in self._alone:
            self._alone[key] = self._free_id(_id_of(day), day, source)
        return self._alone[key]

    def _free_id(self, natural: str, day: int | None, source: str) -> str:
        """Ids that hold the record's version are never used twice, even after a deletion."""
        if source in _SENT and natural not in self._days:
            self._days[natural] = {day}
            return natural
        versioned = f"{natural}v{self._record.version}"
        header_ids = {placed.encounter for _, placed in self._headers.values()} | self._stored.keys()
        for number in count(0 if source in _SENT else 1):
            candidate = (natural, versioned, f"{versioned}-{number}")[min(number, 2)]
            is_shared = candidate == natural and self._days.get(candidate, {day}) == {day}
            if candidate not in header_ids and (is_shared or candidate not in self._days):
                break
        self._days.setdefault(candidate, set()).add(day)
        return candidate

    def _item(self, entry: Entry, encounter: str, is_dated: bool) -> str:
        natural = f"{entry.time}|{entry.source_id}|{entry.day}" if is_dated else _natural_item(entry)
        for number in count(1):
            item = natural if number == 1 else f"{natural}|{number}"
            slot = (entry.variable, encounter, item)
            if slot not in self._record.entries and self._taken.setdefault(slot, natural) == natural:
                break
        return item


def _id_of(day: int | None, kind: str = "") -> str:
    return f"{day}{kind[:1]}"


def _natural_id(header: Entry) -> str:
    return _id_of(header.day, header.text)


def _natural_item(entry: Entry) -> str:
    return f"{entry.time}|{entry.source_id}" if entry.time or entry.source_id else ""
