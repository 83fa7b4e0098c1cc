from typing import NamedTuple

from mining.algorithms.statistics import relative_risk
from patients.charts import BLUE, ORANGE, VERMILION
from reports.cells import WITHHELD, Cell, Estimate, in_words, shown
from reports.figures import Figures
from reports.focus import Focus
from reports.panels import Panel, Section
from reports.plots import Plot, Series
from reports.statistics import attributable_fraction
from reports.tallies.factors import first_attacks, prevalence, risk_factors
from reports.tallies.people import TOTALS


class Effect(NamedTuple):
    label: str
    exposed: Cell
    others: Cell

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


def _ranked(figures: Figures) -> list[Effect]:
    cells = figures.cells(first_attacks(figures.catalogue))
    effects = [
        Effect(factor.label, cells[key, True], cells[key, False])
        for key, factor in risk_factors(figures.catalogue).items()
        if key in cells.values_of()
    ]
    return sorted(effects, key=lambda effect: (effect.fraction.value is None, -(effect.fraction.value or 0)))


def _prevalence(figures: Figures) -> Panel:
    cells, total = (
        figures.cells(prevalence(figures.catalogue, by_sex=False)),
        figures.total(TOTALS)["patients"],
    )
    factors = {
        f.label: cells[key,] for key, f in risk_factors(figures.catalogue).items() if key in cells.values_of()
    }
    shares = {label: cell.share("exposed", "patients") for label, cell in factors.items()}
    labels = sorted(factors, key=lambda label: -(shares[label].value or 0))
    rows = [[label, *map(factors[label].shown, ("patients", "exposed")), shares[label]] for label in labels]
    if not figures.is_release:
        rows = [[*row, total - factors[row[0]]["patients"]] for row in rows]
    return Panel(
        "How common each risk factor is",
        f"At the first visit, of those among {in_words(total)} patients in whom it was recorded.",
        ["Risk factor", "Recorded", "With it", "With it (%)", *["Not recorded"] * (not figures.is_release)],
        rows,
        Plot(
            [Series("With it (%)", [shares[x] for x in labels], BLUE)],
            labels,
            y_title="With it (%)",
            is_sideways=True,
        ),
    )


def build(figures: Figures, focus: Focus) -> Section:
    effects = _ranked(figures)
    labels = [effect.label for effect in effects]
    fractions = Panel(
        "First heart attacks attributable to each factor",
        "What would be avoided without the factor, if it is a cause. "
        "Causes overlap, so shares do not add to 100%.",
        ["Risk factor", "Patients with it", "Patients without", "Attributable (%)"],
        [[e.label, e.exposed.shown("patients"), e.others.shown("patients"), e.fraction] for e in effects],
        Plot(
            [Series("Attributable (%)", [effect.fraction for effect in effects], ORANGE)],
            labels,
            y_title="Attributable share (%)",
            is_sideways=True,
        ),
    )
    risks = Panel(
        "Relative risk of a first heart attack",
        "Over all follow-up, in patients who had had none by the first visit. "
        "Not adjusted for age or other factors.",
        [
            "Risk factor",
            "Heart attacks with it",
            "Patients with it",
            "Heart attacks without",
            "Patients without",
            "Relative risk",
        ],
        [[effect.label, *map(shown, effect.counts), effect.relative_risk] for effect in effects],
        Plot(
            [Series("Relative risk", [effect.relative_risk for effect in effects], VERMILION, "points")],
            labels,
            y_title="Relative risk (1 is no difference)",
            is_sideways=True,
            reference=1,
        ),
    )
    return Section([fractions, risks, _prevalence(figures)])
