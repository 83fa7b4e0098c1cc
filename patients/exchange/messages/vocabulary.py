"""Turns a message's codes and values into undated entries, by a hospital's catalogue and mapping."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.exchange import codes, columns
from patients.exchange.codes import Codes, Concept
from patients.exchange.layout import units_of
from patients.exchange.mapping import Mapping
from patients.exchange.messages.clock import Moment, read_moment
from patients.exchange.messages.message import DIAGNOSIS, MEDICINE, PROCEDURE, RESULT, NotLoaded
from patients.models.variable import UNKNOWN, YES, Variable
from patients.records import entries as fields
from patients.records.entries import Entry
from patients.records.errors import InvalidValue, UnitNeeded
from patients.records.values import read_entry

MOST_TESTS_SHOWN = 300
LONGEST_ID = 190
_QUALIFIER = re.compile(r"\s*\((finding|disorder|situation|qualifier value|observable entity)\)$")


class Coding(NamedTuple):
    code: str
    system: str = codes.LOCAL  # One of `codes`, or blank for the catalogue's own keys and names.
    display: str = ""

    def __str__(self) -> str:
        return self.code if self.code == self.display else f"{self.code} {self.display}".strip()


class Vocabulary:
    """Make one for a hospital, and keep it for as long as its catalogue and mapping stay the same."""

    def __init__(self, catalogue: Catalogue, zone: str, mapping: Mapping | None = None) -> None:
        self.catalogue, self.zone = catalogue, zone
        self.tests: dict[str, dict[str, str]] = {}  # The first codes that were met, and what each became.
        self._codes, self._mapping = Codes(catalogue), mapping or Mapping()
        self._find = lru_cache(maxsize=20_000)(self._look_up)
        self.entry = lru_cache(maxsize=20_000)(self._read_entry)

    def moment(self, text: str) -> Moment:
        return read_moment(text, self.zone)

    def concepts(self, codings: Sequence[Coding], kind: str) -> tuple[Coding, list[Concept]]:
        """The first coding that is known, and what it means. A pill may hold several medicines."""
        known = [(coding, found) for coding in codings if (found := self._find(coding, kind))]
        coding, found = known[0] if known else (codings[0] if codings else Coding("(no code)"), [])
        rules = self._mapping.rules_for(coding.code)
        if len(self.tests) < MOST_TESTS_SHOWN or rules:
            target, unit = found[0].key if found else "", rules[0].unit if rules else ""
            self.tests[coding.code] = {"name": coding.code, "to": target, "unit": unit}
        if not found or found[0].key == columns.IGNORE:
            raise NotLoaded("Ignored" if found else "Not in the catalogue", str(coding))
        if kind == MEDICINE and not rules and (coding.system or coding.code not in self.catalogue):
            found = list(dict.fromkeys(concept for _, some in known for concept in some))
        return coding, found

    def result(self, coding: Coding, concept: Concept, typed: str, unit: str = "") -> Entry:
        if coding.code in codes.MORPHOLOGY and not unit:
            raise NotLoaded("Not in the catalogue", str(coding))
        if not typed:
            raise NotLoaded("No value", str(coding))
        if concept.answer and concept.key == fields.HEART_ATTACK and typed.casefold() in (YES, "y"):
            typed = concept.answer
        try:
            return self.entry(concept.key, typed, unit or concept.unit)
        except UnitNeeded as refusal:
            if unit or concept.unit:
                raise
            usual = next(iter(units_of(self.catalogue[concept.key])))
            raise UnitNeeded(
                f'{refusal} Map its code (--map "{coding.code}={concept.key}:{usual}").'
            ) from None

    def answer(self, coding: Coding, concept: Concept, answers: Sequence[Coding]) -> Entry:
        """A coded value. A standard code decides. Of a sender's own code, the words do."""
        for answer in answers:
            if said := codes.answer_of(concept.key, answer.system, answer.code):
                return self.entry(concept.key, said, "")
        variable = self.catalogue.get(concept.key)
        is_coded = not (variable and variable.kind in (Variable.Kind.TEXT, Variable.Kind.NUMBER))
        spellings = [
            *(answer.code for answer in answers if is_coded and answer.system != codes.LOCAL),
            *(_QUALIFIER.sub("", answer.display) or answer.code for answer in answers),
        ]
        for typed in spellings[:-1]:
            with suppress(InvalidValue):
                return self.result(coding, concept, typed)
        return self.result(coding, concept, spellings[-1] if spellings else "")

    def presence(self, coding: Coding, concept: Concept) -> Entry:
        """What a diagnosis, procedure or medicine says by being there."""
        variable = self.catalogue.get(concept.key)
        if not concept.answer and variable and variable.kind != Variable.Kind.YES_NO:
            raise NotLoaded("No value", str(coding))
        return self.entry(concept.key, concept.answer or YES, "")

    def person_details(self, family_name: str, given_name: str, sex: str, born: str) -> list[Entry]:
        """An unknown sex says nothing against a known one."""
        typed = {fields.FAMILY_NAME: family_name, fields.GIVEN_NAME: given_name, fields.SEX: sex}
        details = [self.entry(key, text, "") for key, text in typed.items() if text]
        if born:
            details.append(Entry(fields.BIRTH, *self.moment(born[:10]).when))
        return [entry for entry in details if (entry.variable, entry.text) != (fields.SEX, UNKNOWN)]

    def _read_entry(self, key: str, typed: str, unit: str) -> Entry:
        return read_entry(self.catalogue, key, typed, unit=unit, zone=self.zone)

    def _look_up(self, coding: Coding, kind: str) -> list[Concept]:
        if rules := self._mapping.rules_for(coding.code):
            rule = rules[0]
            key = rule.to if rule.to == columns.IGNORE else columns.target_named(rule.to, self.catalogue)
            if key in self.catalogue or key in (columns.IGNORE, fields.AGE, fields.HEART_ATTACK):
                return [Concept(key, rule.unit, rule.otherwise)]
            raise InvalidValue(f'"{coding.code}" is mapped to "{rule.to}", which is not in the catalogue.')
        is_own = not coding.system and coding.code in self.catalogue
        if kind == MEDICINE and not is_own and (medicines := self._codes.medicines(*coding)):
            return medicines
        concept = self._codes.find(*coding)
        if concept is None or concept.key == fields.VISIT:
            return []
        if coding.system and kind in (PROCEDURE, MEDICINE) and not is_treatment(self.catalogue, concept.key):
            return []
        # An observation under the code of a diagnosis, such as "ex-smoker", still needs its own value.
        is_answered = (
            kind == RESULT and concept.answer not in ("", YES) and concept.key != fields.HEART_ATTACK
        )
        return [] if is_answered or (kind == DIAGNOSIS and coding.system == codes.RXNORM) else [concept]


def is_treatment(catalogue: Catalogue, key: str) -> bool:
    return key in catalogue and any(above.key == "treatments" for above in catalogue.ancestors(key))


def checked_id(source_id: str) -> str:
    if len(source_id) > LONGEST_ID or not source_id.isprintable():
        raise InvalidValue(f"An id is at most {LONGEST_ID} printable characters long.")
    return source_id


def dated(entry: Entry, moment: Moment, source_id: str, *, is_timed: bool = False) -> Entry:
    basis, day = moment.when
    return entry._replace(basis=basis, day=day, time=moment.time if is_timed else "", source_id=source_id)
