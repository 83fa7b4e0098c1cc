"""Places in notes: those that accepted values came from, and those that give a value the record lacks."""

from django.db import models

from patients.models.patient import Patient


class Citation(models.Model):
    """Where an accepted value stands in its note.

    It names the note by its text and the value by what it says, since a merge gives both new slots.
    """

    LONGEST = 200

    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, db_index=True, help_text="The SHA-256 of the note's text.")
    value = models.CharField(max_length=LONGEST)
    start = models.IntegerField()
    end = models.IntegerField()

    def __str__(self) -> str:
        return f"Citation {self.pk}"


class NoteProposal(models.Model):
    """A value that waits for a person. Accepting deletes the row, and dismissing keeps it as a memory."""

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
