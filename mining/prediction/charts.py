"""The charts of a model card, and of a patient's risk over time."""

from typing import Any

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import BLUE, GREY, VERMILION
from core.statistics.estimate import Estimate
from mining.models import Prediction
from mining.prediction.wording import as_percent

MOST_PREDICTORS = 12


def _percentages(shares: list[float]) -> list[float]:
    return [round(100 * share, 2) for share in shares]


def _guide(name: str, x: list[float], values: list[float]) -> Series:
    return Series(name, values, GREY, "guide", x, is_dashed=True)


def card_charts(card: dict[str, Any]) -> list[Chart]:
    tested = f"{card['overall']['patients']:,} patients, each scored by a model that had not seen them."
    return [*risk_charts(card, tested), _influence(card["predictors"])]


def risk_charts(figures: dict[str, Any], tested: str) -> list[Chart]:
    return [
        _calibration(figures["calibration"], tested),
        _roc(figures["roc"], tested),
        _decision(figures["decision"], tested),
    ]


def _calibration(groups: list[dict[str, Any]], tested: str) -> Chart:
    expected = _percentages([group["expected"] for group in groups])
    observed = [[group["observed"][end] for end in ("value", "low", "high")] for group in groups]
    top = max(*expected, *(100 * high for *_, high in observed))
    rates = [Estimate.of(rate, 100) for rate in observed]
    series = [
        _guide("Perfect", [0, top], [0, top]),
        Series("Groups of patients, with 95% interval", rates, BLUE, "points", expected),
    ]
    return Chart(
        "Calibration: do the risks come true?",
        tested,
        ["Predicted", "Patients", "Observed", "95% from", "to"],
        [
            [as_percent(group["expected"]), group["patients"], *map(as_percent, found)]
            for group, found in zip(groups, observed, strict=True)
        ],
        Plot(series, x=Axis("Predicted risk", "%"), y=Axis("Observed rate", "%")),
    )


def _roc(curve: dict[str, list[float]], tested: str) -> Chart:
    false, true = curve["false_positive_rate"], curve["sensitivity"]
    x, y = Axis("Non-events flagged (1 − specificity)", "%"), Axis("Events flagged (sensitivity)", "%")
    model = Series("This model", _percentages(true), BLUE, "curve", _percentages(false))
    return Chart(
        "ROC curve: does it tell patients apart?",
        tested,
        [x.title, y.title],
        [[f"{share:.1%}" for share in point] for point in zip(false, true, strict=True)],
        Plot([_guide("Chance", [0, 100], [0, 100]), model], x=x, y=y),
    )


def _decision(curve: dict[str, list[float]], tested: str) -> Chart:
    thresholds = _percentages(curve["threshold"])
    model, everyone = ([round(100 * gain, 1) for gain in curve[name]] for name in ("model", "everyone"))
    top = max(*model, *everyone, 0.1)
    return Chart(
        "Decision curve: is it better than flagging all or none?",
        tested,
        ["Threshold", "This model", "Flag everyone"],
        list(zip(map(as_percent, curve["threshold"]), model, everyone, strict=True)),
        Plot(
            [
                _guide("Flag nobody", thresholds, [0] * len(thresholds)),
                Series("Flag everyone", everyone, VERMILION, "curve", thresholds, is_dashed=True),
                Series("This model", model, BLUE, "curve", thresholds),
            ],
            x=Axis("Risk from which a patient is flagged", "%"),
            y=Axis("Net benefit per 100 patients", limits=[-top / 6, top * 1.1]),
        ),
    )


def _influence(predictors: list[dict[str, Any]]) -> Chart:
    shown = [predictor for predictor in predictors if predictor["influence"]][:MOST_PREDICTORS]
    return Chart(
        "What moves the risk most",
        f"The table lists all {len(predictors)} predictors. One that repeats others gets little influence.",
        ["Finding", "Influence", "Weight", "Recorded for"],
        [[one["name"], one["influence"], one["weight"], f"{one['recorded']:.0%}"] for one in predictors],
        Plot(
            [Series("Influence", [one["influence"] for one in shown])],
            [one["name"] for one in shown],
            y=Axis("Usual change in log-odds"),
            is_sideways=True,
        ),
    )


def history_chart(history: list[Prediction]) -> Chart | None:
    if len(history) < 2:
        return None
    points = [(one.risk, one.low, one.high) for one in history]
    is_calendar = history[0].when.date is not None
    days = [str(one.when.date) if is_calendar else one.day for one in history]
    return Chart(
        "Risk over past visits",
        f"This model on what was known at each of {len(history)} visits, with 95% intervals.",
        ["Visit", "Risk", "95% from", "to"],
        [[str(one.when), *map(as_percent, point)] for one, point in zip(history, points, strict=True)],
        Plot(
            [Series("Risk", [Estimate.of(point, 100) for point in points], BLUE, "line", days)],
            x=Axis(is_dates=True) if is_calendar else Axis("Days since entry"),
            y=Axis("Risk", "%", limits=[0, 105 * max(high for *_, high in points)]),
            fixed_height=220,
        ),
    )
