import pytest

from core.errors import UserError
from mining.analyses.opening import sentences_of
from patients.catalogue.current import current_catalogue
from patients.records.values import read_entry
from tests.analyses.rules.studies import analyse, by_rule, register, short_list
from tests.fixtures.records import add_patients, entries, when

HIGH, NORMAL = {"sbp": "150 mmHg"}, {"sbp": "120 mmHg"}
PLAIN = {"group": "none", "min_support": 1, "count": "facts"}


def facts(cast, **settings):
    found = analyse(cast.doctor, cast.hospital, "star", **PLAIN | settings)
    return {rule: pattern["facts"] for rule, pattern in by_rule(found).items()}


def test_one_much_tested_patient_makes_no_pattern_unless_facts_are_counted(cast):
    register(cast.hospital, (1, dict.fromkeys(range(9), HIGH)), (3, {0: {"chest_pain": "yes"}}))
    by_patient = analyse(cast.doctor, cast.hospital, "star", group="none", min_support=2)
    assert short_list(by_patient) == ["chest_pain:yes"]
    assert facts(cast, min_support=2) == {"sbp>=high": 9, "chest_pain:yes": 3, "symptoms_findings:any": 12}


def test_repeats_on_one_day_are_averaged_and_then_graded(cast):
    repeats = [
        read_entry(current_catalogue(), "sbp", f"{value} mmHg", when(0))._replace(time=time)
        for time, value in (("08:00", 110), ("09:00", 190), ("10:00", 120))
    ]
    add_patients(cast.hospital, {"1": entries({0: {}, 1: NORMAL}) + repeats})
    assert facts(cast) == {"sbp>=high": 1}
    assert facts(cast, normal_results=True) == {"sbp>=high": 1, "sbp:normal": 1}


def test_the_nearest_staging_result_is_active_for_500_days_either_side(cast):
    stages = {1000: {"angiographic_disease": "no"}, 1300: {"angiographic_disease": "yes"}}
    register(cast.hospital, (1, dict.fromkeys([499, 500, 1100, 1200, 1750, 1800, 1801], HIGH) | stages))
    staged = "sbp>=high & stage=angiographic_disease"
    assert facts(cast, stage="angiographic_disease") == {
        "sbp>=high": 7,
        f"{staged}:no": 2,
        f"{staged}:yes": 3,
    }
    assert facts(cast, stage="angiographic_disease", stage_days=100)[f"{staged}:yes"] == 1


def test_each_fact_knows_whether_it_fell_during_the_therapy(cast):
    course = read_entry(current_catalogue(), "statin", "yes", when(10))._replace(end_day=20)
    visits = dict.fromkeys([9, 10, 20, 21, 45, 60], HIGH) | {40: {"statin": "yes"}, 50: {"statin": "no"}}
    add_patients(cast.hospital, {"1": [*entries(visits), course]})
    assert facts(cast, therapy="statin") == {
        "sbp>=high": 6,
        "during=statin & sbp>=high": 3,
        "outside=statin & sbp>=high": 3,
    }


def test_the_patient_date_and_hospital_are_dimensions(cast):
    cast.hospital.name = "St Ada & St Bo; #2 => East"
    cast.hospital.save()
    register(cast.hospital, (11, {"2020-05-01": HIGH}), sex="female", birth_date="1958-09-20")
    register(cast.other_hospital, (11, {"2021-05-01": HIGH}), sex="male", birth_date="1950-01-01")
    found = analyse(cast.site_admin, None, "star", group="none", max_conditions=5)
    assert {frozenset(pattern["steps"][0]) for pattern in found.patterns if len(pattern["items"]) > 7} == {
        frozenset(["Systolic pressure ≥ 140 mmHg", *circumstances])
        for circumstances in (
            ["Female", "Aged 60 to 69", "In 2020", f"At {cast.hospital.name}"],
            ["Male", "Aged 70 to 79", "In 2021", "At Morwick Clinic"],
        )
    }


