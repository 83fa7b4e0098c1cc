"""Findings as thresholds, and what every search for them leaves out or refuses."""

import csv
import io

import pytest

from core.errors import UserError
from hospitals.gate import Gate
from mining.analyses.opening import sentences_of
from mining.analyses.utility.matches import latest_confirmed
from mining.models import Analysis
from patients.catalogue.current import current_catalogue
from patients.records.values import read_entry
from patients.warehouse.cohorts import Cohort
from patients.warehouse.conditions import Condition
from patients.warehouse.findings import Finding
from patients.warehouse.outcomes import Outcome
from tests.analyses.results import analyse
from tests.analyses.rules.studies import by_rule, register

ATTACK, NONE = {2000: {"heart_attack": "yes"}}, {4000: {"heart_attack": "no"}}


def test_a_threshold_is_worded_and_met_in_either_unit(db):
    catalogue, molar = current_catalogue(), dict.fromkeys(["ldl", "hdl"], "mmol/L")
    for code, units, label in [
        ("ldl>=extremely_high", {}, "LDL cholesterol ≥ 190 mg/dL"),
        ("ldl>=extremely_high", molar, "LDL cholesterol ≥ 4.9 mmol/L"),
        ("hdl<=low", molar, "HDL cholesterol < 1 mmol/L (women: 1.3)"),
        ("age>=70", {}, "Age ≥ 70"),
    ]:
        assert Finding.read(code).label(catalogue, units) == label
    assert Finding.read("killip_class>=3").levels(catalogue) == ["3", "4"]
    for key, typed, grade in [
        *(
            ("ldl", "4.9 mmol/L", 3),
            ("ldl", "4.89 mmol/L", 2),
            ("ldl", "190 mg/dL", 3),
            ("ldl", "189.6 mg/dL", 2),
        ),
        *(
            ("ldl", "4.1 mmol/L", 2),
            ("hdl", "1.0 mmol/L", 0),
            ("hba1c", "48 mmol/mol", 2),
            ("hba1c", "75 mmol/mol", 3),
        ),
    ]:
        entry = read_entry(catalogue, key, typed)
        assert catalogue[key].grade(entry.value, "", "male", 50, entry.unit) == grade, typed


def test_a_cohort_that_chooses_by_the_outcome_is_refused(db):
    catalogue, died = current_catalogue(), (Condition.read("discharge_status = died at discharge"),)
    for outcome, cohort in [
        (Outcome(), Cohort(had_attack=True)),
        (Outcome(), Cohort(had_attack=False)),
        (Outcome("diabetes", horizon_years=0), Cohort(findings=("diabetes:yes",))),
        (Outcome("death", "first_attack", 0), Cohort(where=died)),
    ]:
        with pytest.raises(UserError, match="gives the answer away"):
            outcome.in_cohort(cohort, catalogue)
    for outcome, cohort in [
        (Outcome("any_heart_attack", "first_attack"), Cohort(had_attack=True)),
        (Outcome("diabetes"), Cohort(findings=("diabetes:no",))),
    ]:
        assert outcome.in_cohort(cohort, catalogue) == outcome


def test_one_line_has_a_variables_steps_and_treatments_come_only_when_asked_for(cast, client_of):
    cast.hospital.usual_units = {"ldl": "mmol/L"}
    cast.hospital.save()
    kinds = []
    for ldl, attacks, others in [("2.5", 6, 114), ("4.1", 24, 36), ("4.9", 45, 15)]:
        first = {"ldl": f"{ldl} mmol/L"}
        kinds += [(attacks, {0: first | {"statin": "yes"}} | ATTACK), (others - 5, {0: first} | NONE)]
        kinds += [(5, {0: first | {"alcohol": "yes"}} | NONE)]
    register(cast.hospital, *kinds)
    client, general = client_of(cast.doctor), analyse(cast.doctor, cast.hospital, "utility")
    rules = analyse(cast.doctor, cast.hospital, "rules", min_support=1)
    for found in (general, rules):
        (line,) = (each for each in found.patterns if not each["folded"] and not each.get("level"))
        assert "LDL cholesterol ≥ 4.9 mmol/L, 75% of 60" in line["notes"][0]
        assert "statin" not in str(found.patterns)
        assert line["notes"][0] in client.get(found.get_absolute_url()).text

    treated = analyse(cast.doctor, cast.hospital, "utility", treatments=True)
    assert treated.patterns[0]["items"] == ["statin:yes"]
    narrowed = analyse(cast.doctor, cast.hospital, "utility", required=["ldl:very_high"])
    assert narrowed.patterns[0]["patients"] == 120
    assert latest_confirmed(Gate(cast.doctor), cast.hospital.pk)[0] == general

    text = client.get(f"{rules.get_absolute_url()}download.csv").content.decode("utf-8-sig")
    row = {row["Rule"]: row for row in csv.DictReader(io.StringIO(text))}[
        "ldl>=extremely_high => outcome=yes"
    ]
    assert [round(float(row[f"Confidence, {end}"]), 3) for end in ("low", "high")] == [0.628, 0.842]
    assert float(row["Lift, low"]) < float(row["Lift"]) == 2.4 < float(row["Lift, high"])
    assert 'name="lift_low"' in client.get(f"{rules.get_absolute_url()}download.xml").text


