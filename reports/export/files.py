"""PDFs and workbooks: ordered by a reader, made by a job, and handed out through the gate."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any
from urllib.parse import urlencode

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponseBase, QueryDict
from django.urls import reverse

from accounts.addresses import full_url
from accounts.mail import send_mail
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
from reports.audit.query import for_report, query_of, selection_of
from reports.models import Release, ReportFile, SavedReport

MOST_ORDERS_WAITING = 2


def files_visible_to(gate: Gate) -> QuerySet[ReportFile]:
    """A release's file names its reader's own hospitals, so it is for that reader alone."""
    files = ReportFile.objects.all()
    released = files.filter(owner=gate.user, release__in=Release.objects.visible_to(gate).values("pk"))
    return gate.results(files.filter(release=None), Use.CHARTS) | released


def _check_queue(gate: Gate) -> None:
    waiting = Job.objects.unfinished().filter(
        owner=gate.user, kind__in=[make_file.name, make_audit_file.name]
    )
    if waiting.count() >= MOST_ORDERS_WAITING:
        raise UserError("Your last two reports are still being made. Try again when one has finished.")


def order_file(
    gate: Gate, source: Scope | Release, file_format: str, query: str = "", topic: str = "overview"
) -> Job:
    if file_format not in ReportFile.Format.values:
        raise UserError(f"The format has to be {' or '.join(ReportFile.Format.values)}.")
    _check_queue(gate)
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
    return _store(run, file)


def order_audit_file(gate: Gate, scope: Scope, query: Mapping[str, str]) -> Job:
    """The quarterly report. `query` selects admissions as on the audit's pages."""
    selection = for_report(selection_of(query), scope)
    _check_queue(gate)
    return make_audit_file.submit(
        f"Audit of care, {selection.period_text}: {scope}",
        owner=gate.user,
        hospital_id=scope.hospital_id,
        query=urlencode(query_of(selection)),
    )


@job_kind()
def make_audit_file(run: Run, query: str, saved_id: int | None = None) -> dict[str, Any]:
    from core.charts.pdf import pdf_of
    from reports.audit.engine import open_audit
    from reports.audit.peers import Peers
    from reports.export.audit_report import compile_audit_report

    gate, saved = Gate.of_job(run.job), SavedReport.objects.filter(pk=saved_id or 0).first()
    try:
        scope = gate.scope(run.job.hospital_id, Use.CHARTS)
    except NotFound:
        raise UserError("These figures are no longer open to you.") from None
    selection = selection_of(QueryDict(query))
    with open_audit(scope, selection, lambda share: run.progress(share / 2, "Reading")) as opened:
        peers = Peers(opened)
        document = compile_audit_report(opened, peers, saved.name if saved else "")
    run.progress(0.7, "Laying out the pages")
    file = ReportFile(format=ReportFile.Format.PDF, owner=gate.user, saved_report=saved)
    file.hospital, file.verified_only = scope.hospital, scope.verified_only
    file.title, file.content = shortened(f"{document.title}: {scope}", 250), pdf_of(document)
    file.compared_with = peers.release if peers.released else None
    return _store(run, file)


@transaction.atomic
def _store(run: Run, file: ReportFile) -> dict[str, Any]:
    """The file and its readers' emails commit together, so a job that runs twice makes neither twice."""
    run.hold()
    file.save()
    page, saved = reverse("report-ready", args=[file.pk]), file.saved_report
    if saved and file.format == ReportFile.Format.PDF:
        for reader in saved.readers.all():
            if files_visible_to(Gate(reader)).filter(pk=file.pk).exists():
                place = file.hospital or "all hospitals"
                send_mail(
                    reader.email, "report_ready", frequency=saved.frequency, place=place, url=full_url(page)
                )
    return {"url": page, "file": file.pk}


def download(gate: Gate, file: ReportFile) -> HttpResponseBase:
    if not file.release_id:
        audit(gate, "report.downloaded", file.hospital_id, title=file.title, format=file.format)
    name = f"{file_stem(file.title)}-{file.created_at:%Y-%m-%d}.{file.format}"
    return downloads.download(file.content, name)
