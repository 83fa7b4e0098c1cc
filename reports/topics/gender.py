"""The Gender page: outcomes, death rates and risk factors of women and men."""

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import GREEN, PURPLE
from core.charts.document import Section
from patients.records.entries import SEXES
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.follow_up import follow_up
from reports.tallies.risk_factors import prevalence, risk_factors
from reports.tallies.totals import BY_SEX
from reports.topics import outcomes


def counts(figures: Figures, focus: Focus) -> Chart:
    cells = figures.cells(BY_SEX)
    sexes = cells.values_of()
    labels, links = [SEXES[sex] for sex in sexes], [focus.patients("gender", sex) for sex in sexes]
    return Chart(
        "Heart attacks and deaths by gender",
        outcomes.denominator(figures, (cells["unknown",]["patients"], "sex")),
        ["Sex", *outcomes.COLUMNS],
        [[SEXES[sex], *outcomes.outcome_row(cells[sex,])] for sex in sexes],
        outcomes.outcome_plot(labels, [cells[sex,] for sex in sexes], links),
    )


def _rates(figures: Figures) -> Chart:
    cells, edges = figures.cells(BY_SEX), outcomes.standard_bands(figures)
    sexes = cells.values_of()
    # A handful of patients would leave too few bands to standardise everybody else by.
    compared = [sex for sex in sexes if sex in ("female", "male")]
    adjusted, bands = outcomes.standardised(
        figures.cells(follow_up(edges=edges, by_sex=True)), compared, edges
    )
    crude = [cells[sex,].rate() for sex in compared]
    return Chart(
        "Death rate of women and men",
        f"Deaths from any cause, with 95% intervals. {bands}",
        ["Sex", "Dated deaths", "Person-years", "Crude, per 1,000", "Age-standardised, per 1,000"],
        [
            [SEXES[sex], cells[sex,].shown("timed_deaths"), cells[sex,].shown("person_years"), *rates]
            for sex, *rates in zip(compared, crude, adjusted, strict=True)
        ],
        Plot(
            [Series("Crude", crude, GREEN), Series("Age-standardised", adjusted, PURPLE)],
            [SEXES[sex] for sex in compared],
            y=Axis(outcomes.RATE),
        ),
    )


def _factors(figures: Figures) -> Chart:
    cells, factors = (
        figures.cells(prevalence(figures.catalogue, by_sex=True)),
        risk_factors(figures.catalogue),
    )
    keys = [key for key in factors if key in cells.values_of(0)]
    sexes = [sex for sex in SEXES if any(cells[key, sex]["patients"] for key in keys)]
    shares = {(key, sex): cells[key, sex].share("exposed", "patients") for key in keys for sex in sexes}
    return Chart(
        "Risk factors by gender",
        "At the first visit, of the patients in whom each was recorded. The table gives those numbers.",
        ["Risk factor", *(f"{SEXES[sex]}, {what}" for sex in sexes for what in ("recorded", "with it (%)"))],
        [
            [
                factors[key].label,
                *(x for sex in sexes for x in (cells[key, sex].shown("patients"), shares[key, sex])),
            ]
            for key in keys
        ],
        Plot(
            [
                Series(SEXES[sex], [shares[key, sex] for key in keys], outcomes.SEX_COLOURS[sex])
                for sex in sexes
            ],
            [factors[key].label for key in keys],
            y=Axis("Patients with it (%)"),
            is_sideways=True,
        ),
        is_wide=True,
    )


def build(figures: Figures, focus: Focus) -> Section:
    return Section([counts(figures, focus), _rates(figures), _factors(figures)])
