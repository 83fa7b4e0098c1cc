"""An admission's pages: its overview, the form of each stage, and moving, deleting and restoring it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from core.errors import NotFound, UserError
from core.views import reporting
from hospitals.workplace import gate_of
from patients.catalogue.current import current_catalogue
from patients.forms.admission.draft import deletion_of, moved_to
from patients.forms.admission.sheet import ContactSheet, Sheet, StageSheet
from patients.forms.base import date_attributes
from patients.forms.dates import format_when
from patients.records import history
from patients.records.admission_course import is_in_hospital
from patients.records.dates import today_in
from patients.records.encounters import Encounter
from patients.records.follow_ups import FOLLOW_UPS
from patients.records.read import open_record, read_record
from patients.records.record import Record
from patients.records.stages import ARRIVAL, STAGES, asked_keys
from patients.views.admission_overview import Overview
from patients.views.editor import RecordEditor, editing, is_saving, show_patient, value_hints

OVERVIEW = "overview"


@require_safe
def overview(request: HttpRequest, patient_id: int, key: str) -> HttpResponse:
    patient, record = open_record(gate_of(request), patient_id)
    try:
        admission = record.encounter_with_key(key)
    except NotFound:
        if history.version_that_deleted(patient, key) is None:
            raise
        return show_patient(request, "admission_deleted", patient, {"key": key})
    if not admission.is_admission:
        return redirect("visit", patient_id, key)
    catalogue = current_catalogue(patient.hospital_id)
    shown = Overview(
        patient.hospital, record, admission, catalogue, asked_keys(patient.hospital_id, catalogue)
    )
    return show_patient(request, "admission", patient, {"admission": admission, "overview": shown})


@editing
def new_admission(editor: RecordEditor) -> HttpResponse:
    return _stage(editor, None, ARRIVAL)


@editing
def stage(editor: RecordEditor, key: str, name: str) -> HttpResponse:
    if name not in STAGES and name not in FOLLOW_UPS:
        raise NotFound
    admission = _admission(editor.seen, key)
    if admission is None:
        return redirect("admission", editor.patient.pk, key)
    return _stage(editor, admission, name) if name in STAGES else _contact(editor, admission, name)


def _stage(editor: RecordEditor, admission: Encounter | None, name: str) -> HttpResponse:
    request, patient = editor.request, editor.patient
    keys = asked_keys(patient.hospital_id, editor.catalogue)
    sheet = StageSheet(
        patient.hospital, editor.seen, editor.current, editor.catalogue, keys, admission, name, editor.data
    )
    if "check" in request.POST:
        return value_hints(sheet.rows, sheet.date_error)
    if is_saving(request) and sheet.draft.is_valid and editor.save(sheet.draft.entries):
        record = read_record(patient.pk)
        unchanged = "" if admission else "This admission was saved already, so nothing was added."
        editor.report(f"{STAGES[name]} is saved.{_death_in_words(editor.current, record)}", unchanged)
        saved = sheet.draft.saved_in(record)
        return _go_on(editor, saved) if saved else redirect(patient)
    today = today_in(patient.hospital.time_zone)
    still_open = [each for each in editor.current.admissions if is_in_hospital(editor.current, each, today)]
    target = admission.key if admission else "admission"
    return _form_page(
        editor, admission, name, sheet, keys, still_open=[] if admission else still_open, text_target=target
    )


def _contact(editor: RecordEditor, admission: Encounter, name: str) -> HttpResponse:
    request, patient, follow_up = editor.request, editor.patient, FOLLOW_UPS[name]
    if editor.data is None and not follow_up.applies(editor.seen, admission):
        return redirect("admission", patient.pk, admission.key)
    keys = asked_keys(patient.hospital_id, editor.catalogue)
    sheet = ContactSheet(
        patient.hospital,
        editor.seen,
        editor.current,
        editor.catalogue,
        keys,
        admission,
        follow_up,
        editor.data,
    )
    if "check" in request.POST:
        return value_hints(sheet.rows, sheet.date_error)
    if is_saving(request) and sheet.is_untouched and (sheet.contact or "save" not in request.POST):
        return _go_on(editor, admission)
    if is_saving(request) and sheet.draft.is_valid and editor.save(sheet.draft.entries):
        death = _death_in_words(editor.current, read_record(patient.pk))
        editor.report(f"The follow-up at {follow_up.label.lower()} is saved.{death}")
        return _go_on(editor, admission)
    target = sheet.contact.key if sheet.contact else "follow-up"
    return _form_page(editor, admission, name, sheet, keys, is_contact=True, text_target=target)


def _death_in_words(before: Record, after: Record) -> str:
    """A sentence for a save that recorded, moved or took back the patient's death."""
    if after.death == before.death:
        return ""
    if after.death is None:
        return " The patient is no longer recorded as having died."
    day = "" if after.death.day is None else f" on {after.death}"
    return f" The patient is recorded as having died{day}."


