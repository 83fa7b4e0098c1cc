"""Writes held messages. They are encrypted, and are found by keyed hashes of the numbers that they name."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from django.utils import timezone

from accounts.keys import cipher
from core.bulk_sql import insert_rows
from patients.exchange.feeds.parts import Part
from patients.exchange.identity import Question
from patients.models import Feed, HeldCode, HeldMessage, HeldNumber
from patients.models.feed import blind


class Hold(NamedTuple):
    part: Part
    reason: HeldMessage.Reason
    record_number: str  # Of the patient who it is about, or may be about.
    note: Question | None = None


def hold(feed: Feed, holds: Sequence[Hold]) -> None:
    """A message that is held already stays as it is."""
    hospital_id = feed.hospital_id
    by_hash = {blind(hospital_id, each.part.content): each for each in holds}
    for known in feed.held.filter(content_hash__in=by_hash).values_list("content_hash", flat=True):
        del by_hash[known]
    seal = cipher().encrypt
    rows = HeldMessage.objects.bulk_create(
        HeldMessage(
            feed=feed,
            reason=reason,
            received_at=part.held.received_at if part.held else timezone.now(),
            format=part.format,
            sealed_content=seal(part.content),
            sealed_note=seal(json.dumps(note).encode()) if note else b"",
            content_hash=content_hash,
            subject_hash=blind(hospital_id, repr((part.person, note))),
            sign=min(part.signs, default="") if reason == HeldMessage.Reason.EARLY else "",
        )
        for content_hash, (part, reason, _, note) in by_hash.items()
    )
    numbers, codes = [], []
    for row, (part, reason, record_number, _) in zip(rows, by_hash.values(), strict=True):
        named = {*part.numbers, record_number, *part.resources} - {""}
        numbers += [(row.pk, blind(hospital_id, number)) for number in named]
        if reason == HeldMessage.Reason.CODE:
            codes += [(row.pk, each.code, each.display[: HeldCode.LONGEST]) for each in part.unknown_codes]
    if numbers:
        insert_rows(HeldNumber, ["message_id", "hash"], numbers)
    if codes:
        insert_rows(HeldCode, ["message_id", "code", "name"], codes)


def note_of(message: HeldMessage) -> Question:
    """Of a doubt, or of a refusal, which is a question that allows no answer."""
    return Question(*json.loads(cipher().decrypt(bytes(message.sealed_note))))
