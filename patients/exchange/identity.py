"""Finds the stored patient whom an incoming person is, by one rule for every format.

The number comes first, and counts only with its issuer. Sex, birth date or age, and name then have to fit.
Where they do not, or where they fit a patient who has another number, the answer is a question for a person
to settle: never a merge, and never a second record.

    found = Identifier(hospital).identify([Person.of(numbers, entries)])[0]
    ...save under found.record_number, unless found.question...
    remember_numbers(hospital, {patient_id: numbers})
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple
from unicodedata import normalize

from django.db import connection

from core.bulk_sql import in_chunks
from hospitals.models import Hospital
from patients.exchange.descriptions import DESCRIBING, Description, contradicting_ages, differences
from patients.models import Batch, Patient, PatientNumber
from patients.records import entries as fields
from patients.records.entries import Entry
from patients.records.list_index import ids_by_number
from patients.records.read import read_record, read_records
from patients.records.record import Record

NEW_PATIENT = ""  # The answer that an incoming person is nobody who is stored. Any other is a record number.
EVERYBODY = "*"  # Answers every question that allows NEW_PATIENT.
SAME_NAME = "has the same name and birth date"
SAME_NUMBER = "has the same number but for its zeros, capitals or accents"
_MAY_BE_ANOTHER = "so this may be somebody else. Correct the number, or say that it is the same person."
_MOST_DIGITS = 12
_MANY = 50
_ALTERED = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d\d?-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)


class Number(NamedTuple):
    """A number that may be a record number: never an old one, or one of social security or a passport."""

    value: str
    issuer: str = ""  # HL7's assigning authority, or FHIR's system. Blank is the hospital itself.


class Person(NamedTuple):
    numbers: Sequence[Number]  # At least one, the likeliest first.
    details: Sequence[Entry]

    @classmethod
    def of(cls, numbers: Sequence[Number], entries: Iterable[Entry]) -> "Person":
        return cls(
            numbers, [entry for entry in entries if entry.variable in DESCRIBING and not entry.is_removal]
        )


class Question(NamedTuple):
    number: str  # As it was sent. Answers go by it.
    stored_number: str  # Of the patient who this may be. Blank if only a corrected file can settle it.
    may_be_new: bool
    message: str


class Identified(NamedTuple):
    record_number: str
    stored: Record  # Empty for a new patient.
    question: Question | None = None
    has_new_number: bool = True  # Unless all that were sent are remembered.


class Identifier:
    """Identifies people at one hospital, which must have come through the gate.

    `answers` settles earlier questions, by the number that was sent. `pending` is an import's open batch.
    """

    def __init__(
        self, hospital: Hospital, answers: Mapping[str, str] | None = None, pending: Batch | None = None
    ) -> None:
        self._hospital, self._answers, self._pending = hospital, answers or {}, pending

    def identify(self, people: Sequence[Person]) -> list[Identified]:
        """For up to some hundreds of people at a time."""
        values = {number.value for person in people for number in person.numbers}
        values |= {self._answers[value] for value in values & self._answers.keys()}
        by_record_number, by_number = self._holders(values)
        ids = list({*by_record_number.values(), *by_number.values()})
        records = {record.patient_id: record for record in read_records(ids, pending=self._pending)}
        found = [self._by_number(person, by_number, by_record_number, records) for person in people]
        new = {
            place: people[place]
            for place, each in enumerate(found)
            if not (each.stored.entries or each.question)
        }
        for place, question in self._lookalikes(new).items():
            found[place] = found[place]._replace(question=question)
        for place, person in enumerate(people) if by_number else ():
            if all(n in by_number and n.value not in self._answers for n in person.numbers):
                found[place] = found[place]._replace(has_new_number=False)
        return found

    def _holders(self, values: set[str]) -> tuple[dict[str, int], dict[Number, int]]:
        """Patients' ids by record number, and by the numbers that they were sent under."""
        rows = []
        # Plain SQL, because the ORM takes longer to build this than a feed has for a whole message.
        with connection.cursor() as cursor:
            for some in in_chunks(values, 900) if len(values) <= _MANY or self._has_other_numbers() else ():
                cursor.execute(
                    "SELECT n.value, n.issuer, n.patient_id"
                    " FROM patients_patientnumber n JOIN patients_patient p ON p.id = n.patient_id"
                    f" WHERE n.hospital_id = %s AND n.value IN ({', '.join(['%s'] * len(some))})"
                    " AND p.state <> %s",
                    [self._hospital.pk, *some, Patient.State.EMPTY.value],
                )
                rows += cursor.fetchall()
        return ids_by_number(self._hospital.pk, values), {
            Number(value, issuer): pk for value, issuer, pk in rows
        }

    def _has_other_numbers(self) -> bool:
        return PatientNumber.objects.filter(hospital=self._hospital).exists()

    def may_ask_if_new(self, number: str) -> bool:
        return NEW_PATIENT not in (self._answers.get(number), self._answers.get(EVERYBODY))

    def _by_number(
        self,
        person: Person,
        by_number: Mapping[Number, int],
        by_record_number: Mapping[str, int],
        records: Mapping[int, Record],
    ) -> Identified:
        number = self._own_number(person.numbers)
        value = number.value
        if answer := self._answers.get(value):
            if stored := records.get(by_record_number.get(answer, 0)):
                return _found(self._survivor(stored))
            message = f"There is no record {answer}, which {value} was said to be."
            if answer == value:
                message = f"There is no record {value}. Say which stored record this person is."
            return _doubt(value, Record(), False, message)
        if fault := _alteration(value) or contradicting_ages(person.details):
            return _doubt(value, Record(), False, fault)

        if not records:
            return Identified(value, Record())
        holders = [records[pk] for each in person.numbers if (pk := by_number.get(each, 0)) in records]
        survivors = {each.patient_id: each for each in map(self._survivor, holders)}
        if len(survivors) > 1:
            first, second = (each.text(fields.RECORD_NUMBER) for each in list(survivors.values())[:2])
            message = (
                f"Its numbers belong to two records, {first} and {second}. Merge them if they are one person."
            )
            return _doubt(value, Record(), False, message)
        stored = holders[0] if holders else records.get(by_record_number.get(value, 0))
        if stored is None:
            return Identified(value, Record())

        sent, known = Description(person.details), Description(stored.entries.values())
        against = differences(sent, known)
        issuers = {
            each.issuer for each, pk in by_number.items() if each.value == value and pk == stored.patient_id
        }
        if not holders and number.issuer and issuers - {""}:
            # Two systems may name one issuer differently, which only the person's details can show.
            is_proved = not against and sent.same_birth(known) and sent.same_name(known, fields.FAMILY_NAME)
            if against or not (is_proved or self.may_ask_if_new(value)):
                return Identified(f"{number.issuer[-60:]}:{value}"[-100:], Record())
            if not is_proved:
                return _doubt(
                    value,
                    stored,
                    True,
                    f"{_named(stored, known)} has this number, but from another issuer than {number.issuer}.",
                )
        survivor = self._survivor(stored)
        if survivor.state == Patient.State.DELETED:  # Nothing is saved to it, whoever this is.
            return _found(survivor)
        if against and (survivor is stored or differences(sent, Description(survivor.entries.values()))):
            message = f"{_named(stored, known)} and this person ({sent}) differ in {' and '.join(against)},"
            return _doubt(value, stored, False, f"{message} {_MAY_BE_ANOTHER}")
        return _found(survivor)

    def _own_number(self, numbers: Sequence[Number]) -> Number:
        """The first from an issuer of the hospital's record numbers, or else the first."""
        if len(numbers) == 1:
            return numbers[0]
        own = PatientNumber.objects.filter(hospital=self._hospital, is_record_number=True)
        return next((n for n in numbers if not n.issuer or own.filter(issuer=n.issuer).exists()), numbers[0])

    def _survivor(self, record: Record) -> Record:
        seen = {record.patient_id}
        while (kept := int(record.text(fields.MERGED_INTO) or 0)) and kept not in seen:
            seen.add(kept)
            record = read_record(kept, pending=self._pending)
        return record

    @cached_property
    def _has_anybody(self) -> bool:
        return Patient.objects.filter(hospital=self._hospital, created_in__number__isnull=False).exists()

    def _registered(self, column: str, values: set[str]) -> Iterator[tuple[int, str, str, int]]:
        """The id, record number, name and birth day of those who have one of these values."""
        with connection.cursor() as cursor:  # Plain SQL, as in `_holders`.
            for some in in_chunks(values, 900):
                cursor.execute(
                    "SELECT p.id, p.record_number, p.sort_name, p.birth_day"
                    " FROM patients_patient p JOIN patients_batch b ON b.id = p.created_in_id"
                    " WHERE p.hospital_id = %s AND p.state = %s AND b.number IS NOT NULL"
                    f" AND p.{column} IN ({', '.join(['%s'] * len(some))})",
                    [self._hospital.pk, Patient.State.ACTIVE.value, *some],
                )
                yield from cursor.fetchall()

    def _lookalikes(self, new: Mapping[int, Person]) -> dict[int, Question]:
        """Stored patients with the same name and birth date, or with a number that only looks different."""
        if len(new) > _MANY and not self._has_anybody:  # A first import compares nothing.
            return {}
        asked = {
            place: (self._own_number(p.numbers).value, Description(p.details)) for place, p in new.items()
        }
        asked = {place: (value, sent) for place, (value, sent) in asked.items() if self.may_ask_if_new(value)}
        if not asked:
            return {}
        names = {place: sent.name_and_birth for place, (_, sent) in asked.items()}
        named = {key for key in names.values() if key}
        rows = self._registered("sort_name", {name for name, _ in named})
        namesakes = {(name, born): pk for pk, _, name, born in rows if (name, born) in named}
        spellings = {each for value, _ in asked.values() for each in _spellings(value)}
        spelled = {number: pk for pk, number, _, _ in self._registered("record_number", spellings)}
        records = {
            each.patient_id: each for each in read_records([*{*namesakes.values(), *spelled.values()}])
        }

        questions = {}
        for place, (value, sent) in asked.items() if records else ():
            reasons = {spelled.get(each): SAME_NUMBER for each in _spellings(value)}
            for pk, reason in ({namesakes.get(names[place] or ("", 0)): SAME_NAME} | reasons).items():
                if pk in records and not differences(
                    sent, known := Description(records[pk].entries.values())
                ):
                    number = records[pk].text(fields.RECORD_NUMBER)
                    message = f"{value} is not registered, but record {number} ({known}) is, and {reason}."
                    questions[place] = Question(
                        value, number, True, f"{message} Say whether it is the same person."
                    )
        return questions


