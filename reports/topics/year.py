from dataclasses import replace

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import GREEN, GREY, PURPLE, VERMILION
from core.charts.document import Section
from reports.cells import Cells
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.time import Period, follow_up, period_label
from reports.topics import death_trend, outcomes


def _within(figures: Figures, focus: Focus) -> Period | None:
    return Period.named(focus.period) if focus.period and not figures.is_release else None


def counts(figures: Figures, focus: Focus) -> Chart:
    within = _within(figures, focus)
    cells = figures.cells(follow_up(by_period=True, within=within))
    periods = cells.values_of()
    labels = [period_label(period, within) for period in periods]
    unit = "year" if within is None else {12: "quarter", 3: "month"}[within.months]
    links = [
        focus.patients("year", period, period=focus.period)
        if period is None or unit == "month" or figures.is_release
        else focus.link("year", period=label)
        for period, label in zip(periods, labels, strict=True)
    ]
    return Chart(
        f"Heart attacks and deaths by {unit}" + (f", {within}" if within else ""),
        outcomes.denominator(figures, (cells[None,]["patients"], "calendar dates")),
        [unit.capitalize(), *outcomes.COLUMNS],
        [
            [label, *outcomes.outcome_row(cells[period,])]
            for period, label in zip(periods, labels, strict=True)
        ],
        outcomes.outcome_plot(
            labels, [cells[period,] for period in periods], links, ends_with_unknown=None in periods
        ),
        is_wide=True,
    )


def _death_rates(figures: Figures, within: Period | None, cells: Cells, links: list[str]) -> Chart:
    periods, edges = cells.values_of(), outcomes.standard_bands(figures)
    labels = [period_label(period, within) for period in periods]
    by_age = figures.cells(follow_up(edges=edges, by_period=True, within=within))
    adjusted, bands = outcomes.standardised(
        Cells((key[::-1], c) for key, c in by_age.items()), periods, edges
    )
    is_thin = outcomes.thin([cells[period,] for period in periods])
    series = [
        Series("Crude", [cells[period,].rate() for period in periods], GREEN, "line"),
        Series("Age-standardised", adjusted, PURPLE, "line", is_dashed=True),
    ]
    if figures.comparison and not within:
        pooled = figures.comparison.cells(follow_up(by_period=True))
        series.append(
            Series("All hospitals, crude", [pooled[period,].rate() for period in periods], GREY, "line")
        )
    return Chart(
        "Death rate, crude and age-standardised",
        f"Deaths from any cause among registered patients, with 95% intervals. {bands} "
        "The latest rate runs high until the survivors have been seen again.",
        ["Period", "Dated deaths", "Person-years", *(f"{line.name}, per 1,000" for line in series)],
        [
            [label, cells[period,].shown("timed_deaths"), cells[period,].shown("person_years"), *rates]
            for period, label, *rates in zip(periods, labels, *(line.values for line in series), strict=True)
        ],
        Plot(
            [replace(line, is_thin=is_thin) for line in series],
            labels,
            y=Axis(outcomes.RATE),
            ends_with_unknown=None in periods,
            links=links,
        ),
        is_wide=True,
    )


def build(figures: Figures, focus: Focus) -> Section:
    within, first = _within(figures, focus), counts(figures, focus)
    cells = figures.cells(follow_up(by_period=True, within=within))
    labels, periods = [row[0] for row in first.rows], cells.values_of()
    shares = [cells[period,].attack_share for period in periods]
    is_thin = outcomes.thin([cells[period,] for period in periods])
    attacks = Chart(
        "Share of patients who had a heart attack",
        "Of those under observation in the period and followed for heart attacks, with 95% intervals.",
        ["Period", *outcomes.COLUMNS[1:4]],
        [[row[0], *row[2:5]] for row in first.rows],
        Plot(
            [Series(outcomes.ATTACK_SHARE, shares, VERMILION, "line", is_thin=is_thin)],
            labels,
            y=Axis(outcomes.ATTACK_SHARE),
            ends_with_unknown=None in periods,
            links=[
                focus.patients("year", period, period=focus.period, who="heart_attacks") for period in periods
            ],
        ),
        is_wide=True,
    )
    levels = dict.fromkeys([focus.period[:4], focus.period] if within else [])
    trail = [("All years", focus.link("year")), *((name, focus.link("year", period=name)) for name in levels)]
    links = list(first.plot.links) if first.plot else []
    answers = [] if within else death_trend.answers(figures)
    return Section([first, _death_rates(figures, within, cells, links), attacks], answers, trail)
