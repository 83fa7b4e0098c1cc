import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from core.errors import UserError
from hospitals.gate import Gate
from mining.algorithms.published_scores import published_scores
from mining.models import Prediction, WorkListEntry
from mining.prediction.assessment import assess, try_values
from mining.prediction.explanation import to_percentage_points
from mining.prediction.features import IndexVisits, scoring_rows
from mining.prediction.services import read_work_list, score_here
from mining.prediction.wording import INTENDED_USE, as_frequency, as_percent
from patients.catalogue.current import current_catalogue
from patients.models import Patient
from patients.records.read import read_record
from patients.warehouse.cohorts import Cohort
from patients.warehouse.erase import erase_patient
from patients.warehouse.outcomes import Outcome
from patients.warehouse.snapshot import snapshot_of

from .registry import add_model, add_smoker, fill

VISIT = {"sbp": "170 mmHg", "smoking": "current"}


def estimate(cast, patient, model):
    return next(one for one in assess(Gate(cast.doctor), patient.pk).estimates if one.model == model)


def test_the_risk_is_explained_exactly_and_stored_once_with_its_inputs(cast, client_of):
    model, patient = add_model(), add_smoker(cast.hospital)
    for _ in range(2):
        answer = client_of(cast.doctor).get(f"/api/v1/risks/{patient.pk}/").json()
    found = answer["estimates"][0]
    assert found["low"] < found["risk"] < found["high"]
    assert expit(
        found["baseline_log_odds"] + sum(one["log_odds"] for one in found["contributions"])
    ) == pytest.approx(found["risk"])
    assert {one["name"]: one["value"] for one in found["contributions"]}["Systolic pressure"] == "170 mmHg"
    assert [test["key"] for test in found["missing_tests"]] == ["dbp"]
    assert answer["intended_use"] == INTENDED_USE

    stored = Prediction.objects.get(model=model)
    assert stored.inputs == {
        "age": 62,
        "sex": "male",
        "sbp": 170,
        "smoking": "current",
        "hospital": cast.hospital.pk,
    }
    assert model.scorecard.risk(pd.DataFrame([stored.inputs]))[0] == pytest.approx(found["risk"])


@given(st.lists(st.floats(-3, 3), min_size=1, max_size=30), st.floats(-5, 2))
def test_the_points_shown_add_up_to_the_risk_shown(log_odds, start):
    baseline, risk = float(expit(start)), float(expit(start + sum(log_odds)))
    points = to_percentage_points(np.array(log_odds), baseline, risk)
    assert round(100 * baseline, 1) + points.sum() == pytest.approx(round(100 * risk, 1))
    assert (points * np.array(log_odds) >= -1e-9).all()


@pytest.mark.parametrize(
    ("risk", "percent", "people"),
    [
        (0.123, "12.3%", "12 of 100"),
        (0.004, "0.4%", "4 of 1,000"),
        (1e-5, "under 0.1%", "fewer than 1 of 1,000"),
    ],
)
def test_a_risk_is_worded_both_ways(risk, percent, people):
    assert (as_percent(risk), as_frequency(risk)) == (percent, people)


def test_past_visits_use_only_what_was_known_then(cast):
    visits = {
        "2015-06-01": {"sbp": "120 mmHg"},
        "2018-06-01": {"smoking": "current"},
        "2020-06-01": {"sbp": ">180 mmHg"},
    }
    found = estimate(cast, add_smoker(cast.hospital, visits=visits), add_model())
    assert [(one.inputs["age"], one.inputs["sbp"], one.inputs.get("smoking")) for one in found.history] == [
        (57, 120, None),
        (60, 120, "current"),
        (62, 180, "current"),
    ]
    assert found.now is found.history[-1]
    assert {one.key: one.note for one in found.contributions}["sbp"] == "the reported limit"


def test_an_unseen_answer_is_named(cast):
    model = add_model()
    former = estimate(cast, add_smoker(cast.hospital, visits={"2020-06-01": {"smoking": "former"}}), model)
    assert former.unseen == ["Smoking: former"]


@pytest.mark.parametrize(
    ("model", "patient", "reason"),
    [
        ({}, {"visits": {"2020-06-01": VISIT | {"previous_mi": "yes"}}}, "already had a heart attack"),
        ({}, {"visits": {"2020-06-01": VISIT | {"heart_attack": "yes"}}}, "already had a heart attack"),
        ({}, {"death_date": "2021-01-01"}, "has died"),
        ({}, {"birth_date": "1986-01-01"}, "aged 35 to 85"),
        ({}, {"birth_date": "1985-06-01"}, ""),
        ({"cohort_data": Cohort(sex="female").to_json()}, {}, "is for women"),
        ({"cohort_data": Cohort(age_min=63).to_json()}, {}, "aged 63 or over"),
        ({"cohort_data": Cohort(findings=("diabetes:yes",)).to_json()}, {}, "with: Diabetes"),
        ({"cohort_data": Cohort(findings=("sbp:very_high",)).to_json()}, {}, ""),
        ({"population": {"ages": None, "sexes": ["female"], "needs": []}}, {}, "too few men"),
        (
            {"outcome_data": Outcome("stroke").to_json()},
            {"visits": {"2020-06-01": {"stroke": "yes"}}},
            "already has stroke",
        ),
        (
            {"outcome_data": Outcome("death", "first_attack", 1).to_json()},
            {},
            "with a heart attack on record",
        ),
        (
            {"outcome_data": Outcome("death", "first_attack", 1).to_json()},
            {"visits": {"2020-06-01": VISIT | {"heart_attack": "yes"}, "2021-06-01": {}}},
            "",
        ),
        (
            {"outcome_data": Outcome("death", "first_attack", 1).to_json()},
            {"visits": {"2020-06-01": {"heart_attack": "yes"}, "2021-06-02": {}}},
            "has passed",
        ),
    ],
)
def test_outside_the_population_there_is_a_reason_and_no_number(cast, model, patient, reason):
    found = estimate(cast, add_smoker(cast.hospital, **patient), add_model(**model))
    assert reason in found.outside
    assert (found.now is None) == bool(found.outside) == bool(reason)


