from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from patients.warehouse.snapshot import Snapshot

Key = tuple[Any, ...]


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

    @property
    def sql(self) -> str:
        total = "sum" if self.kind is Kind.AMOUNT else "count_if"
        return f"coalesce({total}({self.name}), 0)"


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
    # Key values that a release lists even when they are empty, so that their presence says nothing.
    fixed: dict[str, Sequence[Any]] = field(default_factory=dict)
    # Keys whose cells add up to no total, such as different variables.
    separate: tuple[str, ...] = ()
    # Names a further group of cells that has a published total.
    subtotal: Callable[[Key], Any] | None = None
    prepare: Callable[[Snapshot], None] | None = None
    live_only: dict[str, str] = field(default_factory=dict)  # Aggregates that no release may hold.

    def select(self, snapshot: Snapshot, columns: Sequence[str], rest: str = "GROUP BY ALL") -> list[Key]:
        if self.prepare:
            self.prepare(snapshot)
        return snapshot.rows(f"SELECT {', '.join(columns)} FROM ({self.members}) {rest}", **self.parameters)
