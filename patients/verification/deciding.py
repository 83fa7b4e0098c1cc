"""The site admin's side of verification: the only place where they see a patient."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.urls import reverse

from accounts.addresses import full_url
from accounts.mail import send_mail
from accounts.models import User
from core.bulk_sql import in_chunks
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.tickets import LONGEST_MESSAGE
from patients.catalogue.current import current_catalogue
from patients.models import Batch, Ledger, Patient, Submission
from patients.records import batches
from patients.records.entries import FAMILY_NAME, GIVEN_NAME
from patients.records.read import read_record
from patients.records.record import Record
from patients.verification.differences import Difference, differences
from patients.verification.submitting import only, with_merge_partners


class Review(NamedTuple):
    submission: Submission
    record: Record  # As submitted: a later edit is not the site admin's to see.
    differences: list[Difference]  # From the verified version.

    @property
    def name(self) -> str:
        name = f"{self.record.text(GIVEN_NAME)} {self.record.text(FAMILY_NAME)}".strip()
        return name or str(self.submission.patient)


def waiting(gate: Gate) -> QuerySet[Submission]:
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
    catalogue, reviews = current_catalogue(), []
    for submission in submissions:
        patient = submission.patient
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
        batches.touch(gate, ledger, Batch.Kind.VERIFICATION, patient_ids)
        _report(gate, "verified", ledger.hospital_id, patient_ids)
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
        _report(gate, "returned", ledger.hospital_id, patient_ids)
        count += len(patient_ids)
    return count


def _by_practice(gate: Gate, chosen: QuerySet[Submission]) -> Iterator[tuple[Ledger, list[int]]]:
    """Each practice's patients among the chosen, read under its lock so that no resubmission slips in."""
    chosen = waiting(gate) & chosen
    practices = sorted(set(chosen.values_list("patient__hospital_id", flat=True)))
    if not practices:
        raise UserError(
            "None of those is waiting. They were decided, or the doctor submitted a newer version."
        )
    for practice_id in practices:
        with batches.locked(practice_id) as ledger:
            here = {"patient__hospital_id": practice_id}
            named = chosen.filter(**here).values_list("patient_id", flat=True)
            all_waiting = set(waiting(gate).filter(**here).values_list("patient_id", flat=True))
            if ids := sorted(all_waiting.intersection(with_merge_partners(practice_id, named))):
                yield ledger, ids


def _report(gate: Gate, decision: str, practice_id: int, patient_ids: list[int]) -> None:
    count = len(patient_ids)
    audit(gate, f"records.{decision}", practice_id, patient_id=only(patient_ids), records=count)
    if decision == "returned":
        url = full_url(reverse("submitting", query={"hospital": practice_id}))
        for doctor in User.objects.filter(memberships__hospital_id=practice_id, is_active=True).distinct():
            send_mail(doctor.email, "records_returned", count=count, url=url)
