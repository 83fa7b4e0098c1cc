"""Pages for following one's own jobs."""

from contextlib import suppress
from uuid import UUID

import django_tables2 as tables
from django.contrib import messages
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from core.access import access_of
from core.errors import UserError
from core.lists import Listing, tag
from core.shortcuts import get_or_not_found
from jobs.kinds import retry
from jobs.models import Job
from jobs.runner import kind_named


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
    context = {"job": job, "poll_after_ms": _poll_after_ms(job), "settings_url": _settings_url(job)}
    return render(request, "jobs/progress.html" if is_poll else "jobs/job.html", context)


def _poll_after_ms(job: Job) -> int:
    """A tenth of the time that it has taken so far, so that no result is noticeably late."""
    return round(1000 * min(max((timezone.now() - job.created_at).total_seconds() / 10, 0.2), 10))


def _settings_url(job: Job) -> str:
    with suppress(LookupError):  # A kind of an earlier version.
        if job.is_finished and (url_of := kind_named(job.kind).settings_url):
            return url_of(job)
    return ""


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
