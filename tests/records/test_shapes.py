"""A snapshot that is made from a sample of each shape, against what each patient's own record says."""

from collections import Counter
from random import Random

import pytest

from patients.catalogue.current import current_catalogue
from patients.catalogue.grades import GRADES
from patients.models import Batch, Patient, Revision
from patients.records.entries import Entry
from patients.records.entry_table import EntryTable
from patients.records.read import read_records
from patients.records.shapes import Shapes
from patients.warehouse.tables import read_tables, tables_of
from tests.fixtures.records import add_patients, entries

# Each with values at and beside its cut points.
NUMBERS = {
    "weight": ("kg", [0, 55, 80.5]),
    "height": ("cm", [0, 120, 170, 181]),
    "bmi": ("kg/m2", [18.4, 18.5, 30]),
    "creatinine": ("mg/dL", [0, 0.7, 1.1, 3]),
    "egfr": ("", [59.9, 60, 90]),
    "hdl": ("mmol/L", [38.6, 39, 40, 50, 50.3]),
    "sbp": ("mmHg", [89, 90, 139.9, 140, 180]),
}
ANSWERS = [
    *(("heart_attack", text) for text in ("no", "no", "unknown")),
    *((key, text) for key in ("diabetes", "dead_at_30_days") for text in ("yes", "no", "unknown")),
    ("letter_or_report", "Seen."),
]
SIGNS = [("heart_attack", "stemi"), ("heart_attack", "mi_or_coronary_death"), ("discharge_status", "died")]
ONCE = [
    *(("death_cause", text) for text in ("mi", "stroke", "unknown")),
    *((key, "") for key in ("death_date", "death_date", "last_known_alive", "followed_for_heart_attack")),
    *(("doctor", text) for text in ("7", "8")),
    ("deleted", "yes"),
    ("merged_into", "1"),
]


def life(plan, own):
    """Revisions for three versions. `plan` says what they are, and `own` gives their days and values."""
    basis, start = plan.choice("xxxer"), own.choice([0, 9000])

    def when():
        return plan.choices([(basis, start + own.choice([0, 1, 40, 3000])), ("u", None)], [9, 1])[0]

    def result(encounter):
        kind = plan.choices([NUMBERS, ANSWERS, SIGNS, None], [60, 20, 3, 1])[0]
        if kind is NUMBERS:
            key = plan.choice([*NUMBERS, "weight", "height"])
            unit, values = NUMBERS[key]
            said = (key, *when(), "1", own.choice(values), own.choice([""] * 9 + ["<", ">="]), unit)
        elif kind:
            key, text = plan.choice(kind)
            said = (key, *when(), text)
        else:
            said = ("age", *when(), "60", own.choice([17.0, 60.0]))
        place = {"encounter": encounter, "item": plan.choice("ab"), "has_own_date": plan.random() < 0.2}
        return Entry(*said, time=own.choice(["", "", "08:00", "09:00"]), **place)

    visits = [
        Entry(
            "visit", *when(), plan.choice([""] * 15 + ["admission", "follow_up"]), encounter=str(n), item=""
        )
        for n in range(plan.randrange(3))
    ]
    homes = [visit.encounter for visit in visits] or ["alone"]
    first = [*visits, *(result(plan.choice(homes)) for _ in range(plan.randrange(7)))]
    first.append(Entry("sex", text=own.choice(["female", "male", "male", "unknown"]), item=""))
    born = Entry("birth_date", basis, start - own.choice([5000, 6574, 25000]), item="")
    first.append(plan.choice([born, born, born, born.removal()]))
    once = [Entry(key, *(("u", None) if text else when()), text, item="") for key, text in ONCE]
    return [first, [*plan.sample(once, plan.randrange(3)), result("alone")], [plan.choice(first).removal()]]


@pytest.fixture
def ids(cast):
    random, known = Random(1), entries({}, birth_date="1950-02-03", sex="female")
    add_patients(cast.hospital, {str(n): known for n in range(1200)})
    ids = sorted(Patient.objects.values_list("pk", flat=True))
    lives = {patient: life(Random(random.randrange(150)), random) for patient in ids}
    for step in range(3):
        batch = Batch.objects.create(hospital=cast.hospital, number=2 + step, kind=Batch.Kind.EDIT)
        Revision.objects.bulk_create(
            Revision(patient_id=patient, batch=batch, **entry._asdict())
            for patient, steps in lives.items()
            for entry in steps[step]
        )
    for version in (2, 3):
        Patient.objects.filter(pk__in=ids[version::3]).update(verified_version=version)
    return ids


def test_shapes_say_what_each_record_says(ids):
    catalogue, table = current_catalogue(), EntryTable(ids, 2)
    shapes = Shapes(table, table.is_plain() & table.outlines())
    assert 50 < len(shapes.records) < len(shapes.patients) / 2

    for version, verified in [(2, False), (4, False), (4, True)]:
        records = list(read_records(ids, version=version, verified=verified))
        tables = read_tables(1, version, verified, catalogue, ids)
        assert tables == tables_of(records, 1, catalogue)
        assert all(map(len, tables.values()))

        graded = Counter()
        for record in (each for each in records if each.state == Patient.State.ACTIVE):
            for entry in (each for each in record.observations if each.value is not None):
                age, variable = record.age_on(entry.day), catalogue[entry.variable]
                level = GRADES.get(variable.grade(entry.value, entry.comparator, record.sex, age, entry.unit))
                graded[record.patient_id, entry.variable, entry.day, age, entry.value, level] += 1
        facts = tables["facts"].select(["patient", "variable", "day", "age", "value", "level"]).to_pylist()
        assert Counter(tuple(fact.values()) for fact in facts if fact["variable"] in NUMBERS) == graded
