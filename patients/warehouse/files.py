"""Snapshots on disk: Parquet parts per hospital, rewritten only where patients changed. A cache."""

import json
import shutil
import time
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from django.conf import settings
from django.db.models import Max
from filelock import FileLock

from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Batch, Change, Ledger
from patients.records.reading import in_chunks, read_records
from patients.warehouse.tables import FORMAT, SCHEMAS, grading_of, tables_of

PATIENTS_PER_PART = 10_000
# Up to this many changed patients wait in one small part, so that a save rewrites no large one.
MOST_RECENT = 1000
# A replaced part stays this long, for queries that are still reading it.
GRACE_SECONDS = 600

Progress = Callable[[float], object]


@dataclass
class Manifest:
    format: int = FORMAT
    version: int = 0
    committed_at: str = ""
    grading: dict[str, Any] = field(default_factory=dict)
    # In order of patient id: each part's "name", the "last" id that it covers, and its "size".
    parts: list[dict[str, Any]] = field(default_factory=list)
    # The part that holds these patients' rows. Their rows in the other parts no longer count.
    recent: str = ""
    recent_patients: list[int] = field(default_factory=list)

    @property
    def names(self) -> set[str]:
        return {self.recent, *(part["name"] for part in self.parts)} - {""}


class Parts(NamedTuple):
    """Each path, with a table's name as suffix, is a file."""

    settled: list[Path]
    recent: list[Path]
    recent_patients: list[int]


def cache_folder(hospital_id: int | None) -> Path:
    """Where anything derived from a hospital's patients is cached, so that an erasure finds it."""
    folder = settings.SNAPSHOT_ROOT / str(hospital_id or "all")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def current_parts(ledger: Ledger, verified: bool, catalogue: Catalogue, progress: Progress) -> Parts:
    """Bring a hospital's snapshot up to its ledger."""
    folder = cache_folder(ledger.hospital_id) / ("verified" if verified else "live")
    grading = {variable.key: grading_of(variable) for variable in catalogue.recordable}
    manifest = _read_manifest(folder)
    if not _is_current(manifest, ledger, grading):
        with FileLock(folder.with_suffix(".lock")):
            ledger.refresh_from_db()
            manifest = _read_manifest(folder)
            if not _is_current(manifest, ledger, grading):
                manifest = _refresh(folder, manifest, ledger, verified, catalogue, grading, progress)
    recent = [folder / manifest.recent] if manifest.recent else []
    return Parts([folder / part["name"] for part in manifest.parts], recent, manifest.recent_patients)


def forget_patients(hospital_id: int, catalogue: Catalogue) -> None:
    """After an erasure: rewrite this machine's snapshots now, and drop replaced parts and other caches."""
    shutil.rmtree(cache_folder(None), ignore_errors=True)
    ledger = Ledger.objects.get(hospital_id=hospital_id)
    for folder in [path for path in cache_folder(hospital_id).iterdir() if path.is_dir()]:
        if folder.name in ("live", "verified"):
            current_parts(ledger, folder.name == "verified", catalogue, lambda share: None)
            with FileLock(folder.with_suffix(".lock")):
                _remove_replaced_parts(folder, _read_manifest(folder), after_seconds=0)
        else:
            shutil.rmtree(folder)


def forget_erased_patients() -> None:
    """The same for erasures that another machine carried out."""
    for erasure in (
        Batch.objects.filter(kind=Batch.Kind.ERASURE).values("hospital_id").annotate(last=Max("pk"))
    ):
        handled = cache_folder(erasure["hospital_id"]) / "last-erasure"
        if not handled.exists() or handled.read_text() != str(erasure["last"]):
            forget_patients(erasure["hospital_id"], current_catalogue())
            handled.write_text(str(erasure["last"]))


