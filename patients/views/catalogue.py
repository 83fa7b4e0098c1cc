"""The site admin's catalogue, and each hospital's usual units."""

from collections.abc import Iterator

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from core.errors import NotFound, UserError
from core.views import form_page, posted, reporting
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of, use_for_settings
from patients.catalogue.current import Catalogue, catalogue_for, current_catalogue
from patients.catalogue.grades import grade_label
from patients.catalogue.spelling import unit_label
from patients.forms.variable import CUTS, VariableForm
from patients.models import Variable
from patients.records.display import usual_unit
from patients.records.edit_catalogue import choose_units, save_variable


@require_safe
def catalogue_page(request: HttpRequest) -> HttpResponse:
    gate_of(request).require_site_admin()
    catalogue = current_catalogue()
    found = catalogue.search(request.GET.get("q", ""))
    shown = {above.key for variable in found for above in [variable, *catalogue.ancestors(variable.key)]}
    return render(request, "patients/catalogue.html", {"rows": list(_tree(catalogue, shown))})


def _tree(
    catalogue: Catalogue, shown: set[str], parent: str | None = None, depth: int = 0
) -> Iterator[tuple[int, Variable]]:
    for variable in catalogue.children(parent):
        if variable.key in shown:
            yield depth, variable
            yield from _tree(catalogue, shown, variable.key, depth + 1)


@form_page
def variable_page(request: HttpRequest, key: str | None = None) -> HttpResponse:
    gate_of(request).require_site_admin()
    return edit_variable(request, key, reverse("catalogue"))


def edit_variable(
    request: HttpRequest, key: str | None, back: str, owner: Hospital | None = None
) -> HttpResponse:
    """The page of a shared variable, or of one of the `owner`'s."""
    hospital_id = owner.pk if owner else None
    catalogue = current_catalogue(hospital_id)
    variable = catalogue.get(key or "")
    if key and not (variable and variable.hospital_id == hospital_id):
        raise NotFound
    form = VariableForm(catalogue, variable, posted(request), is_own=owner is not None)
    if form.is_valid():
        seen_at = variable.changed_at if variable else None
        try:
            saved = save_variable(
                gate_of(request), key, form.variable_fields(), hospital_id=hospital_id, seen_at=seen_at
            )
        except ValidationError as refusal:
            for name, errors in refusal.error_dict.items():
                form.add_error(name if name in form.fields else None, ValidationError(errors))
        except UserError as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(
                request, f"{saved.name} is saved. Charts and new analyses follow it from now on."
            )
            return redirect(back)
    grades = [grade_label(cut, key or "") for cut in CUTS]
    context = {"form": form, "variable": variable, "grades": grades, "owner": owner, "back": back}
    return render(request, "patients/variable.html", context)


@form_page
def units(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    hospital = hospital_of(request, use_for_settings(gate))
    catalogue = catalogue_for(gate.scope(hospital.pk, use_for_settings(gate)))
    if request.method == "POST":
        chosen = {
            name.removeprefix("unit."): str(unit)
            for name, unit in request.POST.items()
            if name.startswith("unit.")
        }
        with reporting(request, "The units are saved."):
            choose_units(gate, hospital.pk, chosen)
        return redirect(request.get_full_path())
    offered = [(v, v.distinct_units(usual_unit(v, hospital.usual_units))) for v in catalogue.recordable]
    rows = [
        (variable, [(unit, unit_label(unit)) for unit in found])
        for variable, found in offered
        if len(found) > 1
    ]
    return render(request, "patients/units.html", {"hospital": hospital, "rows": rows})
