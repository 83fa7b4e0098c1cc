"""Finds the resources and orders that a sender has moved to another patient, to withdraw them from the first.

An id alone proves nothing, because senders reuse ids. A move is a later version with the same id that
reports the same thing for the same moment.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from django.db.models import QuerySet

from core.bulk_sql import in_chunks
from hospitals.models import Hospital
from patients.exchange.messages.log import read_log
from patients.exchange.messages.message import Item, Statement, Status
from patients.exchange.messages.versions import in_order, latest
from patients.models import Patient, Revision
from patients.records.read import PATIENTS_PER_QUERY


def may_have_moved(item: Item) -> bool:
    statement = item.statement
    is_later = item.is_revised or statement.status is Status.CORRECTED
    return is_later and bool(statement.source_id and statement.entries) and not statement.is_exported


def revisions_under(source_ids: Collection[str]) -> QuerySet[Revision]:
    """Of every hospital, since a join to the patients would lead the database away from the index."""
    return Revision.objects.filter(source_id__in=source_ids).exclude(source_id="")


def logged_holders(hospital: Hospital, revised: Iterable[Statement]) -> Iterator[tuple[str, list[Statement]]]:
    """The record number and the log of each patient who has had a value under one of their ids."""
    # An admission is stored under its visit number, which need not be the resource's first identifier.
    source_ids = {
        said for each in revised for said in (each.source_id, *(entry.source_id for entry in each.entries))
    } - {""}
    holders: set[int] = set()
    for some in in_chunks(source_ids):
        holders.update(revisions_under(some).values_list("patient_id", flat=True))
    patients = Patient.objects.filter(hospital=hospital, state=Patient.State.ACTIVE)
    for ids in in_chunks(sorted(holders), PATIENTS_PER_QUERY):
        numbers = dict(patients.filter(pk__in=ids).values_list("pk", "record_number"))
        yield from ((numbers[patient_id], log) for patient_id, log in read_log([*numbers]).items())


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
