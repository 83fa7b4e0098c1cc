"""Confidence curves, and the short answer at the top of the page."""

from functools import partial
from typing import Any

from django.http import HttpRequest

from core.charts.chart import BLUE, GREY, VERMILION, Chart
from mining.analyses.episodes.vocabulary import event_names
from mining.analyses.kind import Pattern
from mining.analyses.wording import UNITS, unit_for
from mining.models import Analysis
from patients.catalogue.current import current_catalogue

LEADING = 5


def present(request: HttpRequest, analysis: Analysis, patterns: list[Pattern]) -> dict[str, Any]:
    for pattern in patterns:
        # The template calls it, so only the curves of one page are made.
        pattern["chart"] = partial(curve_chart, pattern)
    singles = [pattern for pattern in analysis.patterns if pattern["sort"] == "single"]
    sections = [
        section | {"leading": [each for each in singles if each["episode"][-1] == section["event"]][:LEADING]}
        for section in analysis.summary["sections"]
        if "events" in section
    ]
    return {"sections": sections, "events": event_names(current_catalogue())}


def curve_chart(pattern: Pattern) -> Chart:
    unit = unit_for(pattern["curve"][-1][0])
    rows = [
        [round(days / UNITS[unit], 2), cases, seen, round(100 * cases / seen, 1), round(100 * base_rate, 1)]
        for days, cases, seen, base_rate in pattern["curve"]
    ]
    windows, _, _, shares, base_rates = (list(column) for column in zip(*rows, strict=True))
    hover = {"hovertemplate": f"%{{y}}% within %{{x}} {unit}s<extra></extra>"}
    traces: list[dict[str, Any]] = [
        {"name": "After this", "x": windows, "y": shares, "mode": "lines", "line": {"color": BLUE}} | hover,
        {
            "name": "Base rate",
            "x": windows,
            "y": base_rates,
            "mode": "lines",
            "line": {"color": GREY, "dash": "dash"},
        }
        | hover,
    ]
    if pattern["sort"] == "sequence":
        best = {
            "x": [round(pattern["window_days"] / UNITS[unit], 2)],
            "y": [round(100 * pattern["confidence"], 1)],
        }
        label = {
            "text": ["Best window"],
            "textposition": "bottom right",
            "showlegend": False,
            "cliponaxis": False,
        }
        marker = {"color": VERMILION, "size": 11, "symbol": "diamond"}
        traces.append({"mode": "markers+text", "marker": marker} | label | best | hover)
    return Chart(
        "Share followed by the event",
        traces,
        [f"Window ({unit}s)", "Cases", "Out of", "Share (%)", "Base rate (%)"],
        rows,
        {
            "xaxis": {"title": {"text": f"Window ({unit}s)"}, "rangemode": "tozero"},
            "yaxis": {"ticksuffix": "%", "rangemode": "tozero"},
            "margin": {"t": 30},
        },
        height=210,
    )
