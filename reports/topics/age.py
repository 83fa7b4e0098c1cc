"""The Age page: heart attacks, deaths and death rates by age band and sex."""

from core.charts import Axis, Chart, Plot, Series
from core.charts.document import Section
from patients.records.entries import SEXES
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.follow_up import FIVE_YEARS, TEN_YEARS, band_label, follow_up
from reports.tallies.tally import Tally
from reports.topics import outcomes


def tally_of(focus: Focus, by_sex: bool = False) -> Tally:
    return follow_up(edges=TEN_YEARS if focus.band is None else FIVE_YEARS, by_sex=by_sex)


def _bands(focus: Focus, found: list[int | None]) -> dict[int | None, tuple[str, str]]:
    """The bands to show, each with its label and link."""
    if focus.band is not None:
        halves = [band for band in found if band in (focus.band, focus.band + 5)]
        return {band: (band_label(band, 5), focus.patients("age", band, band=focus.band)) for band in halves}
    return {
        band: (
            band_label(band, 10),
            focus.patients("age", None) if band is None else focus.link("age", band=band),
        )
        for band in found
    }


def by_sex(figures: Figures, focus: Focus, *, with_deaths: bool = False) -> Chart:
    """Heart attacks and the death rate, or else deaths."""
    cells = figures.cells(tally_of(focus, by_sex=True))
    bands = _bands(focus, cells.values_of(1))
    sexes = [sex for sex in SEXES if any(cells[sex, band]["patients"] != 0 for band in bands)]
    drawn = [sex for sex in sexes if any(cells[sex, band]["patients"] for band in bands)]
    measure, name = ("deaths", "Deaths") if with_deaths else ("heart_attacks", "Heart attacks")
    series = [
        Series(
            f"{name}, {sex}", [cells[sex, band].shown(measure) for band in bands], outcomes.SEX_COLOURS[sex]
        )
        for sex in drawn
    ]
    for sex in [] if with_deaths else [sex for sex in drawn if sex in ("female", "male")]:
        rates = [cells[sex, band].rate() for band in bands]
        if any(rate.value is not None for rate in rates):
            colour, is_thin = outcomes.SEX_COLOURS[sex], outcomes.thin([cells[sex, band] for band in bands])
            series.append(
                Series(
                    f"Death rate, {sex}",
                    rates,
                    colour,
                    "line",
                    is_below=True,
                    is_dashed=sex == "male",
                    is_thin=is_thin,
                )
            )
    listed = [(band, sex) for band in bands for sex in sexes if cells[sex, band]["patients"] != 0]
    undated = figures.cells(tally_of(focus))[None,]["patients"] if None in cells.values_of(1) else 0
    return Chart(
        f"{'Deaths' if with_deaths else 'Heart attacks and death rate'} by age and sex",
        outcomes.denominator(figures, (undated, "age")) + " Age is that at the event.",
        ["Age and sex", *outcomes.COLUMNS],
        [[f"{bands[band][0]}, {sex}", *outcomes.outcome_row(cells[sex, band])] for band, sex in listed],
        Plot(
            series,
            [label for label, _ in bands.values()],
            Axis("Age (years)"),
            Axis("Patients"),
            Axis(outcomes.RATE),
            ends_with_unknown=None in bands,
            links=[link for _, link in bands.values()],
        ),
        [bands[band][1] for band, _ in listed],
    )


def counts(figures: Figures, focus: Focus) -> Chart:
    cells = figures.cells(tally_of(focus))
    bands = _bands(focus, cells.values_of())
    labels, links = [label for label, _ in bands.values()], [link for _, link in bands.values()]
    return Chart(
        "Heart attacks and deaths by age",
        outcomes.denominator(figures, (cells[None,]["patients"], "age"))
        + " A patient counts in every band that their follow-up passes through.",
        ["Age", *outcomes.COLUMNS],
        [[label, *outcomes.outcome_row(cells[band,])] for band, (label, _) in bands.items()],
        outcomes.outcome_plot(labels, [cells[band,] for band in bands], links, "Age (years)", None in bands),
        is_wide=True,
    )


def build(figures: Figures, focus: Focus) -> Section:
    trail = [("All ages", focus.link("age"))]
    if focus.band is not None:
        trail.append((band_label(focus.band, 10), ""))
    charts = [counts(figures, focus), by_sex(figures, focus), by_sex(figures, focus, with_deaths=True)]
    return Section(charts, trail=trail)
