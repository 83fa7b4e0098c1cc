"""Finds what one sender has said under an id, for a deletion, which names no patient.

Senders reuse each other's ids, so each feed counts as one sender, and all imported files as another.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Q

from core.bulk_sql import in_chunks
from hospitals.models import Hospital
from patients.exchange.identity import Number, Person
from patients.exchange.messages.log import read_log
from patients.exchange.messages.message import Item
from patients.models import Delivery, Patient
from patients.records.read import PATIENTS_PER_QUERY

_KEY = re.compile(r'\{"key": ?"([^"]*)"')
_MOST_FILTERS = 50


def resource_of(key: str) -> str:
    """The resource that a statement's key belongs to: "Encounter/1" of "Encounter/1#diagnosis"."""
    return key.partition("#")[0].removesuffix("/presentedForm")


class Sent:
    def __init__(self, hospital: Hospital, feed_id: int | None = None) -> None:
        self._hospital, self._feed_id = hospital, feed_id
        self._items: dict[str, list[Item]] = {}

    def under(self, resource: str) -> list[Item]:
        self.look_up([resource])
        return self._items[resource]

    def look_up(self, resources: Iterable[str]) -> None:
        """Ask for many at once: deletions are too rare for an index, so each call reads the sender's log."""
        if wanted := set(resources) - self._items.keys():
            self._items |= {resource: [] for resource in wanted}
            for item in self._find(wanted):
                self._items[resource_of(item.statement.key)].append(item)

    def _find(self, resources: Collection[str]) -> list[Item]:
        is_own = Q(feed_id=self._feed_id)
        deliveries = Delivery.objects.filter(
            is_own, patient__hospital=self._hospital, patient__state=Patient.State.ACTIVE
        ).exclude(batch__undone_by__number__gt=0)
        if len(resources) <= _MOST_FILTERS:
            mentions = (Q(statements__contains=json.dumps(each)[:-1]) for each in resources)
            deliveries = deliveries.filter(Q(*mentions, _connector=Q.OR))
        people: dict[int, Person] = {}
        held: dict[int, set[str]] = defaultdict(set)
        rows = deliveries.values_list("patient_id", "patient__record_number", "statements")
        for patient_id, number, statements in rows.iterator(chunk_size=200):
            if own := [each for each in map(resource_of, _KEY.findall(statements)) if each in resources]:
                people[patient_id] = Person((Number(number),), ())
                held[patient_id].update(own)
        return [
            Item(0, people[patient_id], statement)
            for ids in in_chunks(sorted(people), PATIENTS_PER_QUERY)
            for patient_id, log in read_log(ids).items()
            for statement in log
            if resource_of(statement.key) in held[patient_id]
        ]
