from django.db import models
from django.utils import timezone


class Letter(models.Model):
    """An email that is waiting to go. Its body may hold a link, so the row is deleted once it has gone."""

    to = models.EmailField()
    subject = models.CharField(max_length=300)
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.subject
