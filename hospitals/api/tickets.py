"""REST resources: applications and help."""

from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.filters import SearchFilter
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of, post_action
from hospitals import applications, tickets
from hospitals.api.staff import LinksSerializer, links_response
from hospitals.duplicates import Duplicates
from hospitals.models import Application, Message, Ticket
from hospitals.models.hospital import HospitalDetails
from hospitals.workplace import gate_of

TICKET_FIELDS = ["id", "kind", "subject", "name", "email", "state", "created_at", "updated_at", "messages"]
DETAILS = [field.name for field in HospitalDetails._meta.fields]


class MessageSerializer(serializers.ModelSerializer[Message]):
    class Meta:
        model = Message
        fields = ["is_from_admin", "text", "at"]


class TicketSerializer(serializers.ModelSerializer[Ticket]):
    state = serializers.CharField()
    kind = serializers.CharField()
    messages = MessageSerializer(many=True)

    class Meta:
        model = Ticket
        fields = TICKET_FIELDS


class ApplicationSerializer(TicketSerializer):
    likely_duplicates = serializers.SerializerMethodField(help_text="For site admins.")

    class Meta:
        model = Application
        fields = [*TICKET_FIELDS, *DETAILS, "email_confirmed", "hospital", "likely_duplicates"]

    def get_likely_duplicates(self, application: Application) -> list[str]:
        if not gate_of(self.context["request"]).is_site_admin:
            return []
        return [f"{flag.reason}: {flag.other}" for flag in self._duplicates.of(application)]

    @cached_property
    def _duplicates(self) -> Duplicates:
        return Duplicates()


class NewApplicationSerializer(serializers.ModelSerializer[Application]):
    kind = serializers.ChoiceField([Ticket.Kind.HOSPITAL.value, Ticket.Kind.DOCTOR.value])
    documents = serializers.ListField(child=serializers.FileField(), default=list)

    class Meta:
        model = Application
        fields = ["kind", "subject", "name", *DETAILS, "documents"]


class TextSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()


class ProblemSerializer(TextSerializer):
    subject = serializers.CharField(max_length=200)


class ReplySerializer(TextSerializer):
    documents = serializers.ListField(child=serializers.FileField(), default=list)


class ApprovalSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(
        max_length=200, default="", help_text="If not the name that was applied for."
    )


class TicketViewSet(viewsets.ReadOnlyModelViewSet[Any]):
    filter_backends = [SearchFilter]
    search_fields = ["subject", "name", "email"]

    def get_queryset(self) -> QuerySet[Any]:
        gate = gate_of(self.request)
        visible = tickets.queue(gate) if gate.is_site_admin else tickets.own_tickets(gate)
        return super().get_queryset().filter(pk__in=visible.values("pk")).prefetch_related("messages")

    @post_action(ReplySerializer)
    def reply(self, request: Request, **path: Any) -> Response:
        """As its author, or else as the site admin."""
        gate, ticket = gate_of(request), self.get_object()
        if ticket.user == gate.user:
            tickets.write_to_admin(ticket, **body_of(request, ReplySerializer))
        else:
            tickets.answer(gate, ticket, **body_of(request, TextSerializer))
        return self.retrieve(request)


class HelpViewSet(TicketViewSet):
    """The problems that you have reported or, for a site admin, that anybody has."""

    queryset = Ticket.objects.filter(kind=Ticket.Kind.PROBLEM)
    serializer_class = TicketSerializer

    @extend_schema(request=ProblemSerializer)
    def create(self, request: Request) -> Response:
        ticket = tickets.report_problem(gate_of(request), **body_of(request, ProblemSerializer))
        return Response(self.get_serializer(ticket).data, 201)


class ApplicationViewSet(TicketViewSet):
    """Your applications or, for a site admin, everybody's."""

    queryset = Application.objects.all()
    serializer_class = ApplicationSerializer

    def _to_decide(self) -> Application:
        gate_of(self.request).require_site_admin()
        return self.get_object()

    @extend_schema(request=NewApplicationSerializer)
    def create(self, request: Request) -> Response:
        application = applications.apply(gate_of(request), **body_of(request, NewApplicationSerializer))
        return Response(self.get_serializer(application).data, 201)

    @post_action(ApprovalSerializer, responses=LinksSerializer)
    def approve(self, request: Request, **path: Any) -> Response:
        links = applications.approve(
            gate_of(request), self._to_decide(), **body_of(request, ApprovalSerializer)
        )
        return links_response(links)

    @post_action(TextSerializer)
    def reject(self, request: Request, **path: Any) -> Response:
        applications.reject(gate_of(request), self._to_decide(), body_of(request, TextSerializer)["text"])
        return self.retrieve(request)

    @post_action(TextSerializer, url_path="ask-for-more")
    def ask_for_more(self, request: Request, **path: Any) -> Response:
        applications.ask_for_more(
            gate_of(request), self._to_decide(), body_of(request, TextSerializer)["text"]
        )
        return self.retrieve(request)
