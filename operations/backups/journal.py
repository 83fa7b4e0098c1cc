"""Records what a restore has left to do, so that the next command finishes one that was interrupted.

The record enters the restored database in the same commit as the backup's rows. Its table is no model's,
because the tables are then those of the backup's release. It stays, to pass withdrawals to the next restore.
"""

import json
import shutil
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from django.conf import settings
from django.db import connection, transaction

from operations.backups.archive import SECRET_KEY
from operations.backups.durable import replacing
from operations.database import migrate

if TYPE_CHECKING:
    from operations.backups.withdrawals import Withdrawals

TABLE = "restore_journal"


@dataclass(frozen=True)
class Journal:
    taken_at: str  # Of the backup.
    withdrawals: "Withdrawals | None"
    id: str = field(default_factory=lambda: uuid4().hex)
    is_finished: bool = False

    @classmethod
    def read(cls) -> "Journal | None":
        if TABLE not in connection.introspection.table_names():
            return None
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT content FROM {TABLE}")
            return cls(**json.loads(cursor.fetchone()[0]))

    def write(self) -> None:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} (content text NOT NULL)")
            cursor.execute(f"DELETE FROM {TABLE}")
            cursor.execute(f"INSERT INTO {TABLE} VALUES (%s)", [json.dumps(asdict(self))])

    @property
    def waiting_keys(self) -> Path:
        """The backup's secret keys wait in the data folder, since the database must never hold them."""
        return settings.HOME / f"{SECRET_KEY}.{self.id}.restoring"

    def set_keys_aside(self, keys: str) -> None:
        with replacing(self.waiting_keys) as file:
            file.write(keys.encode())


def finish_restore() -> None:
    """Does whatever the latest restore has not done. Call it under the schema lock."""
    journal = Journal.read()
    if journal and journal.waiting_keys.exists():
        _take_keys(journal.waiting_keys)
    _remove_leftovers()
    if journal is None or journal.is_finished:
        return
    from operations.backups.withdrawals import withdraw_again  # Slow to load, and every command comes here.

    shutil.rmtree(settings.SNAPSHOT_ROOT, ignore_errors=True)
    migrate(even_if_current=True)
    if connection.vendor == "postgresql":  # Its planner knows nothing of the new rows yet.
        connection.cursor().execute("ANALYZE")
    with transaction.atomic():
        if journal.withdrawals:
            withdraw_again(journal.withdrawals, since=datetime.fromisoformat(journal.taken_at))
        replace(journal, is_finished=True).write()


def _take_keys(waiting: Path) -> None:
    key, *earlier = waiting.read_text().splitlines()
    waiting.replace(settings.HOME / SECRET_KEY)
    if not settings.SECRET_KEY_IS_FROM_ENVIRONMENT:  # This process read the file before it was replaced.
        settings.SECRET_KEY = key
        settings.SECRET_KEY_FALLBACKS = [*earlier, *settings.SECRET_KEY_FALLBACKS]


def _remove_leftovers() -> None:
    """Of a restore that was killed before it replaced anything. They may hold erased patients."""
    if connection.vendor == "sqlite":
        shutil.rmtree(f"{connection.settings_dict['NAME']}.restoring", ignore_errors=True)
    for pattern in (f"{SECRET_KEY}.*.restoring*", "before-restore-*.unfinished"):
        for file in settings.HOME.glob(pattern):
            file.unlink()
