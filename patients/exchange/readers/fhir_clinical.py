"""Reads FHIR's observations, conditions, procedures and medicines into their statements.

`onsetAge` gives an estimated date. A resolved condition without an end ends on the day it was recorded. A
medicine lasts for its `effectivePeriod` or the bounds of its dosage, and one that has stopped with no end
counts for its first day.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal

from patients.exchange import codes, columns, fhir_terms
from patients.exchange.codes import Concept
from patients.exchange.dates import read_moment, read_time
from patients.exchange.identity import Person
from patients.exchange.messages.clock import Moment
from patients.exchange.messages.message import MEDICINE, RESULT, NotLoaded, Statement, Status
from patients.exchange.messages.vocabulary import Coding, Vocabulary, dated
from patients.exchange.readers.diagnoses import EVENTS, with_diagnosis
from patients.exchange.readers.fhir_elements import (
    check_modifiers,
    codes_in,
    codings,
    own_extensions,
    start_of,
    text,
)
from patients.exchange.readers.fhir_stream import Json
from patients.models.variable import YES
from patients.records import entries as fields
from patients.records.dates import DAYS_PER_YEAR, ESTIMATED, When
from patients.records.entries import Entry
from patients.records.errors import InvalidValue
from patients.records.record import SAME_EVENT_DAYS

_DAYS = {"a": DAYS_PER_YEAR, "mo": DAYS_PER_YEAR / 12, "wk": 7, "d": 1}
_OVER = {"resolved", "inactive", "remission"}
_PLAIN_VALUES = ("valueString", "valueInteger", "valueBoolean", "valueDateTime", "valueDecimal")


def read_observation(
    body: Json, report: Json, statement: Statement, vocabulary: Vocabulary, notes: list[NotLoaded]
) -> Statement:
    """Adds to `notes` the components that are left out."""
    if body.get("focus"):
        raise NotLoaded("About something other than the patient", statement.code)
    components = body.get("component", [])
    is_panel = (components or body.get("hasMember")) and not any(name.startswith("value") for name in body)
    found: list[tuple[Concept, Entry]] = []
    for part in [*([] if is_panel else [body]), *components]:
        try:
            coding, (concept, *_) = vocabulary.concepts(codings(part.get("code")), RESULT)
            found.append((concept, _value(part, coding, concept, vocabulary)))
        except NotLoaded as note:
            notes.append(note)
    if statement.is_exported and found:
        return _exported(body, found[0][1], statement, vocabulary)
    moment = _effective(body, report, vocabulary) if found else Moment()
    if found and moment.when.day is None:
        raise InvalidValue("The date is missing.")
    is_correction = statement.status is Status.CORRECTED or text(body, "status") in ("corrected", "amended")
    entries = [
        dated(
            entry._replace(is_correction=is_correction),
            moment,
            statement.source_id,
            is_timed=not concept.answer,
        )
        for concept, entry in found
    ]
    return statement._replace(entries=tuple(entries), as_written=moment.as_written)


def removals(body: Json, report: Json, statement: Statement, vocabulary: Vocabulary) -> tuple[Entry, ...]:
    is_result, found = statement.kind == RESULT, []
    start = start_of(body, "onset", "performed", "effective") or text(body, "authoredOn")
    moment = _effective(body, report, vocabulary) if is_result else vocabulary.moment(start)
    for part in [body, *body.get("component", [])] if statement.kind else []:
        with suppress(NotLoaded):
            concept = part.get("code") or part.get("medicationCodeableConcept")
            for each in vocabulary.concepts(codings(concept), statement.kind)[1]:
                found.append(
                    dated(Entry(each.key), moment, statement.source_id, is_timed=not each.answer).removal()
                )
    return tuple(found)


def _effective(body: Json, report: Json, vocabulary: Vocabulary) -> Moment:
    stated = start_of(body, "effective") or text(body, "effectivePeriod", "end")
    stated = stated or text(body, "effectiveTiming", "event", 0) or start_of(report, "effective")
    return vocabulary.moment(stated or text(body, "issued") or text(report, "issued"))


def _value(part: Json, coding: Coding, concept: Concept, vocabulary: Vocabulary) -> Entry:
    element = next((name for name in part if name.startswith("value")), "")
    value = part.get(element)
    if element == "valueQuantity":
        is_ucum = text(value, "system") == fhir_terms.UCUM
        unit = (is_ucum and text(value, "code")) or text(value, "unit") or text(value, "code")
        amount = text(value, "value") and text(value, "comparator") + text(value, "value")
        if concept.key != fields.AGE:
            return vocabulary.result(coding, concept, amount, unit)
        if unit not in ("a", "years") and unit.casefold() not in ("", "y", "yr", "year"):
            raise InvalidValue(f'An age is a number of years, not of "{unit[:30]}".')
        return vocabulary.result(coding, concept, amount)
    if element == "valueCodeableConcept":
        return vocabulary.answer(coding, concept, codings(value))
    if element and element not in _PLAIN_VALUES:
        raise NotLoaded("Its value is not one number or answer", str(coding))
    is_implied = not element and concept.answer and not part.get("dataAbsentReason")
    return vocabulary.result(coding, concept, YES if is_implied else text(value))


def read_condition(
    body: Json, statement: Statement, vocabulary: Vocabulary, person: Callable[[], Person]
) -> Statement:
    coding, (concept, *_) = vocabulary.concepts(codings(body.get("code")), statement.kind)
    said = vocabulary.presence(coding, concept)
    if statement.is_exported:
        return _exported(body, said, statement, vocabulary)
    recorded = vocabulary.moment(
        text(body, "recordedDate") or text(body, "assertedDate") or text(body, "meta", "lastUpdated")
    )
    onset = _when(body, "onset", vocabulary, person)
    is_over = bool(codes_in(body.get("clinicalStatus")) & _OVER) or any(
        n.startswith("abatement") for n in body
    )
    is_listed = any("problem-list-item" in codes_in(category) for category in body.get("category", []))
    is_vague = any(name.startswith("onset") for name in body)
    statement = statement._replace(may_echo_attack=coding.code == codes.HISTORY_OF_ATTACK)
    statement = with_diagnosis(
        statement, said, onset, recorded, vocabulary.zone, is_current=not (is_listed or is_vague)
    )
    (entry,) = statement.entries
    if not is_over or entry.variable in EVENTS:
        return statement
    # With no end on record, it was over at least by the day on which it was recorded so.
    ended = _when(body, "abatement", vocabulary, person)
    end = max(entry.day or 0, (ended if ended.when.day is not None else recorded).when.day or entry.day or 0)
    return statement._replace(entries=(entry._replace(end_day=end),))


def _when(body: Json, element: str, vocabulary: Vocabulary, person: Callable[[], Person]) -> Moment:
    """Of an element that may be a time, a period, an age or a range of ages."""
    if stated := start_of(body, element):
        start, end = vocabulary.moment(stated), vocabulary.moment(text(body, f"{element}Period", "end"))
        first, last = start.when.day or 0, end.when.day
        return (
            start
            if last is None or last - first <= SAME_EVENT_DAYS
            else Moment(When(ESTIMATED, (first + last) // 2))
        )
    if re.fullmatch(r"\d{4}(-\d\d){0,2}", words := text(body, f"{element}String")):
        return vocabulary.moment(words)
    span = body.get(f"{element}Range", {})
    ages = [
        age
        for age in (body.get(f"{element}Age"), span.get("low"), span.get("high"))
        if age and text(age, "value")
    ]
    born = (
        next((entry.day for entry in person().details if entry.variable == fields.BIRTH), None)
        if ages
        else None
    )
    if born is None or any(text(age, "comparator") for age in ages):
        return Moment()
    days = [_days_in(age, plus=Decimal("0.5")) for age in ages]
    middle = When(ESTIMATED, born + round(sum(days) / len(days)))
    # Of a birth that is known only to its year, half a year more would tip into the next.
    is_rough = any(e.variable == fields.BIRTH and e.basis == ESTIMATED for e in person().details)
    return Moment(middle._replace(day=(middle.day or 0) - 182 * is_rough))


def _days_in(quantity: Json, plus: Decimal = Decimal(0)) -> float:
    unit = text(quantity, "code") or text(quantity, "unit")
    days = _DAYS.get(unit) or next(
        (n for w, n in zip("ymwd", _DAYS.values(), strict=True) if unit[:1] == w), 0
    )
    amount = Decimal(text(quantity, "value"))
    if not days or not 0 <= amount * Decimal(days) < 50_000:
        raise InvalidValue(f'"{amount} {unit[:30]}" is not an age or a length of time.')
    return float(amount + plus * (amount == int(amount))) * days


def read_treatment(
    body: Json, medication: Json | None, statement: Statement, vocabulary: Vocabulary
) -> Statement:
    """A procedure or medicine, which says yes by being there."""
    concepts = [body.get("code") or body.get("medicationCodeableConcept") or (medication or {}).get("code")]
    if medication:
        check_modifiers(medication)
        if text(medication, "status") == "entered-in-error":
            raise NotLoaded("Cancelled or entered in error", "Medication")
        active = (each for each in medication.get("ingredient", []) if text(each, "isActive") != "no")
        concepts += [each.get("itemCodeableConcept") for each in active]
    coding, found = vocabulary.concepts(
        [each for concept in concepts for each in codings(concept)], statement.kind
    )
    said = [vocabulary.presence(coding, concept) for concept in found]
    if statement.is_exported:
        return _exported(body, said[0], statement, vocabulary)
    bounds = [each.get("timing", {}).get("repeat", {}) for each in _dosages(body)]
    starts = [first for each in bounds if (first := text(each, "boundsPeriod", "start"))]
    stated = start_of(body, "performed", "effective") or min(starts, default="")
    start = vocabulary.moment(stated or text(body, "authoredOn") or text(body, "dateAsserted"))
    if start.when.day is None:
        raise NotLoaded("No date", str(coding))
    end = _end_of_course(body, bounds, start.when.day, vocabulary) if statement.kind == MEDICINE else None
    entries = tuple(dated(entry._replace(end_day=end), start, statement.source_id) for entry in said)
    return statement._replace(entries=entries, as_written=start.as_written)


def _dosages(body: Json) -> list[Json]:
    dosages = body.get("dosageInstruction") or body.get("dosage") or []
    return dosages if isinstance(dosages, list) else [dosages]


def _end_of_course(body: Json, bounds: list[Json], start: int, vocabulary: Vocabulary) -> int | None:
    ends = [vocabulary.moment(text(each, "boundsPeriod", "end")).when.day for each in bounds]
    lengths = [_days_in(each["boundsDuration"]) for each in bounds if text(each, "boundsDuration", "value")]
    end = vocabulary.moment(text(body, "effectivePeriod", "end")).when.day
    if end is None and bounds and len(lengths) == len(bounds):
        end = start + round(sum(lengths))
    elif end is None and ends and None not in ends:
        end = max(day or 0 for day in ends)
    # With no end on record, a course that is over must not count as taken for ever.
    is_over = (
        text(body, "status") in ("stopped", "completed") or body["resourceType"] == "MedicationAdministration"
    )
    return start if end is None and is_over else end


def exported_moment(extra: dict[str, str], stated: str, vocabulary: Vocabulary) -> Moment:
    """An export's extensions hold what FHIR has no element for, such as "day 412"."""
    day = extra.get(columns.DATE) or stated[:10]
    when = read_moment(day, "", vocabulary.zone)[0] if day else When()
    return Moment(when, read_time(extra[columns.TIME]) if extra.get(columns.TIME) else "")


def _exported(body: Json, said: Entry, statement: Statement, vocabulary: Vocabulary) -> Statement:
    extra = own_extensions(body)
    if typed := extra.get(columns.VALUE):
        said = vocabulary.entry(said.variable, typed, "")
    # The value as it was first entered stands, unless the value was edited.
    if said.value is not None and (first := extra.get(columns.ENTERED_VALUE)):
        with suppress(InvalidValue):
            entered = vocabulary.entry(
                said.variable, said.comparator + first, extra.get(columns.ENTERED_UNIT, "")
            )
            said = entered if math.isclose(entered.value or 0, said.value, rel_tol=1e-12) else said
    moment = exported_moment(extra, start_of(body, "effective", "onset"), vocabulary)
    ends = extra.get(columns.END_DATE) or start_of(body, "abatement") or text(body, "effectivePeriod", "end")
    said = said._replace(
        end_day=read_moment(ends, "", vocabulary.zone)[0].day if ends else None,
        has_own_date=fhir_terms.OWN_DATE in extra,
    )
    return statement._replace(entries=(dated(said, moment, statement.source_id, is_timed=True),))
