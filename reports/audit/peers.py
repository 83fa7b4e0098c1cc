"""A hospital's peers, from the latest release. Across hospitals, a site admin compares live ones."""

from functools import cached_property
from typing import NamedTuple

from core.statistics.estimate import WITHHELD, Estimate
from mining.models import RiskModel
from reports.audit import deaths
from reports.audit.comparison import Comparison, compare_deaths, compare_rates
from reports.audit.deaths import Deaths
from reports.audit.engine import Audit
from reports.audit.indicators import Indicator
from reports.audit.released import ReleasedAudit
from reports.audit.selection import EVERY_ADMISSION, Selection
from reports.figures import ReleasedFigures
from reports.models import Release


class PeerRate(NamedTuple):
    rate: Estimate
    years: str  # Those that it covers.


class Peers:
    def __init__(self, audit: Audit) -> None:
        self.audit, self.own = audit, audit.scope.hospital_id
        self.release = Release.objects.published().defer("variables", "memory").first() if self.own else None

    @cached_property
    def released(self) -> ReleasedAudit | None:
        released = ReleasedAudit(ReleasedFigures(self.release, [])) if self.release else None
        return released if released and released.has_indicators else None

    @property
    def note(self) -> str:
        """Where the peers come from, or why there are none."""
        if not self.own:
            return "Every hospital's figures are exact and live."
        if not self.release:
            return "There are no peers yet. They appear once a site admin publishes a release."
        if not self.released:
            return f"“{self.release.title}” holds no indicators, so there are no peers yet."
        return (
            f"Peers are all hospitals, yours included, in “{self.release.title}”. "
            f"{self.released.figures.freshness}. Their counts are rounded to 5, and yours are exact."
        )

    @property
    def has_rates(self) -> bool:
        """A release does not split peers by sex, age or the like, so they would be unlike such a group."""
        return self.released is not None and not self.audit.selection.groups

    def rate(self, indicator: Indicator, selection: Selection | None = None) -> PeerRate | None:
        """In those of the period's calendar years that the release shows or, with none, in all years."""
        if not (self.released and self.has_rates):
            return None
        selection = selection or self.audit.selection
        if selection.first:
            touched = range(selection.first.year, (selection.last or self.audit.today).year + 1)
            years = [year for year in self.released.years_shown(indicator.key) if year in touched]
            if years and (counts := self.released.in_years(indicator.key, years)):
                is_a_run = len(years) == years[-1] - years[0] + 1 > 1
                named = f"{years[0]} to {years[-1]}" if is_a_run else ", ".join(map(str, years))
                return PeerRate(counts.rate, named)
        pooled = self.released.pooled(indicator.key)
        return PeerRate(pooled.rate if pooled else WITHHELD, "all years")

    @property
    def compared(self) -> Audit:
        """The admissions in a funnel. A release has each hospital's for all years, so one's own are too."""
        return self.audit.over(EVERY_ADMISSION) if self.own else self.audit

    def compare(self, indicator: Indicator) -> Comparison | None:
        if self.own is None:
            live = self.audit.counts_by("hospital", [indicator])
            each = {hospital: counts[indicator.key] for hospital, counts in live.items()}
            return compare_rates(indicator, self.audit.count(indicator), each)
        if not self.released:
            return None
        own = {self.own: self.compared.count(indicator)}
        return compare_rates(
            indicator, self.released.pooled(indicator.key), self.released.by_hospital(indicator.key) | own
        )

    def compare_deaths(
        self, rows: str = deaths.IN_HOSPITAL, model: RiskModel | None = None
    ) -> Comparison | None:
        """`rows` and `model` are those of `rows_at_30_days`. Without them, deaths are those in hospital."""
        live = deaths.deaths_by(self.compared, "hospital", rows)
        if self.own is None:
            return compare_deaths(Deaths.total(live.values()), live)
        if not self.released or self.is_older_than(model):
            return None
        pooled, each = self.released.deaths(at_30_days=model is not None)
        return compare_deaths(pooled, each | {self.own: live.get(self.own, Deaths())})

    def is_older_than(self, model: RiskModel | None) -> bool:
        """Then the release's expected deaths are another model's, or there are none."""
        activated = model.activated_at if model else None
        return bool(self.release and activated and activated > self.release.created_at)
