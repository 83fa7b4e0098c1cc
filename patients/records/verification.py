"""Verification of an independent doctor's records: the doctor submits, and a site admin decides.

This is the only place where a site admin sees a patient.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Case, F, Max, OuterRef, Q, QuerySet, Subquery, TextChoices, Value, When
from django.urls import reverse

from accounts.addresses import full_url
from accounts.mail import send_mail
from accounts.models import User
from core.bulk_sql import in_chunks
from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from hospitals.tickets import LONGEST_MESSAGE
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Batch, Change, Ledger, Patient, Submission
from patients.records import batches
from patients.records.display import label_of, moment_of, value_of
from patients.records.entries import (
    DOCTOR,
    FAMILY_NAME,
    FIELD_LABELS,
    GIVEN_NAME,
    ONCE_PER_PATIENT,
    Entry,
    in_time_order,
)
from patients.records.read import read_record
from patients.records.record import Record


class VerificationStatus(TextChoices):
    """In the order in which they need the doctor."""

    RETURNED = "1-returned", "Returned"
    CHANGED = "2-changed", "Changed since"
    NEW = "3-new", "Not submitted"
    WAITING = "4-waiting", "Waiting"
    VERIFIED = "5-verified", "Verified"


SUBMITTABLE = [VerificationStatus.RETURNED, VerificationStatus.CHANGED, VerificationStatus.NEW]
# A record that is gone, and never counted, has nothing to verify.
COUNTS_OR_COULD = Q(state=Patient.State.ACTIVE) | Q(verified_version__isnull=False)


def with_verification_status(gate: Gate, practice: Hospital) -> QuerySet[Any]:
    """The practice's patients, each with its `latest` version and its `standing`."""
    if not gate.hospital(practice.pk, Use.RECORDS).is_practice:
        raise NotFound
    edits = Change.objects.filter(patient_id=OuterRef("pk")).exclude(batch__kind=Batch.Kind.VERIFICATION)
    latest = edits.values("patient_id").annotate(latest=Max("batch__number")).values("latest")
    standing = Case(
        When(verified_version__gte=F("latest"), then=Value(VerificationStatus.VERIFIED)),
        When(
            submission__returned_because__gt="",
            submission__version__lt=F("latest"),
            then=Value(VerificationStatus.CHANGED),
        ),
        When(submission__returned_because__gt="", then=Value(VerificationStatus.RETURNED)),
        When(submission__version__gte=F("latest"), then=Value(VerificationStatus.WAITING)),
        When(verified_version=None, submission=None, then=Value(VerificationStatus.NEW)),
        default=Value(VerificationStatus.CHANGED),
    )
    patients = Patient.objects.filter(COUNTS_OR_COULD, hospital=practice, created_in__number__isnull=False)
    return patients.select_related("submission").annotate(latest=Subquery(latest)).annotate(standing=standing)


def submit(gate: Gate, practice: Hospital, patient_ids: Sequence[int] | None = None) -> int:
    """Submit these records as they now stand or, with none named, all that are new or changed."""
    patients = with_verification_status(gate, practice)
    with batches.locked(practice.pk):
        if patient_ids is None:
            chosen = patients.filter(standing__in=[VerificationStatus.NEW, VerificationStatus.CHANGED])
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
        audit(gate, "records.submitted", practice.pk, patient_id=_single_id(patient_ids), records=count)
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


def _single_id(patient_ids: Sequence[int]) -> int | None:
    """A step on one record goes into that patient's audit trail; one on many is a single event."""
    return patient_ids[0] if len(patient_ids) == 1 else None


class Difference(NamedTuple):
    date: str
    what: str
    before: str  # Blank if it is new.
    after: str  # Blank if it was removed.


class Review(NamedTuple):
    submission: Submission
    record: Record  # As submitted: a later edit is not the site admin's to see.
    differences: list[Difference]  # From the verified version.

    @property
    def name(self) -> str:
        name = f"{self.record.text(GIVEN_NAME)} {self.record.text(FAMILY_NAME)}".strip()
        return name or str(self.submission.patient)


def waiting_submissions(gate: Gate) -> QuerySet[Submission]:
    gate.require_site_admin()
    counts_or_could = Q(patient__state=Patient.State.ACTIVE) | Q(patient__verified_version__isnull=False)
    submissions = Submission.objects.filter(
        counts_or_could, returned_because="", patient__hospital__is_active=True
    )
    return submissions.select_related("patient__hospital")


