"""A hospital's feeds, and the messages that they hold until something is settled."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from accounts.keys import cipher
from hospitals.models import Hospital


class Feed(models.Model):
    """A hospital's system that may send its messages, and nothing else. It belongs to no person."""

    class Enrol(models.TextChoices):
        KNOWN = "known", "Only patients who are already registered"
        CARDIAC = "cardiac", "Registered patients, and those admitted with a cardiac diagnosis"
        ALL = "all", "Everybody"

    class Others(models.TextChoices):
        """What becomes of a message about somebody who is not enrolled."""

        REFUSE = "refuse", "Keep nothing, and answer with an error, so that the sender can send it again"
        DROP = "drop", "Keep nothing, and accept it. A result that comes before its admission is lost."
        HOLD = "hold", "Hold it, encrypted, for 48 hours, in case the person is enrolled meanwhile"

    hospital = models.ForeignKey(Hospital, on_delete=models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    uuid = models.UUIDField(default=uuid4, unique=True, help_text="A restore may give an id out again.")
    key_hash = models.CharField(max_length=64, blank=True, help_text="Blank while it has no secret.")
    enrol = models.CharField(max_length=10, choices=Enrol, default=Enrol.CARDIAC)
    enrol_option = models.CharField(
        max_length=10, choices=Enrol, blank=True, help_text="The listener's --enrol, which wins."
    )
    others = models.CharField(max_length=10, choices=Others, default=Others.REFUSE)
    silent_after_hours = models.PositiveSmallIntegerField(default=24, help_text="0 is never.")
    codes = models.JSONField(default=dict, help_text='By the sender\'s code: {"to", "unit"}.')
    created_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(default=timezone.now, help_text="Tells a listener to read it again.")
    revoked_at = models.DateTimeField(null=True)

    received = models.BigIntegerField(default=0)
    not_enrolled = models.BigIntegerField(default=0)
    refused = models.BigIntegerField(default=0)
    last_message_at = models.DateTimeField(null=True)
    last_refusal_at = models.DateTimeField(null=True)
    last_refusal = models.CharField(max_length=100, blank=True, help_text="Its kind. It quotes nothing.")
    silence_reported_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["hospital", "name"], name="feed_name_unique")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("feed", args=[self.pk])

    @property
    def enrolment(self) -> "Feed.Enrol":
        return self.Enrol(self.enrol_option or self.enrol)

    @property
    def is_silent(self) -> bool:
        quiet_for = timezone.now() - (self.last_message_at or self.created_at)
        return bool(self.silent_after_hours) and quiet_for > timedelta(hours=self.silent_after_hours)

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if not self.hospital.is_active:
            return "suspended"
        if self.is_silent:
            return "silent"
        return "active" if self.last_message_at else "new"


def blind(hospital_id: int, text: str | bytes, secret: str | None = None) -> str:
    """A keyed hash, by which a held message is found without keeping a number in the clear."""
    return salted_hmac(f"feeds.{hospital_id}", text, secret, algorithm="sha256").hexdigest()[:32]


class HeldMessageQuerySet(models.QuerySet["HeldMessage"]):
    def about(self, hospital_id: int, numbers: Iterable[str]) -> "HeldMessageQuerySet":
        secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
        hashes = {blind(hospital_id, number, secret) for number in numbers for secret in secrets}
        return self.filter(pk__in=HeldNumber.objects.filter(hash__in=hashes).values("message_id"))


class HeldMessage(models.Model):
    """An acknowledged message about one person, of which not all is in the records yet."""

    class Reason(models.TextChoices):
        EARLY = "early"  # The person is not enrolled, but an admission may follow.
        DOUBT = "doubt"  # About who this is.
        CODE = "code"  # All is stored but the results under unknown codes.
        REFUSED = "refused"  # When it was replayed, so that its sender cannot be told.

    feed = models.ForeignKey(Feed, on_delete=models.CASCADE, related_name="held", db_index=False)
    reason = models.CharField(max_length=10, choices=Reason)
    received_at = models.DateTimeField()
    format = models.CharField(max_length=10)
    sealed_content = models.BinaryField()
    sealed_note = models.BinaryField(help_text="JSON: the question or the refusal.")
    content_hash = models.CharField(max_length=32)
    subject_hash = models.CharField(max_length=32, help_text="Shared by those that one answer settles.")
    sign = models.CharField(max_length=10, blank=True, help_text="Its half of the grounds for enrolment.")
    is_due = models.BooleanField(default=False, help_text="It is to be replayed.")

    objects = HeldMessageQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["feed", "content_hash"], name="held_message_unique")]
        indexes = [
            models.Index(fields=["feed", "reason", "received_at"], name="held_by_reason"),
            models.Index(fields=["feed"], condition=models.Q(is_due=True), name="held_due"),
        ]

    def __str__(self) -> str:
        return f"Held message {self.pk}"

    @property
    def content(self) -> bytes:
        return cipher().decrypt(bytes(self.sealed_content))


class HeldNumber(models.Model):
    """A number or FHIR id that a held message names, or the number of a patient who it may be about."""

    message = models.ForeignKey(HeldMessage, on_delete=models.CASCADE, related_name="numbers")
    hash = models.CharField(max_length=32, db_index=True)

    def __str__(self) -> str:
        return f"Held number {self.pk}"


class HeldCode(models.Model):
    """A test of a held message that is not in the catalogue."""

    LONGEST = 200

    message = models.ForeignKey(HeldMessage, on_delete=models.CASCADE, related_name="codes")
    code = models.CharField(max_length=LONGEST, db_index=True)
    name = models.CharField(max_length=LONGEST, blank=True)

    def __str__(self) -> str:
        return self.code
