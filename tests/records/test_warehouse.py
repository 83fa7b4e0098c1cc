from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pyarrow.parquet as pq
import pytest
from django import forms
from filelock import FileLock
from pytest_django.asserts import assertHTMLEqual

from benchmarks.servers import wait_until
from hospitals.gate import Gate, Use
from patients.catalogue.current import current_catalogue
from patients.forms.cohort import Picker
from patients.models import Patient, Variable
from patients.records.dates import When
from patients.records.entries import Entry
from patients.records.record import Record
from patients.records.save import save_record
from patients.records.values import read_entry
from patients.warehouse import files, refresh
from patients.warehouse.cohorts import Cohort
from patients.warehouse.erase import erase_patient
from patients.warehouse.files import cache_folder
from patients.warehouse.inputs import features_at, findings_at
from patients.warehouse.labels import FollowUpTooShort, label
from patients.warehouse.outcomes import Outcome
from patients.warehouse.snapshot import open_snapshot, snapshot_of
from tests.fixtures.records import add_patient, add_patients, entries


def snapshot_at(hospital, cohort=Cohort()):  # noqa: B008
    return open_snapshot(Gate.operator().scope(hospital.pk, Use.ANALYSES), cohort)


def levels(hospital):
    with snapshot_at(hospital) as snapshot:
        return [level for (level,) in snapshot.rows("SELECT level FROM facts ORDER BY patient")]


def test_a_snapshot_follows_edits_and_new_cut_points(cast, monkeypatch):
    monkeypatch.setattr(files, "PATIENTS_PER_PART", 2)
    add_patients(cast.hospital, {number: entries({0: {"sbp": "150 mmHg"}}) for number in "123"})
    assert levels(cast.hospital) == ["high"] * 3
    save_record(Gate(cast.doctor), Patient.objects.get(record_number="2"), entries({0: {"sbp": "120 mmHg"}}))
    add_patient(cast.hospital, "4", {0: {"sbp": "185 mmHg"}})
    assert levels(cast.hospital) == ["high", "normal", "high", "extremely_high"]

    sbp = Variable.objects.get(key="sbp")
    sbp.cuts = {"any": {"high": 160}}
    sbp.save()
    assert levels(cast.hospital) == ["normal", "normal", "normal", "high"]


def test_any_run_of_saves_gives_the_rows_of_a_fresh_snapshot(cast, monkeypatch):
    monkeypatch.setattr(files, "PATIENTS_PER_PART", 3)
    monkeypatch.setattr(files, "MOST_RECENT", 3)
    random, pressures = np.random.default_rng(1), {}
    for _ in range(25):
        for number in map(str, random.choice(10, random.integers(1, 4), replace=False)):
            patient = Patient.objects.filter(record_number=number).first()
            visits = {0: {"sbp": f"{(pressure := int(random.integers(90, 200)))} mmHg"}}
            if not patient:
                pressures[add_patient(cast.hospital, number, visits).pk] = pressure
            elif random.random() < 0.15:
                erase_patient(Gate(cast.doctor), patient.pk)
                del pressures[patient.pk]
            else:
                save_record(Gate(cast.doctor), patient, entries(visits))
                pressures[patient.pk] = pressure
        with snapshot_at(cast.hospital) as snapshot:
            found = snapshot.rows("SELECT patient, value FROM facts JOIN patients USING (patient) ORDER BY 1")
        assert found == sorted(pressures.items())


def test_an_erased_patient_is_in_no_file(cast, settings):
    kept, erased = (add_patient(cast.hospital, number, {0: {"sbp": "150 mmHg"}}) for number in "12")
    levels(cast.hospital)
    save_record(Gate(cast.doctor), erased, entries({0: {"sbp": "120 mmHg"}}))
    levels(cast.hospital)
    erase_patient(Gate(cast.doctor), erased.pk)
    parts = (settings.SNAPSHOT_ROOT / str(cast.hospital.pk)).rglob("*.facts")
    assert [pq.read_table(part)["patient"].to_pylist() for part in parts] == [[kept.pk]]


