import json
import subprocess
from collections import Counter
from random import Random
from urllib.request import urlopen

import pytest

from demo.patients import fill_hospital
from demo.populations import TYPICAL, Population
from demo.risk_factors import PLANTED_FINDINGS
from demo.simulation import EntryFactory, SimulatedPatient
from hospitals.gate import Gate, Use
from patients.catalogue.current import current_catalogue
from patients.models import Patient
from patients.records.dates import today_in
from patients.records.entries import Entry
from patients.records.read import read_records
from patients.records.record import Record
from patients.warehouse.snapshot import open_snapshot, snapshot_of
from tests.fixtures.processes import environment_of_new_installation, running

TEN_YEARS = 3652


def test_the_same_seed_gives_the_same_patients(cast):
    def records(hospital):
        hospital.time_zone = "Europe/London"
        fill_hospital(hospital, 30, seed=7)
        ids = list(Patient.objects.filter(hospital=hospital).values_list("pk", flat=True))
        return [
            {slot: e for slot, e in r.entries.items() if e.variable != "doctor"} for r in read_records(ids)
        ]

    assert records(cast.other_hospital) == records(cast.practice)


def test_the_planted_findings_act_together_and_deaths_fall_over_the_years(db):
    random, factory, today = Random(1), EntryFactory(current_catalogue(), {}), today_in("UTC")
    people, attacks, days, deaths = Counter(), Counter(), Counter(), Counter()
    for _ in range(4000):
        record = Record().after(SimulatedPatient(random, TYPICAL, factory, today, lean=True).entries([]))
        first = record.visits[0].day
        planted = len({f"{e.variable}:{e.text}" for e in record.observations} & set(PLANTED_FINDINGS))
        people[planted] += 1
        attacks[planted] += any(0 < attack.when.day - first <= TEN_YEARS for attack in record.attacks)
        days["then"] += max(0, min(record.last_day, today - TEN_YEARS) - first)
        days["now"] += max(0, record.last_day - max(first, today - TEN_YEARS))
        deaths["then" if record.last_day < today - TEN_YEARS else "now"] += bool(record.death)
    risk = [attacks[count] / people[count] for count in range(4)]
    assert risk == sorted(risk)
    assert risk[3] > 2 * risk[2]
    assert deaths["now"] / days["now"] < 0.85 * deaths["then"] / days["then"]


@pytest.mark.slow
def test_admissions_are_slower_at_night_and_deaths_follow_the_state_on_arrival(db):
    random, catalogue, today = Random(1), current_catalogue(), today_in("UTC")
    factory, population = EntryFactory(catalogue, {}), Population(emergencies=1, night_delay=1.6)
    lives = (SimulatedPatient(random, population, factory, today, lean=True).entries([]) for _ in range(1000))
    records = [Record(pk).after([Entry("record_number", text="1"), *life]) for pk, life in enumerate(lives)]
    with snapshot_of(records, 1, catalogue) as snapshot:

        def by(test, figure):
            return [
                row[1]
                for row in snapshot.rows(f"SELECT {test}, {figure} FROM admissions GROUP BY 1 ORDER BY 1")
            ]

        is_daytime = "arrival_hour BETWEEN 8 AND 17 AND arrival_weekday < 6"
        night, day = by(is_daytime, "median(wire_at - arrived_at) FILTER (reperfusion = 'primary_pci')")
        stable, in_failure = by("killip_class > '1'", "avg(died_in_hospital::INT)")
        dead_after_strong, dead_after_weak = snapshot.rows(
            """SELECT avg(is_dead::INT) FILTER (lvef >= 50), avg(is_dead::INT) FILTER (lvef < 40)
            FROM admissions JOIN patients USING (patient) WHERE NOT died_in_hospital"""
        )[0]
        answers = {answer for (answer,) in snapshot.rows("SELECT beta_blocker_at_discharge FROM admissions")}
    assert night > 1.3 * day
    assert in_failure > 3 * stable > 0
    assert dead_after_weak > 2 * dead_after_strong > 0
    assert answers == {"yes", "no", "contraindicated", "declined", None}


def test_a_patient_who_is_sent_on_has_one_heart_attack_in_two_records(cast):
    sender = Population(emergencies=1, name=cast.other_hospital.name, sends_to=cast.hospital.name)
    sent = fill_hospital(cast.other_hospital, 30, population=sender)
    fill_hospital(cast.hospital, 40, population=Population(emergencies=1), transferred_in=sent)
    with open_snapshot(Gate(cast.site_admin).scope(None, Use.CHARTS)) as snapshot:
        assert snapshot.value("SELECT count(*) FROM patients") == 70
        assert snapshot.value("SELECT count(*) FROM attacks WHERE is_from_member") == len(sent) > 5
        assert snapshot.value("SELECT count(*) FROM admissions WHERE is_open") >= 2


def test_the_demo_serves_its_sign_in_page_and_reuses_its_folder(tmp_path):
    def start():
        environment = environment_of_new_installation(tmp_path)
        with running(
            "demo", "--port=0", "--patients=60", environment=environment, stdout=subprocess.PIPE
        ) as demo:
            address = next(line.split()[-1] for line in demo.stdout if "http://" in line)
            assert b"synthetic" in urlopen(f"{address}accounts/login/").read()
        return json.loads((tmp_path / "demo-accounts.json").read_text())

    accounts = start()
    assert {account["role"] for account in accounts} == {
        "site_admin",
        "hospital_admin",
        "doctor",
        "nurse",
        "researcher",
        "viewer",
    }
    assert len({account["hospital"] for account in accounts if account["role"] == "doctor"}) >= 2
    assert start() == accounts


def test_the_demo_refuses_a_folder_with_real_records(cardiomine, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "serve.mark").touch()
    assert "holds a real installation" in cardiomine("demo", succeeds=False).stderr
