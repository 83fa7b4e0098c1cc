"""Starts an empty SQLite database from a stored copy of the tables, since migrating takes several seconds.

`stored_tables.json` holds what the migrations made, and their names. Those that came later run as usual, so
the copy need not be current. `python -m tests.operations.test_stored_tables` writes it afresh.
"""

import json
from collections.abc import Set
from pathlib import Path

from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder

STORED_TABLES = Path(__file__).with_suffix(".json")


def start_from_stored_tables(only_within: Set[tuple[str, str]] | None = None) -> None:
    """Does nothing to any other database, nor if the copy has a migration that is not `only_within`."""
    if connection.vendor != "sqlite" or connection.introspection.table_names():
        return
    stored, recorder = json.loads(STORED_TABLES.read_bytes()), MigrationRecorder(connection)
    migrations = [tuple(each.split(".")) for each in stored["migrations"]]
    if only_within is None or only_within >= set(migrations):
        with transaction.atomic(), connection.cursor() as cursor:
            for statement in stored["statements"]:
                cursor.execute(statement)
            recorder.migration_qs.bulk_create(
                recorder.Migration(app=app, name=name) for app, name in migrations
            )
