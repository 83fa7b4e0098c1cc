"""What the frame gives every list of patterns: its opening, its patients, its filters and its job."""

import csv
import io
import json
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from core import phrases
from core.errors import UserError
from hospitals.gate import Gate, Use
from jobs.models import Job
from jobs.runner import execute
from mining.analyses.export import as_json, as_text
from mining.analyses.members import find_marked, save_as_cohort
from mining.models import Analysis
from patients.models import ListedPatient, Patient, SavedCohort
from patients.warehouse.cohorts import Cohort
from patients.warehouse.erase import erase_patient
from patients.warehouse.snapshot import open_snapshot
from tests.analyses.results import analyse
from tests.analyses.rules.studies import register, register_planted, retest
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patients, entries

KINDS = ["utility", "rules", "sequences", "star", "episodes", "trees"]


def patients_in(cast, saved):
    scope = Gate(cast.doctor).scope(cast.hospital.pk, Use.ANALYSES)
    with open_snapshot(scope, Cohort.from_json(saved.filters)) as snapshot:
        return {patient for (patient,) in snapshot.rows("SELECT patient FROM patients")}


def test_every_kind_opens_in_plain_words_and_gives_the_patients_it_counted(cast, client_of):
    register_planted(cast.hospital, 160)
    gate, client = Gate(cast.doctor), client_of(cast.doctor)
    results = {kind: analyse(cast.doctor, cast.hospital, kind) for kind in KINDS}
    exported = client.get(f"{results['rules'].get_absolute_url()}download.csv").content
    results["retest"] = retest(cast.doctor, cast.hospital, exported, "rules.csv")
    counted = {kind: set(find_marked(gate, each, 0).members.patients) for kind, each in results.items()}

    # Afterwards sixty records change, and a patient joins who would have every pattern.
    healthy = entries({0: {"diabetes": "no", "hypertension": "no"}})
    ill = entries({0: {"diabetes": "yes", "hypertension": "yes"}, 9: {"heart_attack": "stemi"}})
    add_patients(cast.hospital, {str(number): healthy for number in range(60)} | {"new": ill})
    for kind, analysis in results.items():
        page, sentences = client.get(analysis.get_absolute_url()), as_json(analysis)["opening"]
        assert len(sentences) == 3, kind
        assert page.context["sentences"] == sentences
        assert page.context["picture"].has_picture
        assert sentences[1] in as_text(analysis)
        client.post(f"{analysis.get_absolute_url()}patterns/0/cohort/")
        assert patients_in(cast, SavedCohort.objects.latest("pk")) == counted[kind], kind
        assert len(counted[kind]) == analysis.patterns[0]["marked"], kind

    utility = results["utility"]
    answer = client.post(f"/api/v1/analyses/{utility.pk}/patterns/0/cohort/").json()
    assert (answer["patients"], SavedCohort.objects.count()) == (len(counted["utility"]), len(results))
    assert 'name="patient_list"' in client.get(f"/cohorts/{answer['id']}/").text
    text = client.get(f"/api/v1/analyses/{utility.pk}/patterns/0/patients/").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    numbers = Patient.objects.filter(pk__in=counted["utility"]).values_list("record_number", flat=True)
    assert {row["record_number"] for row in rows} == set(numbers)
    assert sum(row["had_event"] == "yes" for row in rows) == utility.patterns[0]["events"]

    later, _ = save_as_cohort(gate, results["sequences"], 0)
    with pytest.raises(UserError, match="after the index"):
        analyse(cast.doctor, cast.hospital, "utility", saved_cohort=later.pk)
    with pytest.raises(UserError, match="no such list"):
        analyse(cast.outsider, cast.other_hospital, "utility", **answer["filters"])

    erase_patient(gate, erased := min(counted["utility"]))
    assert not ListedPatient.objects.filter(patient=erased).exists()
    assert "can be found now" in client.get(f"{utility.get_absolute_url()}patterns/0/").text


@pytest.fixture
def deaths(cast):
    register(cast.hospital, (12, {0: {"diabetes": "yes", "angina": "yes"}}), death_date=30)
    add_patients(cast.hospital, {f"w{n}": entries({0: {"alcohol": "yes"}, 4000: {}}) for n in range(12)})


def test_the_words_and_the_pages_of_the_api(cast, client_of, deaths, monkeypatch):
    analysis = analyse(cast.site_admin, None, "utility", event="death", hospitals=[cast.hospital.pk])
    client, url = client_of(cast.site_admin), f"/api/v1/analyses/{analysis.pk}/"
    page = client.get(analysis.get_absolute_url()).text
    assert "Patients at Larkfen Hospital. From" in page
    assert "12 died" in page
    assert "had death" not in page

    monkeypatch.setattr("rest_framework.pagination.PageNumberPagination.page_size", 2)
    first = client.get(f"{url}patterns/?show=all").json()
    paged = first["results"] + client.get(first["next"]).json()["results"]
    assert [each["text"] for each in paged] == [each["text"] for each in client.get(url).json()["patterns"]]
    assert client.get(f"{url}patterns/?show=all&q=angina").json()["count"] == 2
    assert client.get(f"{url}?patterns=none").json()["patterns"] == []


