"""The words that the reader knows: the catalogue's names and synonyms, and the files in `data/`."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, product
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from patients.catalogue.built_in import built_in_variables, ingredients
from patients.catalogue.spelling import fold_unit, unit_label
from patients.notes.findings import Finding
from patients.notes.tokens import Phrases, spellings, words_of

NUMBER, CONDITION, MEDICINE, CHOICE, TIME, TERM = "number", "yes_no", "medicine", "choice", "time", "term"
# What the data files name beside the catalogue's keys.
HEART_ATTACK, BLOOD_PRESSURE, SAMPLED_AT = "heart_attack", "blood_pressure", "sampled_at"
TROPONIN = "troponin"  # Of an assay that the text does not name.
ASSAYS = ("hs_troponin_t", "hs_troponin_i")
_BEFORE_AN_ANSWER = ("", ":", "-", "was", "is")


@cache
def data(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).with_name("data") / f"{name}.toml").read_text("utf-8"))


def phrases_of(patterns: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(map(spellings, patterns))


class Sense(NamedTuple):
    """What a phrase names. With no key, it only looks like a finding: "pulmonary hypertension"."""

    key: str = ""
    kind: str = ""
    answer: str = ""


@dataclass(slots=True)
class Mention:
    """A finding while it is being read: its words, and the marks that cues leave on it."""

    first: int
    last: int
    kind: str
    finding: Finding
    marks: set[str] = field(default_factory=set)


class Scale:
    """A measurement's units, and the values that it can have in each."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        own = fields.get("unit", "")
        units = {unit_label(own) or own: (1, 0), own: (1, 0), **fields.get("units", {})}
        self.spelling = {fold_unit(unit): unit for unit in reversed(units)}
        self._sizes = {unit: tuple(size) for unit, size in units.items()}
        by_size = {size: unit for unit, size in sorted(self._sizes.items(), key=_plainest_last)}
        by_size[1, 0] = unit_label(own) or own
        self._distinct = sorted(by_size.values(), key=lambda unit: self._sizes[unit] != (1, 0))
        self._possible = _range(fields, "possible", (-inf, inf))
        self._likely = _range(fields, "likely", self._possible)

    def is_possible(self, value: float, unit: str) -> bool:
        return self._possible[0] <= self.canonical(value, unit) <= self._possible[1]

    def likely_units(self, value: float) -> tuple[str, ...]:
        """Those in which a bare number is likely or, with none, the catalogue's own if it is possible."""
        low, high = self._likely
        likely = tuple(unit for unit in self._distinct if low <= self.canonical(value, unit) <= high)
        common = tuple(
            unit for unit in likely if unit in self._distinct[:1] or unit not in data("units")["rare"]
        )
        return common or likely or tuple(unit for unit in self._distinct[:1] if self.is_possible(value, unit))

    def canonical(self, value: float, unit: str) -> float:
        factor, offset = self._sizes[unit]
        return value * factor + offset


def _plainest_last(item: tuple[str, object]) -> tuple[bool, int, str]:
    return not set(item[0]) & set("[{"), -len(item[0]), item[0]


def _range(fields: Mapping[str, Any], name: str, default: tuple[float, float]) -> tuple[float, float]:
    low, high = fields.get(f"{name}_min"), fields.get(f"{name}_max")
    return default[0] if low is None else low, default[1] if high is None else high


class Vocabulary:
    """Made from each variable's fields, by key. Names, answers and times may overlap in a text."""

    def __init__(self, variables: Mapping[str, Mapping[str, Any]]) -> None:
        own = data("phrases")
        self.keys = {*variables, HEART_ATTACK, BLOOD_PRESSURE, SAMPLED_AT, "visit", *own["medicines"]}
        self.scales = {key: Scale(fields) for key, fields in variables.items() if fields["kind"] == NUMBER}
        if scale := self.scales.get(ASSAYS[1]):  # It has the same units as T, and the wider range.
            self.keys.add(TROPONIN)
            self.scales[TROPONIN] = scale
        self.names: Phrases[Sense] = Phrases()
        self.names_after_value: Phrases[Sense] = Phrases()
        self.answers: Phrases[Sense] = Phrases()
        self.times: Phrases[Sense] = Phrases()
        # A phrase's first meaning counts: a local variable's, the data file's, then a built-in one's.
        for key, fields in variables.items():
            if key not in built_in_variables():
                self._add_variable(key, fields, set())
        self._add_phrases(own)
        ignored = {tuple(words_of(name)) for name in own["ignored"]}
        for key, fields in variables.items():
            if key in built_in_variables():
                self._add_variable(key, fields, ignored)

    def _add_variable(self, key: str, fields: Mapping[str, Any], ignored: set[tuple[str, ...]]) -> None:
        kind = (
            MEDICINE
            if fields.get("parent") == "medicines" and fields["kind"] == CONDITION
            else fields["kind"]
        )
        names = [fields["name"], fields.get("short_name", ""), *fields.get("synonyms", [])]
        names = [name for name in names if name and tuple(words_of(name)) not in ignored]
        if kind == CHOICE:
            for choice in fields["choices"]:
                said = dict.fromkeys([choice["label"], choice["code"], *choice.get("synonyms", [])])
                for phrase in product(names, _BEFORE_AN_ANSWER, said):
                    self.answers.add(" ".join(phrase), Sense(key, kind, choice["code"]))
        elif kind in (NUMBER, CONDITION, MEDICINE, TIME):
            for name in names:
                (self.times if kind == TIME else self.names).add(name, Sense(key, kind))

    def _add_phrases(self, own: Mapping[str, Any]) -> None:
        for phrase in phrases_of(own["look_alikes"]):
            for phrases in (self.names, self.answers, self.times, self.names_after_value):
                phrases.add(phrase, Sense())
        for phrase in phrases_of(own["other_times"]):
            self.times.add(phrase, Sense())
        medicines = [(key, known["names"]) for key, known in ingredients().items() if key != "thrombolysis"]
        for key, names in [*medicines, *own["medicines"].items()]:
            for name in phrases_of(names) if key in self.keys else ():
                self.names.add(name, Sense(key, MEDICINE))
                self.names.add(f"{name}e", Sense(key, MEDICINE))
        for table, phrases, kind in [
            ("measurements", self.names, NUMBER),
            ("named_after_value", self.names_after_value, NUMBER),
            ("conditions", self.names, CONDITION),
            ("answers", self.answers, CHOICE),
            ("times", self.times, TIME),
        ]:
            for name, patterns in own[table].items():
                key, _, answer = name.partition(":")
                for phrase in phrases_of(patterns) if key in self.keys else ():
                    phrases.add(phrase, Sense(key, kind, answer))


@cache
def built_in_vocabulary() -> Vocabulary:
    return Vocabulary(built_in_variables())
