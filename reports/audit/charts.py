"""The audit's charts and tables: an indicator, a delay or deaths, over time and by group."""

from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.urls import reverse

from core.charts import Axis, Chart, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, GREEN, LIGHT_GREY, ORANGE
from core.statistics.estimate import Estimate
from hospitals.workplace import ALL_HOSPITALS
from reports.audit import deaths
from reports.audit.cases import variable_label
from reports.audit.comparison import SOME_ARE_HIDDEN, Comparison
from reports.audit.delays import DELAYS, Delay, Spread, spread_by, spread_by_group, spread_of
from reports.audit.engine import Audit, Counts
from reports.audit.indicators import MET, MISSED, UNKNOWN, Indicator
from reports.audit.peers import Peers
from reports.audit.query import query_of
from reports.audit.reasons import NO_REASON, count_reasons, reason_choices
from reports.audit.selection import GROUPINGS, Period, Selection, Step

MOST_PERIODS = 120
QUARTILES = ("lower quartile", "upper quartile")


def link(audit: Audit, name: str, *args: str, **parameters: Any) -> str:
    """The address of one of the audit's pages, for the same hospital and admissions."""
    query = {"hospital": audit.scope.hospital_id or ALL_HOSPITALS} | query_of(audit.selection) | parameters
    return f"{reverse(name, args=args)}?{urlencode(query)}"


def cases_link(audit: Audit, **parameters: Any) -> str:
    """Empty for a reader who may see no patient."""
    return link(audit, "care-cases", **parameters) if audit.scope.may_name_patients else ""


class Slice(NamedTuple):
    """A row of a chart: some of the audit's admissions."""

    label: str
    audit: Audit


def usual_step(audit: Audit) -> Step:
    days = (audit.span[1] - audit.span[0]).days if audit.span else 0
    return "month" if days <= 185 else "quarter" if days <= 5 * 366 else "year"


def periods_of(audit: Audit, step: Step) -> dict[Period, Slice]:
    """The latest periods from the first admission to the last. Those not over, or cut short, say so."""
    if not audit.span:
        return {}
    chosen, latest = audit.selection, Period.around(audit.span[1], step)
    slices = {}
    for period in (latest.shifted(back) for back in range(1 - MOST_PERIODS, 1)):
        if period.last >= audit.span[0]:
            first, last = (
                max(period.first, chosen.first or period.first),
                min(period.last, chosen.last or period.last),
            )
            is_whole = (first, last) == (period.first, period.last)
            mark = " (so far)" if last >= audit.today else "" if is_whole else " (part)"
            slices[period] = Slice(period.label + mark, audit.during(first, last))
    return slices


def _periods_note(audit: Audit, periods: dict[Period, Slice]) -> str:
    is_cut = audit.span and periods and min(periods).first > audit.span[0]
    note = f" Only the latest {MOST_PERIODS} are shown; choose a period for earlier ones." if is_cut else ""
    return note + (f" {audit.undated:,} admissions have no date, and are left out." if audit.undated else "")


def _group(audit: Audit, grouping: str, code: str) -> Slice:
    narrowed = replace(audit.selection, groups={**audit.selection.groups, grouping: code})
    return Slice(GROUPINGS[grouping].choices[code], audit.over(narrowed))


def _percent(fraction: float | None) -> float | None:
    return None if fraction is None else round(100 * fraction, 1)


def _counts_table(indicator: Indicator, counts: list[Counts]) -> dict[str, list[Any]]:
    table: dict[str, list[Any]] = {
        s.capitalize(): [getattr(c, s) for c in counts] for s in (MET, MISSED, UNKNOWN)
    }
    if indicator.counts_items:
        table |= {"Items met": [c.rated.met for c in counts], "Items judged": [c.judged for c in counts]}
    return table | {
        "Met, %": [c.rate for c in counts],
        "Unknown, %": [_percent(c.unknown_share) for c in counts],
    }


def _state_links(indicator: Indicator, slices: list[Slice]) -> list[tuple[int, int, str]]:
    return [
        (row, column, cases_link(each.audit, indicator=indicator.key, state=state))
        for row, each in enumerate(slices)
        for column, state in enumerate((MET, MISSED, UNKNOWN), 1)
    ]


def _closer_look(indicator: Indicator, slices: list[Slice]) -> list[str]:
    key = indicator.key
    return [cases_link(s.audit, indicator=key) or link(s.audit, "care-indicator", key) for s in slices]


