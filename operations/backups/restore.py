"""Restore: build the tables as they were, fill them, and migrate on to this release."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.utils import timezone

from core.bulk_sql import insert_rows
from core.errors import UserError
from jobs.scratch import scratch_folder
from operations.backups.archive import (
    SECRET_KEY,
    Manifest,
    Table,
    checked_archive,
    continue_after,
    is_plain,
    member_of,
)
from operations.backups.create import holds_data, write_archive
from operations.backups.encryption import Key, add_keys, current_key
from operations.backups.journal import Journal, finish_restore
from operations.backups.withdrawals import Withdrawals, find_withdrawals
from operations.database import (
    check_encoding,
    is_file_in_use,
    is_in_use,
    known_migrations,
    migrate,
    schema_lock,
)
from operations.stored_tables import start_from_stored_tables


def restore_backup(
    path: Path, *, replace: bool, backup_keys: Sequence[Key] = ()
) -> tuple[Manifest, Path | None]:
    """Also gives the backup of what was replaced, if anything was."""
    with checked_archive(path, backup_keys) as (archive, manifest), schema_lock():
        check_encoding()
        finish_restore()
        keys = archive.read(SECRET_KEY).decode()
        _check_fit(path, manifest, keys)
        _check_room(replace)
        if backup_keys:  # On a new machine, later backups then need the key that is already kept.
            add_keys(backup_keys)
        replaced = _save_present_data()
        is_same_registry = replaced and not _own_keys().isdisjoint(keys.splitlines())
        journal = Journal(manifest.taken_at, _withdrawals() if is_same_registry else None)
        with _empty_database():
            tables = _build_tables(manifest)
            with transaction.atomic():
                for label, table in manifest.tables.items():
                    _fill(tables.get_model(label), archive, table)
            journal.write()
            journal.set_keys_aside(keys)
        finish_restore()
    return manifest, replaced


def _withdrawals() -> Withdrawals:
    last_restore = Journal.read()
    return find_withdrawals(last_restore.withdrawals if last_restore else None)


def _own_keys() -> set[str]:
    return {settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS}


def _check_fit(path: Path, manifest: Manifest, keys: str) -> None:
    if {(app, name) for app, name in manifest.migrations} - known_migrations(MigrationExecutor(connection)):
        raise UserError(
            f"A later version of CardioMine ({manifest.program_version}) made {path}. Install it."
        )
    if settings.IS_DEMO and not manifest.is_demo:
        raise UserError("This data folder is the demo's, which has no second factor. Choose another.")
    if settings.SECRET_KEY_IS_FROM_ENVIRONMENT and set(keys.splitlines()) - _own_keys():
        raise UserError(
            f"SECRET_KEY is not this backup's key. Unset it, or set it to the archive's {SECRET_KEY}."
        )


def _check_room(replace: bool) -> None:
    if not connection.introspection.table_names():
        return
    migrate()
    if holds_data() and not replace:
        raise UserError("This installation already holds data. Add --replace to overwrite it.")
    if is_in_use():
        raise UserError("The database is in use. Stop CardioMine's server, workers and scheduler first.")


def _save_present_data() -> Path | None:
    if not (connection.introspection.table_names() and holds_data()):
        return None
    kept = settings.HOME / f"before-restore-{timezone.now():%Y%m%d-%H%M%S}.zip"
    write_archive(kept, current_key())
    return kept


@contextmanager
def _empty_database() -> Iterator[None]:
    """It takes the place of the present one only if the block succeeds."""
    if connection.vendor == "postgresql":
        ours = {*connection.introspection.django_table_names(), "django_migrations"}
        names = map(connection.ops.quote_name, [*ours, settings.SHARED_CACHE_TABLE])
        with transaction.atomic():
            connection.cursor().execute(f"DROP TABLE IF EXISTS {', '.join(names)} CASCADE")
            yield
        return
    present = Path(connection.settings_dict["NAME"])
    scratch = present.with_name(f"{present.name}.restoring")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    connection.close()
    connection.settings_dict["NAME"] = str(scratch / present.name)
    try:
        yield
        # Closing would do the same, but is silent if the disk fills.
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.close()
        (scratch / present.name).replace(present)
    finally:
        connection.close()
        connection.settings_dict["NAME"] = str(present)
        shutil.rmtree(scratch)


def _build_tables(manifest: Manifest) -> Any:
    """Gives the models as they were when the backup was taken."""
    applied = {(app, name) for app, name in manifest.migrations}
    start_from_stored_tables(only_within=applied)
    executor = MigrationExecutor(connection)
    wanted = applied - set(executor.loader.applied_migrations)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    plan = [step for step in everything if (step[0].app_label, step[0].name) in wanted]
    models = executor.migrate([], plan).apps
    if connection.vendor == "postgresql":
        # A migration may have changed this for the transaction, and the tables are filled in any order.
        connection.cursor().execute("SET CONSTRAINTS ALL DEFERRED")
    return models


def _fill(model: type[Model], archive: zipfile.ZipFile, table: Table) -> None:
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    fields = [by_name[column] for column in table["columns"]]
    to_convert = [(position, field) for position, field in enumerate(fields) if not is_plain(field)]

    def read() -> Iterator[list[Any]]:
        with archive.open(member_of(model._meta.label_lower)) as member:
            while lines := member.read(2**18) + member.readline():
                for row in json.loads(b"[%s]" % lines.rstrip().replace(b"\n", b",")):
                    for position, field in to_convert:
                        row[position] = field.get_db_prep_save(field.to_python(row[position]), connection)
                    yield row

    insert_rows(model, [str(field.column) for field in fields], read())
    if model._base_manager.count() != table["rows"]:
        raise UserError(f"The backup is damaged: {model._meta.label_lower} lacks rows. Nothing was changed.")
    if table["last_id"]:
        continue_after(model, table["last_id"])


def move_from_sqlite(embedded: Path) -> Path:
    """Copy the embedded database into PostgreSQL, and return the name under which it is set aside."""
    if holds_data():
        raise UserError("The PostgreSQL database already holds a registry. Name an empty one.")
    if is_file_in_use(embedded):
        raise UserError("CardioMine is still running, and later saves would be left behind. Stop it first.")
    with scratch_folder() as scratch:
        archive = Path(scratch, "move.zip")
        command = [sys.executable, "-P", "-m", "config", "backup", "--unencrypted", str(archive)]
        if subprocess.call(command, env=os.environ | {"DATABASE_URL": ""}, stdout=subprocess.DEVNULL):
            raise SystemExit(1)
        restore_backup(archive, replace=False)
    is_file_in_use(embedded)  # Folds SQLite's log into the file.
    # Under its old name, it would take saves whenever somebody forgot DATABASE_URL.
    return embedded.rename(settings.MOVED_DATABASE)
