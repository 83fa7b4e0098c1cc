"""What a ward round asks first of an admission: the treatment and its delay, the ventricle, complications."""

from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone
from django.utils.text import capfirst

from patients.catalogue.current import Catalogue
from patients.models.variable import UNKNOWN, YES
from patients.records.admission_course import headline_delays
from patients.records.display import grade_of, label_of, value_of
from patients.records.encounters import ANGIOGRAPHY_AT, ARRIVED_AT, Encounter
from patients.records.entries import HEART_ATTACK
from patients.records.record import Record

ANGIOGRAPHY_HOURS = 24  # The ESC's limit for NSTEMI.
_COMPLICATIONS = (
    *("cardiac_arrest", "cardiogenic_shock", "heart_failure_in_hospital"),
    *("reinfarction", "stroke_in_hospital", "major_bleeding"),
)


class Highlight(NamedTuple):
    text: str
    is_concern: bool = False


def highlights_of(
    record: Record, admission: Encounter, catalogue: Catalogue, *, is_in_hospital: bool
) -> list[Highlight]:
    found = [
        Highlight(f"{delay.label} {delay}, {delay.excess}".removesuffix(", "), bool(delay.excess))
        for delay in headline_delays(admission)[:1]
    ]
    if is_in_hospital and (hours := _hours_without_angiography(admission)) is not None:
        found = [Highlight(f"{hours} h in, no angiography recorded", hours >= ANGIOGRAPHY_HOURS)]
    if admission.answer("reperfusion") == "none":
        found.append(Highlight("No reperfusion"))
    if (killip := admission.answer("killip_class")) in ("2", "3", "4"):
        found.append(Highlight(f"Killip {'IV' if killip == '4' else 'I' * int(killip)}", True))
    if lvef := admission.last("lvef"):
        grade, text = grade_of(lvef, record, catalogue), f"LVEF {value_of(lvef, catalogue)}"
        found.append(Highlight(f"{text}, {grade.label}" if grade.distance else text, grade.distance > 0))
    happened = [key for key in _COMPLICATIONS if admission.answer(key) == YES]
    return found + [Highlight(label_of(key, catalogue), True) for key in happened]


def procedures_of(admission: Encounter, catalogue: Catalogue) -> list[str]:
    """How the artery was opened: ["Thrombolysis", "PCI (LAD)"]."""
    strategy, vessel = admission.last("reperfusion"), admission.last("culprit_vessel")
    done = [capfirst(value_of(strategy, catalogue))] if strategy and strategy.text == "lysis" else []
    is_primary = admission.answer("reperfusion") == "primary_pci"
    if is_primary or admission.answer("pci") == YES:
        where = f" ({value_of(vessel, catalogue)})" if vessel and vessel.text != UNKNOWN else ""
        done.append(f"{'Primary PCI' if is_primary else 'PCI'}{where}")
    return done + (["Bypass surgery"] if admission.answer("cabg") == YES else [])


def _hours_without_angiography(admission: Encounter) -> int | None:
    """Since the arrival of an NSTEMI whose angiography has neither a time nor an answer."""
    arrived = admission.instant(ARRIVED_AT)
    is_settled = admission.results("angiography") or admission.results(ANGIOGRAPHY_AT)
    if is_settled or admission.answer(HEART_ATTACK) != "nstemi" or not (arrived and arrived.at):
        return None
    return max(0, (timezone.now() - arrived.at) // timedelta(hours=1))
