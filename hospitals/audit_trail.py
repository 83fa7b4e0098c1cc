"""Reads, filters and exports the audit trail."""

from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import reduce
from importlib import import_module
from itertools import islice
from operator import or_
from typing import Any

import django_filters as filters
from django import forms
from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.models import User
from core.csv_files import csv_text
from core.dates import DateField
from core.errors import NotFound
from core.lists import search
from hospitals.audit import ACTIONS_ON_MANY, audit
from hospitals.gate import Gate, Use
from hospitals.models import AuditEvent, Hospital
from hospitals.models.audit import action_in_words, details_in_words, unnamed_actor

COLUMNS = ["event", "at", "who", "email", "action", "hospital", "patient_id", "details"]


def trail(gate: Gate) -> QuerySet[AuditEvent]:
    gate.require(Use.MANAGING)
    return gate.narrow(AuditEvent.objects.select_related("actor", "hospital"), Use.MANAGING)


def patient_trail(gate: Gate, patient_id: int) -> QuerySet[AuditEvent]:
    """Open to the patient's doctors as well as to admins."""
    events = AuditEvent.objects.filter(_about(patient_id)).select_related("actor", "hospital")
    visible = gate.narrow(events, Use.RECORDS) | gate.narrow(events, Use.MANAGING)
    if not visible.exists():
        raise NotFound
    return visible


def _about(patient_id: int) -> Q:
    batches = import_module(settings.PATIENT_TRAIL).batches_of(patient_id)
    return Q(patient_id=patient_id) | Q(action__in=ACTIONS_ON_MANY, details__batch__in=batches)


class _Day(filters.DateFilter):
    """Compares with that time of the day in the current time zone."""

    field_class = DateField

    def __init__(self, label: str, lookup: str, at: time) -> None:
        super().__init__("at", lookup, label=label)
        self.at = at

    def filter(self, events: QuerySet[AuditEvent], day: date | None) -> QuerySet[AuditEvent]:
        if not day:
            return events
        day = min(max(day, date(2000, 1, 1)), date(9000, 1, 1))  # The calendar's ends overflow in UTC.
        return super().filter(events, timezone.make_aware(datetime.combine(day, self.at)))


class TrailFilter(filters.FilterSet):
    q = filters.CharFilter(label="Person", method="by_person")
    action = filters.CharFilter(label="Action")
    hospital = filters.NumberFilter(
        "hospital_id", label="Hospital", min_value=0, max_value=2**62, decimal_places=0
    )
    patient = filters.NumberFilter(
        method="by_patient",
        label="Patient ID",
        widget=forms.HiddenInput,
        min_value=0,
        max_value=2**62,
        decimal_places=0,
    )
    record_number = filters.CharFilter(label="Record number", method="by_record_number", max_length=100)
    since = _Day("From", "gte", time.min)
    until = _Day("To", "lte", time.max)

    @property
    def found(self) -> QuerySet[AuditEvent]:
        """Nothing if a filter is unreadable: ignoring it would show more than was asked for."""
        return self.qs if self.form.is_valid() or not self.is_bound else self.queryset.none()

    def by_person(self, events: QuerySet[AuditEvent], name: str, text: str) -> QuerySet[AuditEvent]:
        """What they did, and what was done to their account."""
        people = search(User.objects.all(), text, "name", "email")
        return events.filter(Q(actor__in=people) | Q(details__account__icontains=text))

    def by_patient(
        self, events: QuerySet[AuditEvent], name: str, patient_id: Decimal
    ) -> QuerySet[AuditEvent]:
        return events.filter(_about(int(patient_id)))

    def by_record_number(self, events: QuerySet[AuditEvent], name: str, number: str) -> QuerySet[AuditEvent]:
        """The events are those that the gate allows, so another hospital's patient adds none."""
        ids = import_module(settings.PATIENT_TRAIL).ids_of(
            number, Hospital.objects.values_list("pk", flat=True)
        )
        return events.filter(reduce(or_, map(_about, ids))) if ids else events.none()

    def offer_choices(self, gate: Gate) -> None:
        actions = self.queryset.order_by("action").values_list("action", flat=True).distinct()
        hospitals = gate.narrow(Hospital.objects.all(), Use.MANAGING, "pk").values_list("pk", "name")
        choices: dict[str, list[Any]] = {
            "action": [(action, action_in_words(action)) for action in actions],
            "hospital": list(hospitals),
        }
        for name, offered in choices.items():
            self.form.fields[name].widget = forms.Select(choices=[("", "Any"), *offered])


def export_trail(gate: Gate, events: QuerySet[AuditEvent]) -> Iterator[str]:
    """CSV, a piece at a time."""
    for hospital in [None] if gate.is_site_admin else gate.workplaces(Use.MANAGING):
        audit(gate, "audit_trail.exported", hospital.pk if hospital else None)
    return _csv_pieces(events)


def _csv_pieces(events: QuerySet[AuditEvent]) -> Iterator[str]:
    yield "\ufeff" + csv_text([COLUMNS])
    # Plain values, because model instances would take most of the time.
    stored = events.values_list(
        "pk", "at", "actor__name", "actor__email", "action", "hospital__name", "patient_id", "details"
    )
    rows = (
        [
            pk,
            at.isoformat(timespec="seconds"),
            name or email or unnamed_actor(details),
            email,
            *what,
            details_in_words(details),
        ]
        for pk, at, name, email, *what, details in stored.iterator(2000)
    )
    while piece := csv_text(islice(rows, 2000)):
        yield piece
