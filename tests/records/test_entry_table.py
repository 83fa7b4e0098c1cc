"""The work on columns against the same work on whole records, over random revisions."""

import csv
import io
import json
from random import Random

import numpy as np
import pytest

from core.csv_files import guard
from operations.backups.rows import lines_of
from patients.catalogue.current import current_catalogue
from patients.exchange.writers.long_table import HEADINGS
from patients.exchange.writers.table import csv_piece
from patients.models import Batch, Patient, Revision
from patients.records.entries import Entry
from patients.records.entry_table import EntryTable
from patients.records.read import read_records
from patients.records.record import Record
from patients.warehouse.tables import read_tables, tables_of
from tests.fixtures.records import add_patients, entries

TEXTS = ["=1+1", " -x", "-2.5", "'@x", 'a,"b"\r\n\\c\t', "null", "林", "]\n[", "\\.", "\x01"]
VISIT = {"sbp": "150 mmHg", "weight": "80 kg", "height": "170 cm", "creatinine": "1.1 mg/dL", "statin": "yes"}
STAY = {"heart_attack": "stemi", "lvef": "<40 %", "discharge_status": "died"}


def changed(random, entry, texts):
    day = (entry.day or 0) + random.randint(0, 2)
    if entry.variable == "visit":
        moves = [entry._replace(day=day), entry._replace(day=18262), entry._replace(basis="u", day=None)]
        return random.choice(
            [entry.removal(), *moves, entry._replace(variable="note", text=random.choice(texts))]
        )
    if not entry.encounter:
        return random.choice([entry, entry.removal()])
    another = entry._replace(item="2", day=day, time=random.choice(["", "09:00"]), has_own_date=True)
    return random.choice(
        [entry, entry.removal(), another, another._replace(encounter="alone", source_id="7")]
    )


@pytest.fixture(params=[TEXTS, ["a\x1fb"]], ids=["odd texts", "the separator"])
def history(request, cast):
    """Ids, and each patient's revisions by version. Batches commit in the reverse of the order of writing."""
    random, born = Random(1), {"birth_date": "1950-02-03", "sex": "female"}
    days = [{"2020-01-01": VISIT, "2021-01-01": VISIT | (STAY if n % 3 else {})} for n in range(30)]
    add_patients(cast.hospital, {str(n): entries(visits, **born) for n, visits in enumerate(days)})
    ids = sorted(Patient.objects.values_list("pk", flat=True))
    written = {record.patient_id: {1: [*record.entries.values()]} for record in read_records(ids)}
    for number in (None, 4, 3, 2):
        batch = Batch.objects.create(hospital=cast.hospital, number=number, kind=Batch.Kind.EDIT)
        for own in written.values():
            own[number] = [changed(random, entry, request.param) for entry in random.choices(own[1], k=6)]
        Revision.objects.bulk_create(
            Revision(patient_id=patient, batch=batch, **entry._asdict())
            for patient, own in written.items()
            for entry in own[number]
        )
    return ids, written


def test_columns_say_what_whole_records_say(history):
    (ids, written), catalogue = history, current_catalogue()
    del ids[5]
    for version in (1, 4):
        records = []
        for patient in ids:
            standing = {}
            for entry in (entry for number in range(1, version + 1) for entry in written[patient][number]):
                standing[entry.slot] = entry
                if entry.is_removal:
                    del standing[entry.slot]
            records.append(Record(patient, standing))
        table = EntryTable(ids, version)
        for found in (read_records(ids, version=version), table.records(np.arange(len(table.visits)))):
            assert [[*each.entries.items()] for each in found] == [
                [*each.entries.items()] for each in records
            ]
        assert not table.outlines().all()
        assert read_tables(1, version, False, catalogue, ids) == tables_of(records, 1, catalogue)

        count, content = csv_piece(catalogue, version, ids)
        active = [record for record in records if record.state == Patient.State.ACTIVE]
        rows = list(csv.DictReader(io.StringIO(content.decode(), newline=""), HEADINGS))
        assert count == len(active)
        for record in active:
            own = [row for row in rows if row["record_number"] == record.text("record_number")]
            numbers = {
                each.id: str(n) for n, each in enumerate((e for e in record.encounters if e.header), 1)
            }
            for key in ("sbp", "note"):
                found = [
                    (row["value"], row["time"], row["encounter_number"])
                    for row in own
                    if row["variable"] == key
                ]
                stored = record.by_variable.get(key, [])
                assert sorted(found) == sorted(
                    (guard(e.text), e.time, numbers.get(e.encounter, "")) for e in stored
                )

    backed_up = map(json.loads, b"".join(lines_of(Revision)).splitlines())
    assert sorted(map(tuple, backed_up)) == list(Revision.objects.order_by("pk").values_list())


def test_no_patients_give_empty_tables(db):
    catalogue = current_catalogue()
    assert csv_piece(catalogue, 1, []) == (0, b"")
    assert not any(map(len, read_tables(1, 1, False, catalogue, [7]).values()))
    assert not any(
        map(len, tables_of([Record(1, {("sbp", "", ""): Entry("sbp", value=1.0)})], 1, catalogue).values())
    )
