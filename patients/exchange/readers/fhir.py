"""Reads FHIR R4 resources as rows. A row's number is its resource's place in the file."""

from collections.abc import Iterator

from patients.exchange import codes, columns, fhir_terms
from patients.exchange.dates import UNDATED
from patients.exchange.readers.fhir_links import MALFORMED, BrokenLink, Links, record_number_of, text
from patients.exchange.readers.fhir_stream import FhirFile, Json, Resource
from patients.exchange.readers.messages import Cells, Coding, IsKnown, best_coding, message_sheet
from patients.exchange.readers.sheets import Sheet
from patients.exchange.report import Report
from patients.records import entries as fields

_CANCELLED = {"cancelled", "entered-in-error", "refuted"}
_NOT_HAPPENED = {"planned", "draft", "intended", "preparation", "not-done", "not-taken", "on-hold"}
_UNCONFIRMED = {"unconfirmed", "provisional", "differential"}
_ENDED = {"stopped", "completed"}
_DEATH_CERTIFICATION = "308646001"
_MEDICATIONS = ("MedicationRequest", "MedicationStatement", "MedicationAdministration")


class FhirReader:
    def __init__(self, file: FhirFile, links: Links, is_known: IsKnown, report: Report) -> None:
        self._file, self._links, self._is_known, self._report = file, links, is_known, report

    def sheets(self) -> Iterator[Sheet]:
        rows = ((resource.number, cells) for resource in self._file for cells in self._rows(resource))
        yield message_sheet(self._file.source.name, self._file.encoding, rows)

    def _rows(self, resource: Resource) -> list[Cells]:
        body, kind = resource.body, resource.body["resourceType"]
        try:
            if kind == "Patient":
                return [_patient(body) | _extensions(body)]
            report = self._links.report_of(self._file, resource) if kind == "Observation" else {}
            rows = [cells | _extensions(body) for cells in self._clinical_rows(resource, report)]
            try:
                subject = body.get("subject") or report.get("subject")
                owner = (
                    {fields.RECORD_NUMBER: self._links.record_number(self._file, resource, subject)}
                    if rows
                    else {}
                )
            except BrokenLink as fault:
                owner = {columns.PROBLEM: str(fault)}
            return [cells | owner for cells in rows]
        except MALFORMED:
            return [
                {columns.PROBLEM: f"This {kind[:40]} is not valid FHIR R4: an element has the wrong type."}
            ]

    def _clinical_rows(self, resource: Resource, report: Json) -> list[Cells]:
        body, kind = resource.body, resource.body["resourceType"]
        if kind == "Observation":
            return self._observation(resource, report)
        if kind not in ("Encounter", "Condition", "Procedure", *_MEDICATIONS):
            if kind not in ("DiagnosticReport", "Medication"):  # Their content comes with what they link.
                self._report.leave_out("Kind of resource not imported", kind)
            return []
        status = text(body, "status") or text(body, "verificationStatus", "coding", 0, "code")
        if status in _NOT_HAPPENED | _UNCONFIRMED or text(body, "doNotPerform") == "yes":
            self._report.leave_out("Not confirmed, or not done", kind)
            return []
        if kind != "Encounter":
            return [self._occurrence(resource, status)]
        if status in _CANCELLED:
            self._report.leave_out("Cancelled or entered in error", kind)
        elif text(body, "type", 0, "coding", 0, "code") == _DEATH_CERTIFICATION:
            self._report.leave_out("Not a visit", "Death certification")
        else:
            return [
                {columns.DATE: _start(body, "period") or text(body, "period", "end"), fields.VISIT: "yes"}
            ]
        return []

    def _observation(self, resource: Resource, report: Json) -> list[Cells]:
        body = resource.body
        is_withdrawn = text(report, "status") in _CANCELLED
        shared = {
            columns.DATE: _start(body, "effective") or _start(report, "effective") or text(body, "issued"),
            columns.END_DATE: text(body, "effectivePeriod", "end") if _is_ours(body.get("code")) else "",
            columns.STATUS: "cancelled" if is_withdrawn else text(body, "status"),
            columns.RESULT_ID: _result_id(resource, body.get("code")),
        }
        components = body.get("component", [])
        is_panel = (components or body.get("hasMember")) and not _value(body)
        return [
            shared | best_coding(_codings(part.get("code")), self._is_known) | _value(part)
            for part in [*([] if is_panel else [body]), *components]
        ]

    def _occurrence(self, resource: Resource, status: str) -> Cells:
        """A diagnosis, procedure or medicine, which says yes by being there."""
        body = resource.body
        concept = body.get("code") or body.get("medicationCodeableConcept")
        if link := body.get("medicationReference"):
            concept = self._links.medication(self._file, resource, link)
        codings = _codings(concept)
        start = _start(body, "onset", "performed", "effective") or next(
            filter(None, (text(body, name) for name in ("authoredOn", "dateAsserted", "recordedDate"))), ""
        )
        end = _start(body, "abatement") or text(body, "effectivePeriod", "end")
        if body["resourceType"] in _MEDICATIONS:
            codings += [
                Coding(coding.description, codes.RXNORM, "") for coding in codings if coding.description
            ]
            # With no end on record, a course that is over must not count as taken for ever.
            end = end or (start if status in _ENDED and not _is_ours(concept) else "")
        coding = best_coding(codings, self._is_known)
        return coding | {
            columns.DATE: start,
            columns.END_DATE: end,
            columns.VALUE: "" if coding[columns.CODE_SYSTEM] else "yes",
            columns.STATUS: "cancelled" if status in _CANCELLED else "",
            columns.RESULT_ID: _result_id(resource, concept),
        }


