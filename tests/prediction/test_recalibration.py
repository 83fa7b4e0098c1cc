import json
from datetime import timedelta

import numpy as np
import pytest
from click.testing import CliRunner
from django.utils import timezone
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from accounts.models import Letter
from benchmarks.prediction_drift import alarms_in_a_year
from config.cli import cardiomine
from core.errors import UserError
from hospitals.gate import Gate, Use
from jobs.models import Job
from jobs.runner import execute
from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.bayes.recalibration import Recalibrated
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.services import run_analysis_here
from mining.models import CalibrationCheck, RiskModel
from mining.prediction.monitoring import recalibrate_here, watch_models
from patients.catalogue.current import current_catalogue
from tests.fixtures.records import add_patients, entries

from .registry import add_model
from .samples import patients


def test_recalibration_finds_the_new_level_and_slope_and_keeps_the_order_and_the_sums():
    model = NaiveBayes().fit(*patients(3000)[:2])
    rows, _, risk = patients(6000, seed=1)
    rows["hospital"] = ["a", "b"] * 3000
    truth = expit(0.6 * logit(risk) + np.where(rows.hospital == "a", 0.8, -1))
    new = Recalibrated(model.scorecard_).fit(rows, np.random.default_rng(0).random(6000) < truth)
    found, why, at_a = new.predict_proba(rows)[:, 1], new.scorecard_.explain(rows), rows.hospital == "a"
    assert np.abs(found - truth).mean() < 0.025
    assert new.factor_ == pytest.approx(0.6, abs=0.08)
    assert (found[at_a].argsort() == model.predict_proba(rows[at_a])[:, 1].argsort()).all()
    assert expit(why.baseline + why.contributions.sum(axis=1) + why.restraint).tolist() == pytest.approx(
        found
    )
    low, high = new.scorecard_.interval(rows).T
    assert ((low < truth) & (truth < high)).mean() > 0.9


def test_a_year_of_checks_seldom_cries_wolf_and_sees_a_doubled_risk():
    random = np.random.default_rng(0)
    assert sum(alarms_in_a_year(15, 0, 1, random, lost=0.2) for _ in range(40)) <= 2
    assert all(alarms_in_a_year(100, np.log(2), 1, random, months_before=0) for _ in range(5))
    assert alarms_in_a_year(300, 0.4, 0.4, random, months_before=0)


def admit(hospital, year, n, shift=0):
    """Patients of one year, whose log-odds are `shift` above those that `add_model` learnt."""
    rows, _, risk = patients(n, year)
    outcomes = np.random.default_rng(year + 1).random(n) < expit(logit(risk) + shift)
    catalogue, records = current_catalogue(), {}
    for number, (row, had_one) in enumerate(zip(rows.itertuples(), outcomes, strict=True)):
        first = {"sbp": f"{row.sbp:.0f} mmHg", "smoking": "current" if row.smoker == "yes" else "never"}
        records[f"{year}-{number}"] = entries(
            {f"{year}-06-01": first} | ({f"{year + 1}-01-01": {"heart_attack": "yes"}} if had_one else {}),
            catalogue,
            record_number=f"{year}-{number}",
            sex=("female", "male")[number % 2],
            birth_date=f"{year - int(np.clip(row.age, 36, 84))}-01-01",
            followed_for_heart_attack="2025-01-01",
        )
    add_patients(hospital, records)
    return rows.assign(age=rows.age.clip(36, 84).astype(int), sbp=rows.sbp.round()), outcomes


def validate(gate, hospital, **fields):
    scope = gate.scope(hospital and hospital.pk, Use.ANALYSES)
    return run_analysis_here(gate, AnalysisForm(KINDS["validation"], scope, fields))


