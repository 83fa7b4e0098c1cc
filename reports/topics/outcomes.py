"""The columns, plots and notes about heart attacks and deaths that several pages share."""

from collections.abc import Collection, Sequence
from typing import Any

from core.charts import Axis, Plot, Series
from core.charts.colours import BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION
from core.charts.document import Stat
from core.charts.plot import Shape
from core.small_counts import FEW, ROUND_TO
from core.statistics.estimate import Estimate
from core.statistics.rates import standard_weights, standardised_rate
from reports.figures import Figures
from reports.focus import Focus
from reports.narrowing import Narrowing, Period
from reports.tallies.follow_up import BROAD_BANDS, FIVE_YEARS, follow_up
from reports.tallies.followed import starts_at_index
from reports.tallies.standardised import YOUNGEST_WEIGHED, rate_of, weighted_deaths
from reports.tallies.tally import PER_PERSON_YEARS, WITHHELD, Cell, Cells, column, in_words
from reports.tallies.totals import CORONARY_DEATHS, TOTALS

FEWEST_YEARS_DRAWN, LEAST_SHARE_DRAWN = 25, 0.05
RATE = "Deaths per 1,000 person-years"
ATTACK_SHARE = "Had a heart attack (%)"
SEX_COLOURS = {"female": ORANGE, "male": BLUE, "other": PURPLE, "unknown": GREY}


def closer(figures: Figures, focus: Focus, narrowing: Narrowing, cell: Cell) -> str:
    """Where a click on a bar leads: to this page narrowed to it or, if it already is, to its patients."""
    if narrowing == focus.narrowing:
        return focus.patients(focus.topic)
    return focus.link_to(narrowing) if cell["patients"] and figures.can_narrow_to(narrowing) else ""


def attack_columns(cells: Collection[Cell]) -> dict[str, list[Any]]:
    return {
        "Followed for heart attacks": column(cells, "attacks_known"),
        "Heart attacks": column(cells, "heart_attacks"),
        ATTACK_SHARE: [cell.attack_share for cell in cells],
    }


def columns(cells: Collection[Cell]) -> dict[str, list[Any]]:
    deaths = {"Deaths": column(cells, "deaths"), "Person-years": column(cells, "person_years")}
    rates = {RATE: [cell.rate() for cell in cells]}
    return {"Patients": column(cells, "patients")} | attack_columns(cells) | deaths | rates


def rate_columns(cells: Collection[Cell], series: Sequence[Series]) -> dict[str, Sequence[Any]]:
    counts = {"Dated deaths": column(cells, "timed_deaths"), "Person-years": column(cells, "person_years")}
    return {**counts, **{f"{rates.name}, per 1,000": rates.values for rates in series}}


def thin(cells: Collection[Cell]) -> list[bool]:
    """Which cells have so little person-time, beside the others, that their rates would be only noise."""
    years = [cell["person_years"] or 0 for cell in cells]
    least = min(FEWEST_YEARS_DRAWN, LEAST_SHARE_DRAWN * max(years, default=0))
    return [0 < own < least for own in years]


def outcome_plot(
    labels: Sequence[str],
    cells: Collection[Cell],
    links: Sequence[str] = (),
    x_title: str = "",
    ends_with_unknown: bool = False,
    is_thin: Sequence[bool] = (),
) -> Plot:
    rates = [cell.rate() for cell in cells]
    shape: Shape = "line" if len(cells) > 4 else "points"
    series = [
        Series("Heart attacks", column(cells, "heart_attacks"), VERMILION),
        Series("Deaths", column(cells, "deaths"), BLUE),
    ]
    if any(rate.value is not None for rate in rates):
        series.append(
            Series("Death rate", rates, GREEN, shape, is_below=True, is_thin=is_thin or thin(cells))
        )
    axes = Axis(x_title), Axis("Patients"), Axis(RATE)
    return Plot(series, labels, *axes, links=links, ends_with_unknown=ends_with_unknown)


def rate_stat(label: str, rate: Estimate, total: Cell) -> Stat:
    note = f"per 1,000 in {in_words(total['person_years'])} person-years ({rate.range})"
    return Stat(label, rate.short, note if rate.range else "")


def lacking(*missing: tuple[int | None, str]) -> str:
    """What some records lack, and how many of them. A hidden number may be none, so it is not mentioned."""
    parts = [f"{what} for {in_words(count)}" for count, what in missing if count]
    return f" Not recorded: {', '.join(parts)}." if parts else ""


def denominator(figures: Figures, *missing: tuple[int | None, str]) -> str:
    total = figures.total(TOTALS)
    count, transfers = total["patients"], total["transfers"] or 0
    unanswered = (total.lacking("attacks_known") or 0) - transfers
    unknown = (unanswered, "heart attacks"), (total.lacking("survival_known"), "survival")
    note = f"Of {in_words(count)} patient{'' if count == 1 else 's'}.{lacking(*missing, *unknown)}"
    if transfers:
        note += f" For {transfers:,} transferred between members, the heart attack counts at the sender."
    return note


