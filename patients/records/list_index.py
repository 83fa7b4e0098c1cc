"""The copy of each record that lists and searches read: its `Patient` row, terms and reminders."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from django.db import connection

from core.bulk_sql import insert_numbered, insert_rows, update_rows
from patients.catalogue.current import Catalogue
from patients.models import Batch, Patient, Reminder, SearchTerm
from patients.models.patient import NEVER_SEEN
from patients.models.variable import UNKNOWN
from patients.records import entries as fields
from patients.records.dates import EXACT, When, completed_years
from patients.records.record import Record
from patients.records.reminders import Due, reminders_of
from patients.records.search_terms import sort_name_of, terms_of

_NO_BIRTH = When()
_IDS_BY_NUMBER = {
    "sqlite": """SELECT record_number, id FROM patients_patient
        WHERE hospital_id = %(hospital)s AND record_number IN (SELECT value FROM json_each(%(numbers)s))""",
    # Only the unique index gives this order. Asked for equality, PostgreSQL reads all the hospital's
    # patients for as long as its statistics say that there are hardly any, as they do in a first import.
    "postgresql": """SELECT record_number, id FROM json_array_elements_text(%(numbers)s) sent, LATERAL (
            SELECT hospital_id, record_number, id FROM patients_patient
            WHERE (hospital_id, record_number) >= ((SELECT %(hospital)s), sent.value)
            ORDER BY hospital_id, record_number LIMIT 1
        ) nearest WHERE hospital_id = %(hospital)s AND record_number = sent.value""",
}


def _followed_to(record: Record) -> int | None:
    if record.death or not record.is_calendar or record.last_day is None:
        return None
    if (followed := record.followed_for_attacks_to) is not None:
        return followed
    return visits[0].day if (visits := record.visits) and visits[0].day is not None else record.last_day


class _Facts(NamedTuple):
    record_number: str
    family_name: str = ""
    given_name: str = ""
    sex: str = UNKNOWN
    birth: tuple[str, int | None] = _NO_BIRTH
    last_visit_day: int | None = None
    followed_to_day: int | None = None
    last_day: int | None = None
    last_age: int | None = None
    state: str = Patient.State.ACTIVE.value
    is_calendar: bool = True
    attacks: int = 0
    is_dead: bool = False
    doctor_id: int | None = None


def _facts_of(record: Record) -> _Facts:
    return _Facts(
        # An emptied record frees its number. No real number holds a line break.
        record.text(fields.RECORD_NUMBER) or f"\n{record.patient_id}",
        record.text(fields.FAMILY_NAME),
        record.text(fields.GIVEN_NAME),
        record.sex,
        record.birth or _NO_BIRTH,
        visits[-1].day if (visits := record.visits) else None,
        _followed_to(record),
        record.last_day,
        record.age_on(record.last_day),
        str(record.state),
        record.is_calendar,
        len(record.attacks),
        record.death is not None,
        record.doctor_id,
    )


def _columns(facts: _Facts) -> dict[str, Any]:
    return {
        "record_number": facts.record_number,
        "state": facts.state,
        "family_name": facts.family_name,
        "given_name": facts.given_name,
        "sort_name": sort_name_of(facts.family_name, facts.given_name),
        "sex": facts.sex,
        "is_calendar": facts.is_calendar,
        "birth_day": facts.birth[1],
        "is_birth_exact": facts.birth[0] == EXACT,
        "last_visit_day": facts.last_visit_day,
        "recency": NEVER_SEEN if facts.last_visit_day is None else facts.last_visit_day,
        "followed_to_day": facts.followed_to_day,
        "last_contact_day": facts.last_day,
        "last_age": facts.last_age,
        "attacks": facts.attacks,
        "is_dead": facts.is_dead,
        "doctor_id": facts.doctor_id,
    }


_COLUMNS = list(_columns(_Facts("")))


class Listing(NamedTuple):
    """All that lists hold of one record. It needs no lock and no id."""

    columns: tuple[Any, ...]
    terms: list[str]
    reminders: list[tuple[Any, ...]]

    @property
    def record_number(self) -> str:
        return self.columns[0]


def listing_of(record: Record, catalogue: Catalogue | None = None) -> Listing:
    columns = _columns(_facts_of(record))
    # The old number of a merged record still leads to the patient.
    is_merged = record.field(fields.MERGED_INTO)
    names = ("", "") if is_merged else (columns["family_name"], columns["given_name"])
    terms = terms_of(record.text(fields.RECORD_NUMBER), *names)
    return Listing(tuple(columns.values()), terms, [due[1:] for due in reminders_of([record], catalogue)])


def plain_listing(
    number: str,
    family_name: str,
    given_name: str,
    sex: str,
    born: int,
    last_visit: int | None,
    followed_to: int | None,
    last_day: int | None,
) -> Listing:
    """Of a record that `screen` found plain, with the days that it gave."""
    age = None if last_day is None else completed_years(born, last_day)
    person = (number, family_name, given_name, sex or UNKNOWN, (EXACT, born))
    columns = _columns(_Facts(*person, last_visit, followed_to, last_day, age))
    return Listing(tuple(columns.values()), terms_of(number, family_name, given_name), [])


def ids_by_number(hospital_id: int, record_numbers: Iterable[str]) -> dict[str, int]:
    """Of those numbers that have a row, whether or not it shows."""
    numbers = json.dumps(list(record_numbers), ensure_ascii=False)
    with connection.cursor() as cursor:
        cursor.execute(_IDS_BY_NUMBER[connection.vendor], {"hospital": hospital_id, "numbers": numbers})
        return dict(cursor.fetchall())


def list_new(batch: Batch, records: Sequence[Record]) -> None:
    """Give each record a `Patient` row, and its id. The rows show once the batch commits."""
    for record, patient_id in zip(records, add_listings(batch, list(map(listing_of, records))), strict=True):
        record.patient_id = patient_id


def add_listings(batch: Batch, listings: Sequence[Listing]) -> list[int]:
    """Returns the new patients' ids."""
    home = (batch.hospital_id, batch.pk)
    ids = insert_numbered(
        Patient, ["hospital_id", "created_in_id", *_COLUMNS], [home + each.columns for each in listings]
    )
    by_id, hospital_of = dict(zip(ids, listings, strict=True)), dict.fromkeys(ids, batch.hospital_id)
    _add_terms(by_id, hospital_of)
    _add_reminders(by_id, hospital_of)
    return ids


