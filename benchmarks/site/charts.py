"""The four charts by plain ORM queries: each gives {label: (patients, heart attacks, deaths, years)}."""

import math
import shutil
import time
from collections.abc import Callable
from datetime import date
from typing import Any

from django.conf import settings
from django.db.models import (
    Case,
    Count,
    Exists,
    F,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    Value,
    When,
)
from django.db.models.functions import Greatest, Least

from core.charts.plotly_json import figure_of
from hospitals.gate import Gate, Use
from patients.models import Patient, Revision
from patients.records.dates import DAYS_PER_YEAR, date_of, day_of
from patients.records.entries import ATTACK_TYPES, SEXES
from patients.warehouse.snapshot import new_cursor
from reports.figures import live_figures
from reports.focus import Focus
from reports.topics import age, biochemistry, gender, year

Figures = dict[str, tuple[float, ...]]
DIED = Q(is_dead=True)


def _entries(variable: str) -> QuerySet[Revision]:
    return Revision.objects.filter(patient=OuterRef("pk"), variable=variable)


def _followed() -> Any:
    first_visit = Subquery(_entries("visit").order_by("day").values("day")[:1])
    return Patient.objects.filter(state="active").annotate(starts=first_visit, ends=F("last_contact_day"))


def _onsets() -> QuerySet[Revision]:
    attacks = Revision.objects.filter(variable="heart_attack", text__in=ATTACK_TYPES)
    same_event = attacks.filter(
        patient=OuterRef("patient"), day__range=(OuterRef("day") - 28, OuterRef("day") - 1)
    )
    return attacks.filter(~Exists(same_event))


def by_gender() -> Figures:
    rows = _followed().values_list("sex")
    totals = (
        Count("pk"),
        Count("pk", filter=Q(attacks__gt=0)),
        Count("pk", filter=DIED),
        Sum(F("ends") - F("starts")),
    )
    return {
        SEXES[sex]: (*counts, days / DAYS_PER_YEAR)
        for sex, *counts, days in rows.annotate(**{f"n{n}": total for n, total in enumerate(totals)})
    }


def _over_spans(spans: dict[str, Callable[[str], tuple[Any, Any]]]) -> Figures:
    """A span gives its first day and the day after its last, from the name of the birth-day field."""
    totals, attacks = {}, {}
    for n, span in enumerate(spans.values()):
        start, stop = span("birth_day")
        inside = Q(starts__lt=stop, ends__gte=start)
        totals[f"patients{n}"] = Count("pk", filter=inside)
        totals[f"deaths{n}"] = Count("pk", filter=inside & DIED & Q(ends__lt=stop))
        totals[f"days{n}"] = Sum(Least("ends", stop) - Greatest("starts", start), filter=inside, default=0)
        start, stop = span("patient__birth_day")
        attacks[f"attacks{n}"] = Count("patient", distinct=True, filter=Q(day__gte=start, day__lt=stop))
    # The slice makes Django find each first visit once, in a subquery, and not once for each span.
    found = _followed()[: 2**31].aggregate(**totals) | _onsets().aggregate(**attacks)
    return {
        label: (
            *(found[f"{name}{n}"] for name in ("patients", "attacks", "deaths")),
            found[f"days{n}"] / DAYS_PER_YEAR,
        )
        for n, label in enumerate(spans)
    }


def by_year() -> Figures:
    ends = Revision.objects.filter(variable="visit").aggregate(first=Min("day"), last=Max("day"))

    def span(number: int) -> Callable[[str], tuple[Any, Any]]:
        return lambda birth: (Value(day_of(date(number, 1, 1))), Value(day_of(date(number + 1, 1, 1))))

    return _over_spans(
        {str(n): span(n) for n in range(date_of(ends["first"]).year, date_of(ends["last"]).year + 1)}
    )


def by_age() -> Figures:
    def span(band: int) -> Callable[[str], tuple[Any, Any]]:
        return lambda birth: tuple(F(birth) + math.ceil(years * DAYS_PER_YEAR) for years in (band, band + 10))

    # From 40: many synthetic patients enter within a day of turning 30, which 365.25 days cannot place.
    return _over_spans({f"{band}-{band + 9}": span(band) for band in range(40, 100, 10)})


def by_cholesterol() -> Figures:
    first = _entries("total_cholesterol").order_by("day")
    cuts = {"Extremely high": 310, "Very high": 240, "High": 200, "Normal": 0}
    last_attack = _entries("heart_attack").filter(text__in=ATTACK_TYPES).order_by("-day").values("day")[:1]
    grade = Case(*(When(value__gte=cut, then=Value(name)) for name, cut in cuts.items()))
    rows = (
        Patient.objects.filter(state="active")
        .annotate(grade=Subquery(first.annotate(grade=grade).values("grade")[:1]))
        .alias(measured=Subquery(first.values("day")[:1]), last_attack=Subquery(last_attack))
        .values_list("grade")
        .annotate(
            patients=Count("pk"),
            attacked=Count("pk", filter=Q(attacks__gt=0, last_attack__gte=F("measured"))),
            deaths=Count("pk", filter=DIED),
        )
    )
    return {grade: tuple(counts) for grade, *counts in rows if grade}


def start_uncached(threads: int) -> None:
    for folder in settings.SNAPSHOT_ROOT.glob("*/totals"):
        shutil.rmtree(folder)
    new_cursor().execute(f"SET threads = {threads}")


def _ours(build: Callable[..., Any], threads: int) -> Figures:
    start_uncached(threads)
    with live_figures(Gate.operator().scope(None, Use.CHARTS)) as figures:
        panel = build(figures, Focus())
    assert figure_of(panel.plot)
    names = [
        name for name in ("Patients", "Heart attacks", "Deaths", "Person-years") if name in panel.columns
    ]
    return {row[0]: tuple(row[panel.columns.index(name)] for name in names) for row in panel.rows}


def best_of_three(work: Callable[..., Figures], *arguments: Any) -> tuple[float, Figures]:
    best = math.inf
    for _ in range(3):
        started = time.perf_counter()
        figures = work(*arguments)
        best = min(best, time.perf_counter() - started)
    return best, figures


def compare(cores: int) -> dict[str, tuple[float, float, float, bool]]:
    def cholesterol(figures: Any, focus: Focus) -> Any:
        return biochemistry.by_grade(figures, focus, figures.catalogue["total_cholesterol"])

    charts = {
        "year": (by_year, year.counts),
        "age": (by_age, age.counts),
        "gender": (by_gender, gender.counts),
        "biochemistry": (by_cholesterol, cholesterol),
    }
    results = {}
    for name, (peer, build) in charts.items():
        (peer_seconds, expected), (seconds, found) = best_of_three(peer), best_of_three(_ours, build, cores)
        is_same = bool(expected) and all(
            math.isclose(theirs, ours, rel_tol=0.005, abs_tol=3)
            for label, row in expected.items()
            for theirs, ours in zip(row, found.get(label, [0] * len(row)), strict=True)
        )
        results[name] = (peer_seconds, seconds, best_of_three(_ours, build, 1)[0], is_same)
    return results
