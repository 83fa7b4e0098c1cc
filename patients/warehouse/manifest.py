"""The manifest that lists a snapshot's files, and the version and cut points that they were made from."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from patients.models import Batch, Ledger
from patients.warehouse.tables import FORMAT

Grading = dict[str, Any]  # By variable.


@dataclass
class Manifest:
    format: int = FORMAT
    version: int = 0
    committed_at: str = ""
    grading: Grading = field(default_factory=dict)
    # In order of patient id: each part's "name", the "last" id that it covers, and its "size".
    parts: list[dict[str, Any]] = field(default_factory=list)
    # The part that holds these patients' rows. Their rows in the other parts no longer count.
    recent: str = ""
    recent_patients: list[int] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            return cls(**json.loads((folder / "manifest.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return cls()

    def write(self, folder: Path) -> None:
        (folder / "manifest.new").write_text(json.dumps(asdict(self)))
        (folder / "manifest.new").replace(folder / "manifest.json")

    @property
    def names(self) -> set[str]:
        return {self.recent, *(part["name"] for part in self.parts)} - {""}

    def is_current(self, ledger: Ledger, grading: Grading) -> bool:
        stored = (self.format, self.version, self.committed_at, self.grading)
        return stored == (FORMAT, ledger.version, str(ledger.committed_at), grading)

    def to_build_on(self, ledger: Ledger, grading: Grading) -> "Manifest":
        """Itself, or an empty one if its files are of no more use."""
        # The commit's time tells this database from a restored one that reached the same number.
        batch = Batch.objects.filter(hospital_id=ledger.hospital_id, number=self.version).first()
        is_same_past = batch is not None and str(batch.written_at) == self.committed_at
        is_graded_alike = all(grading.get(key) == graded for key, graded in self.grading.items())
        return self if is_same_past and is_graded_alike and self.format == FORMAT else Manifest()