def _patient(body: Json) -> Cells:
    names = body.get("name", [])
    name: Json = next((name for name in names if name.get("use") == "official"), names[0] if names else {})
    given = name.get("given", [])
    return {
        fields.RECORD_NUMBER: record_number_of(body),
        fields.FAMILY_NAME: text(name, "family") or ("" if given else text(name, "text")),
        fields.GIVEN_NAME: given if isinstance(given, str) else " ".join(filter(None, map(text, given))),
        fields.SEX: text(body, "gender"),
        fields.BIRTH: text(body, "birthDate") or "unknown",
        fields.DEATH: text(body, "deceasedDateTime") or UNDATED * (text(body, "deceasedBoolean") == "yes"),
    }


def _extensions(body: Json) -> Cells:
    return {
        url.removeprefix(fhir_terms.EXTENSION): text(extension, "valueString")
        for extension in body.get("extension", [])
        if (url := text(extension, "url")).startswith(fhir_terms.EXTENSION)
    }


def _start(body: Json, *elements: str) -> str:
    for element in elements:
        for path in (
            [f"{element}DateTime"],
            [f"{element}Instant"],
            [f"{element}Period", "start"],
            [element, "start"],
        ):
            if found := text(body, *path):
                return found
    return ""


def _codings(concept: Json | None) -> list[Coding]:
    words = text(concept, "text")
    codings = [
        Coding(code, _system_of(text(coding, "system")), text(coding, "display") or words)
        for coding in (concept or {}).get("coding", [])
        if (code := text(coding, "code"))
    ]
    return codings or ([Coding(words, "", words)] if words else [])


def _system_of(url: str) -> str:
    if url in ("", fhir_terms.VARIABLES):
        return ""
    return next((name for name, known in fhir_terms.SYSTEMS.items() if url.startswith(known)), codes.LOCAL)


def _is_ours(concept: Json | None) -> bool:
    return text(concept, "coding", 0, "system") == fhir_terms.VARIABLES


def _result_id(resource: Resource, concept: Json | None) -> str:
    if (stated := text(resource.body, "identifier", 0, "value")) or _is_ours(concept):
        return stated
    own = text(resource.body, "id")
    return f"{text(resource.container, 'id')}#{own}" if resource.container else own


def _value(part: Json) -> Cells:
    element = next((name for name in part if name.startswith("value")), None)
    if element is None:
        return {}
    value = part[element]
    if element == "valueQuantity":
        is_ucum = text(value, "system") == fhir_terms.UCUM
        return {
            columns.VALUE: text(value, "value"),
            columns.COMPARATOR: text(value, "comparator"),
            columns.UNIT: (is_ucum and text(value, "code")) or text(value, "unit") or text(value, "code"),
        }
    if element == "valueCodeableConcept":
        code = text(value, "coding", 0, "code")
        is_ours = text(value, "coding", 0, "system") == fhir_terms.ANSWERS
        return {
            columns.VALUE: code
            if is_ours
            else text(value, "coding", 0, "display") or text(value, "text") or code
        }
    return {columns.VALUE: f"({element})" if isinstance(value, dict) else text(value)}
