"""Reads and searches patients, encounters and observations as FHIR R4, through the gate and audited.

A Patient's id is the registry's own. Any other resource's id begins with its patient's.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from cryptography.fernet import InvalidToken
from django.db.models import Q, QuerySet

from accounts.keys import decrypt_text, encrypt_text
from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from patients.catalogue.current import current_catalogue
from patients.exchange import fhir_terms
from patients.exchange.writers.fhir import Json, Resources, dated_entries
from patients.models import Patient, PatientNumber
from patients.records.dates import day_of
from patients.records.entries import Slot
from patients.records.read import read_records
from patients.records.record import Record

_OF_A_PATIENT = {
    "_id": "token",
    "patient": "reference",
    "subject": "reference",
    "date": "date",
    "status": "token",
}
PARAMETERS = {
    "Patient": {
        **dict.fromkeys(("_id", "identifier", "gender"), "token"),
        **dict.fromkeys(("family", "given", "name"), "string"),
        "birthdate": "date",
    },
    "Encounter": _OF_A_PATIENT | {"identifier": "token", "class": "token"},
    "Observation": _OF_A_PATIENT | {"code": "token", "encounter": "reference"},
}
PER_PAGE, MOST_PER_PAGE = 50, 500
PATIENTS_PER_PAGE = 200  # A search across patients reads no more records for one page.
MOST_VALUES = 100
CURSOR = "_cursor"
_CONTROLS = ("_count", "_summary", "_format", "_total", "_totalMethod", "_pretty")
_DATE = re.compile(
    r"(eq|ge|gt|le|lt)?(\d{4}(?:-\d\d(?:-\d\d(T\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?)?)?)?)", re.ASCII
)
_ID = re.compile(r"(\d{1,18})(-[0-9a-f]+)?", re.ASCII)

Query = Sequence[tuple[str, str]]


class Page(NamedTuple):
    resources: list[Json]
    total: int | None  # None where counting would mean reading every record.
    cursor: str  # Of the next page, if there is one. It is encrypted, since a search can name a patient.


class _Served(Resources):
    def ids_of(self, record: Record) -> tuple[str, dict[Slot, str]]:
        patient = str(record.patient_id)
        return patient, {
            entry.slot: f"{patient}-{blake2b(repr(entry.slot).encode(), digest_size=12).hexdigest()}"
            for entry in dated_entries(record)
        }


def read(gate: Gate, kind: str, resource_id: str) -> Json:
    if not _ID.fullmatch(resource_id) or not (found := search(gate, kind, [("_id", resource_id)]).resources):
        raise NotFound
    return found[0]


def search(gate: Gate, kind: str, query: Query) -> Page:
    gate.require(Use.RECORDS)
    if kind not in PARAMETERS:
        raise NotFound
    query, first_patient, skipped = _continued(query)
    wanted, count = _parsed(kind, query)
    patients: QuerySet[Patient] = Patient.objects.visible_to(gate).select_related("hospital").order_by("pk")
    for name, values in wanted:
        patients = _narrowed(patients, kind, name, values)
    tests = [] if kind == "Patient" else [_test(name, values) for name, values in wanted]
    limit = count if kind == "Patient" else PATIENTS_PER_PAGE
    some = list(patients.filter(pk__gte=first_patient)[: limit + 1])
    following = (some.pop().pk, 0) if len(some) > limit else None
    shown: list[tuple[Patient, Json]] = []
    for patient, place, resource in _matches(kind, some, tests):
        if patient.pk == first_patient and place < skipped:
            continue
        if len(shown) == count:
            following = (patient.pk, place)
            break
        shown.append((patient, resource))
    total: int | None = None
    if kind == "Patient":
        total = patients.count()
    elif not (following or first_patient):
        total = len(shown)
    elif patients[:2].count() == 1:
        total = sum(1 for _ in _matches(kind, some, tests))
    _audit(gate, kind, {patient for patient, _ in shown}, is_search=[name for name, _ in query] != ["_id"])
    cursor = encrypt_text(json.dumps([query, *following])) if following and count else ""
    return Page([resource for _, resource in shown], total, cursor)


def _audit(gate: Gate, kind: str, shown: set[Patient], *, is_search: bool) -> None:
    for hospital in gate.workplaces(Use.RECORDS) if is_search else ():
        own = sum(patient.hospital_id == hospital.pk for patient in shown)
        audit(gate, "patients.searched", hospital.pk, shown=own, fhir=kind)
    for patient in shown:
        audit(gate, "patient.viewed", patient.hospital_id, patient_id=patient.pk, fhir=kind)


def _continued(query: Query) -> tuple[Query, int, int]:
    """The search, its first patient, and how many of that patient's matches earlier pages have had."""
    if CURSOR not in dict(query):
        return query, 0, 0
    try:
        earlier, patient_id, skipped = json.loads(decrypt_text(dict(query)[CURSOR]))
    except (InvalidToken, ValueError):
        raise UserError("This is not a link to a next page. Search again.") from None
    return earlier, patient_id, skipped


