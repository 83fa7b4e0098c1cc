"""Saved reports, their readers, and the files that they make every month or quarter."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import QueryDict
from django.utils import timezone

from accounts.models import User
from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Scope, Use
from hospitals.workplace import ALL_HOSPITALS
from jobs.kinds import job_kind
from jobs.run import Run
from reports.audit.query import local_day, selection_of
from reports.audit.selection import Period, Step
from reports.export.files import make_audit_file, make_file
from reports.models import ReportFile, SavedReport
from reports.topics import TOPICS

MOST_SAVED = 100
KEEP_FILES, KEEP_SCHEDULED_FILES = timedelta(days=30), timedelta(days=3 * 365)
_STEPS: dict[str, Step] = {SavedReport.Frequency.MONTHLY: "month", SavedReport.Frequency.QUARTERLY: "quarter"}


def saved_visible_to(gate: Gate) -> QuerySet[SavedReport]:
    saved = SavedReport.objects.select_related("hospital", "author")
    return gate.results(saved, Use.CHARTS)


def possible_readers(place: Scope | SavedReport) -> QuerySet[User]:
    """The hospital's staff or, for a report that is made from outside it, the site admins."""
    people = User.objects.filter(is_active=True).order_by("name", "email")
    if place.verified_only:
        return people.filter(is_site_admin=True)
    return people.filter(memberships__hospital=place.hospital).distinct()


def current_readers(saved: SavedReport) -> QuerySet[User]:
    """Without those who have left."""
    return possible_readers(saved).filter(pk__in=saved.readers.values("pk"))


def _check_readers(place: Scope | SavedReport, frequency: str, readers: Iterable[int]) -> list[int]:
    ids = sorted(set(readers))
    if not set(ids) <= set(possible_readers(place).values_list("pk", flat=True)):
        raise UserError("Choose the readers among those who may see this hospital's figures.")
    if ids and not frequency:
        raise UserError(
            "Readers are told of monthly and quarterly reports. Choose one of those, or no readers."
        )
    return ids


@transaction.atomic
def save_report(
    gate: Gate,
    scope: Scope,
    name: str,
    topic: str = "overview",
    query: str = "",
    frequency: str = "",
    readers: Iterable[int] = (),
) -> SavedReport:
    from reports.selection import normalised

    assert gate.user
    if topic not in (topics := [*TOPICS, SavedReport.AUDIT]):
        raise UserError(f"The topic has to be one of: {', '.join(topics)}.")
    place = {"hospital": scope.hospital, "verified_only": scope.verified_only}
    if SavedReport.objects.filter(**place).count() >= MOST_SAVED:
        raise UserError(f"{MOST_SAVED} reports are saved already. Remove one first.")
    ids = _check_readers(scope, frequency, readers)
    if topic == SavedReport.AUDIT:  # Each of its files is of the period that has just ended.
        groups = selection_of(QueryDict(query)).groups
        query = urlencode({"hospital": scope.hospital_id or ALL_HOSPITALS, **groups})
    else:
        query = normalised(scope, QueryDict(query))
    audit(gate, "report.saved", scope.hospital_id, name=name, frequency=frequency, readers=ids)
    saved = SavedReport.objects.create(
        name=name, author=gate.user, topic=topic, query=query, frequency=frequency, **place
    )
    saved.readers.set(ids)
    return saved


@transaction.atomic
def change_saved_report(
    gate: Gate, saved: SavedReport, name: str, frequency: str, readers: Iterable[int]
) -> None:
    """Whoever changes a report becomes its author, which also restarts one whose author has left."""
    assert gate.user
    ids = _check_readers(saved, frequency, readers)
    saved.name, saved.frequency, saved.author = name, frequency, gate.user
    saved.save(update_fields=["name", "frequency", "author"])
    saved.readers.set(ids)
    audit(gate, "report.changed", saved.hospital_id, name=name, frequency=frequency, readers=ids)


@transaction.atomic
def remove_saved_report(gate: Gate, saved: SavedReport) -> None:
    audit(gate, "report.removed", saved.hospital_id, name=saved.name)
    saved.delete()


def is_open_to_author(saved: SavedReport) -> bool:
    try:
        return Gate(saved.author).scope(saved.hospital_id, Use.CHARTS).verified_only == saved.verified_only
    except NotFound:
        return False


@job_kind(name="order_monthly_reports")
def order_scheduled_reports(run: Run) -> None:
    now = timezone.now()
    ReportFile.objects.filter(saved_report=None, created_at__lt=now - KEEP_FILES).delete()
    ReportFile.objects.filter(created_at__lt=now - KEEP_SCHEDULED_FILES).delete()
    for saved in SavedReport.objects.exclude(frequency="").select_related("author", "hospital"):
        period = Period.around(local_day(saved.hospital), _STEPS[saved.frequency])
        due = SavedReport.objects.filter(Q(last_period=None) | Q(last_period__lt=period.first), pk=saved.pk)
        # The claim and its jobs commit together. With a full queue, the next hour tries again.
        if due.exists() and is_open_to_author(saved):
            with suppress(UserError), transaction.atomic():
                if due.update(last_period=period.first):
                    _order_files(saved, period.shifted(-1))


def _order_files(saved: SavedReport, ended: Period) -> None:
    is_audit = saved.topic == SavedReport.AUDIT
    for file_format in [ReportFile.Format.PDF] if is_audit else ReportFile.Format:
        title = f"{saved.frequency.capitalize()} {file_format.label}: {saved}"
        job: dict[str, Any] = {"owner": saved.author, "hospital_id": saved.hospital_id, "saved_id": saved.pk}
        if is_audit:
            make_audit_file.submit(title, query=f"{saved.query}&period={ended.name}", **job)
        else:
            make_file.submit(
                title, file_format=file_format.value, query=saved.query, topic=saved.topic, **job
            )
