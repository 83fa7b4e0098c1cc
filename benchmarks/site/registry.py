"""What the suites do inside an installation: `python -m benchmarks.site.registry FUNCTION ARGUMENTS`."""

import json
import shutil
import sys
import time
from random import Random
from typing import Any

from config.commands.base import open_database

open_database()

# ruff: noqa: E402
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.conf import settings
from django.db import connection
from django.db.models import Count
from django.test import Client
from pyarrow import compute, parquet

from accounts.models import User
from benchmarks.site.copies import copy_patients
from benchmarks.site.workloads import DOCTORS, FINDINGS, FINDINGS_EACH, HOSPITAL, MOST_FULL_LIVES
from core.bulk_sql import in_chunks
from demo.patients import fill_hospital
from hospitals.gate import Gate, Use
from hospitals.models import Hospital, Membership, Role
from jobs.models import Job, Worker
from mining.models import Analysis
from patients.catalogue.current import current_catalogue
from patients.exchange.feeds.waiting import map_code
from patients.models import Feed, Patient, Revision, Variable
from patients.models.variable import NO, YES
from patients.records.bulk import bulk_batch
from patients.records.dates import EXACT, RELATIVE, When, date_of, today_in
from patients.records.entries import AGE, HEART_ATTACK, RECORD_NUMBER, VISIT, Entry
from patients.records.read import read_records
from patients.records.save import save_record
from patients.records.values import read_entry
from patients.warehouse.files import cache_folder
from patients.warehouse.manifest import Manifest, checksum_of
from patients.warehouse.tables import SCHEMAS


def prepare(patients: int, seed: int, records: str = "lean") -> dict[str, Any]:
    """Fill the hospital unless it is full, and sign its people in. `records` is lean, full or findings."""
    hospital, _ = Hospital.objects.get_or_create(name=HOSPITAL, defaults={"is_synthetic": True})
    doctors = [_person(f"doctor{number}") for number in range(DOCTORS)]
    for doctor in doctors:
        Membership.objects.get_or_create(user=doctor, hospital=hospital, role=Role.DOCTOR)
    registered = Patient.objects.visible_to(Gate(doctors[0]))
    if not registered.exists():
        if records == "findings":
            _fill_with_findings(hospital, patients, seed)
        elif records == "full":
            simulated = min(patients, MOST_FULL_LIVES)
            fill_hospital(hospital, simulated, seed)
            copy_patients(simulated, patients // simulated - 1)
        else:
            fill_hospital(hospital, patients, seed, lean=True)
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "ANALYZE")
    Job.objects.cancel()  # Left by a run that was cut short.
    Worker.objects.all().delete()
    last = Patient.objects.latest("pk").pk
    # Alive, and not seen for a while, so that a visit may be added on any recent day.
    sample = registered.filter(
        pk__in=Random(seed).sample(range(1, last + 1), min(last, 500)),
        is_dead=False,
        last_visit_day__lt=today_in(hospital.time_zone) - 400,
    )
    admitted = list(registered.filter(attacks__gt=0).values_list("pk", flat=True))
    read = read_records(Random(seed).sample(admitted, min(len(admitted), 200)))
    return {
        "admissions": [
            {"admitted": record.patient_id, "admission": admission.key}
            for record in read
            for admission in record.admissions
        ],
        "hospital": hospital.pk,
        "doctors": [_session(doctor) for doctor in doctors],
        "site_admin": _session(_person("admin", is_site_admin=True)),
        "patients": list(sample.values("id", "record_number", "family_name", "given_name")),
    }


