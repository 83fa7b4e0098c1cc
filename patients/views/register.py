"""The page that registers a patient together with their first visit."""

from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from core.views import form_page
from hospitals.gate import Use
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of
from patients.catalogue.current import current_catalogue
from patients.forms.patient import DetailsForm, LikelyDuplicate, new_record_number, register
from patients.forms.visit_sheet import VisitSheet
from patients.middleware import author_token
from patients.records.display import PatientDisplay
from patients.records.errors import InvalidRecord
from patients.records.record import Record
from patients.search.duplicates import Match, similar_patients
from patients.search.text import split_dates
from patients.views.editor import is_saving, submitted_data, value_hints


@form_page
def new_patient(request: HttpRequest) -> HttpResponse:
    hospital = hospital_of(request, Use.RECORDS)
    searched = request.POST.get("q")  # Posted, so that it stays out of the address.
    data = submitted_data(request) if searched is None else None
    # It is in the form from the start, so that a form sent twice names one patient.
    spare_number = (data or {}).get("spare_number") or new_record_number()
    form = _details(hospital, data, spare_number)
    form.initial.update(_from_search(searched or ""), doctor=request.user.pk)
    sheet = VisitSheet(hospital, form.person, current_catalogue(hospital.pk), data)
    if "check" in request.POST:
        return value_hints(sheet.rows, sheet.date_error)
    matches: list[Match] = []
    if is_saving(request) and form.is_valid() and (sheet.is_untouched or sheet.draft.is_valid):
        entries = form.entries + ([] if sheet.is_untouched else sheet.draft.entries)
        try:
            patient = register(gate_of(request), hospital, entries, is_not_duplicate="is_new" in request.POST)
        except InvalidRecord as refusal:
            form.show(refusal.problems)
        except LikelyDuplicate as refusal:
            matches = refusal.matches
        else:
            messages.success(request, f"{patient.name} is registered.")
            return redirect("admission-new", patient.pk) if "admit" in request.POST else redirect(patient)
    if data is not None and not matches:
        matches = similar_patients(gate_of(request), hospital, form.person)
    context = {"form": form, "sheet": sheet, "seal": author_token(request), "spare_number": spare_number}
    return render(request, "patients/register.html", context | _similar(form, matches))


@require_POST
def similar(request: HttpRequest) -> HttpResponse:
    """Shown while the name and birth date are typed."""
    hospital = hospital_of(request, Use.RECORDS)
    form = _details(hospital, request.POST, "")
    return render(
        request,
        "patients/similar.html",
        _similar(form, similar_patients(gate_of(request), hospital, form.person)),
    )


def _details(hospital: Hospital, data: Mapping[str, Any] | None, spare_number: str) -> DetailsForm:
    if data is not None:
        data = {name: data[name] for name in data} | {
            "record_number": data.get("record_number", "").strip() or spare_number
        }
    form = DetailsForm(hospital, Record(), data)
    form.fields["record_number"].required = False
    form.made_up_number = spare_number
    form.fields["record_number"].widget.attrs["placeholder"] = "Made up if blank"
    return form


def _similar(form: DetailsForm, matches: list[Match]) -> dict[str, Any]:
    lines = [(PatientDisplay(match.patient, form.today), match.reason) for match in matches]
    return {"hospital": form.hospital, "matches": lines, "is_new": "is_new" in form.data}


def _from_search(text: str) -> dict[str, str]:
    dates, rest = split_dates(text[:200])
    numbers = [word for word in rest.split() if any(map(str.isdigit, word))]
    name = " ".join(word for word in rest.split() if word not in numbers)
    if name.islower():
        name = name.title()
    given, _, family = name.partition(",")[::-1] if "," in name else name.rpartition(" ")
    return {
        "given_name": given.strip(),
        "family_name": family.strip(),
        "record_number": " ".join(numbers),
        "birth_date": str(dates[0]) if len(dates) == 1 else "",
    }
