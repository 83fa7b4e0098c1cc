"""Makes a large PostgreSQL database out of a small one, far sooner than simulating each life would."""

from django.db import connection, transaction
from django.db.models import Model

from core.bulk_sql import in_chunks, insert_rows
from patients.models import Change, Patient, Reminder, Revision, SearchTerm
from patients.records.entries import BIRTH, RECORD_NUMBER
from patients.records.search_terms import terms_of


def copy_patients(originals: int, times: int) -> None:
    """Repeat the patients with ids up to `originals`. Each copy has a number and a birth date of its own."""
    for copy in range(1, times + 1):
        shift, earlier = copy * originals, 3 * copy
        theirs = {"patient_id": f"patient_id + {shift}"}
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL session_replication_role = replica")  # Skips checking foreign keys.
            number = f"'{copy}/' || record_number"
            _copy(
                Patient,
                "id",
                originals,
                id=f"id + {shift}",
                record_number=number,
                birth_day=f"birth_day - {earlier}",
            )
            _copy(
                Revision,
                "patient_id",
                originals,
                text=f"CASE variable WHEN '{RECORD_NUMBER}' THEN '{copy}/' || text ELSE text END",
                day=f"CASE variable WHEN '{BIRTH}' THEN day - {earlier} ELSE day END",
                **theirs,
            )
            _copy(Change, "patient_id", originals, **theirs)
            _copy(Reminder, "patient_id", originals, **theirs)
            names = Patient.objects.filter(pk__gt=shift).values_list(
                "hospital_id", "pk", "record_number", "family_name", "given_name"
            )
            for some in in_chunks(names, 5000):
                rows = [(hospital, pk, term) for hospital, pk, *name in some for term in terms_of(*name)]
                insert_rows(SearchTerm, ["hospital_id", "patient_id", "term"], rows)
            cursor.execute(
                "SELECT setval(pg_get_serial_sequence('patients_patient', 'id'), %s)", [shift + originals]
            )


def _copy(model: type[Model], patient: str, originals: int, **changed: str) -> None:
    names = [field.column for field in model._meta.concrete_fields if field.column != "id" or "id" in changed]
    columns = ", ".join(f'"{name}"' for name in names)
    values = ", ".join(changed.get(name, f'"{name}"') for name in names)
    table, chosen = model._meta.db_table, f"WHERE {patient} <= {originals} ORDER BY id"
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {table} ({columns}) SELECT {values} FROM {table} {chosen}")
