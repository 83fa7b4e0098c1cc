"""The Overview page: the main findings, the headline figures, and the first chart of four other pages."""

from dataclasses import replace

from core.charts.cells import cell_text
from core.charts.document import Finding, Section, Stat
from patients.records.dates import date_of
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.follow_up import every_period, follow_up
from reports.tallies.tally import Cell
from reports.tallies.totals import TOTALS
from reports.topics import age, biochemistry, findings, gender, year
from reports.topics.outcomes import rate_stat


def _complete_years(figures: Figures) -> dict[int, Cell]:
    if figures.narrowing.period:
        return {}
    cells = every_period(figures.cells(follow_up(by_period=True)))
    years = {date_of(day).year: cell for day, cell in cells.items() if day is not None}
    return {number: cell for number, cell in years.items() if number < figures.as_of.year}


def _with_trend(stat: Stat, by_year: dict[int, float | None]) -> Stat:
    known = {number: round(value, 1) for number, value in by_year.items() if value is not None}
    latest = "; ".join(f"{cell_text(known[number])} in {number}" for number in [*known][:-3:-1])
    return stat._replace(latest=latest, trend=[*known.values()][-10:])


def headlines(figures: Figures) -> list[Stat]:
    total, years = figures.total(TOTALS), _complete_years(figures)
    settled = year.last_settled_year(figures)

    def count(label: str, measure: str, note: str) -> Stat:
        stat = Stat(label, cell_text(total.shown(measure)), note)
        return _with_trend(stat, {number: cell[measure] for number, cell in years.items()})

    def outcome(label: str, measure: str, known: str) -> Stat:
        if total[known] == 0:
            return Stat(label, "not recorded")
        share = total.share(measure, known)
        return count(
            label, measure, f"{share.short}% of {total[known]:,} ({share.range})" if share.range else ""
        )

    is_confined = figures.narrowing.period or figures.narrowing.band
    patients = count("Patients", "patients", "under observation" if is_confined else "registered")
    return [
        patients._replace(latest=patients.latest and f"Under observation: {patients.latest}"),
        outcome("Had a heart attack", "heart_attacks", "attacks_known"),
        outcome("Deaths", "deaths", "survival_known"),
        _with_trend(
            rate_stat("Death rate", total.rate(), total),
            {number: cell.rate().value for number, cell in years.items() if number <= settled},
        ),
    ]


def _main_findings(figures: Figures, focus: Focus) -> list[Finding]:
    variable = biochemistry.variable_on_show(figures, focus)
    by_page = {
        focus.link("year"): year.trend_finding(figures),
        focus.link("gender"): findings.attacks_by_sex(figures),
        focus.link("biochemistry", variable=variable.key): findings.by_grade(figures, variable),
    }
    return [finding._replace(link=link) for link, finding in by_page.items() if finding]


def build(figures: Figures, focus: Focus) -> Section:
    charts = [
        year.counts(figures, focus),
        age.by_sex(figures, focus),
        gender.counts(figures, focus),
        biochemistry.by_grade(figures, focus, biochemistry.variable_on_show(figures, focus)),
    ]
    halves = [replace(chart, is_wide=False) for chart in charts]
    return Section(halves, headlines(figures), findings=_main_findings(figures, focus))
