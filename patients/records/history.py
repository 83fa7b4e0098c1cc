"""Lists every change to a record in words, and takes one back."""

from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator

from core.errors import NotFound, UserError
from hospitals.gate import Gate
from patients.catalogue.current import Catalogue
from patients.models import Batch, Patient, Revision
from patients.records.delete import require_unmerged
from patients.records.display import label_of, moment_of, words_for
from patients.records.encounters import KIND_LABELS
from patients.records.entries import MERGED_INTO, SOURCES, VISIT, Entry, key_of
from patients.records.merge import Merge, undo_merge
from patients.records.placement import place
from patients.records.read import Step, history, open_record
from patients.records.record import Record
from patients.records.undo import Undone, undo_for_patients

CHANGES_PER_PAGE = 200


class Difference(NamedTuple):
    variable: str
    label: str
    date: str
    before: str
    after: str
    source: str
    encounter: str  # In words. Empty for what a patient has once.
    encounter_id: str | None  # None also once the encounter is deleted.


class Version(NamedTuple):
    batch: Batch
    title: str
    differences: list[Difference]  # Those on this page.
    change_count: int
    sources: list[str]
    can_revert: bool
    is_reverted: bool


class HistoryPage(NamedTuple):
    versions: list[Version]
    page: "Page[Any]"


def history_page(patient: Patient, record: Record, catalogue: Catalogue, number: str | None) -> HistoryPage:
    """Newest first. A page counts changes, so that one large import spans several. None gives them all."""
    steps = history(patient)
    reverted = {step.batch.undoes_id for step in steps}
    rows = [(step, pair) for step in reversed(steps) for pair in step.changes or [(None, None)]]
    page = Paginator(rows, CHANGES_PER_PAGE if number is not None else len(rows) or 1).get_page(number)
    wording = _Wording(record, steps, catalogue)
    versions = []
    for _, own in groupby(page, lambda row: row[0].batch.pk):
        shown = list(own)
        step = shown[0][0]
        is_registration = step.creates_record and step.batch.kind == Batch.Kind.EDIT
        is_reverted = step.batch.pk in reverted
        versions.append(
            Version(
                step.batch,
                "Registered" if is_registration else step.batch.get_kind_display(),
                [wording.difference(*pair) for _, pair in shown if any(pair)],
                len(step.changes),
                sorted(
                    {SOURCES[after.source] for _, after in step.changes if after and after.source in SOURCES}
                ),
                not why_not_revertible(step) and not is_reverted,
                is_reverted,
            )
        )
    return HistoryPage(versions, page)


class _Wording:
    def __init__(self, record: Record, steps: list[Step], catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._headers = {
            after.encounter: after
            for step in steps
            for _, after in step.changes
            if after and after.variable == VISIT
        }
        self._homes = {entry.slot: each for each in record.encounters for entry in each.entries}
        self._homes_by_id = {each.id: each for each in record.encounters if each.header}
        self._words = cache(self._in_words)  # A doctor's name takes a query.

    def difference(self, before: Entry | None, after: Entry | None) -> Difference:
        entry = after or before
        assert entry is not None
        encounter, key = "", None
        if home := self._homes.get(entry.slot) or self._homes_by_id.get(entry.encounter):
            encounter, key = f"{home.label} {home.number}".strip() + f", {home.when}", home.key
        elif header := self._headers.get(entry.encounter):
            encounter = f"{KIND_LABELS[header.text]}, {header.when} (deleted)"
        label, words = label_of(entry.variable, self._catalogue), map(self._words, (before, after))
        source = after.source if after else ""
        return Difference(
            entry.variable, label, moment_of(entry), next(words), next(words), source, encounter, key
        )

    def _in_words(self, entry: Entry | None) -> str:
        if entry and entry.variable == MERGED_INTO:
            return f"patient {entry.text}"
        return words_for(entry, self._catalogue)


class Stayed(NamedTuple):
    variable: str
    label: str
    date: str
    value: str


def stayed_in_words(undone: Undone, catalogue: Catalogue) -> list[Stayed]:
    return [
        Stayed(
            entry.variable, label_of(entry.variable, catalogue), moment_of(entry), words_for(entry, catalogue)
        )
        for entry in undone.stayed
    ]


def changed_by_others(
    record: Record, entries: Iterable[Entry], user_id: int | None
) -> list[tuple[Entry, Entry]]:
    """Somebody else's values that the entries would replace or remove, each with the entry that does."""
    changed = record.changed_by(place(record, entries))
    replacing = {entry.slot: entry for entry in changed if entry.slot in record.entries}
    revisions = Revision.objects.filter(
        patient=record.patient_id,
        variable__in={slot[0] for slot in replacing},
        batch__number__lte=record.version,
    ).order_by("batch__number", "pk")
    columns = revisions.values_list("variable", "encounter", "item", "batch__author_id")
    authors = {(variable, encounter, item): author for variable, encounter, item, author in columns}
    return [
        (record.entries[slot], entry) for slot, entry in replacing.items() if authors.get(slot) != user_id
    ]


def why_not_revertible(step: Step) -> str:
    """Empty if it can be reverted."""
    if step.creates_record:
        return "This step created the record. Delete the record instead."
    if step.batch.undoes and step.batch.undoes.kind == Batch.Kind.MERGE:
        return "This step undid a merge. Merge the records again instead."
    return ""


def version_that_deleted(patient: Patient, key: str) -> int | None:
    """Of the encounter that has this key in its address."""
    for step in reversed(history(patient)):
        for before, after in step.changes:
            if before and not after and before.variable == VISIT and key_of(patient.pk, before.slot) == key:
                return step.batch.number
    return None


def revert(gate: Gate, patient_id: int, version: int) -> Undone:
    """Put back what one step replaced, except where it has been changed since."""
    patient, record = open_record(gate, patient_id)
    step = next((step for step in history(patient) if step.batch.number == version), None)
    if step is None:
        raise NotFound
    if reason := why_not_revertible(step):
        raise UserError(reason)
    if step.batch.kind == Batch.Kind.MERGE:
        return undo_merge(gate, step.batch)
    require_unmerged(record)
    return undo_for_patients(gate, step.batch, [] if step.batch.kind == Batch.Kind.EDIT else [patient.pk])


class Disagreement(NamedTuple):
    id: str
    what: str
    date: str
    kept: str
    other: str


def disagreements_in_words(merge: Merge, catalogue: Catalogue) -> list[Disagreement]:
    return [
        Disagreement(
            key,
            label_of(own.variable, catalogue),
            moment_of(own),
            words_for(own, catalogue),
            words_for(theirs, catalogue),
        )
        for key, (own, theirs) in merge.disagreements.items()
    ]
