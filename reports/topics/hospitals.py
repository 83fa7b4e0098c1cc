"""The Hospitals compared page: a funnel plot of deaths, and each hospital's counts."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from core.charts import Axis, Chart, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, GREY, VERMILION
from core.charts.document import Finding, Section
from core.small_counts import ROUND_TO
from core.statistics.estimate import Estimate
from core.statistics.rates import funnel_limit, poisson_ratio
from reports.figures import Figures, LiveFigures, ReleasedFigures, live_figures
from reports.focus import Focus
from reports.tallies import case_mix
from reports.tallies.tally import WITHHELD, Cell
from reports.tallies.totals import BY_HOSPITAL
from reports.topics import outcomes

AS_EXPECTED = "as expected"
LIMITS = {"95% limits": (0.025, 0.975), "99.8% limits": (0.001, 0.999)}


def _ratio(cell: Cell) -> Estimate:
    if cell["deaths"] is None or cell["expected"] is None:
        return WITHHELD
    return Estimate.of(poisson_ratio(cell["deaths"], cell["expected"]), decimals=2)


def _position(deaths: float, expected: float) -> str:
    for name, (low, high) in reversed(LIMITS.items()):
        if deaths / expected > funnel_limit(expected, high):
            return f"above the {name}"
        if deaths / expected < funnel_limit(expected, low):
            return f"below the {name}"
    return AS_EXPECTED


def _verdict(cell: Cell, doubt: int) -> str:
    """`doubt` is by how many deaths rounding may have moved the figure. Only what survives it is said."""
    ratio = _ratio(cell)
    if ratio.value is None:
        return ratio.short
    ends = {_position(cell["deaths"] + shift, cell["expected"]) for shift in (-doubt, doubt)}
    if len(ends) == 1:
        return ends.pop()
    sides = {end.split()[0] for end in ends}
    return f"{sides.pop()} the 95% limits" if len(sides) == 1 else "too close to a limit to tell"


def _own_cell(own: Figures, model: case_mix.Model) -> Cell:
    """A hospital's exact, live figures, by the model of the release."""
    cell = next(iter(own.cells(case_mix.expected_deaths(model)).values()), Cell())
    return cell if model else Cell(cell, expected=0)


def _limit_lines(expected: list[float]) -> list[Series]:
    x = np.linspace(max(0.6 * min(expected), 0.5), max(1.15 * max(expected), 1), 40).round(2).tolist()
    lines = []
    for (name, (low, high)), is_inner in zip(LIMITS.items(), (True, False), strict=True):
        lower = Series(name, [funnel_limit(e, low) for e in x], GREY, "guide", x, is_dashed=is_inner)
        lines += [lower, replace(lower, values=[funnel_limit(e, high) for e in x], is_in_legend=False)]
    return lines


def funnel(figures: Figures, exact: dict[int, Cell] | None = None) -> Chart:
    """`exact` has the reader's own hospitals, which replace their rows of a release."""
    cells, exact = copy(figures.cells(case_mix.expected_deaths())), exact or {}
    cells.update({(site,): cell for site, cell in exact.items()})
    doubt = ROUND_TO - 1 if figures.is_release and figures.rounds_at_random else 0
    # In order of the published figures, so that a hospital's place says nothing of which it is.
    sites = list({*cells.values_of(), *exact})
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
    hidden = len([site for site in sites if site not in drawn and site not in exact])
    is_unmodelled = any(cell["patients"] and not cell["expected"] for cell in exact.values())

    def row(site: int) -> list[Any]:
        cell = cells[site,]
        expected = (round(cell["expected"], 1) or None) if site in exact else cell.shown("expected")
        counts = [cell.shown("patients"), cell.shown("deaths"), expected]
        return [names[site], *counts, _ratio(cell), _verdict(cell, 0 if site in exact else doubt)]

    return Chart(
        f"Observed against expected deaths within {case_mix.FUNNEL_DAYS} days of a heart attack",
        "Expected deaths allow for age, sex, type of heart attack and the state on arrival. "
        "A hospital outside the limits should review its data first: "
        "that alone does not show poor care."
        + (f" From “{figures.title}”. {figures.freshness}." if figures.is_release else "")
        + (" Your own figures are exact and current: do not publish them." if exact else "")
        + (
            " Your expected deaths need a newer release that shows the deaths of all hospitals together."
            if is_unmodelled
            else ""
        )
        + (f" Too few deaths to plot at {hidden} of {len(sites)} hospitals." if hidden else ""),
        ["Hospital", "Heart attacks", "Deaths", "Expected", "Observed / expected", "Position"],
        [row(site) for site in sites],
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


def _with_findings(figures: Figures, compared: Chart, *before: Chart) -> Section:
    """Says where the reader's own hospital lies in the funnel or, of several, those that lie outside it."""
    named = [
        (name, deaths, expected, ratio, position)
        for name, _, deaths, expected, ratio, position in compared.rows
        if name in figures.hospitals.values() and ratio.value is not None
    ]
    outside = [row for row in named if row[-1].startswith(("above", "below"))]
    found = [
        Finding(
            f"Deaths after a heart attack at {name} are {position}.",
            f"{deaths:,} within {case_mix.FUNNEL_DAYS} days, against {expected:,} expected: "
            f"a ratio of {ratio}.",
        )
        for name, deaths, expected, ratio, position in (named if len(named) == 1 else outside)
    ]
    if len(named) > 1 and all(row[-1] == AS_EXPECTED for row in named):
        evidence = f"All {len(named)} that can be compared lie within the 95% limits."
        found = [Finding("No hospital's deaths differ clearly from those expected.", evidence)]
    return Section([*before, compared], findings=found)


def build(figures: Figures, focus: Focus) -> Section:
    if not isinstance(figures, LiveFigures):
        exact = {}
        if isinstance(figures, ReleasedFigures):
            for scope in figures.own_scopes:
                with live_figures(scope) as own:
                    exact[scope.hospital_id or 0] = _own_cell(own, figures.release.case_mix)
        return _with_findings(figures, funnel(figures, exact))
    if figures.scope.hospital is None:
        is_of_survivors = figures.cohort.landmark_days or figures.cohort.hindsight(figures.catalogue)
        counts = _side_by_side(figures, focus)
        return Section([counts]) if is_of_survivors else _with_findings(figures, funnel(figures), counts)
    if not (peers := figures.comparison):
        return Section([])
    own_cell = _own_cell(figures, peers.release.case_mix)
    return _with_findings(peers, funnel(peers, {figures.scope.hospital.pk: own_cell}))
