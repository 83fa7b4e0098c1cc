from dataclasses import replace

from django.utils import timezone

from patients.records.dates import date_of
from reports.cells import Cell, in_words
from reports.figures import Figures
from reports.focus import Focus
from reports.panels import Panel, Section, Stat, cell_text
from reports.tallies.people import TOTALS
from reports.tallies.time import follow_up
from reports.topics import age, biochemistry, gender, year


def _complete_years(figures: Figures) -> dict[int, Cell]:
    cells = figures.cells(follow_up(by_period=True))
    years = {date_of(day).year: cells[day,] for day in cells.values_of() if day is not None}
    return {number: cell for number, cell in years.items() if number < timezone.localdate().year}


def headlines(figures: Figures) -> list[Stat]:
    total, years = figures.total(TOTALS), _complete_years(figures)

    def stat(label: str, value: str, note: str, by_year: dict[int, float | None]) -> Stat:
        known = {number: value for number, value in by_year.items() if value is not None}
        latest = "; ".join(f"{cell_text(known[number])} in {number}" for number in [*known][:-3:-1])
        return Stat(label, value, note, latest, [*known.values()][-10:])

    def count(label: str, measure: str, note: str) -> Stat:
        return stat(
            label, cell_text(total.shown(measure)), note, {n: cell[measure] for n, cell in years.items()}
        )

    def share(measure: str, known: str) -> str:
        part = total.share(measure, known)
        return "" if part.value is None else f"{part.short}% of {total[known]:,} ({part.range})"

    rate = total.rate()
    rates = {
        number: value and round(value, 1) for number, cell in years.items() for value in [cell.rate().value]
    }
    time = f"per 1,000 in {in_words(total['person_years'])} person-years ({rate.range})"
    return [
        count("Patients", "patients", "registered"),
        count("Had a heart attack", "heart_attacks", share("heart_attacks", "attacks_known")),
        count("Deaths", "deaths", share("deaths", "survival_known")),
        stat(
            "Death rate",
            rate.short,
            time if rate.range else "needs dated follow-up" * (not rate.is_hidden),
            rates,
        ),
    ]


def _leading_to(panel: Panel, link: str) -> Panel:
    links = [link] * len(panel.rows)
    return replace(panel, plot=panel.plot and replace(panel.plot, links=links))


def build(figures: Figures, focus: Focus) -> Section:
    top = replace(focus, period="", band=None)
    variable = figures.catalogue.get(focus.variable) or biochemistry.usual_variable(figures)
    panels = [
        year.counts(figures, top),
        age.by_sex(figures, top),
        _leading_to(gender.counts(figures, top), focus.link("gender")),
        _leading_to(
            biochemistry.by_grade(figures, top, variable), focus.link("biochemistry", variable=variable.key)
        ),
    ]
    return Section([replace(panel, is_wide=False) for panel in panels], headlines(figures))
