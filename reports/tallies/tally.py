"""Defines a tally, which is a table of counts, and the cells that hold its numbers.

A count that a release hides is None, and so is every estimate that would follow from it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import pyarrow as pa
from django.utils import timezone

from core.statistics.estimate import HIDDEN, WITHHELD, Estimate
from core.statistics.proportions import proportion
from core.statistics.rates import poisson_ratio
from patients.records.dates import day_of
from patients.warehouse.running_totals import RunningTotals
from patients.warehouse.snapshot import Snapshot

Key = tuple[Any, ...]
PER_PERSON_YEARS = 1000


class Kind(Enum):
    COUNT = auto()
    # Those of the base with a known answer. A release does not reveal that a few lack it.
    KNOWN = auto()
    AMOUNT = auto()  # Summed, such as person-years.


@dataclass(frozen=True)
class Measure:
    name: str
    base: "Measure | None" = None  # What it is a part of.
    kind: Kind = Kind.COUNT
    grain: float = 1  # A patient's amount has changed once it moves by 1 / grain.

    @property
    def bases(self) -> list["Measure"]:
        return [self.base, *self.base.bases] if self.base else []


PATIENTS = Measure("patients")
ATTACKS_KNOWN = Measure("attacks_known", PATIENTS, Kind.KNOWN)
HEART_ATTACKS = Measure("heart_attacks", ATTACKS_KNOWN)
SURVIVAL_KNOWN = Measure("survival_known", PATIENTS, Kind.KNOWN)
DEATHS = Measure("deaths", SURVIVAL_KNOWN)
TIMED_DEATHS = Measure("timed_deaths", DEATHS, Kind.KNOWN)
PERSON_YEARS = Measure("person_years", PATIENTS, Kind.AMOUNT, grain=365.25)
OUTCOMES = (PATIENTS, ATTACKS_KNOWN, HEART_ATTACKS, SURVIVAL_KNOWN, DEATHS, TIMED_DEATHS, PERSON_YEARS)


@dataclass(frozen=True)
class Tally:
    """`members` is SQL for rows of `patient`, `hospital`, the keys and the measures. A cell sums its rows."""

    name: str  # The same name always means the same figures.
    keys: tuple[str, ...]
    members: str
    measures: Sequence[Measure]  # Bases first.
    parameters: dict[str, Any] = field(default_factory=dict)
    # Key values that a release always lists. It lists others only where it can show their patients.
    fixed: dict[str, Sequence[Any]] = field(default_factory=dict)
    prepare: Callable[[Snapshot], None] | None = None  # Defines what `members` reads.
    grades_of: str = ""  # The variable whose grade is its one key.
    # SQL for the day from which a row counts, if it has one. `members` must not depend on today.
    due: str = ""
    # No release may hold these three.
    live_only: dict[str, str] = field(default_factory=dict)  # Further counts, which add up over patients.
    quartiles_of: str = ""  # A column. Of a tally with one key.
    count_live: "Callable[[RunningTotals], Cells] | None" = None  # In place of summing `members`.

    # The tally whose cells are summed for live figures, and the measure of it that each of these is.
    finer: "tuple[Tally, dict[str, str]] | None" = None

    def coarser(
        self,
        name: str,
        keys: tuple[str, ...],
        measures: Sequence[Measure],
        sources: Mapping[str, str] = {},
        **more: Any,
    ) -> "Tally":
        """One with fewer keys, which shares this one's count. `sources` has any measure's name here."""
        sources = {measure.name: measure.name for measure in measures} | dict(sources)
        columns = ", ".join([*keys, *(f"{source} AS {own}" for own, source in sources.items())])
        members = f"SELECT patient, hospital, {columns} FROM ({self.members}) WHERE {sources['patients']}"
        return Tally(name, keys, members, measures, self.parameters, finer=(self, sources), **more)

    @property
    def members_today(self) -> str:
        if not self.due:
            return self.members
        return f"FROM ({self.members}) WHERE coalesce({self.due} <= {today()}, true)"


def today() -> int:
    return day_of(timezone.localdate())


def percentage(part: float | None, whole: float | None) -> Estimate:
    if part is None or whole is None or part > whole:
        return WITHHELD
    return Estimate.of(proportion(part, whole) if whole else None, 100)


def shown(count: float | None) -> int | str:
    return HIDDEN if count is None else round(count)


def in_words(count: float | None) -> str:
    return "a hidden number of" if count is None else f"{round(count):,}"


class Cell(dict[str, Any]):
    def __missing__(self, measure: str) -> int:
        return 0

    def shown(self, measure: str) -> int | str:
        return shown(self[measure])

    def share(self, part: str, whole: str) -> Estimate:
        return percentage(self[part], self[whole])

    def lacking(self, known: str) -> int | None:
        """How many patients have no answer."""
        if self["patients"] is None or self[known] is None:
            return None
        return max(0, self["patients"] - self[known])

    def rate(self, deaths: str = "timed_deaths") -> Estimate:
        if self[deaths] is None or self["person_years"] is None:
            return WITHHELD
        return Estimate.of(poisson_ratio(self[deaths], self["person_years"]), PER_PERSON_YEARS)

    @property
    def attack_share(self) -> Estimate:
        return self.share("heart_attacks", "attacks_known")


class HiddenCell(Cell):
    def __missing__(self, measure: str) -> None:  # type: ignore[override]
        return None


def column(cells: Iterable[Cell], measure: str) -> list[int | str]:
    return [cell.shown(measure) for cell in cells]


class Cells(dict[Key, Cell]):
    def __missing__(self, key: Key) -> Cell:
        return Cell()

    @classmethod
    def of(cls, table: pa.Table, keys: Sequence[str], sources: Mapping[str, str]) -> "Cells":
        """A cell for each row. `sources` has the column of each measure."""
        return cls(
            (tuple(row[key] for key in keys), Cell({own: row[source] for own, source in sources.items()}))
            for row in table.to_pylist()
        )

    def by_key(self) -> dict[Any, Cell]:
        """Of a tally with one key: the cells that are not empty, in the order of `values_of`."""
        return {value: self[value,] for value in self.values_of()}

    def values_of(self, position: int = 0) -> list[Any]:
        """The values that one key takes in cells that are not empty: ascending, and "not recorded" last."""
        found = {key[position] for key, cell in self.items() if cell["patients"] != 0}
        return sorted(found, key=lambda value: (value is None, value))


class ProtectedCells(Cells):
    """A release's cells. One that is not listed is hidden, so an empty group looks like a small one."""

    def __missing__(self, key: Key) -> Cell:
        return HiddenCell()
