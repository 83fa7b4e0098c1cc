"""Keeps each hospital's snapshot as Parquet files, and rewrites the parts whose patients changed."""

import os
import time
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from django.conf import settings
from django.db.models import Max, Q, QuerySet
from filelock import FileLock

from core.bulk_sql import in_chunks
from core.errors import UserError
from core.processes import Mapper
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Batch, Change, Ledger
from patients.warehouse.manifest import FILE_NAME, Grading, Manifest, checksum_of
from patients.warehouse.readers import earliest_reader
from patients.warehouse.tables import FORMAT, SCHEMAS, grading_of, read_tables

PATIENTS_PER_PART, PATIENTS_PER_PIECE = 10_000, 2_000
# Up to this many changed patients wait in one small part, so that a save rewrites no large one.
MOST_RECENT = 1000
MOST_REWOUND = 50_000  # Records that a page may read back to an earlier version.
# An erasure waits this long for queries that still read the patient's files, and then leaves them for later.
WAIT_FOR_READERS_SECONDS = 3

Progress = Callable[[float], object]


class Parts(NamedTuple):
    """Each path, with a table's name as suffix, is a file."""

    settled: list[Path]
    recent: list[Path]
    recent_patients: list[int]
    size: int  # The patients that they have ever held.


class Past(NamedTuple):
    """The patients who changed since some version, and their rows as they were then."""

    changed: list[int]
    tables: dict[str, pa.Table]


class _Rewrite(NamedTuple):
    old_name: str
    name: str
    dropped: list[int]
    added: list[int]


def cache_folder(hospital_id: int | None) -> Path:
    """Where anything derived from a hospital's patients is cached, so that an erasure finds it."""
    folder = settings.SNAPSHOT_ROOT / str(hospital_id or "all")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


