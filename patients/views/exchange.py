"""The import and export pages."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from core.csv_files import csv_text
from core.errors import UserError
from core.lists import paginate
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on, reporting
from hospitals.gate import Use
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of
from patients.catalogue.current import current_catalogue
from patients.exchange import exporting, importing, match_columns, sheet_grids
from patients.exchange.downloads import download_response
from patients.exchange.mapping import Mapping, profiles
from patients.exchange.report import strip_command_options, warnings_of
from patients.exchange.writers.template import template_headings
from patients.forms.cohort import CohortForm
from patients.forms.exchange import ExportForm, FileFormatForm, UploadForm
from patients.models import SavedMapping, StoredFile, Transfer
from patients.warehouse.cohorts import Cohort

ERRORS_SHOWN = 100


def _history(request: HttpRequest, hospital: Hospital, kind: str) -> Any:
    transfers = Transfer.objects.visible_to(gate_of(request)).filter(hospital=hospital, kind=kind)
    rows = transfers.defer("details").select_related("author", "job", "batch")
    return paginate(request, rows.prefetch_related("batch__undone_by", "files"), 15)


def _progress_or(request: HttpRequest, transfer: Transfer) -> HttpResponse:
    """The job's own page while it runs, for the one who started it."""
    job = transfer.job
    return redirect(job if job and transfer.is_busy and job.owner_id == request.user.pk else transfer)


@form_page
def imports(request: HttpRequest) -> HttpResponse:
    gate, hospital = gate_of(request), hospital_of(request, Use.RECORDS)
    form = UploadForm(hospital, posted(request), request.FILES or None)
    if form.is_valid():
        with refusal_on(form):
            profile = form.cleaned_data["profile"]
            mapping = importing.mapping_named(hospital, profile) if profile else Mapping()
            transfer = importing.upload(gate, hospital, form.cleaned_data["upload"], mapping)
            importing.start(gate, transfer, dry_run=True)
            return _progress_or(request, transfer)
    context = {"form": form, "hospital": hospital, "mappings": SavedMapping.objects.filter(hospital=hospital)}
    return render(
        request,
        "exchange/imports.html",
        context | {"page": _history(request, hospital, Transfer.Kind.IMPORT)},
    )


@require_safe
def template(request: HttpRequest) -> HttpResponse:
    """The headings of a row per visit or, with `?layout=admissions`, per admission."""
    is_admissions = request.GET.get("layout") == "admissions"
    name = "cardiomine-admissions.csv" if is_admissions else "cardiomine-template.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    text = csv_text([template_headings(hospital_of(request, Use.RECORDS), is_admissions)])
    return HttpResponse(text.encode("utf-8-sig"), content_type="text/csv; charset=utf-8", headers=headers)


def _fitting_mapping(hospital: Hospital, headings: list[str]) -> tuple[str, str] | None:
    """The name and title of a saved or built-in mapping that knows every one of these headings."""
    for row in SavedMapping.objects.filter(hospital=hospital):
        if all(map(Mapping.from_json(row.mapping).names, headings)):
            return row.name, row.name
    for name, profile in profiles().items():
        if all(map(profile.names, headings)):
            return name, profile.title
    return None


