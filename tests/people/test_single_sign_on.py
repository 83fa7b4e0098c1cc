"""Single sign-on, against a real provider process on loopback."""

import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
from django.test import Client

from accounts.models import ApiToken, User
from accounts.sessions import SIGNED_IN_AT
from core.errors import UserError
from hospitals import invitations, staff, suspension
from hospitals.gate import Gate
from hospitals.models import AuditEvent, IdentityProvider, LinkedIdentity, Membership
from hospitals.single_sign_on import identities, outbound, protocol
from tests.fixtures.browser import assert_accessible
from tests.fixtures.journeys import press
from tests.fixtures.processes import free_port, wait_until
from tests.people.conftest import code_of, visit
from tests.people.test_mail_server import certificate as certificate
from tests.people.test_sign_in import is_signed_in, move_clock_back, sign_in, turn_on_second_factor

pytestmark = pytest.mark.slow


def direct():
    session = requests.Session()
    session.trust_env = False
    return session


@pytest.fixture(scope="module")
def issuer():
    port = free_port()
    strict = ["--require-registration", "true", "--require-nonce", "true"]
    command = [
        sys.executable,
        "-m",
        "oidc_provider_mock",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        *strict,
    ]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        wait_until(listens)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def register(issuer, callback):
    made = direct().post(f"{issuer}/oauth2/clients", json={"redirect_uris": [callback]}).json()
    return {"issuer": issuer, "client_id": made["client_id"], "client_secret": made["client_secret"]}


def set_up(admin, issuer, hospital):
    page = f"/details/sso/?hospital={hospital.pk}"
    details = register(issuer, admin.get(page).context["callback"])
    assert admin.post(page, details).status_code == 302
    return details


@pytest.fixture
def details(cast, client_of, issuer, settings):
    settings.SITE_URL = "http://127.0.0.1"  # Only the test client follows the way back.
    return set_up(client_of(cast.hospital_admin), issuer, cast.hospital)


def answer_to(leaving, subject):
    """Signs in at the provider, and gives the address that it sends the browser back to."""
    answer = direct().post(leaving.context["url"], {"sub": subject}, allow_redirects=False)
    assert answer.is_redirect, answer.text
    return answer.headers["Location"].removeprefix("http://127.0.0.1")


def link(client, subject):
    return client.get(answer_to(client.post("/accounts/sso/", {"link": "yes"}), subject), follow=True)


def sign_on(hospital, subject):
    client = Client()
    client.page = client.get(answer_to(client.post("/sso/", {"hospital": hospital.pk}), subject), follow=True)
    return client


@pytest.fixture
def linked(cast, client_of, details):
    link(client_of(cast.doctor), "staff-7")
    client = sign_on(cast.hospital, "staff-7")
    assert client.get("/accounts/").context["user"] == cast.doctor
    return client


def test_the_secret_is_stored_encrypted_and_never_shown(cast, client_of, details):
    stored = [list(model.objects.values()) for model in (IdentityProvider, AuditEvent)]
    page = client_of(cast.hospital_admin).get("/details/sso/").text
    assert details["client_id"] in page
    assert details["client_secret"] not in f"{stored}{page}"


def test_an_issuer_has_to_be_the_one_that_the_provider_names(cast, issuer):
    with pytest.raises(UserError, match="calls itself"):
        identities.set_up(Gate(cast.hospital_admin), cast.hospital, f"{issuer}/", "ours", "secret")


def test_a_wrong_secret_gets_a_clear_refusal(cast, linked, details):
    identities.set_up(Gate(cast.hospital_admin), cast.hospital, **details | {"client_secret": "wrong"})
    assert "secret may be wrong" in sign_on(cast.hospital, "staff-7").page.text


def test_an_address_alone_opens_no_account_and_makes_none(cast, details, issuer):
    claims = {"email": cast.doctor.email, "email_verified": True}
    direct().put(f"{issuer}/users/{cast.doctor.email}", json=claims).raise_for_status()
    before, client = User.objects.count(), sign_on(cast.hospital, cast.doctor.email)
    assert "not linked to an account" in client.page.text
    assert (is_signed_in(client), User.objects.count()) == (False, before)


