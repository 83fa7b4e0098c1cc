"""Which part of a report is being looked at, and the links that lead down and up from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from reports.narrowing import EVERYTHING, Narrowing

# What a page shows of the chosen patients. Unlike the narrowing, it stays behind on a change of page.
_SETTINGS = ("group", "variable", "unit", "rows", "columns", "measure", "moment")


@dataclass(frozen=True)
class Focus:
    topic: str = "overview"
    narrowing: Narrowing = EVERYTHING
    group: str = ""
    variable: str = ""
    unit: str = ""
    rows: str = "age"
    columns: str = "sex"
    measure: str = "patients"
    moment: str = ""

    release_id: int | None = None
    filters: dict[str, Any] = field(default_factory=dict)  # The hospital and the cohort.
    may_list_patients: bool = False

    @property
    def kept(self) -> dict[str, Any]:
        """What every link keeps."""
        return _given(self.filters | self.narrowing.query)

    @property
    def settings(self) -> dict[str, str]:
        return {
            name: getattr(self, name) for name in _SETTINGS if getattr(self, name) != getattr(Focus, name)
        }

    def link(self, topic: str, **parameters: Any) -> str:
        name, release = ("report", []) if self.release_id is None else ("release", [self.release_id])
        if topic == "overview":
            return self._with_query(reverse(name, args=release), parameters)
        return self._with_query(reverse(f"{name}-topic", args=[*release, topic]), parameters)

    def link_to(self, narrowing: Narrowing) -> str:
        """This same page, narrowed otherwise."""
        return self.link(self.topic, **narrowing.query, **self.settings)

    def patients(self, of: str, *cell: Any, **parameters: Any) -> str:
        """A link to the patients of one cell, or with no cell to all, for those who may see them."""
        if not self.may_list_patients:
            return ""
        chosen = self.settings | {"of": of, "cell": self.spell(cell)} | parameters
        return self._with_query(reverse("report-patients"), chosen)

    @staticmethod
    def spell(cell: Sequence[Any]) -> list[str]:
        return ["" if key is None else str(key) for key in cell]

    def _with_query(self, path: str, parameters: dict[str, Any]) -> str:
        chosen = _given(self.kept | parameters)
        return f"{path}?{urlencode(chosen, doseq=True)}" if chosen else path


def _given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value not in (None, "", [])}
