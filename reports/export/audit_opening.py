"""The sentences that open the quarterly report: what improved, what got worse and what is missing."""

from django.template.defaultfilters import pluralize

from reports.audit import changes
from reports.audit.cases import variable_label
from reports.audit.changes import Change
from reports.audit.deaths import Deaths, deaths_of
from reports.audit.delays import Delay, spread_of
from reports.audit.engine import Audit
from reports.audit.indicators import INDICATORS, Indicator

IMPROVED, WORSE, MISSING, STANDING = "What improved", "What got worse", "What is missing", "Where care stands"
MOST_CHANGES, MOST_NAMED = 5, 3
SINGLE = [indicator for indicator in INDICATORS.values() if not indicator.parts]


def opening(now: Audit, before: Audit, compared: list[Change]) -> dict[str, list[str]]:
    """Sentences by heading."""
    if not now.admissions:
        return {MISSING: [f"No admission is recorded for {now.selection.period_text}."]}
    found, sections = changes.supported(compared), {}
    for heading, is_better in ((IMPROVED, True), (WORSE, False)):
        own = [change for change in found if change.is_better == is_better]
        sentences = [_change(change, now, before) for change in own[:MOST_CHANGES]]
        if len(own) > MOST_CHANGES:
            sentences.append(f"The tables mark {len(own) - MOST_CHANGES} more.")
        sections[heading] = sentences or [_no_change(is_better, before, len(compared))]
    return sections | {MISSING: _missing(now), STANDING: _standing(now)}


def _no_change(is_better: bool, before: Audit, compared: int) -> str:
    earlier = before.selection.period_text
    if not before.admissions:
        return f"This cannot be said, as no admission is recorded for {earlier}."
    if not compared:
        return f"This cannot be said, as there are too few admissions to compare with {earlier}."
    return (
        f"Nothing is {'better' if is_better else 'worse'} than in {earlier} by more than chance could "
        f"explain, in {_counted(compared, 'figure')} compared."
    )


def _change(change: Change, now: Audit, before: Audit) -> str:
    subject, earlier = change.subject, before.selection.period_text
    if isinstance(subject, Indicator):
        new, old = now.counts[subject.key], before.counts[subject.key]
        is_unsure = changes.unknowns_could_explain(new, old)
        return (
            f"{subject.name} {'rose' if change.is_better else 'fell'} from {old.rate.value:.0f}% in "
            f"{earlier} ({old.met:,} of {old.judged:,}) to {new.rate.value:.0f}% ({new.met:,} of "
            f"{new.judged:,}). The target is {subject.target}%."
        ) + (" The admissions with missing values could account for this." if is_unsure else "")
    direction = "fell" if change.is_better else "rose"
    if isinstance(subject, Delay):
        late, early = spread_of(now, subject), spread_of(before, subject)
        return (
            f"{subject.name}: the median {direction} from {early.median.value:,.0f} {subject.unit} in "
            f"{earlier} ({early.timed:,} admissions) to {late.median.value:,.0f} ({late.timed:,})."
        )
    died, had_died = deaths_of(now), deaths_of(before)
    return (
        f"Deaths in hospital {direction} against those expected: {died.deaths:,} against "
        f"{died.expected:,.1f}, after {had_died.deaths:,} against {had_died.expected:,.1f} in {earlier}."
    )


def _missing(audit: Audit) -> list[str]:
    counts, deaths, sentences = audit.counts, deaths_of(audit), []
    gaps = sorted((i for i in SINGLE if counts[i.key].unknown), key=lambda i: -counts[i.key].unknown)
    if gaps:
        blanks = list(audit.lacking(*SINGLE).items())[:MOST_NAMED]
        named = "; ".join(f"{variable_label(key, audit.catalogue)} ({n:,})" for key, n in blanks)
        sentences.append(
            f"Blank values leave some admissions unjudged in {_counted(len(gaps), 'indicator')}. Of the "
            f"{_counted(audit.admissions, 'admission')}, the most frequent gaps are: {named}."
        )
    if unrated := [indicator.name for indicator in gaps if not counts[indicator.key].judged]:
        sentences.append(f"No admission could be judged for: {_listed(unrated)}.")
    if worst := max(
        (i for i in gaps if counts[i.key].judged),
        key=lambda i: counts[i.key].unknown_share or 0,
        default=None,
    ):
        each = counts[worst.key]
        sentences.append(
            f"The least complete rate is “{worst.name}”, which is unknown for {each.unknown:,} of "
            f"{each.unknown + each.judged:,} admissions."
        )
    if deaths.unscored:
        sentences.append(
            f"The comparison of deaths leaves out {_counted(deaths.unscored, 'admission')} with no recorded "
            f"outcome or no risk on arrival, of which {deaths.unscored_deaths:,} ended in death."
        )
    return sentences or ["Nothing: every admission has the values that the indicators and its risk need."]


def _standing(audit: Audit) -> list[str]:
    rates = {i: audit.counts[i.key].rate for i in INDICATORS.values() if audit.counts[i.key].judged}
    met = [i for i, rate in rates.items() if round(rate.value, 6) >= i.target]
    below = sorted((i for i in rates if rates[i].high < i.target), key=lambda i: rates[i].high - i.target)
    sentences = (
        [f"The target was reached in {len(met)} of {_counted(len(rates), 'indicator')}."] if rates else []
    )
    if below:
        named = [f"{i.name} ({rates[i].value:.0f}% against {i.target}%)" for i in below]
        sentences.append(f"Below target, with the whole 95% interval: {_listed(named)}.")
    if (deaths := deaths_of(audit)).scored:
        sentences.append(
            f"Of {_counted(deaths.scored, 'admission')} with a risk on arrival, {deaths.deaths:,} ended in "
            f"death in hospital, and {deaths.expected:,.1f} were expected to. {reading_of(deaths)}."
        )
    return sentences or ["No indicator can be judged for these admissions."]


def reading_of(deaths: Deaths) -> str:
    if deaths.ratio.value is None:
        return "Nothing can be said"
    if deaths.ratio.low > 1:
        return "That is more than chance explains"
    return "That is fewer than chance explains" if deaths.ratio.high < 1 else "The difference may be chance"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{pluralize(number)}"


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return "; ".join(names[:MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
