"""The addresses of links that people are sent."""

from allauth.core import context
from django.conf import settings
from django.urls import reverse


def full_url(path: str) -> str:
    """The address of a page, for use outside the site. Without CARDIOMINE_URL the site is on loopback."""
    if not settings.SITE_URL and context.request:
        return context.request.build_absolute_uri(path)
    return (settings.SITE_URL or "http://127.0.0.1:8000") + path


def link_path(url_name: str, key: str) -> str:
    """The key goes after the "#", which browsers do not send, so that no proxy logs it."""
    return reverse(url_name, fragment=f"key={key}")
