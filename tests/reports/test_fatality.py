"""Fatality, the funnel and results out of range, against pandas on the same made-up admissions."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from hospitals.gate import Gate, Use
from patients.catalogue.current import current_catalogue
from patients.exchange.importing import import_here
from patients.exchange.mapping import Mapping
from patients.records.values import read_entry
from reports.figures import live_figures
from reports.tallies.case_mix import expected_deaths
from tests.fixtures.records import add_patient, add_patients, entries, when
from tests.reports.conftest import tables

FUNNEL = "Observed against expected deaths within 30 days of a heart attack"


def load(hospital, rows, folder):
    file = folder / f"{hospital.pk}.csv"
    pd.DataFrame(rows).to_csv(file, index=False)
    import_here(hospital, [file], Mapping())


def stay(number, arrived, left, status="home", **more):
    return {
        **{"record_number": number, "sex": "male", "birth_date": "1950-01-01", "heart_attack": "stemi"},
        **{"admission_number": f"{number} {arrived}", "arrived_at": f"{arrived} 08:00"},
        **{"discharged_at": f"{left} 12:00", "discharge_status": status, **more},
    }


def in_hospital(hospital):
    row = tables(hospital, "deaths")["Deaths after a heart attack"]["In hospital"]
    return row["Outcome known"], row["Deaths"]


def test_the_funnel_and_its_neighbours_equal_pandas_and_ones_own_point_is_exact(
    cast, publish, client_of, tmp_path
):
    random, size = np.random.default_rng(1), 240
    rows = pd.DataFrame({"site": np.arange(size) % 3 == 0, "age": random.integers(45, 90, size)})
    rows["sbp"] = random.integers(70, 180, size)
    rows["died"] = random.random(size) < special.expit((120 - rows.sbp) / 40 - 2.2 + 1.8 * rows.site)
    for hospital, own in ((cast.hospital, rows[rows.site]), (cast.other_hospital, rows[~rows.site])):
        stays = [
            stay(
                n,
                "2020-06-01",
                "2020-06-04",
                "died" if row.died else "home",
                birth_date=f"{2020 - row.age}-01-01",
            )
            | {"sbp (mmHg)": row.sbp, "last_known_alive": "" if row.died else "2021-01-01"}
            for n, row in own.iterrows()
        ]
        load(hospital, stays, tmp_path)

    inputs = rows[["age", "sbp"]]
    design = np.c_[np.ones(size), (inputs - inputs.mean()) / inputs.std(ddof=0)]

    def loss(slopes):
        odds = design @ slopes
        return np.logaddexp(0, odds).sum() - odds[rows.died].sum() + slopes[1:] @ slopes[1:] / 2

    rows["expected"] = special.expit(design @ optimize.minimize(loss, np.zeros(3)).x)
    ours = rows[rows.site]
    exact = [len(ours), ours.died.sum(), pytest.approx(ours.expected.sum(), abs=0.06)]
    pooled = tables(None, "hospitals")[FUNNEL]["Larkfen Hospital"]
    assert pooled["Observed / expected"] == pytest.approx(ours.died.sum() / ours.expected.sum(), abs=1e-3)
    assert in_hospital(None) == (size, rows.died.sum())
    pressure = tables(None, "biochemistry")["Results out of range: all groups"]["Blood pressure"]
    assert (pressure["Patients measured"], pressure["Out of range"]) == (
        size,
        (~rows.sbp.between(90, 139)).sum(),
    )

    release = publish()
    funnel = tables(cast.hospital, "hospitals")[FUNNEL]
    own = funnel.pop("Larkfen Hospital")
    assert [own["Heart attacks"], own["Deaths"], own["Expected"]] == exact
    assert own["Position"] == pooled["Position"] != "as expected"
    assert [(name, row["Deaths"] % 5) for name, row in funnel.items()] == [("Hospital 1", 0)]
    page, ratio = f"{release.get_absolute_url()}hospitals/", f"{own['Observed / expected']:.2f} ("
    assert ratio in client_of(cast.doctor).get(page).text
    assert "Larkfen" not in client_of(cast.viewer).get(page).text

    # Six deaths, which a release hides from everybody else.
    for n in range(6):
        add_patient(cast.practice, str(n), {"2020-01-01": {"heart_attack": "yes"}}, death_date="2020-01-02")
    assert tables(cast.practice, "hospitals")[FUNNEL][cast.practice.name]["Deaths"] == 6


def test_case_mix_reads_the_pressure_on_arrival(cast):

    record = entries({"2020-01-01": {"heart_attack": "stemi"}}, death_date="2020-01-02")
    for time, pressure in {"08:00:00": "140 mmHg", "22:00:00": "60 mmHg"}.items():
        record.append(
            read_entry(current_catalogue(), "sbp", pressure, when("2020-01-01"))._replace(time=time)
        )
    add_patients(cast.hospital, {"1": record})
    with live_figures(Gate.operator().scope(None, Use.CHARTS)) as figures:
        cells = figures.cells(expected_deaths({"intercept": 0, "terms": {"sbp": [140, -1]}}))
    assert cells[cast.hospital.pk,]["expected"] == 0.5


def test_only_the_stay_in_which_a_patient_died_is_fatal(cast, tmp_path):
    load(
        cast.hospital,
        [stay(1, "2020-01-01", "2020-01-05"), stay(1, "2020-03-01", "2020-03-02", "died")],
        tmp_path,
    )
    assert in_hospital(cast.hospital) == (2, 1)


def test_a_death_from_a_heart_attack_years_later_is_a_second_and_fatal_one(cast):
    add_patient(
        cast.hospital,
        "1",
        {"2010-05-01": {"heart_attack": "stemi"}},
        death_date="2013-05-01",
        death_cause="mi",
    )
    row = tables(cast.hospital, "deaths")["Deaths after a heart attack"]["30 days"]
    assert (row["Heart attacks"], row["Deaths"]) == (2, 1)


def test_a_transfer_between_members_is_one_heart_attack_in_pooled_figures(cast, tmp_path):
    load(cast.hospital, [stay(1, "2020-01-01", "2020-01-01", "transferred")], tmp_path)
    sent = {"arrival_route": "transfer", "referring_hospital": cast.hospital.name}
    load(cast.other_hospital, [stay(7, "2020-01-01", "2020-01-05", **sent)], tmp_path)
    for hospital in (None, cast.hospital, cast.other_hospital):
        for query in ("", "gender=male"):
            year, _, gender, grade = tables(hospital, "overview", query).values()
            attacks = [row["Heart attacks"] for table in (year, gender, grade) for row in table.values()]
            assert attacks == [1, 1, 1]
