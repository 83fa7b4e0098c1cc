"""What the person at the server does: set up, recover, and open the site to a network."""

import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from click.testing import CliRunner

from accounts.models import User
from config.commands import site_admin
from core.errors import UserError
from operations.https import check_exposure
from tests.fixtures.cast import PASSWORD
from tests.fixtures.processes import environment_of_new_installation, running
from tests.people.conftest import link_in

PUBLIC = "https://registry.example.org"


def run(command, *arguments, typed):
    return CliRunner().invoke(command, arguments, input="\n".join(typed) + "\n")


def test_setup_asks_until_the_answers_are_good_and_runs_once(db, monkeypatch, tmp_path):
    monkeypatch.setenv("CARDIOMINE_HOME", str(tmp_path))
    done = run(
        site_admin.setup,
        typed=["admin", "Admin@Example.org", "Site Admin", "short", "short", PASSWORD, PASSWORD],
    )
    assert "not an email address" in done.stderr
    assert "too short" in done.stderr
    assert User.objects.get(email="admin@example.org", is_site_admin=True).check_password(PASSWORD)
    assert "cardiomine recover" in str(run(site_admin.setup, typed=[]).exception)


def test_recover_lets_a_locked_out_site_admin_back_in(cast, client):
    TOTP.activate(cast.site_admin, generate_totp_secret())
    User.objects.filter(pk=cast.site_admin.pk).update(is_active=False)
    for _ in range(5):
        client.post("/accounts/login/", {"login": cast.site_admin.email, "password": "wrong"})
    run(site_admin.recover, cast.site_admin.email, "--password-stdin", typed=["a new long passphrase"])
    client.post("/accounts/login/", {"login": cast.site_admin.email, "password": "a new long passphrase"})
    assert client.get("/queue/").status_code == 200
    assert "No site admin" in str(run(site_admin.recover, cast.doctor.email, typed=[]).exception)


@pytest.mark.parametrize(
    ("host", "url", "proxy", "is_safe"),
    [
        ("127.0.0.1", "", "", True),
        ("::1", "http://localhost:8000", "", True),
        ("localhost", PUBLIC, "", True),
        ("0.0.0.0", PUBLIC, "192.0.2.1", True),
        ("0.0.0.0", "", "", False),
        ("", "", "", False),
        ("0.0.0.0", PUBLIC, "", False),
        ("192.0.2.7", "", "192.0.2.1", False),
        ("127.0.0.1", "http://registry.example.org", "", False),
        ("127.0.0.1", "registry.example.org", "", False),
        ("127.0.0.1", f"{PUBLIC}/heart", "", False),
    ],
)
def test_anything_but_loopback_insists_on_https(settings, host, url, proxy, is_safe):
    """Only the check is called: nothing listens on these addresses."""
    settings.SITE_URL, settings.TRUSTED_PROXY, settings.USES_HTTPS = url, proxy, url.startswith("https://")
    if is_safe:
        check_exposure(host)
    else:
        with pytest.raises(UserError, match="https://"):
            check_exposure(host)


@pytest.mark.slow
def test_production_settings_pass_the_deployment_check_and_work_behind_a_proxy(tmp_path):
    environment = environment_of_new_installation(tmp_path) | {"CARDIOMINE_URL": PUBLIC}
    check = [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    subprocess.run(check, env=environment, check=True)

    with running("serve", "--port", "0", environment=environment, stdout=subprocess.PIPE) as server:
        port = urlsplit(link_in(server.stdout.readline())).port

        def sign_in_page(scheme):
            connection = HTTPConnection("127.0.0.1", port)
            forwarded = {"Host": "registry.example.org", "X-Forwarded-Proto": scheme}
            connection.request("GET", "/accounts/login/", headers=forwarded)
            return connection.getresponse()

        plain, secure = sign_in_page("http"), sign_in_page("https")
    assert (plain.status, plain.headers["Location"]) == (301, f"{PUBLIC}/accounts/login/")
    assert (secure.status, "max-age=31536000" in secure.headers["Strict-Transport-Security"]) == (200, True)
    assert secure.headers["Set-Cookie"].strip().startswith("__Host-")
    assert "Secure" in secure.headers["Set-Cookie"]
