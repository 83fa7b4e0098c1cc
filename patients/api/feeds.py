"""REST resources: the health of feeds, their unknown codes and their questions. Only a page makes a feed."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of, post_action
from hospitals.gate import Use
from hospitals.workplace import gate_of
from patients.api.editing import ID
from patients.exchange.feeds import access, waiting
from patients.models import Feed, HeldCode


class FeedSerializer(serializers.ModelSerializer[Feed]):
    state = serializers.CharField(help_text="new, active, silent, suspended or revoked")
    enrols = serializers.CharField(source="enrolment.value")
    waiting = serializers.SerializerMethodField(help_text="Messages: early, doubt, code, refused, replaying.")

    class Meta:
        model = Feed
        fields = [
            *("id", "hospital", "name", "state", "enrols", "others", "silent_after_hours", "codes"),
            *("waiting", "received", "not_enrolled", "refused"),
            *("last_message_at", "last_refusal_at", "last_refusal"),
        ]

    def get_waiting(self, feed: Feed) -> dict[str, int]:
        return waiting.waiting_counts(feed)


class UnknownCodeSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    name = serializers.CharField(source="label")
    messages = serializers.IntegerField()


class CodeMappingSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(max_length=HeldCode.LONGEST, write_only=True)
    variable = serializers.CharField(max_length=120, write_only=True, help_text='A key or name, or "ignore".')
    unit = serializers.CharField(max_length=30, default="", allow_blank=True, write_only=True)
    replaying = serializers.IntegerField(read_only=True)


class FeedQuestionSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    text = serializers.CharField(source="question.message")
    record_number = serializers.CharField(source="question.stored_number", help_text='Allows "same".')
    may_be_new = serializers.BooleanField(source="question.may_be_new", help_text='Allows "new".')
    messages = serializers.IntegerField()
    since = serializers.DateTimeField()


class FeedAnswerSerializer(serializers.Serializer[Any]):
    question = serializers.IntegerField(min_value=1, write_only=True)
    answer = serializers.ChoiceField(waiting.ANSWERS, write_only=True)
    detail = serializers.CharField(read_only=True)


class FeedViewSet(viewsets.ReadOnlyModelViewSet[Feed]):
    queryset = Feed.objects.none()
    serializer_class = FeedSerializer
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Feed]:
        return access.feeds_of(gate_of(self.request))

    @extend_schema(responses=UnknownCodeSerializer(many=True))
    @action(["get"], True, url_path="unknown-codes")
    def unknown_codes(self, request: Request, pk: str) -> Response:
        codes: Any = waiting.unknown_codes(self.get_object())
        page = self.paginate_queryset(codes)
        return self.get_paginated_response(UnknownCodeSerializer(page, many=True).data)

    @post_action(CodeMappingSerializer, CodeMappingSerializer, url_path="map")
    def map_code(self, request: Request, pk: str) -> Response:
        feed = self.get_object()
        due = waiting.map_code(gate_of(request), feed.pk, **body_of(request, CodeMappingSerializer))
        return Response({"replaying": due})

    @extend_schema(responses=FeedQuestionSerializer(many=True))
    @action(["get"], True)
    def questions(self, request: Request, pk: str) -> Response:
        gate, feed = gate_of(request), self.get_object()
        groups: Any = waiting.question_groups(gate, feed)
        page = waiting.open_questions(gate, feed, list(self.paginate_queryset(groups) or ()))
        return self.get_paginated_response(FeedQuestionSerializer(page, many=True).data)

    @post_action(FeedAnswerSerializer, FeedAnswerSerializer)
    def settle(self, request: Request, pk: str) -> Response:
        gate, feed = gate_of(request), self.get_object()
        gate.hospital(feed.hospital_id, Use.RECORDS)
        body = body_of(request, FeedAnswerSerializer)
        return Response({"detail": waiting.settle(gate, feed.pk, body["question"], body["answer"])})

    @post_action(None, FeedSerializer)
    def revoke(self, request: Request, pk: str) -> Response:
        access.revoke_feed(gate_of(request), self.get_object().pk)
        return Response(FeedSerializer(self.get_object()).data)
