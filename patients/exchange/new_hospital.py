"""Creates a hospital for a command's import, and removes it again if nothing was imported."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Hospital
from jobs.models import Job
from patients.models import Batch, Ledger, SavedMapping, Transfer


@contextmanager
def provisional_hospital(known: Hospital | None, name: str) -> Iterator[Hospital]:
    if known:
        yield known
        return
    if not 0 < len(name.strip()) <= 200:
        raise UserError("A hospital's name has 1 to 200 characters.")
    hospital = Hospital.objects.create(name=name.strip())
    try:
        yield hospital
    finally:
        with transaction.atomic():
            if any(row.counts.get("saved") for row in Transfer.objects.filter(hospital=hospital)):
                audit(Gate.operator(), "hospital.created", hospital.pk)
            elif not Batch.objects.filter(hospital=hospital, changes__isnull=False).exists():
                for model in (Transfer, SavedMapping, Batch, Ledger, Job):
                    model._default_manager.filter(hospital_id=hospital.pk).delete()
                hospital.delete()
