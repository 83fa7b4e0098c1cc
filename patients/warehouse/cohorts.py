"""Defines a cohort, which chooses the patients and events of a list, chart, analysis, model or export."""

from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from core.errors import UserError
from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.models import PatientList
from patients.warehouse.conditions import ALL, ANY, GROUPS, IS, NONE, WITHIN, Condition

VISIT, ATTACK, ADMISSION = "visit", "attack", "admission"
INDEX_EVENTS = {
    "": "First visit",
    "every_visit": "Every visit",
    "first_attack": "First heart attack",
    "every_attack": "Every heart attack",
    "first_admission": "First admission",
    "every_admission": "Every admission",
}
EVENT_NAMES = {VISIT: "visit", ATTACK: "heart attack", ADMISSION: "admission"}
MOST_CONDITIONS = 20


@dataclass(frozen=True)
class Cohort:
    """Index events within the dates and ages that meet the conditions, and the patients who had them.

    "First" is the patient's first within the dates and ages, which must then meet the conditions.
    """

    hospitals: tuple[int, ...] = ()  # Narrows a site admin's scope.
    date_from: date | None = None
    date_to: date | None = None
    age_min: int | None = None
    age_max: int | None = None
    sex: str = ""
    # Known at the index. Levels of one variable are alternatives; all variables must match.
    findings: tuple[str, ...] = ()
    had_attack: bool | None = None  # Ever. With dates or ages, True chooses the heart attacks within them.
    index_event: str = ""  # One of INDEX_EVENTS.
    where: tuple[Condition, ...] = ()
    # Keeps those alive and followed this long after the index, and counts outcomes from that day.
    landmark_days: int | None = None
    patient_list: int | None = None  # Only the patients of this PatientList.

    @property
    def has_limits(self) -> bool:
        return any(end is not None for end in (self.date_from, self.date_to, self.age_min, self.age_max))

    @property
    def index(self) -> str:
        """The index event that holds."""
        return self.index_event or ("every_attack" if self.had_attack and self.has_limits else "first_visit")

    @property
    def unit(self) -> str:
        """VISIT, ATTACK or ADMISSION."""
        return self.index.partition("_")[2]

    @property
    def takes_every_event(self) -> bool:
        return self.index.startswith("every")

    @property
    def has_own_index(self) -> bool:
        """Whether outcomes count from its events or its landmark, whatever index the outcome names."""
        return self.unit != VISIT or bool(self.landmark_days)

    @property
    def finding_conditions(self) -> list[Condition]:
        levels: dict[str, list[str]] = {}
        for finding in self.findings:
            key, level = finding.split(":", 1)
            levels.setdefault(key, []).append(level)
        return [Condition(key, IS, "|".join(each)) for key, each in levels.items()]

    @property
    def conditions(self) -> list[Condition]:
        """In the order in which they are shown and counted: all, any, none."""
        return self.finding_conditions + sorted(self.where, key=lambda each: list(GROUPS).index(each.group))

    def hindsight(self, catalogue: Catalogue) -> str:
        """Why nothing may be counted forward from `patients.index_day`, with advice. Empty if it may."""
        if self.patient_list and PatientList.objects.get(pk=self.patient_list).looks_ahead:
            return (
                "These patients were listed for what their records show after the index, which chooses them "
                "by how long they lived. Build a cohort from conditions, with a landmark."
            )
        later = [each for each in self.where if each.is_after_index]
        needed = max((each.days if each.moment == WITHIN else 1 for each in later), default=0)
        if needed <= (self.landmark_days or 0):
            return ""
        latest = max(later, key=lambda each: each.days)
        days = f"at least {latest.days} days" if latest.days else "30 days, for example"
        return (
            f'"{latest.describe(catalogue)}" is known only after the index, so it would choose patients by '
            f"how long they lived. Set a landmark of {days}: the outcome then counts from that day."
        )

    def require_no_hindsight(self, catalogue: Catalogue) -> None:
        if reason := self.hindsight(catalogue):
            raise UserError(reason)

    def to_json(self) -> dict[str, Any]:
        """Also the fields of a `CohortForm`."""
        chosen = {each.name: getattr(self, each.name) for each in fields(self)}
        chosen = {name: value for name, value in chosen.items() if value not in (None, "", ())}
        dates = {name: value.isoformat() for name, value in chosen.items() if isinstance(value, date)}
        lists = {name: list(value) for name, value in chosen.items() if isinstance(value, tuple)}
        return chosen | dates | lists | ({"where": list(map(str, self.where))} if self.where else {})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Cohort":
        dates = {
            name: date.fromisoformat(stored[name]) for name in ("date_from", "date_to") if name in stored
        }
        lists = {name: tuple(stored[name]) for name in ("hospitals", "findings") if name in stored}
        where = tuple(map(Condition.read, stored.get("where", ())))
        given: dict[str, Any] = stored | dates | lists | {"where": where}
        return cls(**given)

    def describe(self, catalogue: Catalogue) -> str:
        if self == EVERYBODY:
            return "All patients"
        who = {"female": "Women", "male": "Men", "": "Patients"}.get(self.sex, f"Patients of {self.sex} sex")
        is_plain = self.index == "first_visit"
        if not is_plain:
            who = INDEX_EVENTS[self.index] + (f" of {who.lower()}" if self.sex else "")
        said = {
            group: [
                each.describe(catalogue, self.unit == VISIT) for each in self.where if each.group == group
            ]
            for group in GROUPS
        }
        needed = [*map(catalogue.finding_label, self.findings), *said[ALL]]
        attack = {True: "who had a heart attack", False: "with no heart attack", None: ""}[self.had_attack]
        hospitals = Hospital.objects.filter(pk__in=self.hospitals).order_by("name")
        parts = [
            _span("aged" if is_plain else "at age", self.age_min, self.age_max, "or over", "or under"),
            _span("seen" if is_plain else "dated", self.date_from, self.date_to, "or later", "or earlier"),
            "" if self.unit == ATTACK and self.had_attack else attack,
            "with " + "; ".join(needed) if needed else "",
            "with any of: " + "; ".join(said[ANY]) if said[ANY] else "",
            "with none of: " + "; ".join(said[NONE]) if said[NONE] else "",
            f"alive and followed {self.landmark_days} days later" if self.landmark_days else "",
            str(PatientList.objects.get(pk=self.patient_list)) if self.patient_list else "",
            f"at {' or '.join(hospitals.values_list('name', flat=True))}" if self.hospitals else "",
        ]
        return f"{who} {', '.join(filter(None, parts))}".strip()


EVERYBODY = Cohort()


def _span(verb: str, low: object, high: object, upwards: str, downwards: str) -> str:
    if low is None:
        return "" if high is None else f"{verb} {high} {downwards}"
    return f"{verb} {low} {upwards}" if high is None else f"{verb} {low} to {high}"
