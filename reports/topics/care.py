"""A release's page on the quality of care: the indicators, and deaths against those expected."""

from typing import Any

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import BLUE, GREEN
from core.charts.document import Section
from core.statistics.estimate import WITHHELD
from reports.audit.comparison import SOME_ARE_HIDDEN, compare_deaths
from reports.audit.engine import ALL
from reports.audit.indicators import GROUPS
from reports.audit.released import ReleasedAudit
from reports.figures import Figures
from reports.focus import Focus

YEARS_SHOWN = 3


def _group(released: ReleasedAudit, group: str) -> Chart:
    indicators = [each for each in ALL if each.group == group]
    shown = {each: counts for each in indicators if (counts := released.pooled(each.key)) and counts.judged}
    table: dict[str, list[Any]] = {
        "Indicator": [each.name for each in shown],
        "Met or missed": [counts.judged for counts in shown.values()],
        "Met, %": [counts.rate for counts in shown.values()],
        "Target, %": [each.target for each in shown],
    }
    for year in released.years[-YEARS_SHOWN:]:
        in_year = [released.in_years(each.key, [year]) for each in shown]
        if any(in_year):
            mark = " (so far)" if year == released.years[-1] else ""
            table[f"{year}{mark}, %"] = [counts.rate if counts else WITHHELD for counts in in_year]
    series = [
        Series("Met", table["Met, %"], BLUE, "points"),
        Series("Target", table["Target, %"], GREEN, "points", is_dashed=True),
    ]
    note = "How often this care was given, in all hospitals and years, where known. The targets are defaults."
    if hidden := len(indicators) - len(shown):
        note += (
            f" Indicators hidden, as only a few patients were eligible, met them or missed them: {hidden}."
        )
    plot = Plot(series, table["Indicator"], y=Axis("Met", "%", (0, 104)), is_sideways=True)
    return Chart.of(group, note, table, plot)


def build(figures: Figures, focus: Focus) -> Section:
    released = ReleasedAudit(figures)
    charts = [_group(released, group) for group in GROUPS]
    for at_30_days, when in ((False, "in hospital"), (True, "within 30 days")):
        chart = compare_deaths(*released.deaths(at_30_days=at_30_days)).chart(
            f"Deaths {when}, against those expected",
            f"Expected deaths allow for how ill each patient was on arrival. {SOME_ARE_HIDDEN} Staff find "
            "their own hospital's exact figure in the audit of care.",
            {},
            {},
        )
        charts += [chart] if chart.rows else []
    return Section([chart for chart in charts if chart.rows] or [Chart("Quality of care", "", [], [])])
