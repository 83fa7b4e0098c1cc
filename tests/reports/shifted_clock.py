"""The product's settings, for processes whose clock a test sets: a file holds its offset in seconds."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.utils import timezone

from config.settings import *  # noqa: F403


def _now():
    return datetime.now(UTC) + timedelta(seconds=float(Path(os.environ["CLOCK_OFFSET_FILE"]).read_text()))


timezone.now = _now
