"""The pages that search a hospital's notes, and that review what the notes add to the records."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from core.errors import NotFound, UserError
from core.lists import page_number
from core.shortcuts import LARGEST_ID
from core.views import form_page, reporting
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from patients.catalogue.current import current_catalogue
from patients.forms.cohort import read_cohort
from patients.models import SavedCohort
from patients.notes import review
from patients.notes.findings import ABSENT, FAMILY, HISTORY, PRESENT, UNCERTAIN
from patients.notes.search import LONGEST_SEARCH, search_notes

_GROUPS = {
    "Mentioned": (PRESENT, HISTORY),
    "Uncertain, or in a relative": (UNCERTAIN, FAMILY),
    "Denied or stopped": (ABSENT,),
}
_DECISIONS = {
    "accept": review.accept_proposal,
    "dismiss": review.dismiss_proposal,
    "restore": review.restore_proposal,
}


class LineForm(forms.Form):
    answer = forms.CharField(required=False)
    dismissed = forms.BooleanField(required=False)
    after = forms.IntegerField(required=False, min_value=0, max_value=LARGEST_ID)


@require_safe
def search_page(request: HttpRequest) -> HttpResponse:
    hospital = hospital_of(request, Use.RECORDS)
    context: dict[str, Any] = {"hospital": hospital, "longest": LONGEST_SEARCH}
    if phrase := request.GET.get("q", "").strip():
        try:
            page = search_notes(gate_of(request), hospital, phrase, page_number(request.GET))
        except UserError as refusal:
            context["refusal"] = str(refusal)
        else:
            groups = [(name, [hit for hit in page if hit.status in among]) for name, among in _GROUPS.items()]
            context |= {"page": page, "groups": [group for group in groups if group[1]]}
    return render(request, "patients/notes/search.html", context)


@form_page
def review_page(request: HttpRequest) -> HttpResponse:
    """A POST starts the job that reads the notes."""
    gate, hospital = gate_of(request), hospital_of(request, Use.RECORDS)
    scope = gate.scope(hospital.pk, Use.RECORDS)
    if request.method == "POST":
        with reporting(request):
            cohort = read_cohort(scope, {"saved_cohort": request.POST.get("saved_cohort", "")})
            return redirect(review.start_reading(gate, hospital, cohort))
    context = {
        "hospital": hospital,
        "cohorts": SavedCohort.objects.of(scope).in_use(),
        "lines": review.lines_of(gate, hospital),
        "dismissed": review.lines_of(gate, hospital, dismissed=True),
        "last_reading": review.last_reading(hospital),
    }
    return render(request, "patients/notes/lines.html", context)


@require_safe
def line_page(request: HttpRequest, key: str) -> HttpResponse:
    hospital, form = hospital_of(request, Use.RECORDS), LineForm(request.GET)
    variable = current_catalogue(hospital.pk).get(key)
    if not (variable and form.is_valid()) or form.cleaned_data["answer"] not in ("", *variable.levels):
        raise NotFound
    answer, dismissed, after = (form.cleaned_data[name] for name in form.fields)
    cases, following = review.cases_of(
        gate_of(request), hospital, key, answer, dismissed=dismissed, after=after or 0
    )
    context = {
        "hospital": hospital,
        "line": review.Line(variable, answer, len(cases)),
        "cases": cases,
        "following": following,
        "is_dismissed": dismissed,
    }
    return render(request, "patients/notes/cases.html", context)


@require_POST
def decide(request: HttpRequest, proposal_id: int) -> HttpResponse:
    """Answers with what takes the place of the proposal's buttons."""
    gate, decision, refusal = gate_of(request), request.POST.get("decision", ""), ""
    gate.require(Use.RECORDS)
    if decision not in _DECISIONS:
        raise NotFound
    try:
        _DECISIONS[decision](gate, proposal_id)
    except UserError as error:
        decision, refusal = "", str(error)
    except NotFound:
        if "HX-Request" not in request.headers:
            raise
        decision = "gone"  # A colleague or another tab was first.
    context = {"decision": decision, "refusal": refusal}
    return render(request, "patients/notes/decision.html", context)
