"""The table behind `core.storage`."""

from django.db import models


class Chunk(models.Model):
    """One compressed piece of a stored file."""

    file = models.CharField(max_length=100)
    end = models.BigIntegerField(help_text="The file's length up to the end of this piece.")
    packed = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "end"], name="chunk_unique")]

    def __str__(self) -> str:
        return f"Chunk {self.pk}"
