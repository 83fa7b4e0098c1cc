"""Builds the sheet that FHIR resources and HL7 segments become: a row per patient, visit or result."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from patients.exchange import columns
from patients.exchange.mapping import Mapping
from patients.exchange.readers.sheets import Row, Sheet

HEADINGS = [
    *columns.PATIENT_TARGETS,
    columns.TIME,
    *columns.RESULT_TARGETS,
    columns.PROBLEM,
]
_MAPPING = Mapping(list_other_codes=True, decimal_mark=".")

Cells = dict[str, str]


class Coding(NamedTuple):
    variable: str
    code_system: str
    description: str


IsKnown = Callable[[Coding], bool]


def best_coding(codings: Sequence[Coding], is_known: IsKnown) -> Cells:
    first = codings[0] if codings else Coding("(no code)", "local", "")
    return next(filter(is_known, codings), first)._asdict()


def message_sheet(name: str, encoding: str, rows: Iterator[tuple[int, Cells]]) -> Sheet:
    def spread(number: int, cells: Cells) -> Row:
        return number, [cells.get(heading, "") for heading in HEADINGS]

    return Sheet(name, HEADINGS, (spread(*row) for row in rows), encoding=encoding, mapping=_MAPPING)
