"""Saves a cohort under a name."""

from typing import Any

from core.errors import UserError
from hospitals.gate import Gate, Scope
from patients.models import SavedCohort
from patients.warehouse.cohorts import Cohort

MOST_COHORTS = 200


def save_cohort(gate: Gate, scope: Scope, name: str, cohort: Cohort) -> SavedCohort:
    """Saving under a name that is taken replaces that cohort's filter."""
    where: dict[str, Any] = {"hospital": scope.hospital, "verified_only": scope.verified_only}
    if SavedCohort.objects.filter(**where).exclude(name=name).count() >= MOST_COHORTS:
        raise UserError(f"There are already {MOST_COHORTS} saved cohorts. Delete one first.")
    contents = {"filters": cohort.to_json(), "author": gate.user}
    return SavedCohort.objects.update_or_create(contents, name=name, **where)[0]
