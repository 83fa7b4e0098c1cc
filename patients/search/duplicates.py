"""Finds records that are probably one person's, and notes those that a doctor has told apart."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from typing import Any, NamedTuple

from django.db.models import QuerySet
from rapidfuzz.fuzz import ratio

from core.errors import UserError
from core.typed_dates import date_or_none
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.models import DistinctPair, Patient
from patients.records import entries as fields
from patients.records.dates import EXACT, date_of, day_of
from patients.records.read import open_record
from patients.records.record import Record
from patients.records.search_terms import name_words
from patients.search.similar_names import are_alike, near_searches, sound_of
from patients.search.text import with_words

_ALIKE = 80
_ESTIMATE_DAYS = 2 * 366
_MOST_CANDIDATES = 300
_READ_AT_ONCE = 5000
MOST_SHOWN = 8
MOST_PAIRS = 100
_IDENTITY = ("family_name", "given_name", "birth_day", "is_birth_exact")


class Identity(NamedTuple):
    words: tuple[str, ...]  # Sorted, since family and given name get swapped.
    birth_day: int | None
    born: date | None  # Only if it is exact.

    @classmethod
    def of(cls, family_name: str, given_name: str, birth_day: int | None, is_exact: bool) -> "Identity":
        words = tuple(sorted(name_words(family_name) + name_words(given_name)))
        return cls(words, birth_day, date_of(birth_day) if is_exact and birth_day is not None else None)


class Match(NamedTuple):
    patient: Patient
    reason: str


class Pair(NamedTuple):
    first: Patient
    second: Patient
    reason: str


def likeness(one: Identity, other: Identity) -> str:
    """Why two people may be the same. Empty if they are probably not."""
    if not (one.words and other.words):
        return ""
    is_same_name = one.words == other.words
    if one.born and one.born == other.born:
        if is_same_name:
            return "Same name and birth date"
        is_alike = ratio(" ".join(one.words), " ".join(other.words)) >= _ALIKE or _has_alike_words(one, other)
        return "Same birth date, similar name" if is_alike else ""
    if one.born and other.born:
        is_slip = is_same_name and other.born in likely_typos(one.born)
        return "Same name, nearly the same birth date" if is_slip else ""
    if one.birth_day is None or other.birth_day is None:
        return "Same name, birth date not recorded" if is_same_name else ""
    if abs(one.birth_day - other.birth_day) > _ESTIMATE_DAYS:
        return ""
    if is_same_name:
        return "Same name, similar age"
    is_full_name = min(len(one.words), len(other.words)) > 1
    return "Similar name and age" if is_full_name and _has_alike_words(one, other) else ""


def _has_alike_words(one: Identity, other: Identity) -> bool:
    """Each word of the shorter name is like one of the longer, in any order."""
    fewer, more = sorted((one.words, other.words), key=len)
    return all(any(are_alike(word, each) for each in more) for word in fewer)


def likely_typos(born: date) -> list[date]:
    """Dates that one slip of the hand makes of it: day and month swapped, or one part out by one or ten."""
    year, month, day = born.year, born.month, born.day
    parts = [(year, day, month)]
    for slip in (-10, -1, 1, 10):
        parts += [(year + slip, month, day), (year, month + slip, day), (year, month, day + slip)]
    return [slip for slip in (date_or_none(*part) for part in parts) if slip]


def _identity(patient: Patient) -> Identity:
    return Identity.of(*(getattr(patient, name) for name in _IDENTITY))


def similar_patients(gate: Gate, hospital: Hospital, record: Record) -> list[Match]:
    """For a record that is about to be registered, or one that exists."""
    basis, born = record.birth or (None, None)
    who = Identity.of(record.text(fields.FAMILY_NAME), record.text(fields.GIVEN_NAME), born, basis == EXACT)
    patients = Patient.objects.known_to(gate).filter(hospital=hospital).exclude(pk=record.patient_id)
    patients = patients.exclude(state=Patient.State.MERGED)
    candidates = {
        patient.pk: Match(patient, "Same record number")
        for patient in patients.filter(record_number=record.text(fields.RECORD_NUMBER))
    }
    namesakes = with_words(patients, hospital.pk, list(who.words))
    searches = [namesakes]
    if who.born:
        searches[:0] = [
            patients.filter(birth_day=born),
            namesakes.filter(birth_day__in=map(day_of, likely_typos(who.born))),
        ]
    if born is not None:
        about_then = patients.filter(birth_day__range=(born - _ESTIMATE_DAYS, born + _ESTIMATE_DAYS))
        searches += [with_words(about_then, hospital.pk, list(who.words))]
        searches += near_searches(about_then, hospital.pk, who.words)
    for search in searches:
        for patient in search[:_MOST_CANDIDATES]:
            if reason := likeness(who, _identity(patient)):
                candidates.setdefault(patient.pk, Match(patient, reason))
    if candidates:
        audit(gate, "patients.searched", hospital.pk, shown=min(len(candidates), MOST_SHOWN))
    return list(candidates.values())[:MOST_SHOWN]


def likely_duplicates(gate: Gate, hospital: Hospital) -> list[Pair]:
    """Up to MOST_PAIRS, but none that a doctor has told apart."""
    patients = Patient.objects.visible_to(gate).filter(hospital=hospital)
    told_apart = set(DistinctPair.objects.filter(first__hospital=hospital).values_list("first", "second"))
    rows = patients.exclude(sort_name="").order_by("pk").values_list("pk", *_IDENTITY)
    pairs: dict[tuple[int, int], str] = {}
    for pair, reason in _alike_pairs(_in_order_of_id(rows)):
        if pair not in told_apart:
            pairs[pair] = reason
        if len(pairs) == MOST_PAIRS:
            break
    audit(gate, "patients.searched", hospital.pk, shown=2 * len(pairs))
    by_id = patients.in_bulk({patient_id for pair in pairs for patient_id in pair})
    return [Pair(by_id[first], by_id[second], reason) for (first, second), reason in pairs.items()]


def _in_order_of_id(rows: "QuerySet[Patient, Any]") -> Iterator[tuple[int, Identity]]:
    """Read only as far as they are wanted."""
    last = 0
    while stretch := list(rows.filter(pk__gt=last)[:_READ_AT_ONCE]):
        yield from ((patient_id, Identity.of(*identity)) for patient_id, *identity in stretch)
        last = stretch[-1][0]


def _alike_pairs(people: Iterable[tuple[int, Identity]]) -> Iterator[tuple[tuple[int, int], str]]:
    """Only people who share a key are compared, so the work grows with their number and not its square."""
    by_birth: dict[tuple[date, str], list[int]] = {}
    by_name: dict[tuple[str, ...], dict[date | None, list[int]]] = {}
    identities: dict[int, Identity] = {}
    sound, typos = cache(sound_of), cache(likely_typos)
    for patient_id, who in people:
        identities[patient_id] = who
        namesakes = by_name.setdefault(tuple(sorted(map(sound, who.words))), {})
        dates = [None, *typos(who.born)] if who.born and namesakes else list(namesakes)
        earlier = {other for born in dates for other in namesakes.get(born, ())}
        namesakes.setdefault(who.born, []).append(patient_id)
        if who.born:
            for start in {start for word in who.words for start in (word[:2], sound(word))}:
                born_then = by_birth.setdefault((who.born, start), [])
                earlier.update(born_then)
                born_then.append(patient_id)
        for other in sorted(earlier):
            if reason := likeness(identities[other], who):
                yield (other, patient_id), reason


def tell_apart(gate: Gate, one_id: int, other_id: int) -> None:
    first, second = (open_record(gate, patient_id)[0] for patient_id in sorted((one_id, other_id)))
    if first == second or first.hospital_id != second.hospital_id:
        raise UserError("Choose two different records of one hospital.")
    if DistinctPair.objects.get_or_create(first=first, second=second)[1]:
        audit(gate, "patient.told_apart", first.hospital_id, patient_id=first.pk, other=second.pk)
