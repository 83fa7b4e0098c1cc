"""The page on which an import is checked."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from hospitals.gate import Gate
from jobs.models import Job
from patients.exchange.importing import open_import
from patients.models import Patient, SavedMapping, Transfer
from patients.records.read import read_records
from tests.exchange.samples import table, workbook
from tests.fixtures.browser import assert_accessible


class Review:
    def __init__(self, client, run_jobs, content):
        self.client, self.run_jobs = client, run_jobs
        content = content if isinstance(content, bytes) else content.encode()
        client.post("/imports/", {"upload": SimpleUploadedFile("march.csv", content)})
        self.url = Transfer.objects.latest("pk").get_absolute_url()
        self._show()

    def _show(self):
        self.run_jobs()
        self.page = self.client.get(self.url)

    def check(self, **fields):
        self.client.post(self.url, fields)
        self._show()

    def press_import(self, **fields):
        self.client.post(f"{self.url}run/", {"reviewed": self.page.context["report"]["digest"], **fields})
        self._show()

    def place(self, name):
        return next(match.place for match in self.page.context["columns"] if match.name == name)


@pytest.fixture
def review(cast, client_of, run_jobs):
    return lambda content: Review(client_of(cast.doctor), run_jobs, content)


def values(key):
    records = read_records(list(Patient.objects.filter(state="active").values_list("pk", flat=True)))
    return [entry.value for record in records for entry in record.by_variable.get(key, [])]


def test_a_review_that_no_longer_holds_is_shown_again(review):
    review(table("1,2022-01-01,120", columns="sbp")).press_import()
    old = review(table("1,2022-01-01,130", columns="sbp"))
    review(table("1,2022-01-01,145", columns="sbp")).press_import()
    old.press_import()
    assert values("sbp") == [145]
    assert "changed after you checked" in old.page.text
    assert old.page.text.index("<td>145 mm") < old.page.text.index("Ready to import")
    review(table("2,2022-01-01,99", columns="sbp")).press_import()
    old.press_import()
    assert values("sbp") == [130, 99]


def test_a_unit_that_one_sheet_leaves_open_is_asked_for_once(review):
    head = ["MRN", "age", "visit_date", "glucose"]
    shown = review(workbook([head, ["1", 60, "2022-01-01", 300]], [head, ["2", 60, "2022-02-01", 90]]))
    (match,) = (match for match in shown.page.context["columns"] if match.name == "glucose")
    assert match.fault
    assert not any(is_chosen for _, _, is_chosen in match.units)
    shown.check(**{f"unit-{match.place}": "mg/dL"})
    shown.press_import()
    assert values("glucose") == [300, 90]


def test_a_repeated_column_is_given_its_date_on_the_page(review):
    shown = review(table("1,2022-01-01,150,2022-05-05,130", columns="sbp,Recall,After"))
    place = shown.place("After")
    assert "On the date in Recall" in shown.client.get(shown.url, {f"to-{place}": "sbp"}).text
    shown.check(**{f"to-{place}": "sbp", f"when-{place}": "on:Recall"})
    assert "Date of After" in shown.page.text
    shown.press_import()
    assert values("sbp") == [150, 130]


def test_another_mapping_is_replaced_only_on_request_and_the_list_keeps_file_names(cast, review):
    SavedMapping.objects.create(hospital=cast.hospital, name="Lab", mapping={"dates": "mdy"})
    shown = review(table("1,03/04/2022"))
    shown.check(dates="dmy")
    shown.press_import(save_as="lab")
    assert "Another mapping is saved as" in shown.page.text
    assert not Patient.objects.exists()
    shown.press_import(save_as="lab", replace_mapping="on")
    assert SavedMapping.objects.get().mapping["dates"] == "dmy"
    assert "march.csv" in shown.client.get("/imports/").text


def test_an_import_whose_job_ends_while_its_page_opens_has_not_failed(cast, client_of, run_jobs):
    client_of(cast.doctor).post(
        "/imports/", {"upload": SimpleUploadedFile("a.csv", table("1,2022-01-01").encode())}
    )
    opened = open_import(Gate.operator(), Transfer.objects.get().pk)
    run_jobs()
    assert Job.objects.get().is_finished
    assert opened.state == "running"


def test_a_doctor_picks_sheets_and_headings_and_says_what_a_code_means(cast, worker, new_page, tmp_path):
    ward = [
        ["MRN", "Surname", "as of", "March"],
        ["Nr", "age", "Seen", "ldl (mg/dL)"],
        ["W1", 71, "2024-03-04", 999],
        ["W2", 58, "2024-03-05", 999],
        ["W3", 64, "2024-03-06", 420],
        ["Total", "", "", 3],
    ]
    beds = [["MRN", "Bed", "Floor"], ["W1", 4, 2]]
    (tmp_path / "ward.xlsx").write_bytes(workbook(ward, beds))
    page = new_page(cast.doctor)
    page.goto("/imports/")
    page.set_input_files("[name=upload]", tmp_path / "ward.xlsx")
    page.click("text=Upload and check")
    page.get_by_label("Use of Sheet2").select_option("skip")
    page.get_by_label("Row 1 has the headings of ward.xlsx [Sheet1]").check()
    page.click("button:text('Check again')")
    page.wait_for_selector("label:text-is('as of')")
    page.get_by_label("Row 2 has the headings of ward.xlsx [Sheet1]").check()
    page.click("button:text('Check again')")
    page.get_by_label("Nr", exact=True).select_option("record_number")
    page.get_by_label("Seen", exact=True).select_option("visit_date")
    page.get_by_label("Not measured").check()
    assert_accessible(page)
    page.click("button:text('Check again')")

    page.wait_for_selector("text=Ready to import")
    text = page.inner_text("main")
    for said in ("A total, not a patient", "Sheet that was not chosen", "1 unlikely value: 420"):
        assert text.index(said) < text.index("Ready to import")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.click("#run-import button")
    page.wait_for_selector("text=The records are in")
    assert values("ldl") == [420]


def test_a_cancelled_import_has_not_failed(desk):
    desk.send("MRN,age,visit_date\n1,60,2020-01-01\n", dry_run=True)
    transfer = desk.transfer
    transfer.counts = {}  # As while it runs.
    for ending in ("cancelled", "failed"):
        transfer.job.state = ending
        assert transfer.state == ending
