"""A doctor's mark on a rule: useful, trivial or unclear."""

from django.conf import settings
from django.db import models

from hospitals.models import Hospital


class RuleMark(models.Model):
    """What a hospital's doctors make of a rule. Every later result with that rule shows it."""

    class Verdict(models.TextChoices):
        USEFUL = "useful", "Useful"
        TRIVIAL = "trivial", "Trivial"
        UNCLEAR = "unclear", "Unclear"

    hospital = models.ForeignKey(
        Hospital, null=True, on_delete=models.CASCADE, related_name="+", help_text="None for the site admins."
    )
    fingerprint = models.CharField(max_length=64, unique=True, help_text="Of the hospital and the rule.")
    verdict = models.CharField(max_length=10, choices=Verdict)
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.verdict
