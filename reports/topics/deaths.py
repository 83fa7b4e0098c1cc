"""The Deaths and causes page: causes of death, case fatality and survival curves."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import BLUE, VERMILION
from core.charts.document import Finding, Section, Stat
from core.statistics.estimate import Estimate
from core.statistics.survival import kaplan_meier
from patients.records.dates import DAYS_PER_YEAR
from patients.records.entries import DEATH_CAUSES, SEXES
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies import fatality
from reports.tallies.tally import Cell, Tally, column, in_words, percentage, shown
from reports.tallies.totals import BY_CAUSE, TOTALS
from reports.topics import outcomes
from reports.topics.findings import FEWEST_EVENTS

# A curve is drawn at these days, so that its size does not grow with the number of patients.
CURVE_DAYS = sorted(
    {0, 1, 3, 7, 14, 30, *(round(months * DAYS_PER_YEAR / 12 - 0.01) for months in range(2, 121))}
)
TABLE_DAYS = {
    30: "30 days",
    365: "1 year",
    730: "2 years",
    1096: "3 years",
    1826: "5 years",
    3652: "10 years",
}


def windows(figures: Figures) -> dict[str, Tally]:
    """A release leaves out 28 days, which would differ from 30 by only a few patients."""
    days = {"28 days": 28, "30 days": 30, "1 year": 365}
    within = {
        label: fatality.case_fatality(n) for label, n in days.items() if n > 28 or not figures.is_release
    }
    return {"In hospital": fatality.IN_HOSPITAL} | within


def _causes(figures: Figures, focus: Focus) -> Chart:
    cells, deaths = figures.cells(BY_CAUSE), figures.total(TOTALS)["deaths"]
    causes = list(DEATH_CAUSES) if deaths != 0 else []
    labels, own = [DEATH_CAUSES[cause] for cause in causes], [cells[cause,] for cause in causes]
    shares = Series("Share of deaths (%)", [percentage(cell["patients"], deaths) for cell in own])
    return Chart.of(
        "Causes of death",
        f"Of {in_words(deaths)} deaths, with 95% intervals."
        + outcomes.lacking((cells["unknown",]["patients"], "the cause")),
        {"Cause": labels, "Deaths": column(own, "patients"), shares.name: shares.values},
        Plot([shares], labels, y=Axis(shares.name), links=[focus.patients("deaths", c) for c in causes]),
    )


def _fatality(figures: Figures) -> Chart:
    totals = {name: figures.cells(tally).get((), Cell()) for name, tally in windows(figures).items()}
    labels = [name for name, cell in totals.items() if cell["patients"] != 0]
    cells = [totals[name] for name in labels]
    shares = Series("Fatality (%)", [cell.share("deaths", "survival_known") for cell in cells], VERMILION)
    return Chart.of(
        "Deaths after a heart attack",
        "From any cause, of the heart attacks whose outcome is known. "
        "Those too recent for a window are left out."
        + (" So are those that came before the chosen result." if figures.narrowing.grades else ""),
        {
            "Within": labels,
            "Heart attacks": column(cells, "patients"),
            "Outcome unknown": [shown(cell.lacking("survival_known")) for cell in cells],
            "Outcome known": column(cells, "survival_known"),
            "Deaths": column(cells, "deaths"),
            shares.name: shares.values,
        },
        Plot([shares], labels, y=Axis(shares.name)),
    )


class Curve(NamedTuple):
    days: list[int]
    at_risk: list[float]
    alive: list[Estimate]

    def on(self, day: int) -> Estimate:
        """Not available beyond the longest follow-up."""
        if not self.days or day > self.days[-1]:
            return Estimate()
        passed = bisect_right(self.days, day)
        return Estimate.of(self.alive[passed - 1] if passed else Estimate(1), 100)

    def at_risk_on(self, day: int) -> int:
        return round(next((n for until, n in zip(self.days, self.at_risk, strict=True) if until >= day), 0))


def _curve(steps: list[tuple[int, float, float]]) -> Curve:
    """From (day, at risk, deaths)."""
    return Curve(
        [step[0] for step in steps], [step[1] for step in steps], kaplan_meier(step[1:] for step in steps)
    )


def survival_curve(figures: Figures, sex: str) -> Curve:
    ends = {day: cell for (of, day), cell in figures.cells(fatality.SURVIVAL_DAYS).items() if of == sex}
    steps, remaining = [], sum(cell["patients"] for cell in ends.values())
    for day in sorted(ends):
        steps.append((day, remaining, ends[day]["deaths"]))
        remaining -= ends[day]["patients"]
    return _curve(steps)


def _life_table(figures: Figures) -> Curve:
    """It ends where a count is first hidden."""
    cells = figures.cells(fatality.LIFE_TABLE)
    steps = [(day, cells[day,]["at_risk"], cells[day,]["deaths"]) for day in fatality.LIFE_TABLE_DAYS[1:]]
    return _curve([*takewhile(lambda step: step[1] and step[2] is not None and step[2] <= step[1], steps)])


def _survival(figures: Figures) -> Chart:
    days: Sequence[int]
    if figures.is_release:
        method, days, curves = "A life table", fatality.LIFE_TABLE_DAYS, {"all": _life_table(figures)}
    else:
        method, days = "Kaplan-Meier", CURVE_DAYS
        curves = {sex: survival_curve(figures, sex) for sex in SEXES}
    curves = {group: curve for group, curve in curves.items() if curve.days}
    days = [day for day in days if any(day <= curve.days[-1] for curve in curves.values())]
    series = [
        Series(
            group.capitalize(),
            [curve.on(day) if day in TABLE_DAYS else Estimate(curve.on(day).value) for day in days],
            outcomes.SEX_COLOURS.get(group, BLUE),
            "line" if figures.is_release else "steps",
            is_dashed=group == "male",
            x=[round(day / DAYS_PER_YEAR, 3) for day in days],
            captions=[f"Day {day:,}" for day in days],
        )
        for group, curve in curves.items()
    ]
    followed = sum(curve.at_risk_on(0) for curve in curves.values())
    listed = [day for day in TABLE_DAYS if day in days]
    table: dict[str, Sequence[Any]] = {"After": [TABLE_DAYS[day] for day in listed]}
    for group, curve in curves.items():
        table[f"{group.capitalize()}, at risk"] = [curve.at_risk_on(day) for day in listed]
        table[f"{group.capitalize()}, alive (%)"] = [curve.on(day) for day in listed]
    return Chart.of(
        "Survival after a first heart attack",
        f"{method}, of {followed:,} patients whose heart attack and survival are dated, with 95% intervals.",
        table,
        Plot(series, x=Axis("Years since the heart attack"), y=Axis("Alive (%)")),
        is_wide=True,
    )


def _cardiac_share(figures: Figures) -> list[Finding]:
    cells = figures.cells(BY_CAUSE)
    deaths = {cause: cells[cause,]["patients"] for cause in DEATH_CAUSES if cause != "unknown"}
    if None in deaths.values() or (known := sum(deaths.values())) < FEWEST_EVENTS:
        return []
    share = percentage(deaths["mi"] + deaths["other_cardiac"], known)
    return [
        Finding(
            f"Heart disease caused {share.value:.0f}% of the deaths whose cause is known.",
            f"Of {known:,} such deaths ({share.range}%). A heart attack caused {deaths['mi']:,}.",
        )
    ]


def build(figures: Figures, focus: Focus) -> Section:
    total, uncaused = figures.total(TOTALS), figures.cells(BY_CAUSE)["unknown",]["patients"]
    cardiac = Estimate() if uncaused and uncaused == total["deaths"] else total.rate("cardiac_deaths")
    caveat = f"{uncaused:,} deaths have no known cause" if uncaused else ""
    stats = [
        outcomes.rate_stat("Death rate, any cause", total.rate(), total),
        outcomes.rate_stat("From heart disease", cardiac, total)._replace(latest=caveat),
    ]
    causes = _causes(figures, focus)
    found = _cardiac_share(figures)
    if figures.cohort.landmark_days or figures.cohort.hindsight(figures.catalogue):
        reason = "These patients had to live long enough to be chosen, so it would be too low."
        return Section([causes], [*stats, Stat("Fatality", "not shown", reason)], findings=found)
    for label, days in (("30-day fatality", 30), ("One-year fatality", 365)):
        cell = figures.total(fatality.case_fatality(days))
        share = cell.share("deaths", "survival_known")
        note = f"of {in_words(cell['survival_known'])} heart attacks ({share.range})" if share.range else ""
        stats.append(Stat(label, f"{share.short}%" if note else share.short, note))
    return Section([causes, _fatality(figures), _survival(figures)], stats, findings=found)
