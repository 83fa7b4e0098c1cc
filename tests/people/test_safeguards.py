"""Lock-outs, changes of credentials, limits, stored secrets, and what is left on a screen."""

import base64
import sys

import pytest
from allauth.mfa.models import Authenticator
from cryptography.fernet import Fernet, InvalidToken
from django.contrib.auth.password_validation import validate_password
from django.core.cache import caches
from django.core.files.base import ContentFile
from django.test import Client
from django.utils.crypto import salted_hmac
from playwright.sync_api import expect

from accounts.keys import cipher
from accounts.sessions import SIGNED_IN_AT
from core.errors import UserError
from core.logs import JsonLines
from hospitals.models import IdentityProvider, Ticket
from hospitals.single_sign_on.outbound import check_url
from hospitals.tickets import attach
from operations.reencrypt import reencrypt
from tests.fixtures.browser import sign_in as browser_sign_in
from tests.fixtures.cast import PASSWORD
from tests.people.conftest import code_of
from tests.people.test_sign_in import is_signed_in, move_clock_back, sign_in, turn_on_second_factor


def test_a_strangers_guesses_do_not_lock_out_a_browser_that_has_signed_in_before(cast):
    own, stranger = Client(), Client()
    for client, person in [(own, cast.doctor), (own, cast.viewer), (stranger, cast.outsider)]:
        sign_in(client, person.email)
        client.post("/accounts/logout/")
    for _ in range(5):
        sign_in(stranger, cast.doctor.email, "wrong")
    assert "too many failed" in sign_in(stranger, cast.doctor.email).text
    sign_in(own, cast.doctor.email)
    assert is_signed_in(own)
    own.post("/accounts/logout/")
    for _ in range(5):
        sign_in(own, cast.doctor.email, "wrong")
    assert "too many failed" in sign_in(own, cast.doctor.email).text


def test_new_recovery_codes_need_both_the_password_and_a_code(cast, client_of):
    client, page = client_of(cast.doctor), "/accounts/2fa/recovery-codes/generate/"
    secret = turn_on_second_factor(client)
    move_clock_back(client, SIGNED_IN_AT, 3600)
    assert client.post(page).url.startswith("/accounts/reauthenticate/")
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    assert client.post(page).url.startswith("/accounts/2fa/reauthenticate/")
    client.post("/accounts/2fa/reauthenticate/", {"code": code_of(secret)})
    assert client.get(page).status_code == 200


def test_a_password_may_be_all_digits():
    assert validate_password("80471936250817") is None


def test_pages_have_a_limit_for_each_person(cast, client_of, settings):
    doctor, viewer = client_of(cast.doctor), client_of(cast.viewer)
    settings.PAGES_PER_MINUTE = 2
    caches["process"].clear()
    assert 429 in [doctor.get("/accounts/").status_code for _ in range(5)]  # The minute may turn once.
    assert viewer.get("/accounts/").status_code == 200


def test_a_refused_form_is_logged_without_what_was_typed(cast, client_of, caplog):
    client = client_of(cast.doctor)
    client.post("/accounts/tokens/", {"name": "Good", "days": 7})
    client.post("/accounts/tokens/", {"name": "Quillet", "days": "Quillet"})
    (line,) = map(JsonLines().format, caplog.records)
    assert ('refused", "view": "api-tokens"' in line, "Quillet" in line) == (True, False)


def test_secrets_of_an_earlier_key_and_cipher_outlive_that_key(cast, client_of, settings):
    old, secret = settings.SECRET_KEY, turn_on_second_factor(client_of(cast.doctor))
    fernet = Fernet(base64.urlsafe_b64encode(salted_hmac("accounts.cipher", "", algorithm="sha256").digest()))
    IdentityProvider.objects.create(hospital=cast.hospital, encrypted_secret=fernet.encrypt(b"s3").decode())
    settings.SECRET_KEY = "n" * 50
    with pytest.raises(UserError, match="SECRET_KEY_FALLBACKS"):
        reencrypt()
    settings.SECRET_KEY_FALLBACKS = [old]
    assert reencrypt() == (3, 0)
    settings.SECRET_KEY_FALLBACKS = []
    sealed = Authenticator.objects.get(type="totp").data["secret"]
    assert (cipher().decrypt(sealed).decode(), IdentityProvider.objects.get().client_secret) == (secret, "s3")
    for damaged in (sealed[:-8], "gcm_", "gcm_é", "é"):
        with pytest.raises(InvalidToken):
            cipher().decrypt(damaged)


def test_the_operator_can_list_the_providers_hosts(settings):
    settings.SINGLE_SIGN_ON_HOSTS = ["login.example.org"]
    check_url("https://Login.example.org/token")
    with pytest.raises(UserError, match="not among the allowed"):
        check_url("https://login.example.org.example.net/token")


def test_a_document_is_kept_only_if_the_scanner_passes_it(db, settings):
    settings.VIRUS_SCANNER = [sys.executable, "-S", "-c", "raise SystemExit(int(input()[-1]))"]
    ticket = Ticket.objects.create(kind=Ticket.Kind.DOCTOR, email="new@example.org")
    for status, words in [(b"1", "scanner refused"), (b"2", "could not be checked")]:
        with pytest.raises(UserError, match=words):
            attach(ticket, [ContentFile(b"%PDF-" + status, "licence.pdf")])
    attach(ticket, [ContentFile(b"%PDF-0", "licence.pdf")])
    assert ticket.documents.count() == 1


def test_a_page_leaves_the_screen_with_its_sign_in_and_typing_is_not_lost(cast, new_page):
    reading = new_page(cast.doctor)
    reading.context.clock.install()
    reading.goto("/accounts/sign-ins/")
    typing, leaving = reading.context.new_page(), reading.context.new_page()
    typing.goto("/accounts/")
    typing.get_by_label("Full name").fill("Not saved")
    leaving.goto("/accounts/")
    leaving.get_by_role("button", name="Sign out").click()
    reading.wait_for_url("**/accounts/login/?next=*")
    expect(typing.get_by_label("Full name")).to_be_hidden()
    browser_sign_in(leaving, cast.doctor.email)
    expect(typing.get_by_label("Full name")).to_be_visible()
    expect(typing.get_by_label("Full name")).to_have_value("Not saved")
    leaving.close()
    typing.context.set_offline(True)
    typing.clock.fast_forward("31:00")
    expect(typing.get_by_label("Full name")).to_be_hidden()
