from functools import partial

import numpy as np
import pandas as pd
import pytest

from core.errors import UserError
from hospitals.gate import Gate, Use
from mining.algorithms.confirmation import confirm, is_held_out
from mining.algorithms.control import Control
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.miner import Criteria
from mining.analyses.episodes.controls import CaseControl
from mining.analyses.episodes.follow_up import FollowUp, follow_up
from mining.analyses.episodes.forerunners import Forerunners
from mining.analyses.episodes.vocabulary import event_names
from mining.analyses.export import as_text
from mining.analyses.wording import days_in, in_words
from mining.models import Analysis
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.snapshot import open_snapshot
from tests.analyses import results
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient, add_patients, entries

ATTACK, WELL = {"heart_attack": "yes"}, {"heart_attack": "no"}


analyse = partial(results.analyse, kind="episodes")


def history(cast, target, cohort=EVERYBODY):
    with open_snapshot(Gate(cast.doctor).scope(cast.hospital.pk, Use.ANALYSES), cohort) as snapshot:
        followed = follow_up(snapshot, target, event_names(snapshot.catalogue, {}))
    events = followed.histories
    return [
        (time, events.names[event]) for time, event in zip(events.times.tolist(), events.events, strict=True)
    ]


def add_survivors(hospital, count=120):
    """After a first attack, most who stop their statin on day 100 have another by day 160."""
    patients = {}
    for number in range(count):
        visits = {0: ATTACK | {"statin": "yes", "diabetes": "yes" if number % 7 else "no"}, 1500: WELL}
        if number % 4 == 0:
            visits[100] = {"statin": "no"}
        if number % 4 == 0 and number % 20:
            visits[140 + number % 20] = ATTACK
        patients[f"s{number}"] = entries(visits)
    add_patients(hospital, patients)


def test_changes_are_events_and_repeats_are_not(cast):
    add_patient(
        cast.hospital,
        visits={
            0: {
                "sbp": "145 mmHg",
                "smoking": "current",
                "statin": "no",
                "diabetes": "no",
                "chest_pain": "yes",
            },
            10: {"sbp": "146 mmHg", "smoking": "current", "statin": "yes", "chest_pain": "yes"},
            20: {"sbp": "190 mmHg", "smoking": "former", "statin": "yes", "diabetes": "yes"},
            30: {"sbp": "115 mmHg", "statin": "no", "chest_pain": "no"},
            40: ATTACK | {"chest_pain": "yes"},
            50: {"aspirin": "yes"},
        },
    )
    assert history(cast, "first_heart_attack") == [
        *((0, "chest_pain:yes"), (0, "sbp:high"), (0, "smoking:current")),
        *((10, "chest_pain:yes"), (10, "statin:yes")),
        *((20, "diabetes:yes"), (20, "sbp:extremely_high"), (20, "sbp:very_high"), (20, "smoking:former")),
        *((30, "sbp:normal"), (30, "statin:no"), (40, "first_heart_attack")),
    ]


def test_the_wait_for_a_second_attack_starts_with_what_stood_at_the_first(cast):
    visits = {0: {"diabetes": "yes", "chest_pain": "yes"}, 100: ATTACK, 150: {"statin": "yes"}, 400: ATTACK}
    add_patient(cast.hospital, "twice", visits)
    add_patient(cast.hospital, "never", {0: {"diabetes": "yes"}, 500: WELL})
    assert history(cast, "second_heart_attack") == [
        *((0, "diabetes:yes"), (0, "first_heart_attack"), (50, "statin:yes"), (300, "second_heart_attack"))
    ]


def test_a_treatment_stops_at_its_end_unless_it_is_renewed(cast):
    courses = [entries({day: {"statin": "yes"}})[1]._replace(end_day=day + 30) for day in (0, 40, 200)]
    add_patients(cast.hospital, {"courses": [*entries({0: {}, 40: {}, 200: {}, 400: ATTACK}), *courses]})
    assert history(cast, "first_heart_attack")[:-1] == [
        *((0, "statin:yes"), (70, "statin:no"), (200, "statin:yes"), (230, "statin:no"))
    ]


def test_an_attack_after_a_history_of_one_is_a_second(cast):
    add_patient(cast.hospital, visits={0: {"previous_mi": "yes"}, 200: ATTACK})
    assert history(cast, "first_heart_attack") == []
    assert history(cast, "second_heart_attack") == [(0, "previous_mi:yes"), (200, "second_heart_attack")]


def test_whoever_starts_with_a_lasting_state_is_not_at_risk_of_it(cast):
    add_patient(cast.hospital, "had", {0: {"diabetes": "yes", "angina": "yes"}, 90: WELL})
    add_patient(cast.hospital, "got", {0: {"hypertension": "yes"}, 60: {"diabetes": "yes"}})
    assert history(cast, "diabetes:yes") == [(0, "hypertension:yes"), (60, "diabetes:yes")]


def test_a_cohort_is_followed_from_its_index_visit(cast):
    visits = {"2010-01-01": {"angina": "yes"}, "2020-01-01": {"diabetes": "yes"}, "2020-01-31": ATTACK}
    add_patient(cast.hospital, visits=visits, birth_date="1960-01-01")
    assert history(cast, "first_heart_attack", Cohort(age_min=55)) == [
        *((0, "angina:yes"), (0, "diabetes:yes"), (30, "first_heart_attack"))
    ]


def test_the_defaults_say_what_comes_before_a_second_attack_and_how_soon(cast):
    add_survivors(cast.hospital)
    best = next(each for each in analyse(cast.doctor, cast.hospital).patterns if each["sort"] == "single")
    assert best["text"] == (
        "Statin stopped is followed by a second heart attack within 24 months in 80% of cases "
        "(24 cases, 24 patients)"
    )
    assert (best["base_rate"], best["median_days"], best["is_clear"]) == (pytest.approx(24 / 120), 50, True)


