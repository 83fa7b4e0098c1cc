"""Defines a cohort, the filter that chooses the patients of an analysis or chart, and saves one."""

from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

from core.errors import UserError
from hospitals.gate import Gate, Scope
from patients.catalogue.current import Catalogue
from patients.models import SavedCohort


@dataclass(frozen=True)
class Cohort:
    """Patients with a visit within the dates and ages. The first such visit is their index visit.

    Findings are those known at that visit. Levels of one variable are alternatives; all variables must match.
    """

    hospitals: tuple[int, ...] = ()  # Narrows a site admin's scope.
    date_from: date | None = None
    date_to: date | None = None
    age_min: int | None = None
    age_max: int | None = None
    sex: str = ""
    findings: tuple[str, ...] = ()
    had_attack: bool | None = None

    def to_json(self) -> dict[str, Any]:
        chosen = {name: value for name, value in asdict(self).items() if value not in (None, "", ())}
        dates = {name: value.isoformat() for name, value in chosen.items() if isinstance(value, date)}
        lists = {name: list(value) for name, value in chosen.items() if isinstance(value, tuple)}
        return chosen | dates | lists

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Cohort":
        dates = {
            name: date.fromisoformat(stored[name]) for name in ("date_from", "date_to") if name in stored
        }
        lists = {name: tuple(stored[name]) for name in ("hospitals", "findings") if name in stored}
        fields: dict[str, Any] = stored | dates | lists
        return cls(**fields)

    def describe(self, catalogue: Catalogue) -> str:
        who = {"female": "Women", "male": "Men", "": "Patients"}.get(self.sex, f"Patients of {self.sex} sex")
        parts = [
            _span("aged", self.age_min, self.age_max, "or over", "or under"),
            _span("seen", self.date_from, self.date_to, "or later", "or earlier"),
            {True: "who had a heart attack", False: "with no heart attack", None: ""}[self.had_attack],
            "with " + "; ".join(map(catalogue.finding_label, self.findings)) if self.findings else "",
            f"at {len(self.hospitals)} of the hospitals" if self.hospitals else "",
        ]
        return "All patients" if self == EVERYBODY else f"{who} {', '.join(filter(None, parts))}".strip()


EVERYBODY = Cohort()


def _span(verb: str, low: object, high: object, upwards: str, downwards: str) -> str:
    if low is None:
        return "" if high is None else f"{verb} {high} {downwards}"
    return f"{verb} {low} {upwards}" if high is None else f"{verb} {low} to {high}"


MOST_COHORTS = 200


def save_cohort(gate: Gate, scope: Scope, name: str, cohort: Cohort) -> SavedCohort:
    """Saving under a name that is taken replaces that cohort's filter."""
    where: dict[str, Any] = {"hospital": scope.hospital, "verified_only": scope.verified_only}
    if SavedCohort.objects.filter(**where).exclude(name=name).count() >= MOST_COHORTS:
        raise UserError(f"There are already {MOST_COHORTS} saved cohorts. Delete one first.")
    contents = {"filters": cohort.to_json(), "author": gate.user}
    return SavedCohort.objects.update_or_create(contents, name=name, **where)[0]