@form_page
def review(request: HttpRequest, import_id: int) -> HttpResponse:
    gate = gate_of(request)
    transfer = importing.open_import(gate, import_id)
    catalogue = current_catalogue(transfer.hospital_id)
    mapping, matches = Mapping.from_json(transfer.options), match_columns.matches_of(transfer, catalogue)
    if request.method != "POST":
        for match in matches:
            if (to := request.GET.get(f"to-{match.place}")) is not None:
                return render(request, "exchange/match_details.html", {"match": match.retargeted(to)})
    grids, codes = sheet_grids.grids_of(transfer, catalogue), match_columns.codes_of(transfer)
    form = FileFormatForm(mapping, posted(request))
    if form.is_valid():
        with refusal_on(form):
            if name := request.POST.get("profile"):
                mapping = importing.mapping_named(transfer.hospital, name)
            else:
                mapping = match_columns.apply_review(form.applied_to(mapping), matches, codes, request.POST)
                mapping = sheet_grids.with_chosen_sheets(mapping, grids, request.POST)
            importing.start(gate, transfer, mapping, dry_run=True)
            return _progress_or(request, transfer)
    report = importing.read_report(gate, transfer)
    for match in matches:
        match.fault = strip_command_options(match.fault)
    files = list(transfer.files.all())
    unmatched = [match.name for match in matches if report["stopped"] and not match.to]
    context = {
        "transfer": transfer,
        "report": report,
        "errors": [
            e | {"message": strip_command_options(e["message"])} for e in report["errors"][:ERRORS_SHOWN]
        ],
        "form": form,
        "grids": grids,
        "codes": codes,
        "warnings": warnings_of(report),
        "accented": [text for file in report["files"] for text in file.get("accented", [])][:8],
        "may_replace": SavedMapping.objects.filter(hospital=transfer.hospital)
        .exclude(name=mapping.title)
        .exists(),
        "updates_mapping": importing.suggested_name(transfer, mapping) == mapping.title,
        "columns": [match for match in matches if not match.is_test],
        "tests": [match for match in matches if match.is_test],
        "has_unmatched": bool(unmatched),
        "fitting": _fitting_mapping(transfer.hospital, unmatched) if unmatched else None,
        "choices": match_columns.target_choices(catalogue),
        "uploads": [file for file in files if file.role == StoredFile.Role.UPLOAD],
        "refused": [file for file in files if file.role == StoredFile.Role.REFUSED],
        "mapping_name": importing.suggested_name(transfer, mapping),
    }
    return render(request, "exchange/review.html", context)


@require_POST
def run(request: HttpRequest, import_id: int) -> HttpResponse:
    gate = gate_of(request)
    transfer = importing.open_import(gate, import_id)
    try:
        importing.start(
            gate,
            transfer,
            dry_run=False,
            skip_invalid="skip_invalid" in request.POST,
            save_as=request.POST.get("save_as", ""),
            replace_mapping="replace_mapping" in request.POST,
            reviewed=request.POST.get("reviewed", "")[:64].replace("\0", "")
            or transfer.details.get("digest", ""),
        )
    except UserError as refusal:
        messages.error(request, strip_command_options(str(refusal)))
    return _progress_or(request, transfer)


@require_POST
def answers(request: HttpRequest, import_id: int) -> HttpResponse:
    gate = gate_of(request)
    transfer = importing.open_import(gate, import_id)
    said = {name[3:]: str(answer) for name, answer in request.POST.items() if name.startswith("is.")}
    with reporting(request):
        importing.start(gate, transfer, dry_run=True, answers=said)
    return _progress_or(request, transfer)


@require_POST
def discard(request: HttpRequest, import_id: int) -> HttpResponse:
    transfer = importing.open_import(gate_of(request), import_id)
    with reporting(request, "The files were removed."):
        importing.discard(gate_of(request), transfer)
    return redirect("imports")


@require_POST
def delete_mapping(request: HttpRequest, mapping_id: int) -> HttpResponse:
    get_or_not_found(gate_of(request).narrow(SavedMapping.objects.all(), Use.RECORDS), pk=mapping_id).delete()
    messages.success(request, "The mapping was deleted.")
    return redirect("imports")


@form_page
def exports(request: HttpRequest) -> HttpResponse:
    gate, hospital = gate_of(request), hospital_of(request, Use.RESEARCH_TABLE)
    form = ExportForm(posted(request))
    cohort_form = CohortForm(gate.scope(hospital.pk, Use.RESEARCH_TABLE), posted(request))
    if form.is_valid() and cohort_form.is_valid():
        with refusal_on(form):
            file_format = form.cleaned_data["file_format"]
            return _progress_or(
                request, exporting.start_export(gate, hospital, file_format, cohort_form.cohort)
            )
    context = {
        "form": form,
        "cohort_form": cohort_form,
        "hospital": hospital,
        "formats": exporting.formats_for(gate, hospital),
    }
    return render(
        request,
        "exchange/exports.html",
        context | {"page": _history(request, hospital, Transfer.Kind.EXPORT)},
    )


@require_safe
def export(request: HttpRequest, export_id: int) -> HttpResponse:
    transfer = exporting.open_export(gate_of(request), export_id)
    context = {
        "transfer": transfer,
        "format": exporting.FORMATS[transfer.options["format"]],
        "cohort": Cohort.from_json(transfer.options["cohort"]).describe(
            current_catalogue(transfer.hospital_id)
        ),
    }
    return render(request, "exchange/export.html", context)


@require_safe
def download(request: HttpRequest, file_id: int) -> HttpResponseBase:
    return download_response(gate_of(request), file_id)
