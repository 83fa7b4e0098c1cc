"""The pages that offer questions, start an analysis and show its result."""

from typing import Any, cast
from urllib.parse import urlencode

import django_tables2 as tables
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from core import downloads
from core.errors import NotFound, UserError
from core.lists import DAY, WIDE_ONLY, Listing, paginate, search
from core.shortcuts import get_or_not_found
from core.views import form_page, refusal_on
from hospitals.gate import Use
from hospitals.workplace import ALL_HOSPITALS, gate_of, scope_of
from mining.analyses.export import blocks_of, download_analysis, downloads_of
from mining.analyses.kind import AnalysisForm, ResultPage
from mining.analyses.kinds import KINDS
from mining.analyses.listing import PatternFilter
from mining.analyses.paper import flow_of, methods_of
from mining.analyses.questions import Question, all_questions
from mining.analyses.services import delete_analysis, repeat_analysis, start_analysis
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


def _start_url(kind: str, hospital_id: int | None, settings: Any) -> str:
    query = urlencode({"hospital": hospital_id or ALL_HOSPITALS, **settings}, doseq=True)
    return f"{reverse('analysis-new', args=[kind])}?{query}"


def _answer_url(question: Question, hospital_id: int | None) -> str:
    if not question.url_name:
        return _start_url(question.kind, hospital_id, question.settings)
    return reverse(question.url_name, args=question.url_arguments)


@require_safe
def questions(request: HttpRequest) -> HttpResponse:
    gate, scope = gate_of(request), scope_of(request, Use.ANALYSES)
    stored = Analysis.objects.visible_to(gate).filter(hospital=scope.hospital).select_related("author")
    results = search(stored.defer("blocks", "summary"), request.GET.get("q", ""), "title", "cohort_text")
    context = {
        "scope": scope,
        "groups": {
            heading: [(each, _answer_url(each, scope.hospital_id)) for each in group if gate.allows(each.use)]
            for heading, group in all_questions().items()
        },
        "lacks_patients": scope.may_name_patients
        and not Patient.objects.visible_to(gate).filter(hospital=scope.hospital).exists(),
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
    action = _start_url(kind, scope.hospital_id, {})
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
        "blocks": blocks_of(analysis),
        "downloads": downloads_of(kind),
        "flow": flow_of(analysis),
        "methods": methods_of(analysis),
        "settings_url": _start_url(kind.key, analysis.hospital_id, analysis.parameters),
    }
    context |= kind.present(ResultPage(request, analysis, patterns, rows))
    return render(request, kind.template, context)


@require_safe
def download(request: HttpRequest, analysis_id: int, extension: str) -> HttpResponseBase:
    gate, analysis = gate_of(request), analysis_of(request, analysis_id)
    return downloads.download(*download_analysis(gate, analysis, extension))


@require_POST
def repeat(request: HttpRequest, analysis_id: int) -> HttpResponse:
    analysis = analysis_of(request, analysis_id)
    changes = {name: values for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"}
    try:
        return redirect(repeat_analysis(gate_of(request), analysis, changes))
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect(analysis)


@require_POST
def delete(request: HttpRequest, analysis_id: int) -> HttpResponse:
    delete_analysis(gate_of(request), analysis_of(request, analysis_id))
    messages.success(request, "The result was deleted.")
    return redirect("analyses")
