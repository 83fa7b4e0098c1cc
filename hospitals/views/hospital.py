"""The directory, and a hospital's staff and details."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from accounts.mail import hand_over, handed_over
from core.errors import NotFound
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on, reporting
from hospitals import invitations, staff, suspension
from hospitals.forms import HospitalForm, InvitationForm, NewHospitalForm
from hospitals.gate import Use
from hospitals.models import Hospital, Role
from hospitals.models.invitation import SITE_ADMIN
from hospitals.new_hospital import add_hospital
from hospitals.tables import DirectoryTable, StaffTable
from hospitals.workplace import ALL_HOSPITALS, SESSION_KEY, gate_of, hospital_of


@require_safe
def directory(request: HttpRequest) -> HttpResponse:
    hospitals = staff.search_directory(gate_of(request), request.GET.get("q", ""))
    return render(request, "hospitals/directory.html", {"table": DirectoryTable.of(request, hospitals)})


@require_safe
def hospital_page(request: HttpRequest, hospital_id: int) -> HttpResponse:
    gate = gate_of(request)
    hospital = get_or_not_found(staff.directory(gate), pk=hospital_id)
    may_manage = gate.is_site_admin or hospital in gate.workplaces(Use.MANAGING)
    return render(request, "hospitals/hospital.html", {"hospital": hospital, "may_manage": may_manage})


@form_page
def new_hospital(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    gate.require_site_admin()
    form = NewHospitalForm(posted(request))
    if gate.user and form.is_valid():
        with refusal_on(form):
            fields = form.cleaned_data | {"admin_email": form.cleaned_data["admin_email"] or gate.user.email}
            is_doctor = fields.pop("run_by") == "doctor"
            hospital, links = add_hospital(gate, admin_is_doctor=is_doctor, **fields)
            hand_over(request, links)
            messages.success(request, f"{hospital} is added.")
            return redirect("today") if is_doctor else _back_to(hospital)
    return render(request, "hospitals/new_hospital.html", {"form": form})


@require_POST
def suspend(request: HttpRequest, hospital_id: int, undo: bool = False) -> HttpResponse:
    hospital = get_or_not_found(Hospital.objects.all(), pk=hospital_id)
    with reporting(request, f"{hospital} is {'restored' if undo else 'suspended'}."):
        (suspension.restore_hospital if undo else suspension.suspend_hospital)(gate_of(request), hospital)
    return redirect(hospital)


@form_page
def details(request: HttpRequest) -> HttpResponse:
    gate, hospital = gate_of(request), hospital_of(request, Use.MANAGING)
    form = HospitalForm(posted(request), instance=Hospital.objects.get(pk=hospital.pk))
    for name, field in form.fields.items():
        field.disabled = name not in staff.editable_details(gate)
    if form.is_valid():
        with refusal_on(form):
            staff.change_details(gate, hospital.pk, form.cleaned_data)
            messages.success(request, "The details are saved.")
            return redirect(hospital)
    return render(request, "hospitals/details.html", {"hospital": hospital, "form": form})


@form_page
def staff_page(request: HttpRequest) -> HttpResponse:
    return invitation_page(request, hospital_of(request, Use.MANAGING))


def invitation_page(request: HttpRequest, hospital: Hospital | None, **page: object) -> HttpResponse:
    """A hospital's staff or, with no hospital, everybody. Both pages invite."""
    gate = gate_of(request)
    myself = {"people": gate.user.email, "role": Role.DOCTOR} if gate.user else None
    form = InvitationForm(myself if "myself" in request.POST else posted(request))
    if hospital:
        page["table"] = StaffTable.of(request, staff.staff(gate).filter(hospital=hospital))
        page["keeps_records"] = hospital in gate.workplaces(Use.RECORDS)
    if not hospital or hospital.is_practice:
        del form.fields["role"]
    if form.is_valid():
        with refusal_on(form):
            role = form.cleaned_data.get("role", Role.DOCTOR if hospital else SITE_ADMIN)
            sent, links = invitations.invite(gate, hospital, role, form.cleaned_data["people"])
            hand_over(request, links)
            others = [each for each in sent if not (gate.user and each.email == gate.user.email)]
            if others:
                count = f"{len(others)} {pluralize(others, 'person is,people are')}"
                messages.success(request, f"{count} invited.")
            if len(others) < len(sent):
                messages.success(request, f"You are now {sent[0].post}.")
            return _back_to(hospital)
    page |= {
        "hospital": hospital,
        "form": form,
        "invitations": invitations.invitations(gate).filter(hospital=hospital),
        "handovers": handed_over(request),
    }
    return render(request, "hospitals/staff.html" if hospital else "hospitals/people.html", page)


@require_POST
def remove_role(request: HttpRequest, membership_id: int) -> HttpResponse:
    gate = gate_of(request)
    membership = get_or_not_found(staff.staff(gate), pk=membership_id)
    with reporting(
        request, f"{membership.user} is no longer a {membership.get_role_display().lower()} here."
    ):
        staff.remove(gate, membership)
    return redirect("home") if membership.user == gate.user else _back_to(membership.hospital)


@require_POST
def send_again(request: HttpRequest, invitation_id: int) -> HttpResponse:
    gate = gate_of(request)
    invitation = get_or_not_found(invitations.invitations(gate), pk=invitation_id)
    with reporting(request, f"{invitation.email} has a new link. The old one no longer works."):
        hand_over(request, invitations.send_again(gate, invitation))
    return _back_to(invitation.hospital)


@require_POST
def withdraw(request: HttpRequest, invitation_id: int) -> HttpResponse:
    gate = gate_of(request)
    invitation = get_or_not_found(invitations.invitations(gate), pk=invitation_id)
    with reporting(request, f"The invitation to {invitation.email} is withdrawn."):
        invitations.withdraw(gate, invitation)
    return _back_to(invitation.hospital)


def _back_to(hospital: Hospital | None) -> HttpResponse:
    return redirect(reverse("staff", query={"hospital": hospital.pk}) if hospital else "people")


@require_POST
def switch_hospital(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    choices: dict[str, int | str] = {str(hospital.pk): hospital.pk for hospital in gate.roles}
    if gate.is_site_admin:
        choices[ALL_HOSPITALS] = ALL_HOSPITALS
    picked = request.POST.get("hospital", "")
    if picked not in choices:
        raise NotFound
    request.session[SESSION_KEY] = choices[picked]
    return redirect("home")