def coronary_death_note(figures: Figures) -> str:
    if figures.whole.cells(CORONARY_DEATHS).get((), Cell())["patients"] == 0:
        return ""
    return (
        "Heart attacks here include events recorded only as “heart attack or coronary death”, "
        "with no admission to confirm them."
    )


def protection_note(figures: Figures) -> str:
    if not figures.is_release:
        return ""
    small, rounded = (
        (f"{FEW} or fewer", f"up or down at random to a multiple of {ROUND_TO}")
        if figures.rounds_at_random
        else (f"1 to {FEW}", f"to {ROUND_TO}")
    )
    return (
        f"To protect patients, counts of {small}, and others that would give them away, are hidden. "
        f"The rest are rounded {rounded}, so parts may not add up to their total."
        + (" A group too small to show may have no row." if figures.rounds_at_random else "")
    )


def _window_note(figures: Figures) -> str:
    cohort, narrowing = figures.cohort, figures.narrowing
    if reason := cohort.hindsight(figures.catalogue):
        return f"No death rate or survival is shown. {reason}"
    parts = []
    if narrowing.period or narrowing.band or (cohort.has_limits and not cohort.landmark_days):
        parts.append("Only the heart attacks, deaths and follow-up within the chosen dates and ages count.")
    if narrowing.grades or starts_at_index(cohort):
        parts.append("Each patient is followed from the visit, result or event by which they were chosen.")
    return " ".join(parts)


def first_visit(figures: Figures) -> str:
    """In words, the day on which findings are read."""
    cohort = figures.cohort
    is_first = cohort.index == "first_visit" and not (cohort.has_limits or cohort.landmark_days)
    return "the first visit" if is_first else "the filter's index"


def page_notes(figures: Figures) -> list[str]:
    notes = [protection_note(figures), _window_note(figures), coronary_death_note(figures)]
    return [note for note in notes if note]


def standardised_by(
    figures: Figures, key: str, groups: Sequence[Any], within: Period | None = None
) -> tuple[list[Estimate], str]:
    """The age-standardised death rate of each "sex" or "period", and the bands in words."""
    if figures.is_release and figures.holds(weighted := weighted_deaths(key)):
        rates = [rate_of(figures.cells(weighted)[group,]) for group in groups]
        return rates, _standard_in_words(f"{YOUNGEST_WEIGHED} and over", len(BROAD_BANDS))
    edges = BROAD_BANDS if figures.is_release else FIVE_YEARS
    cells = figures.cells(
        follow_up(edges=edges, by_sex=key == "sex", by_period=key == "period", within=within)
    )
    if key == "period":
        cells = Cells(((period, band), cell) for (band, period), cell in cells.items())
    return standardised(cells, groups, edges)


def _standard_in_words(ages: str, bands: int) -> str:
    return f"Standardised to the WHO world population aged {ages}, in {bands} age bands."


def standardised(cells: Cells, groups: Sequence[Any], edges: Sequence[int]) -> tuple[list[Estimate], str]:
    """Each group's age-standardised death rate, from cells by (group, band), and the bands in words."""
    timed = [g for g in groups if any(cells[g, band]["person_years"] != 0 for band in edges)]
    used = [band for band in edges if any(cells[group, band]["person_years"] != 0 for group in timed)]
    if not used:
        return [Estimate()] * len(groups), ""
    # A band in which some group has no person-time joins its neighbour, in all groups alike.
    merged: list[list[int]] = [[]]
    for band in used:
        merged[-1].append(band)
        if all(any(cells[group, part]["person_years"] != 0 for part in merged[-1]) for group in timed):
            merged.append([])
    left_over = merged.pop()
    merged[-1] += left_over
    end = next((edge for edge in edges if edge > used[-1]), None)
    starts = [bands[0] for bands in merged]
    if edges == BROAD_BANDS:
        starts[0] = max(starts[0], YOUNGEST_WEIGHED)
    weights = standard_weights(starts, end)

    def rate(group: Any) -> Estimate:
        deaths, years = (
            [[cells[group, band][measure] for band in bands] for bands in merged]
            for measure in ("timed_deaths", "person_years")
        )
        if any(None in parts for parts in deaths + years):
            return WITHHELD
        return Estimate.of(
            standardised_rate([*map(sum, deaths)], [*map(sum, years)], weights), PER_PERSON_YEARS
        )

    ages = f"{starts[0]} to {end - 1}" if end else f"{starts[0]} and over"
    return [rate(group) for group in groups], _standard_in_words(ages, len(merged))