class HospitalFiles:
    def __init__(self, ledger: Ledger, verified: bool, catalogue: Catalogue) -> None:
        self._ledger, self._verified, self.catalogue = ledger, verified, catalogue
        self.folder = cache_folder(ledger.hospital_id) / ("verified" if verified else "live")
        self._lock = FileLock(self.folder.with_suffix(".lock"))
        self._progress_file = self.folder.with_suffix(".progress")

    @cached_property
    def _manifest(self) -> Manifest:
        return Manifest.read(self.folder)

    @cached_property
    def _grading(self) -> Grading:
        return {variable.key: grading_of(variable) for variable in self.catalogue.recordable}

    @property
    def _is_current(self) -> bool:
        return self._manifest.is_current(self._ledger, self._grading)

    def backlog(self) -> int:
        """About how many records a refresh has to read."""
        if self._is_current:
            return 0
        return self._changes_since(self._manifest.to_build_on(self._ledger, self._grading)).count()

    def share_done(self) -> float:
        """Of a refresh that is under way, in any process."""
        try:
            return min(1, max(0, float(self._progress_file.read_text())))
        except (FileNotFoundError, ValueError):
            return 0

    def current_parts(self, progress: Progress = lambda share: None, build: Mapper = map) -> Parts:
        """Bring the files up to the ledger."""
        if not self._is_current:
            with self._lock:
                self._ledger.refresh_from_db()
                self._manifest = Manifest.read(self.folder)
                try:
                    if not self._is_current:
                        self._manifest = self._refresh(progress, build)
                finally:
                    self._progress_file.unlink(missing_ok=True)
        manifest = self._manifest
        settled = [self.folder / part["name"] for part in manifest.parts]
        recent = [self.folder / manifest.recent] if manifest.recent else []
        return Parts(settled, recent, manifest.recent_patients, sum(part["size"] for part in manifest.parts))

    def past(self, versions: dict[int, int]) -> Past:
        version = versions.get(self._ledger.hospital_id, 0)
        if version == self._ledger.version:
            return Past([], {})
        changes = self._changes_since(Manifest(version=version))
        changed = sorted(set(changes.values_list("patient_id", flat=True)))
        if len(changed) > MOST_REWOUND:
            raise UserError(f"Over {MOST_REWOUND:,} records have changed since then. Update the analysis.")
        return Past(changed, self.rows_of(changed, version))

    def rows_of(self, patient_ids: list[int], version: int) -> dict[str, pa.Table]:
        """From the database, as they were at a version."""
        pieces = list(
            map(self._reader(version), in_chunks(patient_ids, PATIENTS_PER_PIECE) if patient_ids else [[]])
        )
        return {table: pa.concat_tables(piece[table] for piece in pieces) for table in SCHEMAS}

    def _reader(self, version: int) -> Callable[[list[int]], dict[str, pa.Table]]:
        return partial(read_tables, self._ledger.hospital_id, version, self._verified, self.catalogue)

    def changed_between(self, then: int, committed_at: str, now: int, most: int) -> list[int] | None:
        """The patients. None if they are too many, or if their rows of `then` can no longer be read."""
        if abs(now - then) > 10 * most:
            return None
        first, last = sorted((then, now))
        batches = Batch.objects.filter(hospital_id=self._ledger.hospital_id, number__range=(first, last))
        # A record keeps only its latest verified version.
        lossy = [Batch.Kind.ERASURE, *([Batch.Kind.VERIFICATION] if self._verified else [])]
        found = list(batches.filter(Q(number=then) | Q(kind__in=lossy)))
        is_same_past = any((each.number, str(each.written_at)) == (then, committed_at) for each in found)
        if not is_same_past or any(each.kind in lossy and each.number != first for each in found):
            return None
        changes = Change.objects.made_by(batches.exclude(number=first))
        changed = list(changes.values_list("patient_id", flat=True).distinct()[: most + 1])
        return changed if len(changed) <= most else None

    def forget_erased(self) -> bool:
        """Leave only files that are up to the ledger. False if a long query keeps an older one."""
        with self._lock:
            self._ledger.refresh_from_db()
            self._manifest = Manifest.read(self.folder)
            with suppress(OSError):  # Such as a full disk.
                if self._manifest.version:
                    self.current_parts()
            if not self._is_current:  # The next reader builds it anew.
                (self.folder / FILE_NAME).unlink(missing_ok=True)
                self._retire(Manifest())
        deadline = time.monotonic() + WAIT_FOR_READERS_SECONDS
        while True:
            with self._lock:
                are_gone = self._remove_retired(Manifest.read(self.folder))
            if are_gone or time.monotonic() > deadline:
                return are_gone
            time.sleep(0.05)

    def _changes_since(self, old: Manifest) -> QuerySet[Change]:
        numbers = {"number__gt": old.version, "number__lte": self._ledger.version}
        batches = Batch.objects.filter(hospital_id=self._ledger.hospital_id, **numbers)
        return Change.objects.made_by(batches)

    def _refresh(self, progress: Progress, build: Mapper) -> Manifest:
        folder, ledger = self.folder, self._ledger
        folder.mkdir(exist_ok=True)
        old = self._manifest.to_build_on(ledger, self._grading)
        new = Manifest(FORMAT, ledger.version, str(ledger.committed_at), self._grading)
        new.parts = [dict(part) for part in old.parts]
        changes = self._changes_since(old).values_list("patient_id", flat=True)
        changed, erased = set(changes), set(changes.filter(batch__kind=Batch.Kind.ERASURE))
        shares = _share_out(new.parts, sorted(changed.union(old.recent_patients)))

        # The parts with the most changes are rewritten, until the rest are few enough to wait.
        rewrites = []
        for index, ids in sorted(shares.items(), key=lambda share: len(share[1])):
            part = new.parts[index]
            if part["name"] and erased.isdisjoint(ids) and len(new.recent_patients) + len(ids) <= MOST_RECENT:
                new.recent_patients += ids
            else:
                rewrites.append(_Rewrite(part["name"], uuid4().hex, ids, ids))
                part["name"] = rewrites[-1].name
        if new.recent_patients:
            new.recent = uuid4().hex
            dropped = set(old.recent_patients) - (set(new.recent_patients) - changed)
            added = changed.intersection(new.recent_patients)
            rewrites.append(_Rewrite(old.recent, new.recent, sorted(dropped), sorted(added)))
        try:
            self._carry_out(rewrites, progress, build)
            for file in (f"{name}.{table}" for name in new.names for table in SCHEMAS):
                new.checksums[file] = old.checksums.get(file) or checksum_of(folder / file)
            new.write(folder)
        except BaseException:  # Half-written parts would take the last room of a full disk.
            for rewrite in rewrites:
                for part_file in folder.glob(f"{rewrite.name}.*"):
                    part_file.unlink()
            raise
        self._retire(new)
        self._remove_retired(new)
        return new

    def _retire(self, new: Manifest) -> None:
        """Stamps the time on the files that `new` replaces. Earlier readers may still use them."""
        now, old = time.time_ns(), self._manifest.checksums
        for file in self.folder.iterdir():
            # A damaged manifest no longer says which files were its own.
            if file.name not in new.checksums and (file.name in old or not old):
                os.utime(file, ns=(now, now))

    def _remove_retired(self, current: Manifest) -> bool:
        """False if a reader keeps any."""
        began = earliest_reader(self._ledger.hospital_id)
        kept = {FILE_NAME, *current.checksums}
        retired = [file for file in self.folder.iterdir() if file.name not in kept]
        unread = [file for file in retired if file.stat().st_mtime_ns < began]
        for file in unread:
            file.unlink()
        return unread == retired

    def _carry_out(self, rewrites: list[_Rewrite], progress: Progress, build: Mapper) -> None:
        read = self._reader(self._ledger.version)
        chunks = [list(in_chunks(rewrite.added, PATIENTS_PER_PIECE)) for rewrite in rewrites]
        pieces, total, done = build(read, chain(*chunks)), sum(map(len, chunks)), 0
        for rewrite, own in zip(rewrites, chunks, strict=True):
            tables = []
            for _ in own:
                progress(done / total)
                self._progress_file.write_text(str(done / total))
                tables.append(next(pieces))
                done += 1
            _write_part(self.folder, rewrite, tables)


