"""A tally's numbers, and the estimates that follow from them. A count that a release hides is None."""

from typing import Any

from core.statistics.estimate import HIDDEN, WITHHELD, Estimate
from core.statistics.proportions import proportion
from core.statistics.rates import poisson_ratio
from reports.tallies.tally import Key

PER_PERSON_YEARS = 1000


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
        return (
            None
            if self["patients"] is None or self[known] is None
            else max(0, self["patients"] - self[known])
        )

    def rate(self, deaths: str = "timed_deaths") -> Estimate:
        if self[deaths] is None or self["person_years"] is None:
            return WITHHELD
        return Estimate.of(poisson_ratio(self[deaths], self["person_years"]), PER_PERSON_YEARS)

    @property
    def attack_share(self) -> Estimate:
        return self.share("heart_attacks", "attacks_known")


class Cells(dict[Key, Cell]):
    def __missing__(self, key: Key) -> Cell:
        return Cell()

    def values_of(self, position: int = 0) -> list[Any]:
        """The values that one key takes in cells that are not empty: ascending, and "not recorded" last."""
        found = {key[position] for key, cell in self.items() if cell["patients"] != 0}
        return sorted(found, key=lambda value: (value is None, value))
