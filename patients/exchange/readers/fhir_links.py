"""Resolves FHIR references within a file, across an import's files, and to earlier imports."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from core.bulk_sql import in_chunks
from core.csv_files import UnreadableFile
from hospitals.models import Hospital
from patients.exchange.readers.fhir_stream import FhirFile, Json, Resource
from patients.models import FhirIdentity, Patient

# What reading a resource raises when an element is not of the type that FHIR gives it.
MALFORMED = (AttributeError, TypeError, LookupError, ValueError)
_NOT_RECORD_NUMBERS = {"SS", "DL", "PPN"}


class BrokenLink(Exception):
    pass


def text(element: Any, *path: str | int) -> str:
    """The primitive at the end of a path, or blank where the path ends early."""
    for step in path:
        if not element:
            return ""
        element = element[step] if isinstance(step, int) else element.get(step)
    if isinstance(element, bool):
        return "yes" if element else "no"
    if element is None or (isinstance(element, str | int | Decimal) and "\0" not in str(element)):
        return "" if element is None else str(element)
    raise TypeError


def record_number_of(patient: Json) -> str:
    by_kind = {
        text(identifier, "type", "coding", 0, "code"): value
        for identifier in reversed(patient.get("identifier", []))
        if (value := text(identifier, "value")) and not text(identifier, "system").endswith("us-ssn")
    }
    others = (value for kind, value in reversed(by_kind.items()) if kind not in _NOT_RECORD_NUMBERS)
    return (by_kind.get("MR") or next(others, "") or text(patient, "id")).strip()


def _key(reference: str, resource: Resource) -> str:
    if reference.startswith("#"):
        return f"{resource.number}{reference}"
    return "/".join(reference.split("/_history/")[0].split("/")[-2:])


def _keys_of(resource: Resource) -> set[str]:
    if resource.container:
        return {resource.url}
    own = f"{resource.body['resourceType']}/{text(resource.body, 'id')}"
    return {_key(resource.url, resource), own} - {"", f"{resource.body['resourceType']}/"}


class Links:
    def __init__(self, hospital: Hospital, files: Iterable[FhirFile]) -> None:
        self._hospital = hospital
        # Each by reference, and by file and reference.
        self._patients: dict[object, set[str]] = defaultdict(set)
        self._medications: dict[object, Json] = {}
        self._reports: dict[object, Json] = {}
        self._known_before = lru_cache(maxsize=10_000)(self._stored_numbers)
        for file in files:
            with suppress(UnreadableFile):  # Reading the file for its rows reports this.
                for resource in file:
                    with suppress(*MALFORMED):
                        self._learn(file, resource)

    def _learn(self, file: FhirFile, resource: Resource) -> None:
        def places(keys: Iterable[str]) -> list[object]:
            return [place for key in keys for place in ([(file, key)] if "#" in key else [(file, key), key])]

        body = resource.body
        match body["resourceType"]:
            case "Patient":
                for place in places(_keys_of(resource)):
                    self._patients[place].add(record_number_of(body))
            case "Medication":
                for place in places(_keys_of(resource)):
                    self._medications[place] = body.get("code", {})
            case "DiagnosticReport":
                shared = {
                    name: body[name] for name in body if name.startswith(("effective", "subject", "status"))
                }
                results = [_key(text(result, "reference"), resource) for result in body.get("result", [])]
                self._reports |= dict.fromkeys(places(results), shared)

    def record_number(self, file: FhirFile, resource: Resource, subject: Json | None) -> str:
        """Never the bare id of a reference, which could be the record number of somebody else."""
        reference = text(subject, "reference")
        key = _key(reference, resource)
        numbers = self._patients.get((file, key)) or self._patients.get(key) or self._known_before(key)
        if len(numbers) > 1:
            raise BrokenLink(
                f"Several patients have the id {reference[:100]}. Send the right one in this file."
            )
        if number := next(iter(numbers), "") or text(subject, "identifier", "value"):
            return number
        raise BrokenLink(
            f"Its patient, {reference[:100]}, is in none of these files and was not imported before. "
            "Send the Patient resource with it."
            if reference
            else "It names no patient."
        )

    def medication(self, file: FhirFile, resource: Resource, link: Json) -> Json:
        key = _key(text(link, "reference"), resource)
        return (
            self._medications.get((file, key)) or self._medications.get(key) or {"text": link.get("display")}
        )

    def report_of(self, file: FhirFile, resource: Resource) -> Json:
        """The status, subject and time of the DiagnosticReport that lists this result."""
        keys = _keys_of(resource)
        places = [*((file, key) for key in keys), *keys]
        return next((self._reports[place] for place in places if place in self._reports), {})

    def _stored_numbers(self, key: str) -> set[str]:
        known = FhirIdentity.objects.filter(
            reference=key, patient__hospital=self._hospital, patient__created_in__number__isnull=False
        )
        return set(
            known.exclude(patient__state=Patient.State.EMPTY).values_list("patient__record_number", flat=True)
        )

    def remember_patients(self) -> None:
        pairs = (
            (key, number)
            for key, numbers in self._patients.items()
            if isinstance(key, str) and len(key) <= 200
            for number in numbers
        )
        for chunk in in_chunks(pairs):
            patients = Patient.objects.filter(
                hospital=self._hospital, record_number__in=[n for _, n in chunk]
            )
            ids = dict(patients.values_list("record_number", "pk"))
            identities = [FhirIdentity(reference=key, patient_id=ids[n]) for key, n in chunk if n in ids]
            FhirIdentity.objects.bulk_create(identities, ignore_conflicts=True)
