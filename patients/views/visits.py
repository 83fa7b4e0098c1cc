"""The visit form, and the forms for a patient's details and outcomes."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from core.errors import NotFound, UserError
from hospitals.workplace import gate_of
from patients.forms.outcomes import OutcomesForm, record_follow_up
from patients.forms.patient import DetailsForm
from patients.forms.visit_sheet import VisitSheet
from patients.records.entries import CLINIC_VISIT, FOLLOW_UP_CONTACT
from patients.records.history import version_that_deleted
from patients.views.editor import RecordEditor, editing, is_saving, value_hints


@editing
def visit(editor: RecordEditor, key: str = "") -> HttpResponse:
    """With `?kind=follow_up`, a new one is a follow-up contact."""
    request = editor.request
    try:
        day = editor.seen.encounter_with_key(key) if key else None
    except NotFound:
        if version_that_deleted(editor.patient, key) is None:
            raise
        messages.info(request, "That visit is deleted. You can bring it back under History.")
        return redirect(editor.patient)
    if day and day.is_admission and editor.data is None:
        return redirect("admission", editor.patient.pk, day.key)
    kind = FOLLOW_UP_CONTACT if request.GET.get("kind") == FOLLOW_UP_CONTACT else CLINIC_VISIT
    sheet = VisitSheet(editor.patient.hospital, editor.seen, editor.catalogue, editor.data, day, kind)
    if "check" in request.POST:
        return value_hints(sheet.rows, sheet.date_error)
    what = "follow-up contact" if sheet.is_follow_up else "visit"
    is_blank = is_saving(request) and not day and sheet.is_untouched
    if day and "delete" in request.POST:
        if editor.save([entry.removal() for entry in day.entries]):
            return editor.done(f"The {what} is deleted. You can bring it back under History.")
    elif is_saving(request) and not is_blank and sheet.draft.is_valid and editor.save(sheet.draft.entries):
        return editor.done(f"The {what} is saved.", f"This {what} was saved already, so nothing was added.")
    is_deleting = "delete" in request.POST
    target = day.key if day else "follow-up" if sheet.is_follow_up else "visit"
    return editor.page(
        "visit",
        sheet=sheet,
        day=day,
        what=what,
        is_blank=is_blank,
        is_deleting=is_deleting,
        text_target=target,
    )


@editing
def details(editor: RecordEditor) -> HttpResponse:
    form = DetailsForm(editor.patient.hospital, editor.seen, editor.data)
    if is_saving(editor.request) and form.is_valid() and editor.save(form.entries, form):
        return editor.done("The details are saved.")
    return editor.page("details", form=form)


@editing
def outcomes(editor: RecordEditor) -> HttpResponse:
    form = OutcomesForm(editor.patient.hospital, editor.seen, editor.data)
    if is_saving(editor.request) and form.is_valid() and editor.save(form.entries, form):
        return editor.done("The outcomes are saved.")
    return editor.page("outcomes", form=form)


@require_POST
def follow_up(request: HttpRequest, patient_id: int) -> HttpResponse:
    try:
        is_done, said = record_follow_up(gate_of(request), patient_id, request.POST.get("date", ""))
        level = messages.SUCCESS if is_done else messages.WARNING
    except UserError as refusal:
        level, said = messages.ERROR, str(refusal)
    if "HX-Request" in request.headers:
        return render(request, "patients/followed.html", {"said": said, "is_done": level == messages.SUCCESS})
    messages.add_message(request, level, said)
    return redirect("patient", patient_id)