def test_rules_say_what_they_dropped_and_take_a_horizon_only_for_an_event(cast, client_of, run_jobs):
    """Short follow-up brings weights, and with them the thresholds are tested only after the search."""
    lost, ill, well = {500: {"heart_attack": "no"}}, {0: {"diabetes": "yes"}}, {0: {"angina": "yes"}}
    register(cast.hospital, (6, ill | ATTACK), (4, ill | lost), (1, well | ATTACK), (9, well | NONE))
    client = client_of(cast.doctor)
    found = analyse(cast.doctor, cast.hospital, "rules", search_all=True)
    assert (found.summary["found"], found.summary["dropped"]) == (2, {"under_threshold": 1})
    assert "1 under a threshold" in client.get(found.get_absolute_url()).text
    everything = analyse(cast.doctor, cast.hospital, "rules", search_all=True, keep_all=True)
    assert set(by_rule(everything)) - set(by_rule(found)) == {"angina:yes => outcome=yes"}

    with pytest.raises(UserError, match="take no horizon"):
        analyse(cast.doctor, cast.hospital, "rules", then="diabetes:yes", horizon_years=5)
    client.post("/analyses/new/rules/", {"is_form": 1, "then": "diabetes:yes", "horizon_years": 5})
    run_jobs()
    assert Analysis.objects.first().parameters == {"then": ["diabetes:yes"]}
    with pytest.raises(UserError, match="gives the answer away"):
        analyse(cast.doctor, cast.hospital, "sequences", had_attack="true")


def test_a_line_says_whether_it_adds_to_the_published_score(cast):
    """The score knows of diabetes, and not of the family."""
    usual = {"age": 55, "bmi": "23 kg/m2", "sbp": "120 mmHg", "smoking": "never", "bp_medicine": "no"}
    kinds = []
    for diabetes, family, attacks in [
        (False, False, 3),
        (True, False, 30),
        (False, True, 30),
        (True, True, 55),
    ]:
        first = {0: usual | {"diabetes": diabetes, "family_history": family}}
        kinds += [(attacks, first | ATTACK), (60 - attacks, first | NONE)]
    register(cast.hospital, *kinds, sex="male")
    found = analyse(cast.doctor, cast.hospital, "utility")
    assert {each["text"]: each["notes"] for each in found.patterns if not each["folded"]} == {
        "Diabetes": ["Not shown to add to the score “Framingham 2008, with BMI”."],
        current_catalogue()["family_history"].label: ["Adds to the score “Framingham 2008, with BMI”."],
    }
    assert not found.summary["no_score"]


def test_a_short_list_without_a_score_says_what_the_records_lack(cast, client_of):
    first = {"age": 55, "sbp": "120 mmHg", "smoking": "never", "bp_medicine": "no"}
    ill, well = ({0: first | {"diabetes": has}} for has in (True, False))
    register(cast.hospital, (30, ill | ATTACK), (10, ill | NONE), (40, well | NONE), sex="male")
    found = analyse(cast.doctor, cast.hospital, "utility")
    assert (
        "needs what most of these records lack: BMI."
        in client_of(cast.doctor).get(found.get_absolute_url()).text
    )


def test_where_everybody_had_the_event_nothing_is_compared(cast, client_of):
    both = {"diabetes": "yes", "hypertension": "yes"}
    register(cast.hospital, (20, {0: both} | ATTACK), (4, {0: {"alcohol": "yes"}} | ATTACK))
    found = analyse(cast.doctor, cast.hospital, "utility")
    page = client_of(cast.doctor).get(found.get_absolute_url())
    assert "nobody to compare them with" in page.text
    assert "held up" not in page.text
    assert not page.context["sentences"]
    assert (found.patterns[0]["text"], found.patterns[0]["verdict"]) == ("Diabetes + Hypertension", None)


def test_confirmed_patterns_that_are_all_trivial_are_not_said_to_have_failed(cast):
    high, normal = (
        {0: {"sbp": "150 mmHg", "hypertension": "yes"}},
        {0: {"sbp": "120 mmHg", "hypertension": "no"}},
    )
    register(cast.hospital, (30, high), (30, normal))
    found = analyse(cast.doctor, cast.hospital, "rules", then="hypertension:yes")
    assert sentences_of(found)[0] == "Among 60 patients, 1 pattern held up, but none is on the short list."
