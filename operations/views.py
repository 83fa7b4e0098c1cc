"""The health check, the status page, and the answers to an unreadable request and a server fault."""

import sys

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views import defaults
from django.views.decorators.http import require_safe
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from core.outages import outage_in
from hospitals.workplace import gate_of
from operations.health import health, status


@login_not_required
@require_safe
def health_check(request: HttpRequest) -> HttpResponse:
    parts = health()
    is_well = all(parts.values())
    return JsonResponse({"status": "ok" if is_well else "failing", **parts}, status=200 if is_well else 503)


@require_safe
def status_page(request: HttpRequest) -> HttpResponse:
    gate_of(request).require_site_admin()
    return render(request, "operations/status.html", status())


class StatusView(APIView):
    """Health, workers, queue, failures and the last backup, for site admins."""

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        gate_of(request).require_site_admin()
        return Response(status())


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Django refuses these before or outside the API's own error handling."""
    if not request.path.startswith("/api/"):
        return defaults.bad_request(request, exception)
    limits: dict[type, str] = {
        RequestDataTooBig: f"A request may hold {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes, besides its "
        "files. Send more as a file, to /api/v1/imports/.",
        TooManyFilesSent: f"A request may hold {settings.DATA_UPLOAD_MAX_NUMBER_FILES:,} files.",
        TooManyFieldsSent: f"A request may hold {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields.",
    }
    return JsonResponse({"detail": limits.get(type(exception), "The request could not be read.")}, status=400)


def server_fault(request: HttpRequest) -> HttpResponse:
    """Asks nothing of the database, which may be the cause."""
    outage = outage_in(sys.exception())
    code, headers = (503, {"Retry-After": "30"}) if outage else (500, {})
    if request.path.startswith("/api/"):
        detail = outage or "Something went wrong. Please tell the site admin."
        return JsonResponse({"detail": detail}, status=code, headers=headers)
    return HttpResponse(render_to_string("500.html", {"outage": outage}), status=code, headers=headers)
