"""Finds the resources and orders that a sender has moved to another patient, to withdraw them from the first.

An id alone proves nothing, because senders reuse ids. A move is a later version with the same id that
reports the same thing for the same moment.
"""

from collections.abc import Collection, Iterator, Sequence

from core.bulk_sql import in_chunks
from hospitals.models import Hospital
from patients.exchange.messages.log import read_log
from patients.exchange.messages.message import Item, Statement, Status
from patients.exchange.messages.versions import in_order, latest
from patients.models import Patient, Revision
from patients.records.read import PATIENTS_PER_QUERY

_IDS_PER_QUERY = 10_000  # Many, because each query reads all of the hospital's revisions.


def may_have_moved(item: Item) -> bool:
    statement = item.statement
    is_later = item.is_revised or statement.status is Status.CORRECTED
    return is_later and bool(statement.source_id and statement.entries) and not statement.is_exported


def logged_holders(
    hospital: Hospital, source_ids: Collection[str], since_day: int | None = None
) -> Iterator[tuple[str, list[Statement]]]:
    """The record number and the log of each patient who has had a value under one of these ids.

    With the day of the earliest such value, only the revisions of patients seen since then are read.
    """
    patients = Patient.objects.filter(hospital=hospital, state=Patient.State.ACTIVE)
    if since_day is not None:
        patients = patients.filter(last_contact_day__gte=since_day)
    numbers: dict[int, str] = {}
    for some in in_chunks(source_ids, _IDS_PER_QUERY):
        revisions = Revision.objects.filter(patient__in=patients, source_id__in=some)
        numbers |= dict(revisions.values_list("patient_id", "patient__record_number").distinct())
    for ids in in_chunks(numbers, PATIENTS_PER_QUERY):
        yield from ((numbers[patient_id], log) for patient_id, log in read_log(ids).items())


def withdrawal(revised: Statement, versions: Sequence[Statement]) -> Statement | None:
    """What to tell another patient's record, which has these versions of the same key."""
    moments = {(entry.variable, entry.day, entry.time) for entry in revised.entries}
    for entry, earlier, _ in latest(versions).get(revised.key, ()):
        # Sorting is stable, so the revised one comes last only if something shows that it is later.
        is_later = in_order([revised, earlier])[0] is earlier and revised != earlier
        if is_later and not entry.is_removal and (entry.variable, entry.day, entry.time) in moments:
            return Statement(
                revised.key, status=revised.status, changed_at=revised.changed_at, sent_at=revised.sent_at
            )
    return None
