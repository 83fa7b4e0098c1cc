"""A patient's page, with its trends, print view and history."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from core.errors import NotFound
from hospitals.workplace import gate_of
from patients.catalogue.current import current_catalogue
from patients.forms.base import date_attributes
from patients.forms.dates import counts_days, format_when
from patients.models import Variable
from patients.notes.review import proposals_for
from patients.notes.stored import links_in
from patients.records.dates import EXACT, RELATIVE, When, today_in
from patients.records.entries import LETTER, MERGED_INTO
from patients.records.read import open_record
from patients.records.stages import asked_keys
from patients.views.admission_overview import Overview
from patients.views.editor import show_patient
from patients.views.patient_list import USUAL_DAYS_UNTIL_DUE
from patients.views.summary import Summary
from patients.views.timeline import timeline
from patients.views.trend_chart import trend_chart

RECENT_DAYS = 15


@require_safe
def patient_page(request: HttpRequest, patient_id: int, is_for_print: bool = False) -> HttpResponse:
    patient, record = open_record(gate_of(request), patient_id)
    catalogue, hospital = current_catalogue(patient.hospital_id), patient.hospital
    summary, today = Summary(hospital, record, catalogue), today_in(hospital.time_zone)
    moments, earlier = timeline(
        record,
        catalogue,
        today,
        links_in(record, hospital.pk),
        None if is_for_print or "all" in request.GET else RECENT_DAYS,
    )
    followed_to, stay = record.followed_for_attacks_to, None
    if record.admissions and not is_for_print:
        keys = asked_keys(hospital.pk, catalogue)
        stay = Overview(hospital, record, record.admissions[-1], catalogue, keys)
    has_letters = patient.is_active and LETTER in record.by_variable
    context = {
        "record": record,
        "stay": stay,
        "summary": summary,
        "moments": moments,
        "earlier": earlier,
        "proposals": [
            (proposal, catalogue[proposal.variable].label)
            for proposal in (proposals_for(gate_of(request), patient) if has_letters else ())
            if proposal.variable in catalogue
        ],
        "merged_into": record.text(MERGED_INTO),
        "attacks_known_to": followed_to is not None
        and When(EXACT if record.is_calendar else RELATIVE, followed_to),
        "is_due": patient.followed_to_day is not None
        and patient.followed_to_day < today - USUAL_DAYS_UNTIL_DUE,
        "date_attributes": date_attributes(record, today),
        "today": "" if counts_days(record) else format_when(When(EXACT, today)),
    }
    return show_patient(request, "print" if is_for_print else "patient", patient, context)


@require_safe
def trend(request: HttpRequest, patient_id: int, key: str) -> HttpResponse:
    patient, record = open_record(gate_of(request), patient_id)
    catalogue = current_catalogue(patient.hospital_id)
    if key not in catalogue or catalogue[key].kind != Variable.Kind.NUMBER:
        raise NotFound
    chart = trend_chart(patient.hospital, record, catalogue, catalogue[key])
    return show_patient(request, "trend", patient, {"trend": chart})