def _parsed(kind: str, query: Query) -> tuple[list[tuple[str, list[str]]], int]:
    """Values that a comma joins are alternatives. A parameter that is not supported is never ignored."""
    if unknown := [name for name, _ in query if name not in PARAMETERS[kind] and name not in _CONTROLS]:
        raise UserError(
            f'{kind} cannot be searched by "{unknown[0][:60]}". Use: {", ".join(PARAMETERS[kind])}.'
        )
    wanted = [(name, text.split(",")) for name, text in query if text and name not in _CONTROLS]
    values = [value for _, some in wanted for value in some]
    if len(values) > MOST_VALUES or not all(
        0 < len(value) <= 300 and value.isprintable() for value in values
    ):
        raise UserError(f"A search has at most {MOST_VALUES} values, each of 1 to 300 printable characters.")
    count = "0" if dict(query).get("_summary") == "count" else dict(query).get("_count", str(PER_PAGE))
    if not re.fullmatch(r"[0-9]{1,9}", count):
        raise UserError("_count has to be a whole number.")
    return wanted, min(int(count), MOST_PER_PAGE)


def _narrowed(patients: QuerySet[Patient], kind: str, name: str, values: list[str]) -> QuerySet[Patient]:
    if name in ("_id", "patient", "subject", "encounter"):
        pattern = r"\d{1,18}" if kind == "Patient" or name in ("patient", "subject") else _ID.pattern
        ids = (value.rpartition("/")[2] for value in values)
        return patients.filter(
            pk__in=[int(i.partition("-")[0]) for i in ids if re.fullmatch(pattern, i, re.ASCII)]
        )
    if kind != "Patient":
        return patients
    return patients.filter(Q(*(_condition(name, value) for value in values), _connector=Q.OR))


def _condition(name: str, value: str) -> Q:
    if name == "gender":
        return Q(sex=value.rpartition("|")[2])
    if name == "birthdate":
        return _born(value)
    if name == "identifier":
        system, _, number = value.rpartition("|")
        if system.startswith(fhir_terms.HOSPITAL):
            return Q(record_number=number, hospital__registration_id=system.removeprefix(fhir_terms.HOSPITAL))
        sent = PatientNumber.objects.filter(value=number, **({"issuer": system} if system else {}))
        return Q(pk__in=sent.values("patient_id")) | (Q() if system else Q(record_number=number))
    columns = {"family": ["family_name"], "given": ["given_name"], "name": ["family_name", "given_name"]}
    # A pattern, because SQLite's LIKE knows the case of ASCII letters only.
    return Q(
        *((f"{column}__iregex", f"(^|[ -]){re.escape(value)}") for column in columns[name]), _connector=Q.OR
    )


def _born(value: str) -> Q:
    prefix, text = _comparison(value)
    start, end = (day_of(moment.date()) for moment in _span(text[:10], "UTC"))
    bounds = {
        "eq": (start, end),
        "ge": (start, None),
        "gt": (end, None),
        "le": (None, end),
        "lt": (None, start),
    }
    limits = zip(("birth_day__gte", "birth_day__lt"), bounds[prefix], strict=True)
    return Q(*((lookup, day) for lookup, day in limits if day is not None), is_calendar=True)


