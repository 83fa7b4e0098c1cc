"""The page that lists, saves and deletes cohorts."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from patients.catalogue.current import current_catalogue
from patients.forms.cohort import CohortForm
from patients.models import SavedCohort
from patients.warehouse.cohorts import Cohort
from patients.warehouse.saved_cohorts import save_cohort


class CohortNameForm(forms.Form):
    name = forms.CharField(max_length=120)


@form_page
def cohorts(request: HttpRequest) -> HttpResponse:
    gate, scope = gate_of(request), scope_of(request, Use.CHARTS)
    naming, filters = CohortNameForm(posted(request)), CohortForm(scope, posted(request))
    if naming.is_valid() and filters.is_valid():
        with refusal_on(naming):
            save_cohort(gate, scope, naming.cleaned_data["name"], filters.cohort)
            messages.success(request, "Saved. Charts, analyses and models now offer it under Saved cohort.")
            return redirect(request.get_full_path())
    catalogue = current_catalogue()
    saved = [
        (each, Cohort.from_json(each.filters).describe(catalogue))
        for each in SavedCohort.objects.visible_to(gate).filter(hospital=scope.hospital)
    ]
    context = {"scope": scope, "saved": saved, "naming": naming, "filters": filters}
    return render(request, "cohorts/cohorts.html", context)


@require_POST
def delete(request: HttpRequest, cohort_id: int) -> HttpResponse:
    get_or_not_found(SavedCohort.objects.visible_to(gate_of(request)), pk=cohort_id).delete()
    messages.success(request, "The cohort was deleted.")
    return redirect("cohorts")
