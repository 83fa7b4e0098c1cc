"""Confidence curves, and the short answer at the top of the page."""

from typing import Any

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import BLUE, GREY, VERMILION
from mining.analyses.blocks import Pattern
from mining.analyses.episodes.vocabulary import event_names, word_episode
from mining.analyses.kind import ResultPage
from mining.analyses.wording import UNITS, unit_for
from patients.catalogue.current import current_catalogue

LEADING = 5


def present(page: ResultPage) -> dict[str, Any]:
    for pattern in page.patterns:
        pattern["chart"] = curve_chart(pattern)
    leading = page.analysis.pattern_rows.filter(figures__sort="single").as_dicts()
    singles = [pattern | word_episode(page.analysis.summary, pattern) for pattern in leading]
    sections = [
        section | {"leading": [each for each in singles if each["episode"][-1] == section["event"]][:LEADING]}
        for section in page.analysis.summary["sections"]
        if "events" in section
    ]
    return {"sections": sections, "events": event_names(current_catalogue(page.analysis.hospital_id))}


def curve_chart(pattern: Pattern) -> Chart:
    unit = unit_for(pattern["curve"][-1][0])
    rows = [
        [round(days / UNITS[unit], 2), cases, seen, round(100 * cases / seen, 1), round(100 * base_rate, 1)]
        for days, cases, seen, base_rate in pattern["curve"]
    ]
    windows, _, _, shares, base_rates = (list(column) for column in zip(*rows, strict=True))
    within = [f"Within {window:g} {unit}s" for window in windows]
    series = [
        Series("After this", shares, BLUE, "curve", windows, captions=within),
        Series("Base rate", base_rates, GREY, "curve", windows, captions=within, is_dashed=True),
    ]
    if pattern["sort"] == "sequence":
        window, share = round(pattern["window_days"] / UNITS[unit], 2), round(100 * pattern["confidence"], 1)
        series.append(Series("Best window", [share], VERMILION, "points", [window], is_dashed=True))
    x = Axis(f"Window ({unit}s)", limits=[0, 1.03 * windows[-1]])
    return Chart(
        "Share followed by the event",
        "",
        [x.title, "Cases", "Out of", "Share (%)", "Base rate (%)"],
        rows,
        Plot(series, x=x, y=Axis(suffix="%"), fixed_height=210),
    )
