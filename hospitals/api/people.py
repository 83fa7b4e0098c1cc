"""REST resource: everybody's accounts, for site admins."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers, viewsets
from rest_framework.filters import SearchFilter
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import User
from core.api import post_action
from hospitals import staff, suspension
from hospitals.models import Membership
from hospitals.workplace import gate_of


class PostSerializer(serializers.ModelSerializer[Membership]):
    class Meta:
        model = Membership
        fields = ["id", "hospital", "role"]


class PersonSerializer(serializers.ModelSerializer[User]):
    roles = PostSerializer(source="memberships", many=True)

    class Meta:
        model = User
        fields = ["id", "name", "email", "is_active", "is_site_admin", "last_login", "roles"]


class PersonViewSet(viewsets.ReadOnlyModelViewSet[User]):
    """Every account, for site admins.

    A password link, a reset of the second factor and a new site admin are for the page alone:
    with them, a stolen token could take over an account.
    """

    queryset = User.objects.none()
    serializer_class = PersonSerializer
    filter_backends = [SearchFilter]
    search_fields = ["name", "email"]

    def get_queryset(self) -> QuerySet[User]:
        return staff.everybody(gate_of(self.request))

    @post_action()
    def suspend(self, request: Request, **path: Any) -> Response:
        """End their sign-ins, tokens and jobs."""
        suspension.suspend_person(gate_of(request), self.get_object())
        return self.retrieve(request)

    @post_action()
    def restore(self, request: Request, **path: Any) -> Response:
        """Let them sign in again."""
        suspension.restore_person(gate_of(request), self.get_object())
        return self.retrieve(request)

    @post_action()
    def demote(self, request: Request, **path: Any) -> Response:
        """Take the role of site admin away."""
        suspension.remove_site_admin(gate_of(request), self.get_object())
        return self.retrieve(request)
