"""What tests do inside an installation, through `Installation.run`."""

import hashlib
import json
import re
import signal
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.apps import apps
from django.core.files.base import ContentFile
from django.db.models import Q

from accounts.keys import cipher
from accounts.models import ApiToken, PasswordLink, User
from accounts.tokens import create_token
from hospitals.applications import apply
from hospitals.gate import Gate
from hospitals.models import AuditEvent, Document, Hospital, Invitation, Membership, Role
from hospitals.staff import remove
from hospitals.suspension import suspend_hospital, suspend_person
from jobs.models import Job
from mining.models import RiskModel, WorkListEntry
from operations.backups.archive import to_json
from operations.backups.restore import restore_backup
from patients.models import Patient
from patients.records.read import read_records
from patients.warehouse.erase import erase_patient
from reports.saved_reports import order_scheduled_reports
from tests.fixtures.cast import add_person
from tests.fixtures.records import add_patient
from tests.jobs import kinds

DAY = timedelta(days=1)
LICENCE = b"%PDF-" + bytes(range(256))


def add_staff():
    """A hospital, its doctor, a site admin, and an application with a document. Gives the doctor's token."""
    hospital = Hospital.objects.create(name="Larkfen Hospital", is_synthetic=True)
    doctor, site_admin = add_person("doctor", hospital), add_person("site_admin", is_site_admin=True)
    for person in (doctor, site_admin):
        TOTP.activate(person, generate_totp_secret())
    details = {"subject": "Quay Street Practice", "name": "Zoë Brändli", "licence_number": "Q-1"}
    apply(Gate(add_person("applicant")), kind="doctor", documents=[ContentFile(LICENCE, "a.pdf")], **details)
    return create_token(Gate(doctor), "Tests", may_write=True)


def erase_the_newest_patient():
    patient = add_patient(Hospital.objects.get(), "erased")
    erase_patient(Gate.operator(), patient.pk)
    return patient.pk


def withdraw_a_patient_a_role_a_person_and_the_hospital():
    gate = Gate.operator()
    erase_patient(gate, Patient.objects.earliest("pk").pk)
    remove(gate, Membership.objects.get())
    suspend_person(gate, User.objects.get(email="applicant@example.org"))
    suspend_hospital(gate, Hospital.objects.get())


def add_a_patient_and_links():
    add_a_patient()
    PasswordLink(email="doctor@example.org", user=User.objects.get(email="doctor@example.org")).issue(DAY)
    for name in ("wanted", "unwanted"):
        Invitation(email=f"{name}@example.org", hospital=Hospital.objects.get(), role=Role.DOCTOR).issue(DAY)


def withdraw_the_patient_the_doctor_and_an_invitation():
    erase_patient(Gate.operator(), Patient.objects.get().pk)
    suspend_person(Gate.operator(), User.objects.get(email="doctor@example.org"))
    Invitation.objects.filter(email="unwanted@example.org").withdraw()


def what_can_be_withdrawn():
    links = [link.email for model in (PasswordLink, Invitation) for link in model.objects.unanswered()]
    return access() | {"patients": Patient.objects.count(), "links": sorted(links)}


def restore_until(archive, function, signal_name):
    """Stops this process by a real signal, as the restore calls the function."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    with patch(function, lambda *_, **__: signal.raise_signal(signal.Signals[signal_name])):
        restore_backup(Path(archive), replace=True)


def access():
    return {
        "people": sorted(User.objects.filter(is_active=True).values_list("email", flat=True)),
        "roles": Membership.objects.count(),
        "tokens": ApiToken.objects.count(),
        "hospitals": Hospital.objects.filter(is_active=True).count(),
    }


def add_a_patient():
    return add_patient(Hospital.objects.get(), "after").pk


def submit_counts(how_many, until_file):
    whose = {"owner": User.objects.get(email="doctor@example.org"), "hospital_id": Hospital.objects.get().pk}
    jobs = [kinds.count_once.submit("Count", until_file=until_file, **whose) for _ in range(int(how_many))]
    return [str(job.pk) for job in jobs]


def contents():
    patients = dict(Patient.objects.values_list("pk", "record_number"))
    secrets = Authenticator.objects.order_by("pk").values_list("data__secret", flat=True)
    return {
        "patients": sorted(patients.values()),
        "entries": {
            patients[record.patient_id]: len(record.entries) for record in read_records(list(patients))
        },
        "registrations": AuditEvent.objects.filter(action="patient.registered").count(),
        "counted": AuditEvent.objects.filter(action="job.counted").count(),
        "documents": [bytes(document.content) == LICENCE for document in Document.objects.all()],
        "second_factors": [cipher().decrypt(secret).decode() for secret in secrets],
    }


def digests():
    """Of each table that neither a backup nor a restore adds to."""
    return {
        model._meta.label: hashlib.sha256(_rows_as_text(model).encode()).hexdigest()
        for model in apps.get_models()
        if model._meta.app_label in ("accounts", "hospitals", "patients", "mining", "reports", "mfa")
        and model is not AuditEvent
    }


def _rows_as_text(model):
    # Sorted here, since the databases order text and JSON keys differently.
    rows = (json.dumps(row, sort_keys=True, default=to_json) for row in model._base_manager.values())
    return "\n".join(
        sorted(re.sub(r"-0\.0\b", "0.0", row) for row in rows)
    )  # PostgreSQL's JSON has one zero.


def digests_of_files():
    models = map(apps.get_model, ["patients.StoredFile", "mining.Upload", "reports.ReportFile"])
    rows = (row for model in models for row in model.objects.order_by("pk"))
    return [hashlib.sha256(bytes(row.content)).hexdigest() for row in rows]


def scheduled_reports():
    order_scheduled_reports.run_here("Hourly")
    return sorted(Job.objects.filter(kind="make_file", state="queued").values_list("title", flat=True))


def give_the_doctor_every_role_and_some_rows():
    doctor, hospital = User.objects.get(email="doctor@example.org"), Hospital.objects.get()
    doctor.memberships.create(hospital=hospital, role=Role.ADMIN)
    User.objects.update(is_site_admin=Q(pk=doctor.pk))  # The only one, who cannot be suspended.
    for number in "123":
        visits = {"2020-01-31": {"sbp": "150 mmHg"}}
        add_patient(hospital, number, visits, sex="female", birth_date="1951-03-14")


def models_and_work_list():
    return {
        "models": list(RiskModel.objects.order_by("pk").values_list("pk", "starter", "auroc")),
        "entries": list(WorkListEntry.objects.order_by("pk").values_list("pk", "data_day", "is_stale")),
    }
