"""The pages and actions that delete, restore, erase, revert and merge records."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from core.errors import UserError
from core.views import form_page, reporting
from hospitals.workplace import gate_of
from patients.catalogue.current import current_catalogue
from patients.forms.patient_search import PatientSearchForm
from patients.models import Batch
from patients.records import delete as deletion
from patients.records import history
from patients.records.dates import today_in
from patients.records.display import PatientDisplay
from patients.records.history import disagreements_in_words
from patients.records.merge import merge_patients, plan_merge
from patients.records.read import open_record
from patients.search.duplicates import similar_patients, tell_apart
from patients.views.editor import show_patient
from patients.warehouse.erase import erasable_patient, erase_after_confirmation


@require_POST
def delete(request: HttpRequest, patient_id: int) -> HttpResponse:
    with reporting(request, "The record is deleted."):
        deletion.delete_patient(gate_of(request), patient_id)
    return redirect("patient", patient_id)


@require_POST
def restore(request: HttpRequest, patient_id: int) -> HttpResponse:
    with reporting(request, "The record is restored."):
        deletion.restore_patient(gate_of(request), patient_id)
    return redirect("patient", patient_id)


@require_safe
def history_page(request: HttpRequest, patient_id: int) -> HttpResponse:
    patient, record = open_record(gate_of(request), patient_id)
    catalogue = current_catalogue(patient.hospital_id)
    shown = history.history_page(patient, record, catalogue, request.GET.get("page", "1"))
    return show_patient(request, "history", patient, shown._asdict())


@require_POST
def revert(request: HttpRequest, patient_id: int, version: int) -> HttpResponse:
    try:
        undone = history.revert(gate_of(request), patient_id, version)
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect("patient-history", patient_id)
    is_merge = undone.batch.undoes is not None and undone.batch.undoes.kind == Batch.Kind.MERGE
    if not undone.stayed:
        messages.success(request, "The merge is undone." if is_merge else "That step is reverted.")
        return redirect("patient-history", patient_id)
    # A page and not a message, since messages are stored and these are the patient's values.
    patient = open_record(gate_of(request), patient_id)[0]
    stayed = history.stayed_in_words(undone, current_catalogue(patient.hospital_id))
    return show_patient(request, "reverted", patient, {"stayed": stayed, "is_merge": is_merge})


@form_page
def erase(request: HttpRequest, patient_id: int) -> HttpResponse:
    patient, refusal = erasable_patient(gate_of(request), patient_id), ""
    if request.method == "POST":
        try:
            erase_after_confirmation(gate_of(request), patient_id, request.POST.get("record_number", ""))
        except UserError as error:
            refusal = str(error)
        else:
            messages.success(request, "The record is erased.")
            return redirect("patients")
    return show_patient(request, "erase", patient, {"refusal": refusal})


@require_safe
def choose_duplicate(request: HttpRequest, patient_id: int) -> HttpResponse:
    gate = gate_of(request)
    patient, record = open_record(gate, patient_id)
    search = PatientSearchForm(gate, patient.hospital, {"q": request.GET.get("q", "")})
    if search.is_valid() and search.cleaned_data["q"]:
        found = [(other, "") for other in search.results()]
    else:
        found = [*similar_patients(gate, patient.hospital, record)]
    today = today_in(patient.hospital.time_zone)
    others = [
        (PatientDisplay(other, today), why) for other, why in found if other != patient and other.is_active
    ]
    return show_patient(request, "choose_duplicate", patient, {"others": others})


@form_page
def merge(request: HttpRequest, patient_id: int, other_id: int) -> HttpResponse:
    gate = gate_of(request)
    try:
        if request.method == "POST":
            taken = [name for name, choice in request.POST.items() if choice == "other"]
            merge_patients(gate, patient_id, other_id, taken)
            messages.success(request, "The records are merged. You can undo that under History.")
            return redirect("patient", patient_id)
        kept, other, plan = plan_merge(gate, patient_id, other_id)
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect("patient-duplicates", patient_id)
    today = today_in(kept.hospital.time_zone)
    disagreements = disagreements_in_words(plan, current_catalogue(kept.hospital_id))
    context = {
        "other": PatientDisplay(other, today),
        "additions": len(plan.additions),
        "disagreements": disagreements,
    }
    return show_patient(request, "merge", kept, context, other)


@require_POST
def not_duplicates(request: HttpRequest, patient_id: int, other_id: int) -> HttpResponse:
    with reporting(request, "Noted: these are two different people."):
        tell_apart(gate_of(request), patient_id, other_id)
    hospital_id = open_record(gate_of(request), patient_id)[0].hospital_id
    return redirect(reverse("quality-duplicates", query={"hospital": hospital_id}))
