from functools import partial

import numpy as np
import pytest

from core.errors import UserError
from hospitals.gate import Gate
from mining.analyses.services import repeat_analysis
from mining.models import Analysis
from patients.catalogue.current import current_catalogue
from patients.models import Patient
from patients.records.entries import Entry
from patients.records.save import save_record
from tests.analyses import results
from tests.analyses.results import with_patterns
from tests.fixtures.records import add_patient, add_patients, entries

PLANTED = ["diabetes:yes", "family_history:yes", "hypertension:yes"]
HISTORY = ["diabetes", "family_history", "hypertension", "alcohol", "angina", "stroke", "kidney_disease"]


def fill(hospital, patients, seed=0):
    random, catalogue, records = np.random.default_rng(seed), current_catalogue(), {}
    for number in range(patients):
        has = random.random(len(HISTORY)) < 0.45
        had_attack = random.random() < (0.6 if has[:3].all() else 0.07)
        first = dict(zip(HISTORY, has, strict=True)) | {"age": random.integers(40, 80)}
        visits = {0: first, 2000 if had_attack else 4000: {"heart_attack": had_attack}}
        records[str(number)] = entries(visits, catalogue, sex="fm"[number % 2], family_name=f"Family{number}")
    add_patients(hospital, records)


analyse = partial(results.analyse, kind="utility")


@pytest.mark.parametrize("weights", ["catalogue", "learned"])
def test_a_planted_interaction_comes_first_and_its_echoes_are_folded(cast, weights):
    fill(cast.hospital, 1200)
    patterns = analyse(cast.doctor, cast.hospital, weights=weights).patterns
    assert [p["items"] for p in patterns if p["confirmed"] and not p["folded"]] == [PLANTED]
    assert patterns[0]["items"] == PLANTED
    assert patterns[0]["risk_low"] < 0.6 / 0.07 < patterns[0]["risk_high"]


def test_a_repeat_reuses_the_search_and_equals_a_fresh_run(cast, run_jobs):
    fill(cast.hospital, 400)
    gate, first = Gate(cast.doctor), analyse(cast.doctor, cast.hospital, top=20)
    attacked = list(Patient.objects.filter(attacks=1))
    for patient in attacked[:8]:
        save_record(gate, patient, entries({0: {"stroke": "yes", "alcohol": "no"}}))
    for patient in attacked[8:14]:
        save_record(gate, patient, [Entry("deleted")])
    for changes in ({}, {"min_utility": 12}):
        repeat_analysis(gate, first, changes)
        run_jobs()
        repeated, fresh = (
            with_patterns(Analysis.objects.first()),
            analyse(cast.doctor, cast.hospital, top=20, **changes),
        )
        assert "Updated from an earlier search" in repeated.summary["reuse"]
        assert repeated.patterns == fresh.patterns != first.patterns
        assert repeated.data_version == fresh.data_version != first.data_version


def test_required_and_excluded_findings_shape_every_pattern(cast):
    fill(cast.hospital, 300)
    found = analyse(cast.doctor, cast.hospital, required=["stroke:yes"], excluded=["alcohol:yes"], max_size=2)
    assert {
        tuple(p["items"]) for p in found.patterns if len(p["items"]) > 1 and ">" not in p["items"][0]
    } == {(f"{key}:yes", "stroke:yes") for key in HISTORY if key not in ("stroke", "alcohol")}


def test_a_site_admin_confirms_at_another_hospital_and_sees_no_small_count(cast):
    fill(cast.hospital, 400)
    fill(cast.other_hospital, 300, seed=1)
    found = analyse(cast.site_admin, None, confirm_at=cast.other_hospital.pk, max_size=7)
    assert (found.summary["held_out"], found.patterns[0]["items"]) == (300, PLANTED)
    assert min(pattern["patients"] for pattern in found.patterns) == 11


def test_the_pages_lead_from_a_pattern_to_its_patients_and_back(cast, client_of):
    fill(cast.hospital, 600)
    analysis, client = analyse(cast.doctor, cast.hospital), client_of(cast.doctor)
    listed = client.get(f"/analyses/{analysis.pk}/patterns/0/").context
    assert listed["page"].paginator.count == analysis.patterns[0]["patients"]
    assert not client.get(f"/patients/{listed['rows'][0][0].pk}/patterns/").text  # They had the attack.
    last = client.get(f"/analyses/{analysis.pk}/patterns/0/", {"page": listed["page"].paginator.num_pages})
    panel = client.get(f"/patients/{last.context['rows'][-1][0].pk}/patterns/").context
    assert [pattern["items"] for pattern in panel["patterns"]] == [PLANTED]
    filtered = client.get(analysis.get_absolute_url(), {"show": "all", "item": "stroke:yes"}).context["page"]
    assert filtered and all("stroke:yes" in pattern["items"] for pattern in filtered)
    lines = client.get(f"/analyses/{analysis.pk}/download.csv").text.splitlines()
    assert len(lines) == len(analysis.patterns) + 1


def test_a_saved_cohort_narrows_an_analysis_of_its_own_hospital_only(cast, client_of):
    fill(cast.hospital, 100)
    body = {"name": "Women", "filters": {"sex": "female"}}
    saved = client_of(cast.doctor).post("/api/v1/cohorts/", body, content_type="application/json").json()
    assert analyse(cast.doctor, cast.hospital, saved_cohort=saved["id"]).summary["patients"] == 50
    with pytest.raises(UserError, match="saved_cohort"):
        analyse(cast.outsider, cast.other_hospital, saved_cohort=saved["id"])


def test_short_follow_up_shortens_only_a_horizon_that_nobody_stated(cast, client_of):
    add_patient(cast.hospital, visits={0: {"sbp": "120 mmHg"}, 1200: {"heart_attack": "no"}})
    analysis = analyse(cast.doctor, cast.hospital)
    assert "within 3 years" in analysis.title
    assert "No pattern was found" in client_of(cast.doctor).get(analysis.get_absolute_url()).text
    with pytest.raises(UserError, match="Try a horizon of 3 years"):
        analyse(cast.doctor, cast.hospital, horizon_years=10)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({}, "No patient matches"), ({"top": 0}, "top: Ensure"), ({"tpo": 5}, 'no setting "tpo"')],
)
def test_what_cannot_run_says_why(cast, settings, reason):
    with pytest.raises(UserError, match=reason):
        analyse(cast.doctor, cast.hospital, **settings)


def test_the_page_opens_with_what_the_patients_had_in_common(cast, client_of):
    client = client_of(cast.doctor)
    assert "no patients to ask about" in client.get("/analyses/").text
    fill(cast.hospital, 400)
    assert "no patients to ask about" not in client.get("/analyses/").text
    page = client.get(analyse(cast.doctor, cast.hospital).get_absolute_url())
    assert {finding["name"] for finding in page.context["in_common"][:3]} == {
        current_catalogue().finding_label(finding) for finding in PLANTED
    }
