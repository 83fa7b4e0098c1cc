import re
import time
from datetime import timedelta

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from accounts.models import PasswordLink, User
from accounts.sessions import LONGEST_SECONDS, SEEN_AT, SIGNED_IN_AT
from hospitals.models import Ticket
from tests.fixtures.cast import PASSWORD
from tests.people.conftest import code_of, link_in, visit

NEW = {"name": "New Viewer", "password": "a new long passphrase", "password_again": "a new long passphrase"}


def sign_in(client, email, password=PASSWORD):
    return client.post("/accounts/login/", {"login": email, "password": password})


def is_signed_in(client):
    return client.get("/api/v1/hospitals/").status_code == 200


def turn_on_second_factor(client):
    secret = client.get("/accounts/2fa/totp/activate/").context["form"].secret
    client.post("/accounts/2fa/totp/activate/", {"code": code_of(secret)})
    return secret


def move_clock_back(client, key, seconds):
    session = client.session
    session[key] = time.time() - seconds
    session.save()


@pytest.mark.parametrize("sends_mail", [True, False])
@pytest.mark.parametrize("path", ["/accounts/login/", "/accounts/signup/", "/accounts/password/reset/"])
def test_no_page_tells_whether_an_address_has_an_account(cast, settings, path, sends_mail):
    settings.SENDS_MAIL = sends_mail
    User.objects.filter(pk=cast.viewer.pk).update(is_active=False)

    def answer(email):
        page = Client().post(path, {"email": email, "login": email, "password": "wrong"})
        return page.status_code, re.sub(r"\w{64}", "", page.text.replace(email, ""))

    assert answer(cast.doctor.email) == answer("nobody@example.org") == answer(cast.viewer.email)


def test_signing_up_makes_a_viewer_and_nothing_more(db, client, mail):
    client.post("/accounts/signup/", {"email": "New@Example.org"})
    assert not User.objects.exists()
    link = link_in(mail("new@example.org")[0].body)
    assert "too short" in visit(client, link, NEW | {"password": "elevenchars"}).text
    visit(client, link, NEW | {"is_site_admin": "on"})
    user = User.objects.get()
    assert (user.is_site_admin, user.memberships.count(), is_signed_in(client)) == (False, 0, True)


@pytest.mark.parametrize(
    "password",
    [
        "Password2027!",
        "CardioMine123",
        "xqzxqzxqzxqz",
        "sunshine1sunshine1",
        "123456789876",
        "!!sunshine2024!!",
    ],
)
def test_a_common_password_is_refused_however_it_is_stretched(db, client, mail, password):
    client.post("/accounts/signup/", {"email": "new@example.org"})
    link = link_in(mail("new@example.org")[0].body)
    assert "too easy" in visit(client, link, NEW | {"password": password, "password_again": password}).text


def test_with_no_mail_server_the_link_comes_from_the_site_admin(cast, client, client_of):
    assert "key=" not in client.post("/accounts/signup/", {"email": "new@example.org"}).text
    page = client_of(cast.site_admin).post(
        Ticket.objects.get().get_absolute_url(), {"step": "link"}, follow=True
    )
    visit(client, page.context["handovers"][0].url, NEW)
    assert is_signed_in(client)


def test_a_reset_ends_other_sign_ins_and_keeps_the_second_factor(cast, client, client_of, mail):
    elsewhere = client_of(cast.doctor)
    turn_on_second_factor(elsewhere)
    client.post("/accounts/password/reset/", {"email": cast.doctor.email})
    link = link_in(mail(cast.doctor.email)[-1].body)
    visit(client, link, NEW)
    assert not is_signed_in(elsewhere)
    assert sign_in(client, cast.doctor.email, NEW["password"]).url == "/accounts/2fa/authenticate/"
    assert not is_signed_in(client)
    assert visit(client, link, NEW).status_code == 410


def test_an_expired_reset_link_says_so_and_offers_another(cast, client, mail):
    client.post("/accounts/password/reset/", {"email": cast.doctor.email})
    PasswordLink.objects.update(expires_at=timezone.now())
    page = visit(client, link_in(mail(cast.doctor.email)[0].body), NEW).text
    assert "has expired" in page
    assert "Ask for a new link" in page


def test_a_sign_up_link_cannot_reset_an_account_made_since(db, client, mail):
    client.post("/accounts/signup/", {"email": "new@example.org"})
    User.objects.create_user("new@example.org", PASSWORD)
    assert "Sign in instead" in visit(client, link_in(mail("new@example.org")[0].body), NEW).text
    assert User.objects.get().check_password(PASSWORD)


