"""Creates a hospital for a command's import, and removes it again if nothing was imported."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Hospital
from hospitals.models.hospital import time_zones
from jobs.models import Job
from patients.models import Batch, Ledger, SavedMapping, Transfer


@contextmanager
def provisional_hospital(known: Hospital | None, name: str, time_zone: str = "") -> Iterator[Hospital]:
    if time_zone and time_zone not in time_zones():
        raise UserError(f'"{time_zone}" is not a time zone. Name one such as Europe/London or Asia/Kolkata.')
    if known:
        if time_zone not in ("", known.time_zone):
            raise UserError(
                f"{known.name} is in the time zone {known.time_zone}. "
                "Leave out --time-zone, or change the zone in the hospital's details."
            )
        yield known
        return
    if not 0 < len(name.strip()) <= 200:
        raise UserError("A hospital's name has 1 to 200 characters.")
    hospital = Hospital.objects.create(name=name.strip(), **({"time_zone": time_zone} if time_zone else {}))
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
