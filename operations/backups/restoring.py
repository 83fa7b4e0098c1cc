"""Restore: build the tables as they were, fill them, and migrate on to this release."""

import json
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.utils import timezone

from accounts.models import User
from hospitals.models import Hospital
from jobs.errors import UserError
from jobs.models import Worker
from operations.backups.archive import SECRET_KEY, Manifest, checked_archive, is_plain, member_of
from operations.backups.taking import take_backup
from operations.schema import migrate, schema_lock
from patients.records.rows import insert_rows


def restore_backup(path: Path, *, replace: bool) -> tuple[Manifest, Path | None]:
    """Also gives the backup of what was replaced, if anything was."""
    with checked_archive(path) as (archive, manifest), schema_lock():
        if not set(map(tuple, manifest.migrations)) <= set(
            MigrationExecutor(connection).loader.disk_migrations
        ):
            raise UserError(
                f"A later version of CardioMine ({manifest.program_version}) made {path}. Install it."
            )
        if settings.IS_DEMO and not manifest.is_demo:
            raise UserError("This data folder is the demo's, which has no second factor. Choose another.")
        key = archive.read(SECRET_KEY).decode()
        if settings.SECRET_KEY_IS_FROM_ENVIRONMENT and key not in [
            settings.SECRET_KEY,
            *settings.SECRET_KEY_FALLBACKS,
        ]:
            raise UserError(
                f"SECRET_KEY is not this backup's key. Set it to the {SECRET_KEY} in the archive."
            )
        replaced = _make_room(replace)
        _drop_everything()
        state = _build_tables(manifest)
        with transaction.atomic(), connection.cursor() as cursor:
            models = [state.apps.get_model(label) for label in manifest.tables]
            for model in models:
                _fill(model, archive, **manifest.tables[model._meta.label_lower])
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)
        (settings.HOME / SECRET_KEY).touch(mode=0o600)
        (settings.HOME / SECRET_KEY).write_text(key)
        shutil.rmtree(settings.SNAPSHOT_ROOT, ignore_errors=True)
        migrate()
    return manifest, replaced


def _make_room(replace: bool) -> Path | None:
    tables = connection.introspection.table_names()
    if tables and "django_migrations" not in tables:
        raise UserError("This database holds another program's tables. Give CardioMine one of its own.")
    if not tables:
        return None
    migrate()
    if not (User.objects.exists() or Hospital.objects.exists()):
        return None
    if not replace:
        raise UserError("This installation already holds data. Add --replace to overwrite it.")
    if Worker.objects.alive():
        raise UserError("CardioMine is running on this database. Stop its server and workers first.")
    kept = settings.HOME / f"before-restore-{timezone.now():%Y%m%d-%H%M%S}.zip"
    take_backup(kept)
    return kept


def _drop_everything() -> None:
    if connection.vendor == "sqlite":
        connection.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{connection.settings_dict['NAME']}{suffix}").unlink(missing_ok=True)
        return
    ours = {
        *connection.introspection.django_table_names(),
        "django_migrations",
        settings.CACHES["default"]["LOCATION"],
    }
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE IF EXISTS {', '.join(map(connection.ops.quote_name, ours))} CASCADE")


def _build_tables(manifest: Manifest) -> Any:
    executor = MigrationExecutor(connection)
    applied = {(app, name) for app, name in manifest.migrations}
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    plan = [
        (migration, False) for migration, _ in everything if (migration.app_label, migration.name) in applied
    ]
    return executor.migrate([], plan)


def _fill(model: type[Model], archive: zipfile.ZipFile, columns: list[str], rows: int) -> None:
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    fields = [by_name[column] for column in columns]
    to_convert = [(position, field) for position, field in enumerate(fields) if not is_plain(field)]

    def read() -> Iterator[list[Any]]:
        with archive.open(member_of(model._meta.label_lower)) as member:
            for line in member:
                row = json.loads(line)
                for position, field in to_convert:
                    row[position] = field.get_db_prep_save(field.to_python(row[position]), connection)
                yield row

    insert_rows(model, [str(field.column) for field in fields], read())
    if model._base_manager.count() != rows:
        raise UserError(
            f"The backup's {model._meta.label_lower} does not have the {rows:,} rows that it lists."
        )
