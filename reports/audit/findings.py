"""The sentences that the audit's pages lead with. A gap is called one only where its interval supports it."""

from collections.abc import Sequence

from core.charts.document import Finding
from core.words import listed, mid_sentence
from reports.audit.deaths import Deaths
from reports.audit.delays import Delay, Spread
from reports.audit.engine import Counts
from reports.audit.indicators import Indicator

MOST_NAMED = 3
Rated = tuple[Indicator, Counts]


def of_care(rated: Sequence[Rated]) -> Finding:
    """How many indicators lie wholly below their targets, and the furthest of them."""
    below = [(each, counts) for each, counts in rated if counts.rate.high < each.target]
    if not below:
        evidence = f"None of the {len(rated)} with a rate has its whole 95% interval below the target."
        return Finding("No indicator is clearly below its target.", evidence)
    below.sort(key=lambda pair: (bool(pair[0].parts), pair[1].rate.high - pair[0].target))
    named = [
        f"{mid_sentence(each.name)} ({counts.rate.value:.0f}% against {each.target}%)"
        for each, counts in below[:MOST_NAMED]
    ]
    claim = f"Care is clearly below target for {len(below)} of {len(rated)} indicators."
    return Finding(claim, f"Furthest below: {listed(named)}.")


def of_gaps(rated: Sequence[Rated], link: str) -> Finding:
    """`rated` has those with unknown admissions, the most first."""
    (worst, counts), count = rated[0], len(rated)
    return Finding(
        f"Blank values leave some admissions unjudged in {count} indicator{'' if count == 1 else 's'}.",
        f"Most of all in “{worst.name}”: {counts.unknown:,} of {counts.unknown + counts.judged:,}.",
        link,
    )


def of_indicator(indicator: Indicator, counts: Counts) -> list[Finding]:
    rate, target = counts.rate, indicator.target
    if rate.value is None:
        return []
    if round(rate.value, 6) >= target:
        claim = f"Care {'is clearly above' if rate.low > target else 'reaches'} the target of {target}%."
    elif rate.high < target:
        claim = f"Care is clearly below the target of {target}%."
    else:
        claim = f"Care is below the target of {target}%, but that may be chance."
    what = "items" if counts.items else "admissions"
    return [Finding(claim, f"It was met in {rate.short}% of {counts.judged:,} {what} ({rate.range}).")]


def of_delay(delay: Delay, spread: Spread) -> list[Finding]:
    if not spread.timed:
        return []
    median = spread.median
    limit = f" The limit is {delay.limit} {delay.unit}." if delay.limit else ""
    return [
        Finding(
            f"{delay.name} took a median of {median.value:,.0f} {delay.unit}.",
            f"The middle half of {spread.timed:,} timed admissions took {median.low:,.0f} to "
            f"{median.high:,.0f}.{limit}",
        )
    ]


def of_deaths(what: str, deaths: Deaths, link: str = "") -> list[Finding]:
    ratio = deaths.ratio
    if ratio.value is None:
        return []
    verdict = "are more than" if ratio.low > 1 else "are fewer than" if ratio.high < 1 else ""
    return [
        Finding(
            f"{what} {verdict or 'do not clearly differ from those'} expected.",
            f"{deaths.deaths:,} against {deaths.expected:,.1f} in {deaths.scored:,} admissions with a risk "
            f"on arrival: a ratio of {ratio}.",
            link,
        )
    ]
