"""Chips and filters, against pandas on the same made-up patients."""

import numpy as np
import pandas as pd
import pytest

from patients.catalogue.current import current_catalogue
from tests.fixtures.records import add_patient, add_patients, entries
from tests.reports.conftest import tables

ATTACK = {"heart_attack": "yes"}


def counts(table):
    return {label: (row["Patients"], row["Heart attacks"], row["Deaths"]) for label, row in table.items()}


def front(hospital, query):
    """The year, gender and grade charts of the overview, and the Age page's first."""
    year, _, gender, grade = tables(hospital, "overview", f"{query}&variable=total_cholesterol").values()
    return (
        counts(year),
        counts(next(iter(tables(hospital, "age", query).values()))),
        counts(gender),
        counts(grade),
    )


@pytest.fixture
def people(cast):
    random, size = np.random.default_rng(4), 300

    def days(most):
        return pd.to_timedelta(random.integers(1, most, size), "D")

    people = pd.DataFrame(
        {"sex": random.choice(["female", "male"], size), "level": random.choice([180, 260], size)}
    )
    people["born"] = pd.Timestamp("1938-03-01") + days(3600)
    people.loc[:20, "born"] = pd.Timestamp("1942-01-01")  # They turn 80 on the year's first day.
    people["first"] = pd.Timestamp("2020-01-01") + days(900)
    people["attack"] = (people["first"] + days(300)).where(random.random(size) < 0.5)
    people["last"] = people["first"] + pd.Timedelta(days=300) + days(700)
    people["died"] = random.random(size) < 0.4
    catalogue, records = current_catalogue(), {}
    for n, row in people.iterrows():
        visits = {f"{row['first']:%F}": {"total_cholesterol": f"{row.level} mg/dL", "heart_attack": "no"}}
        visits |= {} if pd.isna(row.attack) else {f"{row.attack:%F}": ATTACK}
        end = {"death_date" if row.died else "last_known_alive": f"{row['last']:%F}"}
        records[str(n)] = entries(visits, catalogue, sex=row.sex, birth_date=f"{row.born:%F}", **end)
    add_patients(cast.hospital, records)
    return people


def aged_80_in_2022(people):
    opens = (people.born + pd.DateOffset(years=80)).clip(lower=pd.Timestamp("2022-01-01"))
    closes = pd.Timestamp("2022-12-31")
    return people.assign(
        patients=(opens <= closes) & (people["first"] <= closes) & (people["last"] >= opens),
        attacks=people.attack.between(opens, closes),
        deaths=people.died & people["last"].between(opens, closes),
    )


def total(rows):
    return tuple(rows[["patients", "attacks", "deaths"]].sum())


def test_every_chart_is_narrowed_by_all_the_chips_and_a_click_keeps_its_bars_counts(cast, people):
    rows = aged_80_in_2022(people)
    assert front(cast.hospital, "period=2022")[1]["80-89"] == total(rows)
    assert front(cast.hospital, "band=80")[0]["2022"] == total(rows)
    _, _, gender, grade = front(cast.hospital, "period=2022&band=80")
    assert gender == {sex.capitalize(): total(group) for sex, group in rows.groupby("sex")}
    assert grade["Very high"] == total(rows[rows.level == 260])
    _, _, gender, grade = front(
        cast.hospital, "period=2022&band=80&gender=male&grade=total_cholesterol:very_high"
    )
    chosen = total(rows[(rows.level == 260) & (rows.sex == "male")])
    assert (gender, grade) == ({"Male": chosen}, {"Very high": chosen})


def test_a_viewer_drills_within_what_the_release_holds(cast, people, publish, client_of):
    release, viewer, rows = publish(), client_of(cast.viewer), aged_80_in_2022(people)
    address = f"/api/v1/releases/{release.pk}/figures"
    query = "period=2022&band=80&grade=total_cholesterol:very_high"
    shown = {row[0]: row[1] for row in viewer.get(f"{address}/gender/?{query}").json()["tables"][0]["rows"]}
    exact = rows[rows.level == 260].groupby("sex").patients.sum()
    assert shown == {sex.capitalize(): pytest.approx(count, abs=4) for sex, count in exact.items()}
    assert 'aria-label="Remove Aged 80-89"' in viewer.get(f"{release.get_absolute_url()}?{query}").text
    for beyond in ("year/?period=2022-Q1", "age/?band=80-84", "age/?grade=ldl:high", "deaths/?period=2022"):
        assert viewer.get(f"{release.get_absolute_url()}{beyond}").status_code == 404
        assert viewer.get(f"{address}/{beyond}").status_code in (400, 404)


