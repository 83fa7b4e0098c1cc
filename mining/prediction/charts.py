"""The charts of a model card, and of a patient's risk over time."""

from typing import Any

from core.charts.chart import BLUE, GREY, VERMILION, Chart, plain
from mining.models import Prediction
from mining.prediction.wording import as_percent

MOST_PREDICTORS = 12
_REFERENCE = {"mode": "lines", "line": {"color": GREY, "dash": "dash", "width": 1}, "hoverinfo": "skip"}


def _percent_axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "tickformat": "~%", "hoverformat": ".1%", **options}


def _error_bars(points: list[tuple[float, float, float]]) -> dict[str, Any]:
    return {
        "array": [high - value for value, _, high in points],
        "arrayminus": [value - low for value, low, _ in points],
        "thickness": 1,
        "width": 3,
    }


def card_charts(card: dict[str, Any]) -> list[Chart]:
    tested = f"{card['overall']['patients']:,} patients, each scored by a model that had not seen them."
    return [
        _calibration(card["calibration"], tested),
        _roc(card["roc"], tested),
        _decision(card["decision"], tested),
        _influence(card["predictors"]),
    ]


def _calibration(groups: list[dict[str, Any]], tested: str) -> Chart:
    expected = [group["expected"] for group in groups]
    observed = [tuple(group["observed"][end] for end in ("value", "low", "high")) for group in groups]
    top = max(*expected, *(high for *_, high in observed))
    return Chart(
        "Calibration: do the risks come true?",
        [
            {"x": [0, top], "y": [0, top], "name": "Perfect", **_REFERENCE},
            {
                "x": expected,
                "y": [value for value, *_ in observed],
                "error_y": _error_bars(observed),
                "name": "Groups of patients, with 95% interval",
                "mode": "markers",
                "marker": {"color": BLUE, "size": 8},
            },
        ],
        ["Predicted", "Patients", "Observed", "95% from", "to"],
        [
            [as_percent(group["expected"]), group["patients"], *map(as_percent, found)]
            for group, found in zip(groups, observed, strict=True)
        ],
        {"xaxis": _percent_axis("Predicted risk"), "yaxis": _percent_axis("Observed rate")},
        tested,
    )


def _roc(curve: dict[str, list[float]], tested: str) -> Chart:
    false, true = curve["false_positive_rate"], curve["sensitivity"]
    axes = ["Non-events flagged (1 − specificity)", "Events flagged (sensitivity)"]
    return Chart(
        "ROC curve: does it tell patients apart?",
        [
            {"x": [0, 1], "y": [0, 1], "name": "Chance", **_REFERENCE},
            {"x": false, "y": true, "name": "This model", "mode": "lines", "line": {"color": BLUE}},
        ],
        axes,
        [[f"{x:.1%}", f"{y:.1%}"] for x, y in zip(false, true, strict=True)],
        {"xaxis": _percent_axis(axes[0]), "yaxis": _percent_axis(axes[1])},
        tested,
    )


def _decision(curve: dict[str, list[float]], tested: str) -> Chart:
    thresholds = curve["threshold"]
    model, everyone = ([round(100 * gain, 1) for gain in curve[name]] for name in ("model", "everyone"))
    top = max(*model, *everyone, 0.1)
    dotted = {"color": VERMILION, "dash": "dot"}
    return Chart(
        "Decision curve: is it better than flagging all or none?",
        [
            {"x": thresholds, "y": [0] * len(thresholds), "name": "Flag nobody", **_REFERENCE},
            {"x": thresholds, "y": everyone, "name": "Flag everyone", "mode": "lines", "line": dotted},
            {"x": thresholds, "y": model, "name": "This model", "mode": "lines", "line": {"color": BLUE}},
        ],
        ["Threshold", "This model", "Flag everyone"],
        list(zip(map(as_percent, thresholds), model, everyone, strict=True)),
        {
            "xaxis": _percent_axis("Risk from which a patient is flagged"),
            "yaxis": {"title": {"text": "Net benefit per 100 patients"}, "range": [-top / 6, top * 1.1]},
        },
        tested,
    )


def _influence(predictors: list[dict[str, Any]]) -> Chart:
    shown = [predictor for predictor in predictors if predictor["influence"]][:MOST_PREDICTORS]
    names = [one["name"] if len(one["name"]) <= 28 else f"{one['name'][:27]}…" for one in shown]
    return Chart(
        "What moves the risk most",
        [
            {
                "type": "bar",
                "orientation": "h",
                "x": [one["influence"] for one in shown],
                "hovertext": [plain(one["name"]) for one in shown],
                "hoverinfo": "text+x",
            }
        ],
        ["Finding", "Influence", "Weight", "Recorded for"],
        [[one["name"], one["influence"], one["weight"], f"{one['recorded']:.0%}"] for one in predictors],
        {
            "xaxis": {"title": {"text": "Usual change in log-odds"}},
            "yaxis": {
                "autorange": "reversed",
                "tickvals": list(range(len(shown))),
                "ticktext": [f"{plain(name)} " for name in names],
                "showgrid": False,
                "zeroline": False,
            },
        },
        f"The table lists all {len(predictors)} predictors. One that repeats others gets a small weight.",
    )


def history_chart(history: list[Prediction]) -> Chart | None:
    if len(history) < 2:
        return None
    points = [(one.risk, one.low, one.high) for one in history]
    is_calendar = history[0].when.date is not None
    return Chart(
        "Risk over past visits",
        [
            {
                "x": [str(one.when.date) if is_calendar else one.day for one in history],
                "y": [risk for risk, *_ in points],
                "error_y": _error_bars(points),
                "mode": "lines+markers",
                "name": "Risk",
            }
        ],
        ["Visit", "Risk", "95% from", "to"],
        [[str(one.when), *map(as_percent, point)] for one, point in zip(history, points, strict=True)],
        {
            "xaxis": {} if is_calendar else {"title": {"text": "Days since entry"}},
            "yaxis": _percent_axis("Risk", rangemode="tozero"),
        },
        f"This model on what was known at each of {len(history)} visits, with 95% intervals.",
        height=220,
    )
