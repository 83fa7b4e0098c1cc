"""What waits in the site admin's queue: applications, reported problems and requests for a link."""

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from core.storage import DatabaseFileField
from hospitals.models.hospital import Hospital, HospitalDetails
from hospitals.models.invitation import Invitation


class Ticket(models.Model):
    class Kind(models.TextChoices):
        HOSPITAL = "hospital", "Hospital application"
        DOCTOR = "doctor", "Independent doctor"
        PROBLEM = "problem", "Problem"
        LINK = "link", "Request for a link"
        RECOVERY = "recovery", "Lost second factor"

    class Outcome(models.TextChoices):
        APPROVED = "approved"
        REJECTED = "rejected"

    kind = models.CharField(max_length=10, choices=Kind)
    subject = models.CharField(max_length=200, help_text="Of an application, the name to be registered.")
    name = models.CharField(max_length=200)
    email = models.EmailField()
    email_confirmed = models.BooleanField(default=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+")
    expired_invitation = models.ForeignKey(Invitation, null=True, on_delete=models.CASCADE, related_name="+")
    is_waiting = models.BooleanField(default=True, help_text="The next step is the site admin's.")
    outcome = models.CharField(max_length=10, choices=Outcome, blank=True)
    form_digest = models.CharField(
        max_length=64, null=True, blank=True, unique=True, help_text="Makes a form count once."
    )
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-is_waiting", "-updated_at"]

    def __str__(self) -> str:
        return self.subject

    def get_absolute_url(self) -> str:
        return reverse("ticket", args=[self.pk])

    @property
    def is_application(self) -> bool:
        return self.kind in (self.Kind.HOSPITAL, self.Kind.DOCTOR)

    @property
    def is_undecided(self) -> bool:
        return self.is_application and not self.outcome

    @property
    def awaits_confirmation(self) -> bool:
        """With no mail server nobody can confirm: the link that follows approval does it instead."""
        return self.is_undecided and not self.email_confirmed and settings.SENDS_MAIL

    @property
    def state(self) -> str:
        if self.awaits_confirmation:
            return "unconfirmed"
        if self.outcome or self.is_waiting:
            return self.outcome or "waiting"
        return "asked for more" if self.is_application else "answered"


class Application(Ticket, HospitalDetails):
    hospital = models.OneToOneField(Hospital, null=True, on_delete=models.PROTECT, related_name="+")


class Message(models.Model):
    ticket = models.ForeignKey(Ticket, on_delete=models.CASCADE, related_name="messages")
    is_from_admin = models.BooleanField()
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Message about {self.ticket}"


class Document(models.Model):
    """A file that supports an application."""

    ticket = models.ForeignKey(Ticket, on_delete=models.CASCADE, related_name="documents")
    name = models.CharField(max_length=200)
    size = models.PositiveIntegerField()
    content = DatabaseFileField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name
