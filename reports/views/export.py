"""Pages that order and download PDFs and workbooks, and that save reports."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from core.errors import UserError
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on
from hospitals.gate import Use
from hospitals.workplace import ALL_HOSPITALS, gate_of, scope_of
from reports.audit.query import local_day
from reports.export.files import download, files_visible_to, order_audit_file, order_file
from reports.forms import QuarterForm, SaveForm
from reports.models import SavedReport
from reports.saved_reports import (
    change_saved_report,
    current_readers,
    is_open_to_author,
    possible_readers,
    remove_saved_report,
    save_report,
    saved_visible_to,
)
from reports.tables import FileTable


@require_POST
def order(request: HttpRequest) -> HttpResponse:
    scope, form = scope_of(request, Use.CHARTS), request.POST
    try:
        job = order_file(
            gate_of(request), scope, form.get("format", ""), request.GET.urlencode(), form.get("topic", "")
        )
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect("report")
    return redirect(job)


@require_safe
def ready(request: HttpRequest, file_id: int) -> HttpResponse:
    file = get_or_not_found(files_visible_to(gate_of(request)), pk=file_id)
    return render(request, "reports/ready.html", {"file": file})


@require_safe
def fetch(request: HttpRequest, file_id: int) -> HttpResponseBase:
    return download(gate_of(request), get_or_not_found(files_visible_to(gate_of(request)), pk=file_id))


@form_page
def quarterly(request: HttpRequest) -> HttpResponse:
    scope = scope_of(request, Use.CHARTS)
    form = QuarterForm(posted(request), local_day(scope.hospital), request.GET.get("period", ""))
    if form.is_valid():
        with refusal_on(form):
            return redirect(order_audit_file(gate_of(request), scope, form.cleaned_data))
    context = {"form": form, "scope": scope, "hospital": scope.hospital_id or ALL_HOSPITALS}
    return render(request, "reports/quarterly.html", context)


@form_page
def save(request: HttpRequest) -> HttpResponse:
    gate, scope, topic = gate_of(request), scope_of(request, Use.CHARTS), request.GET.get("topic", "overview")
    is_audit = topic == SavedReport.AUDIT
    usual = {
        "name": "Audit of care",
        "frequency": SavedReport.Frequency.QUARTERLY,
        "readers": [request.user.pk],
    }
    form = SaveForm(posted(request), possible_readers(scope), usual if is_audit else {})
    if form.is_valid():
        with refusal_on(form):
            saved = save_report(gate, scope, topic=topic, query=request.GET.urlencode(), **form.cleaned_data)
            first = " Its first files will be here within the hour." if saved.frequency else ""
            messages.success(request, f"Saved.{first}")
            return redirect("saved-reports")
    return render(request, "reports/save.html", {"form": form, "saved": False, "is_audit": is_audit})


@form_page
def change(request: HttpRequest, saved_id: int) -> HttpResponse:
    gate = gate_of(request)
    saved = get_or_not_found(saved_visible_to(gate), pk=saved_id)
    stored = {
        "name": saved.name,
        "frequency": saved.frequency,
        "readers": [r.pk for r in saved.readers.all()],
    }
    form = SaveForm(posted(request), possible_readers(saved), stored)
    if form.is_valid():
        with refusal_on(form):
            change_saved_report(gate, saved, **form.cleaned_data)
            messages.success(request, "Saved.")
            return redirect("saved-reports")
    context = {"form": form, "saved": saved, "is_audit": saved.topic == SavedReport.AUDIT}
    return render(request, "reports/save.html", context)


@require_safe
def saved_reports(request: HttpRequest) -> HttpResponse:
    scope_of(request, Use.CHARTS)
    gate = gate_of(request)
    reports = [
        (saved, saved.frequency and not is_open_to_author(saved), current_readers(saved))
        for saved in saved_visible_to(gate)
    ]
    table = FileTable.of(request, files_visible_to(gate))
    return render(request, "reports/saved.html", {"reports": reports, "table": table})


@require_POST
def remove(request: HttpRequest, saved_id: int) -> HttpResponse:
    remove_saved_report(gate_of(request), get_or_not_found(saved_visible_to(gate_of(request)), pk=saved_id))
    return redirect("saved-reports")
