"""A new registry leads each person to the next step, and then falls silent."""

import re

import pytest
from django.urls import reverse

from hospitals.gate import Gate
from hospitals.models import AuditEvent, Hospital, Invitation, Membership, Role
from operations.first_steps import FINISHED
from patients.catalogue.current import current_catalogue
from patients.records.dates import EXACT, When, today_in
from patients.records.entries import HEART_ATTACK, RECORD_NUMBER, Entry
from patients.records.save import register_patient, save_record
from patients.records.values import read_entry
from tests.fixtures.cast import add_person

LARKFEN = {"name": "Larkfen Hospital", "time_zone": "Europe/London"}


@pytest.fixture(autouse=True)
def real_registry(settings):
    settings.IS_DEMO = False


def next_step(client, path="/hospitals/"):
    """Its title, and the address that its button opens."""
    guide = re.search(
        r'class="guide".*?<strong>(.*?)\.</strong>(.*?)</(form|div)>', client.get(path).text, re.S
    )
    return guide and (guide[1], *re.findall(r'class="btn[^>]*href="([^"?]*)', guide[2]))


def test_each_person_is_led_from_an_empty_registry_to_the_first_chart(db, client, client_of):
    assert next_step(client, reverse("account_login")) == ("Nobody can sign in yet",)
    site_admin = client_of(add_person("site_admin", is_site_admin=True))
    assert not next_step(client, reverse("account_login"))
    assert next_step(site_admin) == ("Add the first hospital", "/hospitals/new/")

    other = LARKFEN | {"run_by": "other"}
    assert "Give their address" in site_admin.post("/hospitals/new/", other).text
    page = site_admin.post("/hospitals/new/", other | {"admin_email": "new@example.org"}, follow=True).text
    assert "Pass this link on" in page and "new@example.org is invited as a hospital admin" in page
    assert "already registered" in site_admin.post("/hospitals/new/", LARKFEN | {"run_by": "admin"}).text

    hospital = Hospital.objects.get()
    admin = client_of(add_person("hospital_admin", hospital, Role.ADMIN))
    assert next_step(admin) == ("Bring in the first doctor", "/staff/")
    gate = Gate(add_person("doctor", hospital))
    doctor, nurse = client_of(gate.user), client_of(add_person("nurse", hospital, Role.NURSE))
    assert next_step(admin) == next_step(site_admin) == ("Record the first admission",)
    assert next_step(doctor) == next_step(nurse) == ("Record the first admission", "/patients/new/")
    nurse.post(reverse("first-steps-hide"))
    assert not next_step(nurse)

    patient = register_patient(gate, hospital, [Entry(RECORD_NUMBER, text="1")])
    assert next_step(doctor)[1] == reverse("admission-new", args=[patient.pk])
    attack = read_entry(current_catalogue(), HEART_ATTACK, "stemi", When(EXACT, today_in("UTC") - 1))
    save_record(gate, patient, [attack])
    assert next_step(site_admin) == next_step(admin) == ("See the first chart", "/reports/")
    assert next_step(doctor, "/reports/") == ("That was the last of the first steps",)
    assert not next_step(doctor)
    assert not next_step(client_of(add_person("latecomer", hospital)))


def test_an_admin_takes_a_role_without_a_link_and_the_trail_shows_it(cast, client_of):
    site_admin = client_of(cast.site_admin)
    site_admin.post("/hospitals/new/", LARKFEN | {"name": "Own Hospital", "run_by": "doctor"})
    assert set(cast.site_admin.memberships.values_list("role", flat=True)) == {Role.ADMIN, Role.DOCTOR}
    page = client_of(cast.hospital_admin).post("/staff/", {"myself": ""}, follow=True).text
    assert "You are now a doctor at Larkfen Hospital" in page
    assert Membership.objects.filter(user=cast.hospital_admin, role=Role.DOCTOR).exists()
    assert AuditEvent.objects.filter(action="invitation.accepted").count() == 3
    assert not Invitation.objects.unanswered()


def test_the_checklist_follows_the_first_steps_until_figures_are_published(cast, client_of, monkeypatch):
    client = client_of(cast.site_admin)
    assert client.get(reverse("first-run")).text == ""
    cast.site_admin.reach(FINISHED)
    assert "Publish the first figures" in client.get(reverse("first-run")).text
    monkeypatch.setattr("operations.first_run.latest_release", object)
    assert client.get(reverse("first-run")).text == ""
