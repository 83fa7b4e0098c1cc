"""The Risk factors page: attributable fractions, relative risks and prevalence."""

from dataclasses import replace
from typing import NamedTuple

from core.charts import Axis, Chart, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, ORANGE, VERMILION
from core.charts.document import Section
from core.statistics.estimate import Estimate
from core.statistics.proportions import adjusted_relative_risk, relative_risk
from core.statistics.rates import attributable_fraction
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.risk_factors import first_attacks, prevalence, risk_factors
from reports.tallies.tally import WITHHELD, Cell, Cells, in_words, shown
from reports.tallies.totals import TOTALS


class Effect(NamedTuple):
    label: str
    exposed: Cell
    others: Cell
    adjusted: Estimate = Estimate()  # The relative risk within groups of one sex and ten-year band.

    @property
    def counts(self) -> list[int | None]:
        return [
            group[measure]
            for group in (self.exposed, self.others)
            for measure in ("heart_attacks", "patients")
        ]

    @property
    def relative_risk(self) -> Estimate:
        return WITHHELD if None in self.counts else Estimate.of(relative_risk(*self.counts), decimals=2)  # type: ignore[arg-type]

    @property
    def fraction(self) -> Estimate:
        """Its interval is that of the relative risk, put through the same formula."""
        risk = self.relative_risk
        if risk.value is None:
            return risk
        share = self.exposed["patients"] / (self.exposed["patients"] + self.others["patients"])
        ratios = (risk.value, risk.low, risk.high)
        return Estimate.of(
            [None if ratio is None else attributable_fraction(share, ratio) for ratio in ratios], 100
        )


def _adjusted_effect(label: str, key: str, cells: Cells) -> Effect:
    strata = {cell_key[2:] for cell_key in cells if cell_key[0] == key}
    a, n1, c, n0 = (
        [cells[key, is_exposed, *stratum][measure] for stratum in strata]
        for is_exposed in (True, False)
        for measure in ("heart_attacks", "patients")
    )
    exposed, others = (
        Cell(heart_attacks=sum(a), patients=sum(n1)),
        Cell(heart_attacks=sum(c), patients=sum(n0)),
    )
    return Effect(label, exposed, others, Estimate.of(adjusted_relative_risk(a, n1, c, n0), decimals=2))


def _ranked(figures: Figures) -> list[Effect]:
    """A release has no strata, which would be too small to show."""
    cells = figures.cells(first_attacks(figures.catalogue, by_stratum=not figures.is_release))
    recorded = cells.values_of()
    effects = [
        Effect(factor.label, cells[key, True], cells[key, False])
        if figures.is_release
        else _adjusted_effect(factor.label, key, cells)
        for key, factor in risk_factors(figures.catalogue).items()
        if key in recorded
    ]
    return sorted(effects, key=lambda effect: (effect.fraction.value is None, -(effect.fraction.value or 0)))


def _prevalence(figures: Figures) -> Chart:
    cells, total = (
        figures.cells(prevalence(figures.catalogue, by_sex=False)),
        figures.total(TOTALS)["patients"],
    )
    factors = {
        f.label: cells[key,] for key, f in risk_factors(figures.catalogue).items() if key in cells.values_of()
    }
    shares = {label: cell.share("exposed", "patients") for label, cell in factors.items()}
    labels = sorted(factors, key=lambda label: -(shares[label].value or 0))
    columns = ["Risk factor", "Recorded", "With it", "With it (%)"]
    rows = [[label, *map(factors[label].shown, ("patients", "exposed")), shares[label]] for label in labels]
    if not figures.is_release:  # There, the difference could be a few patients.
        columns.append("Not recorded")
        rows = [[*row, total - factors[label]["patients"]] for label, row in zip(labels, rows, strict=True)]
    return Chart(
        "How common each risk factor is",
        f"At the first visit, of those among {in_words(total)} patients in whom it was recorded.",
        columns,
        rows,
        Plot(
            [Series("With it (%)", [shares[x] for x in labels], BLUE)],
            labels,
            y=Axis("With it (%)"),
            is_sideways=True,
        ),
    )


def _relative_risks(effects: list[Effect], is_adjusted: bool) -> Chart:
    crude = Series("Relative risk", [effect.relative_risk for effect in effects], VERMILION, "points")
    series, note = [crude], "Over all follow-up, in patients who had had none by the first visit."
    if is_adjusted:
        adjusted = Series(
            "Adjusted for age and sex", [e.adjusted for e in effects], BLUE, "points", is_dashed=True
        )
        series = [
            replace(one, x=[n + shift for n in range(len(effects))])
            for one, shift in ((crude, -0.2), (adjusted, 0.2))
        ]
    else:
        note += " Not adjusted for age or other factors."
    counts = [f"{what} {side}" for side in ("with it", "without") for what in ("Heart attacks", "Patients")]
    return Chart(
        "Relative risk of a first heart attack",
        note,
        ["Risk factor", *counts, *(one.name for one in series)],
        [[e.label, *map(shown, e.counts), *(one.values[n] for one in series)] for n, e in enumerate(effects)],
        Plot(
            series,
            [effect.label for effect in effects],
            y=Axis("Relative risk (1 is no difference)"),
            is_sideways=True,
            lines=[ReferenceLine(1)],
        ),
    )


def build(figures: Figures, focus: Focus) -> Section:
    effects = _ranked(figures)
    labels = [effect.label for effect in effects]
    fractions = Chart(
        "First heart attacks attributable to each factor",
        "What would be avoided without the factor if it is a cause, by the unadjusted risk. "
        "Causes overlap, so shares do not add to 100%.",
        ["Risk factor", "Patients with it", "Patients without", "Attributable (%)"],
        [[e.label, e.exposed.shown("patients"), e.others.shown("patients"), e.fraction] for e in effects],
        Plot(
            [Series("Attributable (%)", [effect.fraction for effect in effects], ORANGE)],
            labels,
            y=Axis("Attributable share (%)"),
            is_sideways=True,
        ),
    )
    return Section([fractions, _relative_risks(effects, not figures.is_release), _prevalence(figures)])
