"""The model of a record that an independent doctor has submitted for verification."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from patients.models.patient import Patient


class Submission(models.Model):
    """One version of a practice's record, put before the site admin.

    Submitting again makes a new row, so an id always names exactly what the site admin saw.
    Verifying deletes the row, which ends the site admin's sight of the patient.
    """

    patient = models.OneToOneField(Patient, on_delete=models.CASCADE, related_name="submission")
    version = models.IntegerField()
    submitted_at = models.DateTimeField(default=timezone.now)
    returned_because = models.TextField(blank=True, help_text="Blank while it waits.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Submission {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("submission", args=[self.pk])
