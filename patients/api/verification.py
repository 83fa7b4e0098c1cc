"""REST resource: the records that independent doctors submit, and the site admin's decisions on them."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from core.shortcuts import LARGEST_ID
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from patients.models import Submission
from patients.records.verification import review, send_back, submit, verify, waiting_submissions


def _ids(**options: Any) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=LARGEST_ID), max_length=10_000, **options
    )


class SubmissionSerializer(serializers.ModelSerializer[Submission]):
    hospital = serializers.IntegerField(source="patient.hospital_id")

    class Meta:
        model = Submission
        fields = ["id", "hospital", "patient", "version", "submitted_at", "returned_because"]


class DifferenceSerializer(serializers.Serializer[Any]):
    date = serializers.CharField()
    what = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class SubmitSerializer(serializers.Serializer[Any]):
    patients = _ids(required=False, help_text="If left out, every new or changed record.")


class VerifySerializer(serializers.Serializer[Any]):
    submissions = _ids()


class ReturnSerializer(VerifySerializer):
    reason = serializers.CharField()


class RecordCountSerializer(serializers.Serializer[Any]):
    records = serializers.IntegerField()


class SubmissionViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Submission]):
    """A practice's records that wait for the site admin. Its doctor also sees the returned ones."""

    queryset = Submission.objects.none()
    serializer_class = SubmissionSerializer

    def get_queryset(self) -> QuerySet[Submission]:
        gate = gate_of(self.request)
        own = gate.narrow(Submission.objects.select_related("patient"), Use.RECORDS, "patient__hospital_id")
        return own | waiting_submissions(gate) if gate.is_site_admin else own

    @extend_schema(request=SubmitSerializer, responses={201: RecordCountSerializer})
    def create(self, request: Request) -> Response:
        """Submit records as they now stand."""
        gate, practice = gate_of(request), hospital_of(request, Use.RECORDS)
        return Response(
            {"records": submit(gate, practice, body_of(request, SubmitSerializer).get("patients"))}, 201
        )

    @extend_schema(responses=DifferenceSerializer(many=True))
    @action(detail=True, pagination_class=None)
    def changes(self, request: Request, pk: str) -> Response:
        """For site admins: how the submitted version differs from the verified one."""
        [found] = review(gate_of(request), [get_object_or_404(waiting_submissions(gate_of(request)), pk=pk)])
        return Response(DifferenceSerializer(found.differences, many=True).data)

    @extend_schema(request=VerifySerializer, responses=RecordCountSerializer)
    @action(detail=False, methods=["post"])
    def verify(self, request: Request) -> Response:
        chosen = waiting_submissions(gate_of(request)).filter(
            pk__in=body_of(request, VerifySerializer)["submissions"]
        )
        return Response({"records": verify(gate_of(request), chosen)})

    @extend_schema(request=ReturnSerializer, responses=RecordCountSerializer)
    @action(detail=False, methods=["post"], url_path="return", url_name="return")
    def send_back(self, request: Request) -> Response:
        submissions, body = waiting_submissions(gate_of(request)), body_of(request, ReturnSerializer)
        chosen = submissions.filter(pk__in=body["submissions"])
        return Response({"records": send_back(gate_of(request), chosen, body["reason"])})
