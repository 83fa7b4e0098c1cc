"""What an admission's page and the API say of its course: the path of its times, its delays, its values."""

from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.models import Variable
from patients.records import encounters as times
from patients.records.admission_times import duration
from patients.records.encounters import (
    ARRIVED_AT,
    DIED,
    DISCHARGE_STATUS,
    DISCHARGED_AT,
    LONGEST_OPEN_DAYS,
    Encounter,
)
from patients.records.entries import ADMITTED_ATTACKS, ATTACK_TYPES, HEART_ATTACK, Entry, in_time_order
from patients.records.record import Record
from patients.records.times import Instant

# In their usual order, which also settles two times of one minute.
STEP_LABELS = {
    times.ONSET_AT: "Onset",
    times.CALL_AT: "Call",
    times.FIRST_CONTACT_AT: "First contact",
    times.ECG_AT: "ECG",
    times.FIRST_HOSPITAL_AT: "First hospital",
    times.LEFT_FIRST_HOSPITAL_AT: "Transfer",
    ARRIVED_AT: "Arrival",
    times.LYSIS_AT: "Thrombolysis",
    times.ANGIOGRAPHY_AT: "Angiography",
    times.WIRE_AT: "Wire",
}
DELAYS = {
    "door_to_wire": ("Door to wire", ARRIVED_AT, times.WIRE_AT),
    "door_to_needle": ("Door to needle", ARRIVED_AT, times.LYSIS_AT),
    "call_to_wire": ("Call to wire", times.CALL_AT, times.WIRE_AT),
    "ecg_to_wire": ("ECG to wire", times.ECG_AT, times.WIRE_AT),
    "onset_to_wire": ("Onset to wire", times.ONSET_AT, times.WIRE_AT),
    "ecg_to_needle": ("ECG to needle", times.ECG_AT, times.LYSIS_AT),
    "door_to_angiography": ("Door to angiography", ARRIVED_AT, times.ANGIOGRAPHY_AT),
    "door_in_to_door_out": ("Door in to door out", times.FIRST_HOSPITAL_AT, times.LEFT_FIRST_HOSPITAL_AT),
    "onset_to_door": ("Onset to door", times.ONSET_AT, ARRIVED_AT),
    "first_contact_to_wire": ("First contact to wire", times.FIRST_CONTACT_AT, times.WIRE_AT),
}
# The most minutes from the door in STEMI. The audit of care judges by the same.
DOOR_TO_WIRE_LIMIT, DOOR_TO_NEEDLE_LIMIT = 60, 30
_LIMITS = {
    ("primary_pci", "door_to_wire"): DOOR_TO_WIRE_LIMIT,
    ("lysis", "door_to_needle"): DOOR_TO_NEEDLE_LIMIT,
}


class Step(NamedTuple):
    key: str
    label: str
    instant: Instant
    minutes: int | None  # Since the step before it.
    is_new_day: bool

    @property
    def gap(self) -> str:
        return "" if self.minutes is None else duration(self.minutes)


class Delay(NamedTuple):
    key: str
    label: str
    minutes: int
    is_approximate: bool
    limit: int | None = None

    @property
    def excess(self) -> str:
        """Such as "over the 60 min limit". Empty for a delay that is within its limit, or has none."""
        return f"over the {self.limit} min limit" if self.limit and self.minutes > self.limit else ""

    def __str__(self) -> str:
        """Targets are set in minutes, up to a few hours."""
        length = f"{self.minutes} min" if self.minutes <= 300 else duration(self.minutes)
        return f"{'about ' * self.is_approximate}{length}"


class Moments(NamedTuple):
    """One measurement through an admission. `peak` is the lowest where low values are the concern."""

    variable: Variable
    before: Entry | None
    on_arrival: Entry | None
    peak: Entry | None
    last: Entry | None


