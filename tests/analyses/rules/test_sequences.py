import pytest

from core.errors import UserError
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
    assert rule["usual"] == 1  # Only the three with an attack were still followed on day 30.
    assert by_rule(analysis)[f"sbp>=high{THEN_ATTACK}"]["lift"] == pytest.approx((3 / 7) / (3 / 15))
    assert counts(analysis)[f"symptoms_findings:any{THEN_ATTACK}"] == (3, 15)
    assert analysis.summary["left_out"] == {"had no dated visit": 1}


def test_a_late_finding_is_measured_against_those_followed_as_late(cast):
    """Chest pain on day 1,000 triples the risk from then on, and yet 30% of everybody have an attack."""
    quiet, well = {0: {"alcohol": "no"}}, {2000: {"heart_attack": "no"}}
    register(
        cast.hospital,
        (24, quiet | {500: ATTACK}),
        (12, quiet | {1000: PAIN, 1500: ATTACK}),
        (28, quiet | {1000: PAIN} | well),
        (6, quiet | {1500: ATTACK}),
        (70, quiet | well),
    )
    rule = by_rule(analyse(cast.doctor, cast.hospital, "sequences", search_all=True))[
        f"chest_pain:yes{THEN_ATTACK}"
    ]
    assert (rule["confidence"], rule["usual"]) == pytest.approx((12 / 40, 18 / 116))
    assert rule["lift_low"] < rule["lift"] == pytest.approx(0.3 * 116 / 18)
    assert not rule["folded"]


def test_that_a_finding_lasts_is_off_the_short_list(cast):
    normal = {"sbp": "120 mmHg"}
    register(cast.hospital, (30, {0: HIGH, 400: HIGH}), (60, {0: normal, 400: normal}))
    found = analyse(cast.doctor, cast.hospital, "sequences", then="anything", search_all=True)
    rule = by_rule(found)["sbp>=high => sbp>=high"]
    assert (rule["lift"], rule["folded"]) == (pytest.approx(3), True)


def test_undated_records_are_refused_with_the_reason(cast):
    register(cast.hospital, (2, {None: HIGH}))
    with pytest.raises(UserError, match="no dated follow-up"):
        analyse(cast.doctor, cast.hospital, "sequences")


def test_the_gap_is_in_days_inclusive_and_any_occurrence_may_meet_it(found):
    assert single_findings(found(max_gap=30)) == {
        f"chest_pain:yes{THEN_ATTACK}": (1, 13),
        f"sbp>=high ; chest_pain:yes{THEN_ATTACK}": (1, 1),
    }
    rule = by_rule(found(max_gap=31))[f"sbp>=high{THEN_ATTACK}"]
    assert (rule["patients"], rule["left_patients"]) == (2, 7)
    # Nobody has an attack within 31 days of day 0, and both who reach day 400 do.
    assert rule["usual"] == pytest.approx(2 / 7)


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
