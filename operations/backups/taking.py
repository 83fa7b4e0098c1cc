"""One consistent backup, taken while doctors go on working."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils import timezone

from hospitals.audit import audit
from hospitals.gate import Gate
from operations.backups.archive import FORMAT, MANIFEST, SECRET_KEY, Manifest, is_plain, member_of, to_json
from operations.models import BackupTaken
from patients.records.reading import in_chunks

# Made again by migrating, or of no use after a restore.
_NOT_KEPT_APPS = {"auth", "contenttypes", "sessions"}
_NOT_KEPT = {"jobs.worker", "jobs.sharedsearch", "jobs.shard", "operations.rememberedanswer"}


def take_backup(path: Path) -> Manifest:
    unfinished = path.with_name(f"{path.name}.unfinished")
    unfinished.unlink(missing_ok=True)
    unfinished.touch(mode=0o600)
    try:
        with (
            zipfile.ZipFile(unfinished, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
            _one_moment(),
        ):
            migrations = sorted(map(list, MigrationRecorder(connection).applied_migrations()))
            tables = {model._meta.label_lower: _write_table(archive, model) for model in _kept_models()}
            taken_at = timezone.now().isoformat(timespec="seconds")
            manifest = Manifest(FORMAT, version("cardiomine"), taken_at, settings.IS_DEMO, migrations, tables)
            archive.writestr(SECRET_KEY, settings.SECRET_KEY)
            archive.writestr(MANIFEST, json.dumps(asdict(manifest), indent=1))
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    BackupTaken.objects.create(size=path.stat().st_size)
    audit(Gate.operator(), "backup.taken")
    return manifest


def _kept_models() -> list[type[Model]]:
    return [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.app_label not in _NOT_KEPT_APPS and model._meta.label_lower not in _NOT_KEPT
    ]


@contextmanager
def _one_moment() -> Iterator[None]:
    """Every read sees the same instant, and no writer waits."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield
        else:
            cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock.
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def _write_table(archive: zipfile.ZipFile, model: type[Model]) -> dict[str, Any]:
    fields = model._meta.concrete_fields
    columns, count = [field.attname for field in fields], 0
    at_once = 5000 if all(map(is_plain, fields)) else 20  # The others may hold documents.
    rows = model._base_manager.order_by().values_list(*columns).iterator(at_once)
    encode = json.JSONEncoder(default=to_json, separators=(",", ":")).encode
    with archive.open(member_of(model._meta.label_lower), "w", force_zip64=True) as member:
        for chunk in in_chunks(rows, at_once):
            member.write("".join(f"{encode(row)}\n" for row in chunk).encode())
            count += len(chunk)
    return {"columns": columns, "rows": count}
