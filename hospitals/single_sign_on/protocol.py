"""OpenID Connect's code flow, with PKCE, on allauth's OAuth client.

allauth's ready-made views are not used: they send no nonce, skip the ID token's signature, and believe
whatever issuer the provider's settings name.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jwt
import requests
import urllib3
from allauth.core import context
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.oauth2.utils import generate_code_challenge
from cryptography.fernet import InvalidToken
from django.urls import reverse

from accounts.addresses import full_url
from accounts.keys import new_key
from core.errors import UserError
from hospitals.models import Hospital, IdentityProvider
from hospitals.single_sign_on.outbound import check_url, guarded_session

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
CLOCK_SKEW_SECONDS = 60

log = logging.getLogger(__name__)


def callback_url(hospital: Hospital) -> str:
    """Each hospital has its own, so that one provider's answer cannot pass for another's."""
    return full_url(reverse("sso-callback", args=[hospital.pk]))


def discover(issuer: str) -> dict[str, Any]:
    with _failing_as("The provider's settings could not be read from its issuer address."):
        found = _fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if found["issuer"] != issuer:
            named = str(found["issuer"])[:300]
            raise UserError(f'The provider calls itself "{named}". The issuer has to be exactly that.')
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri"):
            check_url(found[name])
    return found


def begin(provider: IdentityProvider, *, afresh: bool) -> tuple[str, dict[str, str]]:
    """Where to send the browser, and what its session has to keep until it is back."""
    found, pkce = discover(provider.issuer), generate_code_challenge()
    kept = {"state": new_key(), "nonce": new_key(), "verifier": pkce.pop("code_verifier")}
    # On a ward's computer, a colleague may still be signed in at the provider.
    asked = pkce | {"state": kept["state"], "nonce": kept["nonce"]} | ({"prompt": "login"} if afresh else {})
    endpoint, _, own_query = found["authorization_endpoint"].partition("?")
    url = _client(provider, found).get_redirect_url(endpoint, ["openid"], asked)
    return f"{url}&{own_query}" if own_query else url, kept


def finish(provider: IdentityProvider, code: str, kept: dict[str, str]) -> str:
    """Who the provider says this is: the `sub` claim of its ID token. No token is stored."""
    found = discover(provider.issuer)
    with _failing_as("The provider did not confirm the sign-in. Its client ID or secret may be wrong."):
        id_token = _client(provider, found).get_access_token(code, kept["verifier"])["id_token"]
        keys = _fetch(found["jwks_uri"])
    return subject_of(id_token, keys, provider, kept["nonce"])


def subject_of(id_token: str, key_set: dict[str, Any], provider: IdentityProvider, nonce: str) -> str:
    with _failing_as("The provider's ID token is not valid."):
        keys, key_id = jwt.PyJWKSet.from_dict(key_set), jwt.get_unverified_header(id_token).get("kid")
        claims = jwt.decode(
            id_token,
            (keys[key_id] if key_id else keys.keys[0]).key,
            ALGORITHMS,
            audience=provider.client_id,
            issuer=provider.issuer,
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "iat", "sub", "nonce"]},
        )
        subject, is_ours = claims["sub"], claims["aud"] in (provider.client_id, [provider.client_id])
        if not (is_ours and claims["nonce"] == nonce and 0 < len(subject) <= 255 and subject.isprintable()):
            raise jwt.InvalidTokenError
    return subject


def _client(provider: IdentityProvider, found: dict[str, Any]) -> OAuth2Client:
    with _failing_as("Single sign-on is not set up right. Your admin can enter the client secret again."):
        return OAuth2Client(
            context.request,
            provider.client_id,
            provider.client_secret,
            "POST",
            found["token_endpoint"],
            callback_url(provider.hospital),
            basic_auth="client_secret_post" not in found.get("token_endpoint_auth_methods_supported", []),
        )


def _fetch(url: str) -> Any:
    with guarded_session() as session:
        response = session.get(url)
        response.raise_for_status()
        return response.json()


@contextmanager
def _failing_as(refusal: str) -> Iterator[None]:
    """A provider may be down, or answer anything at all."""
    unreachable = (requests.RequestException, urllib3.exceptions.HTTPError)
    malformed = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
    try:
        yield
    except (*unreachable, *malformed, OAuth2Error, jwt.PyJWTError, InvalidToken):
        log.warning("Single sign-on failed", exc_info=True)
        raise UserError(refusal) from None
