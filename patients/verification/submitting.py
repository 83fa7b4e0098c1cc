"""An independent doctor's side of verification."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import Case, F, Max, OuterRef, Q, QuerySet, Subquery, TextChoices, Value, When

from core.bulk_sql import in_chunks
from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.models import Batch, Change, Patient, Submission
from patients.records import batches


class Standing(TextChoices):
    """In the order in which they need the doctor."""

    RETURNED = "1-returned", "Returned"
    CHANGED = "2-changed", "Changed since"
    NEW = "3-new", "Not submitted"
    WAITING = "4-waiting", "Waiting"
    VERIFIED = "5-verified", "Verified"


SUBMITTABLE = [Standing.RETURNED, Standing.CHANGED, Standing.NEW]
# A record that is gone, and never counted, has nothing to verify.
COUNTS_OR_COULD = Q(state=Patient.State.ACTIVE) | Q(verified_version__isnull=False)


def standings(gate: Gate, practice: Hospital) -> QuerySet[Any]:
    """The practice's patients, each with its `latest` version and its `standing`."""
    if not gate.hospital(practice.pk, Use.RECORDS).is_practice:
        raise NotFound
    edits = Change.objects.filter(patient_id=OuterRef("pk")).exclude(batch__kind=Batch.Kind.VERIFICATION)
    latest = edits.values("patient_id").annotate(latest=Max("batch__number")).values("latest")
    standing = Case(
        When(verified_version__gte=F("latest"), then=Value(Standing.VERIFIED)),
        When(submission__returned_because__gt="", then=Value(Standing.RETURNED)),
        When(submission__version__gte=F("latest"), then=Value(Standing.WAITING)),
        When(verified_version=None, submission=None, then=Value(Standing.NEW)),
        default=Value(Standing.CHANGED),
    )
    patients = Patient.objects.filter(COUNTS_OR_COULD, hospital=practice, created_in__number__isnull=False)
    return patients.select_related("submission").annotate(latest=Subquery(latest)).annotate(standing=standing)


def submit(gate: Gate, practice: Hospital, patient_ids: Sequence[int] | None = None) -> int:
    """Submit these records as they now stand or, with none named, all that are new or changed."""
    patients = standings(gate, practice)
    with batches.locked(practice.pk):
        if patient_ids is None:
            chosen = patients.filter(standing__in=[Standing.NEW, Standing.CHANGED])
            patient_ids = list(chosen.values_list("pk", flat=True))
        elif patients.filter(pk__in=patient_ids).count() != len(set(patient_ids)):
            raise NotFound
        count = 0
        for ids in in_chunks(with_merge_partners(practice.pk, patient_ids)):
            versions = dict(patients.filter(pk__in=ids, standing__in=SUBMITTABLE).values_list("pk", "latest"))
            Submission.objects.filter(patient__in=versions).delete()
            Submission.objects.bulk_create(
                Submission(patient_id=pk, version=at) for pk, at in versions.items()
            )
            count += len(versions)
        if not count:
            raise UserError("There is nothing new to submit.")
        audit(gate, "records.submitted", practice.pk, patient_id=only(patient_ids), records=count)
    return count


def with_merge_partners(hospital_id: int, patient_ids: Iterable[int]) -> list[int]:
    """Verifying one side of a merge alone would count the person twice, or not at all."""
    merges: dict[int, set[int]] = {}
    changes = Change.objects.filter(batch__hospital_id=hospital_id, batch__kind=Batch.Kind.MERGE)
    for batch_id, patient_id in changes.values_list("batch_id", "patient_id"):
        merges.setdefault(batch_id, set()).add(patient_id)
    found = set(patient_ids)
    while partners := [merged for merged in merges.values() if merged & found and merged - found]:
        found = found.union(*partners)
    return sorted(found)


def only(patient_ids: Sequence[int]) -> int | None:
    """A step on one record goes into that patient's audit trail; one on many is a single event."""
    return patient_ids[0] if len(patient_ids) == 1 else None