def test_the_second_factor_is_still_asked_for(cast, linked):
    secret = turn_on_second_factor(linked)
    client = sign_on(cast.hospital, "staff-7")
    assert not is_signed_in(client)
    client.post("/accounts/2fa/authenticate/", {"code": code_of(secret)})
    assert is_signed_in(client)
    assert AuditEvent.objects.filter(action="sign_in.succeeded").first().details["method"] == "single sign-on"
    identities.turn_off(Gate(cast.hospital_admin), cast.hospital)
    assert not is_signed_in(client)


def test_an_answer_counts_once_and_only_where_it_was_asked_for(cast, linked, client):
    back = answer_to(client.post("/sso/", {"hospital": cast.hospital.pk}), "staff-7")
    other = Client()
    other.post("/sso/", {"hospital": cast.hospital.pk})
    other.get(back)
    client.get(back)
    assert (is_signed_in(other), is_signed_in(client)) == (False, True)
    client.post("/accounts/logout/")
    client.get(back)
    assert not is_signed_in(client)


def test_the_same_subject_at_another_hospitals_provider_is_somebody_else(cast, linked, client_of, issuer):
    set_up(client_of(cast.site_admin), issuer, cast.other_hospital)
    assert not is_signed_in(sign_on(cast.other_hospital, "staff-7"))


def test_one_hospital_sign_in_opens_one_account(cast, linked, client_of):
    assert "linked already" in link(client_of(cast.colleague), "staff-7").text


