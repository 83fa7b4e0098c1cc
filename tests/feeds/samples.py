"""Messages and resources about Ada Quillet, whose record number is 007."""

from datetime import datetime, timedelta

from benchmarks.site.traffic import TROPONIN, message, pv1

ADMITTED = datetime(2024, 3, 4, 9, 30)
HEART_ATTACK, HIP = "I21.4^NSTEMI^I10", "S72.0^Broken hip^I10"


def pid(number="007", name="Quillet^Ada", born="19510314", more=""):
    return f"PID|1||{number}^^^LARKFEN^MR||{name}||{born}|F{more}"


def adt(event="A01", diagnosis=HEART_ATTACK, hours=0, person=None, visit="V1"):
    at = ADMITTED + timedelta(hours=hours)
    stay = pv1(visit, ADMITTED, at if event == "A03" else None)
    return message(
        f"ADT^{event}",
        f"{event}-{hours}",
        at,
        person or pid(),
        stay,
        *[f"DG1|1||{diagnosis}"] * bool(diagnosis),
    )


def oru(value=840, hours=1, person=None, code=TROPONIN, unit="ng/L", more=()):
    at = ADMITTED + timedelta(hours=hours)
    order = f"OBR|1||O{hours}|{code}|||{at:%Y%m%d%H%M}", f"OBX|1|NM|{code}||{value}|{unit}|||||F"
    return message("ORU^R01", f"R{hours}", at, person or pid(), *order, *more)


def merge(prior, person=None):
    return message("ADT^A40", "M1", ADMITTED + timedelta(1), person or pid(), f"MRG|{prior}")


def patient(number="007", family="Quillet", born="1951-03-14"):
    return {
        "resourceType": "Patient",
        "id": f"p{number}",
        "identifier": [{"system": "https://larkfen.example/mrn", "value": number}],
        "name": [{"family": family, "given": ["Ada"]}],
        "gender": "female",
        "birthDate": born,
    }


def encounter(number="007", reason="I21.4"):
    return {
        "resourceType": "Encounter",
        "id": f"e{number}",
        "status": "finished",
        "class": {"code": "IMP"},
        "subject": {"reference": f"Patient/p{number}"},
        "period": {"start": "2024-03-04T09:30:00Z", "end": "2024-03-07T12:00:00Z"},
        "reasonCode": [{"coding": [{"system": "http://hl7.org/fhir/sid/icd-10", "code": reason}]}],
    }


def observation(value=840, day=4, number="007", code="67151-1", system="http://loinc.org"):
    return {
        "resourceType": "Observation",
        "id": f"o{number}-{day}",
        "status": "final",
        "subject": {"reference": f"Patient/p{number}"},
        "code": {"coding": [{"system": system, "code": code}]},
        "effectiveDateTime": f"2024-03-{day:02}T10:30:00Z",
        "valueQuantity": {"value": value, "unit": "ng/L"},
    }


def bundle(*resources, kind="transaction"):
    entries = [
        {"resource": each, "request": {"method": "POST", "url": each["resourceType"]}} for each in resources
    ]
    return {"resourceType": "Bundle", "type": kind, "entry": entries}
