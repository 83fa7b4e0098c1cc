"""The pages of whoever waits for the site admin: an applicant, or somebody with a problem."""

from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.addresses import link_path
from accounts.keys import key_hash
from accounts.links import link_page
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on, reporting
from hospitals import applications, tickets
from hospitals.forms import DoctorApplicationForm, HospitalApplicationForm, MessageForm, ProblemForm
from hospitals.models import Ticket
from hospitals.workplace import gate_of


@login_not_required
@form_page
def apply(request: HttpRequest, kind: Ticket.Kind) -> HttpResponse:
    gate = gate_of(request)
    form_class = DoctorApplicationForm if kind == Ticket.Kind.DOCTOR else HospitalApplicationForm
    known = {"name": gate.user.name, "email": gate.user.email} if gate.user else {}
    form = form_class(posted(request), request.FILES or None, initial=known)
    form.fields["email"].disabled = bool(gate.user)
    if form.is_valid():
        with refusal_on(form):
            return _send_once(request, partial(applications.apply, gate, kind=kind, **form.cleaned_data))
    return render(request, "hospitals/apply.html", {"form": form, "kind": kind})


def _send_once(request: HttpRequest, create: Callable[..., Ticket]) -> HttpResponse:
    """Both taps of a double tap lead to one ticket. Each showing of a form has a CSRF token of its own."""
    files = [(upload.name, upload.size) for upload in request.FILES.getlist("documents")]
    digest = key_hash(f"{request.POST.urlencode()}{files}") if "csrfmiddlewaretoken" in request.POST else None
    try:
        ticket = create(form_digest=digest)
    except IntegrityError:
        ticket = Ticket.objects.exclude(form_digest=None).get(form_digest=digest)
    return redirect(tickets.follow_path(ticket))


@link_page
def follow(request: HttpRequest, key: str) -> HttpResponse:
    ticket, is_mailed_key = tickets.followed(key)
    if not ticket:
        return render(request, "accounts/dead_link.html", {"state": "application"}, status=410)
    if "confirm" in request.POST:
        if is_mailed_key:
            applications.confirm_address(ticket)
        else:
            with reporting(request, "We have sent the email again."):
                applications.send_confirmation_again(ticket)
        return redirect(link_path("follow", key))
    return _conversation(request, ticket, key=key, is_mailed_key=is_mailed_key)


@form_page
def own_ticket(request: HttpRequest, ticket_id: int) -> HttpResponse:
    return _conversation(request, get_or_not_found(tickets.own_tickets(gate_of(request)), pk=ticket_id))


def _conversation(
    request: HttpRequest, ticket: Ticket, *, key: str = "", is_mailed_key: bool = False
) -> HttpResponse:
    form = MessageForm(posted(request), request.FILES or None)
    if not ticket.is_undecided:
        del form.fields["documents"]
    if form.is_valid():
        with refusal_on(form):
            tickets.write_to_admin(ticket, **form.cleaned_data)
            messages.success(request, "The site admin has your message.")
            return redirect(link_path("follow", key) if key else request.path)
    page = {
        "ticket": ticket,
        "form": form,
        "key": key,
        "is_mailed_key": is_mailed_key,
        "sends_mail": settings.SENDS_MAIL,
    }
    return render(request, "hospitals/follow.html", page)


@form_page
def help_page(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    form = ProblemForm(posted(request))
    if form.is_valid():
        with refusal_on(form):
            return _send_once(request, partial(tickets.report_problem, gate, **form.cleaned_data))
    return render(request, "hospitals/help.html", {"form": form, "tickets": tickets.own_tickets(gate)})
