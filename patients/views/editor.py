"""Shared code of the pages that change a record: the version seen, lapsed sign-ins and conflicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import get_template

from core.errors import UserError
from core.views import form_page
from hospitals.audit import audit
from hospitals.gate import Use
from hospitals.workplace import gate_of
from patients.catalogue.current import current_catalogue
from patients.forms.base import RecordForm
from patients.forms.conflicts import Version, compare_edits, other_authors
from patients.forms.value_rows import Row
from patients.middleware import author_token, kept_form
from patients.models import Patient
from patients.records.conflicts import Conflict, Rebase
from patients.records.dates import today_in
from patients.records.delete import require_active
from patients.records.display import PatientDisplay
from patients.records.entries import Entry
from patients.records.errors import InvalidRecord
from patients.records.read import open_record, read_record
from patients.records.record import Record
from patients.records.save import save_record


def submitted_data(request: HttpRequest) -> Mapping[str, Any] | None:
    return request.POST if request.method == "POST" else kept_form(request)


def is_saving(request: HttpRequest) -> bool:
    """A form is also posted to check it while it is typed, and to add a field to it."""
    return request.method == "POST" and not request.POST.keys() & {"check", "adding"}


def value_hints(rows: Iterable[Row], date_error: str = "") -> JsonResponse:
    """What a form shows under each value while it is typed: its grade, or what is wrong with it."""
    note = get_template("patients/row_note.html")
    notes = {row.name: note.render({"row": row}) for row in rows if row.has_note}
    return JsonResponse({"date": date_error, "notes": notes})


def show_patient(
    request: HttpRequest, template: str, patient: Patient, context: dict[str, Any], *also_shown: Patient
) -> HttpResponse:
    """Every page about one patient passes here, so that the audit trail has it."""
    action = "patient.panel_viewed" if "HX-Request" in request.headers else "patient.viewed"
    for shown in (patient, *also_shown):
        audit(gate_of(request), action, shown.hospital_id, patient_id=shown.pk)
    may = {use.name.lower(): patient.hospital in gate_of(request).workplaces(use) for use in Use}
    who = PatientDisplay(patient, today_in(patient.hospital.time_zone))
    return render(
        request, f"patients/{template}.html", {"patient": patient, "who": who, "may": may, **context}
    )


class RecordEditor:
    def __init__(self, request: HttpRequest, patient_id: int) -> None:
        self.request = request
        self.patient, self.current = open_record(gate_of(request), patient_id)
        self.catalogue = current_catalogue(self.patient.hospital_id)
        self.data = submitted_data(request)
        self.seen = self._record_at("version") or self.current
        self.versions: list[Version] = []
        self.other_authors: list[str] = []
        self.is_deletion_disputed = False
        self.refusal = ""
        self._is_changed = False

    def save(self, entries: Sequence[Entry], form: RecordForm | None = None) -> bool:
        shown = self._record_at("shown_version") or self.seen
        choices = {name.removeprefix("keep."): str(choice) for name, choice in self.request.POST.items()}
        zone = self.patient.hospital.time_zone
        try:
            require_active(self.current)
            chosen = (
                entries if shown is self.seen else Rebase(self.seen, shown, entries, zone).chosen(choices)
            )
            if chosen is not None:
                batch = save_record(gate_of(self.request), self.patient, chosen, seen_version=shown.version)
                self._is_changed = batch is not None
                return True
            self.refusal = "Choose theirs or yours for each value that you both changed."
        except Conflict as conflict:
            self.current = conflict.rebase.current
        except UserError as refusal:
            if form and isinstance(refusal, InvalidRecord):
                form.show(refusal.problems)
            else:
                self.refusal = str(refusal)
            return False
        rebase = Rebase(self.seen, self.current, entries, zone)
        self.versions = compare_edits(rebase, self.catalogue)
        self.other_authors = other_authors(rebase, self.patient, self.seen.version, self.request.user.pk)
        self.is_deletion_disputed = bool(rebase.deletions)
        return False

    @property
    def has_clashes(self) -> bool:
        return any(version.is_clash for version in self.versions)

    def report(self, changed: str, unchanged: str = "") -> None:
        """Says on the next page what the save did. Django drops an empty message."""
        if self._is_changed:
            messages.success(self.request, changed)
        elif "shown_version" in self.request.POST:
            messages.info(self.request, "The saved version stays, so nothing was changed.")
        else:
            messages.info(self.request, unchanged)

    def done(self, changed: str, unchanged: str = "Nothing was changed.") -> HttpResponse:
        self.report(changed, unchanged)
        return redirect(self.patient)

    def page(self, template: str, **context: Any) -> HttpResponse:
        return show_patient(
            self.request,
            template,
            self.patient,
            {"editor": self, "seal": author_token(self.request), **context},
        )

    def _record_at(self, field: str) -> Record | None:
        version = self.data.get(field, "") if self.data else ""
        if not (version.isdecimal() and len(version) < 10):
            return None
        record = (
            self.current
            if int(version) == self.current.version
            else read_record(self.patient.pk, version=int(version))
        )
        return record if record.entries else None


def editing(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Passes the view a `RecordEditor`. A deleted or merged record has no form, unless one was posted."""

    @form_page
    @wraps(view)
    def open_editor(request: HttpRequest, patient_id: int, **path: Any) -> HttpResponse:
        editor = RecordEditor(request, patient_id)
        if editor.data is None and editor.current.state != Patient.State.ACTIVE:
            return redirect(editor.patient)
        return view(editor, **path)

    return open_editor