ENDINGS = {
    "suspended": lambda cast: suspension.suspend_person(Gate(cast.site_admin), cast.doctor),
    "hospital suspended": lambda cast: suspension.suspend_hospital(Gate(cast.site_admin), cast.hospital),
    "removed": lambda cast: staff.remove(Gate(cast.hospital_admin), cast.doctor.memberships.get()),
    "made site admin": lambda cast: User.objects.filter(pk=cast.doctor.pk).update(is_site_admin=True),
    "given a role elsewhere": lambda cast: Membership.objects.create(
        user=cast.doctor, hospital=cast.other_hospital, role="doctor"
    ),
    "unlinked": lambda cast: identities.unlink(cast.doctor),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_provider_stops_opening_an_account_at_once(cast, linked, ending):
    ENDINGS[ending](cast)
    assert (is_signed_in(linked), is_signed_in(sign_on(cast.hospital, "staff-7"))) == (False, False)


def test_another_provider_inherits_neither_links_nor_secret(cast, linked, client_of, details, issuer):
    with pytest.raises(UserError, match="Give the client secret"):
        identities.set_up(Gate(cast.hospital_admin), cast.hospital, issuer, "another", "")
    assert identities.set_up(Gate(cast.hospital_admin), cast.hospital, **details | {"client_secret": ""}) == 0
    assert is_signed_in(sign_on(cast.hospital, "staff-7"))
    set_up(client_of(cast.hospital_admin), issuer, cast.hospital)
    assert (is_signed_in(linked), is_signed_in(sign_on(cast.hospital, "staff-7"))) == (False, False)


def test_it_makes_no_token_and_takes_up_no_role_elsewhere_but_a_password_does(cast, linked, client):
    _, [invitation] = invitations.invite(
        Gate(cast.site_admin), cast.other_hospital, "doctor", cast.doctor.email
    )
    sign_in(client, cast.doctor.email)
    for browser, expected in [(linked, (0, 1)), (client, (1, 2))]:
        browser.post("/accounts/tokens/", {"name": "Script", "days": 7})
        visit(browser, invitation.url, {})
        assert (ApiToken.objects.count(), cast.doctor.memberships.count()) == expected


def leave_to_join(cast, client):
    [invitation], [sent] = invitations.invite(
        Gate(cast.hospital_admin), cast.hospital, "nurse", "new@example.org"
    )
    return invitation, client.post("/sso/join/", {"key": sent.url.split("#key=")[1]})


def test_a_newcomer_joins_with_the_role_of_their_invitation_and_no_password(cast, details, client, settings):
    settings.REQUIRES_SECOND_FACTOR = True
    page = client.get(answer_to(leave_to_join(cast, client)[1], "staff-8"), follow=True)
    user = LinkedIdentity.objects.get().user
    assert (user.email, user.memberships.get().role) == ("new@example.org", "nurse")
    assert (user.has_usable_password(), "Set up your second factor" in page.text) == (False, True)
    turn_on_second_factor(client)
    assert client.get("/accounts/password/change/").url == "/accounts/password/reset/"
    assert "Set a password first" in client.post("/accounts/sso/", {"unlink": "yes"}, follow=True).text
    move_clock_back(client, SIGNED_IN_AT, 3600)
    assert client.get("/accounts/sso/").url.startswith("/accounts/2fa/reauthenticate/")


@pytest.mark.parametrize("change", ["withdrawn", "has an account"])
def test_an_invitation_that_has_changed_meanwhile_links_nobody(cast, details, client, change):
    invitation, leaving = leave_to_join(cast, client)
    if change == "withdrawn":
        invitations.withdraw(Gate(cast.hospital_admin), invitation)
    else:
        User.objects.create_user(invitation.email)
    client.get(answer_to(leaving, "staff-8"))
    assert (is_signed_in(client), LinkedIdentity.objects.count()) == (False, 0)


@pytest.fixture
def odd_provider(certificate):
    """A TLS server whose certificate is for 127.0.0.1, and which redirects or says too much if asked to."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(302 if self.path == "/moved" else 200)
            self.send_header("Location", "/")
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(b" " * 2 * outbound.LARGEST_ANSWER if self.path == "/large" else b"{}")

    server, context = HTTPServer(("127.0.0.1", 0), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever).start()
    yield f"https://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


def test_a_provider_has_to_prove_its_name_and_answer_briefly_itself(odd_provider, certificate):
    def get(url):
        return outbound.guarded_session().get(url, verify=str(certificate))

    assert get(odd_provider).json() == {}
    with pytest.raises(requests.exceptions.SSLError):
        get(odd_provider.replace("127.0.0.1", "localhost"))
    for path, refusal in [("/moved", "redirect"), ("/large", "too large")]:
        with pytest.raises(UserError, match=refusal):
            get(odd_provider + path)
    with pytest.raises(UserError, match="could not be read"):  # Nobody vouches for its certificate.
        protocol.discover(odd_provider)


def test_from_an_invitation_through_the_provider_in_a_browser(cast, issuer, new_page, live_server, settings):
    settings.SITE_URL, admin = live_server.url, Gate(cast.hospital_admin)
    identities.set_up(admin, cast.hospital, **register(issuer, protocol.callback_url(cast.hospital)))
    _, [sent] = invitations.invite(admin, cast.hospital, "doctor", "new@example.org")
    page, asked_for = new_page(), []
    page.on("request", lambda request: asked_for.append(request.url.split("#")[0]))
    # The provider's own page names a style sheet on another host.
    page.route(lambda url: not url.startswith((issuer, live_server.url)), lambda route: route.abort())

    def sign_in_at_provider():
        page.fill("input[name=sub]", "staff-9")
        page.press("input[name=sub]", "Enter")
        page.get_by_role("button", name="Sign out").wait_for()

    page.goto(sent.url)
    page.get_by_role("button", name="Join with your hospital sign-in").click()
    sign_in_at_provider()
    assert sent.url.split("#key=")[1] not in " ".join(asked_for)
    press(page, "Sign out")
    press(page, "Use your hospital sign-in")
    page.get_by_role("button", name="Go on").click()
    sign_in_at_provider()
    page.goto("/accounts/sign-ins/")
    assert_accessible(page)

    page.goto("/patients/")
    staff.remove(admin, Membership.objects.get(user__email="new@example.org"))
    page.evaluate("void htmx.ajax('GET', '/patients/', 'main')")
    page.get_by_text("You are no longer a doctor at Larkfen Hospital").wait_for()
    assert page.url.endswith("/accounts/login/")
