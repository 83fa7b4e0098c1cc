import json
from pathlib import Path

import pytest

from hospitals.gate import Gate
from mining.models import RiskModel
from mining.prediction import starters
from mining.prediction.assessment import assess
from mining.prediction.services import withdraw_model

from .registry import add_smoker


def starter_risks(cast, record_number, visit):
    patient = add_smoker(cast.hospital, record_number, {"2020-06-01": visit})
    return {
        one.model.starter: one.now.risk for one in assess(Gate(cast.doctor), patient.pk).estimates if one.now
    }


def test_each_starter_answers_only_for_patients_like_those_of_its_table(cast):
    assert starter_risks(cast, "1", {"sbp": "150 mmHg"}) == {}
    exercised = {"chest_pain_type": "atypical", "max_heart_rate": "150 /min"}
    mild = starter_risks(cast, "2", exercised | {"thallium_scan": "normal"})
    severe = starter_risks(cast, "3", exercised | {"thallium_scan": "reversible"})
    assert list(mild) == ["uci-heart"]
    assert mild["uci-heart"] < severe["uci-heart"]
    admitted = {"heart_attack": "yes", "sbp": "100 mmHg"}
    stable = starter_risks(cast, "4", admitted | exercised | {"killip_class": "1"})
    shocked = starter_risks(cast, "5", admitted | {"killip_class": "4"})
    assert list(stable) == ["mi-complications"]
    assert shocked["mi-complications"] > 2 * stable["mi-complications"]


def test_a_starters_card_gives_credit_and_a_withdrawal_lasts(cast, client_of):
    for model in RiskModel.objects.all():
        assert "CC BY 4.0" in client_of(cast.doctor).get(model.get_absolute_url()).text
        withdraw_model(Gate(cast.site_admin), model.pk)
    starters.add_starters()
    assert RiskModel.objects.count() == 2
    assert RiskModel.objects.in_use_at(cast.hospital) == []


def test_the_commands_refit_the_stored_starter_from_its_public_table(cardiomine, public_data):
    for site in ("cleveland", "hungarian", "switzerland", "va"):
        table = public_data / "uci-heart" / f"processed.{site}.data"
        cardiomine("import", table, "--profile", "uci-heart", "--hospital", site, "--create-hospital")
    options = ("--event", "angiographic_disease", "--horizon", 0, "--json")
    model = json.loads(cardiomine("analyse", "prediction", *options).stdout)
    assert (model["card"]["patients"], model["card"]["hospitals"]) == (920, 4)

    refitted = json.loads(cardiomine("models", "export-starter", "uci-heart", model["id"]).stdout)
    stored = json.loads(Path(starters.__file__).with_name("uci-heart.json").read_text())
    weights = [fitted["scorecard_data"]["anywhere"]["weights"] for fitted in (refitted, stored)]
    assert weights[0] == pytest.approx(weights[1], abs=0.05)
    assert refitted["scorecard_data"]["hospitals"] == []

    scored = cardiomine("score", "--hospital", "va", "--model", model["id"], "--top", 3).stdout.splitlines()
    assert [line.split(",")[0] for line in scored] == ["rank", "1", "2", "3"]