def test_a_cohort_sets_the_index_visit_and_matches_findings_there(cast):
    visits = {0: {"age": 48, "diabetes": "yes", "chest_pain": "yes"}, 1000: {"sbp": "150 mmHg"}}
    add_patient(cast.hospital, visits=visits, sex="f")

    def index_days(**filters):
        with snapshot_at(cast.hospital, Cohort(**filters)) as snapshot:
            return [day for (day,) in snapshot.rows("SELECT index_day FROM patients")]

    assert index_days(sex="female") == [0]
    assert index_days(sex="male") == index_days(findings=("sbp:high",)) == []
    assert index_days(age_min=50, findings=("diabetes:yes", "sbp:high", "sbp:very_high")) == [1000]
    assert index_days(age_min=50, findings=("chest_pain:yes",)) == []


def test_labels_and_inputs_use_only_what_was_known_at_the_index(cast):
    first = {"age": 50, "sbp": "165 mmHg", "hs_troponin_t": "<5 ng/L", "smoking": "never", "pci": "yes"}
    records = {
        "attack": entries({0: first, 3652: {"heart_attack": "yes", "ldl": "200 mg/dL"}}, sex="m"),
        "late attack": entries({0: {"diabetes": "yes"}, 3653: {"heart_attack": "yes"}}),
        "died": entries({0: {"heart_attack": "no"}}, death_date=100),
        "history": entries({0: {"previous_mi": "yes"}}, followed_for_heart_attack=5000),
        "came with one": entries({0: {"heart_attack": "yes"}}),
        "nobody said": entries({0: {}, 5000: {}}),
    }
    add_patients(cast.hospital, records)
    with snapshot_at(cast.hospital) as snapshot:
        labels = label(snapshot, Outcome())
        features, findings = features_at(snapshot, labels.rows), findings_at(snapshot, labels.rows)
        same_visit = label(snapshot, Outcome(horizon_years=0))
    assert labels.rows.event.tolist() == [True, False, False]
    assert labels.left_out == {"had already had the event": 2, "were not followed up for the event": 1}
    assert features.iloc[0].dropna().to_dict() == {
        "age": 50,
        "sex": "male",
        "sbp": 165,
        "hs_troponin_t": 2.5,
        "smoking": "never",
    }
    assert findings.names == ["age>=50", "diabetes:yes", "sbp>=high", "sbp>=very_high"]
    assert (findings.items.tolist(), findings.offsets.tolist()) == ([0, 2, 3, 1], [0, 3, 4, 4])
    assert findings.distances.tolist() == [1, 1, 1, 2]
    assert same_visit.rows.event.tolist() == [False, False, False, True]


def test_a_death_without_a_date_is_not_said_to_have_come_before_the_index(cast):
    records = {"undated": entries({0: {}}, death_date=None), "dated": entries({0: {}}, death_date=100)}
    add_patients(cast.hospital, records)
    with snapshot_at(cast.hospital) as snapshot:
        assert label(snapshot, Outcome("death")).left_out == {"had the event on an unknown date": 1}


def test_weights_undo_the_bias_of_follow_up_that_ends_early(cast):
    random, catalogue = np.random.default_rng(1), current_catalogue()
    onsets, lost = random.exponential(15_000, 3000).astype(int) + 1, random.integers(1, 5500, 3000)
    records = {
        str(number): entries({0: {}, int(min(onset, end)): {"heart_attack": onset <= end}}, catalogue)
        for number, (onset, end) in enumerate(zip(onsets, lost, strict=True))
    }
    add_patients(cast.hospital, records)
    with snapshot_at(cast.hospital) as snapshot:
        labels = label(snapshot, Outcome())
        with pytest.raises(FollowUpTooShort, match="horizon of 13 years"):
            label(snapshot, Outcome(horizon_years=20))
    assert labels.rows.event.mean() > 0.3
    assert labels.rate == pytest.approx((onsets <= 3652).mean(), abs=0.02)


def test_a_practice_is_pooled_only_in_its_verified_version(cast):
    patient = add_patient(cast.practice, visits={0: {"sbp": "150 mmHg"}})
    add_patient(cast.practice, "unverified", {0: {"sbp": "80 mmHg"}})
    Patient.objects.filter(pk=patient.pk).update(verified_version=1)
    save_record(Gate(cast.independent), patient, entries({0: {"sbp": "120 mmHg"}}))
    with open_snapshot(Gate(cast.site_admin).scope(None, Use.CHARTS)) as snapshot:
        assert snapshot.rows("SELECT value FROM facts") == [(150,)]


