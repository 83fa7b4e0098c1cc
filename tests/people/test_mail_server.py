"""Mail over TLS, from EMAIL_URL to a real server."""

import runpy
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from accounts.mail import post
from accounts.models import Letter
from config.settings import security
from core.errors import UserError
from tests.fixtures.processes import free_port


@pytest.fixture
def certificate(tmp_path):
    """Self-signed, for 127.0.0.1, in one file with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=mail")
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "mail.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


@pytest.fixture
def send_through(certificate, settings, monkeypatch, run_jobs):
    """Sends one email, and gives the logins and messages that the server saw."""

    def send(scheme, *, is_trusted=True, offers_tls=True):
        seen, port = SimpleNamespace(logins=[], messages=[]), free_port()

        class Keeper:
            async def handle_DATA(self, server, session, envelope):
                seen.messages.append(envelope.rcpt_tos)
                return "250 OK"

        def sign_in(server, session, envelope, mechanism, login):
            seen.logins.append(tuple(login))
            return AuthResult(success=True)

        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate)
        tls = {"ssl_context" if scheme == "smtp+ssl" else "tls_context": context} if offers_tls else {}
        server = Controller(
            Keeper(),
            "127.0.0.1",
            port,
            ready_timeout=60,
            authenticator=sign_in,
            auth_require_tls=False,
            **tls,
        )
        monkeypatch.setenv("EMAIL_URL", f"{scheme}://me%40example.org:a+b%23c@127.0.0.1:{port}")
        if is_trusted:
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        for name, value in runpy.run_path(security.__file__).items():
            if name.startswith(("EMAIL_", "SENDS_MAIL")):
                setattr(settings, name, value)
        server.start()
        try:
            post("new@example.org", "Welcome", "A link")
            run_jobs()
        finally:
            server.stop()
        return seen

    return send


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_mail_goes_over_tls_with_the_password_as_typed(send_through, scheme):
    seen = send_through(scheme)
    assert (seen.logins, seen.messages) == ([(b"me@example.org", b"a+b#c")], [["new@example.org"]])


@pytest.mark.parametrize("fault", [{"is_trusted": False}, {"offers_tls": False}])
def test_a_server_that_cannot_prove_itself_gets_nothing_and_the_mail_waits(send_through, fault):
    seen = send_through("smtp+tls", **fault)
    assert (seen.logins, seen.messages, Letter.objects.count()) == ([], [], 1)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("EMAIL_URL", "smtp://user:password@mail.example.org", "unencrypted"),
        ("EMAIL_URL", "consolemail://", "has to look like"),
        ("SECRET_KEY", "changeme", "32 random characters"),
    ],
)
def test_settings_that_would_give_a_secret_away_are_refused(monkeypatch, name, value, advice):
    monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=advice):
        runpy.run_path(security.__file__)
