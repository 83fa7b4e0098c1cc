"""What an analysis has to define. The frame supplies its pages, job, stored result, downloads and API."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.http import HttpRequest

from hospitals.gate import Scope
from mining.analyses.forms import SettingsForm, StudyForm
from mining.models import Analysis

# JSON. Every pattern has "text" (in plain words), "items" (what the list's filter matches) and "patients".
# It may have "confirmed" (on held-out patients) and "folded" (it adds nothing to a simpler one).
Pattern = dict[str, Any]

MOST_PATTERNS_KEPT = 20_000


class Found(NamedTuple):
    """Patterns, best first. The summary has "patients", and may have "left_out" and "notes"."""

    patterns: list[Pattern]
    summary: dict[str, Any]


class Download(NamedTuple):
    label: str
    content_type: str
    write: Callable[[Analysis], str | bytes]


@dataclass(frozen=True)
class Kind:
    key: str
    title: str
    explanation: str
    method: str  # The data miner's terms, for the details panel.
    form: type[SettingsForm]
    # The dotted path of a function from a Study to Found. It loads Numba, so only jobs import it.
    search: str
    template: str  # Extends "analyses/result.html".
    columns: Mapping[str, str]  # The CSV's headings, by key of a pattern.
    # More context for the template, given the patterns that pass the list's filters.
    present: Callable[[HttpRequest, Analysis, list[Pattern]], dict[str, Any]] = lambda *_: {}
    # The patterns that the list starts from, given its query string: a kind's own filters and order.
    narrow: Callable[[Analysis, Mapping[str, str], list[Pattern]], list[Pattern]] = lambda *given: given[-1]
    # The figures that follow a pattern's text in a command's output.
    describe: Callable[[Pattern], str] = lambda pattern: f"{pattern['patients']:,} patients"
    has_outcome: bool = False
    has_cohort: bool = True  # False where uploaded files take the place of patients.
    downloads: Mapping[str, Download] = field(default_factory=dict)  # By file extension, beside CSV.


class AnalysisForm(StudyForm):
    """The cohort, outcome and settings of one kind of analysis."""

    def __init__(self, kind: Kind, scope: Scope, fields: Mapping[str, Any]) -> None:
        super().__init__(scope, fields, kind.form, has_outcome=kind.has_outcome)
        self.kind = kind
