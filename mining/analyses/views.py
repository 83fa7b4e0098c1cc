"""The pages that offer questions, start an analysis and show its result."""

from typing import cast

import django_tables2 as tables
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from core import downloads
from core.errors import NotFound, UserError
from core.lists import DAY, WIDE_ONLY, Listing, paginate, search
from core.middleware import SEARCH_PARAMETERS
from core.shortcuts import get_or_not_found
from core.views import form_page, refusal_on, reporting
from hospitals.gate import Use
from hospitals.workplace import ALL_HOSPITALS, gate_of, scope_of
from mining.analyses.export import blocks_of, download_analysis, downloads_of
from mining.analyses.kind import AnalysisForm, ResultPage
from mining.analyses.kinds import KINDS
from mining.analyses.listing import PatternFilter
from mining.analyses.members import download_marked, find_named, may_name, patients_of, save_as_cohort
from mining.analyses.opening import picture_of, sentences_of
from mining.analyses.paper import flow_of, methods_of
from mining.analyses.questions import Question, all_questions
from mining.analyses.services import delete_analysis, form_url, may_delete, repeat_analysis, start_analysis
from mining.analyses.uploads import UploadField, receive_files
from mining.models import Analysis
from mining.models.analysis import PatternQuerySet
from patients.models import Patient

PATTERNS_PER_PAGE = 15


class AnalysisTable(Listing):
    title = tables.Column("Result", linkify=True)
    cohort_text = tables.Column("Patients", attrs=WIDE_ONLY)
    author = tables.Column("Run by", order_by="author__name", default="The system", attrs=WIDE_ONLY)
    created_at = tables.DateTimeColumn(DAY, verbose_name="When")


def analysis_of(request: HttpRequest, analysis_id: int) -> Analysis:
    return get_or_not_found(Analysis.objects.visible_to(gate_of(request)), pk=analysis_id)


def answer_url(question: Question, hospital_id: int | None) -> str:
    if not question.url_name:
        return form_url(question.kind, hospital_id, question.settings)
    return reverse(question.url_name, args=question.url_arguments)


@require_safe
def questions(request: HttpRequest) -> HttpResponse:
    gate, scope = gate_of(request), scope_of(request, Use.ANALYSES)
    stored = Analysis.objects.visible_to(gate).filter(hospital=scope.hospital).select_related("author")
    results = search(stored.defer("blocks"), request.GET.get("q", ""), "title", "cohort_text")
    context = {
        "scope": scope,
        "groups": {
            heading: [(each, answer_url(each, scope.hospital_id)) for each in group if gate.allows(each.use)]
            for heading, group in all_questions().items()
        },
        "lacks_patients": scope.may_name_patients
        and not Patient.objects.visible_to(gate).filter(hospital=scope.hospital).has_any(),
        "table": AnalysisTable.of(request, results, 10),
    }
    return render(request, "analyses/questions.html", context)


@form_page
def new_analysis(request: HttpRequest, kind: str) -> HttpResponse:
    scope = scope_of(request, Use.ANALYSES)
    if kind not in KINDS:
        raise NotFound
    # A question's button posts no fields: its settings are in the address.
    fields = (request.POST if "is_form" in request.POST else request.GET).copy()
    if request.method != "POST":
        for name, field in KINDS[kind].form(scope).fields.items():
            if (initial := field.initial) not in (None, False):
                fields.setlistdefault(name, initial if isinstance(initial, list) else [initial])
    action = form_url(kind, scope.hospital_id, {})
    try:
        for name, field in KINDS[kind].form.base_fields.items():
            if isinstance(field, UploadField) and name in request.FILES:
                fields.setlist(name, receive_files(gate_of(request), request.FILES.getlist(name)))
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect(action)
    form = AnalysisForm(KINDS[kind], scope, fields)
    if request.method != "POST":
        form.settings_form.errors.clear()  # A file that has yet to be chosen is no fault.
    elif form.is_valid():
        with refusal_on(form.settings_form):
            return redirect(start_analysis(gate_of(request), form))
    return render(request, "analyses/new.html", {"study": form, "action": action})


