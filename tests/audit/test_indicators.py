from datetime import date

import numpy as np
import pandas as pd
import pytest

from hospitals.gate import Gate, Use
from mining.algorithms.grace import grace_points, grace_risk
from patients.catalogue.current import current_catalogue
from patients.records.record import Record
from reports.audit.deaths import deaths_of
from reports.audit.engine import judge_record, open_audit, verdicts
from reports.audit.indicators import INDICATORS, STATES
from reports.audit.selection import Selection
from tests.audit import in_pandas
from tests.audit.admissions import admit, admit_each, generate
from tests.fixtures.records import entries
from tests.warehouse.stays import stay

pytestmark = pytest.mark.django_db


def audit_of(hospital, *selection):
    return open_audit(Gate.operator().scope(hospital.pk, Use.CHARTS), *selection)


def tallied(states):
    return {key: [int((column == state).sum()) for state in STATES] for key, column in states.items()}


def listed(counts):
    return {key: [getattr(each, state) for state in STATES] for key, each in counts.items()}


def judged(day="2025-05-01", **values):
    record = Record(1).after([*entries(record_number="1"), *stay(day, **values)])
    (found,) = judge_record(record, 1, current_catalogue()).values()
    return {each.indicator.key: (each.state, each.lacks) for each in found}


def test_every_figure_equals_an_independent_count_in_pandas(cast):
    made = admit(cast.hospital, generate(900))
    expected = in_pandas.states(made)
    assert all(min(numbers) > 0 for numbers in tallied(expected.drop(columns="troponin_6h")).values())
    quarters = pd.to_datetime(made.day).dt.to_period("Q").astype(str).str.replace("Q", "-Q")
    with audit_of(cast.hospital) as audit:
        assert listed(audit.counts) == tallied(expected)
        by_quarter = {period.name: listed(each) for period, each in audit.by_period("quarter").items()}
        assert by_quarter == {name: tallied(rows) for name, rows in expected.groupby(quarters)}
        assert listed(audit.over(Selection.of_period("2025-Q3")).counts) == by_quarter["2025-Q3"]
        one_day = audit.during(date(2025, 7, 1), date(2025, 7, 1))
        assert listed(one_day.counts) == tallied(expected[made.day == date(2025, 7, 1)])

        hour = made.arrived_at.dt.tz_convert("Europe/London").dt.hour
        old_at_night = audit.over(Selection(groups={"hours": "night", "age": "from-80"}))
        assert listed(old_at_night.counts) == tallied(
            expected[((hour < 8) | (hour >= 20)) & (made.age >= 80)]
        )

        items = expected[in_pandas.OPPORTUNITIES][made.discharge_status.isin(["home", "care"])].to_numpy()
        met, missed = (items == "met").sum(), (items == "missed").sum()
        assert audit.counts["composite_opportunity"].rate.value == pytest.approx(100 * met / (met + missed))

        risk = in_pandas.grace(made)
        scored = risk.notna() & made.discharge_status.notna() & (made.heart_attack != "no")
        died = made.discharge_status == "died"
        assert deaths_of(audit)[:3] == pytest.approx((scored.sum(), died[scored].sum(), risk[scored].sum()))

        each = [verdict for found in verdicts(audit.snapshot).values() for verdict in found]
        assert all(bool(verdict.lacks) == (verdict.state == "unknown") for verdict in each)
        assert {key for verdict in each for key in verdict.lacks} <= {"heart_attack", *current_catalogue()}
        for key in ("call_to_wire_150", "composite_all_or_none"):
            lacked = [name for verdict in each if verdict.indicator.key == key for name in verdict.lacks]
            assert audit.lacking(INDICATORS[key]) == pd.Series(lacked).value_counts().to_dict()


