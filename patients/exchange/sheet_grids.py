"""Lays out each sheet as a grid for the review page, and applies the choice of sheets and heading rows."""

from collections.abc import Mapping as Posted
from dataclasses import dataclass, replace
from typing import Any

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.exchange import columns
from patients.exchange.mapping import Mapping
from patients.models import Transfer


@dataclass
class Grid:
    place: int
    sheet: dict[str, Any]  # As the report describes it.
    catalogue: Catalogue

    @property
    def is_read(self) -> bool:
        return "reason" not in self.sheet

    @property
    def heading_row(self) -> int:
        return self.sheet["heading_row"] or 0

    @property
    def became(self) -> list[dict[str, str]]:
        """For each column of the grid: its heading, what it became, and whether it is loaded."""
        described = {item["index"]: item for item in self.sheet.get("columns", [])}
        width = len(self.sheet["grid"][0][1]) if self.sheet["grid"] and self.is_read else 0
        return [self._became(described[index]) if index in described else {} for index in range(width)]

    def _became(self, item: dict[str, Any]) -> dict[str, str]:
        if item["to"] == columns.IGNORE:
            return {"name": item["name"], "label": item["serves"] or "Ignored", "tone": "plain"}
        if item["to"] not in self.catalogue and item["to"] not in columns.TARGETS:
            return {"name": item["name"], "label": "Not matched", "tone": "warn"}
        label = f"{columns.label_of(item['to'], self.catalogue)}, {unit_label(item['unit'])}"
        return {"name": item["name"], "label": label.removesuffix(", "), "tone": "info"}


def grids_of(transfer: Transfer, catalogue: Catalogue) -> list[Grid]:
    sheets = [file for file in transfer.details.get("files", []) if file.get("grid")]
    sheets += transfer.details.get("skipped_sheets", [])
    return [Grid(place, sheet, catalogue) for place, sheet in enumerate(sheets)]


def with_chosen_sheets(mapping: Mapping, grids: list[Grid], posted: Posted[str, Any]) -> Mapping:
    """A field that was not sent is unchanged."""
    sheets, heading_rows = dict(mapping.sheets), dict(mapping.heading_rows)
    for grid in grids:
        title, said = grid.sheet["title"], posted.get(f"sheet-{grid.place}")
        if title and said and (said == "read") != grid.is_read:
            sheets[title] = said == "read"
        row = posted.get(f"heading-{grid.place}", "")
        if row.isdecimal() and len(row) < 9 and int(row) != grid.heading_row:
            heading_rows[title or grid.sheet["name"]] = int(row)
    return replace(mapping, sheets=sheets, heading_rows=heading_rows)
