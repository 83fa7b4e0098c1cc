"""No request waits for a large refresh: a few would take all the server's threads for minutes."""

import threading
from collections.abc import Callable
from contextvars import ContextVar, copy_context

from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

MOST_PATIENTS_AWAITED = 20_000
LOOK_AGAIN_SECONDS = "3"

_is_request = ContextVar("is_request", default=False)
_refreshes: dict[object, threading.Thread] = {}
_faults: dict[object, Exception] = {}
_starting = threading.Lock()


class StillPreparing(Exception):
    def __init__(self, share: float) -> None:
        self.percent = int(100 * share)


def is_in_request() -> bool:
    return _is_request.get()


def is_too_long_a_wait(patients: int) -> bool:
    return is_in_request() and patients > MOST_PATIENTS_AWAITED


def refresh_in_background(key: object, refresh: Callable[[], object]) -> None:
    """On this machine, since no worker need share its disk. A fault is raised at the next request."""

    def work() -> None:
        try:
            refresh()
        except Exception as fault:
            _faults[key] = fault
        finally:
            connection.close()

    with _starting:
        if key in _faults:
            raise _faults.pop(key)
        if key not in _refreshes or not _refreshes[key].is_alive():
            _refreshes[key] = threading.Thread(target=copy_context().run, args=[work], daemon=True)
            _refreshes[key].start()


class AnswerWhilePreparing:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        token = _is_request.set(True)
        try:
            return self.get_response(request)
        finally:
            _is_request.reset(token)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, StillPreparing):
            return None
        if request.path.startswith("/api/"):
            detail = f"The figures are being prepared ({exception.percent}%). Ask again shortly."
            return JsonResponse({"detail": detail}, status=503, headers={"Retry-After": LOOK_AGAIN_SECONDS})
        context = {"percent": exception.percent}
        if "HX-Request" in request.headers:
            response = render(request, "patients/preparing_notice.html", context, status=202)
            response["HX-Reswap"] = "innerHTML"  # Its place stays, for the next request to fill.
            return response
        response = render(request, "patients/preparing.html", context, status=202)
        response["Refresh"] = LOOK_AGAIN_SECONDS
        return response
