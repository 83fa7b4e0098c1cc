"""The Year page: outcomes by year, quarter or month, and whether the death rate is falling."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.utils import timezone

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import GREEN, GREY, PURPLE, VERMILION
from core.charts.document import Section, Stat
from core.statistics.estimate import Estimate
from core.statistics.rates import poisson_ratio
from core.statistics.regression import yearly_rate_ratio
from patients.records.dates import date_of
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.follow_up import FIVE_YEARS, TEN_YEARS, Period, follow_up, period_label
from reports.tallies.tally import Cell, Cells
from reports.topics import outcomes

YEARS_OF_TREND = 10
# Deaths are heard of at once and survivors about yearly, so the latest years' rates run high.
UNSETTLED_YEARS = 2
FEWEST_DEATHS = 20


def _within(figures: Figures, focus: Focus) -> Period | None:
    return Period.named(focus.period) if focus.period and not figures.is_release else None


def counts(figures: Figures, focus: Focus) -> Chart:
    within = _within(figures, focus)
    cells = figures.cells(follow_up(by_period=True, within=within))
    periods = cells.by_key()
    labels = [period_label(period, within) for period in periods]
    unit = "year" if within is None else {12: "quarter", 3: "month"}[within.months]
    links = [
        focus.patients("year", period, period=focus.period)
        if period is None or unit == "month" or figures.is_release
        else focus.link("year", period=label)
        for period, label in zip(periods, labels, strict=True)
    ]
    return Chart.of(
        f"Heart attacks and deaths by {unit}" + (f", {within}" if within else ""),
        outcomes.denominator(figures, (cells[None,]["patients"], "calendar dates")),
        {unit.capitalize(): labels} | outcomes.columns(periods.values()),
        outcomes.outcome_plot(labels, periods.values(), links, ends_with_unknown=None in periods),
        is_wide=True,
    )


def _lines(
    periods: dict[Any, Cell], within: Period | None, series: list[Series], title: str, links: Sequence[str]
) -> Plot:
    labels, is_thin = [period_label(period, within) for period in periods], outcomes.thin(periods.values())
    series = [replace(line, shape="line", is_thin=is_thin) for line in series]
    return Plot(series, labels, y=Axis(title), links=links, ends_with_unknown=None in periods)


def _death_rates(
    figures: Figures, within: Period | None, periods: dict[Any, Cell], links: Sequence[str]
) -> Chart:
    edges = outcomes.standard_bands(figures)
    by_age = figures.cells(follow_up(edges=edges, by_period=True, within=within))
    by_period = Cells(((period, band), cell) for (band, period), cell in by_age.items())
    adjusted, bands = outcomes.standardised(by_period, list(periods), edges)
    series = [
        Series("Crude", [cell.rate() for cell in periods.values()], GREEN),
        Series("Age-standardised", adjusted, PURPLE, is_dashed=True),
    ]
    if figures.comparison and not within:
        pooled = figures.comparison.cells(follow_up(by_period=True))
        series.append(Series("All hospitals, crude", [pooled[period,].rate() for period in periods], GREY))
    plot = _lines(periods, within, series, outcomes.RATE, links)
    return Chart.of(
        "Death rate, crude and age-standardised",
        f"Deaths from any cause among registered patients, with 95% intervals. {bands} "
        "The latest rate runs high until the survivors have been seen again.",
        {"Period": plot.labels} | outcomes.rate_columns(periods.values(), series),
        plot,
        is_wide=True,
    )


def build(figures: Figures, focus: Focus) -> Section:
    within, first = _within(figures, focus), counts(figures, focus)
    periods = figures.cells(follow_up(by_period=True, within=within)).by_key()
    shares = Series(outcomes.ATTACK_SHARE, [cell.attack_share for cell in periods.values()], VERMILION)
    links = [focus.patients("year", period, period=focus.period, who="heart_attacks") for period in periods]
    plot = _lines(periods, within, [shares], shares.name, links)
    attacks = Chart.of(
        "Share of patients who had a heart attack",
        "Of those under observation in the period and followed for heart attacks, with 95% intervals.",
        {"Period": plot.labels, **outcomes.attack_columns(periods.values())},
        plot,
        is_wide=True,
    )
    levels = dict.fromkeys([focus.period[:4], focus.period] if within else [])
    trail = [("All years", focus.link("year")), *((name, focus.link("year", period=name)) for name in levels)]
    rates = _death_rates(figures, within, periods, first.plot.links if first.plot else [])
    # A release hides too many of the cells that these answers need.
    answers = [] if within or figures.is_release else [_trend(figures), _against_all_hospitals(figures)]
    return Section([first, rates, attacks], [answer for answer in answers if answer], trail)


def _verdict(ratio: Estimate, lower: str, higher: str, neither: str) -> str:
    return lower if (ratio.high or 1) < 1 else higher if (ratio.low or 1) > 1 else neither


def _trend(figures: Figures) -> Stat:
    last = timezone.localdate().year - UNSETTLED_YEARS
    cells = [
        (band, date_of(day).year, cell["timed_deaths"], cell["person_years"])
        for (band, day), cell in figures.cells(follow_up(edges=FIVE_YEARS, by_period=True)).items()
        if band is not None and day is not None and cell["person_years"] and date_of(day).year <= last
    ]
    label = "Is the death rate falling?"
    if not cells:
        return Stat(label, "Cannot be told", f"A trend needs ages and calendar dates from {last} or before.")
    last = max(year for _, year, _, _ in cells)
    cells = [cell for cell in cells if cell[1] > last - YEARS_OF_TREND]
    deaths = sum(cell[2] for cell in cells)
    span = f"{min(year for _, year, _, _ in cells)} to {last}"
    ratio = yearly_rate_ratio(cells) if deaths >= FEWEST_DEATHS else None
    if ratio is None:
        return Stat(label, "Too early to say", f"A trend needs {FEWEST_DEATHS} deaths over several years.")
    change, low, high = (f"{(number or 0) - 1:+.1%}".replace("-", "−") for number in ratio)
    return Stat(
        label,
        _verdict(Estimate.of(ratio), "Yes, it is falling", "No, it is rising", "No clear change"),
        f"{change} a year ({low} to {high}), allowing for age. From {deaths:,} deaths in {span}.",
    )


def _against_all_hospitals(figures: Figures) -> Stat | None:
    if not figures.comparison:
        return None
    tally, observed, expected = follow_up(edges=TEN_YEARS), 0, 0.0
    pooled = figures.comparison.cells(tally)
    for key, own in figures.cells(tally).items():
        # An age band that the release hides is left out on both sides.
        if pooled[key]["timed_deaths"] is not None and pooled[key]["person_years"]:
            observed += own["timed_deaths"]
            expected += own["person_years"] * pooled[key]["timed_deaths"] / pooled[key]["person_years"]
    if expected < 1:
        return None
    ratio = Estimate.of(poisson_ratio(observed, expected), decimals=2)
    return Stat(
        "How does it compare?",
        _verdict(
            ratio, "Lower than all hospitals", "Higher than all hospitals", "In line with all hospitals"
        ),
        f"{observed:,} deaths, where the published rates for the same ages give {expected:,.0f}: "
        f"a ratio of {ratio}. Over all years; the published figures include this hospital.",
    )
