"""Looks up the catalogue's variable for a test's name, or a LOINC, SNOMED CT, ICD or RxNorm code."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from patients.catalogue.built_in import ingredients
from patients.catalogue.current import Catalogue
from patients.exchange import columns
from patients.models.variable import NO, UNKNOWN, YES, Variable
from patients.records.entries import HEART_ATTACK

LOINC, SNOMED, ICD10, ICD9, RXNORM = "loinc", "snomed", "icd10", "icd9", "rxnorm"
ATC = "atc"
LOCAL = "local"  # A sender's own codes, which mean nothing here until they are mapped.
HISTORY_OF_ATTACK = "399211009"
# These mean the look of blood cells, in words. Some laboratories send the count under them.
MORPHOLOGY = ("11156-7", "11125-2")

_GENERAL_ANSWERS = {"373066001": YES, "52101004": YES, "373067005": NO, "2667000": NO, "261665006": UNKNOWN}
_LATER_CARE = re.compile(r"410\d2")
# Without their points, these procedures of ICD-9-CM would be diagnoses: 41.04 is a stem-cell transplant.
_ICD9_PROCEDURE = re.compile(r"\d\d\.")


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
            place: Concept(key, answer=answer)
            for place, (key, answer) in _answers().items()
            if key == HEART_ATTACK or key in catalogue
        }

    def find(self, code: str, system: str = "", description: str = "") -> Concept | None:
        if system in ("", LOINC):
            key, unit = columns.match_heading(code, self._catalogue)
            if key in columns.DAY_FIELDS or (key and key not in (*columns.TARGETS, columns.IGNORE)):
                return Concept(key, unit)
        plain = _plain(code)
        if _ICD9_PROCEDURE.match(code):
            return None
        for candidate in [system] if system else _systems_like(code):
            is_icd = candidate in (ICD10, ICD9) and not _LATER_CARE.match(plain)
            for length in range(min(len(plain), 8), 2, -1) if is_icd else [len(plain)]:
                if concept := self._concepts.get((candidate, plain[:length])):
                    return concept
        return (
            next(iter(self.medicines(code, system, description)), None) if system in (RXNORM, ATC) else None
        )

    def medicines(self, code: str, system: str, description: str) -> list[Concept]:
        """Every class that a medicine belongs to, by its code and by the ingredients in its name."""
        own = self._concepts.get((system, _plain(code)))
        keys = [own.key] if own and system == RXNORM else []
        for key, known in ingredients().items():
            words = re.findall(r"[a-z]+", f"{code} {description}".casefold())
            is_named = any(
                word in known["names"] or word.removesuffix("e") in known["names"] for word in words
            )
            if is_named or (system == ATC and code.upper().startswith(tuple(known["atc"]))):
                keys.append(key)
        return [Concept(key, answer=YES) for key in dict.fromkeys(keys) if key in self._catalogue]


def answer_of(key: str, system: str, code: str) -> str:
    """The answer that a standard code gives to this variable. Blank if it gives none."""
    if system == SNOMED and code in _GENERAL_ANSWERS:
        return _GENERAL_ANSWERS[code]
    variable, answer = _answers().get((system or SNOMED, _plain(code)), ("", ""))
    return answer if variable == key else ""


def _plain(code: str) -> str:
    return code.replace(".", "").upper()


def _systems_like(code: str) -> list[str]:
    shapes = {ICD10: r"[A-Za-z]\d\d\.?\w{0,4}", SNOMED: r"\d{6,18}", ICD9: r"\d{3}\.\d\d?"}
    return [system for system, shape in shapes.items() if re.fullmatch(shape, code)]


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


@cache
def _answers() -> dict[tuple[str, str], tuple[str, str]]:
    """Variable and answer, by system and code."""
    return {
        (system, _plain(code)): (key, answer)
        for key, answers in _table("answers.toml").items()
        for answer, systems in answers.items()
        for system, known in systems.items()
        for code in known
    }
