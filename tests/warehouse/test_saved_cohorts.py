"""Cohorts by page, API and command: counting, saving, editing and deleting."""

import html
import json
import re
from urllib.parse import urlencode

import pytest

from core.errors import UserError
from patients.models import SavedCohort
from reports.models import SavedReport
from tests.analyses.test_cohorts_in_commands import run
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patients, entries
from tests.warehouse.stays import stay

API = "/api/v1/cohorts/"
WHERE = ["heart_attack = stemi", "lvef < 40 %", "none: beta_blocker_at_discharge = yes"]


@pytest.fixture
def admissions(cast):
    """Of 36 admissions 24 are STEMI, 13 of those have a low LVEF, and 4 of those got no beta blocker."""
    records = {
        f"R{number}": entries(family_name=f"Number{number}x")
        + stay(
            "2025-05-01",
            heart_attack="stemi" if number < 24 else "nstemi",
            lvef="35 %" if number < 13 else "50 %",
            beta_blocker_at_discharge="no" if number < 4 else "yes",
            discharge_status="home",
        )
        for number in range(36)
    }
    add_patients(cast.hospital, records)


def post_json(client, path, body, method="post"):
    return getattr(client, method)(path, body, content_type="application/json")


def test_counts_are_exact_in_a_hospital_and_protected_outside(cast, admissions, client_of):
    def counts(user):
        steps = client_of(user).get(f"{API}count/", {"index_event": "every_admission", "where": WHERE})
        return [step["events"] for step in steps.json()]

    assert counts(cast.doctor) == [36, 24, 13, 4]
    assert counts(cast.site_admin) == [35, 25, 15, None]
    asked = {"hospital": cast.hospital.pk, "index_event": "first_admission", "where": WHERE}
    page = client_of(cast.site_admin).get("/cohorts/steps/", asked)
    assert "15 patients" in page.text
    assert "4 patients" not in page.text


def test_one_saved_cohort_serves_the_list_a_chart_and_an_export(cast, admissions, client_of, tmp_path):
    hospital = ["--hospital", cast.hospital.name]
    where = [word for text in WHERE for word in ("--where", text)]
    said = run("cohort", *hospital, "--index-event", "every_admission", *where, "--save", "Missed")
    assert "[4 admissions of 4 patients]" in said
    saved = [*hospital, "--cohort", "Missed", "--json"]
    assert json.loads(run("export", "-o", str(tmp_path / "missed.csv"), *saved))["patients"] == 4
    assert json.loads(run("report", "gender", *saved))["patients"] == 4
    listed = client_of(cast.doctor).get("/api/v1/patients/", {"saved_cohort": SavedCohort.objects.get().pk})
    assert sorted(row["record_number"] for row in listed.json()["results"]) == ["R0", "R1", "R2", "R3"]
    with pytest.raises(UserError, match="add --replace"):
        run("cohort", *hospital, "--save", "missed")


def test_a_condition_typed_beside_a_saved_cohort_adds_to_it(cast, admissions, client_of):
    client = client_of(cast.doctor)
    saved = post_json(client, API, {"name": "Low", "filters": {"findings": ["lvef:low"], "where": WHERE[:1]}})
    steps = client.get(f"{API}count/", {"saved_cohort": saved.json()["id"], "where": WHERE[1]}).json()
    assert [step["condition"] for step in steps[2:]] == [
        "heart_attack = stemi on arrival",
        "lvef < 40 % on arrival",
    ]


def test_an_outcome_is_refused_for_a_later_condition_until_it_has_a_landmark(cast, client_of):
    def start(**more):
        parameters = {"index_event": "first_admission", "where": WHERE, "event": "death", **more}
        return post_json(
            client_of(cast.doctor), "/api/v1/analyses/", {"kind": "utility", "parameters": parameters}
        )

    assert "Set a landmark" in start().text
    assert start(landmark_days=30).status_code == 202


@pytest.fixture
def reported(cast):
    """The doctor's cohort, with a monthly report of it."""
    owners = {"hospital": cast.hospital, "verified_only": False, "author": cast.doctor}
    saved = SavedCohort.objects.create(name="Women", filters={"sex": "female"}, **owners)
    query = f"hospital={cast.hospital.pk}&saved_cohort={saved.pk}"
    return saved, SavedReport.objects.create(name="Monthly women", topic="year", query=query, **owners)


def test_saving_under_a_colleague_s_name_asks_first(cast, reported, client_of):
    (saved, _), colleague = reported, client_of(cast.hospital_admin)
    asked = colleague.post("/cohorts/", {"name": "women", "sex": "male"})
    assert "Replacing it changes the report &quot;Monthly women&quot;" in asked.text
    assert post_json(colleague, API, {"name": "Women", "filters": {"sex": "male"}}).status_code == 400
    assert SavedCohort.objects.get().filters == {"sex": "female"}
    colleague.post("/cohorts/", {"name": "women", "sex": "male", "replace": "women"})
    assert SavedCohort.objects.get(pk=saved.pk).filters == {"sex": "male"}
    own = post_json(client_of(cast.doctor), API, {"name": "Women", "filters": {"age_min": 50}})
    assert (own.json()["id"], own.json()["filters"]) == (saved.pk, {"age_min": 50})