def _target(indicator: Indicator) -> ReferenceLine:
    return ReferenceLine(indicator.target, name=f"Target, {indicator.target}%", colour=GREEN, is_dashed=True)


def indicator_over_time(audit: Audit, indicator: Indicator, step: Step, peers: Peers) -> Chart:
    periods, found = periods_of(audit, step), audit.by_period(step, [indicator])
    slices, counts = list(periods.values()), [found[period][indicator.key] for period in periods]
    table = {step.capitalize(): [each.label for each in slices]} | _counts_table(indicator, counts)
    series = [Series(str(audit.scope), table["Met, %"], BLUE, "line")]
    note = "Met, of those met or missed, with 95% intervals. The strip is the share that is unknown."
    if rates := [rate for p in periods if (rate := peers.rate(indicator, Selection(p.first, p.last)))]:
        table |= {"Peers, %": [each.rate for each in rates], "Peers' years": [each.years for each in rates]}
        levels = [replace(each.rate, low=None, high=None) for each in rates]
        series.append(Series("Peers", levels, ORANGE, "curve", is_dashed=True))
        note += " Peers are by calendar year, or of all years where a year's figure is hidden."
    series.append(Series("Unknown", table["Unknown, %"], LIGHT_GREY, is_below=True))
    plot = Plot(
        series,
        [each.label for each in slices],
        y=Axis("Met", "%", (0, 104)),
        below=Axis("Unknown", "%", (0, 100)),
        lines=[_target(indicator)],
        links=_closer_look(indicator, slices),
        fixed_height=480,
    )
    links = _state_links(indicator, slices)
    note += _periods_note(audit, periods)
    return Chart.of(f"{indicator.name}, by {step}", note, table, plot, cell_links=links, is_wide=True)


def indicator_by_group(audit: Audit, indicator: Indicator) -> Chart:
    found = [
        (_group(audit, grouping, code), counts)
        for grouping in ("hours", "route", "sex", "age")
        for code, counts in audit.by_group(grouping, indicator).items()
        if counts.judged
    ]
    slices, labels = [each for each, _ in found], [each.label for each, _ in found]
    table = {"Group": labels} | _counts_table(indicator, [counts for _, counts in found])
    plot = Plot(
        [Series("Met", table["Met, %"], BLUE, "points")],
        labels,
        y=Axis("Met", "%", (0, 104)),
        lines=[_target(indicator)],
        links=_closer_look(indicator, slices),
        is_sideways=True,
    )
    note = "Met, of those met or missed, with 95% intervals."
    links = _state_links(indicator, slices)
    return Chart.of("By time of arrival, route, sex and age", note, table, plot, cell_links=links)


def reasons_table(audit: Audit, indicator: Indicator) -> Chart:
    found = count_reasons(audit, indicator)
    labels = reason_choices(audit.catalogue) | {NO_REASON: "No reason given"}
    return Chart.of(
        "Why it was missed",
        "The reason is given in the list of missed cases. It does not change the rate.",
        {"Reason": [labels.get(code, code) for code in found], "Admissions": found.values()},
        links=[cases_link(audit, indicator=indicator.key, state=MISSED, reason=code) for code in found],
    )


def lacking_table(audit: Audit, indicator: Indicator) -> Chart:
    found, catalogue = audit.lacking(indicator), audit.catalogue
    return Chart.of(
        "What the unknown cases lack",
        "An admission may lack several values.",
        {"Value": [variable_label(key, catalogue) for key in found], "Admissions": found.values()},
        links=[cases_link(audit, indicator=indicator.key, state=UNKNOWN, lacks=key) for key in found],
    )


def funnel_chart(
    peers: Peers, comparison: Comparison, title: str, page: tuple[str, ...], **cases: str
) -> Chart:
    """One's own hospital leads to its `cases`. For a site admin, each hospital leads to its own `page`."""
    audit = peers.compared
    names = {hospital.pk: hospital.name for hospital in audit.scope.hospitals}
    links = {pk: cases_link(audit, **cases) if peers.own else link(audit, *page, hospital=pk) for pk in names}
    span = "All years and all patients, whatever the filter." if peers.own else f"{audit.selection}."
    note = f"{span} {peers.note}" + (f" {SOME_ARE_HIDDEN}" if peers.own else "")
    return comparison.chart(title, note, names, links)


