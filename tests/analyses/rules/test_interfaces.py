"""The same analyses through the browser, the API and the command line."""

import json

import pytest
from click.testing import CliRunner
from django.urls import reverse

from config.cli import cardiomine
from mining.models import Analysis, RuleMark
from tests.analyses.rules.studies import PLANTED, analyse, register_planted
from tests.fixtures.browser import assert_accessible


def test_a_doctor_asks_marks_a_rule_and_a_colleague_elsewhere_tests_it(cast, worker, new_page, tmp_path):
    register_planted(cast.hospital, 250)
    register_planted(cast.other_hospital, 150, seed=1)
    page = new_page(cast.doctor)
    page.goto("/analyses/new/rules/")
    page.fill("[name=conditions]", "SBP above 135")
    page.click("text=Run the analysis")
    page.get_by_text("needs its unit").wait_for()
    page.fill("[name=conditions]", "SBP above 135 mmHg")
    page.click("text=Run the analysis")
    first = page.locator("#results tbody tr").first
    assert "If Diabetes and Hypertension, then" in first.inner_text()
    first.get_by_role("button", name="Useful").click()
    first.get_by_role("button", name="Useful", pressed=True).wait_for()
    assert RuleMark.objects.get().verdict == "useful"
    assert_accessible(page)
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="PMML").click()
    download.value.save_as(file := tmp_path / "larkfen.xml")
    page.get_by_role("link", name="Groups", exact=True).click()
    page.locator("#results").get_by_text("Risk conditions: any").first.wait_for()

    page = new_page(cast.outsider)
    page.goto(reverse("analysis-retest"))
    assert not page.get_by_text("Choose one file").count()
    page.click("text=Run the analysis")
    page.get_by_text("Choose one file").wait_for()
    page.set_input_files("[type=file]", file)
    page.click("text=Run the analysis")
    tested = page.locator("#results tbody tr").first.inner_text()
    assert all(words in tested for words in ("Diabetes and Hypertension", "In the file", "Confirmed"))
    page.goto(analyse(cast.outsider, cast.other_hospital, "star").get_absolute_url())
    assert "Typical of the group “STEMI”" in page.inner_text("#results")
    assert_accessible(page)


@pytest.mark.parametrize(
    ("kind", "settings", "line"),
    [
        ("rules", {"max_conditions": 2, "min_lift": 1.5}, "If diabetes and hypertension, then a first"),
        ("sequences", {"max_gap": 2000}, "If diabetes and hypertension, then later a heart attack"),
        ("star", {"count": "facts", "baseline": "none"}, "No heart attack 0%, STEMI "),
    ],
)
def test_the_api_and_the_command_give_the_same_result(cast, client_of, run_jobs, kind, settings, line):
    register_planted(cast.hospital, 200)
    body = {"kind": kind, "parameters": settings}
    assert client_of(cast.doctor).post("/api/v1/analyses/", body, "application/json").status_code == 202
    run_jobs()
    stored = client_of(cast.doctor).get(f"/api/v1/analyses/{Analysis.objects.get().pk}/").json()
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    command = ["analyse", kind, "--hospital", cast.hospital.name, *options]
    assert (
        json.loads(CliRunner().invoke(cardiomine, [*command, "--json"]).stdout)["patterns"]
        == stored["patterns"]
    )
    assert line in CliRunner().invoke(cardiomine, command).stdout


def test_the_command_tests_a_file(cast, tmp_path):
    register_planted(cast.hospital, 100)
    (file := tmp_path / "rules.csv").write_text(f"Rule,Settings\n{PLANTED},kind=rules\n")
    printed = CliRunner().invoke(
        cardiomine, ["analyse", "retest", str(file), "--hospital", cast.hospital.name]
    )
    assert "If diabetes and hypertension, then a first heart attack" in printed.stdout
