"""The audit's ten main indicators and its deaths in hospital, by one plain ORM query."""

import math
from typing import Any

from django.db import connection
from django.db.models import Case, Count, F, FloatField, Func, Max, Q, Sum, When
from django.db.models.functions import Cast, Coalesce, Exp, Round

from benchmarks.site.charts import Figures, best_of_three, start_uncached
from hospitals.gate import Gate, Use
from mining.algorithms import grace
from patients.models import Revision
from reports.audit.engine import open_audit
from reports.audit.summary import summarise

TIMES = ("call_at", "arrived_at", "lysis_at", "wire_at", "angiography_at")
NUMBERS = ("age", "heart_rate", "sbp", "creatinine", "lvef")
FLAGS = ("cardiac_arrest", "marker_raised", "st_deviation")
ANSWERS = (
    *("heart_attack", "arrival_route", "reperfusion", "angiography", "discharge_status"),
    *(f"{key}_at_discharge" for key in ("aspirin", "p2y12", "statin", "beta_blocker", "ace_inhibitor_arb")),
)


def _admissions() -> Any:
    """A row per admission, with a column per variable. A blank answer is "", and a blank number null."""
    minutes = Round(Func("text", function="julianday", output_field=FloatField()) * 1440)
    values: dict[str, Any] = (
        dict.fromkeys(TIMES, minutes)
        | dict.fromkeys(NUMBERS, "value")
        | dict.fromkeys(FLAGS, Case(When(text="yes", then=1.0), When(text="no", then=0.0)))
        | {"killip_class": Cast("text", FloatField())}
    )
    columns = {key: Max(value, filter=Q(variable=key)) for key, value in values.items()}
    is_stemi = Max(Case(When(variable="heart_attack", text="stemi", then=1.0)))
    columns["st_deviation"] = Coalesce(columns["st_deviation"], is_stemi)
    columns |= {key: Max("text", filter=Q(variable=key), default="") for key in ANSWERS}
    return Revision.objects.filter(variable__in=columns).values("patient", "encounter").annotate(**columns)


def _one_of(key: str, *codes: str) -> tuple[Q, Q]:
    """Whether it surely is, and whether it may be."""
    return Q(**{f"{key}__in": codes}), Q(**{f"{key}__in": [*codes, ""]})


def _within(start: str, end: str, minutes: int) -> tuple[Q, Q]:
    """Met, and missed."""
    return Q(**{f"{end}__lte": F(start) + minutes}), Q(**{f"{end}__gt": F(start) + minutes})


def by_orm() -> Figures:
    stemi, direct = (
        _one_of("heart_attack", "stemi"),
        _one_of("arrival_route", "ambulance", "self", "inpatient"),
    )
    pci, home = _one_of("reperfusion", "primary_pci"), _one_of("discharge_status", "home", "care")
    low_lvef = Q(lvef__lt=40), Q(lvef__lt=40) | Q(lvef__isnull=True)

    def allowed(key: str) -> tuple[Q, Q]:
        return _one_of(key, "yes", "no", "")

    def medicine(name: str, *conditions: tuple[Q, Q]) -> Any:
        key = f"{name}_at_discharge"
        return [home, allowed(key), *conditions], (Q(**{key: "yes"}), Q(**{key: "no"}))

    in_time, late = _within("arrived_at", "angiography_at", 72 * 60)
    indicators = {
        "door_to_wire_60": ([stemi, pci, direct], _within("arrived_at", "wire_at", 60)),
        "door_to_wire_90": ([stemi, pci, direct], _within("arrived_at", "wire_at", 90)),
        "call_to_wire_150": (
            [stemi, pci, _one_of("arrival_route", "ambulance")],
            _within("call_at", "wire_at", 150),
        ),
        "door_to_needle_30": (
            [stemi, _one_of("reperfusion", "lysis"), direct],
            _within("arrived_at", "lysis_at", 30),
        ),
        "angiography_72h": (
            [_one_of("heart_attack", "nstemi"), allowed("angiography")],
            (in_time, late | Q(angiography="no")),
        ),
        **{f"{name}_at_discharge": medicine(name) for name in ("aspirin", "p2y12", "statin")},
        "beta_blocker_low_lvef": medicine("beta_blocker", low_lvef),
        "ace_inhibitor_low_lvef": medicine("ace_inhibitor_arb", low_lvef),
    }
    totals: dict[str, Any] = {"admissions": Count("patient")}
    for key, (conditions, (met, missed)) in indicators.items():
        surely, maybe = (Q(*each) for each in zip(*conditions, strict=True))
        tests = {"met": surely & met, "missed": surely & missed, "maybe": maybe}
        totals |= {f"{key}_{name}": Count("patient", filter=test) for name, test in tests.items()}
    log_odds = sum(weight * F(key) for key, weight in grace.COEFFICIENTS.items()) + grace.INTERCEPT
    risk, has_left = 1.0 / (1.0 + Exp(-1.0 * log_odds)), Q(discharge_status__gt="")
    found = _admissions().aggregate(
        **totals,
        scored=Count(risk, filter=has_left),
        deaths=Count(risk, filter=Q(discharge_status="died")),
        expected=Sum(risk, filter=has_left),
    )
    figures: Figures = {"in_hospital": (found["scored"], found["deaths"], found["expected"])}
    for key in indicators:
        met, missed, maybe = (found[f"{key}_{name}"] for name in ("met", "missed", "maybe"))
        figures[key] = (met, missed, maybe - met - missed, found["admissions"] - maybe)
    return figures


def _ours(threads: int) -> Figures:
    start_uncached(threads)
    with open_audit(Gate.operator().scope(None, Use.CHARTS)) as audit:
        summary = summarise(audit)
    return {
        "in_hospital": tuple(summary["in_hospital"][name] for name in ("scored", "deaths", "expected"))
    } | {
        each["key"]: (each["met"], each["missed"], each["unknown"], each["excluded"])
        for each in summary["indicators"]
    }


def compare(cores: int) -> tuple[float, float, float, bool]:
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    (peer_seconds, expected), (seconds, found) = best_of_three(by_orm), best_of_three(_ours, cores)
    is_same = all(
        math.isclose(theirs, ours)
        for key, row in expected.items()
        for theirs, ours in zip(row, found[key], strict=True)
    )
    return peer_seconds, seconds, best_of_three(_ours, 1)[0], is_same
