import json
from importlib import import_module

import numpy as np
import pytest
from django.apps import apps

from core.errors import UserError
from hospitals.gate import Gate
from hospitals.models import AuditEvent, Hospital
from jobs.models import Job
from mining.models import RiskModel
from mining.prediction.assessment import assess
from mining.prediction.card import card_for
from mining.prediction.services import activate_model, score_here, start_training, train_here, withdraw_model
from patients.warehouse.outcomes import Outcome

from .registry import add_model, add_smoker, fill


def in_use(hospital):
    return [model for model in RiskModel.objects.in_use_at(hospital) if not model.starter]


def test_a_shared_model_is_tested_by_hospital_and_tells_other_hospitals_nothing_small(
    cast, client_of, run_jobs
):
    events = fill(cast.hospital, 250, with_ethnicity=True).sum()
    events += fill(cast.other_hospital, 200, seed=1).sum()
    Hospital.objects.filter(pk=cast.other_hospital.pk).update(is_synthetic=True)
    job = client_of(cast.site_admin).post("/api/v1/models/", {"activate": True}, "application/json").json()
    run_jobs()
    model = RiskModel.objects.get(pk=Job.objects.get(pk=job["id"]).result["model"])

    card = model.card
    assert (card["patients"], card["events"], model.is_shared, model.is_synthetic) == (
        450,
        events,
        True,
        True,
    )
    assert 0.68 < model.auroc < 0.85
    assert {predictor["key"] for predictor in card["predictors"]} == {"age", "sex", "sbp", "smoking"}
    assert [row["name"] for row in card["by_hospital"]] == ["Larkfen Hospital", "Morwick Clinic"]
    assert {row["patients"] for row in card["rivals"]} == {450}
    assert len(card["rivals"]) == 6
    pressure = next(term for term in model.scorecard.terms if term.name == "sbp")
    assert all(knot == round(knot) for knot in pressure.points)

    seen = client_of(cast.doctor).get(f"/api/v1/models/{model.pk}/").json()["card"]
    assert "Morwick" not in json.dumps(seen) + client_of(cast.doctor).get(model.get_absolute_url()).text
    assert seen["events"] == 5 * round(events / 5)
    assert "Morwick" in client_of(cast.site_admin).get(model.get_absolute_url()).text


def test_shuffled_outcomes_give_a_model_no_better_than_guessing_that_stays_out_of_use(cast, client_of):
    fill(cast.hospital, 600, shuffle=True)
    model = train_here(Gate(cast.doctor), cast.hospital.pk, activate=True)
    assert model.auroc == pytest.approx(0.5, abs=0.08)
    assert "no better than guessing" in client_of(cast.doctor).get(model.get_absolute_url()).text
    assert not in_use(cast.hospital)


def test_too_few_events_are_refused_with_the_number_needed(cast):
    events = fill(cast.hospital, 40).sum()
    with pytest.raises(UserError, match=f"Only {events} of these 40 .* at least 30 .* so {30 - events} more"):
        train_here(Gate(cast.doctor), cast.hospital.pk)


def test_a_cohort_that_gives_the_answer_away_is_refused(cast):
    with pytest.raises(UserError, match="gives the answer away"):
        start_training(Gate(cast.doctor), cast.hospital.pk, {"had_attack": True})


@pytest.mark.parametrize(
    "body",
    [{"horizon": 5}, {"event": "sbp"}, {"horizon_years": "nan"}, {"date_from": 5}, {"findings": ["x"]}, [1]],
)
def test_the_api_refuses_a_bad_choice(cast, client_of, body):
    assert client_of(cast.doctor).post("/api/v1/models/", body, "application/json").status_code == 400
    assert not Job.objects.exists()


def test_a_hospitals_own_model_comes_first_and_either_kind_can_go_back(cast):
    doctor, admin = Gate(cast.doctor), Gate(cast.site_admin)
    old, new, own = add_model(activated_at=None), add_model(activated_at=None), add_model(cast.hospital)
    for model in (old, new):
        activate_model(admin, model.pk)
    assert (in_use(cast.hospital), in_use(cast.other_hospital)) == ([own], [new])
    withdraw_model(doctor, own.pk)
    assert in_use(cast.hospital) == [new]
    withdraw_model(admin, new.pk)
    assert in_use(cast.hospital) == [old]
    assert AuditEvent.objects.filter(action="model.withdrawn").count() == 2


def test_models_of_different_outcomes_are_in_use_together(cast):
    attack, death = add_model(), add_model(outcome_data=Outcome("death").to_json())
    assert in_use(cast.hospital) == [attack, death]


def test_a_model_of_synthetic_patients_never_scores_real_ones(cast):
    real, synthetic = add_model(), add_model(is_synthetic=True)
    patient = add_smoker(cast.hospital)
    assert [one.model for one in assess(Gate(cast.doctor), patient.pk).estimates if one.now] == [real]
    with pytest.raises(UserError, match="never scores real"):
        score_here(Gate(cast.doctor), cast.hospital.pk, synthetic.pk)
    cast.other_hospital.is_synthetic = True
    assert in_use(cast.other_hospital) == [synthetic]


def test_a_small_group_on_a_shared_card_is_hidden_with_a_second(cast):
    model = add_model()
    counts = {"Under 50": (90, 10), "50-59": (142, 23), "60-69": (168, 61)}
    model.card["by_age"] = [{"name": name, "patients": n, "events": x} for name, (n, x) in counts.items()]
    model.card["left_out"] = [{"reason": "moved", "patients": 3}]
    card = card_for(Gate(cast.doctor), model)
    assert [row.get("events") for row in card["by_age"]] == [None, None, 60]
    assert card["left_out"][0]["patients"] is None
    groups = np.array([[one["patients"], one["observed"]["value"]] for one in model.card["calibration"]])
    assert groups[:, 0].sum() == 500
    assert groups.prod(axis=1).round().min() > 10


def test_a_card_keeps_codes_and_is_worded_when_it_is_read(cast):
    model = add_model(cast.hospital)
    assert "Systolic" not in json.dumps(model.card)
    card = card_for(Gate(cast.doctor), model)
    assert {row["key"]: row["name"] for row in card["predictors"]}["sbp"] == "Systolic pressure"
    assert [row["name"] for row in card["by_sex"]] == ["Female", "Male"]
    assert [row["name"] for row in card["by_age"]] == ["Under 50", "50-59", "60-69", "70 or over"]


def test_the_page_starts_training_or_says_why_not(cast, client_of):
    client = client_of(cast.doctor)
    assert "gives the answer away" in client.post("/models/train/", {"had_attack": "true"}).text
    assert "less than or equal to" in client.post("/models/train/", {"age_min": "900"}).text
    assert client.post("/models/train/", {"sex": "female", "horizon_years": "5"}).status_code == 302
    assert Job.objects.get().parameters["parameters"] == {"horizon_years": ["5"], "sex": ["female"]}


def test_a_training_job_that_waited_through_the_upgrade_still_runs(cast, run_jobs):
    fill(cast.hospital, 400)
    job = start_training(Gate(cast.doctor), cast.hospital.pk, {})
    cohort, outcome = {"age_min": 40, "date_to": "2006-01-01"}, Outcome(horizon_years=8).to_json()
    Job.objects.update(parameters={"cohort": cohort, "outcome": outcome, "activate": False})
    import_module("mining.migrations.0007_model_codes").convert(apps, None)
    run_jobs()
    model = RiskModel.objects.get(job_id=job.pk)
    assert (model.cohort_data, model.outcome_data) == (cohort, outcome)
