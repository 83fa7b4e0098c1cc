"""Today's lists in the REST API."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from core.errors import NotFound
from core.lists import paginate
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from patients.api.editing import HOSPITAL
from patients.records.dates import date_of
from patients.search.today import TITLES, Today

LINES_PER_PAGE = 50


class TodayNeedSerializer(serializers.Serializer[Any]):
    stage = serializers.CharField()
    key = serializers.CharField()
    url = serializers.CharField(help_text="The page with its field.")


class TodayLineSerializer(serializers.Serializer[Any]):
    patient = serializers.IntegerField(source="reminder.patient_id")
    record_number = serializers.CharField(source="reminder.patient.record_number")
    name = serializers.CharField(source="reminder.patient.name")
    admission = serializers.CharField(source="admission.key")
    arrived_on = serializers.DateField(source="admission.when.date")
    diagnosis = serializers.CharField(source="title")
    missing = TodayNeedSerializer(source="needs", many=True)
    follow_up = serializers.CharField(source="follow_up.key", allow_null=True, help_text="30-days or 1-year.")
    days_overdue = serializers.IntegerField(allow_null=True)


class TodayListSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField(source="total")
    results = TodayLineSerializer(source="lines", many=True)


class TodaySerializer(serializers.Serializer[Any]):
    date = serializers.DateField(help_text="In the hospital's zone.")
    in_hospital = TodayListSerializer()
    medicines = TodayListSerializer()
    follow_up = TodayListSerializer()
    incomplete = TodayListSerializer()


class TodayViewSet(viewsets.ViewSet):
    """Who is in hospital, and what recent admissions still need. The audit trail notes each request."""

    lookup_field = "kind"

    @extend_schema(operation_id="today_overview", parameters=[HOSPITAL], responses=TodaySerializer)
    def list(self, request: Request) -> Response:
        """The first page of every list."""
        lists = Today(gate_of(request), hospital_of(request, Use.RECORDS))
        cards = {card.kind: card for card in lists.cards(dict.fromkeys(TITLES, slice(LINES_PER_PAGE)))}
        return Response(TodaySerializer({"date": date_of(lists.day), **cards}).data)

    @extend_schema(
        parameters=[
            OpenApiParameter("kind", location="path", enum=[str(kind) for kind in TITLES]),
            HOSPITAL,
            OpenApiParameter("page", int),
        ],
        responses=TodayListSerializer,
    )
    def retrieve(self, request: Request, kind: str) -> Response:
        """One list, 50 lines to a page."""
        lists = Today(gate_of(request), hospital_of(request, Use.RECORDS))
        page = paginate(request, lists.reminders(kind), LINES_PER_PAGE)
        if kind not in TITLES or request.GET.get("page", "1") != str(page.number):
            raise NotFound
        (card,) = lists.cards({kind: slice(max(page.start_index() - 1, 0), page.end_index())})
        return Response(TodayListSerializer(card).data)
