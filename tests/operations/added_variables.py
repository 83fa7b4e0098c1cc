"""Runs inside an installation, and reports what became of the variables that its site admin added."""

from patients.catalogue.current import current_catalogue
from patients.models import Patient, SavedCohort, SavedMapping
from patients.records.read import read_record


def report():
    catalogue, record = current_catalogue(), read_record(Patient.objects.earliest("pk").pk)
    keys = ("reperfusion", "custom_reperfusion", "death", "custom_death")
    return {
        "kinds": {key: catalogue[key].kind for key in keys if key in catalogue},
        "values": {key: entry.text for key in keys for entry in record.by_variable.get(key, [])},
        "named": [catalogue.named(name).key for name in ("Reperfusion", "Door time", "death")],
        "on_form": [
            key for key in ("asthma", "waist", "thallium_scan", "sbp", "door") if catalogue[key].is_on_form
        ],
        "cohort": SavedCohort.objects.get().filters,
        "mapping": SavedMapping.objects.get().mapping,
    }
