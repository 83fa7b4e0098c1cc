"""Saves, edits and deletes named cohorts, and finds what uses them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db import transaction

from core.bulk_sql import in_chunks, insert_rows
from core.errors import UserError
from hospitals.gate import Gate, Scope
from patients.models import ListedPatient, Patient, PatientList, SavedCohort
from patients.models.cohort import find_cohort_uses
from patients.warehouse.cohorts import Cohort

MOST_COHORTS = 200


class NameTaken(UserError):
    """Somebody has to say that `existing` is to be replaced."""

    def __init__(self, existing: SavedCohort) -> None:
        self.existing = existing
        author = f", saved by {existing.author}" if existing.author else ""
        uses = uses_of(existing)
        changed = f" Replacing it changes {'; '.join(uses)}." if uses else ""
        super().__init__(f'There is already a cohort named "{existing.name}"{author}.{changed}')


@transaction.atomic
def save_cohort(gate: Gate, scope: Scope, name: str, cohort: Cohort, *, replace: bool = False) -> SavedCohort:
    """Raises NameTaken if that would change a cohort, unless told to `replace` it."""
    saved = SavedCohort.objects.of(scope).in_use()
    if existing := saved.named(name):
        if not replace and Cohort.from_json(existing.filters) != cohort:
            raise NameTaken(existing)
        return edit_cohort(existing, existing.name, cohort)
    if saved.count() >= MOST_COHORTS:
        raise UserError(f"There are already {MOST_COHORTS} saved cohorts. Delete one first.")
    return SavedCohort.objects.create(
        name=name,
        hospital=scope.hospital,
        verified_only=scope.verified_only,
        filters=cohort.to_json(),
        author=gate.user,
    )


def list_patients(
    scope: Scope, source: str, text: str, patient_ids: Sequence[int], *, looks_ahead: bool
) -> PatientList:
    """A list for a cohort to name. One `source` is listed once. The ids must have come through the gate."""
    facts = {"hospital": scope.hospital, "verified_only": scope.verified_only, "looks_ahead": looks_ahead}
    listed, is_new = PatientList.objects.get_or_create(facts | {"text": text}, source=source)
    for ids in in_chunks(patient_ids) if is_new else ():
        unerased = Patient.objects.filter(pk__in=ids).values_list("pk", flat=True)
        insert_rows(ListedPatient, ["patient_list_id", "patient_id"], [[listed.pk, pk] for pk in unerased])
    return listed


def edit_cohort(saved: SavedCohort, name: str, cohort: Cohort) -> SavedCohort:
    """Whatever uses it follows the change. Stored results keep the definition that they were made with."""
    others = SavedCohort.objects.filter(hospital=saved.hospital, verified_only=saved.verified_only)
    if name != saved.name and others.in_use().exclude(pk=saved.pk).named(name):
        raise UserError(f'Another cohort is named "{name}". Choose another name.')
    saved.name, saved.filters = name, cohort.to_json()
    saved.save()
    return saved


def delete_cohort(saved: SavedCohort) -> list[str]:
    """Returns what uses it. For their sake its definition is kept, out of sight."""
    if uses := uses_of(saved):
        saved.is_deleted = True
        saved.save()
    else:
        saved.delete()
    return uses


def uses_of(saved: SavedCohort) -> list[str]:
    return uses_by_cohort(saved.hospital_id)[saved.pk]


def uses_by_cohort(hospital_id: int | None) -> dict[int, list[str]]:
    """In words, for each of a hospital's cohorts."""
    uses: dict[int, list[str]] = defaultdict(list)
    answers: list[tuple[Any, Any]] = find_cohort_uses.send(SavedCohort, hospital_id=hospital_id)
    for _, found in answers:
        for cohort_id, words in found:
            if cohort_id.isdecimal():
                uses[int(cohort_id)].append(words)
    return uses
