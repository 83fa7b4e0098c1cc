import html
import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from hospitals.models import Hospital
from patients.models import Variable
from reports.tallies.measurements import bin_edges
from reports.topics import TOPICS
from tests.fixtures.records import add_patient, add_patients, entries
from tests.reports.conftest import tables

ATTACK = {"heart_attack": "yes"}


def counts(table):
    return {label: (row["Patients"], row["Heart attacks"], row["Deaths"]) for label, row in table.items()}


def first_table(*arguments):
    return next(iter(tables(*arguments).values()))


@pytest.fixture
def odile(cast):
    visits = {
        "2017-07-01": {"ldl": "4.2 mmol/L", "heart_attack": "no"},
        "2018-09-19": ATTACK,
        "2018-12-01": ATTACK,
    }
    person = {
        "family_name": "Varnek",
        "sex": "female",
        "birth_date": "1958-09-20",
        "death_date": "2020-02-10",
    }
    return add_patient(cast.hospital, "1", visits, **person)


def test_a_patient_counts_once_in_each_year_and_at_the_age_of_the_event(cast, odile):
    assert counts(first_table(cast.hospital, "year")) == {
        "2017": (1, 0, 0),
        "2018": (1, 1, 0),
        "2019": (1, 0, 0),
        "2020": (1, 0, 1),
    }
    assert counts(first_table(cast.hospital, "age")) == {"50-59": (1, 1, 0), "60-69": (1, 1, 1)}
    assert counts(first_table(cast.hospital, "age", "band=50")) == {"55-59": (1, 1, 0)}
    assert counts(first_table(cast.hospital, "year", "period=2020")) == {"2020-Q1": (1, 0, 1)}
    months = first_table(cast.hospital, "year", "period=2020-Q1")
    assert counts(months) == {"Jan 2020": (1, 0, 0), "Feb 2020": (1, 0, 1)}
    assert months["Feb 2020"]["Deaths per 1,000 person-years"] == pytest.approx(1000 * 365.25 / 9)


def test_an_undated_death_is_counted_but_is_in_no_rate(cast):
    add_patient(cast.hospital, "1", {"2019-01-01": {}, "2019-12-01": {}}, death_date=None)
    years = first_table(cast.hospital, "year")
    assert counts(years) == {"2019": (1, 0, 0), "Year not recorded": (1, 0, 1)}
    assert first_table(cast.hospital, "gender")["Unknown"]["Deaths per 1,000 person-years"] == 0


def test_an_unrecorded_outcome_is_not_a_no(cast, odile):
    add_patient(cast.hospital, "2", {"2019-01-01": {}}, sex="female")
    women = first_table(cast.hospital, "gender")["Female"]
    assert (women["Patients"], women["Followed for heart attacks"], women["Had a heart attack (%)"]) == (
        2,
        1,
        100,
    )


def test_the_overview_shows_no_zero_for_what_nobody_recorded(cast, client_of):
    add_patient(cast.hospital, "1", {None: {"age": "60"}})
    headlines = client_of(cast.doctor).get("/api/v1/reports/overview/").json()["headlines"]
    assert [stat["value"] for stat in headlines] == ["1", "not recorded", "not recorded", "not available"]


def test_fatality_is_exact_on_its_boundary_and_leaves_out_recent_events(cast):
    recently = str(timezone.localdate() - timedelta(5))
    people = {
        "day 28": entries({"2020-01-01": ATTACK}, death_date="2020-01-29"),
        "day 29": entries({"2020-01-01": ATTACK}, death_date="2020-01-30"),
        "seen on day 28": entries({"2020-01-01": ATTACK}, last_known_alive="2020-01-29"),
        "lost on day 27": entries({"2020-01-01": ATTACK}, last_known_alive="2020-01-28"),
        "too recent": entries({recently: ATTACK}, death_date=recently),
    }
    add_patients(cast.hospital, people)
    table = tables(cast.hospital, "deaths")["Deaths after a heart attack"]
    found = {
        window: (row["Heart attacks"], row["Outcome known"], row["Deaths"]) for window, row in table.items()
    }
    assert (found["28 days"], found["30 days"]) == ((4, 3, 1), (4, 2, 2))


def test_a_result_on_the_edge_of_a_bin_lies_above_it_in_the_readers_unit(cast, odile):
    add_patient(cast.hospital, "2", {"2019-01-01": {"ldl": "3.8 mmol/L", "heart_attack": "no"}})
    Hospital.objects.update(usual_units={"ldl": "mmol/L"})
    bins = first_table(cast.hospital, "biochemistry", "variable=ldl")
    assert list(bins) == ["3.8 to under 4", "4 to under 4.2", "4.2 to under 4.4"]


