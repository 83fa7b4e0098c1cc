"""Reads a FHIR Patient: who it is, and what it says of them."""

from patients.exchange import columns, fhir_terms
from patients.exchange.dates import read_moment
from patients.exchange.identity import Number, Person
from patients.exchange.messages.message import NotLoaded
from patients.exchange.messages.vocabulary import Vocabulary
from patients.exchange.readers.fhir_elements import check_modifiers, codes_in, own_extensions, text
from patients.exchange.readers.fhir_stream import Json
from patients.exchange.readers.record_numbers import NOT_RECORD_NUMBERS, person_with
from patients.models.variable import UNKNOWN
from patients.records import entries as fields
from patients.records.entries import Entry

_NOT_ISSUERS = ("us-ssn", "2.16.840.1.113883.4.1", "/passport", "2.16.840.1.113883.4.3.", "SmartHealthCard")


def read_person(body: Json, vocabulary: Vocabulary) -> Person:
    check_modifiers(body)
    if any(text(link, "type") == "replaced-by" for link in body.get("link", [])):
        raise NotLoaded("A record that its sender has replaced", "Patient")
    is_dead = text(body, "deceasedDateTime") or text(body, "deceasedBoolean") == "yes"
    if text(body, "active") == "no" and not is_dead:
        raise NotLoaded("A record that is not in use", "Patient")
    if "animal" in body or any(
        text(each, "url").endswith("patient-animal") for each in body.get("extension", [])
    ):
        raise NotLoaded("Not about a patient", "Animal")
    return person_with(_numbers(body), patient_entries(body, vocabulary), vocabulary)


def patient_entries(body: Json, vocabulary: Vocabulary) -> list[Entry]:
    names = sorted(body.get("name", []), key=_rank_of_name)
    name: Json = names[0] if names else {}
    given, family = (_words(name.get(part, [])) for part in ("given", "family"))
    family = family or ("" if given else text(name, "text"))
    found = vocabulary.person_details(family, given, text(body, "gender"), text(body, "birthDate"))
    extra = own_extensions(body)
    if (died := text(body, "deceasedDateTime")) or text(body, "deceasedBoolean") == "yes":
        if fhir_terms.DIED_IN_STAY not in extra:  # Or correcting the discharge would leave the death.
            found.append(Entry(fields.DEATH, *vocabulary.moment(died).when))
    elif text(body, "deceasedBoolean") == "no":
        found.append(Entry(fields.DEATH).removal())
    for key, said in extra.items():
        if key in fields.DATE_FIELDS and said != UNKNOWN:
            found.append(Entry(key, *read_moment(said, "", vocabulary.zone)[0]))
        elif key in columns.PATIENT_TARGETS and key not in (*fields.DATE_FIELDS, fields.RECORD_NUMBER):
            found.append(vocabulary.entry(key, said, ""))
    return list({entry.variable: entry for entry in found}.values())


def _words(part: str | list[str]) -> str:
    return text(part) if isinstance(part, str) else " ".join(filter(None, map(text, part)))


def _rank_of_name(name: Json) -> tuple[bool, bool]:
    is_former = text(name, "use") in ("old", "maiden", "nickname", "anonymous") or text(name, "period", "end")
    return (bool(is_former), text(name, "use") != "official")


def _numbers(body: Json) -> list[Number]:
    """Those of type MR, or else the others, or else the id of the resource."""
    usable = [
        ("MR" in kinds, Number(value, system))
        for identifier in body.get("identifier", [])
        if (value := text(identifier, "value").strip())
        if (kinds := codes_in(identifier.get("type"))).isdisjoint(NOT_RECORD_NUMBERS)
        if not any(issuer in (system := text(identifier, "system")) for issuer in _NOT_ISSUERS)
        if text(identifier, "use") != "old"
    ]
    numbers = [number for is_record, number in usable if is_record] or [number for _, number in usable]
    return numbers or [Number(text(body, "id").strip())]
