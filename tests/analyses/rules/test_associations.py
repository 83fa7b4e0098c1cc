import random

import pytest

from core.errors import UserError
from tests.algorithms.frequent import twins
from tests.analyses.rules.studies import (
    EVERYTHING,
    PLANTED,
    analyse,
    by_rule,
    counts,
    register,
    register_planted,
    short_list,
)

DIABETES = {"then": "diabetes:yes", **EVERYTHING}


def test_a_planted_rule_leads_and_its_echoes_are_hidden(cast):
    register_planted(cast.hospital)
    found = analyse(cast.doctor, cast.hospital, "rules")
    assert short_list(found) == [PLANTED]
    assert by_rule(found)[f"alcohol:yes & {PLANTED}"]["folded"]
    assert by_rule(found)[PLANTED]["text"] == (
        "If diabetes and hypertension, then a first heart attack within 10 years"
    )
    assert by_rule(found)[PLANTED]["synergy"] == "more"
    assert analyse(cast.doctor, cast.hospital, "rules").patterns == found.patterns


def test_searching_everybody_equals_the_brute_force_twin(cast):
    chance, keys = random.Random(3), ["alcohol", "angina", "chest_pain", "diabetes", "statin"]
    answers = [{key: chance.random() < 0.5 for key in keys} for _ in range(60)]
    register(cast.hospital, *((1, {0: each}) for each in answers))
    limits = {"min_support": 4, "min_confidence": "0.5", "min_lift": 1, "treatments": True}
    found = analyse(cast.doctor, cast.hospital, "rules", then="anything", search_all=True, **limits)
    expected = twins.rules(
        [[f"{key}:yes" for key in keys if each[key]] for each in answers], 4, 0.5, 1, max_size=4
    )
    assert {rule: figures for rule, figures in counts(found).items() if ":any" not in rule} == {
        f"{' & '.join(left)} => {right[0]}": figures[:2]
        for (left, right), figures in expected.items()
        if len(right) == 1
    }


def test_noise_confirms_nothing(cast):
    register_planted(cast.hospital, 300, risk=0.06)
    found = analyse(cast.doctor, cast.hospital, "rules")
    assert found.patterns
    assert not any(pattern["confirmed"] for pattern in found.patterns)


def test_confidence_allows_for_short_follow_up_and_uses_only_earlier_findings(cast):
    attack = {100: {"heart_attack": "yes", "stroke": "yes"}}
    register(
        cast.hospital,
        (10, {0: {"diabetes": "yes"}} | attack),
        (10, {0: {"diabetes": "yes"}, 4000: {"heart_attack": "no"}}),
        (20, {0: {"diabetes": "yes"}, 500: {"heart_attack": "no"}}),
        (10, {0: {"diabetes": "no"}, 4000: {"heart_attack": "no"}}),
        (20, {0: {"diabetes": "no"}, 500: {"heart_attack": "no"}}),
    )
    (rule,) = analyse(cast.doctor, cast.hospital, "rules", **EVERYTHING).patterns
    assert (rule["patients"], rule["left_patients"]) == (10, 20)
    assert rule["confidence"] == pytest.approx(10 / 40)


@pytest.mark.parametrize(
    ("setting", "exact", "above"),
    [("min_support", "55%", "56%"), ("min_confidence", "11/12", "0.917"), ("min_lift", "55/39", "1.411")],
)
def test_thresholds_are_inclusive_and_a_blank_is_not_a_no(cast, setting, exact, above):
    register(
        cast.hospital,
        (55, {0: {"hypertension": "yes", "diabetes": "yes"}}),
        (5, {0: {"hypertension": "yes", "diabetes": "no"}}),
        (10, {0: {"hypertension": "no", "diabetes": "yes"}}),
        (30, {0: {"hypertension": "no", "diabetes": "no"}}),
        (25, {0: {"hypertension": "yes"}}),
    )
    found = analyse(cast.doctor, cast.hospital, "rules", **DIABETES | {setting: exact})
    assert counts(found) == {"hypertension:yes => diabetes:yes": (55, 60)}
    assert found.outcome is None
    assert not analyse(cast.doctor, cast.hospital, "rules", **DIABETES | {setting: above}).patterns


def test_typed_conditions_respect_units_limits_and_dates(cast):
    latest = {"diabetes": "yes"}
    register(
        cast.hospital,
        (1, {0: {"ldl": "4.9 mmol/L"}, 365: latest}),
        (2, {0: {"ldl": "200 mg/dL"}, 366: latest}),
        (4, {0: {"ldl": ">4.9 mmol/L"} | latest}),
        (8, {0: {"ldl": ">3 mmol/L"} | latest}),
        (16, {0: {"ldl": "<2 mmol/L"} | latest}),
        (32, {0: latest}),
    )
    typed = [
        "LDL above 4.9 mmol/L",
        "ldl ≥ 4,9 mmol/L",
        "LDL under 2 mmol/L",
        "LDL last measured over a year ago",
    ]
    found = counts(
        analyse(cast.doctor, cast.hospital, "rules", **DIABETES, conditions=typed, leave_out="lipids")
    )
    assert {rule.split(" =>")[0]: both for rule, (both, _) in found.items() if "&" not in rule} == {
        "ldl>4.9 mmol/L": 6,
        "ldl>=4.9 mmol/L": 7,
        "ldl<2 mmol/L": 16,
        "ldl:older_than:365": 2,
    }
    assert not any(rule.count("ldl>") > 1 for rule in found)


