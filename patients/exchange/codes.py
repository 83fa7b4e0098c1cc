"""Looks up the catalogue's variable for a test's name, or a LOINC, SNOMED CT, ICD or RxNorm code."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.exchange import columns
from patients.models.variable import YES, Variable
from patients.records.entries import HEART_ATTACK

LOINC, SNOMED, ICD10, ICD9, RXNORM = "loinc", "snomed", "icd10", "icd9", "rxnorm"
LOCAL = "local"  # A sender's own codes, which mean nothing here until they are mapped.
HISTORY_OF_ATTACK = "399211009"
# These mean the look of blood cells, in words. Some laboratories send the count under them.
MORPHOLOGY = ("11156-7", "11125-2")

_ATTACKS = {
    SNOMED: {
        "22298006": "unspecified",
        "57054005": "unspecified",
        "401303003": "stemi",
        "401314000": "nstemi",
    },
    ICD10: {"I21": "unspecified", "I22": "unspecified", "I214": "nstemi"}
    | {f"I21{site}": "stemi" for site in range(4)},
    ICD9: {"410": "unspecified"},
}
_LATER_CARE = re.compile(r"410\d2")


class Concept(NamedTuple):
    key: str
    unit: str = ""
    answer: str = ""  # What a diagnosis or prescription says by being there.


class Codes:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._concepts = {
            (system, _plain(code)): Concept(
                variable.key, answer=YES * (variable.kind == Variable.Kind.YES_NO)
            )
            for variable in catalogue.recordable
            for system, codes in variable.codes.items()
            for code in codes
            if system != LOINC
        } | {
            (system, code): Concept(HEART_ATTACK, answer=kind)
            for system, kinds in _ATTACKS.items()
            for code, kind in kinds.items()
        }

    def find(self, code: str, system: str = "", description: str = "") -> Concept | None:
        if system in ("", LOINC):
            key, unit = columns.match_heading(code, self._catalogue)
            if key in columns.DAY_FIELDS or (key and key not in (*columns.TARGETS, columns.IGNORE)):
                return Concept(key, unit)
        plain = _plain(code)
        for candidate in [system] if system else _systems_like(code):
            is_icd = candidate in (ICD10, ICD9) and not _LATER_CARE.match(plain)
            for length in range(min(len(plain), 8), 2, -1) if is_icd else [len(plain)]:
                if concept := self._concepts.get((candidate, plain[:length])):
                    return concept
        if system == RXNORM:
            for word in re.findall(r"[a-z]+", f"{code} {description}".casefold()):
                if (key := _ingredients().get(word, "")) in self._catalogue:
                    return Concept(key, answer=YES)
        return None


def _plain(code: str) -> str:
    return code.replace(".", "").upper()


def _systems_like(code: str) -> list[str]:
    shapes = {ICD10: r"[A-Za-z]\d\d\.?\w{0,4}", SNOMED: r"\d{6,18}", ICD9: r"\d{3}\.\d\d?"}
    return [system for system, shape in shapes.items() if re.fullmatch(shape, code)]


@cache
def _ingredients() -> dict[str, str]:
    classes = tomllib.loads(Path(__file__).with_name("ingredients.toml").read_text("utf-8"))
    return {ingredient: key for key, ingredients in classes.items() for ingredient in ingredients}
