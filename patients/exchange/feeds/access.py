"""Makes, changes and revokes feeds, and says who may see one and what a feed itself may do."""

from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.keys import key_hash, new_key
from core.errors import NotFound, UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.models import Feed
from patients.records import batches

KEY_PREFIX = "cmfeed_"
MOST_FEEDS = 50
LISTENER = "Listener"


class FeedStopped(UserError):
    """The feed is revoked, or its hospital is suspended."""


class FeedGate(Gate):
    """Writes one hospital's records in a feed's name. No request ever gets this gate."""

    def __init__(self, feed: Feed) -> None:
        super().__init__(None)
        self.stands_for, self._hospital = f"Feed: {feed.name}", feed.hospital

    def workplaces(self, use: Use) -> list[Hospital]:
        return [self._hospital] if use is Use.RECORDS else []


def feeds_of(gate: Gate) -> QuerySet[Feed]:
    """Admins and clinicians see a feed's health. It names no patient."""
    feeds = Feed.objects.select_related("hospital")
    return gate.narrow(feeds, Use.MANAGING) | gate.narrow(feeds, Use.RECORDS)


def open_feed(gate: Gate, feed_id: int) -> Feed:
    return get_or_not_found(feeds_of(gate), pk=feed_id)


def runs_feeds(gate: Gate, hospital: Hospital) -> bool:
    """Not a site admin, who could otherwise write to any hospital's records."""
    return gate.is_operator or hospital in gate.workplaces(Use.MANAGING)


def maps_codes(gate: Gate, hospital: Hospital) -> bool:
    return runs_feeds(gate, hospital) or hospital in gate.workplaces(Use.RECORDS)


def own_feed(gate: Gate, feed_id: int) -> Feed:
    feed = open_feed(gate, feed_id)
    if not runs_feeds(gate, feed.hospital):
        raise NotFound
    return feed


def feed_with_key(key: str) -> Feed | None:
    live = Feed.objects.select_related("hospital").filter(revoked_at=None, hospital__is_active=True)
    return live.filter(key_hash=key_hash(key)).first()


def require_live(feed: Feed) -> None:
    if feed.revoked_at:
        raise FeedStopped(f'The feed "{feed}" has been revoked.')
    if not feed.hospital.is_active:
        raise FeedStopped(f"{feed.hospital} is suspended, so its feeds take nothing.")


def create_feed(gate: Gate, hospital: Hospital, name: str, **settings: Any) -> Feed:
    if not runs_feeds(gate, hospital):
        raise NotFound
    if Feed.objects.filter(hospital=hospital, revoked_at=None).count() >= MOST_FEEDS:
        raise UserError(f"{hospital} has {MOST_FEEDS} feeds. Revoke one first.")
    try:
        with transaction.atomic():
            feed = Feed.objects.create(hospital=hospital, name=name, **settings)
            audit(gate, "feed.created", hospital.pk, feed=name, enrols=feed.enrol, others=feed.others)
    except IntegrityError:
        raise UserError(f'There is or was a feed named "{name}". Choose another name.') from None
    return feed


@transaction.atomic
def issue_secret(gate: Gate, feed_id: int) -> str:
    """Returns the secret, which is never shown again. The one before it stops working."""
    feed, key = own_feed(gate, feed_id), KEY_PREFIX + new_key()
    update_feed(feed, key_hash=key_hash(key))
    audit(gate, "feed.secret_issued", feed.hospital_id, feed=feed.name)
    return key


@transaction.atomic
def change_feed(gate: Gate, feed_id: int, **settings: Any) -> Feed:
    feed = own_feed(gate, feed_id)
    update_feed(feed, **({"enrol_option": ""} if "enrol" in settings else {}) | settings)
    audit(
        gate,
        "feed.changed",
        feed.hospital_id,
        feed=feed.name,
        enrols=feed.enrolment.value,
        others=feed.others,
    )
    return feed


def revoke_feed(gate: Gate, feed_id: int) -> int:
    """For good. Deletes the messages that it holds, and returns how many those were."""
    feed = own_feed(gate, feed_id)
    with batches.locked(feed.hospital_id):
        if not Feed.objects.filter(pk=feed.pk, revoked_at=None).update(
            revoked_at=timezone.now(), changed_at=timezone.now(), key_hash=""
        ):
            return 0
        deleted = feed.held.only("pk").delete()[1].get("patients.HeldMessage", 0)
        audit(gate, "feed.revoked", feed.hospital_id, feed=feed.name, messages_deleted=deleted)
    return deleted


def listener_feed(hospital: Hospital, name: str | None, enrol: str | None) -> Feed:
    """The feed that `cardiomine listen` runs. Only the one that it runs by default is made on the way."""
    gate = Gate.operator()
    feed = feeds_of(gate).filter(hospital=hospital, name=name or LISTENER).first()
    if feed is None and name:
        raise UserError(f'{hospital} has no feed named "{name}". Its admin makes one under Data › Feeds.')
    feed = feed or create_feed(gate, hospital, LISTENER)
    require_live(feed)
    return (
        feed if feed.enrol_option == (enrol or "") else change_feed(gate, feed.pk, enrol_option=enrol or "")
    )


def update_feed(feed: Feed, **changes: Any) -> None:
    changes["changed_at"] = timezone.now()
    if not Feed.objects.filter(pk=feed.pk, revoked_at=None).update(**changes):
        raise FeedStopped(f'The feed "{feed}" has been revoked.')
    feed.refresh_from_db()
