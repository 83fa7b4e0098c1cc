"""Leads the admins and clinicians of a new registry or hospital to its first admission and its first chart.

The next step stands above each of their pages. Somebody who joins after the first admission sees none.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_POST

from accounts.models import User
from core.small_counts import FEWEST_PATIENTS
from hospitals.gate import Gate, Use
from hospitals.models import Application, Hospital, Invitation, Membership, Role
from hospitals.workplace import gate_of
from patients.models import Patient, Reminder

BEGUN, FINISHED = "first_steps_begun", "first_steps_finished"
_CHART_PAGES = ("report", "report-topic")


class Step(NamedTuple):
    title: str
    is_done: bool
    advice: str
    button: str = ""  # None where the step is somebody else's.
    url: str = ""


def guide(request: HttpRequest) -> dict[str, Any]:
    """A context processor."""
    if settings.IS_DEMO or not hasattr(request, "user") or hasattr(request, "lacks_second_factor"):
        return {}
    return {"first_steps": SimpleLazyObject(lambda: _guide(request))}


def _guide(request: HttpRequest) -> dict[str, Any]:
    gate, page = gate_of(request), request.resolver_match.url_name if request.resolver_match else ""
    if not gate.user:
        is_new = page == "account_login" and not User.objects.filter(is_site_admin=True).exists()
        return {"lacks_site_admin": True} if is_new else {}
    if FINISHED in gate.user.milestones or not (gate.allows(Use.MANAGING) or gate.allows(Use.RECORDS)):
        return {}
    if (page or "").startswith("mfa_"):  # Recovery codes are shown once, so nothing leads away from them.
        return {}
    *before, chart = steps = list(_steps(gate))
    step = chart if before[-1].is_done else next(step for step in before if not step.is_done)
    if step is chart and (page in _CHART_PAGES or BEGUN not in gate.user.milestones):
        gate.user.reach(FINISHED)
        return {"next": None} if BEGUN in gate.user.milestones else {}
    gate.user.reach(BEGUN)
    is_there = request.path == step.url.partition("?")[0]
    return {"steps": steps, "next": step, "number": steps.index(step) + 1, "is_there": is_there}


def _steps(gate: Gate) -> Iterator[Step]:
    """The last two are everybody's: the first admission and the first chart."""
    hospitals = Hospital.objects.filter(is_active=True).order_by("pk")
    if not gate.is_site_admin:
        hospitals = hospitals.filter(pk__in=[hospital.pk for hospital in gate.roles])
    if gate.is_site_admin:
        yield _first_hospital(hospitals)
    if gate.allows(Use.MANAGING):
        yield _first_clinician(gate, hospitals)
    yield _first_admission(gate, hospitals)
    advice = "The dashboard counts patients, heart attacks and deaths from the first record on."
    yield Step("See the first chart", False, advice, "Open the dashboard", reverse("report"))


def _first_hospital(hospitals: QuerySet[Hospital]) -> Step:
    title, is_done = "Add the first hospital", hospitals.exists()
    if application := Application.objects.filter(is_waiting=True, outcome="").first():
        advice = f"{application.subject} has applied. Check its licence, and approve it."
        return Step(title, is_done, advice, "Open the application", application.get_absolute_url())
    advice = "Add your own, or let a hospital apply from the sign-in page."
    return Step(title, is_done, advice, "Add a hospital", reverse("hospital-new"))


def _first_clinician(gate: Gate, hospitals: QuerySet[Hospital]) -> Step:
    title, hospital = "Bring in the first doctor", next(iter(gate.roles), None) or hospitals.first()
    members = Membership.objects.filter(hospital__in=hospitals, user__is_active=True)
    if not hospital:
        return Step(title, False, "")
    invited = Invitation.objects.unanswered().filter(hospital=hospital).first()
    if invited:
        advice = f"{invited.email} is invited as {invited.post}, and has yet to follow the link."
    elif hospital in gate.roles or not members.exists():
        advice = "Invite a doctor or a nurse. If you keep the records yourself, add yourself as a doctor."
    else:
        advice = f"The admin of {hospital} invites its doctors, and so can you."
    is_done = members.filter(role__in=[Role.DOCTOR, Role.NURSE]).exists()
    return Step(
        title, is_done, advice, "Open the staff list", reverse("staff", query={"hospital": hospital.pk})
    )


def _first_admission(gate: Gate, hospitals: QuerySet[Hospital]) -> Step:
    """A clinic's or an imported study's patients may have no admission, and enough of them count as one."""
    title = "Record the first admission"
    charted = gate.narrow(Patient.objects.committed(), Use.CHARTS).filter(
        Q(hospital__is_practice=False) | Q(hospital__in=list(gate.roles)) | Q(verified_version__isnull=False),
        hospital__in=hospitals,
        state=Patient.State.ACTIVE,
    )
    is_done = (
        charted[FEWEST_PATIENTS:].exists()
        or charted.filter(attacks__gt=0).exists()
        or Reminder.objects.filter(patient__in=charted).exists()
    )
    if is_done or not gate.allows(Use.RECORDS):
        return Step(title, is_done, "A doctor or nurse does this. They see this step when they sign in.")
    if patient := Patient.objects.visible_to(gate).order_by("-pk").first():
        advice = "Enter what you know of the arrival, and save it. The rest can follow as it happens."
        return Step(title, False, advice, "Admit the patient", reverse("admission-new", args=[patient.pk]))
    advice = (
        "Register the patient and start an admission. If you have records in a file, import that instead."
    )
    return Step(title, False, advice, "Register a patient", reverse("patient-new"))


@require_POST
def hide(request: HttpRequest) -> HttpResponse:
    request.user.reach(FINISHED)  # type: ignore[union-attr]
    return redirect("home")
