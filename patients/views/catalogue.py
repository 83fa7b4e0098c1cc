"""The site admin's catalogue, and each hospital's usual units."""

from collections.abc import Iterator

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from core.errors import NotFound
from core.views import form_page, posted, reporting
from hospitals.workplace import gate_of, hospital_of
from patients.catalogue.current import Catalogue, current_catalogue
from patients.catalogue.grades import grade_label
from patients.catalogue.spelling import unit_label
from patients.forms.values import distinct_units
from patients.forms.variable import CUTS, VariableForm
from patients.models import Variable
from patients.records.display import usual_unit
from patients.records.edit_catalogue import choose_units, save_variable, use_for_units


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
    gate, catalogue = gate_of(request), current_catalogue()
    gate.require_site_admin()
    if key and key not in catalogue:
        raise NotFound
    variable = catalogue[key] if key else None
    form = VariableForm(catalogue, variable, posted(request))
    if form.is_valid():
        try:
            saved = save_variable(gate, key, form.variable_fields())
        except ValidationError as refusal:
            for name, errors in refusal.error_dict.items():
                form.add_error(name if name in form.fields else None, ValidationError(errors))
        else:
            messages.success(
                request, f"{saved.name} is saved. Charts and new analyses follow it from now on."
            )
            return redirect("catalogue")
    context = {"form": form, "variable": variable, "grades": [grade_label(cut) for cut in CUTS]}
    return render(request, "patients/variable.html", context)


@form_page
def units(request: HttpRequest) -> HttpResponse:
    gate, catalogue = gate_of(request), current_catalogue()
    hospital = hospital_of(request, use_for_units(gate))
    if request.method == "POST":
        chosen = {
            name.removeprefix("unit."): str(unit)
            for name, unit in request.POST.items()
            if name.startswith("unit.")
        }
        with reporting(request, "The units are saved."):
            choose_units(gate, hospital.pk, chosen)
        return redirect(request.get_full_path())
    offered = [(v, distinct_units(v, usual_unit(v, hospital.usual_units))) for v in catalogue.recordable]
    rows = [
        (variable, [(unit, unit_label(unit)) for unit in found])
        for variable, found in offered
        if len(found) > 1
    ]
    return render(request, "patients/units.html", {"hospital": hospital, "rows": rows})
