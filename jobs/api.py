"""The API for following one's own jobs."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from core.access import access_of
from core.api import post_action
from jobs.kinds import retry
from jobs.models import Job


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = ["id", "title", "state", "progress", "stage", "error", "result", "created_at", "finished_at"]
        read_only_fields = fields


class JobViewSet(viewsets.ReadOnlyModelViewSet[Job]):
    """Your imports, exports, analyses and reports, while they run and after."""

    queryset = Job.objects.none()
    serializer_class = JobSerializer
    filterset_fields = ["state"]

    def get_queryset(self) -> QuerySet[Job]:
        return access_of(self.request).jobs()

    @post_action()
    def cancel(self, request: Request, **path: Any) -> Response:
        Job.objects.filter(pk=self.get_object().pk).cancel()
        return self.retrieve(request)

    @post_action()
    def retry(self, request: Request, **path: Any) -> Response:
        retry(self.get_object())
        return self.retrieve(request)
