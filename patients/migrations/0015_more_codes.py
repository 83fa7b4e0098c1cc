"""Adds codes and spellings of units to an installed catalogue. What a site admin has edited stays."""

from django.db import migrations
from django.utils import timezone

CODES = {
    "previous_mi": {"snomed": "1755008 698593009 308065005 233839009 233840006 233841005 233842003"},
    "coronary_disease": {
        "icd10": "I25.0 I25.5 I25.6 I25.7 I25.8 I25.9",
        "icd9": "414.0 414.2 414.3 414.4 414.8 414.9",
        "snomed": "443502000 451041000124103 413838009 414024009 233817007 194849004 92517006",
    },
    "angina": {"icd9": "413", "snomed": "233819005 15960141000119102 315025001"},
    "unstable_angina": {"icd9": "411.1", "snomed": "15960061000119102"},
    "previous_pci": {"icd10": "Z98.61", "icd9": "V45.82"},
    "previous_cabg": {"icd9": "V45.81"},
    "stroke": {
        "icd10": "I60 I69.0 I69.1 I69.3 I69.4 Z86.73",
        "icd9": "430 431 433.01 433.11 433.21 433.31 433.81 433.91 434.01 434.11 434.91 436 438 V12.54",
        "snomed": "422504002 432504007 230706003 274100004 371041009 371040005 230698000 275526006",
    },
    "hypertension": {"icd9": "401 402 403 404 405", "snomed": "1201005"},
    "diabetes": {"icd9": "250"},
    "high_cholesterol": {"icd9": "272.0 272.2 272.4", "snomed": "267432004 398036000 370992007"},
    "kidney_disease": {"icd9": "585", "snomed": "433146000 46177005"},
    "heart_failure": {"icd9": "428", "snomed": "42343007 85232009 46113002"},
    "atrial_fibrillation": {"icd9": "427.31", "snomed": "282825002 440059007 426749004 440028005"},
    "peripheral_artery_disease": {"icd9": "443.9 440.2", "snomed": "840580004"},
    "cardiogenic_shock": {"snomed": "89138009"},
    "ventricular_fibrillation": {"snomed": "71908006"},
    "pci": {"snomed": "11101003 36969009"},
    "glucose": {"loinc": "14771-0 41653-7"},
    "hba1c": {"loinc": "4549-2"},
    "spo2": {"loinc": "2710-2"},
    "egfr": {"loinc": "69405-9 48642-3 48643-1 77147-7"},
    "ldl": {"loinc": "39469-2"},
    "weight": {"loinc": "3141-9"},
    "height": {"loinc": "3137-7"},
    "wbc": {"loinc": "804-5"},
    "lvef": {"loinc": "8806-2 18043-0"},
    "heart_rate": {"loinc": "8889-8"},
}
# Each is another spelling of the unit before it.
UNITS = {
    "wbc": ("10*3/uL", "Thousand/uL"),
    "platelets": ("10*3/uL", "Thousand/uL"),
    "heart_rate": ("/min", "beats/minute"),
}
RELEASED_EGFR = ["33914-3", "98979-8", "62238-1"]


def add_codes(apps, schema_editor):
    variables = apps.get_model("patients", "Variable").objects.using(schema_editor.connection.alias)
    # A code that a site admin has given to another variable stays with it.
    taken = {
        (system, code) for each in variables.all() for system, codes in each.codes.items() for code in codes
    }
    for variable in variables.filter(key__in=[*CODES, *UNITS]):
        if variable.key == "egfr" and variable.codes.get("loinc") == RELEASED_EGFR:
            variable.codes["loinc"] = ["98979-8", "33914-3", "62238-1"]  # The first is the variable's own.
        for system, codes in CODES.get(variable.key, {}).items():
            new = [code for code in codes.split() if (system, code) not in taken]
            variable.codes[system] = variable.codes.get(system, []) + new
        unit, spellings = UNITS.get(variable.key, (None, ""))
        if variable.unit == unit:
            known = {each.casefold() for each in variable.units}
            variable.units |= {each: [1, 0] for each in spellings.split() if each.casefold() not in known}
        variables.filter(pk=variable.pk).update(
            codes=variable.codes, units=variable.units, changed_at=timezone.now()
        )


class Migration(migrations.Migration):
    dependencies = [("patients", "0014_file_names_and_codes")]

    operations = [migrations.RunPython(add_codes)]
