"""What the demo shows above every page: the tour, and whether its results are still being made."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.functional import SimpleLazyObject
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from core.errors import NotFound
from demo.first_results import unfinished_job
from demo.tours import Tour, tour_of
from hospitals.workplace import gate_of

# The session holds the number of the latest stop, and the stop that each opened page belongs to.
TOUR = "tour"
DECIDED = "tour_taken_or_declined"


def guide(request: HttpRequest) -> dict[str, Any]:
    """A context processor."""
    if not (settings.IS_DEMO and hasattr(request, "user")):
        return {}
    return {"demo_guide": SimpleLazyObject(lambda: _guide(request))}


def _guide(request: HttpRequest) -> dict[str, Any]:
    gate = gate_of(request)
    if not (gate.user and (tour := tour_of(gate))):
        return {}
    shown: dict[str, Any] = {"tour": tour, "job": unfinished_job()}
    if TOUR not in request.session:
        return shown | {"is_offered": DECIDED not in gate.user.milestones}
    pages, latest = request.session[TOUR]["pages"], request.session[TOUR]["latest"]
    number = min(pages.get(request.path, latest), len(tour.stops))  # Their role may have changed.
    return shown | {"number": number, "stop": tour.stops[number - 1], "is_there": request.path in pages}


def _own_tour(request: HttpRequest) -> Tour:
    if not (settings.IS_DEMO and (tour := tour_of(gate_of(request)))):
        raise NotFound
    return tour


@require_safe
def tour_stop(request: HttpRequest, number: int) -> HttpResponse:
    """Leads to the stop's page, or waits until that has something to show."""
    tour, gate = _own_tour(request), gate_of(request)
    if not (gate.user and 1 <= number <= len(tour.stops)):
        raise NotFound
    gate.user.reach(DECIDED)
    is_preparing = unfinished_job() is not None  # Asked first, since it may finish meanwhile.
    address = tour.stops[number - 1].place(gate)
    pages = request.session.get(TOUR, {}).get("pages", {})
    path = (address or request.path).partition("?")[0]
    if request.headers.get("HX-Request"):
        is_waiting = is_preparing and not address
        return HttpResponse(status=204, headers={} if is_waiting else {"HX-Refresh": "true"})
    request.session[TOUR] = {"latest": number, "pages": pages | {path: number}}
    if address:
        return redirect(address)
    return render(request, "demo/waiting.html", {"is_preparing": is_preparing})


@require_POST
def leave_tour(request: HttpRequest) -> HttpResponse:
    _own_tour(request)
    request.user.reach(DECIDED)  # type: ignore[union-attr]
    request.session.pop(TOUR, None)
    back = request.POST.get("next", "")
    return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else "home")


@require_safe
def progress(request: HttpRequest) -> HttpResponse:
    _own_tour(request)
    return render(request, "demo/progress.html", {"job": unfinished_job()})
