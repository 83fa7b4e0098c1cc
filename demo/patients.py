"""Fill a hospital with synthetic patients."""

from collections.abc import Callable, Sequence
from random import Random

from core.bulk_sql import in_chunks
from demo.populations import TYPICAL, Population
from demo.simulation import EntryFactory, SimulatedPatient
from hospitals.gate import Gate
from hospitals.models import Hospital, Membership, Role
from patients.catalogue.current import current_catalogue
from patients.records.bulk import bulk_batch
from patients.records.dates import today_in
from patients.records.entries import RECORD_NUMBER, Entry
from patients.records.errors import InvalidRecord
from patients.records.record import Record

MOST_IN_HOSPITAL = 4  # Admitted in the last two days, besides those whom chance brings.


def fill_hospital(
    hospital: Hospital,
    patients: int,
    seed: int = 0,
    *,
    lean: bool = False,
    population: Population = TYPICAL,
    first_number: int = 1,
    progress: Callable[[float], object] = lambda share: None,
    transferred_in: Sequence[list[Entry]] = (),
) -> list[list[Entry]]:
    """Add new patients in one batch. The same seed gives the same lives, counted back from today.

    A lean record has about 20 entries, and as many for each admission.
    To fill a hospital a second time, give a later `first_number`.
    Returns the later records of the patients that it sent on, to be the other hospital's `transferred_in`.
    """
    today = today_in(hospital.time_zone)
    factory = EntryFactory(current_catalogue(), population.units, hospital.time_zone)
    doctors = Membership.objects.filter(hospital=hospital, role=Role.DOCTOR).order_by("pk")
    doctor_ids = list(doctors.values_list("user_id", flat=True))
    waiting, sent_on = list(transferred_in), []
    in_hospital_from = (
        first_number + patients - min(int(patients * population.emergencies / 15), MOST_IN_HOSPITAL)
    )

    def life(number: int) -> list[Entry]:
        if waiting and number + len(waiting) >= in_hospital_from:
            return waiting.pop()
        # A stream for each life, so that a recent admission that goes otherwise today changes no other.
        patient = SimulatedPatient(Random(seed << 32 | number), population, factory, today, lean)
        entries = patient.entries(doctor_ids, is_in_hospital=number >= in_hospital_from)
        if patient.record_after_transfer:
            sent_on.append(patient.record_after_transfer)
        return entries

    with bulk_batch(Gate.operator(), hospital) as bulk:
        for numbers in in_chunks(range(first_number, first_number + patients)):
            plans = [
                bulk.plan_one(
                    Record(),
                    [Entry(RECORD_NUMBER, text=f"{population.prefix}{number:06}"), *life(number)],
                )
                for number in numbers
            ]
            if problems := [problem for plan in plans for problem in plan.problems]:
                raise InvalidRecord(problems)
            bulk.write(plans)
            progress((numbers[-1] - first_number + 1) / patients)
        bulk.commit()
    return sent_on
