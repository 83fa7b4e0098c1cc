"""Keeps each hospital's snapshot as Parquet files, and rewrites the parts whose patients changed."""

import shutil
import time
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from django.conf import settings
from django.db.models import Max, QuerySet
from filelock import FileLock

from core.bulk_sql import in_chunks
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Batch, Change, Ledger
from patients.records.read import read_records
from patients.warehouse.manifest import Manifest
from patients.warehouse.refresh import Mapper
from patients.warehouse.tables import FORMAT, SCHEMAS, grading_of, tables_of

PATIENTS_PER_PART, PATIENTS_PER_PIECE = 10_000, 2_000
# Up to this many changed patients wait in one small part, so that a save rewrites no large one.
MOST_RECENT = 1000
# A replaced part stays this long, for queries that are still reading it.
GRACE_SECONDS = 600

Progress = Callable[[float], object]


class Parts(NamedTuple):
    """Each path, with a table's name as suffix, is a file."""

    settled: list[Path]
    recent: list[Path]
    recent_patients: list[int]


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
        self._ledger, self._verified, self._catalogue = ledger, verified, catalogue
        self._grading = {variable.key: grading_of(variable) for variable in catalogue.recordable}
        self.folder = cache_folder(ledger.hospital_id) / ("verified" if verified else "live")
        self._lock = FileLock(self.folder.with_suffix(".lock"))
        self._progress_file = self.folder.with_suffix(".progress")
        self._manifest = Manifest.read(self.folder)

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
            return float(self._progress_file.read_text())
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
        return Parts(settled, recent, manifest.recent_patients)

    def drop_replaced_parts(self) -> None:
        with self._lock:
            _remove_replaced_parts(self.folder, Manifest.read(self.folder), after_seconds=0)

    def _changes_since(self, old: Manifest) -> QuerySet[Change]:
        numbers = {"number__gt": old.version, "number__lte": self._ledger.version}
        batches = Batch.objects.filter(hospital_id=self._ledger.hospital_id, **numbers)
        return Change.objects.filter(batch__in=batches)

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
        self._carry_out(rewrites, progress, build)

        new.write(folder)
        for name in self._manifest.names - new.names:
            for file in folder.glob(f"{name}.*"):
                file.touch()
        _remove_replaced_parts(folder, new, GRACE_SECONDS)
        return new

    def _carry_out(self, rewrites: list[_Rewrite], progress: Progress, build: Mapper) -> None:
        ledger = self._ledger
        read = partial(_read_tables, ledger.hospital_id, ledger.version, self._verified, self._catalogue)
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


def forget_patients(hospital_id: int, catalogue: Catalogue) -> None:
    """After an erasure: rewrite this machine's snapshots now, and drop replaced parts and other caches."""
    shutil.rmtree(cache_folder(None), ignore_errors=True)
    ledger = Ledger.objects.get(hospital_id=hospital_id)
    for folder in [path for path in cache_folder(hospital_id).iterdir() if path.is_dir()]:
        if folder.name in ("live", "verified"):
            files = HospitalFiles(ledger, folder.name == "verified", catalogue)
            files.current_parts()
            files.drop_replaced_parts()
        else:
            shutil.rmtree(folder)


def forget_erased_patients() -> None:
    """The same for erasures that another machine carried out."""
    for erasure in (
        Batch.objects.filter(kind=Batch.Kind.ERASURE).values("hospital_id").annotate(last=Max("pk"))
    ):
        handled = cache_folder(erasure["hospital_id"]) / "last-erasure"
        if not handled.exists() or handled.read_text() != str(erasure["last"]):
            forget_patients(erasure["hospital_id"], current_catalogue(erasure["hospital_id"]))
            handled.write_text(str(erasure["last"]))


def _read_tables(
    hospital_id: int, version: int, verified: bool, catalogue: Catalogue, ids: list[int]
) -> dict[str, pa.Table]:
    return tables_of(read_records(ids, version=version, verified=verified), hospital_id, catalogue)


def _share_out(parts: list[dict[str, Any]], patient_ids: list[int]) -> dict[int, list[int]]:
    """Each part's changed patients. New patients fill the last part, and then start another."""
    shares: dict[int, list[int]] = {}
    for patient_id in patient_ids:
        if not parts or patient_id > parts[-1]["last"]:
            if not parts or parts[-1]["size"] >= PATIENTS_PER_PART:
                parts.append({"name": "", "size": 0})
            parts[-1] |= {"last": patient_id, "size": parts[-1]["size"] + 1}
        shares.setdefault(bisect_left(parts, patient_id, key=lambda part: part["last"]), []).append(
            patient_id
        )
    return shares


def _write_part(folder: Path, rewrite: _Rewrite, pieces: list[dict[str, pa.Table]]) -> None:
    old_name, name, dropped, _ = rewrite
    for table in SCHEMAS:
        rows = [piece[table] for piece in pieces]
        if old_name:
            old = pq.ParquetFile(folder / f"{old_name}.{table}").read()
            rows.append(old.filter(pc.invert(pc.is_in(old["patient"], pa.array(dropped, pa.int64())))))
        # Facts lie together by variable, so a chart of one variable skips the other row groups.
        order = ["variable", "patient"] if table == "facts" else ["patient"]
        ordered = pa.concat_tables(rows).sort_by([(column, "ascending") for column in order])
        pq.write_table(ordered, folder / f"{name}.{table}", row_group_size=32_768)


def _remove_replaced_parts(folder: Path, manifest: Manifest, after_seconds: float) -> None:
    kept = {"manifest", *manifest.names}
    for file in folder.iterdir():
        if file.stem not in kept and file.stat().st_mtime <= time.time() - after_seconds:
            file.unlink()
