"""Describes each change to a record, and what a merge would change, for pages and the API."""

from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.models import Batch, Patient
from patients.records.delete import why_not_revertible
from patients.records.display import label_of, moment_of, words_for
from patients.records.entries import DOCTOR, MERGED_INTO, Entry
from patients.records.merge import Merge
from patients.records.read import history


class Difference(NamedTuple):
    variable: str
    label: str
    date: str
    before: str
    after: str


class Version(NamedTuple):
    batch: Batch
    title: str
    differences: list[Difference]
    can_revert: bool
    is_reverted: bool


def versions_of(patient: Patient, catalogue: Catalogue) -> list[Version]:
    steps = history(patient)
    reverted = {step.batch.undoes_id for step in steps}
    doctors = {
        entry
        for step in steps
        for pair in step.changes
        for entry in pair
        if entry and entry.variable == DOCTOR
    }
    names = {entry: words_for(entry, catalogue) for entry in doctors}

    def words(entry: Entry | None) -> str:
        if entry and entry.variable == MERGED_INTO:
            return f"patient {entry.text}"
        return names[entry] if entry in names else words_for(entry, catalogue)

    return [
        Version(
            step.batch,
            "Registered"
            if step.creates_record and step.batch.kind == Batch.Kind.EDIT
            else step.batch.get_kind_display(),
            [
                Difference(
                    entry.variable,
                    label_of(entry.variable, catalogue),
                    moment_of(entry),
                    words(before),
                    words(after),
                )
                for before, after in step.changes
                if (entry := after or before)
            ],
            not why_not_revertible(step) and step.batch.pk not in reverted,
            step.batch.pk in reverted,
        )
        for step in reversed(steps)
    ]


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
