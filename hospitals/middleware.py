"""Middleware that shows times in the hospital's zone."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from hospitals.workplace import SESSION_KEY, gate_of


def show_hospitals_time(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Pages tell the time of the hospital picked in the menu, else of the reader's first."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/api/"):
            return get_response(request)
        zones = {hospital.pk: hospital.time_zone for hospital in gate_of(request).roles}
        picked = zones.get(request.session.get(SESSION_KEY, 0))
        with timezone.override(picked or next(iter(zones.values()), None)):
            return get_response(request)

    return middleware
