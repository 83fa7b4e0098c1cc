"""A hospital, and the roles that people hold there."""

import secrets
from functools import cache
from zoneinfo import available_timezones

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone


def new_registration_id() -> str:
    # No 0/O or 1/I, since people read these aloud.
    return "CM-" + "".join(secrets.choice("23456789ABCDEFGHJKLMNPQRSTUVWXYZ") for _ in range(7))


@cache
def time_zones() -> list[str]:
    return ["UTC", *sorted(zone for zone in available_timezones() if "/" in zone)]


def validate_time_zone(name: str) -> None:
    if name not in time_zones():
        raise ValidationError("Give a time zone such as Europe/London or Asia/Kolkata.")


class HospitalDetails(models.Model):
    """What an application states, and its hospital then keeps."""

    licence_number = models.CharField(max_length=100, blank=True)
    address = models.CharField(max_length=300, blank=True)
    city = models.CharField(max_length=100, blank=True)
    country = models.CharField(max_length=100, blank=True)
    phone = models.CharField(max_length=50, blank=True)
    time_zone = models.CharField(max_length=64, default="UTC", validators=[validate_time_zone])

    class Meta:
        abstract = True

    @property
    def place(self) -> str:
        return ", ".join(part for part in (self.city, self.country) if part)


class Hospital(HospitalDetails):
    """An approved hospital, or an independent doctor's one-person practice."""

    name = models.CharField(max_length=200)
    registration_id = models.CharField(
        "registration ID", max_length=12, unique=True, default=new_registration_id
    )
    is_practice = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    is_synthetic = models.BooleanField(default=False, help_text="Its patients are made up.")
    contact_email = models.EmailField(blank=True)
    usual_units = models.JSONField(default=dict, blank=True, help_text="The unit shown for each variable.")
    approved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="hospital_name_unique",
                violation_error_message="A hospital with this name is already registered.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("hospital", args=[self.pk])

    @property
    def is_full(self) -> bool:
        """A practice takes one doctor."""
        return self.is_practice and self.memberships.filter(role=Role.DOCTOR).exists()


class Role(models.TextChoices):
    ADMIN = "hospital_admin", "Hospital admin"
    DOCTOR = "doctor", "Doctor"
    NURSE = "nurse", "Nurse or audit clerk"
    RESEARCHER = "researcher", "Researcher"


class Membership(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="memberships")
    hospital = models.ForeignKey(Hospital, on_delete=models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    joined_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "hospital", "role"], name="membership_unique")]

    def __str__(self) -> str:
        return f"{self.get_role_display()} at {self.hospital}"
