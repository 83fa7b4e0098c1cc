"""Getting back into an account, and who is told."""

import pytest
from django.test import Client

from accounts.models import Notice, User
from hospitals.models import Ticket
from tests.people.conftest import link_in, visit
from tests.people.test_sign_in import NEW, is_signed_in, sign_in, turn_on_second_factor


@pytest.fixture
def doctor(cast, client_of):
    """The browser of a doctor who has a second factor."""
    turn_on_second_factor(browser := client_of(cast.doctor))
    return browser


def take_steps(admin, person, *steps):
    pages = [admin.post(f"/people/{person.pk}/", {"step": step}, follow=True) for step in steps]
    return [link.url for page in pages for link in page.context["handovers"]]


@pytest.mark.parametrize("steps", [["recover"], ["link", "reset"], ["reset", "link"]])
def test_a_person_who_lost_everything_gets_back_in(cast, doctor, client, client_of, steps):
    [link] = take_steps(client_of(cast.site_admin), cast.doctor, *steps)
    visit(client, link, NEW)
    sign_in(client, cast.doctor.email, NEW["password"])
    assert is_signed_in(client)


def test_a_recovery_is_shown_to_the_owner_and_their_admin_and_cannot_be_hushed(
    cast, doctor, client, client_of
):
    [link] = take_steps(client_of(cast.site_admin), cast.doctor, "recover")
    assert "reset your second factor" in doctor.get("/patients/", follow=True).text
    visit(client, link, NEW)
    sign_in(client, cast.doctor.email, NEW["password"])
    for notice in cast.doctor.notices.all():
        client.post(f"/accounts/notices/{notice.pk}/dismiss/")
    assert "reset the second factor of your account" in client.get("/hospitals/").text

    admin = client_of(cast.hospital_admin)
    assert f"sets the password of the account {cast.doctor.email}" in admin.get("/hospitals/").text
    for notice in cast.hospital_admin.notices.all():
        admin.post(f"/accounts/notices/{notice.pk}/dismiss/")
    assert {notice.user for notice in Notice.objects.all()} == {cast.doctor}


def test_a_new_password_lifts_a_lock_out(cast, client, mail):
    for _ in range(6):
        sign_in(client, cast.doctor.email, "wrong")
    client.post("/accounts/password/reset/", {"email": cast.doctor.email})
    visit(client, link_in(mail(cast.doctor.email)[0].body), NEW)
    sign_in(client, cast.doctor.email, NEW["password"])
    assert is_signed_in(client)


def test_somebody_with_no_phone_and_no_codes_asks_the_site_admin(cast, doctor, client, client_of):
    Client().post("/accounts/2fa/lost/", {"email": cast.doctor.email})
    assert not Ticket.objects.exists(), "It takes the password"
    for _ in range(2):
        sign_in(client, cast.doctor.email)
        for _ in range(3):
            client.post("/accounts/2fa/authenticate/", {"code": "wrong"})
        assert "has your request" in client.post("/accounts/2fa/lost/", follow=True).text
    assert User.objects.get(pk=cast.doctor.pk).has_second_factor
    admin = client_of(cast.site_admin)
    assert "Go on to reset" in admin.get(Ticket.objects.get(is_waiting=True).get_absolute_url()).text
    take_steps(admin, cast.doctor, "reset")
    assert not Ticket.objects.get().is_waiting
    sign_in(client, cast.doctor.email)
    turn_on_second_factor(client)
    assert User.objects.get(pk=cast.doctor.pk).has_second_factor, "The wrong codes no longer count"


def test_the_key_of_a_second_factor_outlasts_a_reload_but_is_never_used_twice(cast, client_of):
    client = client_of(cast.viewer)

    def key():
        return client.get("/accounts/2fa/totp/activate/").context["form"].secret

    first = key()
    assert turn_on_second_factor(client) == first
    client.post("/accounts/2fa/totp/deactivate/")
    assert key() != first
