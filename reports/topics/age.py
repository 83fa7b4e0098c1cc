"""The Age page: heart attacks, deaths and death rates by age band and sex."""

from dataclasses import replace

from core.charts import Axis, Chart, Plot, Series
from core.charts.document import Section
from patients.records.entries import SEXES
from reports.figures import Figures
from reports.focus import Focus
from reports.narrowing import OLDEST_BAND, AgeBand
from reports.tallies.follow_up import FIVE_YEARS, TEN_YEARS, band_label, follow_up, without_gaps
from reports.tallies.tally import Cell, Cells, Tally, column
from reports.topics import findings, outcomes


def _width(figures: Figures) -> int:
    """A chosen band is shown in halves, where the figures have them."""
    return 5 if figures.narrowing.band and figures.holds(follow_up(edges=FIVE_YEARS)) else 10


def tally_of(figures: Figures, by_sex: bool = False) -> Tally:
    return follow_up(edges=FIVE_YEARS if _width(figures) == 5 else TEN_YEARS, by_sex=by_sex)


def _bands(figures: Figures, focus: Focus, cells: Cells) -> dict[int | None, tuple[str, str]]:
    """The bands to show, each with its label and link. The band is the last key of the cells."""
    width, bands = _width(figures), {}
    peopled = {key[-1]: cell for key, cell in cells.items() if cell["patients"]}
    for band in without_gaps(cells.values_of(-1), width):
        link = focus.patients("age", None)
        if band is not None:
            narrowing = replace(focus.narrowing, band=AgeBand(band, width if band < OLDEST_BAND else 10))
            link = outcomes.closer(figures, focus, narrowing, peopled.get(band, Cell()))
        bands[band] = (band_label(band, width), link)
    return bands


def by_sex(figures: Figures, focus: Focus, *, with_deaths: bool = False) -> Chart:
    """Heart attacks and the death rate, or else deaths."""
    cells = figures.cells(tally_of(figures, by_sex=True))
    bands, found = _bands(figures, focus, cells), cells.values_of()
    sexes = [sex for sex in SEXES if sex in found]
    drawn = [sex for sex in sexes if any(cells[sex, band]["patients"] for band in bands)]
    measure, name = ("deaths", "Deaths") if with_deaths else ("heart_attacks", "Heart attacks")
    series, rate_lines = [], []
    for sex in drawn:
        own, colour = [cells[sex, band] for band in bands], outcomes.SEX_COLOURS[sex]
        series.append(Series(f"{name}, {sex}", column(own, measure), colour))
        rates = Series(f"Death rate, {sex}", [cell.rate() for cell in own], colour, "line", is_below=True)
        if not with_deaths and sex in ("female", "male") and rates.has_values:
            rate_lines.append(replace(rates, is_dashed=sex == "male", is_thin=outcomes.thin(own)))
    listed = [(sex, band) for band in bands for sex in sexes if cells[sex, band]["patients"] != 0]
    undated = figures.cells(tally_of(figures))[None,]["patients"] if None in cells.values_of(1) else 0
    labels, links = [label for label, _ in bands.values()], [link for _, link in bands.values()]
    axes = Axis("Age (years)"), Axis("Patients"), Axis(outcomes.RATE)
    only = f" The sex drawn is {drawn[0]}." if len(drawn) == 1 else ""  # One series has no legend.
    return Chart.of(
        f"{'Deaths' if with_deaths else 'Heart attacks and death rate'} by age and sex",
        outcomes.denominator(figures, (undated, "age")) + f"{only} Age is that at the event.",
        {"Age and sex": [f"{bands[band][0]}, {sex}" for sex, band in listed]}
        | outcomes.columns([cells[key] for key in listed]),
        Plot(series + rate_lines, labels, *axes, links=links, ends_with_unknown=None in bands),
        links=[bands[band][1] for _, band in listed],
    )


def counts(figures: Figures, focus: Focus) -> Chart:
    cells = figures.cells(tally_of(figures))
    bands = _bands(figures, focus, cells)
    labels, links = [label for label, _ in bands.values()], [link for _, link in bands.values()]
    shown = [cells[band,] for band in bands]
    return Chart.of(
        "Heart attacks and deaths by age",
        outcomes.denominator(figures, (cells[None,]["patients"], "age"))
        + " A patient counts in every band that their follow-up passes through.",
        {"Age": labels} | outcomes.columns(shown),
        outcomes.outcome_plot(labels, shown, links, "Age (years)", ends_with_unknown=None in bands),
        is_wide=True,
    )


def build(figures: Figures, focus: Focus) -> Section:
    charts = [counts(figures, focus), by_sex(figures, focus), by_sex(figures, focus, with_deaths=True)]
    return Section(charts, findings=findings.by_age(figures))
