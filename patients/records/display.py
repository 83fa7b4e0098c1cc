"""Formats entries, and a patient's age and dates, for pages and the API."""

from collections.abc import Mapping
from typing import NamedTuple

from django.utils.text import Truncator

from accounts.models import User
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADES, grade_label
from patients.catalogue.spelling import fold_unit, unit_label
from patients.models import Patient, Variable
from patients.models.variable import NO
from patients.records import entries as fields
from patients.records.dates import DAYS_PER_YEAR, ESTIMATED, EXACT, RELATIVE, When, completed_years
from patients.records.encounters import KIND_LABELS
from patients.records.entries import FIELD_LABELS, SEXES, Entry
from patients.records.record import Record
from patients.records.times import instant_of, is_time

DIAGNOSIS = "Diagnosis"  # What an admission calls its heart attack.
ATTACK_ANSWERS = {NO: "None since the last contact", **fields.ATTACK_TYPES, "unknown": "Unknown"}
_FIELD_ANSWERS = {
    fields.SEX: fields.SEXES,
    fields.DEATH_CAUSE: fields.DEATH_CAUSES,
    fields.HEART_ATTACK: ATTACK_ANSWERS,
}


class Grade(NamedTuple):
    label: str = ""
    distance: int = 0  # From normal, in the harmful direction.

    @property
    def tone(self) -> str:
        return "good" if self.label == "normal" else ("plain", "warn", "bad", "bad")[self.distance]


def label_of(key: str, catalogue: Catalogue) -> str:
    return FIELD_LABELS.get(key) or catalogue[key].label


def label_in_admission(key: str, catalogue: Catalogue) -> str:
    """For a list under its stage's heading."""
    return DIAGNOSIS if key == fields.HEART_ATTACK else label_of(key, catalogue).removesuffix(" at discharge")


def value_of(entry: Entry, catalogue: Catalogue) -> str:
    """As it was typed: "<5 ng/L", "yes, until 3 May 2021", "14 Mar 1951"."""
    if entry.variable in fields.DATE_FIELDS:
        return str(entry.when)
    if entry.variable == fields.VISIT:
        kind = "" if entry.text == fields.CLINIC_VISIT else KIND_LABELS[entry.text].lower()
        return ", ".join(filter(None, [str(entry.when), f"{kind} {entry.source_id}".strip()]))
    if is_time(entry):
        return str(instant_of(entry) or "not known")
    if entry.variable in FIELD_LABELS:
        return _FIELD_ANSWERS.get(entry.variable, {}).get(entry.text) or entry.text or "recorded"
    variable = catalogue[entry.variable]
    if entry.value is not None:
        said = f"{entry.comparator}{entry.text} {unit_label(entry.unit)}".strip()
    else:
        said = variable.levels.get(entry.text, entry.text)
    return said if entry.end_day is None else f"{said}, until {When(entry.basis, entry.end_day)}"


def words_for(entry: Entry | None, catalogue: Catalogue) -> str:
    """As `value_of`, but also for no entry, with a doctor's name for their id, and only a letter's start."""
    if entry is None or entry.is_removal:
        return ""
    if entry.variable == fields.DOCTOR:
        return str(User.objects.filter(pk=entry.text).first())
    if entry.variable == fields.LETTER:
        return Truncator(" ".join(entry.text.split())).chars(80)
    return value_of(entry, catalogue)


def moment_of(entry: Entry) -> str:
    """Empty for what a patient has once."""
    if entry.variable in fields.ONCE_PER_PATIENT:
        return ""
    return f"{entry.when}, {entry.time}" if entry.time else str(entry.when)


def grade_of(entry: Entry, record: Record, catalogue: Catalogue) -> Grade:
    """An answer has a distance, and no label."""
    variable = catalogue.get(entry.variable)
    if variable is None or variable.kind in (Variable.Kind.TEXT, Variable.Kind.TIME):
        return Grade()
    if entry.value is None:
        return Grade("", variable.distance(entry.text))
    grade = variable.grade(entry.value, entry.comparator, record.sex, record.age_on(entry.day), entry.unit)
    if grade is None:
        return Grade()
    return Grade(grade_label(GRADES[grade], variable.key), variable.distance(GRADES[grade]))


def usual_unit(variable: Variable, usual_units: Mapping[str, str]) -> str:
    unit = usual_units.get(variable.key, variable.unit)
    return unit if fold_unit(unit) in variable.conversions else variable.unit


def amount_in(entry: Entry, variable: Variable, unit: str) -> str:
    """A measurement without its unit: as typed if it was typed in that unit, else converted."""
    assert entry.value is not None
    if variable.conversions.get(fold_unit(entry.unit)) == variable.conversions[fold_unit(unit)]:
        return entry.comparator + entry.text
    return entry.comparator + rounded(variable.in_unit(entry.value, unit))


def rounded(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"


class PatientDisplay(NamedTuple):
    """Describes a patient for lists and headings, from the columns of `Patient` alone."""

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
