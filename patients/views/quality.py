"""The data quality pages: missing values, outliers and likely duplicates."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from core.lists import UncountedPage, page_number
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of, use_for_settings
from patients.records.dates import today_in
from patients.records.display import PatientDisplay
from patients.search.duplicates import MOST_PAIRS, likely_duplicates
from patients.warehouse.quality import OUTLIERS_PER_PAGE, completeness, outliers


@require_safe
def completeness_page(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    hospital = hospital_of(request, use_for_settings(gate))
    rows = completeness(gate, hospital)
    context = {
        "hides_patients": hospital not in gate.workplaces(Use.RECORDS),
        "hospital": hospital,
        "patients": rows[0].recorded + rows[0].missing,
        "rows": [row for row in rows if row.recorded or row.section == rows[0].section],
        "never_recorded": [row.label for row in rows if not row.recorded and row.section != rows[0].section],
    }
    return render(request, "patients/completeness.html", context)


@require_safe
def outliers_page(request: HttpRequest) -> HttpResponse:
    hospital, number = hospital_of(request, Use.RECORDS), page_number(request.GET)
    rows, count = outliers(gate_of(request), hospital, number)
    page = UncountedPage(rows, number, count > number * OUTLIERS_PER_PAGE)
    return render(
        request, "patients/outliers.html", {"hospital": hospital, "rows": rows, "count": count, "page": page}
    )


@require_safe
def duplicates_page(request: HttpRequest) -> HttpResponse:
    hospital = hospital_of(request, Use.RECORDS)
    today = today_in(hospital.time_zone)
    pairs = [
        (PatientDisplay(first, today), PatientDisplay(second, today), reason)
        for first, second, reason in likely_duplicates(gate_of(request), hospital)
    ]
    context = {"hospital": hospital, "pairs": pairs, "is_cut_short": len(pairs) == MOST_PAIRS}
    return render(request, "patients/duplicates.html", context)