def other_numbers(hospital: Hospital) -> dict[str, str]:
    """The record number that each remembered number without an issuer stands for."""
    numbers = PatientNumber.objects.filter(hospital=hospital, issuer="", is_record_number=False)
    in_use = numbers.exclude(patient__state=Patient.State.EMPTY)
    return dict(in_use.values_list("value", "patient__record_number"))


def remember_numbers(hospital: Hospital, numbers: Mapping[int, Iterable[Number]]) -> None:
    """Once people are saved, keeps the numbers that they came under, by patient id, for the next time."""
    for ids in in_chunks(numbers):
        own = dict(Patient.objects.filter(hospital=hospital, pk__in=ids).values_list("pk", "record_number"))
        rows = {
            number: PatientNumber(
                hospital=hospital, patient_id=pk, is_record_number=number.value == own[pk], **number._asdict()
            )
            for pk in own
            for number in numbers[pk]
            if (number.issuer or number.value != own[pk]) and max(map(len, number)) <= PatientNumber.LONGEST
        }
        # A merged record keeps its number, which then still fits its details, and is right after an undo.
        others = {row.value for row in rows.values() if not row.is_record_number}
        merged = Patient.objects.filter(
            hospital=hospital, state=Patient.State.MERGED, record_number__in=others
        )
        taken = set(merged.values_list("record_number", flat=True)) if others else set()
        PatientNumber.objects.bulk_create(
            [row for row in rows.values() if row.value not in taken],
            update_conflicts=True,
            unique_fields=["hospital", "value", "issuer"],
            update_fields=["patient", "is_record_number"],
        )


