"""Django's SQLite backend, with writers that take turns.

SQLite keeps no queue: a writer that finds the database locked sleeps and tries again, so an import or a
feed that writes again at once can keep a doctor out for seconds. Here a writer waits for the database
while holding a turnstile, which the writer before it must pass to write again.
"""

import fcntl
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_TAKES_THE_LOCK = re.compile(r"\s*(BEGIN|INSERT|UPDATE|DELETE)\b", re.IGNORECASE)


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.execute_wrappers.append(self._in_turn)

    def _in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self.connection.in_transaction or not _TAKES_THE_LOCK.match(sql):
            return execute(sql, *rest)
        asked = time.monotonic()
        with Path(f"{self.settings_dict['NAME']}-turn").open("ab") as turnstile:
            # Not `filelock`, which sleeps and tries again as SQLite does.
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            try:
                if time.monotonic() - asked > self.settings_dict["OPTIONS"]["timeout"]:
                    raise OperationalError("database is locked")
                return execute(sql, *rest)
            finally:
                fcntl.flock(turnstile, fcntl.LOCK_UN)  # A child forked meanwhile keeps the file open.
