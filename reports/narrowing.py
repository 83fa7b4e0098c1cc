"""What a reader has clicked on the charts: a period, an age band, a sex and grades of measurements."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

from patients.catalogue.current import Catalogue
from patients.catalogue.grades import grade_label
from patients.records.entries import SEXES

OLDEST_BAND = 100
UNGRADED, NOT_MEASURED = "ungraded", "not_measured"
MOST_GRADES = 4


@dataclass(frozen=True)
class Period:
    """A year, quarter or month."""

    start: date
    months: int

    @classmethod
    def named(cls, name: str) -> "Period":
        """From a name such as 2021, 2021-Q3 or 2021-08."""
        year, _, part = name.partition("-")
        if part.startswith("Q"):
            return cls(date(int(year), 3 * int(part[1]) - 2, 1), 3)
        return cls(date(int(year), int(part or 1), 1), 1 if part else 12)

    @property
    def name(self) -> str:
        return f"{self.start:%Y-%m}" if self.months == 1 else str(self)

    @property
    def next(self) -> "Period":
        years, month = divmod(self.start.month - 1 + self.months, 12)
        return Period(date(self.start.year + years, month + 1, 1), self.months)

    @property
    def parent(self) -> "Period | None":
        if self.months == 12:
            return None
        months = 12 if self.months == 3 else 3
        return Period(self.start.replace(month=(self.start.month - 1) // months * months + 1), months)

    def __str__(self) -> str:
        year, month = self.start.year, self.start.month
        return {12: f"{year}", 3: f"{year}-Q{(month + 2) // 3}", 1: f"{self.start:%b} {year}"}[self.months]


class AgeBand(NamedTuple):
    """Ten years of age, or half of them."""

    first: int
    width: int = 10

    @classmethod
    def named(cls, name: str) -> "AgeBand":
        """From a name such as 50, which is 50 to 59, or 55-59."""
        first, _, last = name.partition("-")
        return cls(int(first), 5 if last else 10)

    @property
    def name(self) -> str:
        return str(self.first if self.width == 10 else self)

    @property
    def last(self) -> int | None:
        return None if self.first >= OLDEST_BAND else self.first + self.width - 1

    @property
    def parent(self) -> "AgeBand | None":
        return None if self.width == 10 else AgeBand(self.first // 10 * 10)

    def __str__(self) -> str:
        return f"{self.first}+" if self.last is None else f"{self.first}-{self.last}"


class Chip(NamedTuple):
    label: str
    without: "Narrowing"


@dataclass(frozen=True)
class Narrowing:
    period: Period | None = None
    band: AgeBand | None = None
    gender: str = ""
    grades: tuple[tuple[str, str], ...] = ()  # A measurement's key, and the grade of its first result.

    def __bool__(self) -> bool:
        return self != Narrowing()

    def with_grade(self, variable: str, grade: str) -> "Narrowing":
        return replace(self, grades=tuple((dict(self.grades) | {variable: grade}).items()))

    @property
    def query(self) -> dict[str, Any]:
        """As the address has it."""
        return {
            "period": self.period and self.period.name,
            "band": self.band and self.band.name,
            "gender": self.gender,
            "grade": [f"{variable}:{grade}" for variable, grade in self.grades],
        }

    def chips(self, catalogue: Catalogue, *, with_parents: bool = True) -> list[Chip]:
        """A month comes after its year and quarter, so that removing it goes up one level."""
        chips: list[Chip] = []
        for name, wording in (("period", "{}"), ("band", "Aged {}")):
            level, levels = getattr(self, name), []
            while level:
                levels.append(Chip(wording.format(level), replace(self, **{name: level.parent})))
                level = level.parent if with_parents else None
            chips += reversed(levels)
        if self.gender:
            label = "Sex unknown" if self.gender == "unknown" else SEXES[self.gender]
            chips.append(Chip(label, replace(self, gender="")))
        for chosen in self.grades:
            others = tuple(each for each in self.grades if each != chosen)
            label = f"{catalogue[chosen[0]].label}: {grade_label(chosen[1], chosen[0])}"
            chips.append(Chip(label, replace(self, grades=others)))
        return chips

    def describe(self, catalogue: Catalogue) -> str:
        return ", ".join(chip.label for chip in self.chips(catalogue, with_parents=False))


EVERYTHING = Narrowing()