def relist_changed(changes: Sequence[tuple[Record, Record]], catalogue: Catalogue) -> None:
    """Takes each record before and after. Most results change no list, and then no query runs."""
    listings = (
        (listing_of(before, catalogue), listing_of(after, catalogue), after) for before, after in changes
    )
    replace_listings({after.patient_id: new for old, new, after in listings if old != new})


def relist(records: Sequence[Record]) -> None:
    replace_listings({record.patient_id: listing_of(record) for record in records})


def replace_listings(listings: Mapping[int, Listing]) -> None:
    """Writes only the columns and terms that differ, because each has indexes to keep up."""
    if not listings:
        return
    rows = Patient.objects.filter(pk__in=listings).values_list("pk", "hospital_id", *_COLUMNS)
    stored = {row[0]: row for row in rows}
    hospital_of = {pk: row[1] for pk, row in stored.items()}
    listings = {pk: listings[pk] for pk in stored}
    moved = {pk: each.columns for pk, each in listings.items() if each.columns != stored[pk][2:]}
    places = [
        place
        for place in range(len(_COLUMNS))
        if any(columns[place] != stored[pk][place + 2] for pk, columns in moved.items())
    ]
    if moved:
        cells = [[*(columns[place] for place in places), pk] for pk, columns in moved.items()]
        update_rows(Patient, [_COLUMNS[place] for place in places], cells)

    terms: dict[int, list[str]] = {pk: [] for pk in listings}
    for pk, term in SearchTerm.objects.filter(patient_id__in=terms).values_list("patient_id", "term"):
        terms[pk].append(term)
    if renamed := {pk: each for pk, each in listings.items() if sorted(each.terms) != sorted(terms[pk])}:
        SearchTerm.objects.filter(patient_id__in=renamed).delete()
        _add_terms(renamed, hospital_of)
    Reminder.objects.filter(patient_id__in=listings).delete()
    _add_reminders(listings, hospital_of)


def _add_reminders(listings: Mapping[int, Listing], hospital_of: dict[int, int]) -> None:
    if rows := [(hospital_of[pk], pk, *due) for pk, each in listings.items() for due in each.reminders]:
        insert_rows(Reminder, ["hospital_id", *Due._fields], rows)


def _add_terms(listings: Mapping[int, Listing], hospital_of: dict[int, int]) -> None:
    rows = [(term, hospital_of[pk], pk) for pk, each in listings.items() for term in each.terms]
    insert_rows(SearchTerm, ["term", "hospital_id", "patient_id"], rows)
