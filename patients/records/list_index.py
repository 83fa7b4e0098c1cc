"""The copy of each record that lists and searches read: its `Patient` row, terms and reminders."""

from collections.abc import Sequence
from typing import Any

from core.bulk_sql import insert_rows, update_rows
from patients.catalogue.current import Catalogue
from patients.models import Batch, Patient, Reminder, SearchTerm
from patients.models.patient import NEVER_SEEN
from patients.records import entries as fields
from patients.records.dates import EXACT, When
from patients.records.record import Record
from patients.records.reminders import Due, reminders_of
from patients.records.search_terms import sort_name_of, terms_of


def _followed_to(record: Record) -> int | None:
    if record.death or not record.is_calendar or record.last_day is None:
        return None
    if record.followed_for_attacks_to is not None:
        return record.followed_for_attacks_to
    return record.visits[0].day if record.visits and record.visits[0].day is not None else record.last_day


def _columns(record: Record) -> dict[str, Any]:
    birth = record.birth or When()
    family_name, given_name = record.text(fields.FAMILY_NAME), record.text(fields.GIVEN_NAME)
    last_visit_day = record.visits[-1].day if record.visits else None
    return {
        # An emptied record frees its number. No real number holds a line break.
        "record_number": record.text(fields.RECORD_NUMBER) or f"\n{record.patient_id}",
        "state": str(record.state),
        "family_name": family_name,
        "given_name": given_name,
        "sort_name": sort_name_of(family_name, given_name),
        "sex": record.sex,
        "is_calendar": record.is_calendar,
        "birth_day": birth.day,
        "is_birth_exact": birth.basis == EXACT,
        "last_visit_day": last_visit_day,
        "recency": NEVER_SEEN if last_visit_day is None else last_visit_day,
        "followed_to_day": _followed_to(record),
        "last_contact_day": record.last_day,
        "last_age": record.age_on(record.last_day),
        "attacks": len(record.attacks),
        "is_dead": record.death is not None,
        "doctor_id": record.doctor_id,
    }


_COLUMNS = list(_columns(Record()))


def list_new(batch: Batch, records: Sequence[Record]) -> None:
    """Give each record a `Patient` row, and its id. The rows show once the batch commits."""
    rows = ((batch.hospital_id, batch.pk, *_columns(record).values()) for record in records)
    insert_rows(Patient, ["hospital_id", "created_in_id", *_COLUMNS], rows)
    by_number = {record.text(fields.RECORD_NUMBER): record for record in records}
    created = Patient.objects.filter(hospital_id=batch.hospital_id, record_number__in=by_number)
    for number, patient_id in created.values_list("record_number", "pk"):
        by_number[number].patient_id = patient_id
    hospital_of = dict.fromkeys((record.patient_id for record in records), batch.hospital_id)
    _add_terms(records, hospital_of)
    _add_reminders(records, hospital_of)


def relist_changed(hospital_id: int, changes: Sequence[tuple[Record, Record]], catalogue: Catalogue) -> None:
    """Takes each record before and after. Most results change no list, and then nothing is written."""
    moved, reminded = [], []
    for before, after in changes:
        if _columns(before) != _columns(after):
            moved.append(after)
        elif reminders_of([before], catalogue) != reminders_of([after], catalogue):
            reminded.append(after)
    if moved:
        relist(moved)
    if ids := [record.patient_id for record in reminded]:
        Reminder.objects.filter(patient_id__in=ids).delete()
        _add_reminders(reminded, dict.fromkeys(ids, hospital_id))


def relist(records: Sequence[Record]) -> None:
    update_rows(Patient, _COLUMNS, ((*_columns(record).values(), record.patient_id) for record in records))
    ids = [record.patient_id for record in records]
    SearchTerm.objects.filter(patient_id__in=ids).delete()
    Reminder.objects.filter(patient_id__in=ids).delete()
    hospital_of = dict(Patient.objects.filter(pk__in=ids).values_list("pk", "hospital_id"))
    _add_terms(records, hospital_of)
    _add_reminders(records, hospital_of)


def _add_reminders(records: Sequence[Record], hospital_of: dict[int, int]) -> None:
    listed = [record for record in records if record.patient_id in hospital_of]
    if rows := [(hospital_of[due.patient_id], *due) for due in reminders_of(listed)]:
        insert_rows(Reminder, ["hospital_id", *Due._fields], rows)


def _add_terms(records: Sequence[Record], hospital_of: dict[int, int]) -> None:
    rows = [
        (hospital_of[record.patient_id], term, record.patient_id)
        for record in records
        if record.patient_id in hospital_of
        for term in _terms(record)
    ]
    insert_rows(SearchTerm, ["hospital_id", "term", "patient_id"], rows)


def _terms(record: Record) -> list[str]:
    number = record.text(fields.RECORD_NUMBER)
    if record.field(fields.MERGED_INTO):  # Its old number still leads to the patient.
        return terms_of(number, "", "")
    return terms_of(number, record.text(fields.FAMILY_NAME), record.text(fields.GIVEN_NAME))
