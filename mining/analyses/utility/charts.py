"""The pictures of a utility analysis."""

from typing import Any

from django.http import HttpRequest

from core.charts.chart import BLUE, VERMILION, Chart, plain
from hospitals.gate import Use
from hospitals.workplace import gate_of
from mining.analyses.kind import Pattern
from mining.models import Analysis

MOST_IN_COMMON = 6


def present(request: HttpRequest, analysis: Analysis, patterns: list[Pattern]) -> dict[str, Any]:
    summary = analysis.summary
    own_hospitals = [hospital.pk for hospital in gate_of(request).workplaces(Use.RECORDS)]
    return {
        "charts": [_commonest(summary), _overlap(summary)] if summary["commonest"] else [],
        "in_common": _in_common(summary),
        "may_name_patients": analysis.hospital_id in own_hospitals,
    }


def _in_common(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """Of the commonest findings, those whose share most exceeds that in the other patients."""
    events, others = summary["events"], summary["patients"] - summary["events"]
    findings = [
        {"name": name, "share": had / events, "others": rest / others}
        for name, had, rest in summary["commonest"]
        if rest is not None and had * others > rest * events
    ]
    return sorted(findings, key=lambda finding: finding["others"] - finding["share"])[:MOST_IN_COMMON]


def _share(count: int | None, total: int) -> float | None:
    return round(100 * count / total, 1) if count is not None and total else None


def _commonest(summary: dict[str, Any]) -> Chart:
    events, others = summary["events"], summary["patients"] - summary["events"]
    rows = [
        [name, had, _share(had, events), rest, _share(rest, others)]
        for name, had, rest in summary["commonest"]
    ]
    names = [plain(row[0]) for row in rows]
    bars = {"type": "bar", "orientation": "h", "y": names, "hovertemplate": "%{y}: %{x}%"}
    return Chart(
        "The commonest findings",
        [
            bars | {"name": "Had the event", "x": [row[2] for row in rows], "marker": {"color": VERMILION}},
            bars
            | {
                "name": "Did not",
                "x": [row[4] for row in rows],
                "marker": {"color": "#b9c4d3"},
            },
        ],
        ["Finding", "With the event", "% of them", "Without", "% of them"],
        rows,
        {"yaxis": {"autorange": "reversed", "dtick": 1, "ticksuffix": " "}, "xaxis": {"ticksuffix": "%"}},
        f"Share of the {events:,} patients who had {summary['event']}, and of the {others:,} who did not. "
        "A finding that nobody measured counts as absent.",
        height=440,
    )


def _overlap(summary: dict[str, Any]) -> Chart:
    counts = summary["overlap"]
    names = [name for name, *_ in summary["commonest"][: len(counts)]]
    numbers = [str(number) for number in range(1, len(names) + 1)]
    heatmap = {
        "type": "heatmap",
        "x": numbers,
        "y": [f"{plain(name)}  {number}" for number, name in zip(numbers, names, strict=True)],
        "z": [[_share(count, summary["events"]) for count in row] for row in counts],
        "texttemplate": "%{z:.0f}",
        "hovertemplate": "%{y} and %{x}: %{z}%<extra></extra>",
        "colorscale": [[0, "#f4f8fc"], [1, BLUE]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    return Chart(
        "How they overlap",
        [heatmap],
        ["Patients with both", *names],
        [[name, *row] for name, row in zip(names, counts, strict=True)],
        {
            "yaxis": {"autorange": "reversed", "showgrid": False},
            "xaxis": {"type": "category", "side": "top", "showgrid": False},
        },
        f"Percentage of the {summary['events']:,} patients with the event who had both findings. "
        "The columns are the same findings, by number.",
        height=440,
    )
