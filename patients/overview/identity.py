"""How lists and headings describe a patient, from the columns of `Patient` alone."""

from typing import NamedTuple

from patients.models import Patient
from patients.records.dates import DAYS_PER_YEAR, ESTIMATED, EXACT, RELATIVE, When, completed_years
from patients.records.entries import SEXES


class Line(NamedTuple):
    patient: Patient
    today: int

    @property
    def sex(self) -> str:
        return "Sex not recorded" if self.patient.sex == "unknown" else SEXES[self.patient.sex]

    @property
    def birth(self) -> When | None:
        patient = self.patient
        if patient.birth_day is None or not patient.is_calendar:
            return None
        return When(EXACT if patient.is_birth_exact else ESTIMATED, patient.birth_day)

    @property
    def born(self) -> str:
        return str(self.birth).replace("About", "about") if self.birth else ""

    @property
    def age(self) -> str:
        patient, birth = self.patient, self.birth
        if birth and birth.day is not None and not patient.is_dead:
            if birth.basis == EXACT:
                return f"{completed_years(birth.day, self.today)} years"
            return f"about {int((self.today - birth.day) / DAYS_PER_YEAR)} years"
        if patient.last_age is None:
            return ""
        return f"died at {patient.last_age}" if patient.is_dead else f"{patient.last_age} when last seen"

    @property
    def last_visit(self) -> str:
        return self._day(self.patient.last_visit_day)

    @property
    def last_contact(self) -> str:
        return self._day(self.patient.last_contact_day)

    @property
    def followed_to(self) -> str:
        return self._day(self.patient.followed_to_day)

    def _day(self, day: int | None) -> str:
        return "" if day is None else str(When(EXACT if self.patient.is_calendar else RELATIVE, day))
