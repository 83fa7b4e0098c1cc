"""The access gate, which decides which rows a user may see. What it refuses is a 404."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TypeVar

from django.db.models import Model, Q, QuerySet

from accounts.models import User
from core.errors import NotFound
from core.small_counts import FEWEST_PATIENTS
from hospitals.models import Hospital, Role
from jobs.models import Job

Row = TypeVar("Row", bound=Model)


class Use(Enum):
    """What somebody wants from a hospital."""

    RECORDS = "named patients"
    RISKS = "a named patient's risks and patterns"
    EXPORTS = "files of named patients"
    ERASURE = "erasing a patient for good"
    RESEARCH_TABLE = "the de-identified export"
    ANALYSES = "patterns and models"
    MODELS = "choosing the models in use"
    CHARTS = "exact figures"
    MANAGING = "staff, details and audit trail"


_HOSPITAL_ROLES = {
    Use.RECORDS: {Role.DOCTOR, Role.NURSE},
    Use.RISKS: {Role.DOCTOR},
    Use.EXPORTS: {Role.DOCTOR},
    Use.ERASURE: {Role.DOCTOR},
    Use.RESEARCH_TABLE: {Role.DOCTOR, Role.RESEARCHER},
    Use.ANALYSES: {Role.DOCTOR, Role.RESEARCHER},
    Use.MODELS: {Role.DOCTOR},
    Use.CHARTS: {Role.DOCTOR, Role.NURSE, Role.RESEARCHER, Role.ADMIN},
    Use.MANAGING: {Role.ADMIN},
}
# At every hospital. None of these reaches a single patient.
_SITE_ADMIN_USES = {Use.ANALYSES, Use.MODELS, Use.CHARTS, Use.MANAGING}


@dataclass(frozen=True)
class Scope:
    """The records behind an analysis or chart. Only the gate makes one."""

    hospitals: tuple[Hospital, ...]
    hospital: Hospital | None  # None across hospitals.
    verified_only: bool  # Seen from outside, a practice has only the versions that a site admin verified.
    may_name_patients: bool

    @property
    def hospital_id(self) -> int | None:
        return self.hospital.pk if self.hospital else None

    @property
    def usual_units(self) -> dict[str, str]:
        return self.hospital.usual_units if self.hospital else {}

    @property
    def fewest_patients(self) -> int:
        """How many patients a pattern must rest on. Nothing of only a few leaves a hospital."""
        return FEWEST_PATIENTS if self.verified_only else 1

    def __str__(self) -> str:
        return self.hospital.name if self.hospital else "All hospitals"

    @property
    def in_sentence(self) -> str:
        return self.hospital.name if self.hospital else "all hospitals"


class Gate:
    def __init__(self, user: User | None, *, is_operator: bool = False) -> None:
        self.user = user if user and user.is_active else None
        self.is_operator = is_operator
        self.stands_for = "" if is_operator else "Not signed in"  # In the audit trail, if it has no user.

    @classmethod
    def operator(cls) -> "Gate":
        """For commands and scheduled work: whoever runs those already holds the database."""
        return cls(None, is_operator=True)

    @classmethod
    def of_job(cls, job: Job) -> "Gate":
        """A job may do what its owner may do now, not what they could when they queued it."""
        return cls(job.owner) if job.owner_id else cls.operator()

    @property
    def is_site_admin(self) -> bool:
        return self.is_operator or bool(self.user and self.user.is_site_admin)

    @property
    def is_staff(self) -> bool:
        """Anybody but a viewer."""
        return self.allows(Use.CHARTS)

    def require_site_admin(self) -> None:
        if not self.is_site_admin:
            raise NotFound

    @cached_property
    def roles(self) -> dict[Hospital, set[str]]:
        """The user's roles at hospitals that are not suspended."""
        roles: dict[Hospital, set[str]] = {}
        if self.user:
            memberships = self.user.memberships.filter(hospital__is_active=True).select_related("hospital")
            for membership in memberships.order_by("hospital__name"):
                roles.setdefault(membership.hospital, set()).add(membership.role)
        return roles

    def workplaces(self, use: Use) -> list[Hospital]:
        """The hospitals where a role of the user's own allows this use."""
        return [hospital for hospital, roles in self.roles.items() if roles & _HOSPITAL_ROLES[use]]

    def sees_all(self, use: Use) -> bool:
        return self.is_operator or (self.is_site_admin and use in _SITE_ADMIN_USES)

    def allows(self, use: Use) -> bool:
        return self.sees_all(use) or bool(self.workplaces(use))

    def require(self, use: Use) -> None:
        if not self.allows(use):
            raise NotFound

    def hospital(self, hospital_id: int, use: Use) -> Hospital:
        found = next((hospital for hospital in self.workplaces(use) if hospital.pk == hospital_id), None)
        if not found and self.sees_all(use):
            found = Hospital.objects.filter(pk=hospital_id).first()
        if not found:
            raise NotFound
        return found

    def narrow(self, rows: QuerySet[Row], use: Use, hospital_field: str = "hospital_id") -> QuerySet[Row]:
        """The rows of hospitals open to this use. A row of no hospital is for site admins."""
        if self.sees_all(use):
            return rows
        return rows.filter(**{f"{hospital_field}__in": [hospital.pk for hospital in self.workplaces(use)]})

    def results(self, rows: QuerySet[Row], use: Use) -> QuerySet[Row]:
        """Stored results, which carry their scope as `hospital` and `verified_only`.

        One made inside a hospital may rest on unverified records, so it is for that hospital alone.
        """
        if self.is_operator:
            return rows
        own = Q(hospital_id__in=[hospital.pk for hospital in self.workplaces(use)], verified_only=False)
        return rows.filter(own | Q(verified_only=True) if self.is_site_admin else own)

    def scope(self, hospital_id: int | None, use: Use) -> Scope:
        """One hospital or, for a site admin who names none, all of them."""
        if hospital_id is None:
            self.require_site_admin()
            return Scope(tuple(Hospital.objects.all()), None, verified_only=True, may_name_patients=False)
        hospital = self.hospital(hospital_id, use)
        return Scope(
            (hospital,),
            hospital,
            verified_only=not (self.is_operator or hospital in self.workplaces(use)),
            may_name_patients=self.is_operator or hospital in self.workplaces(Use.RECORDS),
        )

    def jobs(self) -> QuerySet[Job]:
        """The user's own jobs, while they still work where the job ran."""
        if not self.user:
            return Job.objects.none()
        own = Job.objects.filter(owner=self.user)
        if self.is_site_admin:
            return own
        return own.filter(Q(hospital_id=None) | Q(hospital_id__in=[hospital.pk for hospital in self.roles]))
