"""Random sequences of everything that changes a record, against a model that is plainly right.

The model is a dict of cells, by patient, encounter and field. Every value is written only once, so one
that is lost, doubled or left with the wrong patient shows.
"""

from datetime import timedelta
from itertools import count

import pytest
from django.db import transaction
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from core.errors import UserError
from hospitals.gate import Gate
from patients.catalogue.current import current_catalogue
from patients.models import Patient, Revision
from patients.records.conflicts import MINE, THEIRS, Conflict
from patients.records.dates import EXACT, When, date_of
from patients.records.entries import ADMISSION, CLINIC_VISIT, VISIT, Entry, key_of
from patients.records.history import revert
from patients.records.merge import merge_patients
from patients.records.moves import move
from patients.records.read import read_record
from patients.records.save import save_record
from patients.records.undo_import import undo_import
from patients.records.values import read_entry
from patients.warehouse.erase import erase_patient
from tests.fixtures.records import add_patient, add_patients

DAY = "day"
UNITS = {"glucose": "mg/dL", "ldl": "mg/dL", "hs_troponin_t": "ng/L"}
# Troponin is a result of the next morning, and the wire an instant after midnight. Both move with the stay.
FIELDS = {CLINIC_VISIT: ["glucose", "ldl"], ADMISSION: ["glucose", "hs_troponin_t", "wire_at"]}
pick = st.integers(0, 59)


def one_of(things, number):
    things = sorted(things)
    return things[number % len(things)] if things else None


