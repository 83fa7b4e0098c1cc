"""The stored tables are what the migrations make. Run as a module, it stores them."""

import gc
import json
import os
import subprocess
import sys
import tempfile

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from config.commands.base import load_django
from operations.stored_tables import STORED_TABLES


def made_by_migrations(wanted=None):
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in everything if wanted is None or str(step[0]) in wanted]
    executor.migrate([], plan)
    with connection.cursor() as cursor:
        for table in set(connection.introspection.table_names()) - {"django_migrations"}:
            assert not cursor.execute(f'SELECT 1 FROM "{table}"').fetchone(), f"A migration fills {table}."
        cursor.execute("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%' ORDER BY type, name")
        statements = sorted((sql for (sql,) in cursor.fetchall()), key=lambda sql: "CREATE TABLE" not in sql)
    return {"migrations": sorted(str(migration) for migration, _ in plan), "statements": statements}


def test_the_stored_tables_are_those_that_the_migrations_make():
    checked = subprocess.run([sys.executable, "-m", __name__, "--check"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


if __name__ == "__main__":
    gc.disable()
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {
            "CARDIOMINE_HOME": home,
            "DATABASE_URL": "",
            "DJANGO_SETTINGS_MODULE": "config.settings",
        }
        load_django()
        if "--check" in sys.argv:
            stored = json.loads(STORED_TABLES.read_bytes())
            assert made_by_migrations(stored["migrations"]) == stored
        else:
            STORED_TABLES.write_text(json.dumps(made_by_migrations(), indent=0) + "\n")
