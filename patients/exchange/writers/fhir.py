"""Writes records as FHIR R4, in one Bundle or as NDJSON."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from typing import IO, Any
from uuid import NAMESPACE_URL, uuid5
from zoneinfo import ZoneInfo

from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.exchange import codes, columns, fhir_terms
from patients.exchange.dates import format_date
from patients.exchange.messages.log import read_log
from patients.exchange.messages.message import Statement
from patients.exchange.writers.cells import as_entered, end_of, plain_number
from patients.models.variable import UNKNOWN, YES, Variable
from patients.records import entries as fields
from patients.records.display import label_of
from patients.records.encounters import ARRIVAL_ROUTE, ARRIVED_AT, DISCHARGE_STATUS, DISCHARGED_AT
from patients.records.entries import ATTACK_TYPES, Entry, in_time_order
from patients.records.record import Record
from patients.records.times import Instant, instant_of

Json = dict[str, Any]
_FHIR_DATE = re.compile(r"\d{4}(-\d\d){0,2}")
_ATTACK_CODES = {"unspecified": "22298006", "stemi": "401303003", "nstemi": "401314000"}
_AGE_CODE = "30525-0"
_CKD_EPI_2021, _ANY_EGFR = "98979-8", "69405-9"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def bundle_piece(catalogue: Catalogue, hospital: Hospital, records: Iterable[Record]) -> bytes:
    resources = Resources(catalogue, hospital, is_bundle=True).of(records)
    entries = ({"fullUrl": f"urn:uuid:{resource['id']}", "resource": resource} for resource in resources)
    return ",\n".join(map(_encode, entries)).encode()


def write_bundle(pieces: Iterable[bytes], file: IO[bytes]) -> None:
    file.write(b'{"resourceType":"Bundle","type":"collection"')
    before = b',"entry":[\n'  # FHIR forbids an empty list.
    for piece in filter(None, pieces):
        file.writelines([before, piece])
        before = b",\n"
    file.write(b"\n]}\n" if before == b",\n" else b"}\n")


def ndjson_piece(catalogue: Catalogue, hospital: Hospital, records: Iterable[Record]) -> bytes:
    resources = Resources(catalogue, hospital, is_bundle=False).of(records)
    return "".join(f"{_encode(resource)}\n" for resource in resources).encode()


def write_ndjson(pieces: Iterable[bytes], file: IO[bytes]) -> None:
    file.writelines(pieces)


def dated_entries(record: Record) -> list[Entry]:
    entries = (entry for entry in record.entries.values() if entry.variable not in fields.ONCE_PER_PATIENT)
    return sorted(entries, key=lambda entry: (in_time_order(entry), entry.variable, entry.source_id))


class Resources:
    def __init__(self, catalogue: Catalogue, hospital: Hospital, *, is_bundle: bool) -> None:
        self._catalogue, self._is_bundle = catalogue, is_bundle
        self._zone = ZoneInfo(hospital.time_zone)
        self._system = f"{fhir_terms.HOSPITAL}{hospital.registration_id}"

    def of(self, records: Iterable[Record]) -> Iterator[Json]:
        for record in records:
            patient_id, ids = self.ids_of(record)
            yield _tidy({"resourceType": "Patient", "id": patient_id} | self._patient(record))
            subject = {"reference": self._reference("Patient", patient_id)}
            log = read_log([record.patient_id] * ("egfr" in record.by_variable)).get(record.patient_id, [])
            for slot, own_id in ids.items():
                entry, own = record.entries[slot], {"id": own_id, "subject": subject}
                if entry.variable == fields.VISIT:
                    yield _tidy(self._encounter(record, entry) | own)
                    continue
                body = self._resource(entry, log)
                if encounter_id := ids.get(fields.slot_of(fields.VISIT, entry.encounter)):
                    element = "context" if body["resourceType"] == "MedicationStatement" else "encounter"
                    body[element] = {"reference": self._reference("Encounter", encounter_id)}
                yield _tidy(body | own)

    def ids_of(self, record: Record) -> tuple[str, dict[fields.Slot, str]]:
        """Of the Patient, and of each resource about them."""
        patient = uuid5(NAMESPACE_URL, f"{self._system}:{record.patient_id}")
        return str(patient), {e.slot: str(uuid5(patient, repr(e.slot))) for e in dated_entries(record)}

    def _reference(self, kind: str, resource_id: object) -> str:
        return f"urn:uuid:{resource_id}" if self._is_bundle else f"{kind}/{resource_id}"

    def _encounter(self, record: Record, header: Entry) -> Json:
        encounter, day = record.encounter(header.encounter), format_date(header.when)
        assert encounter is not None
        arrived, left = encounter.instant(ARRIVED_AT), encounter.instant(DISCHARGED_AT)
        start, end = _as_time(arrived) or _as_date(day), _as_time(left)
        if len(start) != len(end) and end:  # FHIR cannot order a date and a time of the same day.
            end = end if start[:10] != end[:10] else ""
        route, status = encounter.answer(ARRIVAL_ROUTE), encounter.answer(DISCHARGE_STATUS)
        disposition = next((code for code, said in fhir_terms.DISPOSITIONS.items() if said == status), "")
        stay = {
            "admitSource": route == "transfer" and _coded("admit-source", fhir_terms.TRANSFERRED_IN),
            "dischargeDisposition": disposition and _coded("discharge-disposition", disposition),
        }
        extra = {columns.DATE: day * (day != start[:10]), fhir_terms.ENCOUNTER_KIND: header.text or "visit"}
        by_ambulance = {"url": fhir_terms.MODE_OF_ARRIVAL, "valueCoding": _coded("v2-0430", "A")["coding"][0]}
        return {
            "resourceType": "Encounter",
            "identifier": header.source_id and [{"type": _coded("v2-0203", "VN"), "value": header.source_id}],
            "status": "in-progress" if encounter.is_open else "finished",
            "class": _coded("v3-ActCode", "IMP" if encounter.is_admission else "AMB")["coding"][0],
            "period": _tidy({"start": start, "end": end}),
            "hospitalization": _tidy(stay),
            "extension": _extensions(extra) + [by_ambulance] * (route == "ambulance"),
        }

    def _patient(self, record: Record) -> Json:
        stated = filter(None, map(record.field, columns.PATIENT_TARGETS))
        cells = {
            entry.variable: format_date(entry.when) if entry.variable in fields.DATE_FIELDS else entry.text
            for entry in stated
        }
        kind = _coded("v2-0203", "MR")
        given, birth = cells.pop(fields.GIVEN_NAME, ""), cells.get(fields.BIRTH)
        death = format_date(record.death) if record.death else ""
        if death != cells.get(fields.DEATH, ""):
            cells[fhir_terms.DIED_IN_STAY] = YES
        name = _tidy({"family": cells.pop(fields.FAMILY_NAME, ""), "given": given and [given]})
        patient = {
            "identifier": [{"type": kind, "system": self._system, "value": cells.pop(fields.RECORD_NUMBER)}],
            "name": name and [name],
            "gender": cells.pop(fields.SEX, ""),
            "birthDate": _as_date(birth),
            "deceasedDateTime": _as_date(death),
            "deceasedBoolean": bool(record.death) and not _as_date(death),
        }
        said = {fields.BIRTH: patient["birthDate"] or UNKNOWN, fields.DEATH: patient["deceasedDateTime"]}
        return patient | {"extension": _extensions({k: v for k, v in cells.items() if v != said.get(k)})}

    def _resource(self, entry: Entry, log: list[Statement]) -> Json:
        day, ends = format_date(entry.when), end_of(entry)
        start, end = _as_date(day), _as_date(ends)
        if entry.time and entry.when.date and start == entry.when.date.isoformat() and not end:
            moment = datetime.combine(entry.when.date, time.fromisoformat(entry.time), self._zone)
            start = moment.isoformat()[:25]
        extra = {
            columns.DATE: day * (day != start),
            columns.TIME: entry.time,
            fhir_terms.OWN_DATE: YES * entry.has_own_date,
            columns.END_DATE: ends * (ends != end),
        }
        period = (
            {"effectivePeriod": _tidy({"start": start, "end": end})} if end else {"effectiveDateTime": start}
        )
        variable = self._catalogue.get(entry.variable)
        body: Json
        if entry.variable == fields.HEART_ATTACK and entry.text in ATTACK_TYPES:
            body = {
                "resourceType": "Condition",
                "code": self._code(entry, codes.SNOMED),
                "onsetDateTime": start,
            }
            extra[columns.VALUE] = entry.text
        elif variable and entry.text == YES and variable.parent_id == "medicines":
            body = {"resourceType": "MedicationStatement", "status": "completed" if ends else "active"}
            body |= period | {"medicationCodeableConcept": self._code(entry)}
        elif variable and entry.text == YES and codes.ICD10 in variable.codes:
            body = {"resourceType": "Condition", "code": self._code(entry), "onsetDateTime": start}
            if end:
                system = "http://terminology.hl7.org/CodeSystem/condition-clinical"
                body["clinicalStatus"] = {"coding": [{"system": system, "code": "resolved"}]}
                body["abatementDateTime"] = end
            if snomed := variable.codes.get(codes.SNOMED):
                body["code"] = self._code(entry, codes.SNOMED, _GENERAL_CODES.get(variable.key, snomed[0]))
        else:
            body = {
                "resourceType": "Observation",
                "status": "final",
                "code": self._code(entry, codes.LOINC, _egfr_code(entry, log)),
            }
            body |= period | _value(entry, variable)
            if variable and entry.value is not None:
                entered = as_entered(entry, variable.unit)
                extra[columns.ENTERED_VALUE], extra[columns.ENTERED_UNIT] = entered
        identifier = entry.source_id and [{"value": entry.source_id}]
        return body | {"identifier": identifier, "extension": _extensions(extra) + body.get("extension", [])}

    def _code(self, entry: Entry, system: str = "", code: str = "") -> Json:
        key = entry.variable
        if key in self._catalogue:
            code = code or next(iter(self._catalogue[key].codes.get(system, [])), "")
        else:
            code = _AGE_CODE if key == fields.AGE else _ATTACK_CODES.get(entry.text, "")
        standard = [{"system": fhir_terms.SYSTEMS[system], "code": code}] if code else []
        ours = {"system": fhir_terms.VARIABLES, "code": key}
        return {"coding": [ours, *standard], "text": label_of(key, self._catalogue)}


# Where the catalogue's first code would claim more than a yes says, such as the type of a diabetes.
_GENERAL_CODES = {"diabetes": "73211009", "hypertension": "38341003", "heart_failure": "84114007"}


def _value(entry: Entry, variable: Variable | None) -> Json:
    if entry.value is not None:
        unit, label = (variable.unit, variable.unit_label) if variable else ("a", "years")
        amount = {
            "comparator": entry.comparator,
            "unit": label,
            "system": unit and fhir_terms.UCUM,
            "code": unit,
        }
        return {"valueQuantity": {"value": plain_number(entry.value)} | _tidy(amount)}
    if instant := instant_of(entry):
        said = _extensions({columns.VALUE: f"~{instant.iso}" * instant.is_approximate})
        return {"valueDateTime": _as_time(instant), "extension": said}
    if variable and variable.kind == Variable.Kind.TEXT:
        return {"valueString": entry.text}
    words = variable.levels.get(entry.text, entry.text) if variable else entry.text
    return {
        "valueCodeableConcept": {
            "coding": [{"system": fhir_terms.ANSWERS, "code": entry.text}],
            "text": words,
        }
    }


def _egfr_code(entry: Entry, log: list[Statement]) -> str:
    """The code names the formula. It is the one that the result came under, or else the registry's own."""
    if entry.variable != "egfr":
        return ""
    sent = (each.code for each in reversed(log) if any(e.reference == entry.reference for e in each.entries))
    code = next(sent, "egfr")
    return _CKD_EPI_2021 if code == "egfr" else code if re.fullmatch(r"\d+-\d", code) else _ANY_EGFR


def _coded(system: str, code: str) -> Json:
    return {"coding": [{"system": f"http://terminology.hl7.org/CodeSystem/{system}", "code": code}]}


def _as_time(instant: Instant | None) -> str:
    return "" if instant is None else instant.at.isoformat()[:25] if instant.at else instant.iso


def _as_date(spelled: str | None) -> str:
    """Blank where FHIR has no such date. Of an estimate to the day, only the year is claimed."""
    spelled = spelled[:4] if spelled and spelled.endswith("~") else spelled or ""
    return spelled if _FHIR_DATE.fullmatch(spelled) else ""


def _extensions(cells: dict[str, str]) -> list[Json]:
    return [
        {"url": fhir_terms.EXTENSION + key, "valueString": value} for key, value in cells.items() if value
    ]


def _tidy(element: Json) -> Json:
    return {name: value for name, value in element.items() if value}
