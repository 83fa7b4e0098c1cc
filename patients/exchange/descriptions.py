"""Compares two descriptions of a person by sex, birth date or age, and name. It reads no database."""

from collections.abc import Iterable, Sequence

from patients.records import entries as fields
from patients.records.dates import DAYS_PER_YEAR, EXACT, RELATIVE, date_of
from patients.records.entries import Entry, variable_of
from patients.records.search_terms import name_words, sort_name_of
from patients.search.duplicates import likely_typos
from patients.search.similar_names import are_alike

AGE_SLACK_DAYS = 2 * DAYS_PER_YEAR  # People round ages, and studies blur them.
DESCRIBING = frozenset({fields.SEX, fields.BIRTH, fields.AGE, fields.FAMILY_NAME, fields.GIVEN_NAME})


class Description:
    """What is said of one person. Each comparison is True, False, or None where either is silent."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.ages: list[Entry] = []
        self.fields: dict[str, Entry] = {}
        for entry in entries:
            if entry.variable == fields.AGE:
                self.ages.append(entry)
            elif entry.variable in DESCRIBING:
                self.fields.setdefault(entry.variable, entry)

    def text(self, key: str) -> str:
        return self.fields[key].text if key in self.fields else ""

    @property
    def born(self) -> int | None:
        birth = self.fields.get(fields.BIRTH)
        return birth.day if birth and birth.basis == EXACT else None

    @property
    def name_and_birth(self) -> tuple[str, int] | None:
        """As the list of patients holds them. None unless both are known."""
        name = sort_name_of(self.text(fields.FAMILY_NAME), self.text(fields.GIVEN_NAME))
        return (name, born) if name and (born := self.born) is not None else None

    @property
    def birth_days(self) -> list[tuple[bool, float]]:
        """The day of birth that the birth date and each age suggest, and whether it counts from entry."""
        dated = [
            entry for entry in [self.fields.get(fields.BIRTH), *self.ages] if entry and entry.day is not None
        ]
        return [
            (
                e.basis == RELATIVE,
                (e.day or 0) - (0 if e.value is None else (int(e.value) + 0.5) * DAYS_PER_YEAR),
            )
            for e in dated
        ]

    def same_sex(self, other: "Description") -> bool | None:
        sexes = {self.text(fields.SEX), other.text(fields.SEX)}
        return len(sexes) == 1 if sexes <= {"female", "male"} else None

    def same_birth(self, other: "Description") -> bool | None:
        if self.born is not None and other.born is not None:
            return self.born == other.born
        gaps = [
            abs(one - two) for kind, one in self.birth_days for like, two in other.birth_days if kind == like
        ]
        if not gaps:  # Undated ages can only be compared as they stand.
            gaps = [
                abs((a.value or 0) - (b.value or 0)) * DAYS_PER_YEAR
                for a in self.ages
                for b in other.ages
                if a.day == b.day
            ]
        return max(gaps) <= AGE_SLACK_DAYS if gaps else None

    def same_name(self, other: "Description", key: str) -> bool | None:
        """Family and given name get swapped, and a given name may be an initial."""
        own, theirs = name_words(self.text(key)), name_words(other.text(key))
        if not (own and theirs):
            return None
        words = name_words(other.text(fields.FAMILY_NAME)) + name_words(other.text(fields.GIVEN_NAME))
        is_short = any(one.startswith(two) or two.startswith(one) for one in own for two in theirs)
        return (is_short and key == fields.GIVEN_NAME) or any(
            are_alike(one, two) for one in own for two in words
        )

    def __str__(self) -> str:
        name = f"{self.text(fields.GIVEN_NAME)} {self.text(fields.FAMILY_NAME)}".strip()
        birth, age = self.fields.get(fields.BIRTH), self.ages[0] if self.ages else None
        born = f"born {birth.when}" if birth else _aged(age) if age else ""
        return ", ".join(filter(None, [name, self.text(fields.SEX), born])) or "no details"


def differences(sent: Description, stored: Description) -> list[str]:
    """What speaks against their being one person. One corrected detail does not, if the others agree."""
    sex, birth = sent.same_sex(stored), sent.same_birth(stored)
    family, given = (sent.same_name(stored, key) for key in (fields.FAMILY_NAME, fields.GIVEN_NAME))
    compared = {"sex": sex, "birth date or age": birth, "family name": family, "given name": given}
    found = [name for name, is_same in compared.items() if is_same is False]
    is_exact = sent.born is not None and stored.born is not None
    if len(found) == 1 and is_exact:
        is_slip = date_of(sent.born or 0) in likely_typos(date_of(stored.born or 0))
        is_renamed = family is False and given is not False
        if is_renamed or (family and (sex is False or is_slip)):
            return []
    return found


def contradicting_ages(details: Sequence[Entry]) -> str:
    """Why the ages and birth date under one number cannot be one person's. Blank if they can."""
    if fields.AGE not in map(variable_of, details):
        return ""
    said = Description(details)
    days = [day for _, day in said.birth_days]
    if len(days) < 2 or max(days) - min(days) <= AGE_SLACK_DAYS:
        return ""
    dated = [
        entry for entry in [said.fields.get(fields.BIRTH), *said.ages] if entry and entry.day is not None
    ]
    first, last = (dated[days.index(day)] for day in (min(days), max(days)))
    words = [f"born {entry.when}" if entry.value is None else _aged(entry) for entry in (first, last)]
    return f"One person cannot be {words[0]} and {words[1]}. Check the ages and the number."


def _aged(age: Entry) -> str:
    return f"aged {age.text}" + ("" if age.day is None else f" on {age.when}")
