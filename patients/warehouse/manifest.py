"""The manifest that lists a snapshot's files and checksums, and the version and cut points behind them."""

import json
import time
import zlib
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from patients.models import Batch, Ledger
from patients.warehouse.tables import FORMAT

FILE_NAME = "manifest.jsonl"  # Its own checksum, and then the manifest.
Grading = dict[str, Any]  # By variable.
# File times are coarse, so a file that is newer than this could change again under the same time.
SETTLED_AFTER_SECONDS = 0.1


def checksum_of(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


@lru_cache(maxsize=20_000)
def _remembered_checksum(file: str, *state: int) -> int:
    return checksum_of(Path(file))


def _current_checksum(file: Path) -> int:
    """A process reads a file through once, and again only if the system says that it has changed."""
    stat = file.stat()
    if abs(time.time() - max(stat.st_ctime, stat.st_mtime)) < SETTLED_AFTER_SECONDS:
        return checksum_of(file)
    return _remembered_checksum(str(file), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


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
    checksums: dict[str, int] = field(default_factory=dict)  # By file name.

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """An empty one, if it or any of its files is missing or damaged."""
        try:
            checksum, content = (folder / FILE_NAME).read_bytes().split(b"\n")
            if int(checksum) != zlib.crc32(content):
                return cls()
            manifest = cls(**json.loads(content))
            found = {name: _current_checksum(folder / name) for name in manifest.checksums}
        except (OSError, ValueError, TypeError):
            return cls()
        return manifest if found == manifest.checksums else cls()

    def write(self, folder: Path) -> None:
        content = json.dumps(asdict(self)).encode()
        (folder / "manifest.new").write_bytes(b"%d\n%s" % (zlib.crc32(content), content))
        (folder / "manifest.new").replace(folder / FILE_NAME)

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