def test_a_model_drifts_is_tested_and_is_recalibrated(cast, client_of, settings):
    settings.SENDS_MAIL, client, doctor = True, client_of(cast.doctor), Gate(cast.doctor)
    RiskModel.objects.update(activated_at=None)
    admit(cast.hospital, 2005, 100)
    model = add_model(cast.hospital, activated_at=timezone.now() - timedelta(days=2))
    rows, outcomes = admit(cast.hospital, 2006, 200, shift=1.3)

    # The watch leaves out the 100 that it learnt from, and tells the doctors once.
    for _ in range(2):
        watch_models.run_here("Watch")
    check = CalibrationCheck.objects.get()
    assert (check.verdict, check.figures["patients"], check.figures["events"]) == (
        "too_low",
        200,
        outcomes.sum(),
    )
    execute(client.post(f"/api/v1/models/{model.pk}/check/").json()["id"])
    assert [
        one["has_drifted"] for one in client.get(f"/api/v1/models/{model.pk}/checks/").json()["results"]
    ] == [1]
    told = list(Letter.objects.values_list("to", flat=True))
    assert told.count(cast.doctor.email) == 1
    assert not {cast.nurse.email, cast.outsider.email, cast.site_admin.email} & set(told)
    for address in ("/models/", model.get_absolute_url()):
        assert f"Model {model.pk} has drifted at Larkfen" in client.get(address).text

    mixed = validate(doctor, cast.hospital, model=model.pk)
    assert "100 of these 300 patients were in the cohort" in client.get(mixed.get_absolute_url()).text
    options = ["--hospital", cast.hospital.name, "--model", str(model.pk), "--from", "2006-01-01", "--json"]
    later = json.loads(CliRunner().invoke(cardiomine, ["analyse", "validation", *options]).stdout)
    rows["smoking"] = rows.smoker.map({"yes": "current", "no": "never"})
    risks = model.scorecard.risk(rows.drop(columns="dbp").assign(sex=["female", "male"] * 100))
    assert later["overlap"] == 0
    assert later["overall"]["auroc"]["value"] == pytest.approx(roc_auc_score(outcomes, risks))
    assert later["overall"]["observed_over_expected"]["value"] == pytest.approx(outcomes.sum() / risks.sum())

    client.post(f"/models/{model.pk}/recalibrate/", {"date_from": "2006-01-01"})
    execute(Job.objects.get(kind="recalibrate_model").pk)
    new = RiskModel.objects.get(recalibrated_from=model)
    assert new.title == model.title
    assert new.card["overall"]["observed_over_expected"]["value"] == pytest.approx(1, abs=0.05)
    assert RiskModel.objects.in_use_at(cast.hospital) == [model]
    assert f"model {model.pk}</a>" in client.get(new.get_absolute_url()).text
    assert validate(doctor, cast.hospital, model=new.pk).summary["overlap"] == 300
    client.post(f"/models/{new.pk}/activate/")
    assert RiskModel.objects.in_use_at(cast.hospital) == [new]
    assert "has drifted" not in client.get("/models/").text

    # From outside, a few patients of the training cohort are not counted out.
    admit(cast.other_hospital, 2004, 5)
    shared = add_model(cohort_data={"date_to": "2004-12-31"})
    pooled = validate(Gate(cast.site_admin), None, model=shared.pk)
    assert pooled.summary["overlap"] is None
    hidden = {row[0] for row in pooled.blocks[3]["rows"] if row[1] == "hidden"}
    assert hidden == {
        "New to the model",
        "In its training cohort",
        cast.hospital.name,
        cast.other_hospital.name,
    }
    assert recalibrate_here(Gate(cast.site_admin), None, {"model": shared.pk}).scorecard.hospitals == [
        cast.hospital.pk
    ]


def test_a_hospitals_own_model_is_neither_tested_by_outsiders_nor_copied_to_them(cast):
    model = add_model(cast.hospital, cohort_data={"sex": "female"})
    with pytest.raises(UserError, match="There is no model"):
        validate(Gate(cast.outsider), cast.other_hospital, model=model.pk)
    with pytest.raises(UserError, match="recalibrated only there"):
        recalibrate_here(Gate.operator(), cast.other_hospital.pk, {"model": model.pk})
    with pytest.raises(UserError, match="The model is for: Women"):
        validate(Gate(cast.doctor), cast.hospital, model=model.pk, sex="male")
    with pytest.raises(UserError, match="gives the answer away"):
        validate(Gate(cast.doctor), cast.hospital, model=model.pk, had_attack=True)