class Registry(RuleBasedStateMachine):
    hospital = doctor = None

    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.gate, self.catalogue = Gate(self.doctor), current_catalogue()
        self.patients = {}
        self.cells = {}  # By patient, encounter and field. An encounter is its kind and a number.
        self.merged = {}  # Each merged patient's merge: kept patient, version, and the cells' origins.
        self.steps = []  # Patient, batch, and each changed cell before and after.
        self.days, self.numbers, self.used_days = count(12_000, 10), count(60), {}
        for _ in range(3):
            self.register()

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def register(self):
        patient = add_patient(self.hospital, f"M{next(self.numbers)}", birth_date="1950-01-01")
        self.patients[patient.pk], self.used_days[patient.pk] = patient, set()

    def active(self):
        return self.patients.keys() - self.merged.keys()

    def encounters(self, patient):
        return {cell[1]: day for cell, day in self.cells.items() if cell[0] == patient and cell[2] == DAY}

    def some_encounter(self, number):
        """One that is alone on its day, so that the stored one can be told by its date."""
        alone = [
            (patient, encounter)
            for patient in self.active()
            for encounter, day in self.encounters(patient).items()
            if list(self.encounters(patient).values()).count(day) == 1
        ]
        return one_of(alone, number)

    def stored(self, record, encounter):
        day = self.cells[record.patient_id, encounter, DAY]
        return next(each for each in record.encounters if each.when.day == day)

    def value(self, field, day, **placing):
        """A new value for the model, and its entry."""
        number, when = next(self.numbers), When(EXACT, day)
        if field == "wire_at":
            typed = f"{date_of(day) + timedelta(1)} {number // 60:02}:{number % 60:02}"
            entry = read_entry(self.catalogue, field, typed, when, zone=self.hospital.time_zone)
        else:
            entry = read_entry(self.catalogue, field, str(number), when, UNITS[field])
        if field == "hs_troponin_t":
            entry = entry._replace(day=day + 1, time="06:00", has_own_date=True)
        return number, entry._replace(**placing)

    def change(self, record, encounter, number):
        """What one editor does to an encounter: its cell, the new value, and the entries."""
        stored = self.stored(record, encounter)
        field = one_of([DAY, *FIELDS[encounter[0]]], number)
        cell = (record.patient_id, encounter, field)
        if field == DAY:
            return cell, (day := next(self.days)), move(stored, When(EXACT, day))
        earlier = stored.last(field)
        if earlier and number > 50:
            return cell, None, [earlier.removal()]
        value, entry = self.value(field, stored.when.day, encounter=stored.id)
        return cell, value, [entry.replacing(earlier) if earlier else entry]

    def write(self, changes, patient=None, batch=None):
        changed = {
            cell: (self.cells.get(cell), new) for cell, new in changes.items() if self.cells.get(cell) != new
        }
        self.cells = {cell: value for cell, value in (self.cells | changes).items() if value is not None}
        for (owner, _, field), value in self.cells.items():
            if field == DAY:
                self.used_days[owner].add(value)
        if batch:
            self.steps.append((patient, batch, changed))

    @rule(who=pick, which=pick, number=pick, kind=st.sampled_from(list(FIELDS)), is_import=st.booleans())
    def add(self, who, which, number, kind, is_import):
        """On a new day, on the day of one of the patient's encounters, or on that of another patient's."""
        patient = one_of(self.active(), who)
        day, encounter = next(self.days), (kind, next(self.numbers))
        if which < 40 and (known := self.some_encounter(which)):
            if known[0] == patient:
                day, encounter = self.cells[*known, DAY], known[1]
            elif self.cells[*known, DAY] not in self.used_days[patient]:
                day, encounter = self.cells[*known, DAY], (known[1][0], encounter[1])
        field = one_of(FIELDS[encounter[0]], number)
        value, entry = self.value(field, day, encounter="new")
        entries = [Entry(VISIT, EXACT, day, encounter[0], encounter="new"), entry]
        if encounter[0] == ADMISSION:
            arrived = read_entry(
                self.catalogue, "arrived_at", f"{date_of(day)} 23:10", zone=self.hospital.time_zone
            )
            entries.append(arrived._replace(encounter="new"))
        if is_import:
            batch = add_patients(self.hospital, {self.patients[patient].record_number: entries})
        else:
            batch = save_record(self.gate, self.patients[patient], entries)
        self.write({(patient, encounter, DAY): day, (patient, encounter, field): value}, patient, batch)

    @precondition(lambda self: self.some_encounter(0))
    @rule(which=pick, number=pick)
    def edit_or_move(self, which, number):
        patient, encounter = self.some_encounter(which)
        cell, value, entries = self.change(read_record(patient), encounter, number)
        self.write({cell: value}, patient, save_record(self.gate, self.patients[patient], entries))

    @precondition(lambda self: self.some_encounter(0))
    @rule(which=pick, first=pick, second=pick, choice=st.sampled_from([MINE, THEIRS]))
    def edit_at_once(self, which, first, second, choice):
        patient, encounter = self.some_encounter(which)
        seen = read_record(patient)
        (cell, value, entries), mine = (
            self.change(seen, encounter, first),
            self.change(seen, encounter, second),
        )
        self.write({cell: value}, patient, save_record(self.gate, self.patients[patient], entries))
        is_clash = mine[0] == cell and mine[1] != value
        try:
            batch = save_record(self.gate, self.patients[patient], mine[2], seen_version=seen.version)
            assert not is_clash
        except Conflict as conflict:
            assert len(conflict.rebase.clashes) == is_clash
            chosen = conflict.rebase.chosen(
                {key_of(patient, slot): choice for slot in conflict.rebase.clashes}
            )
            batch = save_record(self.gate, self.patients[patient], chosen)
        if not is_clash or choice == MINE:
            self.write({mine[0]: mine[1]}, patient, batch)

    @precondition(lambda self: self.steps)
    @rule(which=pick)
    def revert_or_undo(self, which):
        patient, batch, changed = self.steps.pop(-1 - which % len(self.steps))
        if patient not in self.active():
            return
        standing = self.encounters(patient)
        back = {cell: was for cell, (was, became) in changed.items() if self.cells.get(cell) == became}
        # An encounter that the step made goes wherever it has moved, unless a later value needs it.
        back |= {cell: None for cell, (was, _) in changed.items() if cell[2] == DAY and was is None}
        back = {cell: was for cell, was in back.items() if cell[1] in standing}
        for cell in [cell for cell, was in back.items() if cell[2] == DAY and was is None]:
            if any(other[:2] == cell[:2] and other not in back for other in self.cells):
                del back[cell]
        try:
            if batch.kind == "import":
                undo_import(self.gate, batch)
            else:
                revert(self.gate, patient, batch.number)
        except UserError as refusal:
            assert "nothing left" in str(refusal) and not back
        self.write(back)

    @precondition(lambda self: len(self.active()) > 1)
    @rule(first=pick, second=pick)
    def merge(self, first, second):
        kept = one_of(self.active(), first)
        other = one_of(self.active() - {kept}, second)
        own, brought = self.encounters(kept), self.encounters(other)
        if any(len(set(each.values())) < len(each) for each in (own, brought)):
            return
        same = {(encounter[0], day): encounter for encounter, day in own.items()}
        homes = {
            each: same.get((each[0], day)) or (each[0], next(self.numbers)) for each, day in brought.items()
        }
        copies = {(kept, homes[cell[1]], cell[2]): cell for cell in self.cells if cell[0] == other}
        origins = {copy: cell for copy, cell in copies.items() if copy not in self.cells}
        merge_patients(self.gate, kept, other)
        self.write({copy: self.cells[cell] for copy, cell in origins.items()})
        self.used_days[kept] |= self.used_days[other]
        self.merged[other] = (kept, read_record(other).version, origins)

    @precondition(lambda self: self.merged)
    @rule()
    def undo_merge(self):
        other = list(self.merged)[-1]
        kept, version, origins = self.merged.pop(other)
        homes = {copy[1]: cell[1] for copy, cell in origins.items() if copy[2] == DAY}
        origins |= {c: (other, homes[c[1]], c[2]) for c in self.cells if c[0] == kept and c[1] in homes}
        is_gone = {copy for copy in origins if copy[1] not in self.encounters(kept)}
        revert(self.gate, kept, version)
        self.write({cell: self.cells.get(copy) for copy, cell in origins.items() if copy not in is_gone})
        self.write(dict.fromkeys(origins))

    @rule(who=pick)
    def erase(self, who):
        if who > 15:
            return
        gone = {one_of(self.active(), who)}
        while joined := {other for other, merge in self.merged.items() if merge[0] in gone} - gone:
            gone |= joined
        erase_patient(self.gate, min(gone))
        assert not Revision.objects.filter(patient_id__in=gone).exists()
        self.cells = {cell: value for cell, value in self.cells.items() if cell[0] not in gone}
        for patient in gone:
            del self.patients[patient]
            self.merged.pop(patient, None)
            self.register()

    @invariant()
    def records_equal_the_model(self):
        assert set(Patient.objects.visible_to(self.gate).values_list("pk", flat=True)) == self.active()
        for patient in self.active():
            expected = [
                (
                    each[0],
                    sorted(
                        (cell[2], value) for cell, value in self.cells.items() if cell[:2] == (patient, each)
                    ),
                )
                for each in self.encounters(patient)
            ]
            assert sorted(map(as_cells, read_record(patient).encounters)) == sorted(expected)


def as_cells(encounter):
    day, cells = encounter.when.day, []
    for entry in encounter.values:
        if entry.variable == "arrived_at":
            assert entry.text.startswith(f"{date_of(day)}T23:10")
        elif entry.variable == "wire_at":
            wire = encounter.instant("wire_at")
            assert wire.day == day + 1
            cells.append((entry.variable, 60 * wire.at.hour + wire.at.minute))
        else:
            assert entry.day == day + (entry.variable == "hs_troponin_t")
            cells.append((entry.variable, int(entry.text)))
    return encounter.kind, sorted([(DAY, day), *cells])


@pytest.mark.django_db
def test_no_value_is_lost_doubled_or_left_with_the_wrong_patient(cast):
    cast.hospital.time_zone = "Asia/Kolkata"
    cast.hospital.save()
    machine = type("Registry", (Registry,), {"hospital": cast.hospital, "doctor": cast.doctor})
    budget = settings(
        max_examples=40,
        stateful_step_count=30,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(machine, settings=budget)
