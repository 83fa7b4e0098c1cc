"""Remembers a folder's messages about people who are not enrolled, since nobody sends a file again.

They are in the listener's memory alone, so that neither the database nor a disk keeps anything of them.
"""

import time
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from core.bulk_sql import in_chunks
from patients.exchange.feeds.parts import Outcome, Part
from patients.exchange.limits import MEGABYTE
from patients.models import Patient, PatientNumber

REMEMBERED_SECONDS = 48 * 3600
MOST_BYTES = 200 * MEGABYTE


class Early(NamedTuple):
    came_at: float
    numbers: set[str]
    format: str
    content: bytes


class EarlyMessages:
    def __init__(self, hospital_id: int) -> None:
        self._hospital_id = hospital_id
        self._messages: deque[Early] = deque()

    def remember(self, parts: Iterable[Part]) -> None:
        self._messages += (
            Early(time.monotonic(), part.numbers, part.format, part.content)
            for part in parts
            if part.outcome == Outcome.NOT_ENROLLED
        )

    def take_enrolled(self) -> list[Early]:
        """Gives up those whose person has been enrolled since, and forgets the old ones."""
        messages, size = self._messages, sum(len(each.content) for each in self._messages)
        while messages and (size > MOST_BYTES or time.monotonic() - messages[0].came_at > REMEMBERED_SECONDS):
            size -= len(messages.popleft().content)
        enrolled: set[str] = set()
        patients = Patient.objects.committed().filter(hospital_id=self._hospital_id)
        other_numbers = PatientNumber.objects.filter(hospital_id=self._hospital_id)
        for some in in_chunks({number for each in messages for number in each.numbers}):
            enrolled.update(patients.filter(record_number__in=some).values_list("record_number", flat=True))
            enrolled.update(other_numbers.filter(value__in=some).values_list("value", flat=True))
        self._messages = deque(each for each in messages if not each.numbers & enrolled)
        return [each for each in messages if each.numbers & enrolled]
