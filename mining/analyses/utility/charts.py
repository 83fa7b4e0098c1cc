"""The pictures of a utility analysis."""

from typing import Any

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import LIGHT_GREY, VERMILION
from mining.analyses.kind import ResultPage
from mining.analyses.wording import had

MOST_IN_COMMON = 6
WEIGHTS = {
    "catalogue": "Set in the catalogue",
    "learned": "Learned from the Naive Bayes evidence for this event",
}


def present(page: ResultPage) -> dict[str, Any]:
    summary = page.analysis.summary
    return {
        "charts": [_commonest(summary), _overlap(summary)] if summary["commonest"] else [],
        "weights": WEIGHTS.get(summary["weights"], summary["weights"]),
        "in_common": _in_common(summary),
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


def _share(count: int | None, total: int, digits: int = 1) -> float | None:
    return round(100 * count / total, digits) if count is not None and total else None


def _commonest(summary: dict[str, Any]) -> Chart:
    events, others = summary["events"], summary["patients"] - summary["events"]
    rows: list[list[Any]] = [
        [name, cases, _share(cases, events), rest, _share(rest, others)]
        for name, cases, rest in summary["commonest"]
    ]
    series = [
        Series("Had the event", [row[2] for row in rows], VERMILION),
        Series("Did not", [row[4] for row in rows], LIGHT_GREY),
    ]
    return Chart(
        "The commonest findings",
        f"Share of the {events:,} patients who {had(summary['event'])}, and of the {others:,} who did not. "
        "A finding that nobody measured counts as absent.",
        ["Finding", "With the event", "% of them", "Without", "% of them"],
        rows,
        Plot(series, [row[0] for row in rows], y=Axis(suffix="%"), is_sideways=True, fixed_height=440),
    )


def _overlap(summary: dict[str, Any]) -> Chart:
    counts = summary["overlap"]
    names = [name for name, *_ in summary["commonest"][: len(counts)]]
    numbers = [str(number) for number in range(1, len(names) + 1)]
    series = [
        Series(
            f"{name}  {number}",
            [_share(n, summary["events"], 0) for n in row],
            shape="heatmap",
            captions=names,
        )
        for number, name, row in zip(numbers, names, counts, strict=True)
    ]
    return Chart(
        "How they overlap",
        f"Percentage of the {summary['events']:,} patients with the event who had both findings. "
        "The columns are the same findings, by number.",
        ["Patients with both", *names],
        [[name, *row] for name, row in zip(names, counts, strict=True)],
        Plot(series, numbers, y=Axis(suffix="%"), fixed_height=440),
    )
