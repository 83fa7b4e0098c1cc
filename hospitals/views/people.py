"""The site admin's view of everybody."""

from allauth.account.decorators import reauthentication_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.mail import Handover, hand_over, handed_over
from accounts.models import User
from core.shortcuts import get_or_not_found
from core.views import form_page, reporting
from hospitals import recovery, suspension
from hospitals.gate import Gate
from hospitals.staff import everybody
from hospitals.tables import PeopleTable
from hospitals.views.hospital import invitation_page
from hospitals.workplace import gate_of


def _give_link(gate: Gate, person: User) -> list[Handover]:
    return recovery.give_link(gate, person.email)


STEPS = {
    "suspend": (suspension.suspend_person, "Suspended. Their sign-ins, tokens and jobs have ended."),
    "restore": (suspension.restore_person, "Restored. They can sign in again."),
    "demote": (suspension.remove_site_admin, "They are no longer a site admin."),
    "reset": (recovery.reset_second_factor, "They will set up a new second factor at their next sign-in."),
    "recover": (
        recovery.recover_account,
        "They have a link to choose a password, and then set up a second factor.",
    ),
    "sign_out": (suspension.sign_out_everywhere, "They are signed out everywhere."),
    "link": (_give_link, "They have a link to choose a new password."),
}


@form_page
def people(request: HttpRequest) -> HttpResponse:
    return invitation_page(request, None, table=PeopleTable.of(request, everybody(gate_of(request))))


@form_page
@reauthentication_required(allow_get=True)
def person_page(request: HttpRequest, user_id: int) -> HttpResponse:
    gate = gate_of(request)
    person = get_or_not_found(everybody(gate), pk=user_id)
    if request.POST.get("step") in STEPS:
        step, success = STEPS[request.POST["step"]]
        with reporting(request, success):
            hand_over(request, step(gate, person) or [])
        return redirect("person", person.pk)
    return render(request, "hospitals/person.html", {"person": person, "handovers": handed_over(request)})