def _comparison(value: str) -> tuple[str, str]:
    if match := _DATE.fullmatch(value.replace(" ", "+")):  # An offset's plus often arrives as a blank.
        with suppress(ValueError, OverflowError):
            _span(match[2], "UTC")
            return match[1] or "eq", match[2]
    raise UserError(f'"{value[:60]}" is not a date. Write it as 2024-05-17, after eq, ge, gt, le or lt.')


def _span(text: str, zone: str) -> tuple[datetime, datetime]:
    """From its first instant to just after its last. Without an offset it is the hospital's time."""
    if "T" in text:
        at = datetime.fromisoformat(text)
        at = at if at.tzinfo else at.replace(tzinfo=ZoneInfo(zone))
        return at, at + timedelta(seconds=1 if text[16:17] == ":" else 60)
    start = date.fromisoformat((text + "-01-01")[:10])
    end = start + timedelta({4: 366, 7: 31, 10: 1}[len(text)])
    end = end if len(text) == 10 else end.replace(day=1)
    return datetime(*start.timetuple()[:3], tzinfo=ZoneInfo(zone)), datetime(
        *end.timetuple()[:3], tzinfo=ZoneInfo(zone)
    )


Test = Callable[[Json, str], bool]  # Of a resource, in its hospital's zone.


def _test(name: str, values: list[str]) -> Test:
    if name == "date":
        comparisons = [_comparison(value) for value in values]
        return lambda resource, zone: any(_is_dated(resource, zone, *each) for each in comparisons)
    if name in ("_id", "patient", "subject", "encounter"):
        ids = {value.rpartition("/")[2] for value in values}
        element = {"patient": "subject"}.get(name, name)
        return lambda resource, zone: (
            (
                resource.get(element, {}).get("reference", "").partition("/")[2]
                if name != "_id"
                else resource["id"]
            )
            in ids
        )
    tokens = [value.rpartition("|")[::2] for value in values]
    return lambda resource, zone: any(
        system in ("", own_system) and code in ("", own_code)
        for own_system, own_code in _tokens(resource.get(name))
        for system, code in tokens
    )


def _tokens(element: Any) -> list[tuple[str, str]]:
    """The systems and codes of a code, Coding, CodeableConcept or list of Identifiers."""
    if isinstance(element, str):
        return [("", element)]
    codings = element.get("coding", [element]) if isinstance(element, dict) else element or []
    return [(each.get("system", ""), each.get("code") or each.get("value", "")) for each in codings]


def _is_dated(resource: Json, zone: str, prefix: str, text: str) -> bool:
    """FHIR compares ranges: eq needs all of the resource's inside, and gt and lt need some of it outside."""
    period = resource.get("period") or resource.get("effectivePeriod") or {}
    if not (began := period.get("start") or resource.get("effectiveDateTime")):
        return False
    start, end = _span(began, zone)[0], _span(period.get("end") or began, zone)[1]
    low, high = _span(text, zone)
    is_open = resource.get("status") == "in-progress"
    within, after, before = low <= start and end <= high and not is_open, is_open or end > high, start < low
    return {"eq": within, "gt": after, "lt": before, "ge": within or after, "le": within or before}[prefix]


def _matches(kind: str, patients: list[Patient], tests: list[Test]) -> Iterator[tuple[Patient, int, Json]]:
    """Each with its place among its patient's."""
    by_id = {patient.pk: patient for patient in patients}
    writers = {
        hospital: _Served(current_catalogue(hospital.pk), hospital, is_bundle=False)
        for hospital in {patient.hospital for patient in patients}
    }
    for record in read_records(list(by_id)):
        patient = by_id[record.patient_id]
        resources = islice(writers[patient.hospital].of([record]), 1 if kind == "Patient" else None)
        own = (each for each in resources if each["resourceType"] == kind)
        found = (each for each in own if all(test(each, patient.hospital.time_zone) for test in tests))
        for place, resource in enumerate(found):
            yield patient, place, resource
