"""The ontology's pages."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from core.lists import paginate
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on, reporting
from hospitals.workplace import gate_of
from mining.algorithms.documents.limits import MAX_DEPTH, MAX_MEGABYTES, MAX_TERMS
from mining.models import Ontology
from mining.ontology.links import choose_term, link_of, links
from mining.ontology.terms import load_ontology, search_terms, terms_for
from patients.catalogue.current import current_catalogue


class OntologyForm(forms.Form):
    file = forms.FileField(
        label="Ontology file",
        widget=forms.FileInput({"accept": ".obo,.owl,.rdf,.xml"}),
        help_text=f"OBO, or OWL saved as RDF/XML. "
        f"Up to {MAX_MEGABYTES} MB, {MAX_TERMS:,} terms and {MAX_DEPTH:,} levels.",
    )


@require_safe
def browse(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    terms, text = terms_for(gate), request.GET.get("q", "").strip()
    code = request.GET.get("term", "").replace("\0", "")
    term = get_or_not_found(terms, code=code) if code and not text else None
    listed = search_terms(terms, text) if text else terms.filter(parent=code)
    context: dict[str, object] = {
        "ontology": Ontology.objects.first(),
        "may_edit": gate.is_site_admin,
        "term": term,
        "page": paginate(request, listed, 30),
    }
    if term:
        context |= {
            "ancestors": term.lineage()[:-1],
            "other_parents": terms.filter(code__in=term.other_parents),
            "variables": [link.variable for link in links(current_catalogue()) if link.term == term],
        }
    return render(request, "ontology/browse.html", context)


@form_page
def load(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    gate.require_site_admin()
    form = OntologyForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusal_on(form):
            return redirect(load_ontology(gate, form.cleaned_data["file"]))
    return render(request, "ontology/load.html", {"form": form, "ontology": Ontology.objects.first()})


@require_safe
def link_list(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    terms_for(gate)
    text = request.GET.get("q", "").strip().casefold()
    found = [
        link for link in links(current_catalogue()) if text in f"{link.variable} {link.term or ''}".casefold()
    ]
    context = {"ontology": Ontology.objects.first(), "may_edit": gate.is_site_admin, "links": found}
    return render(request, "ontology/links.html", context)


@form_page
def change_link(request: HttpRequest, key: str) -> HttpResponse:
    gate = gate_of(request)
    gate.require_site_admin()
    link = link_of(key)
    if request.method == "POST":
        with reporting(request, f"The link of {link.variable} is saved."):
            choose_term(gate, key, request.POST.get("term"))
        return redirect("ontology-links")
    found = search_terms(terms_for(gate), request.GET.get("q", "").strip() or link.variable.name)
    return render(request, "ontology/link.html", {"link": link, "page": paginate(request, found, 10)})
