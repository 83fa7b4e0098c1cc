"""Bringing the database up to this release, and telling whether anything else has it open."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from core.errors import UserError
from patients.models import Variable

_POSTGRES_LOCK = 0xCA2D10


@contextmanager
def schema_lock() -> Iterator[None]:
    """Of the processes that start together, on any machines, one migrates and the others wait."""
    if connection.vendor != "postgresql":
        with FileLock(settings.HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_POSTGRES_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_POSTGRES_LOCK])


def check_encoding() -> None:
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        cursor.execute("SHOW server_encoding")
        (encoding,) = cursor.fetchone()
    if encoding != "UTF8":
        raise UserError(
            f"The database's encoding is {encoding}, which cannot hold every name. Make one with `createdb "
            "--encoding UTF8 --locale C.UTF-8 --template template0`, and copy any data into it with pg_dump."
        )


def migrate(*, even_if_current: bool = False) -> None:
    """Migrating also adds the variables and starter models that this release brings."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    apps = {app for app, _ in loader.applied_migrations}
    if apps - loader.migrated_apps and "patients" not in apps:
        raise UserError("This database holds another program's tables. Give CardioMine one of its own.")
    if set(loader.applied_migrations) - known_migrations(executor):
        raise UserError("A later version of CardioMine has used this database. Install that version.")
    if even_if_current or executor.migration_plan(loader.graph.leaf_nodes()) or not Variable.objects.exists():
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def known_migrations(executor: MigrationExecutor) -> set[tuple[str, str]]:
    on_disk = executor.loader.disk_migrations
    return {*on_disk, *(replaced for migration in on_disk.values() for replaced in migration.replaces)}


def is_in_use() -> bool:
    if connection.vendor == "sqlite":
        connection.close()
        return is_file_in_use(Path(connection.settings_dict["NAME"]))
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
        return cursor.fetchone() is not None


def is_file_in_use(database: Path) -> bool:
    with closing(sqlite3.connect(database)) as probe:
        probe.execute("PRAGMA schema_version")
    # SQLite removes this file when the last process closes the database.
    return Path(f"{database}-wal").exists()
