"""Which of a message's identifiers can be a record number."""

from collections.abc import Iterable, Sequence

from patients.exchange.identity import Number, Person
from patients.exchange.messages.vocabulary import Vocabulary
from patients.records.entries import RECORD_NUMBER, Entry
from patients.records.errors import InvalidValue

# Types of HL7's table 0203: social security, driving licence, passport, tax, bank, account and visit numbers.
NOT_RECORD_NUMBERS = frozenset({"SS", "SB", "DL", "PPN", "TAX", "BA", "BC", "AN", "VN"})


def person_with(numbers: Sequence[Number], entries: Iterable[Entry], vocabulary: Vocabulary) -> Person:
    if not (numbers and numbers[0].value):
        raise InvalidValue("The record number is missing. An old or social-security number does not count.")
    for number in numbers:
        if not "".join(number).isprintable():
            raise InvalidValue("The record number holds a line break or another hidden character.")
        vocabulary.entry(RECORD_NUMBER, number.value, "")
    return Person(tuple(dict.fromkeys(numbers)), tuple(Person.of(numbers, entries).details))
