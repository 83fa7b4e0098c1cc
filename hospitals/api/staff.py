"""REST resources: the directory, staff, invitations and the audit trail."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.filters import SearchFilter
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.mail import Handover
from core.api import body_of, post_action
from hospitals import invitations, staff, suspension
from hospitals.audit_trail import TrailFilter, trail
from hospitals.gate import Use
from hospitals.models import AuditEvent, Hospital, Invitation, Membership, Role
from hospitals.views.audit_trail import trail_as_download
from hospitals.workplace import gate_of, hospital_of


class HandoverSerializer(serializers.Serializer[Handover]):
    email = serializers.EmailField()
    url = serializers.URLField()
    expires_at = serializers.DateTimeField()


class LinksSerializer(serializers.Serializer[Any]):
    links = HandoverSerializer(
        many=True, help_text="To pass on yourself. Empty if a mail server carries them."
    )


def links_response(links: list[Handover], status: int = 200) -> Response:
    return Response(LinksSerializer({"links": links}).data, status)


class DirectoryEntrySerializer(serializers.ModelSerializer[Hospital]):
    doctors = serializers.SerializerMethodField()

    class Meta:
        model = Hospital
        read_only_fields = ["id", "registration_id", "is_practice", "is_active", "approved_at", "doctors"]
        fields = [*read_only_fields, *staff.APPROVED_DETAILS, *staff.OWN_DETAILS]

    def get_doctors(self, hospital: Any) -> list[str]:
        return [doctor.user.name for doctor in hospital.doctors]


@extend_schema_view(
    list=extend_schema(parameters=[OpenApiParameter("q", description="Name, ID, place or doctor.")])
)
class HospitalViewSet(viewsets.ReadOnlyModelViewSet[Hospital]):
    """The directory. A hospital's admins change its details; site admins suspend and restore it."""

    queryset = Hospital.objects.none()
    serializer_class = DirectoryEntrySerializer

    def get_queryset(self) -> QuerySet[Hospital]:
        return staff.search_directory(gate_of(self.request), self.request.GET.get("q", ""))

    def partial_update(self, request: Request, **path: Any) -> Response:
        hospital = gate_of(request).hospital(self.get_object().pk, Use.MANAGING)
        changes = self.get_serializer(hospital, request.data, partial=True)
        changes.is_valid(raise_exception=True)
        staff.change_details(gate_of(request), hospital.pk, changes.validated_data)
        return self.retrieve(request)

    @post_action()
    def suspend(self, request: Request, **path: Any) -> Response:
        suspension.suspend_hospital(gate_of(request), self.get_object())
        return self.retrieve(request)

    @post_action()
    def restore(self, request: Request, **path: Any) -> Response:
        suspension.restore_hospital(gate_of(request), self.get_object())
        return self.retrieve(request)


class StaffSerializer(serializers.ModelSerializer[Membership]):
    name = serializers.CharField(source="user.name")
    email = serializers.EmailField(source="user.email")
    is_active = serializers.BooleanField(source="user.is_active")

    class Meta:
        model = Membership
        fields = ["id", "hospital", "role", "name", "email", "is_active", "joined_at"]


class StaffViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[Membership]):
    """The roles that people hold at the hospitals that you manage. Deleting one takes it away."""

    queryset = Membership.objects.none()
    serializer_class = StaffSerializer
    filter_backends = [SearchFilter]
    search_fields = ["user__name", "user__email", "hospital__name"]

    def get_queryset(self) -> QuerySet[Membership]:
        return staff.staff(gate_of(self.request))

    def perform_destroy(self, membership: Membership) -> None:
        staff.remove(gate_of(self.request), membership)


class InvitationSerializer(serializers.ModelSerializer[Invitation]):
    role = serializers.CharField()
    state = serializers.CharField()

    class Meta:
        model = Invitation
        fields = ["id", "hospital", "role", "name", "email", "state", "sent_at", "expires_at"]


class InviteSerializer(serializers.Serializer[Any]):
    people = serializers.CharField(
        max_length=100_000, help_text="Email addresses, each with a name if you like."
    )
    role = serializers.ChoiceField(Role.choices, default=Role.DOCTOR)
    hospital = serializers.IntegerField(required=False, help_text="Needed unless you manage just one.")


class InvitationViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[Invitation]):
    """Invitations that have not been taken up. Deleting one withdraws it."""

    queryset = Invitation.objects.none()
    serializer_class = InvitationSerializer
    filter_backends = [SearchFilter]
    search_fields = ["name", "email", "hospital__name"]

    def get_queryset(self) -> QuerySet[Invitation]:
        return invitations.invitations(gate_of(self.request))

    @extend_schema(request=InviteSerializer, responses={201: LinksSerializer})
    def create(self, request: Request) -> Response:
        gate = gate_of(request)
        self.get_queryset()  # Refuses whoever manages no hospital.
        asked = body_of(request, InviteSerializer)
        named = asked.get("hospital")
        hospital = hospital_of(request, Use.MANAGING) if named is None else gate.hospital(named, Use.MANAGING)
        return links_response(invitations.invite(gate, hospital, asked["role"], asked["people"])[1], 201)

    @post_action(responses=LinksSerializer)
    def resend(self, request: Request, **path: Any) -> Response:
        return links_response(invitations.send_again(gate_of(request), self.get_object()))

    def perform_destroy(self, invitation: Invitation) -> None:
        invitations.withdraw(gate_of(self.request), invitation)


class AuditEventSerializer(serializers.ModelSerializer[AuditEvent]):
    who = serializers.CharField()
    email = serializers.EmailField(source="actor.email", allow_null=True)

    class Meta:
        model = AuditEvent
        fields = ["id", "at", "who", "email", "action", "hospital", "patient_id", "details"]


class AuditViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[AuditEvent]):
    """The audit trail of the hospitals that you manage, newest first."""

    queryset = AuditEvent.objects.none()
    serializer_class = AuditEventSerializer
    filterset_class = TrailFilter

    def get_queryset(self) -> QuerySet[AuditEvent]:
        return self.queryset if getattr(self, "swagger_fake_view", False) else trail(gate_of(self.request))

    @extend_schema(filters=True, responses={(200, "text/csv"): str})
    @action(detail=False, pagination_class=None)
    def export(self, request: Request) -> HttpResponseBase:
        """All the entries that pass the filters, as CSV."""
        return trail_as_download(gate_of(request), self.filter_queryset(self.get_queryset()))