@transaction.atomic
def review(gate: Gate, submissions: Sequence[Submission]) -> list[Review]:
    """What these submissions, taken from `waiting`, change. Each goes into its patient's audit trail."""
    gate.require_site_admin()
    reviews = []
    for submission in submissions:
        patient = submission.patient
        catalogue = current_catalogue(patient.hospital_id)
        record = read_record(patient.pk, version=submission.version)
        verified = read_record(patient.pk, verified=True) if patient.verified_version else Record()
        reviews.append(Review(submission, record, differences(verified, record, catalogue)))
        audit(gate, "patient.reviewed", patient.hospital_id, patient_id=patient.pk)
    return reviews


@transaction.atomic
def verify(gate: Gate, chosen: QuerySet[Submission]) -> int:
    """From now on, pooled figures count these versions."""
    count = 0
    for ledger, patient_ids in _by_practice(gate, chosen):
        for ids in in_chunks(patient_ids):
            version = Submission.objects.filter(patient=OuterRef("pk")).values("version")
            Patient.objects.filter(pk__in=ids).update(verified_version=Subquery(version))
            Submission.objects.filter(patient__in=ids).delete()
        batches.touch(gate, ledger, Batch.Kind.VERIFICATION, "records.verified", patient_ids)
        count += len(patient_ids)
    return count


@transaction.atomic
def send_back(gate: Gate, chosen: QuerySet[Submission], reason: str) -> int:
    """The version that was verified before, if any, goes on counting."""
    gate.require_site_admin()
    if not 0 < len(reason.strip()) <= LONGEST_MESSAGE:
        raise UserError(f"Tell the doctor what to correct, in at most {LONGEST_MESSAGE:,} characters.")
    count = 0
    for ledger, patient_ids in _by_practice(gate, chosen):
        for ids in in_chunks(patient_ids):
            Submission.objects.filter(patient__in=ids).update(returned_because=reason.strip())
        _report_return(gate, ledger.hospital_id, patient_ids)
        count += len(patient_ids)
    return count


def _by_practice(gate: Gate, chosen: QuerySet[Submission]) -> Iterator[tuple[Ledger, list[int]]]:
    """Each practice's patients among the chosen, read under its lock so that no resubmission slips in."""
    chosen = waiting_submissions(gate) & chosen
    practices = sorted(set(chosen.values_list("patient__hospital_id", flat=True)))
    if not practices:
        raise UserError(
            "None of those is waiting. They were decided, or the doctor submitted a newer version."
        )
    for practice_id in practices:
        with batches.locked(practice_id) as ledger:
            here = {"patient__hospital_id": practice_id}
            named = chosen.filter(**here).values_list("patient_id", flat=True)
            all_waiting = set(waiting_submissions(gate).filter(**here).values_list("patient_id", flat=True))
            if ids := sorted(all_waiting.intersection(with_merge_partners(practice_id, named))):
                yield ledger, ids


def _report_return(gate: Gate, practice_id: int, patient_ids: list[int]) -> None:
    count = len(patient_ids)
    audit(gate, "records.returned", practice_id, patient_id=_single_id(patient_ids), records=count)
    url = full_url(reverse("submitting", query={"hospital": practice_id}))
    for doctor in User.objects.filter(memberships__hospital_id=practice_id, is_active=True).distinct():
        send_mail(doctor.email, "records_returned", count=count, url=url)


def differences(verified: Record, submitted: Record, catalogue: Catalogue) -> list[Difference]:
    def words(record: Record, entry: Entry) -> str:
        return value_of(record.entries[entry.slot], catalogue) if entry.slot in record.entries else ""

    return [
        Difference(
            moment_of(entry),
            label_of(entry.variable, catalogue),
            words(verified, entry),
            words(submitted, entry),
        )
        for entry in sorted(verified.difference_to(submitted), key=_reading_order)
        if entry.variable != DOCTOR
    ]


def _reading_order(entry: Entry) -> tuple[object, ...]:
    """The patient's details, then each day, with its visit first."""
    fields = list(FIELD_LABELS)
    place = fields.index(entry.variable) if entry.variable in fields else len(fields)
    return (False, place) if entry.variable in ONCE_PER_PATIENT else (True, in_time_order(entry), place)
