"""Adds wrong units and duplicate patients, so that the data quality pages have some to show."""

from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.models import Patient
from patients.records import entries as fields
from patients.records.dates import EXACT, When
from patients.records.entries import Entry
from patients.records.save import register_patient, save_record
from patients.records.values import read_entry

_WRONG_UNITS = [("ldl", "3.4 mg/dL"), ("weight", "212 kg"), ("hs_troponin_t", "0.012 ng/L")]


def add_data_errors(doctor: Gate, hospital: Hospital) -> None:
    catalogue = current_catalogue()
    living = (
        Patient.objects.visible_to(doctor).filter(hospital=hospital, is_dead=False).exclude(family_name="")
    )
    patients = list(living.order_by("pk")[: len(_WRONG_UNITS)])
    for patient, (key, typed) in zip(patients, _WRONG_UNITS, strict=False):
        save_record(doctor, patient, [read_entry(catalogue, key, typed, When(EXACT, patient.last_visit_day))])
    for misspelt, patient in enumerate(patients[:2]):
        registered_again = [
            Entry(fields.RECORD_NUMBER, text=f"ED-{4410 + patient.pk}"),
            Entry(fields.FAMILY_NAME, text=patient.family_name + patient.family_name[-1] * misspelt),
            Entry(fields.GIVEN_NAME, text=patient.given_name),
            Entry(fields.SEX, text=patient.sex),
            Entry(fields.BIRTH, EXACT, patient.birth_day),
        ]
        register_patient(doctor, hospital, registered_again)
