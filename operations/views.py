"""The health check, the status page, and the answer to a server fault."""

import sys

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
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


def server_fault(request: HttpRequest) -> HttpResponse:
    """Asks nothing of the database, which may be the cause."""
    outage = outage_in(sys.exception())
    code, headers = (503, {"Retry-After": "30"}) if outage else (500, {})
    if request.path.startswith("/api/"):
        detail = outage or "Something went wrong. Please tell the site admin."
        return JsonResponse({"detail": detail}, status=code, headers=headers)
    return HttpResponse(render_to_string("500.html", {"outage": outage}), status=code, headers=headers)
