import csv
from datetime import UTC, datetime
from importlib import import_module

import pytest
from django.db import IntegrityError, connection, transaction

from accounts.models import User
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import AuditEvent, Hospital
from tests.fixtures.cast import PASSWORD, add_person


def exported(client, **filters):
    text = client.get("/audit/export/", filters).getvalue().decode("utf-8-sig")
    return [row for row in csv.DictReader(text.splitlines()) if row["action"] != "audit_trail.exported"]


def test_the_database_refuses_to_change_or_delete_an_entry(cast):
    if (
        connection.vendor == "sqlite"
    ):  # The test database had this trigger dropped, so that it can be emptied.
        migration = import_module("hospitals.migrations.0003_append_only_audit")
        connection.cursor().execute(migration.TRIGGERS["sqlite"][1])
    audit(Gate(cast.doctor), "patient.viewed", cast.hospital.pk, patient_id=7)
    for change in (lambda: AuditEvent.objects.update(actor=None), AuditEvent.objects.all().delete):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            change()


def test_an_admin_filters_and_exports_their_part(cast, client_of):
    User.objects.filter(pk=cast.doctor.pk).update(name="=2+3")
    audit(Gate(cast.doctor), "patient.viewed", cast.hospital.pk, patient_id=7)
    audit(Gate(cast.colleague), "patient.changed", cast.hospital.pk, patient_id=8)
    audit(Gate(cast.outsider), "patient.viewed", cast.other_hospital.pk, patient_id=9)
    admin = client_of(cast.hospital_admin)

    def patients(**filters):
        return [row["patient_id"] for row in exported(admin, **filters)]

    assert patients() == ["8", "7"]
    assert patients(action="patient.viewed") == patients(patient=7) == patients(q="DOCTOR@") == ["7"]
    assert patients(hospital=cast.other_hospital.pk) == patients(patient=9) == patients(since="never") == []
    assert exported(admin, patient=7)[0]["who"] == "'=2+3"
    assert AuditEvent.objects.filter(action="audit_trail.exported", hospital=cast.hospital).exists()


def test_days_are_the_hospitals_own(cast, client_of):
    Hospital.objects.filter(pk=cast.hospital.pk).update(time_zone="Asia/Kolkata")
    AuditEvent.objects.create(at=datetime(2023, 12, 31, 19, tzinfo=UTC), action="a.b", hospital=cast.hospital)
    admin = client_of(cast.hospital_admin)
    assert "1 Jan 2024, 00:30:00\N{NO-BREAK SPACE}IST" in admin.get("/audit/", {"since": "2024-01-01"}).text
    assert [len(exported(admin, until=day)) for day in ("2023-12-31", "2024-01-01")] == [0, 1]


def test_sign_ins_and_failures_reach_the_hospitals_trail(cast, client, client_of):
    for email, password in [
        ("typed-password@example.org", "x"),
        (cast.doctor.email, "x"),
        (cast.doctor.email, PASSWORD),
    ]:
        client.post("/accounts/login/", {"login": email, "password": password})
    assert [row["action"] for row in exported(client_of(cast.hospital_admin))] == [
        "sign_in.succeeded",
        "sign_in.failed",
    ]
    assert "typed-password" not in str(list(AuditEvent.objects.values()))


@pytest.mark.parametrize(
    "path",
    [
        "/audit/",
        "/audit/patients/7/",
        "/people/",
        "/hospitals/",
        "/staff/?hospital={}",
        "/api/v1/audit/",
        "/api/v1/hospitals/",
        "/api/v1/staff/",
    ],
)
def test_lists_make_no_query_per_row(cast, client_of, django_assert_max_num_queries, path):
    for number in range(15):
        hospital = Hospital.objects.create(name=f"Hospital {number}")
        add_person(f"visitor_{number}", hospital)
        audit(
            Gate(add_person(f"doctor_{number}", cast.hospital)), "patient.viewed", hospital.pk, patient_id=7
        )
    client = client_of(cast.site_admin)
    with django_assert_max_num_queries(12):
        assert client.get(path.format(cast.hospital.pk)).status_code == 200