def test_a_period_chooses_its_own_heart_attacks_and_not_the_survivors_of_earlier_ones(cast):
    survivor = entries({"2010-03-01": ATTACK, "2020-11-01": {}}, last_known_alive="2021-06-01")
    recent = entries({"2015-01-01": {}, "2020-11-01": ATTACK}, last_known_alive="2021-06-01")
    fatal = entries({"2015-01-01": {}, "2020-12-20": ATTACK}, death_date="2021-01-05")
    add_patients(
        cast.hospital, {f"s{n}": survivor for n in range(23)} | dict.fromkeys("abc", recent) | {"d": fatal}
    )
    quarter = "date_from=2020-10-01&date_to=2020-12-31"
    for query, patients in {f"{quarter}&had_attack=true": 4, quarter: 27, "period=2020-Q4": 27}.items():
        assert front(cast.hospital, query)[2] == {"Unknown": (patients, 4, 0)}
        page = tables(cast.hospital, "deaths", query)
        assert page["Deaths after a heart attack"]["30 days"]["Fatality (%)"] == 25
        assert list(page["Survival after a first heart attack"]) == ["30 days"]


def test_time_that_had_to_be_survived_to_be_chosen_is_in_no_rate(cast):
    visits = {"2000-01-01": {}, "2018-01-01": ATTACK | {"ldl": "170 mg/dL"}}
    add_patient(cast.hospital, "1", visits, death_date="2020-01-01")
    for query, years in {
        "": 20,
        "had_attack=true": 2,
        "date_from=2010-01-01": 2,
        "grade=ldl:very_high": 2,
    }.items():
        row = tables(cast.hospital, "gender", query)["Heart attacks and deaths by sex"]["Unknown"]
        assert (row["Person-years"], row["Deaths"]) == (years, 1), query
    assert "Deaths after a heart attack" not in tables(
        cast.hospital, "deaths", "had_attack=true&landmark_days=30"
    )


def test_a_result_of_the_day_after_counts_with_that_heart_attack(cast):
    add_patient(cast.hospital, "1", {"2020-05-01": ATTACK, "2020-05-02": {"total_cholesterol": "260 mg/dL"}})
    add_patient(cast.hospital, "2", {"2019-05-01": ATTACK, "2020-05-02": {"total_cholesterol": "260 mg/dL"}})
    for query in ("", "grade=total_cholesterol:very_high"):
        assert front(cast.hospital, query)[3] == {"Very high": (2, 1, 0)}


def test_a_year_without_patients_has_its_row(cast):
    add_patient(cast.hospital, "1", {"2018-05-01": {}})
    add_patient(cast.hospital, "2", {"2020-05-01": {}})
    assert front(cast.hospital, "")[0] == {"2018": (1, 0, 0), "2019": (0, 0, 0), "2020": (1, 0, 0)}


def test_the_pivot_reads_findings_at_the_chosen_moment_and_says_so(cast, client_of):
    add_patient(
        cast.hospital, "1", {"2015-01-01": {"statin": "no"}, "2020-05-01": ATTACK | {"statin": "yes"}}
    )
    add_patient(cast.hospital, "2", {"2015-01-01": {"statin": "no"}})
    for query, rows, words in [
        ("", {"No": 2, "All": 2}, "at the first visit"),
        ("moment=discharge", {"Yes": 1, "All": 1}, "by the end of the first heart attack's stay"),
        ("had_attack=true", {"Yes": 1, "All": 1}, "by the end of the first heart attack's stay"),
        ("had_attack=true&moment=index", {"No": 1, "All": 1}, "at the first visit"),
    ]:
        table = client_of(cast.doctor).get(f"/api/v1/reports/pivot/?rows=statin&{query}").json()["tables"][0]
        assert {row[0]: row[-1] for row in table["rows"]} == rows
        assert words in table["note"]