def path_of(admission: Encounter) -> list[Step]:
    """Its known times up to the wire, in the order in which they happened."""
    known = [(key, instant) for key in STEP_LABELS if (instant := admission.instant(key))]
    timed = iter(sorted((pair for pair in known if pair[1].at), key=lambda pair: pair[1].at or 0))
    # A time that is only a day keeps its usual place among those of that day.
    ordered = sorted((next(timed) if pair[1].at else pair for pair in known), key=lambda pair: pair[1].day)
    steps: list[Step] = []
    for key, instant in ordered:
        before = steps[-1].instant if steps else None
        minutes = before.minutes_to(instant) if before else None
        steps.append(Step(key, STEP_LABELS[key], instant, minutes, not before or before.day != instant.day))
    return steps


def delays_of(admission: Encounter) -> list[Delay]:
    """Those whose two times are known to the minute and in that order, the most quoted first."""
    is_judged = admission.answer(HEART_ATTACK) == "stemi" and admission.answer("arrival_route") != "transfer"
    delays = []
    for key, (label, start, end) in DELAYS.items():
        first, second, minutes = (
            admission.instant(start),
            admission.instant(end),
            admission.minutes(start, end),
        )
        if first and second and minutes is not None and minutes >= 0:
            limit = _LIMITS.get((admission.answer("reperfusion"), key)) if is_judged else None
            delays.append(Delay(key, label, minutes, first.is_approximate or second.is_approximate, limit))
    return delays


def headline_delays(admission: Encounter) -> list[Delay]:
    """The four that a page leads with. The wait for the wire counts only in primary PCI."""
    is_later_pci = admission.answer(HEART_ATTACK) == "nstemi" or admission.answer("reperfusion") in (
        "lysis",
        "none",
    )
    return [delay for delay in delays_of(admission) if not (is_later_pci and "wire" in delay.key)][:4]


def values_by_moment(record: Record, admission: Encounter, catalogue: Catalogue) -> list[Moments]:
    day, own = admission.when.day, set(admission.values)
    before = {
        entry.variable: entry
        for entry in sorted(record.entries.values(), key=in_time_order)
        if day is not None and entry.day is not None and entry.day < day and entry not in own
    }
    found = []
    for variable in catalogue.recordable:
        key, results = variable.key, admission.results(variable.key)
        if variable.kind == Variable.Kind.NUMBER and results:
            first, last = admission.on_arrival(key), results[-1]
            peak = admission.peak(key, is_lowest=variable.concern == Variable.Concern.LOW)
            is_series = len(results) > 1
            found.append(
                Moments(
                    variable,
                    before.get(key),
                    first,
                    peak if is_series else None,
                    None if last is first else last,
                )
            )
    return found


def is_in_hospital(record: Record, admission: Encounter, today: int) -> bool:
    """Open, and not just an old admission whose discharge nobody recorded."""
    is_recent = admission.when.day is not None and today - admission.when.day <= LONGEST_OPEN_DAYS
    return admission.is_open and is_recent and not record.death and admission is record.admissions[-1]


def nights_of(admission: Encounter) -> int | None:
    left = admission.instant(DISCHARGED_AT)
    return None if left is None or admission.when.day is None else left.day - admission.when.day


def title_of(admission: Encounter) -> str:
    attack = admission.answer(HEART_ATTACK)
    if attack not in ADMITTED_ATTACKS:
        return "Admission"
    return "Heart attack" if attack == "unspecified" else ATTACK_TYPES[attack]


def state_of(record: Record, admission: Encounter, today: int) -> str:
    """In a few words: "In hospital, day 3", "Discharged home on 24 Nov 2025"."""
    if is_in_hospital(record, admission, today):
        return f"In hospital, day {today - (admission.when.day or 0) + 1}"
    status, left, nights = (
        admission.answer(DISCHARGE_STATUS),
        admission.discharged_on,
        nights_of(admission),
    )
    if not status and left.day is None:
        return "Discharge not recorded"
    words = {DIED: "Died in hospital", "home": "Discharged home", "care": "Discharged to nursing care"}
    said = (words | {"transferred": "Transferred"}).get(status, "Discharged")
    return f"{said} on {left}, day {nights + 1}" if nights is not None else said
