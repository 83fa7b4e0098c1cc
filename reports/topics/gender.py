"""The Sex page: outcomes, death rates and risk factors of women and men."""

from dataclasses import replace
from typing import Any

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import GREEN, PURPLE
from core.charts.document import Section
from patients.records.entries import SEXES
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.risk_factors import prevalence, risk_factors
from reports.tallies.tally import column
from reports.tallies.totals import BY_SEX
from reports.topics import findings, outcomes


def counts(figures: Figures, focus: Focus) -> Chart:
    cells = figures.cells(BY_SEX)
    by_sex = cells.by_key()
    labels = [SEXES[sex] for sex in by_sex]
    links = [
        outcomes.closer(figures, focus, replace(focus.narrowing, gender=sex), cell)
        for sex, cell in by_sex.items()
    ]
    return Chart.of(
        "Heart attacks and deaths by sex",
        outcomes.denominator(figures, (cells["unknown",]["patients"], "sex")),
        {"Sex": labels} | outcomes.columns(by_sex.values()),
        outcomes.outcome_plot(labels, by_sex.values(), links),
    )


def _rates(figures: Figures) -> Chart:
    # A handful of patients would leave too few bands to standardise everybody else by.
    cells = {sex: cell for sex, cell in figures.cells(BY_SEX).by_key().items() if sex in ("female", "male")}
    labels = [SEXES[sex] for sex in cells]
    adjusted, bands = outcomes.standardised_by(figures, "sex", list(cells))
    crude = [cell.rate() for cell in cells.values()]
    series = [Series("Crude", crude, GREEN), Series("Age-standardised", adjusted, PURPLE)]
    return Chart.of(
        "Death rate of women and men",
        f"Deaths from any cause, with 95% intervals. {bands}",
        {"Sex": labels, **outcomes.rate_columns(cells.values(), series)},
        Plot(series, labels, y=Axis(outcomes.RATE)),
    )


def _factors(figures: Figures) -> Chart:
    cells = figures.cells(prevalence(figures.catalogue, by_sex=True))
    labels = {key: f.label for key, f in risk_factors(figures.catalogue).items() if key in cells.values_of()}
    table: dict[str, list[Any]] = {"Risk factor": list(labels.values())}
    series = []
    for sex, name in SEXES.items():
        own = [cells[key, sex] for key in labels]
        if any(cell["patients"] for cell in own):
            shares = [cell.share("exposed", "patients") for cell in own]
            table |= {f"{name}, recorded": column(own, "patients"), f"{name}, with it (%)": shares}
            series.append(Series(name, shares, outcomes.SEX_COLOURS[sex]))
    return Chart.of(
        "Risk factors by sex",
        f"At {outcomes.first_visit(figures)}, of the patients in whom each was recorded. "
        "The table gives those numbers.",
        table,
        Plot(series, list(labels.values()), y=Axis("Patients with it (%)"), is_sideways=True),
        is_wide=True,
    )


def build(figures: Figures, focus: Focus) -> Section:
    if figures.is_slice:
        return Section([counts(figures, focus)], findings=findings.present(findings.attacks_by_sex(figures)))
    found = findings.present(findings.attacks_by_sex(figures), findings.deaths_by_sex(figures))
    return Section([counts(figures, focus), _rates(figures), _factors(figures)], findings=found)
