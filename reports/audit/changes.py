"""Compares an audit's period with the one before, and says which differences are more than chance.

Some forty figures are compared at once, so about two would pass a test at 5% in a hospital where nothing
changed. Their p-values are therefore adjusted together, by Benjamini and Hochberg's method.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from scipy import stats

from reports.audit.deaths import deaths_of
from reports.audit.delays import DELAYS, Delay, lengths_of, spread_of
from reports.audit.engine import Audit, Counts
from reports.audit.indicators import INDICATORS, Indicator

FALSE_DISCOVERY_RATE = 0.05
FEWEST_COMPARED = 5  # In each period.


class Change(NamedTuple):
    subject: Indicator | Delay | None  # None is deaths in hospital, against those expected.
    is_better: bool
    p: float


def period_before(audit: Audit) -> Audit:
    """The month, quarter or year before or, for other dates, as many days."""
    chosen = audit.selection
    if chosen.period:
        return audit.during(chosen.period.shifted(-1).first, chosen.period.shifted(-1).last)
    assert chosen.first
    assert chosen.last
    last = chosen.first - timedelta(days=1)
    return audit.during(last - (chosen.last - chosen.first), last)


def comparisons(now: Audit, before: Audit) -> list[Change]:
    """Every figure that both periods have enough admissions for, each with its own p-value."""
    return [*_of_indicators(now, before), *_of_delays(now, before), *_of_deaths(now, before)]


def supported(compared: list[Change]) -> list[Change]:
    """Those that chance does not explain, the surest first."""
    adjusted = stats.false_discovery_control([each.p for each in compared]) if compared else []
    found = [each for each, p in zip(compared, adjusted, strict=True) if p <= FALSE_DISCOVERY_RATE]
    return sorted(found, key=lambda each: each.p)


def unknowns_could_explain(now: Counts, before: Counts) -> bool:
    """Whether some answers for the unknown admissions would make the two rates equal."""
    (low, high), (other_low, other_high) = (
        (each.met / (each.judged + each.unknown), (each.met + each.unknown) / (each.judged + each.unknown))
        for each in (now, before)
    )
    return low <= other_high and other_low <= high


def _of_indicators(now: Audit, before: Audit) -> Iterator[Change]:
    for key, indicator in INDICATORS.items():
        new, old = now.counts[key], before.counts[key]
        # One patient's items are not independent, as Fisher's test needs them to be.
        if not indicator.counts_items and min(new.judged, old.judged) >= FEWEST_COMPARED:
            p = stats.fisher_exact([[new.met, new.missed], [old.met, old.missed]]).pvalue
            yield Change(indicator, new.rate.value > old.rate.value, min(float(p), 1))


def _of_delays(now: Audit, before: Audit) -> Iterator[Change]:
    for delay in DELAYS.values():
        new, old = _lengths(now, delay), _lengths(before, delay)
        if min(len(new), len(old)) >= FEWEST_COMPARED and len({*new, *old}) > 1:
            test = stats.mannwhitneyu(new, old)
            is_shorter = bool(test.statistic < len(new) * len(old) / 2)
            # The report quotes medians, so they have to have moved the same way as the ranks.
            gain = spread_of(before, delay).median.value - spread_of(now, delay).median.value
            is_shown = gain >= 1 if is_shorter else gain <= -1
            yield Change(delay, is_shorter, float(test.pvalue) if is_shown else 1)


def _lengths(audit: Audit, delay: Delay) -> list[float]:
    found = lengths_of(audit, delay)
    return found.values.repeat(found.counts).tolist() if found else []


def _of_deaths(now: Audit, before: Audit) -> Iterator[Change]:
    """With no change, the deaths of both periods divide between them as the expected ones do."""
    new, old = deaths_of(now), deaths_of(before)
    if min(new.scored, old.scored) >= FEWEST_COMPARED and (deaths := new.deaths + old.deaths):
        share = new.expected / (new.expected + old.expected)
        yield Change(
            None, new.deaths < share * deaths, float(stats.binomtest(new.deaths, deaths, share).pvalue)
        )
