"""The site's full address, for links in emails."""

from allauth.core import context
from django.conf import settings


def full_url(path: str) -> str:
    """The address of a page, for use outside the site. Without CARDIOMINE_URL the site is on loopback."""
    if not settings.SITE_URL and context.request:
        return context.request.build_absolute_uri(path)
    return (settings.SITE_URL or "http://127.0.0.1:8000") + path