def test_the_picker_writes_what_a_multiple_select_would():
    picker, plain = Picker(), forms.SelectMultiple({"data-picker": ""})
    picker.choices = plain.choices = [(1, "<b>St Anne's</b>"), ('a"b', "A & B"), ("c", "C")]
    assertHTMLEqual(*(widget.render("x", [1, "c"], {"id": "y"}) for widget in (picker, plain)))


def test_what_is_known_on_a_day_is_the_latest_fact_that_has_not_ended(cast):
    random, catalogue = Random(1), current_catalogue()
    answers = {
        "sbp": ["120 mmHg", "<120 mmHg", "170 mmHg"],
        "statin": ["yes", "no"],
        "breathlessness": ["yes", "no"],
    }

    def fact():
        key, day = random.choice([*answers]), random.choice([None, 0, 1, 2, 3])
        end = random.choice([None, None, day + 1]) if key == "statin" and day is not None else None
        said = read_entry(catalogue, key, random.choice(answers[key]), When("u" if day is None else "r", day))
        return said._replace(time=random.choice(["", "08:00"]), source_id=random.choice("ab"), end_day=end)

    def expected(record, key, on):
        lasts = key != "breathlessness"
        so_far = [
            (not (e.end_day is not None and e.end_day < on), e.day or 0, e.time, estimate(e))
            for e in record.by_variable.get(key, [])
            if e.day == on or (lasts and None not in (e.day, on) and e.day < on)
        ]
        return [(record.patient_id, on, key, max(so_far)[0] * max(so_far)[3])] if so_far else []

    def estimate(entry):
        return entry.text == "yes" if entry.value is None else entry.value / (2 if entry.comparator else 1)

    number = Entry("record_number", text="1")
    records = [Record(patient).after([number, *(fact() for _ in range(8))]) for patient in range(200)]
    days = "(SELECT patient, unnest([NULL, 0, 1, 2, 3, 4]) AS index_day FROM patients)"
    with snapshot_of(records, 1, catalogue) as snapshot:
        known = snapshot.rows(
            f"SELECT patient, index_day, variable, estimate FROM ({snapshot.known_at(days)})"
        )
    cases = product(records, answers, [None, *range(5)])
    assert Counter(known) == Counter(row for case in cases for row in expected(*case))


def test_a_large_refresh_keeps_no_request_waiting(transactional_db, cast, client, monkeypatch, settings):
    settings.MINING_THREADS = 2
    monkeypatch.setattr(refresh, "MOST_PATIENTS_AWAITED", 2)
    monkeypatch.setattr(refresh, "FEWEST_WHEN_INTERACTIVE", 2)
    add_patients(cast.hospital, {number: entries({0: {"sbp": "150 mmHg"}}) for number in "123"})
    client.force_login(cast.doctor)
    page, call = client.get("/reports/"), client.get("/api/v1/reports/gender/")
    assert (page.status_code, page["Refresh"]) == (202, "3")
    assert "Preparing the figures" in page.text
    assert (call.status_code, call["Retry-After"]) == (503, "3")
    wait_until(lambda: client.get("/reports/").status_code == 200)
    assert levels(cast.hospital) == ["high"] * 3


def test_pages_do_not_queue_behind_a_refresh_in_another_process(transactional_db, cast, client, monkeypatch):
    monkeypatch.setattr(refresh, "MOST_AWAITED_BY_A_PAGE", 2)
    monkeypatch.setattr(refresh, "PAGE_WAIT_SECONDS", 0.01)
    add_patients(cast.hospital, {number: entries({0: {"sbp": "150 mmHg"}}) for number in "123"})
    client.force_login(cast.doctor)
    with FileLock(cache_folder(cast.hospital.pk) / "live.lock"):
        assert [client.get("/reports/gender/").status_code for _ in range(2)] == [202, 202]
    assert client.get("/api/v1/reports/gender/").status_code == 200
    assert client.get("/reports/gender/").status_code == 200