def test_closed_and_maximal_itemsets_give_fewer_rules(cast):
    both = {"diabetes": "yes", "angina": "yes"}
    register(cast.hospital, (3, {0: both | {"statin": "yes"}}), (2, {0: both}), (1, {0: {"diabetes": "no"}}))
    rules = {
        kind: set(counts(analyse(cast.doctor, cast.hospital, "rules", **DIABETES, itemsets=kind)))
        for kind in ("all", "closed", "maximal")
    }
    assert rules["maximal"] == {"angina:yes & statin:yes => diabetes:yes"}
    assert rules["closed"] - rules["maximal"] == {"angina:yes => diabetes:yes"}
    assert rules["all"] - rules["closed"] == {"statin:yes => diabetes:yes"}


def test_any_finding_may_end_a_rule_but_not_its_own_variable_or_group(cast):
    register(
        cast.hospital,
        (3, {0: {"sbp": "165 mmHg", "diabetes": "yes"}}),
        (2, {0: {"sbp": "145 mmHg", "diabetes": "no"}}),
        (1, {0: {"sbp": "120 mmHg", "diabetes": "no"}}),
    )
    assert counts(analyse(cast.doctor, cast.hospital, "rules", then="anything", **EVERYTHING)) == {
        "sbp>=very_high => diabetes:yes": (3, 3),
        "sbp>=high => diabetes:yes": (3, 5),
        "diabetes:yes => sbp>=very_high": (3, 3),
        "diabetes:yes => sbp>=high": (3, 3),
    }


def test_nothing_of_ten_patients_leaves_a_hospital(cast):
    kinds = [(11, {"angina": "yes"}), (10, {"statin": "yes"})]
    register(cast.hospital, *((count, {0: has | {"diabetes": "yes"}}) for count, has in kinds))
    pooled = analyse(cast.site_admin, None, "rules", **DIABETES)
    assert counts(pooled) == {"angina:yes => diabetes:yes": (11, 11)}
    assert "statin" not in str(pooled.summary)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("rules", {"conditions": "LDL above 4.9"}, "needs its unit"),
        ("rules", {"conditions": "mood above 3"}, '"mood" is not a measurement'),
        ("rules", {"conditions": "LDL is bad"}, "Write one like"),
        ("rules", {"min_confidence": "80"}, "80 is above 1"),
        ("rules", {"then": "anything"}, "No patient of this cohort"),
        ("sequences", {"conditions": "LDL last measured over 2 years ago"}, "each day"),
        ("sequences", {}, "No patient of this cohort"),
        ("star", {"group": "therapy"}, "therapy: Choose the one"),
        ("star", {}, "No patient of this cohort"),
    ],
)
def test_a_refusal_names_its_cause(cast, kind, settings, message):
    with pytest.raises(UserError, match=message):
        analyse(cast.doctor, cast.hospital, kind, **settings)


def test_a_threshold_too_low_stops_with_advice(cast):
    from patients.catalogue.current import current_catalogue

    answers = {v.key: "yes" for v in current_catalogue().recordable if v.kind == "yes_no"}
    register(cast.hospital, (3, {0: answers}), (1, {0: {"diabetes": "no"}}))
    with pytest.raises(UserError, match=r"stopped at its limit.*Raise the threshold"):
        analyse(cast.doctor, cast.hospital, "rules", **DIABETES, max_conditions=10)


@pytest.mark.parametrize(("kind", "right"), [("rules", "outcome=yes"), ("sequences", "heart_attack=yes")])
def test_a_finding_that_only_stands_for_age_is_not_confirmed(cast, kind, right):
    """Within each age, hypertension makes no difference. The old have more of it, and more attacks."""
    records, attack, none = [], {2000: {"heart_attack": "yes"}}, {4000: {"heart_attack": "no"}}
    for age, has_it, attacks, others in [
        (75, "yes", 96, 64),
        (75, "no", 24, 16),
        (45, "yes", 2, 38),
        (45, "no", 8, 152),
    ]:
        first = {0: {"age": age, "hypertension": has_it}}
        records += [(attacks, first | attack), (others, first | none)]
    register(cast.hospital, *records)
    found = by_rule(analyse(cast.doctor, cast.hospital, kind, conditions=["age>=70"]))
    assert found[f"hypertension:yes => {right}"]["lift"] > 1.4
    assert not found[f"hypertension:yes => {right}"]["confirmed"]
    assert found[f"age>=70 => {right}"]["confirmed"]
