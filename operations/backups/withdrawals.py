"""Finds the erasures and withdrawals of access in a database, and repeats them in a restored one."""

from contextlib import suppress
from datetime import datetime
from typing import TypedDict

from django.db import connection, transaction
from django.db.models import Max, Min

from accounts.models import PasswordLink, User
from core.bulk_sql import in_chunks
from core.errors import NotFound
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate
from hospitals.models import AuditEvent, Hospital, IdentityProvider, Invitation, LinkedIdentity
from hospitals.single_sign_on.identities import turn_off
from hospitals.suspension import shut_out_hospital
from patients.exchange.feeds.access import revoke_feed, update_feed
from patients.models import Batch, Change, Feed
from patients.warehouse.erase import erase_patient

_ENDS_ACCESS = ("account.suspended", "role.removed", "token.revoked", "second_factor.reset")
_ENDS_SIGN_ON = (
    *_ENDS_ACCESS,
    "single_sign_on.set_up",
    "single_sign_on.turned_off",
    "single_sign_on.unlinked",
)
_LINKS = (PasswordLink, Invitation)


class Erasure(TypedDict):
    patient: int
    first_saved: str  # An earlier restore may have given the id out again.


class Suspension(TypedDict):
    hospital: str  # Its registration ID.
    at: str


class Access(TypedDict):
    """What is left to a person who last lost something `at` that time."""

    email: str
    at: str
    is_active: bool
    is_site_admin: bool
    roles: list[list[str]]  # A hospital's registration ID, and the role there.
    tokens: list[str]


class FeedAccess(TypedDict):
    """What is left to a feed that was last changed `at` that time."""

    uuid: str
    at: str
    is_revoked: bool
    key_hash: str


class SignOn(TypedDict):
    """What is left of the single sign-on of a hospital that may last have lost some of it `at` that time."""

    hospital: str  # Its registration ID.
    at: str
    provider: list[str]  # Its issuer and client ID, or nothing.
    links: list[list[str]]  # A person's address, and their subject.


class Withdrawals(TypedDict):
    """Stored as JSON. They hold no patient's name or values."""

    erasures: list[Erasure]
    suspensions: list[Suspension]
    people: list[Access]
    feeds: list[FeedAccess]
    sign_ons: list[SignOn]
    open_links: list[str]


def find_withdrawals(earlier: Withdrawals | None = None) -> Withdrawals:
    """All that this database knows of, with those that `earlier` restores brought along.

    A restore undoes the audit entries of a withdrawal, and a later one may go to any other backup.
    """
    erased = Change.objects.filter(batch__kind=Batch.Kind.ERASURE).values_list("patient_id", flat=True)
    events = AuditEvent.objects.filter(action="hospital.suspended", hospital__is_active=False)
    lost_at = _latest_losses()
    found = Withdrawals(
        erasures=_with_first_saves(list(erased)),
        suspensions=[
            Suspension(hospital=hospital, at=at.isoformat())
            for hospital, at in events.values_list("hospital__registration_id", "at")
        ],
        people=[
            _access_of(person, lost_at[person.email]) for person in User.objects.filter(email__in=lost_at)
        ],
        feeds=_access_of_feeds(),
        sign_ons=_sign_ons(),
        open_links=[
            key for link in _LINKS for key in link.objects.unanswered().values_list("key_hash", flat=True)
        ],
    )
    if earlier:
        for kind in ("erasures", "suspensions", "people", "feeds", "sign_ons"):
            known = set(map(repr, found[kind]))
            found[kind].extend([each for each in earlier.get(kind, []) if repr(each) not in known])  # type: ignore[attr-defined]
    return found


@transaction.atomic
def withdraw_again(withdrawals: Withdrawals, since: datetime) -> None:
    """`since` is when the restored backup was taken."""
    gate = Gate.operator()
    erased = {(each["patient"], each["first_saved"]) for each in withdrawals["erasures"]}
    for here in _with_first_saves(sorted({patient_id for patient_id, _ in erased})):
        if (here["patient"], here["first_saved"]) in erased:
            with suppress(NotFound):  # Erased before the backup, or along with a record merged with it.
                erase_patient(gate, here["patient"])
    suspended = [
        each["hospital"] for each in withdrawals["suspensions"] if datetime.fromisoformat(each["at"]) >= since
    ]
    for hospital in Hospital.objects.filter(registration_id__in=suspended, is_active=True):
        shut_out_hospital(gate, hospital)
    limited = set()
    for left in withdrawals["people"]:
        if datetime.fromisoformat(left["at"]) >= since:
            for person in User.objects.filter(email=left["email"]):
                _reduce_to(person, left)
                limited.add(person.email)
    for email in sorted(limited):
        audit(gate, "account.limited_after_restore", account=email)
    for feed in withdrawals["feeds"]:
        if datetime.fromisoformat(feed["at"]) >= since:
            _reduce_feed(gate, feed)
    for sign_on in withdrawals.get("sign_ons", []):  # An earlier release may have begun this restore.
        if datetime.fromisoformat(sign_on["at"]) >= since:
            _reduce_sign_on(gate, sign_on)
    for link in _LINKS:  # Used, withdrawn or sent again since the backup.
        link.objects.exclude(key_hash__in=withdrawals["open_links"]).withdraw()


