"""The main job, from an empty installation to published figures, by the pages alone."""

from playwright.sync_api import expect

from tests.fixtures.cast import PASSWORD
from tests.fixtures.journeys import apply, fill, join, open_ticket, press, signed_in_site_admin

expect.set_options(timeout=120_000)


def doctor_of_new_hospital(visitor, admin, name):
    contact, doctor = visitor(), visitor()
    details = {"name": f"{name} Contact", "subject": f"{name} Hospital", "licence_number": f"H-{name}"}
    apply(contact, "Register a hospital", f"contact@{name.lower()}.example", **details)
    open_ticket(admin, f"{name} Hospital")
    press(admin, "Approve")
    join(contact, admin.input_value("#link-1"), f"{name} Contact")
    fill(contact, people=f"doctor@{name.lower()}.example")
    press(contact, "Invite")
    join(doctor, contact.input_value("#link-1"), f"{name} Doctor")
    return doctor


def new_viewer(visitor, admin):
    viewer = visitor()
    viewer.goto("/accounts/signup/")
    fill(viewer, email="viewer@example.org")
    with viewer.expect_navigation():
        viewer.press("[name=email]", "Enter")
    admin.goto("/queue/")
    admin.locator("#results tr", has_text="viewer@example.org").get_by_role("link").click()
    press(admin, "Make the link")
    viewer.goto(admin.input_value("#link-1"))
    fill(viewer, name="A Viewer", password=PASSWORD, password_again=PASSWORD)
    press(viewer, "Create the account")
    return viewer


def menu(page, section, tab=None):
    for place, entry in (("#menu", section), (".section-tabs", tab)):
        if entry:
            with page.expect_navigation():
                page.locator(place).get_by_role("link", name=entry, exact=True).click()


def test_from_an_application_to_patterns_risk_charts_and_a_release(install, public_data):
    visitor = install()
    admin = signed_in_site_admin(visitor())
    doctor = doctor_of_new_hospital(visitor, admin, "Larkfen")

    menu(doctor, "Data")
    doctor.set_input_files("input[type=file]", public_data / "framingham" / "frmgham2.csv")
    doctor.select_option("[name=profile]", "framingham")
    press(doctor, "Upload and check")
    doctor.get_by_role("button", name="Import", exact=True).click()
    expect(doctor.get_by_role("button", name="Undo")).to_be_visible()

    doctor.goto("/patients/new/")
    fill(doctor, family_name="Varnek", birth_date="1964-02-21", record_number="R-17")
    doctor.select_option("[name=sex]", "male")
    doctor.fill("[name='v.sbp']", "188")
    doctor.fill("[name='v.total_cholesterol']", "7,9 mmol/L")
    with doctor.expect_navigation():
        doctor.keyboard.press("Control+Enter")
    record = doctor.url
    expect(doctor.locator("h1")).to_contain_text("Varnek")

    menu(doctor, "Analyses")
    doctor.get_by_role("button", name="Find out").first.click()
    expect(doctor.locator("#results tbody tr").first).to_contain_text("Confirmed")

    menu(doctor, "Risks", "Risk models")
    doctor.click("text=Train a model")
    doctor.click("text=Train and test")
    press(doctor, "Activate for Larkfen Hospital")
    doctor.goto(record)
    expect(doctor.locator("#risk")).to_contain_text("of 100 people like this")
    expect(doctor.locator("#risk")).to_contain_text("Systolic pressure")

    menu(doctor, "Dashboard")
    expect(doctor.locator(".stats").first).to_contain_text("4,435")
    expect(doctor.locator("[data-chart=drawn]")).to_have_count(4)

    menu(admin, "Dashboard", "Published figures")
    press(admin, "Prepare a draft")
    press(admin, "Publish")
    viewer = new_viewer(visitor, admin)
    viewer.goto("/")
    expect(viewer.locator("[data-chart=drawn]").first).to_be_visible()
    assert "4,435" in viewer.inner_text(".stats")

    outsider, stranger = doctor_of_new_hospital(visitor, admin, "Morwick"), visitor()
    assert [person.goto(record).status for person in (outsider, viewer, admin)] == [404, 404, 404]
    stranger.goto(record)
    assert "/accounts/login/" in stranger.url
