"""The pages on which a hospital chooses what its forms ask for, and keeps variables of its own."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from core.errors import NotFound
from core.views import form_page, reporting
from hospitals.workplace import gate_of, own_hospital_of
from patients.catalogue.current import current_catalogue
from patients.catalogue.occasions import ALWAYS_ASKED, keys_for
from patients.models import Occasion, Variable
from patients.records.edit_forms import change_form
from patients.views.catalogue import edit_variable


@form_page
def form_layout(request: HttpRequest, occasion: str = Occasion.CLINIC_VISIT) -> HttpResponse:
    hospital = own_hospital_of(request)
    if occasion not in Occasion.values:
        raise NotFound
    occasion, catalogue = Occasion(occasion), current_catalogue(hospital.pk)
    if request.method == "POST":
        is_reset = "reset" in request.POST
        was, ticked = ([] if is_reset else request.POST.getlist(name) for name in ("was", "asked"))
        add, hide = [key for key in ticked if key not in was], [key for key in was if key not in ticked]
        with reporting(request, "The form is back to its default." if is_reset else "The form is saved."):
            change_form(gate_of(request), hospital.pk, occasion, add, hide, reset=is_reset)
        return redirect(request.get_full_path())
    asked = keys_for(hospital.pk, occasion, catalogue)
    others: dict[str, list[Variable]] = {}
    for variable in catalogue.recordable:
        if variable.key not in asked:
            others.setdefault(catalogue.ancestors(variable.key)[0].name, []).append(variable)
    context = {
        "hospital": hospital,
        "occasion": occasion,
        "occasions": Occasion.choices,
        "asked": [catalogue[key] for key in asked],
        "always_asked": ALWAYS_ASKED.get(occasion, ()),
        "others": sorted(others.items()),
        "own": [variable for variable in catalogue.recordable if variable.hospital_id],
    }
    return render(request, "patients/form_layout.html", context)


@form_page
def own_variable(request: HttpRequest, key: str | None = None) -> HttpResponse:
    hospital = own_hospital_of(request)
    return edit_variable(request, key, reverse("forms", query={"hospital": hospital.pk}), hospital)
