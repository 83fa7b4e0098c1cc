"""The quarterly report: the audit of one period as a document for a board. It names no patient."""

from dataclasses import replace
from typing import Any

from django.conf import settings

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import BLUE, GREEN, ORANGE
from core.charts.document import Document, Section, Stat
from core.statistics.estimate import Estimate
from reports.audit import changes, charts, deaths
from reports.audit.cases import DEATHS
from reports.audit.delays import DELAYS, spread_of
from reports.audit.engine import Audit
from reports.audit.indicators import GROUPS, INDICATORS, Indicator
from reports.audit.pages import result_of
from reports.audit.peers import Peers
from reports.audit.selection import Period, Step
from reports.export.audit_opening import opening, reading_of
from reports.export.document import DEMO, EXACT

PERIODS_IN_TRENDS = 8
# Those of the first chart. The tables have them all.
HEADLINE_INDICATORS = (
    *("door_to_wire_60", "door_to_wire_90", "call_to_wire_150", "door_to_needle_30", "angiography_72h"),
    *("aspirin_at_discharge", "p2y12_at_discharge", "statin_at_discharge"),
    *("beta_blocker_low_lvef", "ace_inhibitor_low_lvef"),
)
READING = (
    "An admission belongs to the period of its day of arrival. A rate counts the admissions that met an "
    "indicator, of those that met or missed it. One that lacks a deciding value is unknown. The targets are "
    "defaults.",
    "A difference from the period before is called a change only if chance is unlikely to explain it, "
    "allowing for the number of figures compared. With few admissions a real change can go unnoticed. The "
    "tests are Fisher's for rates, Mann and Whitney's for delays and the binomial for deaths, at a false "
    "discovery rate of 5%.",
    "Expected deaths follow from each patient's condition on arrival: by the GRACE score in hospital, and by "
    "the registry's model at 30 days. More deaths than expected is a reason to review the data and the "
    "cases, and does not alone show poor care.",
)
PEERS = (
    "Peers are of the same calendar year or, where that is hidden, of all years. A rate that rests on few "
    "patients is hidden, and has no point."
)
Marks = dict[str, str]  # "Better" or "Worse", by the key of an indicator or a delay.


def compile_audit_report(audit: Audit, peers: Peers, name: str = "") -> Document:
    """The audit's selection has both a first and a last day."""
    before, chosen = changes.period_before(audit), audit.selection
    compared = changes.comparisons(audit, before)
    marks = {
        c.subject.key: "Better" if c.is_better else "Worse" for c in changes.supported(compared) if c.subject
    }
    assert chosen.last
    step = chosen.period.step if chosen.period else "quarter"
    history = audit.during(Period.around(chosen.last, step).shifted(1 - PERIODS_IN_TRENDS).first, chosen.last)
    sections = {
        "Indicators against targets and peers": _indicators(audit, before, peers, marks),
        "Delays": _delays(audit, before, history, step, marks),
        "Observed and expected deaths": _deaths(audit, history, step, peers),
    }
    facts = {
        "Records of": str(audit.scope),
        "Arrivals": f"{chosen}{'. This period is not over.' if audit.is_unfinished else ''}",
        "Compared with": before.selection.period_text,
        "Made on": f"{audit.today.day} {audit.today:%B %Y}",
    }
    if settings.IS_DEMO:
        facts["Note"] = DEMO
    return Document(
        f"{name or 'Audit of care'}, {chosen.period_text}",
        facts,
        _headlines(audit, before),
        [EXACT, *READING],
        {title: section for title, section in sections.items() if section.charts},
        opening(audit, before, compared),
    )


def _headlines(audit: Audit, before: Audit) -> list[Stat]:
    earlier = before.selection.period_text
    stats = [Stat("Admissions", f"{audit.admissions:,}", f"{before.admissions:,} in {earlier}")]
    if (wire := spread_of(audit, DELAYS["door_to_wire"])).timed:
        was = spread_of(before, DELAYS["door_to_wire"])
        note = f"{was.median.value:.0f} min in {earlier}" if was.timed else ""
        stats.append(Stat("Door to wire, median", f"{wire.median.value:.0f} min", note))
    if (died := deaths.deaths_of(audit)).scored:
        note = f"{died.deaths:,} against {died.expected:,.1f} expected, in the {died.scored:,} with a risk"
        stats.append(Stat("Deaths in hospital", f"{died.deaths + died.unscored_deaths:,}", note))
    return stats


def _percent(rate: Estimate) -> str:
    return f"{rate.value:.0f}%" if rate.value is not None else rate.short if rate.is_hidden else "–"


