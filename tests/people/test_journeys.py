"""From `cardiomine setup` to a signed-in doctor, in Chromium, against a real `cardiomine serve`."""

from playwright.sync_api import expect

from tests.fixtures.browser import assert_accessible
from tests.fixtures.journeys import (
    ADMIN,
    LICENCE,
    apply,
    fill,
    join,
    open_ticket,
    press,
    sign_in_again,
    signed_in_site_admin,
)
from tests.fixtures.processes import wait_until
from tests.people.conftest import code_of, link_in


def test_both_kinds_of_application_with_mail(install, smtp_server):
    def link_to(address, subject):
        def found():
            return [m for m in smtp_server.received if m["To"] == address and subject in m["Subject"]]

        return link_in(wait_until(found)[-1].get_content())

    visitor = install(EMAIL_URL=f"smtp://127.0.0.1:{smtp_server.port}")
    admin, contact, doctor = signed_in_site_admin(visitor()), visitor(), visitor()

    hospital = {"name": "Hospital Contact", "subject": "Larkfen Hospital", "licence_number": "H-1"}
    apply(contact, "Register a hospital", "contact@example.org", **hospital)
    admin.goto("/queue/")
    assert "Larkfen Hospital" not in admin.inner_text("#results")
    contact.goto(link_to("contact@example.org", "Confirm"))
    press(contact, "Confirm")
    admin.goto(link_to(ADMIN, "hospital application"))
    press(admin, "Approve")
    assert not admin.locator(".handovers").count()
    secret, _ = join(contact, link_to("contact@example.org", "approved"), "Hospital Contact")
    sign_in_again(contact, "contact@example.org", code_of(secret))
    assert "Larkfen Hospital (CM-" in contact.inner_text("main")

    practice = {"name": "Solo Doctor", "licence_number": "M-77", "documents": [LICENCE]}
    apply(doctor, "Apply as an independent doctor", "solo@example.org", **practice)
    doctor.goto(link_to("solo@example.org", "Confirm"))
    press(doctor, "Confirm")
    open_ticket(admin, "Practice of Solo Doctor")
    with admin.expect_download() as download:
        admin.get_by_role("link", name="licence.pdf").click()
    assert download.value.path().read_bytes() == LICENCE["buffer"]
    fill(admin, text="Which council issued it?")
    press(admin, "Ask for more")
    doctor.goto(link_to("solo@example.org", "needs more"))
    fill(doctor, text="The Norland Medical Council.")
    press(doctor, "Send to the site admin")
    open_ticket(admin, "Practice of Solo Doctor")
    assert "Norland Medical Council" in admin.inner_text("main")
    press(admin, "Approve")
    _, recovery_codes = join(doctor, link_to("solo@example.org", "approved"), "Solo Doctor")
    sign_in_again(doctor, "solo@example.org", recovery_codes[0])
    doctor.goto("/accounts/")
    assert "Doctor at Practice of Solo Doctor" in doctor.inner_text("main")


def test_from_setup_to_a_signed_in_doctor_with_no_mail_server(install):
    visitor = install()
    admin, contact, doctor = signed_in_site_admin(visitor()), visitor(), visitor()
    expect(admin.get_by_text("Add the first hospital")).to_be_visible(timeout=60_000)

    hospital = {"name": "Hospital Contact", "subject": "Larkfen Hospital", "licence_number": "H-1"}
    apply(contact, "Register a hospital", "contact@example.org", **hospital)
    open_ticket(admin, "Larkfen Hospital")
    press(admin, "Approve")
    assert_accessible(admin)
    join(contact, admin.input_value("#link-1"), "Hospital Contact")

    fill(contact, people="First Doctor <doctor@example.org>")
    press(contact, "Invite")
    assert_accessible(contact)
    secret, _ = join(doctor, contact.input_value("#link-1"), "First Doctor")

    press(doctor, "Sign out")
    assert_accessible(doctor)
    press(doctor, "Forgot your password?")
    fill(doctor, email="doctor@example.org")
    press(doctor, "Ask for the link")
    open_ticket(admin, "Link to choose a password")
    press(admin, "Make the link")
    doctor.goto(admin.input_value("#link-1"))
    fill(doctor, password="another long passphrase", password_again="another long passphrase")
    press(doctor, "Change the password")
    sign_in_again(doctor, "doctor@example.org", code_of(secret), "another long passphrase")
    doctor.goto("/accounts/")
    assert "Doctor at Larkfen Hospital" in doctor.inner_text("main")
