"""The pages that list, save, edit and delete cohorts, and the parts of the builder that every filter uses."""

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from core.errors import NotFound
from core.form_data import as_query
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on
from hospitals.gate import Use
from hospitals.workplace import ALL_HOSPITALS, gate_of, scope_of
from patients.catalogue.current import catalogue_for
from patients.forms.cohort import CohortForm, CohortNameForm
from patients.forms.cohort_builder import ConditionForm, matches_of
from patients.models import SavedCohort
from patients.warehouse import saved_cohorts
from patients.warehouse.cohort_counts import count_steps
from patients.warehouse.cohorts import VISIT, Cohort
from patients.warehouse.conditions import condition_variables
from patients.warehouse.refresh import SnapshotNotReady

MOST_MATCHES, LONGEST_TERM = 8, 100


@form_page
def cohorts(request: HttpRequest) -> HttpResponse:
    gate, scope = gate_of(request), scope_of(request, Use.CHARTS)
    naming, filters = CohortNameForm(posted(request)), CohortForm(scope, posted(request))
    context: dict[str, Any] = {"scope": scope, "naming": naming, "filters": filters}
    if naming.is_valid() and filters.is_valid():
        name = naming.cleaned_data["name"]
        with refusal_on(naming):
            try:
                replace = request.POST.get("replace") == name
                saved_cohorts.save_cohort(gate, scope, name, filters.cohort, replace=replace)
            except saved_cohorts.NameTaken as question:
                context["question"] = question
            else:
                messages.success(
                    request, "Saved. Charts, analyses and models now offer it under Saved cohort."
                )
                return redirect(request.get_full_path())
    catalogue, uses = catalogue_for(scope), saved_cohorts.uses_by_cohort(scope.hospital_id)
    context["saved"] = [
        (each, Cohort.from_json(each.filters).describe(catalogue), uses[each.pk])
        for each in SavedCohort.objects.visible_to(gate).of(scope)
    ]
    return render(request, "cohorts/cohorts.html", context)


@form_page
def edit(request: HttpRequest, cohort_id: int) -> HttpResponse:
    gate = gate_of(request)
    saved = get_or_not_found(SavedCohort.objects.visible_to(gate), pk=cohort_id)
    scope = gate.scope(saved.hospital_id, Use.CHARTS)
    naming = CohortNameForm(posted(request), initial={"name": saved.name})
    filters = CohortForm(scope, request.POST if naming.is_bound else as_query(saved.filters))
    filters.fields["saved_cohort"].widget = forms.HiddenInput()
    if naming.is_valid() and filters.is_valid():
        with refusal_on(naming):
            saved_cohorts.edit_cohort(saved, naming.cleaned_data["name"], filters.cohort)
            messages.success(request, f'"{saved.name}" was changed.')
            return redirect(_list_of(saved))
    context = {"saved": saved, "naming": naming, "filters": filters, "uses": saved_cohorts.uses_of(saved)}
    return render(request, "cohorts/edit.html", context | {"back": _list_of(saved)})


@require_POST
def delete(request: HttpRequest, cohort_id: int) -> HttpResponse:
    saved = get_or_not_found(SavedCohort.objects.visible_to(gate_of(request)), pk=cohort_id)
    uses = saved_cohorts.delete_cohort(saved)
    kept = f" What uses it goes on working with the same definition: {'; '.join(uses)}." if uses else ""
    messages.success(request, f"The cohort was deleted.{kept}")
    return redirect(_list_of(saved))


@require_safe
def steps(request: HttpRequest) -> HttpResponse:
    """The builder's conditions, each with what remains after it."""
    form = CohortForm(scope_of(request, Use.CHARTS), request.GET)
    context: dict[str, Any] = {"form": form, "is_live": True}
    if form.is_valid():
        # This answer also carries the conditions, so no notice may take its place.
        with suppress(SnapshotNotReady):
            form.counted_steps = count_steps(form.scope, form.cohort)
        context["hindsight"] = form.cohort.hindsight(form.catalogue)
    return render(request, "cohorts/steps.html", context)


@require_safe
def draft(request: HttpRequest) -> HttpResponse:
    """A new condition: first the search for its variable, then its form, then its hidden field."""
    scope, asked = scope_of(request, Use.CHARTS), request.GET
    catalogue = catalogue_for(scope)
    context: dict[str, Any] = {"hospital_key": scope.hospital_id or ALL_HOSPITALS}
    if "term" in asked:
        matches = matches_of(asked["term"][:LONGEST_TERM], catalogue)[:MOST_MATCHES]
        context |= {"term": asked["term"], "matches": matches}
        return render(request, "cohorts/matches.html", context)
    if not (key := asked.get("variable")):
        return render(request, "cohorts/search.html", context | {"has_focus": True})
    variable = next((each for each in condition_variables(catalogue) if each.key == key), None)
    if variable is None:
        raise NotFound
    limits = CohortForm(scope, asked)
    at_a_visit = not limits.is_valid() or limits.cohort.unit == VISIT
    unit = scope.usual_units.get(key, "")
    form = ConditionForm(variable, catalogue, unit, at_a_visit, asked if "add" in asked else None)
    typed = matches_of(asked.get("typed", "")[:LONGEST_TERM], catalogue)
    if match := next((each for each in typed if each.variable.key == key), None):
        form.start_from(match)
    if not form.is_valid():
        return render(request, "cohorts/draft.html", context | {"draft": form})
    response = render(
        request, "cohorts/search.html", context | {"has_focus": True, "added": str(form.condition)}
    )
    return trigger_client_event(response, "cohort-changed", after="swap")


def _list_of(saved: SavedCohort) -> str:
    return reverse("cohorts", query={"hospital": saved.hospital_id or ALL_HOSPITALS})
