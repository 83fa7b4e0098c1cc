"""Says in words what the charts show. A difference is called one only where its interval supports that."""

from collections.abc import Callable, Sequence

from core.charts.document import Finding
from core.small_counts import ROUND_TO
from core.statistics.estimate import Estimate
from core.statistics.proportions import relative_risk
from core.statistics.rates import adjusted_rate_ratio
from core.words import mid_sentence
from patients.catalogue.grades import GRADE_OF
from patients.models import Variable
from reports.figures import Figures
from reports.tallies.follow_up import TEN_YEARS, follow_up
from reports.tallies.grades import grade_tally
from reports.tallies.tally import Cell, percentage
from reports.tallies.totals import BY_SEX

FEWEST_EVENTS = 10  # In two groups together. With fewer, the intervals' formulas do not hold.
OLDER_FROM = 70
HIGHER, LOWER, UNCLEAR = 1, -1, 0


def direction(ratio: Estimate) -> int:
    if ratio.low is None or ratio.high is None:
        return UNCLEAR
    return HIGHER if ratio.low > 1 else LOWER if ratio.high < 1 else UNCLEAR


def _despite_rounding(figures: Figures, ratio_with: Callable[[int], Estimate]) -> int:
    """The direction that holds however a release rounded. `ratio_with` moves events between the groups."""
    doubt = ROUND_TO - 1 if figures.is_release else 0
    found = {direction(ratio_with(shift)) for shift in (-doubt, doubt)}
    return found.pop() if len(found) == 1 else UNCLEAR


def _column(cells: Sequence[Cell], measure: str, shift: int = 0) -> list[float]:
    return [max(cell[measure] + shift, 0) for cell in cells]


def _is_shown(cells: Sequence[Cell], *measures: str) -> bool:
    return all(cell[measure] is not None for cell in cells for measure in measures)


def _is_enough(cells: Sequence[Cell], events: str, among: str) -> bool:
    return _is_shown(cells, events, among) and sum(_column(cells, events)) >= FEWEST_EVENTS


def _attacks_compared(
    figures: Figures, group: Sequence[Cell], others: Sequence[Cell]
) -> tuple[int, str] | None:
    """Whether the first group more often had a heart attack, and the evidence."""
    if not _is_enough([*group, *others], "heart_attacks", "attacks_known"):
        return None
    size, other_size = (sum(_column(cells, "attacks_known")) for cells in (group, others))

    def attacks(shift: int) -> tuple[float, float]:
        return sum(_column(group, "heart_attacks", shift)), sum(_column(others, "heart_attacks", -shift))

    def ratio(shift: int) -> Estimate:
        own, other = attacks(shift)
        found = relative_risk(min(own, size), size, min(other, other_size), other_size)
        return Estimate.of(found, decimals=2)

    if not ratio(0).range:
        return None
    own, other = attacks(0)
    return _despite_rounding(figures, ratio), (
        f"{own / size:.0%} of {size:,.0f} against {other / other_size:.0%} of {other_size:,.0f}: "
        f"a ratio of {ratio(0)}, not allowing for age."
    )


def _deaths_compared(
    figures: Figures, group: Sequence[Cell], others: Sequence[Cell], *, is_paired: bool
) -> tuple[int, Estimate] | None:
    """Whether the first group's death rate is higher. Paired cells are strata, and others are summed."""
    if not _is_enough([*group, *others], "timed_deaths", "person_years"):
        return None

    def ratio(shift: int) -> Estimate:
        columns = [
            *(_column(group, "timed_deaths", shift), _column(group, "person_years")),
            *(_column(others, "timed_deaths", -shift), _column(others, "person_years")),
        ]
        strata = columns if is_paired else [[sum(column)] for column in columns]
        return Estimate.of(adjusted_rate_ratio(*strata), decimals=2)

    return (_despite_rounding(figures, ratio), ratio(0)) if ratio(0).range else None


def attacks_by_sex(figures: Figures) -> Finding | None:
    cells = figures.cells(BY_SEX)
    if not (found := _attacks_compared(figures, [cells["male",]], [cells["female",]])):
        return None
    claims = {
        HIGHER: "Men had a heart attack more often than women.",
        LOWER: "Men had a heart attack less often than women.",
        UNCLEAR: "Men and women do not clearly differ in how often they had a heart attack.",
    }
    return Finding(claims[found[0]], found[1])


def deaths_by_sex(figures: Figures) -> Finding | None:
    cells = figures.cells(follow_up(edges=TEN_YEARS, by_sex=True))
    pairs = [(cells["male", band], cells["female", band]) for band in cells.values_of(1) if band is not None]
    pairs = [pair for pair in pairs if _is_shown(pair, "timed_deaths", "person_years")]
    men, women = [man for man, _ in pairs], [woman for _, woman in pairs]
    if not (found := _deaths_compared(figures, men, women, is_paired=True)):
        return None
    claims = {
        HIGHER: "Men die at a higher rate than women of the same age.",
        LOWER: "Men die at a lower rate than women of the same age.",
        UNCLEAR: "Men and women of the same age do not clearly differ in their death rate.",
    }
    return Finding(claims[found[0]], f"The rate in men is {found[1]} times that in women.")


def by_age(figures: Figures) -> list[Finding]:
    """Nothing where the chosen ages lie on one side of `OLDER_FROM`."""
    cells, findings = figures.cells(follow_up(edges=TEN_YEARS)), []
    bands = [band for band in cells.values_of() if band is not None]
    old = [cells[band,] for band in bands if band >= OLDER_FROM]
    young = [cells[band,] for band in bands if band < OLDER_FROM]
    if old and young and _is_enough([*old, *young], "heart_attacks", "patients"):
        early, every = (sum(_column(each, "heart_attacks")) for each in (young, [*old, *young]))
        share = percentage(early, every)
        findings.append(
            Finding(
                f"{share.value:.0f}% of heart attacks came before the age of {OLDER_FROM}.",
                f"{early:,} of {every:,} ({share.range}%), counting a patient once in each decade of age.",
            )
        )
    if found := _deaths_compared(figures, old, young, is_paired=False):
        word = {HIGHER: "higher", LOWER: "lower", UNCLEAR: "not clearly different"}[found[0]]
        claim = f"The death rate is {word} from the age of {OLDER_FROM}."
        findings.append(Finding(claim, f"It is {found[1]} times that of younger patients."))
    return findings


def by_grade(figures: Figures, variable: Variable) -> Finding | None:
    """Results beyond normal in the harmful direction, against the rest of those graded."""
    cells = figures.cells(grade_tally(variable))
    grades = [grade for grade in cells.values_of() if grade in GRADE_OF]
    beyond = [cells[grade,] for grade in grades if variable.distance(grade)]
    rest = [cells[grade,] for grade in grades if not variable.distance(grade)]
    if not (found := _attacks_compared(figures, beyond, rest)):
        return None
    side = variable.concern if variable.concern in ("high", "low") else "abnormal"
    name = f"{side} {mid_sentence(variable.label)}"
    claims = {
        HIGHER: f"Patients with {name} had a heart attack more often than the others.",
        LOWER: f"Patients with {name} had a heart attack less often than the others.",
        UNCLEAR: f"These records show no clear link between {name} and having a heart attack.",
    }
    return Finding(claims[found[0]], found[1])


def present(*findings: Finding | None) -> list[Finding]:
    return [finding for finding in findings if finding]
