"""Stores the statements that were received about each patient, and reads back those that still count."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import connection

from core.bulk_sql import in_chunks, insert_rows
from hospitals.models import Hospital
from patients.exchange.identity import Person, remember_numbers
from patients.exchange.messages.message import Statement, Status
from patients.models import Batch, Delivery, FhirIdentity
from patients.records.entries import Entry

_LONGEST_REFERENCE = 200


def read_log(patient_ids: Sequence[int], pending: Batch | None = None) -> dict[int, list[Statement]]:
    """In the order of arrival, without those of undone imports. The ids must have come through the gate."""
    if not patient_ids:
        return {}
    # Plain SQL, because building the query would take the ORM longer than a feed has for a whole message.
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT d.patient_id, d.statements"
            " FROM patients_delivery d LEFT JOIN patients_batch b ON b.id = d.batch_id"
            f" WHERE d.patient_id IN ({', '.join(['%s'] * len(patient_ids))})"
            " AND (b.id IS NULL OR b.number IS NOT NULL OR b.id = %s) AND NOT EXISTS"
            " (SELECT 1 FROM patients_batch u WHERE u.undoes_id = b.id AND u.number IS NOT NULL)"
            " ORDER BY d.id",
            [*patient_ids, pending.pk if pending else 0],
        )
        rows = cursor.fetchall()
    log: dict[int, list[Statement]] = {}
    for patient_id, text in rows:
        log.setdefault(patient_id, []).extend(map(_statement, json.loads(text)))
    return log


def write_log(
    batch: Batch | None, statements: Mapping[int, Sequence[Statement]], feed_id: int | None = None
) -> None:
    rows = (
        (
            patient_id,
            batch.pk if batch else None,
            feed_id,
            json.dumps([_stated(each) for each in some], separators=(",", ":")),
        )
        for patient_id, some in statements.items()
        if some
    )
    insert_rows(Delivery, ["patient_id", "batch_id", "feed_id", "statements"], rows)


def remember_people(
    hospital: Hospital, ids: Mapping[Person, int], references: Iterable[tuple[str, Person]]
) -> None:
    """Keeps the numbers and FHIR references by which later messages will name these patients."""
    numbers: dict[int, list[Any]] = {}
    for person, patient_id in ids.items():
        numbers.setdefault(patient_id, []).extend(person.numbers)
    remember_numbers(hospital, numbers)
    for some in in_chunks(references):
        known = [
            (key, ids[person]) for key, person in some if person in ids and len(key) <= _LONGEST_REFERENCE
        ]
        identities = [FhirIdentity(reference=key, patient_id=patient_id) for key, patient_id in known]
        FhirIdentity.objects.bulk_create(identities, ignore_conflicts=True)


def _stated(row: Statement | Entry) -> dict[str, Any]:
    """By name, and without defaults, so that either type can gain a field."""
    defaults = row._field_defaults
    return {
        name: [_stated(entry) for entry in value] if name in ("entries", "in_stay") else value  # type: ignore[union-attr, arg-type]
        for name, value in zip(row._fields, row, strict=True)
        if name not in defaults or value != defaults[name]
    }


def _statement(stated: dict[str, Any]) -> Statement:
    for name, value in stated.items():
        if name in ("entries", "in_stay"):
            stated[name] = tuple(Entry(**entry) for entry in value)
        elif isinstance(value, list):
            stated[name] = tuple(value)
    stated["status"] = Status(stated.get("status", Status.FINAL))
    return Statement(**stated)
