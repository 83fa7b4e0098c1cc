"""What a suite is given, and the tables that it gives back."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    scratch: Path
    seed: int
    quick: bool = False
    long: bool = False
    faults: list[str] = field(default_factory=list)
    patients: Sequence[int] = ()
    folder: Path | None = None  # Where filled databases stay between runs.
    only: str = ""

    def wants(self, operation: str) -> bool:
        return bool(re.search(self.only, operation))

    def public_file(self, name: str) -> Path | None:
        """A file of the public data, such as `mining/chess.utility.txt`, or None with a note."""
        folder = os.environ.get("CARDIOMINE_DATA")
        if folder and (path := Path(folder, name)).is_file():
            return path.resolve()
        print(f"Skipping {name}: CARDIOMINE_DATA does not name a folder that holds it.", file=sys.stderr)
        return None

    def agree(self, workload: str, same: bool) -> str:
        """The cell for a comparison of results. A difference makes the whole run fail at its end."""
        if not same:
            self.faults.append(workload)
        return "yes" if same else "**NO**"


@dataclass
class Table:
    title: str
    columns: Sequence[str]
    note: str = ""
    rows: list[list[str]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.rows.append([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells])
        print("  ", *self.rows[-1], sep="  ", file=sys.stderr)

    def __str__(self) -> str:
        lines = [f"| {' | '.join(row)} |" for row in (self.columns, ["---"] * len(self.columns), *self.rows)]
        return "\n".join([f"### {self.title}", "", *lines, "", self.note]).rstrip()