def repeat_snapshot(patients: int) -> int:
    """Add copies of the snapshot's files under new ids, until it has this many patients. Gives how many."""
    folder = cache_folder(Hospital.objects.get(name=HOSPITAL).pk) / "live"
    manifest, last = Manifest.read(folder), Patient.objects.latest("pk").pk
    originals = [part for part in manifest.parts if part["last"] <= last]
    while (size := sum(part["size"] for part in manifest.parts)) < patients:
        shift = last * (len(manifest.parts) // len(originals))
        for part in originals:
            name = f"{part['name']}-{shift}"
            for table in SCHEMAS:
                rows, file = (
                    parquet.read_table(folder / f"{part['name']}.{table}"),
                    folder / f"{name}.{table}",
                )
                shifted = rows.set_column(0, "patient", compute.add(rows["patient"], shift))
                parquet.write_table(shifted, file, row_group_size=32_768)
                manifest.checksums[file.name] = checksum_of(file)
            manifest.parts.append(part | {"name": name, "last": part["last"] + shift})
    manifest.write(folder)
    shutil.rmtree(folder.with_name("totals"), ignore_errors=True)
    return size


def charts() -> Any:
    from benchmarks.site.charts import compare
    from mining.algorithms.control import available_cores

    return compare(available_cores())


def after_saves(cast: dict[str, Any], many: int) -> Any:
    from benchmarks.site.after_saves import time_pages

    return time_pages(cast, many)


def audit() -> Any:
    from benchmarks.site.audit import compare
    from mining.algorithms.control import available_cores

    return compare(available_cores())


def snapshot(patient_to_save: int | None = None) -> float:
    """Seconds to build the snapshot from nothing or, given a patient, to refresh it after a save."""
    from patients.warehouse.snapshot import open_snapshot

    gate = Gate.operator()

    def refresh() -> None:
        with open_snapshot(gate.scope(None, Use.CHARTS)) as opened:
            opened.value("SELECT count(*) FROM patients")

    if patient_to_save:
        refresh()
        when, pressure = When(EXACT, today_in("UTC") - 2), str(Random().randint(90, 190))
        entry = read_entry(current_catalogue(), "sbp", pressure, when, unit="mmHg")
        save_record(gate, Patient.objects.get(pk=patient_to_save), [entry])
    else:
        shutil.rmtree(settings.SNAPSHOT_ROOT, ignore_errors=True)
    started = time.perf_counter()
    refresh()
    return time.perf_counter() - started


def add_hospital() -> int:
    return Hospital.objects.create(name=HOSPITAL).pk


def map_feed_code(code: str, variable: str) -> int:
    return map_code(Gate.operator(), Feed.objects.get().pk, code, variable)


def fed_values(prefix: str) -> dict[str, Any]:
    """What feeds have stored under these record numbers, in the shape of `traffic.Traffic.expected`."""
    patients = Patient.objects.committed().filter(record_number__startswith=prefix)
    values = {
        record.text(RECORD_NUMBER): {
            "results": sorted(
                [entry.variable, entry.source_id, entry.value]
                for entry in record.entries.values()
                if entry.value is not None and entry.variable != AGE
            ),
            "discharged": [not admission.is_open for admission in record.admissions],
        }
        for record in read_records(list(patients.values_list("pk", flat=True)))
    }
    results = Revision.objects.filter(patient__in=patients, value__isnull=False).exclude(variable=AGE)
    written = (
        results.filter(is_removal=False).values("patient", "variable", "source_id").annotate(n=Count("pk"))
    )
    return {"values": values, "written_twice": written.filter(n__gt=1).count()}


def pressures(patient_ids: list[int]) -> list[tuple[int, str, float | None]]:
    return [
        (record.patient_id, str(date_of(entry.day)), entry.value)
        for record in read_records(patient_ids)
        for entry in record.by_variable.get("sbp", [])
        if entry.day is not None
    ]


def footprint() -> dict[str, int]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_database_size(current_database())")
        (database,) = cursor.fetchone()
    snapshots = sum(file.stat().st_size for file in settings.SNAPSHOT_ROOT.glob("*/live/*"))
    return {"entries": Revision.objects.latest("pk").pk, "database": database, "snapshot": snapshots}


def latest_analysis() -> int | None:
    return Analysis.objects.filter(kind="utility").order_by("pk").values_list("pk", flat=True).last()


def job_seconds() -> list[float]:
    spans = Job.objects.filter(owner__isnull=False).values_list("started_at", "finished_at")
    return [(finished - started).total_seconds() for started, finished in spans if started and finished]


def await_workers(count: int) -> None:
    while len(Worker.objects.filter(queue=Job.Queue.LONG).alive()) < count:
        time.sleep(0.2)


def _fill_with_findings(hospital: Hospital, patients: int, seed: int) -> None:
    """One visit each, with many unrelated findings. Usual records take the miner seconds at most."""
    random = Random(seed)
    for item in range(FINDINGS):
        Variable.objects.create(
            key=f"finding_{item}",
            name=f"Finding {item}",
            kind=Variable.Kind.YES_NO,
            parent_id="symptoms_findings",
            weight=random.randint(1, 10),
        )

    def entries() -> list[Entry]:
        return [
            Entry(VISIT, RELATIVE, 0),
            Entry(HEART_ATTACK, RELATIVE, 3652, "unspecified" if random.random() < 0.2 else NO),
            *(
                Entry(f"finding_{item}", RELATIVE, 0, YES)
                for item in random.sample(range(FINDINGS), FINDINGS_EACH)
            ),
        ]

    with bulk_batch(Gate.operator(), hospital) as bulk:
        for numbers in in_chunks(range(patients)):
            bulk.write(list(bulk.plan({str(number): entries() for number in numbers}).values()))
        bulk.commit()


def _person(login: str, is_site_admin: bool = False) -> User:
    email = f"{login}@bench.example"
    user = User.objects.filter(email=email).first() or User.objects.create_user(
        email, name=login.capitalize(), is_site_admin=is_site_admin
    )
    if not user.has_second_factor:
        TOTP.activate(user, generate_totp_secret())
    return user


def _session(user: User) -> str:
    client = Client()
    client.force_login(user)
    return client.cookies[settings.SESSION_COOKIE_NAME].value


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
