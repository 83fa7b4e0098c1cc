"""A value that a stored note gives and the record lacks."""

from django.db import models

from patients.models.patient import Patient


class NoteProposal(models.Model):
    """It waits for a person. Accepting it deletes the row, and dismissing it keeps the row as a memory."""

    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+")
    variable = models.CharField(max_length=60)
    answer = models.CharField(max_length=60, blank=True, help_text="Blank for a measurement.")
    text = models.CharField(max_length=200, help_text="The value, as a person would type it.")
    digest = models.CharField(max_length=64, help_text="The SHA-256 of the note's text.")
    start = models.IntegerField()
    end = models.IntegerField()
    version = models.IntegerField(default=0, help_text="The hospital's, when the notes were read.")
    is_dismissed = models.BooleanField(default=False)
    dismissed_for = models.JSONField(default=list, help_text="The digests of the record's notes at the time.")

    def __str__(self) -> str:
        return f"Proposal {self.pk}"
