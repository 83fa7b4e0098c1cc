"""Resolves FHIR references within a file, across an import's files, and to earlier imports."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

from core.csv_files import UnreadableFile
from hospitals.models import Hospital
from patients.exchange.identity import Number, Person
from patients.exchange.messages.message import NotLoaded
from patients.exchange.messages.sent import Sent, resource_of
from patients.exchange.messages.vocabulary import Vocabulary
from patients.exchange.readers.attachments import attachments_of
from patients.exchange.readers.fhir_deletions import deleted_by
from patients.exchange.readers.fhir_elements import MALFORMED, start_of, text
from patients.exchange.readers.fhir_patient import read_person
from patients.exchange.readers.fhir_stream import Json, Resource
from patients.models import FhirIdentity, Patient
from patients.records.dates import ESTIMATED, EXACT
from patients.records.entries import BIRTH, Entry
from patients.records.errors import InvalidValue

_NOT_PATIENTS = ("Group", "Device", "Location", "Practitioner", "Organization", "Substance")


def key_of(reference: str, resource: Resource) -> str:
    if reference.startswith("#"):
        return f"{resource.number}{reference}"
    return "/".join(reference.split("/_history/")[0].split("/")[-2:])


def keys_of(resource: Resource) -> set[str]:
    if resource.container:
        return {resource.url}
    own = f"{resource.body['resourceType']}/{text(resource.body, 'id')}"
    return {key_of(resource.url, resource), own} - {"", f"{resource.body['resourceType']}/"}


def statement_key(resource: Resource) -> str:
    """The same for every version of a resource. Blank if it has no id of any kind."""
    body = resource.body
    own = text(body, "id") or text(body, "identifier", 0, "value")
    if resource.container:
        return f"{statement_key(Resource(resource.number, '', resource.container))}#{own}"
    return f"{body['resourceType']}/{own}" if own else key_of(resource.url, resource)


class Links:
    """`files` are iterables of resources. Each is read here, and a reference prefers its own file."""

    def __init__(
        self,
        hospital: Hospital,
        vocabulary: Vocabulary,
        files: Sequence[Iterable[Resource]],
        sent: Sent | None = None,
    ) -> None:
        self._hospital, self._vocabulary = hospital, vocabulary
        # Each by reference, and by file and reference.
        self._people: dict[object, dict[object, Person | Exception]] = defaultdict(dict)
        self._medications: dict[object, Json] = {}
        self._documents: set[int] = set()
        self._reports: dict[object, Json] = {}
        self._statement_keys: dict[object, str] = {}
        self._known_before = lru_cache(maxsize=10_000)(self._stored_people)
        self.files, self.sent = files, sent or Sent(hospital)
        # The versions that these files hold of each resource that they delete, with the place of the file.
        self.deleted: dict[str, list[tuple[int, Resource]]] = {}
        self._go_through(lambda place, resource: self._learn(id(files[place]), resource))
        if self.deleted:
            self._go_through(self._note_if_deleted)
            self.sent.look_up(self.deleted)

    def _go_through(self, visit: Callable[[int, Resource], None]) -> None:
        for place, file in enumerate(self.files):
            with suppress(UnreadableFile):  # Reading the file for its content reports this.
                for resource in file:
                    with suppress(*MALFORMED):
                        visit(place, resource)

    def _note_if_deleted(self, place: int, resource: Resource) -> None:
        if (key := resource_of(statement_key(resource))) in self.deleted:
            self.deleted[key].append((place, resource))

    def _learn(self, file: int, resource: Resource) -> None:
        def places(keys: Iterable[str]) -> list[object]:
            return [place for key in keys for place in ([(file, key)] if "#" in key else [(file, key), key])]

        body = resource.body
        match body["resourceType"]:
            case "Patient":
                person: Person | Exception
                try:
                    person = read_person(body, self._vocabulary)
                except NotLoaded as reason:
                    person = NotLoaded("Its patient was left out", reason.args[0])
                except InvalidValue:
                    person = InvalidValue("The Patient resource that it names was refused.")
                for place in places(keys_of(resource)):
                    self._people[place][person.numbers[0] if isinstance(person, Person) else None] = person
            case "request" if key := deleted_by(body):
                self.deleted[key] = []
            case "Medication":
                for place in places(keys_of(resource)):
                    self._medications[place] = body
            case "Encounter" | "Condition" | "DocumentReference":
                if (key := statement_key(resource)) and (others := keys_of(resource) - {key}):
                    self._statement_keys |= dict.fromkeys(places(others), key)
                self._documents |= _attached(body)
            case "DiagnosticReport":
                wanted = ("effective", "subject", "status", "issued", "modifierExtension", "implicitRules")
                shared = {name: body[name] for name in body if name.startswith(wanted)}
                results = [key_of(text(result, "reference"), resource) for result in body.get("result", [])]
                self._reports |= dict.fromkeys(places(results), shared)

    def person(self, file: int, resource: Resource, subject: Json | None) -> Person:
        """Never the bare id of a reference, which could be the record number of somebody else."""
        reference = text(subject, "reference")
        key = key_of(reference, resource)
        if (kind := text(subject, "type") or key.partition("/")[0]) in _NOT_PATIENTS:
            raise NotLoaded("Not about a patient", kind)
        sent = self._people.get((file, key)) or self._people.get(key)
        people = list(sent.values()) if sent else self._known_before(key)
        if len(people) > 1:
            raise InvalidValue(
                f"Several patients have the id {reference[:100]}. Send the right one in this file."
            )
        if people and isinstance(people[0], Exception):
            raise type(people[0])(*people[0].args)
        if people and isinstance(people[0], Person):
            return people[0]
        if text(subject, "identifier", "value"):
            return read_person({"identifier": [(subject or {})["identifier"]]}, self._vocabulary)
        raise InvalidValue(
            f"Its patient, {reference[:100]}, is in none of these files and was not imported before. "
            "Send the Patient resource with it."
            if reference
            else "It names no patient."
        )

    def medication(self, file: int, resource: Resource, link: Json) -> Json:
        key = key_of(text(link, "reference"), resource)
        found = self._medications.get((file, key)) or self._medications.get(key)
        return found or {"code": {"text": link.get("display")}}

    def statement_key(self, file: int, resource: Resource, link: Json | None) -> str:
        key = key_of(text(link, "reference"), resource)
        return self._statement_keys.get((file, key)) or self._statement_keys.get(key, key)

    def is_also_a_document(self, report: Json) -> bool:
        """Many senders give one letter both as a report and as a DocumentReference."""
        return not self._documents.isdisjoint(_attached(report))

    def report_of(self, file: int, resource: Resource) -> Json:
        """The status, subject and time of the DiagnosticReport that lists this result."""
        keys = keys_of(resource)
        places = [*((file, key) for key in keys), *keys]
        return next((self._reports[place] for place in places if place in self._reports), {})

    def _stored_people(self, key: str) -> list[Person | Exception]:
        known = FhirIdentity.objects.filter(
            reference=key, patient__hospital=self._hospital, patient__created_in__number__isnull=False
        ).exclude(patient__state=Patient.State.EMPTY)
        rows = known.values_list(
            "patient__record_number", "patient__birth_day", "patient__is_birth_exact", "patient__is_calendar"
        )
        return [
            Person(
                (Number(number),),
                (Entry(BIRTH, EXACT if is_exact else ESTIMATED, born),)
                if born is not None and is_calendar
                else (),
            )
            for number, born, is_exact, is_calendar in rows
        ]


def _attached(body: Json) -> set[int]:
    """Each attachment with its patient and day, hashed so that a file's documents are not all held."""
    day = (text(body, "date") or start_of(body, "effective") or text(body, "issued"))[:10]
    whose = text(body, "subject", "reference") or text(body, "subject", "identifier", "value")
    return {hash((whose, day, each["data"])) for each in attachments_of(body)}
