"""The audit of care in the REST API."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from core.errors import NotFound
from core.lists import paginate
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from reports.audit import serializers as shapes
from reports.audit.indicators import INDICATORS, STATES, Indicator
from reports.audit.query import PARAMETERS, selection_of

if TYPE_CHECKING:
    from reports.audit.engine import Audit

CASES_PER_PAGE = 100
_KEY = OpenApiParameter("key", location="path", enum=list(INDICATORS))
_FILTERS = [
    OpenApiParameter("hospital", description='An id, or "all" for a site admin.'),
    *(OpenApiParameter(name, description=text) for name, text in PARAMETERS.items()),
]


def _open(request: Request, use: Use = Use.CHARTS) -> "AbstractContextManager[Audit]":
    from reports.audit.engine import open_audit

    return open_audit(scope_of(request, use), selection_of(request.GET))


def _indicator(key: str) -> Indicator:
    if key not in INDICATORS:
        raise NotFound
    return INDICATORS[key]


class CareAuditViewSet(viewsets.ViewSet):
    """The audit of care: exact, live figures, the same as those of `cardiomine audit`."""

    lookup_field = "key"

    @extend_schema(parameters=_FILTERS, responses=shapes.CareAuditSerializer)
    def list(self, request: Request) -> Response:
        from reports.audit.summary import summarise

        with _open(request) as audit:
            return Response(shapes.CareAuditSerializer(summarise(audit)).data)

    @extend_schema(parameters=[_KEY, *_FILTERS], responses=shapes.CareIndicatorDetailSerializer)
    def retrieve(self, request: Request, key: str) -> Response:
        """One indicator by month and quarter, with its peers, its reasons and what its unknown cases lack."""
        from reports.audit.summary import indicator_in_detail

        with _open(request) as audit:
            return Response(
                shapes.CareIndicatorDetailSerializer(indicator_in_detail(audit, _indicator(key))).data
            )

    @extend_schema(parameters=_FILTERS, responses=shapes.CareDelaySerializer(many=True))
    @action(detail=False)
    def delays(self, request: Request) -> Response:
        """The median and spread of each delay, in all and by group."""
        from reports.audit.summary import delays_data

        with _open(request) as audit:
            return Response(shapes.CareDelaySerializer(delays_data(audit), many=True).data)

    @extend_schema(parameters=_FILTERS, responses=shapes.CareMortalitySerializer)
    @action(detail=False)
    def deaths(self, request: Request) -> Response:
        """Observed and expected deaths, in hospital and at 30 days."""
        from reports.audit.summary import mortality_data

        with _open(request) as audit:
            return Response(shapes.CareMortalitySerializer(mortality_data(audit)).data)

    @extend_schema(
        parameters=[_KEY, *_FILTERS, OpenApiParameter("state", enum=STATES), OpenApiParameter("page", int)],
        responses=shapes.CareCasesSerializer,
    )
    @action(detail=True)
    def cases(self, request: Request, key: str) -> Response:
        """The admissions in one state, by default the missed ones. The audit trail notes each request."""
        from reports.audit.cases import Cases

        with _open(request, Use.RECORDS) as audit:
            page = paginate(
                request,
                Cases(gate_of(request), audit, request.GET.dict() | {"indicator": key}),
                CASES_PER_PAGE,
            )
            results = [
                {
                    "patient": c.patient.pk,
                    "admission": c.admission_key,
                    "date": c.day,
                    "reason": c.reason,
                    "findings": c.findings,
                }
                for c in page.object_list
            ]
        found = {"count": page.paginator.count, "page": page.number, "results": results}
        return Response(shapes.CareCasesSerializer(found).data)

    @extend_schema(parameters=[_KEY], request=shapes.CareReasonSerializer, responses={204: None})
    @action(detail=True, methods=["post"])
    def reason(self, request: Request, key: str) -> Response:
        """Give a missed case its reason, or take that away."""
        from reports.audit.reasons import give_reason

        gate = gate_of(request)
        gate.require(Use.RECORDS)
        body = body_of(request, shapes.CareReasonSerializer)
        give_reason(gate, body["patient"], body["admission"], key, body["reason"])
        return Response(status=204)
