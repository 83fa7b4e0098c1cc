"""The patients whom a pattern marks: as a list, as a file and as a saved cohort.

They are not stored with the result. They are found again in the records as those stood when it was made.
"""

from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from django.db import transaction
from django.utils.module_loading import import_string
from django.utils.text import Truncator

from core.bulk_sql import in_chunks
from core.csv_files import csv_text
from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from jobs.models import Job
from jobs.run import Run
from mining.analyses.blocks import Pattern
from mining.analyses.kind import AnalysisForm, Members
from mining.analyses.kinds import KINDS
from mining.analyses.services import scope_of_result
from mining.models import Analysis
from patients.forms.cohort import CohortForm
from patients.models import Patient, SavedCohort
from patients.warehouse.saved_cohorts import list_patients, save_cohort


class Marked(NamedTuple):
    analysis: Analysis
    pattern: Pattern
    members: Members
    keeps_lost: bool

    @property
    def label(self) -> str:
        headline = KINDS[self.analysis.kind].headline(self.analysis.summary, self.pattern)
        return headline.label if headline else self.pattern["text"]

    @property
    def difference(self) -> str:
        """Empty, unless these are not as many as the result counted."""
        found, counted = len(self.members.patients), self.pattern["marked"]
        if found == counted:
            return ""
        if self.keeps_lost and found > counted:
            return f"Of these, {found - counted:,} were followed too briefly to count in the pattern's rate."
        return (
            f"The result counted {counted:,}, and {found:,} can be found now. Patients were erased, "
            "or the catalogue or the program has changed. Update the analysis to count them again."
        )

    @property
    def had_event(self) -> dict[int, bool | None]:
        """By patient, those who had it first. None where the pattern is about no event."""
        pairs = zip_longest(self.members.patients, self.members.had_event)
        return dict(sorted(pairs, key=lambda pair: not pair[1]))


def find_marked(gate: Gate, analysis: Analysis, number: int, *, keeps_lost: bool = False) -> Marked:
    from mining.analyses.study import Study  # These load pandas, which pages do without.
    from patients.warehouse.snapshot import open_snapshot

    kind, scope = KINDS[analysis.kind], scope_of_result(gate, analysis)
    rows = analysis.pattern_rows.filter(number=min(number, 2**31 - 1))
    patterns = kind.patterns(analysis, rows)
    if not (patterns and patterns[0]["marked"]):
        raise NotFound
    # A saved cohort may have been edited since, and a horizon that nobody stated may have been shortened.
    settings = {
        name: each for name, each in analysis.parameters.items() if name not in CohortForm.base_fields
    }
    horizon = {"horizon_years": analysis.outcome.horizon_years} if analysis.outcome else {}
    form = AnalysisForm(kind, scope, settings | analysis.cohort_filters | horizon)
    form.check()
    with open_snapshot(scope, analysis.cohort, versions=analysis.record_versions) as snapshot:
        study = Study(Run(Job()), form, snapshot, analysis, keeps_lost)
        members: Members = import_string(kind.members)(study, rows.as_dicts()[0])
    if len(members.patients) < scope.fewest_patients:
        raise UserError("Too few of these patients can still be found. Update the analysis.")
    return Marked(analysis, patterns[0], members, keeps_lost)


def may_name(gate: Gate, analysis: Analysis, use: Use = Use.RECORDS) -> bool:
    return not analysis.verified_only and (gate.is_operator or analysis.hospital in gate.workplaces(use))


def find_named(gate: Gate, analysis: Analysis, number: int, use: Use = Use.RECORDS) -> Marked:
    """For somebody who is about to see who they are."""
    if not may_name(gate, analysis, use):
        raise NotFound
    marked = find_marked(gate, analysis, number)
    if use == Use.RECORDS:
        audit(gate, "patients.searched", analysis.hospital_id, analysis=analysis.pk)
    return marked


def patients_of(gate: Gate, ids: list[int]) -> list[Patient]:
    """In that order, without those deleted or merged since."""
    visible = Patient.objects.visible_to(gate)
    found = {pk: patient for chunk in in_chunks(ids) for pk, patient in visible.in_bulk(chunk).items()}
    return [found[pk] for pk in ids if pk in found]


def download_marked(gate: Gate, analysis: Analysis, number: int) -> tuple[str, str]:
    """A CSV file's content and name."""
    had_event = find_named(gate, analysis, number, Use.EXPORTS).had_event
    answers = {True: "yes", False: "no", None: ""}
    rows = [
        [each.record_number, each.family_name, each.given_name, each.sex, answers[had_event[each.pk]]]
        for each in patients_of(gate, list(had_event))
    ]
    audit(gate, "records.exported", analysis.hospital_id, format="csv", patients=len(rows))
    header = ["record_number", "family_name", "given_name", "sex", "had_event"]
    name = f"{analysis.kind}-{analysis.pk}-pattern-{number}-patients.csv"
    return "\ufeff" + csv_text([header, *rows]), name


def save_as_cohort(gate: Gate, analysis: Analysis, number: int, name: str = "") -> tuple[SavedCohort, Marked]:
    """The cohort keeps the result's index. Saving the same pattern again gives the same cohort.

    It holds those who were lost early too. Without them, the event would seem commoner than it is.
    """
    marked, scope = find_marked(gate, analysis, number, keeps_lost=True), scope_of_result(gate, analysis)
    source, members = f"result {analysis.pk}, line {number + 1}", marked.members
    with transaction.atomic():
        listed = list_patients(scope, source, marked.label, members.patients, looks_ahead=members.looks_ahead)
        name = name or f"{Truncator(marked.label).chars(85)} ({source})"
        return save_cohort(gate, scope, name, replace(analysis.cohort, patient_list=listed.pk)), marked
