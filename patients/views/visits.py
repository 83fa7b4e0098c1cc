"""The visit form, and the forms for a patient's details and outcomes."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import get_template
from django.views.decorators.http import require_POST

from core.errors import UserError
from hospitals.workplace import gate_of
from patients.forms.outcomes import OutcomesForm, record_follow_up
from patients.forms.patient import DetailsForm
from patients.forms.visit_rows import VisitSheet
from patients.views.editor import RecordEditor, editing, is_saving


@editing
def visit(editor: RecordEditor, key: str = "") -> HttpResponse:
    request = editor.request
    day = editor.seen.encounter_with_key(key) if key else None
    sheet = VisitSheet(editor.patient.hospital, editor.seen, editor.catalogue, editor.data, day)
    if "check" in request.POST:
        return value_hints(sheet)
    if day and "delete" in request.POST:
        if editor.save([entry.removal() for entry in day.entries]):
            return editor.done("The visit is deleted. You can bring it back under History.")
    elif is_saving(request) and sheet.draft.is_valid and editor.save(sheet.draft.entries):
        return editor.done("The visit is saved.")
    return editor.page("visit", sheet=sheet, day=day, is_deleting="delete" in request.POST)


def value_hints(sheet: VisitSheet) -> JsonResponse:
    """What the form shows under each value while it is typed: its grade, or what is wrong with it."""
    note = get_template("patients/row_note.html")
    noted = [row for row in sheet.rows.values() if row.has_note]
    return JsonResponse(
        {"date": sheet.date_error, "notes": {row.name: note.render({"row": row}) for row in noted}}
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
        when = record_follow_up(gate_of(request), patient_id, request.POST.get("date", ""))
        level, said = messages.SUCCESS, f"Recorded: alive, with no new heart attack, on {when}."
    except UserError as refusal:
        level, said = messages.ERROR, str(refusal)
    if "HX-Request" in request.headers:
        return render(request, "patients/followed.html", {"said": said, "is_done": level == messages.SUCCESS})
    messages.add_message(request, level, said)
    return redirect("patient", patient_id)
