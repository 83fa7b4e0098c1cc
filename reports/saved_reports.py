"""Saved reports, and the files that they make every month."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils import timezone

from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Scope, Use
from jobs.kinds import job_kind
from jobs.run import Run
from reports.export.files import make_file
from reports.models import ReportFile, SavedReport
from reports.topics import TOPICS

MOST_SAVED = 100
KEEP_FILES, KEEP_MONTHLY_FILES = timedelta(days=30), timedelta(days=3 * 365)


def saved_visible_to(gate: Gate) -> QuerySet[SavedReport]:
    return gate.results(SavedReport.objects.select_related("hospital", "author"), Use.CHARTS)


@transaction.atomic
def save_report(
    gate: Gate, scope: Scope, name: str, topic: str = "overview", query: str = "", is_monthly: bool = False
) -> SavedReport:
    from reports.selection import normalised

    assert gate.user
    if topic not in TOPICS:
        raise UserError(f"The topic has to be one of: {', '.join(TOPICS)}.")
    place = {"hospital": scope.hospital, "verified_only": scope.verified_only}
    if SavedReport.objects.filter(**place).count() >= MOST_SAVED:
        raise UserError(f"{MOST_SAVED} reports are saved already. Remove one first.")
    audit(gate, "report.saved", scope.hospital_id, name=name)
    query = normalised(scope, QueryDict(query))
    return SavedReport.objects.create(
        name=name, author=gate.user, topic=topic, query=query, is_monthly=is_monthly, **place
    )


@transaction.atomic
def remove_saved_report(gate: Gate, saved: SavedReport) -> None:
    audit(gate, "report.removed", saved.hospital_id, name=saved.name)
    saved.delete()


@job_kind()
def order_monthly_reports(run: Run) -> None:
    now, month = timezone.now(), timezone.localdate().replace(day=1)
    ReportFile.objects.filter(saved_report=None, created_at__lt=now - KEEP_FILES).delete()
    ReportFile.objects.filter(created_at__lt=now - KEEP_MONTHLY_FILES).delete()
    due = SavedReport.objects.filter(is_monthly=True).exclude(last_month=month)
    for saved in due.select_related("author"):
        # An author who has left orders nothing. With a full queue, the next hour tries again.
        with suppress(NotFound, UserError), transaction.atomic():
            scope = Gate(saved.author).scope(saved.hospital_id, Use.CHARTS)
            is_same_scope = scope.verified_only == saved.verified_only
            if is_same_scope and due.filter(pk=saved.pk).update(last_month=month):
                for file_format in ReportFile.Format:
                    make_file.submit(
                        f"Monthly {file_format.label}: {saved}",
                        owner=saved.author,
                        hospital_id=saved.hospital_id,
                        file_format=file_format.value,
                        query=saved.query,
                        topic=saved.topic,
                        saved_id=saved.pk,
                    )
