"""Recognises a full disk or a lost database, and words it without quoting the exception."""

import errno

from django.db import InterfaceError, OperationalError

DATABASE_FAULTS = (OperationalError, InterfaceError)


def outage_in(fault: BaseException | None) -> str | None:
    """What to tell a user, if the disk or the database is the cause."""
    is_full = getattr(fault, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    # SQLite and DuckDB give no errno.
    if is_full or "disk is full" in str(fault) or "No space left on device" in str(fault):
        return "The server's disk is full. Ask the site admin to free some space, and try again."
    if isinstance(fault, DATABASE_FAULTS):
        return "The database could not be reached or written to. Try again in a minute."
    return None
