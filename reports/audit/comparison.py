"""Sets hospitals side by side in a funnel. One's own figure is exact, and the peers' are released ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.charts import Axis, Chart, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, GREEN, GREY, INK, VERMILION
from core.statistics.estimate import Estimate
from reports.audit.deaths import Deaths
from reports.audit.engine import Counts
from reports.audit.funnel import FEWEST_FOR_OVERDISPERSION, LIMITS, Funnel, Site
from reports.audit.indicators import Indicator

SOME_ARE_HIDDEN = (
    "A hospital whose figure rests on a few patients, or a few misses or deaths, is not shown, so the best "
    "may be missing."
)


class Standing(NamedTuple):
    """One hospital in a comparison. `numbers` are the table's cells."""

    site: Site
    estimate: Estimate
    numbers: list[float]


@dataclass(frozen=True)
class Comparison:
    funnel: Funnel | None  # None if the figure of all hospitals together is hidden or empty.
    standings: list[Standing]  # Largest first, so that a hospital's place says nothing of which it is.
    columns: list[str]
    x: Axis
    y: Axis
    reference: ReferenceLine
    scale: float = 1

    def position(self, hospital_id: int) -> str:
        site = next((each.site for each in self.standings if each.site.hospital_id == hospital_id), None)
        return self.funnel.position(site) if self.funnel and site else ""

    def chart(self, title: str, note: str, names: Mapping[int, str], exact: Mapping[int, str]) -> Chart:
        """`exact` has a link for each hospital that is not rounded. Only those get a position."""
        labels = [names.get(s.site.hospital_id, f"Hospital {n}") for n, s in enumerate(self.standings, 1)]
        rows = [
            [label, *numbers, estimate, self.position(site.hospital_id) if site.hospital_id in exact else ""]
            for label, (site, estimate, numbers) in zip(labels, self.standings, strict=True)
        ]
        columns = ["Hospital", *self.columns, "Position"]
        if not exact:
            columns, rows = columns[:-1], [row[:-1] for row in rows]
        series = self._limit_lines()
        for is_named in (False, True):
            group = [n for n, s in enumerate(self.standings) if (s.site.hospital_id in names) == is_named]
            is_own = is_named and len(group) < len(labels)
            points = Series(
                "Yours" if is_own else "Hospitals" if len(group) == len(labels) else "Other hospitals",
                [replace(self.standings[n].estimate, low=None, high=None) for n in group],
                VERMILION if is_own else BLUE,
                "points",
                [round(self.standings[n].site.size, 1) for n in group],
                is_dashed=is_own,
                captions=[labels[n] for n in group] if len(group) <= 8 else (),
                tooltips=[f"{labels[n]}: {self.standings[n].estimate}" for n in group],
            )
            series += [points] if group else []
        lines = [self.reference]
        if self.funnel:
            lines.append(ReferenceLine(self.scale * self.funnel.centre, name="All hospitals", colour=INK))
        links = [exact.get(each.site.hospital_id, "") for each in self.standings]
        plot = Plot(series, x=self.x, y=self.y, lines=lines)
        return Chart(title, f"{note} {self._method}", columns, rows, plot, links, is_wide=True)

    @property
    def _method(self) -> str:
        if not (self.funnel and self.funnel.has_limits):
            method = "There are no limits, as the figure of all hospitals is hidden or has no spread."
        elif self.funnel.between:
            method = "The limits are widened, as hospitals differ by more than chance (overdispersion)."
        elif len(self.standings) < FEWEST_FOR_OVERDISPERSION:
            method = "There are too few hospitals to estimate overdispersion."
        else:
            method = "No overdispersion was found."
        return f"{method} Outside the limits, check the data first: that alone does not show poor care."

    def _limit_lines(self) -> list[Series]:
        if not (self.funnel and self.funnel.has_limits and self.standings):
            return []
        sizes = [each.site.size for each in self.standings]
        x = np.geomspace(min(0.7 * min(sizes), 0.2 * max(sizes)), 1.15 * max(sizes), 40)
        places = sorted(set(x.round().clip(1).tolist() if self.funnel.trials == 1 else x.round(3).tolist()))
        lines = []
        for name in LIMITS:
            low, high = (self.scale * np.array([self.funnel.limits(n, name) for n in places])).T.tolist()
            lower = Series(f"{name} limits", low, GREY, "guide", places, is_dashed=name == "95%")
            lines += [lower, replace(lower, values=high, is_in_legend=False)]
        return lines


def _ordered(standings: list[Standing]) -> list[Standing]:
    return sorted(standings, key=lambda each: (-each.site.size, each.numbers))


def compare_rates(
    indicator: Indicator, pooled: Counts | None, each: Mapping[int, Counts | None]
) -> Comparison:
    """A count of None is hidden."""
    standings = [
        Standing(Site(hospital, c.rated.met / c.judged, c.size), c.rate, [c.rated.met, c.judged])
        for hospital, c in each.items()
        if c and c.judged
    ]
    funnel = Funnel(pooled.rated.met / pooled.judged) if pooled and pooled.judged else None
    return Comparison(
        funnel and funnel.allowing_for_overdispersion([standing.site for standing in standings]),
        _ordered(standings),
        ["Met", "Met or missed", "Met, %"],
        Axis("Admissions judged"),
        Axis("Met", "%", (0, 104)),
        ReferenceLine(indicator.target, name="Target", colour=GREEN, is_dashed=True),
        scale=100,
    )


def compare_deaths(pooled: Deaths | None, each: Mapping[int, Deaths | None]) -> Comparison:
    """The funnel is centred on the registry's own ratio, as a score may expect too many deaths everywhere."""
    standings = [
        Standing(
            Site(hospital, d.deaths / d.expected, d.expected),
            d.ratio,
            [d.scored, d.deaths, round(d.expected, 1)],
        )
        for hospital, d in each.items()
        if d and d.expected
    ]
    funnel = None
    if pooled and pooled.expected:
        # Unequal risks vary less than equal ones: as much as this many equal ones for each expected death.
        exact = [d for d in (pooled, *each.values()) if d and d.squares]
        trials = exact[0].expected / exact[0].squares if exact else pooled.scored / pooled.expected
        centre = pooled.deaths / pooled.expected
        trials = trials if trials > centre else pooled.scored / pooled.expected
        funnel = Funnel(centre, trials).allowing_for_overdispersion([each.site for each in standings])
    return Comparison(
        funnel,
        _ordered(standings),
        ["Admissions", "Deaths", "Expected", "Observed / expected"],
        Axis("Expected deaths"),
        Axis("Observed / expected"),
        ReferenceLine(1, name="As the score expects", colour=GREEN, is_dashed=True),
    )
