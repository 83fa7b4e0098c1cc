import pytest

from tests.analyses.rules.studies import EVERYTHING, analyse, by_rule, counts, register

PAIN, HIGH, ATTACK = {"chest_pain": "yes"}, {"sbp": "150 mmHg"}, {"heart_attack": "yes"}
THEN_ATTACK = " => heart_attack=yes"


@pytest.fixture
def found(cast):
    register(
        cast.hospital,
        (1, {0: HIGH, 30: PAIN, 60: ATTACK}),
        (2, {0: HIGH, 400: HIGH, 431: ATTACK}),
        (4, {0: HIGH | PAIN, 10: {"heart_attack": "no"}}),
        (8, {0: ATTACK, 20: PAIN}),
        (16, {0: HIGH, 5: HIGH}),  # Nobody knows whether these had an attack.
        (1, {None: HIGH}),
    )
    return lambda **settings: analyse(cast.doctor, cast.hospital, "sequences", **EVERYTHING, **settings)


def single_findings(analysis):
    return {rule: figures for rule, figures in counts(analysis).items() if ":any" not in rule}


def test_rules_follow_the_order_of_visits_and_a_finding_may_repeat(found):
    analysis = found()
    assert single_findings(analysis) == {
        f"sbp>=high{THEN_ATTACK}": (3, 7),
        f"chest_pain:yes{THEN_ATTACK}": (1, 13),
        f"sbp>=high ; chest_pain:yes{THEN_ATTACK}": (1, 1),
        f"sbp>=high ; sbp>=high{THEN_ATTACK}": (2, 2),
    }
    rule = by_rule(analysis)[f"sbp>=high ; chest_pain:yes{THEN_ATTACK}"]
    assert rule["text"].endswith("≥ 140 mmHg, later chest pain, then later a heart attack")
    assert rule["lift"] == pytest.approx(1 / (3 / 15))
    assert counts(analysis)[f"symptoms_findings:any{THEN_ATTACK}"] == (3, 15)
    assert analysis.summary["left_out"] == {"had no dated visit": 1}


def test_the_gap_is_in_days_inclusive_and_any_occurrence_may_meet_it(found):
    assert single_findings(found(max_gap=30)) == {
        f"chest_pain:yes{THEN_ATTACK}": (1, 13),
        f"sbp>=high ; chest_pain:yes{THEN_ATTACK}": (1, 1),
    }
    assert counts(found(max_gap=31))[f"sbp>=high{THEN_ATTACK}"] == (2, 7)


def test_rules_may_end_in_anything_or_be_plain_patterns(found):
    anything = counts(found(then="anything"))
    assert anything.items() >= counts(found()).items()
    assert anything["heart_attack=yes => chest_pain:yes"] == (8, 9)
    assert counts(found(then="none"))["sbp>=high ; sbp>=high"] == (18, None)


def test_an_ending_that_nobody_came_to_gives_no_rules(found):
    assert found(then="death=yes").patterns == found(then="stroke:yes").patterns == []


def test_a_diagnosis_happens_once_and_only_to_those_without_it(cast):
    has, lacks = {"hypertension": "yes"}, {"hypertension": "no"}
    register(
        cast.hospital,
        (1, {0: HIGH | lacks, 10: has, 20: has}),
        (2, {0: HIGH | lacks, 10: lacks}),
        (4, {0: HIGH | has, 10: has}),
        (8, {0: lacks, 10: lacks}),
    )
    found = analyse(cast.doctor, cast.hospital, "sequences", then="hypertension:yes", **EVERYTHING)
    assert counts(found) == {"sbp>=high => hypertension:yes": (1, 3)}
    assert found.patterns[0]["usual"] == pytest.approx(1 / 11)
