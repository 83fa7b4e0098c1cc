"""What the admins' pages do in the browser."""

from playwright.sync_api import expect

from hospitals.gate import Gate
from patients.models import Patient
from patients.records.verification import submit
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient


def test_a_site_admin_verifies_in_bulk_and_finds_it_in_the_trail(cast, new_page):
    for number in ("1", "2"):
        add_patient(cast.practice, number, {"2021-06-10": {"sbp": "150 mmHg"}})
    submit(Gate(cast.independent), cast.practice)
    page = new_page(cast.site_admin)
    page.get_by_role("link", name="Review").click()
    page.get_by_label("Tick all on this page").check()
    assert_accessible(page)
    with page.expect_navigation():
        page.get_by_role("button", name="Verify the ticked records").click()
    assert not Patient.objects.filter(verified_version=None).exists()

    page.goto("/audit/")
    page.select_option("[name=action]", "patient.reviewed")
    expect(page.locator("#results tbody tr")).to_have_count(2, timeout=60_000)
    page.wait_for_selector(".htmx-settling, .htmx-added", state="detached")
    page.get_by_role("link", name="Patient ID").click()
    expect(page.locator("th.asc")).to_have_text("Patient ID", timeout=60_000)
    assert page.url.endswith("/audit/?action=patient.reviewed"), "Back has to find the filter again"
    with page.expect_navigation():
        page.locator("#results tbody a").first.click()
    assert "Who has opened this record?" in page.inner_text("h1")
    assert cast.site_admin.email in page.inner_text("main")