def test_groups_stand_side_by_side(cast):
    pain, sweat, sick = ({key: "yes"} for key in ("chest_pain", "sweating", "nausea"))
    register(
        cast.hospital,
        (4, {0: pain | sweat | HIGH | {"heart_attack": "stemi"}}),
        (2, {0: pain | HIGH | {"heart_attack": "nstemi"}}),
        (3, {0: sick | HIGH | {"heart_attack": "no"}}),
        (1, {0: pain | {"heart_attack": "no"}}),
        (5, {0: sweat}),
    )
    found = analyse(cast.doctor, cast.hospital, "star", min_support="50%", search_all=True)
    assert [(group["label"], group["count"]) for group in found.summary["groups"]] == [
        ("No heart attack", 4),
        ("NSTEMI", 2),
        ("STEMI", 4),
    ]
    assert {each["rule"]: [group["share"] for group in each["groups"]] for each in found.patterns} == {
        "sweating:yes => attack_type=stemi": [0, 0, 1],
        "nausea:yes => attack_type=none": [0.75, 0, 0],
    }
    stemi_first = analyse(cast.doctor, cast.hospital, "star", baseline="stemi")
    assert stemi_first.summary["groups"][0]["label"] == "STEMI"
    with pytest.raises(UserError, match="The groups are: NSTEMI; No heart attack; STEMI"):
        analyse(cast.doctor, cast.hospital, "star", baseline="angina")


def test_a_result_is_typical_where_it_is_commonest_among_those_who_had_the_test(cast):
    kinds = []
    for attack, high, normal, weighed in (("stemi", 56, 44, 10), ("nstemi", 95, 5, 10), ("no", 5, 95, 100)):
        results = [HIGH] * high + [NORMAL] * normal
        for number, result in enumerate(results):
            bmi = {"bmi": 32 if number % 5 else 22} if number < weighed else {}
            kinds.append((1, {0: result | bmi | {"heart_attack": attack}}))
    register(cast.hospital, *kinds)
    found = analyse(cast.doctor, cast.hospital, "star")
    assert short_list(found) == ["sbp>=high => attack_type=nstemi"]
    assert "95% of the tested patients in the group “NSTEMI”, against 56% in" in sentences_of(found)[1]
    assert not [rule for rule in by_rule(found) if "bmi" in rule or rule.endswith("=stemi")]


def test_a_real_difference_is_confirmed_and_small_counts_are_hidden_from_outside(cast):
    raised, normal = {"hs_troponin_t": "900 ng/L"}, {"hs_troponin_t": "5 ng/L"}
    register(
        cast.hospital,
        (40, {0: raised | {"heart_attack": "stemi"}}),
        (40, {0: normal | {"heart_attack": "no"}}),
    )
    register(cast.other_hospital, (3, {0: {"hs_troponin_t": "900 ng/L", "heart_attack": "no"}}))
    found = analyse(cast.site_admin, None, "star")
    troponin = by_rule(found)["hs_troponin_t>=very_high => attack_type=stemi"]
    assert troponin["confirmed"]
    assert troponin["folded"]  # It is how a heart attack is defined.
    assert troponin["groups"][0] == {"label": "No heart attack", "count": None, "share": None}


def test_a_result_that_adds_nothing_to_its_circumstances_is_hidden(cast):
    attack, well = {"heart_attack": "stemi"}, {"heart_attack": "no"}
    kinds = [(10, "male", attack), (1, "male", well), (1, "female", attack), (10, "female", well)]
    people = [
        entries({0: result | outcome}, sex=sex)
        for count, sex, outcome in kinds
        for result in [HIGH, NORMAL] * count
    ]
    add_patients(cast.hospital, {str(number): each for number, each in enumerate(people)})
    found = analyse(cast.doctor, cast.hospital, "star", min_support="30%", search_all=True)
    assert by_rule(found)["sbp>=high & sex=male => attack_type=stemi"]["folded"]
    assert short_list(found) == []
