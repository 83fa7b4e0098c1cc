"""Makes the server's requests to a provider, and keeps them away from the registry's own network.

A hospital admin types the issuer, and the issuer names the other addresses, so none of them is trusted.
"""

import io
import socket
import time
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit

import requests
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from requests.adapters import HTTPAdapter

from core.errors import UserError

TIMEOUT_SECONDS = 5
LARGEST_ANSWER = 2**20
# The rest of IPv6, and 6to4 within this, can wrap an inside IPv4 address.
_GLOBAL_UNICAST = ip_network("2000::/3")
_NOT_PUBLIC = "The provider has to be at a public https:// address, on the standard port."


def check_url(url: str) -> None:
    """What can be told from the text alone."""
    try:
        URLValidator(["https", "http"])(url)
        parts = urlsplit(url)
        is_standard = parts.scheme == "https" and parts.port in (None, 443)
    except (ValidationError, ValueError):
        raise UserError(_NOT_PUBLIC) from None
    is_local_demo = settings.IS_DEMO and parts.hostname in ("127.0.0.1", "localhost")
    if "@" in parts.netloc or parts.fragment or not (is_standard or is_local_demo):
        raise UserError(_NOT_PUBLIC)
    if settings.SINGLE_SIGN_ON_HOSTS and parts.hostname not in settings.SINGLE_SIGN_ON_HOSTS:
        raise UserError(f"{parts.hostname} is not among the allowed providers. Ask the site admin to add it.")


def public_address(url: str) -> str:
    """The IP address to connect to. An inside name and an unknown one get one answer, so neither shows."""
    check_url(url)
    try:
        found = socket.getaddrinfo(urlsplit(url).hostname, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        found = []
    addresses = [str(entry[4][0]) for entry in found]
    if not addresses or not all(map(_is_allowed, addresses)):
        raise UserError(f"{_NOT_PUBLIC} Check the spelling of its name.")
    return min(addresses, key=lambda address: ":" in address)  # More servers can reach IPv4.


def _is_allowed(text: str) -> bool:
    address = ip_address(text)
    if settings.IS_DEMO and address.is_loopback:
        return True
    if isinstance(address, IPv6Address) and (address not in _GLOBAL_UNICAST or address.sixtofour):
        return False
    return address.is_global and not address.is_multicast


class PublicOnly(HTTPAdapter):
    """Connects to the very address that it checked, so that a name cannot change its answer in between."""

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        name = {"server_hostname": host["host"]} if host["scheme"] == "https" else {}
        return {**host, "host": public_address(request.url)}, {**pool, **name}

    def send(self, request: Any, *args: Any, **options: Any) -> requests.Response:
        request.headers.update({"Host": urlsplit(request.url).netloc, "Accept-Encoding": "identity"})
        deadline, body = time.monotonic() + 2 * TIMEOUT_SECONDS, b""
        options["timeout"] = TIMEOUT_SECONDS
        with super().send(request, *args, **options) as response:
            if response.is_redirect:
                raise UserError("The provider answered with a redirect, which is not followed.")
            while chunk := response.raw.read1(2**16, decode_content=False):
                body += chunk
                if len(body) > LARGEST_ANSWER or time.monotonic() > deadline:
                    raise UserError("The provider's answer was too large or too slow.")
        response.raw = io.BytesIO(body)
        return response


def guarded_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # A proxy would look the name up again, and .netrc would add passwords.
    session.mount("https://", PublicOnly())
    session.mount("http://", PublicOnly())
    return session


class SocialAccountAdapter(DefaultSocialAccountAdapter):
    """allauth's client gets its connections here."""

    def get_requests_session(self) -> requests.Session:
        return guarded_session()
