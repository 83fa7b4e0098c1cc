import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from core.errors import NotFound
from hospitals.gate import Gate
from patients.models import Patient, Revision
from patients.records import batches
from patients.records.bulk import BulkBatch, bulk_batch
from patients.records.conflicts import Conflict
from patients.records.read import history, open_record, read_record
from patients.records.save import save_record
from patients.records.undo import undo_for_patients
from patients.records.undo_import import undo_import
from patients.warehouse.erase import erase_patient
from tests.fixtures.records import add_patient, add_patients, entries

DAY = "2020-05-01"


def typed(patient, variable):
    return [entry.text for entry in read_record(patient.pk).by_variable.get(variable, [])]


def listed(cast):
    return sorted(Patient.objects.visible_to(Gate(cast.doctor)).values_list("record_number", "family_name"))


def killed_import(cast, records):
    gate = Gate.operator()
    bulk = BulkBatch(gate, cast.hospital, batches.open_batch(gate, cast.hospital.pk, "import"))
    bulk.write(list(bulk.plan(records).values()))
    return bulk


def test_an_edit_keeps_the_earlier_value_in_history_and_can_be_undone(cast):
    patient = add_patient(cast.hospital, visits={DAY: {"ldl": "3.1 mmol/L"}})
    edit = save_record(Gate(cast.doctor), patient, entries({DAY: {"ldl": "4,2 mmol/L"}}))
    [(before, after)] = history(patient)[-1].changes
    assert (before.text, after.text, edit.author) == ("3.1", "4.2", cast.doctor)
    undo_for_patients(Gate(cast.doctor), edit)
    assert typed(patient, "ldl") == ["3.1"]


def test_the_same_amount_in_another_unit_changes_nothing(cast):
    patient = add_patient(cast.hospital, visits={DAY: {"hs_troponin_t": "0.045 ng/mL"}})
    assert save_record(Gate(cast.doctor), patient, entries({DAY: {"hs_troponin_t": "45 ng/L"}})) is None


def test_a_second_editor_of_one_visit_meets_a_conflict(cast):
    patient = add_patient(cast.hospital, visits={DAY: {"ldl": "2 mmol/L"}})
    seen = read_record(patient.pk).version
    save_record(Gate(cast.doctor), patient, entries({DAY: {"ldl": "3.1 mmol/L"}}), seen_version=seen)
    second = entries({DAY: {"ldl": "2 mmol/L", "weight": "80 kg"}})
    with pytest.raises(Conflict) as conflict:
        save_record(Gate(cast.colleague), patient, second, seen_version=seen)
    assert [entry.variable for entry in conflict.value.rebase.mine.values()] == ["weight"]
    assert typed(patient, "ldl") == ["3.1"]


@pytest.mark.parametrize("who", ["outsider", "hospital_admin", "site_admin", "viewer", "independent"])
def test_only_a_hospitals_doctors_reach_its_records(cast, who):
    patient, gate = add_patient(cast.hospital), Gate(getattr(cast, who))
    with pytest.raises(NotFound):
        open_record(gate, patient.pk)
    with pytest.raises(NotFound):
        save_record(gate, patient, entries(family_name="Changed"))


def test_an_uncommitted_import_shows_nothing_and_blocks_nothing(cast):
    patient = add_patient(cast.hospital, "1", family_name="Old")
    killed_import(cast, {number: entries(family_name="Killed") for number in "123"})
    assert listed(cast) == [("1", "Old")]
    assert typed(patient, "family_name") == ["Old"]

    add_patient(cast.hospital, "2", family_name="Typed")
    add_patients(cast.hospital, {number: entries(family_name="Retried") for number in "13"})
    assert listed(cast) == [("1", "Retried"), ("2", "Typed"), ("3", "Retried")]


def test_two_open_imports_of_one_patient_do_not_hide_each_other(cast):
    first = killed_import(cast, {"1": entries(family_name="First")})
    killed_import(cast, {"1": entries(family_name="Second")})
    first.commit()
    batches.catch_up_lists(cast.hospital.pk)
    assert listed(cast) == [("1", "First")]


def test_lists_show_both_an_import_and_what_was_saved_while_it_ran(cast):
    patients = [add_patient(cast.hospital, number, family_name="First") for number in "12"]
    with bulk_batch(Gate.operator(), cast.hospital) as bulk:
        plans = list(bulk.plan({number: entries(family_name="Imported") for number in "12"}).values())
        save_record(Gate(cast.doctor), patients[0], entries(given_name="Typed"))
        bulk.write(plans)
        bulk.commit()
    names = Patient.objects.order_by("record_number").values_list("sort_name", flat=True)
    assert list(names) == ["imported typed", "imported"]
    assert sorted(patients[1].terms.values_list("term", flat=True)) == ["2 imported", "imported 2"]


def test_a_failed_import_removes_what_it_wrote(cast):
    with pytest.raises(ZeroDivisionError), bulk_batch(Gate.operator(), cast.hospital) as bulk:
        bulk.write(list(bulk.plan({"1": entries(sex="f")}).values()))
        raise ZeroDivisionError
    assert not Patient.objects.exists() and not Revision.objects.exists()


def test_undoing_an_import_spares_later_edits(cast):
    batch = add_patients(
        cast.hospital, {n: entries({DAY: {"sbp": "150 mmHg"}}, family_name="A") for n in "12"}
    )
    edited = Patient.objects.get(record_number="1")
    save_record(Gate(cast.doctor), edited, entries({DAY: {"weight": "80 kg"}}))
    undo_import(Gate(cast.doctor), batch)
    assert listed(cast) == [("1", "A")]
    assert (typed(edited, "sbp"), typed(edited, "weight"), typed(edited, "visit")) == ([], ["80"], [""])
    add_patient(cast.hospital, "2", family_name="B")
    assert listed(cast) == [("1", "A"), ("2", "B")]


def test_committing_an_import_searches_no_revisions_unless_somebody_was_erased(cast):
    bulk = killed_import(cast, {"1": entries(family_name="Early")})
    with CaptureQueriesContext(connection) as queries:
        bulk.commit()
    assert [query["sql"] for query in queries if Revision._meta.db_table in query["sql"]] == []
    assert listed(cast) == [("1", "Early")]


def test_a_patient_erased_during_an_import_stays_erased(cast):
    patient = add_patient(cast.hospital, "1")
    gate = Gate.operator()
    with bulk_batch(gate, cast.hospital) as bulk:
        plans = list(bulk.plan({"1": entries(family_name="Late")}).values())
        erase_patient(Gate(cast.doctor), patient.pk)
        bulk.write(plans)
        bulk.commit()
    assert not Revision.objects.exists()