@pytest.mark.parametrize(
    ("arrived", "wire", "state"),
    [
        ("2025-05-01 23:10", "2025-05-02 00:10", "met"),
        ("2025-05-01 23:10", "2025-05-02 00:11", "missed"),
        ("2025-03-30 00:30", "2025-03-30 02:30", "met"),
        ("2025-10-26 00:50", "2025-10-26T01:10+00:00", "missed"),
    ],
)
def test_a_limit_is_inclusive_and_counts_the_minutes_that_elapsed(arrived, wire, state):
    care = {"heart_attack": "stemi", "reperfusion": "primary_pci", "arrival_route": "self"}
    assert judged(arrived[:10], **care, arrived_at=arrived, wire_at=wire)["door_to_wire_60"] == (state, [])


def test_an_unknown_says_only_what_would_decide_it():
    found = judged(heart_attack="stemi", reperfusion="primary_pci", arrived_at="2025-05-01 10:00")
    assert found["door_to_wire_60"] == ("unknown", ["arrival_route", "wire_at"])
    assert found["door_to_needle_30"] == ("excluded", [])
    assert found["statin_at_discharge"] == ("unknown", ["discharge_status", "statin_at_discharge"])
    assert judged(heart_attack="nstemi", angiography="no")["angiography_72h"] == ("missed", [])


@pytest.mark.parametrize(
    ("lvef", "state"),
    [("<40", "met"), ("<35", "met"), ("<50", "unknown"), (">30", "unknown"), (">40", "excluded")],
)
def test_an_lvef_beyond_a_limit_decides_only_if_the_limit_does(lvef, state):
    found = judged(lvef=f"{lvef} %", discharge_status="home", beta_blocker_at_discharge="yes")
    assert found["beta_blocker_low_lvef"][0] == state


@pytest.mark.parametrize(("time", "state"), [("04:00", "met"), ("04:01", "missed")])
def test_a_troponin_counts_from_its_own_time(time, state):
    results = [("hs_troponin_t", "90 ng/L", "2025-05-02", time)]
    found = judged(results=results, heart_attack="nstemi", arrived_at="2025-05-01 22:00")
    assert found["troponin_6h"][0] == state


def test_an_undated_admission_is_unknown_in_timed_indicators_and_counts_in_the_others():
    care = {"heart_attack": "stemi", "reperfusion": "lysis", "arrival_route": "self"}
    found = judged(None, **care, discharge_status="home", aspirin_at_discharge="yes")
    assert (found["door_to_needle_30"][0], found["aspirin_at_discharge"][0]) == ("unknown", "met")


def test_four_of_five_items_and_seven_of_seven_make_eleven_of_twelve(cast):
    care = {"heart_attack": "nstemi", "discharge_status": "home", "feedback_collected": "yes"}
    care |= {"arrived_at": "2025-05-01 10:00", "angiography_at": "2025-05-01 18:00"}
    care |= {"p2y12_at_discharge": "yes", "p2y12_agent": "ticagrelor", "statin_at_discharge": "yes"}
    weak = {"lvef": "30 %", "beta_blocker_at_discharge": "yes", "ace_inhibitor_arb_at_discharge": "yes"}
    admit_each(
        cast.hospital,
        care | {"statin_intensity": "low", "lvef": "55 %"},
        care | weak | {"statin_intensity": "high"},
    )
    with audit_of(cast.hospital) as audit:
        assert audit.counts["composite_opportunity"].items == (11, 1, 0, 2)
        assert audit.counts["composite_all_or_none"].rate.value == 50


def test_grace_reproduces_its_published_example_and_the_worked_cases():
    cases = {
        "age": [57, 76, 66, 66],
        "heart_rate": [70, 105, 80, 80],
        "sbp": [110, 95, 145, np.nan],
        "creatinine": [1.2, 1.5, 1.0, 1.0],
        "killip_class": [3, 2, 1, 1],
        "cardiac_arrest": [1, 0, 0, 0],
        "st_deviation": [1, 1, 0, 0],
        "marker_raised": [0, 1, 1, 1],
    }
    assert 100 * grace_risk(cases)[0] == pytest.approx(21.693, abs=0.0005)
    assert 100 * grace_risk(cases)[1:] == pytest.approx([20.66, 1.00, np.nan], abs=0.005, nan_ok=True)
    assert grace_points(cases)[1:] == pytest.approx([215, 112, np.nan], nan_ok=True)
