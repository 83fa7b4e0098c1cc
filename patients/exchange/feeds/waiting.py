"""Lists what a feed holds, and settles it: maps unknown codes, answers doubts, and replays the messages."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, Max, Min, QuerySet

from core.bulk_sql import in_chunks
from core.errors import NotFound, UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from patients.catalogue.current import current_catalogue
from patients.catalogue.spelling import fold_unit
from patients.exchange.columns import IGNORE
from patients.exchange.feeds.access import maps_codes, open_feed, require_live, update_feed
from patients.exchange.feeds.held_messages import note_of
from patients.exchange.feeds.intake import AT_ONCE, Intake
from patients.exchange.feeds.parts import IN_RECORD, NOT_KEPT, Outcome
from patients.exchange.identity import NEW_PATIENT, Question
from patients.exchange.layout import units_of
from patients.models import Feed, HeldCode, HeldMessage
from patients.records import batches

Reason = HeldMessage.Reason
SAME, NEW, RETRY, DISCARD = ANSWERS = ("same", "new", "retry", "discard")
MOST_CODES = 5_000


class OpenQuestion(NamedTuple):
    id: int  # Of its first message.
    question: Question
    is_doubt: bool  # Or else a refusal.
    messages: int
    since: datetime


def waiting_counts(feed: Feed) -> dict[str, int]:
    """Of messages, by reason, and of those that are being replayed. They name nobody."""
    counts = dict(feed.held.filter(is_due=False).values_list("reason").annotate(Count("pk")))
    return dict.fromkeys(Reason.values, 0) | counts | {"replaying": feed.held.filter(is_due=True).count()}


def unknown_codes(feed: Feed) -> QuerySet[HeldCode, Any]:
    """Each has `code`, `label` and `messages`, the most frequent first."""
    rows = HeldCode.objects.filter(message__feed=feed).exclude(code__in=list(feed.codes))
    return rows.values("code").annotate(label=Max("name"), messages=Count("pk")).order_by("-messages", "code")


def map_code(gate: Gate, feed_id: int, code: str, variable: str, unit: str = "") -> int:
    """`variable` is a key or name of the catalogue, or IGNORE. Returns how many messages will be replayed."""
    feed = open_feed(gate, feed_id)
    if not maps_codes(gate, feed.hospital):
        raise NotFound
    require_live(feed)
    rule = {"to": IGNORE, "unit": ""} if variable == IGNORE else _rule(feed, variable, unit)
    with batches.locked(feed.hospital_id):
        feed.refresh_from_db()
        if code not in feed.codes and len(feed.codes) >= MOST_CODES:
            raise UserError(f"A feed can map {MOST_CODES:,} codes.")
        update_feed(feed, codes=feed.codes | {code: rule})
        due = feed.held.filter(codes__code=code).update(is_due=True)
        audit(gate, "feed.code_mapped", feed.hospital_id, feed=feed.name, code=code, to=rule["to"])
    if due:
        start_replay(feed)
    return due


def _rule(feed: Feed, name: str, unit: str) -> dict[str, str]:
    variable = current_catalogue(feed.hospital_id).named(name)
    if variable is None:
        raise UserError(f'"{name}" is not in the catalogue.')
    if unit and (not variable.unit or fold_unit(unit) not in variable.conversions):
        known = f"Use one of: {', '.join(units_of(variable))}." if variable.unit else "Leave the unit out."
        raise UserError(f'{variable.name} has no unit "{unit}". {known}')
    return {"to": variable.key, "unit": unit}


def start_replay(feed: Feed) -> None:
    """One job that has not begun takes all that is due by then."""
    if not Job.objects.filter(kind=replay_messages.name, state=Job.State.QUEUED, parameters__feed_id=feed.pk):
        replay_messages.submit("Replay a feed's messages", hospital_id=feed.hospital_id, feed_id=feed.pk)


@job_kind(Job.Queue.SHORT)
def replay_messages(run: Run, feed_id: int) -> None:
    """A message stops being due in the transaction that takes it, so this can be cut short at any point."""
    intake = Intake(Feed.objects.select_related("hospital").get(pk=feed_id))
    due = intake.feed.held.filter(is_due=True).order_by("received_at", "pk").values_list("pk", flat=True)
    while ids := list(due.all()):
        for place, some in enumerate(in_chunks(ids, AT_ONCE)):
            run.progress(place * AT_ONCE / len(ids), "Replaying")
            intake.replay(some)


def _for_clinicians(gate: Gate, feed: Feed) -> QuerySet[HeldMessage]:
    gate.hospital(feed.hospital_id, Use.RECORDS)
    return feed.held.filter(reason__in=[Reason.DOUBT, Reason.REFUSED])


def question_groups(gate: Gate, feed: Feed) -> QuerySet[HeldMessage, Any]:
    """To be paged, and then given to `open_questions`."""
    groups = _for_clinicians(gate, feed).values("subject_hash")
    return groups.annotate(first=Min("pk"), messages=Count("pk"), since=Min("received_at")).order_by("since")


def open_questions(gate: Gate, feed: Feed, groups: list[dict[str, Any]]) -> list[OpenQuestion]:
    """They name patients, so reading them goes into the audit trail."""
    held = _for_clinicians(gate, feed).in_bulk([group["first"] for group in groups])
    if held:
        audit(gate, "feed.questions_viewed", feed.hospital_id, feed=feed.name, shown=len(held))
    return [
        OpenQuestion(
            first.pk, note_of(first), first.reason == Reason.DOUBT, group["messages"], group["since"]
        )
        for group in groups
        if (first := held.get(group["first"]))
    ]


def settle(gate: Gate, feed_id: int, message_id: int, answer: str) -> str:
    """Answers for all the messages that raise one question. Returns what became of them."""
    feed = open_feed(gate, feed_id)
    with batches.locked(feed.hospital_id):
        first = get_or_not_found(_for_clinicians(gate, feed), pk=message_id)
        question = note_of(first)
        if not {SAME: question.stored_number, NEW: question.may_be_new}.get(answer, answer in ANSWERS):
            raise UserError("That does not answer this question.")
        alike = _for_clinicians(gate, feed).filter(subject_hash=first.subject_hash)
        ids = list(alike.values_list("pk", flat=True))
        audit(
            gate, "feed.question_settled", feed.hospital_id, feed=feed.name, answer=answer, messages=len(ids)
        )
        if answer == DISCARD:
            alike.delete()
            return f"Messages deleted: {len(ids):,}."
        answers = {SAME: {question.number: question.stored_number}, NEW: {question.number: NEW_PATIENT}}
        parts = Intake(feed).replay(ids, answers.get(answer))
    outcomes = [part.outcome for part in parts]
    words = {
        "taken into the record": IN_RECORD,
        "still waiting": (Outcome.HELD, Outcome.REFUSED),
        "left out, as this feed does not enrol the person": (*NOT_KEPT, Outcome.EARLY, Outcome.LEFT_OUT),
    }
    counts = {said: sum(map(outcomes.count, kinds)) for said, kinds in words.items()}
    return " ".join(f"Messages {said}: {count:,}." for said, count in counts.items() if count)
