from datetime import date

import pytest

from hospitals.gate import Gate, Use
from patients.catalogue.current import current_catalogue
from patients.records.dates import day_of
from patients.records.record import Record
from patients.warehouse.snapshot import open_snapshot, snapshot_of
from tests.fixtures.records import add_patients, entries
from tests.warehouse.stays import stay

pytestmark = pytest.mark.django_db


def rows(query, *made, **fields):
    record = Record(1).after([*entries(record_number="1", **fields), *(e for each in made for e in each)])
    with snapshot_of([record], 1, current_catalogue()) as snapshot:
        return snapshot.rows(query.replace("KNOWN", f"({snapshot.known_at('patients')})"))


def test_times_subtract_to_elapsed_minutes_across_a_clock_change():
    night = stay(
        "2025-03-29", heart_attack="stemi", arrived_at="2025-03-29 23:50", wire_at="2025-03-30 02:10"
    )
    query = "SELECT wire_at - arrived_at, date, arrival_hour, arrival_weekday, is_open, age FROM admissions"
    assert rows(query, night, birth_date="1950-03-30") == [(80, date(2025, 3, 29), 23, 6, True, 74)]


def test_what_is_known_at_an_admission_is_its_arrival_values():
    results = [
        ("sbp", "140 mmHg", "2025-05-01", "20:10"),
        ("sbp", "60 mmHg", "2025-05-01", "23:00"),
        ("creatinine", "1.1 mg/dL", "2025-05-02", "00:30"),
        ("creatinine", "3 mg/dL", "2025-05-02", "09:00"),
        ("creatinine", "2 mg/dL", "2025-05-03", "09:00"),
    ]
    made = stay("2025-05-01", results, heart_attack="stemi", arrived_at="2025-05-01 20:00", lvef="<40 %")
    assert sorted(rows("SELECT variable, estimate FROM KNOWN", made)) == [("creatinine", 1.1), ("sbp", 140)]
    assert rows("SELECT sbp, creatinine, last_creatinine, lvef < 40 FROM admissions", made) == [
        (140, 1.1, 2, True)
    ]
    moments = "SELECT is_on_arrival, is_peak, is_at_discharge FROM facts WHERE variable = 'creatinine'"
    assert rows(f"{moments} ORDER BY day, time", made) == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]


def test_facts_are_counted_in_time_order_and_not_as_they_became_known():
    results = [
        ("sbp", "150 mmHg", "2025-05-01", "23:00"),
        ("sbp", "140 mmHg", "2025-05-01", "20:10"),
        ("sbp", "60 mmHg", "2025-05-02", "09:00"),
        ("creatinine", "3 mg/dL", "2025-05-02", "09:00"),
        ("creatinine", "2 mg/dL", "2025-05-03", "08:00"),
    ]
    made = stay("2025-05-01", results, heart_attack="stemi", arrived_at="2025-05-01 20:00")
    query = "SELECT earlier_facts, value FROM facts WHERE variable IN ('sbp', 'creatinine') ORDER BY ALL"
    assert rows(query, made) == [(0, 3), (0, 140), (1, 2), (1, 150), (2, 60)]


def test_one_examination_with_a_heart_attack_keeps_its_ldl_as_an_input():
    examination = entries({None: {"heart_attack": "yes", "ldl": "150 mg/dL"}})
    assert rows("SELECT variable FROM KNOWN", examination) == [("ldl",)]


def test_history_comes_from_earlier_visits_and_earlier_attacks():
    visits = entries(
        {"2010-01-01": {"diabetes": "yes", "previous_mi": "no"}, "2021-01-01": {"stroke": "yes"}}
    )
    stays = [stay(day, heart_attack="nstemi") for day in ("2015-01-01", "2020-01-01")]
    found = rows("SELECT diabetes, previous_mi, stroke FROM admissions ORDER BY day", visits, *stays)
    assert found == [("yes", "no", None), ("yes", "yes", None)]


@pytest.mark.parametrize(("first_ends", "expected"), [(None, "yes"), (day_of(date(2011, 1, 1)), "no")])
def test_a_course_that_ended_does_not_end_another_that_still_runs(first_ends, expected):
    courses = entries({"2010-01-01": {"aspirin": "yes"}, "2012-01-01": {"aspirin": "yes"}})
    ends = iter([first_ends, day_of(date(2013, 1, 1))])
    courses = [each._replace(end_day=next(ends)) if each.variable == "aspirin" else each for each in courses]
    made = stay("2015-01-01", heart_attack="nstemi")
    assert rows("SELECT aspirin FROM admissions", courses, made) == [(expected,)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"death_date": "2020-01-31"}, True),
        ({"death_date": "2020-02-01"}, False),
        ({"last_known_alive": "2020-01-31"}, False),
        ({"last_known_alive": "2020-01-30"}, None),
    ],
)
def test_death_within_30_days_is_unknown_until_the_patient_was_followed_that_long(fields, expected):
    made = stay("2020-01-01", heart_attack="stemi", discharged_at="2020-01-04", discharge_status="home")
    assert rows("SELECT died_in_30_days, died_in_hospital FROM admissions", made, **fields) == [
        (expected, False)
    ]


def test_an_undated_study_states_its_deaths():
    made = stay(None, heart_attack="stemi", dead_at_30_days="yes", discharge_status="died")
    for table in ("admissions", "attacks"):
        assert rows(f"SELECT died_in_30_days, died_in_hospital FROM {table}", made) == [(True, True)]


def test_of_two_attacks_only_the_last_stay_is_fatal():
    first, second = {"heart_attack": "stemi"}, {"heart_attack": "nstemi"}
    visits = entries({"2020-01-01": first, "2020-03-01": second, "2020-03-04": {"discharge_status": "died"}})
    assert rows("SELECT died_in_hospital FROM attacks ORDER BY day", visits) == [(None,), (True,)]


def test_death_from_a_heart_attack_years_later_is_a_second_and_fatal_one():
    query = "SELECT day, died_in_30_days FROM attacks ORDER BY day"
    first = stay("2010-01-01", heart_attack="stemi", discharge_status="home")
    found = rows(query, first, death_date="2013-01-01", death_cause="mi")
    assert found == [(day_of(date(2010, 1, 1)), False), (day_of(date(2013, 1, 1)), True)]
    long_stay = stay("2010-01-01", heart_attack="stemi", discharged_at="2010-03-01", discharge_status="died")
    assert len(rows(query, long_stay, death_cause="mi")) == 1


def test_a_transfer_between_members_is_one_heart_attack_when_pooled(cast):
    def sent_by(name):
        return stay("2025-05-01", heart_attack="stemi", arrival_route="transfer", referring_hospital=name)

    add_patients(cast.other_hospital, {"1": stay("2025-05-01", heart_attack="stemi")})
    names = [cast.other_hospital.name.upper() + ".", "Cottage Hospital", cast.hospital.name]
    add_patients(cast.hospital, {str(number): sent_by(name) for number, name in enumerate(names)})
    counts = "SELECT count(*), (SELECT count(*) FROM admissions) FROM new_attacks"
    with open_snapshot(Gate(cast.site_admin).scope(None, Use.CHARTS)) as pooled:
        assert pooled.rows(counts) == [(3, 4)]
    with open_snapshot(Gate(cast.doctor).scope(cast.hospital.pk, Use.CHARTS)) as own:
        assert own.rows(counts) == [(3, 3)]
