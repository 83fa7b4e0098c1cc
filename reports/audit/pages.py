"""What each of the audit's pages shows, and the panel on an admission's page."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any
from urllib.parse import urlencode

from core.errors import UserError
from hospitals.workplace import ALL_HOSPITALS
from patients.catalogue.current import Catalogue
from patients.records.encounters import Encounter
from patients.records.record import Record
from patients.warehouse.snapshot import snapshot_of
from reports.audit import charts, deaths, findings
from reports.audit.cases import DEATHS, variable_label
from reports.audit.charts import cases_link, link
from reports.audit.delays import DELAYS, Delay, spread_of
from reports.audit.engine import Audit, Counts, judged_sql, verdicts
from reports.audit.indicators import GROUPS, INDICATORS, MET, MISSED, STATES, UNKNOWN, Indicator
from reports.audit.peers import PeerRate, Peers
from reports.audit.query import ALL_YEARS, spelled_period
from reports.audit.reasons import reason_choices, reasons_of
from reports.audit.selection import EVERY_ADMISSION, GROUPINGS, Period, Selection, Step
from reports.audit.signals import Watch

STEPS: tuple[Step, ...] = ("month", "quarter", "year")
PERIODS_OFFERED: dict[Step, int] = {"quarter": 8, "year": 30}
FEWEST_FOR_RECENT = 50


@dataclass(frozen=True)
class Result:
    """One indicator's figures, as a row of the overview."""

    indicator: Indicator
    counts: Counts
    peers: PeerRate | None
    url: str
    cases: dict[str, str]  # A link for each state.

    @property
    def standing(self) -> tuple[str, str]:
        """Against the target: its words and the tone of its tag."""
        rate, target = self.counts.rate, self.indicator.target
        if rate.value is None:
            return "Not known", "plain"
        if round(rate.value, 6) >= target:
            return "On target", "good"
        return ("Below target", "bad") if rate.high < target else ("Below, may be chance", "warn")


def result_of(audit: Audit, indicator: Indicator, counts: Counts, peers: Peers) -> Result:
    cases = {state: cases_link(audit, indicator=indicator.key, state=state) for state in STATES}
    return Result(
        indicator, counts, peers.rate(indicator), link(audit, "care-indicator", indicator.key), cases
    )


def _recent(audit: Audit) -> Selection:
    return Selection(Period.around(audit.today, "month").shifted(-12).first)


def with_usual_period(audit: Audit, query: Mapping[str, str]) -> Audit:
    """Where the address names no period: the last year, unless that has too few admissions to say much."""
    if any(query.get(name) for name in ("period", "from", "until")):
        return audit
    is_enough = audit.over(_recent(audit)).admissions >= FEWEST_FOR_RECENT
    return audit.during(_recent(audit).first, None) if is_enough else audit


def _without(query: Mapping[str, str], name: str) -> str:
    return "?" + urlencode(
        {key: value for key, value in query.items() if value and key not in (name, "page")}
    )


def frame(audit: Audit, query: Mapping[str, str]) -> dict[str, Any]:
    """The tabs and the filter, which every page has."""
    everything, chosen = audit.over(EVERY_ADMISSION), audit.selection
    periods = {ALL_YEARS: "All years", spelled_period(_recent(audit)): _recent(audit).period_text}
    periods[spelled_period(chosen)] = chosen.period_text
    for step, most in PERIODS_OFFERED.items():
        for period in list(reversed(charts.periods_of(everything, step)))[:most]:
            periods[period.name] = period.label + (" (so far)" if period.last >= audit.today else "")
    return {
        "audit": audit,
        "has_admissions": everything.admissions > 0,
        "tabs": [
            (name, label, link(audit, name))
            for name, label in (("care", "Indicators"), ("care-delays", "Delays"), ("care-deaths", "Deaths"))
        ],
        "periods": periods,
        "period": spelled_period(chosen),
        "groupings": [(key, each, chosen.groups.get(key, "")) for key, each in GROUPINGS.items()],
        "chips": [
            (GROUPINGS[key].choices[code], _without(query, key)) for key, code in chosen.groups.items()
        ],
        "hospital": audit.scope.hospital_id or ALL_HOSPITALS,
        "steps": STEPS,
        "everything": link(everything, "care"),
    }


def _step(audit: Audit, query: Mapping[str, str]) -> Step:
    named = query.get("by") or charts.usual_step(audit)
    if not (step := next((each for each in STEPS if each == named), None)):
        raise UserError(f'"by" is one of: {", ".join(STEPS)}.')
    return step


def _standings(results: list[Result]) -> list[tuple[tuple[str, str], int]]:
    """How many of the results have each standing, the worst first."""
    counts = Counter(result.standing for result in results)
    return sorted(counts.items(), key=lambda each: ("bad", "warn", "good").index(each[0][1]))


def overview(audit: Audit) -> dict[str, Any]:
    peers = Peers(audit)
    results = [result_of(audit, INDICATORS[key], counts, peers) for key, counts in audit.counts.items()]
    rated = [result for result in results if result.counts.judged]
    groups = {group: [result for result in rated if result.indicator.group == group] for group in GROUPS}
    died = deaths.deaths_of(audit)
    gaps = sorted(
        (result for result in results if result.counts.unknown and not result.indicator.parts),
        key=lambda result: -result.counts.unknown,
    )
    found = [findings.of_care([(each.indicator, each.counts) for each in rated])] if rated else []
    found += findings.of_deaths(DEATHS["in_hospital"], died, link(audit, "care-deaths"))
    if gaps:
        found.append(findings.of_gaps([(each.indicator, each.counts) for each in gaps], gaps[0].url))
    return {
        "peers": peers,
        "groups": [(group, own, _standings(own)) for group, own in groups.items() if own],
        "rated": len(rated),
        "on_target": sum(result.standing[1] == "good" for result in rated),
        "findings": found,
        "unrated": [result for result in results if not result.counts.judged],
        "all_cases": cases_link(audit),
        "door_to_wire": spread_of(audit, DELAYS["door_to_wire"]),
        "deaths": died,
        "signals": Watch(audit).signals,
    }