def _spread_chart(
    title: str, note: str, heading: str, delay: Delay, rows: list[tuple[Slice, Spread]]
) -> Chart:
    labels, medians = [each.label for each, _ in rows], [spread.median for _, spread in rows]
    table: dict[str, list[Any]] = {
        heading: labels,
        "Timed": [spread.timed for _, spread in rows],
        "A time is missing": [spread.untimed for _, spread in rows],
        f"Median (quartiles), {delay.unit}": medians,
        "90th centile": [spread.ninetieth for _, spread in rows],
    }
    limit = f"Limit, {delay.limit} {delay.unit}"
    plot = Plot(
        [Series("Median", medians, BLUE, "points" if heading == "Group" else "line")],
        labels,
        y=Axis(delay.unit.capitalize()),
        lines=[ReferenceLine(delay.limit, name=limit, colour=GREEN, is_dashed=True)] if delay.limit else [],
        links=[
            cases_link(s.audit, delay=delay.key) or link(s.audit, "care-delay", delay.key) for s, _ in rows
        ],
        is_sideways=heading == "Group",
    )
    links = [(n, 2, cases_link(s.audit, delay=delay.key, state="untimed")) for n, (s, _) in enumerate(rows)]
    note = f"{delay.eligible_text}. The median, with whiskers to the quartiles.{note}"
    return Chart.of(title, note, table, plot, cell_links=links, interval_names=QUARTILES)


def delay_by_group(audit: Audit, delay: Delay) -> Chart:
    rows = [(_group(audit, *group), spread) for group, spread in spread_by_group(audit, delay).items()]
    return _spread_chart(f"{delay.name}, by time of arrival, route, sex and age", "", "Group", delay, rows)


def delay_over_time(audit: Audit, delay: Delay, step: Step) -> Chart:
    periods, found = periods_of(audit, step), spread_by(audit, delay, f"date_trunc('{step}', date)::DATE")
    rows = [
        (each, found.get(period.first, Spread(0, 0, Estimate(), None))) for period, each in periods.items()
    ]
    note = _periods_note(audit, periods)
    return _spread_chart(f"{delay.name}, by {step}", note, step.capitalize(), delay, rows)


def delays_table(audit: Audit) -> Chart:
    found = [(d, spread) for d in DELAYS.values() if (spread := spread_of(audit, d)).timed or spread.untimed]
    return Chart(
        "Every delay",
        "Choose one to see it by group and over time.",
        ["Delay", "Timed", "A time is missing", "Median (quartiles)", "90th centile", "Limit"],
        [[f"{d.name}, {d.unit}", *spread, d.limit or ""] for d, spread in found],
        links=[link(audit, "care-delay", delay.key) for delay, _ in found],
        cell_links=[
            (row, column, cases_link(audit, delay=delay.key, state=state))
            for row, (delay, _) in enumerate(found)
            for column, state in enumerate(("timed", "untimed"), 1)
        ],
        is_wide=True,
        interval_names=QUARTILES,
    )


def deaths_over_time(audit: Audit, kind: str, rows: str, step: Step) -> Chart:
    """`kind` is a key of `cases.DEATHS`, and `rows` its SQL."""
    periods, found = (
        periods_of(audit, step),
        deaths.deaths_by(audit, f"date_trunc('{step}', date)::DATE", rows),
    )
    each, labels = [found.get(p.first, deaths.Deaths()) for p in periods], [s.label for s in periods.values()]
    table: dict[str, list[Any]] = {
        step.capitalize(): labels,
        "Scored": [d.scored for d in each],
        "Deaths": [d.deaths for d in each],
        "Not scored": [d.unscored for d in each],
        "Expected": [round(d.expected, 1) for d in each],
        "Observed / expected": [d.ratio for d in each],
    }
    series = [Series("Deaths", table["Deaths"]), Series("Expected", table["Expected"], ORANGE, "line")]
    links = [
        (row, column, cases_link(part.audit, deaths=kind, state=state))
        for row, part in enumerate(periods.values())
        for column, state in enumerate(("scored", "died", "unscored"), 1)
    ]
    clicks = [cases_link(s.audit, deaths=kind) or link(s.audit, "care-deaths") for s in periods.values()]
    note = "Of the admissions that have a risk on arrival and a known outcome." + _periods_note(
        audit, periods
    )
    plot = Plot(series, labels, y=Axis("Deaths"), links=clicks)
    title = f"Deaths {kind.replace('_', ' ')} against those expected, by {step}"
    return Chart.of(title, note, table, plot, cell_links=links, is_wide=True)
