"""Takes a feed's messages: each is stored, held or refused before its sender gets an answer.

    (receipt,) = Intake(feed).take(HL7, [content])

Messages that arrive together share a transaction. It works in rounds, each of which is about different
people and writes one batch, so that a round costs about as many queries as one message does.
"""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from core.csv_files import UnreadableFile
from patients.catalogue.current import current_catalogue
from patients.exchange.feeds.access import FeedGate, require_live
from patients.exchange.feeds.held_messages import hold
from patients.exchange.feeds.parts import NOT_KEPT, Outcome, Part, PartReader
from patients.exchange.feeds.rounds import Round
from patients.models import Feed, HeldMessage, Ledger
from patients.records import batches

AT_ONCE = 50  # Messages in one transaction, for which a doctor's save may have to wait.
_CATALOGUE_SECONDS = 2
WORDS = {
    Outcome.LEFT_OUT: "It holds nothing that the registry records.",
    Outcome.DROPPED: "The patient is not enrolled, so nothing was kept.",
    Outcome.EARLY: "The patient is not enrolled. It is deleted unless that changes within 48 hours.",
    Outcome.UNCHANGED: "It changed no record.",
    Outcome.STORED: "It is stored.",
    Outcome.UNMAPPED: "It is kept. A result under an unknown code joins the record once that code is mapped.",
    Outcome.HELD: "It is kept until a clinician has looked at it.",
    Outcome.NOT_ENROLLED: "The patient is not enrolled, so nothing of theirs was kept. "
    "Send it again after their admission with a cardiac diagnosis, or once they are registered.",
}


@dataclass
class Receipt:
    parts: list[Part] = field(default_factory=list)
    unreadable: str = ""  # Why it is no message at all.

    @property
    def outcome(self) -> Outcome:
        outcomes = (part.outcome for part in self.parts)
        return Outcome.REFUSED if self.unreadable else max(outcomes, default=Outcome.LEFT_OUT)

    @property
    def refused(self) -> list[Part]:
        return [part for part in self.parts if part.outcome == Outcome.REFUSED]

    @property
    def text(self) -> str:
        """For the sender only, since a refusal quotes the message."""
        reasons = list(dict.fromkeys(refusal.message for part in self.refused for refusal in part.refusals))
        return self.unreadable or " ".join(reasons[:5]) or WORDS[self.outcome]


class _FeedChanged(Exception):
    pass


