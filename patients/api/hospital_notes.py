"""REST resources: searching a hospital's notes, and the list of what they add to the records."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of, post_action
from core.lists import LAST_PAGE
from core.shortcuts import LARGEST_ID
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from jobs.api import JobSerializer
from patients.api.editing import HOSPITAL, ID
from patients.api.serializers import StrictSerializer
from patients.forms.cohort import read_cohort
from patients.notes import review
from patients.notes.search import STATUSES, search_notes

_ID = extend_schema(parameters=[OpenApiParameter("id", int, "path")])


class NoteSearchSerializer(serializers.Serializer[Any]):
    q = serializers.CharField(
        help_text="A word or phrase. The header `X-Search: q=...` keeps it out of logs."
    )
    page = serializers.IntegerField(default=1, min_value=1, max_value=LAST_PAGE)


class NoteQuoteSerializer(serializers.Serializer[Any]):
    before = serializers.CharField()
    marked = serializers.CharField()
    after = serializers.CharField()
    url = serializers.CharField(help_text="The page that shows the note.")


class QuotedNoteSerializer(serializers.Serializer[Any]):
    patient = serializers.IntegerField(source="note.patient_id")
    note = serializers.CharField(source="note.key")
    date = serializers.DateField(source="note.entry.when.date", allow_null=True)
    sentence = NoteQuoteSerializer(source="quote")


class NoteHitSerializer(QuotedNoteSerializer):
    status = serializers.CharField(help_text=f"The first of these that the note has: {', '.join(STATUSES)}.")


class NoteHitsSerializer(serializers.Serializer[Any]):
    has_next = serializers.BooleanField()
    results = NoteHitSerializer(source="object_list", many=True)


class NoteSearchViewSet(viewsets.ViewSet):
    @extend_schema(parameters=[HOSPITAL, NoteSearchSerializer], responses=NoteHitsSerializer)
    def list(self, request: Request) -> Response:
        """The notes that hold a phrase, newest first and 50 to a page. The audit trail notes each search."""
        hospital, asked = hospital_of(request, Use.RECORDS), _query_of(request, NoteSearchSerializer)
        page = search_notes(gate_of(request), hospital, asked["q"], asked["page"])
        return Response(NoteHitsSerializer(page).data)


class ReviewStateSerializer(serializers.Serializer[Any]):
    dismissed = serializers.BooleanField(default=False, help_text="The dismissed in place of the waiting.")


class ReviewQuerySerializer(ReviewStateSerializer):
    variable = serializers.SlugField()
    answer = serializers.CharField(default="", allow_blank=True, help_text="Blank for a measurement.")
    after = serializers.IntegerField(default=0, min_value=0, max_value=LARGEST_ID)


class ReviewLineSerializer(serializers.Serializer[Any]):
    variable = serializers.CharField(source="variable.key")
    answer = serializers.CharField()
    patients = serializers.IntegerField()
    text = serializers.CharField()


class ReviewCaseSerializer(QuotedNoteSerializer):
    id = serializers.IntegerField(source="proposal.pk")
    value = serializers.CharField(source="proposal.text")
    warnings = serializers.ListField(child=serializers.CharField())


class ReviewCasesSerializer(serializers.Serializer[Any]):
    after = serializers.IntegerField(allow_null=True, help_text="Send it back for the next page.")
    results = ReviewCaseSerializer(many=True)


class ReadNotesSerializer(StrictSerializer):
    cohort = serializers.DictField(default=dict, help_text="A cohort's filters. The default is everybody.")


class NoteProposalViewSet(viewsets.ViewSet):
    """What the notes give and the records lack. Nothing is recorded until it is accepted."""

    lookup_value_regex = ID

    @extend_schema(parameters=[HOSPITAL, ReviewQuerySerializer], responses=ReviewCasesSerializer)
    def list(self, request: Request) -> Response:
        """The patients of one line, each with the sentence."""
        hospital = hospital_of(request, Use.RECORDS)
        asked = _query_of(request, ReviewQuerySerializer)
        cases, after = review.cases_of(gate_of(request), hospital, **asked)
        return Response(ReviewCasesSerializer({"after": after, "results": cases}).data)

    @extend_schema(parameters=[HOSPITAL, ReviewStateSerializer], responses=ReviewLineSerializer(many=True))
    @action(["get"], detail=False)
    def lines(self, request: Request) -> Response:
        """Each finding, with the number of patients whose records lack it."""
        hospital = hospital_of(request, Use.RECORDS)
        lines = review.lines_of(gate_of(request), hospital, **_query_of(request, ReviewStateSerializer))
        return Response(ReviewLineSerializer(lines, many=True).data)

    @extend_schema(parameters=[HOSPITAL], request=ReadNotesSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Starts the job that reads a cohort's notes."""
        gate, hospital = gate_of(request), hospital_of(request, Use.RECORDS)
        filters = body_of(request, ReadNotesSerializer)["cohort"]
        cohort = read_cohort(gate.scope(hospital.pk, Use.RECORDS), filters)
        job = review.start_reading(gate, hospital, cohort)
        return Response(JobSerializer(job, context={"request": request}).data, status.HTTP_202_ACCEPTED)

    @_ID
    @post_action(responses={204: None})
    def accept(self, request: Request, pk: str) -> Response:
        review.accept_proposal(gate_of(request), int(pk))
        return Response(status=status.HTTP_204_NO_CONTENT)

    @_ID
    @post_action(responses={204: None})
    def dismiss(self, request: Request, pk: str) -> Response:
        review.dismiss_proposal(gate_of(request), int(pk))
        return Response(status=status.HTTP_204_NO_CONTENT)

    @_ID
    @post_action(responses={204: None})
    def restore(self, request: Request, pk: str) -> Response:
        """Takes a dismissal back."""
        review.restore_proposal(gate_of(request), int(pk))
        return Response(status=status.HTTP_204_NO_CONTENT)


def _query_of(request: Request, serializer: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    query = serializer(data=request.query_params.dict())
    query.is_valid(raise_exception=True)
    return query.validated_data
