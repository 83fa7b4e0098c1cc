"""The site admin's queue."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from accounts.addresses import full_url
from accounts.mail import Handover, hand_over, handed_over, overdue_letters
from accounts.models import User
from core.downloads import download
from core.errors import UserError
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on
from hospitals import applications, invitations, recovery, tickets
from hospitals.duplicates import Duplicates
from hospitals.forms import DecisionForm
from hospitals.gate import Gate
from hospitals.models import Ticket
from hospitals.tables import QueueTable
from hospitals.tickets import open_document
from hospitals.workplace import gate_of

DONE = {
    "approve": "Approved.",
    "reject": "Rejected.",
    "ask": "You have asked for more. The application comes back when the applicant replies.",
    "answer": "Your answer is saved.",
    "link": "A new link is made.",
    "dismiss": "Taken off the queue.",
}


@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    page = {
        "table": QueueTable.of(request, tickets.queue(gate_of(request))),
        "overdue_letters": overdue_letters(),
    }
    return render(request, "hospitals/queue.html", page)


@form_page
def ticket_page(request: HttpRequest, ticket_id: int) -> HttpResponse:
    gate = gate_of(request)
    ticket = get_or_not_found(tickets.queue(gate), pk=ticket_id)
    form = DecisionForm(posted(request))
    if form.is_valid():
        with refusal_on(form):
            step = request.POST.get("step", "")
            hand_over(request, _take_step(gate, ticket, step, **form.cleaned_data) or [])
            messages.success(request, DONE[step])
            return redirect(ticket)
        ticket = tickets.queue(gate).get(pk=ticket_id)
    page = {
        "ticket": ticket,
        "form": form,
        "flags": Duplicates().of(ticket.application) if ticket.is_application else [],
        "documents": ticket.documents.all(),
        "account": User.objects.filter(email=ticket.email).first(),
        "handovers": handed_over(request),
        "sends_mail": settings.SENDS_MAIL,
        "follow_url": full_url(tickets.follow_path(ticket)),
    }
    return render(request, "hospitals/ticket.html", page)


def _take_step(gate: Gate, ticket: Ticket, step: str, name: str, text: str) -> list[Handover] | None:
    match step:
        case "approve" if ticket.is_application:
            return applications.approve(gate, ticket.application, name)
        case "reject" if ticket.is_application:
            applications.reject(gate, ticket.application, text)
        case "ask" if ticket.is_application:
            applications.ask_for_more(gate, ticket.application, text)
        case "link" if ticket.expired_invitation:
            return invitations.send_again(gate, ticket.expired_invitation)
        case "link" if ticket.kind == Ticket.Kind.LINK:
            return recovery.give_link(gate, ticket.email)
        case "answer":
            tickets.answer(gate, ticket, text)
        case "dismiss":
            tickets.dismiss(gate, ticket)
        case _:
            raise UserError("Use one of the buttons on this page.")
    return None


@require_safe
def download_document(request: HttpRequest, document_id: int) -> HttpResponseBase:
    document = open_document(gate_of(request), document_id)
    return download(document.content, document.name, "application/octet-stream")
