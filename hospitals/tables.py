"""The sortable lists of the people pages."""

import django_tables2 as tables
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from accounts.models import User
from core.lists import DAY, WIDE_ONLY, Listing, link, tag, with_note
from hospitals.duplicates import Duplicates
from hospitals.models import AuditEvent, Hospital, Membership, Ticket


class QueueTable(Listing):
    search_fields = ("subject", "name", "email")
    subject = tables.Column("Request")
    name = tables.Column("From", empty_values=(), attrs=WIDE_ONLY)
    state = tables.Column(order_by=["-is_waiting", "outcome"])
    updated_at = tables.DateTimeColumn(DAY, verbose_name="Last step", attrs=WIDE_ONLY)

    def before_render(self, request: HttpRequest) -> None:
        self.duplicates = Duplicates()

    def render_subject(self, record: Ticket) -> str:
        return with_note(link(record, record.get_absolute_url()), record.get_kind_display())

    def render_name(self, record: Ticket) -> str:
        return with_note(record.name, record.email)

    def render_state(self, record: Ticket) -> str:
        is_flagged = record.is_undecided and self.duplicates.of(record.application)
        flag = tag("Likely duplicate", "bad") if is_flagged else ""
        if record.outcome and record.is_waiting:
            flag = tag("New message", "warn")
        return format_html("{} {}", tag(record.state), flag)


class DirectoryTable(Listing):
    name = tables.Column("Hospital")
    registration_id = tables.Column("Registration ID", attrs={"td": {"class": "text-nowrap"}})
    place = tables.Column(order_by=["country", "city"], attrs=WIDE_ONLY)
    doctor_count = tables.Column("Doctors")
    approved_at = tables.DateTimeColumn(DAY, verbose_name="Approved", attrs=WIDE_ONLY)

    def render_name(self, record: Hospital) -> str:
        name = link(record, record.get_absolute_url())
        name = name if record.is_active else format_html("{} {}", name, tag("suspended"))
        return with_note(name, "Independent doctor" if record.is_practice else "")


class StaffTable(Listing):
    search_fields = ("user__name", "user__email")
    user = tables.Column("Name", order_by="user__name")
    role = tables.Column()
    last_login = tables.DateTimeColumn(
        DAY, verbose_name="Last sign-in", accessor="user__last_login", default="Never", attrs=WIDE_ONLY
    )
    remove = tables.TemplateColumn(
        template_name="hospitals/remove_button.html", verbose_name="Action", orderable=False
    )

    def render_user(self, record: Membership) -> str:
        person = record.user
        return with_note(
            person if person.is_active else format_html("{} {}", person, tag("suspended")), person.email
        )


class PeopleTable(Listing):
    search_fields = ("name", "email")
    name = tables.Column(empty_values=())
    roles = tables.Column(empty_values=(), orderable=False)
    is_active = tables.Column("State")
    last_login = tables.DateTimeColumn(DAY, verbose_name="Last sign-in", default="Never", attrs=WIDE_ONLY)

    def render_name(self, record: User) -> str:
        return with_note(link(record, reverse("person", args=[record.pk])), record.email)

    def render_roles(self, record: User) -> str:
        roles = ["Site admin"] if record.is_site_admin else []
        roles += map(str, record.memberships.all())
        return "; ".join(roles) or "Viewer"

    def render_is_active(self, value: bool) -> str:
        return tag("active" if value else "suspended")


class TrailTable(Listing):
    at = tables.DateTimeColumn(
        "j M Y, H:i:s\N{NO-BREAK SPACE}T",
        verbose_name="When",
        order_by="id",
        attrs={"td": {"class": "moment"}},
    )
    who = tables.Column(order_by="actor__name")
    action = tables.Column("What")
    hospital = tables.Column(order_by="hospital__name", attrs=WIDE_ONLY)
    patient_id = tables.Column("Patient ID")

    def render_who(self, record: AuditEvent) -> str:
        return with_note(record.who, record.actor.email if record.actor else "")

    def render_action(self, record: AuditEvent) -> str:
        return with_note(record, record.particulars)

    def render_patient_id(self, value: int) -> str:
        return link(value, reverse("patient-audit", args=[value]))