def _indicators(audit: Audit, before: Audit, peers: Peers, marks: Marks) -> Section:
    counts = audit.counts
    shown = [each for each in INDICATORS.values() if counts[each.key].judged or counts[each.key].unknown]
    headline = [INDICATORS[key] for key in HEADLINE_INDICATORS if counts[key].judged]
    tables = [
        _indicator_table(group, members, audit, before, peers, marks)
        for group in GROUPS
        if (members := [each for each in shown if each.group == group])
    ]
    return Section([_headline_chart(headline, audit, peers), *tables] if headline else tables)


def _headline_chart(indicators: list[Indicator], audit: Audit, peers: Peers) -> Chart:
    names, rates = [each.name for each in indicators], [audit.counts[each.key].rate for each in indicators]
    table: dict[str, list[Any]] = {
        "Indicator": names,
        "Met, %": rates,
        "Target, %": [each.target for each in indicators],
    }
    series = [
        Series("Met", rates, BLUE, "points"),
        Series("Target", table["Target, %"], GREEN, "points", is_dashed=True),
    ]
    if found := [rate for each in indicators if (rate := peers.rate(each))]:
        table |= {"Peers, %": [each.rate for each in found], "Peers' years": [each.years for each in found]}
        levels = [each.rate.value for each in found]
        series.append(Series("Peers", levels, ORANGE, "points"))
    series.reverse()  # The hospital's own point is drawn last, so that none covers it.
    plot = Plot(series, names, y=Axis("Met", "%", (0, 104)), is_sideways=True)
    note = f"The whiskers are 95% intervals. {peers.note}" + (f" {PEERS}" if found else "")
    return Chart.of("The main indicators", note, table, plot)


def _indicator_table(
    title: str, indicators: list[Indicator], audit: Audit, before: Audit, peers: Peers, marks: Marks
) -> Chart:
    results = [result_of(audit, each, audit.counts[each.key], peers) for each in indicators]
    table: dict[str, list[Any]] = {
        "Indicator": [each.name for each in indicators],
        "Met": [f"{r.counts.rated.met:,} of {r.counts.judged:,}" for r in results],
        "Rate": [_percent(r.counts.rate) for r in results],
        before.selection.period.label if before.selection.period else "Before": [
            _percent(before.counts[each.key].rate) for each in indicators
        ],
        "Target": [f"{each.target}%" for each in indicators],
        "Peers": [_percent(r.peers.rate) if r.peers else "–" for r in results],
        "Unknown": [f"{r.counts.unknown_share or 0:.0%}" for r in results],
        "Reading": [
            "; ".join(filter(None, [r.standing[0], marks.get(r.indicator.key, "").lower()])) for r in results
        ],
    }
    if not peers.has_rates:
        del table["Peers"]
    is_of_items = any(each.counts_items for each in indicators)
    return Chart.of(
        title,
        "The opportunity-based composite counts items of care, and is not tested for change."
        if is_of_items
        else "",
        table,
    )


def _delays(audit: Audit, before: Audit, history: Audit, step: Step, marks: Marks) -> Section:
    timed = {delay: spread for delay in DELAYS.values() if (spread := spread_of(audit, delay)).timed}
    if not timed:
        return Section([])
    medians = [spread_of(before, delay).median for delay in timed]
    table: dict[str, list[Any]] = {
        "Delay": [f"{delay.name}, {delay.unit}" for delay in timed],
        "Timed": [spread.timed for spread in timed.values()],
        "Untimed": [spread.untimed for spread in timed.values()],
        "Median": [f"{spread.median.value:,.0f}" for spread in timed.values()],
        "Middle half": [replace(spread.median, decimals=0).range for spread in timed.values()],
        "Before": ["–" if each.value is None else f"{each.value:,.0f}" for each in medians],
        "Limit": [delay.limit or "–" for delay in timed],
        "Change": [marks.get(delay.key, "–") for delay in timed],
    }
    note = f"Half waited no longer than the median. Before is that of {before.selection.period_text}."
    main = next(iter(timed))
    return Section(
        [
            Chart.of("Every delay", note, table),
            charts.delay_over_time(history, main, step),
            charts.delay_by_group(audit, main),
        ]
    )


def _deaths(audit: Audit, history: Audit, step: Step, peers: Peers) -> Section:
    stats, shown = [], []
    for kind, model, rows in deaths.kinds_of(audit):
        if not (total := deaths.deaths_of(audit, rows)).scored:
            continue
        note = f"Against {total.expected:,.1f} expected, in {total.scored:,} admissions"
        stats.append(
            Stat(DEATHS[kind], f"{total.deaths:,}", note, f"Ratio {total.ratio}. {reading_of(total)}.")
        )
        shown.append(charts.deaths_over_time(history, kind, rows, step))
        if comparison := peers.compare_deaths(rows, model):
            title = f"{DEATHS[kind]}: hospitals compared"
            shown.append(charts.funnel_chart(peers, comparison, title, ("care-deaths",), deaths=kind))
    return Section([chart for chart in shown if chart.rows], stats)
