"""Makes a feed for a demo hospital, and sends it HL7 messages through the intake that a listener uses.

They bring results for the patients in hospital, a new admission, a test under a code that nobody has mapped,
a patient under a second number, and a result of somebody who is not enrolled.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

from django.utils import timezone

from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.exchange.feeds.access import create_feed
from patients.exchange.feeds.intake import Intake
from patients.exchange.feeds.parts import HL7
from patients.models import Patient, Reminder
from patients.records.dates import date_of

_TROPONIN = "67151-1^Troponin T^LN"
# Each with its unit and its range of values. The last has the laboratory's own code.
_ROUTINE_TESTS = [
    ("2823-3^Potassium^LN", "mmol/L", 3.7, 4.9),
    ("718-7^Haemoglobin^LN", "g/L", 121, 152),
    ("NTB2^NT-proBNP new analyser^L", "ng/L", 240, 2900),
]


def send_messages(admin: Gate, doctor: Gate, hospital: Hospital) -> None:
    # Nothing sends to it later, which is no fault.
    feed = create_feed(admin, hospital, "Laboratory and patient office", silent_after_hours=0)
    patients = Patient.objects.visible_to(doctor).filter(hospital=hospital, is_dead=False).order_by("-pk")
    on_the_ward = patients.filter(
        pk__in=Reminder.objects.filter(kind=Reminder.Kind.IN_HOSPITAL).values("patient_id")
    )
    now = timezone.localtime(timezone=ZoneInfo(hospital.time_zone))
    messages = _messages(list(on_the_ward[:10]), patients.exclude(family_name="").last(), now)
    Intake(feed).take(HL7, list(messages))


def _messages(on_the_ward: list[Patient], outpatient: Patient | None, now: datetime) -> Iterator[bytes]:
    random, drawn = Random(0), now - timedelta(minutes=25)
    for patient in on_the_ward:
        for test, unit, low, high in _ROUTINE_TESTS:
            value = random.uniform(low, high)
            yield _result(_person_of(patient), drawn, test, round(value, 1 if value < 10 else None), unit)
    newcomer, arrived = "AG900001^^^AGH^MR||Penhaligon^Morwenna||19530412|F", now - timedelta(hours=4)
    stay = f"PV1|1|I{'|' * 17}V900001{'|' * 25}{arrived:%Y%m%d%H%M%z}"
    yield _message("ADT^A01", newcomer, arrived, stay, "DG1|1||I21.4^NSTEMI^I10")
    for minutes, value in ((20, 64), (200, 412)):
        yield _result(newcomer, arrived + timedelta(minutes=minutes), _TROPONIN, value, "ng/L")
    if outpatient:
        yield _result(_person_of(outpatient, "ED-7731"), drawn, _TROPONIN, 9, "ng/L")
    yield _result("AG900002^^^AGH^MR||Quenneville^Aurelio||19880130|M", drawn, _TROPONIN, 6, "ng/L")


def _person_of(patient: Patient, number: str = "") -> str:
    name, born = f"{patient.family_name}^{patient.given_name}", date_of(patient.birth_day or 0)
    return f"{number or patient.record_number}^^^AGH^MR||{name}||{born:%Y%m%d}|{patient.sex[0].upper()}"


def _result(person: str, at: datetime, test: str, value: float, unit: str) -> bytes:
    order = f"{person.partition('^')[0]}-{test.partition('^')[0]}-{at:%H%M}"
    request = f"OBR|1||{order}|{test}|||{at:%Y%m%d%H%M%z}"
    return _message("ORU^R01", person, at, request, f"OBX|1|NM|{test}||{value}|{unit}|||||F", number=order)


def _message(kind: str, person: str, at: datetime, *segments: str, number: str = "1") -> bytes:
    header = f"MSH|^~\\&|LAB|AGH|CARDIOMINE|REGISTRY|{at:%Y%m%d%H%M%S%z}||{kind}|{number}|P|2.5"
    lines = (f"{header}||||||UNICODE UTF-8", f"PID|1||{person}", *segments)
    return "".join(f"{line}\r" for line in lines).encode()