def test_a_deleted_cohort_names_what_uses_it_and_goes_on_serving_it(cast, reported, client_of):
    (saved, report), colleague = reported, client_of(cast.hospital_admin)
    told = colleague.post(f"/cohorts/{saved.pk}/delete/", follow=True)
    assert "goes on working with the same definition: the report &quot;Monthly women&quot;" in told.text
    assert colleague.get(API).json()["results"] == []
    page = client_of(cast.doctor).get(report.get_absolute_url())
    assert (page.status_code, page.context["figures"].cohort_text) == (200, "Women")
    again = post_json(colleague, API, {"name": "Women", "filters": {}}).json()
    assert again["id"] != saved.pk
    colleague.delete(f"{API}{again['id']}/")
    assert list(SavedCohort.objects.all()) == [saved]


def test_a_cohort_is_edited_in_place(cast, reported, client_of):
    (saved, _), client = reported, client_of(cast.doctor)
    assert "also changes the report" in client.get(f"/cohorts/{saved.pk}/").text
    client.post(f"/cohorts/{saved.pk}/", {"name": "Older", "age_min": 70, "where": "diabetes=yes"})
    renamed = post_json(client, f"{API}{saved.pk}/", {"name": "Oldest"}, "patch").json()
    assert renamed["filters"] == {"age_min": 70, "where": ["diabetes = yes on arrival"]}
    post_json(client, API, {"name": "Other", "filters": {}})
    assert "Another cohort is named" in client.post(f"/cohorts/{saved.pk}/", {"name": "other"}).text


def test_a_fault_in_one_condition_loses_none(cast, client_of):
    page = client_of(cast.doctor).post("/cohorts/", {"name": "A", "where": ["diabetes = yes", "ldl > 3"]})
    assert "needs its unit" in page.text
    assert page.text.count('type="hidden" name="where"') == 2


def accept_as_offered(client, term):
    """Takes the first match and adds its form unchanged, as Enter twice does. Gives the last answer."""
    matches = client.get("/cohorts/draft/", {"term": term}).text
    address = html.unescape(re.search(r'hx-get="([^"]+)"', matches)[1]) + "&index_event=every_admission"
    form = client.get(address).context["draft"]
    shown = {
        field.html_name: field.value() or next(iter(getattr(field.field, "choices", ())), [""])[0]
        for field in form
    }
    return client.get(f"{address}&add=1&{urlencode(shown)}")


def test_the_builder_offers_the_condition_that_was_typed(cast, client_of):
    client = client_of(cast.doctor)
    for term, condition in {
        "NSTEMI": "heart_attack = nstemi on arrival",
        "nst": "heart_attack = nstemi on arrival",
        "heart attack": "heart_attack = stemi on arrival",
        "LVEF under 40%": "lvef < 40 % during",
        "lvef>=50": "lvef >= 50 % during",
        "LDL over 100 mg/dl": "ldl > 100 mg/dL during",
        "LDL ≤ 1.8 mmol/L": "ldl <= 1.8 mmol/L during",
        "no beta blocker at discharge": "beta_blocker_at_discharge = no at discharge",
    }.items():
        assert accept_as_offered(client, term).context["added"] == condition, term
    assert accept_as_offered(client, "LDL > 3 furlongs").context["draft"].errors


def test_a_cohort_is_built_by_keyboard_with_a_count_after_each_condition(cast, admissions, new_page):
    page = new_page(cast.doctor)
    page.goto("/cohorts/")
    page.fill("[name=name]", "Low LVEF")
    page.select_option("[name=index_event]", "every_admission")
    page.wait_for_selector("text=36 admissions of 36 patients")
    page.focus("#cohort-term")

    def begin(term):
        page.wait_for_selector("#cohort-term:focus")
        page.keyboard.type(f"{term}\n")
        page.wait_for_selector("[name=draft-test]:focus")

    begin("STEMI")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=24 admissions")
    begin("lvef")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Give the number.")
    assert_accessible(page)
    page.focus("[name=draft-amount]")
    page.keyboard.type("40\n")
    page.wait_for_selector("text=13 admissions")
    assert "Set a landmark" in page.inner_text("#cohort-steps")
    page.locator("[data-remove-condition]").first.press("Enter")
    page.wait_for_selector("text=24 admissions", state="detached")
    with page.expect_navigation():
        page.press("[name=name]", "Enter")
    assert SavedCohort.objects.get().filters == {
        "index_event": "every_admission",
        "where": ["lvef < 40 % during"],
    }
