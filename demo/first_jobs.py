"""What the demo sets going once its records are in, so that every page has something to show."""

from collections.abc import Callable
from typing import NamedTuple

from demo.first_release import train_and_release
from demo.risk_models import start_training
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.services import start_analysis
from patients.models import Patient
from patients.notes.review import start_reading
from patients.records.verification import submit, verify, waiting_submissions

LEFT_WAITING = 4


class DemoUsers(NamedTuple):
    site_admin: Gate
    doctors: dict[Hospital, Gate]  # Those who can sign in; the largest hospital comes first.
    practice: Hospital

    @property
    def doctor_ids(self) -> list[tuple[int, int]]:
        return [(hospital.pk, gate.user.pk) for hospital, gate in self.doctors.items() if gate.user]


def verify_most_of_the_practice(cast: DemoUsers) -> None:
    """The last few records are left waiting for the site admin."""
    doctor = cast.doctors[cast.practice]
    ids = list(Patient.objects.visible_to(doctor).order_by("pk").values_list("pk", flat=True))
    if ids:
        submit(doctor, cast.practice)
    if len(ids) > LEFT_WAITING:
        verify(
            cast.site_admin, waiting_submissions(cast.site_admin).filter(patient_id__lt=ids[-LEFT_WAITING])
        )


def risk_models(cast: DemoUsers) -> None:
    start_training(cast.site_admin.user, "first_attack", cast.doctor_ids)


def first_patterns(cast: DemoUsers) -> None:
    for hospital_id, gate in [
        *((hospital.pk, gate) for hospital, gate in cast.doctors.items()),
        (None, cast.site_admin),
    ]:
        start_analysis(gate, AnalysisForm(KINDS["utility"], gate.scope(hospital_id, Use.ANALYSES), {}))


def other_analyses(cast: DemoUsers) -> None:
    hospital, gate = next(iter(cast.doctors.items()))
    for kind in ("rules", "sequences", "star", "episodes", "trees"):
        start_analysis(gate, AnalysisForm(KINDS[kind], gate.scope(hospital.pk, Use.ANALYSES), {}))


def notes(cast: DemoUsers) -> None:
    hospital, gate = next(iter(cast.doctors.items()))
    start_reading(gate, hospital)
    start_analysis(gate, AnalysisForm(KINDS["words"], gate.scope(hospital.pk, Use.ANALYSES), {}))


def first_release(cast: DemoUsers) -> None:
    train_and_release.submit("Compare the hospitals", owner=cast.site_admin.user, doctors=cast.doctor_ids)


# Each is quick, and leaves long work to the worker. They run in this order, on the first start only.
FIRST_JOBS: list[Callable[[DemoUsers], object]] = [
    verify_most_of_the_practice,
    risk_models,
    first_release,
    first_patterns,
    other_analyses,
    notes,
]