def forget_patients(hospital_id: int, catalogue: Catalogue) -> bool:
    """After an erasure: rewrite this machine's snapshots now, and drop replaced parts and other caches.

    False if a long query still reads a replaced part.
    """
    _remove(cache_folder(None))
    ledger, are_gone = Ledger.objects.get(hospital_id=hospital_id), True
    for folder in [path for path in cache_folder(hospital_id).iterdir() if path.is_dir()]:
        if folder.name in ("live", "verified"):
            are_gone &= HospitalFiles(ledger, folder.name == "verified", catalogue).forget_erased()
        else:
            _remove(folder)
    return are_gone


def _remove(folder: Path) -> None:
    """What is in it. Others may be writing there, or removing the same files."""
    for path in folder.rglob("*"):
        if not path.is_dir():
            path.unlink(missing_ok=True)


def forget_erased_patients() -> None:
    """The same for erasures that another machine carried out, or that had to leave files to a reader."""
    for erasure in (
        Batch.objects.filter(kind=Batch.Kind.ERASURE).values("hospital_id").annotate(last=Max("pk"))
    ):
        handled = cache_folder(erasure["hospital_id"]) / "last-erasure"
        is_due = not handled.exists() or handled.read_text(errors="replace") != str(erasure["last"])
        if is_due and forget_patients(erasure["hospital_id"], current_catalogue(erasure["hospital_id"])):
            handled.write_text(str(erasure["last"]))


def _share_out(parts: list[dict[str, Any]], patient_ids: list[int]) -> dict[int, list[int]]:
    """Each part's changed patients. New patients fill the last part, and then start another."""
    shares, start = {}, 0
    for index, part in enumerate(parts):
        end = bisect_right(patient_ids, part["last"])
        shares[index], start = patient_ids[start:end], end
    while start < len(patient_ids):
        if not parts or parts[-1]["size"] >= PATIENTS_PER_PART:
            parts.append({"name": "", "size": 0})
        new = patient_ids[start : start + PATIENTS_PER_PART - parts[-1]["size"]]
        parts[-1] |= {"last": new[-1], "size": parts[-1]["size"] + len(new)}
        shares.setdefault(len(parts) - 1, []).extend(new)
        start += len(new)
    return {index: ids for index, ids in shares.items() if ids}


def _write_part(folder: Path, rewrite: _Rewrite, pieces: list[dict[str, pa.Table]]) -> None:
    old_name, name, dropped, _ = rewrite
    for table in SCHEMAS:
        rows = [piece[table] for piece in pieces]
        if old_name:
            old = pq.ParquetFile(folder / f"{old_name}.{table}", pre_buffer=False).read(use_threads=False)
            rows.append(old.filter(pc.invert(pc.is_in(old["patient"], pa.array(dropped, pa.int64())))))
        # Facts lie together by variable, so a chart of one variable skips the other row groups.
        order = ["variable", "patient"] if table == "facts" else ["patient"]
        ordered = pa.concat_tables(rows).sort_by([(column, "ascending") for column in order])
        pq.write_table(ordered, folder / f"{name}.{table}", row_group_size=32_768)
