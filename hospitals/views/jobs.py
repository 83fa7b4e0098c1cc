"""Pages and API for following one's own jobs. They live here because they pass the gate."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from hospitals.workplace import gate_of
from jobs.errors import UserError
from jobs.kinds import retry
from jobs.models import Job


@require_safe
def job_list(request: HttpRequest) -> HttpResponse:
    jobs = gate_of(request).jobs().filter(title__icontains=request.GET.get("q", "").replace("\0", ""))
    return render(request, "jobs/list.html", {"page": Paginator(jobs, 25).get_page(request.GET.get("page"))})


@require_safe
def job_progress(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_object_or_404(gate_of(request).jobs(), pk=job_id)
    is_poll = "HX-Request" in request.headers
    if job.state == Job.State.DONE and "url" in job.result:
        return HttpResponseClientRedirect(job.result["url"]) if is_poll else redirect(job.result["url"])
    return render(request, "jobs/progress.html" if is_poll else "jobs/job.html", {"job": job})


@require_POST
def cancel_job(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_object_or_404(gate_of(request).jobs(), pk=job_id)
    Job.objects.filter(pk=job.pk).cancel()
    return redirect(job)


@require_POST
def retry_job(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_object_or_404(gate_of(request).jobs(), pk=job_id)
    try:
        retry(job)
    except UserError as refusal:
        messages.error(request, str(refusal))
    return redirect(job)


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
        return gate_of(self.request).jobs()

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, **path: Any) -> Response:
        Job.objects.filter(pk=self.get_object().pk).cancel()
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, **path: Any) -> Response:
        retry(self.get_object())
        return self.retrieve(request)
