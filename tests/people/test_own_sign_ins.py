"""Listing and ending sign-ins, and what a browser is told when its sign-in was ended."""

import json

import pytest
from django.conf import settings as site
from django.test import Client
from django.utils import timezone

from accounts.models import SignIn
from accounts.sessions import SIGN_IN, SIGNED_IN_AT
from core.logs import JsonLines
from hospitals import staff, suspension
from hospitals.gate import Gate
from hospitals.models import AuditEvent, Membership
from tests.fixtures.cast import PASSWORD
from tests.people.test_sign_in import NEW, is_signed_in, move_clock_back, sign_in, turn_on_second_factor

HTMX = {"HX-Request": "true"}
PHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Version/18.0 Mobile Safari/604.1"


def listed(client):
    return [row.pk for row in client.get("/accounts/sign-ins/").context["sign_ins"]]


def test_a_person_sees_their_sign_ins_and_ends_one(cast, client_of):
    here, ward, phone = client_of(cast.doctor), client_of(cast.doctor), Client(headers={"User-Agent": PHONE})
    client_of(cast.colleague)
    sign_in(phone, cast.doctor.email)
    assert "Safari on iPhone" in here.get("/accounts/sign-ins/").text
    assert len(listed(here)) == 3
    here.post(f"/accounts/sign-ins/{phone.session[SIGN_IN]}/end/")
    assert len(listed(here)) == 2
    assert [is_signed_in(client) for client in (here, ward, phone)] == [True, True, False]
    assert "from another browser" in phone.get("/accounts/login/").text


def test_sign_ins_that_are_over_are_not_listed(cast, client_of):
    here, left, idle = (client_of(cast.doctor) for _ in range(3))
    left.post("/accounts/logout/")
    SignIn.objects.filter(pk=idle.session[SIGN_IN]).update(seen_at=timezone.now().replace(year=2020))
    assert listed(here) == [here.session[SIGN_IN]]
    assert AuditEvent.objects.filter(action="sign_in.ended", actor=cast.doctor).count() == 1


def test_ending_a_sign_in_asks_for_the_password_which_renews_the_cookie(cast, client_of):
    here, ward = client_of(cast.doctor), client_of(cast.doctor)
    move_clock_back(here, SIGNED_IN_AT, 3600)
    end, cookie = f"/accounts/sign-ins/{ward.session[SIGN_IN]}/end/", here.session.session_key
    asked = here.post(end).url
    assert is_signed_in(ward)
    here.post(asked, {"password": PASSWORD, "next": end})
    assert (is_signed_in(here), is_signed_in(ward)) == (True, False)
    assert here.cookies[site.SESSION_COOKIE_NAME].value != cookie


def test_a_site_admin_ends_somebodys_sign_ins(cast, client_of):
    doctor = client_of(cast.doctor)
    client_of(cast.site_admin).post(f"/people/{cast.doctor.pk}/", {"step": "sign_out"})
    assert not is_signed_in(doctor)


def test_turning_the_second_factor_off_ends_other_sign_ins(cast, client_of):
    here = client_of(cast.viewer)
    turn_on_second_factor(here)
    cast.viewer.refresh_from_db()
    other = client_of(cast.viewer)
    here.post("/accounts/2fa/totp/deactivate/")
    assert (is_signed_in(here), is_signed_in(other)) == (True, False)


def test_wrong_passwords_count_alike_on_the_page_that_changes_one(cast, client, client_of):
    here, new = client_of(cast.doctor), {"password1": NEW["password"], "password2": NEW["password"]}
    for _ in range(5):
        here.post("/accounts/password/change/", new | {"oldpassword": "wrong"})
    assert "too many failed" in here.post("/accounts/password/change/", new | {"oldpassword": PASSWORD}).text
    assert "too many failed" in sign_in(client, cast.doctor.email).text
    assert AuditEvent.objects.filter(action="sign_in.failed").count() == 5


@pytest.mark.parametrize("keeps_a_role", [False, True])
def test_a_removed_doctors_open_tabs_are_left_and_told_why(cast, client_of, keeps_a_role):
    role, tab = cast.doctor.memberships.get(), client_of(cast.doctor)
    if keeps_a_role:
        Membership.objects.create(user=cast.doctor, hospital=cast.hospital, role="researcher")
    staff.remove(Gate(cast.hospital_admin), role)
    assert [tab.get("/patients/", headers=HTMX)["HX-Redirect"] for _ in "12"] == ["/accounts/login/"] * 2
    assert "no longer a doctor at Larkfen Hospital" in tab.get("/accounts/login/").text


def test_a_page_whose_sign_in_only_timed_out_is_not_left(db, client):
    assert "HX-Redirect" not in client.get("/patients/", headers=HTMX)


def test_staff_of_a_suspended_hospital_are_told_until_it_is_restored(cast, client):
    suspension.suspend_hospital(Gate(cast.site_admin), cast.hospital)
    sign_in(client, cast.doctor.email)
    page = client.get("/patients/").text
    assert "has suspended Larkfen Hospital" in page
    assert "<h1>Page not found" not in page
    suspension.restore_hospital(Gate(cast.site_admin), cast.hospital)
    assert "has suspended" not in client.get("/patients/").text


def test_a_token_over_plain_http_is_refused_and_not_redirected(db, client, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/api/v1/hospitals/", headers={"Authorization": "Bearer cm_1"}).status_code == 403
    assert client.get("/hospitals/").status_code == 301


def test_a_refusal_is_logged_with_who_asked(cast, client_of, caplog):
    client_of(cast.viewer).get("/queue/")
    line = json.loads(JsonLines().format(caplog.records[-1]))
    assert (line["message"], line["user"], line["address"]) == ("404 for queue", cast.viewer.pk, "127.0.0.1")


def test_static_files_carry_the_content_security_policy(db, client):
    assert "frame-ancestors 'none'" in client.get("/static/img/logo.svg")["Content-Security-Policy"]
