"""The audit as plain data, which the command prints and the API returns."""

from typing import Any

from reports.audit.deaths import Deaths, deaths_of, kinds_of
from reports.audit.delays import DELAYS, Spread, spread_by_group, spread_of
from reports.audit.engine import Audit, Counts
from reports.audit.indicators import INDICATORS, STATES, Indicator
from reports.audit.peers import Peers
from reports.audit.reasons import count_reasons
from reports.audit.selection import Step
from reports.audit.signals import Watch


def counts_data(counts: Counts) -> dict[str, Any]:
    data = {state: getattr(counts, state) for state in STATES}
    data |= {"rate": counts.rate.as_dict(), "unknown_share": counts.unknown_share}
    return data | {"items": counts.items._asdict() if counts.items else None}


def indicator_data(indicator: Indicator, counts: Counts) -> dict[str, Any]:
    return {
        "key": indicator.key,
        "name": indicator.name,
        **counts_data(counts),
        "target": indicator.target,
        "source": indicator.source,
        "is_default": indicator.is_default,
    }


def deaths_data(deaths: Deaths) -> dict[str, Any]:
    names = ("scored", "deaths", "expected", "unscored", "unscored_deaths")
    return {name: getattr(deaths, name) for name in names} | {"ratio": deaths.ratio.as_dict()}


def summarise(audit: Audit) -> dict[str, Any]:
    return {
        "admissions": audit.admissions,
        "is_unfinished": audit.is_unfinished,
        "indicators": [indicator_data(INDICATORS[key], counts) for key, counts in audit.counts.items()],
        "in_hospital": deaths_data(deaths_of(audit)),
    }


def _periods_data(audit: Audit, indicator: Indicator, step: Step) -> list[dict[str, Any]]:
    return [
        {"period": period.name, "is_unfinished": period.last >= audit.today}
        | counts_data(counts[indicator.key])
        for period, counts in audit.by_period(step, [indicator]).items()
    ]


def indicator_in_detail(audit: Audit, indicator: Indicator) -> dict[str, Any]:
    peers = Peers(audit)
    rate, comparison = peers.rate(indicator), peers.compare(indicator)
    return indicator_data(indicator, audit.count(indicator)) | {
        "eligible_text": indicator.eligible_text,
        "met_text": indicator.met_text,
        "months": _periods_data(audit, indicator, "month"),
        "quarters": _periods_data(audit, indicator, "quarter"),
        "peers": {"rate": rate.rate.as_dict(), "years": rate.years} if rate else None,
        "position": comparison.position(peers.own) if comparison and peers.own else "",
        "reasons": count_reasons(audit, indicator),
        "lacking": audit.lacking(indicator),
    }


def _spread_data(spread: Spread) -> dict[str, Any]:
    return spread._asdict() | {"median": spread.median.as_dict()}


def delays_data(audit: Audit) -> list[dict[str, Any]]:
    return [
        {
            "key": delay.key,
            "name": delay.name,
            "unit": delay.unit,
            **_spread_data(spread_of(audit, delay)),
            "groups": [
                {"grouping": grouping, "group": code} | _spread_data(spread)
                for (grouping, code), spread in spread_by_group(audit, delay).items()
            ],
        }
        for delay in DELAYS.values()
    ]


def mortality_data(audit: Audit) -> dict[str, Any]:
    kinds = kinds_of(audit)
    totals = {kind: deaths_data(deaths_of(audit, rows)) for kind, _, rows in kinds}
    return {
        "signals": [
            {"deaths_of": kind, "hospital": signal.hospital_id, **signal.run._asdict()}
            for kind, _, rows in kinds
            for signal in Watch(audit, kind, rows).signals
        ],
        "in_hospital": totals["in_hospital"],
        "at_30_days": totals.get("at_30_days"),
        "model": next((model.pk for _, model, _ in kinds if model), None),
    }
