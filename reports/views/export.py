"""Pages that order and download PDFs and workbooks, and that save reports."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from core.errors import UserError
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from reports.export.files import download, files_visible_to, order_file
from reports.forms import SaveForm
from reports.saved_reports import remove_saved_report, save_report, saved_visible_to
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
def save(request: HttpRequest) -> HttpResponse:
    scope, form = scope_of(request, Use.CHARTS), SaveForm(posted(request))
    if form.is_valid():
        with refusal_on(form):
            topic, query = request.GET.get("topic", "overview"), request.GET.urlencode()
            saved = save_report(gate_of(request), scope, topic=topic, query=query, **form.cleaned_data)
            monthly = " Its first files will be here within the hour." if saved.is_monthly else ""
            messages.success(request, f"Saved.{monthly}")
            return redirect("saved-reports")
    return render(request, "reports/save.html", {"form": form, "scope": scope})


@require_safe
def saved_reports(request: HttpRequest) -> HttpResponse:
    scope_of(request, Use.CHARTS)
    gate = gate_of(request)
    table = FileTable.of(request, files_visible_to(gate))
    return render(request, "reports/saved.html", {"reports": saved_visible_to(gate), "table": table})


@require_POST
def remove(request: HttpRequest, saved_id: int) -> HttpResponse:
    remove_saved_report(gate_of(request), get_or_not_found(saved_visible_to(gate_of(request)), pk=saved_id))
    return redirect("saved-reports")
