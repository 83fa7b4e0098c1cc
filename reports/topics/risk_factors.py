"""The Risk factors page: attributable fractions, relative risks and prevalence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from core.charts import Axis, Chart, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, ORANGE, VERMILION
from core.charts.document import Finding, Section
from core.statistics.estimate import Estimate
from core.statistics.proportions import adjusted_relative_risk, relative_risk
from core.statistics.rates import attributable_fraction
from core.words import mid_sentence
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.risk_factors import first_attacks, prevalence, risk_factors
from reports.tallies.tally import WITHHELD, Cell, Cells, column, in_words, shown
from reports.tallies.totals import TOTALS
from reports.topics.findings import HIGHER, LOWER, direction
from reports.topics.outcomes import first_visit

MOST_NAMED = 3


class Effect(NamedTuple):
    label: str
    exposed: Cell
    others: Cell
    adjusted: Estimate = Estimate()  # The relative risk within groups of one sex and ten-year band.

    @property
    def counts(self) -> list[int | None]:
        return [cell[m] for cell in (self.exposed, self.others) for m in ("heart_attacks", "patients")]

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
    exposed = Cell(heart_attacks=sum(a), patients=sum(n1))
    others = Cell(heart_attacks=sum(c), patients=sum(n0))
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
    cells = figures.cells(prevalence(figures.catalogue, by_sex=False)).by_key()
    factors, total = risk_factors(figures.catalogue), figures.total(TOTALS)["patients"]
    shares = {key: cells[key].share("exposed", "patients") for key in factors if key in cells}
    keys = sorted(shares, key=lambda key: -(shares[key].value or 0))
    labels, own = [factors[key].label for key in keys], [cells[key] for key in keys]
    series = Series("With it (%)", [shares[key] for key in keys])
    table: dict[str, Sequence[Any]] = {"Risk factor": labels, "Recorded": column(own, "patients")}
    table |= {"With it": column(own, "exposed"), series.name: series.values}
    if not figures.is_release:  # There, the difference could be a few patients.
        table["Not recorded"] = [total - cell["patients"] for cell in own]
    return Chart.of(
        "How common each risk factor is",
        f"At {first_visit(figures)}, of those among {in_words(total)} patients in whom it was recorded.",
        table,
        Plot([series], labels, y=Axis(series.name), is_sideways=True),
    )


def _relative_risks(effects: list[Effect], is_adjusted: bool, index: str) -> Chart:
    crude = Series("Relative risk", [effect.relative_risk for effect in effects], VERMILION, "points")
    series, note = [crude], f"Over their follow-up, in patients who had had none by {index}."
    if is_adjusted:
        adjusted = Series("Adjusted for age and sex", [e.adjusted for e in effects], BLUE, "points")
        series = [
            replace(crude, x=[n - 0.2 for n in crude.places]),
            replace(adjusted, x=[n + 0.2 for n in crude.places], is_dashed=True),
        ]
    else:
        note += " Not adjusted for age or other factors."
    counts = [f"{what} {side}" for side in ("with it", "without") for what in ("Heart attacks", "Patients")]
    y = Axis("Relative risk (1 is no difference)")
    return Chart(
        "Relative risk of a first heart attack",
        note,
        ["Risk factor", *counts, *(one.name for one in series)],
        [[e.label, *map(shown, e.counts), *(one.values[n] for one in series)] for n, e in enumerate(effects)],
        Plot(series, [effect.label for effect in effects], y=y, lines=[ReferenceLine(1)], is_sideways=True),
    )


def _in_words(effects: list[Effect]) -> list[Finding]:
    """By the risks that allow for age and sex, which a release does not have."""
    judged = sorted((each for each in effects if each.adjusted.range), key=lambda each: -each.adjusted.value)
    higher, lower = ([e for e in judged if direction(e.adjusted) == way] for way in (HIGHER, LOWER))
    found = [
        Finding(
            f"{len(own)} of {len(judged)} risk factors clearly {'goes' if len(own) == 1 else 'go'} with "
            f"{word} first heart attacks.",
            "Relative risks, allowing for age and sex, include: "
            + "; ".join(f"{mid_sentence(each.label)}, {each.adjusted}" for each in own[:MOST_NAMED])
            + ".",
        )
        for word, own in (("more", higher), ("fewer", lower[::-1]))
        if own
    ]
    if judged and not found:
        evidence = "Allowing for age and sex, the interval of every relative risk includes 1."
        return [Finding("No risk factor clearly goes with a first heart attack.", evidence)]
    return found


def build(figures: Figures, focus: Focus) -> Section:
    effects = _ranked(figures)
    shares = Series("Attributable (%)", [effect.fraction for effect in effects], ORANGE)
    fractions = Chart(
        "First heart attacks attributable to each factor",
        "What would be avoided without the factor if it is a cause, by the unadjusted risk. "
        "Causes overlap, so shares do not add to 100%.",
        ["Risk factor", "Patients with it", "Patients without", shares.name],
        [[e.label, e.exposed.shown("patients"), e.others.shown("patients"), e.fraction] for e in effects],
        Plot([shares], [e.label for e in effects], y=Axis("Attributable share (%)"), is_sideways=True),
    )
    risks = _relative_risks(effects, not figures.is_release, first_visit(figures))
    return Section([fractions, risks, _prevalence(figures)], findings=_in_words(effects))
