"""What a kind of analysis defines. The frame supplies its pages, job, storage, downloads, API and command."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.http import HttpRequest

from core.charts import Chart
from hospitals.gate import Scope
from mining.analyses.blocks import Figures, Graph, Pattern, Table, Text
from mining.analyses.forms import SettingsForm, StudyForm
from mining.models.analysis import Analysis, PatternQuerySet


class Download(NamedTuple):
    label: str
    content_type: str
    write: Callable[[Analysis, list[Pattern]], str | bytes]
    lists_patterns: bool = True  # Otherwise `write` is given none.


class ResultPage(NamedTuple):
    request: HttpRequest
    analysis: Analysis
    patterns: list[Pattern]  # Those on this page.
    rows: PatternQuerySet  # The whole filtered list.


class Headline(NamedTuple):
    """A pattern as a line of the opening picture, and as a plain sentence. Shares are fractions."""

    label: str
    patients: int
    share: float
    usual: float | None  # What the share is compared with.
    sentence: str
    legend: tuple[str, str, str]  # What is measured, whose the share is, and whose the usual one.


class Members(NamedTuple):
    """The ids of the patients whom a pattern marks, and whether each had its event, if it has one."""

    patients: Sequence[int]
    had_event: Sequence[bool] = ()
    looks_ahead: bool = False  # They were chosen by records from after the index.


def word_items(summary: Mapping[str, Any], pattern: Pattern) -> Pattern:
    """Words a pattern as the names of its items, such as "Diabetes + Smoking"."""
    labels = [summary["item_labels"][item] for item in pattern["items"]]
    return {"labels": labels, "text": " + ".join(labels)}


@dataclass(frozen=True)
class Kind:
    key: str
    title: str
    explanation: str
    method: str  # The data miner's terms, for the details panel.
    search: str  # The dotted path of a function from a Study to a Result. Only jobs import it.
    form: type[SettingsForm] = SettingsForm
    has_outcome: bool = False
    has_cohort: bool = True  # False where uploaded files take the place of patients.
    json_keys: tuple[str, ...] = ()  # Keys of its summary that the API and --json also give at the top.
    template: str = "analyses/result.html"
    present: Callable[[ResultPage], dict[str, Any]] = lambda _: {}  # More context for its own template.

    # The rest is for a kind that returns a PatternList.
    columns: Mapping[str, str] = field(default_factory=lambda: {"text": "Pattern", "patients": "Patients"})
    # A stored pattern holds codes. Given the summary, this adds its "text" and any other words.
    word: Callable[[Mapping[str, Any], Pattern], Pattern] = word_items
    # The figures that follow a pattern's text in a command's output.
    describe: Callable[[Pattern], str] = lambda pattern: f"{pattern['patients']:,} patients"
    # A kind's own filters and order, given the list's query string.
    narrow: Callable[[Analysis, Mapping[str, str], PatternQuerySet], PatternQuerySet] = lambda *args: args[2]
    # The worded patterns that the settings named. Text and documents give them before the short list.
    asked_for: Callable[[Analysis], list[Pattern]] = lambda _: []
    # Given the summary and a worded pattern, its part in the picture and the sentences at the top.
    headline: Callable[[Mapping[str, Any], Pattern], Headline | None] = lambda *_: None
    # Blocks that are made from the summary on display, and stand before the stored ones.
    overview: Callable[[Analysis], Sequence[Figures | Text | Table | Graph]] = lambda _: ()
    chart: Callable[[Pattern], Chart] | None = None  # A worded pattern's own picture.
    # The dotted path of a function from a Study and a stored pattern to its Members. The study's `earlier`
    # is the result. With it, a pattern's patients can be listed and saved as a cohort.
    members: str = ""
    marked: Callable[[Pattern], int | None] = lambda pattern: pattern["patients"]  # How many those are.
    lists_only_confirmed: bool = True  # Whether a failed verdict keeps a pattern off the short list.
    downloads: Mapping[str, Download] = field(default_factory=dict)  # By file extension, beside CSV.

    def patterns(self, analysis: Analysis, rows: PatternQuerySet | None = None) -> list[Pattern]:
        """Some of a result's patterns, or all of them, with their words."""
        stored = (analysis.pattern_rows.all() if rows is None else rows).as_dicts()
        return [
            pattern
            | self.word(analysis.summary, pattern)
            | {"marked": self.marked(pattern) if self.members else None}
            for pattern in stored
        ]


class AnalysisForm(StudyForm):
    """The cohort, outcome and settings of one kind of analysis."""

    def __init__(self, kind: Kind, scope: Scope, fields: Mapping[str, Any]) -> None:
        super().__init__(scope, fields, kind.form, has_outcome=kind.has_outcome)
        self.kind = kind
