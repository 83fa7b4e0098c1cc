"""The Hospitals compared page: a funnel plot of deaths, and each hospital's counts."""

from dataclasses import replace

import numpy as np

from core.charts import Axis, Chart, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, GREY, VERMILION
from core.charts.document import Section
from core.statistics.estimate import Estimate
from core.statistics.rates import funnel_limit, poisson_ratio
from reports.figures import Figures, LiveFigures
from reports.focus import Focus
from reports.tallies.fatality import EXPECTED_DEATHS, FUNNEL_DAYS
from reports.tallies.tally import WITHHELD, Cell
from reports.tallies.totals import BY_HOSPITAL
from reports.topics import outcomes

LIMITS = {"95% limits": (0.025, 0.975), "99.8% limits": (0.001, 0.999)}


def _ratio(cell: Cell) -> Estimate:
    if cell["deaths"] is None or cell["expected"] is None:
        return WITHHELD
    return Estimate.of(poisson_ratio(cell["deaths"], cell["expected"]), decimals=2)


def _verdict(cell: Cell) -> str:
    ratio = _ratio(cell)
    if ratio.value is None:
        return ratio.short
    for name, (low, high) in reversed(LIMITS.items()):
        if ratio.value > funnel_limit(cell["expected"], high):
            return f"above the {name}"
        if ratio.value < funnel_limit(cell["expected"], low):
            return f"below the {name}"
    return "as expected"


def _limit_lines(expected: list[float]) -> list[Series]:
    x = np.linspace(max(0.6 * min(expected), 0.5), max(1.15 * max(expected), 1), 40).round(2).tolist()
    lines = []
    for (name, (low, high)), is_inner in zip(LIMITS.items(), (True, False), strict=True):
        lower = Series(name, [funnel_limit(e, low) for e in x], GREY, "guide", x, is_dashed=is_inner)
        lines += [lower, replace(lower, values=[funnel_limit(e, high) for e in x], is_in_legend=False)]
    return lines


def funnel(figures: Figures) -> Chart:
    cells = figures.cells(EXPECTED_DEATHS)
    # In order of the published figures, so that a hospital's place says nothing of which it is.
    sites = cells.values_of()
    sites.sort(key=lambda site: [-(cells[site,][m] or 0) for m in ("expected", "patients", "deaths")])
    names = {site: figures.hospitals.get(site, f"Hospital {place}") for place, site in enumerate(sites, 1)}
    drawn = [site for site in sites if _ratio(cells[site,]).value is not None]
    series = _limit_lines([cells[site,]["expected"] for site in drawn]) if drawn else []
    for label, colour, is_named in (("Other hospitals", BLUE, False), ("Named hospitals", VERMILION, True)):
        if group := [site for site in drawn if (site in figures.hospitals) == is_named]:
            series.append(
                Series(
                    "Hospitals" if len(group) == len(drawn) else "Yours" if is_named else label,
                    [Estimate(_ratio(cells[site,]).value, decimals=2) for site in group],
                    colour,
                    "points",
                    is_dashed=is_named,
                    x=[round(cells[site,]["expected"], 1) for site in group],
                    captions=[names[site] for site in group],
                )
            )
    hidden = len(sites) - len(drawn)
    return Chart(
        f"Observed against expected deaths within {FUNNEL_DAYS} days of a heart attack",
        "Expected deaths allow for age, sex, type of heart attack and the state on arrival. "
        "A hospital outside the limits should review its data first: "
        "that alone does not show poor care."
        + (f" From “{figures.title}”. {figures.freshness}." if figures.is_release else "")
        + (f" Too few deaths to plot at {hidden} of {len(sites)} hospitals." if hidden else ""),
        ["Hospital", "Heart attacks", "Deaths", "Expected", "Observed / expected", "Position"],
        [
            [names[site], *map(cell.shown, ("patients", "deaths", "expected")), _ratio(cell), _verdict(cell)]
            for site in sites
            for cell in [cells[site,]]
        ],
        Plot(series, x=Axis("Expected deaths"), y=Axis("Observed / expected"), lines=[ReferenceLine(1)]),
        is_wide=True,
    )


def _side_by_side(figures: Figures, focus: Focus) -> Chart:
    cells = figures.cells(BY_HOSPITAL)
    sites = [site for site in figures.hospitals if (site,) in cells]
    labels = [figures.hospitals[site] for site in sites]
    links = [focus.link("overview", hospital=site, hospitals=None) for site in sites]
    own = [cells[site,] for site in sites]
    return Chart.of(
        "Heart attacks and deaths by hospital",
        outcomes.denominator(figures) + " Not adjusted for the patients that each hospital sees.",
        {"Hospital": labels} | outcomes.columns(own),
        outcomes.outcome_plot(labels, own, links),
        is_wide=True,
    )


def build(figures: Figures, focus: Focus) -> Section:
    if figures.is_release:
        return Section([funnel(figures)])
    if isinstance(figures, LiveFigures) and figures.scope.hospital is None:
        return Section([_side_by_side(figures, focus), funnel(figures)])
    return Section([funnel(figures.comparison)] if figures.comparison else [])
