"""Charts gathered into sections and a document, as a page, a PDF and a workbook take them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from core.charts.chart import Chart


class Stat(NamedTuple):
    """A headline figure."""

    label: str
    value: str
    note: str = ""
    latest: str = ""  # A second note, such as the figures of the last two years.
    trend: Sequence[float] = ()

    @property
    def sparkline(self) -> str:
        """The points of an SVG line, 100 by 24."""
        if len(self.trend) < 2:
            return ""
        top, step = max(self.trend) or 1, 100 / (len(self.trend) - 1)
        return " ".join(f"{n * step:.1f},{23 - 22 * value / top:.1f}" for n, value in enumerate(self.trend))


class Finding(NamedTuple):
    """What a page's figures show, in a sentence, and the numbers that it rests on."""

    claim: str
    evidence: str
    link: str = ""  # To the page that has more on it.


@dataclass(frozen=True)
class Section:
    charts: Sequence[Chart]
    stats: Sequence[Stat] = ()
    trail: Sequence[tuple[str, str]] = ()  # Label and link of each level, down to this one.
    findings: Sequence[Finding] = ()

    @property
    def other_stats(self) -> list[Stat]:
        """Those that no finding says in words."""
        said = {finding.evidence for finding in self.findings}
        return [stat for stat in self.stats if stat.note not in said]

    @property
    def can_drill(self) -> bool:
        return any(any(chart.plot.links) for chart in self.charts if chart.plot)


@dataclass(frozen=True)
class Document:
    """The title, facts, headline figures and notes make its first page. Sections are by heading.

    In a PDF, the sentences of an `opening`, also by heading, take the notes' place, and those go to the end.
    """

    title: str
    facts: dict[str, str]
    stats: Sequence[Stat]
    notes: Sequence[str]
    sections: dict[str, Section]
    opening: dict[str, list[str]] = field(default_factory=dict)
