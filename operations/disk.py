"""Watches the data folder's disk, and keeps pages readable when it fills.

Reading writes too: an audit entry, a session's clock, a snapshot. So a reserve file holds some room back,
and is deleted when the disk is full.
"""

import os
import shutil
from contextlib import suppress
from typing import NamedTuple

from django.conf import settings
from django.contrib.sessions.backends.base import UpdateError
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

MB = 2**20
WARNING_BYTES, RESERVE_BYTES = 1024 * MB, 32 * MB


class Space(NamedTuple):
    free: int
    warning: int  # With less than this free, the health check fails.
    reserve: int


def space() -> Space:
    usage = shutil.disk_usage(settings.HOME)
    return Space(usage.free, min(WARNING_BYTES, usage.total // 10), min(RESERVE_BYTES, usage.total // 25))


def has_room() -> bool:
    now = space()
    return now.free >= now.warning


def release_reserve_if_full() -> bool:
    """Whether the disk is as good as full."""
    now = space()
    if is_full := now.free < now.reserve // 2:
        (settings.HOME / "disk.reserve").unlink(missing_ok=True)
    return is_full


def keep_reserve() -> None:
    now, reserve = space(), settings.HOME / "disk.reserve"
    if release_reserve_if_full() or now.free < now.warning + now.reserve:
        return
    if not reserve.exists() or reserve.stat().st_size < now.reserve:
        reserve.write_bytes(os.urandom(now.reserve))  # Some file systems would compress zeros away.


class KeepReading(MiddlewareMixin):
    """Belongs just inside the session middleware."""

    def process_request(self, request: HttpRequest) -> None:
        release_reserve_if_full()

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if request.method in ("GET", "HEAD") and request.session.modified and release_reserve_if_full():
            # A page that was read is worth more than the time of that reading.
            request.session.modified = False
            with suppress(DatabaseError, UpdateError):
                request.session.save()
                request.session.modified = True
        return response
