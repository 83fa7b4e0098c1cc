"""Which addresses and ID tokens are believed. These tests only validate: they make no request."""

import socket
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from core.errors import UserError
from hospitals.models import IdentityProvider
from hospitals.single_sign_on.outbound import check_url, public_address
from hospitals.single_sign_on.protocol import subject_of

ISSUER = "https://login.example.org"


@pytest.fixture(autouse=True)
def names(settings, monkeypatch):
    """Outside the demo, and with the answers that every name has in place of DNS."""
    settings.IS_DEMO, answers = False, []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: [(0, 0, 0, "", (ip, 0)) for ip in answers])
    return answers


@pytest.mark.parametrize(
    "url",
    [
        "http://login.example.org",
        "http://127.0.0.1:9400",
        "https://login.example.org:8443",
        "https://login.example.org:99999",
        "https://me@login.example.org",
        "https://login.example.org\\@other.example.org",
        "https://intranet",
        "ftp://login.example.org",
        "javascript:alert(1)",
        "",
    ],
)
def test_only_plain_https_on_the_standard_port_is_an_issuer(url):
    with pytest.raises(UserError, match="public https"):
        check_url(url)


@pytest.mark.parametrize(
    "inside",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.9", "192.168.1.9", "169.254.7.7", "100.64.0.9", "0.0.0.0"),
        *("224.0.0.9", "::1", "fd00::9", "fe80::9", "::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::9"),
    ],
)
def test_a_name_with_any_inside_address_is_refused(names, inside):
    names.append("93.184.215.14")
    assert public_address(ISSUER) == "93.184.215.14"
    names.append(inside)
    with pytest.raises(UserError, match="public https"):
        public_address(ISSUER)


def test_the_demo_adds_only_this_machine(names, settings):
    settings.IS_DEMO = True
    names.append("127.0.0.1")
    assert public_address("http://127.0.0.1:9400") == "127.0.0.1"
    names[:] = ["10.1.2.3"]
    with pytest.raises(UserError):
        public_address(ISSUER)


KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))


def subject_in(key=KEY, algorithm="ES256", **changes):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": "ours", "sub": "ann", "nonce": "n", "iat": now, "exp": now + 60} | changes
    token = jwt.encode({name: value for name, value in claims.items() if value is not None}, key, algorithm)
    keys = {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True)]}
    return subject_of(token, keys, IdentityProvider(issuer=ISSUER, client_id="ours"), "n")


@pytest.mark.parametrize(
    "fault",
    [
        {"key": OTHER_KEY},
        {"key": None, "algorithm": "none"},
        {"key": "a shared secret of thirty-two bytes", "algorithm": "HS256"},
        {"iss": "https://other.example.org"},
        {"aud": "theirs"},
        {"aud": ["ours", "theirs"]},
        {"nonce": "of another sign-in"},
        {"nonce": None},
        {"exp": 1},
        {"exp": None},
        {"sub": ""},
        {"sub": "a\0"},
    ],
)
def test_an_id_token_with_any_fault_is_refused(fault):
    assert subject_in() == "ann"
    with pytest.raises(UserError, match="not valid"):
        subject_in(**fault)