@require_safe
def result(request: HttpRequest, analysis_id: int) -> HttpResponse:
    analysis = analysis_of(request, analysis_id)
    kind, filters = KINDS[analysis.kind], PatternFilter(analysis, request.GET)
    rows = filters.rows()
    page = paginate(request, rows, PATTERNS_PER_PAGE)
    patterns = page.object_list = kind.patterns(analysis, cast(PatternQuerySet, page.object_list))
    context = {
        "analysis": analysis,
        "summary": analysis.summary,
        "kind": kind,
        "filters": filters,
        "page": page,
        "sentences": sentences_of(analysis),
        "picture": picture_of(analysis, filters),
        "may_name_patients": may_name(gate_of(request), analysis),
        "may_delete": may_delete(gate_of(request), analysis),
        "blocks": blocks_of(analysis),
        "downloads": downloads_of(kind),
        "flow": flow_of(analysis),
        "methods": methods_of(analysis),
        "settings_url": form_url(kind.key, analysis.hospital_id, analysis.parameters),
    }
    if kind.chart:
        for pattern in patterns:
            pattern["chart"] = kind.chart(pattern)
    context |= kind.present(ResultPage(request, analysis, patterns, rows))
    response = render(request, kind.template, context)
    if "HX-Request" in request.headers:  # So that Back, a reload and a copied address keep the filters.
        chosen = {name: each for name, each in request.GET.items() if each and name not in SEARCH_PARAMETERS}
        header = "HX-Push-Url" if "HX-Boosted" in request.headers else "HX-Replace-Url"
        response[header] = reverse("analysis", args=[analysis.pk], query=chosen)
    return response


@require_safe
def pattern_patients(request: HttpRequest, analysis_id: int, number: int) -> HttpResponse:
    gate, analysis = gate_of(request), analysis_of(request, analysis_id)
    with reporting(request):
        marked = find_named(gate, analysis, number)
        had_event = marked.had_event
        page = paginate(request, list(had_event))
        context = {
            "analysis": analysis,
            "marked": marked,
            "page": page,
            "rows": [(patient, had_event[patient.pk]) for patient in patients_of(gate, list(page))],
            "may_export": may_name(gate, analysis, Use.EXPORTS),
        }
        return render(request, "analyses/patients.html", context)
    return redirect(analysis)


@require_safe
def download_patients(request: HttpRequest, analysis_id: int, number: int) -> HttpResponseBase:
    analysis = analysis_of(request, analysis_id)
    with reporting(request):
        return downloads.download(*download_marked(gate_of(request), analysis, number))
    return redirect(analysis)


@require_POST
def pattern_cohort(request: HttpRequest, analysis_id: int, number: int) -> HttpResponse:
    analysis = analysis_of(request, analysis_id)
    with reporting(request):
        saved, marked = save_as_cohort(gate_of(request), analysis, number)
        count = len(marked.members.patients)
        messages.success(
            request,
            f"Saved {count:,} patient{pluralize(count)} as “{saved.name}”. Charts, analyses and exports now "
            f"offer it under Saved cohort. {marked.difference}",
        )
        return redirect(reverse("cohorts", query={"hospital": saved.hospital_id or ALL_HOSPITALS}))
    return redirect(analysis)


@require_safe
def download(request: HttpRequest, analysis_id: int, extension: str) -> HttpResponseBase:
    gate, analysis = gate_of(request), analysis_of(request, analysis_id)
    return downloads.download(*download_analysis(gate, analysis, extension))


@require_POST
def repeat(request: HttpRequest, analysis_id: int) -> HttpResponse:
    analysis = analysis_of(request, analysis_id)
    changes = {name: values for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"}
    with reporting(request):
        return redirect(repeat_analysis(gate_of(request), analysis, changes))
    return redirect(analysis)


@require_POST
def delete(request: HttpRequest, analysis_id: int) -> HttpResponse:
    delete_analysis(gate_of(request), analysis_of(request, analysis_id))
    messages.success(request, "The result was deleted.")
    return redirect("analyses")
