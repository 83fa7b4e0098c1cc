"""Gives the page behind a link its key, which the browser does not send as part of the address.

The key comes after the `#`, so that no proxy logs it, and the page's script passes it in the header
`X-Link-Key`. A link that 0.1.0 sent, with `?key=`, works until it expires.
"""

from collections.abc import Callable
from functools import wraps

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from core.views import form_page


def link_page(view: Callable[[HttpRequest, str], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """A request with no key gets a page whose script asks again, with the key in the header X-Link-Key.

    The view's forms send it back as the field `key`. Links that were sent by 0.1.0 have it in the query.
    """

    @login_not_required
    @form_page
    @wraps(view)
    def page(request: HttpRequest) -> HttpResponse:
        key = request.POST.get("key") or request.headers.get("X-Link-Key") or request.GET.get("key")
        return view(request, key) if key else render(request, "accounts/opening_link.html")

    return page
