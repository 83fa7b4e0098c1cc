"""Whether the death rate is falling, and how it compares: a few words each, above the charts by year."""

from django.utils import timezone

from core.charts.document import Stat
from core.statistics.estimate import Estimate
from core.statistics.rates import poisson_ratio
from core.statistics.regression import yearly_rate_ratio
from patients.records.dates import date_of
from reports.figures import Figures
from reports.tallies.time import FIVE_YEARS, TEN_YEARS, follow_up

YEARS_OF_TREND = 10
# Deaths are heard of at once and survivors about yearly, so the latest years' rates run high.
UNSETTLED_YEARS = 2
FEWEST_DEATHS = 20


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


def answers(figures: Figures) -> list[Stat]:
    """A release hides too many of the cells that these need."""
    return [] if figures.is_release else [*filter(None, [_trend(figures), _against_all_hospitals(figures)])]
