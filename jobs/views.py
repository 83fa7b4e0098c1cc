"""Pages for following one's own jobs."""

from uuid import UUID

import django_tables2 as tables
from django.contrib import messages
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from core.access import access_of
from core.errors import UserError
from core.lists import Listing, tag
from core.shortcuts import get_or_not_found
from jobs.kinds import retry
from jobs.models import Job


class JobTable(Listing):
    search_fields = ("title",)
    title = tables.Column("Job", linkify=True)
    state = tables.Column()
    created_at = tables.Column("Started")

    def render_state(self, record: Job) -> str:
        return tag(record.get_state_display(), {"done": "good", "failed": "bad"}.get(record.state, "plain"))

    def render_created_at(self, record: Job) -> str:
        return naturaltime(record.created_at)


@require_safe
def job_list(request: HttpRequest) -> HttpResponse:
    return render(request, "jobs/list.html", {"table": JobTable.of(request, access_of(request).jobs())})


@require_safe
def job_progress(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_or_not_found(access_of(request).jobs(), pk=job_id)
    is_poll = "HX-Request" in request.headers
    if job.state == Job.State.DONE and "url" in job.result:
        return HttpResponseClientRedirect(job.result["url"]) if is_poll else redirect(job.result["url"])
    return render(request, "jobs/progress.html" if is_poll else "jobs/job.html", {"job": job})


@require_POST
def cancel_job(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_or_not_found(access_of(request).jobs(), pk=job_id)
    Job.objects.filter(pk=job.pk).cancel()
    return redirect(job)


@require_POST
def retry_job(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_or_not_found(access_of(request).jobs(), pk=job_id)
    try:
        retry(job)
    except UserError as refusal:
        messages.error(request, str(refusal))
    return redirect(job)