def _read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest(**json.loads((folder / "manifest.json").read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return Manifest()


def _is_current(manifest: Manifest, ledger: Ledger, grading: dict[str, Any]) -> bool:
    stored = (manifest.format, manifest.version, manifest.committed_at, manifest.grading)
    return stored == (FORMAT, ledger.version, str(ledger.committed_at), grading)


def _can_build_on(manifest: Manifest, ledger: Ledger, grading: dict[str, Any]) -> bool:
    # The commit's time tells this database from a restored one that reached the same number.
    batch = Batch.objects.filter(hospital_id=ledger.hospital_id, number=manifest.version).first()
    is_same_past = batch is not None and str(batch.written_at) == manifest.committed_at
    return (
        is_same_past
        and manifest.format == FORMAT
        and all(grading.get(k) == v for k, v in manifest.grading.items())
    )


def _refresh(
    folder: Path,
    old: Manifest,
    ledger: Ledger,
    verified: bool,
    catalogue: Catalogue,
    grading: dict[str, Any],
    progress: Progress,
) -> Manifest:
    folder.mkdir(exist_ok=True)
    replaced = old.names
    if not _can_build_on(old, ledger, grading):
        old = Manifest()
    new = Manifest(FORMAT, ledger.version, str(ledger.committed_at), grading, old.parts)
    batches = Batch.objects.filter(
        hospital_id=ledger.hospital_id, number__gt=old.version, number__lte=new.version
    )
    changed = set(Change.objects.filter(batch__in=batches).values_list("patient_id", flat=True))
    erasures = Change.objects.filter(batch__in=batches.filter(kind=Batch.Kind.ERASURE))
    erased = set(erasures.values_list("patient_id", flat=True))
    shares = _share_out(new.parts, sorted(changed.union(old.recent_patients)))
    total, done = sum(map(len, shares.values())), 0

    def rewrite(name: str, dropped: list[int], added: list[int]) -> str:
        nonlocal done
        pieces = []
        for ids in in_chunks(added):
            progress(done / total)
            records = read_records(ids, version=new.version, verified=verified)
            pieces.append(tables_of(records, ledger.hospital_id, catalogue))
            done += len(ids)
        return _write_part(folder, name, dropped, pieces)

    # The parts with the most changes are rewritten, until the rest are few enough to wait.
    for index, ids in sorted(shares.items(), key=lambda share: len(share[1])):
        part = new.parts[index]
        if part["name"] and erased.isdisjoint(ids) and len(new.recent_patients) + len(ids) <= MOST_RECENT:
            new.recent_patients += ids
        else:
            part["name"] = rewrite(part["name"], ids, ids)
    if new.recent_patients:
        unchanged = set(new.recent_patients) - changed
        new.recent = rewrite(
            old.recent,
            sorted(set(old.recent_patients) - unchanged),
            sorted(changed.intersection(new.recent_patients)),
        )

    (folder / "manifest.new").write_text(json.dumps(asdict(new)))
    (folder / "manifest.new").replace(folder / "manifest.json")
    for name in replaced - new.names:
        for file in folder.glob(f"{name}.*"):
            file.touch()
    _remove_replaced_parts(folder, new, GRACE_SECONDS)
    return new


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


def _write_part(folder: Path, old_name: str, dropped: list[int], pieces: list[dict[str, pa.Table]]) -> str:
    name = uuid4().hex
    for table in SCHEMAS:
        rows = [piece[table] for piece in pieces]
        if old_name:
            old = pq.ParquetFile(folder / f"{old_name}.{table}").read()
            rows.append(old.filter(pc.invert(pc.is_in(old["patient"], pa.array(dropped, pa.int64())))))
        # Facts lie together by variable, so a chart of one variable skips the other row groups.
        order = ["variable", "patient"] if table == "facts" else ["patient"]
        ordered = pa.concat_tables(rows).sort_by([(column, "ascending") for column in order])
        pq.write_table(ordered, folder / f"{name}.{table}", row_group_size=32_768)
    return name


def _remove_replaced_parts(folder: Path, manifest: Manifest, after_seconds: float) -> None:
    kept = {"manifest", *manifest.names}
    for file in folder.iterdir():
        if file.stem not in kept and file.stat().st_mtime <= time.time() - after_seconds:
            file.unlink()