def test_a_result_stores_codes_and_is_worded_when_it_is_read(cast, deaths, monkeypatch):
    add_patients(cast.hospital, {"unseen": entries({}), "high": entries({0: {"sbp": "150 mmHg"}, 4000: {}})})
    analyse(cast.doctor, cast.hospital, "utility", event="death")
    with connection.cursor() as cursor:
        cursor.execute("SELECT summary FROM mining_analysis")
        assert "had no index visit" not in json.dumps(cursor.fetchall())
    monkeypatch.setitem(phrases._TEMPLATES, "no_index", "were never seen")
    assert Analysis.objects.get().summary["left_out"] == {"were never seen": 1}
    monkeypatch.setitem(phrases._TEMPLATES, "threshold", "{name} from {amount}")
    assert Analysis.objects.get().summary["item_labels"]["sbp>=high"] == "Systolic pressure from 140 mmHg"


def test_only_its_author_deletes_a_result_until_they_leave(cast, client_of, deaths):
    analysis = analyse(cast.doctor, cast.hospital, "utility", event="death")
    url, colleague = analysis.get_absolute_url(), client_of(cast.colleague)
    assert "Delete this result" in client_of(cast.doctor).get(url).text
    assert "Delete this result" not in colleague.get(url).text
    assert colleague.post(f"{url}delete/").status_code == 404
    cast.doctor.memberships.all().delete()
    assert client_of(cast.researcher).post(f"{url}delete/").status_code == 404
    colleague.post(f"{url}delete/")
    assert not Analysis.objects.exists()


def test_a_double_click_starts_one_job_which_leads_back_to_its_settings(cast, client_of):
    client, start = client_of(cast.doctor), "/analyses/new/utility/?age_max=54"
    assert client.post(start).url == client.post(start).url != client.post("/analyses/new/utility/").url
    url = client.post(start).url
    assert "load delay:200ms" in client.get(url).text
    Job.objects.update(created_at=timezone.now() - timedelta(hours=1))
    assert "load delay:10000ms" in client.get(url).text
    settings_url = client.post(f"{url}cancel/", follow=True).context["settings_url"]
    assert client.get(settings_url).context["study"].parameters["age_max"] == ["54"]
    assert client.post(start).url != url


def test_in_a_browser_a_failed_poll_is_repeated_and_filters_outlive_back(cast, new_page, deaths):
    page, failed = new_page(cast.doctor), []
    page.goto("/analyses/new/rules/?event=death&min_support=1&search_all=on")
    page.route(
        "**/jobs/*/",
        lambda r: (
            r.continue_() if failed or r.request.is_navigation_request() else (failed.append(1), r.abort())
        ),
    )
    page.click("text=Run the analysis")
    page.wait_for_selector("#request-failed")
    execute(Job.objects.get().pk)
    page.wait_for_selector("#picture [data-chart=drawn]")
    assert_accessible(page)
    page.select_option("[name=item]", label="Angina")
    page.wait_for_selector("#picture :text('match the filters')")
    tables = page.locator("#picture table, #results .chart table").all_text_contents()
    assert [("ngina" in each, "→ diabetes" in each) for each in tables] == [(True, False)] * 2
    page.click("text=Save as a cohort")
    assert "Saved 12 patients" in page.inner_text(".alert-success")
    page.go_back()
    assert page.input_value("[name=item]") == "angina:yes"
    assert "item=angina" in page.url


@pytest.mark.parametrize("kind", ["utility", "rules"])
def test_a_patterns_cohort_holds_those_who_were_lost_early(cast, kind):
    ill, well = {"diabetes": "yes"}, {"diabetes": "no"}
    attack, spared = {2000: {"heart_attack": "stemi"}}, {4000: {"heart_attack": "no"}}
    lost = {300: {"heart_attack": "no"}}
    groups = [(30, ill, attack), (10, ill, spared), (20, ill, lost), (4, well, attack), (56, well, spared)]
    register(cast.hospital, *((count, {0: first} | later) for count, first, later in groups))
    analysis = analyse(cast.doctor, cast.hospital, kind)
    assert len(find_marked(Gate(cast.doctor), analysis, 0).members.patients) == 40
    saved, marked = save_as_cohort(Gate(cast.doctor), analysis, 0)
    assert marked.difference == "Of these, 20 were followed too briefly to count in the pattern's rate."
    again = analyse(cast.doctor, cast.hospital, "utility", saved_cohort=saved.pk)
    assert again.summary["included"][-1][1] == 60