def indicator_page(audit: Audit, indicator: Indicator, query: Mapping[str, str]) -> dict[str, Any]:
    peers, step = Peers(audit), _step(audit, query)
    shown = [charts.indicator_over_time(audit, indicator, step, peers)]
    if comparison := peers.compare(indicator):
        page = ("care-indicator", indicator.key)
        shown.append(
            charts.funnel_chart(peers, comparison, "Hospitals compared", page, indicator=indicator.key)
        )
    shown.append(charts.indicator_by_group(audit, indicator))
    tables = [charts.reasons_table(audit, indicator), charts.lacking_table(audit, indicator)]
    result = result_of(audit, indicator, audit.count(indicator), peers)
    return {
        "result": result,
        "findings": findings.of_indicator(indicator, result.counts),
        "parts": [(part.name, link(audit, "care-indicator", part.key)) for part in indicator.parts],
        "delay_url": indicator.delay and link(audit, "care-delay", indicator.delay),
        "peers": peers,
        "position": comparison.position(peers.own) if comparison and peers.own else "",
        "charts": [chart for chart in shown if chart.rows],
        "tables": [table for table in tables if table.rows],
        "step": step,
    }


def delays_page(audit: Audit, delay: Delay | None, query: Mapping[str, str]) -> dict[str, Any]:
    """With no delay named, it shows the first that has been timed."""
    step, table = _step(audit, query), charts.delays_table(audit)
    delay = delay or next((each for each in DELAYS.values() if spread_of(audit, each).timed), None)
    shown = [charts.delay_by_group(audit, delay), charts.delay_over_time(audit, delay, step)] if delay else []
    found = findings.of_delay(delay, spread_of(audit, delay)) if delay else []
    return {"findings": found, "charts": [chart for chart in (*shown, table) if chart.rows], "step": step}


def deaths_page(audit: Audit, query: Mapping[str, str]) -> dict[str, Any]:
    peers, step, kinds = Peers(audit), _step(audit, query), deaths.kinds_of(audit)
    sections = []
    for kind, model, rows in kinds:
        total, comparison = deaths.deaths_of(audit, rows), peers.compare_deaths(rows, model)
        shown = [charts.deaths_over_time(audit, kind, rows, step)] if total.scored else []
        watch = Watch(audit, kind, rows)
        shown += filter(None, [watch.chart(DEATHS[kind])])
        if comparison:
            title = f"{DEATHS[kind]}: hospitals compared"
            shown.insert(0, charts.funnel_chart(peers, comparison, title, ("care-deaths",), deaths=kind))
        states = ("died", "scored", "unscored", "unscored_died")
        sections.append(
            {
                "title": DEATHS[kind],
                "model": model,
                "deaths": total,
                "signals": watch.signals,
                "findings": findings.of_deaths(DEATHS[kind], total),
                "position": comparison.position(peers.own) if comparison and peers.own else "",
                "is_newer_than_peers": peers.is_older_than(model),
                "cases": {state: cases_link(audit, deaths=kind, state=state) for state in states},
                "charts": [chart for chart in shown if chart.rows],
            }
        )
    return {"sections": sections, "has_model": len(kinds) > 1, "peers": peers, "step": step}


def admission_panel(
    hospital_id: int, record: Record, admission: Encounter, catalogue: Catalogue
) -> dict[str, Any]:
    """What one admission met and missed, and what cannot be judged yet."""
    with snapshot_of([record], hospital_id, catalogue) as snapshot:
        judged = verdicts(snapshot)[record.patient_id, admission.id]
        risk, _ = deaths.grace_of(snapshot)[record.patient_id, admission.id]
    singles = [verdict for verdict in judged if not verdict.indicator.parts]
    reasons = reasons_of(admission)
    return {
        "met": [verdict.indicator for verdict in singles if verdict.state == MET],
        "missed": [
            (
                indicator,
                _took(admission, indicator),
                reasons[indicator.key].text if indicator.key in reasons else "",
            )
            for indicator, state, _ in singles
            if state == MISSED
        ],
        "unknown": [
            (indicator, [variable_label(key, catalogue) for key in lacks])
            for indicator, state, lacks in singles
            if state == UNKNOWN
        ],
        "risk": risk,
        "reasons": reason_choices(catalogue),
    }


def unexplained(
    hospital_id: int, record: Record, admission: Encounter, catalogue: Catalogue
) -> list[Indicator]:
    """What an admission missed with no reason given. It asks for no blanks, which take most of the time."""
    reasons = reasons_of(admission)
    singles = [each for each in INDICATORS.values() if not each.parts and each.key not in reasons]
    with snapshot_of([record], hospital_id, catalogue) as snapshot:
        tests = ", ".join(each.is_sql(MISSED) for each in singles)
        (is_missed,) = snapshot.rows(
            f"SELECT {tests or 'false'} FROM {judged_sql(singles)} WHERE encounter = $id", id=admission.id
        )
    return list(compress(singles, is_missed))


def _took(admission: Encounter, indicator: Indicator) -> str:
    delay = DELAYS.get(indicator.delay)
    if not delay or (minutes := admission.minutes(delay.start, delay.end)) is None:
        return ""
    return f"{minutes // 60} h {minutes % 60} min" if delay.unit == "hours" else f"{minutes} min"
