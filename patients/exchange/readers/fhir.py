"""Reads FHIR R4 resources as statements. A row's number is its resource's place in the file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from hospitals.models import Hospital
from patients.exchange import fhir_terms
from patients.exchange.identity import Person
from patients.exchange.messages.clock import posix_time
from patients.exchange.messages.message import (
    DIAGNOSIS,
    MEDICINE,
    PART,
    PATIENT,
    PROCEDURE,
    RESULT,
    Item,
    LeftOut,
    Message,
    NotLoaded,
    Refusal,
    Statement,
    Status,
    short_hash,
)
from patients.exchange.messages.sent import Sent, resource_of
from patients.exchange.messages.vocabulary import Vocabulary, checked_id
from patients.exchange.readers import fhir_clinical, fhir_encounter
from patients.exchange.readers.attachments import read_attached_letter
from patients.exchange.readers.fhir_deletions import deleted_by, stamp_of, withdrawals
from patients.exchange.readers.fhir_elements import MALFORMED, check_modifiers, codes_in, start_of, text
from patients.exchange.readers.fhir_links import Links, keys_of, statement_key
from patients.exchange.readers.fhir_patient import patient_entries, read_person
from patients.exchange.readers.fhir_stream import Json, Resource, resources_in
from patients.records.entries import Entry
from patients.records.errors import InvalidValue

CANCELLED = "Cancelled or entered in error"
_DOCUMENTS = ("DocumentReference", "DiagnosticReport")
_KINDS = {
    "Encounter": "",
    "Observation": RESULT,
    **dict.fromkeys(_DOCUMENTS, RESULT),
    "Condition": DIAGNOSIS,
    "Procedure": PROCEDURE,
    **dict.fromkeys(("MedicationRequest", "MedicationStatement", "MedicationAdministration"), MEDICINE),
}
_STATUSES = {
    **dict.fromkeys(("cancelled", "entered-in-error", "refuted", "superseded"), Status.CANCELLED),
    **dict.fromkeys(("corrected", "amended", "appended"), Status.CORRECTED),
    **dict.fromkeys(
        ("registered", "partial", "preliminary", "planned", "draft", "preparation"), Status.PRELIMINARY
    ),
    **dict.fromkeys(("unconfirmed", "provisional", "differential"), Status.PRELIMINARY),
}
_NOT_HAPPENED = {"planned", "draft", "intended", "preparation", "not-done", "not-taken", "on-hold"}
_UNCONFIRMED = {"unconfirmed", "provisional", "differential"}
_NOT_ORDERED = ("proposal", "plan", "option")


def read_fhir(
    document: Json, hospital: Hospital, vocabulary: Vocabulary, sent: Sent | None = None
) -> Message:
    """One bundle or resource, already parsed. The hospital resolves references to patients sent before."""
    resources, whole = list(resources_in(document)), Message()
    links = Links(hospital, vocabulary, [resources], sent)
    for message in FhirReader(resources, links, vocabulary).messages():
        whole.items += message.items
        whole.left_out += message.left_out
        whole.refusals += message.refusals
        whole.references |= message.references
    return whole


class FhirReader:
    def __init__(self, file: Iterable[Resource], links: Links, vocabulary: Vocabulary) -> None:
        self._file, self._links, self._vocabulary = file, links, vocabulary

    def messages(self) -> Iterator[Message]:
        """One for each resource."""
        for resource in self._file:
            message, row, kind = Message(), resource.number, resource.body["resourceType"]
            try:
                self._read(resource, message)
            except NotLoaded as reason:
                message.left_out.append(LeftOut(row, *reason.args))
            except InvalidValue as refusal:
                message = Message(refusals=[Refusal(row, str(refusal))])
            except MALFORMED:
                why = f"This {kind[:40]} is not valid FHIR R4: an element has the wrong type."
                message = Message(refusals=[Refusal(row, why)])
            yield message

    def _read(self, resource: Resource, message: Message) -> None:
        body, kind = resource.body, resource.body["resourceType"]
        if kind == "Patient":
            person, entries = read_person(body, self._vocabulary), patient_entries(body, self._vocabulary)
            is_exported = person.numbers[0].issuer.startswith(fhir_terms.HOSPITAL)
            statement = Statement(PATIENT, tuple(entries), scope=PART, is_exported=is_exported)
            message.items.append(Item(resource.number, person, self._stamped(statement, body)))
            message.references = {key: person for key in keys_of(resource) if "#" not in key}
        elif kind == "DiagnosticReport":
            self._report(resource, message)
            self._presented_form(resource, message)
        elif kind in _KINDS:
            self._clinical(resource, message)
        elif kind == "request" and deleted_by(body):
            person, statements = self.deletion(resource)
            message.items += [Item(resource.number, person, each) for each in statements]
        elif kind == "request":
            raise NotLoaded("A request without a resource", text(body, "request", "method"))
        elif kind != "Medication":  # Its content comes with what links to it.
            raise NotLoaded("Kind of resource not imported", kind)

    def deletion(self, request: Resource) -> tuple[Person, list[Statement]]:
        """Whose resource a DELETE entry names, and its withdrawals."""
        links, zone, key = self._links, self._vocabulary.zone, deleted_by(request.body)
        if (kind := key.partition("/")[0]) not in _KINDS:
            raise NotLoaded("Kind of resource that no sender can delete", kind)
        own_place = next(place for place, file in enumerate(links.files) if file is self._file)
        is_history = bool(request.body.get("response"))  # It lists the newest first.
        sent = list(links.sent.under(key))
        for place, resource in links.deleted[key]:
            is_later = place > own_place or (
                place == own_place and (resource.number > request.number) != is_history
            )
            if is_later and stamp_of(request.body, zone) is None:
                raise NotLoaded("A deletion of what is then sent again", kind)
            message = Message()
            with suppress(NotLoaded, InvalidValue, *MALFORMED):  # Its own turn reports this.
                FhirReader(links.files[place], links, self._vocabulary)._read(resource, message)
            sent += [item for item in message.items if resource_of(item.statement.key) == key]
        return withdrawals(request.body, sent, zone)

    def _stamped(self, statement: Statement, body: Json) -> Statement:
        zone, version = self._vocabulary.zone, text(body, "meta", "versionId")
        changed_at = posix_time(text(body, "meta", "lastUpdated"), zone)
        if changed_at is None and version.isascii() and version.isdecimal():
            changed_at = float(version[:15])
        return statement._replace(changed_at=changed_at, sent_at=posix_time(text(body, "issued"), zone))

    def _person(self, resource: Resource, report: Json) -> Person:
        subject = resource.body.get("subject") or resource.body.get("patient") or report.get("subject")
        return self._links.person(id(self._file), resource, subject)

    def _report(self, resource: Resource, message: Message) -> None:
        """A report withdraws the results that it holds or lists. Its other content comes with them."""
        body = resource.body
        status = _STATUSES.get(text(body, "status"), Status.FINAL)
        keys = (
            [text(result, "reference") for result in body.get("result", [])]
            if status is Status.CANCELLED
            else []
        )
        listed = [
            self._links.statement_key(id(self._file), resource, {"reference": k})
            for k in keys
            if k[:1] != "#"
        ]
        statements = [Statement(key, status=status) for key in listed]
        if body.get("contained") and (key := statement_key(resource)):
            statements.append(Statement(key, status=status, version=short_hash(repr(body))))
        with suppress(InvalidValue, NotLoaded):  # Its results say so, where it matters.
            person = self._person(resource, {}) if statements else None
            message.items += [
                Item(resource.number, person, self._stamped(s, body)) for s in statements if person
            ]

    def _presented_form(self, resource: Resource, message: Message) -> None:
        """A report that is revised without its text, or whose text is now a document, withdraws that text."""
        body = resource.body
        if body.get("presentedForm") and not self._links.is_also_a_document(body):
            self._clinical(resource, message)
        elif _STATUSES.get(text(body, "status"), Status.FINAL) > Status.FINAL:
            with suppress(InvalidValue, NotLoaded):
                withdrawal = self._outline(resource, {})
                message.items.append(Item(resource.number, self._person(resource, {}), withdrawal))

    def _clinical(self, resource: Resource, message: Message) -> None:
        """One that is left out still replaces what its id said before."""
        body, file = resource.body, id(self._file)
        report = self._links.report_of(file, resource) if body["resourceType"] == "Observation" else {}
        statement = self._outline(resource, report)
        try:
            statement = self._content(resource, report, statement, message)
        except NotLoaded as reason:
            message.left_out.append(LeftOut(resource.number, *reason.args))
            if statement.status is Status.CANCELLED and body["resourceType"] not in _DOCUMENTS:
                statement = self._withdrawal(resource, report, statement)
            with suppress(InvalidValue, NotLoaded):
                message.items.append(Item(resource.number, self._person(resource, report), statement))
        else:
            version = text(body, "meta", "versionId")
            is_revised = version.isdecimal() and version.lstrip("0") not in ("", "1")
            person = self._person(resource, report)
            message.items.append(Item(resource.number, person, statement, is_revised=is_revised))
            message.items += [Item(resource.number, person, each) for each in self._replaced(resource)]

    def _replaced(self, resource: Resource) -> list[Statement]:
        """A document withdraws those that it says it replaces."""
        links = (each for each in resource.body.get("relatesTo", []) if text(each, "code") == "replaces")
        keys = {self._links.statement_key(id(self._file), resource, each.get("target")) for each in links}
        return [
            Statement(key, status=Status.CANCELLED) for key in sorted(keys - {"", statement_key(resource)})
        ]

    def _outline(self, resource: Resource, report: Json) -> Statement:
        body, kind = resource.body, resource.body["resourceType"]
        stated = {text(body, "status"), text(body, "docStatus")} | codes_in(body.get("verificationStatus"))
        status = max((_STATUSES[each] for each in stated if each in _STATUSES), default=Status.FINAL)
        if (of_report := _STATUSES.get(text(report, "status"))) is Status.CANCELLED:
            status = of_report
        concept = body.get("code") or body.get("medicationCodeableConcept")
        is_exported = text(concept, "coding", 0, "system") == fhir_terms.VARIABLES
        source_id = text(body, "identifier", 0, "value")
        if not (source_id or is_exported):
            source_id = "#".join([text(each, "id") for each in (resource.container, body) if each])
        code = text(concept, "coding", 0, "code") or text(concept, "text")
        # Without any id, a resource is known by what it is and when it was.
        moment = start_of(body, "effective", "onset", "performed") or text(body, "period", "start")
        key = statement_key(resource) or f"{kind}/{code}/{moment or short_hash(repr(body))}"
        has_only_identifier = not text(body, "id") and source_id and not resource.container
        if has_only_identifier and kind not in ("Encounter", "Condition"):
            key += f"/{code}"  # A sample's results may share one.
        if kind == "DiagnosticReport":  # The results that it contains have its own key.
            key += "/presentedForm"
        within = self._links.statement_key(
            id(self._file), resource, body.get("encounter") or body.get("context")
        )
        statement = Statement(
            key, status=status, kind=_KINDS[kind], code=code, source_id=checked_id(source_id)
        )
        statement = self._stamped(statement._replace(within=within, is_exported=is_exported), body)
        holder = resource.container or {}
        is_in_report = holder.get("resourceType") == "DiagnosticReport" and status < Status.CANCELLED
        if is_in_report and (key := statement_key(Resource(resource.number, "", holder))):
            status = _STATUSES.get(text(holder, "status"), Status.FINAL)
            statement = statement._replace(
                key=key, scope=PART, status=status, version=short_hash(repr(holder))
            )
            return self._stamped(statement, holder)
        return statement

    def _content(self, resource: Resource, report: Json, statement: Statement, message: Message) -> Statement:
        body, kind, file = resource.body, resource.body["resourceType"], id(self._file)
        if statement.status is Status.CANCELLED:
            raise NotLoaded(CANCELLED, statement.code or kind)
        check_modifiers(body)
        check_modifiers(report)
        stated = {text(body, "status")} | codes_in(body.get("verificationStatus"))
        is_declined = text(body, "doNotPerform") == "yes" or text(body, "intent") in _NOT_ORDERED
        is_abandoned = kind == "Procedure" and "stopped" in stated
        if stated & (_NOT_HAPPENED | _UNCONFIRMED) or is_declined or is_abandoned:
            raise NotLoaded("Not confirmed, or not done", kind)
        if kind == "Encounter":
            conditions = (each.get("condition") for each in body.get("diagnosis", []))
            diagnoses = tuple(self._links.statement_key(file, resource, each) for each in conditions)
            return fhir_encounter.read_encounter(
                body, statement._replace(diagnoses=diagnoses), self._vocabulary
            )
        if kind == "Observation":
            notes: list[NotLoaded] = []
            statement = fhir_clinical.read_observation(body, report, statement, self._vocabulary, notes)
            message.left_out += [LeftOut(resource.number, *note.args) for note in notes]
            return statement
        if kind in _DOCUMENTS:
            return read_attached_letter(body, statement, self._vocabulary)
        if kind == "Condition":
            return fhir_clinical.read_condition(
                body, statement, self._vocabulary, lambda: self._person(resource, {})
            )
        link = body.get("medicationReference")
        medication = self._links.medication(file, resource, link) if link else None
        return fhir_clinical.read_treatment(body, medication, statement, self._vocabulary)

    def _withdrawal(self, resource: Resource, report: Json, statement: Statement) -> Statement:
        """Names what is withdrawn, if it can be read, for a value that was stored under another key."""
        with suppress(InvalidValue, NotLoaded):
            removals: tuple[Entry, ...] = fhir_clinical.removals(
                resource.body, report, statement, self._vocabulary
            )
            return statement._replace(entries=removals)
        return statement