def test_every_measurement_has_a_readable_number_of_bins(db):
    for variable in Variable.objects.filter(kind="number"):
        for unit in [variable.unit, *variable.units]:
            assert 4 <= len(bin_edges(variable, unit)) <= 24, (variable.key, unit)


def test_a_save_shows_at_once(cast, odile, client_of):
    def patients():
        return client_of(cast.doctor).get("/api/v1/reports/gender/").json()["tables"][0]["rows"][0][1]

    assert patients() == 1
    add_patient(cast.hospital, "2", sex="female")
    assert patients() == 2


@pytest.mark.parametrize("who", ["doctor", "site_admin"])
def test_every_page_makes_sense_for_one_patient(cast, odile, client_of, who):
    client = client_of(getattr(cast, who))
    for topic in [
        *(f"{topic}/" for topic in TOPICS),
        "biochemistry/?variable=ldl",
        "biochemistry/?variable=crp",
    ]:
        page = client.get(f"/reports/{topic}")
        assert page.status_code == 200
        assert not re.search(r"\b(nan|NaN|inf|Infinity|None)\b", page.text), topic


def test_an_empty_hospital_and_a_filter_that_matches_nobody_say_so(cast, odile, client_of):
    assert "No patients yet" in client_of(cast.outsider).get("/reports/").text
    assert "No patient matches" in client_of(cast.doctor).get("/reports/year/?sex=male").text
    for topic in TOPICS:
        assert client_of(cast.outsider).get(f"/api/v1/reports/{topic}/").status_code == 200


@pytest.mark.parametrize(
    "query",
    ["age_min=x", "period=2021-Q5", "variable=smoking", "rows=';--", "band=55", "gender=x", "grade=ldl:huge"],
)
def test_an_unreadable_address_is_refused_and_not_ignored(cast, odile, client_of, query):
    client = client_of(cast.doctor)
    assert client.get(f"/reports/year/?{query}").status_code == 400
    assert client.get(f"/api/v1/reports/year/?{query}").status_code == 400


def test_every_link_to_patients_keeps_the_filter_and_lists_its_cell(cast, odile, client_of):
    add_patient(
        cast.hospital, "2", {"2018-09-19": ATTACK}, family_name="Quillet", sex="male", birth_date="1958-09-20"
    )
    client = client_of(cast.doctor)
    for page in [
        "year/?period=2018-Q3",
        "age/?band=50",
        "gender/?gender=female",
        "biochemistry/?variable=ldl&grade=ldl:very_high",
        "pivot/?rows=ldl",
    ]:
        links = set(
            re.findall(r'href="(/reports/patients/[^"]+)"', client.get(f"/reports/{page}&sex=female").text)
        )
        assert links, page
        for link in [link for link in links if "who=" not in link]:
            listed = client.get(html.unescape(link)).text
            assert ("Varnek" in listed, "Quillet" in listed) == (True, False), link


def test_a_hospitals_name_stays_text_in_a_chart(cast, odile, client_of):
    Hospital.objects.filter(pk=cast.hospital.pk).update(name="<b>%{x}</b>")
    page = client_of(cast.site_admin).get("/reports/hospitals/").text
    figure = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert figure["layout"]["xaxis"]["ticktext"][0].replace("<br>", "") == "&lt;b&gt;%&#123;x}&lt;/b&gt;"
    assert "<b>" not in page


def test_the_command_prints_the_documented_rows(cardiomine, tmp_path):
    file = tmp_path / "visits.csv"
    file.write_text(
        "record_number,sex,birth_date,visit_date,heart_attack,ldl (mg/dL),lvef (%)\n"
        "1,female,1951-03-14,2019-06-02,no,170,35\n1,female,1951-03-14,2021-11-23,yes,90,\n"
        "2,male,1960-01-01,2021-01-05,no,,\n"
    )
    cardiomine("import", file, "--hospital", "Larkfen", "--create-hospital")
    report = json.loads(cardiomine("report", "biochemistry", "--variable", "LDL", "--json").stdout)
    assert (report["patients"], report["not_measured"]) == (2, 1)
    assert report["rows"] == [{"label": "very high", "patients": 1, "heart_attacks": 1, "deaths": 0}]
    report = json.loads(cardiomine("report", "biochemistry", "--variable", "LVEF", "--json").stdout)
    assert [row["label"] for row in report["rows"]] == ["reduced"]
    refusal = cardiomine("report", "biochemistry", "--variable", "smoking", succeeds=False)
    assert "Choose one of" in refusal.stderr
