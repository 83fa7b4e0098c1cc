"""Prepares the summary on a patient's page: current conditions, and the latest of each measurement."""

from functools import cached_property
from typing import NamedTuple

from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from patients.models.variable import NO, UNKNOWN, YES
from patients.records.admission_course import is_in_hospital
from patients.records.dates import When, today_in
from patients.records.derived import DERIVED
from patients.records.display import Grade, amount_in, grade_of, usual_unit
from patients.records.entries import Entry, in_time_order, last_running
from patients.records.record import Record

SPARK_WIDTH, SPARK_HEIGHT = 72, 18
_SPARK_POINTS = 12
MOST_KEY_RESULTS = 6
# In the order in which a cardiologist looks for them, on the ward and in the clinic.
_IN_HOSPITAL = ("hs_troponin_t", "hs_troponin_i", "lvef", "sbp", "heart_rate", "creatinine", "ldl")
_IN_CLINIC = ("ldl", "sbp", "lvef", "hba1c", "egfr", "creatinine", "total_cholesterol", "bmi", "glucose")
# The variable under which a medicine at discharge counts afterwards. The last two have none but their own.
_TAKEN_AS = {
    "aspirin_at_discharge": "aspirin",
    "p2y12_at_discharge": "second_antiplatelet",
    "statin_at_discharge": "statin",
    "beta_blocker_at_discharge": "beta_blocker",
    "ace_inhibitor_arb_at_discharge": "ace_inhibitor_arb",
    "aldosterone_antagonist_at_discharge": "aldosterone_antagonist_at_discharge",
    "anticoagulant_at_discharge": "anticoagulant_at_discharge",
}


class Measurement(NamedTuple):
    variable: Variable
    amount: str
    unit: str
    grade: Grade
    when: When
    is_derived: bool
    results: int
    spark: str  # The points of a small line of its last results.
    direction: str  # From the result before it: "Up from 3.1". Empty for a first result.
    label: str


class Summary:
    def __init__(self, hospital: Hospital, record: Record, catalogue: Catalogue) -> None:
        self._hospital, self._record, self._catalogue = hospital, record, catalogue
        self.series: dict[str, list[Entry]] = {}
        for entry in sorted(record.observations, key=in_time_order):
            self.series.setdefault(entry.variable, []).append(entry)
        self._variables = [catalogue[key] for key in catalogue if key in self.series]
        self.conditions: list[Grade] = []
        self.medicines: list[Grade] = []
        self.absent: list[str] = []
        self.not_taken: list[str] = []
        now = today_in(hospital.time_zone) if record.is_calendar and not record.death else record.last_day
        prescribed = _prescribed_at_discharge(record)
        for variable in catalogue.recordable:
            stated = self.series.get(variable.key, []) if variable.is_lasting else []
            answers = [*stated, *prescribed.get(variable.key, [])]
            if not answers:
                continue
            answers.sort(key=lambda entry: (entry.day is not None, entry.day or 0))
            answer = running.text if (running := last_running(answers, now)) else NO
            is_medicine = catalogue.section(variable.key) == Variable.Section.TREATMENTS
            if answer not in (NO, UNKNOWN) or variable.distance(answer):
                distance = 0 if is_medicine else variable.distance(answer)
                (self.medicines if is_medicine else self.conditions).append(
                    Grade(variable.finding(answer).removesuffix(" at discharge"), distance)
                )
            elif answer == NO and is_medicine:
                self.not_taken.append(variable.label.removesuffix(" at discharge"))
            elif answer == NO and not (variable.key == "previous_mi" and record.attacks):
                self.absent.append(variable.label)
        self.conditions.sort(key=lambda finding: -finding.distance)

    @cached_property
    def measurements(self) -> list[Measurement]:
        return [self._measurement(v) for v in self._variables if v.kind == Variable.Kind.NUMBER]

    @property
    def key_results(self) -> list[Measurement]:
        """The usual ones for a ward or a clinic, and then those furthest from normal."""
        record, today = self._record, today_in(self._hospital.time_zone)
        last = record.admissions[-1] if record.admissions else None
        is_acute = last and (is_in_hospital(record, last, today) or last.last_day == record.last_day)
        usual = _IN_HOSPITAL if is_acute else _IN_CLINIC
        found = {each.variable.key: each for each in self.measurements}
        if "sbp" in found and "dbp" in found and self._is_one_reading("sbp", "dbp"):
            upper, lower = found["sbp"], found.pop("dbp")
            grade = max(upper.grade, lower.grade, key=lambda each: each.distance)
            amount, direction = f"{upper.amount}/{lower.amount}", upper.direction
            direction = direction and f"Systolic {direction.lower()}"
            found["sbp"] = upper._replace(
                label="Blood pressure", amount=amount, grade=grade, direction=direction
            )
        first = [found.pop(key) for key in usual if key in found]
        return [*first, *sorted(found.values(), key=lambda each: -each.grade.distance)][:MOST_KEY_RESULTS]

    def _is_one_reading(self, *keys: str) -> bool:
        return len({(self.series[key][-1].day, self.series[key][-1].time) for key in keys}) == 1

    def _measurement(self, variable: Variable) -> Measurement:
        series, unit = self.series[variable.key], usual_unit(variable, self._hospital.usual_units)
        latest = series[-1]
        return Measurement(
            variable,
            amount_in(latest, variable, unit),
            unit_label(unit),
            grade_of(latest, self._record, self._catalogue),
            latest.when,
            latest.source_id == DERIVED,
            len(series),
            _spark([entry.value or 0 for entry in series[-_SPARK_POINTS:]]),
            _direction(series[-2], latest, variable, unit) if len(series) > 1 else "",
            variable.label,
        )


def _direction(before: Entry, latest: Entry, variable: Variable, unit: str) -> str:
    was = amount_in(before, variable, unit)
    if was == amount_in(latest, variable, unit):
        return "Unchanged"
    if before.comparator or latest.comparator or latest.value == before.value:  # "<5" has no one value.
        return f"Was {was}"
    return f"{'Up' if (latest.value or 0) > (before.value or 0) else 'Down'} from {was}"


def _prescribed_at_discharge(record: Record) -> dict[str, list[Entry]]:
    """Each medicine's answers at discharge, as answers about taking it from that day on."""
    prescribed: dict[str, list[Entry]] = {}
    for admission in record.admissions:
        left = admission.discharged_on if admission.discharged_on.day is not None else admission.when
        for key, medicine in _TAKEN_AS.items():
            if (answer := admission.answer(key)) not in ("", UNKNOWN):
                prescribed.setdefault(medicine, []).append(
                    Entry(medicine, *left, YES if answer == YES else NO)
                )
    return prescribed


def _spark(values: list[float]) -> str:
    if len(values) < 2:
        return ""
    low, high = min(values), max(values)
    span = max(high - low, 0.2 * abs(high), 1e-9)  # Small changes stay small.
    return " ".join(
        f"{SPARK_WIDTH * place / (len(values) - 1):.0f},"
        f"{SPARK_HEIGHT * (0.5 - (value - (low + high) / 2) / span):.1f}"
        for place, value in enumerate(values)
    )