def test_a_sequence_whose_share_never_falls_is_found(cast):
    first, second = {"sbp": "170 mmHg"}, {"heart_rate": "125 /min"}
    courses = {"in turn": {30: first, 60: second, 90: ATTACK}, "reversed": {30: second, 60: first, 900: WELL}}
    add_patients(
        cast.hospital,
        {f"{name} {n}": entries({0: WELL} | days) for name, days in courses.items() for n in range(60)},
    )
    patterns = analyse(cast.doctor, cast.hospital, consequent="first_heart_attack").patterns
    (best,) = (each for each in patterns if not each["folded"] and each["sort"] == "sequence")
    assert [event.partition(":")[0] for event in best["episode"][:2]] == ["sbp", "heart_rate"]
    assert (best["cases"], best["left_sides"], best["window_days"], best["is_clear"]) == (60, 60, 60, True)


def test_a_treatment_that_is_started_is_searched_only_if_asked_for(cast):
    add_survivors(cast.hospital)
    for settings, is_found in (({}, False), ({"treatments": True}, True)):
        patterns = analyse(cast.doctor, cast.hospital, **settings).patterns
        assert any("statin:yes" in each["items"] for each in patterns) == is_found


def test_a_named_episode_gets_its_curve_first(cast):
    add_survivors(cast.hospital)
    settings = {"consequent": "second_heart_attack", "max_gap": "6 months", "variables": ["lipids"]}
    result = analyse(cast.doctor, cast.hospital, first="statin:yes", then="statin:no", **settings)
    named = result.patterns[0]
    assert as_text(Analysis.objects.get(pk=result.pk)).count(named["text"]) == 1
    assert named["text"].startswith(
        "Statin started, then statin stopped, is followed by a second heart attack"
    )
    assert named["curve"][-1][1:3] == [24, 30]


def test_a_named_event_that_was_never_followed_has_a_flat_curve(cast):
    add_survivors(cast.hospital)
    add_patient(cast.hospital, visits={0: ATTACK, 10: {"fainting": "yes"}, 900: WELL})
    named = analyse(
        cast.doctor, cast.hospital, consequent="second_heart_attack", first="fainting:yes"
    ).patterns[0]
    assert {tuple(point[1:3]) for point in named["curve"]} == {(0, 1)}


def test_nothing_of_ten_patients_or_fewer_leaves_the_hospital(cast):
    add_survivors(cast.hospital)
    outside = analyse(cast.site_admin, cast.hospital, min_support=1, first="statin:no")
    assert min(point[1] for pattern in outside.patterns for point in pattern["curve"]) >= 11


def test_records_without_follow_up_say_so(cast):
    add_patient(cast.hospital, visits={None: ATTACK | {"diabetes": "yes"}})
    analysis = analyse(cast.doctor, cast.hospital)
    assert (analysis.patterns, len(analysis.summary["notes"])) == ([], 1)
    assert "no dated follow-up" in analysis.summary["notes"][0]


@pytest.mark.parametrize("gap", ["18", "0 days", "51 years", "soon"])
def test_a_gap_needs_its_unit(cast, gap):
    with pytest.raises(UserError, match="such as 30 days"):
        analyse(cast.doctor, cast.hospital, max_gap=gap)


@pytest.mark.parametrize(
    "span", ["1 day", "90 days", "6 months", "18 months", "59 months", "5 years", "7.5 years"]
)
def test_a_span_reads_as_it_was_typed(span):
    assert in_words(days_in(span)) == span


def test_what_only_goes_with_age_and_time_is_seldom_confirmed():
    """The old have more of every event and more attacks. Risk is highest at the start, where half of the
    events lie, and patients are lost along the way."""
    false_alarms = 0
    for seed in range(10):
        random, rows = np.random.default_rng(seed), []
        is_old, lost = random.random(600) < 0.5, random.integers(200, 3000, 600)
        due = np.ceil(random.weibull(0.6, 600) * np.where(is_old, 2000, 20_000)).astype(int)
        exits, had_it = np.minimum(lost, due), due <= lost
        for row, end in enumerate(exits.tolist()):
            times = random.integers(3000, size=(size := 2 + 10 * is_old[row])) * (random.random(size) < 0.5)
            rows += [(row, time, random.integers(6)) for time in times.tolist() if time < end]
            rows += [(row, end, 6)] * bool(had_it[row])
        patients = pd.DataFrame({"exit": exits, "had_it": had_it, "age": 40 + 30 * is_old, "sex": "male"})
        followed = FollowUp(Histories.from_columns(*np.array(rows).T, [*"abcdef", "attack"]), patients)
        held_out, criteria = is_held_out(patients.index), Criteria(5, 0, 730, 0.1, 3, ["attack"])
        candidates, _ = Forerunners(followed, "attack", 730, ~held_out).candidates(criteria, Control(1))
        controls = CaseControl(followed, held_out, "attack", 730)
        assert len(candidates) >= 6
        false_alarms += any(each.verdict for each in confirm([controls.claim(*one) for one in candidates]))
    assert false_alarms <= 1


def test_the_page_draws_each_rule_with_its_curve(cast, new_page):
    add_survivors(cast.hospital)
    page = new_page(cast.doctor)
    page.goto(analyse(cast.doctor, cast.hospital).get_absolute_url())
    assert "Statin stopped" in page.inner_text("#picture")
    assert_accessible(page)
    assert page.locator(".episode .scatterlayer .trace").count() >= 2
