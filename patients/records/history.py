"""Lists every change to a record in words, and takes one back."""

from typing import NamedTuple

from core.errors import NotFound, UserError
from hospitals.gate import Gate
from patients.catalogue.current import Catalogue
from patients.models import Batch, Patient
from patients.records.delete import require_active
from patients.records.display import label_of, moment_of, words_for
from patients.records.entries import DOCTOR, MERGED_INTO, Entry
from patients.records.merge import Merge, undo_merge
from patients.records.read import Step, history, open_record
from patients.records.undo import Undone, undo_for_patients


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


def why_not_revertible(step: Step) -> str:
    """Empty if it can be reverted."""
    if step.creates_record:
        return "This step created the record. Delete the record instead."
    if step.batch.undoes and step.batch.undoes.kind == Batch.Kind.MERGE:
        return "This step undid a merge. Merge the records again instead."
    return ""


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
    if record.state == Patient.State.MERGED:
        require_active(record)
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
