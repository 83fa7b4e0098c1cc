"""What the demo sets going once its records are in, so that every page has something to show."""

from collections.abc import Callable
from typing import NamedTuple

from hospitals.gate import Gate
from hospitals.models import Hospital


class Cast(NamedTuple):
    site_admin: Gate
    doctors: dict[Hospital, Gate]  # Those who can sign in; the largest hospital comes first.
    practice: Hospital


# Each queues jobs for the worker and returns at once. They run in this order, on the first start only.
FIRST_JOBS: list[Callable[[Cast], object]] = []
