"""The Year page: outcomes by year, quarter or month, and whether the death rate is falling."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import GREEN, GREY, PURPLE, VERMILION
from core.charts.document import Finding, Section, Stat
from core.statistics.estimate import Estimate
from core.statistics.rates import poisson_ratio
from core.statistics.regression import yearly_rate_ratio
from patients.records.dates import date_of
from reports.figures import Figures
from reports.focus import Focus
from reports.narrowing import Period
from reports.tallies.follow_up import (
    FIVE_YEARS,
    TEN_YEARS,
    every_period,
    follow_up,
    months_in_parts_of,
    period_label,
    period_of,
)
from reports.tallies.tally import Cell, Cells
from reports.tallies.totals import TOTALS
from reports.topics import findings, outcomes

YEARS_OF_TREND = 10
# Deaths are heard of at once and survivors about yearly, so the latest years' rates run high.
UNSETTLED_YEARS = 2
FEWEST_DEATHS = 20
# Each answer to the page's two questions, and the same as a sentence that stands alone.
_TRENDS = {
    findings.LOWER: ("Yes, it is falling", "The death rate is falling."),
    findings.HIGHER: ("No, it is rising", "The death rate is rising."),
    findings.UNCLEAR: ("No clear change", "The death rate shows no clear change."),
}
_STANDINGS = {
    findings.LOWER: ("Lower than all hospitals", "The death rate is lower than in all hospitals together."),
    findings.HIGHER: (
        "Higher than all hospitals",
        "The death rate is higher than in all hospitals together.",
    ),
    findings.UNCLEAR: ("In line with all hospitals", "The death rate is in line with all hospitals."),
}
_CLAIMS = dict([*_TRENDS.values(), *_STANDINGS.values()])


def _within(figures: Figures) -> Period | None:
    """A chosen period is shown in its parts, which a release does not have."""
    return None if figures.is_release else figures.narrowing.period


def last_settled_year(figures: Figures) -> int:
    return figures.as_of.year - UNSETTLED_YEARS


def _undrawn_rates(figures: Figures, periods: dict[Any, Cell]) -> list[bool]:
    """The thin periods, and the unsettled years, which would look like a rise beside settled ones."""
    last, has_settled = last_settled_year(figures), _has_settled(figures, periods)
    return [
        is_thin or (has_settled and day is not None and date_of(day).year > last)
        for is_thin, day in zip(outcomes.thin(periods.values()), periods, strict=True)
    ]


def _has_settled(figures: Figures, periods: dict[Any, Cell]) -> bool:
    return any(day is not None and date_of(day).year <= last_settled_year(figures) for day in periods)


def _marked(figures: Figures, periods: dict[Any, Cell], plot: Plot) -> Plot:
    """Where all periods are unsettled their rates are drawn, but dashed and named as such."""
    if _has_settled(figures, periods) or not periods.keys() - {None}:
        return plot
    series = [  # Only the rates have `is_thin`.
        replace(line, name=f"{line.name} (not settled)", is_dashed=True) if line.is_thin else line
        for line in plot.series
    ]
    return replace(plot, series=series)


def counts(figures: Figures, focus: Focus) -> Chart:
    within = _within(figures)
    cells = figures.cells(follow_up(by_period=True, within=within))
    periods = every_period(cells, within)
    labels = [period_label(period, within) for period in periods]
    unit = {12: "year", 3: "quarter", 1: "month"}[months_in_parts_of(within)]
    links = [
        focus.patients("year", None)
        if day is None
        else outcomes.closer(figures, focus, replace(focus.narrowing, period=period_of(day, within)), cell)
        for day, cell in periods.items()
    ]
    undrawn = _undrawn_rates(figures, periods)
    plot = outcomes.outcome_plot(
        labels, periods.values(), links, ends_with_unknown=None in periods, is_thin=undrawn
    )
    return Chart.of(
        f"Heart attacks and deaths by {unit}" + (f", {within}" if within else ""),
        outcomes.denominator(figures, (cells[None,]["patients"], "calendar dates")),
        {unit.capitalize(): labels} | outcomes.columns(periods.values()),
        _marked(figures, periods, plot),
        is_wide=True,
    )


def _lines(
    periods: dict[Any, Cell], within: Period | None, series: list[Series], title: str, links: Sequence[str]
) -> Plot:
    labels, is_thin = [period_label(period, within) for period in periods], outcomes.thin(periods.values())
    series = [replace(line, shape="line", is_thin=line.is_thin or is_thin) for line in series]
    return Plot(series, labels, y=Axis(title), links=links, ends_with_unknown=None in periods)


def _death_rates(
    figures: Figures, within: Period | None, periods: dict[Any, Cell], links: Sequence[str]
) -> Chart:
    adjusted, bands = outcomes.standardised_by(figures, "period", list(periods), within)
    series = [
        Series("Crude", [cell.rate() for cell in periods.values()], GREEN),
        Series("Age-standardised", adjusted, PURPLE, is_dashed=True),
    ]
    if figures.comparison and not within:
        pooled = figures.comparison.cells(follow_up(by_period=True))
        series.append(Series("All hospitals, crude", [pooled[period,].rate() for period in periods], GREY))
    undrawn = _undrawn_rates(figures, periods)
    plot = _lines(periods, within, [replace(line, is_thin=undrawn) for line in series], outcomes.RATE, links)
    return Chart.of(
        "Death rate, crude and age-standardised",
        f"Deaths from any cause among registered patients, with 95% intervals. {bands} "
        f"Rates after {last_settled_year(figures)} run high until the survivors have been seen again.",
        {"Period": plot.labels} | outcomes.rate_columns(periods.values(), series),
        _marked(figures, periods, plot),
        is_wide=True,
    )


def build(figures: Figures, focus: Focus) -> Section:
    within, first = _within(figures), counts(figures, focus)
    periods = every_period(figures.cells(follow_up(by_period=True, within=within)), within)
    shares = Series(outcomes.ATTACK_SHARE, [cell.attack_share for cell in periods.values()], VERMILION)
    links = [focus.patients("year", period, who="heart_attacks") for period in periods]
    plot = _lines(periods, within, [shares], shares.name, links)
    attacks = Chart.of(
        "Share of patients who had a heart attack",
        "Of those under observation in the period and followed for heart attacks, with 95% intervals.",
        {"Period": plot.labels, **outcomes.attack_columns(periods.values())},
        plot,
        is_wide=True,
    )
    if figures.is_slice:
        return Section([first, attacks])
    rates = _death_rates(figures, within, periods, first.plot.links if first.plot else [])
    answers = [_trend(figures), _against_all_hospitals(figures)] if _can_answer(figures) else []
    stats = [answer for answer in answers if answer]
    return Section([first, rates, attacks], stats, findings=findings.present(*map(_in_words, stats)))


def _can_answer(figures: Figures) -> bool:
    """A release hides too many of the cells that the answers need."""
    return not (_within(figures) or figures.is_release)


def _in_words(answer: Stat) -> Finding | None:
    return Finding(_CLAIMS[answer.value], answer.note) if answer.value in _CLAIMS else None


def trend_finding(figures: Figures) -> Finding | None:
    return _in_words(_trend(figures)) if _can_answer(figures) else None


def _trend(figures: Figures) -> Stat:
    last = last_settled_year(figures)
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
        _TRENDS[findings.direction(Estimate.of(ratio))][0],
        f"{change} a year ({low} to {high}), allowing for age. From {deaths:,} deaths in {span}.",
    )


def _rates(cells: Cells) -> dict[Any, float]:
    """The death rates that a release shows, by the value of the one key."""
    shown = {key: cell for (key,), cell in cells.items() if cell["timed_deaths"] is not None}
    return {
        key: cell["timed_deaths"] / cell["person_years"]
        for key, cell in shown.items()
        if cell["person_years"]
    }


def _nearest(rates: dict[Any, float], key: int | None, otherwise: float) -> float:
    known = [other for other in rates if other is not None]
    if key in rates or key is None or not known:
        return rates.get(key, otherwise)
    return rates[min(known, key=lambda other: abs(other - key))]


def _against_all_hospitals(figures: Figures) -> Stat | None:
    """Each year's published rate, shared out over the ages by the published rates of all years.

    Where a year or band is hidden the nearest one stands in, so that every death of the hospital counts.
    """
    release, crossed = figures.comparison, follow_up(edges=TEN_YEARS, by_period=True)
    if not release or not (total := release.total(TOTALS)).rate().value:
        return None
    overall = total["timed_deaths"] / total["person_years"]
    by_age, by_year = (
        _rates(release.cells(tally)) for tally in (follow_up(edges=TEN_YEARS), follow_up(by_period=True))
    )
    pooled, levels = release.cells(crossed), {}
    for year, rate in by_year.items():
        times = {band: cell["person_years"] or 0 for (band, period), cell in pooled.items() if period == year}
        usual = sum(time * _nearest(by_age, band, overall) for band, time in times.items())
        levels[year] = rate / (usual / sum(times.values()) if usual else overall)
    observed, expected, borrowed = 0, 0.0, 0.0
    for (band, year), own in figures.cells(crossed).items():
        deaths = own["person_years"] * _nearest(by_age, band, overall) * _nearest(levels, year, 1)
        observed, expected = observed + own["timed_deaths"], expected + deaths
        borrowed += 0 if year in levels else deaths
    label = "How does it compare?"
    if expected < 1:
        return None
    if borrowed > expected / 2:
        return Stat(
            label, "Cannot be told", "The release has no death rate for most of this hospital's years."
        )
    ratio = Estimate.of(poisson_ratio(observed, expected), decimals=2)
    return Stat(
        label,
        _STANDINGS[findings.direction(ratio)][0],
        f"{observed:,} deaths, where the published rates for the same years and ages give {expected:,.0f}: "
        f"a ratio of {ratio}. The published figures include this hospital."
        + (" Where a year is not published, the nearest stands in." if borrowed else ""),
    )
