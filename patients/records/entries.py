"""Everything in a record is an entry in a slot: a name, a visit, a result, a heart attack."""

from typing import NamedTuple

from patients.records.dates import UNDATED, When

# Fields that a patient has once. For the dates among them, the entry's date is the value.
RECORD_NUMBER, FAMILY_NAME, GIVEN_NAME, SEX, DOCTOR = (
    "record_number",
    "family_name",
    "given_name",
    "sex",
    "doctor",
)
BIRTH, DEATH, DEATH_CAUSE, DEATH_CODE = "birth_date", "death_date", "death_cause", "death_code"
LAST_ALIVE, ATTACK_FOLLOW_UP = "last_known_alive", "followed_for_heart_attack"
FOLLOW_UP = (LAST_ALIVE, ATTACK_FOLLOW_UP)
DATE_FIELDS = (BIRTH, DEATH, *FOLLOW_UP)
DELETED, MERGED_INTO = "deleted", "merged_into"
# Fields that happen on a day, as observations do.
VISIT, AGE, HEART_ATTACK = "visit", "age", "heart_attack"

FIELD_LABELS = {
    RECORD_NUMBER: "Record number",
    FAMILY_NAME: "Family name",
    GIVEN_NAME: "Given name",
    SEX: "Sex",
    DOCTOR: "Doctor",
    BIRTH: "Birth date",
    DEATH: "Date of death",
    DEATH_CAUSE: "Cause of death",
    DEATH_CODE: "Cause of death, ICD-10",
    LAST_ALIVE: "Last known alive",
    ATTACK_FOLLOW_UP: "Followed for heart attacks to",
    DELETED: "Deleted",
    MERGED_INTO: "Merged into",
    VISIT: "Visit",
    AGE: "Age",
    HEART_ATTACK: "Heart attack",
}
ONCE_PER_PATIENT = frozenset(FIELD_LABELS) - {VISIT, AGE, HEART_ATTACK}
IDENTITY = frozenset({RECORD_NUMBER, FAMILY_NAME, GIVEN_NAME, SEX, BIRTH})

SEXES = {"female": "Female", "male": "Male", "other": "Other", "unknown": "Unknown"}
ATTACK_TYPES = {
    "stemi": "STEMI",
    "nstemi": "NSTEMI",
    "unspecified": "Type not specified",
    "mi_or_coronary_death": "Heart attack or coronary death, not admitted",
}
DEATH_CAUSES = {
    "mi": "Heart attack",
    "other_cardiac": "Other heart disease",
    "stroke": "Stroke",
    "other": "Other cause",
    "unknown": "Unknown",
}


Slot = tuple[str, int | None, str, str]


class Entry(NamedTuple):
    """`variable` is a catalogue key or one of the fields above. Make entries with `records.values`."""

    variable: str
    basis: str = UNDATED
    day: int | None = None
    text: str = ""  # A number as it was typed, the code of an answer, or free text.
    value: float | None = None  # A number in the canonical unit.
    comparator: str = ""
    unit: str = ""  # As it was typed.
    time: str = ""
    source_id: str = ""
    end_day: int | None = None
    is_removal: bool = False
    is_correction: bool = False  # Its sender marked it as corrected.

    @property
    def when(self) -> When:
        return When(self.basis, self.day)

    @property
    def slot(self) -> Slot:
        if self.variable in ONCE_PER_PATIENT:
            return slot_of(self.variable)
        return (self.variable, self.day, self.time, self.source_id)

    def removal(self) -> "Entry":
        return Entry(
            self.variable, self.basis, self.day, time=self.time, source_id=self.source_id, is_removal=True
        )

    def changes(self, current: "Entry | None") -> bool:
        """Whether saving this would alter its slot. The same amount in another unit does not."""
        if current is None or self.is_removal:
            return (current is None) != self.is_removal
        return self._meaning() != current._meaning()

    def _meaning(self) -> tuple[object, ...]:
        said = self.text if self.value is None else self.value
        return (self.basis, self.day, said, self.comparator, self.end_day)


def slot_of(variable: str, day: int | None = None) -> Slot:
    return (variable, day, "", "")