def _access_of_feeds() -> list[FeedAccess]:
    if Feed._meta.db_table not in connection.introspection.table_names():  # It was never upgraded.
        return []
    rows = Feed.objects.values_list("uuid", "changed_at", "revoked_at", "key_hash")
    return [
        FeedAccess(uuid=str(uuid), at=at.isoformat(), is_revoked=bool(revoked_at), key_hash=key_hash)
        for uuid, at, revoked_at, key_hash in rows
    ]


def _reduce_feed(gate: Gate, left: FeedAccess) -> None:
    for feed in Feed.objects.filter(uuid=left["uuid"], revoked_at=None):
        if left["is_revoked"]:
            revoke_feed(gate, feed.pk)
        elif feed.key_hash not in ("", left["key_hash"]):
            update_feed(feed, key_hash="")
            audit(gate, "feed.secret_ended_after_restore", feed.hospital_id, feed=feed.name)


def _sign_ons() -> list[SignOn]:
    if IdentityProvider._meta.db_table not in connection.introspection.table_names():
        return []
    events = AuditEvent.objects.filter(action__in=_ENDS_SIGN_ON, hospital__isnull=False)
    found = []
    for hospital, at in events.values_list("hospital__registration_id").annotate(Max("at")).order_by():
        provider = IdentityProvider.objects.filter(hospital__registration_id=hospital)
        links = LinkedIdentity.objects.filter(provider__in=provider).values_list("user__email", "subject")
        named = list(provider.values_list("issuer", "client_id").first() or ())
        found.append(
            SignOn(hospital=hospital, at=at.isoformat(), provider=named, links=sorted(map(list, links)))
        )
    return found


def _reduce_sign_on(gate: Gate, left: SignOn) -> None:
    for provider in IdentityProvider.objects.filter(hospital__registration_id=left["hospital"]):
        if [provider.issuer, provider.client_id] != left["provider"]:
            turn_off(gate, provider.hospital)
            continue
        for identity in provider.identities.select_related("user"):
            if [identity.user.email, identity.subject] not in left["links"]:
                identity.delete()
                audit_account(gate, "single_sign_on.unlinked", identity.user)


def _latest_losses() -> dict[str, datetime]:
    """When each person last lost some access, by email address."""
    events = AuditEvent.objects.filter(action__in=_ENDS_ACCESS)
    losses = [
        (at, account or actor)
        for at, account, actor in events.values_list("at", "details__account", "actor__email")
    ]
    # Suspending a hospital ends its staff's tokens, even if it is restored later.
    suspensions = AuditEvent.objects.filter(action="hospital.suspended")
    losses += suspensions.values_list("at", "hospital__memberships__user__email")
    return {email: at for at, email in sorted(losses, key=lambda loss: loss[0]) if email}


def _with_first_saves(patient_ids: list[int]) -> list[Erasure]:
    committed = Change.objects.filter(batch__number__isnull=False).values_list("patient_id")
    return [
        Erasure(patient=patient_id, first_saved=first.isoformat())
        for ids in in_chunks(patient_ids)
        for patient_id, first in committed.filter(patient_id__in=ids).annotate(first=Min("batch__written_at"))
    ]


def _roles_of(person: User) -> list[list[str]]:
    return sorted(map(list, person.memberships.values_list("hospital__registration_id", "role")))


def _access_of(person: User, at: datetime) -> Access:
    return Access(
        email=person.email,
        at=at.isoformat(),
        is_active=person.is_active,
        is_site_admin=person.is_site_admin,
        roles=_roles_of(person),
        tokens=list(person.api_tokens.values_list("key_hash", flat=True)),
    )


def _reduce_to(person: User, left: Access) -> None:
    person.is_active &= left["is_active"]
    person.is_site_admin &= left["is_site_admin"]
    person.save()
    for registration_id, role in _roles_of(person):
        if [registration_id, role] not in left["roles"]:
            person.memberships.filter(hospital__registration_id=registration_id, role=role).delete()
    person.api_tokens.exclude(key_hash__in=left["tokens"]).delete()