def test_what_if_changes_only_what_can_change(cast):
    gate, model, patient = Gate(cast.doctor), add_model(), add_smoker(cast.hospital)
    found = estimate(cast, patient, model)
    scenarios = {scenario.change: scenario.risk for scenario in found.scenarios}
    assert set(scenarios) == {"Systolic pressure: 140 mmHg", "Smoking: never", "All of these"}
    assert scenarios["All of these"] < scenarios["Smoking: never"] < found.now.risk
    typed = try_values(gate, patient.pk, model.pk, {"sbp": "140 mmHg", "smoking": "Never", "dbp": ""})
    assert typed.risk == pytest.approx(scenarios["All of these"])
    for values, message in [
        ({"age": "30"}, "cannot be changed"),
        ({"sbp": "9000"}, "350"),
        ({"sbp": "x"}, "x"),
    ]:
        with pytest.raises(UserError, match=message):
            try_values(gate, patient.pk, model.pk, values)


@pytest.mark.parametrize(
    ("change", "risk", "note"),
    [
        ({}, 0.054, ""),
        ({"ethnicity": "asian"}, 0.054, "too high or too low"),
        ({"diabetes": "unknown"}, None, "Needs: diabetes"),
        ({"hdl": "<50 mg/dL"}, None, "not a limit"),
        ({"sbp": "210 mmHg"}, None, "90 to 200 mmHg"),
        ({"pci": "yes"}, None, "first event only"),
        ({"heart_attack": "yes"}, None, "heart attack"),
    ],
)
def test_published_scores_read_the_record(cast, change, risk, note):
    visit = {"total_cholesterol": "5.508 mmol/L", "hdl": "50 mg/dL", "sbp": "120 mmHg", "smoking": "former"}
    visit |= {"ethnicity": "white", "diabetes": "no", "bp_medicine": "no"}
    patient = add_smoker(cast.hospital, visits={"2013-06-01": visit | change})
    score = assess(Gate(cast.doctor), patient.pk).scores[0]
    assert (score.risk and round(score.risk, 3)) == risk
    assert note in score.note


def test_a_published_score_that_is_shown_is_stored_once_with_its_inputs(cast, client_of):
    visit = VISIT | {"bmi": "31", "diabetes": "no", "bp_medicine": "no"}
    address = f"/api/v1/risks/{add_smoker(cast.hospital, visits={'2020-06-01': visit}).pk}/"
    for _ in range(2):
        scores = client_of(cast.doctor).get(address).json()["scores"]
    (shown,) = (score for score in scores if score["risk"])
    (stored,) = client_of(cast.doctor).get(f"{address}shown/").json()["results"]
    assert (stored["model"], stored["score"], stored["risk"]) == (None, shown["key"], shown["risk"])
    again = published_scores()[stored["score"]].calculate(pd.DataFrame([stored["inputs"]]))
    assert again[0] / 100 == pytest.approx(shown["risk"])


def test_the_work_list_holds_the_highest_risks_as_each_patients_page_gives_them(cast, monkeypatch):
    monkeypatch.setattr("mining.prediction.scoring.PATIENTS_AT_ONCE", 25)
    gate, model, had_attack = Gate(cast.doctor), add_model(), fill(cast.hospital, 60)
    everyone = list(read_work_list(gate, score_here(gate, cast.hospital.pk)))
    monkeypatch.setattr("mining.prediction.work_list.MOST_PER_DOCTOR", 2)
    Patient.objects.filter(pk__in=[entry.patient_id for entry in everyone[-3:]]).update(doctor=cast.doctor)
    work_list = score_here(gate, cast.hospital.pk, size=5)
    own = read_work_list(gate, work_list, only_own=True)
    assert [(each.rank, each.risk) for each in own] == [(each.rank, each.risk) for each in everyone[-3:-1]]
    entries = list(read_work_list(gate, work_list))
    assert [entry.risk for entry in entries] == sorted((entry.risk for entry in everyone), reverse=True)[:5]
    assert work_list.left_out["The patient has already had a heart attack."] == had_attack.sum()
    assert len(everyone) == work_list.scored == 60 - sum(work_list.left_out.values())

    stored = Prediction.objects.count()
    assert estimate(cast, entries[0].patient, model).now.risk == pytest.approx(entries[0].risk)
    assert Prediction.objects.count() == stored + 1  # The earlier visit; the latest is already there.

    erase_patient(gate, entries[0].patient_id)
    for table in (Prediction, WorkListEntry):
        assert not table.objects.filter(patient_id=entries[0].patient_id).exists()


def test_an_attack_in_the_registry_is_history_at_later_visits(cast):
    patient = add_smoker(cast.hospital, visits={"2019-06-01": {"heart_attack": "yes"}, "2020-06-01": VISIT})
    with snapshot_of([read_record(patient.pk)], cast.hospital.pk, current_catalogue()) as snapshot:
        features = IndexVisits(snapshot, scoring_rows(snapshot, "first_visit", latest_only=False)).features
    assert (features["previous_mi"] == "yes").tolist() == [False, True]


def test_a_hospital_with_nobody_to_score_gets_an_empty_list(cast, client_of):
    add_model()
    assert score_here(Gate(cast.doctor), cast.hospital.pk).scored == 0
    assert "Nobody to list" in client_of(cast.doctor).get("/work-list/").text
