"""The audit as plain data, which the command prints and the API returns."""

from typing import Any

from reports.audit.deaths import Deaths, deaths_of
from reports.audit.engine import Audit, Counts
from reports.audit.indicators import INDICATORS, STATES, Indicator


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
