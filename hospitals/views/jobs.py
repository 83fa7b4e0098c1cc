"""Pages for following one's own jobs. They live here because they pass the gate."""

from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.workplace import gate_of
from jobs.kinds import retry
from jobs.models import Job


@require_safe
def job_list(request: HttpRequest) -> HttpResponse:
    jobs = gate_of(request).jobs().filter(title__icontains=request.GET.get("q", "").replace("\0", ""))
    return render(request, "jobs/list.html", {"page": Paginator(jobs, 25).get_page(request.GET.get("page"))})


@require_safe
def job_progress(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_or_not_found(gate_of(request).jobs(), pk=job_id)
    is_poll = "HX-Request" in request.headers
    if job.state == Job.State.DONE and "url" in job.result:
        return HttpResponseClientRedirect(job.result["url"]) if is_poll else redirect(job.result["url"])
    return render(request, "jobs/progress.html" if is_poll else "jobs/job.html", {"job": job})


@require_POST
def cancel_job(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_or_not_found(gate_of(request).jobs(), pk=job_id)
    Job.objects.filter(pk=job.pk).cancel()
    return redirect(job)


@require_POST
def retry_job(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = get_or_not_found(gate_of(request).jobs(), pk=job_id)
    try:
        retry(job)
    except UserError as refusal:
        messages.error(request, str(refusal))
    return redirect(job)