@pytest.mark.parametrize("who", ["site_admin", "hospital_admin", "doctor", "independent"])
def test_staff_get_nowhere_without_a_second_factor(transactional_db, cast, client_of, settings, who):
    settings.REQUIRES_SECOND_FACTOR = True
    client, opened_earlier = client_of(getattr(cast, who)), client_of(getattr(cast, who))
    assert client.get("/hospitals/").url == "/accounts/2fa/totp/activate/"
    assert client.get("/api/v1/hospitals/").status_code == 403
    secret = turn_on_second_factor(client)
    assert (is_signed_in(client), is_signed_in(opened_earlier)) == (True, False)
    assert secret not in str(list(Authenticator.objects.values()))


def test_a_viewer_needs_no_second_factor(cast, client_of, settings):
    settings.REQUIRES_SECOND_FACTOR = True
    assert is_signed_in(client_of(cast.viewer))


def test_five_wrong_passwords_lock_an_address_for_a_while(cast, client):
    for _ in range(5):
        sign_in(client, cast.doctor.email, "wrong")
    assert "too many failed attempts" in sign_in(client, cast.doctor.email).text
    assert sign_in(client, cast.colleague.email).status_code == 302


def test_asking_for_links_is_limited(db, client, mail):
    pages = [client.post("/accounts/signup/", {"email": "new@example.org"}).text for _ in range(6)]
    assert (len(mail("new@example.org")), "too many requests" in pages[-1]) == (5, True)


def test_a_sign_in_ends_when_idle_and_use_prolongs_it(cast, client):
    def minutes_left():
        return round((Session.objects.get().expire_date - timezone.now()) / timedelta(minutes=1))

    sign_in(client, cast.doctor.email)
    assert minutes_left() == 30
    move_clock_back(client, SEEN_AT, 29 * 60)
    Session.objects.update(expire_date=timezone.now() + timedelta(minutes=1))
    assert (is_signed_in(client), minutes_left()) == (True, 30)
    Session.objects.update(expire_date=timezone.now())
    assert client.get("/hospitals/?q=Varnek", headers={"HX-Request": "true"}).status_code == 401


def test_a_sign_in_ends_after_twelve_hours_however_busy(cast, client_of):
    client = client_of(cast.doctor)
    move_clock_back(client, SIGNED_IN_AT, LONGEST_SECONDS + 1)
    assert not is_signed_in(client)


def test_signing_out_elsewhere_keeps_this_sign_in_and_other_peoples(cast, client_of):
    here, ward, colleague = client_of(cast.doctor), client_of(cast.doctor), client_of(cast.hospital_admin)
    here.post("/accounts/sign-out-elsewhere/")
    assert [client.get("/accounts/").status_code for client in (here, ward, colleague)] == [200, 302, 200]


def test_making_a_token_asks_for_the_password_again(cast, client_of):
    client = client_of(cast.doctor)
    move_clock_back(client, SIGNED_IN_AT, 3600)
    assert client.get("/accounts/tokens/").url.startswith("/accounts/reauthenticate/")
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    assert client.get("/accounts/tokens/").status_code == 200


def test_pages_are_never_cached_and_run_only_our_scripts(cast, client_of):
    page = client_of(cast.doctor).get("/hospitals/")
    assert "no-store" in page["Cache-Control"]
    assert "default-src 'self'" in page["Content-Security-Policy"]
    assert "script-src" not in page["Content-Security-Policy"]


def test_acting_on_another_account_asks_for_the_password_and_then_goes_on(cast, client_of):
    client, page = client_of(cast.site_admin), f"/people/{cast.doctor.pk}/"
    move_clock_back(client, SIGNED_IN_AT, 3600)
    asked = client.post(page, {"step": "suspend"}).url
    assert User.objects.get(pk=cast.doctor.pk).is_active
    client.post(asked, {"password": PASSWORD, "next": page})
    assert not User.objects.get(pk=cast.doctor.pk).is_active


def test_changing_the_password_voids_a_reset_link(cast, client, client_of, mail):
    client.post("/accounts/password/reset/", {"email": cast.doctor.email})
    change = {"oldpassword": PASSWORD, "password1": NEW["password"], "password2": NEW["password"]}
    client_of(cast.doctor).post("/accounts/password/change/", change)
    reset, notice = mail(cast.doctor.email)
    assert visit(client, link_in(reset.body)).status_code == 410
    assert "password has been changed" in notice.body
