"""Reads the test, value and status of a row in a file that has a row per result."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from patients.catalogue.spelling import fold_name
from patients.exchange import columns
from patients.exchange.codes import HISTORY_OF_ATTACK, MORPHOLOGY, Concept
from patients.exchange.infer_format import InferredFormat
from patients.exchange.messages.message import Status
from patients.models import Variable
from patients.records.entries import Entry
from patients.records.errors import InvalidValue

# The parts of a row on which its `Result` depends.
PARTS = sorted(columns.RESULT_PARTS - {columns.END_DATE})
ReadValue = Callable[[str, str, str], Entry]  # Of a key, what was typed and its unit.


_STATUSES = {
    fold_name(word): status
    for status, words in {
        Status.PRELIMINARY: "preliminary,provisional,partial,registered,pending,p,r,s,i,o",
        Status.FINAL: ",final,complete,completed,verified,authorised,authorized,unknown,f,u",
        Status.CORRECTED: "corrected,amended,appended,c,a",
        Status.CANCELLED: "cancelled,canceled,entered in error,deleted,void,wrong,x,d,w,n",
    }.items()
    for word in words.split(",")
}


class Result(NamedTuple):
    said: Entry | None = None  # Undated. Of a cancelled result, only the variable.
    status: Status = Status.FINAL
    is_timed: bool = True  # A diagnosis or a prescription holds for the whole day.
    may_echo_attack: bool = False
    left_out: tuple[str, str] | None = None  # Reason and code.
    fault: tuple[str, str] | None = None  # The part to blame, and the message.


def status_of(typed: str) -> Status | None:
    return _STATUSES.get(fold_name(typed))


def read_result(inferred: InferredFormat, read_value: ReadValue, cells: list[str]) -> Result:
    layout = inferred.layout
    part = {name: layout.part(name, cells) for name in PARTS}
    code, description = part[columns.VARIABLE], part[columns.DESCRIPTION]
    if not code:
        fault = (columns.VARIABLE, "The row has a value, but does not say of what.")
        return Result(fault=fault if part[columns.VALUE] else None)
    name = f"{code} {description}".strip()
    concept = layout.concept(code, part[columns.CODE_SYSTEM], description)
    if code in MORPHOLOGY and not part[columns.UNIT]:
        concept = None
    if not concept or concept.key == columns.IGNORE:
        return Result(left_out=("Ignored" if concept else "Not in the catalogue", name))
    if (status := status_of(part[columns.STATUS])) is None:
        advice = "Use final, preliminary, corrected or cancelled."
        return Result(fault=(columns.STATUS, f'"{part[columns.STATUS][:60]}" is not a status. {advice}'))
    if status is Status.CANCELLED:
        left_out = ("Cancelled or entered in error", name)
        return Result(Entry(concept.key), status, not concept.answer, left_out=left_out)

    variable, column = layout.catalogue.get(concept.key), layout.parts.get(columns.VALUE)
    if column and variable and variable.kind == Variable.Kind.TEXT:  # A note that says "NA" is still a note.
        part[columns.VALUE] = part[columns.VALUE] or cells[column.index].strip()
    if not (part[columns.VALUE] or concept.answer):
        return Result(left_out=("No value", name))
    try:
        said = _value(part, concept, concept.unit or inferred.units.get(code, ""), read_value)
    except InvalidValue as refusal:
        return Result(fault=(columns.VALUE, str(refusal)))
    if status is Status.CORRECTED:
        said = said._replace(is_correction=True)
    return Result(said, status, not concept.answer, code == HISTORY_OF_ATTACK)


def _value(part: dict[str, str], concept: Concept, usual_unit: str, read_value: ReadValue) -> Entry:
    comparator = part[columns.COMPARATOR].removeprefix("=")
    typed = comparator + (part[columns.VALUE] or concept.answer)
    said = read_value(concept.key, typed, part[columns.UNIT] or usual_unit)
    # An export also has the value as it was first entered, which stands unless the value was edited.
    if said.value is not None and (first := part[columns.ENTERED_VALUE]):
        with suppress(InvalidValue):
            entered = read_value(concept.key, comparator + first, part[columns.ENTERED_UNIT])
            if math.isclose(entered.value or 0, said.value, rel_tol=1e-12):
                return entered
    return said