def _form_page(
    editor: RecordEditor,
    admission: Encounter | None,
    name: str,
    sheet: Sheet,
    keys: dict[str, list[str]],
    **context: Any,
) -> HttpResponse:
    shown = admission and Overview(editor.patient.hospital, editor.seen, admission, editor.catalogue, keys)
    labels = STAGES | {key: each.label for key, each in FOLLOW_UPS.items()}
    later = list(STAGES)[list(STAGES).index(name) + 1 :] if name in STAGES else []
    wanted = editor.request.POST.get("go", "")
    return editor.page(
        "admission_stage",
        admission=admission,
        overview=shown,
        sheet=sheet,
        stage=name,
        stage_label=labels[name],
        stages=STAGES,
        next_stage=(later[0], labels[later[0]]) if later else None,
        wanted_stage=(wanted, labels[wanted]) if wanted in labels and wanted != name else None,
        **context,
    )


def _go_on(editor: RecordEditor, admission: Encounter) -> HttpResponse:
    """Each tab is a button that saves the form, so that leaving a stage loses nothing."""
    wanted = editor.request.POST.get("go") or editor.request.POST.get("save", OVERVIEW)
    if wanted in STAGES or wanted in FOLLOW_UPS:
        return redirect("admission-stage", editor.patient.pk, admission.key, wanted)
    return redirect("admission", editor.patient.pk, admission.key)


@editing
def move_or_delete(editor: RecordEditor, key: str) -> HttpResponse:
    request, patient = editor.request, editor.patient
    page, admission = reverse("admission", args=[patient.pk, key]), _admission(editor.seen, key)
    if admission is None:
        return redirect(page)
    date, date_error = (editor.data or {}).get("date", format_when(admission.when)), ""
    is_deleting = "delete" in request.POST
    if is_deleting and editor.save(deletion_of(admission)):
        editor.report("")  # The next page is that of the deleted admission.
        return redirect(page)
    if is_saving(request) and not is_deleting:
        try:
            if editor.save(moved_to(editor.seen, admission, date)):
                moved = read_record(patient.pk).encounter(admission.id)
                if moved and moved.when != admission.when:
                    editor.report(f"The admission is moved from {admission.when} to {moved.when}.")
                return redirect(page)
        except UserError as refusal:
            date_error = str(refusal)
    return editor.page(
        "admission_move",
        admission=admission,
        date=date,
        date_error=date_error,
        date_attributes=date_attributes(editor.seen, today_in(patient.hospital.time_zone)),
        is_deleting=is_deleting,
    )


@require_POST
def restore(request: HttpRequest, patient_id: int, key: str) -> HttpResponse:
    patient, record = open_record(gate_of(request), patient_id)
    if _admission(record, key) is None:
        version = history.version_that_deleted(patient, key)
        if version is None:
            raise NotFound
        with reporting(request, "The admission is back."):
            history.revert(gate_of(request), patient_id, version)
    return redirect("admission", patient_id, key)


def _admission(record: Record, key: str) -> Encounter | None:
    return next((admission for admission in record.admissions if admission.key == key), None)
