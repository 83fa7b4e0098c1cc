"""Refuses to serve other machines without HTTPS, and says which proxy to trust."""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from core.errors import UserError
from core.loopback import is_loopback


def check_exposure(host: str) -> None:
    site = urlsplit(settings.SITE_URL)
    is_local = site.scheme == "http" and is_loopback(site.hostname or "")
    if settings.SITE_URL and (site.path or not site.hostname or not (settings.USES_HTTPS or is_local)):
        raise UserError(
            f"CARDIOMINE_URL is {settings.SITE_URL}. It has to be an https:// address with no path, "
            "such as https://registry.example.org."
        )
    if not is_loopback(host) and not (settings.USES_HTTPS and settings.TRUSTED_PROXY):
        raise UserError(
            f"Other machines can reach {host}, so the site needs HTTPS. Put a TLS proxy in front of it, set "
            "CARDIOMINE_URL to its https:// address, and set CARDIOMINE_PROXY to its own IP address."
        )


def proxy_options() -> dict[str, Any]:
    """Has waitress take the scheme and the visitor's address from the TLS proxy, and from nobody else."""
    if not settings.USES_HTTPS:
        return {}
    return {
        "trusted_proxy": settings.TRUSTED_PROXY or "127.0.0.1",
        "trusted_proxy_headers": {"x-forwarded-for", "x-forwarded-proto"},
    }