def _found(stored: Record) -> Identified:
    return Identified(stored.text(fields.RECORD_NUMBER), stored)


def _named(stored: Record, known: Description) -> str:
    return f"Record {stored.text(fields.RECORD_NUMBER)} ({known})"


def _doubt(value: str, stored: Record, may_be_new: bool, message: str) -> Identified:
    return Identified(
        value, Record(), Question(value, stored.text(fields.RECORD_NUMBER), may_be_new, message)
    )


def _alteration(value: str) -> str:
    if not _ALTERED.fullmatch(value):
        return ""
    return (
        f'The record number "{value}" was damaged by a spreadsheet or statistics program, and several people '
        "may now share it. Save the file again from its source, with that column as text."
    )


def plain_number(value: str) -> str:
    """What the spellings of one number share."""
    return normalize("NFC", value).casefold().removesuffix(".0").lstrip("0")


def _spellings(value: str) -> set[str]:
    """The other numbers that are this one in another case, or with leading zeros or ".0" gained or lost."""
    digits = plain_number(value)
    if not (digits.isascii() and digits.isdecimal()):
        cases = (value, value.upper(), value.lower(), value.capitalize())
        return {normalize(form, each) for each in cases for form in ("NFC", "NFD")} - {value}
    return {
        f"{digits}.0",
        digits,
        *(digits.zfill(width) for width in range(len(digits), _MOST_DIGITS + 1)),
    } - {value}
