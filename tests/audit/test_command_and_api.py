import json

import pytest
from click.testing import CliRunner

from config.cli import cardiomine
from tests.audit.admissions import admit, generate


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr("config.commands.audit.open_database", lambda: None)
    return lambda *options: CliRunner().invoke(
        cardiomine, ["audit", "--hospital", "Larkfen Hospital", *options]
    )


def test_the_command_and_the_api_give_the_same_figures(cast, client_of, run):
    made = admit(cast.hospital, generate(120))
    admit(cast.other_hospital, generate(10))
    printed = json.loads(run("--from", "2025-07-01", "--until", "2025-09-30", "--json").stdout)
    assert printed == client_of(cast.hospital_admin).get("/api/v1/care-audit/?period=2025-Q3").json()
    assert printed["admissions"] == made.day.astype(str).between("2025-07-01", "2025-09-30").sum()
    for each in printed["indicators"]:
        assert each["met"] + each["missed"] + each["unknown"] + each["excluded"] == printed["admissions"]
    assert {"scored", "deaths", "expected"} <= printed["in_hospital"].keys()
    assert "All years: 120 admissions" in run().stdout


def test_a_hospital_without_admissions_has_zeros(cast, run):
    printed = json.loads(run("--json").stdout)
    assert (printed["admissions"], printed["in_hospital"]["expected"]) == (0, 0)
    assert {(each["met"], each["rate"]["value"]) for each in printed["indicators"]} == {(0, None)}


@pytest.mark.parametrize(
    ("query", "refusal"),
    [
        ("from=2025-02-01&until=2025-01-31", "before it starts"),
        ("from=03/04/2025", "could be 3 Apr 2025 or 4 Mar 2025"),
        ("until=0001-01-01", "between the years"),
        ("period=2025-13", "a month such as"),
        ("sex=it's", "Sex is one of"),
    ],
)
def test_a_bad_filter_is_refused_with_the_reason(cast, client_of, query, refusal):
    answer = client_of(cast.doctor).get(f"/api/v1/care-audit/?{query}")
    assert answer.status_code == 400 and refusal in answer.json()["detail"]
