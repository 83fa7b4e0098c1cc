"""Which part of a report is being looked at, and the links that lead down and up from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse


@dataclass(frozen=True)
class Focus:
    period: str = ""  # "2021" or "2021-Q3"
    band: int | None = None  # The first age of a ten-year band.
    group: str = ""
    variable: str = ""
    unit: str = ""
    rows: str = "age"
    columns: str = "sex"
    measure: str = "patients"

    release_id: int | None = None
    filters: dict[str, Any] = field(default_factory=dict)  # What every link keeps.
    may_list_patients: bool = False

    def link(self, topic: str, **parameters: Any) -> str:
        name, release = ("report", []) if self.release_id is None else ("release", [self.release_id])
        if topic == "overview":
            return self._with_query(reverse(name, args=release), parameters)
        return self._with_query(reverse(f"{name}-topic", args=[*release, topic]), parameters)

    def patients(self, of: str, *cell: Any, **parameters: Any) -> str:
        """A link to the patients of one cell, for those who may see them."""
        if not self.may_list_patients:
            return ""
        return self._with_query(reverse("report-patients"), {"of": of, "cell": self.spell(cell)} | parameters)

    @staticmethod
    def spell(cell: Sequence[Any]) -> list[str]:
        return ["" if key is None else str(key) for key in cell]

    def _with_query(self, path: str, parameters: dict[str, Any]) -> str:
        chosen = {
            name: value for name, value in (self.filters | parameters).items() if value not in (None, "")
        }
        return f"{path}?{urlencode(chosen, doseq=True)}" if chosen else path
