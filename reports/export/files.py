"""PDFs and workbooks: ordered by a reader, made by a job, and handed out through the gate."""

from contextlib import nullcontext
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponseBase, QueryDict
from django.urls import reverse

from core import downloads
from core.charts.downloads import file_stem, shortened
from core.errors import NotFound, UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Scope, Use
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from patients.warehouse.cohorts import EVERYBODY
from reports.models import Release, ReportFile, SavedReport

MOST_ORDERS_WAITING = 2


def files_visible_to(gate: Gate) -> QuerySet[ReportFile]:
    """A release's file names its reader's own hospitals, so it is for that reader alone."""
    files = ReportFile.objects.all()
    released = files.filter(owner=gate.user, release__in=Release.objects.visible_to(gate).values("pk"))
    return gate.results(files.filter(release=None), Use.CHARTS) | released


def order_file(
    gate: Gate, source: Scope | Release, file_format: str, query: str = "", topic: str = "overview"
) -> Job:
    if file_format not in ReportFile.Format.values:
        raise UserError(f"The format has to be {' or '.join(ReportFile.Format.values)}.")
    if Job.objects.unfinished().filter(owner=gate.user, kind=make_file.name).count() >= MOST_ORDERS_WAITING:
        raise UserError("Your last two reports are still being made. Try again when one has finished.")
    return make_file.submit(
        f"{ReportFile.Format(file_format).label}: {source}",
        owner=gate.user,
        hospital_id=source.hospital_id if isinstance(source, Scope) else None,
        file_format=file_format,
        query=query,
        topic=topic,
        release_id=source.pk if isinstance(source, Release) else None,
    )


@job_kind()
def make_file(
    run: Run,
    file_format: str,
    query: str,
    topic: str,
    release_id: int | None = None,
    saved_id: int | None = None,
) -> dict[str, Any]:
    from reports.export.document import compile_document
    from reports.selection import select_live, select_release

    gate, saved = Gate.of_job(run.job), SavedReport.objects.filter(pk=saved_id or 0).first()
    file = ReportFile(format=file_format, owner=gate.user, release_id=release_id, saved_report=saved)
    try:
        if release_id:
            release = get_or_not_found(Release.objects.visible_to(gate), pk=release_id)
            selection: Any = nullcontext(select_release(gate, release, QueryDict(query)))
            file.title = release.title
        else:
            scope = gate.scope(run.job.hospital_id, Use.CHARTS)
            selection = select_live(scope, QueryDict(query), lambda share: run.progress(share / 4, "Reading"))
            file.hospital, file.verified_only = scope.hospital, scope.verified_only
            file.title = f"{saved or 'Heart attacks and deaths'}: {scope}"
    except NotFound:
        raise UserError("These figures are no longer open to you.") from None
    with selection as (figures, focus):
        if figures.narrowing or figures.cohort != EVERYBODY:
            file.title += f" ({figures.selection_text})"
        file.title = shortened(file.title, 250)
        document = compile_document(
            figures, focus, file.title, topic, lambda share: run.progress((1 + share) / 4, "Counting")
        )
        file.compared_with = figures.comparison.release if figures.comparison else None
    run.progress(0.5, "Laying out the pages")
    if file_format == ReportFile.Format.PDF:
        from core.charts.pdf import pdf_of as lay_out
    else:
        from core.charts.workbook import workbook_of as lay_out
    file.content = lay_out(document)
    with transaction.atomic():
        run.hold()
        file.save()
    return {"url": reverse("report-ready", args=[file.pk]), "file": file.pk}


def download(gate: Gate, file: ReportFile) -> HttpResponseBase:
    if not file.release_id:
        audit(gate, "report.downloaded", file.hospital_id, title=file.title, format=file.format)
    name = f"{file_stem(file.title)}-{file.created_at:%Y-%m-%d}.{file.format}"
    return downloads.download(file.content, name)