class Intake:
    def __init__(self, feed: Feed) -> None:
        self._others: dict[int, Intake] = {}
        self._use(feed)

    def take(
        self,
        file_format: str,
        contents: Sequence[bytes],
        *,
        is_counted: bool = True,
        is_from_file: bool = False,
    ) -> list[Receipt]:
        """Each is taken whole or not at all, or from a file each person's part of it.

        Raises `FeedStopped`, and then none is.
        """
        while True:
            self._keep_current()
            receipts = [self._read(file_format, content) for content in contents]
            try:
                with batches.locked(self.feed.hospital_id) as ledger:
                    if is_from_file:
                        self._apply_each([part for receipt in receipts for part in receipt.parts], ledger)
                    else:
                        self._apply_whole([r.parts for r in receipts if r.outcome != Outcome.REFUSED], ledger)
                    self._count([r for r in receipts if is_counted or r.outcome != Outcome.REFUSED])
                return receipts
            except _FeedChanged:
                self._reload()

    def replay(self, message_ids: Sequence[int], answers: Mapping[str, str] | None = None) -> list[Part]:
        """Takes held messages again. What still cannot be stored is held again."""
        with batches.locked(self.feed.hospital_id) as ledger:
            self._reload()  # Whoever maps a code or revokes the feed holds the same lock.
            require_live(self.feed)
            parts = self._reopen(self.feed.held.filter(pk__in=message_ids).order_by("received_at", "pk"))
            self._apply(parts, ledger, answers)
        return parts

    def count_refusal(self, kind: str, *, is_received: bool = True) -> None:
        """`kind` is shown to admins, so it must quote nothing."""
        now = timezone.now()
        Feed.objects.filter(pk=self.feed.pk).update(
            received=F("received") + int(is_received),
            refused=F("refused") + 1,
            last_message_at=now,
            last_refusal_at=now,
            last_refusal=kind,
        )

    def count_file(self) -> None:
        Feed.objects.filter(pk=self.feed.pk).update(
            received=F("received") + 1, last_message_at=timezone.now()
        )

    def _use(self, feed: Feed) -> None:
        self.feed, self._gate = feed, FeedGate(feed)
        self._catalogue, self._catalogue_read_at = current_catalogue(feed.hospital_id), time.monotonic()
        self._reader = PartReader(feed, self._catalogue)

    def _reload(self) -> None:
        self._use(Feed.objects.select_related("hospital").get(pk=self.feed.pk))

    def _keep_current(self) -> None:
        if self.feed.revoked_at or not self.feed.hospital.is_active:
            self._reload()
            require_live(self.feed)
        elif time.monotonic() - self._catalogue_read_at > _CATALOGUE_SECONDS:
            self._catalogue_read_at = time.monotonic()
            if current_catalogue(self.feed.hospital_id) is not self._catalogue:
                self._use(self.feed)

    def _read(self, file_format: str, content: bytes) -> Receipt:
        try:
            return Receipt(self._reader.split(file_format, content))
        except UnreadableFile as fault:
            return Receipt(unreadable=str(fault))

    def _apply_each(self, parts: list[Part], ledger: Ledger) -> None:
        for part in parts:
            part.is_from_file = True
        self._apply(parts, ledger)

    def _apply_whole(self, messages: list[list[Part]], ledger: Ledger) -> None:
        single: list[Part] = []
        for parts in messages:
            if len(parts) == 1:
                single += parts
                continue
            self._apply(single, ledger)
            single = []
            with transaction.atomic():
                self._apply(parts, ledger)
                transaction.set_rollback(any(part.outcome == Outcome.REFUSED for part in parts))
            ledger.refresh_from_db()
        self._apply(single, ledger)

    def _apply(self, parts: list[Part], ledger: Ledger, answers: Mapping[str, str] | None = None) -> None:
        given = parts
        while parts:
            turn = Round(self.feed, self._gate, self._reader.vocabulary, ledger, answers or {})
            later = {id(part) for part in turn.run(parts)}
            parts = [  # With those that came just before the admission that has now enrolled their patient.
                part
                for part in given
                if id(part) in later or (part.outcome in NOT_KEPT and part.numbers & turn.enrolled)
            ]
            if turn.holds:
                hold(self.feed, turn.holds)
            if turn.enrolled:
                self._release(turn.enrolled, ledger)

    def _release(self, numbers: set[str], ledger: Ledger) -> None:
        """Applies what came before these people were enrolled, by whichever of the hospital's feeds."""
        early = HeldMessage.objects.about(self.feed.hospital_id, numbers).filter(
            reason=HeldMessage.Reason.EARLY
        )
        by_feed: dict[int, list[HeldMessage]] = {}
        for message in early.order_by("received_at", "pk"):
            by_feed.setdefault(message.feed_id, []).append(message)
        for feed_id, messages in by_feed.items():
            intake = self if feed_id == self.feed.pk else self._intake_of(feed_id)
            intake._apply(intake._reopen(messages), ledger)

    def _intake_of(self, feed_id: int) -> "Intake":
        feed, known = Feed.objects.select_related("hospital").get(pk=feed_id), self._others.get(feed_id)
        if not (known and known.feed.changed_at == feed.changed_at and known._catalogue is self._catalogue):
            self._others[feed_id] = Intake(feed)
        return self._others[feed_id]

    def _reopen(self, messages: Iterable[HeldMessage]) -> list[Part]:
        parts = []
        for message in messages:
            parts.append(self._reader.read(message.format, message.content))
            parts[-1].held = message
        HeldMessage.objects.filter(pk__in=[part.held.pk for part in parts if part.held]).only("pk").delete()
        return parts

    def _count(self, receipts: list[Receipt]) -> None:
        """Also makes sure, before the commit, that the feed has not changed since the messages were read."""
        feed, outcomes = self.feed, Counter(receipt.outcome for receipt in receipts)
        passed_over = sum(outcomes[each] for each in (*NOT_KEPT, Outcome.EARLY))
        now, changed_at = map(connection.ops.adapt_datetimefield_value, (timezone.now(), feed.changed_at))
        with connection.cursor() as cursor:  # Through the ORM, this is a seventh of a message's cost.
            cursor.execute(
                "UPDATE patients_feed SET received = received + %s, not_enrolled = not_enrolled + %s,"
                " last_message_at = %s WHERE id = %s AND changed_at = %s AND EXISTS"
                " (SELECT 1 FROM hospitals_hospital h WHERE h.id = %s AND h.is_active AND h.time_zone = %s)",
                [
                    len(receipts),
                    passed_over,
                    now,
                    feed.pk,
                    changed_at,
                    feed.hospital_id,
                    feed.hospital.time_zone,
                ],
            )
            if not cursor.rowcount:
                raise _FeedChanged
        for receipt in receipts:
            if receipt.outcome == Outcome.REFUSED:
                kind = "It could not be read" if receipt.unreadable else "A value was not valid"
                self.count_refusal(kind, is_received=False)
