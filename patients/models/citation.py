"""The place in a note from which a recorded value was accepted."""

from django.db import models

from patients.models.patient import Patient


class Citation(models.Model):
    """It names the note by its text and the value by what it says, since a merge gives both new slots."""

    LONGEST = 200

    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, db_index=True, help_text="The SHA-256 of the note's text.")
    value = models.CharField(max_length=LONGEST)
    start = models.IntegerField()
    end = models.IntegerField()

    def __str__(self) -> str:
        return f"Citation {self.pk}"
