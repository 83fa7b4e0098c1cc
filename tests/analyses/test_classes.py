"""Latent classes on the records: by page and API, on a patient's page, and outside the hospital."""

import numpy as np
import pytest

from core.errors import UserError
from mining.analyses.baseline.columns import Column
from mining.analyses.classes.indicators import BLANK, Indicator
from mining.analyses.export import as_json, as_text, blocks_of
from mining.models import Analysis
from patients.catalogue.current import current_catalogue
from tests.analyses.results import analyse
from tests.fixtures.records import add_patient, add_patients, entries

ILL = ("diabetes", "hypertension", "angina", "kidney_disease", "heart_failure")


def register_classes(hospital, contrast, patients=300):
    """Every third patient is of the ill class, and a half of those die."""
    random, records = np.random.default_rng(4), {}
    catalogue = current_catalogue()
    for number in range(patients):
        is_ill = number % 3 == 0
        chance = 0.5 + (contrast if is_ill else -contrast)
        first = {key: random.random() < chance for key in ILL if random.random() < 0.9}
        first |= {
            "age": int(random.normal(60 + 30 * (chance - 0.5), 7)),
            "ldl": f"{random.lognormal(1, 0.4):.1f} mmol/L",
        }
        end = {"death_date": 500} if number % 6 == 0 or number % 150 == 1 else {"last_known_alive": 4000}
        records[str(number)] = entries({0: first}, catalogue, **end)
    add_patients(hospital, records)


def table(analysis, title):
    return next(
        each["chart"] for each in blocks_of(analysis) if "chart" in each and each["chart"].title == title
    )


def test_planted_classes_are_named_compared_and_shown_on_a_patients_page(cast, client_of, run_jobs):
    register_classes(cast.hospital, 0.33)
    doctor, panel = client_of(cast.doctor), "/patients/{}/class/".format
    ill = add_patient(cast.hospital, "ill", {0: dict.fromkeys(ILL, "yes") | {"age": 75}})
    unknown = add_patient(cast.hospital, "unknown", {0: {"diabetes": "yes"}})
    assert not doctor.get(panel(ill.pk)).text.strip()
    assert "What kinds of patient do we have?" in doctor.get("/analyses/").text
    doctor.post("/analyses/new/classes/", {"is_form": 1})
    run_jobs()
    analysis = Analysis.objects.get()
    document = doctor.get(f"/api/v1/analyses/{analysis.pk}/").json()
    assert (document["classes"], document["shares"]) == (2, pytest.approx([2 / 3, 1 / 3], abs=0.03))
    name = document["summary"]["names"][1]
    assert len(name.split(", ")) == 3 and "no " not in name and "LDL" not in name
    assert [row[4][:6] + row[5][:3] for row in table(analysis, "The classes").rows] == ["StableYes"] * 2
    well, worse = table(analysis, "Death within 10 years, by class").plot.series[0].values
    assert well.high < 10 and worse.low < 50 < worse.high
    assert name in doctor.get(analysis.get_absolute_url()).text
    assert f"<strong>{name}</strong> (class 2), with a chance of 99%" in doctor.get(panel(ill.pk)).text
    assert not doctor.get(panel(unknown.pk)).text.strip()
    assert as_json(analyse(cast.doctor, cast.hospital, "classes"))["blocks"] == document["blocks"]

    pooled = analyse(cast.site_admin, None, "classes")
    assert "model" not in pooled.summary
    assert all(row[1] % 5 == 0 for row in table(pooled, "The classes").rows)
    assert [str(each) for each in table(pooled, "Death within 10 years, by class").plot.series[0].values] == [
        "hidden"
    ] * 2
    assert "commonest" not in as_text(pooled)


def test_a_class_that_does_not_return_in_held_out_patients_is_not_to_be_relied_on(cast, monkeypatch):
    register_classes(cast.hospital, 0.33, 120)
    monkeypatch.setattr(
        "mining.algorithms.classes.stability.first_that_holds",
        lambda _rows, fits, *_: (fits[0], (np.array([0.9, 0.9]), np.array([0.9, 0.5]))),
    )
    analysis = analyse(cast.doctor, cast.hospital, "classes", classes=2)
    assert "Do not rely on class 2," in as_text(analysis)
    assert analysis.summary["model"]["is_stable"] == [True, False]


def test_patients_with_no_structure_are_one_class_and_refusals_give_a_way_on(cast):
    register_classes(cast.hospital, 0, 120)
    assert "120 patients form one class" in as_text(analyse(cast.doctor, cast.hospital, "classes"))
    for settings, reason in [
        ({"variables": ["age", "ldl", "sbp"]}, "Systolic pressure is the same in all"),
        ({"variables": ["age", "ldl"]}, "Classes need 3 characteristics"),
        ({"variables": ["age", "ldl", "death"]}, "death"),
        ({"age_min": 68}, "Too few patients"),
        ({"classes": 8}, "Ask for fewer classes"),
    ]:
        with pytest.raises(UserError, match=reason):
            analyse(cast.doctor, cast.hospital, "classes", **settings)


def test_a_number_that_is_the_same_in_everybody_is_one_category():
    ages = Column("age", "Age", np.array([84.0, 84.0, np.nan]))
    assert Indicator.of(ages).codes(ages).tolist() == [0, 0, BLANK]
