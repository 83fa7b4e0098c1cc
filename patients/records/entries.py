"""The entry, of which every record is made: a name, an encounter, a result, a heart attack.

An entry lives in a slot, which it keeps when its value, time or date is corrected. An encounter is
itself an entry, of the variable VISIT, whose text is its kind and whose date the others follow.
"""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from django.utils.crypto import salted_hmac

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
# The catalogue's variables for free text: what is typed on a form, and a letter or report that came whole.
TYPED_NOTE, LETTER = "note", "letter_or_report"

# The text of a VISIT entry.
CLINIC_VISIT, ADMISSION, FOLLOW_UP_CONTACT = "", "admission", "follow_up"
# Where an entry came from. Pages and the API are both FORM.
FORM, IMPORT, MESSAGE, NOTE = "form", "import", "message", "note"
SOURCES = {FORM: "Form", IMPORT: "Import", MESSAGE: "Message", NOTE: "Note"}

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
ADMITTED_ATTACKS = frozenset(ATTACK_TYPES) - {"mi_or_coronary_death"}
DEATH_CAUSES = {
    "mi": "Heart attack",
    "other_cardiac": "Other heart disease",
    "stroke": "Stroke",
    "other": "Other cause",
    "unknown": "Unknown",
}


Slot = tuple[str, str, str]  # Variable, encounter and item.
Reference = tuple[str, int | None, str, str]  # Variable, day, time and sender's id.
_DATE_IS_VALUE = ONCE_PER_PATIENT | {VISIT}


class Entry(NamedTuple):
    """`variable` is a catalogue key or one of the fields above. Make entries with `records.values`.

    A new entry has no `item`, and `records.placement` finds its slot. To correct a stored one, keep its
    slot with `replacing` or `_replace`.
    """

    variable: str
    basis: str = UNDATED
    day: int | None = None
    text: str = ""  # A number as it was typed, the code of an answer, an ISO time, or free text.
    value: float | None = None  # A number in the canonical unit.
    comparator: str = ""
    unit: str = ""  # As it was typed.
    time: str = ""  # Of day, in the hospital's zone.
    source_id: str = ""  # The sender's id. An admission's is its number.
    end_day: int | None = None
    is_removal: bool = False
    is_correction: bool = False  # Its sender marked it as corrected.
    encounter: str = ""
    item: str | None = None  # Tells it from other results of its variable in its encounter.
    has_own_date: bool = False  # Otherwise its date is its encounter's.
    source: str = ""

    @property
    def when(self) -> When:
        return When(self.basis, self.day)

    @property
    def slot(self) -> Slot:
        """Its identity, once it is placed."""
        return (self.variable, self.encounter, self.item or "")

    @property
    def reference(self) -> Reference:
        """How a file or message refers to it, knowing nothing of slots."""
        if self.variable in ONCE_PER_PATIENT:
            return (self.variable, None, "", "")
        return (self.variable, self.day, self.time, self.source_id)

    def removal(self) -> "Entry":
        return self._replace(
            text="", value=None, comparator="", unit="", end_day=None, is_removal=True, is_correction=False
        )

    def replacing(self, stored: "Entry") -> "Entry":
        """This value in the slot of a stored one."""
        has_own_date = self.has_own_date or stored.has_own_date
        return self._replace(encounter=stored.encounter, item=stored.item, has_own_date=has_own_date)

    def changes(self, current: "Entry | None") -> bool:
        """Whether saving this would alter its slot. The same amount in another unit does not."""
        if current is None or self.is_removal:
            return (current is None) != self.is_removal
        is_dated = self.has_own_date or current.has_own_date or self.variable in _DATE_IS_VALUE
        return self._meaning() != current._meaning() or (is_dated and self.when != current.when)

    def _meaning(self) -> tuple[object, ...]:
        said = self.text if self.value is None else self.value
        return (said, self.comparator, self.end_day, self.time, self.source_id)


def picker(*names: str) -> "itemgetter[Any]":
    """Takes these fields of an entry. Mapped over many entries, it is several times as fast as a loop."""
    return itemgetter(*map(Entry._fields.index, names))


variable_of = picker("variable")
_slot_of_placed = picker("variable", "encounter", "item")


def slots_of(placed: Iterable[Entry]) -> Iterator[Slot]:
    return map(_slot_of_placed, placed)


def slot_of(variable: str, encounter: str = "") -> Slot:
    return (variable, encounter, "")


def in_time_order(entry: Entry) -> tuple[bool, int, str]:
    """Undated first and, within a day, untimed first."""
    return (entry.day is not None, entry.day or 0, entry.time)


def last_running(answers: Iterable[Entry], day: int | None) -> Entry | None:
    """The last of a lasting variable's answers that had not ended by that day. With none, it is over."""
    running = [entry for entry in answers if entry.end_day is None or day is None or entry.end_day >= day]
    return running[-1] if running else None


def key_of(patient_id: int, slot: Slot) -> str:
    """The id of an entry or encounter in addresses and the API. It gives no date away to a log."""
    variable, encounter, item = slot
    time, _, rest = item.partition("|")
    # Programs keep these ids, so what is hashed must stay spelled as it is.
    spelled = f"({patient_id}, {variable!r}, {encounter or None}, {time!r}, {rest!r})"
    return salted_hmac("patients.slot", spelled, algorithm="sha256").hexdigest()[:12]
